"""Harrell's bootstrap correction of apparent performance."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from riskglass.core.records import Ints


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


def corrected_by(
    apparent: Mapping[str, float], optimisms: Sequence[Mapping[str, float]]
) -> dict[str, Corrected]:
    """Combine resamples that were fitted elsewhere, perhaps in parallel."""
    found = {}
    for name, value in apparent.items():
        known = [each[name] for each in optimisms if math.isfinite(each[name])]
        found[name] = Corrected(value, sum(known) / len(known) if known else math.nan, len(known))
    return found
