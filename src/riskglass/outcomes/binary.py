"""An outcome of yes or no."""

import numpy as np

from riskglass.core.observations import HeldOut, Observations
from riskglass.core.records import Estimate, Floats, Ints
from riskglass.outcomes.base import OutcomeKind
from riskglass.outcomes.links import Link
from riskglass.outcomes.views import BinaryView, is_positive
from riskglass.stats import roc


class Binary(OutcomeKind):
    """One output: the log-odds of the event, which is the second level.

    Losses, calls and measures are all those of the first view, so a kind with further views of
    one event can extend this one.
    """

    link = Link.LOGIT
    has_event = ranked = True
    call_measures = ("sensitivity", "specificity")

    def class_risks(self, risk: Floats) -> Floats:
        return np.hstack([1 - risk[:, :1], risk[:, :1]])

    def log_losses(self, observed: Observations, scores: Floats) -> Floats:
        losses: Floats = np.logaddexp(0, scores[:, 0] * (1 - 2 * observed.response))
        return losses

    def losses(self, observed: Observations, risk: Floats) -> dict[str, Floats]:
        return self.views(observed, risk)[0].losses

    def calls(self, risk: Floats, threshold: Floats | float) -> Ints:
        return is_positive(risk[..., 0], threshold).astype(np.int64)

    def _view(self, held_out: HeldOut) -> BinaryView:
        return self.views(held_out, held_out.risk)[0]

    def area(self, held_out: HeldOut) -> roc.Area:
        return self._view(held_out).area(held_out.fold)

    def slope(self, held_out: HeldOut) -> Estimate:
        return self._view(held_out).slope(held_out.fold)

    def headline(self, held_out: HeldOut) -> dict[str, Estimate]:
        return self._view(held_out).headline(held_out.fold)

    def measures(self, held_out: HeldOut) -> dict[str, Estimate]:
        called = self.calls(held_out.risk, held_out.threshold)
        return self._view(held_out).measures(held_out.fold, called)

    @property
    def risk_columns(self) -> list[str]:
        return ["risk"]

    def risk_name(self, output: int = 0) -> str:
        plain = self.outcome.risk_levels[output].casefold() in ("yes", "true", "1")
        return self.outcome.title if plain else super().risk_name(output)
