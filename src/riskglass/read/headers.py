"""Column names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from riskglass.core.errors import InputError, quoted
from riskglass.read.cells import trimmed


def column_names(headings: Sequence[str], *, source: str) -> list[str]:
    """Headings trimmed and on one line. A column without one is named for its position."""
    names = [
        re.sub(r"[^\S ]+", " ", re.sub(r" *[\r\n]+ *", " ", trimmed(heading))) or f"column {place}"
        for place, heading in enumerate(headings, start=1)
    ]
    names = [unicodedata.normalize("NFC", name) for name in names]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(
            f"{source} has more than one column called {quoted(repeated)}. "
            "Give each column its own name."
        )
    return names
