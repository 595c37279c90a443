"""The evidence of a single query."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from probkern._core.intake import checked_floats
from probkern._core.labels import MISSING, Labels, in_state_order
from probkern._core.types import Array, Floats
from probkern.bayesnet._circuit import Pattern, Scope
from probkern.bayesnet._model import Model


class ImpossibleEvidenceError(ValueError):
    """The evidence has probability zero, so there is no posterior."""


def unknown_variable(name: object, names: list[str]) -> ValueError:
    close = difflib.get_close_matches(str(name), names, 1)
    return ValueError(f"{name!r} is not a variable of the network." + (f" Did you mean {close[0]!r}?" if close else ""))


def by_variable(values: Mapping[str, Any], name: str) -> Iterable[tuple[str, Any]]:
    if not hasattr(values, "items"):
        raise TypeError(f"{name} must be a dict such as {{variable: state}}, not {type(values).__name__}.")
    return values.items()


def numbers_of(model: Model, names: Any) -> tuple[int, ...]:
    """Of one name, or of several different ones."""
    listed = [names] if isinstance(names, str) else list(names)
    try:
        numbers = tuple([model.index[name] for name in listed])
    except KeyError as error:
        raise unknown_variable(error.args[0], model.names) from None
    if len(set(numbers)) < len(numbers):
        raise ValueError(f"A variable is named twice in {listed}.")
    return numbers


class Observations(NamedTuple):
    hard: dict[int, int]
    soft: dict[int, Floats]  # likelihoods, of which the largest is 1 unless the least would underflow

    @classmethod
    def of(cls, model: Model, evidence: Mapping[str, Any] | None) -> Observations:
        """Each value is a state; None for unobserved; or likelihoods, as a sequence or as a dict by state."""
        found = cls({}, {})
        for name, value in () if evidence is None else by_variable(evidence, "evidence"):
            v = model.index.get(name)
            if v is None:
                raise unknown_variable(name, model.names)
            labels = model.labels[v]
            if type(value) is str and value in labels.exact:
                found.hard[v] = labels.exact[value]
            elif isinstance(value, Mapping | list | tuple) or np.ndim(value):
                found.soft[v] = _likelihoods(labels, value)
            elif labels.code(value) != MISSING or labels.null_like:
                found.hard[v] = labels.required_code(value)
        return found

    def pattern(self, asked: tuple[int, ...] = ()) -> Pattern:
        """An observed variable that is asked for keeps its axis."""
        observed = Scope(self.hard)
        partial = observed.intersection(asked)
        return Pattern(observed - partial, partial, Scope(self.soft))

    def codes(self) -> Array:
        return np.array([self.hard[v] for v in sorted(self.hard)], dtype=np.int32)[:, None]

    def likelihoods(self) -> Floats | None:
        return np.concatenate([self.soft[v] for v in sorted(self.soft)]) if self.soft else None

    def impossible(self, model: Model) -> ImpossibleEvidenceError:
        stated = [f"{model.names[v]}={model.labels[v].states[code]!r}" for v, code in self.hard.items()]
        stated += [f"the likelihoods of {model.names[v]}" for v in self.soft]
        shown = ", ".join(stated[:20]) + ", ..." * (len(stated) > 20)
        return ImpossibleEvidenceError(f"The evidence is impossible under this network: {shown}.")


def _likelihoods(labels: Labels, value: Any) -> Floats:
    if isinstance(value, Mapping):
        by_code = {labels.required_code(state): likelihood for state, likelihood in value.items()}
        value = [by_code.get(code, 0) for code in range(len(labels.states))]
    value = in_state_order(value, [labels])
    likelihoods = checked_floats(value, f"The likelihoods of {labels.name!r}", (len(labels.states),))
    if likelihoods.min() < 0 or likelihoods.max() == 0:
        raise ValueError(f"The likelihoods of {labels.name!r} must not be negative or all zero, but are {likelihoods}.")
    scaled = likelihoods / float(likelihoods.max())
    return scaled if scaled[likelihoods > 0].min() > 1e-300 else likelihoods
