"""Bytes to and from the disk."""

import gzip
import io
import zlib
from pathlib import Path

from probkern._core.atomic import replacing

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
    _check_size(data)
    with replacing(path) as file:
        file.write(gzip.compress(data, compresslevel=6, mtime=0) if gzipped else data)


def _check_size(data: bytes) -> None:
    if len(data) > MAX_BYTES:
        raise ValueError(f"its text is larger than the limit of {MAX_BYTES:,} bytes.")
