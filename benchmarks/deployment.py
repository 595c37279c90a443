"""Times the import, and Dask's scoring on two worker processes beside two local threads."""

import os
import statistics
import subprocess
import sys
import time

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from harness import random_covariances
from report import REUSE_MEMORY

import probkern
from probkern import stats
from probkern.cluster import KMeans
from probkern.mixture import GaussianMixture

N_BLOCKS, CELLS_PER_BLOCK = 16, 16_000_000  # of 128 MB, which is Dask's default


def import_seconds(statement):
    """In a fresh interpreter, NumPy's import included."""
    code = f"import time; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
    return statistics.median(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(7))


def seconds(call):
    def once():
        time.sleep(0.3)  # until the cluster has forgotten the last result, which it would hand back
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return statistics.median([once() for _ in range(4)][1:])


def methods(rng):
    for d, k in [(4, 8), (16, 16), (64, 32)]:
        parameters = np.full(k, 1 / k), rng.normal(size=(k, d)), random_covariances(rng, k, d)
        yield (
            f"GMM score_samples, {d} columns, {k} components",
            GaussianMixture.from_parameters(*parameters).score_samples,
            (d,),
        )
    yield "KMeans predict, 16 columns, 64 clusters", KMeans(64).fit(rng.normal(size=(999, 16))).predict, (16,)
    yield "MVN logpdf, 16 columns", stats.multivariate_normal(cov=random_covariances(rng, 1, 16)[0]).logpdf, (16,)
    yield "gamma logpdf", stats.gamma(2.5).logpdf, ()
    yield "norm cdf", stats.norm.cdf, ()


def main():
    print("| import | ms |\n|---|---|")
    for library in ("scipy", "probkern"):
        for statement in (f"from {library} import stats", f"from {library} import stats; stats.norm.logpdf(0)"):
            print(f"| `{statement}` | {1e3 * import_seconds(statement):.0f} |")

    probkern.set_num_threads(2)
    print("\n| work | two threads, ms | two workers, ms | share |\n|---|---|---|---|")
    with (
        LocalCluster(
            memory_limit=0, n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster),
    ):
        for name, method, trailing in methods(np.random.default_rng(0)):
            rows = CELLS_PER_BLOCK // int(np.prod(trailing))
            lazy = da.random.default_rng(0).random((N_BLOCKS * rows, *trailing), chunks=(rows, *trailing)).persist()
            wait(lazy)
            whole = np.random.default_rng(0).random(lazy.shape)
            local = seconds(lambda: method(whole))  # noqa: B023
            remote = seconds(lambda: wait(method(lazy).persist()))  # noqa: B023
            print(f"| {name} | {1e3 * local:.0f} | {1e3 * remote:.0f} | {local / remote:.0%} |", flush=True)


if __name__ == "__main__":
    if not REUSE_MEMORY.items() <= os.environ.items():  # glibc reads these at the start
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | REUSE_MEMORY)
    main()
