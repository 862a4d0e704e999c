"""Which nutrients' columns are intakes. Iron, cholesterol and vitamins may as well be in blood."""

from collections.abc import Iterator, Mapping
from itertools import groupby

from riskglass.clinical.measurements import INTAKES
from riskglass.clinical.naming import words_of
from riskglass.clinical.recognition import Recognition
from riskglass.core.errors import InputError
from riskglass.core.messages import setting
from riskglass.core.table import Table

_IN_BLOOD = {"cholesterol", "iron", "protein", "zinc", "selenium", "folic", "vitamin", "carotene"}
# These may be a habit or body fat, but not when they stand beside foods.
_BESIDE_FOODS = ("diet_alcohol", "diet_total_fat")


def intakes_among(table: Table, named: Mapping[str, Recognition]) -> dict[str, Recognition]:
    """The columns that are intakes by their name, their unit or their place among other foods."""
    runs = list(food_runs(table, named))
    for known in (run[end] for run in runs for end in (0, -1)):
        if not _is_surely_eaten(table, known) and known.role not in _BESIDE_FOODS:
            raise InputError(
                f"'{known.column}' in {table.source} could be an intake or a blood level. For an "
                "intake, use "
                + setting("derive.map", known.column, of=known.role)
                + "; if not, "
                + setting("derive.map", "none", of=known.role)
                + "."
            )
    return {known.column: known for run in runs for known in run}


def food_runs(table: Table, named: Mapping[str, Recognition]) -> Iterator[list[Recognition]]:
    """Neighbouring columns with nutrients' names, of which at least one is surely an intake."""
    nutrients = {
        name: known
        for name, known in named.items()
        if known.role in INTAKES and (_is_marked(table, known) or not _is_serum_magnesium(known))
    }
    for inside, names in groupby(table.variables, nutrients.__contains__):
        run = [nutrients[name] for name in names if inside]
        if any(_is_surely_eaten(table, known) for known in run):
            yield run


def _is_marked(table: Table, known: Recognition) -> bool:
    words = words_of(f"{known.column} {table.variable(known.column).label}")
    return known.declared or bool(known.stated or {"diet", "dietary", "intake"} & set(words))


def _is_surely_eaten(table: Table, known: Recognition) -> bool:
    doubtful = known.role in _BESIDE_FOODS or not _IN_BLOOD.isdisjoint(known.role.split("_"))
    return not doubtful or _is_marked(table, known)


def _is_serum_magnesium(known: Recognition) -> bool:
    return known.problem is not None and known.role == "diet_magnesium"
