"""Dealing patients into folds, and the rows that one run of the procedure may learn from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.records import Flags, Ints
from riskglass.core.seeds import seed_for
from riskglass.outcomes.kinds import kind_of


def strata_of(dataset: Dataset) -> Ints:
    return kind_of(dataset.schema.outcome).strata(dataset)


def deal_patients(strata: Ints, patient: Ints, *, seed: int) -> Ints:
    """Each row's place in a shuffled order of patients that keeps like with like.

    Patients are grouped by the rarest stratum among their rows, then by their number of rows, so
    that taking every k-th one gives folds that are alike.
    """
    _, person, rows = np.unique(patient, return_inverse=True, return_counts=True)
    rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))
    stratum = np.full(len(rows), rarity.max())
    np.minimum.at(stratum, person, rarity[strata])
    shuffled = np.random.default_rng(seed).permutation(len(rows))
    size_class = np.log2(rows).astype(int)
    place: Ints = np.argsort(np.lexsort((shuffled, size_class, stratum)))[person]
    return place


def assign_folds(strata: Ints, patient: Ints, *, folds: int, seed: int) -> Ints:
    """Each row's fold, balanced for the strata. All rows of a patient share one."""
    return deal_patients(strata, patient, seed=seed) % folds


ALWAYS_TRAINED = -1


@dataclass(frozen=True)
class Split:
    """Rows to train on and rows to score, as positions in the dataset."""

    train: Ints
    test: Ints

    @cached_property
    def key(self) -> str:
        """Names the training rows. Splits with one key share their fits and their seeds."""
        return blake2b(self.train.tobytes(), digest_size=12).hexdigest()


@dataclass(frozen=True)
class OuterSplit:
    """`folds` is (repeats, rows): the inner folds by which the procedure makes its choices.

    Rows in fold `ALWAYS_TRAINED` are never scored. `held_out` rows are only ever scored; the final
    model's outer split has none.
    """

    rows: Ints
    folds: Ints
    held_out: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))

    @cached_property
    def whole(self) -> Split:
        return Split(self.rows, self.held_out)

    @cached_property
    def inner(self) -> tuple[Split, ...]:
        return tuple(split for repeat in self.folds for split in self._splits(repeat))

    @property
    def first_repeat(self) -> tuple[Split, ...]:
        return self.inner[: len(_numbers(self.folds[0]))]

    def _splits(self, fold: Ints) -> Iterator[Split]:
        for number in _numbers(fold):
            yield Split(self.rows[fold != number], self.rows[fold == number])


def _numbers(fold: Ints) -> Ints:
    return np.unique(fold[fold != ALWAYS_TRAINED])


def without_folds(rows: Ints, scored: Ints) -> OuterSplit:
    """One fit to these rows, with no inner folds."""
    return OuterSplit(rows, np.empty((0, len(rows)), dtype=np.int64), scored)


def with_tuning_set(rows: Ints, aside: Flags) -> OuterSplit:
    """An outer split that makes its choices on the rows set `aside`, in place of folds."""
    return OuterSplit(rows, np.where(aside, 0, ALWAYS_TRAINED)[None])


def with_folds(
    dataset: Dataset, rows: Ints, *, folds: int, repeats: int = 1, split: bool = False, seed: int
) -> OuterSplit:
    """Inner folds over these rows, with nothing held out. With `split`, one fold serves alone."""
    strata, patient = strata_of(dataset)[rows], dataset.groups[rows]
    dealt = [
        assign_folds(strata, patient, folds=folds, seed=seed_for(seed, "folds", repeat))
        for repeat in range(repeats)
    ]
    return with_tuning_set(rows, dealt[0] == 0) if split else OuterSplit(rows, np.array(dealt))
