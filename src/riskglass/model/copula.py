"""How a cohort's predictors vary together, in aggregate: the data of a Gaussian copula."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, FiniteFloat, PositiveInt, model_validator

from riskglass.core.records import Floats, Record


class Margin(Record):
    """One predictor's distribution: coded `values` in order, each standing for 5 patients or more.

    Their relative `sizes` count patients in fives. `missing` is the share with no value.
    """

    name: str
    values: tuple[FiniteFloat, ...]
    sizes: tuple[PositiveInt, ...]
    missing: float = Field(ge=0, le=1)


class Copula(Record):
    """`correlations` are those of the normal scores. Row i has the i predictors before it."""

    margins: tuple[Margin, ...]
    correlations: tuple[tuple[Annotated[float, Field(ge=-1, le=1)], ...], ...]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if [len(row) for row in self.correlations] != list(range(len(self.margins))):
            raise ValueError("the correlations are not those of the predictors")
        if any(len(each.values) != len(each.sizes) for each in self.margins):
            raise ValueError("each value of a predictor needs a size")
        return self

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.margins]

    def matrix(self, names: Sequence[str]) -> Floats:
        """The correlations of these predictors."""
        lower = np.zeros((len(self.margins),) * 2)
        for place, row in enumerate(self.correlations):
            lower[place, :place] = row
        places = [self.names.index(name) for name in names]
        whole: Floats = lower + lower.T + np.eye(len(lower))
        return whole[np.ix_(places, places)]
