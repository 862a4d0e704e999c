"""How sure the ranking of predictors is: across training samples, and across methods."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from riskglass.core.records import Floats, Ints
from riskglass.core.schema import Schema
from riskglass.core.wording import listed, ordinal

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
