"""[compare]: DeLong tests between learners, and the leaders explained side by side."""

import numpy as np

from riskglass.core.cohort import Cohort, Sample
from riskglass.core.errors import InputError, quoted
from riskglass.core.plan import Plan
from riskglass.explain.leaders import Leaders, side_by_side
from riskglass.explain.shapley import affordable_patients, shapley_values
from riskglass.model.riskmodel import Calibrator, RiskModel
from riskglass.report.comparisons import compare_section
from riskglass.search.assembly import Choice
from riskglass.search.candidates import Candidate, Failure
from riskglass.search.course import whole_course
from riskglass.search.portfolio import candidates_for
from riskglass.search.trials import Trainer
from riskglass.search.workers import Workers
from riskglass.study.analyses.addendum import Addendum
from riskglass.study.run import Run
from riskglass.validate.pairwise import pairwise

_MOST_PATIENTS = 200


def check(plan: Plan, cohort: Cohort) -> None:
    if plan.compare is None:
        return
    tried = [candidate.learner for candidate in candidates_for(plan, rows=len(cohort.sample))]
    if absent := [name for name in plan.compare.learners or () if name not in tried]:
        raise InputError(
            f"[compare] names {quoted(absent)}, which the search does not try. It tries "
            f"{quoted(dict.fromkeys(tried))}: add to learners under [search]."
        )
    if (plan.compare.leaders or 0) > len(tried):
        raise InputError(
            f"[compare] asks for {plan.compare.leaders} leaders, and the search tries only "
            f"{len(tried)}. Lower leaders, or add to learners under [search]."
        )
    if plan.compare.leaders and plan.search.time_budget:
        raise InputError("A time budget cannot cover refitting the leaders. Remove one of the two.")


def analyse(run: Run, workers: Workers[Sample]) -> Addendum | None:
    asked, development = run.plan.compare, run.development
    if asked is None or not (asked.learners or asked.leaders):
        return None
    # The leaderboard is in order of log loss.
    ranked = [r.choice for r in development.leaderboard if r.choice and r.status == "candidate"]
    named = [c.name for name in asked.learners or () for c in ranked if c.learner == name]
    pairs = pairwise({n: development.candidates[n] for n in named}) if len(named) > 1 else None
    leaders = None
    if asked.leaders and len(ranked) > 1:
        leaders = _explained(run, ranked[: asked.leaders], workers)
    absent = [
        f"{row.name} is not compared: {row.reason}"
        for row in development.leaderboard
        if row.status in ("failed", "unfinished", "beaten")
    ]
    section = compare_section(run.results, pairs, leaders, absent=absent)
    return Addendum(section, {"pairs": pairs.pairs if pairs else (), "leaders": leaders})


def alone(run: Run, choice: Choice, workers: Workers[Sample]) -> RiskModel:
    """A candidate as the search settled it, fitted to every row and not recalibrated."""
    course = whole_course(np.arange(len(workers.shared)), np.arange(1))
    candidate = Candidate(choice.name, choice.learner, choice.settings)
    (trained,) = Trainer(workers, run.plan, [course], None).train([candidate])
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
            link=run.risk_model.kind.link, intercept=np.zeros(run.risk_model.outputs)
        ),
        "dropped": (),
    }
    return RiskModel(**dict(run.risk_model) | own)


def _explained(run: Run, leaders: list[Choice], workers: Workers[Sample]) -> Leaders:
    models = {choice.name: alone(run, choice, workers) for choice in leaders}
    count = min(_MOST_PATIENTS, *map(affordable_patients, models.values()))
    patients = np.random.default_rng(run.plan.seed).permutation(run.explanation.patients)[:count]
    return side_by_side(
        {
            name: shapley_values(model, patients, seed=run.plan.seed, jobs=workers.jobs)
            for name, model in models.items()
        }
    )
