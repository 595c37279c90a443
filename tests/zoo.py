"""A small model of every kind and form, and all that a caller can see of one."""

import collections
import dataclasses
import datetime
import decimal
import fractions
import inspect
import warnings
from functools import partial

import numpy as np
import pandas as pd

from probkern import bayesnet, cluster, hmm, markov, mixture, regression, stats

COV = np.array([[2.0, 0.6, 0.1], [0.6, 1.0, -0.3], [0.1, -0.3, 0.7]])
SINGULAR = np.array([[1.0, 2.0, 0.0], [2.0, 4.0, 0.0], [0.0, 0.0, 0.0]])
MEAN = np.array([0.5, -1.0, 0.25])
CHAIN = [[0.7, 0.3], [0.1, 0.9]]
DAYS = [datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)]


def waves(n, d):
    """Rows in two clumps that no random generator made, so that they are the same in every release."""
    steps = np.arange(n)[:, None]
    return np.sin(steps**2 * (0.37 + 0.61 * np.arange(d)) + 1) + 3 * (steps // 5 % 2)


def underdetermined():
    with warnings.catch_warnings(action="ignore"):
        return regression.LinearRegression().fit(X[:2], Y[:2], [3, 4])


def counts(n, d):
    return np.abs(2 * waves(n, d)).astype(int)


def named(X):
    return pd.DataFrame(X, columns=[f"x{j}" for j in range(X.shape[1])])


X = waves(60, 3)
Y = X @ [1.0, -2.0, 0.5] + waves(60, 4)[:, 3]
TRIALS = np.column_stack([counts(60, 2), 20 - counts(60, 2).sum(axis=1)])
WORDS = np.array([["ab"[i % 2], (1.5, 2, "é")[j % 3], k > 3] for i, j, k in counts(60, 3).tolist()], dtype=object)


def assigned(model, **attributes):
    for name, value in attributes.items():
        setattr(model, name, value)
    return model


def network():
    net = bayesnet.BayesianNetwork(max_memory=2**20)
    net.add("wet", ["no", "yes"]).add("rain", [False, True], cpt=[0.8, 0.2]).add("dial", [3, 1.5, "off"])
    net.set_cpt("dial", [[0.2, 0.3, 0.5], [0.1, 0.1, 0.8]], "rain")
    return net.set_cpt("wet", np.stack([np.eye(2, 3) * 0.6 + 0.3, 0.7 - np.eye(2, 3) * 0.6], -1), ["rain", "dial"])


def system(prior_cov=COV, noise_cov=(0.5, 2.0)):
    prior = stats.multivariate_normal(MEAN, prior_cov, allow_singular=True)
    return stats.LinearGaussian(prior, [[1, 0, 2], [0, 1, -1]], [0.5, 0], noise_cov)


normal = partial(stats.multivariate_normal, MEAN, allow_singular=True)
SEEDED = {"n_init": 1, "random_state": 0}
BRIEF = {"n_iter": 3, "tol": 0} | SEEDED

# A value of every type that a file holds.
VALUES = [
    *(None, True, 2**70, -0.0, 0.1, np.nan, -np.inf, 'a"[\\\ud800', b"\xff", np.str_("a"), np.bytes_(b"a")),
    *(np.float16(0.1), np.uint64(2**63), np.True_, np.float64("nan"), np.datetime64("2020-01-01T01:02:03.000000004")),
    *((1, [2]), {3}, frozenset("a"), range(1, 9, 2), slice(None, 2), {"array": 1}, {(1, 2): {}}),
    *(decimal.Decimal("1.10"), fractions.Fraction(1, 3), DAYS[0], datetime.time(1, 2), datetime.timedelta(1, 2, 3)),
    datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.UTC),
    pd.Interval(0.5, 2, "left"),
    *(np.array([["é", "bc"]]), np.array([b"a"]), np.array([1], "m8[D]"), np.zeros((0, 3)), np.array(1), WORDS[:2]),
    *(np.asfortranarray(X[:2]), X[:4:2, ::-1], np.random),
    *(np.random.Generator(bits(1)) for bits in (np.random.Philox, np.random.SFC64, np.random.PCG64DXSM)),
    *(np.random.MT19937(1), np.random.RandomState(1), np.random.SeedSequence(1).spawn(2)[1]),
]

