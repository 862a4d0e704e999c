"""Form fields made from the settings' own types, and settings read back from a form.

A `Control` gives a setting its words. The setting's type decides the rest: a Literal is a list to
choose from, a bool a box to tick, a tuple takes several values, and a number is parsed.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel
from starlette.datastructures import FormData

from riskglass.core.errors import InputError
from riskglass.spec.plan import Plan

Tree = dict[str, Any]
# Each value with its words.
Options = Sequence[tuple[str, str]]
# The lists that a page offers, by name: a table's columns, or an outcome's values.
Lists = Mapping[str, Options]
# Another setting's key, then the values that it must have. With no values, it must be set.
Condition = tuple[str, ...]


@dataclass(frozen=True)
class Control:
    """The words for a setting. `key` and the conditions are relative to its group.

    It is offered if the page has the list `among`, from which its values come, and the list
    `only`. It applies `when` a condition holds. `words` names a Literal's values, and "" for unset.
    `slots` label the places of a list whose order matters; one label is numbered.
    A `percent` is typed between these
    bounds and kept as a share. With `send`, a change refreshes the page.
    """

    key: str
    label: str
    hint: str = ""
    among: str = ""
    only: str = ""
    words: Mapping[str, str] = field(default_factory=dict)
    slots: tuple[str, ...] = ()
    percent: tuple[int, int] | None = None
    when: Condition = ()
    required: bool | Condition = False
    send: bool = False
    wide: bool = False

    @property
    def name(self) -> str:
        """A setting whose meaning depends on another has a control for each meaning."""
        return f"{self.key}:{self.when[1]}" if len(self.when) == 2 else self.key


@dataclass(frozen=True)
class ControlGroup:
    """Controls that belong together. With `rows`, they repeat for each entry of that setting.

    Rows are kept as a list, with `spare` empty ones on the page. If the setting is a table of
    named entries, a row holds its `name` and, where the entry is a single value, its `value`.
    """

    title: str
    hint: str
    controls: tuple[Control, ...]
    rows: str = ""
    spare: int = 0
    root: type[BaseModel] = Plan

    def path(self, control: Control) -> str:
        return f"{self.rows}.*.{control.key}" if self.rows else control.key

    def entries(self, settings: Tree, *, spare: bool = False) -> Iterator[tuple[str, Tree]]:
        """The start of each row's field names, with its settings."""
        if not self.rows:
            yield "", settings
            return
        rows = settings.get(self.rows, [])
        if isinstance(rows, list):
            rows = dict(enumerate([*rows, *({} for _ in range(self.spare if spare else 0))]))
        if isinstance(rows, dict):
            yield from ((f"{self.rows}.{place}.", row) for place, row in rows.items())


@dataclass(frozen=True)
class SettingType:
    """What a setting's annotation allows: `kinds` are plain types and a Literal's values."""

    kinds: tuple[Any, ...]
    several: bool
    default: Any = None

    @classmethod
    def at(cls, root: type[BaseModel], path: str) -> "SettingType":
        annotation: Any = root
        default = None
        for name in path.split("."):
            inner = next(_leaves(annotation))
            if isinstance(inner, type) and issubclass(inner, BaseModel) and name != "*":
                about = inner.model_fields.get(name) if name == "name" else inner.model_fields[name]
                annotation, default = (about.annotation, about.default) if about else (str, None)
            elif name != "value":
                annotation = inner if name == "*" else str
        several = any(get_origin(each) is tuple for each in (annotation, *get_args(annotation)))
        return cls(tuple(dict.fromkeys(_leaves(annotation))), several, default)

    @property
    def choices(self) -> list[str]:
        return [each for each in self.kinds if isinstance(each, str)]

    @property
    def numeric(self) -> bool:
        return str not in self.kinds and (float in self.kinds or int in self.kinds)


def _leaves(annotation: Any) -> Iterator[Any]:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        yield from parts
    elif origin is None:
        yield from [] if annotation in (type(None), ...) else [annotation]
    else:
        for part in parts[:1] if origin is Annotated else parts[1:] if origin is dict else parts:
            yield from _leaves(part)


def value_at(settings: Mapping[str, Any], key: str) -> Any:
    found: Any = settings
    for name in key.split("."):
        found = found.get(name) if isinstance(found, Mapping) else None
    return found


