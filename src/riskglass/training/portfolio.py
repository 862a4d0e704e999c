"""Which candidates a search tries, in the order that it tries them."""

from math import log2
from typing import Any, get_args

from riskglass.core.errors import InputError, quoted
from riskglass.core.schema import Schema
from riskglass.learners.catalogue import LEARNERS
from riskglass.outcomes.kinds import kind_of
from riskglass.spec.plan import Plan
from riskglass.spec.procedure import Effort, Search, Setting
from riskglass.training.candidates import Candidate
from riskglass.training.schemes import LARGE_TABLE
from riskglass.training.tuning import SPACES

_THOROUGH_TRIALS = 20
_ROWS_FOR_ALL_ROUNDS = 3000
# With a tree for every level in each round, boosting gets as far in fewer, and bears longer steps.
_MULTICLASS_ROUNDS, _MULTICLASS_STEP = 0.65, 1.6
# The ensemble averages out most of a forest's random error, so a small one serves as well.
_SMALL_FOREST: dict[str, Setting] = {"trees": 50, "row_share": 0.5}
# A forest's time and size would otherwise grow faster than the table.
_ROWS_PER_TREE, _COLUMNS_PER_SPLIT = 15_000, 24
# With more predictors than the first number, flexible learners get the best so many.
_WIDE_TABLE, _SCREENED_TO = 60, 40
# Beyond this many for each event, further patients without it add almost nothing to a fit.
_CONTROLS_PER_EVENT = 20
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
    _entry(
        "quick", "lightgbm",
        rounds=320, learning_rate=0.1, min_leaf=20, l2=0.1, row_share=1.0, bins=1023,
    ),
    _entry(
        "standard", "xgboost", "from splines", start="spline",
        rounds=400, learning_rate=0.03, depth=4, min_weight=3.0, l2=20.0, row_share=0.5,
        column_share=0.3,
    ),
    _entry(
        "standard", "lightgbm", "sharp cuts",
        rounds=700, learning_rate=0.15, leaves=5, l2=0.1, row_share=1.0, column_share=1.0,
        bins=1023,
    ),
    _entry(
        "standard", "additive", start="linear", random_splits=True, rounds=400, learning_rate=0.1
    ),
    _entry(
        "standard", "lightgbm", "random cuts", random_splits=True,
        rounds=500, learning_rate=0.06, min_leaf=5, column_share=1.0,
    ),
    _entry("standard", "lasso"),
    _entry("standard", "extra_trees", trees=100),
    _entry("thorough", "forest", trees=100, row_share=0.6),
    _entry("thorough", "xgboost", rounds=400, learning_rate=0.04),
    _entry("thorough", "lightgbm", "from splines", start="spline", rounds=300, learning_rate=0.04),
    _entry("thorough", "mlp"),
)  # fmt: skip

# One slope for all grades is learned from fewer patients than one for each. A large table has
# enough for either.
_ORDERED = _entry("quick", "spline_ordinal")

# Hazard models learn from censored rows too. The others need no proportional hazards.
_TIME_TO_EVENT = (
    _entry("quick", "spline_cox", reach=1.0),
    _entry("quick", "spline"),
    _entry(
        "quick", "boosted_cox", "random cuts", random_splits=True,
        rounds=400, learning_rate=0.06, min_leaf=5, column_share=1.0,
    ),
    _entry("standard", "ridge"),
    _entry(
        "standard", "lightgbm", "random cuts", random_splits=True,
        rounds=400, learning_rate=0.06, min_leaf=5, column_share=1.0,
    ),
    _entry(
        "standard", "xgboost", "from splines", start="spline",
        rounds=300, learning_rate=0.03, depth=4, min_weight=3.0, l2=20.0, row_share=0.5,
        column_share=0.3,
    ),
    _entry(
        "standard", "boosted_cox", "from splines", start="spline",
        rounds=400, learning_rate=0.04, l2=20.0, row_share=0.5, column_share=0.3,
    ),
    _entry("standard", "extra_trees", trees=100),
    _entry("standard", "lightgbm", rounds=320, learning_rate=0.06, min_leaf=20, row_share=1.0),
    _entry("thorough", "ridge_cox", competing="cause-specific"),
    _entry("thorough", "lasso"),
    _entry("thorough", "forest", trees=100, row_share=0.6),
    _entry("thorough", "mlp"),
)  # fmt: skip


def resolved(search: Search) -> Search:
    """The settings with the defaults that depend on other settings filled in."""
    trials = (
        _THOROUGH_TRIALS * (search.effort == "thorough") if search.trials is None else search.trials
    )
    ensemble = search.ensemble or ("greedy" if search.metric == "auroc" else "stack")
    return search.model_copy(update={"trials": trials, "ensemble": ensemble})


