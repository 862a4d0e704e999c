"""The report of a saved model on a new cohort."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pydantic import Field

from riskglass.core.records import Estimate, Record
from riskglass.core.wording import counted, listed, number, percent, with_interval
from riskglass.evaluation.characteristics import Characteristics
from riskglass.evaluation.external import ScoreComparison
from riskglass.evaluation.findings import calibration_faults
from riskglass.evaluation.recalibration import Recalibration
from riskglass.evaluation.results import Comparator, Results
from riskglass.evaluation.score import JudgedScore
from riskglass.model.card import Publication
from riskglass.outcomes.links import Link
from riskglass.report import methods, ranking, sections
from riskglass.report.cells import MEASURES, interval, measured, p_stated
from riskglass.report.centres import centres_section
from riskglass.report.document import (
    Block,
    Document,
    Heading,
    Paragraph,
    ReportTable,
    Row,
    Section,
    Verdict,
    VerdictPoint,
)
from riskglass.report.figures import performance as plots
from riskglass.report.follow_up import outcome_methods
from riskglass.report.manuscript import manuscript, paragraph
from riskglass.report.sampling import design_methods
from riskglass.report.score import (
    points_methods,
    points_performance,
    points_text,
    score_methods,
    score_verdict,
)
from riskglass.report.subgroups import subgroups
from riskglass.report.tripod import checklist
from riskglass.report.verdict import against, ranks_better, verdict
from riskglass.stats.uncertainty import difference

_SIDE_BY_SIDE = (
    "auroc", "c_index", "brier", "log_loss", "calibration_slope", "calibration_intercept",
    "observed_over_expected", "sensitivity", "specificity", "ppv", "npv",
)  # fmt: skip
# The usual mark of a difference between cohorts that is worth a look.
_NOTABLE = 0.2
_FOR_METHODS = ("column-mapped", "horizon-not-validated")


class External(Record):
    """What only an external validation has. The first three describe the model's own cohort.

    A `published` model was developed elsewhere, and until it is `recalibrated` has no cohort or
    figures to compare with. A `score` is a column that was judged with no model at all.
    """

    population: str | None = None
    development: dict[str, Estimate] = {}
    model_fingerprint: str | None = None
    cohorts: Characteristics | None = None
    scores: tuple[ScoreComparison, ...]
    update: Recalibration | None = None
    seed: int
    developed_on: int | None = None
    published: Publication | None = Field(default=None, exclude_if=lambda it: it is None)
    recalibrated: bool = False
    score: JudgedScore | None = Field(default=None, exclude_if=lambda it: it is None)

    @property
    def points(self) -> JudgedScore | None:
        return self.score if self.score and self.score.scale == "points" else None


def _side_by_side(
    name: str,
    title: str,
    columns: Sequence[tuple[str, Mapping[str, Estimate]]],
    notes: Sequence[str] = (),
    differences: Mapping[str, Estimate] = {},
) -> ReportTable:
    rows = []
    for key in (key for key in _SIDE_BY_SIDE if all(key in each for _, each in columns)):
        cells = [measured(key, each[key], fine=True) for _, each in columns]
        gap = interval(differences[key], 3) if key in differences else ""
        rows.append(Row([MEASURES[key][0], *cells, *([gap] if differences else [])]))
    heads = [*(head for head, _ in columns), *(["Difference"] if differences else [])]
    return ReportTable(
        name, title, ["Measure", *(f"{head} (95% CI)" for head in heads)], rows, notes
    )


def _patients(results: Results, external: External) -> Section:
    if external.cohorts is None:
        return sections.patients(results)
    apart = [
        v.title for v in external.cohorts.variables if abs(v.standardised_difference) >= _NOTABLE
    ]
    text = f"No standardised difference between the cohorts reaches {_NOTABLE}."
    if apart:
        text = f"The standardised difference is {_NOTABLE} or more for {listed(apart, most=8)}."
    if external.population:
        text = f"The model was made for: {external.population.rstrip('.')}. {text}"
    own = sections.patients(results)
    table = sections.characteristics_table(external.cohorts, "cohorts", "The two cohorts")
    return replace(
        own, blocks=[*own.blocks, Heading("How do the cohorts differ?"), Paragraph(text), table]
    )


def _performance(results: Results, external: External) -> Section:
    if external.points:
        return points_performance(results, external.points)
    own: Section = (ranking if results.ranking_only else sections).performance(results)
    if not external.development:
        return own
    columns = [("Development", external.development), ("This cohort", results.performance.measures)]
    note = "The development figures are out of sample, as stored in the model."
    table = _side_by_side("then_and_now", "In development and in this cohort", columns, [note])
    return replace(own, blocks=[*own.blocks, table])


def _beats(score: ScoreComparison) -> str:
    if score.kind == "probability":
        return against(Comparator(name=score.column, comparison=score.comparison))
    return ranks_better(score.comparison.differences["auroc"])


def _score_blocks(score: ScoreComparison, place: int) -> Iterator[Block]:
    yield Heading(f"Does the model beat {score.column}?")
    yield Paragraph(f"{_beats(score)} DeLong’s test gives {p_stated(score.comparison.delong_p)}.")
    note = "Points are not risks, so only their ranking of patients is judged."
    if score.curves:
        note = "Both are called positive at the model’s threshold."
        for figure in (plots.roc, plots.decision):
            drawn = figure(score.curves, comparator=score.column)
            yield replace(drawn, name=f"{drawn.name}_score_{place}")
    yield _side_by_side(
        f"score_{place}",
        f"The model and {score.column}, on the same {counted(score.rows, 'row')}",
        [("Model", score.model), ("Score", score.score)],
        ["Differences are paired: the model minus the score.", note],
        score.comparison.differences,
    )


def _scores(external: External) -> Section | None:
    blocks = [b for at, score in enumerate(external.scores, 1) for b in _score_blocks(score, at)]
    return Section("scores", "Existing scores", blocks) if blocks else None


def _helps(update: Recalibration) -> str:
    gain, faults = (
        update.against_original.differences["log_loss"],
        calibration_faults(update.performance),
    )
    text = "No." if gain.low > 0 else "Not clearly."
    if gain.high < 0:
        text = "In part." if faults else "Yes."
    text += (
        f" With a new {update.refitted}, the cross-validated log loss changes by "
        f"{with_interval(gain, 3)}; lower is better."
    )
    if faults:
        again = " Try updating the slope too." if update.method == "intercept" else ""
        text += f" A fault remains. {' '.join(faults)}{again}"
    return text


def _formula(results: Results, update: Recalibration) -> Iterator[str]:
    slope = f"{number(update.slope, 3)} × " if update.method == "slope" else ""
    for level, intercept in zip(results.outcome.risk_levels, update.intercept, strict=True):
        if results.kind.has_event:
            scale = "log cumulative hazard" if update.link is Link.CLOGLOG else "log-odds"
            yield f"new {scale} = {number(intercept, 3)} + {slope}old {scale}"
        else:
            yield f"score of {level} = {number(intercept, 3)} + {slope}log(old risk of {level})"
    if not results.kind.has_event:
        yield "new risk = exp(score) / the sum of exp(score) over the levels"


def _horizons_updated(results: Results, update: Recalibration) -> Iterator[ReportTable]:
    follow_up, before, after = results.outcome.follow_up, results.follow_up, update.follow_up
    if not (follow_up and before and after):
        return
    rows = [
        Row(
            [
                f"By {follow_up.duration(old.horizon)}: {MEASURES[key][0]}",
                *(measured(key, each.measures[key], fine=True) for each in (old, new)),
            ]
        )
        for old, new in zip(before.horizons, after.horizons, strict=True)
        for key in ("observed_over_expected", "calibration_slope", "brier")
    ]
    header = ["Measure", "Unchanged (95% CI)", "Recalibrated (95% CI)"]
    note = "The formula is for the first horizon. Every other time was recalibrated for itself."
    yield ReportTable("horizons_updated", "Recalibration at each horizon", header, rows, [note])


def _updating(results: Results, update: Recalibration | None) -> Section | None:
    if update is None:
        return None
    text = (
        f"The model’s {update.refitted} {'was' if update.method == 'intercept' else 'were'} fitted "
        "again to this cohort, and the new model saved beside this report as model.riskglass. All "
        "other sections describe the unchanged model."
    )
    if update.threshold and results.threshold and not results.ranking_only:
        text += (
            f" The threshold was {percent(results.threshold.risk, 1)}, and is now "
            f"{percent(update.threshold.risk, 1)} ({update.threshold.rule})."
        )
    caution = (
        f"The figures below come from {update.folds}-fold cross-validation of the recalibration. "
        "Whatever was refitted is close to ideal here almost by construction: only further "
        "patients can confirm it."
    )
    gaps = update.against_original.differences
    columns = [
        ("Unchanged", results.performance.measures),
        ("Recalibrated", update.performance.measures),
    ]
    notes = ["Differences are paired: recalibrated minus unchanged."]
    if results.kind.has_event and update.slope > 0:
        notes.append("Recalibration changes no patient’s rank, so the AUROC stays.")
    figures = (plots.calibration(update.curves), plots.decision(update.curves))
    blocks: tuple[Block, ...] = (
        Paragraph(text),
        *(Paragraph(line, "formula") for line in _formula(results, update)),
        Paragraph(_helps(update), lead="Does it help?"),
        Paragraph(caution, "caution"),
        *(replace(f, name=f"{f.name}_updated", title=f"{f.title} after updating") for f in figures),
        _side_by_side(
            "updating", "Before and after recalibration", columns, notes,
            {name: gaps[name] for name in ("brier", "log_loss")},
        ),
        *_horizons_updated(results, update),
    )  # fmt: skip
    return Section("updating", "Recalibration", blocks)


def _exclusions(results: Results, external: External) -> Iterator[str]:
    gaps = any(each.columns[0].missing.high for each in results.characteristics.variables)
    if external.published:
        yield "Rows with no outcome, or for which the equation gave no risk, were excluded."
        if gaps:
            yield "Other missing or unusable values took the value that the equation assumes."
        return
    weighted = ", or with a weight of zero," if results.design and results.design.weight else ""
    yield f"Only rows with no outcome{weighted} were excluded."
    if gaps:
        yield "Missing or unusable values were imputed by the model, as they would be in use."


def _the_model(results: Results, external: External) -> Iterator[str]:
    outcome = results.outcome
    where = f" The population was: {results.population.rstrip('.')}." if results.population else ""
    made = f"made on {counted(external.developed_on or 0, 'record')}"
    if external.published:
        made = f"taken from {external.published.cited}"
    if external.recalibrated and external.cohorts:
        made += (
            f" and last recalibrated on the {external.cohorts.sizes[0]:,} that it is compared with"
        )
    yield (
        f"We validated an existing model of {outcome.title} ({listed(outcome.risk_levels)}), "
        f"{made}, in a separate cohort.{where} The "
        f"model uses {listed([each.title for each in results.variables.predictors])}. Risks were "
        "computed from the saved model file, with no parameter changed."
    )


def _methods(results: Results, external: External) -> Iterator[str]:
    flow, score = results.flow, external.score
    yield from score_methods(results, score) if score else _the_model(results, external)
    yield from outcome_methods(results)
    yield from (each.message for each in results.findings if each.code in _FOR_METHODS)
    yield from () if score else _exclusions(results, external)
    if flow.patients != flow.rows_used:
        yield "Rows of one patient, and duplicate records, were treated as a cluster."
    yield from design_methods(results)
    if size := results.sample_size:
        yield f"{size.conclusion} {size.assumptions}"
    points = external.points
    yield from points_methods(results, points) if points else methods.measures(results)
    if external.scores:
        names = listed([score.column for score in external.scores])
        yield f"We compared it with {names} on the same patients, by DeLong’s test of the AUROC."
    if update := external.update:
        yield (
            f"We then updated the {update.refitted} by maximum likelihood, and estimated the "
            f"updated model’s performance by {update.folds}-fold cross-validation of that step."
        )
    yield methods.software(results, external.seed)


def _further_results(external: External) -> Iterator[str]:
    if external.development:
        yield f"In development the AUROC had been {with_interval(external.development['auroc'])}."
    for score in external.scores:
        yield (
            f"The AUROC of {score.column} was {with_interval(score.score['auroc'])}; the model’s "
            f"differed from it by {with_interval(score.comparison.differences['auroc'], 3)}, "
            f"{p_stated(score.comparison.delong_p)}."
        )
    if update := external.update:
        found = update.performance.measures
        yield (
            f"After updating, the cross-validated Brier score was "
            f"{with_interval(found['brier'], 3)} "
            f"and the calibration slope {with_interval(found['calibration_slope'])}."
        )


def _manuscript(results: Results, external: External) -> Section:
    written = [paragraph(*_methods(results, external))]
    further = *points_text(results, external.points), *_further_results(external)
    return manuscript(results, written, paragraph(*further))


def _against_the_past(results: Results, external: External) -> Iterator[VerdictPoint]:
    if external.published:
        text = f"It was typed in from {external.published.cited}"
        text += ", and later recalibrated." if external.recalibrated else "."
        if external.population:
            text += f" It was made for: {external.population.rstrip('.')}."
        yield VerdictPoint(question="Where does the model come from?", text=text)
    if not external.development:
        return
    then = external.development["auroc"]
    change = difference(results.performance.measures["auroc"], then)
    how = "Better" if change.low > 0 else "No difference was shown"
    how = "Less well" if change.high < 0 else how
    text = (
        f"{how}: the AUROC was {number(then.estimate)}, and changed by {with_interval(change, 3)}."
    )
    yield VerdictPoint(question="Does it rank as well as in development?", text=text)


def validation_verdict(results: Results, external: External) -> Verdict:
    more = [*_against_the_past(results, external)]
    more += (
        VerdictPoint(question=f"Does it beat {s.column}?", text=_beats(s)) for s in external.scores
    )
    if external.update:
        more.append(VerdictPoint(question="Does recalibration help?", text=_helps(external.update)))
    found = verdict(results, more)
    return score_verdict(found, results, external.score) if external.score else found


def validation_report(results: Results, external: External) -> Document:
    parts = (
        _patients(results, external),
        _performance(results, external),
        None if results.ranking_only else sections.decisions(results),
        centres_section(results),
        subgroups(results),
        _scores(external),
        _updating(results, external.update),
        sections.findings(results),
        _manuscript(results, external),
    )
    body = [section for section in parts if section]
    return Document(
        kind="Risk model: external validation" + (" and updating" if external.update else ""),
        title=results.title or f"Predicting {results.outcome.title}",
        facts=sections.facts(results),
        verdict=validation_verdict(results, external),
        sections=(*body, checklist(results, body, updated=external.update is not None)),
        footer=sections.footer(results),
    )
