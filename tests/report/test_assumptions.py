from functools import cache

import docx
import numpy as np
import pandas as pd
import pytest
from support.clinic import clinic
from support.reports import multiclass, quickly

from riskglass.cli.fit import show_run
from riskglass.core.findings import Finding
from riskglass.evaluation.sample_size import development_size
from riskglass.report.verdict import verdict
from riskglass.web.workbench.summary import read_summary


def with_gaps(frame):
    """62% of the rows lack a predictor."""
    row = np.arange(len(frame)) % 100
    return frame.assign(
        marker=frame.marker.mask(row < 50), bmi=frame.bmi.mask((row >= 40) & (row < 62))
    )


@cache
def developed():
    return quickly(with_gaps(clinic(800)))


@cache
def validated():
    once = with_gaps(clinic(300, seed=5)).assign(chart=np.arange(300))
    twice = pd.concat([once, once.assign(age=once.age + 1)], ignore_index=True)
    return developed().validate(twice, id="chart")


def answers(found):
    return {each.question: each.text for each in found.answers}


@pytest.mark.parametrize("run", [developed, validated])
def test_the_verdict_says_how_much_is_missing_and_never_that_all_is_well(run):
    found = run().verdict
    missing = answers(found)["How much is missing?"]
    assert "About 62% of rows" in missing
    assert "marker (50%) and bmi (22%)" in missing
    assert any("62% of rows incomplete" in worry for worry in found.worries)
    assert found.tone != "good"
    assert "raised no" not in str(found)


def test_the_verdict_states_the_design_that_it_assumed():
    own, other = (answers(run().verdict)["What was assumed?"] for run in (developed, validated))
    assert "Each row is a different patient" in own
    assert "the same chart belong together" in other
    assert "helped to build the model" in other
    for words in ("is the population’s", "one fixed time", "known before it"):
        assert words in own
        assert words in other


@pytest.mark.parametrize(
    ("code", "words"), [("matched-sets", "the same pair"), ("near-copies", "nearly the same")]
)
def test_any_grouping_of_rows_is_stated(code, words):
    grouped = Finding(
        code=code, severity="note", domain="participants", columns=("pair",), message="Grouped."
    )
    found = verdict(developed().results.model_copy(update={"findings": (grouped,)}))
    assert words in answers(found)["What was assumed?"]


def test_a_complete_table_is_said_to_be_complete():
    assert "No predictor value is missing" in str(multiclass().verdict)


def test_enough_patients_for_a_regression_is_not_enough_for_a_blend():
    run = developed()
    blend = run.results.model_copy(update={"sample_size": development_size(run.cohort.dataset)})
    assert "no formula says" in str(verdict(blend))
    assert "no formula says" not in str(run.verdict)


@pytest.mark.slow
@pytest.mark.parametrize("run", [developed, validated])
def test_every_form_of_the_verdict_has_the_assumptions(run, tmp_path, capsys):
    out = tmp_path / "out"
    run().write(out)
    show_run(run(), out)
    forms = (
        " ".join(capsys.readouterr().out.split()),
        (out / "report.html").read_text(encoding="utf-8"),
        " ".join(each.text for each in docx.Document(out / "report.docx").paragraphs),
        " ".join(each.text for each in read_summary(out).verdict.answers),
    )
    for form in forms:
        for words in ("About 62% of rows", "one fixed time", "cannot confirm those assumptions"):
            assert words in form
