import atexit
import locale
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers
from support.browser import chromium, page  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# Hypothesis also draws from the constants of whichever modules are loaded, so its examples would
# depend on the tests that ran before.
providers.is_local_module_file = lambda path: False

# Figures are drawn in matplotlib's own DejaVu Sans, the widest font that users meet, whatever is
# installed or set here. Processes that the tests start inherit this.
if "MPL_IGNORE_SYSTEM_FONTS" not in os.environ or "MPLCONFIGDIR" not in os.environ:
    os.environ |= {"MPL_IGNORE_SYSTEM_FONTS": "1", "MPLCONFIGDIR": tempfile.mkdtemp()}
    atexit.register(shutil.rmtree, os.environ["MPLCONFIGDIR"], ignore_errors=True)

# Messages are compared as plain text of one width, and files are read as UTF-8.
for name in ("FORCE_COLOR", "PY_COLORS", "TTY_COMPATIBLE", "TERMINAL_WIDTH"):
    os.environ.pop(name, None)
os.environ |= {"COLUMNS": "80", "_TYPER_FORCE_DISABLE_TERMINAL": "1"}
with suppress(locale.Error):
    os.environ["LC_ALL"] = locale.setlocale(locale.LC_CTYPE, "C.UTF-8")

# Tests run side by side, and threads that wait for a busy core make small sums many times slower.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The real cohorts and R's reference values, which are not part of the repository."""
    if not SHARED.is_dir():
        if os.environ.get("RISKGLASS_REQUIRE_SHARED"):
            pytest.fail(f"{SHARED} is required")
        pytest.skip("needs the cohorts and reference values in ../shared")
    return SHARED
