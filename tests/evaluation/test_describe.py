import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats
from support.oracles import cohort_of, from_r, reference_patients

from riskglass.core.summary import CohortSummary
from riskglass.core.table import LedgerEntry
from riskglass.evaluation.describe import compare_cohorts, summarise, table_one
from riskglass.evaluation.flow import participant_flow
from riskglass.evaluation.odds_ratios import odds_ratios

ROW = np.arange(200)
OUTCOME = ROW % 2


def printed(table):
    return [(line.label, *line.cells) for line in table.lines]


def test_table_one_matches_r():
    data, expected = reference_patients(), from_r("differences")["numbers"]
    table = table_one(cohort_of(data[["age", "glucose"]], data.y))
    assert table.sizes == (300, 300 - data.y.sum(), data.y.sum())
    assert [row.skewed for row in table.variables] == [False, True]
    for row, wanted in zip(table.variables, (expected["age"], expected["glucose"]), strict=True):
        test = wanted["mann_whitney" if row.skewed else "welch"]
        assert row.p == pytest.approx(test["p"], rel=0.005)
        assert row.standardised_difference == pytest.approx(wanted["standardised"], abs=5e-4)
        theirs = np.c_[wanted["means"], wanted["sds"], wanted["quartiles"]][::-1]
        for ours, figures in zip(row.columns[1:], theirs, strict=True):
            found = [ours.mean, ours.sd, *(ours.centiles[at] for at in (25, 50, 75))]
            assert found == pytest.approx(figures, abs=0.05 * figures[1])
    label, _, _, events, size, p, test = printed(table)[0]
    age = expected["age"]
    assert (label, p, test) == ("age, mean (SD)", "<0.001", "Welch's t test")
    assert events == f"{age['means'][0]:.1f} ({age['sds'][0]:.1f})"
    assert size == f"{age['standardised']:.2f}"


def test_percentages_are_of_known_values_and_missing_has_its_own_line():
    smoker = pd.Series(np.where(ROW < 120, "no", "yes")).where(ROW >= 40)
    lines = printed(table_one(cohort_of(pd.DataFrame({"smoker": smoker}), OUTCOME)))
    assert [line[:3] for line in lines[1:]] == [
        ("no", "80 (50%)", "40 (50%)"),
        ("yes", "80 (50%)", "40 (50%)"),
        ("Missing", "40 (20%)", "20 (20%)"),
    ]


def test_a_small_cell_and_its_test_are_withheld_unless_the_copy_is_private():
    cohort = cohort_of(pd.DataFrame({"hiv": np.where(ROW < 5, "yes", "no")}), OUTCOME)
    head, yes = printed(table_one(cohort))
    assert head[-3:] == ("–", "–", "Withheld: small cell")
    assert yes[:4] == ("yes", "2–8", "<5", "<5")
    assert "private/table1_exact.csv" in table_one(cohort).notes[-1]
    head, _, yes = printed(table_one(cohort, smallest=1))
    assert (head[-1], *yes[2:4]) == ("Fisher's exact test", "3 (3%)", "2 (2%)")


def test_the_table_is_the_same_however_few_values_are_missing():
    """Its P value and standardised difference included, which would otherwise give the count."""
    grade = pd.Series(np.select([ROW < 31, ROW < 80], ["a", "b"], "c"))
    tables = [
        table_one(cohort_of(pd.DataFrame({"grade": grade.mask(ROW.size - gaps <= ROW)}), OUTCOME))
        for gaps in (1, 2, 3, 4)
    ]
    assert len({table.model_dump_json() for table in tables}) == 1
    _, a, b, c, missing = printed(tables[0])
    assert (a[1], b[1], c[1], missing[1]) == ("31 (16%)", "49 (25%)", "116–119 (about 59%)", "<5")


def test_one_patients_value_does_not_follow_from_the_other_means():
    values = np.where((OUTCOME == 0) | (ROW == 1), ROW, np.nan)
    columns = table_one(cohort_of(pd.DataFrame({"crp": values}), OUTCOME)).variables[0].columns
    assert [each.mean is None for each in columns] == [False, True, True]


