import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support.clinic import clinic

import riskglass
from riskglass.spec.file import plan_text, read_plan
from riskglass.training.design import learn_design
from riskglass.training.fitting import rows_to_learn_from

PATIENTS = clinic(360).assign(other=lambda frame: np.where(frame.index % 3, "no", "yes"))
QUICK = {"learners": ["ridge"], "effort": "quick", "jobs": 1, "validation": {"folds": 3}}
VARIANTS = [
    {"name": "same"},
    {"name": "noise", "exclude": ["age", "bmi"]},
    {"name": "older", "eligibility": [{"column": "age", "at_least": 50}]},
    {"name": "each sex", "by": "sex"},
    {"name": "other", "outcome": "other"},
    {"name": "isotonic", "group": "Calibration", "steps": {"calibration": "isotonic"}},
    {"name": "one split", "validation": {"scheme": "holdout"}},
]


@pytest.fixture(scope="module")
def run():
    return riskglass.fit(PATIENTS, "ill", exclude=["other"], variants=VARIANTS, **QUICK)


@pytest.fixture(scope="module")
def found(run):
    return {(each.name, each.level): each for each in run.analyses["variants"].results}


def test_a_variant_that_changes_nothing_is_the_main_model(run, found):
    assert found["same", None].performance.measures["auroc"] == run.validated["auroc"]
    assert found["same", None].against_main.differences["brier"].estimate == 0


def test_losing_the_real_predictors_shows_as_a_paired_loss(found):
    assert found["noise", None].against_main.differences["auroc"].high < 0
    assert not {"age", "bmi"} & {*found["noise", None].predictors}


def test_a_part_of_the_cohort_keeps_its_folds(run, found):
    main = run.development.held_out
    for arm in (arm for arm in run.variants if arm.rows is not None):
        own = arm.development.held_out
        assert np.array_equal(main.fold[np.argsort(main.row)][arm.rows[own.row]], own.fold)
        assert all(not {*outer.rows} & {*outer.held_out} for outer in arm.outers)
    older = PATIENTS.age.to_numpy()[main.row] >= 50
    brier = np.square(main.risk[older, 0] - main.response[older]).mean()
    assert found["older", None].main["brier"].estimate == pytest.approx(brier)


def test_models_by_sex_together_score_everyone_once(found):
    rows = {level: found["each sex", level].performance.rows for level in (None, "male", "female")}
    assert rows == {None: len(PATIENTS), **PATIENTS.sex.value_counts()}
    parts = [found["each sex", sex].performance for sex in ("male", "female")]
    brier = sum(part.rows * part.measures["brier"].estimate for part in parts) / len(PATIENTS)
    assert found["each sex", None].performance.measures["brier"].estimate == pytest.approx(brier)


def test_another_outcome_or_scheme_is_not_paired(run, found):
    assert found["other", None].against_main is found["one split", None].against_main is None
    other = next(arm for arm in run.variants if arm.name == "other")
    assert "ill" not in other.cohort.schema.names


def test_calibrations_are_compared_by_spiegelhalter(run, found):
    held = next(arm for arm in run.variants if arm.name == "isotonic").development.held_out
    p, y = held.risk[:, 0], held.response
    z = ((y - p) * (1 - 2 * p)).sum() / np.sqrt(((1 - 2 * p) ** 2 * p * (1 - p)).sum())
    widened = z / np.sqrt(held.inflation)
    assert found["isotonic", None].calibration.spiegelhalter_z == pytest.approx(widened)


def test_variants_survive_being_written(run, tmp_path):
    (tmp_path / "study.toml").write_text(plan_text(run.plan))
    assert read_plan(tmp_path / "study.toml") == run.plan


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"variants": [{"name": "a"}, {"name": "a"}]}, "Two variants are called 'a'"),
        ({"variants": [{"name": "a", "exclude": ["agee"]}]}, "variant 'a'.*Did you mean 'age'"),
        ({"variants": [{"name": "a", "steps": {"scalng": 1}}]}, "variant 'a'.*mean 'scaling'"),
        ({"variants": [{"name": "a", "by": "bmi"}]}, "2 to 12 values, and 'bmi' has"),
        ({"variants": [{"name": "a"}], "time_budget": 9}, "time budget cannot cover variants"),
        ({"compare": {"learners": ["ridge", "mlp"]}}, "names 'mlp', which the search does not"),
        ({"compare": {"leaders": 2}}, "asks for 2 leaders, and the search tries only 1"),
        ({"as_published": {"holdout": 0, "repeats": 3}}, "no split to repeat"),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_fitting(settings, message):
    stages = set()
    with pytest.raises(riskglass.InputError, match=message):
        riskglass.fit(PATIENTS, "ill", progress=lambda s, *_: stages.add(s), **QUICK, **settings)
    assert stages <= {"Reading and checking the table"}


