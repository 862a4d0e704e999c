"""R's reference values, and held-out risks with a known truth."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from riskglass.core.cohort import Cohort, Dataset
from riskglass.core.observations import HeldOut
from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.core.table import Table

BINARY = Outcome(name="ill", levels=("no", "yes"))
STAGES = Outcome(name="stage", levels=("1", "2", "3", "4"), ordered=True)


REFERENCE = Path(__file__).parents[1] / "reference"
PREDICTORS = ["age", "glucose", "bmi", "visits", "height"]


def from_r(name):
    """What R computed for `reference_patients`; see tests/reference/make.R."""
    return json.loads((REFERENCE / f"{name}.json").read_text())


def reference_patients():
    return pd.read_csv(REFERENCE / "patients.csv")


def oracle(shared, name):
    return json.loads((shared / "reference" / "oracles" / f"{name}.json").read_text())


def held(outcome, risk, *, fold=0, patient=None, row=None, threshold=0.5, instability=0.0):
    """By default, one fixed model on independent patients."""
    entries = len(outcome)
    row = np.arange(entries) if row is None else np.asarray(row)
    outputs = np.size(risk) // entries
    unordered = Outcome(name="ill", levels=tuple("abcdefgh"[: max(outputs, 2)]))
    return HeldOut(
        outcome={1: BINARY, 4: STAGES}.get(outputs, unordered),
        row=row,
        response=np.asarray(outcome, dtype=np.int64),
        patient=row if patient is None else np.asarray(patient),
        risk=np.asarray(risk, dtype=float).reshape(entries, -1),
        fold=np.broadcast_to(fold, entries).astype(np.int64),
        threshold=np.full(entries, threshold if np.size(risk) == entries else np.nan),
        instability=instability,
    )


def repeated(once, times):
    """The same predictions again, as if from further repeats."""
    return held(
        np.tile(once.response, times),
        np.tile(once.risk, (times, 1)),
        fold=np.concatenate([once.fold + each * (once.fold.max() + 1) for each in range(times)]),
        patient=np.tile(once.patient, times),
        row=np.tile(once.row, times),
        threshold=once.threshold[0],
    )


def calibrated(patients, *, seed, visits=1, folds=1, classes=2, centre=-1.0, spread=1.3):
    """True risks. A patient's visits have similar risks and share their luck."""
    generator = np.random.default_rng(seed)
    patient = np.arange(patients).repeat(visits)
    width = 1 if classes == 2 else classes
    score = 0.9 * generator.normal(size=(patients, width))[patient]
    score = spread * (score + 0.436 * generator.normal(size=score.shape))
    luck = generator.random(patients)[patient]
    if classes == 2:
        risk = expit(centre + score)
        outcome = luck < risk[:, 0]
    else:
        risk = softmax(score + np.linspace(0, 1, classes), axis=1)
        outcome = (luck[:, None] > risk.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return held(outcome, risk, fold=patient % folds, patient=patient, threshold=0.3)


def logistic_line(score, outcome):
    """The intercept and slope of an unpenalised regression, by scikit-learn."""
    fit = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10)
    fit.fit(np.c_[score], outcome)
    return fit.intercept_[0], fit.coef_[0, 0]


def bounds(estimate):
    return [estimate.low, estimate.high]


def cohort_of(frame, outcome, *, patient=None, others=(), variables=(), levels=None):
    """Text columns become categories. `others` stay in the table but are not predictors."""
    frame = frame.copy()
    described = {}
    for name, column in frame.items():
        if pd.api.types.is_numeric_dtype(column):
            frame[name] = column.astype(float)
            described[name] = Variable(name=name, kind="numeric")
        elif pd.api.types.is_datetime64_any_dtype(column):
            described[name] = Variable(name=name, kind="date")
        else:
            frame[name] = column.astype("category")
            found = tuple(frame[name].cat.categories)
            described[name] = Variable(name=name, kind="categorical", levels=found)
    described |= {variable.name: variable for variable in variables}
    table = Table(frame, described, "patients.csv")
    names = [name for name in frame if name not in others]
    levels = levels or tuple(map(str, range(max(max(outcome) + 1, 2))))
    schema = Schema(
        predictors=tuple(described[name] for name in names),
        outcome=Outcome(name="ill", levels=levels),
    )
    sample = Dataset(
        schema=schema,
        values=np.column_stack([table.coded(name) for name in names]),
        response=np.asarray(outcome, dtype=np.int64),
        patient=np.arange(len(frame)) if patient is None else np.asarray(patient),
    )
    return Cohort(sample, table)
