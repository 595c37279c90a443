"""How near the headline kernels come to one core's limits, and whether ten times the rows take ten times as long."""

import ctypes
import subprocess
import tempfile
import time
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import test_hmm
from harness import random_covariances
from report import print_table
from threadpoolctl import threadpool_limits

import probkern
from probkern import hmm, special, stats
from probkern._core._dispatch import exp_in_place, log_in_place
from probkern.cluster import KMeans
from probkern.mixture import GaussianMixture, PoissonMixture
from probkern.regression import LinearRegression

RNG = np.random.default_rng(0)
CELLS = 32_000_000  # far more than the caches hold


def seconds(call, rounds=5):
    def once():
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return min(once() for _ in range(rounds))


@cache
def multiply_adds():
    """Does so many rounds, and returns the number of flops."""
    with tempfile.TemporaryDirectory() as folder:
        library, source = f"{folder}/multiply_adds.so", Path(__file__).with_name("multiply_adds.c")
        subprocess.run(["cc", "-O3", "-march=native", "-shared", "-fPIC", source, "-o", library], check=True)
        return ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_long)(("multiply_adds", ctypes.CDLL(library)))


def machine():
    """Nanoseconds for a flop, for a value read, for one read and written, and for an exp and a log in the cache."""
    long, short = RNG.random(CELLS), RNG.random(4000) + 1
    other = np.empty_like(long)
    there_and_back = lambda function, inverse: [(function(short), inverse(short)) for _ in range(1000)]  # noqa: E731
    both = seconds(partial(there_and_back, exp_in_place, log_in_place)) / 4e6
    times = {
        "flop": seconds(partial(multiply_adds(), 10**7)) / multiply_adds()(10**7),
        "read": seconds(long.max) / CELLS,
        "copy": seconds(lambda: np.multiply(long, 2, out=other)) / CELLS,
        "exp or log": both / 2,
    }
    return {name: 1e9 * value for name, value in times.items()}


def mixture(d, k):
    return GaussianMixture.from_parameters(
        np.full(k, 1 / k), RNG.normal(size=(k, d)) / d**0.5, random_covariances(RNG, k, d)
    )


def kernels():
    """The name, the shape of the input, the call, and per row: flops, values read, values copied, exps and logs.

    Only multiply-adds count as flops, as plain additions may have pipes of their own.
    """
    yield "logsumexp", (CELLS,), lambda x, _: partial(special.logsumexp, x), (0, 1, 0, 1)
    yield (
        "softmax",
        (CELLS // 128, 128),
        lambda x, _: partial(special.softmax, x, 1, out=np.empty_like(x)),
        (256, 0, 128, 128),
    )
    yield "norm.logpdf", (CELLS,), lambda x, out: partial(stats.norm.logpdf, x, 1, 2, out=out), (4, 0, 1, 0)
    yield "gamma.logpdf", (CELLS,), lambda x, out: partial(stats.gamma.logpdf, x, 2.5, out=out), (4, 0, 1, 1)
    for d in (4, 16, 64, 256):
        dist = stats.multivariate_normal(cov=random_covariances(RNG, 1, d)[0])
        yield (
            f"MVN logpdf, {d} columns",
            (CELLS // d, d),
            lambda x, out, dist=dist: partial(dist.logpdf, x, out=out),
            (d * d + 3 * d, d - 1, 1, 0),
        )
    for d, k in [(4, 8), (16, 16), (64, 32)]:
        shape, model, flops = (CELLS // d // k, d), mixture(d, k), k * (d * d + 3 * d)
        yield (
            f"GMM score_samples, {d} x {k}",
            shape,
            lambda x, out, model=model: partial(model.score_samples, x, out=out),
            (flops, d - 1, 1, k + 1),
        )
        yield (
            f"GMM EM step, {d} x {k}",
            shape,
            lambda x, _, model=model: partial(model.partial_fit, x),
            (2 * flops, d, 0, k + 1),
        )
    model = KMeans(64).fit(RNG.random((1000, 16)))
    yield "KMeans predict, 16 x 64", (CELLS // 16, 16), lambda x, _: partial(model.predict, x), (2 * 16 * 64, 16, 0, 0)
    for d in (16, 128):
        yield (
            f"least squares, {d} columns",
            (CELLS // d, d),
            lambda x, _: partial(LinearRegression().fit, x, x[:, 0] ** 2),
            ((d + 2) ** 2, d + 1, 0, 0),
        )


def calls_by_rows():
    """Each is a function of the number of rows, which gives the call to time."""
    table = lambda n: RNG.normal(size=(n, 8)) + 6 * RNG.integers(2, size=(n, 8))  # noqa: E731
    chain = test_hmm.built(hmm, "Gaussian", test_hmm.inputs("Gaussian", 3, 8, True, n_steps=10)[3], n_iter=2, tol=0)
    yield "t.logsf", lambda n: partial(stats.t.logsf, RNG.normal(size=n), 4)
    yield "gamma.rvs", lambda n: partial(stats.gamma.rvs, 2.5, size=n, rng=RNG)
    yield "GMM predict_proba", lambda n: partial(mixture(8, 8).predict_proba, table(n))
    yield (
        "GMM fit, 5 iterations",
        lambda n: partial(GaussianMixture(8, means_init=table(8), max_iter=5, tol=0).fit, table(n)),
    )
    yield (
        "Poisson mixture fit, 5 iterations",
        lambda n: partial(
            PoissonMixture(4, rates_init=1 + abs(table(4)), max_iter=5, tol=0).fit, RNG.poisson(9, (n, 8))
        ),
    )
    yield "KMeans fit, 5 iterations", lambda n: partial(KMeans(8, init=table(8), max_iter=5, tol=0).fit, table(n))
    yield "least squares", lambda n: partial(LinearRegression().fit, table(n), RNG.normal(size=n))
    yield "HMM predict_proba", lambda n: partial(chain.predict_proba, RNG.normal(size=(n, 3)))
    yield "HMM Viterbi", lambda n: partial(chain.predict, RNG.normal(size=(n, 3)))


def main():
    probkern.set_num_threads(1)
    rows, rates = [], []
    for name, shape, prepare, (flops, reads, copies, transcendentals) in kernels():
        taken = 1e9 * seconds(prepare(RNG.random(shape), np.empty(shape[0]))) / shape[0]
        costs = machine()  # beside each kernel, as a shared machine drifts
        rates.append([1 / costs["flop"], 8 / costs["read"], 16 / costs["copy"], costs["exp or log"]])
        limits = {
            "arithmetic": flops * costs["flop"] + transcendentals * costs["exp or log"],
            "memory": reads * costs["read"] + copies * costs["copy"],
        }
        rows.append([name, taken, bound := max(limits, key=limits.get), f"{limits[bound] / taken:.0%}"])
    names = ["GFLOP/s", "GB/s of reading", "GB/s of `x * 2`", "ns for an exp or a log"]
    print_table(["rate", "least", "median", "most"], zip(names, *np.quantile(rates, [0, 0.5, 1], axis=0), strict=True))
    print_table(["kernel", "ns per row", "limit", "share of it"], rows)
    times = {name: [seconds(prepare(n), 3) for n in (10**5, 10**6, 10**7)] for name, prepare in calls_by_rows()}
    print_table(
        ["time for ten times the rows", "from 100,000", "from a million"],
        [[name, b / a, c / b] for name, (a, b, c) in times.items()],
    )


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