def put(settings: Tree, path: Sequence[str], value: Any) -> None:
    """Set a nested setting. None removes it, and any section that it leaves empty."""
    name, *inner = path
    if inner:
        put(section := settings.setdefault(name, {}), inner, value)
        value = section or None
    if value is None:
        settings.pop(name, None)
    else:
        settings[name] = value


def _holds(condition: Condition, row: Tree) -> bool:
    if not condition:
        return True
    value = value_at(row, condition[0])
    return value in condition[1:] if condition[1:] else bool(value)


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


@dataclass(frozen=True)
class FilledField:
    """A control as the macro `field` draws it. `when` has the full name of the other field."""

    name: str
    control: Control
    widget: Literal["tick", "ticks", "select", "slots", "text"]
    values: list[str]
    options: Options
    when: Condition
    applies: bool

    @property
    def slots(self) -> Sequence[str]:
        if len(labels := self.control.slots) > 1:
            return labels
        return [f"{labels[0]} {place}" for place in range(1, len(self.options))]


@dataclass(frozen=True)
class FilledGroup:
    """A group as the macro `group` draws it: each row's fields, with that row's settings."""

    title: str
    hint: str
    rows: list[tuple[Tree, list[FilledField]]]

    @property
    def used(self) -> bool:
        return any(each.values for _, fields in self.rows for each in fields)

    @property
    def offered(self) -> bool:
        return any(each.applies for _, fields in self.rows for each in fields)


def forms_of(
    groups: Sequence[ControlGroup], settings: Tree, lists: Lists | Callable[[Tree], Lists]
) -> list[FilledGroup]:
    """The groups' fields. A setting that has a value is always shown, so that it can be removed."""

    def fields(group: ControlGroup, start: str, row: Tree) -> list[FilledField]:
        offered = lists(row) if callable(lists) else lists
        return [
            _field(group, each, start, row, offered.get(each.among, ()))
            for each in group.controls
            if {each.among, each.only} <= {"", *offered} or _set(each, row) is not None
        ]

    filled = []
    for group in groups:
        entries = group.entries(settings, spare=True)
        rows = [(row, fields(group, start, row)) for start, row in entries]
        filled.append(FilledGroup(group.title, group.hint, rows))
    return filled


def _set(control: Control, row: Tree) -> Any:
    return value_at(row, control.key) if _holds(control.when, row) else None


def _field(
    group: ControlGroup, control: Control, start: str, row: Tree, among: Options
) -> FilledField:
    kind = SettingType.at(group.root, group.path(control))
    values = [_shown(control, each) for each in _listed(_set(control, row))]
    options = [*among] or [(each, control.words.get(each, each)) for each in kind.choices]
    widget: Any = "text"
    if kind.kinds == (bool,):
        widget = "tick"
    elif control.among or kind.choices:
        options += [(each, each) for each in values if each not in dict(options)]
        widget = "select" if not kind.several else "slots" if control.slots else "ticks"
        if widget != "ticks" and ("" in control.words or kind.default not in kind.choices):
            options.insert(0, ("", control.words.get("", "None")))
        elif widget == "select":
            options = [("" if each == kind.default else each, words) for each, words in options]
    when = (start + control.when[0], *control.when[1:]) if control.when else ()
    applies = _holds(control.when, row)
    return FilledField(start + control.name, control, widget, values, options, when, applies)


