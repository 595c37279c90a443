"""The fields of frozen distributions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from probkern import stats
from probkern._core.arguments import BOOLEAN, Domain, one_of
from probkern._core.intake import checked_floats, frozen_floats
from probkern._files._fields import (
    ANYTHING,
    COUNT,
    DICT,
    LIST,
    NONE,
    NUMBER,
    Fields,
    Kind,
    checked,
    floats,
    instance_of,
    list_of,
)
from probkern.mixture._frozen_mixture import Mixture
from probkern.mixture._frozen_scoring import Terms
from probkern.stats._covariance import Covariance, FromMatrices, FromRoots, FromVariances, as_covariance
from probkern.stats._dirichlet import Dirichlet
from probkern.stats._elliptical import Adopted, Elliptical
from probkern.stats._family import Family
from probkern.stats._frozen import Frozen
from probkern.stats._lineargaussian import LinearGaussian
from probkern.stats._multinomial import Multinomial
from probkern.stats._multivariate_normal import MultivariateNormal
from probkern.stats._multivariate_t import MultivariateT
from probkern.stats._scale_mixture import ScaleMixture
from probkern.stats._simplex import Probabilities

FAMILIES = {name: family for name in stats.__all__ if isinstance(family := getattr(stats, name), Family)}
COVARIANCE_FORMS = (FromVariances, FromMatrices, FromRoots)
COVARIANCE = instance_of("a Covariance", Covariance)
DISTRIBUTION = instance_of("a frozen distribution", Frozen, Elliptical, Dirichlet, Multinomial, ScaleMixture, Mixture)


def _seeded(name: str, cls: type, fields_of: Callable[[Any], Fields], build: Callable[[Fields], Any]) -> Kind:
    """A kind with one more field: its own random stream, or None for NumPy's global one."""

    def with_stream(fields: Fields) -> Any:
        stream = fields.pop("random_state")
        (instance_of("a Generator", np.random.Generator) | NONE).check("random_state", stream)
        dist = build(fields)
        dist.random_state = stream
        return dist

    return Kind(name, cls, lambda dist: fields_of(dist) | {"random_state": dist._generator}, with_stream)


# ---- Univariate families ----


def _frozen_fields(dist: Frozen) -> Fields:
    anew = type(dist)(dist.dist, dist.args, dist.kwds)
    for then, now in zip(dist._parameters, anew._parameters, strict=True):
        if then is not now and not np.array_equal(
            getattr(then, "values", then), getattr(now, "values", now), equal_nan=True
        ):
            raise ValueError("an argument was changed in place after it was frozen. Freeze it again.")
    return {"args": list(dist.args), "kwds": dist.kwds}


def _frozen_from(family: Family, fields: Fields) -> Any:
    args, kwds = checked(fields, args=LIST, kwds=DICT)
    dist = family(*args, **kwds)
    # Freezing leaves these to the first use: that the parameters broadcast, and that floats can hold them.
    np.broadcast(*(p.valid if isinstance(p, Probabilities) else p * 1.0 for p in dist._parameters))
    return dist


# ---- Covariances ----


def _covariance_fields(cov: Covariance) -> Fields:
    """In the form that it was factored from. A matrix would lose half the digits of roots."""
    factors = cov._factors
    if isinstance(cov, FromVariances):
        return {"form": "variances", "variances": cov._variances}
    if isinstance(cov, FromMatrices):
        has_singular = factors.null is not None or factors.pinned is not None
        return {"form": "matrices", "matrices": cov.covariance, "allow_singular": has_singular}
    return {
        "form": "roots",
        "covariance": cov.covariance,
        "root": cov._root,
        "whitener": cov._whitener,
        "log_pdet": float(factors.log_pdet),
        "rank": int(factors.rank),
        "null": factors.null,
        "pinned": factors.pinned,
    }


def _covariance_from(fields: Fields) -> Covariance:
    one_of("variances", "matrices", "roots").check("form", form := fields.pop("form"))
    if form == "variances":
        return Covariance.from_diagonal(*checked(fields, variances=floats(1)))
    if form == "matrices":
        stack = Domain("a float64 array of 2 or more axes", lambda x: floats().contains(x) and x.ndim >= 2)
        matrices, allow_singular = checked(fields, matrices=stack, allow_singular=BOOLEAN)
        return as_covariance(matrices, None, "matrices", allow_singular)
    return _roots_from(fields)


