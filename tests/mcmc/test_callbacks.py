"""Targets that the caller wrote, and what goes wrong with them."""

import ctypes
import itertools
import math

import numpy as np
import pytest
from helpers import run_python
from numpy.testing import assert_allclose, assert_array_equal
from scipy import LowLevelCallable

from probkern import mcmc
from probkern.exceptions import ConvergenceWarning

pytestmark = pytest.mark.filterwarnings("ignore::probkern.exceptions.ConvergenceWarning")
each_sampler = pytest.mark.parametrize("sampler", [mcmc.nuts, mcmc.hmc, mcmc.metropolis], ids=lambda f: f.__name__)
DOUBLES = ctypes.POINTER(ctypes.c_double)


def normal(x):
    return -0.5 * x @ x, -x


def by_ctypes(function, result=ctypes.c_int):
    return ctypes.CFUNCTYPE(result, ctypes.c_size_t, DOUBLES, DOUBLES, DOUBLES, ctypes.c_void_p)(function)


def shifted(dim, x, gradient, log_density, data):
    gradient[0] = ctypes.cast(data, DOUBLES)[0] - x[0]
    log_density[0] = -0.5 * gradient[0] * gradient[0]
    return 0


def test_compiled_functions_give_the_draws_of_the_python_one():
    import numba

    pointer = numba.types.CPointer(numba.float64)

    @numba.cfunc(numba.int64(numba.uint64, pointer, pointer, pointer, numba.types.voidptr))
    def by_numba(dim, x, gradient, log_density, data):
        gradient[0] = numba.carray(data, 1, np.float64)[0] - x[0]
        log_density[0] = -0.5 * gradient[0] * gradient[0]
        return 0

    centre, settings = np.array([3.0]), {"init": 0, "draws": 50, "rng": 0}
    expected = mcmc.nuts(lambda x: (-0.5 * (3 - x) * (3 - x), 3 - x), **settings).draws
    for target in (by_numba, by_ctypes(shifted), by_ctypes(shifted, ctypes.c_int64), LowLevelCallable(by_numba.ctypes)):
        assert_array_equal(mcmc.nuts(target, data=centre, **settings).draws, expected)
    bound = LowLevelCallable(by_ctypes(shifted), centre.ctypes.data_as(ctypes.c_void_p))
    assert_array_equal(mcmc.nuts(bound, **settings).draws, expected)


@pytest.mark.parametrize(("result", "fatal"), [(ctypes.c_int, -2), (ctypes.c_int64, -(2**40))])
def test_the_status_of_a_compiled_function(result, fatal):
    def giving(status):
        def target(dim, x, gradient, log_density, data):
            log_density[0], gradient[0] = -0.5 * x[0] ** 2, -x[0]
            return status if x[0] > 1 else 0

        return by_ctypes(target, result)

    draws = mcmc.nuts(giving(1), 0, rng=0).draws
    assert draws.max() < 1
    assert abs(draws.mean() + 0.2876) < 4 * mcmc.mcse(draws)
    with pytest.raises(RuntimeError, match=f"status {fatal}"):
        mcmc.nuts(giving(fatal), 0, rng=0)


@each_sampler
def test_a_compiled_function_that_writes_nothing_or_has_another_signature(sampler):
    with pytest.raises(ValueError, match=r"nan at the start of chain 0.*write to logp"):
        sampler(by_ctypes(lambda *_: 0), 0)
    other = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(abs)
    for target in (other, LowLevelCallable(other)):
        with pytest.raises(TypeError, match="must have the signature"):
            sampler(target, 0)


@each_sampler
@pytest.mark.parametrize("value", [-np.inf, np.nan])
def test_a_bad_start_names_the_chain(sampler, value):
    with pytest.raises(ValueError, match=f"{value} at the start of chain 2"):
        sampler(lambda x: (value, x) if x[0] > 5 else normal(x), [[0], [0], [6], [0]])


@pytest.mark.parametrize("sampler", [mcmc.nuts, mcmc.hmc])
@pytest.mark.parametrize("factor", [2, -1, 0, 1.1])
@pytest.mark.parametrize(("d", "start"), [(3, 1), (3, 0), (100, 1)])
def test_a_wrong_gradient_names_the_coordinate(sampler, factor, d, start):
    with pytest.raises(ValueError, match=r"disagrees with the log density in coordinate 2"):
        sampler(lambda x: (normal(x)[0], -x * np.where(np.arange(d) == 2, factor, 1)), np.full(d, start), rng=0)


@pytest.mark.parametrize(
    "target",
    [
        lambda x: (-abs(x).sum(), -np.sign(x)),
        lambda x: (np.float32(normal(x)[0] - 1000), -x.astype(np.float32)),
        lambda x: (normal(x)[0] - 1e11, -x),
        lambda x: (normal(x * 1e8)[0], -1e16 * x),
    ],
    ids=["kink", "float32", "offset", "narrow"],
)
@pytest.mark.parametrize("seed", range(5))
def test_a_right_gradient_passes(target, seed):
    assert np.isfinite(mcmc.nuts(target, [0, 1e-8, 0], draws=5, rng=seed).draws).all()


