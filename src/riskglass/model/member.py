"""One fitted learner, as plain data."""

from typing import Self

import numpy as np
from pydantic import model_validator

from riskglass.core.records import FloatArray, Floats, Ints, Record
from riskglass.model.engines.saved import EngineModel
from riskglass.model.parts import Curve, Network, Trees, columns_read
from riskglass.model.tabnet import TabNet
from riskglass.outcomes.links import Link


class Member(Record):
    """margin = intercept + curves + trees + network + engine.

    The margin is already a score, unless it is a risk, such as a forest's averaged vote: the link
    in `vote` then makes it one. `offset` is added last; it holds the correction for undersampling.
    """

    name: str
    vote: Link | None = None
    intercept: FloatArray
    curves: tuple[Curve, ...] = ()
    trees: Trees | None = None
    network: Network | TabNet | None = None
    engine: EngineModel | None = None
    offset: FloatArray | None = None

    @model_validator(mode="after")
    def _outputs_agree(self) -> Self:
        parts = (*self.curves, self.trees, self.network, self.engine)
        shapes = {(part.outputs,) for part in parts if part}
        for vector in (self.intercept, self.offset):
            if vector is not None:
                shapes.add(vector.shape if np.isfinite(vector).all() else ())
        if shapes != {(self.outputs,)}:
            raise ValueError(f"the parts of member '{self.name}' do not fit together")
        return self

    @property
    def outputs(self) -> int:
        return len(self.intercept)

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
        return score if self.offset is None else score + self.offset
