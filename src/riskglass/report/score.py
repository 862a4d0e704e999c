"""What is said of a column of risks or points that was judged with no model."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from riskglass.core.wording import figures, listed
from riskglass.evaluation.results import Results
from riskglass.evaluation.score import JudgedScore, TotalBand
from riskglass.report import ranking
from riskglass.report.cells import measured, plain, share, share_with_interval
from riskglass.report.document import (
    Block,
    Paragraph,
    ReportTable,
    Row,
    Section,
    Verdict,
    VerdictPoint,
)
from riskglass.report.figures.display import BLUE, WIDE, Display
from riskglass.report.figures.panels import in_percent

_NO_CALIBRATION = "Points state no risk, so they have no calibration and no decision curve."
_HELD = {"probability": "risks", "%": "risks in percent", "points": "points"}


def _label(band: TotalBand, score: JudgedScore) -> str:
    low, high = band.low, band.high
    if high is None:
        return "Any" if low is None else f"{figures(low)} or more"
    if not score.whole:
        return ("Under" if low is None else f"{figures(low)} to under") + f" {figures(high)}"
    last = figures(math.ceil(high) - 1)
    if low is None:
        return f"{last} or fewer"
    return last if last == figures(low) else f"{figures(low)} to {last}"


def _span(results: Results, score: JudgedScore) -> Iterator[str]:
    if len(score.totals) > 1:
        first, last = (
            f"{share_with_interval(band.observed)} at {_label(band, score).lower()}"
            for band in (score.totals[0], score.totals[-1])
        )
        yield f"The observed risk{results.kind.phrases.by_when} was {first}, and {last}."


def _direction(score: JudgedScore) -> str:
    return f"{'Fewer' if score.reversed else 'More'} points were taken to mean a higher risk."


def score_verdict(found: Verdict, results: Results, score: JudgedScore) -> Verdict:
    headline, answers = found.headline.replace("he model", "he score"), found.answers
    if score.scale == "points":
        if results.informative and ";" in headline:
            headline = headline.partition(";")[0] + "; as points, it has no calibration."
        text = " ".join([_NO_CALIBRATION, _direction(score), *_span(results, score)])
        own = VerdictPoint(question="Are its risks right?", text=text)
        answers = tuple(own if each.question == own.question else each for each in answers)
    return found.model_copy(update={"headline": headline, "answers": answers})


def _figure(results: Results, score: JudgedScore) -> Display:
    labels = [_label(band, score) for band in score.totals]
    table = pd.DataFrame([band.observed.model_dump() for band in score.totals])
    places = np.arange(len(labels))

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.vlines(places, table.low, table.high, color=BLUE, linewidth=1)
        axes.plot(places, table.estimate, "o", color=BLUE, markersize=4, clip_on=False)
        axes.set_xticks(places, labels)
        axes.set(xlim=(-0.5, len(labels) - 0.5), ylim=(0, None), xlabel="Total points")
        axes.set_ylabel(f"Observed risk{results.kind.phrases.by_when}")
        in_percent(axes, "y", most=6)

    caption, title = "Lines are 95% intervals.", "Observed risk by total"
    return Display("totals", title, caption, draw, (WIDE, 3.2), table.assign(total=labels))


def _table(results: Results, score: JudgedScore) -> ReportTable:
    rows = [
        Row([
            _label(band, score), plain(band.rows, 0), plain(band.events, 0),
            measured("observed_risk", band.observed, fine=True), share(band.sensitivity),
            share(band.specificity),
        ])
        for band in score.totals
    ]  # fmt: skip
    notes = [
        "Sensitivity and specificity are for calling that row, and all rows below it, positive. "
        "Totals are joined where a count would be under five."
    ]
    if by_when := results.kind.phrases.by_when:
        notes.append(f"Events are those seen{by_when}, and the other figures allow for censoring.")
    if results.flow.weighted:
        notes.append("Counts are of people, and the other figures are weighted.")
    header = ["Points", "n", "Events", "Observed risk (95% CI)", "Sensitivity", "Specificity"]
    return ReportTable("totals", "Observed risk by total", header, rows, notes)


def points_performance(results: Results, score: JudgedScore) -> Section:
    if not score.totals:
        return ranking.performance(results)
    own = ranking.performance(results, caution=f"{_NO_CALIBRATION} {_direction(score)}")
    text = "These rates describe this cohort. To quote them as risks, confirm them in another."
    more: tuple[Block, ...] = (Paragraph(text), _figure(results, score), _table(results, score))
    return Section(own.name, own.title, [*own.blocks, *more])


def score_methods(results: Results, score: JudgedScore) -> Iterator[str]:
    """The opening of a paper's Methods."""
    outcome = results.outcome
    yield (
        f"We validated {listed(results.titles([score.column]))}, an existing score in the form of "
        f"{_HELD[score.scale]}, against {outcome.title} ({outcome.event}). Rows that lacked the "
        "score or the outcome were excluded."
    )
    if results.threshold:
        yield f"The threshold was {results.threshold.rule}."


def points_methods(results: Results, score: JudgedScore) -> Iterator[str]:
    """How performance was measured."""
    yield _direction(score)
    yield "We assessed discrimination by the area under the ROC curve (AUROC), with 95% intervals."
    if score.totals:
        yield "Points have no calibration, so we report the observed risk at each total."
    if results.follow_up:
        yield "Estimates at the horizon were weighted by the inverse probability of censoring."


def points_text(results: Results, score: JudgedScore | None) -> Iterator[str]:
    """For a paper's Results."""
    yield from _span(results, score) if score else ()
