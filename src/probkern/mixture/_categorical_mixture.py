"""The mixture over rows of categories."""

import copy
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.arguments import AUTO, Domain, one_of
from probkern._core.blocks import AnyRows
from probkern._core.shards import shards_of
from probkern._core.types import Array, Floats, Seed, Table
from probkern.mixture._arguments import distributions
from probkern.mixture._categories import Categories, LabelTable, Survey
from probkern.mixture._discrete_families import CategoricalFamily, Tables
from probkern.mixture._discrete_fit import DiscreteFit
from probkern.mixture._discrete_mixture import FLOOR, DiscreteMixture
from probkern.mixture._em import Weighted, mixture_step
from probkern.mixture._estimator import Count, Frozen
from probkern.stats._class_draws import draw_classes


class CategoricalMixture(DiscreteMixture):
    """A mixture over rows of labels, which are independent within a component: a latent class model.

    It has the arguments, methods and attributes of `GaussianMixture` that are not about means or covariances.
    X may hold numbers or text. `categories` lists each column's, or by "auto" they are those seen, in sorted
    order. A label that is not among them is an error, or with `on_unknown="missing"` a missing cell.

    Attributes: `categories_` has an array per column, and `probabilities_` a matrix (n_components, n_categories)
    per column. A fitted probability is at least 1e-12.
    """

    _takes_numbers = False
    _parameters, init_params = ("weights", "probabilities"), "k-means++"
    _model_attributes = ("weights_", "_joined_probabilities")
    _domains: ClassVar = DiscreteMixture._domains | {
        "categories": AUTO | Domain("a list with each column's", lambda x: isinstance(x, list | tuple | np.ndarray)),
        "on_unknown": one_of("raise", "missing"),
    }

    categories: Any
    on_unknown: str
    probabilities_init: Sequence[ArrayLike] | None
    _categories: Categories
    _joined_probabilities: Floats

    def __init__(
        self,
        n_components: Count = 1,
        *,
        categories: str | Sequence[Sequence[Any]] = "auto",
        on_unknown: str = "raise",
        tol: float | str = "auto",
        max_iter: int = 10_000,
        n_init: int | str = "auto",
        weights_init: ArrayLike | None = None,
        probabilities_init: Sequence[ArrayLike] | None = None,
        frozen: Frozen = (),
        learning_decay: float = 0.7,
        random_state: Seed = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        nan_policy: str = "raise",
        rng: Seed = None,
    ) -> None:
        self._keep_arguments(locals())

    @classmethod
    def from_parameters(
        cls,
        weights: ArrayLike,
        probabilities: Sequence[ArrayLike],
        categories: Sequence[Sequence[Any]] | None = None,
        **params: Any,
    ) -> Self:
        """A model that is ready to score. Without `categories`, each column's are 0, 1, 2 and so on."""
        states = [range(np.atleast_1d(p).shape[-1]) for p in probabilities] if categories is None else categories
        model = cls(categories=[list(each) for each in states], **params)
        model._categories = Categories(model.categories, None)
        return model._ready(weights=weights, probabilities=probabilities)

    # ---- Parameters ----

    @property
    def categories_(self) -> tuple[Array, ...]:
        self._require_fitted()
        return tuple(_as_array(labels.states, labels.dtype) for labels in self._categories.columns)

    @property
    def probabilities_(self) -> tuple[Floats, ...]:
        self._require_fitted()
        return tuple(self._split(self._joined_probabilities))

    @probabilities_.setter
    def probabilities_(self, value: Sequence[ArrayLike]) -> None:
        self._joined_probabilities = self._join(value, "probabilities_", None)

    def _split(self, joined: Floats) -> list[Floats]:
        return np.split(joined, np.cumsum([len(values) for values in self._categories.values])[:-1], axis=1)

    def _join(self, tables: Sequence[ArrayLike], name: str, k: int | None) -> Floats:
        sizes = [len(values) for values in self._categories.values]
        if len(tables) != len(sizes):
            raise ValueError(f"{name} must have a matrix for each of the {len(sizes)} columns, not {len(tables)}.")
        k = k or len(np.atleast_1d(tables[0]))
        return np.hstack([distributions(tables[j], f"{name}[{j}]", (k, size)) for j, size in enumerate(sizes)])

    def _components(self, suffix: str) -> tuple[int, Floats]:
        return len(self._joined_probabilities), self._joined_probabilities

    def _attributes(self, components: Floats) -> dict[str, Any]:
        return {"_joined_probabilities": components}

    def _given(self, k: int, d: int) -> dict[str, Floats]:
        start = self.probabilities_init
        return {} if start is None else {"probabilities": self._join(start, "probabilities_init", k)}

    def _count_values(self, components: Floats) -> dict[str, int]:
        return {"probabilities": components.size - len(components) * len(self._categories.values)}

    # ---- Fitting ----

    def fit(
        self, X: Table, y: object = None, sample_weight: ArrayLike | None = None, *, labels: ArrayLike | None = None
    ) -> Self:
        draft, table = self._with_categories_of(X, keep=self._is_warm())
        self.__dict__ = vars(DiscreteMixture.fit(draft, table, y, sample_weight, labels=labels))
        return self

    def partial_fit(
        self, X: Table, y: object = None, sample_weight: ArrayLike | None = None, *, labels: ArrayLike | None = None
    ) -> Self:
        """As for the other mixtures. Under categories="auto", a new label becomes a column's last category."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, sample_weight=sample_weight, labels=labels)
        draft, table = self._with_categories_of(X, keep=True)
        self.__dict__ = vars(DiscreteMixture.partial_fit(draft, table, y, sample_weight, labels=labels))
        return self

    def _with_categories_of(self, X: Table, keep: bool) -> tuple[Self, Table]:
        """A copy to fit, so that a failure leaves this model whole; and X, with what was found of it kept."""
        self._domains["categories"].check("categories", self.categories)
        draft, is_auto, table = copy.copy(self), isinstance(self.categories, str), shards_of(X) or LabelTable(X)
        survey = Survey.of(table, with_labels=is_auto)
        if not keep:
            vars(draft).pop("feature_names_in_", None)
            names = survey.names if is_auto or len(self.categories) == len(survey.labels) else None
            draft._categories = Categories.found_in(survey) if is_auto else Categories(self.categories, names)
        elif is_auto and len(survey.labels) == len(self._categories.columns):
            draft._categories = wider = Categories.found_in(survey, self._categories)
            old_and_new = zip(self.probabilities_, wider.values, strict=True)
            draft._joined_probabilities = np.hstack(
                [np.pad(p, [(0, 0), (0, len(new) - p.shape[1])], constant_values=FLOOR) for p, new in old_and_new]
            )
        return draft, table if isinstance(table, LabelTable) else X

    def _as_rows(self, X: Table) -> Rows:
        if "_categories" not in vars(self):
            self._require_fitted()
        table = X if isinstance(X, LabelTable) else LabelTable(X)
        if table.names is not None and "feature_names_in_" in vars(self):
            self._check_names(table.names)
        return self._categories.encode(table, self.on_unknown != "missing" and self._refuses_nonfinite())

    def _tables(self) -> Tables:
        self._domains["on_unknown"].check("on_unknown", self.on_unknown)
        return self._categories.tables(self._marginalizes, self.on_unknown == "missing")

    def _build_scorer(self, itemsize: int) -> Scorer:
        weights, probabilities = self._model()
        return self._tables().scorer(probabilities, weights, self._marginalizes)

    def _support(self, n_features: int) -> Scorer:
        tables = self._tables()
        return tables.scorer(np.ones((1, tables.sizes.sum())), np.ones(1), False)

    def _new_family(self, rows: AnyRows, marginalizes: bool) -> CategoricalFamily:
        return CategoricalFamily(rows, marginalizes, FLOOR, self._tables())

    def _around(self, centres: Floats, fit: DiscreteFit) -> Floats:
        values = self._categories.values
        uniform = np.concatenate([np.full(len(each), 1 / len(each)) for each in values])
        overall = mixture_step(fit.family, Weighted(np.ones(1), uniform[None]), labelled=False)[1].components
        nearest = [
            np.arange(len(each)) == abs(column[:, None] - each).argmin(axis=1, keepdims=True)
            for column, each in zip(centres.T, values, strict=True)
        ]
        return np.asarray((np.hstack(nearest) + overall) / 2)

    def _draw(self, components: Floats, counts: Array, rng: np.random.Generator) -> Array:
        columns = []
        for states, table in zip(self.categories_, self._split(components), strict=True):
            codes = [draw_classes(p, (n,), rng) for p, n in zip(table, counts, strict=True)]
            columns.append(states[np.concatenate(codes)])
        is_mixed = len({column.dtype.kind for column in columns}) > 1  # promotion would change some labels
        return np.stack(columns, axis=1, dtype=object if is_mixed else None)


def _as_array(states: tuple[Any, ...], dtype: np.dtype[Any]) -> Array:
    array = np.array(states, dtype=dtype)
    array.flags.writeable = False
    return array
