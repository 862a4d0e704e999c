"""`outliers` under [steps]: how many rows the final model was not trained on."""

from dataclasses import replace

import numpy as np

from riskglass.analyses.result import AnalysisResult, PrimaryAnalysis
from riskglass.core.observations import patients_in
from riskglass.core.wording import listed
from riskglass.evaluation.small_cells import masked
from riskglass.execution.workers import Workers
from riskglass.report.document import Paragraph, Section
from riskglass.training.design import learn_design
from riskglass.training.filters import outlying


def analyse(primary: PrimaryAnalysis, workers: Workers) -> AnalysisResult | None:
    deviations, dataset = primary.plan.steps.outliers, primary.cohort.dataset
    if deviations is None:
        return None
    training = learn_design(dataset, primary.plan.steps).training(dataset)
    development = primary.evaluation.development
    if development and (selection := development.members[0].selection):
        kept = tuple(each for each in training.features if each.name in selection.kept)
        training = replace(training, features=kept)
    far = outlying(training, deviations)
    rows = far.any(axis=1)
    names = [each.name for at, each in enumerate(training.features) if far[:, at].any()]
    cell = np.asarray(rows, dtype=np.int64)
    counts = masked(np.bincount(cell, minlength=2), patients_in(cell, dataset.patient, cells=2))
    shown = counts[1].text
    text = (
        f"A training row was left out if one of the model’s numbers lay more than {deviations:g} "
        f"standard deviations from its mean. For the final model that was {shown} of "
        f"{len(dataset):,} rows"
        + (f", because of {listed(primary.evaluation.titles(names))}" if names else "")
        + ". No held-out row was left out: new patients have such values too."
    )
    lines = primary.cohort.table.frame.loc[rows, names].reset_index(
        names="line", allow_duplicates=True
    )
    results = {"deviations": deviations, "training_rows_removed": shown, "columns": names}
    section = Section("outliers", "Outliers", [Paragraph(text)])
    return AnalysisResult(section, results, private_tables={"outliers": lines})
