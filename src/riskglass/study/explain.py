"""A file of patients in, a folder of explanations out. All of it is about single patients.

Every row is explained and written a batch at a time. Only the rows that the page shows are kept.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from riskglass.cohort.new.patients import NO_RISK, Batch, NewPatients, scorable
from riskglass.core.files import refuse_if_taken, refuse_to_replace, staged
from riskglass.core.findings import Finding
from riskglass.core.progress import Progress, silent
from riskglass.execution.cluster import Cluster, connected
from riskglass.explain.explanation import Scale
from riskglass.explain.grid import output_of
from riskglass.explain.lime import lime
from riskglass.explain.shapley import Explainer
from riskglass.explain.whatif import WhatIfQuery, question_for
from riskglass.explain.words import patient_sentences
from riskglass.model.riskmodel import Background
from riskglass.read.spreadsheet import csv_writer, write_csv
from riskglass.report.explanations import write_page
from riskglass.study.choosing import choose
from riskglass.study.explained import ExplainedFile, ExplainedRows, Request, Totals
from riskglass.study.model import Model, about_the_background, what_ifs, without_unknown

PAGE = "explanations.html"
_ERRORS = "shap_standard_errors.csv"
FOLDER = (
    PAGE, "shap.csv", _ERRORS, "sentences.csv", "what_if.csv", "lime.csv", "method.json", "figures",
)  # fmt: skip
# A row's values and words take far more memory than its cells.
ROWS_AT_A_TIME = 8192


def write_explanations(
    model: Model, request: Request, out: Path, *, overwrite: bool, progress: Progress = silent
) -> ExplainedFile:
    """Whatever can be refused is refused before the long work."""
    refuse_if_taken(out, overwrite=overwrite, holds=FOLDER)
    refuse_to_replace([request.data, request.background], out)
    engines = [engine.name for engine in model.risk_model.engines]
    work = _Work(model, request, progress)
    with (
        connected(request.scheduler, learners=engines, progress=progress) as work.cluster,
        staged(out, overwrite=overwrite, holds=FOLDER) as draft,
    ):
        draft.mkdir()
        with _appending(draft) as append:
            explained = work.run(append)
        if explained.totals.exact:
            (draft / _ERRORS).unlink()
        write_csv(_lime_table(explained), draft / "lime.csv")
        (draft / "method.json").write_text(json.dumps(explained.method(), indent=2) + "\n")
        write_page(model, explained, draft / PAGE, progress)
    return explained


@contextmanager
def _appending(folder: Path) -> Iterator[Callable[[str, pd.DataFrame], None]]:
    with ExitStack() as stack:
        writers = {}

        def append(name: str, table: pd.DataFrame) -> None:
            if name not in writers:
                writers[name] = stack.enter_context(csv_writer(folder / name))
            writers[name](table)

        yield append


class _Work:
    def __init__(self, model: Model, request: Request, progress: Progress) -> None:
        self.model, self.request, self.progress = model, request, progress
        self.cluster: Cluster | None = None
        self.output = None if request.level is None else output_of(model.schema, request.level)
        self.question = _question(model, request)
        self.patients = model.stream(
            request.data, map=request.map, reading=request.reading, progress=progress
        )
        self.background, self.about_background = _background(model, request)
        self.choice = choose(model, request, self.patients, self.output)
        # Only the risk itself is put into words, and only a trusted model's contributions.
        scales: list[Scale] = [request.scale, "risk"] if model.beats_chance else [request.scale]
        self.explainers = {
            scale: Explainer(model.risk_model, background=self.background, scale=scale)
            for scale in dict.fromkeys(scales)
        }

    def run(self, append: Callable[[str, pd.DataFrame], None]) -> ExplainedFile:
        sample: list[ExplainedRows] = []
        chosen: list[ExplainedRows] = []
        totals = Totals()
        for batch in self.patients:
            for part in batch.in_parts(ROWS_AT_A_TIME):
                rows = self._explained(part)
                for name, table in _tables(rows, self.request, self.question).items():
                    append(name, table)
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
            findings=(*self.patients.findings, *self.about_background),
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
            baseline=self.model.risk_model.prevalence,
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


def _background(model: Model, request: Request) -> tuple[Background, tuple[Finding, ...]]:
    if not request.background:
        return model.stored_background, ()
    with about_the_background():
        others = model.stream(
            request.background, map=request.background_map, reading=request.reading, cohort=True
        )
        background = Background.of(others.values())
    return background, tuple(
        finding.model_copy(update={"message": f"In the background: {finding.message}"})
        for finding in others.findings
    )


def _question(model: Model, request: Request) -> WhatIfQuery | None:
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


def _tables(
    rows: ExplainedRows, request: Request, question: WhatIfQuery | None
) -> dict[str, pd.DataFrame]:
    explanation = without_unknown(rows.explanation)
    errors = replace(explanation, contributions=explanation.standard_errors).frame(request.level)
    tables = {
        "shap.csv": explanation.frame(request.level),
        _ERRORS: errors.iloc[:, :-1].drop(columns="baseline"),
    }
    words = {"explanation": [" ".join(own) for own in rows.sentences]}
    if question:
        words["what_if"] = [answer.sentence for answer in rows.what_ifs]
        tables["what_if.csv"] = pd.concat([rows.who, question.frame(rows.what_ifs)], axis=1)
    words["flags"] = list(rows.flags)
    tables["sentences.csv"] = pd.concat([rows.who, pd.DataFrame(words)], axis=1)
    return tables


def _lime_table(explained: ExplainedFile) -> pd.DataFrame:
    rules, level = explained.lime.frame(), explained.request.level
    rules = rules if level is None else rules[rules["level"] == level]
    parts = explained.chosen.who.iloc[rules.index], rules
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
