"""A file of patients in, a folder of explanations out. All of it is about single patients.

Every row is explained and written a batch at a time.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from riskglass.cohort.new.carried import beside
from riskglass.core.files import refuse_if_taken, refuse_to_replace, staged
from riskglass.core.findings import Finding
from riskglass.core.progress import Progress, silent
from riskglass.execution.cluster import connected
from riskglass.explain.file import (
    ExplainedFile,
    ExplainedRows,
    FileExplainer,
    Request,
    without_unknown,
)
from riskglass.explain.whatif import WhatIfQuery
from riskglass.model.riskmodel import Background
from riskglass.read.spreadsheet import csv_writer, write_csv
from riskglass.report.explanations import write_page
from riskglass.study.model import Model, about_the_background

PAGE = "explanations.html"
_ERRORS = "shap_standard_errors.csv"
FOLDER = (
    PAGE, "shap.csv", _ERRORS, "sentences.csv", "what_if.csv", "lime.csv", "method.json", "figures",
)  # fmt: skip


def write_explanations(
    model: Model, request: Request, out: Path, *, overwrite: bool, progress: Progress = silent
) -> ExplainedFile:
    """Whatever can be refused is refused before the long work."""
    model.require_risks()
    refuse_if_taken(out, overwrite=overwrite, holds=FOLDER)
    refuse_to_replace([request.data, request.background], out)
    engines = [engine.name for engine in model.risk_model.engines]
    patients = model.stream(
        request.data, keep=request.keep, map=request.map, reading=request.reading, progress=progress
    )
    background, notes = _background(model, request)
    work = FileExplainer(model, request, patients, background, progress)
    with (
        connected(request.scheduler, learners=engines, progress=progress) as work.cluster,
        staged(out, overwrite=overwrite, holds=FOLDER) as draft,
    ):
        draft.mkdir()
        with _appending(draft) as append:
            explained = work.run(lambda rows: append(_tables(rows, request, work.question)), notes)
        if explained.totals.exact:
            (draft / _ERRORS).unlink()
        write_csv(_lime_table(explained), draft / "lime.csv")
        (draft / "method.json").write_text(json.dumps(explained.method(), indent=2) + "\n")
        write_page(model, explained, draft / PAGE, progress)
    return explained


@contextmanager
def _appending(folder: Path) -> Iterator[Callable[[Mapping[str, pd.DataFrame]], None]]:
    with ExitStack() as stack:
        writers = {}

        def append(tables: Mapping[str, pd.DataFrame]) -> None:
            for name, table in tables.items():
                if name not in writers:
                    writers[name] = stack.enter_context(csv_writer(folder / name))
                writers[name](table)

        yield append


def _background(model: Model, request: Request) -> tuple[Background, tuple[Finding, ...]]:
    if not request.background:
        return model.stored_background, ()
    with about_the_background():
        others = model.stream(
            request.background, map=request.background_map, reading=request.reading, cohort=True
        )
        background = model.risk_model.background_from(others.values())
    return background, tuple(
        finding.model_copy(update={"message": f"In the background: {finding.message}"})
        for finding in others.findings
    )


def _tables(
    rows: ExplainedRows, request: Request, question: WhatIfQuery | None
) -> dict[str, pd.DataFrame]:
    explanation = without_unknown(rows.explanation)
    errors = replace(explanation, contributions=explanation.standard_errors).frame(request.level)
    # A patient has a row for each level of a multiclass outcome.
    named = rows.named.iloc[np.arange(len(rows.named)).repeat(len(errors) // len(rows.named))]
    tables = {
        "shap.csv": beside(named, explanation.frame(request.level)),
        _ERRORS: beside(named, errors.iloc[:, :-1].drop(columns="baseline")),
    }
    words = {"explanation": [" ".join(own) for own in rows.sentences]}
    if question:
        words["what_if"] = [answer.sentence for answer in rows.what_ifs]
        tables["what_if.csv"] = beside(rows.who, question.frame(rows.what_ifs))
    words["flags"] = list(rows.flags)
    tables["sentences.csv"] = beside(rows.who, pd.DataFrame(words))
    return tables


def _lime_table(explained: ExplainedFile) -> pd.DataFrame:
    rules, level = explained.lime.frame(), explained.request.level
    rules = rules if level is None else rules[rules["level"] == level]
    return beside(explained.chosen.who.iloc[rules.index], rules)
