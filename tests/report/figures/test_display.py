from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import FontProperties
from support.figures import text_faults
from support.maps import screened, tree_run
from support.planted import LONG, ward, ward_run
from support.reports import binary, estimate, multiclass, quickly

import riskglass
from riskglass.analyses import figures as loadings
from riskglass.analyses import screening
from riskglass.analyses.figures import roc_curves
from riskglass.monitor.report import largest_shifts
from riskglass.report.figures.display import NARROW, Display
from riskglass.report.figures.forest import ForestAxis, ForestRow, auroc_forest, forest_plot
from riskglass.report.figures.labels import fitted, name_columns

NAMES = [LONG, "W" * 70, "血清肌酐浓度" * 8, "MAXIMUM WAIST MEASUREMENT AT THE MIDWAY MARK", "age"]


def faults(displays):
    return [fault for display in displays for fault in text_faults(display)]


@cache
def wordy_run(outcome, learner):
    """Every predictor, level and outcome has a long name."""
    frame = ward(300)
    for column in ("sport", "site", outcome):
        frame[column] = frame[column] + ", AS THE EXAMINER WROTE IN THE WARD'S OWN RECORD"
    predictors = ["waist", "sport", "pulse", "site"]
    columns = {name: {"label": NAMES[at]} for at, name in enumerate(predictors)}
    columns[outcome] = {"label": f"Outcome: {LONG}"}
    event = max(frame[outcome]) if outcome == "ill" else None
    return quickly(
        frame, outcome, [learner], predictors=predictors, columns=columns, event=event,
        subgroups=["site"],
    )  # fmt: skip


@given(st.text("Wil 1.%é-AVm", max_size=120), st.floats(0.4, 3), st.integers(1, 3), st.booleans())
def test_fitted_text_is_drawn_within_its_room(text, inches, most, bold):
    lines = fitted(text, inches, most, size=9, bold=bold).split("\n")
    font = FontProperties(family="DejaVu Sans", size=9, weight="bold" if bold else "normal")
    measure = RendererAgg(1, 1, 1200).get_text_width_height_descent
    assert len(lines) <= most
    assert all(measure(line, font, ismath=False)[0] / 1200 <= 1.02 * inches for line in lines)
    if "…" not in "".join(lines):
        assert "".join(lines).replace(" ", "") == text.replace(" ", "")


def test_only_text_without_room_is_cut_and_its_ends_stay():
    assert fitted("i" * 30, 1, 1) == "i" * 30
    assert "…" in fitted("W" * 10, 1, 1)
    names = [f"Probing depth at the distal buccal site of upper tooth {n}" for n in (16, 17)]
    assert fitted(names[0], 1.5, 1).startswith("Probing depth")
    assert [fitted(name, 1.5, 1)[-8:] for name in names] == ["tooth 16", "tooth 17"]


@pytest.mark.parametrize("columns", [2, 4, 8, 18])
def test_any_figure_gets_titles_and_ticks_that_fit(columns):
    def draw(figure):
        named, numbered = figure.subplots(2)
        name_columns(named, [f"very good {at}" for at in range(columns)])
        named.set(title=LONG, xlabel=LONG, ylabel=LONG)
        numbered.set_xlim(10**5, 9 * 10**5)
        figure.suptitle(LONG)

    assert not text_faults(Display("any", "", "", draw, (NARROW, 5)))


def test_text_off_the_canvas_and_text_on_text_are_noticed():
    def draw(figure):
        axes = figure.subplots()
        for x in (0.5, 0.52, 5):
            axes.text(x, 0.5, "here", in_layout=False)

    found = text_faults(Display("any", "", "", draw, (3, 3)))
    assert found == ["any: 'here' is cut off", "any: 'here' touches 'here'"]


@pytest.mark.parametrize("run", [binary, multiclass])
def test_a_reports_figures_are_legible(run):
    assert not faults(run().figures.values())


def test_explanations_are_legible():
    shown = riskglass.displays(riskglass.interpret(ward_run(), effort="thorough"))
    assert len(shown) == 21
    assert not faults(shown.values())


@pytest.mark.slow
@pytest.mark.parametrize(("outcome", "learner"), [("ill", "logistic"), ("stage", "cart")])
def test_figures_are_legible_when_every_name_is_long(outcome, learner):
    run = wordy_run(outcome, learner)
    shown = run.figures | riskglass.displays(riskglass.interpret(run, effort="thorough"))
    assert {"subgroups", "lime-heat-map", "tree" if learner == "cart" else "nomogram"} <= {*shown}
    assert not faults(shown.values())


@pytest.mark.slow
def test_the_risk_map_is_legible():
    shown = tree_run(screened()).figures
    assert not faults(shown[name] for name in ("tree", "risk_map", "risk_map_zones"))


def of_further_analyses():
    generator, curve = np.random.default_rng(0), binary().results.curves.classes[0].roc
    table = pd.DataFrame(generator.uniform(-1, 1, (5, 5)), NAMES, NAMES)
    entries = [ForestRow(name, estimate(0.7712, 0.7701, 0.7723), strong=True) for name in NAMES]
    new = ForestRow(LONG, estimate(0.8, 0.003, 210), bar=True)
    shares = dict.fromkeys(["Sensitivity", "Specificity", "PPV", "NPV"], generator.random((4, 5)))
    return [
        auroc_forest("forest", "", "", [ForestRow(LONG), *entries, ForestRow("few", remark=LONG)]),
        forest_plot("ratios", "", "", [*entries, new], ForestAxis("Ratio", 1.0, log=True)),
        loadings.loadings("loadings", "", "", table),
        loadings.curve_shapes("shapes", LONG, [0, 30, 60], np.ones(3), np.eye(3), np.ones(3) / 3),
        largest_shifts([*zip(NAMES, range(5), ["drift", "small", *["steady"] * 3], strict=True)]),
        roc_curves({f"{name} {at}": curve for name in NAMES for at in range(2)}),
        screening.runs("runs", shares, NAMES),
    ]


def test_the_figures_of_further_analyses_are_legible_with_long_names():
    assert not faults(of_further_analyses())
