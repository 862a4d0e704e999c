"""In Chromium and in Firefox, the page's arithmetic and wording are Python's."""

import json
from contextlib import nullcontext
from dataclasses import replace
from itertools import product
from typing import get_args

import numpy as np
import pytest
from support.browser import opened
from support.calculators import clinic_model, visit
from support.enumeration import brute_force
from support.models import equal_weights, model_of, random_model, random_patients
from support.samples import built, planted

from riskglass.calculator.packing import packed, packed_model
from riskglass.core import wording
from riskglass.core.errors import InputError
from riskglass.core.schema import DerivedPredictor, Variable
from riskglass.core.transforms import _OPERATIONS, Graph, Operation, column_sources, compute_columns
from riskglass.explain.shapley import shapley_values
from riskglass.learners.catalogue import LEARNERS
from riskglass.model.marginal import LevelShares
from riskglass.spec.procedure import Steps
from riskglass.training.design import learn_design

pytestmark = pytest.mark.browser

LIGHT = {"rounds": 25, "learning_rate": 0.1, "trees": 10, "epochs": 3, "penalty": 0.01}
EXPORTS = [
    (name, classes)
    for name, learner in LEARNERS.items()
    for classes in (2, 3)
    if not (learner.engine or learner.hazards)
    and (not learner.ordinal if classes == 2 else learner.multiclass)
]
SHAPES = {
    "booster": {},
    "deep forest": {"forest": True, "depth": 9, "variables": 10},
    "derived": {"derived": True, "forest": True, "isotonic": True},
    "chained": {"chained": True, "derived": True, "network": True, "variables": 8},
    "multiclass": {"classes": 4, "forest": True, "network": True, "derived": True},
    "cuts": {"classes": 4, "cuts": True, "forest": True, "derived": True},
    "multiclass isotonic": {"classes": 3, "isotonic": True},
    "fourteen": {"variables": 14, "background": 3},
}


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def script(request, tmp_path_factory):
    """Evaluates an expression in a calculator, with packed arguments, and returns an array."""
    browser = request.getfixturevalue(request.param)
    with opened(browser) if request.param == "chromium" else nullcontext(browser) as page:
        visit(page, tmp_path_factory.mktemp("engine"), clinic_model())

        def evaluate(expression, **given):
            source = f"""json => {{
                const {{ {", ".join(given)} }} = Model.unpack(json);
                const finish = (steps) => {{
                    for (;;) {{ const step = steps.next(); if (step.done) return step.value; }}
                }};
                return JSON.stringify({expression});
            }}"""
            return json.loads(page.evaluate(source, json.dumps(given)))

        yield evaluate


def assert_same_risks(script, model, values):
    rows = packed(tuple(values))
    found = script("rows.map(row => Model.risk(model, row))", model=packed_model(model), rows=rows)
    expected = model.risk(values)
    assert np.ptp(expected) > 0.01
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10)


def explained(script, model, values):
    expression = "rows.map(row => finish(Shapley.explain(model, row)))"
    found = script(expression, model=packed_model(model), rows=packed(tuple(values)))
    parts, errors = (
        np.array([each[name] for each in found]).transpose(0, 2, 1)
        for name in ("contributions", "errors")
    )
    return parts, errors, [each["exact"] for each in found]


def test_unknown_categories_are_averaged_and_explained_as_in_python(script):
    model = random_model(variables=9, forest=True, background=3)
    predictors = [
        each.model_copy(update={"kind": "categorical", "levels": ("a", "b", "c", "d")})
        for each in model.variables.predictors
    ]
    update = {
        "variables": model.variables.model_copy(update={"predictors": tuple(predictors)}),
        "marginal": tuple(LevelShares(place=at, shares=[0.2, 0, 0.5, 0.3]) for at in range(6)),
    }
    model, values = model.model_copy(update=update), np.ones((4, 9))
    # The last has more combinations of levels than are worked out one by one.
    values[1, 0], values[2, 1:3], values[3, :6] = np.nan, np.nan, np.nan
    assert_same_risks(script, model, values)
    parts, _, exact = explained(script, model, values)
    assert all(exact)
    np.testing.assert_allclose(parts, shapley_values(model, values).contributions, atol=1e-10)


