"""Messages that name settings as data, so that each reader is told of them in their own terms.

The terminal shows an option, the workbench a control, a report a line of study.toml and Python an
argument. Each is a noun phrase that can follow "use".
"""

import json
from collections.abc import Callable, Iterable
from typing import Self

import tomlkit
from pydantic import BaseModel

_Plain = bool | int | float | str | tuple[str, ...]
# A dict is several settings of one section.
Value = _Plain | dict[str, _Plain] | None
# The keys at the top of study.toml that messages name. Every dotted key is in study.toml too.
STUDY_KEYS = frozenset({
    "outcome", "event", "order", "id", "site", "time", "predictors", "exclude", "ordinary",
    "index_date", "sampling", "subgroups", "reading", "eligibility", "follow_up",
    "follow_up_unit", "horizon", "competing", "censored", "weight", "strata", "psu", "prevalence",
    "added",
})  # fmt: skip


# Not a Record, which would bring NumPy into every `--help`.
class Setting(BaseModel, frozen=True, extra="forbid"):
    """A key of study.toml, such as "reading.decimal", or the name of an argument, such as "out".

    `of` is the column that a key under "columns" is for, or the entry of a setting such as "map".
    """

    key: str
    value: Value = None
    of: str | None = None

    @property
    def path(self) -> tuple[str, ...]:
        names = self.key.split(".")
        if names[0] == "columns":
            names.insert(1, self.of or "NAME")
        elif self.of is not None:
            names.append(self.of)
        return tuple(names)

    @property
    def in_study(self) -> bool:
        return "." in self.key or self.key in STUDY_KEYS or isinstance(self.value, dict)

    @property
    def entries(self) -> "tuple[Setting, ...]":
        """Each setting of a section by itself, or else this one."""
        if not isinstance(self.value, dict):
            return (self,)
        return tuple(Setting(key=f"{self.key}.{k}", value=v) for k, v in self.value.items())


Wording = Callable[[Setting], str]


class Message(str):
    """Text with settings in it. As a string, it is worded for Python.

    Join it with `+` or `joined`. An f-string keeps the words and loses the settings.
    """

    parts: tuple[str | Setting, ...]

    def __new__(cls, *parts: str | Setting) -> Self:
        flat = tuple(each for part in parts for each in _parts(part) if each != "")
        text = "".join(each if isinstance(each, str) else as_argument(each) for each in flat)
        message = super().__new__(cls, text)
        message.parts = flat
        return message

    def __add__(self, other: str) -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)

    def __str__(self) -> str:
        # So that str(error) keeps the settings.
        return self


def _parts(text: str | Setting) -> tuple[str | Setting, ...]:
    return text.parts if isinstance(text, Message) else (text,)


def setting(key: str, value: Value | list[str] = None, *, of: str | None = None) -> Message:
    """Name a setting in an error or a remedy, with the value to give it if that is known.

    >>> remedy = "If it is a number, use " + setting("columns.kind", "numeric", of="age") + "."
    >>> print(remedy)
    If it is a number, use columns={"age": {"kind": "numeric"}}.
    >>> print(worded(remedy))
    If it is a number, use kind = "numeric" under [columns.age] in study.toml.
    """
    return Message(
        Setting(key=key, value=tuple(value) if isinstance(value, list) else value, of=of)
    )


def joined(texts: Iterable[str], between: str = " ") -> Message:
    """Like `between.join(texts)`, but it keeps their settings and skips empty texts."""
    return Message(*[part for text in texts if text for part in (between, text)][1:])


def settings_in(text: str) -> list[Setting]:
    return [part for part in _parts(text) if isinstance(part, Setting)]


def renamed(text: str, keys: dict[str, str]) -> Message:
    """The same message for a function that takes these settings under other names."""
    return Message(*(
        part.model_copy(update={"key": keys.get(part.key, part.key)})
        if isinstance(part, Setting) else part
        for part in _parts(text)
    ))  # fmt: skip


def as_argument(named: Setting) -> str:
    """A setting as it is passed in Python."""
    name, *inner = named.path
    if named.value is None and not inner:
        return f"`{name}`"
    text = "..." if named.value is None else _literal(named.value)
    for key in reversed(inner):
        text = f"{{{json.dumps(key, ensure_ascii=False)}: {text}}}"
    return f"{name}={text}"


def _literal(value: Value) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_literal(k)}: {_literal(v)}' for k, v in value.items())}}}"
    return str(value) if isinstance(value, bool) else json.dumps(value, ensure_ascii=False)


def as_study_line(named: Setting) -> str:
    """A setting as it is written in study.toml, or in plain words if it has no place there."""
    if not named.in_study:
        given = "=".join(str(each) for each in (named.of, named.value) if each not in (None, True))
        return f"the {named.key.replace('_', ' ')} setting" + (f" “{given}”" if given else "")
    if isinstance(named.value, dict):
        section = ".".join(tomlkit.key(name).as_string() for name in named.path)
        lines = tomlkit.dumps(named.value).splitlines()
        return "\n      ".join([f"these lines under [{section}] in study.toml:", *lines])
    *table, line = (tomlkit.key(name).as_string() for name in named.path)
    if named.value is None:
        line = f"the {line} setting"
    else:
        line += f" = {tomlkit.item(named.value).as_string()}"
    return f"{line} under [{'.'.join(table)}] in study.toml" if table else f"{line} in study.toml"


def worded(text: str, wording: Wording = as_study_line) -> str:
    """Plain text for one kind of reader: by default, the reader of a report or another file."""
    return "".join(part if isinstance(part, str) else wording(part) for part in _parts(text))
