"""A table of patients' characteristics, and its lines as a journal prints them."""

import math
from collections.abc import Iterator

from riskglass.core.records import Record
from riskglass.core.summary import Count, VariableSummary
from riskglass.core.wording import number, percent
from riskglass.validate.summaries import decimals_for

NOT_SHOWN = "–"


class Line(Record):
    """One printed line. Levels and missing counts are `indented` under their variable."""

    label: str
    cells: tuple[str, ...]
    indented: bool = False


class Characteristic(Record):
    """One variable in each column of the table. `test` names the test, or says why there is none.

    A `skewed` variable is shown by its median and quartiles.
    """

    name: str
    title: str
    columns: tuple[VariableSummary, ...]
    skewed: bool = False
    standardised_difference: float = math.nan
    test: str
    p: float = math.nan


class Characteristics(Record):
    """Table 1, or two cohorts side by side. `sizes` are the columns' numbers of rows."""

    columns: tuple[str, ...]
    sizes: tuple[int, ...]
    variables: tuple[Characteristic, ...]
    notes: tuple[str, ...]

    @property
    def header(self) -> tuple[str, ...]:
        """The headings of a line's label and cells."""
        sized = (f"{name} (n = {n:,})" for name, n in zip(self.columns, self.sizes, strict=True))
        return ("Characteristic", *sized, "Standardised difference", "P value", "Test")

    @property
    def lines(self) -> tuple[Line, ...]:
        return tuple(line for variable in self.variables for line in _lines(variable))


def p_value(p: float) -> str:
    """A p-value as journals print it.

    >>> p_value(0.00004), p_value(0.0432), p_value(0.61), p_value(1.0)
    ('<0.001', '0.043', '0.61', '>0.99')
    """
    if math.isnan(p):
        return NOT_SHOWN
    return "<0.001" if p < 0.001 else ">0.99" if p > 0.99 else number(p, 3 if p < 0.1 else 2)


def _with_share(count: Count, of: float) -> str:
    """`of` is 0 where no share is to be given."""
    if count.exact and of:
        return f"{count.text} ({percent(count.low / of)})"
    narrow = of and count.low > 10 * (count.high - count.low)
    return (
        f"{count.text} (about {percent(min(count.middle / of, 0.999))})" if narrow else count.text
    )


def _typical(summary: VariableSummary, *, skewed: bool, decimals: int) -> str:
    if summary.mean is None or summary.sd is None:
        return NOT_SHOWN
    if not skewed:
        return f"{number(summary.mean, decimals)} ({number(summary.sd, decimals)})"
    shown = {at: number(value, decimals) for at, value in (summary.centiles or {}).items()}
    return f"{shown[50]} ({shown[25]} to {shown[75]})" if 25 in shown else shown.get(50, NOT_SHOWN)


def _lines(variable: Characteristic) -> Iterator[Line]:
    columns, blank = variable.columns, ("", "", "")
    difference = variable.standardised_difference
    size = number(difference) if math.isfinite(difference) else NOT_SHOWN
    tested = (size, p_value(variable.p), variable.test)
    if columns[0].levels is None:
        decimals = min((decimals_for(each.sd) for each in columns if each.sd), default=2)
        cells = (_typical(each, skewed=variable.skewed, decimals=decimals) for each in columns)
        form = "median (quartiles)" if variable.skewed else "mean (SD)"
        yield Line(label=f"{variable.title}, {form}", cells=(*cells, *tested))
    else:
        yield Line(label=f"{variable.title}, n (%)", cells=(*[""] * len(columns), *tested))
        for level in dict.fromkeys(level for each in columns for level in each.levels or ()):
            counts = [((each.levels or {}).get(level), each.known.middle) for each in columns]
            cells = (_with_share(count, of) if count else NOT_SHOWN for count, of in counts)
            yield Line(label=level, cells=(*cells, *blank), indented=True)
    if any(each.missing.high for each in columns):
        cells = (
            _with_share(each.missing, each.missing.middle + each.known.middle) for each in columns
        )
        yield Line(label="Missing", cells=(*cells, *blank), indented=True)
