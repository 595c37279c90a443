import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special
from scipy import stats as reference

from probkern import stats
from probkern.mcmc import GLM

FAMILIES = ["gaussian", "logistic", "poisson"]


def simulate(rng, family, n=200, d=3):
    X = rng.normal(size=(n, d))
    eta = 0.3 + X @ rng.normal(size=d) / (2 * np.sqrt(d))
    y = {
        "gaussian": rng.normal(eta),
        "logistic": rng.random(n) < special.expit(eta),
        "poisson": rng.poisson(np.exp(eta)),
    }
    return X * rng.uniform(0.5, 2, d) + rng.normal(size=d), y[family].astype(float)


def likelihood(family, design, y, x):
    """The log likelihood and its gradient."""
    eta = design @ x[: design.shape[1]]
    if family == "logistic":
        sign = 2 * y - 1
        return special.log_expit(sign * eta).sum(), (sign * special.expit(-sign * eta)) @ design
    if family == "poisson":
        return (y * eta - np.exp(eta) - special.gammaln(y + 1)).sum(), (y - np.exp(eta)) @ design
    z = (y - eta) / x[-1]
    return reference.norm.logpdf(y, eta, x[-1]).sum(), np.append(z @ design, z @ z - len(y)) / x[-1]


def documented(family, X, y, x, fit_intercept=True):
    """The log posterior and its gradient, with the docstring's default prior."""
    design = np.column_stack([np.ones(len(y)), X]) if fit_intercept else X
    spread = (lambda v: v.std(axis=0)) if fit_intercept else lambda v: np.sqrt((v * v).mean(axis=0))
    s, n = spread(y) if family == "gaussian" else 1, design.shape[1]
    matrix, means, sds = np.eye(n), np.zeros(n), 2.5 * s / spread(X)
    if fit_intercept:
        matrix[0], sds = design.mean(axis=0), np.append(2.5 * s, sds)
        means[0] = {"gaussian": y.mean(), "logistic": 0, "poisson": np.log((abs(y.sum()) + 0.5) / len(y))}[family]
    value, gradient = likelihood(family, design, y, x)
    value += reference.norm.logpdf(matrix @ x[:n], means, sds).sum()
    gradient[:n] -= (matrix @ x[:n] - means) / sds**2 @ matrix
    if family == "gaussian":
        value, gradient[-1] = value + reference.expon.logpdf(x[-1], scale=s), gradient[-1] - 1 / s
    return value, gradient


def assert_same(actual, expected):
    assert_allclose(actual[0], expected[0], rtol=1e-12)
    assert_allclose(actual[1], expected[1], rtol=0, atol=1e-12 * abs(expected[1]).max())


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("family", FAMILIES)
def test_is_the_documented_posterior(rng, family, fit_intercept):
    X, y = simulate(rng, family)
    glm = GLM(X, y, family, fit_intercept)
    x = rng.uniform(0.1, 0.6, glm.dim)
    assert_same(glm(x), documented(family, X, y, x, fit_intercept))
    differences = [(glm(x + step)[0] - glm(x - step)[0]) / 2e-5 for step in 1e-5 * np.eye(glm.dim)]
    assert_allclose(glm(x)[1], differences, rtol=1e-6)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n", [2, 7, 8, 9])
def test_a_gaussian_posterior_of_about_as_few_rows_as_columns(rng, n, fit_intercept):
    X, y = rng.normal(size=(n, 9)), rng.normal(size=n)
    glm = GLM(X, y, "gaussian", fit_intercept)
    x = rng.uniform(0.1, 0.6, glm.dim)
    assert_same(glm(x), documented("gaussian", X, y, x, fit_intercept))


@pytest.mark.parametrize("family", ["logistic", "poisson"])
def test_every_tail_length_and_many_panels(isa, rng, family):
    for n, d in [*((n, 1 + n % 5) for n in range(2, 67)), (9001, 16)]:
        X, y = simulate(rng, family, n, d)
        x = rng.normal(size=d + 1) / d
        assert_same(GLM(X, y, family)(x), documented(family, X, y, x))


def test_extreme_predictors(isa, rng):
    X, y = simulate(rng, "logistic", 9001, 2)
    glm = GLM(X, y)
    for size in [0, 1e-300, 30, 700, 1e5, 1e100]:
        assert_same(glm(np.full(3, size)), documented("logistic", X, y, np.full(3, float(size))))
    counts = GLM(X[:37], y[:37], "poisson")
    for height in [-1e5, -740, 690]:
        x = np.array([height, 0.1, 0.1])
        assert_same(counts(x), documented("poisson", X[:37], y[:37], x))
    assert counts([800, 0, 0])[0] == -np.inf
    assert np.isnan([glm([np.nan, 0, 0])[0], counts([np.nan, 0, 0])[0]]).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_the_callers_prior_is_in_the_datas_units(rng, family):
    X, y = simulate(rng, family)
    loc, scale = rng.normal(size=4), rng.uniform(1, 2, 4)
    glm = GLM(X, y, family, prior=stats.norm(loc, scale))
    x = rng.uniform(0.1, 0.6, glm.dim)
    value, gradient = likelihood(family, np.column_stack([np.ones(len(y)), X]), y, x)
    gradient[:4] -= (x[:4] - loc) / scale**2
    if family == "gaussian":
        value, gradient[4] = value + reference.expon.logpdf(x[4], scale=y.std()), gradient[4] - 1 / y.std()
    assert_same(glm(x), (value + reference.norm.logpdf(x[:4], loc, scale).sum(), gradient))


