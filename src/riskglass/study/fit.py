"""The main job: a patient table in, a validated and explained risk model out."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from riskglass.core.errors import InputError
from riskglass.core.progress import Progress, silent
from riskglass.execution.workers import default_jobs, started_ahead
from riskglass.spec.keywords import StudyKeywords, spelled_out
from riskglass.spec.procedure import Effort

if TYPE_CHECKING:
    from riskglass.read.sources import Source
    from riskglass.study.run import Run


@spelled_out
def fit(
    data: "Source",
    outcome: str | None = None,
    *,
    out: str | Path | None = None,
    effort: Effort | None = None,
    learners: Sequence[str] | None = None,
    time_budget: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **settings: Unpack[StudyKeywords],
) -> "Run":
    """Fit, validate and explain a risk model.

    Each key of study.toml is a keyword, and each section a dict. `data` may be a study.toml.

    Parameters
    ----------
    outcome : str
        The column to predict.
    effort : "quick", "standard" or "thorough"
        How widely to search.
    learners : list of str
        The kinds of model to try.
    time_budget : float
        Seconds for the whole run.

    Returns
    -------
    Run
        The model and its validation.

    Examples
    --------
    >>> import riskglass
    >>> run = riskglass.fit(
    ...     "patients.csv",
    ...     "raised_hba1c",
    ...     predictors=["age", "waist"],
    ...     effort="quick",
    ...     learners=["logistic"],
    ...     jobs=1,
    ... )
    >>> model, patient = run.model, {"age": 60, "waist": 104}
    """
    started = time.monotonic()
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be 1 or more, not {jobs}.")
    search = {"effort": effort, "learners": learners, "time_budget": time_budget}
    event = settings.get("event")
    given = {
        **settings,
        "outcome": outcome,
        "event": str(event) if isinstance(event, bool | np.generic) else event,
        "search": dict(settings.get("search") or {})
        | {key: value for key, value in search.items() if value is not None},
    }
    here = 1 if scheduler else jobs or default_jobs()
    # The libraries take seconds to import, so the workers do so at the same time as this process.
    with started_ahead(here, "riskglass.training.trainer") as waiting:
        from riskglass.study.stages import fit_plan, source_and_plan

        source, plan = source_and_plan(data, given)
        return fit_plan(
            source, plan, out=out, jobs=jobs, scheduler=scheduler, overwrite=overwrite,
            progress=progress, started=started, waiting=waiting,
        )  # fmt: skip
