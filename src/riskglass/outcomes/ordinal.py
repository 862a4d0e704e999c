"""An outcome of three or more grades."""

from dataclasses import replace

import numpy as np

from riskglass.core.observations import HeldOut, Observations
from riskglass.core.records import Estimate, Floats
from riskglass.outcomes.nominal import Nominal, moving
from riskglass.outcomes.views import BinaryView
from riskglass.stats import losses
from riskglass.stats.classification import weighted_kappa


class Ordinal(Nominal):
    """The levels run from the least severe to the most."""

    ranked = True
    phrases = replace(
        Nominal.phrases, each_view=", for each level against the rest and for each grade or worse"
    )

    def severity(self, risk: Floats) -> Floats:
        """The expected grade."""
        return risk @ np.arange(1.0, self.classes + 1)

    @property
    def worst_output(self) -> int:
        return self.outputs - 1

    def main_output(self, spread: Floats, average: Floats) -> int:
        """The worst of the levels that move."""
        return moving(spread)[-1]

    def at_least(self, risk: Floats) -> dict[str, Floats]:
        # Rounding could take a sum past 1.
        sums = np.minimum(risk[:, ::-1].cumsum(axis=1)[:, ::-1], 1)
        return dict(zip(self.outcome.levels[1:], sums.T[1:].copy(), strict=True))

    def cut_views(self, observed: Observations, risk: Floats) -> list[BinaryView]:
        patients, grades = self.patients(observed), tuple(range(self.classes))
        each = zip(grades[1:], self.cut_names, self.at_least(risk).values(), strict=True)
        return [
            BinaryView(name, grades[grade:], observed.response >= grade, own, patients)
            for grade, name, own in each
        ]

    @property
    def cut_names(self) -> list[str]:
        _, *middle, worst = self.outcome.levels
        return [*(f"{level} or worse" for level in middle), worst]

    def measures(self, held_out: HeldOut) -> dict[str, Estimate]:
        called, patients = self.calls(held_out.risk, held_out.threshold), self.patients(held_out)
        kappa = weighted_kappa(held_out.response, called, patients, classes=self.classes)
        errors = [view.losses["brier"] for view in self.cut_views(held_out, held_out.risk)]
        return super().measures(held_out) | {
            "ranked_probability_score": losses.brier(np.mean(errors, axis=0), patients),
            "weighted_kappa": kappa,
        }
