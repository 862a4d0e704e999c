"""Which candidates a search tries, in the order that it tries them."""

from typing import get_args

from riskglass.core.errors import InputError, quoted
from riskglass.core.plan import Plan
from riskglass.core.settings.procedure import Effort, Search, Setting
from riskglass.learners.catalogue import LEARNERS
from riskglass.search.candidates import Candidate
from riskglass.search.tuning import SPACES

_THOROUGH_TRIALS = 20
_TUNED_BY_DEFAULT = ("lightgbm", "xgboost")


def _entry(
    effort: Effort, learner: str, kind: str = "", **settings: Setting
) -> tuple[int, Candidate]:
    title = LEARNERS[learner].title
    return get_args(Effort).index(effort), Candidate(
        f"{title}, {kind}" if kind else title, learner, settings
    )


# Each with the least effort that includes it. What most often earns a weight comes first, so
# that a time budget cuts what matters least.
_PORTFOLIO = (
    _entry("quick", "ridge"),
    _entry("quick", "spline"),
    _entry("quick", "lightgbm", "from splines", start="spline", learning_rate=0.04),
    _entry(
        "standard", "lightgbm", "sharp", leaves=4, learning_rate=0.2, l2=0.1, column_share=1.0,
        row_share=1.0, bins=1023, rounds=600,
    ),
    _entry("standard", "additive", start="linear", learning_rate=0.1, random_splits=True),
    _entry("standard", "xgboost"),
    _entry("standard", "lasso"),
    _entry("standard", "forest", trees=100, row_share=0.5),
    _entry("thorough", "extra_trees"),
    _entry("thorough", "mlp"),
)  # fmt: skip


def resolved(search: Search) -> Search:
    """The settings with the defaults that depend on other settings filled in."""
    trials = (
        _THOROUGH_TRIALS * (search.effort == "thorough") if search.trials is None else search.trials
    )
    ensemble = search.ensemble or ("greedy" if search.metric == "auroc" else "stack")
    return search.model_copy(update={"trials": trials, "ensemble": ensemble})


def candidates_for(plan: Plan) -> list[Candidate]:
    search = plan.search
    effort = get_args(Effort).index(search.effort)
    usual = [candidate for least, candidate in _PORTFOLIO if least <= effort]
    if search.learners is None:
        candidates = [candidate for candidate in usual if _can_honour(candidate.learner, plan)]
        tuned = [name for name in _TUNED_BY_DEFAULT if _can_honour(name, plan)]
    else:
        named = dict.fromkeys(search.learners)
        candidates = [each for name in named for each in _of_learner(name, usual)]
        tuned = [name for name in named if name in SPACES]
    candidates = [candidate for candidate in candidates if candidate.learner not in search.grids]
    for name, grid in search.grids.items():
        candidates.append(Candidate(f"{LEARNERS[name].title}, your grid", name, grid=grid))
    for name in tuned:
        if search.trials and name not in search.grids:
            candidates.append(
                Candidate(f"{LEARNERS[name].title}, tuned", name, trials=search.trials)
            )
    unknown = set(search.finished or ()) - {candidate.name for candidate in candidates}
    if unknown:
        raise InputError(
            f"finished names {quoted(sorted(unknown))}, which these settings would not try. "
            "Remove finished to search afresh."
        )
    return candidates


def _can_honour(name: str, plan: Plan) -> bool:
    learner = LEARNERS[name]
    return (learner.monotone or not plan.steps.monotone) and (
        learner.regression or plan.validation.scheme != "bootstrap"
    )


def _of_learner(name: str, usual: list[Candidate]) -> list[Candidate]:
    """A learner's candidates at this effort, else its first at any effort, else its defaults."""
    anywhere = [candidate for _, candidate in _PORTFOLIO if candidate.learner == name]
    return (
        [c for c in anywhere if c in usual]
        or anywhere[:1]
        or [Candidate(LEARNERS[name].title, name)]
    )
