"""Values as JSON. What JSON lacks is an object of one key, the tag, around a simpler value."""

import datetime
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from fractions import Fraction
from operator import index
from typing import Any, NamedTuple

import numpy as np

from probkern._core.frames import is_frame
from probkern._core.intake import real_array
from probkern._core.types import Array
from probkern._files import _json, _npy, _streams
from probkern._files._kinds import KINDS, kind_of

# What constructors raise for arguments of the wrong type, size or count.
REJECTIONS = (TypeError, LookupError, AttributeError, ArithmeticError, MemoryError)
MOST_IN_RANGES = 2**22  # of a whole file, as a range is the one value that is larger than its text


class Tag(NamedTuple):
    cls: type
    simple_type: type
    simplify: Callable[[Any], Any]
    restore: Callable[[Any], Any]


class Bin(NamedTuple):
    """Stands for a pandas.Interval, the label that pandas.cut gives."""

    left: Any
    right: Any
    closed: str


def _interval_from(parts: list[Any]) -> Any:
    try:
        from pandas import Interval
    except ImportError:
        raise ValueError("it needs pandas, which is not installed.") from None
    return Interval(*parts)


def _scalar_parts(scalar: np.generic) -> list[Any]:
    return [_npy.portable(scalar.dtype).str, (scalar.astype(np.int64) if scalar.dtype.kind in "mM" else scalar).item()]


def _scalar_from(parts: list[Any]) -> Any:
    text, value = parts
    if (dtype := _npy.parse_dtype(text)).kind in "SU" or not isinstance(value, int | float):
        raise ValueError(f"{parts} is no scalar.")
    return np.array(value, dtype)[()]


def _objects_from(parts: list[Any]) -> Array:
    shape, cells = parts
    _npy.check_shape(tuple(shape))
    return np.fromiter(cells, object).reshape(shape)


def _whole_microseconds(value: Any) -> Any:
    """pandas's subclasses are finer."""
    if getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0):
        raise ValueError(f"a file holds times to the microsecond, so not {value!r}.")
    return value


def _span_parts(span: datetime.timedelta) -> list[int]:
    return [_whole_microseconds(span).days, span.seconds, span.microseconds]


def _clock_text(value: datetime.datetime | datetime.time) -> str:
    if not isinstance(value.tzinfo, datetime.timezone | None):
        raise ValueError(f"a file holds no time zone but a fixed offset from UTC, so not {value!r}.")
    return str(_whole_microseconds(value).isoformat())


def _sorted(members: set[Any]) -> list[Any]:
    """So that a file does not depend on the hashes of strings."""
    return sorted(members, key=repr)


