"""Compares a caller's gradient with finite differences."""

import math

import numpy as np

from probkern._core.types import Array, Floats
from probkern.mcmc._setting import Setting

MOST_PROBES = 32  # with more coordinates, each probe moves several
STEPS = (1e-4, 1e-2, 1e-6, 1e-1, 1e-8)  # in scales; the long ones are for targets that work in float32
TOLERANCE = 0.01


def _rounding(*values: float) -> float:
    """A few units in the last place, of float32 if the values fit it."""
    is_single = all((math.frexp(value)[0] * 2**24).is_integer() for value in values)
    return 4 * max(map(abs, values)) * 2.0 ** (-23 if is_single else -52)


def check_gradient(setting: Setting, point: Floats, scales: Floats) -> None:
    log_density, gradient = setting.evaluate(point)

    def contradiction(coordinates: Array) -> float | None:
        """The slope along these coordinates, if no step bears out the gradient. A kink may lie on either side."""
        direction, found = np.zeros_like(point), None
        direction[coordinates] = scales[coordinates]
        claimed = float(gradient @ direction)
        jitter = float(np.abs(gradient[coordinates]) @ np.spacing(np.abs(point[coordinates])))
        for step in STEPS:
            after, before = (setting.evaluate(point + side * step * direction)[0] for side in (1, -1))
            ahead, behind = (after - log_density) / step, (log_density - before) / step
            if not math.isfinite(ahead - behind):
                continue
            slack = TOLERANCE * abs(claimed) + 1e-6
            is_between = step <= STEPS[0] and min(ahead, behind) <= claimed <= max(ahead, behind)
            if is_between or min(abs(slope - claimed) for slope in (ahead, behind, (ahead + behind) / 2)) <= slack:
                return None
            # What rounding or curvature can explain is no evidence either way.
            noise = (_rounding(before, log_density, after) + jitter) / step
            if found is None and not min(ahead, behind) - noise <= claimed <= max(ahead, behind) + noise:
                found = (ahead + behind) / 2
        return found

    for group in np.array_split(np.arange(len(point)), min(len(point), MOST_PROBES)):
        if len(group) > 1 and contradiction(group) is None:
            continue
        for j in group:
            if (slope := contradiction(j[None])) is not None:
                where = "" if setting.target is setting.inner else " (both on the unbounded scale)"
                raise ValueError(
                    f"The gradient disagrees with the log density in coordinate {j} ({setting.names[j]}): it is "
                    f"{gradient[j]:.6g}, but finite differences give {slope / scales[j]:.6g}{where}. "
                    "Fix it, or pass check_gradient=False if the log density is too noisy for that test."
                )
