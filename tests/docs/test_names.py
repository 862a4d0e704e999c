"""Every Python name that the manual shows can be imported."""

import pkgutil
import re
from pathlib import Path

import pytest

import riskglass

ROOT = Path(__file__).parents[2]
# In the manual, `model.explain` is a method of a loaded model.
PACKAGES = "|".join(
    each.name
    for each in pkgutil.iter_modules(riskglass.__path__)
    if each.ispkg and each.name != "model"
)
_DOTTED = re.compile(
    rf"(?<![\w./-])riskglass\.((?:\w+\.)*\w+)(?![\w/-])|`((?:{PACKAGES})(?:\.\w+)+)[`(]"
)
_IMPORTED = re.compile(r"from riskglass\.([\w.]+) import ([\w, ]+)")
_FILES = (
    ".html", ".xlsx", ".toml", ".json", ".docx", ".riskglass", ".py", ".csv", ".md", ".js", ".css",
)  # fmt: skip
# Programs that follow the first manual use these.
PROMISED = (
    "InputError", "Model", "ModelFileError", "RiskClassifier", "RiskglassWarning", "Run", "derive",
    "displays", "fit", "inspect", "interpret", "load", "risk_map", "run_study", "sample_size",
    "read.tables.read_table", "calculator.page.calculator_page", "explain.shapley.shapley_values",
    "study.upkeep.registry.Registry", "study.upkeep.starting.start_registry",
    "study.upkeep.retraining.retrain", "study.upkeep.tending.keep_up",
)  # fmt: skip


def shown():
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")):
        text = page.read_text(encoding="utf-8")
        yield from (whole or short for whole, short in _DOTTED.findall(text))
        for module, names in _IMPORTED.findall(text):
            yield from (f"{module}.{name.strip()}" for name in names.split(","))


SHOWN = {name for name in shown() if not name.endswith(_FILES)}


def test_the_manual_is_searched():
    assert {"fit", "load", "read.tables.read_table"} <= SHOWN


@pytest.mark.parametrize("name", sorted(SHOWN.union(PROMISED)))
def test_a_name_imports(name):
    assert pkgutil.resolve_name(f"riskglass.{name}") is not None
