import numpy as np
from support.models import random_schema

from riskglass.explain.importance import SHAPLEY, rank_predictors, ranking_sentences


def ranking(shapley, by_fold, **others):
    importance = {SHAPLEY: np.array(shapley)} | {k: np.array(v) for k, v in others.items()}
    return rank_predictors(
        random_schema(len(shapley)), importance, np.array(by_fold), held_share=0.2
    )


def test_intervals_cover_the_true_rank_where_the_folds_own_range_does_not():
    rng, truth = np.random.default_rng(0), np.array([3, 1.2, 1.1, 1.0, 0.9, 0.1])
    rank, covered, naive, widths = np.arange(1, 7), [], [], []
    for _ in range(300):
        fifths = truth + rng.normal(0, 0.4, (5, 6))
        by_fold = (fifths.sum(axis=0) - fifths) / 4
        best, worst = ranking(fifths.mean(axis=0), by_fold).interval.T
        covered.append((best <= rank) & (rank <= worst))
        seen = (-by_fold).argsort(axis=1).argsort(axis=1) + 1
        naive.append((seen.min(axis=0) <= rank) & (rank <= seen.max(axis=0)))
        widths.append(worst[0] - best[0])
    assert np.mean(covered, axis=0).min() >= 0.95
    assert np.mean(naive, axis=0).min() < 0.8
    assert np.mean(widths) < 0.1


def test_first_place_is_claimed_only_when_it_is_settled():
    folds = [[5, 1, 0], [4.8, 1.1, 0], [5.1, 0.9, 0]]
    settled = ranking([5, 1, 0], folds)
    assert settled.interval.tolist() == [[1, 1], [2, 2], [3, 3]]
    assert ranking_sentences(settled)[0].startswith("v0 stays in first place")
    close = ranking([5, 4.9, 0], [[5, 4.5, 0], [4.7, 5, 0], [5.1, 4.9, 0]])
    assert ranking_sentences(close) == [
        "First place is not settled: in another sample, v0 and v1 could each take it."
    ]


def test_one_fold_gives_no_interval_and_disagreement_is_told():
    shapley = [6, 5, 4, 3, 2, 1]
    found = ranking(shapley, [shapley], permutation=[6, 0, 5, 4, 3, 2])
    assert found.interval is None
    assert ranking_sentences(found) == [
        "The methods disagree on v1, which is 2nd by Shapley values and 6th by permutation."
    ]
    assert found.frame().query("disputed").predictor.tolist() == ["v1"]
