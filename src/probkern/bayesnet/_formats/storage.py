"""Bytes to and from the disk."""

from __future__ import annotations

import gzip
import io
import os
import shutil
import zlib
from pathlib import Path

MAX_BYTES = 2**28  # after gunzip


def load(path: Path, gzipped: bool) -> bytes:
    try:
        with gzip.open(path) if gzipped else path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"its name ends in .gz, but it is not a whole gzip file ({error}).") from None
    _check_size(data)
    return data


def decode(data: bytes) -> str:
    """The text, with line feeds for line ends."""
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line}: the text is not UTF-8. Save the file as UTF-8.") from None


def save(path: Path, data: bytes, gzipped: bool) -> None:
    """Replace the file in one step, so that a failure leaves the old one whole."""
    _check_size(data)
    target = Path(os.path.realpath(path))  # a link stays a link
    if target.exists() and not target.is_file():
        raise ValueError("it is not a regular file.")
    draft = target.with_name(f".probkern-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(gzip.compress(data, compresslevel=6, mtime=0) if gzipped else data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None  # not the draft's name
    finally:
        draft.unlink(missing_ok=True)


def _check_size(data: bytes) -> None:
    if len(data) > MAX_BYTES:
        raise ValueError(f"its text is larger than the limit of {MAX_BYTES:,} bytes.")
