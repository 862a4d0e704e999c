from dataclasses import replace

import numpy as np
import pytest
from support.deriving import adults, findings, screened

from riskglass.cohort.build import prepare_cohort
from riskglass.cohort.derivation import add_derived
from riskglass.core.errors import InputError
from riskglass.core.schema import Outcome, Schema
from riskglass.core.transforms import compute_columns
from riskglass.spec.plan import Plan
from riskglass.study.derive import derive

BLOOD = {"glucose", "triglycerides", "hdl"}
OUTCOME = Outcome(name="ill", levels=("no", "yes"))


def derivation(frame, **settings):
    return add_derived(screened(frame, **settings), Plan(**settings))


def computed(schema, table):
    """The derived predictors, from a schema that has been through JSON."""
    schema = Schema.model_validate_json(schema.model_dump_json())
    columns = compute_columns(np.column_stack([table.coded(n) for n in schema.names]), schema.steps)
    return {each.variable.name: columns[:, each.column] for each in schema.derived}


def test_with_nothing_to_derive_the_table_passes_through():
    table = screened(adults())
    result = add_derived(table, Plan(outcome="not a column"))
    assert result.table.frame is table.frame
    assert (result.left_out, result.components) == ({}, frozenset())
    schema = result.schema(["age", "sex"], OUTCOME)
    assert (schema.names, schema.steps, schema.derived) == (("age", "sex"), (), ())


def test_the_schema_computes_derived_predictors_from_raw_measurements():
    add = ["bmi", "vai", "rmrs", "mets_idf"]
    frame = adults().mask(np.random.default_rng(0).random((300, 11)) < 0.05)
    result = derivation(frame, outcome="ill", derive={"add": add})
    schema = result.schema(["age", *add], OUTCOME)
    assert {*schema.components_only} == {*frame} - {"age", "insulin"}
    assert [variable.name for _, variable in schema.modelled] == ["age", *add]
    for name, values in computed(schema, result.table).items():
        np.testing.assert_array_equal(values, result.table.coded(name))


def test_formulas_follow_the_levels_that_are_left_when_rows_are_dropped():
    result = derivation(adults(), outcome="ill", derive={"add": ["wc"]})
    table = result.table.without_rows((result.table.frame["sex"] == "female").to_numpy(), reason="")
    men = table.variable("sex").model_copy(update={"levels": ("male",)})
    table = table.with_column(men, table.frame["sex"].cat.remove_unused_categories())
    schema = replace(result, table=table).schema(["wc"], OUTCOME)
    np.testing.assert_array_equal(computed(schema, table)["wc"], table.coded("wc"))


def test_a_cohort_computes_its_derived_predictors_from_coded_sex():
    frame = adults().assign(sex=lambda f: 1 + (f["sex"] == "female"), ill=[0, 1] * 150)
    settings = {"add": ["wc", "lap"], "map": {"sex": "sex:1=male,2=female"}}
    cohort = prepare_cohort(frame, Plan(outcome="ill", derive=settings, exclude=["waist"]))
    assert cohort.schema.components_only == ("waist",)
    expected = (frame["waist"] - np.where(frame["sex"] == 1, 65, 58)) * frame["triglycerides"]
    np.testing.assert_allclose(computed(cohort.schema, cohort.table)["lap"], expected * 0.01129)


def test_blood_values_and_their_indices_are_left_out_when_the_predictors_determine_the_label():
    frame = adults().assign(glucose_mmol=lambda f: f["glucose"] * 0.05551, TyG=np.arange(300) % 7)
    settings = {"add": ["homa_ir", "bmi", "wc"], "map": {"glucose": "glucose"}}
    result = derivation(frame, outcome="mets_korean", derive=settings)
    assert {*result.left_out} == BLOOD | {"glucose_mmol", "TyG", "homa_ir"}
    assert result.components == {*result.left_out, "sex", "waist", "sbp", "dbp", "wc"}
    message = findings(result.table)["outcome-components-left-out"].message
    assert "'waist', 'sbp', 'dbp', 'sex', 'wc' are part of the definition" in message


def test_components_stay_and_are_disclosed_when_they_do_not_determine_the_label():
    result = derivation(adults(), outcome="mets_korean", exclude=["glucose"])
    assert result.left_out == {}
    disclosed = findings(result.table)["outcome-components"].columns
    assert {*disclosed} == {"sex", "waist", "sbp", "dbp", "triglycerides", "hdl"}


def test_an_index_can_complete_the_definition():
    result = derivation(
        adults(), outcome="mets_korean", exclude=["glucose"], derive={"add": ["tyg"]}
    )
    assert {*result.left_out} == {"triglycerides", "hdl", "tyg"}


def test_named_predictors_are_kept_with_a_serious_finding():
    named = ["sex", "waist", "sbp", "dbp", *BLOOD]
    result = derivation(adults(), outcome="mets_korean", predictors=named)
    assert result.left_out == {}
    assert findings(result.table)["outcome-determined"].severity == "serious"


def test_a_chart_is_left_out_of_the_model_for_its_own_diagnosis():
    rng = np.random.default_rng(0)
    chart = {f"{m}_{t}_mb": rng.integers(1, 8, 300) for m in ("pd", "cal") for t in (16, 26, 36)}
    result = derivation(
        adults().assign(**chart), outcome="cdc_aap", derive={"add": ["mean_pocket"]}
    )
    assert {*result.left_out} == {*chart, "mean_pocket"}
    assert "new patients must be given" in findings(result.table)["derived-outside-model"].message
    assert result.schema(["mean_pocket"], OUTCOME).names == ("mean_pocket",)


def test_a_predictor_is_never_derived_from_the_outcome():
    frame = adults().assign(diabetes=[0, 1] * 150)
    result = derivation(frame, outcome="diabetes", derive={"add": ["mets_who"]})
    assert "diabetes" not in result.schema(["mets_who"], OUTCOME).names
    with pytest.raises(InputError, match="would be computed from the outcome, 'diabetes'"):
        derivation(
            frame, outcome="diabetes", derive={"add": ["mets_idf"], "map": {"diabetes": "diabetes"}}
        )


def test_a_predictor_learns_no_quartile_from_held_out_rows():
    with pytest.raises(InputError, match=r"Give it with .*insulin_cutoff"):
        derivation(adults(), outcome="ill", derive={"add": ["mets_egir"]})


def test_an_existing_label_is_known_by_its_values_whatever_its_name():
    frame = derive(adults(), add="mets_idf").rename(columns={"mets_idf": "group"})
    result = derivation(frame, outcome="group")
    assert result.left_out == {}
    assert {*findings(result.table)["outcome-determined"].columns} >= BLOOD
    unrelated = derivation(frame.assign(group=[0, 1] * 150), outcome="group")
    assert not any(code.startswith("outcome") for code in findings(unrelated.table))


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("mets_labs", ["outcome-determined"]),
        ("mets_korea", ["outcome-components"]),
        ("mets_dental", []),
    ],
)
def test_the_components_of_a_real_label_are_disclosed(shared, name, codes):
    result = derivation(shared / f"data/bench/{name}_train.csv", outcome="mets")
    assert [code for code in findings(result.table) if code.startswith("outcome")] == codes
    assert result.left_out == {}
