"""The values that an estimator's arguments may take, declared as data."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class Domain(NamedTuple):
    description: str
    contains: Callable[[Any], bool]

    def __or__(self, other: Domain) -> Domain:
        return Domain(f"{self.description} or {other.description}", lambda x: self.contains(x) or other.contains(x))

    def check(self, name: str, value: object) -> None:
        if not self.contains(value):
            raise ValueError(f"{name} must be {self.description}, not {value!r}.")


def is_integer(x: object) -> bool:
    return isinstance(x, (int, Integral))  # an abstract class alone is slow to ask


def is_real(x: object) -> bool:
    return isinstance(x, (float, int, Real))


def integer_from(least: int) -> Domain:
    return Domain(f"an integer of at least {least}", lambda x: is_integer(x) and int(x) >= least)


def integer_between(least: int, most: int) -> Domain:
    return Domain(f"an integer from {least} to {most:,}", lambda x: is_integer(x) and least <= int(x) <= most)


def one_of(*options: str) -> Domain:
    return Domain(" or ".join(map(repr, options)), lambda x: isinstance(x, str) and x in options)


AUTO = one_of("auto")
BOOLEAN = Domain("True or False", lambda x: isinstance(x, (bool, np.bool_)))
NON_NEGATIVE = Domain("a finite number of at least 0", lambda x: is_real(x) and 0 <= float(x) < math.inf)
POSITIVE = Domain("a finite number above 0", lambda x: is_real(x) and 0 < float(x) < math.inf)
N_INIT = AUTO | integer_between(1, 10**6)
NAN_POLICY = one_of("raise", "propagate")
ON_UNKNOWN = one_of("raise", "missing")
