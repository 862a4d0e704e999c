import numpy as np
import pandas as pd
import pytest
from support.deriving import HEALTHY, adults, derived

from riskglass.core.errors import InputError
from riskglass.study.derive import derive

ON_THE_EDGE = HEALTHY | {"tg_mgdl": 200.0, "sbp": 150.0}


def said(result):
    return " ".join(f"{f['message']} {f['remedy']}" for f in result.attrs["findings"])


def test_a_frame_keeps_its_cells_and_index_and_is_not_changed():
    frame = adults(30).set_axis([f"p{n % 7}" for n in range(30)])
    frame.iloc[2], frame.iloc[4, 1] = np.nan, 256
    before = frame.copy()
    result = derive(frame, add="bmi")
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(result.drop(columns="bmi"), before)
    expected = (frame["weight"] / (frame["height"] / 100) ** 2).mask(frame["height"] == 256)
    np.testing.assert_allclose(result["bmi"], expected)


def test_it_says_what_it_took_and_what_was_absent():
    text = said(derive(adults(), add="mets_korean"))
    assert "glucose = 'glucose' in mg/dL" in text
    assert "without bp_treated, glucose_treated, lipid_treated" in text


@pytest.mark.parametrize("cells", [(1, 2), (0, 1), ("H", "M")])
def test_coded_sex_is_never_guessed(cells):
    rows = {"sex": cells, "waist": [90, 90]}
    with pytest.raises(InputError, match=r'will not guess.*with map=."sex": "sex:'):
        derived("wc", rows)
    with pytest.raises(InputError, match="will not guess"):
        derived("wc", rows, map={"sex": f"sex:{cells[0]}=male"})
    for coding in (f"{cells[0]}=male,{cells[1]}=female", f"male={cells[0]}, Female={cells[1]}"):
        man, woman = derived("wc", rows, map={"sex": f"sex:{coding}"})
        assert man == 0.5 < woman


def test_a_column_called_female_states_its_own_coding():
    woman, man = derived("wc", {"female": [1, 0], "waist": [90, 90]})
    assert man == 0.5 < woman


def test_treatment_coded_1_and_2_is_asked_about_and_a_blank_is_unknown_until_stated():
    rows = [ON_THE_EDGE | {"glucose_treated": cell} for cell in (1, 2, None)]
    with pytest.raises(InputError, match="as '1', '2', and riskglass will not guess"):
        derived("mets_korean", rows)
    coded = "glucose_treated:1=yes,2=no"
    result = derive(pd.DataFrame(rows), add="mets_korean", map={"glucose_treated": coded})
    assert result["mets_korean"].isna().tolist() == [False, False, True]
    assert f'use map={{"glucose_treated": "{coded},blank=no"}}' in said(result)
    labels = derived("mets_korean", rows, map={"glucose_treated": f"{coded},blank=no"})
    assert labels == ["yes", "no", "no"]


def test_an_absent_component_must_be_declared():
    rows = pd.DataFrame([ON_THE_EDGE | {"hdl_mgdl": 30}, ON_THE_EDGE, HEALTHY])
    rows = rows.drop(columns="glucose_mgdl")
    with pytest.raises(InputError, match="mets_korean needs glucose"):
        derived("mets_korean", rows)
    assert derived("mets_korean", rows, map={"glucose": "none"}) == ["yes", None, "no"]


def test_an_impossible_value_decides_nothing():
    rows = [ON_THE_EDGE | {"hdl_mgdl": value} for value in (0, 60, 35, 55)]
    assert derived("mets_korean", rows) == [None, "no", "yes", "no"]
    assert derived("mets_korean", rows, columns={"hdl_mgdl": {"plausible": (0, 200)}})[0] == "yes"


def test_an_adult_definition_on_children_is_flagged():
    assert "adult cut-offs" in said(derive(adults().assign(age=14), add="mets_atp3_2005"))


