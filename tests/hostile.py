"""Spoils valid calls, and prints those that end badly: python tests/hostile.py SEED TRIALS [SUBJECT ...]

Each subject has a process of its own, so that a crash or a hang is a finding like any other.
"""

import contextlib
import copy
import ctypes
import faulthandler
import functools
import inspect
import io
import mmap
import os
import random
import re
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from public_calls import SUBJECTS

from probkern._core._dispatch import select_isa, usable_isas

IS_SANITIZED = hasattr(ctypes.CDLL(None), "__asan_init")
SECONDS = 20 if IS_SANITIZED else 4  # of processor time, for one trial
SPARE_BYTES = 1 << 30
CLEAR_ERRORS = (ValueError, TypeError, MemoryError, OverflowError, OSError, np.ma.MaskError)

NUMBERS = [np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324, 1e-300, 1e-30, -1.0, 0.5, 1.0, 2.5, 1e9, 1e18, 1e300, -1.7e308]
COUNTS = [0, 1, -1, 2, 7, 65, 10**9, 2**32 + 1, 10**15, 10**18, 2**63 - 1, -(2**63), 2**64, 10**400]
STRANGERS = [None, True, False, "", "auto", "1", b"1", 1j, ..., object(), len, int, slice(None), range(3), {1, 2}]
STRANGERS += [[], (), {}, [[]], [None], ["a"], {"a": 1}, [1, [2]], (2**40, 2**40), (0, 10**18), (-1, 2), [0, 0]]
STRANGERS += [np.int8(2), np.uint64(2**64 - 1), np.float16(2), np.array(2), np.datetime64(0, "s"), np.ma.masked]
STRANGERS += [np.empty(shape) for shape in [0, (0, 0), (0, 3), (0, 10**15)]]
STRANGERS += [np.ones(shape) for shape in [1, 2, (1, 1), (2, 2), (67, 1), (1, 67), (2, 2, 2), (1,) * 64]]
DTYPES = ["?", "i1", "u1", ">i2", "i8", "u8", "f2", "f4", ">f8", "g", "c16", "O", "U4", "S4", "m8[s]", "f8,f8"]


def unaligned(array):
    if array.dtype == object:
        return array
    return np.ndarray(array.shape, array.dtype, bytearray(b"\0" + array.tobytes()), offset=1)


HARMLESS_LAYOUTS = {
    "negative strides": lambda a: np.flip(np.flip(a).copy()),
    "gaps": lambda a: np.stack([a, a], axis=-1)[..., 0],
    "Fortran": np.asfortranarray,
    "swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "unaligned": unaligned,
}
LAYOUTS = HARMLESS_LAYOUTS | {
    "0-d": lambda a: a.reshape(-1)[:1].reshape(()),
    "first": lambda a: a[0],
    "no rows": lambda a: a[:0],
    "no columns": lambda a: a[..., :0],
    "endless empty rows": lambda a: np.empty((10**15, 0)) if a.dtype.kind == "f" and a.ndim > 1 else a[..., :0],
    "one row": lambda a: a[:1],
    "one column": lambda a: a[..., :1],
    "a row short": lambda a: a[1:],
    "a column short": lambda a: a[..., 1:],
    "more rows": lambda a: np.concatenate([a] * 9),
    "more columns": lambda a: np.concatenate([a] * 9, axis=-1),
    "flat": np.ravel,
    "transposed": np.transpose,
    "an axis before": lambda a: np.stack([a, a]),
    "an axis after": lambda a: a[..., None],
    "zero strides": lambda a: np.broadcast_to(a[:1], a.shape),
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "masked": lambda a: np.ma.array(a, mask=np.arange(a.size).reshape(a.shape) == 0),
    "frame": pd.DataFrame,
    "series": pd.Series,
    "list": np.ndarray.tolist,
    "ragged": lambda a: [*a.tolist(), [[0]]],
    "iterator": iter,
}


