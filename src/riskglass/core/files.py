"""Writing that never leaves half a file, whatever stops it."""

import ctypes
import errno
import os
import re
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp

from filelock import FileLock

from riskglass.core.errors import InputError, quoted

_ADVICE = {
    errno.ENOSPC: "Free some space on that disk.",
    errno.EDQUOT: "Free some space on that disk.",
    errno.EFBIG: "Choose a disk that takes larger files.",
    errno.EROFS: "Choose a folder that you can write to.",
    errno.EACCES: "Choose a folder that you can write to, or close the file if it is open.",
}
# What a file manager leaves in any folder that it has shown.
DESKTOP_FILES = (".DS_Store", "Thumbs.db")
_LOCK = ".riskglass-lock"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@contextmanager
def staged(target: Path, *, overwrite: bool, holds: Collection[str] = ()) -> Iterator[Path]:
    """Yield a path at which to build a file or folder; it becomes `target` only on success.

    For a folder, `holds` names all that riskglass ever puts in it. A folder with anything else
    in it is never replaced.
    """
    target = target.resolve()
    refuse_if_taken(target, overwrite=overwrite, holds=holds)
    with _writing(target), _holding(_scratch_beside(target), target) as scratch:
        draft = scratch / target.name
        try:
            yield draft
        except Exception as error:
            # Libraries report a full disk in errors of their own, so ask the disk.
            if not isinstance(error, InputError):
                _try_writing(scratch)
            raise
        for path in (*draft.rglob("*"), draft):
            _flush(path)
        _refuse_to_lose(target, overwrite=overwrite, holds=holds)
        _swap(draft, target)
        with suppress(OSError):
            _flush(target.parent)


def refuse_if_taken(target: Path, *, overwrite: bool, holds: Collection[str] = ()) -> None:
    """Raise the error that `staged` would, so that it can come before long work.

    What a killed write of `target` left is cleared up first.
    """
    with _writing(target):
        real = target.resolve()
        _sweep(real)
        _refuse_to_lose(target, overwrite=overwrite, holds=holds)
        _try_writing(next(folder for folder in real.parents if folder.exists()))
        if real.exists() and not os.access(real, os.W_OK):
            raise PermissionError(errno.EACCES, "it is read-only")


def refuse_to_replace(inputs: Iterable[object], target: Path) -> None:
    """Writing `target` must not destroy a file that it is made from."""
    for source in inputs:
        if isinstance(source, str | Path) and Path(source).resolve().is_relative_to(
            target.resolve()
        ):
            raise InputError(f"Writing {target} would destroy {source}. Give --out another name.")


def _refuse_to_lose(target: Path, *, overwrite: bool, holds: Collection[str]) -> None:
    if not target.exists():
        return
    found = "folder" if target.is_dir() else "file" if target.is_file() else "device or pipe"
    if found != (wanted := "folder" if holds else "file"):
        raise InputError(f"{target} is a {found}. Give --out the name of a {wanted}.")
    if os.path.ismount(target.resolve()):
        raise InputError(f"{target} is a disk of its own. Give --out a new folder inside it.")
    inside = sorted(entry.name for entry in target.iterdir()) if holds else [target.name]
    foreign = [name for name in inside if name not in (*holds, *DESKTOP_FILES)]
    if holds and foreign:
        raise InputError(
            f"{target} holds {quoted(foreign, most=3)}, which riskglass will not replace. "
            "Give --out a new folder."
        )
    if inside and not overwrite:
        raise InputError(f"{target} already exists. Choose another --out, or add --overwrite.")


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        fault = f"Could not write {target}: {error.strerror or error}."
        advice = _ADVICE.get(error.errno or 0, "")
        raise InputError(f"{fault} Earlier results are unchanged. {advice}".strip()) from error


def _try_writing(folder: Path) -> None:
    with TemporaryFile(dir=folder) as file:
        file.write(bytes(8192))


def _scratch_beside(target: Path) -> Path:
    """A new folder that only this user can open."""
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(mkdtemp(prefix=f".{target.name}.partial-", dir=target.parent))


@contextmanager
def _holding(scratch: Path, target: Path) -> Iterator[Path]:
    """Lock a scratch folder, and then delete it, after undoing a swap that was left half done.

    Raises TimeoutError, which is an OSError, if a living process has the lock.
    """
    earlier = _earlier(scratch, target)
    with ExitStack() as last, FileLock(scratch / _LOCK, timeout=0):
        last.callback(shutil.rmtree, scratch, ignore_errors=True)
        try:
            yield scratch
        finally:
            if earlier.exists() and not target.exists():
                earlier.rename(target)
            for folder in (earlier, scratch / target.name):
                shutil.rmtree(folder, ignore_errors=True)


def _sweep(target: Path) -> None:
    pattern = re.compile(rf"\.{re.escape(target.name)}\.partial-\w{{8}}")
    with suppress(OSError):
        for scratch in [each for each in target.parent.iterdir() if pattern.fullmatch(each.name)]:
            if not scratch.is_symlink() and os.path.lexists(scratch / _LOCK):
                with suppress(OSError), _holding(scratch, target):
                    pass


def _earlier(scratch: Path, target: Path) -> Path:
    return target.with_name(f"{target.name}.earlier-{scratch.name[-8:]}")


def _flush(path: Path) -> None:
    """Put it on the disk itself, or a power cut could keep a new name and lose what it names."""
    # Windows and some network disks cannot do this for a folder.
    with nullcontext() if path.is_file() else suppress(OSError):
        descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _swap(draft: Path, target: Path) -> None:
    if not (draft.is_dir() and target.is_dir()):
        draft.replace(target)
    elif not _exchanged(draft, target):
        # The old folder waits, whole and in plain sight, until the new is in.
        target.rename(_earlier(draft.parent, target))
        draft.rename(target)


def _exchanged(first: Path, second: Path) -> bool:
    """Swap two folders in one step, as Linux can on local disks."""
    rename = sys.platform == "linux" and getattr(ctypes.CDLL(None), "renameat2", None)
    names = _AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second)
    return bool(rename and rename(*names, _RENAME_EXCHANGE) == 0)
