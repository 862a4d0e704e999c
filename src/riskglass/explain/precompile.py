"""Compile the Shapley kernel in another process, so that a first fit need not wait for it."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.explain.kernel.pairs import solve_pairs
from riskglass.explain.shapley import shapley_values
from riskglass.model.member import Member
from riskglass.model.parts import Curve
from riskglass.model.riskmodel import Background, Calibrator, RiskModel
from riskglass.outcomes.links import Link


@contextmanager
def compiling_meanwhile(jobs: int) -> Iterator[None]:
    """The kernel is in numba's cache when this ends. If that fails, its first use compiles it."""
    if jobs < 2 or not _needs_compiling():
        yield
        return
    # -P keeps the working folder's files from being imported.
    command, quiet = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            yield
            process.wait()
        finally:
            process.kill()


def _needs_compiling() -> bool:
    """Whether the cache lacks the kernel, and could keep it."""
    kernel: Any = solve_pairs
    if kernel.signatures or kernel.stats.cache_path is None:
        return False
    return not any(Path(kernel.stats.cache_path).glob(f"*{kernel.py_func.__qualname__}*.nbc"))


def _compile() -> None:
    """Every model runs the same code, so the smallest will do."""
    outcome = Outcome(name="y", levels=("no", "yes"))
    model = RiskModel(
        variables=Schema(predictors=(Variable(name="x", kind="numeric"),), outcome=outcome),
        steps=(),
        members=(Member(name="line", intercept=np.zeros(1), curves=(Curve.line(0, np.ones(1)),)),),
        weights=np.ones(1),
        calibrator=Calibrator(link=Link.LOGIT, intercept=np.zeros(1)),
    )
    shapley_values(model, np.ones((1, 1)), background=Background.of(np.zeros((1, 1))), jobs=1)


if __name__ == "__main__":
    _compile()
