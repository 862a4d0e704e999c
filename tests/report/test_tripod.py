import pytest
from support.reports import binary

from riskglass.report.document import CrossReference
from riskglass.report.tripod import items

PARTS = {3: 3, 5: 2, 6: 3, 8: 3, 9: 3, 12: 7, 18: 6, 20: 3, 23: 2, 27: 3}
NUMBERS = [f"{n}{part}" for n in range(1, 28) for part in "abcdefg"[: PARTS.get(n, 0)] or [""]]


def statuses(results, **options):
    return {i.number: i.status for part in items(results, **options).values() for i in part}


@pytest.mark.parametrize("made", [True, False])
def test_all_52_items_are_there_in_order(made):
    results = binary().evaluation
    results = results if made else results.model_copy(update={"development": None})
    assert list(statuses(results)) == NUMBERS
    assert len(NUMBERS) == 52


def test_every_reported_item_links_to_a_section_of_the_report():
    report = binary().report
    rows = [row for row in report.tables["tripod"].rows if row.style != "heading"]
    for _, _, status, where, left in (row.cells for row in rows):
        assert isinstance(where, CrossReference) == (status in ("Reported", "Partly reported"))
        assert bool(left) == (status in ("Partly reported", "Author to supply"))
        assert where == "" or where.target in {section.name for section in report.sections}


def test_what_no_table_can_tell_is_left_to_the_author():
    found = statuses(binary().evaluation)
    assert {found[n] for n in ("5a", "5b", "8c", "17", "18a", "23b")} == {"Author to supply"}
    assert {found[n] for n in ("12f", "12g", "20c", "24")} == {"Not applicable"}


@pytest.mark.parametrize("made", [True, False])
def test_items_13_and_16_apply_to_development_and_to_evaluation(made):
    results = binary().evaluation
    found = statuses(results if made else results.model_copy(update={"development": None}))
    assert "Not applicable" not in (found["13"], found["16"])


def test_an_evaluation_swaps_the_items_that_apply():
    found = statuses(binary().results.model_copy(update={"development": None}), updated=True)
    assert {found[n] for n in ("9a", "12a", "12c", "15", "22", "27a")} == {"Not applicable"}
    assert {found[n] for n in ("12f", "12g", "20c", "24")} == {"Reported"}
