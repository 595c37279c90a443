"""The bar that a long fit or a long run of a sampler shows, if someone is watching."""

import math
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import wraps
from typing import Any, cast

SECONDS_BEFORE_BAR = 2
FIT_FORMAT = "{desc} |{bar}| {elapsed}{postfix}"  # no time left, as no one knows how many starts will be needed


class Bar:
    """Under "auto", it appears once the work has proved long. `options` are tqdm's."""

    def __init__(self, wanted: bool | str = "auto", **options: Any) -> None:
        self._is_forced, self._options = wanted != "auto", options
        self._began = time.perf_counter()
        self._due = self._began + (math.inf if not wanted else 0 if self._is_forced else SECONDS_BEFORE_BAR)
        self._tqdm: Any = None

    def is_visible(self) -> bool:
        if self._tqdm is None and time.perf_counter() >= self._due:
            self._due = math.inf
            if self._is_forced or _is_watched():
                self._tqdm = _new_tqdm(**self._options)
                self._tqdm.start_t -= time.perf_counter() - self._began
        return self._tqdm is not None

    def show(self, stage: str, done: float, total: float, note: str = "") -> None:
        if not self.is_visible():
            return
        bar = self._tqdm
        bar.set_postfix_str(note, refresh=False)
        if (bar.desc, bar.total) != (stage, total):
            bar.desc = stage
            bar.reset(total)
        bar.update(done - bar.n)

    def clear(self) -> None:
        """Make way for other text, until the next `show`."""
        if self._tqdm is not None:
            self._tqdm.clear()

    def close(self) -> None:
        if self._tqdm is not None:
            self._tqdm.n = self._tqdm.total or 0  # a notebook would keep an unfinished bar, in red
            self._tqdm.close()
        self._tqdm, self._due = None, math.inf


def _in_notebook() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel")


def _is_watched() -> bool:
    """Workers keep quiet, as their bars would overwrite each other."""
    if os.environ.get("PROBKERN_PROGRESS", "").strip() == "0":
        return False
    processes = sys.modules.get("multiprocessing.process")
    if threading.current_thread() is not threading.main_thread() or (processes and processes.parent_process()):
        return False
    try:
        return _in_notebook() or sys.stderr.isatty()
    except AttributeError, ValueError:  # stderr is None, a bare writer, or closed
        return False


def _new_tqdm(**options: Any) -> Any:
    from importlib import import_module, util

    # tqdm.auto would warn in a notebook that lacks widgets.
    module = import_module("tqdm.notebook" if _in_notebook() and util.find_spec("ipywidgets") else "tqdm")
    with suppress(AttributeError, OSError, ValueError):
        if 0 in os.get_terminal_size(sys.stderr.fileno()):  # as in some containers; tqdm would draw nothing
            options |= {"ncols": 79, "nrows": 24}
    return module.tqdm(leave=False, disable=False, miniters=0, **options)


# ---- Fits: `tracked` opens one bar, and the loops below it `tick` without being handed it ----


class _Fit:
    def __init__(self, name: str, is_verbose: bool) -> None:
        self.name, self.n_iterations = name, 0
        self.bar = Bar(False if is_verbose else "auto", desc=name, total=1, bar_format=FIT_FORMAT)


_fit: ContextVar[_Fit | None] = ContextVar("fit", default=None)


def tracked[Method: Callable[..., Any]](fit: Method) -> Method:
    """Give a model's `fit` one bar for all its starts, unless the model is `verbose`."""

    @wraps(fit)
    def with_bar(self: Any, *args: Any, **kwds: Any) -> Any:
        if _fit.get() is not None:
            return fit(self, *args, **kwds)
        current = _Fit(type(self).__name__, getattr(self, "verbose", False))
        try:
            _fit.set(current)
            return fit(self, *args, **kwds)
        finally:
            _fit.set(None)
            current.bar.close()

    return cast(Method, with_bar)


def tick(spent: float, change: float, tol: float) -> None:
    """Count an iteration of a loop that ends when `spent` reaches 1, or when `change` has shrunk from 1 to `tol`.

    The change shrinks geometrically, so its log is a fair measure of the way.
    """
    if (fit := _fit.get()) is None:
        return
    fit.n_iterations += 1
    if fit.bar.is_visible():
        settled = math.log(max(abs(change), tol)) / math.log(tol) if 0 < tol < 1 and abs(change) < 1 else 0
        fit.bar.show(fit.name, max(spent, settled), 1, f"iteration {fit.n_iterations}")


def clear_bar() -> None:
    if (fit := _fit.get()) is not None:
        fit.bar.clear()
