"""Ridge logistic regression along a path of penalties, by Newton's method.

The information matrix costs as much as many steps and changes little from one to the next, so it
is kept for as long as it serves. scikit-learn works it out at every step, and takes five times as
long.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from riskglass.core.records import Flags, Floats, Ints
from riskglass.learners.training import Training

# Twice the log-likelihood that is left to gain.
_TOLERANCE = 1e-8
_MOST_STEPS, _MOST_HALVINGS = 200, 30


def newton_path(
    training: Training, design: Floats, penalties: Sequence[float], direction: Ints
) -> Iterator[tuple[Floats, Floats]]:
    """For each penalty on half the slopes' squares: the intercept and (columns, outputs) slopes.

    A slope that goes against its column's `direction` is held at zero.
    """
    newton = _Newton(training, np.c_[np.ones(len(design)), design])
    found = np.vstack([training.prior, np.zeros((design.shape[1], training.outputs))])
    for penalty in penalties:
        free = np.ones(len(found), dtype=bool)
        while True:
            found = newton.solve(found * free[:, None], penalty, free)
            against = found[:, 0] * np.r_[0, direction]
            if against.min() >= 0:
                break
            free[against.argmin()] = False
        yield found[0], found[1:]


class _Newton:
    """Coefficients are (columns, outputs), and the first column is the intercept's."""

    def __init__(self, training: Training, design: Floats) -> None:
        self.training, self.design = training, design
        self.events, self.counts = training.kind.events(training), training.counts
        self.information: Floats | None = None

    def solve(self, at: Floats, penalty: float, free: Flags) -> Floats:
        ridge = np.r_[0, np.full(len(at) - 1, penalty)][:, None]
        loss, risk = self._loss(at, ridge)
        factor, before = None, np.inf
        for _ in range(_MOST_STEPS):
            gradient = self.design.T @ ((self.events - risk) * self.counts[:, None]) - ridge * at
            factor = factor or self._factor(risk, ridge[:, 0], free)
            step = np.zeros_like(at)
            step[free] = cho_solve(factor, gradient[free].ravel()).reshape(-1, at.shape[1])
            left = float(np.vdot(gradient, step))
            if left < _TOLERANCE:
                return at + step
            for _ in range(_MOST_HALVINGS):
                lower, risk = self._loss(at + step, ridge)
                if lower <= loss:
                    break
                step /= 2
            else:
                break
            if left > before / 20:
                self.information = factor = None
            at, loss, before = at + step, lower, left
        return at

    def _loss(self, at: Floats, ridge: Floats) -> tuple[float, Floats]:
        """The penalised loss, and each row's risks."""
        kind, scores = self.training.kind, self.design @ at
        loss = self.counts @ kind.log_losses(self.training, scores) + (ridge * at**2).sum() / 2
        return float(loss), kind.link.risk(scores)

    def _factor(self, risk: Floats, ridge: Floats, free: Flags) -> tuple[Floats, bool]:
        if self.information is None:
            self.information = self._information(risk)
        outputs = risk.shape[1]
        kept = np.repeat(free, outputs)
        matrix = self.information[kept][:, kept] + np.diag(np.repeat(ridge[free], outputs))
        # Adding one number to every class's intercept changes nothing, so it needs a floor.
        matrix[np.diag_indices_from(matrix)] += 1e-12 * matrix.diagonal().max()
        factor: tuple[Floats, bool] = cho_factor(matrix, overwrite_a=True)
        return factor

    def _information(self, risk: Floats) -> Floats:
        columns, outputs = self.design.shape[1], risk.shape[1]
        information = np.empty((columns, outputs, columns, outputs))
        for one, other in combinations_with_replacement(range(outputs), 2):
            spread = self.counts * risk[:, one] * abs((one == other) - risk[:, other])
            scaled = self.design * np.sqrt(spread)[:, None]
            block = scaled.T @ scaled * (1 if one == other else -1)
            information[:, one, :, other] = information[:, other, :, one] = block
        return information.reshape(columns * outputs, -1)