def spoilt(value, rng):
    """Something else in the place of `value`, and how it came about."""
    if rng.random() < 0.7:
        if inspect.isfunction(value):
            return spoilt_function(value, rng)
        if isinstance(value, dict | list | tuple) and value and rng.random() < 0.6:
            return spoilt_item(value, rng)
        if isinstance(value, np.ndarray | list | tuple) or (isinstance(value, int | float) and rng.random() < 0.3):
            with contextlib.suppress(ValueError, TypeError, IndexError, OverflowError):  # not all suit every array
                return spoilt_array(np.array(value, ndmin=1), rng)
    other = rng.choice(rng.choice([NUMBERS, COUNTS, STRANGERS]))
    return copy.deepcopy(other), " ".join(f"{other!r:.40}".split())


def spoilt_item(items, rng):
    changed = dict(items) if isinstance(items, dict) else list(items)
    key = rng.choice(list(items) if isinstance(items, dict) else range(len(items)))
    changed[key], how = spoilt(items[key], rng)
    return tuple(changed) if isinstance(items, tuple) else changed, f"[{key!r}] -> {how}"


def spoilt_array(array, rng):
    number, dtype, layout = rng.choice(NUMBERS + COUNTS), rng.choice(DTYPES), rng.choice(list(LAYOUTS))
    cell = np.arange(array.size).reshape(array.shape) == rng.randrange(array.size)
    match rng.randrange(7):
        case 0:
            return array.astype(dtype), f"as {dtype}"
        case 1:
            return np.full(array.shape, number), f"all {number!r:.40}"
        case 2:
            return array * number, f"times {number!r:.40}"
        case 3 | 4:
            return np.where(cell, np.array(number), array), f"{number!r:.40} in cell {cell.argmax()}"
    return LAYOUTS[layout](array), layout


def spoilt_function(function, rng):
    """It goes wrong after some good calls."""
    n_good, seed = rng.choice([0, 3, 20]), rng.random()
    calls = iter(range(n_good))

    def turncoat(*args):
        result = function(*args)
        return result if next(calls, None) is not None else spoilt(result, random.Random(seed))[0]

    return turncoat, f"spoilt results after {n_good} calls"


def call(subject, owner, method, changes):
    if not inspect.isroutine(member := getattr(owner, method)):
        return member
    arguments = subject.arguments_of(owner, method) | changes
    rest = arguments.pop("*", ())
    return member(*arguments.values(), *rest) if rest else member(**arguments)


def use(subject, method, changes, sequel="__repr__"):
    """Build the subject, set attributes, call a method, and go on to use what that returned or left behind."""
    made = subject.build(subject.arguments | changes.get("build", {}))
    for name, value in changes.get("set", {}).items():
        setattr(made, name, value)
    if method in dir(made):  # what a spoilt call makes may lack an attribute
        result = call(subject, made, method, changes.get("call", {}))
        made = result if type(result) is type(made) else made
    if sequel in dir(made):
        call(subject, made, sequel, {})


def blank(result, dtype):
    """An `out` for such a result."""
    if isinstance(result, dict):
        return {name: blank(part, dtype) for name, part in result.items()}
    return np.empty_like(result[-1] if isinstance(result, tuple) else result, dtype)


@functools.cache
def places(label, method):
    """The valid values that can be spoilt, by stage and name."""
    subject = SUBJECTS[label]
    attributes = {name: getattr(subject.example, name) for name in subject.attributes}
    stages = {"build": subject.arguments, "set": attributes, "call": subject.arguments_of(subject.example, method)}
    if "out" in stages["call"]:
        result = call(subject, subject.example, method, {})
        stages["call"]["out"] = blank(result, float if method == "rvs" else None)
    return {stage: valid for stage, valid in stages.items() if valid}


@functools.cache
def odds_of_methods(label):
    """By how much there is to spoil."""
    subject = SUBJECTS[label]
    return [1 + 4 * min(3, len(places(label, method).get("call", ()))) for method in subject.methods]


