"""[compare]: DeLong tests between learners, and the leaders explained side by side."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
from matplotlib.figure import Figure

from riskglass.analyses.figures import roc_curves
from riskglass.analyses.result import AnalysisResult, PrimaryAnalysis
from riskglass.core.cohort import Cohort
from riskglass.core.errors import InputError, quoted
from riskglass.core.messages import setting
from riskglass.core.observations import HeldOut
from riskglass.core.records import Estimate, Record
from riskglass.evaluation.curves import RocCurve, roc_curve
from riskglass.evaluation.performance import compare, event_view
from riskglass.evaluation.results import Results
from riskglass.execution.workers import Failure, Workers
from riskglass.explain.explanation import Explanation
from riskglass.explain.shapley import affordable_patients, shapley_values
from riskglass.model.riskmodel import Calibrator, RiskModel
from riskglass.report.cells import interval, plain, probability
from riskglass.report.document import (
    Block,
    Heading,
    Paragraph,
    ReportTable,
    Row,
    Section,
)
from riskglass.report.figures.display import (
    PALETTE,
    WIDE,
    Display,
)
from riskglass.report.figures.labels import fitted
from riskglass.spec.plan import Plan
from riskglass.stats.uncertainty import holm
from riskglass.training.candidates import Candidate
from riskglass.training.ensemble import TunedCandidate
from riskglass.training.portfolio import candidates_for
from riskglass.training.splits import without_folds
from riskglass.training.trainer import Trainer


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


class Leaders(Record):
    """`importance` gives each model's mean absolute contribution to risk, by predictor.

    `agreement` is the correlation of each model's contributions with the first model's, over
    all the patients and predictors.
    """

    patients: int
    importance: dict[str, dict[str, float]]
    agreement: dict[str, float]

    @property
    def predictors(self) -> list[str]:
        """Most important first, on average."""
        models = list(self.importance.values())
        return sorted(models[0], key=lambda name: -sum(each[name] for each in models))


def side_by_side(explained: Mapping[str, Explanation]) -> Leaders:
    first = next(iter(explained.values()))
    importance = {
        name: dict(zip(first.schema.names, each.importance.mean(axis=1).tolist(), strict=True))
        for name, each in explained.items()
    }
    with np.errstate(invalid="ignore", divide="ignore"):
        agreement = np.corrcoef([each.contributions.ravel() for each in explained.values()])
    return Leaders(
        patients=len(first.patients),
        importance=importance,
        agreement=dict(zip(explained, np.atleast_2d(agreement)[0].tolist(), strict=True)),
    )


_MOST_PATIENTS = 200


_MOST_PREDICTORS = 15


def leaders_importance(leaders: Leaders, titles: Mapping[str, str]) -> Display:
    shown = leaders.predictors[:_MOST_PREDICTORS]

    def draw(figure: Figure) -> None:
        panels = figure.subplots(1, len(leaders.importance), sharex=True, sharey=True)
        for axes, colour, (name, own) in zip(
            panels, PALETTE, leaders.importance.items(), strict=False
        ):
            axes.barh(np.arange(len(shown)), [100 * own[each] for each in shown], color=colour)
            axes.set_title(name, fontsize=8.5)
            axes.grid(axis="x")
            axes.tick_params(axis="y", length=0)
        panels[0].set_yticks(
            range(len(shown)), [fitted(titles[name], lines=1, size=9) for name in shown]
        )
        panels[0].set_ylim(len(shown) - 0.4, -0.6)
        figure.supxlabel("Mean absolute contribution to risk (percentage points)", fontsize=9)

    caption = (
        f"Shapley values for the same {leaders.patients:,} patients. What every model leans on is "
        "more likely to be in the data than what only one does."
    )
    size = (WIDE, 1.1 + 0.24 * len(shown))
    return Display("leaders", "What the leading models lean on", caption, draw, size)


def _pairs(found: Pairwise) -> Iterator[Block]:
    if found.curves:
        yield roc_curves(found.curves)
    rows = [
        Row([
            pair.first, pair.second, interval(pair.difference, 3),
            probability(pair.delong_p), probability(pair.holm_p),
        ])
        for pair in found.pairs
    ]  # fmt: skip
    header = ["First", "Second", "Difference in AUROC (95% CI)", "DeLong P", "Holm P"]
    note = "First minus second, on the same held-out patients. Holm’s P allows for all the pairs."
    yield ReportTable(
        "learners_delong", "Each learner against each other", header, rows, [note], (0, 1)
    )


def _leaders(results: Results, leaders: Leaders) -> Iterator[Block]:
    yield Heading("The leaders explained side by side")
    text = (
        "These candidates had the lowest held-out log loss. Each was refitted to all patients and "
        "explained before recalibration. This describes the models, not the disease."
    )
    yield Paragraph(text)
    if not results.informative:
        text = "No signal was shown, so what each model leans on would describe noise."
        yield Paragraph(text, "caution")
        return
    titles = dict(zip(leaders.predictors, results.titles(leaders.predictors), strict=True))
    yield leaders_importance(leaders, titles)
    rows = [
        Row([title, *(plain(100 * own[name], 1) for own in leaders.importance.values())])
        for name, title in titles.items()
    ]
    rows.append(
        Row(["Agreement with the first", *map(plain, leaders.agreement.values())], "strong")
    )
    note = (
        "In percentage points of risk. Agreement is the correlation of the models’ contributions "
        "over all patients and predictors."
    )
    header = ["Predictor", *leaders.importance]
    yield ReportTable(
        "leaders", "Mean absolute contribution in each leading model", header, rows, [note]
    )


def compare_section(
    results: Results, pairs: Pairwise | None, leaders: Leaders | None, *, absent: list[str]
) -> Section:
    blocks = [*(_pairs(pairs) if pairs else ()), *(_leaders(results, leaders) if leaders else ())]
    blocks += [Paragraph(text, "caution") for text in absent]
    return Section("compare", "Learners head to head", blocks)


def check(plan: Plan, cohort: Cohort) -> None:
    if plan.compare is None:
        return
    candidates = candidates_for(plan, rows=len(cohort.dataset), schema=cohort.schema)
    tried = [candidate.learner for candidate in candidates]
    if absent := [name for name in plan.compare.learners or () if name not in tried]:
        raise InputError(
            f"[compare] names {quoted(absent)}, which the search does not try. It tries "
            f"{quoted(dict.fromkeys(tried))}: add to " + setting("search.learners") + "."
        )
    if (plan.compare.leaders or 0) > len(tried):
        raise InputError(
            f"[compare] asks for {plan.compare.leaders} leaders, and the search tries only "
            f"{len(tried)}. Lower leaders, or add to " + setting("search.learners") + "."
        )
    if plan.compare.leaders and plan.search.time_budget:
        raise InputError("A time budget cannot cover refitting the leaders. Remove one of the two.")


def analyse(primary: PrimaryAnalysis, workers: Workers) -> AnalysisResult | None:
    asked, development = primary.plan.compare, primary.development
    if asked is None or not (asked.learners or asked.leaders):
        return None
    # The leaderboard is in order of log loss.
    ranked = [r.choice for r in development.leaderboard if r.choice and r.status == "candidate"]
    named = [c.name for name in asked.learners or () for c in ranked if c.learner == name]
    pairs = pairwise({n: development.candidates[n] for n in named}) if len(named) > 1 else None
    leaders = None
    if asked.leaders and len(ranked) > 1:
        leaders = _explained(primary, ranked[: asked.leaders], workers)
    absent = [
        f"{row.name} is not compared: {row.reason}"
        for row in development.leaderboard
        if row.status in ("failed", "unfinished", "beaten")
    ]
    section = compare_section(primary.results, pairs, leaders, absent=absent)
    return AnalysisResult(section, {"pairs": pairs.pairs if pairs else (), "leaders": leaders})


def alone(primary: PrimaryAnalysis, choice: TunedCandidate, workers: Workers) -> RiskModel:
    """A candidate as the search settled it, fitted to every row and not recalibrated."""
    outer = without_folds(np.arange(len(primary.cohort.dataset)), np.arange(1))
    candidate = Candidate(choice.name, choice.learner, choice.settings)
    (trained,) = Trainer(primary.cohort.dataset, primary.plan, workers, [outer]).train([candidate])
    if isinstance(trained, Failure):
        raise InputError(f"{choice.name} could not be refitted, because {trained.reason}.")
    fit, labels = trained[0], trained[0].whole.labels
    # An outside engine names its one stage after whichever model led its own search.
    stage = labels.index(choice.stage) if len(labels) > 1 else 0
    own = {
        "steps": fit.prepared.design.steps,
        "members": (fit.whole.member(stage, choice.name),),
        "weights": fit.whole.slopes[[stage]],
        "calibrator": Calibrator(
            link=primary.model.risk_model.kind.link,
            intercept=np.zeros(primary.model.risk_model.outputs),
        ),
        "dropped": (),
    }
    return RiskModel(**dict(primary.model.risk_model) | own).averaging_over(
        fit.prepared.design.marginal
    )


def _explained(
    primary: PrimaryAnalysis, leaders: list[TunedCandidate], workers: Workers
) -> Leaders:
    models = {choice.name: alone(primary, choice, workers) for choice in leaders}
    count = min(_MOST_PATIENTS, *map(affordable_patients, models.values()))
    patients = np.random.default_rng(primary.plan.seed).permutation(primary.explanation.patients)[
        :count
    ]
    return side_by_side(
        {
            name: shapley_values(model, patients, seed=primary.plan.seed, jobs=workers.jobs)
            for name, model in models.items()
        }
    )
