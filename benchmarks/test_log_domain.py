from functools import partial

import numpy as np
import plain_numpy
import scipy.special
from harness import DTYPES, OURS, Case, each_contender, jax, jitted, measure, torch

from probkern import special

SHAPES = [
    ((4_000_000,), 0),
    ((100_003,), 0),
    *(((4_000_000 // n, n), 1) for n in (3, 10, 37, 128, 1000)),
    *(((n, 4_000_000 // n), 0) for n in (3, 1001, 400_000)),
]


def case(name, shape, axis, dtype):
    contenders = {
        OURS: lambda x: partial(getattr(special, name), x, axis),
        "NumPy": lambda x: partial(getattr(plain_numpy, name), x, axis),
        "SciPy": lambda x: partial(getattr(scipy.special, name), x, axis),
        "JAX": lambda x: jitted(partial(getattr(jax().nn, name), axis=axis), x),
        "PyTorch": lambda x: partial(getattr(torch(), name), torch().from_numpy(x), axis),
    }
    size = " x ".join(map(str, shape)) + f" axis {axis}"
    return Case(name, size, dtype, lambda: (np.random.default_rng(0).normal(0, 3, shape).astype(dtype),), contenders)


@each_contender(case(name, *shape, dtype) for name in ("logsumexp", "softmax") for shape in SHAPES for dtype in DTYPES)
def test_log_domain(benchmark, case, contender):
    measure(benchmark, case, contender)
