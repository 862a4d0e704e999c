"""A document as one web page that needs no script, no network and no other file."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from html import escape
from itertools import groupby

from jinja2 import Environment

from riskglass.core.templating import templates_of
from riskglass.report.document import Block, Document, Drawings, Verdict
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


def notebook_html(document: Document, drawings: Drawings) -> str:
    """The page in a frame, so that its style and the notebook's leave each other alone."""
    inner = escape(page(document, drawings, framed=True))
    return f'<iframe title="Report" style="width:100%;height:46rem;border:0" srcdoc="{inner}"></iframe>'  # noqa: E501


def verdict_html(verdict: Verdict) -> str:
    answers = "".join(
        f"<p><b>{escape(each.question)}</b> {escape(each.text)}</p>" for each in verdict.answers
    )
    worries = "".join(f"<li>{escape(worry)}</li>" for worry in verdict.worries)
    return f"<h3>{escape(verdict.headline)}</h3>{answers}<ul>{worries}</ul>"
