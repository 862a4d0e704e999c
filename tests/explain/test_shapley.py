import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.ensemble import RandomForestClassifier
from support.enumeration import brute_force
from support.models import (
    equal_weights,
    model_of,
    random_curve,
    random_model,
    random_patients,
    random_schema,
    random_trees,
)

from riskglass.core.errors import InputError
from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.core.transforms import Graph, compute_columns
from riskglass.explain import engine, mixing
from riskglass.explain.kernel.mixing import MOST_MIXING, MOST_TERMS
from riskglass.explain.kernel.pairs import solve_pairs
from riskglass.explain.shapley import (
    Explainer,
    affordable_patients,
    shapley_values,
)
from riskglass.learners.export import sklearn_trees
from riskglass.model.member import Member
from riskglass.model.parts import LEAF, Curve, Trees
from riskglass.model.riskmodel import Background, Calibrator, RiskModel

KINDS = {
    "booster and curves": {},
    "one variable": {"variables": 1},
    "twelve variables": {"variables": 12, "trees": 30, "background": 2},
    "many trees": {"variables": 9, "trees": 150, "depth": 6, "background": 3},
    "depth 17": {"variables": 9, "depth": 17, "forest": True, "background": 3},
    "isotonic": {"forest": True, "isotonic": True},
    "multiclass": {"classes": 3, "forest": True},
    "cuts": {"classes": 3, "cuts": True},
    "cuts and all else": dict.fromkeys(["cuts", "forest", "derived", "chained"], True)
    | {"variables": 8, "classes": 5},
    "derived cuts": {"classes": 4, "cuts": True, "derived": True},
    "multiclass isotonic": {"classes": 4, "isotonic": True},
    "derived": {"derived": True, "forest": True, "depth": 8},
    "derived multiclass": {"derived": True, "classes": 3},
    "imputed from a few": {"variables": 5, "chained": True},
    "imputed from many": {"variables": 8, "chained": True},
    "network": {"network": True},
    "everything": dict.fromkeys(["forest", "network", "derived", "chained", "isotonic"], True)
    | {"variables": 8, "classes": 3},
}


def patients_for(model, rows=3):
    patients = random_patients(model.variables, rows, seed=5)
    patients[0, 0] = np.nan
    return patients


def log_odds_of(model):
    return lambda values: logit(model.risk(values).clip(1e-6, 1 - 1e-6))


def numeric_schema(count):
    predictors = tuple(Variable(name=f"x{place}", kind="numeric") for place in range(count))
    return Schema(predictors=predictors, outcome=Outcome(name="event", levels=("no", "yes")))


def lines(*slopes, intercept=0.0):
    curves = tuple(Curve.line(place, np.array([slope])) for place, slope in enumerate(slopes))
    return Member(name="lines", intercept=[intercept], curves=curves)


def all_of(columns, value=1.0):
    """One tree that gives `value` when every one of `columns` is over a half, else nothing."""
    node = np.arange(2 * len(columns) + 1)
    column = np.full(len(node), LEAF)
    column[:-1:2] = columns
    return Trees(
        starts=[0],
        column=column,
        threshold=np.full(len(node), 0.5),
        left=node + 1,
        right=node + 2,
        missing_left=np.ones(len(node)),
        value=value * (node == node[-1])[:, None],
    )


def of_trees(schema, trees, **options):
    return model_of(schema, Member(name="trees", intercept=[0.0], trees=trees), **options)


@pytest.mark.parametrize("scale", ["risk", "log-odds"])
@pytest.mark.parametrize("kind", KINDS)
def test_values_equal_enumeration(kind, scale):
    model = random_model(**KINDS[kind])
    patients = patients_for(model)
    predict = model.risk if scale == "risk" else log_odds_of(model)
    explanation = shapley_values(model, patients, scale=scale)
    truth = brute_force(predict, patients, model.background)
    assert explanation.contributions == pytest.approx(truth, abs=1e-8)
    assert explanation.prediction == pytest.approx(predict(patients), abs=1e-8)
    assert explanation.exact
    assert explanation.scale == scale
    assert not explanation.standard_errors.any()


