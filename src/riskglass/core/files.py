"""Writing that never leaves half a file, and never removes one of the user's from a folder."""

import ctypes
import errno
import os
import re
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp

from filelock import FileLock

from riskglass.core.errors import InputError, quoted
from riskglass.core.manifest import (
    MANIFEST,
    Written,
    entries,
    is_folder,
    write_manifest,
    written_in,
)
from riskglass.core.messages import setting

_ADVICE = {
    errno.ENOSPC: "Free some space on that disk.",
    errno.EDQUOT: "Free some space on that disk.",
    errno.EFBIG: "Choose a disk that takes larger files.",
    errno.EROFS: "Choose a folder that you can write to.",
    errno.EACCES: "Choose a folder that you can write to, or close the file if it is open.",
}
# What a file manager leaves in any folder that it has shown.
DESKTOP_FILES = (".DS_Store", "Thumbs.db")
# Users are meant to edit this and fit again, so an edited one is kept and stops nothing.
_SETTINGS = "study.toml"
_LOCK = ".riskglass-lock"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@contextmanager
def staged(target: Path, *, overwrite: bool, holds: Collection[str] = ()) -> Iterator[Path]:
    """Yield a path at which to build a file or folder; it becomes `target` only on success.

    For a folder, `holds` names all that this kind of folder has at its top. Only what riskglass
    wrote there is replaced: the user's own files are carried over into the new folder.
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
        if holds:
            write_manifest(draft)
        for path in (*draft.rglob("*"), draft):
            _flush(path)
        written = _refuse_to_lose(target, overwrite=overwrite, holds=holds)
        if holds and target.exists():
            _carry_over(target, draft, written)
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
        if isinstance(source, Mapping):
            refuse_to_replace(source.values(), target)
        if isinstance(source, str | Path) and Path(source).resolve().is_relative_to(
            target.resolve()
        ):
            raise InputError(
                f"Writing {target} would destroy {source}. Give "
                + setting("out")
                + " another name."
            )


def _refuse_to_lose(target: Path, *, overwrite: bool, holds: Collection[str]) -> Written:
    """Refuse a folder that may not be replaced, or return the files that riskglass wrote."""
    if not target.exists():
        return {}
    found = "folder" if target.is_dir() else "file" if target.is_file() else "device or pipe"
    if found != (wanted := "folder" if holds else "file"):
        raise InputError(
            f"{target} is a {found}. Give " + setting("out") + f" the name of a {wanted}."
        )
    if os.path.ismount(target.resolve()):
        raise InputError(
            f"{target} is a disk of its own. Give " + setting("out") + " a new folder inside it."
        )
    if holds and not any(target.iterdir()):
        return {}
    written = written_in(target) if holds else {}
    if holds:
        _refuse_to_mix(target, written, holds)
    if not overwrite:
        raise InputError(
            f"{target} already exists. Choose another "
            + setting("out")
            + ", or add "
            + setting("overwrite", True)
            + "."
        )
    return written


def _refuse_to_mix(folder: Path, written: Written, holds: Collection[str]) -> None:
    """Refuse a folder that riskglass did not write, another command's, or one with edits."""
    tops = {name.partition("/")[0] for name in written} - {MANIFEST}
    inside = {path.name for path in folder.iterdir()} - {MANIFEST, *DESKTOP_FILES}
    if foreign := sorted(tops - {*holds} if written else inside):
        raise InputError(
            f"{folder} holds {quoted(foreign, most=3)}, which riskglass will not replace. Give "
            + setting("out")
            + " a new folder."
        )
    edited = [name for name, same in written.items() if not same and name != _SETTINGS]
    taken = [name for name in inside - tops if name in holds and not is_folder(folder / name)]
    disks = [name for name in entries(folder) if os.path.ismount(folder / name)]
    if edited or taken or disks:
        raise _in_the_way(folder, [*edited, *taken, *disks])


def _in_the_way(folder: Path, names: Iterable[str]) -> InputError:
    return InputError(
        f"{folder} holds {quoted(sorted(names), most=3)}, which riskglass did not write or which "
        "changed since, so nothing was replaced. Move or rename that, or give "
        + setting("out")
        + " a new folder."
    )


def _carry_over(old: Path, draft: Path, written: Written) -> None:
    """Copy the user's own files into the draft, leaving the old folder whole."""
    ours = {parent.as_posix() for name in written for parent in Path(name).parents}
    kept = [name for name in entries(old) if not written.get(name) and name not in ours]
    places = {name: draft / name for name in kept}
    if _SETTINGS in places and _SETTINGS in written:
        names = (f"study.edited-{number}.toml" for number in count(1))
        places[_SETTINGS] = draft / next(name for name in names if name not in places)
    clashes = [
        name
        for name, place in places.items()
        if place.exists() and not (place.is_dir() and is_folder(old / name))
    ]
    if clashes:
        raise _in_the_way(old, clashes)
    above = {parent.as_posix() for name in kept for parent in Path(name).parents}
    for name in sorted({*kept, *above}):
        place = places.get(name, draft / name)
        if not is_folder(old / name):
            _link_or_copy(old / name, place)
        elif not place.exists():
            place.mkdir(mode=(old / name).stat().st_mode | 0o700)
    for folder in {place.parent for place in places.values()}:
        _flush(folder)


def _link_or_copy(source: Path, place: Path) -> None:
    """A hard link takes no room, and a program that has the file open goes on writing to it."""
    try:
        os.link(source, place, follow_symlinks=False)
    except (OSError, NotImplementedError):
        shutil.copy2(source, place, follow_symlinks=False)
        if not place.is_symlink():
            with suppress(PermissionError):
                _flush(place)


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
    """Sync to disk before renaming, or a power cut could leave an empty file."""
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
