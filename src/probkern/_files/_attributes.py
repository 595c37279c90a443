"""How each attribute of an estimator stands in a file."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from probkern._core.arguments import BOOLEAN, NON_NEGATIVE, Domain, one_of
from probkern._core.intake import checked_floats
from probkern._files._fields import ANYTHING, COUNT, DICT, LIST, NUMBER, TEXT, Fields, checked, floats, list_of
from probkern.hmm._estimator import ConvergenceMonitor
from probkern.mixture._categories import Categories
from probkern.regression._solving import Uncertainty
from probkern.regression._summary import Summary


def _same(value: Any) -> Any:
    return value


class Held(NamedTuple):
    """A field that the model holds under another name, or in another form."""

    attribute: str
    domain: Domain
    simplify: Callable[[Any], Any] = _same
    restore: Callable[[Any], Any] = _same


def _summary_fields(summary: Summary) -> Fields:
    return dict(zip(("weight", "n_rows", "centre", "triangle", "itemsize"), summary, strict=True))


def _summary_from(fields: Fields) -> Summary:
    weight = Domain("a number between 0 and 1e300", lambda x: NUMBER.contains(x) and 0 < float(x) < 1e300)
    itemsize = Domain("4 or 8", lambda x: COUNT.contains(x) and x in (4, 8))
    summary = Summary(
        *checked(fields, weight=weight, n_rows=COUNT, centre=floats(1), triangle=floats(2), itemsize=itemsize)
    )
    width = 1 + len(checked_floats(summary.centre, "centre", (None,)))
    height = min(width, max(len(summary.triangle), summary.n_rows + 1))
    checked_floats(summary.triangle, "triangle", (height, width))
    return summary


def _uncertainty_fields(uncertainty: Uncertainty) -> Fields:
    return dict(zip(("centre", "centre_error", "root"), uncertainty, strict=True))


def _uncertainty_from(fields: Fields) -> Uncertainty:
    centre, error, root = checked(fields, centre=floats(1), centre_error=NON_NEGATIVE, root=floats(2))
    if len(root) != len(centre):
        raise ValueError(f"root has shape {root.shape}, but centre has shape {centre.shape}.")
    return Uncertainty(centre, np.float64(error), root)  # whose square overflows to infinity, not to an error


def _monitor_fields(monitor: ConvergenceMonitor) -> Fields:
    settings = {name: getattr(monitor, name) for name in ("tol", "n_iter", "verbose", "converged")}
    return settings | {"history": list(monitor.history)}


def _monitor_from(fields: Fields) -> ConvergenceMonitor:
    tol, n_iter, verbose, history, converged = checked(
        fields, tol=NUMBER | TEXT, n_iter=COUNT, verbose=ANYTHING, history=list_of(NUMBER), converged=BOOLEAN
    )
    return ConvergenceMonitor(tol, n_iter, verbose, deque(history), converged)


def _categories_fields(categories: Categories) -> Fields:
    return {
        "names": [each.name for each in categories.columns],
        "labels": [list(each.states) for each in categories.columns],
    }


def _categories_from(fields: Fields) -> Categories:
    names, labels = checked(fields, names=list_of(TEXT), labels=list_of(LIST))
    if not 0 < len(names) == len(labels):
        raise ValueError(f"there are {len(names)} names for {len(labels)} columns of categories.")
    return Categories([np.fromiter(each, object) for each in labels], names)


FEATURE_NAMES = Held("feature_names_in_", list_of(TEXT), list, lambda names: np.array(names, dtype=object))
SUMMARY = Held("_summary", DICT, _summary_fields, _summary_from)
UNCERTAINTY = Held("_uncertainty", DICT, _uncertainty_fields, _uncertainty_from)
MONITOR = Held("monitor_", DICT, _monitor_fields, _monitor_from)
CATEGORIES = Held("_categories", DICT, _categories_fields, _categories_from)
# The name of a library to import, so it must never be free.
OUTPUT = Held(
    "_sklearn_output_config",
    one_of("default", "pandas", "polars"),
    lambda config: config["transform"],
    lambda library: {"transform": library},
)
