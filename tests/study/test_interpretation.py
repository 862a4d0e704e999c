import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.planted import LONG, quick_fit, ward, ward_run

import riskglass
from riskglass.explain.trends import NONE_CONFIRMED
from riskglass.explain.words import NO_BETTER_THAN_CHANCE

pytestmark = pytest.mark.filterwarnings("ignore::riskglass.RiskglassWarning")


def test_planted_predictors_are_named_with_their_direction_and_no_others():
    run = ward_run()
    found = riskglass.interpret(run)
    lead, waist, sport, *_ = found.sentences
    assert "gains from 2 of its 4 predictors" in lead
    size = float(re.search(r"Waist \((\S+) percentage points\)", lead)[1])
    assert size == pytest.approx(100 * run.explanation.values["waist"].abs().mean(), abs=0.05)
    assert waist.startswith("Waist: a higher value is associated with a higher risk of ill.")
    assert sport.startswith(f"{LONG}: “no” is associated with a higher risk of ill than “yes”.")
    assert not re.search("pulse|site", " ".join(found.sentences))
    assert "Waist" in found.examples.sentences[-1][-1]


def test_noise_that_beats_chance_by_luck_still_has_no_predictor_named():
    noise = ward_run("coin")
    lucky = noise.card.model_copy(update={"validated": ward_run().validated})
    found = riskglass.interpret(replace(noise, model=replace(noise.model, card=lucky)))
    assert found.trusted
    assert found.sentences == (NONE_CONFIRMED,)
    assert "with caution" in riskglass.displays(found)["beeswarm"].caption


def test_noise_claims_nothing():
    run, patients = quick_fit(ward(300, seed=1), "coin", predictors=["waist", "site"]), ward(3)
    found = riskglass.interpret(run, effort="standard")
    assert found.sentences == (NO_BETTER_THAN_CHANCE,)
    shown = riskglass.displays(found)
    assert list(shown) == ["importance", "permutation-importance", "correlations"]
    assert "nothing but noise" in shown["importance"].caption
    assert not run.describe(patients).str.contains("associated").any()
    assert set(run.what_if(patients, ["waist"], threshold=0.01).status) == {"unproven-model"}


def test_the_summary_is_plain_json_and_does_not_depend_on_jobs():
    one, two = (
        json.dumps(riskglass.interpret(replace(ward_run(), jobs=jobs)).summary(), allow_nan=False)
        for jobs in (1, 2)
    )
    assert one == two
    assert [row["predictor"] for row in json.loads(one)["ranks"]][:2] == ["waist", "sport"]


def test_example_patients_are_nobody():
    run = ward_run()
    examples = riskglass.interpret(run).examples.explanation
    assert (np.diff(examples.prediction[:, 0]) > 0).all()
    assert not (run.cohort.dataset.values[:, None] == examples.patients).all(axis=2).any()


def test_results_for_python_users_carry_the_frames_index():
    model, frame = ward_run().model, ward(40, seed=1).set_index("code")[::-1]
    assert model.explain(frame).values.index.equals(frame.index)
    assert model.lime(frame[:2]).frame().index.unique().equals(frame.index[:2])
    risk, words, changes = model.risk(frame), model.describe(frame), model.what_if(frame)
    said = words.str.extract(r"is \D?(\d+)%")[0].astype(float)
    assert (said - 100 * risk).abs().max() <= 1
    found = changes[changes.status == "found"]
    changed = frame.loc[found.index].assign(waist=found["waist (changed to)"])
    assert len(found) > 3
    np.testing.assert_allclose(model.risk(changed), found.new_risk)
    curve = model.dependence(frame, "waist")
    assert curve.partial[0, 0] == pytest.approx(
        model.risk(frame.assign(waist=curve.grid[0])).mean()
    )
    assert list(riskglass.displays(model.dependence(frame, "waist", "sport"))) == [
        "two-way-dependence"
    ]
    assert {"beeswarm", "waterfall-7"} < set(riskglass.displays(model.explain(frame), rows=[7]))
    with pytest.raises(riskglass.InputError, match="no row 40: they run from 0 to 39"):
        riskglass.displays(model.explain(frame), rows=[40])


def test_permutation_importance_in_new_patients():
    model, frame = ward_run().model, ward(seed=1)
    table = model.permutation_importance(frame).frame()
    assert table[table.confirmed].predictor.tolist() == ["waist", "sport"]
    with pytest.raises(riskglass.InputError, match="'ill' is missing in 1 row"):
        model.permutation_importance(frame.assign(ill=frame.ill[1:]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("predictors", "scheme"),
    [(["sport"], "nested"), (["waist"], "holdout"), (["waist", "site"], "bootstrap")],
)
def test_one_or_two_predictors_under_each_scheme(predictors, scheme):
    validation = {"scheme": scheme, "repeats": 4 if scheme == "bootstrap" else 1}
    run = quick_fit(ward(), "ill", predictors=predictors, validation=validation)
    found = riskglass.interpret(run, effort="standard")
    assert found.sentences[1].startswith(f"For {predictors[0]}, ")
    assert (found.ranking.interval is None) == (scheme == "holdout")
    if scheme == "nested":
        assert all(each.render("png", dpi=30)[0] for each in riskglass.displays(found).values())


@pytest.mark.slow
def test_two_hundred_predictors():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 200)).round(2)).add_prefix("x")
    frame["ill"] = np.where(rng.logistic(size=400) < 4 * frame.x7, "yes", "no")
    found = riskglass.interpret(quick_fit(frame, "ill"))
    assert found.sentences[1].startswith("For x7, a higher value is associated with a higher risk")
    assert found.permutation.confirmed.sum() <= 2
    assert max(each.size[1] for each in riskglass.displays(found).values()) < 7
