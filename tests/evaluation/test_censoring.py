"""A small run of the simulation in benchmarks/censoring.py, where the true risks are known."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "censoring.py"))


@pytest.mark.slow
def test_validation_neither_flatters_nor_misses_the_truth():
    runs = pd.DataFrame(
        BENCHMARK["replicate"](name, 0, rows=3000) for name in BENCHMARK["SETTINGS"]
    )
    assert abs(runs.bias.mean()) < 0.01
    assert runs.bias.abs().max() < 0.035
    assert runs[["auroc gap", "scaled_brier gap"]].mean().max() < 0.012
    assert runs.filter(like="covered").to_numpy().mean() >= 0.85
    modelled = runs.set_index("setting").modelled
    assert modelled["noise that predicts censoring"]
    assert not modelled["noise"]
