"""Model files taken apart and put together as docs/model-files.md describes them, with fresh checksums."""

import hashlib
import io
import json
import zipfile

import numpy as np


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def unpack(path):
    """The document, and the arrays by name."""
    members = members_of(path)
    arrays = {name: np.load(io.BytesIO(data)) for name, data in members.items() if name.endswith(".npy")}
    return json.loads(members["model.json"]), arrays


def as_members(document, arrays):
    """Either may be given as bytes."""
    text = document if isinstance(document, bytes) else json.dumps(document).encode()
    return {"model.json": text} | {name: x if isinstance(x, bytes) else npy(x) for name, x in arrays.items()}


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def with_sums(members):
    lines = [f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in members.items()]
    return members | {"SHA256SUMS": "".join(lines).encode()}


def zipped(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, compression)
    return file.getvalue()


def pack(document, arrays):
    return zipped(with_sums(as_members(document, arrays)))
