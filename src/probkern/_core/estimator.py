"""What every fitted model shares: its attributes, its scorers and the checks on its input."""

import copy
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._rows import Rows
from probkern._core._scoring import Scorer, ready_scorer
from probkern._core.arguments import NAN_POLICY, Domain
from probkern._core.blocks import AnyRows, Blocks
from probkern._core.errors import NotFittedError, compatible, warn
from probkern._core.faults import finite_rows, require_finite
from probkern._core.intake import as_rows, frozen_floats, with_sample_weight
from probkern._core.shards import shards_of
from probkern._core.sklearn_protocol import Configurable
from probkern._core.types import Array, Table


class Estimator(Configurable):
    """A model that scores rows.

    The attributes in `_model_attributes` define it. They are held as read-only copies, and assigning
    one drops the scorers built from them, so what a caller sees is always what scores.
    """

    _domains: ClassVar[dict[str, Domain]]
    _checks: ClassVar[list[tuple[str, Domain, object]]]  # each with a default that needs none
    _model_attributes: ClassVar[tuple[str, ...]]
    _estimator_kind: ClassVar[str]
    _nan_policies: ClassVar[Domain] = NAN_POLICY
    _takes_numbers: ClassVar[bool] = True  # `_as_rows` takes a real matrix as it is

    nan_policy: str
    n_features_in_: int
    feature_names_in_: Array

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._checks = []
        for name, domain in getattr(cls, "_domains", {}).items():
            is_valid = name in cls._defaults and domain.contains(cls._defaults[name])
            cls._checks.append((name, domain, cls._defaults[name] if is_valid else object()))

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._model_attributes:
            value = frozen_floats(value, name)
        if name in self._model_attributes or (name in self._defaults and "_memo" in vars(self)):
            vars(self)["_memo"] = {}
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_memo"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            Estimator.__setattr__(self, name, value)

    def __sklearn_is_fitted__(self) -> bool:
        return all(name in vars(self) for name in self._model_attributes)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        inputs = InputTags(allow_nan=self.nan_policy != "raise")
        return Tags(self._estimator_kind, TargetTags(required=False), input_tags=inputs)

    def _build_scorer(self, itemsize: int) -> Scorer:
        """Check the model's attributes, and pack them for input of the given float size."""
        raise NotImplementedError

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise compatible(NotFittedError)(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _derived[Derived](self, key: Hashable, build: Callable[..., Derived], *arguments: Any) -> Derived:
        """build(*arguments), kept until an attribute is assigned. Scorers have their itemsize for a key."""
        known: dict[Hashable, Derived] = vars(self).get("_memo", {})
        if key not in known:
            self._require_fitted()
            known[key] = build(*arguments)
        return known[key]

    def _scorer(self, itemsize: int) -> Scorer:
        return self._derived(itemsize, self._build_scorer, itemsize)

    def _refuses_nonfinite(self) -> bool:
        if self.nan_policy == "raise":
            return True
        self._nan_policies.check("nan_policy", self.nan_policy)
        return self.nan_policy != "propagate"

    @property
    def _marginalizes(self) -> bool:
        return self.nan_policy == "marginalize"

    def _as_rows(self, X: Table) -> Rows:
        return as_rows(X)

    def _weigh(self, rows: Rows, sample_weight: ArrayLike | None) -> Rows:
        rows = with_sample_weight(rows, sample_weight)
        if rows.has_zero_weights and self._refuses_nonfinite():
            require_finite(rows, missing_ok=self._marginalizes)  # the loops never look at such rows
        return rows

    def _check_arguments(self) -> None:
        for name, domain, usual in self._checks:
            if (value := getattr(self, name)) is not usual:
                domain.check(name, value)

    def _prepared(self, rows: Rows, sample_weight: ArrayLike | None) -> Rows:
        """Check the arguments, and weigh the rows. Under nan_policy="propagate", one that is not finite gets none."""
        self._check_arguments()
        rows = self._weigh(rows, sample_weight)
        if not self._refuses_nonfinite() and not (finite := finite_rows(rows)).all():
            rows = rows.with_weights(finite if rows.weights is None else finite * rows.weights)
        return rows

    def _snapshot(self) -> Self:
        """The model as it is now, for work that is done later or elsewhere."""
        return copy.copy(self)

    def _table(self, read: Callable[..., Rows], X: Table, **per_row: Any) -> AnyRows:
        """read(self, X, ...) for input that can be held whole, and else its blocks."""
        if (shards := shards_of(X, **per_row)) is None:
            return read(self, X, *per_row.values())
        return Blocks(shards, partial(read, self._snapshot()))

    def _read_weighted(self, X: Table, sample_weight: ArrayLike | None) -> Rows:
        return self._weigh(self._as_rows(X), sample_weight)

    def _read_for_fit(self, X: Table, sample_weight: ArrayLike | None) -> Rows:
        return self._prepared(self._as_rows(X), sample_weight)

    def _checked(self, rows: AnyRows) -> Scorer:
        """The scorer for these rows, if they have the model's columns."""
        scorer = self._scorer(rows.itemsize)
        self._check_columns(rows, scorer)
        return scorer

    def _scoring_rows(self, X: Table) -> tuple[Scorer, Rows]:
        if self._takes_numbers and (ready := ready_scorer(self.__dict__, X)):
            return ready
        rows = self._as_rows(X)
        return self._checked(rows), rows

    def _check_columns(self, rows: AnyRows, scorer: Scorer) -> None:
        if "feature_names_in_" in vars(self):
            self._check_names(rows.names)
        if rows.n_features != scorer.n_features:
            raise ValueError(
                f"X has {rows.n_features} features, but {type(self).__name__} is expecting "
                f"{scorer.n_features} features as input."
            )

    def _check_names(self, names: tuple[str, ...] | None) -> None:
        fitted = tuple(self.feature_names_in_)
        if names is None:
            owner = type(self).__name__
            warn(f"X does not have valid feature names, but {owner} was fitted with feature names.", UserWarning)
        elif names != fitted:
            raise ValueError(_name_mismatch(names, fitted))

    def _adopt(self, rows: AnyRows | None, **fitted: Any) -> None:
        """Take on a finished fit in one step, so that a failure before it leaves the old model whole.

        Without `rows`, the model's columns stay the same.
        """
        state: dict[str, Any] = self.__dict__ | fitted | {"_memo": {}}
        for name in self._model_attributes:
            if name in fitted:
                state[name] = frozen_floats(fitted[name], name)
        if rows is not None:
            state["n_features_in_"] = rows.n_features
            state.pop("feature_names_in_", None)
        if rows is not None and rows.names is not None:
            state["feature_names_in_"] = np.array(rows.names, dtype=object)
        object.__setattr__(self, "__dict__", state)


def require_rows(rows: AnyRows, needed: int, purpose: str) -> None:
    if (usable := rows.n_usable) < needed:
        which = "" if usable == rows.n_rows else " that are finite and have weight"
        raise ValueError(f"X has n_samples={usable}{which}, but {purpose} needs at least {needed}.")


def _name_mismatch(names: tuple[str, ...], fitted: tuple[str, ...]) -> str:
    """Worded as scikit-learn's checks expect."""
    lines = ["The feature names should match those that were passed during fit."]
    for heading, these, those in (
        ("unseen at fit time", names, fitted),
        ("seen at fit time, yet now missing", fitted, names),
    ):
        if extra := sorted(set(these) - set(those)):
            lines += [f"Feature names {heading}:", *(f"- {name}" for name in extra[:5] + ["..."] * (len(extra) > 5))]
    if len(lines) == 1:
        lines.append("Feature names must be in the same order as they were in fit.")
    return "\n".join(lines) + "\n"
