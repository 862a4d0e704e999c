import json

import pytest
from typer.testing import CliRunner

from riskglass.cli.app import app


def run(options):
    return CliRunner().invoke(app, ["samplesize", *options.split()], catch_exceptions=False).output


def test_the_answer_comes_first_in_plain_words():
    words = " ".join(run("--prevalence 17.4% --parameters 24 --cox-snell 0.288").split())
    assert words.startswith(
        "To develop the model, Riley's criteria ask for at least 662 patients (116 with the event)."
    )
    assert "623 keep overfitting small" in words


def test_a_validation_can_be_planned_as_json():
    options = (
        "--validation --prevalence 0.018 --auroc 0.8 --logit-normal -5 2.5 --oe-width 1 --json"
    )
    assert json.loads(run(options))["needed"] == pytest.approx(4563, rel=0.01)


def test_words_in_place_of_a_share_are_refused():
    with pytest.raises(ValueError, match="--prevalence is 'half', which is not a share"):
        run("--prevalence half --parameters 3")