def test_learners_are_compared_and_explained():
    compare = {"learners": ["ridge", "cart", "lasso"], "leaders": 2}
    settings = QUICK | {"learners": compare["learners"], "validation": {"scheme": "holdout"}}
    run = riskglass.fit(PATIENTS, "ill", exclude=["other"], compare=compare, **settings)
    pairs, leaders = run.analyses["compare"].results.values()
    areas = {n: roc_auc_score(h.response, h.risk) for n, h in run.development.candidates.items()}
    assert len(pairs) == 3
    for pair in pairs:
        assert pair.difference.estimate == pytest.approx(areas[pair.first] - areas[pair.second])
    least = min(pairs, key=lambda pair: pair.delong_p)
    assert least.holm_p == pytest.approx(min(1, 3 * least.delong_p))
    assert set(leaders.predictors[:2]) == {"age", "bmi"}
    assert len(leaders.importance) == 2


def test_outliers_leave_training_and_stay_in_validation():
    frame = PATIENTS.drop(columns="other")
    wrong = frame.index[frame.ill == "no"][:1]
    frame = frame.assign(score=frame.pop("age") / 10)
    frame.loc[wrong, "score"] = 4321.5
    settings = QUICK | {"columns": {"score": {"missing_codes": []}}}
    way = {"prepare_before_split": True, "holdout": 0.5, "repeats": 4}
    run = riskglass.fit(frame, "ill", steps={"outliers": 6}, as_published=way, **settings)
    assert sorted(run.development.held_out.row) == list(range(len(frame)))
    sample = run.cohort.dataset
    training = learn_design(sample, run.plan.steps).training(sample)
    trained_on = rows_to_learn_from(training, run.plan.steps, 0)[0].patient
    assert {*sample.patient} - {*trained_on} == {*sample.patient[wrong]}
    assert run.analyses["outliers"].private_tables["outliers"].score.tolist() == [4321.5]
    assert {split.rows for split in run.analyses["as_published"].results.splits} == {179, 180}


def test_one_patients_many_outlying_visits_are_not_counted_exactly():
    frame = PATIENTS[["ill"]].assign(score=PATIENTS.age / 10, patient=range(len(PATIENTS)))
    frame.loc[frame.index[:6], ["score", "patient"]] = [[4321.5 + at, 0] for at in range(6)]
    settings = QUICK | {"columns": {"score": {"missing_codes": []}}}
    run = riskglass.fit(frame, "ill", id="patient", steps={"outliers": 6}, **settings)
    assert len(run.analyses["outliers"].private_tables["outliers"]) == 6
    assert run.analyses["outliers"].results["training_rows_removed"] == "1–10"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("way", "settings"),
    [
        ({"holdout": 0}, {"learners": ["cart"], "search": {"grids": {"cart": {"depth": [8]}}}}),
        ({"prepare_before_split": True}, {"steps": {"max_predictors": 8}}),
    ],
)
def test_the_published_way_finds_signal_in_noise_and_the_headline_does_not(way, settings):
    rng = np.random.default_rng(0)
    noise = {f"x{n}": rng.normal(size=120).round(2) for n in range(36)}
    frame = PATIENTS[["ill"]][:120].assign(**noise)
    run = riskglass.fit(frame, "ill", as_published=way, **QUICK | settings)
    assert run.analyses["as_published"].results.values("auroc").mean() > 0.65
    assert run.validated["auroc"].low < 0.5
    assert "Not a validation." in run.analyses["as_published"].section.blocks[0].lead
