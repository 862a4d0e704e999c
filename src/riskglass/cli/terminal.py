"""What the terminal shows: findings, progress bars, and how a stopped command ends."""

import errno
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from riskglass.core.errors import InputError
from riskglass.core.progress import Progress

if TYPE_CHECKING:
    from riskglass.core.findings import Finding
    from riskglass.core.messages import Setting

# Markup is off, so a column called [red] stays text.
console = Console(markup=False, highlight=False, emoji=False)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True)

_COLOURS = {"serious": "bold red", "warning": "yellow", "note": "cyan"}


# The keys of study.toml that have an option. Every other argument has one of its own name.
OPTIONS = ("outcome", "event", "id", "predictors", "exclude", "ordinary", "sampling", "subgroups",
           "follow_up", "follow_up_unit", "horizon", "competing", "censored",
           "weight", "strata", "psu", "prevalence",
           "index_date", "reshape", "reading.encoding")  # fmt: skip


def for_terminal(message: str) -> str:
    """A message with its settings as options, in any system's shell.

    >>> from riskglass.core.messages import setting
    >>> for_terminal("Use " + setting("exclude", ["days", "last seen"]))
    'Use --exclude "days,last seen"'
    """
    from riskglass.core.messages import as_study_line, worded

    def as_option(named: "Setting") -> str:
        if named.in_study and named.key not in OPTIONS:
            return as_study_line(named)
        if isinstance(named.value, dict):
            return " ".join(map(typed, named.entries))
        return typed(named)

    def typed(named: "Setting") -> str:
        option, value = "--" + named.key.rpartition(".")[2].replace("_", "-"), named.value
        if value is None or value is True:
            return option
        text = ",".join(value) if isinstance(value, tuple) else str(value)
        text = text if named.of is None else f"{named.of}={text}"
        plain = all(letter.isalnum() or letter in ",._-=:/" for letter in text)
        return f"{option} {text}" if plain else f'{option} "{text}"'

    return worded(message, as_option)


def show_findings(findings: Iterable["Finding"]) -> None:
    """Findings that differ only in their message share a heading and a remedy."""
    alike: dict[tuple[str, str, str], list[Finding]] = {}
    for finding in findings:
        alike.setdefault((finding.severity, finding.code, finding.remedy), []).append(finding)
    for *first, last in alike.values():
        console.print(Text(f"{last.severity}: {last.code}", _COLOURS[last.severity]))
        for text in (*(each.message for each in first), last.text):
            console.print(Padding(for_terminal(text), (0, 0, 0, 2), expand=False))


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


_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
# What Typer makes of a KeyboardInterrupt.
_INTERRUPTED = 130


@contextmanager
def one_clear_message() -> Iterator[None]:
    """Exit with 2 for a fault that the user can put right, or with 128 plus a signal's number."""
    stops: list[tuple[int, KeyboardInterrupt]] = []

    def stop(number: int, frame: object) -> None:
        # Every signal unwinds as Ctrl-C does, which ends the workers and deletes the drafts.
        stops.append((number, KeyboardInterrupt()))
        raise stops[-1][1]

    heeded = [each for each in _SIGNALS if signal.getsignal(each) is not signal.SIG_IGN]
    before = {each: signal.signal(each, stop) for each in heeded}
    try:
        yield
    except SystemExit as leaving:
        if stops and leaving.code == _INTERRUPTED:
            # A second signal replaces the first error, and gets the notes on the way out.
            _leave("Interrupted. No result was left half written.", stops[-1][1], 128 + stops[0][0])
        raise
    except InputError as error:
        _leave(f"Error: {for_terminal(str(error))}", error)
    except MemoryError as error:
        advice = "Close other programs, or use fewer rows, columns or --jobs."
        _leave(f"Error: The computer ran out of memory. {advice}", error)
    except OSError as error:
        # Outside the output, as in the folder for temporary files.
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
            raise
        _leave(f"Error: Could not write {error.filename or 'a file'}: {error.strerror}.", error)
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def _leave(message: str, error: BaseException, status: int = 2) -> NoReturn:
    errors.print(" ".join([message, *getattr(error, "__notes__", ())]), soft_wrap=True)
    sys.exit(status)
