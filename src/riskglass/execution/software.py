"""The software on which a result depends."""

import platform
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np

from riskglass.version import __version__

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "lightgbm", "xgboost", "xgboost-cpu", "optuna")
_EXTRAS = {"catboost": ("catboost",), "tabnet": ("torch", "pytorch-tabnet"), "h2o": ("h2o",)}
# The packages whose code a task can run.
_COMPUTING = ("core", "model", "stats", "learners", "search", "explain")


def versions(learners: Iterable[str] = ()) -> dict[str, str]:
    """Of riskglass, Python, the core libraries and those behind any optional `learners`."""
    libraries = _installed((*_LIBRARIES, *_behind(learners)))
    return {"riskglass": __version__, "python": platform.python_version(), **libraries}


@dataclass(frozen=True)
class Software:
    """What one process computes with. Another `processor` can change the last digits of a sum."""

    versions: dict[str, str]
    processor: str

    def differences(self, other: "Software", learners: Collection[str]) -> list[str]:
        """What `other` has instead of this, leaving out the libraries of unused learners."""
        unused = _behind(learner for learner in _EXTRAS if learner not in learners)
        return [
            f"{name} {other.versions[name]} instead of {own}"
            if name in other.versions
            else f"no {name}"
            for name, own in self.versions.items()
            if name not in unused and other.versions.get(name) != own
        ]


@cache
def software() -> Software:
    """As it was when first asked for: a running process does not follow an upgrade."""
    found = {**versions(_EXTRAS), **_installed(("numba", "pydantic"))}
    # Two checkouts can share a version number.
    found["riskglass"] += f" (code {_code()})"
    found["python"] = ".".join(platform.python_version_tuple()[:2])
    if "xgboost-cpu" in found:
        found["xgboost"] = found.pop("xgboost-cpu")
    instructions = np.show_config(mode="dicts").get("SIMD Extensions", {}).get("found", [])
    return Software(found, " ".join([platform.system(), platform.machine(), *instructions]))


def _behind(learners: Iterable[str]) -> list[str]:
    return [library for learner in learners for library in _EXTRAS.get(learner, ())]


def _installed(libraries: Iterable[str]) -> dict[str, str]:
    found = {}
    for library in libraries:
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    return found


def _code() -> str:
    package = Path(__file__).parents[1]
    sources = (path for part in _COMPUTING for path in (package / part).rglob("*.py"))
    texts = sorted(path.read_text(encoding="utf-8") for path in sources)
    return sha256("".join(texts).encode()).hexdigest()[:12]
