"""The nomogram, read from the drawing as a clinician would with a ruler."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from support.paper import JOBS, every_risk, model_called, patients_for, read_number
from support.printed import example_equation

from riskglass.core.transforms import compute_columns
from riskglass.model.equation import equation_of
from riskglass.report.equation import equation_blocks
from riskglass.report.figures.display import Display
from riskglass.report.figures.nomogram import nomograms


def figures_of(name):
    saved = model_called(name)
    return nomograms(equation_of(saved.risk_model, saved.card))


def ends_of(label):
    """The least and the greatest value that a label stands for."""
    nudge = {"<": -1e-9, ">": 1e-9}
    parts = label.split(" to ")
    ends = [read_number(each.lstrip("<>")) + nudge.get(each[0], 0) for each in parts]
    return ends[0], ends[-1]


def read_lines(marks, value):
    """The number for a level or a value, from whichever of these lines has it."""
    if isinstance(value, str):
        return marks.number[marks.value == value].item()
    marks = marks[marks.value != "not known"]
    for _, line in marks.groupby("line"):
        ends = sorted(
            (end, n) for v, n in zip(line.value, line.number, strict=True) for end in ends_of(v)
        )
        if ends[0][0] <= value <= ends[-1][0]:
            return np.interp(value, *np.transpose(ends))
    raise AssertionError(f"no line has {value}")


def read_block(marks, value, patient):
    if not marks["if"].iloc[0]:
        return read_lines(marks, value)
    other = marks["if"].iloc[0].split(" = ")[0]
    found = {when.split(" = ")[1]: read_lines(own, value) for when, own in marks.groupby("if")}
    if isinstance(patient[other], str):
        return found[patient[other]]
    return np.interp(
        patient[other], *np.transpose(sorted((read_number(k), v) for k, v in found.items()))
    )


def read_off(table, patient, titles):
    """The risks on each scale for a patient, who has a value for each title."""
    scales = table[table.predictor.str.startswith("Risk")]
    rulers = table.drop(scales.index)
    blocks = rulers.groupby([rulers.predictor, rulers["if"].str.replace(r" = .*", "", regex=True)])
    total = sum(read_block(own, patient[titles[title]], patient) for (title, _), own in blocks)
    for _, scale in scales.groupby("predictor", sort=False):
        odds = logit([*map(read_number, scale.value)])
        yield expit(np.interp(total, scale.number, odds, left=np.nan, right=np.nan))


@pytest.mark.parametrize(
    "name", ["equation", "cox", "hill", "products", "blend", "spline", "derived"]
)
def test_reading_the_printed_marks_gives_the_models_risk(name):
    model = model_called(name).risk_model
    table = pd.concat([figure.table for figure in figures_of(name)], ignore_index=True)
    values, risks = patients_for(model, 25), []
    titles = {each.title_with_unit: each.title for _, each in model.variables.modelled}
    for row in compute_columns(values, model.variables.steps):
        patient = {
            each.title: each.levels[int(row[at])] if each.levels else row[at]
            for at, each in model.variables.modelled
        }
        for each in equation_of(model).inputs:
            if each.span:
                patient[each.variable.title] = np.clip(patient[each.variable.title], *each.span)
        risks.append([*read_off(table, patient, titles)])
    risks, wanted = np.array(risks), every_risk(model, values)
    read = np.isfinite(risks)
    if model.variables.derived:
        (derived,) = (each for each in equation_of(model).inputs if each.derived_from)
        ratio = compute_columns(values, model.variables.steps)[:, derived.column]
        read &= (ratio == np.clip(ratio, *derived.span))[:, None]
    assert read.mean() > 0.5
    np.testing.assert_allclose(risks[read], wanted[read], atol=0.01)


@pytest.mark.parametrize("name", ["cox", "hill", "products", "blend"])
def test_each_mark_is_drawn_where_its_number_says_and_no_text_touches_another(name):
    for display in figures_of(name):
        with display.figure() as figure:
            (axes,) = figure.axes
            boxes = [text.get_window_extent().padded(-1) for text in axes.texts]
            drawn = [
                (" ".join(text.get_text().split()), text.get_position()[0]) for text in axes.texts
            ]
            assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
        assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
        assert display.size[1] < 8.5
        inches = next(x for text, x in drawn if text == "100") / 100
        for row in display.table[~display.table.predictor.str.startswith("Risk")].itertuples():
            own = (x for text, x in drawn if re.sub(r" \(\d+\)$", "", text) == row.value)
            assert min(abs(x - inches * row.number) for x in own) < 0.031


def test_every_level_is_named_in_full_however_close_or_long():
    table = pd.concat(figure.table for figure in figures_of("blend"))
    assert set(table.value[table.predictor == "job"]) == set(JOBS)


def test_a_value_that_is_not_known_has_a_mark_if_it_has_a_term():
    (table,) = (figure.table for figure in figures_of("equation"))
    patient = {"Age": 60.0, "bili": "not known", "stage": "II", "smoker": "no"}
    titles = {"Age (years)": "Age", "bili (mg/dL)": "bili", "stage": "stage", "smoker": "smoker"}
    wanted = model_called("equation").risk_model.risk(np.array([[60, np.nan, 1, 0, 0]]))[0]
    assert [*read_off(table, patient, titles)] == pytest.approx(wanted, abs=0.005)


@pytest.mark.parametrize("name", ["classes", "isotonic", "published"])
def test_there_is_none_without_one_smooth_risk_or_without_ranges(name):
    assert figures_of(name) == []


_NUMBERS = st.sampled_from(["age", "bili"])
_CUTS = st.sampled_from([0, 0.3, 1, 2.53, 20, 25, 40, 55.5, 85, 200])
_FACTORS = st.one_of(
    _NUMBERS,
    st.sampled_from(["(stage == 'II')", "(smoker != 'no')", "missing(age)", "missing(stage)"]),
    st.builds("({} {} {})".format, _NUMBERS, st.sampled_from(["<", ">", ">=", "=="]), _CUTS),
    st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), _NUMBERS, _CUTS),
    st.builds("{}({} - {})".format, st.sampled_from(["abs", "log", "sqrt"]), _NUMBERS, _CUTS),
)
_TERMS = st.lists(_FACTORS, min_size=1, max_size=2).map(" * ".join)


@settings(max_examples=25)
@given(st.dictionaries(_TERMS, st.sampled_from([0, 1e-9, -0.02, 0.3, -40]), min_size=1, max_size=4))
def test_any_terms_can_be_printed(terms):
    blocks = equation_blocks(equation_of(example_equation(terms).risk_model))
    for display in (block for block in blocks if isinstance(block, Display)):
        assert np.isfinite(display.table.number).all()
        rulers = display.table[display.table.predictor != "Risk"]
        assert rulers.number.between(-1e-6, 100 + 1e-6).all()
