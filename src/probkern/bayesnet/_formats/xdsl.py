"""XDSL, the format of GeNIe and SMILE."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from probkern._core.types import Floats
from probkern.bayesnet._formats.declarations import (
    Entries,
    Family,
    Table,
    Variable,
    assemble,
    listed,
    refuse_names,
    shape_of,
    unsupported,
)
from probkern.bayesnet._formats.markup import DECLARATION, NOT_XML, Element, escaped, parse_tree
from probkern.bayesnet._formats.numerals import render_rows
from probkern.bayesnet._graph import topological_order
from probkern.bayesnet._node import Node

_SPACE = re.compile(r"\s")
_POSITION = "probkern_position"  # XDSL puts parents first, so a user property keeps the network's own order


def parse(data: bytes) -> list[Node]:
    root = parse_tree(data, "smile")
    for dynamic in root.all("dynamic"):
        raise ValueError(f"line {dynamic.line}: dynamic networks are not supported. Unroll the network first.")
    variables, tables = [], []
    for element in sorted(root.one("nodes").children, key=_position):
        name = element.attributes.get("id", "")
        entries: Entries
        if element.tag == "cpt":
            entries = listed(element.one("probabilities").text)
        elif element.tag == "deterministic":
            entries = partial(_certain, element.one("resultingstates").text.split())
        else:
            raise unsupported(name, element.tag, element.line)
        parents = [parent for child in element.all("parents") for parent in child.text.split()]
        states = [state.attributes.get("id", "") for state in element.all("state")]
        variables.append(Variable(name, states, element.line))
        tables.append(Table(name, parents, entries, element.line))
    return assemble(variables, tables)


def render(nodes: Sequence[Node]) -> Iterator[str]:
    refuse_names(nodes, NOT_XML, "XML cannot hold control characters")
    refuse_names(nodes, _SPACE, "XDSL separates the names of variables with spaces", states=False)
    positions = {node.name: position for position, node in enumerate(nodes)}
    yield f'{DECLARATION}\n<smile version="1.0" id="unknown">\n  <nodes>'
    for name in topological_order({node.name: node.parents for node in nodes}):
        node = nodes[positions[name]]
        yield f'    <cpt id="{escaped(name)}">'
        yield from (f'      <state id="{escaped(state)}" />' for state in node.states)
        if node.parents:
            yield f"      <parents>{escaped(' '.join(node.parents))}</parents>"
        yield f"      <probabilities>{' '.join(render_rows(node.cpt))}</probabilities>"
        yield f'      <property id="{_POSITION}">{positions[name]}</property>\n    </cpt>'
    yield '  </nodes>\n  <extensions>\n    <genie version="1.0" name="unknown">'  # aGrUM needs the display names
    for name in map(escaped, positions):
        yield f'      <node id="{name}"><name>{name}</name></node>'
    yield "    </genie>\n  </extensions>\n</smile>"


def _position(element: Element) -> float:
    for child in element.all("property"):
        if child.attributes.get("id") == _POSITION and child.text.isdecimal():
            return float(child.text)
    return math.inf


def _certain(outcomes: list[str], family: Family) -> Floats:
    """The table of a deterministic node, from its state in each row."""
    *parent_shape, n_states = shape_of(family)
    n_rows, codes = math.prod(parent_shape), family[-1].codes
    if len(outcomes) != n_rows:
        raise ValueError(f"it has {len(outcomes)} resulting states, but needs {n_rows}.")
    cpt = np.zeros((n_rows, n_states))
    try:
        cpt[np.arange(n_rows), [codes[outcome] for outcome in outcomes]] = 1
    except KeyError as error:
        raise ValueError(f"the result {error} is not one of its states.") from None
    return cpt
