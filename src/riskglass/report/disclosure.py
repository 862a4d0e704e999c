"""The last defence: no file that is made to be shared may hold an identifier."""

import calendar
import csv
import html
import json
import re
from base64 import b64decode
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from io import BytesIO, StringIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
from openpyxl import load_workbook

from riskglass.cohort.identity.identifiers import MOST_CATEGORIES
from riskglass.core.cohort import Cohort
from riskglass.core.errors import InputError
from riskglass.core.observations import count_patients
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.spec.file import plan_text
from riskglass.spec.plan import Plan

# A decimal or a hyphenated number is one word, so that no part of it passes for an ID.
_WORD = re.compile(r"[^\W_]+(?:(?<=\d)[-./](?=\d)[^\W_]+)*")
_EMBEDDED = re.compile(
    r'data:image/svg\+xml;base64,([\w+/=]+)|type="application/json"[^>]*>(.*?)</script>', re.DOTALL
)
_CODE = re.compile(r"<(script|style)\b.*?</\1>", re.DOTALL)
# Matplotlib draws letters as shapes, and keeps the text in a comment.
_MARKUP_TEXT = re.compile(
    r'<!--(.*?)-->|>([^<>]+)(?=<)| (?:alt|title|descr|value|aria-label)="([^"]*)"', re.DOTALL
)
_MOST_WORDS = 6
_SMALLEST_NUMBER = 100_000


def refuse_identifiers_in(folder: Path, cohort: Cohort, plan: Plan | None = None) -> None:
    """Search a staged folder, all but private/."""
    names = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    shared = (name for name in names if name.parts[0] != "private" and name.suffix != ".png")
    refuse_identifiers(
        {name.as_posix(): (folder / name).read_bytes() for name in shared}, cohort, plan
    )


def refuse_identifiers(
    files: Mapping[str, bytes], cohort: Cohort, plan: Plan | None = None
) -> None:
    """Raise InputError if one of these files, by name, holds a value that identifies a patient."""
    frame = cohort.table.frame
    judged = {*cohort.identifiers, cohort.identifier}
    columns = [name for name in frame if name in judged]
    if not columns:
        return
    texts = {name: _folded("\n".join({name, *_texts(name, data)})) for name, data in files.items()}
    phrases = set(_phrases("\n".join(texts.values())))
    innocent = _Coincidences(cohort, plan, columns)
    for column in columns:
        for value, text in _spellings(frame[column], smallest=innocent.smallest_number):
            words = _WORD.findall(text)[:_MOST_WORDS]
            if " ".join(words) not in phrases or innocent.explain(words):
                continue
            whole = re.compile(rf"(?<![^\W_]){re.escape(text)}(?![^\W_])")
            file = next((name for name, own in texts.items() if whole.search(own)), None)
            rows = np.asarray(frame[column] == value)
            if file and count_patients(cohort.dataset.patient[rows]) < SMALLEST_GROUP:
                raise InputError(
                    f"Nothing was written: {file}, which is made to be shared, would hold the "
                    f"value of '{column}' on line {frame.index[rows][0]} of {cohort.table.source}, "
                    f"and '{column}' identifies people. Take it, and any copy of it, out of "
                    "the predictors, the subgroups, the title and the other settings."
                )


def _folded(text: str) -> str:
    return text.casefold().replace("\xa0", " ")


def _spellings(column: pd.Series, *, smallest: float) -> Iterator[tuple[object, str]]:
    """Each value, as a file would have it. Small numbers cannot be told from counts."""
    values = column.dropna().unique()
    if pd.api.types.is_float_dtype(column):
        return ((each, f"{each:.0f}") for each in values[values >= smallest].tolist())
    return ((each, _folded(str(each)).strip()) for each in values.tolist())


def _phrases(text: str) -> Iterator[str]:
    for line in set(text.splitlines()):
        words = [word.removesuffix(".0") for word in _WORD.findall(line)]
        for size in range(1, min(_MOST_WORDS, len(words)) + 1):
            yield from (" ".join(words[at : at + size]) for at in range(len(words) - size + 1))


