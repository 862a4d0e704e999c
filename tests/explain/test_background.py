import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.models import equal_weights, model_of, random_model, random_patients, random_schema

from riskglass.core.errors import InputError
from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.core.transforms import Graph
from riskglass.explain.background import composite_background, example_patients
from riskglass.explain.shapley import shapley_values
from riskglass.model.member import Member
from riskglass.model.parts import Curve


def sharpened(model, slope):
    calibrator = model.calibrator.model_copy(update={"slope": slope})
    return model.model_copy(update={"calibrator": calibrator})


def assert_shareable(model, background, values, patient):
    gap = background.weights @ model.risk(background.values) - model.risk(values).mean(axis=0)
    assert abs(gap).max() <= 0.01
    for entry in background.values:
        equal = ((values == entry) | (np.isnan(values) & np.isnan(entry))).all(axis=1)
        assert len(set(patient[equal])) not in range(1, 5)
    for variable, column in zip(model.variables.predictors, background.values.T, strict=True):
        if variable.kind == "categorical":
            assert set(column[~np.isnan(column)]) <= set(range(len(variable.levels)))


def logistic(schema, slopes, intercept):
    graph = Graph(len(slopes))
    curves = tuple(
        Curve.line(graph.add("fill", [place], [0]), np.array([slope], dtype=float))
        for place, slope in enumerate(slopes)
    )
    member = Member(name="logistic", intercept=[intercept], curves=curves)
    return model_of(schema, member, steps=graph.steps)


def yes_or_no(count):
    answers = [
        Variable(name=f"q{n}", kind="categorical", levels=("no", "yes")) for n in range(count)
    ]
    return Schema(predictors=tuple(answers), outcome=Outcome(name="event", levels=("no", "yes")))


@settings(max_examples=25)
@given(
    seed=st.integers(0, 9999),
    rows=st.integers(20, 300),
    variables=st.integers(2, 8),
    classes=st.integers(2, 4),
    slope=st.sampled_from([1.0, 5.0, 50.0]),
)
def test_any_cohort_gets_a_shareable_background_with_its_mean_risk(
    seed, rows, variables, classes, slope
):
    model = sharpened(random_model(seed=seed, variables=variables, classes=classes, trees=3), slope)
    values, patient = random_patients(model.variables, rows, seed=seed), np.arange(rows)
    background = composite_background(model, values, patient, seed=seed)
    assert_shareable(model, background, values, patient)
    assert len(background.weights) <= rows // 5 + model.outputs


def test_entries_are_counted_in_patients_not_rows():
    model = random_model()
    values = np.repeat(random_patients(model.variables, 40), 6, axis=0)
    patient = np.repeat(np.arange(40) * 1000, 6)
    background = composite_background(model, values, patient, seed=0)
    assert_shareable(model, background, values, patient)
    assert len(background.weights) <= 8


def test_no_entry_shows_one_patients_extreme_value_or_rare_level():
    model = random_model()
    values = random_patients(model.variables, 100, missing=0)
    values[:, 2] = 0
    values[:8, 0], values[:8, 2] = 3.99, 2
    patient = np.maximum(np.arange(100), 7)
    background = composite_background(model, values, patient, seed=0)
    assert background.values[:, 0].max() < 3.5
    assert 2 not in background.values[:, 2]


@pytest.mark.parametrize(("rows", "answers"), [(20, 2), (20, 4), (60, 5), (300, 3), (300, 7)])
def test_in_discrete_data_an_entry_is_no_ones_record_or_that_of_five(rows, answers):
    rng = np.random.default_rng(rows + answers)
    model = logistic(yes_or_no(answers), rng.normal(0, 2, answers), -1)
    values, patient = (rng.random((rows, answers)) < 0.4).astype(float), np.arange(rows)
    assert_shareable(model, composite_background(model, values, patient, seed=0), values, patient)


def test_risk_that_lies_all_in_one_tail_is_still_matched():
    model = logistic(random_schema(2), [40, 0], -80)
    values, patient = random_patients(model.variables, 20, missing=0).clip(-1, 1), np.arange(20)
    values[0, 0] = 3
    assert model.risk(values).mean() == pytest.approx(0.05)
    background = composite_background(model, values, patient, seed=0)
    assert_shareable(model, background, values, patient)
    assert 3 not in background.values


def test_where_no_background_can_be_shared_none_is_made():
    model = logistic(yes_or_no(1), [10], -5)
    values = (np.arange(20) < 2).astype(float)[:, None]
    with pytest.raises(InputError, match="answers that fewer than 5 patients gave"):
        composite_background(model, values, np.arange(20), seed=0)
    with pytest.raises(InputError, match="needs 5 patients or more, and there are 4"):
        composite_background(model, values, np.arange(20) // 5, seed=0)


def test_the_seed_and_size_decide_the_background():
    model = random_model()
    values, patient = random_patients(model.variables, 400), np.arange(400)
    one, same, other = (
        composite_background(model, values, patient, seed=s, size=20) for s in (0, 0, 1)
    )
    assert one.values.shape == (20, 6)
    assert one.weights == pytest.approx(1 / 20)
    assert one.model_dump_json() == same.model_dump_json() != other.model_dump_json()


@pytest.mark.parametrize("classes", [2, 3])
def test_values_are_nearer_the_cohorts_than_a_random_samples_are(classes):
    model = random_model(variables=7, classes=classes, trees=30, forest=True)
    values = random_patients(model.variables, 1000)

    def against(background):
        return shapley_values(model, values[:15], background=background).contributions

    truth = against(equal_weights(values))
    composite = against(composite_background(model, values, np.arange(1000), seed=0))
    samples = [against(equal_weights(rows)) for rows in values[40:].reshape(-1, 64, 7)[:5]]
    error = np.sqrt(np.mean(np.square(composite - truth)))
    assert error < 0.006
    assert error < 0.6 * np.sqrt(np.mean(np.square(samples - truth)))


def test_examples_are_entries_of_low_middling_and_high_risk():
    model = random_model()
    values = random_patients(model.variables, 500, missing=0)
    background = composite_background(model, values, np.arange(500), seed=0)
    examples = example_patients(model, background)
    percentiles = (model.risk(examples) > model.risk(values).T).mean(axis=1)
    assert abs(percentiles - [0.1, 0.5, 0.9]).max() < 0.08
    assert all((background.values == example).all(axis=1).any() for example in examples)


def test_unordered_classes_have_an_example_each():
    model = random_model(classes=3, background=60)
    risk = model.risk(example_patients(model, model.background))
    assert (risk.diagonal() > np.quantile(model.risk(model.background.values), 0.8, axis=0)).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_large_cohort_gives_few_donors_and_is_protected_whole(seed, monkeypatch):
    monkeypatch.setattr("riskglass.explain.background._MOST_DONORS", 60)
    rng = np.random.default_rng(seed)
    # Of 1,024 possible answers, most are the record of under five patients who gave nothing.
    values, patient = rng.integers(2, size=(1500, 10)).astype(float), np.arange(1500) // 2
    model = logistic(yes_or_no(10), np.linspace(-1, 2, 10), -3)
    background = composite_background(model, values, patient, seed=seed)
    assert_shareable(model, background, values, patient)
