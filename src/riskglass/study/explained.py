"""What `riskglass explain` is asked, and what it finds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskglass.core.findings import Finding
from riskglass.core.records import Ints
from riskglass.core.wording import counted, number
from riskglass.explain.explanation import Explanation, Scale
from riskglass.explain.lime import Lime
from riskglass.explain.whatif import WhatIf
from riskglass.spec.data import Reading
from riskglass.study.model import AS_FOUND, Map

_BY_ROW = ("patients", "contributions", "standard_errors", "prediction")


@dataclass(frozen=True)
class Request:
    """What to explain. `rows` count from 1; they and `ids` choose who gets figures."""

    data: Path
    background: Path | None = None
    scale: Scale = "risk"
    level: str | None = None
    rows: Sequence[int] = ()
    ids: Sequence[str] = ()
    modifiable: Sequence[str] | None = None
    threshold: float | None = None
    figures: bool = True
    map: Map = None
    background_map: Map = None
    reading: Reading = AS_FOUND
    jobs: int | None = None
    scheduler: str | None = None


@dataclass(frozen=True)
class ExplainedRows:
    """Some of a file's patients, explained. `who` has each one's row, ID and perhaps line."""

    who: pd.DataFrame
    explanation: Explanation
    flags: tuple[str, ...]
    sentences: tuple[tuple[str, ...], ...]
    what_ifs: tuple[WhatIf, ...]

    @property
    def places(self) -> Ints:
        """Each one's row in the file, from 0."""
        places: Ints = self.who.iloc[:, 0].to_numpy() - 1
        return places

    def take(self, some: Ints) -> "ExplainedRows":
        arrays = {name: getattr(self.explanation, name)[some] for name in _BY_ROW}
        return ExplainedRows(
            self.who.iloc[some],
            replace(self.explanation, **arrays),
            tuple(self.flags[at] for at in some),
            tuple(self.sentences[at] for at in some),
            tuple(self.what_ifs[at] for at in some) if self.what_ifs else (),
        )

    @staticmethod
    def joined(parts: Sequence["ExplainedRows"]) -> "ExplainedRows":
        found = [part.explanation for part in parts]
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(each, name) for each in found]) for name in _BY_ROW
        }
        return ExplainedRows(
            pd.concat([part.who for part in parts], ignore_index=True),
            replace(found[0], exact=not arrays["standard_errors"].any(), **arrays),
            tuple(chain.from_iterable(part.flags for part in parts)),
            tuple(chain.from_iterable(part.sentences for part in parts)),
            tuple(chain.from_iterable(part.what_ifs for part in parts)),
        )


@dataclass(frozen=True)
class Totals:
    """What holds for all the rows so far."""

    rows: int = 0
    exact: bool = True
    largest_standard_error: float = 0.0
    additivity_error: float = 0.0

    def including(self, more: Explanation) -> "Totals":
        return Totals(
            self.rows + len(more.patients),
            self.exact and more.exact,
            max(self.largest_standard_error, float(more.standard_errors.max())),
            max(self.additivity_error, more.additivity_error),
        )


@dataclass(frozen=True)
class ExplainedFile:
    """`sample` is what the figures of the group show. `lime` covers the `chosen` rows only.

    `output` is None where each patient's most probable level is meant.
    """

    request: Request
    output: int | None
    totals: Totals
    findings: tuple[Finding, ...]
    sample: Explanation
    chosen: ExplainedRows
    lime: Lime

    @property
    def statement(self) -> str:
        """The method, in a few sentences."""
        found, own = self.sample, self.request.background
        scale = "the risk, from 0 to 1" if found.scale == "risk" else "the log-odds of the risk"
        entries = found.background_size
        against = (
            f"all {counted(entries, 'row')} of {own.name}"
            if own
            else f"the {counted(entries, 'composite patient')} stored in the model"
        )
        text = (
            f"{'Exact' if self.totals.exact else 'Sampled'} interventional Shapley values of "
            f"{scale}, against {against}. In each row, the baseline and the contributions add up "
            "to the prediction."
        )
        if not self.totals.exact:
            largest = number(self.totals.largest_standard_error, 4)
            text += f" The largest standard error is {largest}."
        return text

    def method(self) -> dict[str, Any]:
        found, totals = self.sample, self.totals
        return {
            "statement": self.statement,
            "outcome": found.schema.outcome.name,
            "levels": [self.request.level]
            if self.request.level
            else found.schema.outcome.risk_levels,
            "exact": totals.exact,
            "scale": found.scale,
            "background": "file" if self.request.background else "stored composites",
            "background_size": found.background_size,
            "rows": totals.rows,
            "rows_in_group_figures": len(found.patients),
            "largest_standard_error": totals.largest_standard_error,
            "additivity_error": totals.additivity_error,
            "lime_draws": self.lime.draws,
        }
