"""The report of a large table's run: one hold-out, one tuning split and a race."""

import re

import pytest
from support.clinic import clinic
from support.reports import estimate, quickly

from riskglass.report.cells import measured_alike
from riskglass.report.document import Findings, Paragraph, ReportTable
from riskglass.training import procedure


@pytest.fixture(scope="module")
def raced():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(procedure, "_FEWEST_ROWS", 100)
        patch.setattr(procedure, "_FEWEST_OF_A_LEVEL", 10)
        return quickly(
            clinic(1500),
            learners=["ridge", "lasso", "spline", "cart", "logistic"],
            validation={"scheme": "holdout", "holdout": 0.2, "tuning": "race"},
            threshold={"rule": "youden"},
        )


def words_of(run):
    """All but the findings, one of which says that nested folds were not used."""
    said = [str(run.verdict), *(each.detail for each in run.verdict.figures)]
    for block in (block for section in run.report.sections for block in section.blocks):
        if isinstance(block, ReportTable):
            said += [*block.notes, *(text for row in block.rows for text in row.texts)]
        elif isinstance(block, Paragraph):
            said.append(block.text)
        elif not isinstance(block, Findings):
            said += [getattr(block, "caption", ""), *getattr(block, "items", ())]
    return " ".join(said)


def test_one_hold_out_is_never_spoken_of_as_folds(raced):
    assert raced.results.thresholds_varied
    several = r"\bfolds?\b|cross-validat|each training part|mean threshold|each model chose"
    assert not re.findall(several, words_of(raced))


def test_the_hold_out_and_its_second_use_are_disclosed(raced):
    assert "300 held-out patients, a single hold-out from the 1,500" in str(raced.verdict)
    text = words_of(raced)
    assert text.count("Validation used 300 rows") == 2
    assert "Counts are of the held-out patients." in text
    assert "the held-out patients served as the tuning set" in text
    assert "We fitted the 3 remaining candidates" in text


def test_beaten_candidates_share_one_note(raced):
    table = raced.report.tables["leaderboard"]
    assert [row.texts[1] for row in table.rows].count("Lost the race") == 2
    assert sum("race" in note for note in table.notes) == 1


def test_a_column_shares_the_decimals_of_its_narrowest_interval():
    values = [estimate(0.7, 0.6, 0.8), estimate(0.651, 0.645, 0.657), None]
    wide, narrow, absent = measured_alike("auroc", values)
    assert (wide.text, narrow.text) == ("0.700 (0.600 to 0.800)", "0.651 (0.645 to 0.657)")
    assert absent == "–"
    assert measured_alike("ppv", values)[0].text == "70.0% (60.0% to 80.0%)"
