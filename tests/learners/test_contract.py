"""What every learner must do."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support.engines import marks_of, need
from support.kinds import kind_with, to_risk
from support.samples import of_numbers, planted

from riskglass.core.transforms import compute_columns
from riskglass.learners import catalogue
from riskglass.model.member import Member
from riskglass.spec.procedure import Steps
from riskglass.training.design import learn_design
from riskglass.training.selection import built_in_importance

LIGHT = {"rounds": 40, "learning_rate": 0.1, "trees": 15, "epochs": 12, "models": 2}
# Hazard learners need follow-up, and have test_cox.py.
LEARNERS = {name: each for name, each in catalogue.LEARNERS.items() if not each.hazards}
VARIANTS = [(name, {}) for name in LEARNERS] + [
    ("lightgbm", {"start": "spline"}),
    ("xgboost", {"start": "linear"}),
    ("catboost", {"start": "linear"}),
    ("additive", {"start": "linear", "random_splits": True}),
]
CASES = [
    pytest.param(
        (place, classes), id=f"{name}{'+' * bool(settings)}-{classes}", marks=marks_of(name)
    )
    for place, (name, settings) in enumerate(VARIANTS)
    for classes in (2, 3)
    if (not LEARNERS[name].ordinal if classes == 2 else LEARNERS[name].multiclass)
]


def learners_where(wanted):
    """Of those that take a yes/no outcome."""
    names = [name for name, each in LEARNERS.items() if wanted(each) and not each.ordinal]
    return [pytest.param(name, marks=marks_of(name)) for name in names]


def train(name, sample, *, settings=None, steps=None):
    need(name)
    learner = LEARNERS[name]
    light = {key: value for key, value in LIGHT.items() if key in learner.defaults}
    if name == "mlp":
        light["learning_rate"] = 0.01
    if name == "tabnet":
        # Its attention is slow to find a second risk factor, so it gets its usual settings.
        light = {}
    design = learn_design(sample, steps or Steps())
    fitted = learner.fit(design.training(sample), {**light, **(settings or {})}, 1)
    return design, fitted, fitted.stages.member(len(fitted.stages.labels) - 1)


@cache
def trained(case):
    name, settings = VARIANTS[case[0]]
    return train(name, planted(500, classes=case[1], missing=0.1), settings=settings)


def probabilities(member, columns):
    if member.cuts is not None:
        return np.exp(member.score(columns))
    margin = member.margin(columns)
    return kind_with(member.outputs).class_risks(margin if member.vote else to_risk(margin))


def awkward_columns(design, member):
    """New rows, with missing and extreme values, and with values on and beside every split."""
    values = planted(300, missing=0.2, seed=1).values
    values[:20, [0, 4, 5]] = np.nan
    values[20:25, 0], values[25:30, 4] = -500.0, 1e4
    columns = compute_columns(values, design.steps)
    cuts = [(curve.column, cut) for curve in member.curves for cut in curve.breaks]
    if member.trees is not None:
        cuts += {(c, t) for c, t in zip(member.trees.column, member.trees.threshold, strict=True)}
    rng, blocks = np.random.default_rng(0), [columns]
    for column, cut in sorted(cut for cut in cuts if cut[0] >= 0 and abs(cut[1]) < 1e30):
        single = np.float32(cut)
        beside = [np.nextafter(x, type(x)(to)) for x in (cut, single) for to in (-np.inf, np.inf)]
        block = columns[rng.integers(len(columns), size=6)].repeat(6, axis=0)
        block[:, column] = np.tile([cut, single, *beside], 6)
        blocks.append(block)
    return np.asfortranarray(np.vstack(blocks))


@pytest.mark.parametrize("case", CASES)
class TestEveryLearner:
    def test_the_export_predicts_as_the_original(self, case):
        design, fitted, member = trained(case)
        columns = awkward_columns(design, member)
        stored = Member.model_validate_json(member.model_dump_json())
        # An engine's model is stored beside the JSON.
        exported = probabilities(stored.model_copy(update={"engine": member.engine}), columns)
        np.testing.assert_allclose(exported, fitted.original(columns), rtol=0, atol=3e-6)

    def test_a_row_scores_the_same_alone_or_in_a_batch(self, case):
        design, _, member = trained(case)
        values = planted(12, missing=0.2, seed=2).values
        together = member.score(compute_columns(values, design.steps))
        alone = [member.score(compute_columns(row[None], design.steps))[0] for row in values]
        np.testing.assert_allclose(alone, together, rtol=0, atol=1e-12)

    @pytest.mark.parametrize(("column", "safer", "riskier"), [(0, 80, 110), (1, 1.7, 0.9)])
    def test_a_planted_risk_factor_has_the_right_sign(self, case, column, safer, riskier):
        design, _, member = trained(case)
        values, risks = planted(200, seed=3).values, []
        for level in (safer, riskier):
            values[:, column] = level
            risks.append(to_risk(member.score(compute_columns(values, design.steps)))[:, -1].mean())
        assert risks[1] > risks[0] + 0.03

    def test_each_stage_scores_as_its_member_does(self, case):
        design, fitted, _ = trained(case)
        columns = compute_columns(planted(30, missing=0.2, seed=4).values, design.steps)
        stages = fitted.stages
        members = [stages.member(stage).score(columns) for stage in range(len(stages.labels))]
        np.testing.assert_allclose(stages.scores(columns), members, rtol=0, atol=1e-10)


@pytest.mark.parametrize("name", learners_where(lambda learner: not learner.engine))
def test_a_table_with_nothing_to_learn_gives_the_prevalence(name):
    sample = planted(200)
    sample = replace(sample, values=np.ones_like(sample.values))
    design, _, member = train(name, sample)
    risk = to_risk(member.score(compute_columns(sample.values, design.steps)))
    assert risk == pytest.approx(sample.response.mean(), abs=0.06)


@pytest.mark.parametrize("name", learners_where(lambda learner: learner.monotone))
def test_a_monotone_constraint_is_kept_even_against_the_data(name):
    steps = Steps(monotone={"waist": "increasing", "hdl": "increasing", "noise": "decreasing"})
    design, _, member = train(name, planted(500, missing=0.1), steps=steps)
    patients = planted(40, missing=0.2, seed=5).values

    def steps_along(column, grid):
        values = patients.repeat(len(grid), axis=0)
        values[:, column] = np.tile(grid, len(patients))
        return np.diff(member.score(compute_columns(values, design.steps)).reshape(40, -1))

    assert steps_along(0, np.linspace(50, 140, 60)).min() >= -1e-9
    assert steps_along(0, [70, 120]).mean() > 0.5
    assert steps_along(1, np.linspace(0.3, 2.5, 60)).min() >= -1e-9
    assert steps_along(4, np.linspace(0, 12, 60)).max() <= 1e-9


# With these settings, no learner draws rows or columns at random, and no leaf is so small that its
# count of patients decides a split.
_WHOLE = {"row_share": 1.0, "column_share": 1.0}
DRAWING_NO_ROWS = {
    "cart": {"min_leaf": 40},
    "gradient_boosting": {**_WHOLE, "min_leaf": 40},
    "xgboost": {**_WHOLE, "bins": 1023, "min_weight": 6.0},
    "lightgbm": {**_WHOLE, "bins": 1023, "min_leaf": 0, "leaves": 2},
    "additive": {**_WHOLE, "bins": 1023, "min_leaf": 0, "leaves": 3},
    **{name: {} for name, learner in LEARNERS.items() if learner.regression},
}
STEPS = [Steps(), Steps(imputation="chained"), Steps(components=4)]


@pytest.mark.parametrize(
    ("name", "classes", "steps"),
    [(name, 3 if LEARNERS[name].ordinal else 2, Steps()) for name in DRAWING_NO_ROWS]
    + [(name, 3, Steps()) for name in ("ridge", "lasso", "xgboost")]
    + [("spline", 2, steps) for steps in STEPS[1:]],
)
def test_whole_weights_fit_as_repeated_rows(name, classes, steps):
    sample = planted(300, classes=classes, missing=0.1)
    # Heavy where the waist is large and nobody is ill, so that ignoring them would show.
    heavy = (sample.values[:, 0] > 95) & (sample.response == 0)
    copies = np.random.default_rng(0).integers(1, 3, 300) + 2 * heavy

    def risks(of):
        design, _, member = train(name, of, settings=DRAWING_NO_ROWS[name], steps=steps)
        return to_risk(member.score(compute_columns(sample.values, design.steps)))

    weighted = risks(replace(sample, weight=copies.astype(float)))
    assert weighted == pytest.approx(risks(sample.take(np.arange(300).repeat(copies))), abs=2e-3)
    assert np.abs(weighted - risks(sample)).max() > 0.05


@pytest.mark.parametrize("name", learners_where(lambda learner: not learner.engine))
def test_a_learner_follows_weights_or_refuses_them(name):
    sample = planted(400)
    sample = replace(sample, weight=np.where(sample.response == 1, 1.6, 0.4))
    if not LEARNERS[name].weighted:
        with pytest.raises(ValueError, match="takes no weights"):
            train(name, sample)
        return
    design, _, member = train(name, sample)
    risk = to_risk(member.score(compute_columns(sample.values, design.steps)))
    assert abs(sample.mean(risk[:, 0] - sample.response)) < 0.06


def test_additive_boosting_is_stored_as_one_curve_per_column():
    _, _, member = train("additive", planted(500))
    assert member.trees is None
    assert len({curve.column for curve in member.curves}) == len(member.curves) > 2


def test_a_spline_follows_a_bend_that_a_line_cannot():
    sample = planted(3000)
    rng = np.random.default_rng(0)
    bend = ((sample.values[:, 0] - 95) / 12) ** 2 - 1
    sample = replace(sample, response=(rng.logistic(size=3000) < bend).astype(np.int64))
    design, _, member = train("spline", sample)
    values = np.tile(np.nanmedian(sample.values, axis=0), (5, 1))
    values[:, 0] = [77, 95, 113, 300, 3000]
    low, middle, high, far, farther = member.score(compute_columns(values, design.steps))[:, 0]
    assert (low - middle, high - middle) == pytest.approx((2.25, 2.25), abs=0.4)
    assert far == farther


def test_a_leaf_may_not_describe_fewer_than_five_patients():
    with pytest.raises(ValueError, match="min_leaf must be at least 5"):
        train("forest", planted(100), settings={"min_leaf": 1})


@pytest.mark.parametrize("name", learners_where(lambda each: not each.engine))
def test_built_in_importance_finds_the_one_predictor_that_matters(name):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 3))
    sample = of_numbers(values * [100, 0.01, 1], rng.logistic(size=300) < 3 * values[:, 1])
    design, fitted, _ = train(name, sample)
    first, second, third = built_in_importance(fitted, design.training(sample))
    # TabNet's masks stay partly open to noise.
    assert second > (1 if name == "tabnet" else 2) * max(first, third)
