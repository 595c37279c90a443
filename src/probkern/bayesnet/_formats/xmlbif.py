"""XMLBIF 0.3."""

import re
from collections.abc import Iterator, Sequence

from probkern.bayesnet._formats.declarations import Table, Variable, assemble, listed, refuse_names, unsupported
from probkern.bayesnet._formats.markup import DECLARATION, NOT_XML, Element, escaped, parse_tree
from probkern.bayesnet._formats.numerals import render_rows
from probkern.bayesnet._node import Node

_OUTER_SPACE = re.compile(r"\A\s|\s\Z")  # readers take it for indentation


def parse(data: bytes) -> list[Node]:
    network = parse_tree(data, "bif").one("network")
    return assemble([_variable(element) for element in network.all("variable")], map(_table, network.all("definition")))


def render(nodes: Sequence[Node]) -> Iterator[str]:
    refuse_names(nodes, NOT_XML, "XML cannot hold control characters")
    refuse_names(nodes, _OUTER_SPACE, "XMLBIF drops the spaces around a name")
    yield f'{DECLARATION}\n<BIF VERSION="0.3">\n<NETWORK>\n<NAME>unknown</NAME>'
    for node in nodes:
        yield f'<VARIABLE TYPE="nature">\n  <NAME>{escaped(node.name)}</NAME>'
        yield from (f"  <OUTCOME>{escaped(state)}</OUTCOME>" for state in node.states)
        yield "</VARIABLE>"
    for node in nodes:
        yield f"<DEFINITION>\n  <FOR>{escaped(node.name)}</FOR>"
        yield from (f"  <GIVEN>{escaped(parent)}</GIVEN>" for parent in node.parents)
        yield "  <TABLE>"
        yield from (f"    {row}" for row in render_rows(node.cpt))
        yield "  </TABLE>\n</DEFINITION>"
    yield "</NETWORK>\n</BIF>"


def _variable(element: Element) -> Variable:
    name, kind = element.one("name").text, element.attributes.get("type", "nature")
    if kind.lower() != "nature":
        raise unsupported(name, kind, element.line)
    return Variable(name, [outcome.text for outcome in element.all("outcome")], element.line)


def _table(element: Element) -> Table:
    parents = [given.text for given in element.all("given")]
    return Table(element.one("for").text, parents, listed(element.one("table").text), element.line)
