"""The sections on how a model was made: its rivals, its predictors, its stability and itself."""

from collections.abc import Iterator, Sequence

from riskglass.core.estimate import Estimate
from riskglass.core.wording import counted, listed, number, percent, with_interval
from riskglass.explain.interpretation import Interpretation
from riskglass.figures import stability as plots
from riskglass.figures.forest import MOST_LINES, Entry, auroc_forest
from riskglass.figures.interpretation import displays
from riskglass.figures.nomogram import nomogram
from riskglass.model.equation import Equation
from riskglass.report.cells import gap_digits, interval, measured, plain, probability
from riskglass.report.document import (
    Block,
    Bullets,
    Cell,
    Heading,
    Paragraph,
    Row,
    Section,
    Table,
    Value,
)
from riskglass.report.results import Making, Results
from riskglass.report.verdict import against
from riskglass.search.assembly import Choice
from riskglass.search.selection import Selection
from riskglass.validate.characteristics import NOT_SHOWN
from riskglass.validate.development import LeaderboardRow
from riskglass.validate.oddsratios import OddsRatio

_SCORES = ("auroc", "log_loss", "brier")
_NO_SCORE = {"failed": "Failed", "unfinished": "Not finished", "beaten": "Lost the race"}


def _leader(row: LeaderboardRow) -> Row:
    if not row.measures:
        return Row([row.name, _NO_SCORE[row.status], "", "", "", ""])
    gap = row.against_final.differences["auroc"] if row.against_final else None
    weight = row.choice.weight if row.choice else 0.0
    cells: list[Cell] = [
        row.name,
        measured("auroc", row.measures["auroc"], fine=True),
        interval(gap, gap_digits(gap)) if gap else "",
        *(Value(number(row.measures[n].estimate, 3), row.measures[n]) for n in _SCORES[1:]),
        Value(percent(weight) if weight else NOT_SHOWN, weight) if row.choice else "",
    ]
    return Row(cells, "strong" if row.status == "final" else "plain")


def leaderboard(results: Results, making: Making) -> Section:
    rows = making.leaderboard
    text = (
        "Every model was scored on the same held-out patients. The final model was chosen without "
        "looking at those scores, so it need not score best; picking the best row now would "
        "flatter it."
    )
    blocks: list[Block] = [Paragraph(text)]
    if not results.informative:
        text = "With no signal shown, the order of this table is a matter of luck."
        blocks.append(Paragraph(text, "caution"))
    elif rival := results.comparator:
        blocks.append(Paragraph(against(rival), lead=f"Does the final model beat {rival.name}?"))
    entries = [
        Entry(row.name, row.measures["auroc"], strong=row.status == "final")
        for row in rows
        if row.measures
    ]
    if 3 < len(entries) <= MOST_LINES:
        caption = "The table has the paired differences, which are sharper than these intervals."
        blocks.append(auroc_forest("leaderboard", "Discrimination of each model", caption, entries))
    header = [
        "Model", "AUROC (95% CI)", "Difference from final (95% CI)", "Log loss", "Brier score",
        "Weight",
    ]  # fmt: skip
    notes = [
        "Ordered by log loss, where lower is better. Candidates are shown before recalibration. "
        "Weight is a candidate’s share of the final model.",
        *["All figures here are out-of-bag."] * results.bootstrapped,
        *(f"{row.name}: {row.reason.rstrip('.')}." for row in rows if row.reason),
    ]
    blocks.append(Table("leaderboard", "Leaderboard", header, [*map(_leader, rows)], notes))
    return Section("leaderboard", "Models compared", blocks)


def explanation(results: Results, interpretation: Interpretation) -> Section:
    shared = [display for display in displays(interpretation) if not display.private]
    text = (
        "This describes the model, not the disease: a predictor that is associated with risk need "
        "not cause it, and changing it need not change the risk."
    )
    blocks: list[Block] = [Paragraph(text), Bullets(interpretation.sentences), *shared]
    if not results.informative:
        text = (
            "Nothing can be said. A model that is no better than chance still leans on some "
            "predictors more than others, but a ranking of them would describe noise."
        )
        blocks = [Paragraph(text, "caution")]
    return Section("explanation", "What drives the risk", blocks)


def stability(results: Results, making: Making) -> Section | None:
    found = making.stability
    if found is None:
        return None
    gap = max(each.overall_mape for each in found.instability)
    changed = found.instability[0].overall_reclassified
    text = (
        f"Had other patients been sampled, a patient’s risk would typically differ by "
        f"{number(100 * gap, 1)} percentage points"
        f"{'' if results.outcome.binary else ' in the least stable class'}, and "
        f"{percent(changed)} of calls would change. Rebuilding tried only the candidates in the "
        "final model, so the whole search may vary a little more."
    )
    curve = [plots.learning_curve(found.learning_curve)] if len(found.learning_curve) > 1 else []
    return Section("stability", "Stability", [Paragraph(text), *plots.instability(found), *curve])


def _coefficients(values: Sequence[float]) -> list[Cell]:
    return [Value(f"{value:z.6g}".replace("-", "−"), float(value)) for value in values]


