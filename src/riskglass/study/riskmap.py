"""A model's risk map as users hold it: patients in, regions and a figure out."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from riskglass.core.errors import InputError
from riskglass.core.records import Floats
from riskglass.explain.riskmap import RiskMap, map_of
from riskglass.read.sources import Source
from riskglass.spec.data import AS_FOUND, Map, Reading
from riskglass.study.model import Model

if TYPE_CHECKING:
    from riskglass.report.figures.display import Display

_FIELDS = ("rule", "risk", "multiple", "zone", "colour")


@dataclass(frozen=True, repr=False)
class MappedModel:
    model: Model
    map: RiskMap

    @property
    def regions(self) -> pd.DataFrame:
        """Each region's rule, risk, multiple of the prevalence, zone and colour."""
        rows = {each.number: [getattr(each, name) for name in _FIELDS] for each in self.map.regions}
        return pd.DataFrame.from_dict(rows, "index", columns=_FIELDS).rename_axis("region")

    def locate(self, data: Source, *, map: Map = None, reading: Reading = AS_FOUND) -> pd.DataFrame:
        """Each patient's WC, BP and region. One who lacks a measurement is not on the map."""
        wc, bp = self._coordinates(data, map, reading)
        number = pd.Series(self.map.region_at(wc, bp) + 1, dtype="Int64")
        table = pd.DataFrame({"wc": wc, "bp": bp, "region": number.mask(number == 0)})
        table = table.join(self.regions.drop(columns="rule"), on="region")
        return table.set_axis(data.index) if isinstance(data, pd.DataFrame) else table

    def figure(
        self, visits: Source | None = None, *, map: Map = None, reading: Reading = AS_FOUND
    ) -> "Display":
        """The map, with one patient's `visits` as a path: a row for each, the earliest first."""
        from riskglass.analyses.risk_map_figures import risk_map as drawn

        return drawn(self.map, None if visits is None else self._coordinates(visits, map, reading))

    def _coordinates(self, data: Source, map: Map, reading: Reading) -> tuple[Floats, Floats]:
        values = self.model.values(data, map=map, reading=reading)
        return self.map.coordinates(self.model.risk_model, values)

    def _repr_png_(self) -> bytes:
        return self.figure()._repr_png_()


def risk_map(model: Model) -> MappedModel:
    """The risk map of a single tree on waist and blood pressure.

    Parameters
    ----------
    model : Model
        Such as that of the study mets-riskmap.

    Returns
    -------
    MappedModel
        With `regions`, `locate(data)` and `figure(visits)`.
    """
    model.require_risks()
    found = map_of(model.risk_model)
    if found is None:
        raise InputError(
            'This model has no risk map. It takes a single tree (learners = ["cart"]) for an '
            "outcome of two levels, which splits on both waist and blood pressure, and only "
            "through the derived predictors wc, bp, bpwc_add, bpwc_mul and bpwc_dif."
        )
    return MappedModel(model, found)
