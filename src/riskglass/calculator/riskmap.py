"""The risk map as the page's script draws it."""

from typing import Any

from riskglass.calculator.packing import packed
from riskglass.clinical.riskmap import pressures_at, waist_at
from riskglass.explain.riskmap import map_of
from riskglass.model.riskmodel import RiskModel

_TICKS = (0.1, 0.3, 0.5, 0.7, 0.9)


def packed_map(model: RiskModel) -> dict[str, Any] | None:
    found = map_of(model)
    if found is None:
        return None
    ticks = [
        {
            "at": at,
            "waists": [round(waist_at(at, cut_off)) for cut_off in found.waists],
            "pressures": [round(pressure) for pressure in pressures_at(at)],
        }
        for at in _TICKS
    ]
    return {
        "wc": packed(found.wc),
        "bp": packed(found.bp),
        "regions": [region.model_dump(mode="json") for region in found.regions],
        "ticks": ticks,
    }
