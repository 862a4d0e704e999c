"""The one writer of folders that are made to be shared. It is handed all that they hold."""

import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskglass.calculator.files import CLINIC_FILES, clinic_files
from riskglass.core.cohort import Cohort
from riskglass.core.files import staged
from riskglass.core.findings import Finding
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Floats, Record
from riskglass.execution.workers import Workers
from riskglass.model.file import read_model, write_model
from riskglass.model.saved import MODEL_FILE, SavedModel
from riskglass.read.spreadsheet import write_csv
from riskglass.report.disclosure import refuse_identifiers_in
from riskglass.report.document import Document, Drawings, Verdict
from riskglass.report.figures.display import Display
from riskglass.report.page import draw, notebook_html, page, write_figure
from riskglass.report.private import PRIVATE_README
from riskglass.report.word import word_file
from riskglass.spec.plan import Plan
from riskglass.study.results import ReadableResults

REPORT_FILES = ("report.html", "report.docx", "results.json", "figures", "tables")
VALIDATION_FOLDER = (*REPORT_FILES, "private", *CLINIC_FILES, MODEL_FILE)
RUN_FOLDER = (*VALIDATION_FOLDER, "study.toml", "equation", "points")


class Evaluated(ABC):
    """What has a results.json. `evaluation` is the typed record behind it."""

    evaluation: Record

    @abstractmethod
    def _results_json(self) -> bytes: ...

    @cached_property
    def _parsed_results(self) -> dict[str, Any]:
        return dict(json.loads(self._results_json()))

    @property
    def results(self) -> ReadableResults:
        """The keys and values of `results.json`."""
        return ReadableResults(self.evaluation, lambda: self._parsed_results)


class Reported(Evaluated):
    @property
    @abstractmethod
    def findings(self) -> tuple[Finding, ...]:
        """Warnings and notes, the gravest first."""

    @property
    @abstractmethod
    def verdict(self) -> Verdict:
        """The report's opening, in plain words."""

    @property
    @abstractmethod
    def report(self) -> Document:
        """The whole report."""

    @property
    def figures(self) -> dict[str, Display]:
        """Figures by name, such as "roc"."""
        return self.report.figures

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """DataFrames by name, such as "table1"."""
        return self.report.frames

    def _repr_html_(self) -> str:
        return notebook_html(self.report)


@dataclass(frozen=True, kw_only=True)
class FolderContents:
    """`holds` names all that such a folder may have at its top, and so all that may be replaced.

    `models` go, each with its calculator, into the subfolder of that name, or "." for the top.
    `files` are further ones by name: text, or a file to copy. No shared file may hold an
    identifier of `cohort`; `plan` has the words that are in them anyway.
    """

    holds: Sequence[str]
    report: Document
    results: bytes
    cohort: Cohort
    plan: Plan
    models: Mapping[str, SavedModel] = field(default_factory=dict)
    files: Mapping[str, str | Path] = field(default_factory=dict)
    private_tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    private_figures: Sequence[Display] = ()


def write_folder(
    contents: FolderContents,
    folder: Path,
    *,
    overwrite: bool,
    workers: Workers | None = None,
    progress: Progress = silent,
) -> None:
    """All of the folder or none of it. The `workers` draw the figures."""
    report = contents.report
    drawings = draw([*report.figures.values(), *contents.private_figures], workers, progress)
    with staged(folder, overwrite=overwrite, holds=contents.holds) as draft:
        draft.mkdir()
        (draft / "results.json").write_bytes(contents.results)
        _write_report(report, drawings, draft)
        for name, model in contents.models.items():
            _write_model(model, contents.cohort.dataset.values[:10_000], draft / name)
        if "private" in contents.holds:
            _write_private(contents, drawings, draft / "private")
        for name, content in contents.files.items():
            if isinstance(content, Path):
                shutil.copyfile(content, draft / name)
            else:
                (draft / name).write_text(content, encoding="utf-8")
        refuse_identifiers_in(draft, contents.cohort, contents.plan)


def _write_report(report: Document, drawings: Drawings, folder: Path) -> None:
    (folder / "report.html").write_text(page(report, drawings), encoding="utf-8")
    (folder / "report.docx").write_bytes(word_file(report, drawings))
    for name in report.figures:
        write_figure(drawings[name], folder / "figures", name)
    (folder / "tables").mkdir()
    for name, frame in report.frames.items():
        write_csv(frame, folder / "tables" / f"{name}.csv")


def _write_model(model: SavedModel, values: Floats, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    write_model(model.risk_model, model.card, folder / MODEL_FILE)
    reloaded, _ = read_model(folder / MODEL_FILE, trust=True)
    if not np.array_equal(reloaded.risk(values), model.risk_model.risk(values), equal_nan=True):
        raise RuntimeError(
            "The saved model does not predict as the fitted one. Please report this."
        )
    for name, content in clinic_files(model).items():
        (folder / name).write_bytes(content)


def _write_private(contents: FolderContents, drawings: Drawings, folder: Path) -> None:
    """Only its owner may open it."""
    folder.mkdir()
    folder.chmod(0o700)
    (folder / "README.txt").write_text(PRIVATE_README, encoding="utf-8")
    for name, frame in contents.private_tables.items():
        write_csv(frame, folder / f"{name}.csv")
    for display in contents.private_figures:
        write_figure(drawings[display.name], folder, display.name)
        if display.table is not None:
            write_csv(display.table, folder / f"{display.name}.csv")