# The first of each kind has the kind's name.
MODELS = {
    "bernoulli": lambda: stats.bernoulli(logits=[-1.0, 2.0]),
    "beta": lambda: stats.beta(2, 3.5, scale=9),
    "binom": lambda: stats.binom(np.array([4, 9], np.int16), 0.3),
    "categorical": lambda: stats.categorical([[0.2, 0.3, 0.5], [0.5, 0.5, 0]], loc=1),
    "cauchy": lambda: stats.cauchy(1, np.float32(0.1)),
    "chi2": lambda: stats.chi2(df=3),
    "expon": lambda: stats.expon(rate=3),
    "gamma": lambda: stats.gamma(np.array([2.0, -1.0]), rate=0.3),
    "invgamma": lambda: stats.invgamma(5, scale=2),
    "laplace": lambda: stats.laplace(),
    "lognorm": lambda: stats.lognorm(0.5, -1),
    "norm": lambda: assigned(stats.norm(np.array([0.1, np.nan], ">f4"), 2), random_state=5),
    "poisson": lambda: stats.poisson(2.5),
    "t": lambda: stats.t(np.inf, (0, 1)),
    "uniform": lambda: stats.uniform(-1, 9),
    "dirichlet": lambda: stats.dirichlet([1.5, 2, 3], seed=np.random.RandomState(1)),
    "multinomial": lambda: stats.multinomial(20, np.array([0.2, 0.3, 0.5], np.float32)),
    "multinomial, logits": lambda: stats.multinomial([20, 5], logits=[0, 1, -np.inf]),
    "Covariance": lambda: stats.Covariance.from_precision(COV),
    "multivariate_normal": lambda: normal(COV, seed=3, maxpts=500),
    "multivariate_normal, diagonal": lambda: normal([1, 0, 2]),
    "multivariate_normal, singular": lambda: normal(SINGULAR),
    "multivariate_normal, stacked": lambda: normal([COV, SINGULAR]),
    "multivariate_normal, invalid member": lambda: normal([COV, SINGULAR], allow_singular=False),
    "multivariate_normal, cholesky": lambda: normal(stats.Covariance.from_cholesky(np.linalg.cholesky(COV))),
    "multivariate_normal, eigenpairs": lambda: normal(
        stats.Covariance.from_eigendecomposition(np.linalg.eigh(SINGULAR))
    ),
    "multivariate_normal, conditioned": lambda: normal(COV).condition([1], [[0.3], [np.nan]]),
    "multivariate_normal, stack of one": lambda: normal(COV).condition([0, 1], np.float32([[0.3, 1]])),
    "multivariate_normal, marginal": lambda: normal(stats.Covariance.from_precision(COV)).marginal([2, 0]),
    "multivariate_normal, posterior": lambda: system().posterior([1, 2]),
    "multivariate_normal, singular joint": lambda: system(SINGULAR, [0, 1]).joint(),
    "multivariate_t": lambda: stats.multivariate_t(MEAN, COV, df=4),
    "LinearGaussian": system,
    "LinearGaussian, singular": lambda: system(SINGULAR, [0, 1]),
    "scale_mixture": lambda: stats.scale_mixture(stats.categorical([0.3, 0.7], loc=1), loc=[0, 1]),
    "Mixture": lambda: mixture.Mixture(
        [mixture.Mixture([stats.norm(), stats.t(5, 2)]), stats.gamma(2), stats.norm(3)], np.float32([0.1, 0.2, 0.7])
    ),
    "Mixture, mixed": lambda: mixture.Mixture([stats.poisson(2), stats.norm([0, 1])]),
    "Mixture, vectors": lambda: mixture.Mixture([normal(COV), stats.multivariate_t(-MEAN, 2, 5)]),
    "Mixture, conditioned": lambda: MODELS["GaussianMixture, tied"]().condition([0], X[:2, :1]),
    "LinearRegression": lambda: regression.LinearRegression().fit(named(X), Y),
    "LinearRegression, targets": lambda: regression.LinearRegression(fit_intercept=False).fit(
        X.astype(np.float32), np.column_stack([Y, Y**2])
    ),
    "LinearRegression, few rows": underdetermined,
    "LinearRegression, assigned": lambda: assigned(regression.LinearRegression(), coef_=[1, 2, 3], intercept_=4),
    "BayesianLinearRegression": lambda: regression.BayesianLinearRegression(prior_cov=np.eye(4)).fit(X, Y),
    "HeteroscedasticRegression": lambda: regression.HeteroscedasticRegression().fit(X, Y),
    "KMeans": lambda: cluster.KMeans(2, init=X[[0, 5]], rng=np.random.default_rng(1)).fit(named(X)),
    "KMeans, reassigned": lambda: assigned(cluster.KMeans(2, **SEEDED).fit(X), cluster_centers_=X[:4, :2]),
    "KMeans, configured": lambda: (
        cluster.KMeans(2, **SEEDED).set_output(transform="pandas").set_fit_request(sample_weight="w").fit(X)
    ),
    "GaussianMixture": lambda: mixture.GaussianMixture(range(1, 3), **SEEDED).fit(named(X)),
    "GaussianMixture, tied": lambda: mixture.GaussianMixture(2, covariance_type="tied", **SEEDED).fit(X),
    "GaussianMixture, frozen": lambda: mixture.GaussianMixture(
        2, covariance_type="diag", means_init=X[[0, 5]], frozen={"means": [0]}, rng=np.random.SeedSequence(7)
    ).fit(X),
    "GaussianMixture, retyped": lambda: mixture.GaussianMixture.from_parameters(
        [0.4, 0.6], X[:2], [1, 2], "spherical", nan_policy="marginalize", **SEEDED
    ).set_params(covariance_type="full"),
    "GaussianMixture, unfitted": lambda: mixture.GaussianMixture(2, n_init=1, random_state=np.random.RandomState(0)),
    "StudentMixture": lambda: mixture.StudentMixture(2, frozen={"df"}, **SEEDED).fit(X),
    "BernoulliMixture": lambda: mixture.BernoulliMixture(2, tol=1e-2, **SEEDED).fit(X > 1),
    "PoissonMixture": lambda: mixture.PoissonMixture(2, tol=1e-2, **SEEDED).fit(counts(60, 3)),
    "CategoricalMixture": lambda: mixture.CategoricalMixture(2, tol=1e-2, **SEEDED).fit(named(WORDS)),
    "CategoricalMixture, given": lambda: mixture.CategoricalMixture.from_parameters(
        [0.5, 0.5], [CHAIN] * 4, [DAYS, [b"a", b"\xff"], [decimal.Decimal("1.10"), 2**70], np.array(["x", "y"])], rng=0
    ),
    "MarkovChain": lambda: markov.MarkovChain.fit(["sun", 2, "sun", "sun", 2.5, 2], states=["sun", 2, 2.5], prior=0.1),
    "MarkovChain, dates": lambda: markov.MarkovChain(CHAIN, DAYS[1], DAYS),
    "GaussianHMM": lambda: hmm.GaussianHMM(2, "full", **BRIEF).fit(X),
    "GaussianHMM, assigned": lambda: assigned(
        hmm.GaussianHMM(2, "spherical", **BRIEF), startprob_=[1, 0], transmat_=CHAIN, means_=X[:2], covars_=[1, 2]
    ),
    "GaussianHMM, half assigned": lambda: assigned(hmm.GaussianHMM(2, init_params="smc", **BRIEF), transmat_=CHAIN),
    "GMMHMM": lambda: hmm.GMMHMM(2, 2, **BRIEF).fit(X),
    "CategoricalHMM": lambda: hmm.CategoricalHMM(2, **BRIEF).fit(counts(60, 1)),
    "MultinomialHMM": lambda: hmm.MultinomialHMM(2, **BRIEF).fit(TRIALS),
    "PoissonHMM": lambda: hmm.PoissonHMM(2, transmat_prior=np.eye(2) + 1, **BRIEF).fit(named(counts(60, 3))),
    "PrecomputedHMM": lambda: hmm.PrecomputedHMM(3, **BRIEF).fit(-(X**2)),
    "BayesianNetwork": network,
    "BayesianNetwork, unfinished": lambda: network().add("slip", ["no", "yes"], "wet"),
}


