"""Harrell's bootstrap correction of apparent performance."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from riskglass.core.records import Floats, Ints
from riskglass.stats.calibration import calibration_slope, common_slope
from riskglass.stats.losses import log_losses
from riskglass.stats.roc import area, mean_area
from riskglass.stats.uncertainty import Clusters


@dataclass(frozen=True)
class Corrected:
    """`optimism` is the mean, over the `resamples` that determined it, of training minus test."""

    apparent: float
    optimism: float
    resamples: int

    @property
    def corrected(self) -> float:
        return self.apparent - self.optimism


def patient_resamples(patient: Ints, *, resamples: int, seed: int) -> Iterator[Ints]:
    """Rows of each bootstrap sample: patients are drawn, and bring all their rows."""
    number = np.unique(patient, return_inverse=True)[1]
    count = int(number.max()) + 1
    generator = np.random.default_rng(seed)
    for _ in range(resamples):
        times = np.bincount(generator.integers(count, size=count), minlength=count)
        yield np.arange(len(patient)).repeat(times[number])


def plain_measures(
    outcome: Ints, risk: Floats, *, weight: Floats | None = None
) -> dict[str, float]:
    """One model's measures without intervals."""
    risk = risk.reshape(len(outcome), -1)
    rows = Clusters.independent(len(outcome), weight=weight)
    every = risk if risk.shape[1] > 1 else np.c_[1 - risk, risk]
    events = outcome[:, None] == np.arange(every.shape[1])
    errors = np.square(events - every)[:, -risk.shape[1] :].sum(axis=1)
    found = {
        "log_loss": float(np.average(log_losses(every[events]), weights=weight)),
        "brier": float(np.average(errors, weights=weight)),
    }
    if risk.shape[1] > 1:
        areas = [area(outcome == level, column, rows) for level, column in enumerate(risk.T)]
        slope = common_slope(outcome, risk, rows).estimate
        return found | {"auroc": mean_area(areas).value, "calibration_slope": slope}
    slope = calibration_slope(outcome == 1, risk[:, 0], rows).estimate
    return found | {"auroc": area(outcome == 1, risk[:, 0], rows).value, "calibration_slope": slope}


def optimism_of(
    outcome: Ints, rows: Ints, risk: Floats, *, weight: Floats | None = None
) -> dict[str, float]:
    """How much better a model trained on `rows` looks there than on all rows."""
    drawn = None if weight is None else weight[rows]
    trained = plain_measures(outcome[rows], risk[rows], weight=drawn)
    tested = plain_measures(outcome, risk, weight=weight)
    return {name: trained[name] - tested[name] for name in tested}


def corrected_by(
    apparent: Mapping[str, float], optimisms: Sequence[Mapping[str, float]]
) -> dict[str, Corrected]:
    """Combine resamples that were fitted elsewhere, perhaps in parallel."""
    found = {}
    for name, value in apparent.items():
        known = [each[name] for each in optimisms if math.isfinite(each[name])]
        found[name] = Corrected(value, sum(known) / len(known) if known else math.nan, len(known))
    return found
