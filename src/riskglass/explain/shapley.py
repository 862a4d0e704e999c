"""Interventional Shapley values of the risk that the patient is told.

A variable's value is the average change in prediction when it is switched from a background
entry's value to the patient's, over every order of switching and every entry.
"""

from collections.abc import Callable
from typing import get_args

import numpy as np
from scipy.special import logit

from riskglass.core.errors import InputError, quoted
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Floats
from riskglass.core.schema import Schema
from riskglass.explain.engine import Accuracy, Engine, Solution
from riskglass.explain.explanation import Explanation, Scale
from riskglass.explain.game import function_game, score_is_log_odds
from riskglass.explain.link import RISK_FLOOR
from riskglass.explain.routing import Router
from riskglass.model.riskmodel import BATCH, Background, RiskModel
from riskglass.model.threads import default_threads, in_threads

ORDERINGS = 512
# Far above rounding error; an outside function may work in single precision.
_TOLERANCE, _OUTSIDE_TOLERANCE = 1e-7, 1e-4
_PATIENTS_AT_A_TIME = 64


def shapley_values(
    model: RiskModel,
    patients: Floats,
    *,
    background: Background | None = None,
    scale: Scale = "risk",
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
    orderings: int = ORDERINGS,
    exact_up_to: int | None = None,
) -> Explanation:
    """Explain `model.risk` for coded `patients` (rows, predictors), against all of `background`.

    A patient and an entry that differ in at most `exact_up_to` of the model's variables are
    compared exactly (by default 14, or 12 where a network or imputation must be run for every
    coalition). Other pairs share about `orderings` random orderings for each patient, and get
    at least eight each; four times as many halve the standard errors. A patient's values depend
    on `seed`, and not on the other patients or on `jobs`, the number of threads.
    """
    background = _background_of(model, background)
    patients = _checked(model.variables, patients, background, scale)

    def predict(values: Floats) -> Floats:
        if scale == "log-odds" and score_is_log_odds(model):
            return model.calibrator.intercept + model.calibrator.slope * model.score(values)
        return _on_scale(model.risk(values), scale)

    router = Router(model, background, scale, Accuracy(seed, orderings, exact_up_to))
    task = _Task(model.variables, patients, background, scale, predict)
    explanation = task.run(router.solve, router.compiled, jobs, progress)
    if not explanation.additivity_error <= _TOLERANCE:
        raise ArithmeticError(
            f"The contributions miss the prediction by {explanation.additivity_error:.3g}. "
            "This is a fault in riskglass; please report it."
        )
    return explanation


def agnostic_values(
    risk: Callable[[Floats], Floats],
    schema: Schema,
    patients: Floats,
    *,
    background: Background,
    scale: Scale = "risk",
    seed: int = 0,
    jobs: int | None = 1,
    progress: Progress = silent,
    orderings: int = ORDERINGS,
    exact_up_to: int | None = None,
) -> Explanation:
    """As `shapley_values`, for any function from coded rows to risks; exact up to 12 variables.

    `risk` returns one column for each of the outcome's levels, in the schema's order, or for a
    binary outcome just the event's risk. Give more `jobs` only if threads can share it.
    """
    patients = _checked(schema, patients, background, scale)

    def predict(values: Floats) -> Floats:
        return _on_scale(_as_risks(risk(values), len(values), schema), scale)

    game = function_game(predict, len(schema.predictors), len(schema.outcome.risk_levels))
    accuracy = Accuracy(seed, orderings, exact_up_to)
    engine = Engine(game, background.values, background.weights, accuracy)
    task = _Task(schema, patients, background, scale, predict)
    explanation = task.run(engine.solve, False, jobs, progress)
    if not explanation.additivity_error <= _OUTSIDE_TOLERANCE:
        raise InputError(
            "The function gave different risks for the same patient, so the contributions miss "
            f"the prediction by {explanation.additivity_error:.3g}. Turn off whatever is random "
            "in it, such as dropout, or depends on the other rows."
        )
    return explanation


def affordable_patients(
    model: RiskModel,
    *,
    background: Background | None = None,
    scale: Scale = "risk",
    seconds: float = 8.0,
    orderings: int = ORDERINGS,
    exact_up_to: int | None = None,
) -> int:
    """How many patients `shapley_values` explains in about `seconds` of one core; at least one.

    The work is counted, never timed, so the answer is the same on every machine and every run.
    """
    background = _background_of(model, background)
    _checked(model.variables, background.values[:0], background, scale)
    router = Router(model, background, scale, Accuracy(0, orderings, exact_up_to))
    return max(int(seconds / router.seconds_per_patient()), 1)