def _roots_from(fields: Fields) -> Covariance:
    matrix, root, whitener, log_pdet, rank, null, pinned = checked(
        fields,
        **dict.fromkeys(["covariance", "root", "whitener"], floats(2)),
        log_pdet=NUMBER,
        rank=COUNT,
        null=floats(2) | NONE,
        pinned=floats(1) | NONE,
    )
    dim = len(matrix)
    for name in ("covariance", "root", "whitener", "log_pdet", "null", "pinned"):
        if fields[name] is not None:
            checked_floats(fields[name], name, (dim,) * np.ndim(fields[name]))
    if rank > dim or (rank == dim) != (null is None) or (null is None and pinned is not None):
        raise ValueError(f"its rank, {rank} of {dim}, disagrees with its null space.")
    cov = FromRoots(whitener, root, float(log_pdet), covariance=frozen_floats(matrix, "covariance"))
    cov._factors = cov._factors._replace(rank=np.array(float(rank)), null=null, pinned=pinned)
    return cov


# ---- Vectors ----


def _elliptical_fields(own: tuple[str, ...], dist: Elliptical) -> Fields:
    return {
        "location": dist._centre,
        "matrix": dist._cov,
        "allow_singular": bool(dist._allow_singular),
        "squeeze_draws": dist._squeezes_draws,
    } | {name: getattr(dist, name) for name in own}


def _elliptical_from(cls: type[Elliptical], own: dict[str, Domain], fields: Fields) -> Elliptical:
    location, matrix, allow_singular, squeezes, *_ = checked(
        fields, location=floats(), matrix=COVARIANCE, allow_singular=BOOLEAN, squeeze_draws=BOOLEAN, **own
    )
    if location.shape[-1:] != matrix.shape[-1:]:
        raise ValueError(f"location has shape {location.shape}, but matrix has shape {matrix.shape}.")
    dist = cls(Adopted(location), matrix, allow_singular=allow_singular, seed=None, **{k: fields[k] for k in own})
    dist._squeezes_draws = squeezes
    return dist


def _elliptical(name: str, cls: type[Elliptical], **own: Domain) -> Kind:
    return _seeded(name, cls, partial(_elliptical_fields, tuple(own)), partial(_elliptical_from, cls, own))


def _multinomial_fields(dist: Multinomial) -> Fields:
    return {"n": dist._n, "values": dist._chances.values, "are_logits": dist._chances.are_logits}


def _multinomial_from(fields: Fields) -> Multinomial:
    n, values, are_logits = checked(fields, n=ANYTHING, values=ANYTHING, are_logits=BOOLEAN)
    return stats.multinomial(n, logits=values) if are_logits else stats.multinomial(n, values)


# ---- Distributions made of others ----


def _linear_gaussian_fields(system: LinearGaussian) -> Fields:
    return {"prior": system.prior, "W": system.W, "b": system.b, "noise_cov": system._noise.cov_object}


def _linear_gaussian_from(fields: Fields) -> LinearGaussian:
    return LinearGaussian(*checked(fields, prior=DISTRIBUTION, W=floats(2), b=floats(1), noise_cov=COVARIANCE))


def _mixture_from(fields: Fields) -> Mixture:
    parts, weights = checked(fields, distributions=list_of(DISTRIBUTION), weights=floats())
    mixture = Mixture(parts, weights)
    # Dividing the weights by their sum once more could move their last bits.
    mixture._weights, mixture._terms = weights, Terms(mixture._terms.components, weights)
    return mixture


KINDS = [
    *(_seeded(name, each._frozen, _frozen_fields, partial(_frozen_from, each)) for name, each in FAMILIES.items()),
    _seeded(
        "dirichlet",
        Dirichlet,
        lambda dist: {"alpha": dist.alpha},
        lambda fields: Dirichlet(*checked(fields, alpha=floats())),
    ),
    _seeded("multinomial", Multinomial, _multinomial_fields, _multinomial_from),
    Kind("Covariance", Covariance, _covariance_fields, _covariance_from),
    _elliptical("multivariate_normal", MultivariateNormal, maxpts=NUMBER | NONE, abseps=NUMBER, releps=NUMBER),
    _elliptical("multivariate_t", MultivariateT, df=NUMBER),
    Kind("LinearGaussian", LinearGaussian, _linear_gaussian_fields, _linear_gaussian_from),
    _seeded(
        "scale_mixture",
        ScaleMixture,
        lambda dist: {"variance_dist": dist.variance_dist, "loc": dist._loc},
        lambda fields: ScaleMixture(*checked(fields, variance_dist=DISTRIBUTION, loc=floats())),
    ),
    _seeded(
        "Mixture",
        Mixture,
        lambda dist: {"distributions": list(dist.distributions), "weights": dist.weights},
        _mixture_from,
    ),
]
