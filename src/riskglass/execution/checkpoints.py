"""Finished tasks' results on disk, from which an interrupted fit resumes.

A result is filed under a digest of all that it depends on, so it cannot go stale. It is signed
with a key that only this user has, and nothing is unpickled without that signature.
"""

import dataclasses
import hmac
import os
import pickle
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np
from pydantic import BaseModel

from riskglass.core.errors import InputError
from riskglass.core.files import staged
from riskglass.core.progress import Progress, announce, silent
from riskglass.execution.software import software

MOST_BYTES = 2 * 10**9
# The rest of the free space is left for the results themselves.
_SHARE_OF_DISK = 0.25
_SUFFIX, _SIGNATURE = ".checkpoint", 32
# No file of the user's has such a name.
_NAMES = f"{'[0-9a-f]' * 12}-{'[0-9a-f]' * 32}{_SUFFIX}"


def digest(value: object) -> bytes:
    """Equal for equal contents, in any process. Functions count by name."""
    found = sha256()
    pickler = _Contents(SimpleNamespace(write=found.update), protocol=5)
    # Without a memo, it does not matter which equal parts are also the same object.
    pickler.fast = True
    pickler.dump(value)
    return found.digest()


class _Contents(pickle.Pickler):
    """Leaves out what records cache, and how arrays lie in memory."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            cells = sha256(np.ascontiguousarray(value).data).digest()
            return tuple, ((value.dtype.str, value.shape, cells),)
        if isinstance(value, BaseModel):
            names = list(type(value).model_fields)
        elif dataclasses.is_dataclass(type(value)):
            names = [field.name for field in dataclasses.fields(value)]
        else:
            return NotImplemented
        kind = type(value).__module__, type(value).__qualname__
        return tuple, ((kind, *(getattr(value, name) for name in names)),)


@contextmanager
def kept_beside(
    out: Path | None, sample: object, progress: Progress = silent
) -> "Iterator[Checkpoints | None]":
    """Checkpoints for the run that writes `out`, deleted once it has; or None without `out`."""
    if out is None:
        yield None
        return
    out = out.resolve()
    checkpoints = Checkpoints(out.with_name(f"{out.name}.unfinished"), sample, progress)
    try:
        yield checkpoints
    except BaseException as error:
        if checkpoints.files():
            error.add_note(
                f"Run the same command again to resume from {checkpoints.folder}. That folder "
                "holds patients' scores, so delete it if you will not."
            )
        raise
    checkpoints.remove()


class Checkpoints:
    """Saving is a help and never a need: when it cannot go on, it says so and the fit does."""

    def __init__(self, folder: Path, sample: object, progress: Progress = silent) -> None:
        self.folder, self._progress = folder, progress
        self._setting = digest((software(), sample))
        self._saving, self._resumed, self._room = True, False, 0.0
        self._earlier: set[Path] = set()
        try:
            self._open()
        except (OSError, InputError, RuntimeError) as error:  # The last: no home folder.
            self._stop_saving(error)

    def _open(self) -> None:
        if os.path.lexists(self.folder):
            self._make_private()
        prefix = self._prefix
        if stale := [path for path in self.files() if not path.name.startswith(prefix)]:
            announce(
                self._progress,
                f"Starting afresh: {self.folder.name} is from other data, versions or another user",
            )
            for path in stale:
                path.unlink()
        self._earlier = set(self.files())
        used = sum(path.stat().st_size for path in self._earlier)
        disk = next(folder for folder in self.folder.parents if folder.exists())
        self._room = min(MOST_BYTES, _SHARE_OF_DISK * (shutil.disk_usage(disk).free + used)) - used

    def files(self) -> list[Path]:
        return [] if self.folder.is_symlink() else list(self.folder.glob(_NAMES))

    def recall(self, key: bytes) -> tuple[Any, ...]:
        """The one result that an earlier run saved under `key`, or none if it is not sound."""
        content = memoryview(b"")
        if not self._earlier or (path := self._path(key)) not in self._earlier:
            return ()
        with suppress(OSError):
            if path.is_file() and path.stat().st_size <= MOST_BYTES:
                content = memoryview(path.read_bytes())
        signature, packed = content[:_SIGNATURE], content[_SIGNATURE:]
        if not hmac.compare_digest(signature, self._sign(b"result", key, packed)):
            return ()
        if not self._resumed:
            self._resumed = True
            announce(self._progress, f"Resuming from the finished fits in {self.folder.name}")
        return (pickle.loads(packed),)

    def save(self, key: bytes, result: object) -> None:
        if not self._saving:
            return
        packed = cloudpickle.dumps(result, protocol=5)
        self._room -= _SIGNATURE + len(packed)
        if self._room < 0:
            self._stop_saving("they would take too much of the disk")
            return
        try:
            self._make_private()
            path = self._path(key)
            path.unlink(missing_ok=True)
            with path.open("xb") as file:
                file.writelines([self._sign(b"result", key, packed), packed])
        except OSError as error:
            self._stop_saving(error)

    def remove(self) -> None:
        """Delete the checkpoints, and the folder unless it holds anything else."""
        with suppress(OSError):
            for path in self.files():
                path.unlink()
            self.folder.rmdir()

    def _stop_saving(self, reason: object) -> None:
        self._saving = False
        announce(self._progress, f"No more fits are saved for resuming: {reason}")

    def _make_private(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        foreign = sys.platform != "win32" and self.folder.stat().st_uid != os.geteuid()
        if foreign or self.folder.is_symlink():
            raise PermissionError(f"{self.folder} is a link, or another user's")
        self.folder.chmod(0o700)

    def _path(self, key: bytes) -> Path:
        return self.folder / f"{self._prefix}{self._sign(b'name', key).hex()[:32]}{_SUFFIX}"

    @cached_property
    def _prefix(self) -> str:
        return f"{self._sign(b'setting').hex()[:12]}-"

    def _sign(self, *parts: bytes | memoryview) -> bytes:
        signature = hmac.new(self._secret, self._setting, sha256)
        for part in parts:
            signature.update(part)
        return signature.digest()

    @cached_property
    def _secret(self) -> bytes:
        path = Path.home() / ".riskglass" / "checkpoints.key"
        if not path.is_file() or path.stat().st_size != _SIGNATURE:
            with staged(path, overwrite=True) as draft:
                draft.touch(mode=0o600)
                draft.write_bytes(secrets.token_bytes(_SIGNATURE))
        return path.read_bytes()
