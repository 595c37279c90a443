import subprocess
import sys
from functools import cache
from pathlib import Path

import mpmath
import numpy as np
import pytest

from probkern._core._dispatch import exp_in_place, log_in_place

STATED_ULPS = 1.5


def applied(kernel, x):
    y = x.copy()
    kernel(y)
    return y


def arguments(name, dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    tiny = np.exp(rng.uniform(np.log(float(info.smallest_subnormal)), 0, 1500)) * rng.choice([-1, 1], 1500)
    if name == "exp":
        low, normal, high = np.log(np.array([info.smallest_subnormal, info.tiny, info.max], dtype=float))
        parts = [rng.uniform(low - 2, high - 1e-4, 6000), rng.uniform(low - 2, normal + 1, 1500), tiny]
        parts += [rng.uniform(-1, 1, 3000), np.arange(-64, 65) * np.log(2) / 64, [high - 1e-4]]
    else:
        unsigned = f"u{info.bits // 8}"
        last = np.array(info.max).view(unsigned)
        parts = [rng.integers(1, last, 6000, dtype=unsigned).view(dtype), rng.uniform(0.5, 2, 4000), 1 + tiny / 2]
        parts += [np.arange(1, 500, dtype=unsigned).view(dtype), [info.max, info.tiny, np.sqrt(0.5), np.sqrt(2)]]
    return np.concatenate(parts).astype(dtype)


@cache
def reference(name, dtype):
    with mpmath.workdps(40):
        x = arguments(name, dtype)
        return x, [getattr(mpmath, name)(float(value)) for value in x]


@pytest.mark.parametrize(("name", "kernel"), [("exp", exp_in_place), ("log", log_in_place)])
def test_error_is_within_the_stated_ulps_of_mpmath(isa, dtype, name, kernel):
    x, exact = reference(name, dtype)
    rounded = np.array([float(value) for value in exact]).astype(dtype)
    with np.errstate(over="ignore"):
        ulps = np.spacing(np.abs(rounded))
    errors = [abs(float(y) - value) / float(ulp) for y, value, ulp in zip(applied(kernel, x), exact, ulps, strict=True)]
    assert max(errors) <= STATED_ULPS


@pytest.mark.parametrize(("peer", "kernel"), [(np.exp, exp_in_place), (np.log, log_in_place)])
def test_edges_are_exact_in_any_lane(isa, dtype, peer, kernel):
    info = np.finfo(dtype)
    edges = [np.nan, np.inf, -np.inf, 0.0, -0.0, -info.max, -1e30, -800]
    edges += [info.max, 710, 1e30, info.smallest_subnormal] if peer is np.exp else [1, -1, -info.smallest_subnormal]
    for edge in edges:
        for position in range(19):
            x = np.full(19, 0 if peer is np.exp else 1, dtype)
            x[position] = edge
            with np.errstate(all="ignore"):
                np.testing.assert_array_equal(applied(kernel, x), peer(x))


def test_every_tail_length_stays_inside_its_array(isa, dtype):
    for n in range(1, 35):
        padded = np.full(n + 16, 0.5, dtype)
        exp_in_place(padded[:n])
        np.testing.assert_allclose(padded[:n], np.exp(0.5), rtol=2 * np.finfo(dtype).eps)
        assert (padded[n:] == 0.5).all()


def test_coefficients_are_those_that_the_script_writes(tmp_path):
    folder = Path(__file__).parents[2] / "ckernels/coefficients"
    subprocess.check_call([sys.executable, folder / "make.py", tmp_path])
    written, kept = ({path.name: path.read_text() for path in place.glob("*.h")} for place in (tmp_path, folder))
    assert written == kept
