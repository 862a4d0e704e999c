"""Finding a candidate's settings within one outer split, on a grid or with Optuna."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.seeds import seed_for
from riskglass.execution.workers import Failure
from riskglass.spec.procedure import Metric, Setting
from riskglass.training.candidates import Candidate
from riskglass.training.fitting import FitTask, run_fit
from riskglass.training.scorer import Scorer

Found = dict[str, Setting]

# A pair of numbers is a range, searched on the log scale; anything else lists the choices.
_BOOSTING: dict[str, tuple[Any, ...]] = {
    "learning_rate": (0.015, 0.15),
    "row_share": (0.4, 1.0),
    "column_share": (0.15, 1.0),
}
_HISTOGRAM = {**_BOOSTING, "l2": (0.1, 100.0), "start": ("prevalence", "linear", "spline")}
_LEAFWISE = {**_HISTOGRAM, "leaves": (2, 32), "min_leaf": (5, 80), "random_splits": (False, True)}
_FOREST = {"min_leaf": (5, 50), "column_share": (0.1, 1.0), "row_share": (0.3, 1.0)}
SPACES: dict[str, dict[str, tuple[Any, ...]]] = {
    "spline": {"knots": (4, 14), "bend": (0.1, 3.0)},
    "additive": {**_LEAFWISE, "leaves": (2, 4), "learning_rate": (0.03, 0.3)},
    "forest": _FOREST,
    "extra_trees": _FOREST,
    "gradient_boosting": {**_BOOSTING, "depth": (1, 6), "min_leaf": (5, 80)},
    "xgboost": {**_HISTOGRAM, "depth": (1, 7), "min_weight": (0.3, 20.0)},
    "lightgbm": _LEAFWISE,
    "mlp": {"width": (8, 128), "layers": (1, 2), "l2": (0.01, 10.0)},
}


@dataclass(frozen=True)
class TuneTask:
    """`fits` has the untuned candidate's fit on each inner fold of the outer split."""

    fits: tuple[FitTask, ...]
    metric: Metric


def tune(dataset: Dataset, task: TuneTask) -> Candidate | Failure:
    candidate = task.fits[0].candidate
    scorer = Scorer.of(dataset, tuple(fit.split for fit in task.fits))

    def with_settings(found: Found) -> Candidate:
        return Candidate(candidate.name, candidate.learner, {**candidate.settings, **found})

    def loss(found: Found) -> float:
        fits = [replace(fit, candidate=with_settings(found)) for fit in task.fits]
        scores = np.concatenate([run_fit(dataset, fit).scores for fit in fits], axis=1)
        return min(scorer.loss(stage, task.metric) for stage in scores)

    try:
        if candidate.grid:
            points = product(*candidate.grid.values())
            grid = [dict(zip(candidate.grid, point, strict=True)) for point in points]
            return with_settings(min(grid, key=loss))
        seed = seed_for(task.fits[0].seed, candidate.name, task.fits[0].split.key)
        return with_settings(_optimise(candidate, loss, seed))
    except Exception as error:  # noqa: BLE001 - whatever a library raises is shown as a failure
        return Failure.of(error)


def _optimise(candidate: Candidate, loss: Callable[[Found], float], seed: int) -> Found:
    import optuna

    def draw(trial: optuna.Trial, name: str, space: tuple[Any, ...]) -> Setting:
        if type(space[0]) is float:
            return trial.suggest_float(name, space[0], space[1], log=True)
        if type(space[0]) is int:
            return trial.suggest_int(name, space[0], space[1], log=True)
        choice: Any = trial.suggest_categorical(name, space)
        return choice  # type: ignore[no-any-return]

    spaces = SPACES[candidate.learner]
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=min(8, candidate.trials))
    study = optuna.create_study(sampler=sampler)
    study.optimize(
        lambda trial: loss({name: draw(trial, name, space) for name, space in spaces.items()}),
        n_trials=candidate.trials,
    )
    return study.best_params
