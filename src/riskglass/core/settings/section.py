"""What all sections of study.toml have in common."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict


def _as_written(value: object) -> object:
    plain = value.item() if hasattr(value, "item") else value  # A NumPy scalar.
    return str(plain).lower() if isinstance(plain, bool) else plain


# A value of a column, which may be given as text, a number, or true or false.
Level = Annotated[str, BeforeValidator(_as_written)]


class Section(BaseModel):
    """Frozen settings. A misspelt key is an error, and `event = 1` means the level "1"."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False
    )
