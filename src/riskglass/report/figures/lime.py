"""LIME's rules: bars for one patient, and a heat map over several."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from riskglass.core.records import Floats, Ints
from riskglass.core.wording import counted, number, percent
from riskglass.explain.lime import Lime
from riskglass.explain.words import digits_for, main_output, risk_of
from riskglass.outcomes.kinds import kind_of
from riskglass.report.figures import labels
from riskglass.report.figures.display import BLUE, GREY, INK, LOW_TO_HIGH, RED, WIDE, Display
from riskglass.report.figures.panels import rows_height
from riskglass.report.figures.patient import Subject
from riskglass.stats.proportions import Z

_MOST_BARS, _MOST_RULES = 10, 24
MOST_COLUMNS = 12
_RULE = 2.6  # Inches.


def lime_bars(lime: Lime, subject: Subject) -> Display:
    row = subject.row
    likeliest = kind_of(lime.schema.outcome).likeliest(lime.risk[row])
    output = likeliest if subject.output is None else subject.output
    weights, errors = 100 * lime.weights[row, :, output], 100 * lime.standard_errors[row, :, output]
    count = max(min(int(np.count_nonzero(weights)), _MOST_BARS), 1)
    places = np.argsort(-np.abs(weights), kind="stable")[:count]
    name = risk_of(lime.schema.outcome, output)

    def draw(figure: Figure) -> None:
        axes, colours = figure.subplots(), np.where(weights[places] > 0, RED, BLUE)
        margins, whiskers = Z * errors[places], {"ecolor": INK, "elinewidth": 0.9}
        axes.barh(
            range(count), weights[places], 0.62, color=colours, xerr=margins, error_kw=whiskers
        )
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.use_sticky_edges = False
        labels.name_rows(axes, [_rule(lime, row, place, 2) for place in places])
        axes.set_xlabel(f"Difference in the {name} (percentage points)")

    risk, digits = lime.risk[row, output], digits_for(lime.risk[row, output])
    caption = (
        f"LIME invents {lime.draws:,} patients much like this one. Each bar is how much higher "
        f"(orange) or lower (blue) their {name} is when they meet the rule than when they do "
        "not; whiskers show the 95% margin from the random draws. The rules account for "
        f"{percent(lime.fit[row, output])} of the spread in those risks (R² "
        f"{number(lime.fit[row, output])}). Together they give "
        f"{percent(float(np.clip(lime.surrogate[row, output], 0, 1)), digits)}, where the model "
        f"itself gives {percent(risk, digits)}. Repeated with a fifth of the draws, LIME finds "
        f"{percent(lime.stability[row, output])} of the leading rules again. Unlike Shapley "
        "values, the bars do not add up to the risk."
    )
    per_patient = lime.weights[row].size
    table = lime.frame().iloc[row * per_patient : (row + 1) * per_patient]
    size = WIDE, rows_height(count)
    title = f"{subject.title}: LIME's rules"
    return Display(f"lime-{subject.stem}", title, caption, draw, size, table, subject.private)


def lime_heat_map(
    lime: Lime, names: Sequence[str] | None = None, *, output: int | None = None
) -> Display:
    """Up to twelve patients, evenly spread from the lowest risk to the highest."""
    if output is None:
        size = np.abs(lime.weights).sum(axis=(0, 1))
        output = main_output(lime.schema.outcome, size, lime.risk.mean(axis=0))
    by_risk = np.argsort(lime.risk[:, output], kind="stable")
    rows = by_risk[np.unique(np.linspace(0, len(by_risk) - 1, MOST_COLUMNS).round().astype(int))]
    weights = 100 * lime.weights[rows, :, output]
    rules, cells = _cells(lime, rows, weights)
    limit = float(np.nanmax(np.abs(cells))) or 1.0

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        mesh = axes.pcolormesh(
            range(len(rows)), range(len(rules)), cells, cmap=LOW_TO_HIGH, vmin=-limit, vmax=limit
        )
        labels.name_rows(axes, [_rule(lime, rows[c[0]], p, 1) for (p, _), c in rules.items()])
        axes.hlines(
            np.flatnonzero(np.diff([p for p, _ in rules])) + 0.5, *axes.get_xlim(), GREY, lw=0.5
        )
        who = [f"{labels.fitted(names[row], 0.8, 1)}: " if names else "" for row in rows]
        ticks = [f"{w}{percent(r)}" for w, r in zip(who, lime.risk[rows, output], strict=True)]
        axes.set_xticks(range(len(rows)), ticks, rotation=90, fontsize=8)
        labels.name_level(figure, lime.schema.outcome, output)
        axes.set_xlabel("Patients, with their predicted risk")
        figure.colorbar(mesh, ax=axes, label="Weight (percentage points)", fraction=0.05)

    caption = (
        f"Each column is one of {counted(len(rows), 'patient')}, and each row a rule of a leading "
        "predictor. A cell is coloured if the patient meets the rule: orange if it is associated "
        f"with a higher {risk_of(lime.schema.outcome, output)}, blue if with a lower."
    )
    shape = WIDE, 1.9 + 0.19 * max(len(rules), 4)
    return Display(
        "lime-heat-map", "LIME's rules across patients", caption, draw, shape, private=True
    )


def _cells(
    lime: Lime, rows: Ints, weights: Floats
) -> tuple[dict[tuple[int, str], list[int]], Floats]:
    """The columns that meet each rule of the leading predictors, and their weights."""
    rules: dict[tuple[int, str], list[int]] = {}
    for place in np.argsort(-np.abs(weights).mean(axis=0), kind="stable").tolist():
        columns = np.argsort(-weights[:, place], kind="stable").tolist()
        if rules and len(rules) + len({lime.rules[r][place] for r in rows}) > _MOST_RULES:
            break
        for column in columns if weights[:, place].any() or not rules else ():
            rules.setdefault((place, lime.rules[rows[column]][place]), []).append(column)
    cells = np.full((len(rules), len(rows)), np.nan)
    for line, ((place, _), columns) in enumerate(rules.items()):
        cells[line, columns] = weights[columns, place]
    return rules, cells


def _rule(lime: Lime, row: int, place: int, lines: int) -> str:
    """A rule in which only the title is ever cut short."""
    rule, title = lime.rules[row][place], lime.schema.predictors[place].title
    room = max(
        _RULE * lines - 0.5 * (lines - 1) - labels.text_width(rule.replace(title, "", 1)), 0.8
    )
    return labels.fitted(rule.replace(title, labels.fitted(title, room, 1), 1), _RULE, lines)
