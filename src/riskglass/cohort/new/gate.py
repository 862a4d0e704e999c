"""The gate for new patients. An odd cell flags its row; a misread column stops the batch."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from riskglass.clinical.units import Measurement, mix_ups
from riskglass.cohort.new.coding import MOST_CODES, two_codes, without_outliers
from riskglass.cohort.new.mapping import Translation, measurement_of
from riskglass.cohort.new.patients import Batch, NewPatients, Tally
from riskglass.core.errors import InputError, quoted
from riskglass.core.findings import Finding, column_finding
from riskglass.core.messages import joined, setting
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Floats
from riskglass.core.schema import SMALLEST_GROUP, Variable
from riskglass.core.summary import VariableSummary
from riskglass.core.wording import counted, percent
from riskglass.model.card import ModelCard
from riskglass.model.riskmodel import RiskModel
from riskglass.read.batches import Batches
from riskglass.read.levels import LevelMatcher, level_key
from riskglass.spec.data import Reading

# The findings that mean a column was not understood. They stop a batch, and alarm a monitor.
MISREAD = ("unit-differs", "units-mixed", "coding-differs")
# Fewer patients than this may all be extreme, so their quartiles show little.
_COHORT = 20
# Where the measurement is not known, the ratios of medians that suggest another unit: for values
# outside the training range, and for any values.
_OTHER_SCALE, _FAR_SCALE = 2.0, 8.0
# Two units, or two ratios, that are closer than this cannot be told apart.
_ALIKE = 1.5
_IN_WORDS = {"in": "inches", "": "another unit"}

_finding = partial(column_finding, severity="serious")


class CheckedPatients(NewPatients):
    """New patients whose columns are compared with the model's training cohort.

    A pass through them ends in an `InputError`, in place of its last batch, if a column is in
    another unit or coding. Unless `stop`, that is only among the `findings`.
    """

    def __init__(
        self,
        table: Batches,
        model: RiskModel,
        card: ModelCard,
        reading: Reading,
        *,
        map: Mapping[str, str] | None = None,
        keep: Sequence[str] | None = None,
        stop: bool = True,
        progress: Progress = silent,
    ) -> None:
        schema = without_outliers(model.variables, card.cohort)
        super().__init__(
            table, schema, reading, map=map or {}, identifier=card.identifier, keep=keep,
            dropped=model.dropped, equation=None if model.imputes else model,
            imputed_how=model.imputed_how, progress=progress,
        )  # fmt: skip
        self._stored, self._stop = card.summaries, stop
        self._doubts: list[Finding] = []

    def __iter__(self) -> Iterator[Batch]:
        for batch in super().__iter__():
            if batch.start + len(batch.lines) == len(self):
                self._doubts = [
                    finding
                    for name, tally in self.tallies.items()
                    for finding in column_doubts(tally, self._stored.get(name))
                ]
                if self._stop:
                    refuse_if_misread(self.source, self.findings)
            yield batch

    @property
    def findings(self) -> tuple[Finding, ...]:
        return (*self._doubts, *super().findings)


def refuse_if_misread(source: str, findings: tuple[Finding, ...]) -> None:
    if said := [each.text for each in findings if each.code in MISREAD]:
        raise InputError(f"In {source}: " + joined(said))


def column_doubts(tally: Tally, stored: VariableSummary | None) -> list[Finding]:
    """Whether a column is in the unit, and in the coding, that the model was made with."""
    how, found = tally.how, []
    if how.as_written.kind == "numeric" and not two_codes(how.variable):
        found = [*_other_unit(how, stored, tally.numbers)]
        if not how.stated and not any(each.code in MISREAD for each in found):
            found += _mixed_units(how, tally.numbers)
    if any(each.code in MISREAD for each in found):
        return found
    return [*found, *_other_coding(tally, stored)]


def _within(value: float, bounds: tuple[float, float] | None) -> bool:
    return bounds is None or bounds[0] <= value <= bounds[1]


def _alike(ratio: float) -> bool:
    return 1 / _ALIKE < ratio < _ALIKE


def _likelier_unit(
    variable: Variable, known: Measurement, values: Floats, then: dict[int, float]
) -> tuple[str, bool] | None:
    """The unit that brings the median back, and whether sicker patients cannot explain it too."""
    median, own = float(np.median(values)), variable.unit
    converted = {unit: known.convert(median, unit, own) for unit in known.unit_names}
    unit = min(converted, key=lambda each: abs(converted[each] - then[50]))
    low, high = variable.observed or (then[25], then[75])
    most = then.get(5, low), then.get(95, high)
    if not median or _alike(converted[unit] / median) or not _within(converted[unit], most):
        return None
    untypical = not _within(median, known.expressed(known.typical, own))
    unmet = not _within(median, variable.observed)
    if len(values) < _COHORT:
        unusual = not _within(median, known.expressed(known.usual, own))
        return unit, unusual or (untypical and unmet)
    matches = _within(converted[unit], (then[25], then[75])) and not _within(median, most)
    return unit, untypical or (not known.unit(unit).rare and (unmet or matches))


def _other_scale(
    variable: Variable, values: Floats, then: dict[int, float]
) -> tuple[str, bool] | None:
    """The same for an unknown measurement. Another unit scales the spread as it does the median."""
    lower, median, upper = np.percentile(values, (25, 50, 75)).tolist()
    near, far = sorted((median, then[50]))
    if near <= 0 or far < near * _OTHER_SCALE:
        return None
    unmet, distant = not _within(median, variable.observed), far >= near * _FAR_SCALE
    spread = (then[75] - then[25]) * median / then[50]
    scaled = spread > 0 and _alike((upper - lower) / spread)
    if not (unmet or distant):
        return None
    return "", len(values) >= _COHORT and (scaled or (unmet and distant))


def _usual_centiles(variable: Variable) -> dict[int, float]:
    """What stands in for a cohort's centiles, for a published model that has none."""
    if (known := measurement_of(variable)) is None:
        return {}
    lowest, highest = known.expressed(known.usual, variable.unit)
    low, high = known.expressed(known.typical, variable.unit)
    return {5: lowest, 25: low, 50: (low + high) / 2, 75: high, 95: highest}


