"""How a long computation says where it is, without printing."""

from collections.abc import Callable

# Called with the stage's name, the parts done and the parts in all.
Progress = Callable[[str, int, int], None]


def silent(stage: str, done: int, total: int) -> None:
    """Report to no one."""
