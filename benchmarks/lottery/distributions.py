from functools import partial

import numpy as np
import plain_densities
import plain_numpy
import scipy.special as sp
import scipy.stats
from harness import OURS, random_covariances
from test_algebra import PLAIN, plain_conditional_means, plain_log_sum, plain_scale_mixture
from test_distributions import DISCRETE, FAMILIES, IN_JAX, IN_NUMBA_STATS, generator_draws, in_jax, in_numba_stats

from lottery.ticket import Race, array_libraries, call, in_numpy, mirrored
from probkern import special, stats
from probkern.mixture import Mixture

# SciPy's ufuncs without scipy.stats around them, as (cdf, ppf).
UFUNCS = {
    "norm": (lambda x, m, s: sp.ndtr((x - m) / s), lambda q, m, s: sp.ndtri(q) * s + m),
    "t": (lambda x, df, m, s: sp.stdtr(df, (x - m) / s), lambda q, df, m, s: sp.stdtrit(df, q) * s + m),
    "gamma": (lambda x, a, _, s: sp.gammainc(a, x / s), lambda q, a, _, s: sp.gammaincinv(a, q) * s),
    "beta": (lambda x, a, b, *_: sp.betainc(a, b, x), lambda q, a, b, *_: sp.betaincinv(a, b, q)),
    "expon": (lambda x, _, s: -np.expm1(x / -s), lambda q, _, s: np.log1p(-q) * -s),
    "cauchy": (lambda x, m, s: np.arctan2(s, m - x) / np.pi, lambda q, m, s: np.tan(np.pi * (q - 0.5)) * s + m),
}


def beside_scipy(use):
    return mirrored(stats, scipy.stats, "SciPy", use)


def in_float64(function, *parameters):
    """`stats` returns float64, whatever it is given."""
    return lambda x: function(np.asarray(x, np.float64), *parameters)


@call
def log_domain(t):
    name, width = t.pick("logsumexp", "softmax", "log_softmax"), t.count("{} columns", 1, 1000)
    x = t.rng.normal(0, t.pick(3, 300, note="sd {}"), (t.rows(20 * width), width))
    x, axis = t.held(t.typed(x)), t.pick(0, 1, 1, note="axis {}")
    peers = mirrored(special, sp, "SciPy", lambda module: partial(getattr(module, name), axis=axis))
    if name != "log_softmax":
        peers["NumPy"] = in_numpy(lambda x: getattr(plain_numpy, name)(x if x.dtype.kind == "f" else x * 1.0, axis))
    if not isinstance(x, np.ndarray):
        peers["SciPy"] = in_numpy(peers["SciPy"])
    return Race(peers | array_libraries(x, lambda module, x: getattr(module, name)(x, axis)), (x,))


def family(t, nanoseconds, least=1, may_vary=True):
    """A name, a number of rows, and parameters."""
    name, n = t.pick(*FAMILIES), t.rows(nanoseconds, least)
    size = n if may_vary and t.flag("parameters per row", 0.35) else None
    draw = lambda value, ends: (t.rng.integers if isinstance(value, int) else t.rng.uniform)(*ends, size)  # noqa: E731
    return name, n, [draw(value, ends) if ends else value for value, ends in FAMILIES[name]]


def values(t, name, n, parameters):
    x = getattr(stats, name).rvs(*parameters, size=n, rng=t.rng)
    if name not in ("beta", "uniform", "binom", "bernoulli") and t.flag("far tails", 0.15):
        x = x * 100
    return t.held(t.typed(x, integers=name not in ("beta", "uniform")))


def bound(t, name, method, parameters):
    if t.flag("frozen"):
        return beside_scipy(lambda module: getattr(getattr(module, name)(*parameters), method))
    return beside_scipy(lambda module: lambda x: getattr(getattr(module, name), method)(x, *parameters))


