"""What every format declares, variables and tables, and the checks that make nodes of them."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from probkern._core.types import Array, Floats
from probkern.bayesnet._formats.numerals import parse_numbers, words_of
from probkern.bayesnet._node import MAX_PARENTS, Node

MAX_ENTRIES = 2**26  # in all tables together, since a few bytes of `default` can stand for any number
_EXACT = 1e-12  # a row this close to 1 keeps its bits
_ROUNDED = 0.01 + _EXACT  # the margin admits 0.33 + 0.33 + 0.33


@dataclass
class Variable:
    name: str
    states: Sequence[str]
    line: int | None = None

    @cached_property
    def codes(self) -> dict[str, int]:
        return {state: code for code, state in enumerate(self.states)}


type Family = Sequence[Variable]  # the parents, then the variable
type Entries = Callable[[Family], Floats]  # deferred, because a table may come before its variables


class Table(NamedTuple):
    name: str
    parents: Sequence[str]
    entries: Entries
    line: int | None = None


def listed(text: str) -> Entries:
    """Entries that are spelled out in the order of a CPT."""
    return lambda family: parse_numbers(words_of(text))


def shape_of(family: Family) -> tuple[int, ...]:
    return tuple(len(variable.states) for variable in family)


def check_count(values: Floats, expected: int, what: str = "its table") -> Floats:
    if values.size != expected:
        raise ValueError(f"{what} has {values.size} numbers, but needs {expected}.")
    return values


def describe_row(family: Family, row: int) -> str:
    parents = family[:-1]
    if not parents:
        return "its table"
    codes = map(int, np.unravel_index(row, shape_of(parents)))
    return "the row for " + ", ".join(f"{p.name}={p.states[code]!r}" for p, code in zip(parents, codes, strict=True))


def unsupported(name: str, kind: str, line: int) -> ValueError:
    return ValueError(
        f"{_place(name, line)}: {kind!r} nodes are not supported. Only discrete chance nodes with full tables are."
    )


def assemble(variables: Sequence[Variable], tables: Iterable[Table], *, weights: bool = False) -> list[Node]:
    """The checked nodes, in the order of `variables`. With `weights`, a row may have any positive sum."""
    if not variables:
        raise ValueError("it has no variables.")
    declared: dict[str, Variable] = {}
    for variable in variables:
        with _blame(variable):
            if declared.setdefault(variable.name, variable) is not variable:
                raise ValueError("it is declared twice.")
            _check_names(variable)

    # All sizes are known to be within the limit before the first table is built.
    families: dict[str, tuple[Table, Family]] = {}
    n_entries = 0
    for table in tables:
        with _blame(table):
            if table.name in families:
                raise ValueError("it has two tables.")
            family = _family_of(table, declared)
            families[table.name] = table, family
            n_entries += math.prod(shape_of(family))
            if n_entries > MAX_ENTRIES:
                raise ValueError(f"its table takes the network past the limit of {MAX_ENTRIES:,} entries.")

    nodes = []
    for variable in variables:
        if variable.name not in families:
            raise ValueError(f"{_place(variable.name, variable.line)}: it has no table.")
        table, family = families[variable.name]
        with _blame(table):
            cpt = _normalised(table.entries(family), family, weights)
        nodes.append(Node(variable.name, tuple(variable.states), tuple(table.parents), cpt))
    return nodes


def as_written(nodes: Sequence[Node]) -> list[Node]:
    """The nodes with their states as text, put through the checks that reading them back will make."""

    def table_of(node: Node) -> Table:
        return Table(node.name, node.parents, lambda family: np.array(node.cpt, np.float64))

    return assemble(
        [Variable(node.name, [str(state) for state in node.states]) for node in nodes], map(table_of, nodes)
    )


def refuse_names(nodes: Sequence[Node], forbidden: re.Pattern[str], rule: str, *, states: bool = True) -> None:
    """Refuse to write a name in which `forbidden` is found."""
    for node in nodes:
        for name in (node.name, *node.states) if states else (node.name,):
            if forbidden.search(str(name)):
                raise ValueError(f"node {node.name!r}: {rule}. Rename {name!r}, or choose another format.")


def _place(name: str, line: int | None) -> str:
    return f"node {name!r}" if line is None else f"line {line}, node {name!r}"


@contextmanager
def _blame(declaration: Variable | Table) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{_place(declaration.name, declaration.line)}: {error}") from None


def _check_names(variable: Variable) -> None:
    if not variable.states:
        raise ValueError("it has no states.")
    if not variable.name or "" in variable.codes:
        raise ValueError("neither it nor its states may have an empty name.")
    _check_distinct(variable.states, "its states")


def _check_distinct(names: Sequence[str], where: str) -> None:
    if len(set(names)) < len(names):
        raise ValueError(f"{Counter(names).most_common(1)[0][0]!r} appears more than once among {where}.")


def _family_of(table: Table, declared: dict[str, Variable]) -> Family:
    if len(table.parents) > MAX_PARENTS:
        raise ValueError(f"it has {len(table.parents)} parents, past the limit of {MAX_PARENTS}.")
    names = [*table.parents, table.name]
    _check_distinct(names, "itself and its parents")
    for name in names:
        if name not in declared:
            raise ValueError(f"its table names the variable {name!r}, which is not declared.")
    return [declared[name] for name in names]


def _normalised(values: Floats, family: Family, weights: bool) -> Floats:
    shape = shape_of(family)
    rows = np.ascontiguousarray(check_count(values, math.prod(shape))).reshape(-1, shape[-1])
    with np.errstate(over="ignore", invalid="ignore"):
        sums = rows.sum(axis=1)
    errors = np.abs(sums - 1)

    def refuse(faulty: Array, fault: str) -> None:
        if faulty.any():
            row = int(faulty.argmax())
            raise ValueError(f"{describe_row(family, row)} {fault.format(sum=sums[row])}.")

    refuse(~np.isfinite(sums), "holds a number that is not finite, or too large")
    refuse(rows.min(axis=1) < 0, "holds a negative number")
    refuse(sums == 0, "is all zeros")
    if not weights:
        refuse(errors > _ROUNDED, "sums to {sum:.8g}, which is more than 0.01 away from 1")
    rows /= np.where(errors > _EXACT, sums, 1.0)[:, None]
    return rows.reshape(shape)
