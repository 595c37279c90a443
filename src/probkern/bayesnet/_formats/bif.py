"""The Bayesian Interchange Format, as bnlearn, JavaBayes and aGrUM write it."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from probkern._core.types import Array, Floats
from probkern.bayesnet._formats.declarations import (
    Family,
    Table,
    Variable,
    assemble,
    check_count,
    describe_row,
    refuse_names,
    shape_of,
    unsupported,
)
from probkern.bayesnet._formats.numerals import parse_numbers, render_rows, words_of
from probkern.bayesnet._formats.scanner import UNQUOTABLE, Scanner, quoted
from probkern.bayesnet._node import Node

_COMMENT = r"//[^\n]*+|/\*.*?\*/|/\*"
_BLOCK = re.compile(r"(?:network|variable|probability)\b")
# Some tools leave out the semicolon, so a property also ends where a line opens another statement.
_PROPERTY = re.compile(r"property\b[^;\n]*+(?:\n\s*+(?![(}]|(?:type|table|default|property)\b)[^;\n]*+)*+|;")
_TYPE = re.compile(r"type\s++(\w++)")
_SIZE = re.compile(r"\[\s*+([0-9]{1,9})\s*+\]")
_ROW = re.compile(r"\(([^(){};]*+)\)([^(){};]*+);")
_UNLABELLED = re.compile(r"(table|default)\b([^(){};]*+);")
_BARE = re.compile(
    r"(?!(?:network|variable|probability|property|type|discrete|table|default)$)(?:[A-Za-z_]\w*|\d+)", re.A
)


def parse(data: bytes) -> list[Node]:
    scanner = Scanner(data, _COMMENT)
    variables, tables = [], []
    while not scanner.done:
        line = scanner.line
        block = scanner.take(_BLOCK, "'network', 'variable' or 'probability'")[0]
        if block == "variable":
            variables.append(_variable(scanner, line))
        elif block == "probability":
            tables.append(_table(scanner, line))
        else:
            scanner.names()
            for _ in _statements(scanner):
                raise scanner.unexpected("'property' or '}'")
    return assemble(variables, tables)


def render(nodes: Sequence[Node]) -> Iterator[str]:
    refuse_names(nodes, UNQUOTABLE, "BIF cannot hold control characters")
    states = {node.name: [_spelled(state) for state in node.states] for node in nodes}
    yield "network unknown {\n}"
    for node in nodes:
        yield f"variable {_spelled(node.name)} {{"
        yield f"  type discrete [ {len(node.states)} ] {{ {', '.join(states[node.name])} }};\n}}"
    for node in nodes:
        given = f" | {', '.join(map(_spelled, node.parents))}" if node.parents else ""
        yield f"probability ( {_spelled(node.name)}{given} ) {{"
        labels = product(*(states[parent] for parent in node.parents))
        for label, row in zip(labels, render_rows(node.cpt, ", "), strict=True):
            yield f"  ({', '.join(label)}) {row};" if label else f"  table {row};"
        yield "}"


def _spelled(name: object) -> str:
    """Bare where that is safe, because not every tool reads quotes."""
    return str(name) if _BARE.fullmatch(str(name)) else quoted(name)


def _statements(scanner: Scanner) -> Iterator[None]:
    """Stop before each statement of a block in braces, passing over its properties."""
    scanner.expect("{")
    while not scanner.accept("}"):
        if not scanner.match(_PROPERTY):
            yield
    scanner.accept(";")


def _variable(scanner: Scanner, line: int) -> Variable:
    name = scanner.name()
    states: list[str] = []
    for _ in _statements(scanner):
        if states:
            raise scanner.unexpected("'property' or '}'")
        kind = scanner.take(_TYPE, "'type', 'property' or '}'")[1]
        if kind != "discrete":
            raise unsupported(name, kind, line)
        size = int(scanner.take(_SIZE, "the number of states in square brackets")[1])
        scanner.expect("{")
        states = scanner.names()
        scanner.expect("}")
        if len(states) != size:
            raise ValueError(
                f"line {line}, node {name!r}: it declares {size} states, but lists {len(states)}. "
                "A name with spaces needs double quotes."
            )
    return Variable(name, states, line)


def _table(scanner: Scanner, line: int) -> Table:
    scanner.expect("(")
    name = scanner.name()
    if not scanner.accept("|"):  # JavaBayes has no bar
        scanner.accept(",")
    parents = scanner.names()
    scanner.expect(")")
    body = _Body()
    for _ in _statements(scanner):
        if row := scanner.match(_ROW):
            body.add_row(scanner.names_in(row[1]), words_of(row[2]))
        else:
            keyword, text = scanner.take(_UNLABELLED, f"'}}' or a row of {name!r} that ends in ';'").groups()
            (body.tables if keyword == "table" else body.defaults).append(words_of(text))
    return Table(name, parents, body.entries, line)


@dataclass
class _Body:
    """The statements of a `probability` block, as words.

    Rows are laid end to end: a list for each would set off the garbage collector, which in a large program
    takes longer than the parsing.
    """

    labels: list[str] = field(default_factory=list)
    label_lengths: list[int] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)
    row_lengths: list[int] = field(default_factory=list)
    tables: list[list[str]] = field(default_factory=list)
    defaults: list[list[str]] = field(default_factory=list)

    def add_row(self, label: list[str], words: list[str]) -> None:
        self.labels += label
        self.label_lengths.append(len(label))
        self.rows += words
        self.row_lengths.append(len(words))

    def entries(self, family: Family) -> Floats:
        *parent_shape, n_states = shape_of(family)
        n_rows = math.prod(parent_shape)
        if len(self.tables) > 1 or len(self.defaults) > 1 or (self.tables and self.row_lengths):
            raise ValueError("its entries are given twice. Keep one table, or rows and one default.")
        if self.tables:  # here alone the variable changes slowest
            return check_count(parse_numbers(self.tables[0]), n_rows * n_states).reshape(n_states, n_rows).T

        positions = self._positions(family)
        for i, length in enumerate(self.row_lengths):
            if length != n_states:
                row = parse_numbers(self.rows[i * n_states :][:length])
                check_count(row, n_states, describe_row(family, positions[i]))
        counts = np.bincount(positions, minlength=n_rows)
        if counts.max() > 1:
            raise ValueError(f"{describe_row(family, int(counts.argmax()))} is given twice.")
        if counts.min() == 0 and not self.defaults:
            raise ValueError(f"{describe_row(family, int(counts.argmin()))} is missing, and there is no default.")

        cpt = np.empty((n_rows, n_states))
        if self.defaults:
            cpt[:] = check_count(parse_numbers(self.defaults[0]), n_states, "its default row")
        cpt[positions] = parse_numbers(self.rows).reshape(-1, n_states)
        return cpt

    def _positions(self, family: Family) -> Array:
        """Where each labelled row belongs in the CPT."""
        parents = family[:-1]
        for i, length in enumerate(self.label_lengths):
            if length != len(parents):
                label = self.labels[i * len(parents) :][:length]
                raise ValueError(f"the row ({', '.join(label)[:80]}) must name a state of {len(parents)} parents.")
        positions = np.zeros(len(self.label_lengths), np.intp)
        for i, parent in enumerate(parents):
            try:
                codes = np.fromiter(map(parent.codes.__getitem__, self.labels[i :: len(parents)]), np.intp)
            except KeyError as error:
                raise ValueError(f"a row names {error}, which is not a state of {parent.name!r}.") from None
            positions = positions * len(parent.states) + codes
        return positions
