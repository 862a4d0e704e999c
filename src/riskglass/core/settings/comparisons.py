"""[compare] and [as_published]: what is set beside the headline."""

from typing import Self

from pydantic import Field, model_validator

from riskglass.core.settings.section import Section


class Compare(Section):
    """`learners` are tested against one another; the best `leaders` are explained side by side."""

    learners: tuple[str, ...] | None = Field(default=None, min_length=2)
    leaders: int | None = Field(default=None, ge=2, le=4)


class AsPublished(Section):
    """A way of evaluating that flatters, to show beside the held-out figure.

    `holdout` is the share that is tested; with 0 the training rows are. `pick_on_test` reports
    whichever candidate does best there. `prepare_before_split` learns imputation and selection
    from all rows, and removes outliers from the test rows too.
    """

    holdout: float = Field(default=0.3, ge=0, lt=1)
    pick_on_test: bool = False
    prepare_before_split: bool = False
    repeats: int | None = Field(default=None, ge=1, le=100)

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if not self.holdout and (self.repeats not in (None, 1) or self.prepare_before_split):
            raise ValueError("with holdout = 0 there is no split to repeat or to prepare before")
        return self
