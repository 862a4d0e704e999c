"""A few small runs, fitted once, for the tests of what a run shows."""

from functools import cache

import numpy as np
import pandas as pd
from support.clinic import clinic

from riskglass.core.records import Estimate
from riskglass.report.document import Paragraph
from riskglass.study.fit import fit

SCRIPT, FORMULA, MATHS = "<script>alert(1)</script>", "=cmd|x", "$x_1$ & \\frac{"


def quickly(frame, outcome="ill", learners=("ridge",), **settings):
    return fit(frame, outcome, learners=list(learners), effort="quick", jobs=1, **settings)


def awkward_clinic():
    """Names that are code in one format or another, IDs, gaps and one unmistakable patient."""
    frame = clinic(400)
    frame["smoking"] = frame.smoking.replace({"never": FORMULA, "former": "과거 흡연"})
    frame["record"] = [f"ZQ{7 * at + 1000}" for at in range(len(frame))]
    frame.loc[::9, "bmi"] = np.nan
    frame.loc[::50, "ill"] = None
    frame.loc[1, "marker"] = 19.87654
    return frame.rename(columns={"bmi": SCRIPT, "marker": MATHS})


@cache
def binary():
    columns = {"age": {"label": "Age\x0b at entry"}}
    return quickly(awkward_clinic(), id="record", subgroups=["smoking"], columns=columns)


@cache
def multiclass():
    frame = clinic(300, seed=1)
    noisy = frame.age + np.random.default_rng(0).normal(0, 10, len(frame))
    grade = pd.cut(noisy, [-99, 48, 62, 999], labels=["mild", "moderate", "severe"])
    return quickly(frame.assign(ill=grade.astype(str)))


@cache
def noise():
    frame = clinic(200, seed=2)
    return quickly(frame.assign(ill=np.random.default_rng(0).permutation(frame.ill)))


def estimate(value, low, high):
    return Estimate(estimate=value, low=low, high=high)


def with_measures(performance, **measures):
    changed = {name: estimate(*limits) for name, limits in measures.items()}
    return performance.model_copy(update={"measures": performance.measures | changed})


def text_of(blocks):
    return " ".join(block.text for block in blocks if isinstance(block, Paragraph))
