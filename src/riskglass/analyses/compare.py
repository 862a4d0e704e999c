"""[compare]: DeLong tests between learners, panels for each, and the leaders side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from riskglass.analyses.figures import roc_curves
from riskglass.analyses.leaders import explain_leaders, leader_blocks
from riskglass.analyses.learner_panels import LearnerPanels, learner_result
from riskglass.analyses.result import AnalysisResult, PrimaryAnalysis
from riskglass.analyses.standalone import competitor
from riskglass.core.cohort import Cohort, Dataset
from riskglass.core.errors import InputError, quoted
from riskglass.core.messages import setting
from riskglass.core.observations import HeldOut
from riskglass.core.records import Estimate, Record
from riskglass.evaluation.curves import RocCurve, roc_curve
from riskglass.evaluation.development import Development
from riskglass.evaluation.performance import compare, event_view
from riskglass.execution.workers import Workers
from riskglass.model.saved import beats_chance
from riskglass.report.cells import interval, probability
from riskglass.report.document import Block, Heading, Paragraph, ReportTable, Row, Section
from riskglass.report.figures.display import Display
from riskglass.spec.analyses import Compare
from riskglass.spec.plan import Plan
from riskglass.spec.section import validated
from riskglass.stats.uncertainty import holm
from riskglass.training.ensemble import TunedCandidate
from riskglass.training.portfolio import candidates_for

_NOISE = "No signal was shown, so what each model leans on would describe noise."


class Pair(Record):
    """The first's AUROC minus the second's. `holm_p` allows for the number of pairs."""

    first: str
    second: str
    difference: Estimate
    delong_p: float
    holm_p: float


class Pairwise(Record):
    """`curves` is empty for a multiclass outcome."""

    pairs: tuple[Pair, ...]
    curves: dict[str, RocCurve]


def pairwise(held_out: Mapping[str, HeldOut]) -> Pairwise:
    names = list(combinations(held_out, 2))
    found = [compare(held_out[first], held_out[second]) for first, second in names]
    adjusted = holm([each.delong_p for each in found])
    pairs = (
        Pair(first=a, second=b, difference=c.differences["auroc"], delong_p=c.delong_p, holm_p=p)
        for (a, b), c, p in zip(names, found, adjusted, strict=True)
    )
    curves = {
        name: roc_curve(view.event, view.risk, each.fold, view.patients)
        for name, each in held_out.items()
        if (view := event_view(each))
    }
    return Pairwise(pairs=tuple(pairs), curves=curves)


def _pairs(found: Pairwise, suffix: str) -> Iterator[Block]:
    if found.curves:
        yield replace(roc_curves(found.curves), name=f"learners_roc{suffix}")
    rows = [
        Row([
            pair.first, pair.second, interval(pair.difference, 3),
            probability(pair.delong_p), probability(pair.holm_p),
        ])
        for pair in found.pairs
    ]  # fmt: skip
    header = ["First", "Second", "Difference in AUROC (95% CI)", "DeLong P", "Holm P"]
    note = "First minus second, on the same held-out patients. Holm’s P allows for all the pairs."
    title = "Each learner against each other"
    yield ReportTable(f"learners_delong{suffix}", title, header, rows, [note], (0, 1))


def check(plan: Plan, cohort: Cohort) -> None:
    _check(plan, cohort, "[compare]")
    for variant in (each for each in plan.variants if each.compare):
        own = validated(Plan, variant.applied_to(plan))
        _check(own, cohort, f"In the variant '{variant.name}', compare")


def _check(plan: Plan, cohort: Cohort, where: str) -> None:
    if (asked := plan.compare) is None:
        return
    candidates = candidates_for(plan, rows=len(cohort.dataset), schema=cohort.schema)
    tried = [candidate.learner for candidate in candidates]
    leaders = asked.leaders or 0
    named = (*(asked.learners or ()), *(() if isinstance(leaders, int) else leaders))
    if absent := [name for name in dict.fromkeys(named) if name not in tried]:
        raise InputError(
            f"{where} names {quoted(absent)}, which the search does not try. It tries "
            f"{quoted(dict.fromkeys(tried))}: add to " + setting("search.learners") + "."
        )
    if isinstance(leaders, int) and leaders > len(tried):
        raise InputError(
            f"{where} asks for {leaders} leaders, and the search tries only "
            f"{len(tried)}. Lower leaders, or add to " + setting("search.learners") + "."
        )
    if not isinstance(leaders, int) and len(set(leaders)) < len(leaders):
        raise InputError(f"{where} names a leader twice. Name each once.")
    if (leaders or asked.panels) and plan.search.time_budget:
        raise InputError("A time budget cannot cover leaders or panels. Remove one of the two.")


def analyse(primary: PrimaryAnalysis, workers: Workers) -> AnalysisResult | None:
    """The study's own search first, then that of each variant that asks."""
    blocks, results = _compared(primary.cohort.dataset, primary.plan, primary.development, workers)
    arms = [arm for arm in primary.variants if arm.variant.compare]
    for place, arm in enumerate(arms, start=1):
        more, own = _compared(arm.cohort.dataset, arm.plan, arm.development, workers, f"_{place}")
        blocks += [Heading(arm.name), *more]
        results.setdefault("variants", {})[arm.name] = own
    if not blocks:
        return None
    private = [each for each in blocks if isinstance(each, Display) and each.private]
    shared = [each for each in blocks if not (isinstance(each, Display) and each.private)]
    section = Section("compare", "Learners head to head", shared)
    return AnalysisResult(section, results, private_figures=private)


