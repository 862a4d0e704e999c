"""Log exceptions without their messages, which may quote a patient's values."""

import logging
import traceback
from pathlib import Path
from typing import Any

log = logging.getLogger("riskglass.serve")


def fault(error: BaseException) -> str:
    """An exception's type, and the lines of the program that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    places = (f"{'/'.join(Path(each.filename).parts[-2:])}:{each.lineno}" for each in frames[-8:])
    return f"{type(error).__name__} at {' > '.join(places)}"


class _WithoutMessages(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        return fault(ei[1])


def keep_logs_private() -> None:
    """Send this process's log to standard error, without anything that a request held."""
    handler = logging.StreamHandler()
    handler.setFormatter(_WithoutMessages("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    log.setLevel(logging.INFO)
    # It would warn whenever a poll is skipped because the last is still loading a model.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    # Libraries' warnings quote cells, and the form parser quotes the bytes that it rejects.
    logging.captureWarnings(True)
    for name in ("py.warnings", "python_multipart"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
