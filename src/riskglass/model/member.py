"""One fitted learner, as plain data."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator
from scipy.special import expit, logit, softmax

from riskglass.core.records import FloatArray, Floats, Ints, Record
from riskglass.model.engines.saved import EngineModel
from riskglass.model.parts import Curve, Network, Trees, columns_read
from riskglass.model.tabnet import TabNet

# A forest can vote unanimously; its log-odds must stay finite.
VOTE_FLOOR = 1e-3


def to_risk(scores: Floats) -> Floats:
    """Turn scores into risks along the last axis: log-odds if there is one output, else softmax."""
    risk: Floats = expit(scores) if scores.shape[-1] == 1 else softmax(scores, axis=-1)
    return risk


def to_score(risk: Floats, *, floor: float = VOTE_FLOOR) -> Floats:
    """The inverse of `to_risk`, after keeping risks at least `floor` from 0 and 1."""
    risk = np.clip(risk, floor, 1 - floor)
    score: Floats = logit(risk) if risk.shape[-1] == 1 else np.log(risk)
    return score


class Member(Record):
    """margin = intercept + curves + trees + network + engine.

    With the "logit" link the margin is already a score (log-odds). With "probability" it is a
    forest's averaged vote, and `to_score` follows. `offset` is then added; it holds the
    correction for undersampling.
    """

    name: str
    link: Literal["logit", "probability"] = "logit"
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
        score = to_score(margin) if self.link == "probability" else margin
        return score if self.offset is None else score + self.offset