class _Task:
    """What is to be explained, with its predictions."""

    def __init__(
        self,
        schema: Schema,
        patients: Floats,
        background: Background,
        scale: Scale,
        predict: Callable[[Floats], Floats],
    ) -> None:
        self.schema, self.patients, self.scale = schema, patients, scale
        self.entries, self.predict = len(background.weights), predict
        self.baseline = background.weights @ self._predictions(background.values, "background")
        self.prediction = self._predictions(patients, "patients")

    def _predictions(self, values: Floats, what: str) -> Floats:
        found = np.empty((len(values), len(self.schema.outcome.risk_levels)))
        for start in range(0, len(values), BATCH // 16):
            rows = slice(start, start + BATCH // 16)
            found[rows] = self.predict(values[rows])
        if len(unknown := np.flatnonzero(~np.isfinite(found).all(axis=1))):
            raise InputError(f"The model gives no risk for row {unknown[0] + 1} of the {what}.")
        return found

    def run(
        self, solve: Callable[[Floats], Solution], quick: bool, jobs: int | None, progress: Progress
    ) -> Explanation:
        count, threads = len(self.patients), default_threads() if jobs is None else jobs
        if threads < 1:
            raise InputError(f"jobs must be at least 1, not {threads}.")
        most = min(_PATIENTS_AT_A_TIME, BATCH // self.entries) if quick else 1
        step = max(min(most, -(-count // threads)), 1)
        values, errors = np.zeros((2, *self.patients.shape, len(self.baseline)))

        def work(start: int) -> bool:
            rows = slice(start, start + step)
            solution = solve(self.patients[rows])
            values[rows], errors[rows] = solution.values, np.sqrt(solution.variances)
            return solution.exact

        exact = True
        for done, part in enumerate(in_threads(work, range(0, count, step), threads), start=1):
            exact &= part
            progress("Explaining", min(done * step, count), count)
        return Explanation(
            schema=self.schema,
            patients=self.patients,
            contributions=values,
            standard_errors=errors,
            baseline=self.baseline,
            prediction=self.prediction,
            scale=self.scale,
            exact=exact,
            background_size=self.entries,
        )


def _background_of(model: RiskModel, background: Background | None) -> Background:
    background = background or model.background
    if background is None:
        raise InputError("This model stores no background. Give one: patients to compare with.")
    return background


def _checked(schema: Schema, patients: Floats, background: Background, scale: Scale) -> Floats:
    if scale not in get_args(Scale):
        raise InputError(f"There is no scale '{scale}'. The choices are {quoted(get_args(Scale))}.")
    patients = np.array(patients, dtype=float)
    for what, values in (("patients", patients), ("background", background.values)):
        if values.ndim != 2 or values.shape[1] != len(schema.names):
            raise InputError(
                f"The {what} must be rows with one column for each of {quoted(schema.names)}; "
                f"the shape given is {values.shape}."
            )
        if len(infinite := np.argwhere(np.isinf(values))):
            row, place = infinite[0]
            raise InputError(
                f"'{schema.names[place]}' is infinite in row {row + 1} of the {what}. "
                "Correct it, or make it missing."
            )
    return patients


def _as_risks(answer: Floats, rows: int, schema: Schema) -> Floats:
    risks, outcome = np.asarray(answer, dtype=float), schema.outcome
    if outcome.binary and risks.shape in ((rows,), (rows, 1), (rows, 2)):
        risks = risks.reshape(rows, -1)[:, -1:]
    if risks.shape != (rows, len(outcome.risk_levels)):
        raise InputError(
            f"The function returned shape {risks.shape} for {rows} rows. It must give each row "
            f"one risk for each of {quoted(outcome.risk_levels)}."
        )
    if len(strange := risks[~((risks >= -1e-6) & (risks <= 1 + 1e-6))]):
        raise InputError(f"The function returned {strange[0]:g}, which is not a risk from 0 to 1.")
    return risks


def _on_scale(risks: Floats, scale: Scale) -> Floats:
    return risks if scale == "risk" else logit(np.clip(risks, RISK_FLOOR, 1 - RISK_FLOOR))