@pytest.mark.parametrize(
    ("columns", "mapped", "message"),
    [
        ({}, {"glucose": "glucose:mmol/L"}, "contradict that. They look like mg/dL"),
        ({}, {"glucose": "glucose:cm"}, "'cm' is not a unit of fasting glucose"),
        ({}, {"glucose": "glucos"}, "no column 'glucos'. Did you mean 'glucose'"),
        ({}, {"glucos": "glucose"}, "'glucos' is not a role. Did you mean 'glucose'"),
        ({}, {"glucose": "sex"}, "does not hold numbers"),
        ({}, {"glucose": "hdl", "insulin": "hdl"}, "'hdl' is mapped twice"),
        ({}, {"sex": "sex:1"}, "Could not read '1' as the coding of sex"),
        ({"insulin": 60.0}, {}, "could be in µU/mL or pmol/L"),
        ({"glucose": 0.95}, {}, "do not look like fasting glucose"),
        ({"glu": 99.0}, {}, "Any of 'glucose', 'glu' .* could be glucose"),
        ({"homa_ir": 2.0}, {}, "already has a column 'homa_ir'"),
    ],
)
def test_what_is_unclear_or_wrong_gets_a_message(columns, mapped, message):
    with pytest.raises(InputError, match=message):
        derive(adults(20).assign(**columns), add="homa_ir", map=mapped)


def test_units_that_overlap_are_settled_by_related_columns_or_asked_about():
    frame = adults(40)
    pounds = frame.assign(weight=frame["weight"] / 0.45359237, height=frame["height"] / 2.54)
    assert derived("bmi", pounds) == pytest.approx(derived("bmi", frame))
    with pytest.raises(InputError, match="could be in kg or lb"):
        derived("bmi", pounds.assign(weight=frame["weight"]))
    by_mass = frame.assign(
        glucose=frame["glucose"] / 100, triglycerides=frame["triglycerides"] / 100
    )
    with pytest.raises(InputError, match="could be in mmol/L or g/L"):
        derived("tyg", by_mass, map={"glucose": "glucose:g/L"})


def test_a_real_spss_file_needs_no_map(shared):
    result = derive(shared / "data/formats/malaysia_workers_omega3.sav", add="mets_idf_asian")
    assert "sex = 'b1'; waist = 'f6' in cm" in said(result)
    assert "hdl = 'f13' in mmol/L" in said(result)


@pytest.mark.slow
def test_cdc_aap_equals_the_reference_for_everyone_in_nhanes(shared):
    reference = pd.read_csv(shared / "data/nhanes/derived_cdc_aap_labels.csv.gz", index_col="SEQN")
    results = [derive(shared / f"data/cdc/OHXPER_{cycle}.csv.gz", add="cdc_aap") for cycle in "FGH"]
    labels = pd.concat(r.loc[r["OHDPDSTS"] == 1, ["SEQN", "cdc_aap"]].dropna() for r in results)
    assert len(labels) == 10_683
    codes = dict(zip(labels["SEQN"], labels["cdc_aap"].cat.codes, strict=True))
    assert codes == reference["cdc_aap"].to_dict()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cycle", "counts"), [("F", (944, 2406)), ("G", (776, 2119)), ("H", (808, 2198))]
)
def test_mets_counts_equal_the_reference_in_nhanes(shared, cycle, counts):
    tables = ("DEMO", "BMX", "BPX", "GLU", "TRIGLY", "HDL", "BPQ", "DIQ")
    people = pd.concat(
        [pd.read_sas(shared / f"data/cdc/{t}_{cycle}.xpt.gz", index="SEQN") for t in tables], axis=1
    )
    people = people.loc[:, ~people.columns.duplicated()].round(6)  # pandas reads 0 as 5e-79.
    people = people[
        (people["RIDAGEYR"] >= 20) & (people["RIDEXPRG"] != 1) & (people["WTSAF2YR"] > 0)
    ]
    coding = "1=yes,2=no,7=no,9=no,blank=no"
    mapped = {
        "sex": "RIAGENDR:1=male,2=female",
        "sbp": "BPXSY1+BPXSY2+BPXSY3+BPXSY4",
        "dbp": "BPXDI1+BPXDI2+BPXDI3+BPXDI4",
        "hdl": "LBDHDD",
        "bp_treated": f"BPQ050A:{coding}",
        "glucose_treated": f"DIQ050+DIQ070:{coding}",
    }
    result = derive(people, add="mets_atp3_2005", map=mapped)
    measured = people[["BMXWAIST", "LBXGLU", "LBXTR", "LBDHDD"]].notna().all(axis=1)
    for pressure in ("BPXSY", "BPXDI"):
        measured &= (people.filter(like=pressure) > 0).any(axis=1)
    labels = result.loc[measured, "mets_atp3_2005"]
    assert ((labels == "yes").sum(), labels.count()) == counts


def test_an_untidy_column_that_is_not_needed_stops_nothing():
    frame = pd.DataFrame(
        {"height_cm": [160, 180], "weight_kg": [64, 81], "ill_for": ["6 months", "2 years"]}
    )
    assert derive(frame, add="bmi").bmi.tolist() == pytest.approx([25, 25])
