"""How a long computation says where it is, without printing."""

from collections.abc import Callable

# Called with the stage's name, the parts done and the parts in all.
Progress = Callable[[str, int, int], None]


def silent(stage: str, done: int, total: int) -> None:
    """Ignore progress."""


def announce(progress: Progress, news: str) -> None:
    """Show a one-line notice. It is sent as a finished stage whose name ends in a full stop."""
    progress(f"{news.rstrip('.')}.", 1, 1)
