"""Linear models that predict distributions, as scikit-learn estimators."""

from probkern.regression._bayesian import BayesianLinearRegression
from probkern.regression._heteroscedastic import HeteroscedasticRegression
from probkern.regression._linear import LinearRegression

__all__ = ["BayesianLinearRegression", "HeteroscedasticRegression", "LinearRegression"]
