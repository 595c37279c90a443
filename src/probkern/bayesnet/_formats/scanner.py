"""What BIF and NET share: words, quoted strings and comments."""

import re

from probkern.bayesnet._formats.numerals import words_of
from probkern.bayesnet._formats.storage import decode

UNQUOTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_ESCAPE = re.compile(r'\\(["\\])')
_SPACE = re.compile(r"\s*+")
_WORD = re.compile(r"[^\s,;|(){}]++")


def quoted(name: object) -> str:
    return '"' + str(name).replace("\\", "\\\\").replace('"', '\\"') + '"'


class Scanner:
    """A cursor over a file.

    Comments are blanked and each string is swapped for its number, as in "7", with the line breaks kept. Any
    punctuation that remains is syntax, so one search finds the end of a table.
    """

    def __init__(self, data: bytes, comment: str) -> None:
        self._strings: dict[str, str] = {}
        self._text = re.sub(f'{_STRING}|"|{comment}', self._set_aside, decode(data), flags=re.DOTALL)
        self._position = self._counted = 0
        self._line = 1
        self._advance(0)

    @property
    def done(self) -> bool:
        return self._position == len(self._text)

    @property
    def line(self) -> int:
        self._line += self._text.count("\n", self._counted, self._position)
        self._counted = self._position
        return self._line

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self._text, self._position)
        if found:
            self._advance(found.end())
        return found

    def accept(self, symbol: str) -> bool:
        found = self._text.startswith(symbol, self._position)
        if found:
            self._advance(self._position + len(symbol))
        return found

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            raise self.unexpected(repr(symbol))

    def take(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        found = self.match(pattern)
        if not found:
            raise self.unexpected(what)
        return found

    def name(self) -> str:
        word = self.take(_WORD, "a name")[0]
        return self._strings.get(word, word)

    def names(self) -> list[str]:
        """The names from here to the next bracket, bar or semicolon."""
        names = []
        while found := self.match(_WORD):
            names.append(self._strings.get(found[0], found[0]))
            self.accept(",")
        return names

    def names_in(self, text: str) -> list[str]:
        words = words_of(text)
        return [self._strings.get(word, word) for word in words] if '"' in text else words

    def unexpected(self, what: str) -> ValueError:
        word = _WORD.match(self._text, self._position)
        token = self._strings.get(word[0], word[0]) if word else self._text[self._position : self._position + 1]
        found = "the end of the file" if self.done else repr(token[:40])
        return ValueError(f"line {self.line}: expected {what}, but found {found}.")

    def _advance(self, position: int) -> None:
        space = _SPACE.match(self._text, position)
        self._position = space.end() if space else position

    def _set_aside(self, found: re.Match[str]) -> str:
        text, key = found[0], ""
        if text in ('"', "/*"):  # stopping at the first keeps the search for an end from being repeated
            line = found.string.count("\n", 0, found.start()) + 1
            raise ValueError(f"line {line}: {text} is never closed.")
        if text.startswith('"'):
            key = f'"{len(self._strings)}"'
            self._strings[key] = _ESCAPE.sub(r"\1", text[1:-1])
        return f" {key} " + "\n" * text.count("\n")