def points_for(model):
    """A few rows that the model can score."""
    kind = type(model).__name__
    if isinstance(model, bayesnet.BayesianNetwork):
        return {v: [model.states(v)[i] for i in (0, -1, 0)] for v in model.variables[:2]}
    if isinstance(model, markov.MarkovChain):
        return [model.states[i] for i in (0, -1, -1, 0)]
    if hasattr(model, "categories_"):
        return np.array([[states[i] for states in model.categories_] for i in (0, -1, 0)], dtype=object)
    if hasattr(model, "get_params"):
        shaped = [vars(model)[name] for name in ("cluster_centers_", "means_") if name in vars(model)]
        width = shaped[0].shape[-1] if shaped and shaped[0].ndim else 3
        discrete = {"BernoulliMixture": X > 1, "CategoricalHMM": counts(60, 1), "MultinomialHMM": TRIALS}
        return discrete.get(kind, counts(12, 3) if "Poisson" in kind else waves(12, width))[:12]
    if kind == "Dirichlet":
        return np.array([[0.2, 0.3, 0.5], [0.6, 0.3, 0.1]]).T
    if kind == "Multinomial":
        return TRIALS[:4, None]
    if isinstance(model, stats.LinearGaussian):
        return waves(4, len(model.W))
    if isinstance(model, stats.Covariance):
        return waves(4, model.shape[-1])[:, None]
    if getattr(model, "dim", None):
        return np.vstack([waves(3, model.dim), np.resize(MEAN, model.dim)])[:, None]  # the last is on the support
    return np.array([[0.0], [1.0], [2.0], [3.5]])