def draw_trial(label, rng):
    method, sequel = rng.choices(SUBJECTS[label].methods, odds_of_methods(label), k=2)
    stages, changes, story = places(label, method), {}, {}
    if "out" in stages.get("call", ()) and rng.random() < 0.5:
        changes["call"], story["out"] = {"out": stages["call"]["out"]}, "a valid out"
    for _ in range(rng.choice([1, 1, 2]) if stages else 0):
        stage, valid = rng.choice(list(stages.items()))
        (name,) = rng.choices(list(valid), [4 if isinstance(value, np.ndarray) else 1 for value in valid.values()])
        value, how = spoilt(valid[name], rng)
        if not asks_for_a_long_run(name, value, story):
            changes.setdefault(stage, {})[name], story[name] = value, f"{stage} {name}: {how}"
    return method, changes, sequel, f"{label}.{method} then {sequel}, with {'; '.join(story.values())}"


def asks_for_a_long_run(name, value, others):
    """That is no fault: billions of samples, or no tolerance and no limit on the iterations."""
    if name == "n_samples":
        return type(value) is int and 10**9 <= value < 10**12
    names = {name, *others}
    return bool(names & {"tol", "abseps"} and names & {"max_iter", "n_iter", "maxpts"})


def is_clear(error):
    """Python's own kinds for a bad argument, or a refusal that we spelled out."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    is_deliberate = "probkern" in last.filename and (last.line or "").startswith("raise ")
    return (
        isinstance(error, CLEAR_ERRORS)
        or (is_deliberate and isinstance(error, KeyError | NotImplementedError | AttributeError))
        or re.search("up to 32 dimensions|dimensions must be within", str(error))  # NumPy's own limits
    )


class Hang(BaseException):
    pass


def raise_hang(*_):
    raise Hang


def cap_memory():
    pd.Series(["Arrow reserves a gigabyte of addresses for its first string"])
    if not IS_SANITIZED and (statm := Path("/proc/self/statm")).exists():  # the sanitizer has a cap of its own
        most = int(statm.read_text().split()[0]) * mmap.PAGESIZE + SPARE_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (most, most))


def run_trials(label, seed, n_trials, current):
    signal.signal(signal.SIGPROF, raise_hang)
    cap_memory()
    for i in range(n_trials):
        rng = random.Random(f"{seed} {label} {i}")
        *trial, story = draw_trial(label, rng)
        select_isa(rng.choice(usable_isas()))
        current[:] = story.encode()[: len(current)].ljust(len(current))
        faulthandler.dump_traceback_later(15 * SECONDS, exit=True)  # for a loop that no signal stops
        try:
            signal.setitimer(signal.ITIMER_PROF, SECONDS)
            with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
                use(SUBJECTS[label], *trial)
        except (Exception, Hang) as error:
            if not is_clear(error):
                frames = traceback.extract_tb(error.__traceback__)
                last = next((frame for frame in reversed(frames) if "probkern" in frame.filename), frames[-1])
                print(f"{last.filename.rpartition('probkern/')[2]}:{last.lineno} {error!r:.100} | {story}", flush=True)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)


def main(seed, n_trials, *labels):
    warnings.simplefilter("ignore")
    faulthandler.enable()
    current = mmap.mmap(-1, 400)  # outlives a child that dies
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for label in labels or SUBJECTS:
            with contextlib.redirect_stdout(io.StringIO()):
                for method in SUBJECTS[label].methods:  # what loads on first use loads once, and not in each child
                    use(SUBJECTS[label], method, {})
            if (child := os.fork()) == 0:
                try:
                    run_trials(label, seed, int(n_trials), current)
                except BaseException:
                    traceback.print_exc()
                    os._exit(1)
                os._exit(0)
            if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
                print(f"died with status {status} | {current[:].decode(errors='replace').strip()}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
