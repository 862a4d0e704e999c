"""Permutation importance: how much worse held-out predictions get when a predictor is shuffled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError
from riskglass.core.records import Estimate, Flags, Floats, Ints
from riskglass.core.schema import Schema
from riskglass.core.seeds import seed_for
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