def awkward_patients(model):
    """Missing and extreme values, and values on and to each side of the splits and knots."""
    values = planted(100, missing=0.2, seed=1).values
    values[:10, [0, 4, 5]], values[10], values[11, 0], values[12, 4] = np.nan, np.nan, -500, 1e4
    cuts = set()
    for member in model.members:
        cuts |= {(curve.column, cut) for curve in member.curves for cut in curve.breaks}
        if member.trees:
            cuts |= set(zip(member.trees.column, member.trees.threshold, strict=True))
    sources, blocks = column_sources(values.shape[1], model.steps), [values]
    for place, (column, cut) in enumerate(sorted(cuts)):
        if column >= 0 and abs(cut) < 1e30 and sources[column] in ({0}, {1}, {4}, {5}):
            block = values[[13 + place % 87] * 3]
            block[:, min(sources[column])] = np.nextafter(cut, [-np.inf, cut, np.inf])
            blocks.append(block)
    return np.vstack(blocks)


@pytest.mark.parametrize("operation", get_args(Operation))
def test_every_operation_is_ported(script, operation):
    edges = [np.nan, -40, -6, -2.5, -1, -0.3, 0, 0.5, 1, 2, 2.49, 9, 1000]
    values, graph = np.array(list(product(edges, edges, [np.nan, 7]))), Graph(3)
    if operation == "linear":
        graph.add(operation, [0, 1], [0.1, -2, 0])
    else:
        count = _OPERATIONS[operation][0]
        graph.add(operation, range(count))
        graph.add(operation, range(count - 1), [0.5])
    expression = "rows.map(row => Array.from(Transforms.columns(row, steps)))"
    found = script(expression, steps=packed(graph.steps), rows=packed(tuple(values)))
    expected = compute_columns(values, graph.steps)
    np.testing.assert_allclose(np.array(found, dtype=float), expected, rtol=1e-12)


@pytest.mark.parametrize(("name", "classes"), EXPORTS)
def test_every_learner_gives_the_same_risks_and_contributions(script, name, classes):
    learner, sample = LEARNERS[name], planted(300, classes=classes, missing=0.1)
    try:
        learner.require()
    except InputError as error:
        pytest.skip(str(error))
    design = learn_design(sample, Steps())
    light = {key: value for key, value in LIGHT.items() if key in learner.defaults}
    stages = learner.fit(design.training(sample), light, 1).stages
    member = stages.member(len(stages.labels) - 1)
    background = equal_weights(sample.values[:4])
    model = model_of(sample.schema, member, steps=design.steps, background=background)
    values = awkward_patients(model)
    assert_same_risks(script, model, values)
    values = values[[0, 20, -2]]
    expected = brute_force(model.risk, values, background)
    np.testing.assert_allclose(explained(script, model, values)[0], expected, rtol=0, atol=1e-7)


def test_a_whole_procedure_with_a_derived_predictor_imputation_and_undersampling(script):
    sample, graph = planted(300, missing=0.15), Graph(6)
    ratio = DerivedPredictor(
        variable=Variable(name="ratio", kind="numeric"),
        column=graph.add("log", [graph.add("divide", [0, 1])]),
    )
    schema = sample.schema.model_copy(update={"steps": graph.steps, "derived": (ratio,)})
    steps = {"imputation": "chained", "undersample": True, "calibration": "isotonic"}
    model = built(replace(sample, schema=schema), ("ridge", "cart"), steps=steps).model
    assert model.calibrator.isotonic is not None
    assert all(member.offset is not None for member in model.members)
    model = model.model_copy(update={"background": equal_weights(sample.values[:8])})
    values = awkward_patients(model)
    assert_same_risks(script, model, values)
    expected = shapley_values(model, values[7:17], jobs=1).contributions
    np.testing.assert_allclose(explained(script, model, values[7:17])[0], expected, atol=1e-7)


