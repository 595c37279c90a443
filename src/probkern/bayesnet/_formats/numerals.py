"""Tables of numbers to and from text, a whole table at a time."""

import re
from contextlib import suppress

import numpy as np

from probkern._core.types import Floats

_NUMBER = re.compile(r"[+-]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][+-]?+\d++)?+")


def words_of(text: str) -> list[str]:
    return text.replace(",", " ").split()


def parse_numbers(words: list[str]) -> Floats:
    if "_" not in "".join(words):  # float() would take 1_0 for ten
        with suppress(ValueError):
            return np.fromiter(map(float, words), np.float64, len(words))
    culprit = next(word for word in words if not _NUMBER.fullmatch(word))
    raise ValueError(f"{culprit[:40]!r} in its table is not a number.")


def render_rows(cpt: Floats, separator: str = " ") -> list[str]:
    """One string for each state of the parents, last parent fastest, in digits that read back to the same bits."""
    return [separator.join(map(repr, row)) for row in cpt.reshape(-1, cpt.shape[-1]).tolist()]
