"""Reading a column as numbers."""

from collections import Counter
from typing import Any

import numpy as np

from riskglass.core.errors import quoted
from riskglass.core.ledger import BEYOND_A_LIMIT
from riskglass.core.records import Floats
from riskglass.core.wording import counted
from riskglass.read.draft import FEW_VALUES, Draft
from riskglass.read.levels import yes_or_no
from riskglass.read.missing import NO_NUMBER, means_no_number
from riskglass.read.numbers import SAS_ZERO, decimals_of
from riskglass.read.units import split_unit, unit_key


def as_numbers(draft: Draft) -> tuple[Floats, dict[str, Any]]:
    _labelled_numbers(draft)
    no_number = draft.present & draft.cells.saying(NO_NUMBER)
    draft.spelt |= no_number
    draft.present &= ~no_number
    unsettled = draft.present & draft.numbers.ambiguous & np.isnan(draft.values)
    if unsettled.any():
        raise draft.refuse(
            unsettled,
            "could have a decimal mark or a thousands separator, and the rest of the file does "
            'not say which. Set decimal = "." or decimal = "," under [reading].',
        )
    values = np.where(draft.present, draft.values, np.nan)
    if draft.settings.kind and draft.present.sum() <= FEW_VALUES:
        answers = {at: yes_or_no(text) for at, text in draft.cells.picked(draft.present).items()}
        if None not in answers.values():
            values[list(answers)] = list(answers.values())
    draft.unreadable(draft.present & np.isnan(values), "a number")
    _account_for_numbers(draft, values)
    found = {"unit": _unit(draft), "decimals": decimals_of(values)}
    return values[draft.cells.rows], found


def _labelled_numbers(draft: Draft) -> None:
    """A measurement's code that is labelled "Refused" is missing. Other labels are reported."""
    others = np.zeros_like(draft.present)
    for at, label in draft.labels.items():
        if draft.present[at] and draft.numbers.found[at] and means_no_number(label):
            draft.coded[float(draft.values[at])] = draft.values == draft.values[at]
            draft.present[at] = False
        others[at] = draft.present[at]
    if others.any() and not draft.settings.kind:
        draft.tell(
            "partly-labelled",
            "warning",
            f"has labels for only some values ({quoted(draft.cells.picked(others).values())}), "
            "so all its values were read as numbers.",
            'If these mean "no answer", list them in missing_codes.',
        )


def _account_for_numbers(draft: Draft, values: Floats) -> None:
    draft.changed(
        draft.cells.matching(SAS_ZERO, among=draft.numbers.with_point == 0),
        "SAS zero (5.4e-79) read as 0",
    )
    count = 0
    for sign, reason in BEYOND_A_LIMIT.items():
        bounded = np.zeros_like(draft.present)
        bounded[[at for at, own in draft.numbers.bounds.items() if own == sign]] = True
        count += draft.changed(bounded & ~np.isnan(values), reason)
    if count:
        draft.tell(
            "beyond-limit",
            "note",
            f"has {counted(count, 'value')} written as below or above a limit (with < or >). "
            "Each was read as the limit itself.",
        )
    larger = np.abs(values) == np.fmax(
        *np.abs([draft.numbers.with_point, draft.numbers.with_comma])
    )
    grouped = draft.numbers.ambiguous & larger
    if count := draft.changed(grouped, "Thousands separator removed"):
        draft.tell(
            "thousands-separator",
            "note",
            f"has {counted(count, 'value')} in which the mark before the last three digits "
            "was read as a thousands separator.",
            "If it is a decimal mark, set decimal under [reading].",
        )


def _unit(draft: Draft) -> str:
    """The column's one unit, from its heading or its cells."""
    column = draft.column
    named = split_unit(column.name)[1] or column.unit or split_unit(column.label)[1]
    written = _units_without_flags(draft, draft.settings.unit or named)
    if not written:
        return named
    votes: Counter[str] = Counter()
    for at, text in sorted(written.items(), key=lambda item: item[1]):
        votes[text] += draft.cells.counts[at]
    unit = draft.settings.unit or named or votes.most_common(1)[0][0]
    other = np.zeros_like(draft.present)
    other[[at for at, text in written.items() if unit_key(text) != unit_key(unit)]] = True
    bare = np.delete(np.where(draft.present, draft.values, np.nan), list(written))
    if unit == "%" and 0 < np.nanmax(bare, initial=0) <= 1 < draft.values[list(written)].max():
        other[list(written)] = True
        unit = "a fraction of 1"
    if other.any():
        raise draft.refuse(
            other, f"is not in the unit of the rest of the column ({unit}). Convert it."
        )
    odd = not (draft.settings.unit or named) and _is_exception(draft, list(written), unit)
    if odd:
        other[list(written)] = True
        raise draft.refuse(
            other,
            "has a unit, and most of the column has none, so they may differ. Use one unit, "
            "and put it in the header.",
        )
    return unit


def _units_without_flags(draft: Draft, named: str) -> dict[int, str]:
    """The unit of each text that has one. Laboratory flags enter the ledger."""
    written = {at: unit for at, unit in draft.numbers.units.items() if draft.present[at]}
    others = sorted(set(written.values()) - {"H", "L"})
    units = draft.numbers.units_beside(named or (others[0] if others else ""))
    if letters := [at for at in written if at not in units]:
        rest = np.delete(np.where(draft.present, draft.values, np.nan), letters)
        rest = np.abs(rest[~np.isnan(rest)])
        one_letter = len({written[at] for at in letters}) == 1
        # Litres: on every value, or on a few among millilitres.
        far_below = rest.size and np.abs(draft.values[letters]).max() < rest.min() / 50
        if one_letter and not named and (far_below or not rest.size):
            letters = []
    flagged = np.zeros_like(draft.present)
    flagged[[*draft.numbers.flagged, *letters]] = True
    draft.changed(flagged & draft.present, "Laboratory flag, such as H or L, removed")
    return {at: written[at] for at in sorted(written.keys() - letters)}


def _is_exception(draft: Draft, written: list[int], unit: str) -> bool:
    """Whether a few cells seem to name their unit because it is not that of the others."""
    values = np.where(draft.present, draft.values, np.nan)
    rows = values[draft.cells.rows]
    marked = np.isin(draft.cells.rows, written)
    bare = rows[~marked & ~np.isnan(rows)]
    if len(bare) <= marked.sum():
        return False
    # Infants' ages in months lie among the years of older children.
    brief = unit_key(unit) in {unit_key(span) for span in ("hours", "days", "weeks", "months")}
    return brief or not bare.min() <= np.nanmedian(rows[marked]) <= bare.max()
