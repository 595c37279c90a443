"""Distributions under scipy.stats's names. Any other name is SciPy's own."""

from functools import wraps
from importlib import import_module
from typing import TYPE_CHECKING, Any

from probkern._core.fallback import from_scipy

if TYPE_CHECKING:
    from probkern.stats._bernoulli import bernoulli
    from probkern.stats._beta import beta
    from probkern.stats._binom import binom
    from probkern.stats._categorical import categorical
    from probkern.stats._cauchy import cauchy
    from probkern.stats._chi2 import chi2
    from probkern.stats._covariance import Covariance
    from probkern.stats._dirichlet import dirichlet
    from probkern.stats._expon import expon
    from probkern.stats._gamma import gamma
    from probkern.stats._invgamma import invgamma
    from probkern.stats._laplace import laplace
    from probkern.stats._lineargaussian import LinearGaussian
    from probkern.stats._lognorm import lognorm
    from probkern.stats._multinomial import multinomial
    from probkern.stats._multivariate_normal import multivariate_normal
    from probkern.stats._multivariate_t import multivariate_t
    from probkern.stats._norm import norm
    from probkern.stats._poisson import poisson
    from probkern.stats._scale_mixture import scale_mixture
    from probkern.stats._t import t
    from probkern.stats._uniform import uniform

__all__ = [
    "Covariance",
    "LinearGaussian",
    "bernoulli",
    "beta",
    "binom",
    "categorical",
    "cauchy",
    "chi2",
    "dirichlet",
    "expon",
    "gamma",
    "invgamma",
    "laplace",
    "lognorm",
    "multinomial",
    "multivariate_normal",
    "multivariate_t",
    "norm",
    "poisson",
    "scale_mixture",
    "t",
    "uniform",
]

# These reach into the private parts of the family that they are given, so they get SciPy's own.
_NEED_SCIPYS_FAMILY = ("fit", "goodness_of_fit", "make_distribution")


def __getattr__(name: str) -> Any:
    """Each of our names lives in a module of its own, which loads on first use."""
    if name in __all__:
        value = getattr(import_module(f"{__name__}._{name.lower()}"), name)
    else:
        value = from_scipy("stats", name)
        value = _given_scipys_family(value) if name in _NEED_SCIPYS_FAMILY else value
    globals()[name] = value
    return value


def _given_scipys_family(function: Any) -> Any:
    @wraps(function)
    def call(dist: Any, *args: Any, **kwds: Any) -> Any:
        is_ours = type(dist).__module__.startswith(__name__)
        if is_ours and dist.name == "categorical":
            raise TypeError(f"{function.__name__} needs a family that SciPy has. Use categorical.fit.")
        return function(from_scipy("stats", dist.name) if is_ours else dist, *args, **kwds)

    return call


def __dir__() -> list[str]:
    return __all__