def _other_unit(
    how: Translation, stored: VariableSummary | None, values: Floats
) -> Iterator[Finding]:
    """A column whose middle half lies clear of the training cohort's, as another unit would.

    It stops nothing where the user has stated the unit, or where the patients may really differ.
    """
    variable = how.variable
    then = (stored.centiles or {}) if stored else _usual_centiles(variable)
    if len(values) < SMALLEST_GROUP or not {25, 50, 75} <= then.keys():
        return
    lower, median, upper = np.percentile(values, (25, 50, 75)).tolist()
    if lower <= then[75] and upper >= then[25]:
        return
    if known := measurement_of(variable):
        found = _likelier_unit(variable, known, values, then)
    else:
        found = _other_scale(variable, values, then)
    if found is None:
        return
    unit, clear = found
    before = f"{then[50]:.3g} {variable.unit}".strip()
    before += " when the model was made" if stored else " or so in adults"
    message = (
        f"'{how.column}' has a median of {median:.3g}, against {before}. "
        f"It {'looks as if it is' if clear else 'may be'} in {_IN_WORDS.get(unit, unit)}."
    )
    fix, same = (unit, variable.unit) if unit else ("*FACTOR", "*1")
    remedy = "To convert it, use " + _mapped(how, fix) + "."
    if how.stated:
        remedy = "It was used in the unit that was stated. Check that unit."
        yield _finding("unit-doubtful", [variable.name], message, remedy)
    elif clear:
        remedy += " If the patients really differ, use " + _mapped(how, same) + "."
        yield _finding("unit-differs", [variable.name], message, remedy)
    else:
        remedy = "It was used as it is, since the patients may really differ. " + remedy
        yield column_finding("unit-doubtful", [variable.name], message, remedy)


