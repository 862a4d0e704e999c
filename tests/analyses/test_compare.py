import numpy as np
import pytest
from support.clinic import clinic
from support.figures import text_faults
from support.planted import LONG

import riskglass
from riskglass.analyses.standalone import competitor

PATIENTS = clinic(300)
QUICK = {"effort": "quick", "jobs": 1, "validation": {"folds": 3}}
PANELS = ["accuracy", "calibration", "importance"]
STEPS = {"undersample": True}


@pytest.fixture(scope="module")
def run():
    return riskglass.fit(
        PATIENTS,
        "ill",
        learners=["ridge", "cart"],
        steps=STEPS,
        columns={"age": {"label": LONG}},
        compare={"panels": PANELS, "leaders": ["cart", "ridge"]},
        variants=[
            {"name": "tree", "search": {"learners": ["cart"]}},
            {
                "name": "selected",
                "search": {"learners": ["ridge"]},
                "steps": {"max_predictors": 2, "ranking": "built_in"},
                "compare": {"panels": ["importance"]},
            },
        ],
        **QUICK,
    )


def test_a_learner_in_the_panels_is_the_procedure_with_that_learner_alone(run):
    alone = run.variants[0].development
    (choice,) = alone.members
    own = competitor(run.development, choice, "platt")
    assert own.held_out.risk == pytest.approx(alone.held_out.risk)
    assert own.held_out.threshold == pytest.approx(alone.held_out.threshold)
    assert own.model.risk(run.cohort.dataset.values) == pytest.approx(alone.own_risk)
    measures = run.analyses["compare"].results["learners"][choice.name].measures
    assert measures["accuracy"] == alone.performance.measures["accuracy"]


def test_without_its_correction_undersampling_gives_the_odds_of_a_balanced_table(run):
    choice = next(r.choice for r in run.development.leaderboard if r.name.startswith("Ridge"))
    held = competitor(run.development, choice, "platt").by_calibration
    raw, corrected = (held[method].risk[:, 0] for method in ("uncorrected", "none"))
    share = (PATIENTS.ill == "yes").mean()
    ratio = corrected / (1 - corrected) / (raw / (1 - raw))
    assert abs(np.log(share / (1 - share))) > 0.1
    assert ratio == pytest.approx(share / (1 - share), rel=0.02)


def test_only_a_variant_that_asks_has_panels_and_they_show_its_own_selection(run):
    (name, own), *others = run.analyses["compare"].results["variants"].items()
    assert (name, others) == ("selected", [])
    (ridge,) = own["learners"].values()
    assert {name for name, rise in ridge.importance.items() if rise.estimate} == {"age", "bmi"}
    assert {*run.tables["figure_learners_selection_1"].predictor} == {"age", "bmi"}


def test_named_leaders_come_in_order_and_their_heatmaps_are_private(run):
    found = run.analyses["compare"]
    assert [name[:5] for name in found.results["leaders"].importance] == ["Decis", "Ridge"]
    assert [each.name for each in found.private_figures] == ["leaders_heatmap"]
    assert {"leaders_beeswarm", "leaders_waterfall_a", "leaders_force_b"} < {*run.figures}


@pytest.mark.slow
def test_every_figure_is_legible(run):
    shown = [f for name, f in run.figures.items() if name.startswith(("leaders", "learners"))]
    assert len(shown) == 12
    shown += run.analyses["compare"].private_figures
    assert not [fault for display in shown for fault in text_faults(display)]


def test_figures_are_added_and_curves_are_chosen_whatever_the_effort():
    figures = {"add": ["densities", "force", "lime-heat-map"], "dependence": ["sex", "age"]}
    run = riskglass.fit(PATIENTS, "ill", learners=["ridge"], figures=figures, **QUICK)
    assert set(riskglass.displays(run.interpretation)) == {
        "importance", "beeswarm", "partial-dependence", "waterfall-example-3",
        "densities", "force-example-1", "force-example-3", "lime-heat-map",
    }  # fmt: skip
    assert [curve.variable.name for curve in run.interpretation.curves] == ["sex", "age"]
    for bands in run.interpretation.overview.bands:
        at, densities = bands.densities()
        assert densities.sum(axis=0) * (at[1] - at[0]) == pytest.approx([1, 1])
        means = PATIENTS.groupby("ill")[bands.variable.name].agg(["mean", "std"])
        found = at @ densities / densities.sum(axis=0)
        assert found == pytest.approx(means["mean"], abs=0.15 * means["std"].min())


def test_a_curve_for_a_predictor_that_selection_removed_is_explained_away():
    asked = {"figures": {"dependence": ["sex", "age"]}, "steps": {"max_predictors": 2}}
    run = riskglass.fit(PATIENTS, "ill", learners=["ridge"], **asked, **QUICK)
    assert [curve.variable.name for curve in run.interpretation.curves] == ["age"]
    assert "left sex out of the model" in run.figures["partial-dependence"].caption.casefold()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"compare": {"leaders": ["ridge", "mlp"]}}, "names 'mlp', which the search does not"),
        ({"compare": {"leaders": ["ridge", "ridge"]}}, "names a leader twice"),
        ({"variants": [{"name": "a", "compare": {"leaders": 2}}]}, "variant 'a', compare asks"),
        ({"compare": {"panels": ["accuracy"]}, "time_budget": 90}, "cannot cover leaders or"),
        ({"figures": {"dependence": ["agee"]}}, "Did you mean 'age'"),
        ({"figures": {"add": ["pie"]}}, "should be .*'violin'"),
        ({"steps": {"selection_metric": "accuracy"}}, "needs a selection"),
        ({"steps": {"selection": "rfe", "subsets": "nested"}}, "subsets apply only"),
    ],
)
def test_what_cannot_be_honoured_is_refused(settings, message):
    with pytest.raises(riskglass.InputError, match=message):
        riskglass.fit(PATIENTS, "ill", learners=["ridge"], **QUICK, **settings)
