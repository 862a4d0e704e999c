"""REDCap's exports, raw or with labels, and its data dictionary."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from riskglass.core.errors import InputError
from riskglass.core.records import Flags
from riskglass.read.cells import Cells, RawColumn, RawTable
from riskglass.read.levels import level_key
from riskglass.read.sources import read_raw
from riskglass.read.units import is_unit
from riskglass.spec.data import Reading

# Each of REDCap's own columns, as a raw export and one with labels head it.
EVENT = ("redcap_event_name", "Event Name")
FORM = ("redcap_repeat_instrument", "Repeat Instrument")
INSTANCE = ("redcap_repeat_instance", "Repeat Instance")
_SURVEY_IDENTIFIER = ("redcap_survey_identifier", "Survey Identifier")
STATUS = "Status of a REDCap form"

_LABELLED_STATUS = re.compile(r"Complete\?( \(\d+\))?")
_TIMESTAMP = re.compile(r"(\w+)_timestamp|Survey Timestamp( \(\d+\))?")
# A minus sign in a choice's code is written as one more underscore.
_RAW_BOX = re.compile(r"([a-z]\w*?)___(\w+)")
_LABELLED_BOX = re.compile(r"(.*?) ?\(choice=(.*)\)(?: \(\d+\))?")
# The missing data codes that REDCap offers. The rarer ones could be a project's own answers.
_USUAL_CODES = ("NI", "UNK", "NASK", "ASKU", "NAV", "MSK", "NA", "NAVU")
_CODES = (*_USUAL_CODES, "INV", "NP", "QS", "QI", "TRC", "UNC", "DER", "PINF", "NINF", "OTH")
_FIXED_CHOICES = {"yesno": "0, No | 1, Yes", "truefalse": "0, False | 1, True"}
# The dictionary's headings, as it is downloaded and as the API gives it.
_HEADINGS = {
    "name": ("Variable / Field Name", "field_name"),
    "type": ("Field Type", "field_type"),
    "label": ("Field Label", "field_label"),
    "choices": ("Choices, Calculations, OR Slider Labels", "select_choices_or_calculations"),
    "note": ("Field Note", "field_note"),
    "validation": (
        "Text Validation Type OR Show Slider Number",
        "text_validation_type_or_show_slider_number",
    ),
    "low": ("Text Validation Min", "text_validation_min"),
    "high": ("Text Validation Max", "text_validation_max"),
    "identifier": ("Identifier?", "identifier"),
}


@dataclass(frozen=True)
class RedcapField:
    """One row of a data dictionary. `choices` maps each code to its label."""

    name: str
    label: str
    choices: dict[str, str]
    unit: str
    numeric: bool
    bounds: tuple[float, float] | None
    identifies: bool


def is_export(names: Collection[str]) -> bool:
    """Whether these headings are REDCap's. A name that ends in _complete is too little alone."""
    own = {*EVENT[:1], *FORM, *INSTANCE, *_SURVEY_IDENTIFIER, "redcap_data_access_group"}
    if not own.isdisjoint(names) or any(map(_LABELLED_STATUS.fullmatch, names)):
        return True
    first = level_key(next(iter(names), "")).replace(" ", "_")
    signs = (
        first in ("record_id", "study_id"),
        EVENT[1] in names,
        list(names)[-1].endswith("_complete") if names else False,
        sum(name.endswith("_complete") for name in names) > 1,
        any(_RAW_BOX.fullmatch(name) or _LABELLED_BOX.fullmatch(name) for name in names),
    )
    return sum(signs) >= 2


def ends_in_a_status(raw: RawTable) -> bool:
    """Whether the last column's values show an export that its headings alone would not."""
    return _is_status(raw.columns[-1]) and "2" in raw.columns[-1].cells.texts


def has_layout(raw: RawTable) -> bool:
    """Whether an export has events or repeats, and so may have several rows for a record."""
    return own_column(raw, (*EVENT, *INSTANCE)) is not None


def own_column(raw: RawTable, headings: Collection[str]) -> RawColumn | None:
    return next((column for column in raw.columns if column.name in headings), None)


def read_dictionary(path: str) -> list[RedcapField]:
    raw = read_raw(path, Reading())
    found = {key: own_column(raw, headings) for key, headings in _HEADINGS.items()}
    if found["name"] is None or found["type"] is None:
        raise InputError(
            f"{raw.source} is not a REDCap data dictionary: it has no columns 'Variable / Field "
            "Name' and 'Field Type'. Download it from the project's Dictionary page."
        )
    cells = [each.cells.written() if each else [""] * len(raw.lines) for each in found.values()]
    return [_field(dict(zip(found, row, strict=True))) for row in zip(*cells, strict=True)]


