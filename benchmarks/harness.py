"""A case is one piece of work, with a contender for each library that can do it."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pytest

import probkern

OURS = "probkern"
FLOOR = "x * 2"  # not a peer: the time to read and write an array
DTYPES = ("float64", "float32")
ONLY_OURS = bool(os.environ.get("PROBKERN_BENCH_ONLY_OURS"))
SECONDS = 0.15


@dataclass(frozen=True)
class Case:
    """`contenders[name](*inputs())` does the set-up, and returns the call to time."""

    work: str  # cases of the same work share a geometric mean
    size: str
    dtype: str
    inputs: Callable[[], tuple]
    contenders: dict[str, Callable]
    repeats: int | dict[str, int] = 1  # units of work in a call, such as EM iterations; it may differ by contender
    check: bool = True  # off where results may differ, as random draws do
    known_errors: dict[str, float] = field(default_factory=dict)  # of peers that are less accurate than rounding


def each_contender(cases):
    pairs = [(case, name) for case in cases for name in case.contenders if name == OURS or not ONLY_OURS]
    ids = [f"{case.work}-{case.size}-{case.dtype}-{name}".replace(" ", "_") for case, name in pairs]
    return pytest.mark.parametrize(("case", "contender"), pairs, ids=ids)


_current = {}


def measure(benchmark, case, contender):
    """Check the contender's result against ours, then time it."""
    if _current.get("case") is not case:
        inputs = case.inputs()
        _current.update(case=case, inputs=inputs, expected=case.contenders[OURS](*inputs)())
    call = case.contenders[contender](*_current["inputs"])
    started = time.perf_counter()
    result = call()
    is_slow = time.perf_counter() - started > (2 if contender in (OURS, "JAX", "numba-stats") else 0.3)  # some compile
    if case.check and contender != FLOOR:
        tolerance = case.known_errors.get(contender, 1e-8 if case.dtype == "float64" else 2e-3)
        assert_agree(np.asarray(result), np.asarray(_current["expected"]), tolerance)
    del result

    if probkern.get_num_threads() > 1:
        time.sleep(0.12)  # until the last library's threads have stopped spinning
    started = time.perf_counter()
    if not is_slow:
        call()
    once = np.inf if is_slow else time.perf_counter() - started
    iterations = 100 if once < 1e-4 else 1
    repeats = case.repeats[contender] if isinstance(case.repeats, dict) else case.repeats
    benchmark.extra_info.update(work=case.work, size=case.size, dtype=case.dtype, contender=contender, repeats=repeats)
    benchmark.pedantic(
        call, rounds=int(np.clip(SECONDS / once / iterations, 1 if once > 0.3 else 3, 200)), iterations=iterations
    )


def assert_agree(result, expected, tolerance):
    """Up to rounding, and to the rare ties that rounding breaks differently."""
    assert result.shape == expected.shape
    assert np.isclose(result, expected, rtol=tolerance, atol=tolerance).mean() > 0.999


@cache
def jax():
    module = pytest.importorskip("jax")
    module.config.update("jax_enable_x64", True)
    return module


def jitted(function, *arrays):
    """Compiled, with its arguments already on the device."""
    compiled, arguments = jax().jit(function), [jax().numpy.asarray(array) for array in arrays]
    return lambda: compiled(*arguments).block_until_ready()


def torch():
    return pytest.importorskip("torch")


def random_covariances(rng, k, d):
    roots = rng.normal(size=(k, d, d))
    return roots @ roots.mT / d + 0.5 * np.eye(d)