def _mixed_units(how: Translation, values: Floats) -> Iterator[Finding]:
    """A group of values that stand apart as another unit's, and that the model never met."""
    variable, known = how.variable, measurement_of(how.variable)
    if known is None or variable.observed is None:
        return
    low, high = variable.observed
    for mix_up in mix_ups(values, known, variable.unit):
        unmet = int((mix_up.rows & ((values < low) | (values > high))).sum())
        if mix_up.clear and unmet >= max(SMALLEST_GROUP, 0.02 * len(values)):
            yield _finding(
                "units-mixed",
                [variable.name],
                f"'{how.column}' should be in {variable.unit}, but {percent(unmet / len(values))} "
                f"of its values would be ordinary in {_IN_WORDS.get(mix_up.unit, mix_up.unit)}.",
                "Convert them in the file. If they are real, use "
                + _mapped(how, variable.unit)
                + ".",
            )


def _other_coding(tally: Tally, stored: VariableSummary | None) -> Iterator[Finding]:
    """A column of which too few cells became values that the model knows."""
    how, filled, read = tally.how, tally.usable + tally.unusable, tally.usable
    if stored and not filled and tally.rows >= 2 * SMALLEST_GROUP:
        yield _finding(
            "predictor-absent",
            [how.variable.name],
            f"'{how.column}' is empty for every patient, so the model worked without it.",
            "The results hold only for use without this predictor.",
        )
    codes = () if how.stated else two_codes(how.variable)
    if codes and read:
        read = round(read * np.isin(tally.numbers, np.array(codes, dtype=float)).mean())
    levels = how.variable.levels or codes
    many = filled - read >= max(SMALLEST_GROUP, filled / 4)
    # The training table may have had as many unusable cells.
    as_before = read > 0 and 1 - read / tally.rows < (stored.missing_share if stored else 0) + 0.1
    if not (many and not as_before) and not (filled > read and _shifted(tally, levels)):
        return
    message = (
        f"The model could use only {read:,} of the {counted(filled, 'value')} in '{how.column}'."
    )
    remedy = "Check its unit. Name any code with " + _mapped(how, "CODE=missing") + "."
    if levels:
        message += f" It knows the levels {quoted(levels)}."
        pairs = ",".join(f"{cell}=LEVEL" for cell in _codes_to_name(tally))
        remedy = (
            "Say what each value means: use "
            + _mapped(how, pairs)
            + ", with one of those levels for each LEVEL, or 'missing' for a value with no "
            "counterpart."
        )
    yield _finding("coding-differs", [how.variable.name], message, remedy)


def _shifted(tally: Tally, levels: tuple[str, ...]) -> bool:
    """Whether codes count from 1 where the model's count from 0, or the other way round.

    Then the cells that the model knows are misread too, however few the others are.
    """
    if tally.how.as_written.levels not in ((), levels) or len(tally.codes) > MOST_CODES:
        return False
    matcher = LevelMatcher(levels, tally.how.variable.spellings)
    known = [code for code in range(MOST_CODES) if matcher.position(str(code)) is not None]
    if len(known) < 2 or (len(known) > 2 and tally.codes.total() < _COHORT):
        return False

    def rows(code: int) -> int:
        return sum(n for cell, n in tally.codes.items() if level_key(cell) == str(code))

    first, last = known[0], known[-1]
    absent, unknown = (first, last + 1) if first == 0 else (last, first - 1)
    return not rows(absent) and rows(unknown) >= 2


def _codes_to_name(tally: Tally) -> list[str]:
    """The column's values, unless one could be a patient's own text: findings are shared."""
    plain = all(
        len(level_key(cell)) <= 2 or (rows >= SMALLEST_GROUP and not set(cell) & set(',"='))
        for cell, rows in tally.codes.items()
    )
    if not plain or not 0 < len(tally.codes) <= MOST_CODES:
        return ["VALUE", "VALUE"]
    spelt = {level_key(cell): cell for cell in sorted(tally.codes)}
    return sorted(key if key.isdigit() else cell for key, cell in spelt.items())


def _mapped(how: Translation, detail: str) -> str:
    return setting("map", f"{how.column}:{detail}", of=how.variable.name)
