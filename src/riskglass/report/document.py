"""A report with no format yet. All text is plain text: each renderer escapes it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Literal

import pandas as pd

from riskglass.core.findings import Finding
from riskglass.core.records import Estimate, Record
from riskglass.report.figures.display import Display


@dataclass(frozen=True)
class Paragraph:
    """`lead` is set in bold before the text. A "manuscript" paragraph is meant to be copied."""

    text: str
    style: Literal["body", "caution", "manuscript", "formula"] = "body"
    lead: str = ""


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Findings:
    items: Sequence[Finding]


@dataclass(frozen=True)
class CrossReference:
    """A cell that leads to the section with the name `target`."""

    text: str
    target: str


@dataclass(frozen=True)
class Value:
    """A cell with a number: `text` is printed, and `exact` goes to the CSV file."""

    text: str
    exact: Estimate | float | str


Cell = str | CrossReference | Value


@dataclass(frozen=True)
class Row:
    """A "heading" row has one cell, and names the rows that follow it."""

    cells: Sequence[Cell]
    style: Literal["plain", "heading", "indented", "strong"] = "plain"

    @property
    def texts(self) -> list[str]:
        return [cell if isinstance(cell, str) else cell.text for cell in self.cells]


@dataclass(frozen=True)
class ReportTable:
    """`name` is the CSV file's stem. Columns hold numbers, except those listed in `prose`."""

    name: str
    title: str
    header: Sequence[str]
    rows: Sequence[Row]
    notes: Sequence[str] = ()
    prose: Sequence[int] = (0,)

    @property
    def headings(self) -> list[str]:
        """The header for print, where "(95% CI)" and "(n = 12)" never break across lines."""
        return [
            title.replace("95% CI", "95%\xa0CI")
            .replace("(n = ", "(n\xa0=\xa0")
            .replace("P value", "P\xa0value")
            for title in self.header
        ]

    @property
    def frame(self) -> pd.DataFrame:
        """Unrounded, with an interval's limits in columns of their own and headings as `Group`."""
        records, group = [], None
        for row in self.rows:
            if row.style == "heading":
                group = row.texts[0]
                continue
            record: dict[tuple[int, int, str], object] = {}
            for place, (title, cell) in enumerate(zip(self.header, row.cells, strict=True)):
                title = title.removesuffix(" (95% CI)")
                exact = cell.exact if isinstance(cell, Value) else row.texts[place]
                if isinstance(exact, Estimate):
                    record[place, 1, f"{title}, low"] = exact.low
                    record[place, 2, f"{title}, high"] = exact.high
                    exact = exact.estimate
                record[place, 0, title] = None if exact == "" else exact
            records.append(record if group is None else {(-1, 0, "Group"): group, **record})
        keys = sorted({key for record in records for key in record})
        cells = [[record.get(key) for key in keys] for record in records]
        return pd.DataFrame(cells, columns=[title for *_, title in keys])


Block = Paragraph | Heading | Bullets | Findings | ReportTable | Display


@dataclass(frozen=True)
class Section:
    """`name` is the anchor that links lead to."""

    name: str
    title: str
    blocks: Sequence[Block]


class KeyFigure(Record):
    label: str
    value: str
    interval: str
    remark: str = ""

    @property
    def detail(self) -> str:
        return "; ".join(filter(None, (self.interval, self.remark)))


class VerdictPoint(Record):
    question: str
    text: str


class Verdict(Record):
    """What opens a report. `tone` colours it, and `auroc` is drawn on a scale if given."""

    tone: Literal["good", "caution", "bad"]
    headline: str
    answers: tuple[VerdictPoint, ...]
    worries: tuple[str, ...] = ()
    figures: tuple[KeyFigure, ...] = ()
    auroc: Estimate | None = None

    def __str__(self) -> str:
        lines = [self.headline, *(f"{each.question} {each.text}" for each in self.answers)]
        return "\n".join([*lines, *(f"- {worry}" for worry in self.worries)])

    def _repr_html_(self) -> str:
        answers = "".join(
            f"<p><b>{escape(each.question)}</b> {escape(each.text)}</p>" for each in self.answers
        )
        worries = "".join(f"<li>{escape(worry)}</li>" for worry in self.worries)
        return f"<h3>{escape(self.headline)}</h3>{answers}<ul>{worries}</ul>"


@dataclass(frozen=True)
class FigureFiles:
    """A figure's files."""

    svg: bytes
    png: bytes


Drawings = Mapping[str, FigureFiles]


@dataclass(frozen=True)
class Document:
    """`kind` stands above the title, and `facts` (label to text) below it.

    Only a `private` document, which is not for sharing, may show single patients.
    """

    kind: str
    title: str
    facts: Mapping[str, str]
    verdict: Verdict | None
    sections: Sequence[Section]
    footer: str = ""
    private: bool = False

    def __post_init__(self) -> None:
        private = [each.name for each in self.figures.values() if each.private]
        if private and not self.private:
            raise ValueError(f"a report may not show single patients, as {private[0]} does")
        for kind in (ReportTable, Display):
            names = [block.name for block in self._blocks() if isinstance(block, kind)]
            if len(set(names)) < len(names):
                raise ValueError(f"each {kind.__name__} in a report needs a name of its own")

    def _blocks(self) -> Iterator[Block]:
        return (block for section in self.sections for block in section.blocks)

    @property
    def figures(self) -> dict[str, Display]:
        return {block.name: block for block in self._blocks() if isinstance(block, Display)}

    @property
    def tables(self) -> dict[str, ReportTable]:
        return {block.name: block for block in self._blocks() if isinstance(block, ReportTable)}

    @property
    def frames(self) -> dict[str, pd.DataFrame]:
        """Every table, and as figure_NAME the numbers behind each figure."""
        drawn = {f"figure_{n}": f.table for n, f in self.figures.items() if f.table is not None}
        return {name: table.frame for name, table in self.tables.items()} | drawn

    def label(self, block: ReportTable | Display) -> str:
        """Such as "Figure 3"."""
        if isinstance(block, ReportTable):
            return f"Table {list(self.tables).index(block.name) + 1}"
        return f"Figure {list(self.figures).index(block.name) + 1}"
