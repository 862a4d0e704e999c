"""What the terminal shows: findings and progress bars."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from riskglass.core.progress import Progress

if TYPE_CHECKING:
    from riskglass.core.findings import Finding

# Markup is off, so a column called [red] stays text.
console = Console(markup=False, highlight=False, emoji=False)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True)

_COLOURS = {"serious": "bold red", "warning": "yellow", "note": "cyan"}


def show_findings(findings: Iterable["Finding"]) -> None:
    for finding in findings:
        console.print(Text(f"{finding.severity}: {finding.code}", _COLOURS[finding.severity]))
        console.print(
            Padding(f"{finding.message} {finding.remedy}".strip(), (0, 0, 0, 2), expand=False)
        )


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar per stage, and a line for what is announced, on standard error."""
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    stages: dict[str, progress.TaskID] = {}
    with progress.Progress(*columns, console=errors, disable=not errors.is_terminal) as bars:

        def report(stage: str, done: int, total: int) -> None:
            if stage.endswith("."):
                errors.print(stage, soft_wrap=True)
                return
            if stage not in stages:
                stages[stage] = bars.add_task(stage, total=total)
                if not errors.is_terminal:
                    errors.print(f"{stage}...")
            bars.update(stages[stage], completed=done, total=total)

        yield report