def _texts(name: str, data: bytes) -> Iterator[str]:
    """What a reader of the file could find in it, without its markup, code and coordinates."""
    suffix = Path(name).suffix
    if suffix in (".docx", ".riskglass"):
        with ZipFile(BytesIO(data)) as archive:
            for part in archive.namelist():
                if re.search(r"\.json$|/(document|footer\d*|header\d*|core)\.xml$", part):
                    yield from _texts(part, archive.read(part))
        return
    if suffix == ".xlsx":
        cells = (c for sheet in load_workbook(BytesIO(data)) for row in sheet.rows for c in row)
        yield from (cell.value for cell in cells if cell.data_type == "s")
        return
    text = data.decode("utf-8-sig", "replace")
    if suffix == ".json":
        # A model's own numbers are its coefficients and the positions of its nodes.
        yield from _in_json(json.loads(text), numbers=name != "model.json")
    elif suffix == ".csv":
        yield from (cell for row in csv.reader(StringIO(text)) for cell in row)
    elif suffix in (".html", ".svg", ".xml"):
        for svg, packed in _EMBEDDED.findall(text):
            yield from _texts("a.svg", b64decode(svg)) if svg else _in_json(json.loads(packed))
        found = _MARKUP_TEXT.findall(_CODE.sub("", text))
        yield from (html.unescape("".join(parts)) for parts in found)
    else:
        # The path of the table in study.toml may well pass through the user's own name.
        yield re.sub(r"(?m)^(data|append|dictionary) = .*", "", text)


def _in_json(value: Any, *, numbers: bool = True) -> Iterator[str]:
    if isinstance(value, dict) and "base64_of" not in value:
        yield from _in_json([*value, *value.values()], numbers=numbers)
    elif isinstance(value, list):
        for each in value:
            if numbers or not isinstance(each, int | float):
                yield from _in_json(each, numbers=numbers)
    elif isinstance(value, str | int | float):
        yield str(value)


class _Coincidences:
    """Words and numbers that would be in the files whatever the patients were called."""

    def __init__(self, cohort: Cohort, plan: Plan | None, identifiers: list[str]) -> None:
        table = cohort.table
        others = [each for each in table.variables.values() if each.name not in identifiers]
        ends = [abs(end) for each in cohort.schema.predictors for end in each.observed or ()]
        self.smallest_number = max(_SMALLEST_NUMBER, 2 * table.rows_read, 2 * max(ends, default=0))
        said = [table.source, *table.variables, *calendar.month_name, str(plan and plan.seed)]
        for each in others:
            said += [each.label, each.unit, *map(str, each.missing_codes)]
            if each.kind == "categorical" and len(each.levels) <= MOST_CATEGORIES:
                said += [*each.levels, *each.spellings]
            elif each.kind == "categorical":
                patients = pd.Series(cohort.dataset.patient).groupby(table.frame[each.name].array)
                common = patients.nunique() >= SMALLEST_GROUP
                said += common.index[common].tolist()
        if plan is not None:
            prose = f"{plan.title} {plan.population}"
            said += [word for word in _WORD.findall(prose) if word.isalpha()]
        self._words = _words_of(said)

    def explain(self, words: Iterable[str]) -> bool:
        return all(
            word in self._words or self._is_plain(word) or word in _vocabulary() for word in words
        )

    def _is_plain(self, word: str) -> bool:
        if re.fullmatch(r"[1-9]\d*", word):
            return float(word) < self.smallest_number or len(word.rstrip("0")) <= 2
        if re.fullmatch(r"[\d./-]+", word):
            return len(word) < (4 if word.isdecimal() else 8)
        return word.isascii() and len(word) < (3 if word.isalpha() else 4)


def _words_of(texts: Iterable[str]) -> set[str]:
    return set(_WORD.findall(_folded("\n".join(texts))))


@cache
def _vocabulary() -> set[str]:
    """Every word that riskglass itself may write: a patient can be called Brier or Young."""
    package = Path(__file__).parents[1]
    sources = (path for kind in ("py", "html", "js") for path in package.rglob(f"*.{kind}"))
    words = _words_of(path.read_text("utf-8") for path in sources)
    return {word for word in words if word.isalpha()}


def require_shareable(cohort: Cohort, plan: Plan) -> None:
    """Refuse before the fit an identifier that is already in the settings or the levels."""
    files = {"study.toml": plan_text(plan), "model.json": cohort.schema.model_dump_json()}
    refuse_identifiers({name: text.encode() for name, text in files.items()}, cohort, plan)
