"""A file of patients in, a folder of explanations out. All of it is about single patients."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from riskglass.core.errors import InputError
from riskglass.core.files import refuse_if_taken, refuse_to_replace, staged
from riskglass.core.findings import Finding
from riskglass.core.progress import Progress, silent
from riskglass.core.settings.reading import Reading
from riskglass.explain.explanation import Explanation
from riskglass.explain.grid import output_of
from riskglass.explain.lime import lime
from riskglass.explain.shapley import Explainer
from riskglass.explain.whatif import Question, question_for
from riskglass.explain.words import patient_sentences
from riskglass.model.riskmodel import Background
from riskglass.read.patients import Patients
from riskglass.read.spreadsheet import write_csv
from riskglass.read.tables import read_cells
from riskglass.study.displaying import telling_rows
from riskglass.study.explained import Explained, Request
from riskglass.study.explainpage import write_page
from riskglass.study.model import Model

PAGE = "explanations.html"
FOLDER = (
    PAGE, "shap.csv", "shap_standard_errors.csv", "sentences.csv", "what_if.csv", "lime.csv",
    "method.json", "figures",
)  # fmt: skip
MOST_CHOSEN = 50


def write_explanations(
    model: Model, request: Request, out: Path, *, overwrite: bool, progress: Progress = silent
) -> Explained:
    refuse_if_taken(out, overwrite=overwrite, holds=FOLDER)
    refuse_to_replace([request.data, request.background], out)
    explained = explain_file(model, request, progress)
    with staged(out, overwrite=overwrite, holds=FOLDER) as draft:
        draft.mkdir()
        for name, table in _tables(explained).items():
            write_csv(table, draft / name)
        (draft / "method.json").write_text(json.dumps(explained.method(), indent=2) + "\n")
        write_page(model, explained, draft / PAGE, progress)
    return explained


def explain_file(model: Model, request: Request, progress: Progress = silent) -> Explained:
    """Whatever can be refused is refused before the long work."""
    output = None if request.level is None else output_of(model.schema, request.level)
    patients = _read(model, request.data, request.reading)
    background, findings = model.risk_model.background, patients.findings
    if request.background:
        others = _read(model, request.background, request.reading)
        count = len(others.values)
        background = Background(values=others.values, weights=np.full(count, 1 / count))
        findings += tuple(_of_background(finding) for finding in others.findings)
    background = background or model.stored_background
    who, question = _who(model, request, patients), _question(model, request)
    risks, trusted = model.risk_model.risk(patients.values), model.beats_chance
    chosen = _chosen(request, who) or telling_rows(model.schema, risks, output)
    explanation = in_risk = _shapley(model, patients, background, request, progress)
    if request.scale != "risk" and trusted:
        in_risk = _shapley(model, patients, background, replace(request, scale="risk"), progress)
    elif request.scale != "risk":
        # Only the risk itself is put into words.
        in_risk = replace(explanation, scale="risk", prediction=risks, baseline=risks.mean(axis=0))
    average = "the background's average" if request.background else "the average"
    sentences = tuple(
        patient_sentences(in_risk, row, trusted=trusted, output=output, compared_with=average)
        for row in range(len(risks))
    )
    answers = (
        question.answers(patients.values, trusted=trusted, progress=progress) if question else ()
    )
    cohort = None if request.background else model.card.cohort
    local = lime(model.risk_model, patients.values[chosen], background, cohort=cohort)
    return Explained(
        request, explanation, output, who, patients.flags, findings, sentences, question, answers,
        tuple(chosen), replace(local, index=chosen),
    )  # fmt: skip


def _read(model: Model, path: Path, reading: Reading) -> Patients:
    patients = model.patients(path, reading=reading)
    if not len(patients.values):
        raise InputError(f"{path} has no rows of patients.")
    return patients


def _of_background(finding: Finding) -> Finding:
    return finding.model_copy(update={"message": f"In the background: {finding.message}"})


def _question(model: Model, request: Request) -> Question | None:
    """The what-if that was asked for, or that the model has all the settings for."""
    asked = request.modifiable is not None or request.threshold is not None
    if not asked and not (model.modifiable and model.risk_model.threshold):
        return None
    modifiable = model.modifiable if request.modifiable is None else request.modifiable
    return question_for(
        model.risk_model, modifiable, threshold=request.threshold, level=request.level
    )


def _who(model: Model, request: Request, patients: Patients) -> pd.DataFrame:
    who, identifier = (
        pd.DataFrame({"row": range(1, len(patients.values) + 1)}),
        model.card.identifier,
    )
    if identifier in patients.table.variables:
        cells = read_cells(request.data, reading=request.reading)[identifier].to_numpy()
        who.insert(1, identifier, cells, allow_duplicates=True)
    return who


def _chosen(request: Request, who: pd.DataFrame) -> list[int]:
    if strays := [row for row in request.rows if not 1 <= row <= len(who)]:
        raise InputError(
            f"{request.data} has no row {strays[0]}. Its patients are rows 1 to {len(who)}."
        )
    if request.ids and who.shape[1] == 1:
        raise InputError(
            f"--ids needs the model's ID column, and {request.data} has none. Use --rows."
        )
    chosen = [row - 1 for row in request.rows]
    for wanted in request.ids:
        found = np.flatnonzero(who.iloc[:, 1].astype(str).str.strip() == wanted).tolist()
        if not found:
            raise InputError(f"{request.data}, column '{who.columns[1]}': no row has '{wanted}'.")
        chosen += found
    chosen = list(dict.fromkeys(chosen))
    if len(chosen) > MOST_CHOSEN:
        raise InputError(
            f"{len(chosen):,} rows were chosen for figures; the limit is {MOST_CHOSEN}. Every row "
            "gets its values and sentences without being chosen."
        )
    return chosen


def _shapley(
    model: Model, patients: Patients, background: Background, request: Request, progress: Progress
) -> Explanation:
    explainer = Explainer(model.risk_model, background=background, scale=request.scale)
    stage = f"Explaining the {request.scale}"
    minutes = len(patients.values) // explainer.affordable_patients(60)
    if minutes >= 2:
        smaller = "; a smaller background is quicker" if request.background else ""
        stage += f" (about {minutes:,} minutes of one core{smaller})"
    return explainer.explain(
        patients.values, jobs=request.jobs, progress=lambda _, done, of: progress(stage, done, of)
    )


def _tables(explained: Explained) -> dict[str, pd.DataFrame]:
    explanation, level, who = explained.explanation, explained.request.level, explained.who
    tables = {"shap.csv": explanation.frame(level)}
    if not explanation.exact:
        errors = replace(explanation, contributions=explanation.standard_errors).frame(level)
        tables["shap_standard_errors.csv"] = errors.iloc[:, :-1].drop(columns="baseline")
    words = {"explanation": [" ".join(own) for own in explained.sentences]}
    if explained.question:
        words["what_if"] = [answer.sentence for answer in explained.what_ifs]
        changes = explained.question.frame(explained.what_ifs)
        tables["what_if.csv"] = pd.concat([who, changes], axis=1)
    words["flags"] = list(explained.flags)
    tables["sentences.csv"] = pd.concat([who, pd.DataFrame(words)], axis=1)
    rules = explained.lime.frame()
    rules = rules if level is None else rules[rules["level"] == level]
    parts = who.iloc[rules.index], rules
    tables["lime.csv"] = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    return tables
