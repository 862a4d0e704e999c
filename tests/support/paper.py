"""Additive models of every sort, and readers who have only what is printed of them."""

import re
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from scipy.special import softmax
from support.calculators import card_for
from support.clinic import clinic, cohort_of
from support.printed import TERMS, example_equation, example_points
from support.reports import FORMULA, SCRIPT
from support.samples import built

from riskglass import import_equation
from riskglass.model.incidence import IncidenceCurve
from riskglass.model.saved import SavedModel

HILL = {"(age - 50) ** 2": 0.001, "bili > 3": 0.5, "log(bili)": 0.3, "stage == 'III'": 0.9}
PRODUCTS = {
    "age * (smoker == 'yes')": -0.02,
    "(stage == 'III') * (smoker == 'yes')": 0.4,
    "log(bili) * age": 0.004,
}
JOBS = {
    "Retired or unable to work because of a long illness or disability": 0.12,
    "Employed full time in an office": 0.14,
    "Employed part time in an office": 0.14,
    "5-10": 0.12,
    "<b>*</b>": 0.12,
    FORMULA: 0.12,
    "Student": 0.12,
    "Looking after the home or the family, and not looking for work": 0.12,
}


def with_horizons(saved, slopes=(0.95, 0.97, 1, 1.04)):
    """By 5 years first, then by 2 and 10."""
    schema = saved.schema
    follow_up = schema.outcome.follow_up.model_copy(update={"horizons": (5, 2, 10)})
    outcome = schema.outcome.model_copy(update={"follow_up": follow_up})
    curve = IncidenceCurve(
        times=[2, 3, 5, 10], intercepts=[-1.1, -0.6, 0, 0.9], slopes=slopes, anchor=2
    )
    changes = {"variables": schema.model_copy(update={"outcome": outcome}), "incidence": curve}
    return replace(saved, risk_model=saved.risk_model.model_copy(update=changes))


def fitted(learners, *, steps=None, grades=False, **settings):
    rng, frame = np.random.default_rng(0), clinic(400)
    frame["job"] = rng.choice([*JOBS], len(frame), p=[*JOBS.values()])
    frame["height_cm"] = rng.normal(170, 9, len(frame)).round()
    frame["waist_cm"] = (frame.bmi * 3.4 + rng.normal(0, 5, len(frame))).round()
    frame["sbp"], frame["dbp"] = rng.integers((110, 60), (170, 95), (len(frame), 2)).T
    frame.loc[::9, "bmi"], frame.loc[::11, "smoking"] = np.nan, None
    frame.loc[1, "marker"] = 987.6
    if grades:
        frame["ill"] = np.where(rng.random(len(frame)) < 0.3, "unsure", frame.ill)
    frame = frame.rename(columns={"marker": SCRIPT})
    dataset = cohort_of(frame, **settings).dataset
    model = built(dataset, learners, steps=steps or {}).model
    return SavedModel(model, card_for(model))


_MODELS = {
    "equation": example_equation,
    "cox": lambda: with_horizons(example_equation(timed=True)),
    "hill": lambda: example_equation(HILL),
    "products": lambda: example_equation(TERMS | PRODUCTS),
    "published": lambda: import_equation(Path(__file__).parents[1] / "model/saved/equation.toml"),
    "blend": lambda: fitted(("ridge", "logistic"), steps={"undersample": True}),
    "spline": lambda: fitted(("spline",), predictors=["age", "bmi", "smoking", "sex"]),
    "components": lambda: fitted(("ridge",), steps={"components": 4}),
    "chained": lambda: fitted(("logistic",), steps={"imputation": "chained"}),
    "derived": lambda: fitted(("ridge",), derive={"add": ["whtr"]}),
    "classes": lambda: fitted(("ridge",), grades=True),
    "isotonic": lambda: fitted(("logistic",), steps={"calibration": "isotonic"}),
    "score": example_points,
    "timed score": lambda: with_horizons(example_points(timed=True)),
}


@cache
def model_called(name):
    return _MODELS[name]()