def _field(row: dict[str, str]) -> RedcapField:
    listed = row["choices"] if row["type"] in ("radio", "dropdown", "checkbox") else ""
    pairs = (each.partition(",") for each in _FIXED_CHOICES.get(row["type"], listed).split("|"))
    numeric = row["validation"].startswith(("integer", "number")) or row["type"] == "slider"
    ends = [row[end].replace(",", ".") for end in ("low", "high")]
    bounded = numeric and all(re.fullmatch(r"-?\d*\.?\d+", end) for end in ends)
    low, high = map(float, ends) if bounded else (0, 0)
    return RedcapField(
        name=row["name"],
        label=_plain(row["label"]),
        choices={code.strip(): _plain(label) or code.strip() for code, _, label in pairs if code},
        unit=row["note"] if is_unit(row["note"]) else "",
        numeric=numeric,
        bounds=(low, high) if low < high else None,
        identifies=row["identifier"].casefold() in ("y", "yes", "1"),
    )


def _plain(text: str) -> str:
    """A label without the markup of REDCap's editor, or a field that is embedded in it."""
    bare = re.sub(r"</?[a-zA-Z][^<>]*>|\{[a-z]\w*(:icons)?\}", " ", text)
    return " ".join(html.unescape(bare).split())


def _box(name: str) -> tuple[str, str] | None:
    """The field and the choice of a checkbox's column."""
    match = _RAW_BOX.fullmatch(name) or _LABELLED_BOX.fullmatch(name)
    return (match[1], match[2]) if match else None


def _suffix(code: str) -> str:
    return re.sub(r"\W", "_", code.lower())


def _fields_of(raw: RawTable, fields: Sequence[RedcapField]) -> dict[str, RedcapField]:
    """Each column's field. Where several fields share a label, only `identifies` is known."""
    by_name, by_label = {field.name: field for field in fields}, defaultdict(list)
    for each in fields:
        by_label[level_key(each.label)].append(each)
    found = {}
    for name in raw.names:
        stem = (_box(name) or (name,))[0]
        alike = by_label.get(level_key(stem)) or by_label[level_key(re.sub(r" \(\d+\)$", "", stem))]
        if field := by_name.get(name) or by_name.get(stem):
            found[name] = field
        elif len(alike) == 1:
            found[name] = alike[0]
        elif alike:
            identifies = any(each.identifies for each in alike)
            found[name] = RedcapField("", "", {}, "", False, None, identifies)
    if fields and not found:
        raise InputError(f"No column of {raw.source} is in the data dictionary. Is it its own?")
    return found


def project_codes(raw: RawTable, fields: Sequence[RedcapField]) -> list[str]:
    """The missing data codes in use. A dictionary lists none, but shows what can be nothing else.

    REDCap accepts only numbers in a number field and only choices in a list. A removed choice
    leaves its code behind in one field, but a missing data code turns up in several.
    """
    known, seen, codes = _fields_of(raw, fields), Counter[str](), set()
    for column in raw.columns:
        field, cells, box = known.get(column.name), column.cells, _box(column.name)
        usual = "|".join(_CODES if field and field.numeric else _USUAL_CODES)
        labelled = rf".+ \((?:{'|'.join(_CODES)})\)"
        codes |= set(cells.picked(cells.saying(f"(?-i:{usual}|{labelled})")).values())
        if field and box and field.name == box[0]:
            if box[1] not in map(_suffix, field.choices):
                codes.add(re.sub("^_", "-", box[1].upper()))
        elif field and box and field.choices and box[1] not in field.choices.values():
            codes |= set(re.findall(r".+ \(([\w.-]+)\)$", box[1]))
        elif field and field.numeric:
            words = cells.picked(cells.saying(r"[a-z][\w-]{0,9}|.+ \([\w.-]+\)"))
            codes |= {text for at, text in words.items() if cells.counts[at] > 1}
        elif field and field.choices and field.name == column.name:
            others = set(cells.texts) - {"", *field.choices, *field.choices.values()}
            seen.update(others)
            codes |= others & set(_CODES)
    codes |= {text for text, fields_with_it in seen.items() if fields_with_it > 1 and _odd(text)}
    return sorted(codes)


def _odd(text: str) -> bool:
    """Whether a code is unlike the small numbers that count a list's choices."""
    return not re.fullmatch(r"[1-8]?\d", text) and len(text) <= 10


