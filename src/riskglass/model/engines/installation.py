"""Where each engine is installed, and what to say when it is not."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from riskglass.core.errors import InputError

EngineName = Literal["h2o", "autosklearn"]

TITLES: dict[EngineName, str] = {"h2o": "H2O AutoML", "autosklearn": "auto-sklearn"}
# Written last, so that an interrupted set-up does not count.
READY = "ready"


def autosklearn_folder() -> Path:
    """The Python 3.9 environment that `riskglass setup autosklearn` makes."""
    engines = os.environ.get("RISKGLASS_ENGINES") or Path.home() / ".riskglass" / "engines"
    return Path(engines).absolute() / "riskglass-autosklearn"


def interpreter(engine: EngineName) -> Path:
    """The Python that can run this engine, or an error that says how to get one."""
    if engine == "autosklearn":
        if not (autosklearn_folder() / READY).is_file():
            raise InputError(
                "auto-sklearn is not set up. It needs Linux and a Python of its own: "
                "run `riskglass setup autosklearn` once."
            )
        return autosklearn_folder() / "bin" / "python"
    require_extra("h2o", module="h2o", title=TITLES[engine])
    if shutil.which("java") is None:
        raise InputError(
            "H2O AutoML needs Java, and there is no `java` on the PATH. Install OpenJDK 17, such "
            "as with `apt install openjdk-17-jre-headless` or `conda install openjdk=17`."
        )
    return Path(sys.executable)


def require_extra(extra: str, *, module: str, title: str) -> None:
    if find_spec(module) is None:
        raise InputError(
            f"{title} is not installed. Add it by installing riskglass with its '{extra}' extra: "
            f'run `pip install ".[{extra}]"` in the folder that you installed riskglass from.'
        )
