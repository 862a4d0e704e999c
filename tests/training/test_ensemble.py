import numpy as np
import pytest
from support.kinds import scorer_of

from riskglass.spec.procedure import Search
from riskglass.training.ensemble import Trial, combine


def contest(rows, seed=0):
    """The truth is 0.7 of the first score and 0.3 of the second; the third is noise."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(0, 2, (3, 1, rows, 1))
    outcome = rng.logistic(size=rows) < (0.7 * scores[0] + 0.3 * scores[1]).ravel()
    scorer = scorer_of(outcome)
    trials = [
        Trial("xgboost", each, np.array([scorer.loss(each[0], "log_loss")]), np.ones(1))
        for each in scores
    ]
    return trials, scorer


@pytest.mark.parametrize(
    "search",
    [
        Search(ensemble="stack"),
        Search(ensemble="stack", metric="brier"),
        Search(ensemble="greedy"),
        Search(ensemble="greedy", metric="auroc"),
    ],
)
def test_the_true_blend_is_found(search):
    _, weights = combine(*contest(6000), search)
    assert weights == pytest.approx([0.7, 0.3, 0], abs=0.05)
    assert weights.sum() == pytest.approx(1)


def test_best_takes_one_candidate():
    assert combine(*contest(500), Search(ensemble="best"))[1].tolist() == [1, 0, 0]


def test_few_patients_move_the_weights_less_than_many():
    few, many = (combine(*contest(rows), Search(ensemble="stack"))[1][0] for rows in (40, 4000))
    assert 1 / 3 < few < many - 0.1


@pytest.mark.parametrize(
    ("margin", "winner", "stage"), [(0.0, 0, 1), (0.011, 2, 0), (0.021, 1, 1), (0.2, 1, 0)]
)
def test_simplest_counts_measurements_then_prefers_the_plainer_learner(margin, winner, stage):
    def trial(learner, losses, measurements):
        return Trial(learner, np.empty(0), np.array(losses), np.array(measurements))

    trials = [
        trial("xgboost", [0.31, 0.30], [4, 9]),
        trial("cart", [0.40, 0.32], [1, 4]),
        trial("ridge", [0.31], [4]),
    ]
    stages, weights = combine(trials, None, Search(ensemble="simplest", margin=margin))
    assert (weights.argmax(), stages[winner]) == (winner, stage)
