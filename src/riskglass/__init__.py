"""Turn a patient table into a calibrated, validated and explained risk model.

Risks run from 0 to 1. The examples continue from that of `fit`, in the folder that
`riskglass demo --tables --out practice` writes. Shared parameters:

Parameters
----------
data : DataFrame, path or dict
    The patients. A dict names several tables to join. For a model, it may instead hold
    one patient's values (None is missing), or lists of values.
map, background_map : dict
    Another name, unit or coding for a column: `{"waist": "WC:in", "sex":
    "S:1=male,2=female"}`.
reading : riskglass.spec.data.Reading
    The file's form, such as `Reading(sheet="Visits")`.
background : DataFrame or path
    The patients to compare with. By default, the model's stored summary of its own.
level : str
    One class of the outcome.
out, folder, path : path
    Where to write. Earlier results are replaced only with `overwrite=True`.
jobs : int
    The number of processor cores.
scheduler : str
    A Dask cluster's address. The patients' values are sent there.
progress : function
    Called with the stage, the steps done and their total.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from riskglass.core.errors import InputError, ModelFileError
from riskglass.version import __version__

if TYPE_CHECKING:
    from riskglass.papers.catalogue import run_study
    from riskglass.report.figures.catalogue import displays
    from riskglass.study.classifier import RiskClassifier
    from riskglass.study.derive import derive
    from riskglass.study.fit import fit
    from riskglass.study.importing import import_equation
    from riskglass.study.inspect import inspect
    from riskglass.study.model import Model, RiskglassWarning, load
    from riskglass.study.riskmap import risk_map
    from riskglass.study.run import Run, interpret
    from riskglass.study.samplesize import sample_size
    from riskglass.study.score import validate_score

# Imported on first use, so that the command line starts at once.
_MODULES = {
    "Model": "study.model",
    "RiskClassifier": "study.classifier",
    "RiskglassWarning": "study.model",
    "Run": "study.run",
    "derive": "study.derive",
    "displays": "report.figures.catalogue",
    "fit": "study.fit",
    "import_equation": "study.importing",
    "inspect": "study.inspect",
    "interpret": "study.run",
    "load": "study.model",
    "risk_map": "study.riskmap",
    "run_study": "papers.catalogue",
    "sample_size": "study.samplesize",
    "validate_score": "study.score",
}

__all__ = [
    "InputError",
    "Model",
    "ModelFileError",
    "RiskClassifier",
    "RiskglassWarning",
    "Run",
    "__version__",
    "derive",
    "displays",
    "fit",
    "import_equation",
    "inspect",
    "interpret",
    "load",
    "risk_map",
    "run_study",
    "sample_size",
    "validate_score",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'riskglass' has no attribute '{name}'")
    return getattr(import_module(f"riskglass.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
