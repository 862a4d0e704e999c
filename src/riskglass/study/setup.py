"""Installing auto-sklearn, which runs on no Python that riskglass does."""

import shutil
import subprocess
import sys
from pathlib import Path

from riskglass.core.errors import InputError
from riskglass.core.progress import Progress, silent
from riskglass.model.engines.installation import READY, autosklearn_folder

_INSTALLERS = ("micromamba", "mamba", "conda")
_PACKAGES = ("auto-sklearn==0.15.0", "numpy<1.24", "pandas<2", "scipy<1.11", "setuptools<70")


def set_up_autosklearn(*, overwrite: bool = False, progress: Progress = silent) -> Path:
    """Make auto-sklearn's environment, unless it is there already, and return its folder."""
    folder = autosklearn_folder()
    if (folder / READY).is_file() and not overwrite:
        return folder
    installer, python = _installer(), str(folder / "bin" / "python")
    channel = ["--override-channels", "--channel", "conda-forge"]
    stages = {
        "Installing Python 3.9": [
            installer, "create", "--yes", "--prefix", str(folder), *channel, "python=3.9", "pip",
        ],
        "Installing auto-sklearn": [python, "-I", "-m", "pip", "install", *_PACKAGES],
        "Checking that it runs": [python, "-I", "-c", "import autosklearn.classification"],
    }  # fmt: skip
    # A conda environment cannot be moved, so it is built in place.
    shutil.rmtree(folder, ignore_errors=True)
    for stage, command in stages.items():
        progress(stage, 0, 1)
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            said = "\n".join((done.stderr or done.stdout).strip().splitlines()[-8:])
            raise InputError(
                f"{stage} failed. Put right what it says below, then run "
                f"`riskglass setup autosklearn` again.\n{said}"
            )
        progress(stage, 1, 1)
    (folder / READY).touch()
    return folder


def _installer() -> str:
    found = next(filter(None, map(shutil.which, _INSTALLERS)), None)
    if not sys.platform.startswith("linux"):
        raise InputError("auto-sklearn runs only on Linux. On Windows, use riskglass within WSL.")
    if found is None:
        raise InputError(
            "Setting up auto-sklearn needs micromamba, mamba or conda to fetch Python 3.9, and "
            "none is on the PATH. Install micromamba, then run this again."
        )
    return found
