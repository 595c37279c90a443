import os
import subprocess
import sys
import textwrap

import numpy as np


def tolerance(dtype, double, single):
    return single if dtype == np.float32 else double


def random_covariance(rng, d):
    root = rng.normal(size=(d, d + 2))
    return root @ root.T / d + 0.3 * np.eye(d)


def blobs(rng, n, d, k, spread=3.0):
    """Rows from k Gaussians of different shapes, with their means."""
    means, labels = rng.normal(size=(k, d)) * spread, rng.integers(k, size=n)
    X = rng.normal(size=(n, d))
    for i in range(k):
        X[labels == i] = X[labels == i] @ np.linalg.cholesky(random_covariance(rng, d)).T + means[i]
    return X, means


def layouts(X):
    """The same matrix as callers might hold it."""
    wide = np.zeros((2 * len(X), 3 * X.shape[1]), X.dtype)
    wide[::2, 1::3] = X
    beside = np.hstack([X, X])
    unaligned = np.zeros(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    unaligned[:] = X
    read_only = X.copy()
    read_only.flags.writeable = False
    return {
        "fortran": np.asfortranarray(X),
        "strided": wide[::2, 1::3],
        "sliced": beside[:, : X.shape[1]],
        "reversed": X[::-1, ::-1].copy()[::-1, ::-1],
        "upside down": X[::-1].copy()[::-1],
        "swapped": X.astype(X.dtype.newbyteorder()),
        "unaligned": unaligned,
        "read-only": read_only,
    }


def run_python(code, **environment):
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=200,
    )
    return result.stdout.strip() if result.returncode == 0 else result.stderr


def assert_same_bits(results):
    first, *others = ([np.asarray(part).tobytes() for part in result] for result in results)
    assert all(other == first for other in others)