@pytest.mark.parametrize(
    ("target", "init"),
    [
        (lambda x: (normal(x - 1e9)[0], 1e9 - x), [0, 1]),
        (lambda x: (np.float32(normal(x)[0] - 1e4), -x), [0.01, 0.5]),
        (lambda x: (np.float32(normal(x)[0] - 1e6), -x), [0.01, 0.5]),
    ],
    ids=["far", "float32", "coarse float32"],
)
def test_rounding_is_not_taken_for_a_wrong_gradient(target, init):
    mcmc.nuts(target, init, draws=5, rng=0)


def test_a_wrong_gradient_is_found_in_float32():
    with pytest.raises(ValueError, match="disagrees with the log density"):
        mcmc.nuts(lambda x: (np.float32(normal(x)[0] - 1e4), -2 * x), [1, 1], rng=0)


@pytest.mark.parametrize("sampler", [mcmc.nuts, mcmc.hmc])
def test_a_start_at_the_mode_does_not_leap_into_overflow(sampler):
    draws = sampler(lambda x: (5 * x[0] - math.exp(x[0]), 5 - np.exp(x)), math.log(5) + 1e-12, rng=0).draws
    assert abs(np.exp(draws).mean() - 5) < 4 * mcmc.mcse(np.exp(draws))


@each_sampler
def test_nan_in_mid_run_is_rejected_counted_and_reported(sampler):
    with pytest.warns(ConvergenceWarning) as caught:
        trace = sampler(lambda x: (np.nan, x) if x[0] > 1 else normal(x), 0, rng=0)
    assert any("NaN" in str(each.message) for each in caught)
    assert trace.stats["n_nan"].sum() > 100
    assert trace.draws.max() <= 1
    assert abs(trace.draws.mean() + 0.2876) < 4 * mcmc.mcse(trace.draws)


@each_sampler
@pytest.mark.parametrize("kind", [KeyboardInterrupt, ZeroDivisionError])
def test_the_draws_so_far_survive_an_exception(sampler, kind):
    calls = itertools.count()

    def failing(x):
        if next(calls) > 9000:
            raise kind
        return normal(x)

    with pytest.raises(kind) as caught:
        sampler(failing, [1, 1], bounds=[(0, None), None], warmup=100, rng=0)
    kept = caught.value.trace
    assert 200 < kept.draws.shape[1] == kept.stats["lp"].shape[1]
    whole = sampler(normal, [1, 1], kept.draws.shape[1], bounds=[(0, None), None], warmup=100, rng=0)
    assert_allclose(kept.draws, whole.draws)


def test_ctrl_c_stops_native_chains_and_a_bar_shows_progress():
    code = """
        import contextlib, io, signal, numpy as np
        from probkern import mcmc, stats
        mcmc.nuts(stats.norm(), rng=0)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 2)
        try:
            with contextlib.redirect_stderr(io.StringIO()) as bar:
                mcmc.metropolis(stats.norm(), draws=10**6, thin=1000, progress=True, rng=0)
        except KeyboardInterrupt as error:
            print(0 < error.trace.draws.shape[1] < 10**6, "sampling" in bar.getvalue())
    """
    assert run_python(code) == "True True"


def test_ctrl_c_stops_gibbs_within_one_thinned_draw():
    code = """
        import signal, time, numpy as np
        from probkern import mcmc, stats
        mcmc.gibbs(target := stats.multivariate_normal(np.zeros(100)), rng=0)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        began = time.process_time()
        try:
            mcmc.gibbs(target, thin=10**8, rng=0)
        except KeyboardInterrupt:
            print(time.process_time() - began < 20)
    """
    assert run_python(code) == "True"


def test_a_target_may_keep_and_change_its_argument():
    def careless(x):
        x *= -1
        return normal(x)[0], x

    assert_array_equal(mcmc.nuts(careless, [1, 2], 20, rng=0).draws, mcmc.nuts(normal, [1, 2], 20, rng=0).draws)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"init": None}, ValueError, "init is needed"),
        ({"init": np.zeros((3, 2))}, ValueError, "each of the 4 chains"),
        ({"init": [0, np.nan]}, ValueError, r"nan for x\[1\] in chain 0"),
        ({"bounds": [(0, 1), None]}, ValueError, "strictly between 0 and 1"),
        ({"bounds": (0, 1)}, ValueError, "pair for each of the 2"),
        ({"bounds": [(1, -1), None]}, ValueError, "no room in coordinate 0"),
        ({"names": ["a", "a"]}, ValueError, "a different name"),
        ({"draws": 0}, ValueError, "draws must be"),
        ({"draws": 10**12}, ValueError, "would take"),
        ({"data": np.zeros(1)}, ValueError, "only for a compiled target"),
        ({"target": lambda x: 0.0}, TypeError, "use metropolis"),
        ({"target": lambda x: (0.0, [1, 2, 3])}, ValueError, r"gradient has shape \(3,\)"),
        ({"target": lambda x: (0.0, [0, np.inf])}, ValueError, r"gradient is inf for x\[1\]"),
        ({"target": "normal"}, TypeError, "target must be a function"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        mcmc.nuts(**{"target": normal, "init": [0, 0]} | arguments)
