"""Network files. Each format's module has `parse`, from bytes to nodes, and `render`, from nodes to lines."""

import os
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from probkern.bayesnet._formats import bif, hugin, storage, uai, xdsl, xmlbif
from probkern.bayesnet._formats.declarations import as_written
from probkern.bayesnet._node import Node

_FORMATS = {"bif": bif, "bifxml": xmlbif, "xmlbif": xmlbif, "xml": xmlbif, "net": hugin, "xdsl": xdsl, "uai": uai}


def read_nodes(path: str | os.PathLike[str], format: str | None = None) -> list[Node]:
    """The nodes of a file in their order of declaration, checked for everything but cycles."""
    try:
        module, gzipped = _format_of(Path(path), format)
        nodes: list[Node] = module.parse(storage.load(Path(path), gzipped))
    except ValueError as error:
        raise ValueError(f"Cannot read {os.fspath(path)}: {error}") from None
    return nodes


def write_nodes(
    nodes: Sequence[Node], path: str | os.PathLike[str], format: str | None = None, *, drop_names: bool = False
) -> None:
    """Write a file that reads back as `nodes`, or refuse. `drop_names` lets UAI, which has no names, lose them."""
    try:
        module, gzipped = _format_of(Path(path), format)
        lines = module.render(as_written(uai.numbered(nodes) if drop_names and module is uai else nodes))
        storage.save(Path(path), "".join(f"{line}\n" for line in lines).encode(), gzipped)
    except ValueError as error:
        raise ValueError(f"Cannot write {os.fspath(path)}: {error}") from None


def _format_of(path: Path, format: str | None) -> tuple[ModuleType, bool]:
    """The format's module, and whether the file is gzipped."""
    file_name = path.name.lower()
    suffix = Path(file_name.removesuffix(".gz")).suffix
    name = (suffix if format is None else str(format).lower()).removeprefix(".")
    if name not in _FORMATS:
        problem = "the suffix names no known format" if format is None else f"format={format!r} is unknown"
        raise ValueError(f"{problem}. Pass one of {', '.join(map(repr, _FORMATS))} as format.")
    return _FORMATS[name], file_name.endswith(".gz")
