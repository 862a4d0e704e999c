"""An outcome of three or more grades."""

import numpy as np

from riskglass.core.observations import HeldOut
from riskglass.core.records import Estimate, Floats
from riskglass.outcomes.nominal import Nominal, moving
from riskglass.stats.classification import weighted_kappa


class Ordinal(Nominal):
    """The levels run from the least severe to the most."""

    ranked = True

    def severity(self, risk: Floats) -> Floats:
        """The expected grade."""
        return risk @ np.arange(1.0, self.classes + 1)

    @property
    def worst_output(self) -> int:
        return self.outputs - 1

    def main_output(self, spread: Floats, average: Floats) -> int:
        """The worst of the levels that move."""
        return moving(spread)[-1]

    def measures(self, held_out: HeldOut) -> dict[str, Estimate]:
        called, patients = self.calls(held_out.risk, held_out.threshold), self.patients(held_out)
        kappa = weighted_kappa(held_out.response, called, patients, classes=self.classes)
        return super().measures(held_out) | {"weighted_kappa": kappa}