def described(raw: RawTable, fields: Sequence[RedcapField], codes: Collection[str]) -> RawTable:
    """An export with what its dictionary says of each column, and with unknown boxes empty."""
    known = _fields_of(raw, fields)
    columns = [_described(column, known.get(column.name), codes) for column in raw.columns]
    boxes = {column.name: box for column in columns if (box := _box(column.name))}
    unknown: dict[str, Flags] = defaultdict(lambda: np.zeros(len(raw.lines), dtype=bool))
    for form in _forms(columns):
        for name in boxes.keys() & {column.name for column in form}:
            unknown[name] |= _never_opened(form, boxes)
    for column in tuple(columns):
        if column.name in boxes and _is_code(boxes[column.name], known.get(column.name), codes):
            columns = [each for each in columns if each is not column]
            for name in (name for name in boxes if boxes[name][0] == boxes[column.name][0]):
                unknown[name] |= _ticked(column)
    rows = np.arange(len(raw.lines))
    cleaned = (
        _as_box(column).take(np.where(unknown[column.name], -1, rows))
        if column.name in boxes
        else column
        for column in columns
    )
    return replace(raw, columns=tuple(cleaned))


def _described(column: RawColumn, field: RedcapField | None, codes: Collection[str]) -> RawColumn:
    name = column.name
    if (field is None or not field.name) and (_is_status(column) or _TIMESTAMP.fullmatch(name)):
        return replace(column, left_out=STATUS)
    if box := _box(name):
        if field is None or field.name != box[0]:
            return replace(column, identifies=bool(field and field.identifies))
        choices = {_suffix(code): label for code, label in field.choices.items()}
        label = f"{field.label.rstrip(':')}: {choices.get(box[1], box[1])}"
        labels = {"0": "No", "1": "Yes"}
        return replace(column, label=label, value_labels=labels, identifies=field.identifies)
    answers = {*field.choices, *field.choices.values()} if field else set()
    own = [code for code in codes if code not in answers]
    spelt = "|".join(rf"{re.escape(code)}|.+ \({re.escape(code)}\)" for code in own)
    used = column.cells.picked(column.cells.matching(f"(?-i:{spelt})")).values() if own else ()
    column = replace(
        column,
        missing_codes=(*column.missing_codes, *used),
        identifies=name in _SURVEY_IDENTIFIER or bool(field and field.identifies),
    )
    if field is None:
        return column
    column = replace(column, plausible=field.bounds, unit=column.unit or field.unit)
    if field.name == name:
        column = replace(column, label=field.label)
    if not field.choices:
        return column
    if field.name == name and not set(column.cells.texts).isdisjoint(field.choices):
        return replace(column, value_labels=field.choices, measure="nominal")
    return replace(column, categories=tuple(field.choices.values()))


def _is_status(column: RawColumn) -> bool:
    """A form is 0 (incomplete), 1 (unverified) or 2 (complete). A yes/no field has no 2."""
    if not column.name.endswith("_complete"):
        return bool(_LABELLED_STATUS.fullmatch(column.name))
    texts = set(column.cells.texts) - {""}
    statuses = {"0", "1", "2", "Incomplete", "Unverified", "Complete"}
    return texts <= statuses and texts != {"0", "1"}


def _forms(columns: Sequence[RawColumn]) -> Iterator[list[RawColumn]]:
    """Each form's columns. Its status is the last of them."""
    form: list[RawColumn] = []
    for column in columns[1:]:
        if column.name in (*EVENT, *FORM, *INSTANCE) or column.name.startswith("redcap_"):
            continue
        if column.left_out != STATUS:
            form.append(column)
        elif not _TIMESTAMP.fullmatch(column.name):
            yield [*form, column]
            form = []


def _never_opened(form: Sequence[RawColumn], boxes: Collection[str]) -> Flags:
    """REDCap exports the boxes of a form that nobody filled in as unticked."""
    *fields, status = form
    blank = status.cells.matching("|0|incomplete")[status.cells.rows]
    for column in fields:
        blank &= ~_ticked(column) if column.name in boxes else column.cells.empty[column.cells.rows]
    return blank


def _ticked(box: RawColumn) -> Flags:
    return ~box.cells.matching("|0|unchecked")[box.cells.rows]


def _is_code(box: tuple[str, str], field: RedcapField | None, codes: Collection[str]) -> bool:
    """Whether a column is the box that each checkbox field gains for a missing data code."""
    if field and field.choices:
        return box[1] not in (*map(_suffix, field.choices), *field.choices.values()) and (
            field.name == box[0] or any(f"({code})" in box[1] for code in (*codes, *_CODES))
        )
    return any(box[1] == _suffix(code) or f"({code})" in box[1] for code in (*codes, *_USUAL_CODES))


def _as_box(column: RawColumn) -> RawColumn:
    """Where ticked boxes are exported as their choice's label, the unticked ones are empty."""
    box = _LABELLED_BOX.fullmatch(column.name)
    if box is None:
        return column
    cells = column.cells
    if box[2] in cells.texts:
        cells = Cells.of(pa.array(np.where(_ticked(column), "Checked", "Unchecked")))
    return replace(column, content=cells, categories=("Unchecked", "Checked"))