def _compared(
    dataset: Dataset, plan: Plan, development: Development, workers: Workers, suffix: str = ""
) -> tuple[list[Block], dict[str, Any]]:
    asked = plan.compare or Compare()
    blocks: list[Block] = []
    results: dict[str, Any] = {"pairs": (), "leaders": None}
    if asked == Compare():
        return blocks, results
    # The leaderboard is in order of log loss.
    ranked = [r.choice for r in development.leaderboard if r.choice and r.status == "candidate"]
    named = [c for name in dict.fromkeys(asked.learners or ()) for c in ranked if c.learner == name]
    if len(named) > 1:
        pairs = pairwise({each.name: development.candidates[each.name] for each in named})
        blocks += _pairs(pairs, suffix)
        results["pairs"] = pairs.pairs
    if asked.panels and (shown := named if asked.learners else ranked):
        more, results["learners"] = _panels(shown, dataset, plan, development, suffix)
        blocks += more
    if len(best := _best(ranked, asked.leaders)) > 1:
        leaders = [competitor(development, each, plan.steps.calibration) for each in best]
        found = explain_leaders(leaders, dataset, seed=plan.seed, jobs=workers.jobs)
        text = (
            "Each was fitted to all patients, and recalibrated on its own. This describes the "
            "models, not the disease."
        )
        blocks.append(Paragraph(text, lead="The leaders, explained side by side."))
        informative = beats_chance(development.performance.measures)
        blocks += leader_blocks(found, suffix) if informative else [Paragraph(_NOISE, "caution")]
        results["leaders"] = found.summary()
    blocks += [
        Paragraph(f"{row.name} is not compared: {row.reason}", "caution")
        for row in development.leaderboard
        if row.status in ("failed", "unfinished", "beaten")
    ]
    return blocks, results


def _best(
    ranked: Sequence[TunedCandidate], leaders: int | Sequence[str] | None
) -> Sequence[TunedCandidate]:
    if leaders is None or isinstance(leaders, int):
        return ranked[: leaders or 0]
    first_of = {each.learner: each for each in reversed(ranked)}
    return [first_of[name] for name in leaders if name in first_of]


def _panels(
    shown: Sequence[TunedCandidate],
    dataset: Dataset,
    plan: Plan,
    development: Development,
    suffix: str,
) -> tuple[list[Block], object]:
    asked = (plan.compare or Compare()).panels
    competitors = [competitor(development, each, plan.steps.calibration) for each in shown]
    results = {each.name: learner_result(each, asked, dataset, plan.seed) for each in competitors}
    panels = LearnerPanels(competitors, results, dataset, suffix)
    text = "Here each learner stands alone, with a recalibration and a threshold of its own."
    blocks: list[Block] = [Paragraph(text), panels.models()]
    if "accuracy" in asked:
        blocks += panels.accuracy()
    if "calibration" in asked:
        blocks += panels.calibration()
    if "importance" in asked:
        informative = beats_chance(development.performance.measures)
        blocks += panels.importance() if informative else [Paragraph(_NOISE, "caution")]
    return blocks, results
