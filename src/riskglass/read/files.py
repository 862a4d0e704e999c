"""A file's bytes, which can be read any number of times, gzipped or not."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from riskglass.core.errors import InputError
from riskglass.core.messages import joined
from riskglass.read import limits


class File:
    """Whatever goes wrong in reading it is an `InputError` that names it."""

    def __init__(self, path: Path) -> None:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name the file that holds the patients.")
        self.path, self.name = path, path.name
        with self._explained(), path.open("rb") as stream:
            # A pipe can be read only once.
            self._piped = None if stream.seekable() else stream.read(limits.MOST_BYTES + 1)
            self.gzipped = (self._piped or stream.read(2)).startswith(b"\x1f\x8b")
            self._version = self._current_version()
        limits.check_bytes(self.name, len(self._piped or b""))

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        """The bytes from their start, unpacked."""
        piped = self._piped
        with self._explained(), self.path.open("rb") if piped is None else io.BytesIO(piped) as raw:
            self._refuse_if_changed()
            yield cast(BinaryIO, gzip.GzipFile(fileobj=raw) if self.gzipped else raw)
            self._refuse_if_changed()

    def check_size(self, *, streamed: bool = False) -> None:
        with self.opened() as stream:
            # Seeking measures the size without holding the bytes.
            beyond = limits.most_bytes(streamed=streamed) + 1
            size = stream.seek(beyond) if self.gzipped else stream.seek(0, io.SEEK_END)
        limits.check_bytes(self.name, size, streamed=streamed)

    def content(self) -> bytes:
        self.check_size()
        with self.opened() as stream:
            return stream.read()

    def unreadable(self, kind: str, error: Exception, advice: str = "") -> InputError:
        return InputError(
            joined(
                [
                    f"{self.name} could not be read as {kind} ({str(error).strip()}). It may be "
                    "damaged or protected by a password; save it again.",
                    advice,
                ]
            )
        )

    def _current_version(self) -> tuple[int, int] | None:
        if self._piped is not None:
            return None
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns

    def _refuse_if_changed(self) -> None:
        if self._current_version() != self._version:
            raise InputError(
                f"{self.name} changed while it was being read. Run again once it is complete."
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise InputError(
                f"There is no file {self.path}. Check the name and the folder."
            ) from None
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{self.name} is damaged or cut short. Copy it again.") from error
        except OSError as error:
            raise InputError(f"Could not read {self.path}: {error.strerror}.") from error
