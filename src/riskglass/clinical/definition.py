"""One column that riskglass can derive."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from riskglass.clinical.chart import Chart
from riskglass.clinical.formula import Column
from riskglass.clinical.patient import Patient
from riskglass.core.records import Floats

YES_NO = ("no", "yes")


@dataclass(frozen=True)
class ChartRule:
    """Computed from the `measures` of a dental chart, and from roles' values in their first unit.

    It is not stored in a model, as a formula is.
    """

    compute: Callable[[Chart, Mapping[str, Floats]], Floats]
    measures: tuple[str, ...]
    optional: tuple[str, ...] = ()


@dataclass(frozen=True)
class Definition:
    """A formula, and the roles that it reads. With `levels`, its value is a level's position.

    `optional` roles are used where a column is found, and those `on_request` only where one is
    declared. It is empty for a patient known to be outside `ages` (from, up to but not including).
    """

    name: str
    title: str
    formula: Callable[[Patient], Column] | ChartRule
    needs: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    on_request: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()
    unit: str = ""
    decimals: int = 2
    ages: tuple[float, float] | None = None
    for_adults: bool = False
    caveat: str = ""

    @property
    def roles(self) -> tuple[str, ...]:
        return (*self.needs, *self.optional, *self.on_request)