# The first whose type fits is taken.
TAGS = {
    "numpy_str": Tag(np.str_, str, str, np.str_),
    "numpy_bytes": Tag(np.bytes_, str, bytes.hex, lambda text: np.bytes_(bytes.fromhex(text))),
    "scalar": Tag(np.generic, list, _scalar_parts, _scalar_from),
    "float": Tag(float, str, repr, float),
    "bytes": Tag(bytes, str, bytes.hex, bytes.fromhex),
    "interval": Tag(Bin, list, list, _interval_from),
    "tuple": Tag(tuple, list, list, tuple),
    "set": Tag(set, list, _sorted, set),
    "frozenset": Tag(frozenset, list, _sorted, frozenset),
    "range": Tag(range, list, lambda x: [x.start, x.stop, x.step], lambda parts: range(*parts)),
    "slice": Tag(slice, list, lambda x: [x.start, x.stop, x.step], lambda parts: slice(*parts)),
    "pairs": Tag(Mapping, list, lambda x: list(map(list, x.items())), dict),
    "objects": Tag(np.ndarray, list, lambda x: [list(x.shape), list(x.flat)], _objects_from),
    "decimal": Tag(Decimal, str, str, Decimal),
    "fraction": Tag(Fraction, list, lambda x: list(x.as_integer_ratio()), lambda parts: Fraction(*map(index, parts))),
    "datetime": Tag(datetime.datetime, str, _clock_text, datetime.datetime.fromisoformat),
    "date": Tag(datetime.date, str, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": Tag(datetime.time, str, _clock_text, datetime.time.fromisoformat),
    "timedelta": Tag(datetime.timedelta, list, _span_parts, lambda x: datetime.timedelta(*x)),
    "SeedSequence": Tag(np.random.SeedSequence, dict, _streams.seed_fields, _streams.seed_from),
    "BitGenerator": Tag(np.random.BitGenerator, dict, _streams.bits_fields, _streams.bits_from),
    "Generator": Tag(
        np.random.Generator,
        dict,
        lambda x: _streams.bits_fields(x.bit_generator),
        lambda fields: np.random.Generator(_streams.bits_from(fields)),
    ),
    "RandomState": Tag(np.random.RandomState, dict, lambda x: x.get_state(legacy=False), _streams.legacy_from),
}


class Encoder:
    """Sets the arrays aside in `members`."""

    def __init__(self) -> None:
        self.members: dict[str, bytes] = {}

    def encode(self, value: Any, name: str, depth: int = 0) -> Any:
        """`name` says where the value is, for messages."""
        if depth > _json.MOST_DEPTH:
            raise ValueError(_json.TOO_DEEP)
        value = _unwrapped(value, name)
        if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
            return value
        if isinstance(value, list):
            return [self.encode(each, name, depth + 1) for each in value]
        if isinstance(value, Mapping) and all(type(key) is str for key in value):
            return {"dict": self._each(value, name, depth)}
        if isinstance(value, np.ndarray) and value.dtype != object:
            with _about(name):
                self.members[member := f"{len(self.members)}.npy"] = _npy.render(value)
            return {"array": member}
        if value is np.random:
            return {"global_stream": None}
        if kind := kind_of(value):
            with _about(name):
                fields = kind.all_fields(value)
            return {"model": {"kind": kind.name, "fields": self._each(fields, name, depth)}}
        for label, tag in TAGS.items():
            if isinstance(value, tag.cls):
                with _about(name):
                    simple = tag.simplify(value)
                return {label: self.encode(simple, name, depth + 1)}
        raise ValueError(f"{name} has {value!r}, which a model file cannot hold. {_remedy(value)}")

    def _each(self, fields: Mapping[str, Any], name: str, depth: int) -> dict[str, Any]:
        return {key: self.encode(value, f"{name}.{key}", depth + 1) for key, value in fields.items()}


class Decoder:
    """Takes each array out of `members`, so that a small file cannot ask for many copies of one."""

    def __init__(self, members: dict[str, bytes]) -> None:
        self.members, self.n_in_ranges = members, 0

    def decode(self, node: Any) -> Any:
        match node:
            case list():
                return [self.decode(each) for each in node]
            case None | bool() | int() | float() | str():
                return node
            case {"array": str(member), **others} if not others:
                if member not in self.members:
                    raise ValueError(f"the array {member!r} is absent, or is used twice.")
                return _npy.parse(self.members.pop(member))
            case {"dict": dict(fields), **others} if not others:
                return self._each(fields)
            case {"global_stream": None, **others} if not others:
                return np.random
            case {"model": {"kind": str(name), "fields": dict(fields)}, **others} if not others:
                if name not in KINDS:
                    raise ValueError(f"this release knows no kind of model {name!r}. A later one may.")
                fields = self._each(fields)
                with _about(f"the {name} is not valid"):
                    return KINDS[name].build(fields)
            case dict() if len(node) == 1 and (label := next(iter(node))) in TAGS:
                if type(simple := self.decode(node[label])) is TAGS[label].simple_type:
                    with _about(f"a value of type {label} cannot be built"):
                        return self._counted(TAGS[label].restore(simple))
        raise ValueError(f"this is no value of a model file: {node}")

    def _each(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {key: self.decode(node) for key, node in fields.items()}

    def _counted(self, value: Any) -> Any:
        self.n_in_ranges += len(value) if isinstance(value, range) else 0
        if self.n_in_ranges > MOST_IN_RANGES:
            raise ValueError(f"the ranges are together longer than the limit of {MOST_IN_RANGES:,}.")
        return value


def _unwrapped(value: Any, name: str) -> Any:
    """Without other libraries' types. Frames, series and masked arrays become the arrays that a model reads in them."""
    if (pandas := sys.modules.get("pandas")) and isinstance(value, pandas.Interval):
        return Bin(value.left, value.right, value.closed)
    if isinstance(value, np.generic) or not hasattr(type(value), "__array__"):
        return value
    return real_array(value, name) if is_frame(value) or isinstance(value, np.ma.MaskedArray) else np.asarray(value)


def _remedy(value: Any) -> str:
    if type(value).__module__.startswith("scipy.stats"):
        return "Use probkern's own distribution, which probkern.convert gives."
    if callable(value):
        return "A file holds no code: replace it, as with set_params, or use pickle."
    return "Use a string or a number in its place, or use pickle."


@contextmanager
def _about(subject: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, *REJECTIONS) as error:
        reason = f"it lacks {error}." if isinstance(error, KeyError) else str(error) or type(error).__name__
        raise ValueError(f"{subject}: {reason}") from None
