"""What a result was made from, so that it can be made again."""

import platform
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from riskglass.core.cohort import Sample
from riskglass.version import __version__

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "lightgbm", "xgboost", "xgboost-cpu", "optuna")
_EXTRAS = {"catboost": ("catboost",), "tabnet": ("torch", "pytorch-tabnet"), "h2o": ("h2o",)}


def versions(learners: Iterable[str] = ()) -> dict[str, str]:
    """Of riskglass, Python, the core libraries and those behind any optional `learners`."""
    extras = [library for learner in learners for library in _EXTRAS.get(learner, ())]
    found = {"riskglass": __version__, "python": platform.python_version()}
    for library in (*_LIBRARIES, *extras):
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    return found


def fingerprint(sample: Sample) -> str:
    """A SHA-256 of the values that were modelled. A clean file and a messy copy share it."""
    names = [(variable.name, variable.levels) for variable in sample.schema.predictors]
    digest = sha256(repr((names, sample.schema.outcome.levels)).encode())
    missing = np.isnan(sample.values)
    for array in (missing, np.where(missing, 0.0, sample.values) + 0.0, sample.outcome):
        digest.update(array.tobytes())
    return digest.hexdigest()
