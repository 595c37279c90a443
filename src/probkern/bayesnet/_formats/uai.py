"""The format of the UAI inference competitions, in which variables and states are only numbered."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain

from probkern.bayesnet._formats.declarations import Table, Variable, assemble, listed
from probkern.bayesnet._formats.numerals import render_rows
from probkern.bayesnet._formats.storage import decode
from probkern.bayesnet._node import Node

_INTEGER = re.compile(r"[0-9]{1,18}")


def parse(data: bytes) -> list[Node]:
    words = _Words(decode(data))
    line, (kind,) = words.line, words.take(1, "BAYES")
    if kind.upper() != "BAYES":
        raise ValueError(f"line {line}: expected BAYES, but found {kind[:40]!r}. Markov networks are not supported.")
    sizes = [words.integer("a number of states") for _ in range(words.integer("the number of variables"))]
    if sum(sizes) > words.remaining:  # each state needs an entry, which bounds the names that we make up
        raise ValueError(f"line {words.line}: the rest of the file is too short for {sum(sizes)} states.")
    variables = [Variable(str(i), _numerals(size)) for i, size in enumerate(sizes)]
    scopes = [_scope(words) for _ in range(words.integer("the number of tables"))]
    tables = []
    for *parents, name in scopes:
        line = words.line
        entries = words.take(words.integer(f"the size of the table of node {name!r}"), f"the table of node {name!r}")
        tables.append(Table(name, parents, listed(" ".join(entries)), line))
    return assemble(variables, tables)  # some solvers append evidence after the last table


def render(nodes: Sequence[Node]) -> Iterator[str]:
    for node, plain in zip(nodes, numbered(nodes), strict=True):
        if (node.name, node.states) != (plain.name, plain.states):
            raise ValueError(
                f"node {node.name!r}: UAI has no names, so variables and states would come back as '0', '1', ... "
                "Pass drop_names=True to accept that, or choose another format."
            )
    yield f"BAYES\n{len(nodes)}\n{' '.join(str(len(node.states)) for node in nodes)}\n{len(nodes)}"
    for node in nodes:
        yield " ".join((str(len(node.parents) + 1), *node.parents, node.name))
    for node in nodes:
        yield f"\n{node.cpt.size}"
        yield from render_rows(node.cpt)


def numbered(nodes: Sequence[Node]) -> list[Node]:
    """The nodes, with their positions for names."""
    names = {node.name: str(position) for position, node in enumerate(nodes)}
    return [
        Node(names[node.name], _numerals(len(node.states)), tuple(names[parent] for parent in node.parents), node.cpt)
        for node in nodes
    ]


def _numerals(size: int) -> tuple[str, ...]:
    return tuple(map(str, range(size)))


def _scope(words: _Words) -> list[str]:
    line, size = words.line, words.integer("the number of variables in a table")
    if size == 0:
        raise ValueError(f"line {line}: a table needs at least one variable.")
    return [str(words.integer("the index of a variable")) for _ in range(size)]


class _Words:
    def __init__(self, text: str) -> None:
        lines = [line.partition("#")[0].split() for line in text.split("\n")]  # aGrUM writes comments
        self._words = list(chain.from_iterable(lines))
        self._line_ends = list(accumulate(map(len, lines)))
        self._position = 0

    @property
    def remaining(self) -> int:
        return len(self._words) - self._position

    @property
    def line(self) -> int:
        return min(bisect_right(self._line_ends, self._position) + 1, len(self._line_ends))

    def take(self, count: int, what: str) -> list[str]:
        if count > self.remaining:
            raise ValueError(f"line {self.line}: expected {what}, but the file ends too soon.")
        self._position += count
        return self._words[self._position - count : self._position]

    def integer(self, what: str) -> int:
        line, (word,) = self.line, self.take(1, what)
        if not _INTEGER.fullmatch(word):
            raise ValueError(f"line {line}: expected {what}, but found {word[:40]!r}.")
        return int(word)