@call
def density(t):
    (name, n, parameters), log = family(t, 60), t.flag("log", 0.7)
    method, x = "log" * log + ("pmf" if name in DISCRETE else "pdf"), values(t, name, n, parameters)
    peers, formula = bound(t, name, method, parameters), getattr(plain_densities, name)
    peers["NumPy"] = in_float64(formula if log else lambda *a: np.exp(formula(*a)), *parameters)
    if type(x) is np.ndarray and x.dtype == np.float64 and x.flags.c_contiguous:
        if name in IN_JAX:
            peers["JAX"] = lambda _, run=in_jax(name, method, x, *parameters): run()  # noqa: B008
        if name in IN_NUMBA_STATS and not any(map(np.ndim, parameters)):
            peers["numba-stats"] = lambda _, run=in_numba_stats(name, method, x, *parameters): run()  # noqa: B008
    return Race(peers, (x,), 1e-5)


@call
def tail_or_quantile(t):
    method = t.pick("cdf", "cdf", "sf", "logcdf", "logsf", "ppf", "isf")
    name, n, parameters = family(t, 1500 if method in ("ppf", "isf") else 300)
    x = t.held(t.typed(t.rng.random(n), False)) if method in ("ppf", "isf") else values(t, name, n, parameters)
    peers = bound(t, name, method, parameters)
    if name in UFUNCS and method in ("cdf", "ppf"):
        peers["NumPy"] = in_float64(UFUNCS[name][method == "ppf"], *parameters)
    return Race(peers, (x,), None if "far tails" in t.notes else 1e-6)  # there SciPy's logs underflow


@call
def draws(t):
    name, n, parameters = family(t, 60)
    peers = beside_scipy(lambda module: partial(getattr(module, name).rvs, *parameters, size=n, random_state=t.rng))
    return Race(peers | {"NumPy": partial(generator_draws(n)[name], t.rng, *parameters)}, tolerance=None)


@call
def summaries(t):
    method = t.pick("mean", "var", "median", "interval", "entropy", "stats", "moment", "support")
    name, _, parameters = family(t, 200_000)
    arguments = {"interval": [0.9], "moment": [2]}.get(method, []) + parameters
    return Race(beside_scipy(lambda module: partial(getattr(getattr(module, name), method), *arguments)))


@call
def likelihood_or_fit(t):
    is_fit = t.flag("fit")
    name, n, parameters = family(t, 20_000 if is_fit else 60, 20, may_vary=False)
    x = t.held(t.typed(getattr(stats, name).rvs(*parameters, size=n, rng=t.rng), integers=name in DISCRETE))
    if is_fit and name not in DISCRETE:
        fixed = {"floc": 0} if parameters[-2] == 0 and t.flag("floc") else {}
        peers = beside_scipy(lambda module: partial(getattr(module, name).fit, **fixed))
        return Race(peers | {"SciPy": in_float64(peers["SciPy"])}, (x,), None)
    plain = in_float64(lambda *a: getattr(plain_densities, name)(*a).sum(), *parameters)
    return Race({OURS: lambda x: getattr(stats, name).loglik(x, *parameters), "NumPy": plain}, (x,), 1e-4)


def gaussian(t, least_columns=1, least_rows=1):
    d = t.count("{} columns", least_columns, 200)
    return (
        t.rng.normal(size=(t.rows(15 * d + d * d / 8, least_rows), d)),
        t.rng.normal(size=d),
        random_covariances(t.rng, 1, d)[0],
    )


@call
def elliptical_density(t):
    name, (X, mean, cov) = t.pick("multivariate_normal", "multivariate_t"), gaussian(t)
    if len(mean) > 1 and t.flag("singular", 0.1):
        root = t.rng.normal(size=(t.count("rank {}", 1, len(mean) - 1), len(mean)))
        parameters = mean, root.T @ root, *[4.0] * name.endswith("_t"), True
        return Race(bound(t, name, "logpdf", parameters), (mean + X[:, : len(root)] @ root,))
    X, parameters = t.held(t.typed(X)), (mean, cov, 4.0)[: 2 + name.endswith("_t")]
    peers = {key: in_numpy(f) if key != OURS else f for key, f in bound(t, name, "logpdf", parameters).items()}
    if name == "multivariate_t":
        peers["NumPy"] = in_float64(plain_densities.multivariate_t, *parameters)
    elif "frozen" in t.notes:
        peers["NumPy"] = in_float64(plain_numpy.gaussian_logpdf, mean, *plain_numpy.gaussian_constants(cov, float))
    return Race(peers, (X,))


