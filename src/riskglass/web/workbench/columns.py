"""What the user says of each column on the columns page."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import pairwise
from typing import Any

from starlette.datastructures import FormData

from riskglass.core.errors import InputError
from riskglass.core.messages import setting
from riskglass.read.missing import code_value
from riskglass.web.workbench.choices import Choices, reading_in, text_in, texts_in

_COLUMN_KEYS = ("kind", "label", "unit", "role", "modifiable", "missing_codes", "plausible")


def number_or_text(text: str) -> float | str:
    try:
        number = float(text.replace("−", "-"))
    except ValueError:
        return text
    return text if not math.isfinite(number) else int(number) if number % 1 == 0 else number


def with_columns(choices: Choices, form: FormData) -> Choices:
    """Apply the columns page. Columns that the page did not show keep their settings."""
    columns = dict(choices.columns)
    for place, name in enumerate(texts_in(form, "column")):
        kept = {k: v for k, v in columns.pop(name, {}).items() if k not in _COLUMN_KEYS}
        if said := kept | _column(form, place):
            columns[name] = said
    return choices.but(reading=reading_in(form), columns=columns)


def _column(form: FormData, place: int) -> dict[str, Any]:
    def typed(key: str) -> str:
        return text_in(form, f"{key}.{place}")

    # A comma between digits may be a decimal mark, which `with_codes_settled` decides.
    codes = filter(None, map(str.strip, re.split(r";|(?<!\d),|,(?!\d)", typed("missing"))))
    limits = [typed("lowest"), typed("highest")]
    said = {key: typed(key) for key in ("kind", "label", "unit", "role")} | {
        "modifiable": bool(typed("modifiable")),
        "missing_codes": list(map(number_or_text, codes)),
        "plausible": list(map(number_or_text, limits)) if any(limits) else None,
    }
    no_codes: dict[str, Any] = {"missing_codes": []} if typed("real") else {}
    return no_codes | {key: value for key, value in said.items() if value}


def check_limits(columns: object) -> None:
    for name, said in columns.items() if isinstance(columns, Mapping) else ():
        limits = said.get("plausible") if isinstance(said, Mapping) else None
        if isinstance(limits, list) and "" in limits:
            raise InputError(
                f"'{name}' has only one of its limits. Give both "
                + setting("columns.plausible", of=name)
                + ". If one side has no limit, give a number that no patient could pass."
            )


def with_codes_settled(
    choices: Choices, cells_of: Callable[[str], Collection[str]]
) -> tuple[Choices, list[str]]:
    """Read a missing code such as -9,9 as one number or as several, by what its column holds.

    Also gives the codes that the columns do not settle. They stay as they were typed.
    """
    columns, unclear = dict(choices.columns), []
    for name, said in choices.columns.items():
        codes: list[float | str] = []
        for code in said.get("missing_codes", ()):
            found = [[code]]
            if isinstance(code, str) and re.fullmatch(r"[-−+]?[\d.]+(,[\d.]+)+", code):
                found = [*_readings(code, cells_of(name))]
            if len(found) != 1:
                unclear.append(code)
            codes += found[0] if len(found) == 1 else [code]
        if codes:
            columns[name] = said | {"missing_codes": codes}
    return choices.but(columns=columns), unclear


def _readings(code: str, cells: Collection[str]) -> Iterator[list[float | str]]:
    """The ways to read a code such as -9,9 that match cells of the column."""
    held, parts = {code_value(cell) for cell in cells}, code.split(",")
    several = [number_or_text(part) for part in parts]
    fractions = [number_or_text(f"{whole}.{rest}") for whole, rest in pairwise(parts)]
    if len(parts) > 2:
        if held.isdisjoint(fractions):
            yield several
        return
    if held.issuperset(fractions):
        yield fractions
    if held.issuperset(several):
        yield several