def candidates_for(
    plan: Plan, *, rows: int, schema: Schema | None = None, events: int | None = None
) -> list[Candidate]:
    """Without a `schema`, sizes may differ, and there is none that needs an ordered outcome.

    `events` counts the rows outside the outcome's commonest level.
    """
    search = plan.search
    effort = get_args(Effort).index(search.effort)
    portfolio = list(_TIME_TO_EVENT if plan.follow_up else _PORTFOLIO)
    if schema and schema.outcome.ordered and rows <= LARGE_TABLE:
        portfolio.insert(1, _ORDERED)
    usual = [
        each for least, each in portfolio if least <= effort or each.name in (search.finished or ())
    ]
    learned_from = rows
    if search.learners is None and search.effort != "thorough":
        usual = [c.with_settings(**_SMALL_FOREST) if "trees" in c.settings else c for c in usual]
        if schema and len(schema.modelled) > _WIDE_TABLE and not plan.steps.selects:
            usual = [_screened(each) for each in usual]
        if events and rows > max(LARGE_TABLE, 2 * _CONTROLS_PER_EVENT * events):
            usual = [each.with_settings(controls_per_event=_CONTROLS_PER_EVENT) for each in usual]
            learned_from = (1 + _CONTROLS_PER_EVENT) * events
    usual = [_sized(each, learned_from, schema) for each in usual]
    if search.time_budget and rows > LARGE_TABLE:
        # After the quickest candidate, the boosters: on a large table they matter most.
        usual[1:] = sorted(usual[1:], key=lambda each: "rounds" not in each.settings)
    if search.learners is None:
        candidates = [candidate for candidate in usual if _can_honour(candidate.learner, plan)]
        tuned = [name for name in _TUNED_BY_DEFAULT if _can_honour(name, plan)]
    else:
        named = dict.fromkeys(search.learners)
        candidates = [
            each
            for name in named
            for each in [one for one in usual if one.learner == name]
            or [_of_learner(name, search.effort, rows, schema)]
        ]
        tuned = [name for name in named if name in SPACES]
    candidates = [candidate for candidate in candidates if candidate.learner not in search.grids]
    for name, grid in search.grids.items():
        # A setting with one value needs no search.
        fixed = {setting: values[0] for setting, values in grid.items() if len(values) == 1}
        varied = {setting: values for setting, values in grid.items() if len(values) > 1}
        title = f"{LEARNERS[name].title}, your grid" if varied else LEARNERS[name].title
        settings = LEARNERS[name].at_effort.get(search.effort, {}) | fixed
        candidates.append(Candidate(title, name, settings, grid=varied))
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


def _screened(candidate: Candidate) -> Candidate:
    """Straight lines are quick on any number of predictors, and can use many weak ones."""
    if candidate.learner in ("ridge", "lasso"):
        return candidate
    if "bins" in candidate.settings:
        # On so many predictors, trying every cut would take half of a booster's time.
        candidate = candidate.with_settings(bins=LEARNERS[candidate.learner].defaults["bins"])
    return candidate.with_settings(screened_to=_SCREENED_TO)


def _sized(candidate: Candidate, rows: int, schema: Schema | None) -> Candidate:
    predictors = int(candidate.settings.get("screened_to") or (len(schema.names) if schema else 1))
    usual = LEARNERS[candidate.learner].defaults | candidate.settings
    sized: dict[str, Setting] = {}
    if "rounds" in candidate.settings:
        sized = _booster_for(
            rows, usual, multiclass=schema is not None and not kind_of(schema.outcome).has_event
        )
    elif "trees" in candidate.settings:
        most = {"row_share": _ROWS_PER_TREE / rows, "column_share": _COLUMNS_PER_SPLIT / predictors}
        sized = {name: float(f"{x:.2g}") for name, x in most.items() if x < float(usual[name])}
    return candidate.with_settings(**sized)


def _booster_for(rows: int, usual: dict[str, Any], *, multiclass: bool) -> dict[str, Setting]:
    """A small table stops helping sooner. A large one bears bigger trees in fewer, longer steps."""
    rounds = usual["rounds"] * (_MULTICLASS_ROUNDS if multiclass else 1)
    if rows <= LARGE_TABLE:
        step = _MULTICLASS_STEP if multiclass else 1
        return {
            "rounds": round(rounds / step * min(1.0, rows / _ROWS_FOR_ALL_ROUNDS) ** 0.5),
            "learning_rate": round(usual["learning_rate"] * step, 3),
        }
    growth = min((rows / LARGE_TABLE) ** 0.25, 3)
    sized = {
        "rounds": round(rounds / growth**0.6),
        "learning_rate": round(min(usual["learning_rate"] * growth, 0.15), 3),
    }
    if "leaves" in usual:
        return sized | {"leaves": round(usual["leaves"] * growth)}
    return sized | {"depth": usual["depth"] + round(log2(growth))}


def _can_honour(name: str, plan: Plan) -> bool:
    learner = LEARNERS[name]
    return (learner.monotone or not plan.steps.monotone) and (
        learner.regression or plan.validation.scheme != "bootstrap"
    )


def _of_learner(name: str, effort: Effort, rows: int, schema: Schema | None) -> Candidate:
    """For a learner with no candidate at this effort: its first at any, or else its defaults."""
    for _, candidate in (*_PORTFOLIO, *_TIME_TO_EVENT):
        if candidate.learner == name:
            return _sized(candidate, rows, schema)
    return Candidate(LEARNERS[name].title, name, LEARNERS[name].at_effort.get(effort, {}))
