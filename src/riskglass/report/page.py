"""A document as one web page that needs no script, no network and no other file."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from html import escape
from itertools import groupby
from pathlib import Path

from jinja2 import Environment

from riskglass.core.progress import Progress, silent
from riskglass.core.templating import templates_of
from riskglass.execution.workers import Workers
from riskglass.report.document import Block, Document, Drawings, FigureFiles
from riskglass.report.figures.display import NARROW, Display, xml_safe


@cache
def _templates() -> Environment:
    environment = templates_of("riskglass.report")
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "base64": lambda file: b64encode(file).decode(),
        "runs": _runs,
    }
    return environment


def _runs(blocks: Sequence[Block]) -> list[tuple[bool, list[Block]]]:
    """Neighbouring blocks, and whether they are figures narrow enough to stand side by side."""
    runs = groupby(blocks, lambda block: isinstance(block, Display) and block.size[0] <= NARROW)
    return [(narrow, list(run)) for narrow, run in runs]


def page(document: Document, drawings: Drawings, *, framed: bool = False) -> str:
    """`drawings` has every figure of the document, by name."""
    template = _templates().get_template("report.html")
    return xml_safe(template.render(document=document, drawings=drawings, framed=framed))


def notebook_html(document: Document) -> str:
    """The page in a frame, so that its style and the notebook's leave each other alone."""
    inner = escape(page(document, draw(list(document.figures.values())), framed=True))
    return f'<iframe title="Report" style="width:100%;height:46rem;border:0" srcdoc="{inner}"></iframe>'  # noqa: E501


def draw(
    displays: Sequence[Display], workers: Workers | None = None, progress: Progress = silent
) -> Drawings:
    """Each figure once in each format, by name."""
    done = iter(range(1, len(displays) + 1))
    progress("Drawing the figures", 0, len(displays))
    files = (workers or Workers()).map(
        lambda _, display: display.render("svg", "png"),
        None,
        displays,
        after_each=lambda: progress("Drawing the figures", next(done), len(displays)),
    )
    return {display.name: FigureFiles(*own) for display, own in zip(displays, files, strict=True)}


def write_figure(drawn: FigureFiles, folder: Path, name: str) -> None:
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.svg").write_bytes(drawn.svg)
    (folder / f"{name}.png").write_bytes(drawn.png)
