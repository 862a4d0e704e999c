"""Telling a model's training patients from fresh ones, without keeping who they are.

A patient is known by keyed digests: of the identifier, and of the predictors' values, which
catches a record that was given a new identifier. The outcome plays no part, so leaving known
patients out never selects on it. Digests and key stay in the registry, never in a model file.
"""

import hmac
from collections.abc import Sequence, Set
from dataclasses import dataclass
from hashlib import sha256
from typing import Literal

import numpy as np
import pandas as pd

from riskglass.core.cohort import Dataset
from riskglass.core.records import Flags, Ints
from riskglass.core.table import Table
from riskglass.read.frames import cell_text
from riskglass.read.levels import level_key


def fingerprint(dataset: Dataset) -> str:
    """A SHA-256 of the values that were modelled. A clean file and a messy copy share it."""
    names = [(variable.name, variable.levels) for variable in dataset.schema.predictors]
    digest = sha256(repr((names, dataset.schema.outcome.levels)).encode())
    missing = np.isnan(dataset.values)
    ends = [each for each in (dataset.follow_up, dataset.status) if each is not None]
    for array in (missing, np.where(missing, 0.0, dataset.values) + 0.0, dataset.response, *ends):
        digest.update(array.tobytes())
    return digest.hexdigest()


# Kept among the digests, to say what they are worth.
_HAS_IDENTIFIERS, _HAS_VALUES, _VALUES_ARE_UNIQUE = b"identifiers", b"values", b"unique"
# The share of patients with a record of their own, for records to be of use, and to be proof.
_OF_USE, _PROOF = 0.5, 0.99


@dataclass(frozen=True)
class RowTexts:
    """A table's rows as text: each one's identifier ("" if it has none) and its record."""

    names: Sequence[str]
    records: Sequence[str]
    patient: Ints
    key: bytes

    def _digests(self, kind: str, texts: Sequence[str]) -> list[bytes]:
        return [hmac.digest(self.key, f"{kind}:{text}".encode(), "sha256")[:16] for text in texts]

    def _among(self, kind: str, texts: Sequence[str], known: Set[bytes]) -> Flags:
        return np.array([each in known for each in self._digests(kind, texts)], dtype=bool)

    def digests(self, rows: Flags) -> set[bytes]:
        """What a registry keeps of some rows. Empty if they could never be recognised."""
        names = [name for name in np.array(self.names, dtype=object)[rows] if name]
        pairs = pd.DataFrame({"record": self.records, "patient": self.patient})[rows]
        records = pairs.drop_duplicates()["record"]
        own = 1 - records.duplicated(keep=False).mean()
        found: set[bytes] = set()
        if names:
            found |= {_HAS_IDENTIFIERS, *self._digests("name", names)}
        if own >= _OF_USE:
            found |= {_HAS_VALUES, *self._digests("record", records.tolist())}
        return found | {_VALUES_ARE_UNIQUE} if own >= _PROOF else found

    def recognised_by(self, known: Set[bytes]) -> Literal["identifier", "values"] | None:
        if _HAS_IDENTIFIERS in known and any(self.names):
            return "identifier"
        return "values" if _HAS_VALUES in known else None

    def surely_in(self, known: Set[bytes]) -> Flags:
        """The rows of patients who are among the known ones."""
        found = self._among("name", self.names, known)
        if _VALUES_ARE_UNIQUE in known:
            found |= self._among("record", self.records, known)
        return np.isin(self.patient, self.patient[found])

    def possibly_in(self, known: Set[bytes]) -> Flags:
        """Those, and the rows that nothing shows to be someone else's."""
        named = np.array([bool(name) for name in self.names]) & (_HAS_IDENTIFIERS in known)
        alike = self._among("record", self.records, known)
        unproven = ~named & (alike | (bool(known) and _HAS_VALUES not in known))
        return np.isin(self.patient, self.patient[unproven]) | self.surely_in(known)

    def half(self, seed: int) -> Flags:
        """Half of the patients, by a draw that is the same in every table that holds them."""
        texts = [name or record for name, record in zip(self.names, self.records, strict=True)]
        first = pd.Series(texts).groupby(self.patient).transform("min")
        return np.array([sha256(f"{seed}:{text}".encode()).digest()[0] < 128 for text in first])


def row_texts_of(
    table: Table, predictors: Sequence[str], identifier: str | None, patient: Ints, *, key: bytes
) -> RowTexts:
    """`table` has the predictors as a model reads them, so their spelling does not matter."""
    columns = [table.frame[name].astype(object).map(_text) for name in sorted(predictors)]
    records = ["\x1f".join(row) for row in zip(*columns, strict=True)]
    names = [""] * len(records)
    if identifier is not None:
        names = [level_key(cell_text(value)) for value in table.frame[identifier]]
    return RowTexts(names, records, patient, key)


def _text(value: object) -> str:
    return f"{value:z.6g}" if isinstance(value, float) else str(value)
