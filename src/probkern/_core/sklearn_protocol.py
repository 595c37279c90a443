"""The hooks that scikit-learn's meta-estimators call. Only those import it."""

import inspect
import sys
from functools import partial
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.arguments import one_of
from probkern._core.types import Array, Table


class Configurable:
    """Constructor arguments, and requests for routed metadata."""

    _defaults: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        parameters = inspect.signature(cls).parameters.values()
        cls._defaults = {p.name: p.default for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}

    def _keep_arguments(self, arguments: dict[str, Any]) -> None:
        """Store the constructor's `locals()` under their own names."""
        vars(self).update(arguments)
        del vars(self)["self"]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in self._defaults}

    def set_params(self, **params: Any) -> Self:
        """Change the constructor's arguments, for the next fit."""
        if unknown := sorted(params.keys() - self._defaults.keys()):
            raise ValueError(f"Invalid parameter {unknown[0]!r} for {self!r}. Valid are: {sorted(self._defaults)}.")
        for name, value in params.items():
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        changed = [f"{k}={v!r}" for k, v in self.get_params().items() if repr(v) != repr(self._defaults[k])]
        return f"{type(self).__name__}({', '.join(changed)})"

    def get_metadata_routing(self) -> Any:
        """The requests for `sample_weight`, as scikit-learn's meta-estimators read them."""
        from sklearn.base import clone
        from sklearn.utils.metadata_routing import MetadataRequest

        if "_metadata_request" in vars(self):
            return clone(self._metadata_request, safe=False)
        request = MetadataRequest(owner=type(self).__name__)
        for method in filter(partial(hasattr, self), ("fit", "partial_fit", "score")):
            getattr(request, method).add_request(param="sample_weight", alias=None)
        return request

    def set_fit_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether a meta-estimator should pass `sample_weight` to `fit`."""
        return self._request("fit", sample_weight)

    def set_partial_fit_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether a meta-estimator should pass `sample_weight` to `partial_fit`."""
        return self._request("partial_fit", sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether a meta-estimator should pass `sample_weight` to `score`."""
        return self._request("score", sample_weight)

    def _request(self, method: str, alias: bool | str | None) -> Self:
        request = self.get_metadata_routing()
        getattr(request, method).add_request(param="sample_weight", alias=alias)
        self._metadata_request: Any = request  # `clone` copies the attribute of this name
        return self


class NamedOutput:
    """For a transformer whose output columns are numbered after its class."""

    n_features_in_: int

    def _n_features_out(self) -> int:
        raise NotImplementedError

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Names for the columns of `transform`."""
        names = np.array([f"{type(self).__name__.lower()}{k}" for k in range(self._n_features_out())], dtype=object)
        if input_features is None:
            return names
        if not np.array_equal(getattr(self, "feature_names_in_", input_features), input_features):
            raise ValueError("input_features is not equal to feature_names_in_.")
        if np.size(input_features) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to number of features ({self.n_features_in_}).")
        return names

    def set_output(self, *, transform: str | None = None) -> Self:
        """Have `transform` return a "pandas" or "polars" frame, or by "default" an array."""
        if transform is not None:
            one_of("default", "pandas", "polars").check("transform", transform)
            self._sklearn_output_config = {"transform": transform}  # `clone` copies this one too
        return self

    def _as_configured(self, result: Array, X: Table) -> Any:
        library = vars(self).get("_sklearn_output_config", {}).get("transform")
        if library is None and (sklearn := sys.modules.get("sklearn")):
            library = sklearn.get_config()["transform_output"]
        if library in (None, "default"):
            return result
        module, names = import_module(library), list(self.get_feature_names_out())
        if library == "polars":
            return module.DataFrame(result, schema=names, orient="row")
        return module.DataFrame(result, X.index if isinstance(X, module.DataFrame) else None, names, copy=False)
