from functools import cache

import numpy as np
import pytest
from support.clinic import clinic, cohort_of, findings
from support.reports import quickly, text_of

from riskglass.report import sections
from riskglass.report.methods import methods

ROWS = np.arange(300)
RNG = np.random.default_rng(3)
FRAME = clinic(300).assign(
    score=np.where(ROWS % 20 == 0, 99, RNG.integers(0, 10, 300)),
    waist=np.where(ROWS == 0, 9000, RNG.normal(92, 10, 300).round()),
    height=RNG.normal(168, 8, 300).round(),
)


@cache
def wide():
    frame = FRAME.assign(**{f"item{n}": RNG.normal(size=300) for n in range(40)})
    frame.loc[:1, "bmi"] = 4000
    return quickly(frame, predictors=["age", "bmi", "marker"])


def severities(column, **settings):
    found = cohort_of(FRAME, **settings).table.findings
    return {each.severity for each in found if each.columns == (column,)}


def test_a_finding_about_many_columns_warns_only_of_those_that_are_used():
    frame = FRAME.assign(pain=np.where(ROWS < 6, 999, ROWS % 10))
    used, unused = findings(cohort_of(frame, predictors=["age", "pain"]), "missing-code")
    assert (used.severity, unused.severity) == ("warning", "note")
    assert used.message.endswith(": 999 in 'pain' (6 cells).")
    assert unused.message.endswith("99 in 'score' (15 cells). The study does not use this column.")


@pytest.mark.parametrize(
    ("column", "settings"),
    [
        ("score", {"predictors": ["score"]}),
        ("score", {"predictors": ["age"], "subgroups": ["score"]}),
        ("score", {"predictors": ["age"], "eligibility": [{"column": "score", "at_least": 1}]}),
        ("waist", {"predictors": ["whtr"], "derive": {"add": ["whtr"]}}),
    ],
)
def test_a_column_with_any_part_in_the_study_keeps_its_warning(column, settings):
    assert "warning" in severities(column, **settings)


def test_unused_columns_do_not_reach_the_verdict():
    worries = " ".join(wide().verdict.worries)
    assert "'bmi'" in worries
    assert "'score'" not in worries
    assert "'waist'" not in worries


def test_a_wide_table_is_told_by_reason_and_only_used_cells_count():
    results = wide().evaluation
    left_out = sum(change.cells is None for change in results.changes)
    rows = [row.texts for row in sections.findings(results).blocks[-1].rows]
    assert [row[1] for row in rows] == [f"{left_out} columns left out", "2 cells changed"]
    assert ("waist", 1, False) in [(c.column, c.cells, c.used) for c in results.changes]
    text = text_of(methods(results, results.development))
    assert f"predictors: {left_out} columns (not among the named predictors)." in text
    assert "changed 2 cells" in text
