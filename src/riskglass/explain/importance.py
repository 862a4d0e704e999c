"""Permutation importance, and how sure a ranking of predictors is across samples and methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError
from riskglass.core.records import Estimate, Flags, Floats, Ints
from riskglass.core.schema import Schema
from riskglass.core.seeds import seed_for
from riskglass.core.wording import listed, ordinal
from riskglass.model.riskmodel import BATCH, RiskModel
from riskglass.outcomes.kinds import kind_of
from riskglass.stats.proportions import Z
from riskglass.stats.uncertainty import mean, on_log_scale, wald


@dataclass(frozen=True)
class Permutation:
    """Log loss with each predictor shuffled, minus and over the `loss` as it was.

    `rows` is the number of different held-out rows, each shuffled `shuffles` times.
    """

    schema: Schema
    loss: float
    difference: tuple[Estimate, ...]
    ratio: tuple[Estimate, ...]
    rows: int
    shuffles: int

    @property
    def importance(self) -> Floats:
        return np.array([each.estimate for each in self.difference])

    @property
    def confirmed(self) -> Flags:
        """Whether shuffling does harm, with a 2.5% chance of any false alarm (Bonferroni)."""
        errors = np.array([each.high - each.estimate for each in self.difference]) / Z
        tested = max(int(np.count_nonzero(errors)), 1)
        confirmed: Flags = self.importance > np.maximum(-ndtri(0.025 / tested) * errors, 1e-12)
        return confirmed

    def frame(self) -> pd.DataFrame:
        """A row for each predictor, the most important first."""
        table = pd.DataFrame({"predictor": self.schema.names})
        for name, estimates in (("difference", self.difference), ("ratio", self.ratio)):
            cells = [(each.estimate, each.low, each.high) for each in estimates]
            table[[name, f"{name}_low", f"{name}_high"]] = cells
        table["confirmed"] = self.confirmed
        return table.sort_values("difference", ascending=False, kind="stable", ignore_index=True)


def permutation_importance(
    folds: Sequence[tuple[RiskModel, Ints]],
    dataset: Dataset,
    *,
    shuffles: int = 5,
    inflation: float = 1.0,
    seed: int = 0,
) -> Permutation:
    """Each fold is a model and rows of `dataset` that it never saw; values move among those rows.

    Intervals treat patients as the unit. A row counts twice in them, as it receives a value and
    gives one. `inflation` widens them as it does those of performance (see `HeldOut`).
    """
    if shuffles < 1:
        raise InputError(f"shuffles must be 1 or more, not {shuffles}.")
    if sum(len(rows) for _, rows in folds) < 2:
        raise InputError("Shuffling needs two rows or more.")
    parts = [
        _shuffled(model, dataset.take(rows), shuffles, seed_for(seed, "shuffle", number))
        for number, (model, rows) in enumerate(folds)
    ]
    plain, received, given = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
    row = np.concatenate([rows for _, rows in folds])
    patients = kind_of(dataset.schema.outcome).patients(dataset.take(row))
    patients = replace(patients, repeats=np.bincount(row)[row], inflation=inflation)
    loss, differences, ratios = mean(plain, patients), [], []
    for own, others in zip(received, given, strict=True):
        rise = mean(own, patients)
        influence = rise.influence + mean(others, patients).influence
        differences.append(wald(rise.value, patients.variance(influence)))
        share = rise.value / max(loss.value, 1e-12)
        relative = (influence - share * loss.influence) / max(loss.value, 1e-12)
        ratios.append(on_log_scale(1 + share, patients.variance(relative)))
    rows = len(np.unique(row))
    return Permutation(
        dataset.schema, loss.value, tuple(differences), tuple(ratios), rows, shuffles
    )


def _shuffled(
    model: RiskModel, held: Dataset, shuffles: int, seed: int
) -> tuple[Floats, Floats, Floats]:
    """Each row's loss, and by predictor the mean rise where the row receives and where it gives."""
    rows, predictors = held.values.shape
    kind = kind_of(held.schema.outcome)
    plain = kind.losses(held, model.risk(held.values))["log_loss"]
    received, given = np.zeros((2, predictors, rows))
    # A value is given as often as its row weighs.
    weight = held.counts / held.counts.mean()
    rng = np.random.default_rng(seed)
    # Each row takes from the next in a random ring, so none keeps its own value.
    donors = np.empty((shuffles, rows), dtype=np.int64)
    for donor in donors:
        ring = rng.permutation(rows)
        donor[ring] = np.roll(ring, 1)
    used = [model.variables.names.index(name) for name in model.used_predictors]
    trials = [(place, donor) for place in used for donor in donors]
    step = max(BATCH // rows, 1)
    for start in range(0, len(trials), step):
        batch = trials[start : start + step]
        values = np.tile(held.values, (len(batch), 1, 1))
        for table, (place, donor) in zip(values, batch, strict=True):
            table[:, place] = held.values[donor, place]
        risks = model.risk(values.reshape(-1, predictors))
        for risk, (place, donor) in zip(np.split(risks, len(batch)), batch, strict=True):
            rise = (kind.losses(held, risk)["log_loss"] - plain) / shuffles
            received[place] += rise * weight[donor]
            given[place, donor] += rise * weight
    return plain, received, given


SHAPLEY = "Shapley values"
# A disagreement matters if one method puts the predictor this high, and another this much lower.
_LEADING, _APART = 5, 3


@dataclass(frozen=True)
class Ranking:
    """Each predictor's rank by each method, from 1. Ties share the better rank.

    `interval` is (predictors, 2): the best and the worst Shapley rank that the folds leave
    plausible. One fold gives none.
    """

    schema: Schema
    ranks: dict[str, Ints]
    interval: Ints | None
    folds: int

    @property
    def disputed(self) -> list[int]:
        """Leading predictors that another method ranks three places lower and at twice the rank."""
        ranks = np.array(list(self.ranks.values()))
        best, worst = ranks.min(axis=0), ranks.max(axis=0)
        apart = (best <= _LEADING) & (worst >= np.maximum(best + _APART, 2 * best))
        return sorted(np.flatnonzero(apart).tolist(), key=lambda place: best[place])

    def frame(self) -> pd.DataFrame:
        ranks = {f"rank_{name.split()[0].casefold()}": rank for name, rank in self.ranks.items()}
        table = pd.DataFrame({"predictor": self.schema.names, **ranks})
        if self.interval is not None:
            table[["best_rank", "worst_rank"]] = self.interval
        table["disputed"] = table.index.isin(self.disputed)
        return table.sort_values("rank_shapley", kind="stable", ignore_index=True)


def ranks_of(importance: Floats) -> Ints:
    """One more than the number of predictors that matter more.

    >>> ranks_of(np.array([0.0, 3.0, 0.0, 1.0])).tolist()
    [3, 1, 3, 2]
    """
    return np.searchsorted(np.sort(-importance), -importance) + 1


def rank_predictors(
    schema: Schema, importance: Mapping[str, Floats], by_fold: Floats, *, held_share: float
) -> Ranking:
    """`by_fold` is (folds, predictors): Shapley importance in models that each lack `held_share`.

    Folds share most of their patients, so they differ less than new cohorts would. Their variance
    is scaled up as in the delete-d jackknife. A predictor can then take any rank that the 95%
    intervals of its differences from the others allow, and any that a fold gave it.
    """
    ranks = {method: ranks_of(values) for method, values in importance.items()}
    if len(by_fold) < 2:
        return Ranking(schema, ranks, None, len(by_fold))
    variance = (by_fold[:, None] - by_fold[:, :, None]).var(axis=0) * (1 - held_share) / held_share
    margin = stdtrit(len(by_fold) - 1, 0.975) * np.sqrt(variance)
    lead = importance[SHAPLEY][None] - importance[SHAPLEY][:, None]
    seen = np.array([ranks_of(fold) for fold in by_fold])
    best = np.minimum(1 + (lead > margin).sum(axis=1), seen.min(axis=0))
    worst = np.maximum(1 + (lead > -margin).sum(axis=1), seen.max(axis=0))
    return Ranking(schema, ranks, np.column_stack([best, worst]), len(by_fold))


def ranking_sentences(ranking: Ranking) -> list[str]:
    """Whether first place is settled, and where the methods disagree."""
    titles = [variable.title for variable in ranking.schema.predictors]
    if len(titles) < 2:
        return []
    sentences = []
    if ranking.interval is not None:
        order = np.argsort(ranking.ranks[SHAPLEY], kind="stable")
        rivals = [titles[place] for place in order if ranking.interval[place, 0] == 1]
        who = listed(rivals) if len(rivals) <= 4 else f"{len(rivals)} predictors"
        sentences.append(
            f"{who} stays in first place when the model is rebuilt without some of the patients."
            if len(rivals) == 1
            else f"First place is not settled: in another sample, {who} could each take it."
        )
    for place in ranking.disputed[:3]:
        by = [f"{ordinal(int(rank[place]))} by {method}" for method, rank in ranking.ranks.items()]
        sentences.append(f"The methods disagree on {titles[place]}, which is {listed(by)}.")
    return sentences
