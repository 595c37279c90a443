from functools import partial

import numpy as np
import pytest
import sklearn.cluster
from harness import DTYPES, OURS, Case, each_contender, measure

from probkern.cluster import KMeans

# Rows, columns and clusters.
SHAPES = [
    (500_000, 2, 8),
    (100_001, 3, 256),
    (200_000, 8, 16),
    (100_003, 17, 64),
    (200_000, 32, 8),
    (50_000, 64, 100),
    (100_000, 128, 8),
    (30_000, 128, 256),
]
N_ITER = 20


def inputs(n, d, k, dtype, is_clustered):
    """Bounds prune well among clusters, and hardly at all in noise of many columns."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(k, d)) * max(5 / np.sqrt(d), k ** (1 / d)) * is_clustered
    X = (rng.normal(size=(n, d)) + centres[rng.integers(k, size=n)]).astype(dtype)
    return X, k, KMeans(k, init=X[:k], max_iter=N_ITER, tol=0).fit(X).n_iter_


def lloyd(cls, X, k, n_iter):
    return lambda: cls(k, init=X[:k], n_init=1, max_iter=n_iter, tol=0).fit(X).inertia_


def with_intelex(*arguments):
    return lloyd(pytest.importorskip("sklearnex.cluster").KMeans, *arguments)


def with_faiss(X, k, n_iter):
    """It reports the inertia before its last update, and makes no final pass for the labels."""
    faiss = pytest.importorskip("faiss")
    return lambda: faiss.Kmeans(X.shape[1], k, niter=n_iter, max_points_per_centroid=len(X)).train(X, None, X[:k])


def default_fit(cls, X, k, _):
    return lambda: cls(k, random_state=0).fit(X).inertia_


def all_cases():
    both = {OURS: KMeans, "scikit-learn": sklearn.cluster.KMeans}
    for is_clustered, data in [(True, "clusters"), (False, "noise")]:
        for n, d, k in SHAPES:
            for dtype in DTYPES:
                peers = {name: partial(lloyd, cls) for name, cls in both.items()} | {"intelex": with_intelex}
                peers |= {"faiss": with_faiss} if dtype == "float32" else {}
                # Rounding breaks ties in other ways, and the peers refill an empty cluster in other ways.
                errors = dict.fromkeys(peers.keys() - {OURS}, 0.02)
                made = partial(inputs, n, d, k, dtype, is_clustered)
                yield Case("KMeans, same start", f"{n} x {d}, k {k}, {data}", dtype, made, peers, known_errors=errors)
        for n, d, k in [(300, 4, 3), (5000, 2, 30), (2000, 64, 10), (8000, 128, 100), (200_000, 8, 16)]:
            made, peers = (
                partial(inputs, n, d, k, float, is_clustered),
                {n: partial(default_fit, c) for n, c in both.items()},
            )
            yield Case("KMeans default fit", f"{n} x {d}, k {k}, {data}", "float64", made, peers, check=False)


@each_contender(all_cases())
def test_kmeans(benchmark, case, contender):
    measure(benchmark, case, contender)
