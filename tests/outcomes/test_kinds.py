import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, cohen_kappa_score, log_loss, roc_auc_score
from support.oracles import BINARY, STAGES, calibrated

import riskglass
from riskglass.outcomes.kinds import kind_of

SOURCE = Path(riskglass.__file__).parent
NOMINAL = STAGES.model_copy(update={"ordered": False})

# Ways to tell the kinds apart, or to make a call, without asking the kind.
BYPASS = re.compile(
    r"""(risks?|scores?|final)\.shape\[-?1\]\ *(==|!=|>|<)\ *[12]\b
    | \b(outputs|classes)\ *(==|!=|>)\ *[12]\b
    | len\([\w.]*(outcome\.levels|risk_levels|\.classes)\)\ *(==|!=|>|<)\ *[12]\b
    | \.binary\b
    | risk\w*(\[[^]]*\])?\.argmax\((axis=)?-?1
    | risk\w*(\[[^]]*\])?\ *(>=|<)\ *[\w.]*threshold\b
    """,
    re.VERBOSE,
)
# The schema codes the outcome and the cohort chooses it. Estimators and kernels take plain numbers.
EXEMPT = (
    "outcomes/",
    "core/schema.py",
    "cohort/",
    "stats/",
    "explain/kernel/",
    "explain/routing.py",
)


def code_of(path):
    return re.sub(r'(?s)""".*?"""|#[^\n]*', "", path.read_text(encoding="utf-8"))


def test_only_the_kinds_ask_how_wide_risks_are():
    files = {path.relative_to(SOURCE).as_posix(): path for path in SOURCE.rglob("*.py")}
    found = [
        f"{name}: {match[0]}"
        for name, path in files.items()
        if not name.startswith(EXEMPT)
        for match in BYPASS.finditer(code_of(path))
    ]
    assert "evaluation/performance.py" in files
    assert found == []


@pytest.mark.parametrize(
    "line",
    [
        "held_out.risk.shape[1] == 1",
        "model.outputs == 1",
        "dataset.classes == 2",
        "len(outcome.levels) > 2",
        "levels[outcome.binary :]",
        "risk.argmax(axis=1)",
        "risk[:, 0] >= held_out.threshold",
    ],
)
def test_the_search_finds_each_way_round_the_kind(line):
    assert BYPASS.search(line)


def test_a_risk_at_the_threshold_is_called_positive():
    risk = np.array([[0.29], [0.3], [0.31]])
    assert kind_of(BINARY).calls(risk, 0.3).tolist() == [0, 1, 1]


@pytest.mark.parametrize("outcome", [BINARY, NOMINAL, STAGES], ids=["binary", "nominal", "ordinal"])
def test_every_kind_agrees_with_scikit_learn(outcome):
    kind = kind_of(outcome)
    held_out = calibrated(300, seed=0, classes=kind.classes)
    true, every, found = held_out.response, kind.class_risks(held_out.risk), kind.measures(held_out)
    scores = kind.link.score(held_out.risk, floor=1e-15)
    assert found["log_loss"].estimate == pytest.approx(log_loss(true, every))
    assert kind.log_losses(held_out, scores).mean() == pytest.approx(log_loss(true, every))
    assert found["brier"].estimate == pytest.approx(brier_score_loss(true, every))
    views = kind.views(held_out, held_out.risk)
    areas = [roc_auc_score(np.isin(true, view.codes), view.risk) for view in views]
    assert found["auroc"].estimate == pytest.approx(np.mean(areas))


def test_only_grades_have_a_weighted_kappa():
    held_out = calibrated(300, seed=0, classes=4)
    wanted = cohen_kappa_score(held_out.response, held_out.risk.argmax(1), weights="quadratic")
    assert kind_of(STAGES).measures(held_out)["weighted_kappa"].estimate == pytest.approx(wanted)
    assert "weighted_kappa" not in kind_of(NOMINAL).measures(held_out)
