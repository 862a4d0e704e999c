"""Which of a model's predictors a patient can change, and which must stay lower than another."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher

from riskglass.clinical.measurements import MEASUREMENTS
from riskglass.core.errors import InputError
from riskglass.core.records import Flags, Floats, Record
from riskglass.core.schema import Variable

# Body size, blood pressure, lipids and glucose: the risk factors that guidelines set targets for.
MODIFIABLE = frozenset(
    {"weight", "bmi", "body_mass", "waist", "sbp", "dbp", "blood_pressure"}
    | {"cholesterol", "hdl", "ldl", "triglycerides", "glucose", "hba1c"}
)
LOWER_THAN = {"dbp": "sbp", "hdl": "cholesterol", "ldl": "cholesterol"}


def modifiable_among(predictors: Sequence[Variable]) -> tuple[str, ...]:
    """Those that the study marks. If it marks none, the known ones that it does not rule out."""
    marked = tuple(each.name for each in predictors if each.modifiable)
    return marked or tuple(
        each.name for each in predictors if each.modifiable is None and each.role in MODIFIABLE
    )


class Ordering(Record):
    """In any one patient, the predictor at `lower` is under `factor` times that at `upper`."""

    lower: int
    upper: int
    factor: float

    def broken_by(self, values: Floats) -> Flags:
        return values[:, self.lower] >= self.factor * values[:, self.upper]


def orderings(predictors: Sequence[Variable]) -> tuple[Ordering, ...]:
    found = []
    for roles in LOWER_THAN.items():
        for lower, upper in _pairs(predictors, *roles):
            if factor := _factor(predictors[upper], predictors[lower].unit):
                found.append(Ordering(lower=lower, upper=upper, factor=factor))
    return tuple(found)


def _pairs(predictors: Sequence[Variable], *roles: str) -> Iterator[tuple[int, int]]:
    """Repeated readings pair up by name, as dbp_2 with sbp_2, where the names leave no doubt."""
    lowers, uppers = (
        [at for at, each in enumerate(predictors) if each.role == role and each.kind == "numeric"]
        for role in roles
    )
    likeness = {
        (lower, upper): SequenceMatcher(a=predictors[lower].name, b=predictors[upper].name).ratio()
        for lower in lowers
        for upper in uppers
    }
    for pair, alike in likeness.items():
        rivals = (other for other in likeness if len({*other} & {*pair}) == 1)
        if all(likeness[rival] < alike for rival in rivals):
            yield pair


def _factor(variable: Variable, unit: str) -> float | None:
    """What turns the variable into `unit`, if that is known."""
    if variable.unit == unit:
        return 1.0
    with suppress(InputError):
        return MEASUREMENTS[variable.role].conversion(variable.unit, unit)[1]
    return None
