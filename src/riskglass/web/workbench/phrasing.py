"""Messages name options of the command line. On a page, they name its controls instead."""

import re

_CONTROLS = (
    (r'Add --event ".*', "Choose it under “Whose risk is wanted?”."),
    (r"(?:with )?--map \w+=COLUMN(?:, or under \S+ in study\.toml)?", "under “Measurements”"),
    (r"write (?:--map )?(\w+)=none", r"choose “Not in this table” for \1"),
    (r"--map (\w+)=.+?:(\S+=\.\.\.\S*)", r"type \2 beside \1"),
    (r"with --map (\w+)=.+?:UNIT", r"by giving \1 its column and unit"),
    (r"under \[reading\](?: in study\.toml)?", "under “Reading options”"),
    (r"under \[columns\.(?:[^\]]+)\](?: in study\.toml)?", "in that column’s settings"),
    (r"\bmissing_codes\b", "“Codes for missing”"),
    (r"(?:name|list) (it|them) in (?:--)?predictors", r"tick \1 under “Predictors”"),
    (r"with --exclude\b", "by unticking it under “Predictors”"),
    (r"with --id\b(?: COLUMN)?", "as the patient ID"),
    (r"with --event\b", "as the event"),
    (r" See `riskglass inspect`\.", ""),
)  # fmt: skip


def for_page(message: str) -> str:
    """
    >>> for_page("If it is a decimal mark, set decimal under [reading].")
    'If it is a decimal mark, set decimal under “Reading options”.'
    """
    for option, control in _CONTROLS:
        message = re.sub(option, control, message)
    return message
