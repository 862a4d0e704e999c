"""The dietary inflammatory index (Shivappa et al. 2014). Higher is more inflammatory."""

from collections.abc import Iterator

from riskglass.clinical.constants import rows_of
from riskglass.clinical.definition import Definition
from riskglass.clinical.formula import Column, total
from riskglass.clinical.measurements import INTAKES, diet_role
from riskglass.clinical.patient import Patient


def _effects(p: Patient) -> Iterator[Column]:
    for row in rows_of("dii_constants"):
        role = diet_role(row["parameter"])
        if p.has(role):
            intake = p.measure(role, INTAKES[role].units[0].name)
            z = (intake - float(row["global_mean"])) / float(row["global_sd"])
            yield (2 * z.step("normal_cdf") - 1) * float(row["effect_score"])


DII = Definition(
    "dii",
    "Dietary inflammatory index",
    lambda p: total(_effects(p)),
    optional=tuple(INTAKES),
    caveat="Scores made from different food parameters cannot be compared.",
)
