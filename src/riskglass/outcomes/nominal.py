"""An outcome of three or more classes."""

import numpy as np
from scipy.special import log_softmax

from riskglass.core.observations import HeldOut, Observations
from riskglass.core.records import Estimate, Floats, Ints
from riskglass.outcomes.base import OutcomeKind, Phrases
from riskglass.outcomes.links import Link
from riskglass.outcomes.views import varies_within_folds
from riskglass.stats import calibration, classification, losses, roc
from riskglass.stats.proportions import UNDETERMINED


class Nominal(OutcomeKind):
    """An output for each level, and a view of each against the rest."""

    link = Link.SOFTMAX
    has_event = ranked = False
    call_measures = ("accuracy",)
    phrases = Phrases(
        # One of several levels may be the healthy one, and nobody is at risk of that.
        noun="probability",
        pair="one patient in a class and one outside it",
        calls="by the most probable class",
        auroc="AUROC, mean of the classes",
        averaged=", averaged over the classes",
        worst=" in the worst class",
        least_stable=" in the least stable class",
        each_view=", for each level against the rest",
    )

    def class_risks(self, risk: Floats) -> Floats:
        return risk

    def log_losses(self, observed: Observations, scores: Floats) -> Floats:
        logs: Floats = log_softmax(np.asfortranarray(scores), axis=1)
        return -logs[np.arange(len(scores)), observed.response]

    def losses(self, observed: Observations, risk: Floats) -> dict[str, Floats]:
        return {
            "log_loss": losses.log_losses(risk[np.arange(len(risk)), observed.response]),
            "brier": np.square(self.events(observed) - risk).sum(axis=1),
        }

    def calls(self, risk: Floats, threshold: Floats | float) -> Ints:
        return np.asarray(risk.argmax(axis=-1))

    def main_output(self, spread: Floats, average: Floats) -> int:
        """Of the levels that move, the commonest is passed over, being usually the healthy one."""
        return max(moving(spread), key=lambda output: (output != average.argmax(), spread[output]))

    def likeliest(self, risk: Floats) -> int:
        return int(risk.argmax())

    def area(self, held_out: HeldOut) -> roc.Area:
        views = self.views(held_out, held_out.risk)
        return roc.mean_area([view.area(held_out.fold) for view in views])

    def slope(self, held_out: HeldOut) -> Estimate:
        if not varies_within_folds(held_out.risk, held_out.fold):
            return UNDETERMINED
        return calibration.common_slope(held_out.response, held_out.risk, self.patients(held_out))

    def headline(self, held_out: HeldOut) -> dict[str, Estimate]:
        patients, each = self.patients(held_out), self.losses(held_out, held_out.risk)
        guess = (1 - 1 / self.classes) / 2
        return {
            "auroc": roc.area_interval(self.area(held_out), patients),
            "log_loss": losses.log_loss(each["log_loss"], patients, classes=self.classes),
            "brier": losses.brier(each["brier"], patients, most=2, guess=guess),
        }

    def measures(self, held_out: HeldOut) -> dict[str, Estimate]:
        true, risk, fold = held_out.response, held_out.risk, held_out.fold
        patients, called = self.patients(held_out), self.calls(risk, held_out.threshold)
        pairwise = roc.hand_till(true, risk, patients, fold=fold)
        micro = roc.micro_area(true, risk, patients, fold=fold)
        return self.headline(held_out) | {
            "auroc_hand_till": roc.area_interval(pairwise, patients),
            "auroc_micro": roc.area_interval(micro, patients),
            "calibration_slope": self.slope(held_out),
            **classification.all_classes(true, called, patients, classes=self.classes),
        }

    def view_measures(self, held_out: HeldOut) -> dict[str, dict[str, Estimate]]:
        called = self.calls(held_out.risk, held_out.threshold)
        views = self.views(held_out, held_out.risk)
        return {view.level: view.measures(held_out.fold, called) for view in views}

    @property
    def risk_columns(self) -> list[str]:
        return [f"risk_{level}" for level in self.outcome.levels]


def moving(spread: Floats) -> list[int]:
    """The outputs that move at least a quarter as much as any."""
    return [int(output) for output in np.flatnonzero(spread >= spread.max() / 4)]
