"""Small jobs. Another process finds them by name, and it cannot import a test module."""

import sys
import time

from riskglass.core.errors import InputError


def finish(progress):
    for done in range(3):
        progress("Counting", done, 2)
    return "All done."


def refuse(progress):
    raise InputError("Line 3 is not a number.")


def fail(progress):
    print("Hildegard", file=sys.stderr, flush=True)
    raise KeyError("Hildegard")


def linger(progress):
    progress("Lingering", 0, 1)
    time.sleep(120)
