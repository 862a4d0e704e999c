"""Dealing patients into folds."""

import numpy as np

from riskglass.core.cohort import Sample
from riskglass.core.records import Ints
from riskglass.outcomes.kinds import kind_of


def strata_of(sample: Sample) -> Ints:
    return kind_of(sample.schema.outcome).strata(sample)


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
