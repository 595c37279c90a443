"""Every kind of model that a file can hold. Loading builds nothing else."""

from probkern._files import _distributions, _estimators, _graphs
from probkern._files._fields import Kind
from probkern.stats._frozen import Frozen

KINDS = {kind.name: kind for module in (_distributions, _estimators, _graphs) for kind in module.KINDS}
_BY_TYPE = {kind.cls: kind for kind in KINDS.values()}
_BY_TYPE |= dict.fromkeys(_distributions.COVARIANCE_FORMS, KINDS["Covariance"])


def kind_of(model: object) -> Kind | None:
    """None for a subclass too, whose methods a file could not hold."""
    kind = _BY_TYPE.get(type(model))
    if kind and isinstance(model, Frozen):  # the univariate families share their frozen types
        return KINDS.get(name) if _distributions.FAMILIES.get(name := model.dist.name) is model.dist else None
    return kind
