"""A model as the page's scripts read it: JSON, with arrays in base64 so that no bit is lost."""

import base64
import math
from typing import Any

import numpy as np

from riskglass.core.records import Record
from riskglass.core.transforms import column_sources
from riskglass.model.member import Member
from riskglass.model.parts import LEAF, Trees
from riskglass.model.riskmodel import RiskModel

# As in `shapley_values`: the most variables that are compared exactly, and the most where a
# network or an imputation must be run for every coalition.
EXACT_UP_TO, RUN_UP_TO = 14, 12
# A column made of more variables than this is as costly as an imputation.
_FEW_SOURCES = 6
# The arithmetic that a phone is asked to do for one exact explanation.
_OPERATIONS = 5e8
_TYPES = {"f": "f8", "i": "i4", "b": "u1"}


def packed_model(model: RiskModel) -> dict[str, Any]:
    """All that predicting and explaining need, and nothing else that the model holds."""
    used = model.used_predictors
    if model.background:
        model = model.model_copy(update={"background": model.background.completed(model.marginal)})
    return {
        "outputs": model.outputs,
        "used": [place for place, name in enumerate(model.variables.names) if name in used],
        "eligible": model.eligible,
        "exact_up_to": _exact_up_to(model),
        **{
            name: packed(getattr(model, name))
            for name in ("steps", "members", "weights", "calibrator", "background", "marginal")
        },
    }


def packed(value: Any) -> Any:
    """Records, tuples and arrays as plain JSON. Arrays are flattened, row by row."""
    if isinstance(value, Trees):
        return _packed_trees(value)
    if isinstance(value, Record):
        return {name: packed(field) for name, field in value}
    if isinstance(value, tuple):
        return [packed(each) for each in value]
    if isinstance(value, np.ndarray):
        kind = _TYPES[value.dtype.kind]
        encoded = base64.b64encode(value.astype(f"<{kind}").tobytes())
        return {"base64_of": kind, "bytes": encoded.decode()}
    return value


def _packed_trees(trees: Trees) -> dict[str, Any]:
    """Splits count up from 0 and leaves down from -1, which halves the size of a forest."""
    leaf = trees.column == LEAF
    split = ~leaf
    number = np.where(leaf, -leaf.cumsum(), split.cumsum() - 1)
    arrays = {
        "roots": number[trees.starts],
        "column": trees.column[split],
        "threshold": trees.threshold[split],
        "missing_left": trees.missing_left[split],
        "left": number[trees.left[split]],
        "right": number[trees.right[split]],
        "value": trees.value[leaf],
    }
    return {name: packed(array) for name, array in arrays.items()}


def _exact_up_to(model: RiskModel) -> int:
    """Counted and never timed, so that every device gives the same explanation."""
    sources = column_sources(len(model.variables.predictors), model.steps)
    work = sum(_network_work(member) for member in model.members)
    if max(map(len, sources), default=0) > _FEW_SOURCES:
        work += sum(1 + len(step.inputs) for step in model.steps)
        work += sum(10 * len(member.trees.starts) for member in model.members if member.trees)
    if not work or model.background is None:
        return EXACT_UP_TO
    affordable = int(math.log2(_OPERATIONS / work / len(model.background.weights)))
    # With seven variables, there are no more coalitions than a sample would visit.
    return min(max(affordable, 7), RUN_UP_TO)


def _network_work(member: Member) -> int:
    return sum(weight.size for weight in member.network.weights) if member.network else 0
