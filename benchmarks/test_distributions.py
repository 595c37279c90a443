from functools import lru_cache, partial
from importlib import import_module

import numpy as np
import plain_densities
import pytest
import scipy.stats
from harness import OURS, Case, each_contender, jax, jitted, measure, random_covariances

from probkern import stats

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

N = 1_000_000
# Each parameter as (its scalar value, the range of its values where they vary).
FREE, UNIT, ZERO, ONE = (0.5, (-1, 1)), (2.0, (0.5, 3)), (0.0, None), (1.0, None)
FAMILIES = {
    "norm": (FREE, UNIT),
    "lognorm": ((0.6, (0.2, 1.5)), ZERO, UNIT),
    "laplace": (FREE, UNIT),
    "cauchy": (FREE, UNIT),
    "t": ((5.0, (1, 50)), FREE, UNIT),
    "uniform": (FREE, UNIT),
    "expon": (ZERO, UNIT),
    "gamma": ((2.5, (0.5, 30)), ZERO, UNIT),
    "chi2": ((7.0, (1, 50)), ZERO, ONE),
    "invgamma": ((3.5, (1, 30)), ZERO, UNIT),
    "beta": ((2.5, (0.5, 30)), (4.0, (0.5, 30)), ZERO, ONE),
    "poisson": ((6.5, (0.5, 50)),),
    "binom": ((40, (5, 200)), (0.3, (0.05, 0.95))),
    "bernoulli": ((0.3, (0.05, 0.95)),),
}
DISCRETE = ("poisson", "binom", "bernoulli", "categorical", "multinomial")
IN_JAX = {*FAMILIES, "multinomial", "dirichlet"} - {"lognorm", "invgamma"}
IN_NUMBA_STATS = ("norm", "lognorm", "laplace", "t", "uniform", "expon", "poisson", "binom")


def generator_draws(size):
    return {
        "norm": lambda rng, loc, scale: rng.normal(loc, scale, size),
        "lognorm": lambda rng, s, loc, scale: rng.lognormal(np.log(scale), s, size),
        "laplace": lambda rng, loc, scale: rng.laplace(loc, scale, size),
        "cauchy": lambda rng, loc, scale: rng.standard_cauchy(size) * scale + loc,
        "t": lambda rng, df, loc, scale: rng.standard_t(df, size) * scale + loc,
        "uniform": lambda rng, loc, scale: rng.uniform(loc, loc + scale, size),
        "expon": lambda rng, loc, scale: rng.exponential(scale, size),
        "gamma": lambda rng, a, loc, scale: rng.gamma(a, scale, size),
        "chi2": lambda rng, df, loc, scale: rng.chisquare(df, size),
        "invgamma": lambda rng, a, loc, scale: scale / rng.standard_gamma(a, size),
        "beta": lambda rng, a, b, loc, scale: rng.beta(a, b, size),
        "poisson": lambda rng, mu: rng.poisson(mu, size),
        "binom": lambda rng, n, p: rng.binomial(n, p, size),
        "bernoulli": lambda rng, p: rng.binomial(1, p, size),
        "categorical": lambda rng, p: (
            rng.choice(len(p), size, p=p) if p.ndim == 1 else rng.multinomial(1, p).argmax(axis=1)
        ),
        "multinomial": lambda rng, n, p: rng.multinomial(n, p, size),
        "dirichlet": lambda rng, alpha: rng.dirichlet(alpha, size),
        "multivariate_normal": lambda rng, mean, cov: rng.multivariate_normal(mean, cov, size, method="cholesky"),
    }


GENERATOR = generator_draws(N)


@lru_cache(1)
def inputs(name, varying):
    """A million draws, and the parameters that they came from."""
    rng, size = np.random.default_rng(0), N if varying else None
    if name in FAMILIES:
        draw = lambda value, ends: (rng.integers if isinstance(value, int) else rng.uniform)(*ends, N)  # noqa: E731
        parameters = [draw(value, ends) if varying and ends else value for value, ends in FAMILIES[name]]
    elif name == "dirichlet":
        alpha = rng.uniform(1, 8, (5, N) if varying else 5)
        return np.ascontiguousarray(stats.dirichlet.rvs(alpha, N, rng=rng).T), alpha
    elif name.startswith("multivariate"):
        parameters = [rng.normal(size=5), random_covariances(rng, 1, 5)[0]] + [4.0] * name.endswith("_t")
    else:
        parameters = [30] * (name == "multinomial") + [rng.dirichlet(np.full(5, 3), size)]
    return getattr(stats, name).rvs(*parameters, size=N, rng=rng), *parameters


def masses(name, varying):
    return np.random.default_rng(1).random(N), *inputs(name, varying)[1:]


def called(module, name, method, **options):
    return lambda *arguments: partial(getattr(getattr(module, name), method), *arguments, **options)


def beside_scipy(name, method, **options):
    return {OURS: called(stats, name, method, **options), "SciPy": called(scipy.stats, name, method, **options)}