@settings(max_examples=35)
@given(
    seed=st.integers(0, 9999),
    variables=st.integers(4, 7),
    classes=st.integers(2, 3),
    depth=st.integers(0, 9),
    extras=st.sets(st.sampled_from(["forest", "network", "derived", "chained", "isotonic"])),
)
def test_any_model_equals_enumeration(seed, variables, classes, depth, extras):
    shape = {"variables": variables, "classes": classes, "depth": depth, "trees": 3}
    model = random_model(seed=seed, background=3, **shape, **dict.fromkeys(extras, True))
    patients = random_patients(model.variables, 2, seed=seed, missing=0.2)
    patients[0, 1:] = model.background.values[0, 1:]
    truth = brute_force(model.risk, patients, model.background)
    assert shapley_values(model, patients).contributions == pytest.approx(truth, abs=1e-9)


@pytest.mark.parametrize(
    "ratios",
    [[(0, 1)], [(4, 2), (2, 4)], [(0, 1), (1, 5)], [(0, 1), (2, 3)]],
    ids=["two players", "two columns", "three players", "too many to sift"],
)
@pytest.mark.parametrize("seed", range(4))
def test_trees_on_ratios_equal_enumeration_also_where_rows_agree(ratios, seed):
    rng, graph = np.random.default_rng(seed), Graph(6)
    for pair in ratios:
        graph.add("divide", pair)
    values = rng.choice([0.5, 1, 2, 3, np.nan], (40, 6), p=[0.24, 0.24, 0.24, 0.24, 0.04])
    columns = compute_columns(values, graph.steps)
    if seed == 0:
        columns[:, :6] = 1
    forest = RandomForestClassifier(8, max_features=2, random_state=seed)
    forest.fit(columns, rng.random(40) < 0.5)
    trees = sklearn_trees(forest.estimators_, np.arange(columns.shape[1]), 1)
    model = of_trees(numeric_schema(6), trees, steps=graph.steps)
    background = equal_weights(values[:5])
    explainer = Explainer(model, background=background)
    truth = brute_force(model.risk, values[5:10], background)
    assert explainer.explain(values[5:10]).contributions == pytest.approx(truth, abs=1e-10)
    walked, _ = explainer._router._for_complete[0].leaves_reached(values[5], np.arange(5))
    assert (walked > 0) == (len(set(np.ravel(ratios))) > MOST_MIXING)


def test_no_set_of_mixtures_needs_more_terms_than_there_is_room_for():
    _, terms = mixing._tables(tuple(range(MOST_MIXING)), MOST_MIXING)
    left = np.arange(1, len(terms))
    for _ in range(MOST_TERMS):
        left = terms[left[left > 0], 2]
    assert not left.any()


def test_risk_values_are_not_rescaled_log_odds_values():
    model = model_of(numeric_schema(2), lines(4, -3, intercept=-3))
    explanation = shapley_values(model, [[1, 1]], background=equal_weights(np.zeros((1, 2))))
    assert explanation.contributions.ravel() == pytest.approx([0.400, -0.328], abs=5e-4)


def test_a_three_way_interaction_is_shared_among_variables_not_dummy_columns():
    graph = Graph(2)
    dummies = [graph.add("less", [0], [5]), graph.add("equal", [0], [1]), 1]
    model = of_trees(numeric_schema(2), all_of(dummies), steps=graph.steps)
    background = equal_weights(np.array([[9.0, 0.0]]))
    explanation = shapley_values(model, [[1, 1]], background=background, scale="log-odds")
    assert explanation.contributions.ravel() == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_path_through_fourteen_variables_is_shared_equally(sign):
    """From the entry to the patient, or back, which excludes every player at once."""
    model = of_trees(numeric_schema(14), all_of(range(14), 3.0))
    patient, entry = [np.ones((1, 14)), np.zeros((1, 14))][::sign]
    explanation = shapley_values(model, patient, background=equal_weights(entry))
    assert explanation.exact
    assert explanation.contributions == pytest.approx(sign * (expit(3) - 0.5) / 14)


def test_extreme_scores_stay_finite_and_exact():
    model = model_of(numeric_schema(3), lines(900, -30, 12))
    patients, background = np.ones((1, 3)), equal_weights(-np.eye(3))
    truth = brute_force(model.risk, patients, background)
    found = shapley_values(model, patients, background=background).contributions
    assert found == pytest.approx(truth, abs=1e-12)