@pytest.mark.parametrize("family", FAMILIES)
def test_units_and_offsets_cost_no_digits(rng, family):
    X, y = simulate(rng, family, 256)
    X, units, offset = np.round(8 * X), 2.0 ** np.array([-200, 0, 200]), 2.0**30
    plain, moved = GLM(X, y, family), GLM((X + offset) * units, y, family)
    x = np.array([0.5, 0.125, -0.0625, 0.03125, 1.5])[: plain.dim]
    there = np.concatenate([[x[0] - offset * x[1:4].sum()], x[1:4] / units, x[4:]])
    assert_allclose(moved(there)[0], plain(x)[0], rtol=1e-13)


@pytest.mark.parametrize("prior", [None, stats.norm(1, 0.05)])
@pytest.mark.parametrize("family", FAMILIES)
def test_starts_are_spread_as_the_posterior_is(rng, family, prior):
    glm = GLM(*simulate(rng, family, 1000), family, prior=prior)
    starts = glm._native().starts(2000, rng)
    gradients = np.array([glm(x)[1] for x in starts])
    # Stein's identities: the gradient has a mean of 0, and a covariance of -1 with its own coordinate.
    assert abs(gradients.mean(axis=0) / gradients.std(axis=0)).max() < 0.25
    assert_allclose(((starts - starts.mean(axis=0)) * gradients).mean(axis=0), -1, atol=0.25)


@pytest.mark.parametrize("family", FAMILIES)
def test_degenerate_data_have_a_posterior(rng, family):
    x = rng.normal(size=40)
    collinear = np.column_stack([x, 2 * x, np.full(40, 0.1), np.zeros(40)])
    cases = [(collinear, x > 0), (rng.normal(size=(3, 8)), [0, 1, 1])]
    for X, y in cases + [(collinear, np.zeros(40)), ([[2.0]], [1])] * (family != "gaussian"):
        glm = GLM(X, y, family)
        starts = glm._native().starts(50, rng)
        assert abs(starts).max() < 200
        assert starts.std(axis=0).min() > 1e-3
        assert all(np.isfinite(np.append(*glm(start))).all() for start in starts)


def test_names_and_bounds(rng):
    pandas = pytest.importorskip("pandas")
    X, y = simulate(rng, "gaussian", d=2)
    glm = GLM(pandas.DataFrame(X, columns=["age", "dose"]), pandas.Series(y), "gaussian")
    assert (glm.dim, glm.names) == (4, ["intercept", "age", "dose", "sigma"])
    assert glm._native().bounds.tolist() == [[-np.inf, np.inf]] * 3 + [[0, np.inf]]
    assert glm([0, 0, 0, 0])[0] == glm([0, 0, 0, -1])[0] == -np.inf
    assert GLM(X.astype(np.float32), y > 0, fit_intercept=False).names == ["beta[0]", "beta[1]"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [0, 2, 1]}, r"y\[1\] is 2, but logistic"),
        ({"y": [0, 1, 1.5], "family": "poisson"}, r"y\[2\] is 1.5"),
        ({"y": [-1, 1, 1], "family": "poisson"}, r"y\[0\] is -1"),
        ({"y": [0, np.nan, 1]}, "y contains NaN in row 1"),
        ({"y": [0, 1]}, "3 rows, but y has 2"),
        ({"X": [[0], [1], [np.inf]]}, "X contains infinity in row 2"),
        ({"X": np.empty((0, 1)), "y": []}, "no rows"),
        ({"family": "probit"}, "family must be"),
        ({"y": [1, 3, 7], "family": "gaussian"}, "exact linear"),
        ({"y": [1, 1, 1], "family": "gaussian"}, "constant"),
        ({"prior": stats.norm(0, [1, 2, 3])}, "2 coefficients"),
        ({"prior": stats.norm(0, [1, -2])}, "scale > 0"),
        ({"X": pd.DataFrame({"intercept": [0, 1, 3]})}, "column named 'intercept'"),
        ({"X": pd.DataFrame({"sigma": [0, 1, 3]}), "family": "gaussian"}, "column named 'sigma'"),
        ({"prior": stats.laplace()}, "prior must be"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        GLM(**{"X": [[0], [1], [3]], "y": [0, 1, 0]} | arguments)


@pytest.mark.parametrize(
    ("x", "message"),
    [(np.ma.array([1, 2], mask=[0, 1]), "masked"), (np.array([1, 2j]), "Complex"), (np.eye(2), "one point")],
)
def test_a_point_must_be_a_real_vector(x, message):
    with pytest.raises(ValueError, match=message):
        GLM([[0], [1], [2]], [0, 1, 0])(x)
