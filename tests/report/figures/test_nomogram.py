import numpy as np
from support.reports import binary, multiclass

from riskglass.report.figures.nomogram import nomogram


def test_reading_the_rulers_gives_the_models_risk():
    run = binary()
    marks = nomogram(run.results.development.equation).table
    values = run.cohort.dataset.values
    values = values[~np.isnan(values).any(axis=1)]
    total = np.zeros(len(values))
    for variable, x in zip(run.schema.predictors, values.T, strict=True):
        ruler = marks[marks.predictor == variable.title_with_unit]
        if variable.kind == "categorical":
            total += (
                ruler.set_index("value").points[list(variable.levels)].to_numpy()[x.astype(int)]
            )
        else:
            total += np.polyval(np.polyfit(ruler.value.astype(float), ruler.points, 1), x)
    scale = marks[marks.predictor == "Risk"]
    printed = scale.value.str.rstrip("%").astype(float) / 100
    line = np.polyfit(scale.points, np.log(printed / (1 - printed)), 1)
    risk = 1 / (1 + np.exp(-np.polyval(line, total)))
    np.testing.assert_allclose(risk, run.risk_model.risk(values)[:, 0], atol=1e-6)
    assert np.isclose(marks[marks.predictor != "Risk"].points.max(), 100)


def test_a_multiclass_model_has_none():
    assert nomogram(multiclass().results.development.equation) is None
