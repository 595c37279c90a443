"""A kind of model as named fields, and the values that a field may take."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from probkern._core.arguments import Domain, integer_from

type Fields = dict[str, Any]


class Kind(NamedTuple):
    """The names of kinds and fields are the format's, and stay whatever becomes of the classes."""

    name: str
    cls: type
    fields_of: Callable[[Any], Fields]
    build: Callable[[Fields], Any]  # checks them, as they may come from anywhere

    def all_fields(self, model: Any) -> Fields:
        fields, state = self.fields_of(model), model.__getstate__() or {}
        if extra := [name for name in state if not name.startswith("_") and name not in fields]:
            raise ValueError(f"the attribute {extra[0]!r} is no part of a {self.name}. Move it to metadata.")
        return fields


def check_names(fields: Fields, known: Collection[str]) -> None:
    if unknown := [name for name in fields if name not in known]:
        raise ValueError(f"this release knows no field {unknown[0]!r} in it. A later one may.")


def checked(fields: Fields, **domains: Domain) -> list[Any]:
    """The values of just these fields, in this order."""
    check_names(fields, domains)
    for name, domain in domains.items():
        domain.check(name, fields[name])
    return [fields[name] for name in domains]


def floats(*ndims: int) -> Domain:
    """With no numbers of axes given, any will do."""
    return Domain(
        "a float64 array" + f" of {' or '.join(map(str, ndims))} axes" * bool(ndims),
        lambda x: isinstance(x, np.ndarray) and x.dtype == np.float64 and (x.ndim in ndims or not ndims),
    )


def list_of(domain: Domain) -> Domain:
    return Domain(
        f"a list, each member {domain.description}", lambda x: isinstance(x, list) and all(map(domain.contains, x))
    )


def dict_of(keys: Domain, values: Domain) -> Domain:
    return Domain(
        f"a dict from {keys.description} to {values.description}",
        lambda x: isinstance(x, Mapping) and all(keys.contains(k) and values.contains(v) for k, v in x.items()),
    )


def instance_of(description: str, *types: type) -> Domain:
    return Domain(description, lambda x: isinstance(x, types))


ANYTHING = Domain("anything", lambda _: True)  # for what a constructor checks
NONE = Domain("None", lambda x: x is None)
TEXT = instance_of("a string", str)
LIST = instance_of("a list", list)
DICT = instance_of("a dict", dict)
NUMBER = Domain(
    "a number", lambda x: isinstance(x, float | np.floating | np.integer) or (isinstance(x, int) and abs(x) < 2**63)
)
COUNT = Domain("a count", lambda x: NUMBER.contains(x) and integer_from(0).contains(x))
