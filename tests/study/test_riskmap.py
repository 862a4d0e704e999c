import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path
from support.clinic import clinic
from support.maps import FEATURES, screened, tree_run

import riskglass
from riskglass.clinical.riskmap import pressures_at, waist_at
from riskglass.explain.tree import tree_of
from riskglass.papers.catalogue import study_file
from riskglass.spec.file import read_plan

NEW = screened(2000, seed=1)
# Waist and pressure both raise the risk, so their difference alone tells little.
DIFFERENCE = pytest.param(["bpwc_dif"], marks=pytest.mark.filterwarnings("ignore:.*than chance"))


@pytest.fixture(scope="module")
def run():
    return tree_run(screened())


@pytest.mark.parametrize("features", [FEATURES, ["bpwc_add"], DIFFERENCE, ["bpwc_mul_us"]])
def test_the_region_gives_the_risk_of_the_tree(run, features):
    run = run if features == FEATURES else tree_run(screened(300), features)
    located = riskglass.risk_map(run.model).locate(NEW)
    assert np.allclose(located.risk, run.risk(NEW), rtol=0, atol=1e-12)
    wc = "wc_us" if features[0].endswith("_us") else "wc"
    assert np.allclose(located[["wc", "bp"]], riskglass.derive(NEW, add=[wc, "bp"])[[wc, "bp"]])


def test_the_drawn_regions_tile_the_plane_and_hold_their_patients(run):
    mapped = riskglass.risk_map(run)
    located, area, inside = mapped.locate(NEW), 0, np.zeros(len(NEW), dtype=bool)
    for region in mapped.map.regions:
        for outline in region.outlines:
            x, y = outline.T
            area += abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
            own = (located.region == region.number).to_numpy(dtype=bool)
            inside |= own & Path(outline).contains_points(located[["wc", "bp"]])
    assert area == pytest.approx(1, abs=0.002)
    assert inside.mean() > 0.995


def test_the_axes_turn_back_into_the_papers_measurements():
    assert waist_at(0.4048, 85) == pytest.approx(83, abs=0.01)
    assert pressures_at(0.5909)[0] == pytest.approx(131, abs=0.01)
    assert pressures_at(0.7)[1] == pytest.approx(88)


def test_zones_and_colours_follow_the_risk(run):
    regions = riskglass.risk_map(run).regions
    assert np.allclose(regions.multiple, regions.risk / (screened().ill == "yes").mean())
    assert ((regions.zone == "safety") == (regions.multiple < 0.5)).all()
    assert ((regions.zone == "risk") == (regions.multiple >= 2)).all()
    assert regions.multiple[regions.zone == "grey"].between(1, 2).tolist().count(True) > 0
    assert ((regions.colour == "red") == (regions.risk >= 0.5)).all()
    assert ((regions.colour == "green") == (regions.multiple < 1)).all()


def test_predictive_values_come_from_held_out_patients(run):
    held, frame = run.development.held_out, screened()
    rates = {(r.colour, r.group): r for r in run.analyses["risk_map"].results["held_out"]}
    red_men = (held.risk[:, 0] >= 0.5) & (frame.sex.to_numpy()[held.row] == "male")
    assert rates["red", "sex: male"].rate.estimate == pytest.approx(held.response[red_men].mean())
    blocks = run.analyses["risk_map"].section.blocks
    assert "It needs fasting glucose, triglycerides and HDL" in blocks[-1].text


def test_a_visit_without_a_waist_is_off_the_map_and_a_path_is_private(run):
    visits = NEW[:3].assign(waist=[95, np.nan, 80]).set_axis(["May", "June", "July"])
    mapped = riskglass.risk_map(run)
    assert mapped.locate(visits).region.isna().to_dict() == {"May": 0, "June": 1, "July": 0}
    path = mapped.figure(visits)
    assert path.private
    assert not mapped.figure().private
    with path.figure() as figure:
        assert [t.get_text() for t in figure.axes[0].texts if t.get_text().isdigit()] == ["1", "3"]


@pytest.mark.parametrize("imputation", ["indicator", "median"])
def test_rules_pick_out_each_leafs_patients_with_categories_and_gaps(imputation):
    frame = clinic(500)
    frame.loc[(frame.smoking == "current") & (frame.index % 2 == 0), "ill"] = "yes"
    frame.loc[(frame.ill == "yes") & (frame.index % 3 == 0), "bmi"] = np.nan
    frame.loc[(frame.ill == "no") & (frame.index % 4 == 0), "smoking"] = None
    search = {"learners": ["cart"], "grids": {"cart": {"depth": [5]}}, "effort": "quick"}
    run = riskglass.fit(frame, "ill", search=search, steps={"imputation": imputation}, jobs=1)
    risk = pd.Series(np.nan, frame.index)
    for leaf in tree_of(run.risk_model).leaves:
        meets = pd.Series(True, frame.index)
        for each in leaf.rule:
            x = frame[each.variable.name]
            numeric = each.variable.kind == "numeric"
            fits = (x > each.above) & (x <= each.at_most) if numeric else x.isin(each.levels)
            meets &= (fits & each.known) | (x.isna() & bool(each.unknown))
        assert risk[meets].isna().all()
        risk[meets] = leaf.risk[0]
    # No one leaf holds a patient whose risk is averaged over a category's levels.
    averaged = frame.smoking.isna() & (imputation == "median")
    assert np.allclose(risk[~averaged], run.risk(frame)[~averaged])
    assert "missing" in " ".join(rule.rule for rule in run.analyses["tree"].results)
    with pytest.raises(riskglass.InputError, match=r"no risk map\. It takes a single tree"):
        riskglass.risk_map(run)


@pytest.mark.slow
def test_the_tree_is_near_the_best_peer_on_korean_check_ups(shared):
    from sklearn.metrics import roc_auc_score

    train, test = (shared / f"data/bench/mets_korea_{part}.csv" for part in ("train", "test"))
    study = read_plan(study_file("mets-riskmap"))
    run = riskglass.fit(
        train,
        "mets",
        predictors=FEATURES,
        derive={"add": FEATURES},
        search=study.search.model_dump(exclude_none=True),
        steps=study.steps,
        jobs=1,
    )
    risk = run.risk(test)
    auroc = roc_auc_score(pd.read_csv(test).mets == run.schema.outcome.event, risk)
    assert auroc >= 0.884 - 0.015  # H2O AutoML, EBM and FLAML all reach 0.884.
    assert np.allclose(riskglass.risk_map(run).locate(test).risk, risk, rtol=0, atol=1e-12)
