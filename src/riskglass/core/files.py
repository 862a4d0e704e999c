"""Writing that never leaves half a file."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from riskglass.core.errors import InputError, quoted


@contextmanager
def staged(target: Path, *, overwrite: bool, holds: Collection[str] = ()) -> Iterator[Path]:
    """Yield a path at which to build a file or folder; it becomes `target` only on success.

    For a folder, `holds` names all that riskglass ever puts in it. A folder with anything else
    in it is never replaced.
    """
    target = target.resolve()
    refuse_if_taken(target, overwrite=overwrite, holds=holds)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=f".{target.name}.partial-", dir=target.parent) as scratch:
            draft = Path(scratch) / target.name
            yield draft
            refuse_if_taken(target, overwrite=overwrite, holds=holds)
            _swap(draft, target)
    except OSError as error:
        raise InputError(
            f"Could not write {target}: {error.strerror or error}. Earlier results are unchanged."
        ) from error


def refuse_if_taken(target: Path, *, overwrite: bool, holds: Collection[str] = ()) -> None:
    """Raise the error that `staged` would, so that it can come before long work."""
    if not target.exists():
        return
    if target.is_dir() != bool(holds):
        found, wanted = ("folder", "file") if target.is_dir() else ("file", "folder")
        raise InputError(f"{target} is a {found}. Give --out the name of a {wanted}.")
    inside = sorted(entry.name for entry in target.iterdir()) if holds else [target.name]
    foreign = [name for name in inside if name not in (*holds, ".DS_Store", "Thumbs.db")]
    if holds and foreign:
        raise InputError(
            f"{target} holds {quoted(foreign, most=3)}, which riskglass will not replace. "
            "Give --out a new folder."
        )
    if inside and not overwrite:
        raise InputError(f"{target} already exists. Choose another --out, or add --overwrite.")


def refuse_to_replace(inputs: Iterable[object], target: Path) -> None:
    """Writing `target` must not destroy a file that it is made from."""
    for source in inputs:
        if isinstance(source, str | Path) and Path(source).resolve().is_relative_to(
            target.resolve()
        ):
            raise InputError(f"Writing {target} would destroy {source}. Give --out another name.")


def _swap(draft: Path, target: Path) -> None:
    if not (draft.is_dir() and target.is_dir()):
        draft.replace(target)
        return
    # A folder cannot be replaced in one step, so the old one waits beside it until the new is in.
    earlier = target.with_name(f"{target.name}.earlier-{os.getpid()}")
    target.rename(earlier)
    try:
        draft.rename(target)
    except BaseException:
        earlier.rename(target)
        raise
    earlier.rename(draft)
