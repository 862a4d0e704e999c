"""What a model that fits on a page says of itself, so that it can be printed in full."""

from typing import Self

import numpy as np
from pydantic import FiniteFloat, NonNegativeInt, model_validator

from riskglass.core.records import Estimate, FloatArray, Floats, Record
from riskglass.core.summary import Count


class Input(Record):
    """A raw or derived predictor, as the terms read it.

    `assume` replaces a missing value: a number, or a level's position. A number is then held
    between its `limits`, if it has any.
    """

    name: str
    assume: FiniteFloat
    limits: tuple[FiniteFloat, FiniteFloat] | None = None


class Regression(Record):
    """The model's one member has a line through 0 for each of the `terms`, in this order.

    `covariance` is that of the member's intercept and then the terms' coefficients. Where the
    terms were `selected` from the data, it is widened for that search, though only roughly.
    A Cox model's baseline survival is that at a sum of `centre`: exp(-exp(intercept + centre)).
    """

    inputs: tuple[Input, ...]
    terms: tuple[str, ...]
    covariance: FloatArray | None = None
    selected: bool
    centre: FiniteFloat = 0.0

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        size, covariance = len(self.terms) + 1, self.covariance
        if covariance is not None and not (
            covariance.shape == (size, size) and np.isfinite(covariance).all()
        ):
            raise ValueError("the covariance is not that of the intercept and the terms")
        return self


class Item(Record):
    """One raw or derived predictor of a points score.

    A category has `points` for each level. A number has them for each band: the first is below
    `cuts[0]`, and each cut begins the next. An unknown value gets the points in `missing`.

    >>> age = Item(name="age", cuts=(50, 65), points=(0, 2, 3), missing=2)
    >>> age.points_for(np.array([49, 50, 70, np.nan])).tolist()
    [0.0, 2.0, 3.0, 2.0]
    """

    name: str
    cuts: tuple[FiniteFloat, ...] = ()
    points: tuple[NonNegativeInt, ...]
    missing: NonNegativeInt

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.cuts and (len(self.points) != len(self.cuts) + 1 or any(np.diff(self.cuts) <= 0)):
            raise ValueError(f"the bands of '{self.name}' do not fit its points")
        return self

    def points_for(self, values: Floats) -> Floats:
        known = np.nan_to_num(values)
        band = np.searchsorted(self.cuts, known, side="right") if self.cuts else known.astype(int)
        return np.where(np.isnan(values), self.missing, np.array(self.points, dtype=float)[band])


class TotalsRow(Record):
    """The cohort's patients whose total is from `low` to `high`, and the risk seen among them.

    Neighbouring totals are joined until at least five patients had the event and five did not.
    `predicted` is the mean risk that the score gives them.
    """

    low: int
    high: int
    patients: Count
    events: Count
    observed: Estimate
    predicted: FiniteFloat