def test_a_model_that_reads_nothing_credits_nothing():
    model = model_of(numeric_schema(2), Member(name="constant", intercept=[0.4]))
    explanation = shapley_values(model, [[1, 2]], background=equal_weights(np.zeros((1, 2))))
    assert not explanation.contributions.any()
    assert explanation.baseline == pytest.approx(expit(0.4))


def test_unused_variables_get_zero_and_do_not_count_against_exactness():
    small = random_model(variables=5, forest=True)
    schema, rng = random_schema(60), np.random.default_rng(0)
    patients, entries = random_patients(schema, 2), random_patients(schema, 4, seed=1)
    trees = random_trees(rng, entries, range(50, 55), depth=5)
    wide = of_trees(schema, trees, calibrator=small.calibrator)
    explanation = shapley_values(wide, patients, background=equal_weights(entries))

    def risk(five):
        return wide.risk(np.pad(five, [(0, 0), (50, 5)]))

    truth = brute_force(risk, patients[:, 50:55], equal_weights(entries[:, 50:55]))
    assert explanation.exact
    assert explanation.contributions[:, 50:55] == pytest.approx(truth, abs=1e-12)
    assert not np.delete(explanation.contributions, range(50, 55), axis=1).any()


@pytest.mark.parametrize("variables", [30, 120])
def test_variables_shared_with_an_entry_drop_out_so_wide_models_can_be_exact(variables):
    model = random_model(variables=variables, trees=60, depth=9, derived=True, forest=True)
    patient, entry = random_patients(model.variables, 2)[:, None]
    differing = [0, 1, 3, 7, 12, 20, 28, 29]
    same = np.setdiff1d(range(variables), differing)
    entry[:, same] = patient[:, same]

    def risk(few):
        values = np.repeat(patient, len(few), axis=0)
        values[:, differing] = few
        return model.risk(values)

    truth = brute_force(risk, patient[:, differing], equal_weights(entry[:, differing]))
    explanation = shapley_values(model, patient, background=equal_weights(entry))
    assert explanation.exact
    assert explanation.contributions[:, differing] == pytest.approx(truth, abs=1e-12)
    assert not explanation.contributions[:, same].any()


def test_log_odds_are_exact_however_many_variables_there_are():
    """Shapley values add over trees, and each tree here is small enough to enumerate."""
    schema, rng = random_schema(100), np.random.default_rng(1)
    patients = random_patients(schema, 2)
    background = equal_weights(random_patients(schema, 3, seed=1))
    members, truth = [], np.zeros((2, 100, 1))
    for start in range(0, 95, 5):
        own = slice(start, start + 7)
        trees = random_trees(rng, background.values, range(100)[own], count=6, depth=8)
        members.append(Member(name="trees", intercept=[0.0], trees=trees))

        def margin(few, trees=trees, start=start):
            return trees.total(np.pad(few, [(0, 0), (start, 0)]))

        entries = equal_weights(background.values[:, own])
        truth[:, own] += brute_force(margin, patients[:, own], entries) / 19
    model = model_of(schema, *members)
    explanation = shapley_values(model, patients, background=background, scale="log-odds")
    assert len(model.used_predictors) > 90
    assert explanation.exact
    assert explanation.contributions == pytest.approx(truth, abs=1e-12)


def test_a_path_through_more_variables_than_a_mask_holds_is_still_right():
    model = of_trees(numeric_schema(70), all_of(range(70), 2.0))
    entry = np.ones((1, 70))
    entry[0, [0, 40, 69]] = 0
    explanation = shapley_values(model, np.ones((1, 70)), background=equal_weights(entry))
    assert explanation.contributions[0, :, 0] == pytest.approx(
        (1 - entry[0]) * (expit(2) - 0.5) / 3
    )


def test_trees_on_columns_of_six_variables_may_outgrow_the_first_trail():
    schema, rng, graph = numeric_schema(6), np.random.default_rng(0), Graph(6)
    sums = [graph.add("linear", range(6), [0, *rng.normal(size=6)]) for _ in range(2)]
    entries = rng.normal(size=(4, 6))
    trees = random_trees(rng, compute_columns(entries, graph.steps), sums, count=2, depth=2)
    member = Member(name="m", intercept=[0.0], trees=trees, curves=(random_curve(rng, sums[0]),))
    model = model_of(schema, member, steps=graph.steps, background=equal_weights(entries))
    patients = rng.normal(size=(3, 6))
    truth = brute_force(model.risk, patients, model.background)
    assert shapley_values(model, patients).contributions == pytest.approx(truth, abs=1e-12)


