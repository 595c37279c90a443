"""Sequences of labels in any of their forms, as codes laid end to end."""

from collections.abc import Iterable, Mapping, Set, Sized
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._cells import labels_in_use, translate
from probkern._core.arguments import BOOLEAN, ON_UNKNOWN
from probkern._core.columns import factorized, sliceable
from probkern._core.frames import is_frame
from probkern._core.intake import borders_of
from probkern._core.labels import MISSING, UNKNOWN, Labels
from probkern._core.types import Array
from probkern.markov._pairs import are_codes
from probkern.markov._parameters import labels_of

STEPS_PER_SLAB = 1 << 20
MOST_STATES_FOUND = 4096


class Equal(NamedTuple):
    """The lengths of a matrix's rows."""

    n_sequences: int
    length: int


class Sequences(NamedTuple):
    codes: Array  # int32 or int64, and MISSING in a gap
    cuts: Array | Equal  # the borders, unless they are evenly spaced
    labels: Labels
    has_gaps: bool
    is_single: bool  # given as one sequence, not as a batch

    @property
    def borders(self) -> Array:
        """Sequence i is codes[borders[i]:borders[i + 1]]."""
        return _borders(self.cuts)


def _borders(cuts: Array | Equal) -> Array:
    return np.arange(cuts.n_sequences + 1) * cuts.length if isinstance(cuts, Equal) else cuts


def read_sequences(
    sequences: Any, lengths: ArrayLike | None, labels: Labels | None, split: bool, on_unknown: str
) -> Sequences:
    """Without `labels`, the states are those that occur, in sorted order."""
    BOOLEAN.check("split", split)
    ON_UNKNOWN.check("on_unknown", on_unknown)
    column, own_lengths = _end_to_end(sequences, split, lengths is not None)
    if lengths is not None and own_lengths is not None:
        raise ValueError("lengths cuts up one long sequence, but sequences already holds several. Leave lengths out.")
    lengths = own_lengths if lengths is None else lengths
    cuts = Equal(1, len(column)) if lengths is None else lengths
    if not isinstance(cuts, Equal):
        cuts = borders_of(cuts, len(column), "sequences", "labels")
    if labels is not None and labels.are_their_codes and type(column) is np.ndarray and column.dtype.kind in "iu":
        packed = np.ascontiguousarray(column, np.int32 if column.dtype.char in "bBhHi" else np.int64)
        if are_codes(packed, len(labels.states)):
            return Sequences(packed, cuts, labels, False, lengths is None)

    starts = range(0, len(column), STEPS_PER_SLAB)
    slabs: Iterable[tuple[Array, list[Any]]] = (_factorized(column[i : i + STEPS_PER_SLAB]) for i in starts)
    if labels is None:
        labels, slabs = _find_states(slabs)
    codes, has_gaps = np.empty(len(column), dtype=np.int32), False
    for start, (raw, names) in zip(starts, slabs, strict=True):
        meanings = np.array([*map(labels.code, names), MISSING], dtype=np.int32)
        if on_unknown == "missing":
            meanings[meanings == UNKNOWN] = MISSING
        out = codes[start : start + STEPS_PER_SLAB]
        if (least := translate(raw, meanings, out)) < MISSING:
            at = int(np.argmax(out < MISSING))
            raise _stranger(labels, names[raw[at]], start + at, _borders(cuts))
        has_gaps |= least == MISSING
    return Sequences(codes, cuts, labels, has_gaps, lengths is None)


def _is_sequence(value: object) -> bool:
    is_ordered = isinstance(value, Sized) and not isinstance(value, str | bytes | Mapping | Set)
    return is_ordered and getattr(value, "ndim", 1) > 0


def _as_list(sequence: Any) -> Any:
    method = next((name for name in ("to_pylist", "to_list", "tolist") if hasattr(sequence, name)), None)
    return sequence if method is None else getattr(sequence, method)()