@pytest.mark.parametrize("shape", SHAPES)
def test_an_ensemble_gives_the_same_risks_and_exact_contributions(script, shape):
    model = random_model(**SHAPES[shape])
    # The trees split at values of these very patients.
    values = random_patients(model.variables, 50)
    assert_same_risks(script, model, values)
    values = np.vstack([values[:4], model.background.values[0], np.full(values.shape[1], np.nan)])
    parts, errors, exact = explained(script, model, values)
    expected = shapley_values(model, values, jobs=1)
    assert expected.exact
    assert all(exact)
    assert not errors.any()
    np.testing.assert_allclose(parts, expected.contributions, rtol=0, atol=1e-7)


def test_sampled_contributions_add_up_repeat_and_have_honest_errors(script):
    model = random_model(variables=17, trees=30, forest=True, background=3)
    values = random_patients(model.variables, 3, seed=5, missing=0)
    parts, errors, exact = explained(script, model, values)
    truth = shapley_values(model, values, exact_up_to=17, jobs=1)
    assert truth.exact
    assert not any(exact)
    np.testing.assert_allclose(truth.baseline + parts.sum(axis=1), truth.prediction, atol=1e-12)
    assert np.array_equal(explained(script, model, values[2:])[0], parts[2:])
    assert errors.max() < 0.005
    assert 0.6 < np.linalg.norm(parts - truth.contributions) / np.linalg.norm(errors) < 1.5


def test_numbers_are_written_as_in_python(script):
    rng = np.random.default_rng(0)
    values = rng.normal(size=300) * 10.0 ** rng.integers(-5, 8, 300)
    values = [*values.tolist(), *(np.arange(-40, 40) / 16).tolist(), 2.675, 999.95, 1000.5, 1e3]
    shares = [*(np.arange(401) / 400).tolist(), 1e-9, 4e-4, 0.9996, 1 - 1e-9]
    for digits in range(4):
        found = script(f"values.map(x => Words.number(x, {digits}))", values=values)
        assert found == [wording.number(value, digits) for value in values]
        found = script(f"shares.map(x => Words.percent(x, {digits}))", shares=shares)
        assert found == [wording.percent(share, digits) for share in shares]
    assert script("values.map(Words.figures)", values=values) == [*map(wording.figures, values)]
    lists = [[], ["a"], ["a", "b", "c"], ["Waist, standing", "age"], ["a", "b, c", "d"]]
    assert script("lists.map(Words.listed)", lists=lists) == [*map(wording.listed, lists)]


@pytest.mark.parametrize(
    ("text", "observed", "meant"),
    [
        ("5,6", (3, 20), 5.6), (" 5.6 ", (3, 20), 5.6), (",5", None, 0.5), ("7.", None, 7),
        ("−2,5", None, -2.5), ("０．５", None, 0.5), ("0,125", None, 0.125),  # noqa: RUF001
        ("1,020", (1, 1.04), 1.02), ("3,250", (2000, 5000), 3250), ("1,234.5", None, 1234.5),
        ("1.234,5", None, 1234.5), ("12 500", None, 12500), ("1.020", (1, 1.04), 1.02),
        ("3.250", (2000, 5000), 3250),
        ("1,234", (0, 2000), None), ("1,234", None, None), ("1,2,3", None, None),
        ("5 6", None, None), ("120/80", None, None), ("1e3", None, None), ("0x10", None, None),
        ("Infinity", None, None), ("10²", None, None), ("<5", None, None), ("-", None, None),
        pytest.param("9" * 400, None, None, id="huge"),
    ],
)  # fmt: skip
def test_a_typed_number_is_read_as_it_was_meant_or_refused(script, text, observed, meant):
    unit = {"name": "", "offset": 0, "factor": 1}
    question = {"units": [unit], "observed": observed, "plausible": None, "missing_codes": []}
    found = script("Answers.read(q, text, q.units[0], 0.25)", q=question, text=text)
    assert (found["status"], found["value"]) == ("wrong" if meant is None else "given", meant)