def equation_table(equation: Equation) -> Table:
    rows = [Row(["Intercept", "always", *_coefficients(equation.intercept.tolist())])]
    for term in equation.terms:
        variable, title = term.variable, term.variable.title_with_unit
        whens = [f"if {level}" for level in variable.levels]
        whens = ["× its value"] if variable.kind == "numeric" else whens
        lines = [*zip(whens, term.coefficients.tolist(), strict=True)]
        lines += [] if term.missing is None else [("when not known", term.missing.tolist())]
        rows += (
            Row(
                [Value(title * (not at), title), when, *_coefficients(added)],
                "indented" if at else "plain",
            )
            for at, (when, added) in enumerate(lines)
        )
    scores = (
        ["Coefficient"] if len(equation.levels) == 1 else [f"Score: {n}" for n in equation.levels]
    )
    notes = ["Ensemble weights, shrinkage and recalibration on the log-odds are already included."]
    if any(term.missing is None for term in equation.terms):
        notes.append("A number that is not known is imputed from the others: use the model file.")
    header = ["Predictor", "Add the coefficient", *scores]
    return Table("equation", "The full equation", header, rows, notes, (0, 1))


def _equation(equation: Equation, *, informative: bool) -> Iterator[Block]:
    yield Heading("Equation")
    formula = "risk = 1 / (1 + exp(−score))"
    if len(equation.levels) > 1:
        formula = (
            "risk of a class = exp(its score) / sum of exp(score) over all classes\n"
            f"score of {equation.reference} = 0"
        )
    yield Paragraph(f"score = sum of the lines below that apply\n{formula}", "formula")
    yield equation_table(equation)
    if equation.isotonic is not None:
        rows = [Row(_coefficients(point)) for point in equation.isotonic.T.tolist()]
        note = "Interpolate between rows. Beyond the first or the last row, use that row."
        header = ["Risk from the equation", "Final risk"]
        yield Table("isotonic", "Isotonic recalibration", header, rows, [note], ())
    if informative and (rulers := nomogram(equation)):
        yield rulers


def _odds_ratio(term: OddsRatio) -> Row:
    ratio: Estimate = term.odds_ratio
    shown = Value(term.reason or with_interval(ratio), ratio)
    return Row([term.title, term.contrast, shown, probability(term.p)])


def _odds_ratios(results: Results, making: Making) -> Iterator[Block]:
    found = making.odds_ratios
    yield Heading("Odds ratios from plain logistic regression")
    if not found.terms:
        yield Paragraph(f"Not given. {found.reason}")
        return
    yield Paragraph("These describe the cohort in familiar terms. They are not the final model.")
    if not results.informative:
        text = "About one P value in twenty falls below 0.05 by chance alone, as may any of these."
        yield Paragraph(text, "caution")
    rows = []
    for level in results.outcome.levels[1:]:
        rows += (
            [] if results.outcome.binary else [Row([f"{level} vs {found.reference}"], "heading")]
        )
        rows += (_odds_ratio(term) for term in found.terms if term.outcome_level == level)
    notes = [
        f"From an unpenalised regression on {found.rows.text} rows.",
        *found.notes,
    ]
    header = ["Predictor", "Contrast", "Odds ratio (95% CI)", "P value"]
    yield Table("odds_ratios", "Adjusted odds ratios", header, rows, notes, (0, 1))


def _selection(results: Results, selection: Selection, owner: str) -> Iterator[Block]:
    yield Heading("Selection of predictors")
    kept = f"{counted(len(selection.kept), 'predictor')}: {listed(results.titles(selection.kept))}"
    yield Paragraph(f"On all patients, selection{owner} kept {kept}.")
    if selection.curve:
        yield plots.elimination_curve(selection)
    if selection.rounds:
        rows = [
            Row([each.name, plain(len(each.offered), 0), ", ".join(results.titles(each.kept))])
            for each in selection.rounds
        ]
        yield Table(
            "selection", "Rounds of selection", ["Round", "Offered", "Kept"], rows, (), (0, 2)
        )


def _member(choice: Choice) -> Row:
    settings = [
        f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in choice.settings.items()
        if value != "path" and name not in choice.stage.split()
    ]
    weight = Value(percent(choice.weight), choice.weight)
    return Row([choice.name, weight, choice.stage, ", ".join(settings) or NOT_SHOWN])


def model(results: Results, making: Making) -> Section:
    members, used = making.members, results.titles(making.predictors_used)
    what = "a single model" if len(members) == 1 else f"a blend of {len(members)} models"
    text = f"The final model, refitted on all patients, is {what}."
    text += f" It uses {listed(used) or 'no predictor'}."
    text += " The file model.riskglass holds all of it" + (
        "." if making.portable else ", but for the engine."
    )
    if making.equation is None:
        text += " It is not a plain logistic model, so it has no short equation or nomogram."
    rows = [_member(each) for each in members]
    header = ["Model", "Weight", "Chosen in tuning", "Other settings"]
    blocks: list[Block] = [
        Paragraph(text),
        Table("members", "What the final model is made of", header, rows, prose=(0, 2, 3)),
    ]
    if selection := members[0].selection:
        own = making.plan.steps.selector == "own" and len(members) > 1
        blocks += _selection(results, selection, f" for {members[0].name}" * own)
    if making.equation:
        blocks += _equation(making.equation, informative=results.informative)
    return Section("model", "The model", [*blocks, *_odds_ratios(results, making)])
