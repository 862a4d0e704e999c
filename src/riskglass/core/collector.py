"""Python's garbage collector, set for a process that riskglass owns."""

import atexit
import gc


def collect_less_often() -> None:
    """By default it walks all the imported libraries many times, which costs a run seconds."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
