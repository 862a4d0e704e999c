"""Everything that can be derived, by name."""

from riskglass.clinical import (
    cardiovascular,
    eq5d,
    indices,
    mets,
    oral_surveys,
    periodontal,
    riskmap,
)
from riskglass.clinical.definition import Definition
from riskglass.clinical.indices import DII
from riskglass.core.errors import InputError, quoted, suggestion

DEFINITIONS = {
    definition.name: definition
    for definition in (
        *mets.DEFINITIONS,
        *indices.DEFINITIONS,
        *riskmap.DEFINITIONS,
        *cardiovascular.DEFINITIONS,
        *eq5d.DEFINITIONS,
        DII,
        *periodontal.DEFINITIONS,
        *oral_surveys.DEFINITIONS,
    )
}
_UNPUBLISHED = ("bwc", "bpwc_con", "khei", "kdii", "k_dii")


def definition_named(name: str) -> Definition:
    """The definition of that name, in any case, or an error that says what there is."""
    key = name.casefold()
    if key in DEFINITIONS:
        return DEFINITIONS[key]
    if key in _UNPUBLISHED:
        raise InputError(f"'{name}' cannot be derived: its formula is not published in full.")
    family = [known for known in DEFINITIONS if known.startswith(f"{key}_")]
    if len(family) > 1:
        raise InputError(f"'{name}' has several forms. Choose from {quoted(family, most=15)}.")
    raise InputError(
        f"riskglass cannot derive '{name}'. {suggestion(name, DEFINITIONS)} "
        "`riskglass derive --list` shows every name."
    )