def patients_for(model, rows, *, missing=0.0, seed=0):
    """Coded values, spread evenly over each predictor's levels or range."""
    rng, columns = np.random.default_rng(seed), []
    for each in model.variables.predictors:
        drawn = rng.uniform(*each.observed or (10, 70), rows).round(each.decimals)
        columns.append(rng.integers(len(each.levels), size=rows) if each.levels else drawn)
    values = np.column_stack(columns).astype(float)
    return np.where(rng.random(values.shape) < missing, np.nan, values)


def every_risk(model, values):
    """(rows, horizons or classes)."""
    risk = model.risk(values)
    return np.column_stack([*model.at_horizons(risk).values()] or [risk])


def read_number(text):
    return float(text.replace("−", "-").replace(",", "").rstrip("%")) / (1 + 99 * ("%" in text))


def _rcs(x, a, b, c):
    cubes = [max(x - knot, 0) ** 3 for knot in (a, b, c)]
    return (cubes[0] - cubes[1] * (c - a) / (c - b) + cubes[2] * (b - a) / (c - b)) / (c - a) ** 2


def worked_out(text, known, gaps=()):
    """Printed arithmetic, as Python reads it. `known` has the value of each name."""
    signs = {"×": "*", "−": "-", "^": "**", "=": "==", "≠": "!=", "≥": ">=", "≤": "<="}
    names = {"log": np.log, "exp": np.exp, "rcs": _rcs, "min": min, "max": max}

    def python(found):
        word = found[0].strip("`")
        if word.startswith("missing("):
            return str(word[8:-1].strip("`") in gaps)
        return f"({known[word]!r})" if word in known else signs.get(word, word)

    words = r"missing\((?:`.*?`|\w+)\)|'.*?'|`.*?`|[A-Za-z_]\w*|[×−^=≠≥≤]"
    return float(eval(re.sub(words, python, text), names))


def _completions(inputs, patient):
    """The patient with each gap filled as the table of predictors says, and a weight."""
    options = []
    for name, _, values, rule in inputs:
        limits = re.search(r"Below (\S+), use \S+; above (\S+),", values)
        numeric = limits or values.endswith("A number")
        own = [(patient[name], 1.0)]
        if patient[name] is None and rule.startswith("Use "):
            value = rule[4:].split(", and its term")[0]
            own = [(read_number(value) if numeric else value, 1.0)]
        elif patient[name] is None and "weights: " in rule:
            pairs = (each.rsplit(" ", 1) for each in rule.split("weights: ")[1].split("; "))
            own = [(level, read_number(share)) for level, share in pairs]
        elif patient[name] is None:
            return
        if limits:
            own = [(float(np.clip(own[0][0], *map(read_number, limits.groups()))), 1.0)]
        options.append(own)
    for choice in product(*options):
        filled = {row[0]: value for row, (value, _) in zip(inputs, choice, strict=True)}
        yield filled, np.prod([weight for _, weight in choice])


def by_hand(formulas, terms, inputs, patient):
    """The risks, or NaN, from the formula's lines and the rows of the two tables.

    `terms` begins with its header. `patient` has None for a value that is not known.
    """
    header, *terms = terms
    scores = len(header) - 1 - ("Standard error" in header)
    gaps, parts = [name for name, value in patient.items() if value is None], []
    for known, weight in _completions(inputs, patient):
        values = [1, *(worked_out(row[0], known, gaps) for row in terms[1:])]
        sums = np.array(values) @ [[*map(read_number, row[1 : 1 + scores])] for row in terms]
        risk = softmax(np.r_[0, sums])
        if scores == 1:
            risk = np.array([worked_out(formulas[1].split(" = ")[1], {"sum": float(sums[0])})])
        parts.append((risk, weight))
    if not parts:
        return np.array([np.nan])
    risk = np.average([each for each, _ in parts], axis=0, weights=[w for _, w in parts])
    if scores > 1 or len(formulas) == 2:
        return risk
    odds = {"L": float(np.log(risk[0] / (1 - risk[0])))}
    return np.r_[risk, [worked_out(line.split(" = ")[1], odds) for line in formulas[3:]]]
