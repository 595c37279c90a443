"""One valid use of every public name.

Methods are found by inspection, and take their arguments by name from their subject's `values`. So a new method is
covered at once, or fails for want of a value.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps

import matplotlib
import numpy as np
import scipy.stats
from families import DISCRETE, SHAPES
from matplotlib import pyplot

import probkern
from probkern import bayesnet, cluster, hmm, markov, mcmc, mixture, plot, regression, special, stats

# These pass through to scikit-learn, which refuses them unless its routing is on.
ROUTING = ("set_fit_request", "set_partial_fit_request", "set_score_request")


@dataclass
class Subject:
    make: Callable  # a public function, class or family
    arguments: dict
    values: dict = field(default_factory=dict)  # under "argument", or "method.argument" for one method. "*" is *args
    keywords: dict = field(default_factory=dict)  # for the methods that take any
    lacks: tuple = ()  # methods that this one refuses
    is_family: bool = False  # the methods are those of `make` itself

    def build(self, arguments):
        if self.is_family:
            return self.make
        made = self.make(**arguments)
        if hasattr(made, "get_params") and inspect.isclass(self.make):
            made.fit(**self.arguments_of(made, "fit"))
        return made

    def arguments_of(self, owner, method):
        """With every default spelled out, so that each can be spoilt."""
        if not inspect.isroutine(function := getattr(owner, method)):
            return {}
        own = {key.partition(".")[2]: value for key, value in self.values.items() if key.startswith(f"{method}.")}
        takes_any = inspect.getfullargspec(function).varkw and method not in ("fit", "expect")
        named = {name: self.values[name] for name in inspect.signature(function).parameters if name in self.values}
        return defaults_of(function) | (self.keywords if takes_any else {}) | named | own

    @cached_property
    def example(self):
        return self.build(self.arguments)

    @cached_property
    def methods(self):
        """Properties and attributes too. A plain result has only its `repr`."""
        is_ours = type(self.example).__module__.startswith("probkern")
        names = [name for name in dir(self.example) if is_ours and (name[0] != "_" or name == "__getitem__")]
        return ["__repr__", *(name for name in names if name not in self.lacks + ROUTING)]

    @cached_property
    def attributes(self):
        """Those that a user can set."""
        setters = inspect.getmembers(type(self.example), lambda member: getattr(member, "fset", None))
        names = {*getattr(self.example, "__dict__", ()), *dict(setters)}
        return [] if self.is_family else [name for name in self.methods if name in names]


def defaults_of(function):
    return {p.name: p.default for p in inspect.signature(function).parameters.values() if p.default is not p.empty}


source = np.random.default_rng(0)
N = 40
X = source.normal(size=(N, 3)) + 4 * (np.arange(N) % 2)[:, None]
COUNTS = source.multinomial(6, [0.2, 0.3, 0.5], N)
CLASSES = np.arange(N) % 2
WEIGHTS = source.uniform(0.5, 2, N)
MEAN, COV = np.array([0.0, 1, 2]), np.eye(3) + 0.25
SHARES = np.array([0.2, 0.3, 0.5])
HALVES = np.array([0.5, 0.5])

SUBJECTS = {}


def add(label, make, arguments, *args, **kwargs):
    SUBJECTS[label] = Subject(make, defaults_of(make) | arguments, *args, **kwargs)


def add_family(name, parameters, values, unfrozen=()):
    family = getattr(stats, name)
    add(f"{name} frozen", family, parameters, values)
    SUBJECTS[name] = Subject(family, {}, parameters | values | dict(unfrozen), parameters, is_family=True)


add("set_num_threads", probkern.set_num_threads, {"n": probkern.get_num_threads()})
add("get_num_threads", probkern.get_num_threads, {})
add("show_config", probkern.show_config, {})

add("logsumexp", special.logsumexp, {"a": X})
add("logsumexp weighted", special.logsumexp, {"a": X, "axis": 0, "b": COUNTS, "out": np.empty(3)})
add("softmax", special.softmax, {"x": X, "axis": 1, "out": np.empty((N, 3))})
add("log_softmax", special.log_softmax, {"x": X, "axis": (0,)})

# ---- Distributions ----

POINTS = {"q": SHARES, "confidence": 0.9, "order": 3, "lower": 0.1, "upper": SHARES + 1, "size": (2, 3), "rng": 0}
POINTS |= {"x": SHARES, "k": np.array([0, 1, 1]), "weights": np.ones(3)}
for name, shapes in SHAPES.items():
    family, is_discrete = getattr(stats, name), name in DISCRETE
    parameters = dict(zip((family.shapes or "").split(", "), shapes, strict=False))
    parameters |= {"loc": 0} if is_discrete else {"loc": 0.0, "scale": 1.0}
    sample = {"data": family(*shapes).rvs(N, rng=0), "fit.weights": WEIGHTS}
    positional = {"theta": tuple(parameters.values()), "expect.args": shapes, "fit_loc_scale.*": shapes}
    sample |= dict.fromkeys(["fit.floc", *["fit.f0"] * bool(shapes), *["fit.fscale"] * (not is_discrete)])
    add_family(name, parameters, POINTS, sample | positional)
sample = {"data": CLASSES, "fit.weights": WEIGHTS, "theta": (SHARES, 0), "expect.args": (SHARES,)}
add_family("categorical", {"p": SHARES, "loc": 0}, POINTS, sample)
add("categorical by logits", stats.categorical, {"logits": X[:3]}, POINTS, lacks=("expect",))
add("binom by logits", stats.binom, {"n": np.array([3, 4, 5]), "logits": MEAN}, POINTS, lacks=("expect",))
add("gamma by rate", stats.gamma, {"a": MEAN + 1, "rate": MEAN + 1}, POINTS, lacks=("expect",))

VECTORS = {"x": X, "weights": WEIGHTS, "size": 4, "rng": 0, "dimensions": [2, 0], "maxpts": 100}
VECTORS |= {"values": X[:, :2], "cdf.x": MEAN, "logcdf.x": MEAN}
add_family("multivariate_normal", {"mean": MEAN, "cov": COV}, VECTORS)
add_family("multivariate_t", {"loc": MEAN, "shape": COV, "df": 4.0}, VECTORS)
add_family("dirichlet", {"alpha": MEAN + 1}, VECTORS | {"x": source.dirichlet(MEAN + 1, N).T})
add_family("multinomial", {"n": 6, "p": SHARES}, VECTORS | {"x": COUNTS})
singular = {"mean": MEAN, "cov": np.ones((3, 3)), "allow_singular": True}
add("multivariate_normal singular", stats.multivariate_normal, singular, VECTORS | {"dimensions": [0], "values": [1]})

FACTORS = {"cholesky": np.linalg.cholesky(COV), "diagonal": SHARES, "precision": COV, "x": X}
FACTORS["eigendecomposition"] = tuple(np.linalg.eigh(COV))
for kind in ("cholesky", "diagonal", "precision", "eigendecomposition"):
    add(f"Covariance from {kind}", getattr(stats.Covariance, f"from_{kind}"), {kind: FACTORS[kind]}, FACTORS)

NORMAL = stats.multivariate_normal(MEAN, COV)
system = {"prior": NORMAL, "W": X[:2], "b": HALVES, "noise_cov": COV[:2, :2]}
add("LinearGaussian", stats.LinearGaussian, system, {"y": X[:, :2]})
add("scale_mixture", stats.scale_mixture, {"variance_dist": stats.gamma(3)}, POINTS)
SCALAR_ONLY = ("cdf", "logcdf", "sf", "logsf", "ppf", "isf", "interval", "median", "moment", "mode", "stats", "support")
for kind, parts, values, lacks in [
    ("reals", [stats.norm(), stats.gamma(2)], POINTS, ("pmf", "logpmf", "cov", "marginal")),
    ("counts", [stats.poisson(2), stats.binom(4, 0.5)], POINTS, ("pdf", "logpdf", "cov", "marginal")),
    ("vectors", [NORMAL, stats.multivariate_t(MEAN, COV, 4)], VECTORS, ("pmf", "logpmf", *SCALAR_ONLY)),
]:
    arguments = {"distributions": parts, "weights": HALVES}
    add(f"Mixture of {kind}", mixture.Mixture, arguments, values, lacks=lacks)

# ---- Estimators ----

TABLE = {"X": X, "sample_weight": WEIGHTS, "n_samples": 5}
RESPONSE = TABLE | {"y": X @ MEAN + source.normal(size=N)}
add("LinearRegression", regression.LinearRegression, {}, RESPONSE)
add("LinearRegression positive", regression.LinearRegression, {"positive": True}, TABLE | {"y": X[:, :2] ** 2})
add("HeteroscedasticRegression", regression.HeteroscedasticRegression, {}, RESPONSE)
add("BayesianLinearRegression", regression.BayesianLinearRegression, {}, RESPONSE)
add(
    "BayesianLinearRegression with a prior",
    regression.BayesianLinearRegression,
    {"fit_intercept": False, "prior_mean": MEAN, "prior_cov": COV, "prior_scale": 1.0},
    RESPONSE,
    lacks=("intercept_posterior_",),
)
add("KMeans", cluster.KMeans, {"n_clusters": 2, "rng": 0}, TABLE)
add("KMeans from centres", cluster.KMeans, {"n_clusters": 2, "init": X[:2]}, TABLE)

BRIEF = {"n_components": 2, "n_init": 1, "rng": 0}
GAPS = {"nan_policy": "marginalize"}, {"X": np.where(source.random(X.shape) < 0.1, np.nan, X)}
PARAMETERS = TABLE | {"weights": HALVES, "means": X[:2], "covariances": np.array([COV, COV]), "df": HALVES + 4}
PARAMETERS |= {"shapes": np.array([COV, COV]), "probabilities": np.array([SHARES, SHARES]), "rates": X[:2] ** 2}
PARAMETERS |= {"dimensions": [2, 0], "values": HALVES, "partial_fit.labels": CLASSES}
for label, arguments, values in [
    ("GaussianMixture", {"weights_init": HALVES, "means_init": X[:2], "precisions_init": np.array([COV, COV])}, {}),
    ("GaussianMixture tied", {"covariance_type": "tied", "warm_start": True}, {}),
    ("GaussianMixture diag", {"covariance_type": "diag", "means_init": X[:2], "frozen": ["means"]}, {}),
    ("GaussianMixture spherical", {"covariance_type": "spherical", "init_params": "random"}, {}),
    ("GaussianMixture with gaps", *GAPS),
    ("StudentMixture", {}, {}),
    ("BernoulliMixture", {"probabilities_init": np.array([SHARES, 1 - SHARES])}, {"X": X > 2}),
    ("PoissonMixture", {}, {"X": COUNTS}),
    ("CategoricalMixture", {}, {"X": COUNTS // 3, "probabilities": [np.array([SHARES, SHARES])] * 3}),
]:
    add(label, getattr(mixture, label.split()[0]), BRIEF | {"max_iter": 5} | arguments, PARAMETERS | values)

SEQUENCES = TABLE | {"lengths": [15, 25], "sample_weight": HALVES, "steps": 3, "previous": np.full((2, 2), 0.5)}
for label, arguments, values in [
    ("GaussianHMM", {}, {}),
    ("GaussianHMM full", {"covariance_type": "full"}, {"states": CLASSES}),
    ("GaussianHMM with gaps", *GAPS),
    ("GMMHMM", {"n_mix": 2}, {}),
    ("GMMHMM tied", {"n_mix": 2, "covariance_type": "tied"}, {}),
    ("CategoricalHMM", {}, {"X": COUNTS[:, :1]}),
    ("MultinomialHMM", {"n_trials": 6}, {"X": COUNTS}),
    ("PoissonHMM", {}, {"X": COUNTS}),
    ("PrecomputedHMM", {}, {"X": -(X[:, :2] ** 2)}),
]:
    lacks = ("sample",) * (label == "PrecomputedHMM")
    add(label, getattr(hmm, label.split()[0]), BRIEF | {"n_iter": 5} | arguments, SEQUENCES | values, lacks=lacks)


def load(path, return_metadata):
    probkern.save(NORMAL, "model")
    loaded = probkern.load(path, return_metadata=return_metadata)
    return loaded[0] if return_metadata else loaded


load.__wrapped__ = probkern.load
add("load", load, {"path": "model"}, VECTORS)
add("save", probkern.save, {"model": NORMAL, "path": "model", "metadata": {"rows": [N]}})
add("convert", probkern.convert, {"fitted": scipy.stats.multivariate_normal(MEAN, COV)}, VECTORS)

# ---- Chains and networks ----

WALKS = {"sequences": CLASSES, "lengths": [15, 25], "weights": HALVES, "n": 5, "targets": [1], "length": 6, "size": 2}
add(
    "MarkovChain",
    markov.MarkovChain,
    {"transitions": np.array([SHARES, SHARES[::-1], [0, 0, 1]]), "initial": SHARES},
    WALKS | {"state": 0},
)
add(
    "MarkovChain labelled",
    markov.MarkovChain,
    {"transitions": np.array([[0, 1], HALVES]), "states": ["a", "b"]},
    WALKS | {"sequences": [list("abb"), list("ba")], "lengths": None, "targets": ["b"], "start": "a"},
    lacks=("absorption_probabilities", "absorption_times"),
)


def network(max_memory=2**20, states=("no", "yes"), cpt=np.full((2, 2, 3), SHARES)):  # noqa: B008
    net = bayesnet.BayesianNetwork(max_memory=max_memory).add("a", states, cpt=HALVES)
    return net.add("b", [0, 1], "a", [[0.9, 0.1], [0, 1]]).add("c", ["x", "y", "z"], ["a", "b"], cpt)


def read(path, format):
    network().write("network.bif")
    return bayesnet.read(path, format)


read.__wrapped__ = bayesnet.read


QUESTIONS = {"name": "b", "add.name": "d", "states": [0, 1], "parents": ["a"], "cpt": np.full((2, 2), 0.5)}
QUESTIONS |= {"variables": ["a"], "evidence": {"c": "x", "b": HALVES}, "interventions": {"b": 1}, "targets": ["a"]}
QUESTIONS |= {"rows": {"b": CLASSES, "c": np.array(["x", "y", "z", None] * (N // 4))}, "weights": WEIGHTS}
QUESTIONS |= {"x": "a", "y": ["c"], "given": ["b"], "path": "written.bif", "size": 4, "max_iter": 5, "rng": 0}
add("BayesianNetwork", network, {}, QUESTIONS)
add(
    "read",
    read,
    {"path": "network.bif"},
    QUESTIONS | {"rows": {"a": ["no"] * N, "c": ["x"] * N}, "targets": "b", "interventions": {}},
)
for method in ("enumeration", "junction_tree", "likelihood_weighting"):
    question = {"variables": ["a", "b"], "evidence": {"c": SHARES}, "method": method, "n_samples": 200}
    add(f"query by {method}", network().query, question, {"states": ("no", 1)})

# ---- Samplers ----


def log_density(x):
    return -0.5 * x @ x


def with_gradient(x):
    return log_density(x), -x


def step(x, rng):
    return x + rng.normal(size=x.shape), 0.0


def sampled(target, sampler):
    """A target is put to use by sampling it."""

    def sample(**arguments):
        made = target(**arguments)
        return sampler(made, **RUN), made.names

    sample.__wrapped__ = target
    return sample


RUN = {"draws": 8, "chains": 2, "warmup": 8, "rng": 0}
PLANE = RUN | {"init": HALVES, "bounds": [(-5, 5), (0, None)], "names": ["u", "v"]}
for label, arguments in {
    "nuts": PLANE | {"target": with_gradient, "max_depth": 3},
    "nuts on a distribution": RUN | {"target": stats.gamma([2, 5]), "max_depth": 3},
    "hmc": PLANE | {"target": with_gradient},
    "hmc on a normal": RUN | {"target": NORMAL, "init": X[:2]},
    "metropolis": PLANE | {"target": log_density},
    "metropolis with a proposal": PLANE | {"target": log_density, "proposal": step},
    "gibbs": PLANE | {"target": [("u", lambda x, rng: rng.random()), ([1], None)], "log_density": log_density},
    "gibbs on a normal": RUN | {"target": NORMAL, "init": MEAN},
    "gibbs on a network": RUN | {"target": network(), "evidence": {"c": "x"}},
}.items():
    lacks = ("to_arviz", "marginal", "__getitem__")  # the trace has its own entry
    add(label, getattr(mcmc, label.split()[0]), arguments, lacks=lacks)
for family, y in {"gaussian": X @ MEAN + WEIGHTS, "logistic": CLASSES, "poisson": COUNTS[:, 0]}.items():
    add(f"GLM {family}", sampled(mcmc.GLM, mcmc.hmc), {"X": X, "y": y, "family": family})
add(
    "BayesianGaussianMixture",
    sampled(mcmc.BayesianGaussianMixture, mcmc.gibbs),
    {"X": X, "n_components": 2, "mean_prior": MEAN, "covariance_prior": COV},
)

DRAWS = COUNTS.reshape(2, -1, 3)
add(
    "Trace",
    mcmc.Trace,
    {
        "draws": DRAWS,
        "names": ["k", "b[0]", "b[1]"],
        "stats": {"lp": X[:, 0].reshape(2, -1)},
        "states": {"k": range(7)},
    },
    {"name": "k"},
)
for name in ("rhat", "ess", "mcse"):
    add(name, getattr(mcmc, name), {"draws": X.reshape(2, -1, 3)})

# ---- Plots ----

matplotlib.use("agg")


def add_plot(name, arguments):
    @wraps(draw := getattr(plot, name))
    def closing(**arguments):
        try:
            draw(**arguments)
        finally:
            pyplot.close("all")

    add(f"plot.{name}", closing, arguments)


TWO_GROUPS = SUBJECTS["GaussianMixture"].example
add_plot("density", {"model": stats.norm(), "data": X[:, 0], "limits": (-3, 7)})
add_plot("ellipses", {"model": TWO_GROUPS, "X": X})
add_plot("bic", {"searches": {1: 9.0, 2: 7.5}})
add_plot("states", {"model": SUBJECTS["GaussianHMM full"].example, "X": X, "lengths": [10, 30], "time": np.arange(N)})
add_plot("traces", {"trace": SUBJECTS["Trace"].example, "names": ["k"]})
add_plot("network", {"net": network(), "evidence": {}})
