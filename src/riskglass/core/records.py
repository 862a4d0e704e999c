"""The base of every record that is stored as JSON, its array types, and an estimate."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, PlainValidator

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Record(BaseModel):
    """Frozen, validated data. NaN is stored as JSON's null."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True)


def _array_of(dtype: type) -> PlainValidator:
    def convert(value: Any) -> NDArray[Any]:
        try:
            return np.ascontiguousarray(value, dtype=dtype)
        except (TypeError, OverflowError) as error:
            raise ValueError("not an array of numbers") from error

    return PlainValidator(convert)


_AS_LIST = PlainSerializer(lambda array: array.tolist(), return_type=list[Any], when_used="json")

FloatArray = Annotated[Floats, _array_of(np.float64), _AS_LIST]
IntArray = Annotated[Ints, _array_of(np.int64), _AS_LIST]
FlagArray = Annotated[Flags, _array_of(np.bool_), _AS_LIST]


Number = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]


class Estimate(Record):
    """An estimate with its 95% interval. What the data cannot determine is NaN (null in JSON)."""

    estimate: Number
    low: Number
    high: Number
