"""Results as users read them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from riskglass.core.records import Record


class ReadableResults(Mapping[str, Any]):
    """The keys and values of results.json, and the attributes of the record behind it.

    `content` is called only when a key is read, since a run may first have to be interpreted.
    """

    def __init__(self, record: Record, content: Callable[[], Mapping[str, Any]]) -> None:
        self._record, self._content = record, content

    def __getitem__(self, key: str) -> Any:
        return self._content()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._content())

    def __len__(self) -> int:
        return len(self._content())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._record, name)

    def __repr__(self) -> str:
        return f"<Results: {', '.join(self)}>"
