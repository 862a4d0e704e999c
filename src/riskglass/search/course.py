"""One run of the procedure: the rows that it may learn from, and how they are folded."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b

import numpy as np

from riskglass.core.cohort import Sample
from riskglass.core.records import Flags, Ints
from riskglass.core.seeds import seed_for
from riskglass.search.folds import assign_folds, strata_of

ALWAYS_TRAINED = -1


@dataclass(frozen=True)
class Split:
    """Rows to train on and rows to score, as positions in the sample."""

    train: Ints
    test: Ints

    @cached_property
    def key(self) -> str:
        """Names the training rows. Splits with one key share their fits and their seeds."""
        return blake2b(self.train.tobytes(), digest_size=12).hexdigest()


@dataclass(frozen=True)
class Course:
    """`folds` is (repeats, rows): the inner folds by which the procedure makes its choices.

    Rows in fold `ALWAYS_TRAINED` are never scored. `held_out` rows are only ever scored; the final
    model's course has none.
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


def whole_course(rows: Ints, scored: Ints) -> Course:
    """One fit to these rows, with no inner folds."""
    return Course(rows, np.empty((0, len(rows)), dtype=np.int64), scored)


def split_course(rows: Ints, aside: Flags) -> Course:
    """A course that makes its choices on the rows set `aside`, in place of folds."""
    return Course(rows, np.where(aside, 0, ALWAYS_TRAINED)[None])


def plan_course(
    sample: Sample, rows: Ints, *, folds: int, repeats: int = 1, split: bool = False, seed: int
) -> Course:
    """A course over these rows, with nothing held out. With `split`, one fold serves alone."""
    strata, patient = strata_of(sample)[rows], sample.patient[rows]
    dealt = [
        assign_folds(strata, patient, folds=folds, seed=seed_for(seed, "folds", repeat))
        for repeat in range(repeats)
    ]
    return split_course(rows, dealt[0] == 0) if split else Course(rows, np.array(dealt))
