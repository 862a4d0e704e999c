"""Errors that the user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The user's input is at fault. The message names the file, column, value and fix."""


class ModelFileError(InputError):
    """A model file is damaged, is not a model, or comes from a newer version."""


def quoted(names: Iterable[object], *, most: int = 8) -> str:
    """List names for a message, cut short when there are many.

    >>> quoted(["age", "sex", "bmi"], most=2)
    "'age', 'sex' and 1 more"
    """
    shown = [f"'{name}'" for name in names]
    if len(shown) > most:
        return f"{', '.join(shown[:most])} and {len(shown) - most} more"
    return ", ".join(shown)


def suggestion(name: str, known: Iterable[str]) -> str:
    """Say what the user may have meant by a name that does not exist.

    >>> suggestion("Wiast", ["waist", "age"])
    "Did you mean 'waist'?"
    """
    folded = {choice.casefold(): choice for choice in known}
    close = get_close_matches(name.casefold(), folded, n=1)
    if close:
        return f"Did you mean '{folded[close[0]]}'?"
    return f"The choices are {quoted(folded.values(), most=20)}."
