"""The section on backward-Wald models of binary contrasts."""

from collections.abc import Sequence
from itertools import groupby

from riskglass.core.estimate import Estimate
from riskglass.core.records import Record
from riskglass.core.wording import listed
from riskglass.report.cells import measured, plain, share
from riskglass.report.document import Paragraph, Row, Section, Table
from riskglass.report.model import ODDS_RATIO_HEADER, odds_ratio_row
from riskglass.report.results import Results
from riskglass.report.screening import CALLS
from riskglass.validate.oddsratios import OddsRatios


class Contrast(Record):
    """Some levels against the rest, from one block. `odds_ratios` are of the predictors `kept`."""

    contrast: str
    block: str
    events: int
    measures: dict[str, Estimate]
    apparent_auroc: float
    kept: tuple[str, ...]
    odds_ratios: OddsRatios | None


def _accuracy(each: Contrast) -> Row:
    auroc = measured("auroc", each.measures["auroc"], fine=True)
    shares = (share(each.measures[name]) for name in CALLS)
    return Row([each.block, auroc, plain(each.apparent_auroc, 3), *shares], "indented")


def _odds_ratios(name: str, models: Sequence[Contrast], results: Results) -> Table:
    rows = []
    notes = [
        "The predictors were selected on these same patients, so the odds ratios are somewhat too "
        "far from 1, and the intervals and P values too small."
    ]
    for each in models:
        found = each.odds_ratios
        rows.append(Row([each.block], "heading"))
        rows += (odds_ratio_row(term, "indented") for term in (found.terms if found else ()))
        if not (found and found.terms):
            kept = listed(results.titles(each.kept)) or "No predictor was kept"
            rows.append(Row([kept, found.reason if found else "", "", ""], "indented"))
        notes += found.notes if found else ()
    title = f"Odds ratios: {models[0].contrast}"
    return Table(name, title, ODDS_RATIO_HEADER, rows, list(dict.fromkeys(notes)), (0, 1))


def contrasts_section(results: Results, found: Sequence[Contrast], resamples: int) -> Section:
    text = (
        "Each contrast sets some levels against all the rest. From each block of predictors, the "
        "one with the largest Wald P was dropped until every P was 0.05 or less. Missing values "
        f"took the median or commonest level. All of it was repeated in {resamples:,} bootstrap "
        "resamples. None of these is the main model."
    )
    groups = [list(own) for _, own in groupby(found, key=lambda each: each.contrast)]
    rows = []
    for own in groups:
        rows += [Row([f"{own[0].contrast} (n = {own[0].events:,})"], "heading")]
        rows += map(_accuracy, own)
    header = ["Predictors", "AUROC (95% CI)", "Apparent AUROC", *CALLS.values()]
    note = (
        "The AUROC is corrected for optimism. The shares are out-of-bag, at Youden’s threshold as "
        "each resample chose it; tables/contrasts.csv has their intervals."
    )
    ratios = (_odds_ratios(f"contrasts_{at}", own, results) for at, own in enumerate(groups, 1))
    table = Table("contrasts", "Accuracy for each contrast", header, rows, [note])
    return Section("contrasts", "Binary contrasts", [Paragraph(text), table, *ratios])
