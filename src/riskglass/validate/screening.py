"""How held-out calls of ordered classes go wrong, and what weighting the severe ones trades."""

import numpy as np

from riskglass.core.estimate import Estimate
from riskglass.core.heldout import HeldOut
from riskglass.core.records import Floats, Ints, Record
from riskglass.stats.uncertainty import share
from riskglass.validate.performance import patients_of


class TradeOff(Record):
    """A case is anyone above the first class, and is `missed` if called the first class.

    `false_alarms` are of the first class. `too_mild` and `too_severe` are shares of everyone.
    """

    weight: float
    missed: Estimate
    false_alarms: Estimate
    too_mild: Estimate
    too_severe: Estimate
    sensitivity: tuple[Estimate, ...]


def weighted_calls(risk: Floats, weight: float) -> Ints:
    """The best call if failing to name a class costs `weight` times as much as the one before.

    >>> weighted_calls(np.array([[0.6, 0.3, 0.1]]), 2.5).tolist()
    [1]
    """
    return np.asarray((risk * weight ** np.arange(risk.shape[1])).argmax(axis=1))


def trade_off(held_out: HeldOut, weight: float) -> TradeOff:
    true, called = held_out.outcome, weighted_calls(held_out.risk, weight)
    patients, everyone = patients_of(held_out), np.ones(len(true), dtype=bool)
    classes = range(held_out.risk.shape[1])
    return TradeOff(
        weight=weight,
        missed=share(called == 0, true > 0, patients),
        false_alarms=share(called > 0, true == 0, patients),
        too_mild=share(called < true, everyone, patients),
        too_severe=share(called > true, everyone, patients),
        sensitivity=tuple(share(called == level, true == level, patients) for level in classes),
    )


def by_run(held_out: HeldOut) -> dict[str, Floats]:
    """Each measure as (fold models, classes); NaN where a model's test rows cannot give it."""
    classes = held_out.risk.shape[1]
    cell = (held_out.fold * classes + held_out.outcome) * classes + held_out.risk.argmax(axis=1)
    shape = (int(held_out.fold.max()) + 1, classes, classes)
    tables = np.bincount(cell, held_out.weight, minlength=np.prod(shape)).reshape(shape)
    found, true, called = np.einsum("rkk->rk", tables), tables.sum(axis=2), tables.sum(axis=1)
    rows = true.sum(axis=1, keepdims=True)
    cleared = rows - true - called + found
    with np.errstate(invalid="ignore"):
        return {
            "sensitivity": found / true,
            "specificity": cleared / (rows - true),
            "ppv": found / called,
            "npv": cleared / (rows - called),
        }


def usually_cleared(held_out: HeldOut) -> tuple[Ints, Ints]:
    """The rows that were ever held out, and 1 for those mostly called the first class."""
    rows, place = np.unique(held_out.row, return_inverse=True)
    cleared = np.bincount(place, held_out.risk.argmax(axis=1) == 0) / np.bincount(place)
    return rows, (cleared >= 0.5).astype(np.int64)
