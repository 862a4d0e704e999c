"""The section on how performance differs between centres, and its sentences elsewhere."""

from collections.abc import Iterator, Sequence

from riskglass.core.records import Estimate
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.core.wording import interval_digits, listed, number, with_interval
from riskglass.evaluation.centres import PooledMeasure, centres_in
from riskglass.evaluation.results import Results
from riskglass.evaluation.subgroups import FEWEST_PER_OUTCOME, Subgroup
from riskglass.report.cells import MEASURES, interval, plain, share
from riskglass.report.document import (
    Block,
    Paragraph,
    ReportTable,
    Row,
    Section,
    Value,
    VerdictPoint,
)
from riskglass.report.figures.display import Display
from riskglass.report.figures.forest import (
    AUROC_AXIS,
    MOST_LINES,
    ForestAxis,
    ForestRow,
    forest_plot,
)

# Measure -> its name in a sentence, and its axis.
_SHOWN = {
    "auroc": ("AUROC", AUROC_AXIS),
    "observed_over_expected": (
        "ratio of observed to expected events",
        ForestAxis("Observed/expected with 95% interval (1 is ideal)", 1.0, log=True),
    ),
    "calibration_slope": (
        "calibration slope",
        ForestAxis("Calibration slope with 95% interval (1 is ideal)", 1.0),
    ),
}
_TOO_FEW = (
    f"It cannot be said. That takes three centres that each have {SMALLEST_GROUP} patients with "
    f"the outcome and {SMALLEST_GROUP} without."
)
_FEW_CENTRES = 10


def _pooled(results: Results) -> dict[str, PooledMeasure]:
    return results.centres.pooled if results.centres else {}


def _span(value: Estimate) -> str:
    digits = interval_digits(value)
    return f"{number(value.low, digits)} to {number(value.high, digits)}"


def _expected(results: Results) -> str:
    if not (pooled := _pooled(results)):
        return _TOO_FEW
    spans = [f"the {_SHOWN[name][0]} {_span(each.new_centre)}" for name, each in pooled.items()]
    spans[0] = spans[0].replace("AUROC", "AUROC would probably be")
    used = max(len(each.centres) for each in pooled.values())
    few = f" With only {used} centres, this is uncertain." if used < _FEW_CENTRES else ""
    return f"In a centre like these {used}, {listed(spans)} (95% prediction interval).{few}"


def centre_answers(results: Results) -> Iterator[VerdictPoint]:
    if results.centres:
        yield VerdictPoint(question="What about a new centre?", text=_expected(results))


def _forest(name: str, pooled: PooledMeasure, centres: Sequence[Subgroup]) -> Display:
    own = [each for each in centres if each.label in pooled.centres]
    largest = sorted(own, key=lambda each: -each.rows.high)[: MOST_LINES - 2]
    entries = [
        ForestRow(each.label, each.measures[name], doubtful=each.status != "judged")
        for each in own
        if each in largest
    ]
    caption = (
        "The diamond is the mean of the centres. The bar is the 95% prediction interval, in which "
        "the true value of a new centre would probably lie."
    )
    if any(entry.doubtful for entry in entries):
        caption += f" Hollow points have under {FEWEST_PER_OUTCOME} patients with one outcome."
    if len(largest) < len(own):
        caption += f" All {len(own)} centres are pooled, and the {len(largest)} largest are shown."
    entries.append(ForestRow("Pooled", pooled.mean, strong=True))
    entries.append(ForestRow("A new centre", pooled.new_centre, bar=True))
    title = f"{MEASURES[name][0]} by centre"
    return forest_plot(f"centres_{name}", title, caption, entries, _SHOWN[name][1])


def _table(pooled: dict[str, PooledMeasure], count: int) -> ReportTable:
    rows = [
        Row([
            MEASURES[name][0], plain(len(each.centres), 0), interval(each.mean),
            Value(_span(each.new_centre), each.new_centre), plain(each.tau), share(each.i_squared),
        ])
        for name, each in pooled.items()
    ]  # fmt: skip
    notes = [
        "Tau is the standard deviation between centres: of the logit of the AUROC, the log of "
        "observed/expected, or the slope. I² is the share of the variation that is beyond chance. "
        "Each centre’s own figures are under Subgroups."
    ]
    if any(len(each.centres) < count for each in pooled.values()):
        notes.append(
            f"Of the {count} centres, those with under {SMALLEST_GROUP} patients with one of the "
            "outcomes, or whose figure has no standard error, are not pooled. Leaving out centres "
            "with few events can raise the pooled observed/expected."
        )
    header = ["Measure", "Centres", "Pooled (95% CI)", "A new centre", "Tau", "I²"]
    return ReportTable("centres", "Performance pooled over the centres", header, rows, notes)


def centres_section(results: Results) -> Section | None:
    if (found := results.centres) is None:
        return None
    blocks: list[Block] = [Paragraph(_expected(results), lead="What about a new centre?")]
    if found.pooled:
        text = (
            "Each centre was judged by itself, and the figures were pooled by random effects. They "
            "can differ from those of all patients together, where large centres count for more "
            "and patients are also ranked across centres."
        )
        own = centres_in(next(each for each in results.subgroups if each.column == found.column))
        blocks += [Paragraph(text), _table(found.pooled, found.count)]
        blocks += (_forest(name, each, own) for name, each in found.pooled.items())
    return Section("centres", "Centres", blocks)


def centre_methods(results: Results) -> Iterator[str]:
    if pooled := _pooled(results):
        scales = [
            _SHOWN[name][0] + ("" if each.scale == "identity" else f" ({each.scale} scale)")
            for name, each in pooled.items()
        ]
        yield (
            f"We pooled each centre’s {listed(scales)} by random-effects meta-analysis, with "
            "restricted maximum likelihood and Hartung-Knapp intervals whose variance was at least "
            "the usual one. The 95% prediction intervals used t with two degrees of freedom fewer "
            f"than there were centres. A centre needed {SMALLEST_GROUP} patients with each outcome."
        )


def centre_text(results: Results) -> Iterator[str]:
    """Sentences for a paper's Results."""
    for name, each in _pooled(results).items():
        mean = with_interval(each.mean).replace("(", "(95% CI ").removesuffix(")")
        yield (
            f"Over {len(each.centres)} centres, the pooled {_SHOWN[name][0]} was {mean}; 95% "
            f"prediction interval {_span(each.new_centre)})."
        )
