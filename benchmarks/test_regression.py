from functools import partial

import numpy as np
import scipy.linalg
import sklearn.linear_model
from harness import DTYPES, OURS, Case, each_contender, measure

from probkern.regression import BayesianLinearRegression, HeteroscedasticRegression, LinearRegression

# Rows and columns.
SHAPES = [(2_000_000, 2), (1_000_003, 7), (500_000, 16), (100_001, 65), (50_000, 200)]


def inputs(n, d, dtype):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    y = 1 + X @ rng.normal(size=d) + np.exp(X @ rng.normal(size=d) * 0.3 / np.sqrt(d)) * rng.normal(size=n)
    return X.astype(dtype), y.astype(dtype), rng.uniform(size=n).astype(dtype)


def normal_equations(X, y, weights=None):
    """The quickest way in NumPy. It squares the condition number, which these columns can afford."""
    centred = X - np.average(X, 0, weights)
    weighted = centred if weights is None else centred * weights[:, None]
    return np.linalg.solve(weighted.T @ centred, y @ weighted)


def fisher_scoring(X, y):
    """The slopes of the log scale, by turns of weighted least squares and a scoring step."""
    A = np.column_stack([np.ones_like(y), X])
    inverse, log_scale = np.linalg.inv(A.T @ A), np.zeros(A.shape[1], X.dtype)
    for _ in range(100):
        precisions = np.exp(-2 * (A @ log_scale))
        weighted = A * precisions[:, None]
        squares = (y - A @ np.linalg.solve(weighted.T @ A, y @ weighted)) ** 2 * precisions
        level = squares.mean()
        step = inverse @ ((squares / level - 1) @ A) / 2
        step[0] += np.log(level) / 2
        log_scale += step
        if np.abs(step).max() < (1e-9 if X.itemsize == 8 else 1e-5):
            break
    return log_scale[1:]


def fitting(cls, weighted, X, y, weights):
    return lambda: cls().fit(X, y, weights if weighted else None).coef_


def predicting(cls, X, y, _):
    return partial(cls().fit(X, y).predict, X)


def scoring(cls, X, y, _):
    return partial(cls().fit(X, y).score, X, y)


def plain_prediction(X, y, _):
    model = LinearRegression().fit(X, y)
    coef, intercept = model.coef_.astype(X.dtype), float(model.intercept_)
    return lambda: X @ coef + intercept


def predictive_scales(X, y, _):
    model = LinearRegression().fit(X, y)
    return lambda: model.predict_dist(X).args[2]


def plain_scales(X, y):
    model, mean, share = LinearRegression().fit(X, y), X.mean(axis=0), 1 / len(X)
    whitener = scipy.linalg.inv(np.linalg.qr(X - mean, mode="r"))

    def call(X):
        white = (X - mean) @ whitener
        scales = model.residual_std_ * np.sqrt(1 + share + np.einsum("ij,ij->i", white, white))
        return (X @ model.coef_ + model.intercept_, scales)[1]

    return call


def estimators(run, *arguments):
    return {
        OURS: partial(run, LinearRegression, *arguments),
        "scikit-learn": partial(run, sklearn.linear_model.LinearRegression, *arguments),
    }


def cases(work, contenders, shapes=SHAPES, dtypes=DTYPES, **options):
    for n, d in shapes:
        for dtype in dtypes:
            yield Case(work, f"{n} x {d}", dtype, partial(inputs, n, d, dtype), contenders, **options)


def all_cases():
    by_hand = {"NumPy": lambda X, y, _: partial(normal_equations, X, y)}
    yield from cases("least squares fit", estimators(fitting, False) | by_hand)
    by_hand = {"NumPy": lambda *data: partial(normal_equations, *data)}
    yield from cases("least squares fit, weighted", estimators(fitting, True) | by_hand, SHAPES[::2])
    yield from cases("least squares predict", estimators(predicting) | {"NumPy": plain_prediction}, SHAPES[::2])
    yield from cases("least squares score", estimators(scoring), SHAPES[::2])
    scales = {OURS: predictive_scales, "NumPy": lambda X, y, _: partial(plain_scales(X, y), X)}
    yield from cases("least squares predict_dist", scales, SHAPES[::2], ["float64"])
    bayesian = {
        OURS: partial(fitting, BayesianLinearRegression, False),
        "scikit-learn": partial(fitting, sklearn.linear_model.BayesianRidge, False),
    }
    yield from cases("Bayesian regression fit", bayesian, SHAPES[::2], check=False)  # the priors differ
    heteroscedastic = {
        OURS: lambda X, y, _: lambda: HeteroscedasticRegression().fit(X, y).log_scale_coef_,
        "NumPy": lambda X, y, _: partial(fisher_scoring, X, y),
    }
    yield from cases("heteroscedastic fit", heteroscedastic, [(500_000, 2), (200_000, 16), (50_001, 65)])


@each_contender(all_cases())
def test_regression(benchmark, case, contender):
    measure(benchmark, case, contender)
