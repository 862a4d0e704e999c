"""What a model keeps of its cohort so that drift can be seen. Each figure covers five patients."""

from typing import Self

from pydantic import Field, FiniteFloat, model_validator

from riskglass.core.records import Record


class Bands(Record):
    """The share of known values that lie below each of some rounded cuts."""

    cuts: tuple[FiniteFloat, ...]
    below: tuple[FiniteFloat, ...]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(self.cuts) != len(self.below) or not all(0 <= each <= 1 for each in self.below):
            raise ValueError("each cut needs a share")
        return self


class RiskBands(Record):
    """One level's risk as the model gives it to its own cohort, and as held-out rows got it.

    A flexible model is surer of its own patients than of new ones, so both are kept.
    """

    mean: FiniteFloat
    own: Bands
    held_out: Bands

    @model_validator(mode="after")
    def _share_their_cuts(self) -> Self:
        if self.own.cuts != self.held_out.cuts:
            raise ValueError("the risks have different cuts")
        return self


class Attribution(Record):
    """A predictor's contribution to each level's risk: its mean and standard deviation."""

    mean: tuple[FiniteFloat, ...]
    sd: tuple[FiniteFloat, ...]


class Reference(Record):
    """Levels and missing values are counted in the card's `cohort`.

    `size` is how many independent patients the cohort is worth, and `explained` the same for the
    rows behind `attributions`.
    """

    size: float = Field(gt=0)
    values: dict[str, Bands]
    risks: dict[str, RiskBands]
    explained: float = Field(gt=0)
    attributions: dict[str, Attribution]
