"""What `riskglass explain` is asked, and what it finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from riskglass.core.findings import Finding
from riskglass.core.settings.reading import Reading
from riskglass.core.wording import counted, number
from riskglass.explain.explanation import Explanation, Scale
from riskglass.explain.lime import Lime
from riskglass.explain.whatif import Question, WhatIf
from riskglass.study.model import AS_FOUND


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
    reading: Reading = AS_FOUND
    jobs: int | None = None


@dataclass(frozen=True)
class Explained:
    """`who` has each row's number and identifier. `lime` covers the `chosen` positions only.

    `output` is None where each patient's most probable level is meant.
    """

    request: Request
    explanation: Explanation
    output: int | None
    who: pd.DataFrame
    flags: tuple[str, ...]
    findings: tuple[Finding, ...]
    sentences: tuple[tuple[str, ...], ...]
    question: Question | None
    what_ifs: tuple[WhatIf, ...]
    chosen: tuple[int, ...]
    lime: Lime

    @property
    def statement(self) -> str:
        """The method, in a few sentences."""
        found, own = self.explanation, self.request.background
        scale = "the risk, from 0 to 1" if found.scale == "risk" else "the log-odds of the risk"
        entries = found.background_size
        against = (
            f"all {counted(entries, 'row')} of {own.name}"
            if own
            else f"the {counted(entries, 'composite patient')} stored in the model"
        )
        text = (
            f"{'Exact' if found.exact else 'Sampled'} interventional Shapley values of {scale}, "
            f"against {against}. In each row, the baseline and the contributions add up to the "
            "prediction."
        )
        if not found.exact:
            text += f" The largest standard error is {number(found.standard_errors.max(), 4)}."
        return text

    def method(self) -> dict[str, Any]:
        found = self.explanation
        return {
            "statement": self.statement,
            "outcome": found.schema.outcome.name,
            "levels": [self.request.level]
            if self.request.level
            else found.schema.outcome.risk_levels,
            "exact": found.exact,
            "scale": found.scale,
            "background": "file" if self.request.background else "stored composites",
            "background_size": found.background_size,
            "rows": len(found.patients),
            "largest_standard_error": float(found.standard_errors.max()),
            "additivity_error": found.additivity_error,
            "lime_draws": self.lime.draws,
        }
