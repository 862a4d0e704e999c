"""Column names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from riskglass.core.errors import InputError, quoted
from riskglass.core.findings import Finding
from riskglass.read.cells import trimmed

# REDCap's export with labels heads each column with its question, and forms repeat questions.
_REDCAP_LABEL = re.compile(r"Complete\?|Event Name|Repeat Instrument|.* \(choice=.*\)")


def column_names(headings: Sequence[str], *, source: str) -> list[str]:
    """Headings trimmed and on one line. A column without one is named for its position."""
    names = [
        re.sub(r"[^\S ]+", " ", re.sub(r" *[\r\n]+ *", " ", trimmed(heading))) or f"column {place}"
        for place, heading in enumerate(headings, start=1)
    ]
    names = [unicodedata.normalize("NFC", name) for name in names]
    if any(map(_REDCAP_LABEL.fullmatch, names)):
        names = list(_numbered(names))
    repeated = _repeated(names)
    if repeated:
        raise InputError(
            f"{source} has more than one column called {quoted(repeated)}. "
            "Give each column its own name."
        )
    return names


def _repeated(names: Sequence[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if name and count > 1]


def _numbered(names: Sequence[str]) -> Iterator[str]:
    """The first of a repeated name is numbered too, so that none is taken for the only one."""
    repeated, seen = set(_repeated(names)), Counter[str]()
    for name in names:
        seen[name] += 1
        yield f"{name} ({seen[name]})" if name in repeated else name


def repeated_headings(headings: Sequence[str]) -> Iterator[Finding]:
    """What to say of the headings that `column_names` numbered."""
    if repeated := _repeated(headings):
        yield Finding(
            code="repeated-heading",
            severity="note",
            domain="predictors",
            message=f"Several columns are headed {quoted(repeated)}. They were numbered from the "
            f"left, such as '{repeated[0]} (1)'.",
            remedy="REDCap's raw export gives each column a name of its own.",
        )
