"""One fitted learner, as plain data."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from riskglass.core.records import FloatArray, Floats, Ints, Record
from riskglass.model.engines.saved import EngineModel
from riskglass.model.parts import Curve, Network, Trees, columns_read
from riskglass.model.tabnet import TabNet
from riskglass.outcomes.links import Link
from riskglass.stats.proportional_odds import log_probabilities


class Member(Record):
    """margin = intercept + curves + trees + network + engine.

    The margin is already a score, unless it is a risk, such as a forest's averaged vote: the link
    in `vote` then makes it one. `offset` is added last; it holds the correction for undersampling.

    With `cuts` there is one margin, which less each cut is the log-odds of a grade or worse. The
    scores are then the log probabilities of the grades.
    """

    name: str
    vote: Link | None = None
    intercept: FloatArray
    curves: tuple[Curve, ...] = ()
    trees: Trees | None = None
    network: Network | TabNet | None = None
    engine: EngineModel | None = None
    offset: FloatArray | None = None
    cuts: FloatArray | None = Field(default=None, exclude_if=lambda cuts: cuts is None)

    @model_validator(mode="after")
    def _outputs_agree(self) -> Self:
        parts = (*self.curves, self.trees, self.network, self.engine)
        vectors = [each for each in (self.intercept, self.offset, self.cuts) if each is not None]
        if not (
            all(vector.ndim == 1 and np.isfinite(vector).all() for vector in vectors)
            and all(part.outputs == len(self.intercept) for part in parts if part)
            and (self.offset is None or len(self.offset) == self.outputs)
        ):
            raise ValueError(f"the parts of member '{self.name}' do not fit together")
        if self.cuts is not None and (
            self.vote or len(self.intercept) != 1 or not (np.diff(self.cuts) > 0).all()
        ):
            raise ValueError(f"the cuts of member '{self.name}' must rise along one margin")
        return self

    @property
    def outputs(self) -> int:
        return len(self.intercept) if self.cuts is None else len(self.cuts) + 1

    @property
    def columns(self) -> Ints:
        """The columns that this member looks at."""
        others = (part.columns for part in (self.network, self.engine) if part)
        return columns_read(self.curves, self.trees, *others)

    def margin(self, columns: Floats) -> Floats:
        margin = np.tile(self.intercept, (len(columns), 1))
        for curve in self.curves:
            curve.add_to(margin, columns[:, curve.column])
        for part in (self.trees, self.network, self.engine):
            if part is not None:
                margin += part.total(columns)
        return margin

    def score(self, columns: Floats) -> Floats:
        """Log-odds (log-probabilities, up to a constant, if multiclass): (rows, outputs)."""
        margin = self.margin(columns)
        score = margin if self.vote is None else self.vote.score(margin)
        if self.cuts is not None:
            score = log_probabilities(margin, self.cuts)
        return score if self.offset is None else score + self.offset
