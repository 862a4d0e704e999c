from dataclasses import replace

import numpy as np
import pytest
from support.planted import ward_run

import riskglass
from riskglass.report.figures.contributions import beeswarm, importance_bars
from riskglass.report.figures.patient import Subject, force, waterfall


def test_effort_adds_figures_and_those_of_real_patients_are_private():
    quick, standard, thorough = (
        riskglass.displays(riskglass.interpret(ward_run(), effort=effort))
        for effort in ("quick", "standard", "thorough")
    )
    assert list(quick) == ["importance", "beeswarm", "partial-dependence", "waterfall-example-3"]
    assert set(quick) < set(standard) < set(thorough)
    private = {name for name, display in thorough.items() if display.private}
    assert private == {"heatmap", "ice", "lime-heat-map"}
    assert "not a real person" in quick["waterfall-example-3"].caption


@pytest.mark.parametrize("visits", [1, 8])
def test_shared_point_clouds_are_rasterised_and_hide_an_extreme_patient(visits):
    explanation = ward_run().explanation
    parts, patient = explanation.contributions.copy(), explanation.patient.copy()
    parts[:visits, 0], patient[:visits] = 0.99, patient[0]
    shown = riskglass.displays(replace(explanation, contributions=parts, patient=patient))
    for name in ("beeswarm", "contribution-by-value"):
        with shown[name].figure() as figure:
            clouds = [cloud for axes in figure.axes for cloud in axes.collections]
            assert all(cloud.get_rasterized() for cloud in clouds)
            points = np.concatenate([cloud.get_offsets() for cloud in clouds])
            assert points[:, int(name != "beeswarm")].max() < 90
    waists = clouds[0].get_offsets()[:, 0]
    assert waists.max() <= np.sort(np.nan_to_num(explanation.patients[:, 0]))[-5]


def test_the_waterfall_ends_at_the_models_risk_and_says_its_scale():
    run, subject = ward_run(), Subject(0, "A", "a")
    risk = run.risk_model.risk(run.explanation.patients[:1]).item()
    display = waterfall(run.explanation, subject)
    assert display.private
    with display.figure() as figure:
        last = figure.axes[0].patches[-1]
        assert last.get_x() + last.get_width() == pytest.approx(100 * risk)
        assert figure.axes[0].texts[-1].get_text() == f"{risk:.0%}"
    for draw in (waterfall, force):
        with draw(replace(run.explanation, scale="log-odds"), subject).figure() as figure:
            assert "log-odds" in figure.axes[0].get_xlabel()


def test_a_model_that_gives_everyone_the_same_risk_can_be_drawn():
    explanation = ward_run().explanation
    flat = replace(explanation, contributions=0 * explanation.contributions)
    for display in (beeswarm(flat), *(f(flat, Subject(0, "A", "a")) for f in (waterfall, force))):
        assert display.render("png", dpi=30)[0].startswith(b"\x89PNG")


def test_importance_bars_carry_their_intervals():
    explanation = ward_run().explanation
    first = max((row[0] for row in explanation.importance_estimates), key=lambda e: e.estimate)
    with importance_bars(explanation).figure() as figure:
        line = figure.axes[0].collections[0].get_segments()[0]
    assert line[:, 0] == pytest.approx([100 * first.low, 100 * first.high])
