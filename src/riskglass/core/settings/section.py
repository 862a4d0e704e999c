"""What all sections of study.toml have in common."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Frozen settings. A misspelt key is an error, and `event = 1` means the level "1"."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False
    )
