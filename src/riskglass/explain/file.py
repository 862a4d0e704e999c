"""Explaining every row of a file of patients, a batch at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskglass.cohort.new.patients import NO_RISK, Batch, NewPatients, scorable
from riskglass.core.errors import InputError
from riskglass.core.findings import Finding
from riskglass.core.messages import setting
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Floats, Ints
from riskglass.core.wording import counted, number
from riskglass.execution.cluster import Cluster
from riskglass.explain.explanation import Explanation, Scale
from riskglass.explain.grid import output_of
from riskglass.explain.lime import Lime, lime
from riskglass.explain.shapley import Explainer
from riskglass.explain.whatif import WhatIf, WhatIfQuery, question_for
from riskglass.explain.words import patient_sentences, telling_rows
from riskglass.model.riskmodel import Background
from riskglass.model.saved import SavedModel
from riskglass.read.sources import Source
from riskglass.spec.data import AS_FOUND, Map, Reading

_BY_ROW = ("patients", "contributions", "standard_errors", "prediction")
# A row's values and words take far more memory than its cells.
ROWS_AT_A_TIME = 8192
MOST_CHOSEN = 50
MOST_IN_A_GROUP = 5000
_SEED = 0


@dataclass(frozen=True)
class Request:
    """What to explain. `rows` count from 1; they and `ids` choose who gets figures."""

    data: Source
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
        self.choice = choose(model, request, self.patients, self.output)
        # Only the risk itself is put into words, and only a trusted model's contributions.
        scales: list[Scale] = [request.scale, "risk"] if model.beats_chance else [request.scale]
        self.explainers = {
            scale: Explainer(model.risk_model, background=self.background, scale=scale)
            for scale in dict.fromkeys(scales)
        }

    def run(self, each: Callable[[ExplainedRows], None], notes: Sequence[Finding]) -> ExplainedFile:
        """Hand `each` every batch of rows. Only those that the page shows are kept."""
        sample: list[ExplainedRows] = []
        chosen: list[ExplainedRows] = []
        totals = Totals()
        for batch in self.patients:
            for part in batch.in_parts(ROWS_AT_A_TIME):
                rows = self._explained(part)
                each(rows)
                totals = totals.including(rows.explanation)
                for kept, places in ((sample, self.choice.sample), (chosen, self.choice.chosen)):
                    if len(found := np.flatnonzero(np.isin(rows.places, places))):
                        kept.append(rows.take(found))
        shown = ExplainedRows.joined(chosen)
        shown = shown.take(np.searchsorted(shown.places, self.choice.chosen))
        cohort = None if self.request.background else self.model.card.cohort
        local = lime(
            self.model.risk_model, shown.explanation.patients, self.background, cohort=cohort
        )
        return ExplainedFile(
            request=self.request,
            output=self.output,
            totals=totals,
            findings=(*self.patients.findings, *notes),
            sample=ExplainedRows.joined(sample).explanation,
            chosen=shown,
            lime=local,
        )

    def _explained(self, batch: Batch) -> ExplainedRows:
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
        in_risk = found.get("risk") or replace(
            explanation,
            scale="risk",
            prediction=self.model.risk_model.risk(values),
            baseline=self.background.weights @ self.model.risk_model.risk(self.background.values),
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
        who = _who(batch, self.patients)
        return ExplainedRows(who, explanation, tuple(batch.flags), sentences, answers or ())

    def _stage(self, scale: Scale) -> str:
        minutes = len(self.patients) // self.explainers[scale].affordable_patients(60)
        smaller = "; a smaller background is quicker" if self.request.background else ""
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


def _who(batch: Batch, patients: NewPatients) -> pd.DataFrame:
    who = pd.DataFrame({"row": batch.start + 1 + np.arange(len(batch.lines))})
    if patients.identifier:
        who.insert(1, patients.identifier, batch.identifiers, allow_duplicates=True)
    if patients.survey.gaps:
        who.insert(who.shape[1], "line", batch.lines, allow_duplicates=True)
    return who


def without_unknown(explanation: Explanation) -> Explanation:
    """The explanation with NaN for each row that has no known predictor."""
    unknown = ~scorable(explanation.patients)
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


@dataclass(frozen=True)
class ShownPatients:
    """Rows from 0: those with figures of their own, and those in the figures of the group."""

    chosen: list[int]
    sample: Ints


def choose(
    model: SavedModel, request: Request, patients: NewPatients, output: int | None
) -> ShownPatients:
    """Rows with no risk are never shown. The first pass is also the one that checks the columns."""
    unknown = np.concatenate(
        [batch.start + np.flatnonzero(~scorable(batch.values)) for batch in patients]
    )
    if not (count := len(patients) - len(unknown)):
        raise InputError(f"No row of {patients.source} has a known predictor, so none has a risk.")
    drawn = np.random.default_rng(_SEED).choice(count, min(count, MOST_IN_A_GROUP), replace=False)
    # From a place among the rows with a risk to a row of the file.
    sample = np.sort(drawn + np.searchsorted(unknown - np.arange(len(unknown)), drawn, "right"))
    asked = _asked_for(request, patients)
    if empty := np.intersect1d(asked, unknown).tolist():
        raise InputError(
            f"{patients.source}, row {int(empty[0]) + 1}: {NO_RISK} Choose other rows."
        )
    return ShownPatients(asked or _telling(model, patients, sample, output), sample)


def _asked_for(request: Request, patients: NewPatients) -> list[int]:
    if strays := [row for row in request.rows if not 1 <= row <= len(patients)]:
        raise InputError(
            f"{patients.source} has no row {strays[0]}. Its patients are rows 1 to {len(patients)}."
        )
    if request.ids and not patients.identifier:
        raise InputError(
            setting("ids")
            + f" needs the model's ID column, and {patients.source} has none. Use "
            + setting("rows")
            + "."
        )
    found: dict[str, list[int]] = {wanted: [] for wanted in request.ids}
    for batch in patients if found else ():
        for wanted, rows in found.items():
            rows += (batch.start + np.flatnonzero(batch.identifiers == wanted)).tolist()
            del rows[MOST_CHOSEN + 1 :]
    chosen = [row - 1 for row in request.rows]
    for wanted, rows in found.items():
        if not rows:
            raise InputError(
                f"{patients.source}, column '{patients.identifier}': no row has '{wanted}'."
            )
        chosen += rows
    chosen = list(dict.fromkeys(chosen))
    if len(chosen) > MOST_CHOSEN:
        raise InputError(
            f"More than {MOST_CHOSEN} rows were chosen for figures, which is the limit. Every row "
            "gets its values and sentences without being chosen."
        )
    return chosen


def _telling(
    model: SavedModel, patients: NewPatients, sample: Ints, output: int | None
) -> list[int]:
    """The rows of the file's lowest and highest risk, and of the middle one in the sample."""
    rows, risks = np.empty(0, dtype=np.int64), np.empty((0, model.risk_model.outputs))
    for batch in patients:
        if not len(known := np.flatnonzero(scorable(batch.values))):
            continue
        rows = np.append(rows, batch.start + known)
        risks = np.concatenate([risks, model.risk_model.risk(batch.values[known])])
        kept = np.isin(rows, sample)
        kept[risks.argmin(axis=0)] = kept[::-1][risks[::-1].argmax(axis=0)] = True
        rows, risks = rows[kept], risks[kept]
    return [int(rows[at]) for at in telling_rows(model.schema, risks, output)]
