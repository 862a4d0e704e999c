"""What is missing: a table, a figure and the amounts in words.

All three repeat Table 1's counts, so they hide the same small cells and reveal nothing more.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from riskglass.core.summary import VariableSummary
from riskglass.core.wording import counted, listed, percent
from riskglass.evaluation.characteristics import Characteristic, with_share
from riskglass.evaluation.results import Results
from riskglass.report.document import Block, Heading, Paragraph, ReportTable, Row
from riskglass.report.figures.display import PALETTE, WIDE, Display, level_colour
from riskglass.report.figures.labels import fitted

_MOST_NAMED, _MOST_DRAWN = 10, 25
_MARKERS = "osD^vPX*"
_BAR = "#C9CCD1"


def with_gaps(results: Results) -> list[Characteristic]:
    """The predictors that have missing values, the emptiest first."""
    titles, described = results.title_of, results.characteristics.variables
    found = [each for each in described if each.name in titles and each.columns[0].missing.high]
    return sorted(found, key=lambda each: -each.columns[0].missing_share)


def incomplete_share(results: Results) -> float:
    """The share of rows that lack a predictor, to within two rows."""
    share = min(results.flow.incomplete.middle / results.flow.rows_used, 1)
    # The flow does not count a predictor that is empty throughout.
    return max([share, *(each.columns[0].missing_share for each in with_gaps(results))])


def _amount(summary: VariableSummary) -> str:
    return with_share(summary.missing, summary.denominator())


def amounts(results: Results) -> Iterator[str]:
    """Sentences for a paper's Results."""
    gaps, titles = with_gaps(results), results.title_of
    if not gaps:
        return
    yield f"About {percent(incomplete_share(results))} of rows lacked at least one predictor."
    named = [f"{titles[each.name]} in {_amount(each.columns[0])}" for each in gaps[:_MOST_NAMED]]
    if rest := gaps[_MOST_NAMED:]:
        named.append(f"{counted(len(rest), 'other predictor')} in as many rows or fewer")
    yield f"Of {counted(results.flow.rows_used, 'row')}, values were missing for {listed(named)}."
    if complete := len(titles) - len(gaps):
        others = "predictor" if complete == 1 else counted(complete, "predictor")
        yield f"The other {others} had no missing value."


def _drawn_share(summary: VariableSummary) -> float:
    """NaN where the table gives no percentage."""
    count = summary.missing
    return summary.missing_share if count.exact or count.narrow else np.nan


def _figure(gaps: Sequence[Characteristic], names: list[str], groups: Sequence[str]) -> Display:
    shares = np.array([[*map(_drawn_share, each.columns[: len(groups)])] for each in gaps])
    lines, marked = np.arange(len(gaps)), groups[1:] if len(groups) <= len(PALETTE) + 1 else ()

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.barh(lines, np.nan_to_num(shares[:, 0]), 0.6, color=_BAR, label=groups[0])
        for turn, group in enumerate(marked):
            axes.plot(
                shares[:, turn + 1], lines, _MARKERS[turn], color=level_colour(turn),
                markersize=5, markerfacecolor="none", clip_on=False,
                label=fitted(group, 2.2, 1, size=8),
            )  # fmt: skip
        for line, each in enumerate(gaps):
            axes.annotate(
                _amount(each.columns[0]), (1, line), (8, 0), axes.get_yaxis_transform(),
                "offset points", va="center",
            )  # fmt: skip
        axes.set_yticks(lines, [fitted(name, 2.6, 1, size=9) for name in names])
        widest = min(1.1 * np.nanmax(shares, initial=0.01), 1)
        axes.set(xlim=(0, widest), ylim=(len(gaps) - 0.4, -0.6), xlabel="Rows with no value")
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
        axes.locator_params(axis="x", nbins=6, steps=[1, 2, 5, 10])
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="x")
        if marked:
            figure.legend(loc="outside lower center", ncols=3)

    caption = "Shares that would reveal fewer than five patients are not drawn."
    if marked:
        caption = (
            "Where the marks lie far apart, being missing is associated with the outcome, and the "
            f"model may do worse where values go missing for other reasons. {caption}"
        )
    table = pd.DataFrame(shares.round(4), columns=list(groups))
    table.insert(0, "Predictor", names)
    height = 0.8 + 0.25 * len(gaps) + 0.2 * -(-(len(marked) + 1) // 3)
    return Display("missing", "Missing values by predictor", caption, draw, (WIDE, height), table)


def missing_blocks(results: Results) -> Iterator[Block]:
    """Nothing, if no value is missing."""
    gaps, table, titles = with_gaps(results), results.characteristics, results.title_of
    if not gaps:
        return
    names = [titles[each.name] for each in gaps]
    rows = [
        Row([name, *map(_amount, each.columns)]) for name, each in zip(names, gaps, strict=True)
    ]
    notes = [
        "Rows with no value, n (%). Values that the data checks set aside count as missing. Counts "
        "of fewer than five patients are hidden, and others that would reveal them are ranges."
    ]
    if gaps[0].columns[0].weighted_missing is not None:
        notes.append("Percentages are weighted.")
    yield Heading("What is missing?")
    yield Paragraph(
        f"About {percent(incomplete_share(results))} of rows lack at least one predictor. There "
        f"are gaps in {len(gaps)} of {counted(len(titles), 'predictor')}."
    )
    header = ["Predictor", *table.header[1 : 1 + len(table.columns)]]
    yield ReportTable("missing", "Missing values", header, rows, notes)
    if any(_drawn_share(each.columns[0]) > 0 for each in gaps):
        yield _figure(gaps[:_MOST_DRAWN], names[:_MOST_DRAWN], table.columns)
