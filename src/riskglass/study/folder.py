"""The run folder."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from riskglass.bundle.modelfile import read_model, write_model
from riskglass.core.cohort import Sample
from riskglass.core.files import refuse_if_taken, staged
from riskglass.core.progress import Progress, silent
from riskglass.figures.interpretation import displays
from riskglass.report.development import development_report
from riskglass.report.document import Section
from riskglass.report.results import results_json
from riskglass.search.workers import Workers
from riskglass.study.interpretation import interpret
from riskglass.study.model import MODEL_FILE
from riskglass.study.planfile import plan_text
from riskglass.study.private import write_private
from riskglass.study.publishing import REPORT_FILES, write_report
from riskglass.study.run import Run

RUN_FOLDER = (*REPORT_FILES, "calculator.html", MODEL_FILE, "study.toml")


def require_free(folder: Path, *, overwrite: bool) -> None:
    """Refuse at once what would be refused after the fit."""
    refuse_if_taken(folder, overwrite=overwrite, holds=RUN_FOLDER)


def write_run(
    run: Run,
    folder: Path,
    workers: Workers[Sample],
    *,
    overwrite: bool,
    progress: Progress = silent,
    extra: Sequence[Section] = (),
) -> None:
    """`extra` sections join the report, with their figures and tables."""
    progress("Analysing the results", 0, 1)
    interpretation = interpret(run, workers)
    document = development_report(run.results, interpretation, extra=extra)
    private = [display for display in displays(interpretation) if display.private]
    results = results_json(run.results, run.verdict, extra={"explained": interpretation.summary()})
    progress("Analysing the results", 1, 1)
    with staged(folder, overwrite=overwrite, holds=RUN_FOLDER) as draft:
        draft.mkdir()
        _write_checked_model(run, draft / MODEL_FILE)
        (draft / "study.toml").write_text(_replay(run, folder), encoding="utf-8")
        (draft / "results.json").write_bytes(results)
        write_report(document, draft, workers, private=private, progress=progress)
        write_private(run.cohort, run.development.held_out, draft)


def _write_checked_model(run: Run, path: Path) -> None:
    write_model(run.risk_model, run.card, path)
    reloaded, _ = read_model(path, trust=True)
    values = run.cohort.sample.values[:10_000]
    if not np.array_equal(reloaded.risk(values), run.risk_model.risk(values)):
        raise RuntimeError(
            "The saved model does not predict as the fitted one. Please report this."
        )


def _replay(run: Run, folder: Path) -> str:
    """The settings, with the data's path seen from the run folder so that both can be moved."""
    data = run.plan.data
    if data is None:
        return (
            f'# Fitted from a DataFrame. Add data = "FILE" to fit it again.\n{plan_text(run.plan)}'
        )
    source, folder = Path(data).resolve(), folder.resolve()
    near = source.anchor == folder.anchor and source.parts[1] == folder.parts[1]
    seen = Path(os.path.relpath(source, folder)) if near else source
    return plan_text(run.plan.model_copy(update={"data": seen.as_posix()}))
