import math

import numpy as np
import pandas as pd
import pytest
from support.oracles import cohort_of

from riskglass.evaluation.sample_size import (
    development_size,
    sample_size_findings,
    validation_size,
    validation_size_findings,
)
from riskglass.spec.plan import Plan


def sample_of(rows, *, visits=1, classes=2):
    row = np.arange(rows * visits) // visits
    frame = pd.DataFrame({"age": row, "same": 1, "ward": np.array(list("abcde"))[row % 5]})
    return cohort_of(frame, row % classes, patient=row).dataset


def test_patients_and_parameters_are_counted_not_rows_and_columns():
    size = development_size(sample_of(100, visits=10))
    assert (size.patients, size.parameters, size.needed, size.enough) == (100, 5, 385, False)


@pytest.mark.parametrize(
    ("rows", "code", "severity"),
    [
        (400, "sample-size-unknown", "note"),
        (200, "sample-size-small", "warning"),
        (16, "sample-size-small", "serious"),
    ],
)
def test_severity_follows_the_shortfall(rows, code, severity):
    (finding,) = sample_size_findings(sample_of(rows))
    assert (finding.code, finding.severity) == (code, severity)
    assert f"at least 385 patients (193 with the event). There are {rows}" in finding.message
    assert ("can bear about 2 parameters" in finding.remedy) == (rows == 200)


@pytest.mark.parametrize(
    ("learners", "met"),
    [
        (["ridge", "lasso"], True),
        (["spline"], False),
        (["ridge", "lightgbm"], False),
        (None, False),
    ],
)
def test_the_criteria_are_called_met_only_for_models_whose_parameters_were_counted(learners, met):
    (finding,) = sample_size_findings(
        sample_of(400), Plan(outcome="y", search={"learners": learners})
    )
    assert (finding.code == "sample-size-met") == met
    assert ("only a lower limit" in finding.message) != met


def test_an_indicator_of_missing_values_is_a_parameter():
    sample = sample_of(400)
    sample.values[:40, 0] = np.nan
    assert development_size(sample).parameters == 6
    assert (
        development_size(sample, Plan(outcome="y", steps={"imputation": "median"})).parameters == 5
    )


def test_each_pair_of_classes_must_be_large_enough_alone():
    pair = development_size(sample_of(400)).requirements[0].patients
    size = development_size(sample_of(400, classes=4))
    assert size.requirements[0].patients == pytest.approx(2 * pair, abs=2)
    # A chi-squared of 6.2385 leaves 0.05/4 in its tail.
    assert size.requirements[2].patients == math.ceil(6.2385 * 0.25 * 0.75 / 0.05**2)


@pytest.mark.parametrize(("rows", "severity"), [(40, "serious"), (120, "warning"), (600, "note")])
def test_a_validation_cohort_is_told_what_it_cannot_show(rows, severity):
    (finding,) = validation_size_findings(sample_of(rows), auroc=0.8)
    assert (finding.code, finding.severity) == ("validation-size-small", severity)
    assert "calibration slope" in finding.message
    assert ("know the AUROC" in finding.message) == (rows < 600)


@pytest.mark.parametrize(("auroc", "assumed"), [(0.4, "0.55"), (1.0, "0.99"), (math.nan, "0.75")])
def test_any_auroc_gives_a_size_and_the_assumption_is_stated(auroc, assumed):
    assert (
        f"an AUROC of {assumed}"
        in validation_size(sample_of(90, classes=3), auroc=auroc).assumptions
    )
