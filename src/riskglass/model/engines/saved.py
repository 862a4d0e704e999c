"""The one part of a member that is not plain data."""

from typing import Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from riskglass.core.records import Floats, IntArray, Record
from riskglass.model.engines.installation import TITLES, EngineName
from riskglass.model.engines.session import EngineError, running


class EngineModel(Record):
    """A model in its engine's own saved form, which can hold code and patients' values.

    So `saved` is never serialised: a model file keeps only its `sha256`.
    """

    name: EngineName
    version: str
    columns: IntArray
    outputs: PositiveInt
    sha256: str = Field(pattern="^[0-9a-f]{64}$")
    saved: bytes = Field(default=b"", exclude=True, repr=False)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.columns.ndim != 1 or (self.columns < 0).any():
            raise ValueError("inputs are misshapen")
        return self

    @property
    def title(self) -> str:
        return TITLES[self.name]

    def total(self, columns: Floats) -> Floats:
        """The engine's probabilities: (rows, outputs)."""
        if not len(columns):
            return np.empty((0, self.outputs))
        with running(self.name) as session:
            if session.version != self.version:
                raise EngineError(
                    f"This model was made by {self.title} {self.version}, and only that version "
                    f"can read it. {session.version} is installed. Install {self.version}, or fit "
                    "the model again."
                )
            risks = session.predict(self.saved, self.sha256, columns[:, self.columns])
        return risks[:, -self.outputs :]