def test_tests_count_each_patient_once():
    frame = pd.DataFrame(
        {"bmi": np.random.default_rng(0).normal(size=200), "sex": np.where(ROW % 3, "f", "m")}
    )
    once, rows = table_one(cohort_of(frame, OUTCOME)), ROW.repeat(3)
    cohort = cohort_of(frame.iloc[rows], OUTCOME[rows], patient=rows)
    often = table_one(cohort)
    assert [row.p for row in often.variables] == [row.p for row in once.variables]
    assert "600 rows come from 200 patients" in often.notes[-1]
    compared = compare_cohorts(summarise(cohort), cohort)
    assert {row.test for row in compared.variables} == {"Withheld: patients repeat"}


def test_a_stored_summary_compares_as_the_patients_would():
    generator = np.random.default_rng(1)
    old = pd.DataFrame(
        {"waist": generator.normal(100, 15, 200), "sex": np.where(ROW < 80, "f", "m")}
    )
    new = pd.DataFrame(
        {"waist": generator.normal(96, 10, 200), "sex": np.where(ROW < 100, "f", "m")}
    )
    stored = summarise(cohort_of(old, OUTCOME)).model_dump_json()
    table = compare_cohorts(CohortSummary.model_validate_json(stored), cohort_of(new, ROW < 40))
    outcome, waist, sex = table.variables
    assert waist.p == pytest.approx(
        stats.ttest_ind(old.waist, new.waist, equal_var=False).pvalue, rel=0.02
    )
    assert sex.p == pytest.approx(
        stats.chi2_contingency([[80, 120], [100, 100]], correction=False).pvalue, rel=0.01
    )
    assert outcome.standardised_difference == pytest.approx(-0.3 / math.sqrt(0.205), abs=1e-3)
    assert waist.standardised_difference < 0


def test_a_summary_holds_no_extreme_value():
    summary = summarise(cohort_of(pd.DataFrame({"age": ROW[:30] + 0.123456}), OUTCOME[:30]))
    assert summary.predictors[0].centiles == {25: 7.4, 50: 14.6, 75: 21.9}


def test_the_flow_adds_up():
    cohort = cohort_of(pd.DataFrame({"age": ROW}), OUTCOME, patient=ROW // 2)
    ledger = (
        LedgerEntry("line-skipped", "Empty line", lines=(1,)),
        LedgerEntry("row-excluded", "Under 18", lines=(2, 3, 4)),
        LedgerEntry("cells-changed", "Missing code", "age", (9,)),
        LedgerEntry("row-excluded", "Outcome missing", lines=(5, 6)),
    )
    flow = participant_flow(replace(cohort, table=cohort.table.noting(*ledger)))
    assert (flow.lines_skipped, flow.rows_read, flow.rows_used, flow.patients) == (
        {"Empty line": 1},
        205,
        200,
        100,
    )
    assert [(step.reason, step.rows, step.remaining) for step in flow.exclusions] == [
        ("Under 18", 3, 202),
        ("Outcome missing", 2, 200),
    ]


# Most random cohorts are too sparse for odds ratios. In this one, b has four times the odds of a.
BALANCED = [
    (x, kind, outcome, 14 if (kind == "b") == outcome else 7)
    for x in (0.1, 7)
    for kind in "ab"
    for outcome in (0, 1)
]


@settings(max_examples=40)
@example(BALANCED)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([math.nan, 0.1, 0.1, 7, 1e9]),
            st.sampled_from([None, "a", "a", "b", "c"]),
            st.integers(0, 2),
            st.integers(1, 15),
        ),
        min_size=1,
        max_size=12,
    )
)
def test_any_cohort_can_be_described(kinds):
    frame = pd.DataFrame(kinds, columns=["x", "kind", "outcome", "rows"])
    frame = frame.loc[frame.index.repeat(frame.rows)]
    cohort = cohort_of(frame[["x", "kind"]], frame.outcome.to_numpy())
    for table in (table_one(cohort), compare_cohorts(summarise(cohort), cohort)):
        assert all(
            len(line) == len(table.header) and "nan" not in "".join(line) for line in printed(table)
        )
        assert all(
            math.isnan(row.p) == row.test.startswith(("None", "Withheld"))
            for row in table.variables
        )
    found = odds_ratios(cohort)
    assert bool(found.reason) != bool(found.terms)
    for term in found.terms:
        assert math.isnan(term.odds_ratio.estimate) == bool(term.reason)
        assert term.reason or 0 < term.odds_ratio.low < term.odds_ratio.high < math.inf
    if kinds == BALANCED:
        assert [term.odds_ratio.estimate for term in found.terms] == pytest.approx([1, 4])
