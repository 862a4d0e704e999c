"""Conditional Shapley values, from a Gaussian copula.

A coalition is worth the mean prediction for patients who share this patient's values of it. The
other predictors are drawn from what the copula says of such patients, so a large waist comes with
a high body mass index. See Aas, Jullum and Løland, "Explaining individual predictions when features
are dependent".
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from riskglass.core.errors import InputError
from riskglass.core.records import Flags, Floats, Ints
from riskglass.explain.copula import NormalBands, latent_correlations
from riskglass.explain.engine import BLOCK, Accuracy, Solution
from riskglass.model.copula import Copula
from riskglass.model.riskmodel import Background, RiskModel

MOST_PREDICTORS = 100
# Simulated patients for each ordering. Those that share one share its matrix algebra.
_DRAWS = 4
# The variance of a measurement's error: nearly none at least, and so much that it says nothing.
_EXACT, _UNKNOWN = 1e-4, 1e10
_SECONDS_A_CELL = 3e-7


class ConditionalGame:
    """Follows random orderings of the players, each with its reverse. Threads may share it.

    Every patient gets the same orderings and random numbers, so values add up exactly from one
    baseline: the mean prediction for `background`, which is simulated from the copula alone.
    `leaders` gives each predictor the place of its group's first.
    """

    compiled = False

    def __init__(
        self,
        model: RiskModel,
        copula: Copula,
        predict: Callable[[Floats], Floats],
        leaders: Ints,
        accuracy: Accuracy,
    ) -> None:
        from scipy.stats import qmc

        self._schema, self._predict = model.variables, predict
        names = [name for name in model.variables.names if name not in model.dropped]
        if (count := len(names)) > MOST_PREDICTORS:
            raise InputError(
                f"Conditional values are for {MOST_PREDICTORS} predictors at most, and this model "
                f"has {count}. Use groups of predictors instead."
            )
        self._places = np.array([model.variables.names.index(name) for name in names])
        self._margins = [copula.margins[copula.names.index(name)] for name in names]
        self._bands = [NormalBands.of(each.sizes) for each in self._margins]
        self._latent = latent_correlations(copula.matrix(names), self._bands)
        self._players, self._player_of = np.unique(leaders[self._places], return_inverse=True)
        # Each ordering costs a prediction for every draw, so there are half as many as usual.
        pairs, random = max(accuracy.orderings // 4, 2), np.random.default_rng(accuracy.seed)
        turns = random.permuted(np.tile(np.arange(len(self._players)), (pairs, 1)), axis=1)
        self._turns = np.stack([turns, turns.max() - turns], axis=1).reshape(2 * pairs, -1)
        draws = 2 * pairs * _DRAWS
        sobol = qmc.Sobol(3 * count, seed=random).random_base2((draws - 1).bit_length())
        even = sobol[:draws].clip(1e-9, 1 - 1e-9).reshape(2 * pairs, _DRAWS, 3, count)
        self._start = ndtri(even[:, :, 0]) @ np.linalg.cholesky(self._latent).T
        self._errors = ndtri(even[:, :, 1])
        self._gaps = even[:, :, 2] < [each.missing for each in self._margins]
        simulated = self._values(self._start, self._gaps)
        self.background = Background.of(simulated.reshape(draws, -1))
        self._nobody = predict(self.background.values).reshape(2 * pairs, _DRAWS, -1).mean(axis=1)

    def seconds_per_patient(self) -> float:
        return float(_SECONDS_A_CELL * self._start.size * len(self._players))

    def solve(self, patients: Floats) -> Solution:
        values, variances = np.zeros((2, *patients.shape, self._nobody.shape[1]))
        step = max(BLOCK // (_DRAWS * len(self._players) * patients.shape[1]), 1)
        parts = [slice(start, start + step) for start in range(0, len(self._turns), step)]
        for row, patient in enumerate(patients):
            gains = np.concatenate([self._gains(patient, some) for some in parts])
            samples = (gains[::2] + gains[1::2]) / 2
            values[row, self._players] = samples.mean(axis=0)
            variances[row, self._players] = samples.var(axis=0, ddof=1) / len(samples)
        return Solution(values, variances, exact=False)

    def _gains(self, patient: Floats, some: slice) -> Floats:
        """What each player adds at its turn in some orderings: (orderings, players, outputs)."""
        turns = self._turns[some]
        # Which predictors are known after each turn but the last: (orderings, turns, predictors).
        known = turns[:, None, self._player_of] <= np.arange(turns.shape[1] - 1)[:, None]
        rows = self._values(self._latent_given(patient, some, known), self._gaps[some, None])
        held = np.ones((*known.shape[:2], 1, len(patient)), dtype=bool)
        held[:, :, 0, self._places] = known
        mixtures = np.where(held, patient, rows).reshape(-1, len(patient))
        predicted = self._predict(np.vstack([mixtures, patient]))
        between = predicted[:-1].reshape(*rows.shape[:3], predicted.shape[1]).mean(axis=2)
        worth = np.diff(
            between,
            axis=1,
            prepend=self._nobody[some, None],
            append=np.tile(predicted[-1], (len(turns), 1, 1)),
        )
        return np.take_along_axis(worth, turns[:, :, None], axis=1)

    def _latent_given(self, patient: Floats, some: slice, known: Flags) -> Floats:
        """Draws given what is `known`: (orderings, turns, draws, predictors).

        A free draw is moved toward each observation in turn (Matheron's rule). One Cholesky
        factor, in the order of the turns, serves a whole ordering.
        """
        seen, noise = self._observed(patient)
        order = np.argsort(self._turns[some][:, self._player_of], axis=1, kind="stable")
        covariance = (self._latent + np.diag(noise))[order[:, :, None], order[:, None, :]]
        gaps = seen - self._start[some] - np.sqrt(noise) * self._errors[some]
        gaps = np.take_along_axis(gaps, order[:, None, :], axis=2).swapaxes(1, 2)
        solved = np.linalg.solve(
            np.linalg.cholesky(covariance), np.concatenate([gaps, self._latent[order]], axis=2)
        )
        moves = (solved[:, :, :_DRAWS, None] * solved[:, :, None, _DRAWS:]).cumsum(axis=1)
        moved = moves[np.arange(len(moves))[:, None], known.sum(axis=2) - 1]
        return np.asarray(self._start[some, None] + moved)

    def _observed(self, patient: Floats) -> tuple[Floats, Floats]:
        """Each value as a measurement of its latent variable, and the variance of its error.

        A level says only that the variable lies in a band. The measurement is the one that, by
        itself, gives that band's mean and variance. A missing value says nothing.
        """
        seen, noise = np.zeros(len(self._places)), np.full(len(self._places), _UNKNOWN)
        for at, (margin, bands) in enumerate(zip(self._margins, self._bands, strict=True)):
            value = patient[self._places[at]]
            if np.isnan(value) or len(margin.values) < 2:
                continue
            if self._schema.predictors[self._places[at]].kind != "categorical":
                band = np.interp(value, margin.values, np.arange(len(margin.values)))
            elif value in margin.values:
                band = margin.values.index(value)
            else:
                continue
            mean, variance = (
                np.interp(band, np.arange(len(own)), own) for own in (bands.means, bands.variances)
            )
            seen[at], noise[at] = mean / (1 - variance), max(variance / (1 - variance), _EXACT)
        return seen, noise

    def _values(self, latent: Floats, gaps: Flags) -> Floats:
        """Coded values for latent ones, and missing as often as in the cohort."""
        values = np.full((*latent.shape[:-1], len(self._schema.names)), np.nan)
        for at, (margin, bands) in enumerate(zip(self._margins, self._bands, strict=True)):
            drawn = np.array(margin.values or [np.nan])[
                np.searchsorted(bands.cuts, latent[..., at])
            ]
            values[..., self._places[at]] = np.where(gaps[..., at], np.nan, drawn)
        return values