@call
def normal_algebra(t):
    method, (X, mean, cov) = t.pick("rvs", "fit", "condition"), gaussian(t, 2, 3)
    if method == "rvs":
        peers = beside_scipy(lambda module: partial(module.multivariate_normal(mean, cov).rvs, len(X), t.rng))
        return Race(
            peers | {"NumPy": partial(generator_draws(len(X))["multivariate_normal"], t.rng, mean, cov)}, (), None
        )
    if method == "fit":
        X = t.held(t.typed(t.rng.normal(0, 10, (len(X) + 3 * len(mean), len(mean)))))
        peers = beside_scipy(lambda module: lambda X: module.multivariate_normal.fit(X)[1])
        return Race(peers | {"SciPy": in_float64(peers["SciPy"])}, (X,))
    m, dist = t.count("{} given", 1, len(mean) - 1), stats.multivariate_normal(mean, cov)
    peers = {OURS: lambda X: dist.condition(range(m), X).mean, "NumPy": in_float64(plain_conditional_means, mean, cov)}
    return Race(peers, (t.held(t.typed(X[:, :m])),))


@call
def over_classes(t):
    name, k = t.pick("categorical", "multinomial", "dirichlet"), t.count("{} classes", 2, 100)
    n, p = t.rows(60 * k), t.rng.dirichlet(np.full(k, 3))
    parameters = {"categorical": (p,), "multinomial": (30, p), "dirichlet": (p * 3 * k,)}[name]
    dist, method = getattr(stats, name)(*parameters), "logpdf" if name == "dirichlet" else "logpmf"
    if (task := t.pick(method, method, method, "rvs", "rvs", "entropy")) == "rvs":
        peers = {OURS: partial(dist.rvs, n, rng=t.rng), "NumPy": partial(generator_draws(n)[name], t.rng, *parameters)}
        return Race(peers, (), None)
    if task == "entropy":
        theirs = partial(scipy.stats.entropy, p) if name == "categorical" else getattr(scipy.stats, name)(*parameters)
        return Race({OURS: dist.entropy, "SciPy": getattr(theirs, "entropy", theirs)})
    x = dist.rvs(n, rng=t.rng)
    peers = {OURS: getattr(dist, method), "NumPy": in_numpy(lambda x: getattr(plain_densities, name)(x, *parameters))}
    if name != "categorical":
        peers["SciPy"] = in_numpy(getattr(getattr(scipy.stats, name)(*parameters), method))
    return Race(peers, (np.ascontiguousarray(x.T) if name == "dirichlet" else t.held(x),))


@call
def mixed_distributions(t):
    if t.flag("scale_mixture", 0.25):
        dist = stats.scale_mixture(stats.lognorm(0.8))
        return Race(
            {OURS: dist.logpdf, "NumPy": in_float64(plain_scale_mixture, dist)},
            (t.held(dist.rvs(t.rows(200), rng=0)),),
            1e-4,
        )
    if t.flag("normals", 0.25):
        method, means = t.pick("cdf", "ppf", "rvs"), t.rng.normal(0, 5, t.count("{} components", 2, 10))
        ours = Mixture([stats.norm(mean) for mean in means])
        theirs = scipy.stats.Mixture([scipy.stats.Normal(mu=mean, sigma=1.0) for mean in means])
        q = t.rng.random(t.rows(len(means) * (2000 if method == "ppf" else 30)))
        if method == "rvs":
            return Race({OURS: ours.rvs, "SciPy": theirs.sample}, (len(q),), None)
        return Race({OURS: getattr(ours, method), "SciPy": theirs.cdf if method == "cdf" else theirs.icdf}, (q,))
    name, k = t.pick(*PLAIN), t.count("{} components", 2, 30)
    p, weights = t.rng.uniform(1, 30, (k, 1)), t.rng.dirichlet(np.full(k, 5))
    mixture, logs = Mixture([getattr(stats, name)(each) for each in p[:, 0]], weights), np.log(weights)[:, None]
    peers = {OURS: mixture.logpmf if name == "poisson" else mixture.logpdf}
    peers["NumPy"] = in_float64(lambda x: plain_log_sum(PLAIN[name](x, p) + logs))
    return Race(peers, (t.held(t.typed(mixture.rvs(t.rows(15 * k), rng=t.rng))),))
