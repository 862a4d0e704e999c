"""Shapley values of the risk that the patient is told.

A variable's value is the average change in prediction when it is switched from a background
entry's value to the patient's, over every order of switching and every entry. That is the
interventional value; `conditional` has the other kind.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import numpy as np
from scipy.special import logit

from riskglass.core.errors import InputError, quoted
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Floats
from riskglass.core.schema import Schema
from riskglass.execution.cluster import Cluster
from riskglass.explain.conditional import ConditionalGame
from riskglass.explain.engine import Accuracy, Solution
from riskglass.explain.explanation import Explanation, Scale
from riskglass.explain.game import score_is_log_odds
from riskglass.explain.groups import Group, leaders_of
from riskglass.explain.kernel.link import RISK_FLOOR
from riskglass.explain.routing import Router
from riskglass.model.copula import Copula
from riskglass.model.marginal import averaged
from riskglass.model.riskmodel import NO_BACKGROUND, Background, RiskModel
from riskglass.model.threads import default_threads, in_threads

ORDERINGS = 512
# Far above rounding error; an outside engine may work in single precision.
_TOLERANCE, _OUTSIDE_TOLERANCE = 1e-7, 1e-4
_PATIENTS_AT_A_TIME, _PAIRS_AT_A_TIME, _ROWS_AT_A_TIME = 64, 16_384, 1024


def shapley_values(
    model: RiskModel,
    patients: Floats,
    *,
    background: Background | None = None,
    scale: Scale = "risk",
    groups: Sequence[Group] = (),
    copula: Copula | None = None,
    seed: int = 0,
    jobs: int | None = None,
    cluster: Cluster | None = None,
    progress: Progress = silent,
    orderings: int = ORDERINGS,
    exact_up_to: int | None = None,
) -> Explanation:
    """Explain `model.risk` for coded `patients` (rows, predictors), against all of `background`.

    A patient and an entry that differ in at most `exact_up_to` of the model's variables are
    compared exactly (by default 14, or 12 where a network or imputation must be run for every
    coalition). Other pairs share about `orderings` random orderings for each patient, and get
    at least eight each; four times as many halve the standard errors. A patient's values depend
    on `seed`, and not on the other patients, on `jobs` (the number of threads) or on `cluster`.

    Each of `groups` is one player, and gets one value. With a `copula` in place of the background,
    the values are conditional, and always sampled.
    """
    explainer = Explainer(
        model,
        background=background,
        scale=scale,
        groups=groups,
        copula=copula,
        seed=seed,
        orderings=orderings,
        exact_up_to=exact_up_to,
    )
    return explainer.explain(patients, jobs=jobs, cluster=cluster, progress=progress)


class Explainer:
    """`shapley_values` with the model laid out once, for a service that explains one at a time.

    Threads may share it.
    """

    def __init__(
        self,
        model: RiskModel,
        *,
        background: Background | None = None,
        scale: Scale = "risk",
        groups: Sequence[Group] = (),
        copula: Copula | None = None,
        seed: int = 0,
        orderings: int = ORDERINGS,
        exact_up_to: int | None = None,
    ) -> None:
        if scale not in (scales := get_args(Scale)):
            raise InputError(f"There is no scale '{scale}'. The choices are {quoted(scales)}.")
        self._model, self._scale, self._groups = model, scale, tuple(groups)
        leaders = leaders_of(groups, len(model.variables.names))
        accuracy, self._conditional = Accuracy(seed, orderings, exact_up_to), copula is not None
        self._router: Router | ConditionalGame
        if copula is not None:
            self._router = ConditionalGame(model, copula, self._averaged, leaders, accuracy)
            background = self._router.background
        elif (background := background or model.background) is None:
            raise InputError(NO_BACKGROUND)
        self.background, self._entries = background, len(background.weights)
        self._baseline = background.weights @ self._predictions(background.values, "background")
        self._stand_in = background.values[0]
        self._tolerance = _TOLERANCE if model.portable else _OUTSIDE_TOLERANCE
        if copula is None:
            self._router = Router(model, background, scale, leaders, accuracy)
        self._anew = partial(
            Explainer,
            model,
            background=background,
            scale=scale,
            groups=groups,
            copula=copula,
            seed=seed,
            orderings=orderings,
            exact_up_to=exact_up_to,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker is sent the model, and lays it out for itself."""
        return self._anew, ()

    def explain(
        self,
        patients: Floats,
        *,
        jobs: int | None = None,
        cluster: Cluster | None = None,
        progress: Progress = silent,
    ) -> Explanation:
        solvers = _Threads(self._router.solve, jobs) if cluster is None else _Remote(cluster, self)
        patients = np.array(patients, dtype=float)
        if not self._model.imputes:
            return self._where_defined(patients, solvers, progress).by_group(self._groups)
        explanation = self._solved(patients, solvers, progress)
        if not explanation.additivity_error <= self._tolerance:
            raise ArithmeticError(
                f"The contributions miss the prediction by {explanation.additivity_error:.3g}. "
                "This is a fault in riskglass; please report it."
            )
        return explanation.by_group(self._groups)

    def _where_defined(
        self, patients: Floats, solvers: "_Threads | _Remote", progress: Progress
    ) -> Explanation:
        """A row that gets no risk from a published equation gets no contributions either."""
        _check_rows(patients, self._model.variables, "patients")
        defined = self._model.gives_risk(patients)
        found = self._solved(
            np.where(defined[:, None], patients, self._stand_in), solvers, progress
        )
        if not found.additivity_error <= self._tolerance:
            raise InputError(
                "The equation cannot be explained: a term has no value, as the log of a negative "
                "number has none, when one patient's values are mixed with another's."
            )
        for array in (found.contributions, found.standard_errors, found.prediction):
            array[~defined] = np.nan
        return replace(found, patients=patients)

    def affordable_patients(self, seconds: float = 8.0) -> int:
        """How many patients take about `seconds` of one core to explain; at least one.

        The work is counted, never timed, so the answer is the same on every machine and run.
        """
        return max(int(seconds / self._router.seconds_per_patient()), 1)

    def _predict(self, values: Floats) -> Floats:
        model = self._model
        if self._scale == "risk":
            return model.risk(values)
        if score_is_log_odds(model):
            return model.calibrator.intercept + model.calibrator.slope * model.score(values)
        return np.asarray(logit(np.clip(model.risk(values), RISK_FLOOR, 1 - RISK_FLOOR)))

    def _averaged(self, values: Floats) -> Floats:
        return averaged(self._predict, values, self._model.marginal)

    def _predictions(self, values: Floats, what: str) -> Floats:
        _check_rows(values, self._model.variables, what)
        found = np.empty((len(values), len(self._model.variables.outcome.risk_levels)))
        for start in range(0, len(values), _ROWS_AT_A_TIME):
            rows = slice(start, start + _ROWS_AT_A_TIME)
            found[rows] = self._averaged(values[rows].copy())
        if len(unknown := np.flatnonzero(~np.isfinite(found).all(axis=1))):
            raise InputError(f"The model gives no risk for row {unknown[0] + 1} of the {what}.")
        return found

    def _solved(
        self, patients: Floats, solvers: "_Threads | _Remote", progress: Progress
    ) -> Explanation:
        """Share the patients among the solvers, many at a time if the kernel does it all."""
        prediction = self._predictions(patients, "patients")
        count, quick = len(patients), self._router.compiled
        most = min(_PATIENTS_AT_A_TIME, _PAIRS_AT_A_TIME // self._entries) if quick else 1
        step = max(min(most, -(-count // solvers.count)), 1)
        values, errors = np.zeros((2, *patients.shape, len(self._baseline)))
        blocks = [patients[start : start + step] for start in range(0, count, step)]
        exact, done = True, 0
        for place, solution in solvers(blocks):
            rows = slice(place * step, (place + 1) * step)
            values[rows], errors[rows] = solution.values, np.sqrt(solution.variances)
            exact, done = exact and solution.exact, done + len(solution.values)
            progress("Explaining", done, count)
        return Explanation(
            schema=self._model.variables,
            patients=patients,
            contributions=values,
            standard_errors=errors,
            baseline=self._baseline,
            prediction=prediction,
            scale=self._scale,
            exact=exact,
            background_size=self._entries,
            conditional=self._conditional,
        )


def affordable_patients(
    model: RiskModel, *, background: Background | None = None, seconds: float = 8.0
) -> int:
    """How many patients `shapley_values` explains in about `seconds`; see `Explainer`."""
    return Explainer(model, background=background).affordable_patients(seconds)


class _Threads:
    """Solves blocks of patients, `count` at a time, and gives each block's place and solution."""

    def __init__(self, solve: Callable[[Floats], Solution], jobs: int | None) -> None:
        self._solve, self.count = solve, default_threads() if jobs is None else jobs
        if self.count < 1:
            raise InputError(f"jobs must be at least 1, not {self.count}.")

    def __call__(self, blocks: Sequence[Floats]) -> Iterator[tuple[int, Solution]]:
        return enumerate(in_threads(self._solve, blocks, self.count))


class _Remote:
    """As `_Threads`, on a cluster."""

    def __init__(self, cluster: Cluster, explainer: Explainer) -> None:
        self._cluster, self._explainer, self.count = cluster, explainer, cluster.size

    def __call__(self, blocks: Sequence[Floats]) -> Iterator[tuple[int, Solution]]:
        return self._cluster.run(_solve, self._explainer, blocks)


def _solve(explainer: Explainer, patients: Floats) -> Solution:
    return explainer._router.solve(patients)


def _check_rows(values: Floats, schema: Schema, what: str) -> None:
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
