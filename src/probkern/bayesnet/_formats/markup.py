"""What XMLBIF and XDSL share: a tree that knows its line numbers and expands no entities."""

import re
from dataclasses import dataclass, field
from itertools import count
from typing import NoReturn
from xml.parsers import expat

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
MAX_DTD_ATTRIBUTES = 256  # expat visits each of them at every element

# A parser would normalise raw tabs and line breaks.
_ESCAPES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
)


def escaped(name: object) -> str:
    return str(name).translate(_ESCAPES)


@dataclass(slots=True)
class Element:
    """Tags and attribute names are in lower case, without their namespace prefix."""

    tag: str
    attributes: dict[str, str]
    line: int
    children: list[Element] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    def all(self, *tags: str) -> list[Element]:
        return [child for child in self.children if child.tag in tags]

    def one(self, *tags: str) -> Element:
        found = self.all(*tags)
        if len(found) != 1:
            label = f" {self.attributes['id']!r}" if "id" in self.attributes else ""
            raise ValueError(f"line {self.line}: <{self.tag}>{label} needs one <{tags[0]}>, but has {len(found)}.")
        return found[0]


def parse_tree(data: bytes, root_tag: str) -> Element:
    parser = expat.ParserCreate()
    document = Element("", {}, 1)
    path = [document]
    dtd_attributes = count(1)

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = Element(_local(tag), {_local(k): v for k, v in attributes.items()}, parser.CurrentLineNumber)
        path[-1].children.append(element)
        path.append(element)

    def refuse_entity(name: str, *details: object) -> NoReturn:
        raise ValueError(
            f"line {parser.CurrentLineNumber}: the entity {name!r} is not expanded. Write its text in its place."
        )

    def count_attribute(*details: object) -> None:
        if next(dtd_attributes) > MAX_DTD_ATTRIBUTES:
            raise ValueError(
                f"line {parser.CurrentLineNumber}: the DTD is past the limit of {MAX_DTD_ATTRIBUTES} attributes."
            )

    parser.buffer_text = True
    parser.specified_attributes = True  # a default from the DTD would be copied to every element
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: path.pop()
    parser.CharacterDataHandler = lambda text: path[-1].pieces.append(text)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    parser.AttlistDeclHandler = count_attribute
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        raise ValueError(f"line {error.lineno}: the XML is malformed: {expat.ErrorString(error.code)}.") from None
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"line 1: the declared encoding is unusable ({error}). Save the file as UTF-8.") from None
    (root,) = document.children
    if root.tag != root_tag:
        raise ValueError(f"line {root.line}: the root element is <{root.tag}>, not <{root_tag}>. Check the format.")
    return root


def _local(name: str) -> str:
    return name.rpartition(":")[2].lower()
