from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.oracles import calibrated, cohort_of, repeated

from riskglass.core.errors import InputError
from riskglass.core.schema import Variable
from riskglass.evaluation.describe import table_one
from riskglass.evaluation.performance import measure
from riskglass.evaluation.subgroups import subgroups

SAMPLE = calibrated(400, seed=0, folds=5)
ROW = np.arange(400)


def groupings(frame, *, sample=SAMPLE, variables=(), **options):
    cohort = cohort_of(pd.DataFrame(frame), SAMPLE.response, variables=variables)
    return {each.column: each.groups for each in subgroups(sample, cohort, **options)}


def test_sex_and_age_are_recognised_and_measured_within_their_rows():
    frame = {"stage": ROW, "Gender": np.where(ROW % 2, "m", "f"), "Age (years)": 20 + ROW % 60}
    found = groupings(frame, sample=repeated(SAMPLE, 3))
    assert list(found) == ["Gender", "Age (years)"]
    labels = [group.label for group in found["Age (years)"]]
    assert labels == ["Under 40", "40 to under 60", "60 and over"]
    men, alone = found["Gender"][1], measure(SAMPLE.take(ROW % 2 == 1)).measures
    assert (men.rows.text, men.status) == ("200", "judged")
    assert men.measures["auroc"].model_dump() == pytest.approx(alone["auroc"].model_dump())


def test_a_role_comes_before_a_name():
    years = Variable(name="q7", kind="numeric", role="age")
    assert list(groupings({"age": ROW, "q7": ROW}, variables=[years])) == ["q7"]


def test_sites_dates_and_missing_values_are_groups():
    frame = {
        "centre": 101 + ROW % 8,
        "seen": pd.to_datetime(np.where(ROW < 100, "2019-05-01", "2020-02-01")),
        "smoker": np.where(ROW < 30, np.nan, ROW % 2),
    }
    cohort = cohort_of(pd.DataFrame(frame), SAMPLE.response, others=["seen"])
    found = subgroups(SAMPLE, cohort, site="centre", columns=["seen", "smoker"])
    labels = [[group.label for group in each.groups] for each in found]
    assert labels == [[str(101 + n) for n in range(8)], ["2019", "2020"], ["0", "1", "Missing"]]
    assert found[2].groups[2].status == "too-small"


def test_a_small_cell_is_hidden_here_and_in_table_one_alike():
    rare = np.r_[np.flatnonzero(SAMPLE.response)[:3], np.flatnonzero(SAMPLE.response == 0)[:30]]
    frame = pd.DataFrame({"sex": np.where(np.isin(ROW, rare), "m", "f")})
    women, men = groupings(frame)["sex"]
    assert (men.status, men.measures, men.outcome["1"].text, men.rows.text) == (
        "suppressed",
        {},
        "<5",
        "31–34",
    )
    assert women.outcome["1"].high - women.outcome["1"].low == 3
    assert "auroc" in women.measures
    assert "sensitivity" not in women.measures
    columns = table_one(cohort_of(frame, SAMPLE.response)).variables[0].columns
    assert [each.levels["f"] for each in columns] == [women.rows, *women.outcome.values()]


@settings(max_examples=25)
@given(st.lists(st.sampled_from([0, 0, 0, 1e-7, 0.5, 3, 7, 8, 1e9, -2]), min_size=8, max_size=40))
def test_bands_account_for_every_row(values):
    groups = groupings({"dose": np.resize(values, 400)}, columns=["dose"])["dose"]
    assert (
        sum(group.rows.low for group in groups) <= 400 <= sum(group.rows.high for group in groups)
    )
    assert len({group.label for group in groups}) == len(groups) >= min(len(set(values)), 2)


def test_unfit_columns_are_refused():
    cohort = replace(
        cohort_of(pd.DataFrame({"ward": ROW, "id": ROW}), SAMPLE.response), identifier="id"
    )
    with pytest.raises(InputError, match=r"no column 'wards'\. Did you mean 'ward'"):
        subgroups(SAMPLE, cohort, columns=["wards"])
    with pytest.raises(InputError, match="'id' names single patients"):
        subgroups(SAMPLE, cohort, columns=["id"])


def test_whole_years_are_banded_at_whole_years():
    labels = [group.label for group in groupings({"age": 12 + ROW % 6})["age"]]
    assert labels == ["Under 14", "14 to under 16", "16 and over"]
