"""The run folder."""

import os
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from riskglass.calculator.page import calculator_page
from riskglass.core.cohort import Cohort, Dataset
from riskglass.core.files import refuse_if_taken, staged
from riskglass.core.progress import Progress, silent
from riskglass.evaluation.results import results_json
from riskglass.execution.workers import Workers
from riskglass.model.file import read_model, write_model
from riskglass.read.spreadsheet import write_csv
from riskglass.report.development import development_report
from riskglass.report.document import Section
from riskglass.report.figures.interpretation import displays
from riskglass.spec.file import plan_text
from riskglass.spec.plan import Plan
from riskglass.study.disclosure import refuse_identifiers, refuse_identifiers_in
from riskglass.study.interpretation import interpret
from riskglass.study.model import MODEL_FILE
from riskglass.study.private import write_private
from riskglass.study.publishing import REPORT_FILES, write_report
from riskglass.study.run import Run

RUN_FOLDER = (*REPORT_FILES, "calculator.html", MODEL_FILE, "study.toml")


def require_free(folder: Path, *, overwrite: bool) -> None:
    """Refuse at once what would be refused after the fit."""
    refuse_if_taken(folder, overwrite=overwrite, holds=RUN_FOLDER)


def require_shareable(cohort: Cohort, plan: Plan) -> None:
    """Refuse before the fit an identifier that is already in the settings or the levels."""
    files = {"study.toml": plan_text(plan), "model.json": cohort.schema.model_dump_json()}
    refuse_identifiers({name: text.encode() for name, text in files.items()}, cohort, plan)


def write_run(
    run: Run,
    folder: Path,
    workers: Workers[Dataset],
    *,
    overwrite: bool,
    progress: Progress = silent,
    extra: Sequence[Section] = (),
    keep_data: bool = False,
) -> None:
    """`extra` sections join the report. With `keep_data`, the tables are copied into private/."""
    addenda = run.addenda.values()
    extra = [*(addendum.section for addendum in addenda), *extra]
    progress("Analysing the results", 0, 1)
    interpretation = interpret(run, workers)
    document = development_report(run.results, interpretation, extra=extra)
    private = [display for display in displays(interpretation) if display.private]
    private += [display for addendum in addenda for display in addendum.private_figures]
    more = {name: addendum.results for name, addendum in run.addenda.items()}
    more["explained"] = interpretation.summary()
    results = results_json(run.results, run.verdict, extra=more)
    progress("Analysing the results", 1, 1)
    with staged(folder, overwrite=overwrite, holds=RUN_FOLDER) as draft:
        draft.mkdir()
        _write_checked_model(run, draft / MODEL_FILE)
        (draft / "calculator.html").write_bytes(calculator_page(run.risk_model, run.card).encode())
        (draft / "results.json").write_bytes(results)
        write_report(document, draft, workers.nearby(), private=private, progress=progress)
        write_private(run.cohort, run.development.held_out, draft)
        for name, frame in (pair for each in addenda for pair in each.private_tables.items()):
            write_csv(frame, draft / "private" / f"{name}.csv")
        place = partial(_kept_in, draft) if keep_data else partial(_seen_from, folder)
        (draft / "study.toml").write_text(_replay(run.plan, place), encoding="utf-8")
        refuse_identifiers_in(draft, run.cohort, run.plan)


def _write_checked_model(run: Run, path: Path) -> None:
    write_model(run.risk_model, run.card, path)
    reloaded, _ = read_model(path, trust=True)
    values = run.cohort.dataset.values[:10_000]
    if not np.array_equal(reloaded.risk(values), run.risk_model.risk(values)):
        raise RuntimeError(
            "The saved model does not predict as the fitted one. Please report this."
        )


def _replay(plan: Plan, place: Callable[[str], str]) -> str:
    """The settings, with each table's path as `place` gives it."""
    variants = [v.model_copy(update={"data": v.data and place(v.data)}) for v in plan.variants]
    moved = {"data": plan.data and place(plan.data), "variants": tuple(variants)}
    advice = '# Fitted from a DataFrame. Add data = "FILE" to fit it again.\n'
    return advice * (plan.data is None) + plan_text(plan.model_copy(update=moved))


def _seen_from(folder: Path, data: str) -> str:
    """The path from the run folder, so that both can be moved."""
    source, folder = Path(data).resolve(), folder.resolve()
    near = source.anchor == folder.anchor and source.parts[1] == folder.parts[1]
    return (Path(os.path.relpath(source, folder)) if near else source).as_posix()


def _kept_in(folder: Path, data: str) -> str:
    kept = f"private/{Path(data).name}"
    shutil.copyfile(data, folder / kept)
    return kept
