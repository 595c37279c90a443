"""`save` and `load`, and the document that describes a file's model."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, overload

import numpy as np

from probkern import __version__
from probkern._files import _archive, _json
from probkern._files._kinds import kind_of
from probkern._files._values import Decoder, Encoder

FORMAT, VERSION = "probkern model", 1
DOCUMENT = "model.json"
LONGEST_MESSAGE = 600  # characters; a message may quote a value of any size


def save(model: Any, path: str | os.PathLike[str], metadata: Any = None) -> None:
    """Write a model or a frozen distribution, with any JSON `metadata`. The file is replaced in one step.

    What a file cannot hold, such as a callable argument, raises a ValueError, and nothing is written.
    """
    if (kind := kind_of(model)) is None:
        raise TypeError(
            f"save takes one of probkern's models or frozen distributions, then a path, but not {type(model).__name__}."
            " For a model of scikit-learn, hmmlearn or SciPy, use probkern.convert first. Others can be pickled."
        )
    with _explained(f"Cannot save to {os.fspath(path)}"):
        encoder = Encoder()
        document = {
            "format": FORMAT,
            "version": VERSION,
            "written_by": f"probkern {__version__}",
            "metadata": _json.plain(metadata),
            "content": encoder.encode(model, kind.name),
        }
        members = {DOCUMENT: _json.render(document)} | encoder.members
        _rebuild(_json.parse(members[DOCUMENT]), encoder.members)  # a file that would not load is never written
        _archive.write(path, members)


@overload
def load(path: str | os.PathLike[str], *, return_metadata: Literal[False] = False) -> Any: ...
@overload
def load(path: str | os.PathLike[str], *, return_metadata: Literal[True]) -> tuple[Any, Any]: ...
@overload
def load(path: str | os.PathLike[str], *, return_metadata: bool) -> Any: ...
def load(path: str | os.PathLike[str], *, return_metadata: bool = False) -> Any:
    """The model that `save` wrote, or (model, metadata). No code runs, and a faulty file raises a ValueError."""
    with _explained(f"Cannot load {os.fspath(path)}"):
        with _archive.opened(path) as archive:
            # The version comes first, as a later one may have other checksums.
            document = _checked_document(_archive.read_member(archive, DOCUMENT, _json.MOST_BYTES))
            members = _archive.read_verified(archive)
        del members[DOCUMENT]
        model = _rebuild(document, members)
    return (model, document["metadata"]) if return_metadata else model


def _checked_document(text: bytes) -> dict[str, Any]:
    document = _json.parse(text)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError("it is not a probkern model file.")
    if type(version := document.get("version")) is int and version > VERSION:
        raise ValueError(
            f"it has format {version}, from {document.get('written_by')}, but probkern {__version__} reads formats up "
            f"to {VERSION}. Upgrade probkern."
        )
    if type(version) is not int or version < 1 or not {"metadata", "content"} <= document.keys():
        raise ValueError(f"its {DOCUMENT} lacks a valid version, the metadata or the content.")
    return document


def _rebuild(document: dict[str, Any], arrays: dict[str, bytes]) -> Any:
    """Uses up `arrays`."""
    with np.errstate(all="ignore"):
        model = Decoder(arrays).decode(document["content"])
    if kind_of(model) is None:
        raise ValueError(f"it holds a {type(model).__name__}, not a model.")
    if arrays:
        raise ValueError(f"its member {next(iter(arrays))!r} is no part of the model.")
    return model


@contextmanager
def _explained(failure: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        reason = str(error)
        raise ValueError(f"{failure}: {reason[:LONGEST_MESSAGE]}{'...' * (len(reason) > LONGEST_MESSAGE)}") from None
