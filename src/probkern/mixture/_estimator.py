"""What every fitted mixture does, whatever its components."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.arguments import AUTO, BOOLEAN, N_INIT, NON_NEGATIVE, Domain, integer_from, one_of
from probkern._core.blocks import AnyRows
from probkern._core.climbing import Run, Stop, best_run
from probkern._core.errors import warn
from probkern._core.estimator import Estimator, require_rows
from probkern._core.output import deliver_labels, in_precision_of, output_for
from probkern._core.progress import tracked
from probkern._core.randomness import generator
from probkern._core.rowwise import rowwise
from probkern._core.types import Array, Floats, Out, Seed, Table
from probkern.mixture._arguments import CANDIDATES, checked_labels, distributions, frozen_masks
from probkern.mixture._em import Family, Hold, Weighted, mixture_step
from probkern.mixture._fit import Fit, Problem, Recipe

type Count = int | str | Iterable[int]
type Frozen = str | Iterable[str] | Mapping[str, ArrayLike]

PATIENCE = 3  # n_components="auto" stops after this many counts in a row that are no better
MOST_AUTO_COMPONENTS = 100
REVIVED_WEIGHT = 1e-12


class Fitted[Components](NamedTuple):
    fit: Fit[Components]
    run: Run[Weighted[Components]]
    log_likelihood: float
    bic: float


class MixtureEstimator[Components](Estimator):
    """Each name p in `_parameters` has an attribute p_ and an argument p_init, and may be listed in `frozen`."""

    _estimator_kind = "density_estimator"
    _nan_policies = one_of("raise", "propagate", "marginalize")
    _parameters: ClassVar[tuple[str, ...]]  # weights, and then the one that places the components
    _least_rows: ClassVar[int] = 1
    _domains: ClassVar[dict[str, Domain]] = {
        "n_components": integer_from(1) | CANDIDATES | AUTO,
        "tol": AUTO | NON_NEGATIVE,
        "max_iter": integer_from(0),
        "n_init": N_INIT,
        "learning_decay": Domain("a number from 0 to 1", lambda x: NON_NEGATIVE.contains(x) and x <= 1),
        "warm_start": BOOLEAN,
        "verbose": integer_from(0) | BOOLEAN,
        "verbose_interval": integer_from(1),
    }

    n_components: Count
    tol: float | str
    max_iter: int
    n_init: int | str
    init_params: str = "kmeans"
    weights_init: ArrayLike | None
    frozen: Frozen
    learning_decay: float
    warm_start: bool
    verbose: int
    verbose_interval: int
    random_state: Seed
    rng: Seed

    weights_: Floats
    converged_: bool
    n_iter_: int
    lower_bound_: float
    lower_bounds_: list[float]
    n_samples_seen_: float
    bics_: dict[int, float]

    # ---- For each family to fill in ----

    def _components(self, suffix: str) -> tuple[int, Components]:
        """The number of components and the components, from attributes that a caller may have assigned."""
        raise NotImplementedError

    def _attributes(self, components: Components) -> dict[str, Any]:
        raise NotImplementedError

    def _given(self, k: int, d: int) -> dict[str, Floats]:
        """The arguments p_init that are set, weights aside."""
        raise NotImplementedError

    def _new_fit(self, problem: Problem) -> Fit[Components]:
        raise NotImplementedError

    def _family_for_batch(self, rows: AnyRows, components: Components) -> Family[Components]:
        raise NotImplementedError

    def _count_values(self, components: Components) -> dict[str, int]:
        """The free numbers in each parameter, weights aside."""
        raise NotImplementedError

    def _draw(self, components: Components, counts: Array, rng: np.random.Generator) -> Array:
        raise NotImplementedError

    def _auto_tol(self, rows: AnyRows) -> float:
        return 1e-5

    # ---- Parameters ----

    @property
    def n_components_(self) -> int:
        """The number of components that the model has."""
        self._require_fitted()
        return len(self.weights_)

    def _model(self, suffix: str = "_") -> Weighted[Components]:
        """Checked and factored once, as the scorers are. Its arrays must not be changed."""
        return self._derived("model", self._checked_model, suffix)

    def _checked_model(self, suffix: str) -> Weighted[Components]:
        k, components = self._components(suffix)
        return Weighted(distributions(self.weights_, "weights" + suffix, (k,)), components)

    def _ready(self, **attributes: Any) -> Self:
        """Take on the arguments of `from_parameters`."""
        for name, value in attributes.items():
            setattr(self, name + "_", value)
        self.n_components = len(self._model("").weights)
        self.n_features_in_ = self._scorer(8).n_features
        return self

    def _n_parameters(self, model: Weighted[Components] | None = None) -> int:
        weights, components = model or self._model()
        frozen = frozen_masks(self.frozen, self._parameters, len(weights))
        n_weights = max(0, len(weights) - 1 - int(np.sum(frozen.get("weights", 0))))
        counts = self._count_values(components).items()
        return n_weights + round(sum(n * (1 - np.mean(frozen.get(name, 0))) for name, n in counts))

    # ---- Fitting ----

    @tracked
    def fit(
        self, X: Table, y: object = None, sample_weight: ArrayLike | None = None, *, labels: ArrayLike | None = None
    ) -> Self:
        """Fit by EM. A row of weight w counts as w copies of it, and `y` is ignored.

        `labels` gives the component of each row for which it is known, and -1 or NaN for the others.
        """
        rows = self._table(MixtureEstimator._read_labelled, X, sample_weight=sample_weight, labels=labels)
        (fit, run, log_likelihood, _), bics = self._search(rows)
        for defect in fit.defects(run.model):
            warn(defect)
        if not run.converged and self.max_iter > 0:
            warn(f"EM did not converge in max_iter={self.max_iter} iterations. Raise max_iter or tol.")
        self._adopt(
            rows,
            weights_=run.model.weights,
            **self._attributes(run.model.components),
            **fit.remembered(),
            converged_=run.converged,
            n_iter_=len(run.bounds),
            lower_bound_=log_likelihood,
            lower_bounds_=run.bounds,
            n_samples_seen_=rows.total_weight / rows.weight_scale,
            bics_=bics,
        )
        return self

    def _read_labelled(self, X: Table, sample_weight: ArrayLike | None, labels: ArrayLike | None) -> Rows:
        """A row without weight is as good as absent, and so is its label."""
        rows = self._read_for_fit(X, sample_weight)
        known = checked_labels(labels, rows.n_rows)
        if known is not None and rows.weights is not None and rows.has_zero_weights:
            known = checked_labels(np.where(rows.weights > 0, known, -1), rows.n_rows)
        return rows if known is None else rows.with_labels(known)

    def _search(self, rows: AnyRows) -> tuple[Fitted[Components], dict[int, float]]:
        """The fit of least BIC among those that collapse least, and the BIC of each count that was tried."""
        rng, bics = generator(self.rng, self.random_state), {}
        best: tuple[tuple[float, float], Fitted[Components]] | None = None
        for k in self._candidates(rows, max(rows.labels_in_use, default=0) + 1):
            if best and isinstance(self.n_components, str) and k > best[1].fit.n_components + PATIENCE:
                break
            fitted = self._fit_count(rows, k, rng)
            bics[k], rank = fitted.bic, (fitted.fit.collapses(fitted.run.model).max(), fitted.bic)
            if best is None or rank < best[0]:
                best = rank, fitted
        assert best is not None
        return best[1], bics

    def _candidates(self, rows: AnyRows, n_labels: int) -> list[int]:
        wanted: Any = self.n_components
        if isinstance(wanted, Integral):
            counts = [int(wanted)]
        elif self._is_warm():
            counts = [self.n_components_]
        else:
            counts = sorted(map(int, set(range(1, MOST_AUTO_COMPONENTS + 1) if isinstance(wanted, str) else wanted)))
        if counts[-1] < n_labels:
            raise ValueError(f"labels go up to {n_labels - 1}, but n_components={wanted} numbers them from 0.")
        counts = [k for k in counts if k >= n_labels]
        require_rows(rows, max(self._least_rows, counts[0]), f"n_components={wanted}")
        if len(counts) > 1 and rows.n_usable > 1 and (total := rows.total_weight / rows.weight_scale) < 2:
            raise ValueError(
                f"sample_weight sums to {total:g}, which BIC takes for the number of rows, so it cannot choose "
                "n_components. Scale the weights to sum to the number of observations."
            )
        return list(itertools.takewhile(rows.n_usable.__ge__, counts))

    def _fit_count(self, rows: AnyRows, k: int, rng: np.random.Generator) -> Fitted[Components]:
        if self._is_warm():
            self._require_same_shape(rows, k)
        given, frozen = self._given(k, rows.n_features), frozen_masks(self.frozen, self._parameters, k)
        if self.weights_init is not None:
            given["weights"] = distributions(self.weights_init, "weights_init", (k,))
        if not self._is_warm() and (unset := sorted(frozen.keys() - given.keys())):
            raise ValueError(
                f"frozen lists {unset[0]!r}, which has no value to keep. Pass {unset[0]}_init, or set warm_start=True "
                "on a model that has its parameters."
            )
        fit = self._new_fit(Problem(rows, k, given, Hold(frozen), self._marginalizes))
        is_auto = isinstance(self.tol, str)
        stop = Stop(self._auto_tol(rows) if is_auto else float(self.tol), self.max_iter, is_auto)
        run = best_run(self._climbed(self._starts(fit, stop, rng), fit, stop), fit.log_likelihood)
        while len(run.bounds) < self.max_iter and fit.loosen(run.model):
            run.resume(fit.step, stop)
        mean = fit.log_likelihood(run.model)
        return Fitted(fit, run, mean, self._bic(mean, rows.total_weight / rows.weight_scale, run.model))

    def _climbed(
        self, starts: Iterator[Run[Weighted[Components]]], fit: Fit[Components], stop: Stop
    ) -> Iterator[Run[Weighted[Components]]]:
        for i, run in enumerate(starts):
            if self.verbose:
                print(f"Initialization {i}")
            run.climb(fit.step, stop, self._report if self.verbose else None)
            if self.verbose:
                print(f"Initialization {'converged' if run.converged else 'did not converge'}.")
            yield run

    def _starts(
        self, fit: Fit[Components], stop: Stop, rng: np.random.Generator
    ) -> Iterator[Run[Weighted[Components]]]:
        if self._is_warm():
            # Only an explicit tol looks back at the last fit, as in scikit-learn: the data may be new.
            earlier = [] if isinstance(self.tol, str) else vars(self).get("lower_bounds_", [])
            yield Run(self._model(), last_bound=earlier[-1] if earlier else -math.inf)
        elif self._parameters[1] in fit.given or fit.n_components == 1:  # nothing is left to chance
            yield Run(fit.start(Recipe(self.init_params), rng))
        elif isinstance(self.n_init, str):
            yield fit.best_short_start(self.init_params, stop, rng)
        else:
            yield from (Run(fit.start(Recipe(self.init_params, i % 2 == 1), rng)) for i in range(self.n_init))

    def _is_warm(self) -> bool:
        return bool(self.warm_start) and self.__sklearn_is_fitted__()

    def _require_same_shape(self, rows: AnyRows, k: int) -> None:
        scorer = self._scorer(8)
        if (had := (scorer.n_components, scorer.n_features)) != (k, rows.n_features):
            raise ValueError(
                f"warm_start continues a model whose (n_components, n_features) is {had}, but this fit has "
                f"{(k, rows.n_features)}. Set warm_start=False."
            )
        if "feature_names_in_" in vars(self):
            self._check_names(rows.names)

    def _report(self, n_iter: int, gain: float) -> None:
        if n_iter % self.verbose_interval == 0:
            print(f"  Iteration {n_iter}" + (f"\t ll change {gain:.5f}" if self.verbose > 1 else ""))

    def partial_fit(
        self, X: Table, y: object = None, sample_weight: ArrayLike | None = None, *, labels: ArrayLike | None = None
    ) -> Self:
        """Take in one more batch by one step of online EM. The first batch gets a whole `fit`.

        The batch's share of the merged statistics is (its weight / all weight so far) ** `learning_decay`.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, sample_weight=sample_weight, labels=labels)
        rows = self._table(MixtureEstimator._read_labelled, X, sample_weight=sample_weight, labels=labels)
        self._checked(rows)
        model, known = self._model(), rows.labels_in_use
        if rows.n_usable == 0:
            return self
        if known and known[-1] >= len(model.weights):
            raise ValueError(f"labels go up to {known[-1]}, but the {len(model.weights)} components start from 0.")
        weight = rows.total_weight / rows.weight_scale
        seen = vars(self).get("n_samples_seen_", weight) + weight
        memory = model.weights * rows.total_weight * ((seen / weight) ** self.learning_decay - 1)
        hold = Hold(frozen_masks(self.frozen, self._parameters, len(memory)), memory)
        if known and not model.weights.all():
            model = model._replace(weights=_revived(model.weights, known, hold))
        bound, model = mixture_step(self._family_for_batch(rows, model.components), model, hold)
        self._adopt(
            None,
            weights_=model.weights,
            **self._attributes(model.components),
            n_iter_=vars(self).get("n_iter_", 0) + 1,
            lower_bound_=bound,
            n_samples_seen_=seen,
        )
        return self

    def fit_predict(
        self, X: Table, y: object = None, sample_weight: ArrayLike | None = None, *, labels: ArrayLike | None = None
    ) -> NDArray[np.int64]:
        """`fit`, and then `predict`."""
        return self.fit(X, sample_weight=sample_weight, labels=labels).predict(X)

    # ---- Scoring ----

    @rowwise
    def score_samples(self, X: Table, *, out: Out = None) -> Array:
        """The log density of each row."""
        scorer, rows = self._scoring_rows(X)
        return in_precision_of(rows, self._log_densities(scorer, rows, output_for(rows, out, scorer.itemsize)), out)

    def _log_densities(self, scorer: Scorer, rows: Rows, out: Out = None) -> Array:
        return scorer.log_totals(rows, self._refuses_nonfinite(), out)

    @rowwise
    def predict_proba(self, X: Table, *, out: Out = None) -> Array:
        """Each component's posterior probability, (n_samples, n_components)."""
        scorer, rows = self._scoring_rows(X)
        direct = output_for(rows, out, scorer.itemsize, scorer.n_components)
        return in_precision_of(rows, scorer.responsibilities(rows, self._refuses_nonfinite(), direct), out)

    @rowwise
    def predict(self, X: Table, *, out: Out = None) -> NDArray[np.int64]:
        """The most probable component of each row."""
        scorer, rows = self._scoring_rows(X)
        return deliver_labels(scorer.labels(rows, self._refuses_nonfinite()), out, scorer.n_components)

    def score(self, X: Table, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """The weighted mean log density."""
        return self._mean_and_count(X, sample_weight)[0]

    def bic(self, X: Table, sample_weight: ArrayLike | None = None) -> float:
        """The Bayesian information criterion. Lower is better. Frozen parameters do not count."""
        return self._bic(*self._mean_and_count(X, sample_weight), self._model())

    def _bic(self, mean: float, count: float, model: Weighted[Components]) -> float:
        return -2 * mean * count + self._n_parameters(model) * math.log(count)

    def aic(self, X: Table, sample_weight: ArrayLike | None = None) -> float:
        """Akaike's information criterion. Lower is better."""
        mean, count = self._mean_and_count(X, sample_weight)
        return -2 * mean * count + 2 * self._n_parameters()

    def _mean_and_count(self, X: Table, sample_weight: ArrayLike | None) -> tuple[float, float]:
        rows = self._table(MixtureEstimator._read_weighted, X, sample_weight=sample_weight)
        scorer = self._checked(rows)
        if rows.n_usable == 0:
            raise ValueError(f"X has no rows{' with weight' * bool(rows.n_rows)}, so it has no mean log density.")
        return rows.sum(self._total, scorer) / rows.total_weight, rows.total_weight / rows.weight_scale

    def _total(self, rows: Rows, scorer: Scorer) -> float:
        total = scorer.total(rows, self._refuses_nonfinite())
        if total == -math.inf:  # some families can score rows that overflow the loops
            weights = np.ones(1) if rows.weights is None else rows.weights * rows.weight_scale
            total = float((np.where(weights > 0, self._log_densities(scorer, rows), 0) * weights).sum())
        return total

    def sample(self, n_samples: int = 1, *, rng: Seed = None) -> tuple[Array, NDArray[np.int64]]:
        """Draws and their components, grouped by component. `rng` overrides the model's own seed."""
        weights, components = self._model()
        integer_from(1).check("n_samples", n_samples)
        source = generator(self.rng, self.random_state) if rng is None else generator(rng)
        counts = source.multinomial(n_samples, weights / weights.sum())
        return self._draw(components, counts, source), np.repeat(np.arange(len(counts)), counts)


def _revived(weights: Floats, labels: list[int], hold: Hold) -> Floats:
    """A component that had no rows so far needs some weight, to take those that are labelled as its own."""
    is_named = np.isin(np.arange(len(weights)), labels)
    return hold.keep("weights", weights, np.where(is_named & (weights == 0), REVIVED_WEIGHT, weights))