@pytest.mark.parametrize("exact_up_to", [None, 0])
@pytest.mark.parametrize("kind", ["isotonic", "derived multiclass", "everything"])
def test_exact_and_sampled_values_agree_with_enumeration(kind, exact_up_to):
    model = random_model(**KINDS[kind])
    patients, options = patients_for(model), {"exact_up_to": exact_up_to, "orderings": 4000}
    truth = brute_force(model.risk, patients, model.background)
    explanation = shapley_values(model, patients, **options)
    assert explanation.exact == (exact_up_to is None)
    assert (abs(explanation.contributions - truth) <= 5 * explanation.standard_errors + 1e-9).all()
    assert explanation.standard_errors.max() < 0.01
    assert explanation.additivity_error < 1e-12


def test_standard_errors_are_the_size_of_the_real_errors():
    model = random_model(variables=16, trees=40, depth=5, forest=True, background=48)
    patients = random_patients(model.variables, 30, missing=0)
    truth = shapley_values(model, patients, exact_up_to=16)
    sampled = shapley_values(model, patients, exact_up_to=0)
    z = (sampled.contributions - truth.contributions) / sampled.standard_errors
    assert truth.exact
    assert not sampled.exact
    assert abs(z.mean()) < 0.15
    assert 0.9 < z.std() < 1.15
    assert 0.92 < (abs(z) < 1.96).mean() < 0.98


def test_four_times_the_orderings_halve_the_standard_errors():
    model = random_model(variables=20)
    patients = patients_for(model)
    few, many = (shapley_values(model, patients, orderings=count) for count in (1000, 4000))
    assert few.standard_errors.mean() / many.standard_errors.mean() == pytest.approx(2, rel=0.1)


def test_sampling_a_wide_model_agrees_with_predicting_along_random_orderings():
    model = random_model(variables=90, trees=30, depth=7, derived=True, forest=True, background=3)
    patients = random_patients(model.variables, 1)
    one = shapley_values(model, patients, orderings=4000)
    ranks = np.random.default_rng(0).permuted(np.tile(np.arange(90), (200, 1)), axis=1)
    switched = ranks[:, None, None] < np.arange(91)[:, None, None]
    mixtures = np.where(switched, patients[0], model.background.values)
    worth = model.risk(mixtures.reshape(-1, 90)).reshape(200, 91, -1) @ model.background.weights
    gains = np.take_along_axis(np.diff(worth), ranks, axis=1)
    error = np.hypot(one.standard_errors.ravel(), gains.std(axis=0) / np.sqrt(200))
    assert (abs(one.contributions.ravel() - gains.mean(axis=0)) <= 5 * error + 1e-12).all()


@pytest.mark.parametrize("variables", [7, 20])
@pytest.mark.parametrize("extra", ["forest", "derived", "chained", "network"])
def test_a_patient_gets_the_same_values_alone_in_any_batch_and_on_any_threads(extra, variables):
    model = random_model(variables=variables, background=4, **{extra: True})
    patients = patients_for(model, 9)
    together = shapley_values(model, patients, jobs=1)
    backwards = shapley_values(model, patients[::-1], jobs=3)
    explainer = Explainer(model)
    with ThreadPoolExecutor(3) as pool:
        alone = list(pool.map(explainer.explain, patients[:, None]))
    for part in ("contributions", "standard_errors"):
        expected = getattr(together, part)
        assert np.array_equal(getattr(backwards, part)[::-1], expected)
        assert np.array_equal(np.concatenate([getattr(one, part) for one in alone]), expected)


def test_the_seed_chooses_the_orderings():
    model = random_model(variables=20)
    first, second = (shapley_values(model, patients_for(model), seed=seed) for seed in (0, 1))
    assert not np.array_equal(first.contributions, second.contributions)


@pytest.mark.parametrize("extra", ["derived", "network"])
def test_small_blocks_change_nothing(extra, monkeypatch):
    model = random_model(variables=16, **{extra: True})
    patients = patients_for(model)
    expected = shapley_values(model, patients).contributions
    monkeypatch.setattr(engine, "BLOCK", 200)
    assert shapley_values(model, patients).contributions == pytest.approx(expected, abs=1e-14)