def _end_to_end(sequences: Any, split: bool, has_lengths: bool) -> tuple[Any, ArrayLike | None]:
    """One column or string, and the lengths of its parts if it came in parts."""
    if isinstance(sequences, (str, bytes)):
        return _text(sequences), None
    if type(sequences) is np.ndarray and sequences.dtype.kind in "iu" and not (split or has_lengths):
        if sequences.ndim == 1:
            return sequences, None
        if sequences.ndim == 2:
            return sequences.reshape(-1), Equal(*sequences.shape)
    if type(sequences) is list and sequences and type(sequences[0]) is list:
        return _joined(sequences, split)
    if is_frame(sequences) or not _is_sequence(sequences):
        raise TypeError(
            "sequences must be a list, array, string or column of labels, or a list of those, "
            f"not {type(sequences).__name__}. Select one column of a frame, and pass an iterator to list()."
        )
    if isinstance(sequences, np.ndarray) and sequences.ndim > 1:
        if sequences.ndim > 2:
            raise ValueError(f"sequences must have shape (n_steps,) or (n_sequences, n_steps), not {sequences.shape}.")
        is_column = has_lengths and sequences.shape[1] == 1
        flat = sliceable("sequences", sequences.reshape(-1))
        return flat, None if is_column else Equal(*sequences.shape)
    column = sliceable("sequences", sequences)
    if not split and not any(map(_is_sequence, _as_list(column[:1]))):
        return column, None
    return _joined(_as_list(column), split)


def _joined(parts: Any, split: bool) -> tuple[Any, ArrayLike]:
    """Parts of the usual types need no look at each."""
    kinds = set(map(type, parts))
    if kinds == {np.ndarray} and {(part.ndim, part.dtype) for part in parts} == {(1, parts[0].dtype)}:
        return np.concatenate(parts), list(map(len, parts))  # joining other dtypes would change labels
    if not kinds <= ({str} if split else {list, tuple}):
        parts = [_as_part(i, part, split) for i, part in enumerate(parts)]
    return "".join(parts) if split else list(chain.from_iterable(parts)), list(map(len, parts))


def _as_part(i: int, part: Any, split: bool) -> Any:
    if not (isinstance(part, str | bytes) if split else _is_sequence(part)):
        expected = "split=True needs strings" if split else "sequences[0] is a sequence, so all must be"
        raise ValueError(f"sequences[{i}] is {part!r:.60}, but {expected}.")
    return _text(part) if split else _as_list(part)


def _text(text: str | bytes) -> str:
    return text.decode("latin-1") if isinstance(text, bytes) else text


def _factorized(part: Any) -> tuple[Array, list[Any]]:
    if isinstance(part, str) and part.isascii():
        return np.frombuffer(part.encode(), dtype=np.uint8), list(map(chr, range(128)))
    try:
        return factorized(list(part) if isinstance(part, str) else part)
    except TypeError as error:
        raise TypeError(f"Each label in sequences must be a string, a number or a boolean: {error}") from None


def _find_states(slabs: Iterable[tuple[Array, list[Any]]]) -> tuple[Labels, list[tuple[Array, list[Any]]]]:
    """The states that occur, and the slabs that were used up to find them."""
    stateless, found, kept = Labels("", ()), set(), []
    for raw, names in slabs:
        for name in labels_in_use(raw, names):
            is_word = type(name) is str and name.isalnum()  # which is quicker to tell than what is missing
            if is_word or stateless.code(name) != MISSING:
                found.add(name)
            if len(found) > MOST_STATES_FOUND:
                raise ValueError(
                    f"sequences has more than {MOST_STATES_FOUND} distinct labels. Bin measurements first, "
                    "pass split=True if each string is a sequence, or list the labels in states."
                )
        kept.append((raw, names))
    if not found:
        raise ValueError("sequences holds no labels. Pass at least one, or pass states and a prior.")
    return labels_of(sorted(found, key=None if set(map(type, found)) in ({str}, {int}) else _numbers_first)), kept


def _numbers_first(label: Any) -> tuple[int, Any]:
    return (0, label) if isinstance(label, Real) else (1, str(label))


def _stranger(labels: Labels, label: object, position: int, borders: Array) -> ValueError:
    sequence = int(np.searchsorted(borders, position, side="right")) - 1
    remedy = " Pass on_unknown='missing' to skip such labels." * (labels.code(label) == UNKNOWN)
    if isinstance(label, str) and len(label) > 1 and set(label) <= set(labels.states):
        remedy = " Pass split=True if each string is a sequence."
    return ValueError(f"Step {position - borders[sequence]} of sequence {sequence}: {labels.complaint(label)}{remedy}")
