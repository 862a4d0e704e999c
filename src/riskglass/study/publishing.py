"""Any report's files: the page, the Word file, the figures and the tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from riskglass.core.progress import Progress, silent
from riskglass.execution.workers import Workers
from riskglass.read.spreadsheet import write_csv
from riskglass.report.document import Document, Drawings, FigureFiles
from riskglass.report.figures.display import Display
from riskglass.report.page import page
from riskglass.report.word import word_file

REPORT_FILES = ("report.html", "report.docx", "results.json", "figures", "tables", "private")


def draw(
    displays: Sequence[Display], workers: Workers[Any] | None = None, progress: Progress = silent
) -> Drawings:
    """Each figure once in each format, by name."""
    done = iter(range(1, len(displays) + 1))
    progress("Drawing the figures", 0, len(displays))
    files = (workers or Workers(None)).map(
        lambda _, display: display.render("svg", "png"),
        displays,
        after_each=lambda: progress("Drawing the figures", next(done), len(displays)),
    )
    return {display.name: FigureFiles(*own) for display, own in zip(displays, files, strict=True)}


def write_figure(drawn: FigureFiles, folder: Path, name: str) -> None:
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.svg").write_bytes(drawn.svg)
    (folder / f"{name}.png").write_bytes(drawn.png)


def write_report(
    document: Document,
    folder: Path,
    workers: Workers[Any] | None = None,
    *,
    private: Sequence[Display] = (),
    progress: Progress = silent,
) -> None:
    """Fill a staged folder. `private` displays go to private/, and never into the report."""
    drawings = draw([*document.figures.values(), *private], workers, progress)
    (folder / "report.html").write_text(page(document, drawings), encoding="utf-8")
    (folder / "report.docx").write_bytes(word_file(document, drawings))
    for name in document.figures:
        write_figure(drawings[name], folder / "figures", name)
    (folder / "tables").mkdir()
    for name, frame in document.frames.items():
        write_csv(frame, folder / "tables" / f"{name}.csv")
    for display in private:
        write_figure(drawings[display.name], folder / "private", display.name)
        if display.table is not None:
            write_csv(display.table, folder / "private" / f"{display.name}.csv")