def in_jax(name, method, x, *parameters):
    """Scalar parameters are compiled in as constants."""
    function, arrays = getattr(getattr(jax().scipy.stats, name), method), [p for p in parameters if np.ndim(p)]

    def call(x, *given):
        remaining = iter(given)
        return function(x, *(next(remaining) if np.ndim(p) else p for p in parameters))

    return jitted(call, x, *arrays)


def in_numba_stats(name, method, x, *parameters):
    pytest.importorskip("numba_stats")
    if name == "binom":
        parameters = (np.full(len(x), float(parameters[0])), parameters[1])
    return partial(getattr(import_module(f"numba_stats.{name}"), method), x.astype(float), *parameters)


def density_case(name, log, varying):
    method = "log" * log + ("pmf" if name in DISCRETE else "pdf")
    formula, contenders = getattr(plain_densities, name), beside_scipy(name, method)
    contenders["NumPy"] = lambda *arguments: lambda: formula(*arguments) if log else np.exp(formula(*arguments))
    contenders["x * 2"] = lambda x, *_: lambda: x * 2
    if name == "categorical" or (name == "dirichlet" and varying):
        del contenders["SciPy"]
    if name == "categorical" and not log:
        contenders["NumPy"] = lambda k, p: lambda: p[k] if p.ndim == 1 else p[np.arange(len(k)), k]
    if name in IN_JAX and not (name == "dirichlet" and varying):
        in_rows = (lambda f: jax().vmap(f, (0, None, 0 if varying else None))) if name == "multinomial" else None
        contenders["JAX"] = (
            partial(in_jax, name, method)
            if not in_rows
            else lambda *a: jitted(in_rows(getattr(jax().scipy.stats.multinomial, method)), *a)
        )
    if name in IN_NUMBA_STATS and not varying:
        contenders["numba-stats"] = partial(in_numba_stats, name, method)
    return case("density", name, method, varying, inputs, contenders)


def case(work, name, method, varying, source, contenders, check=True):
    size = f"{name}.{method}" + ", per value" * varying
    errors = {"JAX": 2e-6} if name == "beta" else {}  # its betaln is that far off
    return Case(work, size, "float64", partial(source, name, varying), contenders, check=check, known_errors=errors)


def draw_case(name, varying):
    contenders = {
        OURS: lambda _, *p: partial(getattr(stats, name).rvs, *p, size=N, rng=np.random.default_rng(0)),
        "NumPy": lambda _, *p: partial(GENERATOR[name], np.random.default_rng(0), *p),
    }
    return case("rvs", name, "rvs", varying, inputs, contenders, check=False)


def fit_case(work, name, **fixed):
    """Timed on the fit alone: the tests hold its likelihood to SciPy's."""
    contenders = {key: lambda x, *_, call=call: call(x) for key, call in beside_scipy(name, "fit", **fixed).items()}
    return case(work, name, f"fit({', '.join(fixed)})", False, inputs, contenders, check=False)


def one_value(name, _):
    return 1 if name in DISCRETE else 0.7, *(value for value, _ in FAMILIES[name])


def all_cases():
    for name in (*FAMILIES, "categorical", "multinomial", "dirichlet", "multivariate_t", "multivariate_normal"):
        for varying in (False, True)[: 1 if name.startswith("multivariate") else 2]:
            if name != "multivariate_normal":
                yield from (density_case(name, log, varying) for log in (True, False))
            if name in FAMILIES:
                yield from (case("tail", name, m, varying, inputs, beside_scipy(name, m)) for m in ("cdf", "logsf"))
                inverse = "isf" if varying else "ppf"
                yield case("quantile", name, inverse, varying, masses, beside_scipy(name, inverse))
            if name in GENERATOR and not (name == "dirichlet" and varying):
                yield draw_case(name, varying)
    for name in FAMILIES:
        for method in ("logpmf" if name in DISCRETE else "logpdf", "cdf", "ppf"):
            source = (lambda name, _: (0.7, *one_value(name, _)[1:])) if method == "ppf" else one_value
            yield case("scalar call", name, method, False, source, beside_scipy(name, method))
        contenders = {key: lambda _, *p, call=call: call(*p) for key, call in beside_scipy(name, "freeze").items()}
        yield case("freezing", name, "freeze", False, one_value, contenders, check=False)
    yield from (fit_case("fit, closed form", name) for name in ("norm", "laplace", "uniform", "expon"))
    yield from (fit_case("fit, closed form", name, floc=0) for name in ("gamma", "lognorm"))
    yield from (fit_case("fit, iterative", name) for name in ("cauchy", "t", "gamma", "lognorm", "beta"))
    yield from (fit_case("fit, iterative", name, floc=0) for name in ("chi2", "invgamma"))
    yield fit_case("fit, iterative", "beta", floc=0, fscale=1)


@each_contender(all_cases())
def test_distribution(benchmark, case, contender):
    measure(benchmark, case, contender)
