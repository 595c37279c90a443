import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import assert_same_bits, blobs, run_python

import probkern
from probkern.mixture import GaussianMixture

COUNT = "import probkern; print(probkern.get_num_threads())"


def test_the_environment_sets_the_default_count():
    assert run_python(COUNT, PROBKERN_NUM_THREADS="5", OMP_NUM_THREADS="3") == "5"
    assert run_python(COUNT, PROBKERN_NUM_THREADS="", OMP_NUM_THREADS="3,2") == "3"
    assert "PROBKERN_NUM_THREADS must be" in run_python(COUNT, PROBKERN_NUM_THREADS="many")


@pytest.mark.parametrize("count", [0, -1, 2.5, "2", 10**6])
def test_a_bad_count_is_refused(count):
    with pytest.raises(ValueError, match="number of threads"):
        probkern.set_num_threads(count)


def test_the_environment_forces_an_instruction_set():
    show = "import probkern; probkern.show_config()"
    assert "instruction set: scalar" in run_python(show, PROBKERN_ISA="scalar")
    assert "this processor offers" in run_python(show, PROBKERN_ISA="sse9")


def test_small_calls_start_no_thread_and_load_no_peer():
    code = """
        import sys, threading
        from probkern.special import logsumexp
        logsumexp([1.0, 2.0])
        print(threading.active_count(), sorted({"scipy", "narwhals", "sklearn"} & set(sys.modules)))
    """
    assert run_python(code) == "1 []"


def test_a_forked_child_finishes():
    code = """
        import os, numpy as np
        from probkern.mixture import GaussianMixture
        X = np.random.default_rng(0).normal(size=(50_000, 40))
        fit = lambda: GaussianMixture(2, n_init=1, tol=1, rng=0).fit(X).lower_bound_
        expected = fit()
        if (child := os.fork()) == 0:
            os._exit(fit() != expected)
        print(os.waitpid(child, 0)[1])
    """
    assert run_python(code, PROBKERN_NUM_THREADS="3") == "0"


def test_ctrl_c_ends_a_long_call_and_leaves_the_model():
    code = """
        import signal, numpy as np
        from probkern.mixture import GaussianMixture
        model = GaussianMixture.from_parameters([1.0], np.zeros((1, 200)), [np.eye(200)])
        endless = np.broadcast_to(np.ones(200), (10**12, 200))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for call in (model.score, model.fit):
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            try:
                call(endless)
            except KeyboardInterrupt:
                print(round(model.score(endless[:5000]), 3))
    """
    assert run_python(code, PROBKERN_NUM_THREADS="3").split() == ["-283.788"] * 2


def test_one_model_scores_from_many_threads(rng):
    X, _ = blobs(rng, 60_000, 5, 4)
    model = GaussianMixture(4, rng=0).fit(X)
    with ThreadPoolExecutor(6) as pool:
        assert_same_bits(list(pool.map(lambda _: (model.score(X), model.predict_proba(X)), range(24))))


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kilobytes on Linux")
@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_ten_million_rows_need_little_memory(dtype):
    code = f"""
        import resource, numpy as np
        from probkern.mixture import GaussianMixture
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        rng, X = np.random.default_rng(0), np.empty((10_000_000, 8), "{dtype}")
        for block in np.split(X, 1000):
            block[:] = 100 * rng.normal(size=block.shape) + 500 * rng.integers(4, size=(len(block), 1))
        model = GaussianMixture(4, rng=0).fit(X[:1000])
        before = peak()
        model.score(X)
        GaussianMixture(4, means_init=model.means_, tol=0.1).fit(X)
        without_seeding = peak() - before
        model.fit(X)
        print(without_seeding, peak() - before - 8 * len(X) / 2**20)
    """
    assert max(map(float, run_python(code).split())) < 32
