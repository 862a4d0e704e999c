"""card.html: a points score on one sheet of paper."""

import math
from dataclasses import dataclass
from itertools import groupby

from riskglass.calculator.about import about_model
from riskglass.core.templating import templates_of
from riskglass.model.card import ModelCard
from riskglass.model.printed import TotalsRow
from riskglass.model.riskmodel import RiskModel
from riskglass.model.scorecard import risks_by_total, score_questions, shown_risk
from riskglass.version import __version__

_KIND = ": points score"
_ROWS_IN_A_TABLE, _MOST_COLUMNS = 10, 15
# The lines of text that fill a page at the usual size. A fuller card is set smaller.
_LINES_ON_A_PAGE, _LETTERS_ON_A_LINE = 46, 78


@dataclass(frozen=True)
class CardRow:
    """`observed` stands beside `span` totals; it is empty in the rows after the first of them."""

    total: int
    risks: list[str]
    observed: str
    span: int


def _tables(
    risks: dict[int, dict[str, float]], totals: tuple[TotalsRow, ...]
) -> list[list[CardRow]]:
    """The table from total to risk, in parts that stand side by side."""
    columns = 1 + len(next(iter(risks.values()))) + bool(totals)
    count = min(math.ceil(len(risks) / _ROWS_IN_A_TABLE), max(_MOST_COLUMNS // columns, 1))
    length, every, tables = math.ceil(len(risks) / count), list(risks), []

    def seen_at(total: int) -> TotalsRow | None:
        return next((row for row in totals if row.low <= total <= row.high), None)

    for start in range(0, len(every), length):
        rows = []
        for seen, group in groupby(every[start : start + length], seen_at):
            own, observed = list(group), shown_risk(seen.observed.estimate) if seen else "–"
            for total in own:
                shown = [*map(shown_risk, risks[total].values())]
                rows.append(CardRow(total, shown, observed if total == own[0] else "", len(own)))
        tables.append(rows)
    return tables


def card_page(model: RiskModel, card: ModelCard) -> str:
    about, questions, risks = (
        about_model(model, card),
        score_questions(model),
        risks_by_total(model),
    )
    tables = [] if card.ranking_only else _tables(risks, card.totals)
    texts = [about.title * 2, about.population, *about.serious]
    texts += ("".join(f"{answer:10}       " for answer, _ in each.answers) for each in questions)
    lines = sum(1.4 + len(text) // _LETTERS_ON_A_LINE for text in texts)
    lines += sum(len(each.title) // 30 for each in questions) + max(map(len, tables), default=0)
    return (
        templates_of("riskglass.calculator")
        .get_template("card.html")
        .render(
            about=about,
            title=about.title.removesuffix(_KIND) + _KIND,
            questions=questions,
            tables=tables,
            risk_names=list(next(iter(risks.values()))),
            observed=bool(card.totals),
            by_when=model.kind.phrases.by_when,
            size=round(min(10.5 * _LINES_ON_A_PAGE / (lines + 16), 10.5), 1),
            version=__version__,
        )
    )
