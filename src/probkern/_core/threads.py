"""The one owner of threads: our pool, and the hold on the BLAS's own."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from numbers import Integral
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

MAX_THREADS = 1024
NO_HOLD = nullcontext()

_n_threads: int | None = None
_pool: ThreadPoolExecutor | None = None
_blas_lock = threading.RLock()


def get_num_threads() -> int:
    """The most threads that one call uses, the caller's included."""
    global _n_threads
    if _n_threads is None:
        _n_threads = min(_default_count(), MAX_THREADS)
    return _n_threads


def set_num_threads(n: int) -> None:
    """Set the most threads that one call uses. Results do not depend on it."""
    global _n_threads
    if not isinstance(n, Integral) or not 1 <= int(n) <= MAX_THREADS:
        raise ValueError(f"The number of threads must be an integer from 1 to {MAX_THREADS}, not {n!r}.")
    _n_threads = int(n)
    _forget_pool()


def _default_count() -> int:
    if ours := os.environ.get("PROBKERN_NUM_THREADS", "").strip():
        if not ours.isdecimal() or int(ours) < 1:
            raise ValueError(f"PROBKERN_NUM_THREADS must be a positive integer, not {ours!r}.")
        return int(ours)
    # OpenMP takes a list, with one count per level of nesting.
    openmp = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if openmp.isdecimal() and int(openmp) > 0:
        return int(openmp)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def enlist(helper: Callable[[], None]) -> bool:
    """Have a pool thread run `helper`, if one can. The caller must be able to finish without it."""
    global _pool
    try:
        pool = _pool
        if pool is None:
            from concurrent.futures import ThreadPoolExecutor

            pool = _pool = ThreadPoolExecutor(max(1, get_num_threads() - 1), "probkern")
        pool.submit(helper)
    except RuntimeError:  # the interpreter is shutting down, or no thread can start
        return False
    return True


def _forget_pool() -> None:
    """An executor's threads end once it is unreachable."""
    global _pool
    _pool = None


def _reset_after_fork() -> None:
    global _blas_lock
    _blas_lock = threading.RLock()
    _forget_pool()


os.register_at_fork(after_in_child=_reset_after_fork)


def serial_blas(n_columns: int) -> AbstractContextManager[None]:
    """Hold the BLAS at one thread, as its threads change the bits of a large factorisation."""
    return _hold_blas() if n_columns >= 32 else NO_HOLD


@contextmanager
def _hold_blas() -> Iterator[None]:
    # The limit is global, so overlapping holds would restore each other's counts.
    with _blas_lock:
        threaded = [(blas, count) for blas in _blas_libraries() if (count := blas.get_num_threads()) != 1]
        try:
            for blas, _ in threaded:
                blas.set_num_threads(1)
            yield
        finally:
            for blas, count in threaded:
                blas.set_num_threads(count)


@cache
def _blas_libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