def scores(model):
    """The model's main result on its `points_for`."""
    points = points_for(model)
    if isinstance(model, stats.LinearGaussian):
        return model.posterior(points).logpdf(model.prior.mean)
    if hasattr(model, "predict_dist"):
        return model.predict_dist(points).ppf(0.9) if hasattr(model, "coef_stderr_") else model.predict(points)
    if getattr(model, "kind", None) == "discrete":
        return model.logpmf(points)
    methods = "filter", "score_samples", "transform", "logpdf", "logpmf", "whiten"
    return np.asarray(getattr(model, next(name for name in methods if hasattr(model, name)))(points))


def behaviour(model):
    """Every public attribute, and the outcome of every public method. It fits the model further, so it goes last."""
    points = points_for(model)
    arguments = dict.fromkeys(["x", "k", "X", "rows", "sequences"], points) | {
        "y": points if isinstance(model, stats.LinearGaussian) else Y[:12],
        "targets": getattr(model, "states", [0])[0] if isinstance(model, markov.MarkovChain) else None,
        **dict.fromkeys(["order", "steps", "n", "length", "upper"], 2),
        **dict.fromkeys(["q", "confidence", "lower", "values"], 0.5),
        **dict.fromkeys(["name", "variables"], "dial"),
        "dimensions": [0],
        "interventions": {"rain": True},
    }

    def outcome(name):
        np.random.seed(0)
        try:
            if not inspect.ismethod(member := getattr(model, name)):
                return None if inspect.isfunction(member) else plain(member)
            needed = [p.name for p in inspect.signature(member).parameters.values() if p.default is p.empty]
            return plain(member(*(arguments[each] for each in needed if each in arguments)))
        except (ValueError, TypeError, AttributeError) as error:
            return type(error).__name__, str(error)

    names = [name for name in dir(model) if not name.startswith(("_", "set_", "fit", "from_", "expect", "to_net"))]
    with warnings.catch_warnings(action="ignore"):
        return {name: outcome(name) for name in sorted(names, key=lambda name: name == "partial_fit")} | {
            "repr": plain(model.get_params()) if hasattr(model, "get_params") else repr(model),
            "fit": outcome("fit") if hasattr(model, "get_params") else None,
        }


def plain(value):
    """Something that equals another only if types and bits are the same."""
    if isinstance(value, np.ndarray | np.generic):
        native = np.asarray(value).astype(value.dtype.newbyteorder("="))
        cells = plain(native.tolist()) if value.dtype == object else native.tobytes()
        return isinstance(value, np.ndarray), native.dtype.str, value.shape, cells
    if isinstance(value, dict):
        return [(plain(key), plain(each)) for key, each in value.items()]
    if isinstance(value, list | tuple | collections.deque):
        return type(value), [plain(each) for each in value]
    if isinstance(value, np.random.Generator):
        return plain(value.bit_generator.state)
    if isinstance(value, np.random.BitGenerator):
        return plain(value.state), plain(value.seed_seq)
    if isinstance(value, np.random.RandomState):
        return plain(value.get_state(legacy=False))
    if dataclasses.is_dataclass(value):
        return plain(vars(value))
    if hasattr(value, "to_numpy"):
        return type(value), plain(value.to_numpy())
    if hasattr(value, "get_params"):
        return plain({name: each for name, each in sorted(vars(value).items()) if not name.startswith("_")})
    if hasattr(value, "kwds"):
        return repr(value), plain(value.ppf(0.3))
    if isinstance(value, bayesnet.BayesianNetwork):
        return plain(value.rvs(9, rng=0))
    if hasattr(value, "rvs") and not callable(value):
        return repr(value), plain(value.rvs(2, rng=0))
    return type(value).__name__, repr(value)
