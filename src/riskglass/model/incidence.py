"""From the risk by the first horizon to the risk by any other time."""

from typing import Self

import numpy as np
from pydantic import NonNegativeInt, model_validator

from riskglass.core.records import FloatArray, Floats, Record
from riskglass.outcomes.links import Link

# Risks are kept this far from 0 and 1 before their log-odds are taken.
RISK_FLOOR = 1e-12


class IncidenceCurve(Record):
    """logit(risk by `times[i]`) = `intercepts[i]` + `slopes[i]` * logit(risk by the first horizon).

    `times[anchor]` is that horizon. Going away from it, a risk that would make the curve fall
    takes its neighbour's value. The times rise, and every horizon is among them.
    """

    times: FloatArray
    intercepts: FloatArray
    slopes: FloatArray
    anchor: NonNegativeInt

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        arrays = (self.times, self.intercepts, self.slopes)
        alike = all(each.shape == (self.times.size,) and np.isfinite(each).all() for each in arrays)
        if not (alike and self.anchor < len(self.times) and (np.diff(self.times) > 0).all()):
            raise ValueError("the curve over time is misshapen")
        return self

    @classmethod
    def at_one_time(cls, horizon: float) -> Self:
        return cls(times=np.array([horizon]), intercepts=np.zeros(1), slopes=np.ones(1), anchor=0)

    def risks(self, first: Floats) -> Floats:
        """The cumulative incidence at every time, from (rows, 1) risks: (rows, times)."""
        score = Link.LOGIT.score(first, floor=RISK_FLOOR)
        risks = Link.LOGIT.risk(self.intercepts + self.slopes * score)
        risks[:, self.anchor] = first[:, 0]
        risks[:, self.anchor :] = np.maximum.accumulate(risks[:, self.anchor :], axis=1)
        risks[:, self.anchor :: -1] = np.minimum.accumulate(risks[:, self.anchor :: -1], axis=1)
        return risks

    def at(self, first: Floats, horizons: tuple[float, ...]) -> Floats:
        """The same at some of the times: (rows, horizons)."""
        return self.risks(first)[:, np.searchsorted(self.times, horizons)]
