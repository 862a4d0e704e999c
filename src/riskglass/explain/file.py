"""Explaining every row of a file of patients, a batch at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskglass.cohort.new.carried import beside
from riskglass.cohort.new.patients import NO_RISK, Batch, NewPatients, scorable
from riskglass.core.findings import Finding
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Floats, Ints
from riskglass.core.wording import counted, number
from riskglass.execution.cluster import Cluster
from riskglass.explain.copula import copula_for
from riskglass.explain.explanation import Explanation, Scale
from riskglass.explain.grid import output_of
from riskglass.explain.groups import groups_for
from riskglass.explain.lime import Lime, lime
from riskglass.explain.listing import Listing
from riskglass.explain.shapley import Explainer
from riskglass.explain.shown import choose
from riskglass.explain.whatif import WhatIf, WhatIfQuery, question_for
from riskglass.explain.words import main_reasons, patient_sentences
from riskglass.model.riskmodel import Background
from riskglass.model.saved import SavedModel
from riskglass.read.sources import Source
from riskglass.spec.data import AS_FOUND, Map, Reading
from riskglass.spec.explain import Grouping

_BY_ROW = ("patients", "contributions", "standard_errors", "prediction", "ungrouped")
# A row's values and words take far more memory than its cells.
ROWS_AT_A_TIME = 8192
MOST_IN_A_GROUP = 5000


@dataclass(frozen=True)
class Request:
    """What to explain. `rows` count from 1; they and `ids` choose who gets figures."""

    data: Source
    background: Path | None = None
    scale: Scale = "risk"
    groups: Grouping | None = None
    conditional: bool = False
    level: str | None = None
    rows: Sequence[int] = ()
    ids: Sequence[str] = ()
    keep: Sequence[str] = ()
    modifiable: Sequence[str] | None = None
    threshold: float | None = None
    figures: bool = True
    map: Map = None
    background_map: Map = None
    reading: Reading = AS_FOUND
    jobs: int | None = None
    scheduler: str | None = None


def _by_row(explanation: Explanation) -> dict[str, Floats]:
    return {name: own for name in _BY_ROW if (own := getattr(explanation, name)) is not None}


@dataclass(frozen=True)
class ExplainedRows:
    """Some of a file's patients, explained.

    `places` are their rows in the file, from 0, and `named` the columns copied from it.
    """

    places: Ints
    named: pd.DataFrame
    explanation: Explanation
    flags: tuple[str, ...]
    sentences: tuple[tuple[str, ...], ...]
    what_ifs: tuple[WhatIf, ...]

    @property
    def who(self) -> pd.DataFrame:
        """Each one's row, from 1, and then the columns of `named`."""
        table = beside(self.named, pd.DataFrame({"row": self.places + 1}))
        return table[["row", *table.columns[:-1]]]

    def take(self, some: Ints) -> "ExplainedRows":
        arrays: dict[str, Any] = {
            name: own[some] for name, own in _by_row(self.explanation).items()
        }
        return ExplainedRows(
            self.places[some],
            self.named.iloc[some],
            replace(self.explanation, **arrays),
            tuple(self.flags[at] for at in some),
            tuple(self.sentences[at] for at in some),
            tuple(self.what_ifs[at] for at in some) if self.what_ifs else (),
        )

    @staticmethod
    def joined(parts: Sequence["ExplainedRows"]) -> "ExplainedRows":
        found = [part.explanation for part in parts]
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(each, name) for each in found])
            for name in _by_row(found[0])
        }
        return ExplainedRows(
            np.concatenate([part.places for part in parts]),
            pd.concat([part.named for part in parts], ignore_index=True),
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

    `output` is None where each patient's most probable level is meant. `identifiers` are the
    columns that name the patients.
    """

    request: Request
    output: int | None
    totals: Totals
    findings: tuple[Finding, ...]
    sample: Explanation
    chosen: ExplainedRows
    lime: Lime
    listing: Listing
    identifiers: tuple[str, ...]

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
        if found.conditional:
            like = f"those of {own.name}" if own else "the model's cohort"
            against = f"{entries:,} patients simulated to be like {like} (a Gaussian copula)"
        text = (
            f"{'Exact' if self.totals.exact else 'Sampled'} {found.method} of "
            f"{scale}, against {against}. In each row, the baseline and the contributions add up "
            "to the prediction."
        )
        if not self.totals.exact:
            largest = number(self.totals.largest_standard_error, 4)
            text += f" The largest standard error is {largest}."
        if found.groups:
            text += f" Explained together: {'; '.join(each.listed for each in found.groups)}."
        elif self.request.groups == "auto":
            text += " No predictors are correlated strongly enough to be grouped."
        return text

    def method(self) -> dict[str, Any]:
        found, totals = self.sample, self.totals
        stored = "stored copula" if found.conditional else "stored composites"
        return {
            "statement": self.statement,
            "outcome": found.schema.outcome.name,
            "levels": [self.request.level]
            if self.request.level
            else found.schema.outcome.risk_levels,
            "exact": totals.exact,
            "scale": found.scale,
            "conditional": found.conditional,
            "groups": {each.name: each.names for each in found.groups},
            "background": "file" if self.request.background else stored,
            "background_size": found.background_size,
            "rows": totals.rows,
            "rows_in_group_figures": len(found.patients),
            "largest_standard_error": totals.largest_standard_error,
            "additivity_error": totals.additivity_error,
            "lime_draws": self.lime.draws,
        }


class FileExplainer:
    """Making one refuses whatever can be refused. `run` then does the long work."""

    def __init__(
        self,
        model: SavedModel,
        request: Request,
        patients: NewPatients,
        background: Background,
        progress: Progress,
    ) -> None:
        self.model, self.request, self.progress = model, request, progress
        self.patients, self.background = patients, background
        self.cluster: Cluster | None = None
        self.output = None if request.level is None else output_of(model.schema, request.level)
        self.question = _question(model, request)
        own = background if request.background else None
        groups = groups_for(model, request.groups, own)
        copula = copula_for(model, own) if request.conditional else None
        asked = request.rows, request.ids
        self.choice = choose(model, self.patients, *asked, self.output, MOST_IN_A_GROUP)
        # Only the risk itself is put into words, and only a trusted model's contributions.
        scales: list[Scale] = [request.scale, "risk"] if model.beats_chance else [request.scale]
        self.explainers = {
            scale: Explainer(
                model.risk_model, background=background, scale=scale, groups=groups, copula=copula
            )
            for scale in dict.fromkeys(scales)
        }

    def run(self, each: Callable[[ExplainedRows], None], notes: Sequence[Finding]) -> ExplainedFile:
        """Hand `each` every batch of rows. Only those that the page shows are kept."""
        sample: list[ExplainedRows] = []
        chosen: list[ExplainedRows] = []
        worst = self.model.risk_model.kind.worst_output
        totals, listing = Totals(), Listing(worst if self.output is None else self.output)
        for batch in self.patients:
            for part in batch.in_parts(ROWS_AT_A_TIME):
                rows, in_risk = self._explained(part)
                self._list(rows, in_risk, listing)
                each(rows)
                totals = totals.including(rows.explanation)
                for kept, places in ((sample, self.choice.sample), (chosen, self.choice.chosen)):
                    if len(found := np.flatnonzero(np.isin(rows.places, places))):
                        kept.append(rows.take(found))
        shown = ExplainedRows.joined(chosen)
        shown = shown.take(np.searchsorted(shown.places, self.choice.chosen))
        cohort = None if self.request.background else self.model.card.cohort
        local = lime(
            self.model.risk_model, shown.explanation.inputs, self.background, cohort=cohort
        )
        return ExplainedFile(
            request=self.request,
            output=self.output,
            totals=totals,
            findings=(*self.patients.findings, *notes),
            sample=ExplainedRows.joined(sample).explanation,
            chosen=shown,
            lime=local,
            listing=listing,
            identifiers=tuple(self.patients.identifiers),
        )

    def _list(self, rows: ExplainedRows, in_risk: Explanation, listing: Listing) -> None:
        known = scorable(in_risk.inputs)

        def reasons(row: int) -> str:
            told = known[row] and self.model.beats_chance
            return main_reasons(in_risk, row, self.output) if told else ""

        risks = np.where(known[:, None], in_risk.prediction, np.nan)
        listing.add(rows.who, risks, rows.flags, reasons)

    def _explained(self, batch: Batch) -> tuple[ExplainedRows, Explanation]:
        """The rows on the scale that was asked for, and their explanation in risk."""
        values, trusted = np.ascontiguousarray(batch.values), self.model.beats_chance
        found = {
            scale: explainer.explain(
                values,
                jobs=self.request.jobs,
                cluster=self.cluster,
                progress=self._telling(self._stage(scale), batch),
            )
            for scale, explainer in self.explainers.items()
        }
        explanation = found[self.request.scale]
        others = self.explainers[self.request.scale].background
        in_risk = found.get("risk") or replace(
            explanation,
            scale="risk",
            prediction=self.model.risk_model.risk(values),
            baseline=others.weights @ self.model.risk_model.risk(others.values),
        )
        average = "the background's average" if self.request.background else "the average"
        sentences = tuple(
            patient_sentences(
                in_risk, at, trusted=trusted, output=self.output, compared_with=average
            )
            if known
            else (NO_RISK,)
            for at, known in enumerate(scorable(values))
        )
        telling = self._telling("What if", batch)
        answers = self.question and what_ifs(
            self.question, values, trusted=trusted, progress=telling
        )
        who = batch.start + np.arange(len(values)), self.patients.named(batch)
        return ExplainedRows(
            *who, explanation, tuple(batch.flags), sentences, answers or ()
        ), in_risk

    def _stage(self, scale: Scale) -> str:
        minutes = len(self.patients) // self.explainers[scale].affordable_patients(60)
        slows = self.request.background and not self.request.conditional
        smaller = "; a smaller background is quicker" if slows else ""
        wait = f" (about {minutes:,} minutes of one core{smaller})" if minutes >= 2 else ""
        return f"Explaining the {scale}{wait}"

    def _telling(self, stage: str, batch: Batch) -> Progress:
        return lambda _, done, of: self.progress(stage, batch.start + done, len(self.patients))


def _question(model: SavedModel, request: Request) -> WhatIfQuery | None:
    """The what-if that was asked for, or that the model has all the settings for."""
    asked = request.modifiable is not None or request.threshold is not None
    if not asked and not (model.modifiable and model.risk_model.threshold):
        return None
    modifiable = model.modifiable if request.modifiable is None else request.modifiable
    return question_for(
        model.risk_model, modifiable, threshold=request.threshold, level=request.level
    )


def without_unknown(explanation: Explanation) -> Explanation:
    """The explanation with NaN for each row that has no known predictor."""
    unknown = ~scorable(explanation.inputs)
    contributions, prediction = explanation.contributions.copy(), explanation.prediction.copy()
    contributions[unknown] = prediction[unknown] = np.nan
    return replace(explanation, contributions=contributions, prediction=prediction)


def what_ifs(
    question: WhatIfQuery, values: Floats, *, trusted: bool, progress: Progress = silent
) -> tuple[WhatIf, ...]:
    """An answer for each row, which is empty if the row has no known predictor."""
    answers = question.answers(values, trusted=trusted, progress=progress)
    none = WhatIf("no-risk", np.nan, np.nan, {}, NO_RISK)
    pairs = zip(answers, scorable(values), strict=True)
    return tuple(answer if known else none for answer, known in pairs)