def test_a_large_background_is_used_whole():
    model = random_model(variables=4, background=700)
    patients = patients_for(model)
    explanation = shapley_values(model, patients)
    truth = brute_force(model.risk, patients, model.background)
    assert explanation.background_size == 700
    assert explanation.contributions == pytest.approx(truth, abs=1e-12)


def test_reversing_the_outcome_levels_changes_no_sign():
    schema = numeric_schema(2)
    flipped = schema.model_copy(update={"outcome": Outcome(name="event", levels=("yes", "no"))})
    options = {"patients": [[2.0, 1.0]], "background": equal_weights(np.zeros((1, 2)))}
    one = shapley_values(model_of(schema, lines(1, -1)), **options).values_for("yes")
    other = shapley_values(model_of(flipped, lines(-1, 1)), **options).values_for("yes")
    assert np.sign(one.to_numpy()).tolist() == [[1, -1]]
    assert other.to_numpy() == pytest.approx(one.to_numpy())


def test_the_calibrator_is_part_of_what_is_explained():
    options = {"patients": [[1.0]], "background": equal_weights(np.zeros((1, 1)))}
    calibrator = Calibrator(link="logit", intercept=[-2.0], slope=0.5)
    model = model_of(numeric_schema(1), lines(2), calibrator=calibrator)
    assert shapley_values(model, **options).contributions == pytest.approx(expit(-1) - expit(-2))


def test_contributions_that_do_not_add_up_are_never_returned(monkeypatch):
    model = random_model()
    monkeypatch.setattr(RiskModel, "risk", lambda self, values: expit(self.score(values)))
    with pytest.raises(ArithmeticError, match="miss the prediction"):
        shapley_values(model, patients_for(model))


def test_working_memory_does_not_grow_with_the_patients():
    model = random_model(derived=True, background=10)

    def beyond_the_result(rows):
        patients = random_patients(model.variables, rows)
        tracemalloc.start()
        shapley_values(model, patients, jobs=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - 3.5 * patients.nbytes

    beyond_the_result(1)
    assert beyond_the_result(6000) < 1.1 * beyond_the_result(1100)


def test_progress_counts_patients_and_none_is_no_error():
    model, calls = random_model(), []
    shapley_values(model, patients_for(model, 150), jobs=2, progress=lambda *c: calls.append(c))
    assert calls == [("Explaining", done, 150) for done in (64, 128, 150)]
    assert shapley_values(model, np.empty((0, 6))).values.shape == (0, 6)


def test_affordable_patients_follow_the_work():
    light = random_model(variables=20, background=32)
    heavy = random_model(variables=20, background=32, trees=300, depth=6)
    outside = random_model(variables=20, background=32, network=True)
    assert affordable_patients(light) > 5 * affordable_patients(heavy) > 5
    assert affordable_patients(light) > 5 * affordable_patients(outside) > 5
    assert affordable_patients(heavy, seconds=4) == affordable_patients(heavy) // 2
    assert affordable_patients(heavy, seconds=0) == 1
    # Each new mix of array layouts would cost a user another ten seconds of compiling.
    assert len(solve_pairs.signatures) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": "odds"}, "no scale 'odds'. The choices are 'risk', 'log-odds'"),
        ({"patients": np.zeros((1, 5))}, r"patients must be rows .* shape given is \(1, 5\)"),
        ({"patients": [[0, np.inf, 0, 0, 0, 0]]}, "'v1' is infinite in row 1 of the patients"),
        ({"background": equal_weights(np.zeros((2, 3)))}, "background must be rows"),
        ({"exact_up_to": 25}, "exact_up_to must be from 0 to 24"),
        ({"orderings": 0}, "orderings must be at least 1"),
        ({"jobs": 0}, "jobs must be at least 1"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        shapley_values(random_model(), **{"patients": np.zeros((1, 6))} | options)


def test_a_model_needs_a_background_and_a_risk_for_every_row():
    model = model_of(numeric_schema(1), lines(1))
    with pytest.raises(InputError, match="stores no background"):
        shapley_values(model, [[1.0]])
    with pytest.raises(InputError, match="no risk for row 2 of the patients"):
        shapley_values(model, [[1.0], [np.nan]], background=Background(values=[[0]], weights=[1]))
