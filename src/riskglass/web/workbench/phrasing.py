"""Messages name options of the command line. On a page, they name its controls instead.

The tests read every message out of the source. They fail when a rule here no longer matches any,
and when a message that a page can show names an option that no rule covers.
"""

import re

_PREDICTORS = "among the predictors on the review page"
_NAMES = "under “Other names, units or codes”"
_OTHER = "under “More settings” on the review page"
# In order: an earlier entry takes the phrases that a later one would garble.
CONTROLS = (
    (r'Add --event ".*', "Choose it below."),
    (r"use --event LEVEL, or --map", "add --map"),
    (r'--map "([^"]*)"', rf"the line “\1” {_NAMES}"),
    (r"--map names", f"A line {_NAMES} names"),
    (r"with --map NAME=COLUMN|with --outcome\b", _NAMES),
    (r",? with --(?:tooth-numbering|insulin-cutoff),? or with \w+", ""),
    (r"(?:with |as in )?--map \w+=COLUMN(?:, or under \S+ in study\.toml)?",
     "under “Measurements”"),
    (r"write (?:--map )?(\w+)=none", r"choose “Not in this table” for \1"),
    (r"--map (\w+)=(.+?):(\S+=\S*)", r"beside \1, choose the column \2 and type \3"),
    (r"with --map (\w+)=(.+?):UNIT", r"by choosing the column \2 and its unit beside \1"),
    (r"(?:write )?--map (\w+)=none", r"choose “Not in this table” for \1"),
    (r"(?:write |with )?--map (\w+)=", r"beside \1, choose the column "),
    (r'Set decimal = "\." or decimal = ","', "Choose the decimal mark"),
    (r"Set day_first = true or day_first = false", "Say which month 03/04/2020 is in"),
    (r"\bheader_line = (\d+)", r"the line with the column names to \1"),
    (r"\[reading\] settings", "reading options"),
    (r"with --encoding \(encoding (under \[reading\])\)", r"\1"),
    (r"under \[reading\]", "under “Reading options”"),
    (r"under \[derive\]", "under “Measurements”"),
    (r'under \[columns\.".*?"\] in study\.toml', "in that column’s settings"),
    (r"set that column's missing_codes in study\.toml \(\[\] for none\)",
     "open that column and tick “Every value is real”"),
    (r"put the unit in the column's header or in study\.toml", "open that column and set its unit"),
    (r"\bmissing_codes(?: in study\.toml)?", "“Codes for missing”"),
    (r"name (it|them) in --predictors", rf"tick \1 {_PREDICTORS}"),
    (r"Add it to --exclude", f"Untick it {_PREDICTORS}"),
    (r"(?i:t)ake it out of --predictors|add it to --exclude", f"untick it {_PREDICTORS}"),
    (r"with --predictors", "on the review page"),
    (r"--exclude the rest", f"untick the rest {_PREDICTORS}"),
    (r"as --id\b", "as the patient ID"),
    (r"give --id a column", "choose as the patient ID a column"),
    (r"with --event\b", "as the event"),
    (r"Leave out --event", "Choose “Each of them”"),
    (r"these columns a label in study\.toml", "these columns a label on the columns page"),
    (r"in study\.toml", _OTHER),
    (r"use fewer --jobs", "start riskglass serve with fewer --jobs"),
    (r"with `riskglass inspect`", "on the columns page"),
    (r" See `riskglass inspect`\.", ""),
)  # fmt: skip


def for_page(message: str) -> str:
    """A finding or an error, for someone who has no command line.

    >>> for_page("If it is a decimal mark, set decimal under [reading].")
    'If it is a decimal mark, set decimal under “Reading options”.'
    """
    for option, control in CONTROLS:
        message = re.sub(option, control, message)
    return re.sub(r"(?<=\. )untick", "Untick", message)