def _shown(control: Control, value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else ""
    if isinstance(value, int | float):
        return f"{(Decimal(repr(value)) * (100 if control.percent else 1)).normalize():f}"
    return str(value)


def with_form(settings: Tree, form: FormData, *groups: ControlGroup) -> Tree:
    """The settings after a form. What the page did not show stays as it was.

    A number that cannot be read is kept as typed, for `check_entries` to refuse.
    """
    settings = deepcopy(settings)
    for group in groups:
        entries = list(group.entries(settings, spare=True))
        for start, row in entries:
            _read_row(group, start, row, form)
        if group.spare:
            put(settings, [group.rows], [row for _, row in entries if row] or None)
    return settings


def _read_row(group: ControlGroup, start: str, row: Tree, form: FormData) -> None:
    subject = group.controls[0]
    before, read = row.get(subject.key), set()
    for control in (each for each in group.controls if start + each.name in form):
        if _holds(control.when, row):
            texts = [each for each in form.getlist(start + control.name) if isinstance(each, str)]
            kind = SettingType.at(group.root, group.path(control))
            put(row, control.key.split("."), parsed(control, kind, texts))
            read.add(control.key)
        elif control.key not in read:
            put(row, control.key.split("."), None)
    after = row.get(subject.key)
    # What was said of one column must not pass to another.
    if group.spare and subject.send and (after is None or before not in (None, after)):
        row.clear()
        put(row, [subject.key], after)


def parsed(control: Control, kind: SettingType, texts: Sequence[str]) -> Any:
    """A setting's value from what was sent for it, or None if nothing was."""
    if not (control.among or kind.choices):
        parts = r"\s*;\s*|,?\s+" if kind.numeric else ";"
        typed = "".join(texts[-1:]).strip()
        texts = [each.strip() for each in (re.split(parts, typed) if kind.several else [typed])]
    values: list[Any] = [each for each in texts if each]
    if kind.numeric:
        values = [_number(each, control, comma=not kind.several) for each in values]
    if not values:
        return None
    return True if kind.kinds == (bool,) else values if kind.several else values[-1]


def _number(text: str, control: Control, *, comma: bool) -> float | str:
    """In a list, or before three digits, a comma could be read in two ways, so it is not read."""
    plain = text.replace("−", "-").removesuffix("%" if control.percent else "").strip()
    if comma and not re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", plain):
        plain = plain.replace(",", ".")
    try:
        number = float(plain)
    except ValueError:
        return text
    if not math.isfinite(number):
        return text
    return float(Decimal(repr(number)) / 100) if control.percent else number


def check_entries(settings: Tree, groups: Sequence[ControlGroup]) -> None:
    """Refuse, in the page's own words, a field that is needed and empty or holds no number."""
    for group in groups:
        for _, row in group.entries(settings):
            for control in group.controls if isinstance(row, dict) else ():
                if fault := _fault(control, SettingType.at(group.root, group.path(control)), row):
                    raise InputError(f"“{control.label}”, under “{group.title}”, {fault}")


def _fault(control: Control, kind: SettingType, row: Tree) -> str:
    values, needed = _listed(_set(control, row)), control.required
    if not values and needed and _holds(control.when if needed is True else needed, row):
        return "is empty. " + ("Choose one." if control.among or kind.choices else "Fill it in.")
    for value in values if kind.numeric else ():
        said = f"is '{_shown(control, value)}'. Give a "
        if control.percent:
            low, high = control.percent
            if not (isinstance(value, int | float) and low < 100 * value < high):
                return f"{said}percentage between {low} and {high}."
        elif isinstance(value, str) and date not in kind.kinds:
            return f"{said}number, such as 2.5." + (" Put a space between several." * kind.several)
        elif isinstance(value, str) and not re.fullmatch(r"\d{4}-\d\d-\d\d", value):
            return f"{said}number such as 2.5, or a date such as 2020-01-31."
    return ""


def by_name(settings: Tree, groups: Sequence[ControlGroup]) -> Tree:
    """The settings with rows that have a `name` as the table of named entries that they are."""
    named = dict(settings)
    for group in groups:
        rows = named.get(group.rows)
        if (
            isinstance(rows, list)
            and get_origin(group.root.model_fields[group.rows].annotation) is dict
        ):
            named[group.rows] = {}
            for row in map(dict, rows):
                if (name := row.pop("name")) in named[group.rows]:
                    raise InputError(f"'{name}' is under “{group.title}” twice. Remove one.")
                named[group.rows][name] = row.get("value", row)
    return named


def in_labels(message: str, groups: Sequence[ControlGroup]) -> str:
    """A message about wrong settings, with labels in place of keys such as values_from."""
    labels = {c.key.rpartition(".")[2]: c.label for group in groups for c in group.controls}
    return re.sub(
        r"(?<![\w'])(?:\w+\.)*([a-z]+_[a-z_]+)(?![\w'])",
        lambda found: f"“{labels[found[1]]}”" if found[1] in labels else found[0],
        message,
    )
