"""K-means with scikit-learn's interface."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.arguments import BOOLEAN, N_INIT, NON_NEGATIVE, Domain, integer_from, one_of
from probkern._core.blocks import AnyRows
from probkern._core.errors import warn
from probkern._core.estimator import Estimator, require_rows
from probkern._core.intake import checked_floats
from probkern._core.output import deliver_labels, in_precision_of, output_for
from probkern._core.progress import tracked
from probkern._core.randomness import generator
from probkern._core.rowwise import rowwise
from probkern._core.shards import is_lazy
from probkern._core.sklearn_protocol import NamedOutput
from probkern._core.summary import Columns, itemsize_for, sample_rows
from probkern._core.types import Array, Floats, Out, Seed, Table
from probkern.cluster._breathing import searched_start
from probkern.cluster._centres import Centres
from probkern.cluster._costs import Space
from probkern.cluster._lloyd import Partition, lloyd
from probkern.cluster._passes import survey
from probkern.cluster._seeding import kmeans_plus_plus, random_rows

SEEDINGS = {"k-means++": kmeans_plus_plus, "random": random_rows}


class KMeans(Estimator, NamedOutput):
    """K-means clustering, with the arguments, methods and attributes of scikit-learn's.

    The default start, k-means++ with `n_init="auto"`, goes on to move centres from crowded regions to
    starved ones; a number for `n_init` gives that many plain starts.

    `copy_x` and `algorithm` are accepted and change nothing: X is never modified, and rows that cannot
    have changed sides are always skipped. With `nan_policy="propagate"`, a row that is not finite is
    left out of the fit and gets the label -1. `rng` takes what `np.random.default_rng` takes.

    Attributes: `cluster_centers_` (n_clusters, n_features), `labels_`, `inertia_`, `n_iter_`,
    `n_features_in_` and, after a fit on named columns, `feature_names_in_`.
    """

    _estimator_kind = "clusterer"
    _model_attributes = ("cluster_centers_",)
    _domains: ClassVar = {
        "n_clusters": integer_from(1),
        "init": one_of(*SEEDINGS) | Domain("an array or a callable", lambda x: callable(x) or np.ndim(x) > 0),
        "n_init": N_INIT,
        "max_iter": integer_from(1),
        "tol": NON_NEGATIVE,
        "verbose": integer_from(0) | BOOLEAN,
        "copy_x": BOOLEAN,
        "algorithm": one_of("lloyd", "elkan"),
    }

    n_clusters: int
    init: str | ArrayLike | Callable[..., ArrayLike]
    n_init: int | str
    max_iter: int
    tol: float
    verbose: int
    random_state: Seed
    rng: Seed
    cluster_centers_: Floats
    labels_: NDArray[np.int32]
    inertia_: float
    n_iter_: int

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | ArrayLike | Callable[..., ArrayLike] = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Seed = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        nan_policy: str = "raise",
        rng: Seed = None,
    ) -> None:
        self._keep_arguments(locals())

    @tracked
    def fit(self, X: Table, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the centres, and keep the best of `n_init` runs."""
        rows = self._table(KMeans._read_for_fit, X, sample_weight=sample_weight)
        require_rows(rows, self.n_clusters, f"n_clusters={self.n_clusters}")
        rows.keep_tiles(rows.itemsize)
        columns = Columns.of(rows)
        space, rng = Space(rows, columns.itemsize), generator(self.rng, self.random_state)
        tol = self.tol * columns.variances.mean()

        def report(n_iter: int, centres: Floats) -> None:
            print(f"Iteration {n_iter - 1}, inertia {_outcome(rows, centres)['inertia_']}.")

        best: dict[str, Any] = {}
        for _ in range(self._count_starts()):
            start = self._seed(space, columns, rng)
            centres, n_iter = lloyd(space, start, self.max_iter, tol, report if self.verbose else None)
            outcome = _outcome(rows, centres)
            # A later run must win by more than rounding, which would only shuffle the labels.
            if not best or outcome["inertia_"] < best["inertia_"] * (1 - 1e-7):
                best = outcome | {"n_iter_": n_iter}
        if (n_distinct := np.count_nonzero(best["_cluster_weights"])) < self.n_clusters:
            warn(
                f"Number of distinct clusters ({n_distinct}) found smaller than n_clusters ({self.n_clusters}). "
                "X may have too few distinct rows."
            )
        self._adopt(rows, **_labelled(rows, best))
        return self

    def partial_fit(self, X: Table, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Take in one more batch: each centre becomes the mean of all the rows that it was nearest to so far.

        The first batch gets a whole `fit`. `labels_` and `inertia_` are then those of the last batch.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, sample_weight=sample_weight)
        rows = self._table(KMeans._read_for_fit, X, sample_weight=sample_weight)
        scorer = self._checked(rows)
        if rows.n_usable == 0:
            return self
        overflows = np.isinf(_outcome(rows, self.cluster_centers_)["inertia_"])  # this refuses bad rows too
        partition = Partition.of(Space(rows, 8 if overflows else scorer.itemsize), self.cluster_centers_)
        partition.step()
        if partition.sizes.sum() < rows.n_usable:
            raise ValueError("X has a row whose squared distance to every centre overflows float64. Drop it.")
        weights, earlier = partition.weights / rows.weight_scale, vars(self).get("_cluster_weights", ())
        totals = weights + earlier if len(earlier) == len(weights) else weights
        shares = weights / np.where(totals > 0, totals, 1)
        centres = self.cluster_centers_ + shares[:, None] * (partition.centres - self.cluster_centers_)
        self._adopt(None, **_labelled(rows, _outcome(rows, centres)) | {"_cluster_weights": totals})
        return self

    def _count_starts(self) -> int:
        if not isinstance(self.init, str) and not callable(self.init):
            return 1
        if self.n_init == "auto":
            return 1 if self.init == "k-means++" else 10
        return int(self.n_init)

    def _seed(self, space: Space, columns: Columns, rng: np.random.Generator) -> Floats:
        n_clusters = int(self.n_clusters)  # a narrow NumPy integer would overflow
        if isinstance(self.init, str):
            if (self.init, self.n_init) == ("k-means++", "auto"):
                return searched_start(space, columns, n_clusters, rng)
            return SEEDINGS[self.init](space, n_clusters, rng)
        centres: Any = self.init
        if callable(centres):
            legacy = np.random.RandomState(rng.bit_generator)
            centres = centres(_rows_for_callable(space.rows), n_clusters, random_state=legacy)
        return checked_floats(centres, "init", (n_clusters, space.rows.n_features))

    def _build_scorer(self, itemsize: int) -> Scorer:
        return _nearest(checked_floats(self.cluster_centers_, "cluster_centers_", (None, None)), itemsize)

    def __getstate__(self) -> dict[str, Any]:
        """Without lazy labels, which hold the training data, or need it and its cluster to be there still."""
        state = super().__getstate__()
        if is_lazy(state.get("labels_")):
            del state["labels_"]
        return state

    def _snapshot(self) -> Self:
        snapshot = super()._snapshot()
        vars(snapshot).pop("labels_", None)  # as large as the data
        return snapshot

    @rowwise
    def predict(self, X: Table, *, out: Out = None) -> NDArray[np.int32]:
        """The index of each row's nearest centre."""
        scorer, rows = self._scoring_rows(X)
        labels = scorer.labels(rows, self._refuses_nonfinite(), True)
        return labels if out is None else deliver_labels(labels, out, scorer.n_components)

    def transform(self, X: Table, *, out: Out = None) -> Any:
        """The distance from each row to each centre, (n_samples, n_clusters)."""
        if out is not None:
            return self._distances(X, out=out)
        distances = self._distances(X)
        return self._as_configured(distances, X) if isinstance(distances, np.ndarray) else distances

    @rowwise
    def _distances(self, X: Table, *, out: Out = None) -> Array:
        scorer, rows = self._scoring_rows(X)
        direct = output_for(rows, out, scorer.itemsize, scorer.n_components)
        distances = scorer.scores(rows, direct, self._refuses_nonfinite(), infinite_as_nan=True)
        if scorer.itemsize == 4 and np.fmin.reduce(distances, axis=None, initial=0) == -np.inf:  # a square overflowed
            distances = self._scorer(8).scores(rows, infinite_as_nan=True)
        return in_precision_of(rows, np.sqrt(np.abs(distances, out=distances), out=distances), out)

    def score(self, X: Table, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the weighted sum of squared distances to the nearest centres."""
        rows = self._table(KMeans._read_weighted, X, sample_weight=sample_weight)
        scorer = self._checked(rows)
        total = rows.sum(scorer.total, self._refuses_nonfinite(), True)
        if total == -np.inf and scorer.itemsize == 4:  # a square overflowed
            total = rows.sum(self._scorer(8).total, False, True)
        return total / rows.weight_scale

    def fit_predict(self, X: Table, y: object = None, sample_weight: ArrayLike | None = None) -> NDArray[np.int32]:
        """`fit`, and then `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Table, y: object = None, sample_weight: ArrayLike | None = None) -> Any:
        """`fit`, and then `transform`."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def _n_features_out(self) -> int:
        return self._scorer(8).n_components

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=["float64", "float32"])
        return tags


def _rows_for_callable(rows: AnyRows) -> Floats:
    if not isinstance(rows, Rows):
        return sample_rows(rows)
    return rows.take(slice(None) if rows.weights is None else np.flatnonzero(rows.weights))


def _outcome(rows: AnyRows, centres: Floats) -> dict[str, Any]:
    """The fitted attributes for these centres. `labels_` is None unless the same pass can give them."""
    labels = np.empty(rows.n_rows, np.int32) if isinstance(rows, Rows) and not rows.has_zero_weights else None
    weights, inertias, _ = rows.sum(partial(survey, _nearest(centres, rows.itemsize)), labels) / rows.weight_scale
    inertia = float(inertias.sum())
    return {"cluster_centers_": centres, "labels_": labels, "inertia_": inertia, "_cluster_weights": weights}


def _labelled(rows: AnyRows, outcome: dict[str, Any]) -> dict[str, Any]:
    if outcome["labels_"] is not None:
        return outcome
    label = partial(_nearest(outcome["cluster_centers_"], rows.itemsize).labels, refuse_nonfinite=False, narrow=True)
    return outcome | {"labels_": label(rows) if isinstance(rows, Rows) else rows.column(label, np.int32)}


def _nearest(centres: Floats, itemsize: int) -> Scorer:
    spread = np.ptp(centres, axis=0).max(keepdims=True) if len(centres) > 1 else np.array([np.inf])
    return Centres(centres, None, itemsize_for(itemsize, spread))
