"""Hands a trace to ArviZ."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from probkern._core.types import Array

if TYPE_CHECKING:
    from probkern.mcmc._trace import Trace


def to_arviz(trace: Trace) -> Any:
    try:
        import arviz
    except ImportError as error:
        raise ImportError("to_arviz needs ArviZ. Install it with: pip install 'probkern[arviz]'") from error

    posterior: dict[str, Array] = {}
    for name, columns in trace._variables().items():
        if name in ("chain", "draw"):
            raise ValueError(f"ArviZ keeps the name {name!r} for an axis. Give that coordinate another in trace.names.")
        are_codes = all(trace.names[column] in trace.states for column in columns.flat)
        posterior[name] = trace.draws[..., columns].astype(np.int64 if are_codes else np.float64)
    groups = {"posterior": posterior} | ({"sample_stats": trace.stats} if trace.stats else {})
    with warnings.catch_warnings():
        # ArviZ takes a short run for one whose axes were swapped.
        warnings.filterwarnings("ignore", "More chains|Found chain dimension to be longer", UserWarning)
        data = arviz.from_dict(groups)
    data["posterior"].attrs["inference_library"] = "probkern"
    for name in trace.states.keys() & posterior.keys():
        data["posterior"][name].attrs["states"] = list(map(str, trace.states[name]))
    return data
