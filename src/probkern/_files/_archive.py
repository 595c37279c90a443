"""The container: a zip of named members and their SHA-256 sums. Nothing is compressed, so nothing can swell."""

import hashlib
import io
import os
import stat
import struct
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from probkern._core.atomic import replacing

SUMS = "SHA256SUMS"
MOST_BYTES = 2**34
MOST_MEMBERS = 2**17
ENTRY_BYTES = 128  # more than a member takes in the zip's directory, or in the sums
ZIP_MAGIC = b"PK\x03\x04"
ZIP_ERRORS = (zipfile.BadZipFile, EOFError, NotImplementedError, OverflowError, UnicodeDecodeError, struct.error)
DAMAGED = "it is damaged or cut short"


def write(path: str | os.PathLike[str], members: Mapping[str, bytes]) -> None:
    """The same members always give the same bytes."""
    members = {**members, SUMS: _sums(members)}
    _check_count(len(members))
    with replacing(path) as file:
        with zipfile.ZipFile(file, "w") as archive:
            for name, data in members.items():
                archive.writestr(zipfile.ZipInfo(name), data)
        _check_size(file.tell())


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[zipfile.ZipFile]:
    """A zip whose members are together no larger than it is."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise ValueError("it is not a regular file.")
    _check_size(status.st_size)
    with _Rationed(io.FileIO(path)) as file:
        if not ZIP_MAGIC.startswith(file.read(len(ZIP_MAGIC))):
            raise ValueError("it is not a probkern model file. If it is a pickle, use pickle or joblib.")
        try:
            with zipfile.ZipFile(file) as archive:
                _check_directory(archive.infolist(), status.st_size)
                file.most_bytes = status.st_size
                yield archive
        except ZIP_ERRORS as error:
            raise ValueError(f"{DAMAGED} ({error}).") from None


def read_member(archive: zipfile.ZipFile, name: str, most_bytes: int) -> bytes:
    if name not in archive.namelist():
        raise ValueError(f"it is a zip without {name}, so it is not a probkern model file.")
    if archive.getinfo(name).file_size > most_bytes:
        raise ValueError(f"its {name} is larger than the limit of {most_bytes:,} bytes.")
    return _stored(archive, name)


def read_verified(archive: zipfile.ZipFile) -> dict[str, bytes]:
    """All members but the sums."""
    recorded = read_member(archive, SUMS, MOST_MEMBERS * ENTRY_BYTES)
    members = {name: _stored(archive, name) for name in archive.namelist() if name != SUMS}
    if differences := set(_sums(members).splitlines()) ^ set(recorded.splitlines()):
        name = min(differences).rpartition(b" ")[2].decode(errors="replace")
        raise ValueError(f"it was altered after it was saved: {name!r} does not match its checksum.")
    return members


def _sums(members: Mapping[str, bytes]) -> bytes:
    """As sha256sum prints them."""
    return "".join(f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in members.items()).encode()


def _stored(archive: zipfile.ZipFile, name: str) -> bytes:
    entry = archive.getinfo(name)
    if entry.compress_type != zipfile.ZIP_STORED or entry.flag_bits & 1:
        raise ValueError(f"its member {name!r} is compressed or encrypted, which those of a model file never are.")
    return archive.read(entry)


def _check_directory(entries: list[zipfile.ZipInfo], size: int) -> None:
    _check_count(len(entries))
    if len({entry.filename for entry in entries}) < len(entries):
        raise ValueError(f"{DAMAGED} (two members have one name).")
    if sum(entry.compress_size for entry in entries) > size or any(not 0 <= e.header_offset < size for e in entries):
        raise ValueError(f"{DAMAGED} (its members overlap, or lie outside it).")


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(f"it is larger than the limit of {MOST_BYTES:,} bytes.")


def _check_count(n_members: int) -> None:
    if n_members > MOST_MEMBERS:
        raise ValueError(f"it has more members than the limit of {MOST_MEMBERS:,}.")


class _Rationed(io.BufferedReader):
    """zipfile takes in a whole directory, however long, with one read."""

    most_bytes = MOST_MEMBERS * ENTRY_BYTES

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > self.most_bytes:
            raise ValueError(f"{DAMAGED} (a part of it claims {size:,} bytes).")
        return super().read(size)
