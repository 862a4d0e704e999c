"""keeper.py PID FOLDER: when input comes or ends, end that process group and delete the folder.

Input ends when riskglass dies, however it dies, so neither an engine nor a patient's value is
left behind.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path


def keep(group: int, scratch: Path) -> None:
    # A worker is killed along with its descendants, so stop being one.
    if sys.platform != "win32" and os.fork():
        return
    with suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), b"ready\n")
    sys.stdin.readline()
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(group)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)
    # A dying process may still hold or add a file.
    for _ in range(50):
        shutil.rmtree(scratch, ignore_errors=True)
        if not scratch.exists():
            return
        time.sleep(0.1)


if __name__ == "__main__":
    keep(int(sys.argv[1]), Path(sys.argv[2]))
