"""Hugin's NET language, as Hugin, SamIam and bnlearn write it."""

import re
from collections.abc import Iterator, Sequence

from probkern._core.types import Floats
from probkern.bayesnet._formats.declarations import Table, Variable, assemble, listed, refuse_names, unsupported
from probkern.bayesnet._formats.numerals import render_rows
from probkern.bayesnet._formats.scanner import UNQUOTABLE, Scanner, quoted
from probkern.bayesnet._node import Node

_COMMENT = r"%[^\n]*+"
_BLOCK = re.compile(
    r"(?:(?:discrete|continuous)\s++)?(?:node|decision|utility|function)\b|(?:net|potential|class|instance)\b"
)
_ATTRIBUTE = re.compile(r"([^\s=;{}]++)\s*+=([^;{}]*+);")
_NOT_IDENTIFIER = re.compile(r"^[0-9]|\W", re.ASCII)


def parse(data: bytes) -> list[Node]:
    scanner = Scanner(data, _COMMENT)
    variables, tables = [], []
    while not scanner.done:
        line = scanner.line
        block = " ".join(scanner.take(_BLOCK, "'net', 'node' or 'potential'")[0].split())
        if block == "net":
            _attribute(scanner, None)
        elif block == "potential":
            scanner.expect("(")
            name = scanner.name()
            parents = scanner.names() if scanner.accept("|") else []
            scanner.expect(")")
            tables.append(Table(name, parents, listed(_attribute(scanner, "data")), line))
        elif block in ("node", "discrete node"):
            name = scanner.name()
            variables.append(Variable(name, scanner.names_in(_attribute(scanner, "states")), line))
        else:
            raise unsupported(scanner.name(), block.removesuffix(" node"), line)
    return assemble(variables, tables, weights=True)


def render(nodes: Sequence[Node]) -> Iterator[str]:
    refuse_names(nodes, _NOT_IDENTIFIER, "NET names its variables with ASCII identifiers", states=False)
    refuse_names(nodes, UNQUOTABLE, "NET cannot hold control characters")
    yield "net\n{\n}"
    for node in nodes:
        yield f"node {node.name}\n{{\n  states = ({' '.join(map(quoted, node.states))});\n}}"
    for node in nodes:
        given = f" | {' '.join(node.parents)}" if node.parents else ""
        yield f"potential ({node.name}{given})\n{{\n  data = {_nested(node.cpt)};\n}}"


def _attribute(scanner: Scanner, wanted: str | None) -> str:
    """Pass over a block in braces, and return the value of one attribute without its parentheses."""
    value = None
    scanner.expect("{")
    while not scanner.accept("}"):
        line = scanner.line
        key, text = scanner.take(_ATTRIBUTE, "'name = value;' or '}'").groups()
        if key == wanted:
            if value is not None:
                raise ValueError(f"line {line}: {key!r} is given twice.")
            if text.count("(") != text.count(")"):
                raise ValueError(f"line {line}: the parentheses of {key!r} do not match.")
            value = text.replace("(", " ").replace(")", " ")
    return value or ""


def _nested(cpt: Floats) -> str:
    groups = [f"({row})" for row in render_rows(cpt)]
    for size in reversed(cpt.shape[:-1]):
        groups = ["(" + "\n    ".join(groups[start : start + size]) + ")" for start in range(0, len(groups), size)]
    return groups[0]
