"""The Bayesian network's interface for inference, draws, fitting and files."""

import copy
import math
import os
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache, partial
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.arguments import NON_NEGATIVE, integer_between, integer_from, one_of
from probkern._core.climbing import Stop
from probkern._core.errors import warn
from probkern._core.progress import tracked
from probkern._core.randomness import generator
from probkern._core.rowwise import lazily
from probkern._core.shards import is_lazy
from probkern._core.types import Array, Floats, Out, Seed, State, Table
from probkern.bayesnet._circuit import PLANS_KEPT, Pattern, Scope
from probkern.bayesnet._compiler import require_room
from probkern.bayesnet._evidence import Observations, numbers_of
from probkern.bayesnet._frames import Evidence
from probkern.bayesnet._graph import topological_order
from probkern.bayesnet._inference import Inference
from probkern.bayesnet._learning import Learner, passes_over, read_cases
from probkern.bayesnet._machine import Action
from probkern.bayesnet._model import Model
from probkern.bayesnet._posterior import Posterior
from probkern.bayesnet._sampling import draw_rows, weigh_by_likelihood
from probkern.bayesnet._structure import Names, Structure, name_list
from probkern.bayesnet._traceback import Traceback

Findings = Mapping[str, Any] | None
Outs = Mapping[str, Array] | None
METHODS = ("auto", "elimination", "junction_tree", "enumeration", "likelihood_weighting")
FEW_EFFECTIVE_SAMPLES = 100


class BayesianNetwork(Structure):
    """A network of discrete variables.

    Evidence for one query is a dict whose values are states or, for soft evidence, likelihoods. Rows of evidence
    are a pandas, Polars or Arrow frame or a dict of columns, in which a null is an unobserved cell. There,
    `on_unknown="missing"` treats a label that is no state as unobserved, and `nulls` ("missing" or "state")
    settles what nulls mean for a variable that has a state such as "None".
    """

    def __init__(self, *, max_memory: float = 2**31) -> None:
        super().__init__()
        self.max_memory = max_memory

    @property
    def max_memory(self) -> float:
        """The most bytes that the tables of one exact computation may take, per thread."""
        return self._max_memory

    @max_memory.setter
    def max_memory(self, n_bytes: float) -> None:
        NON_NEGATIVE.check("max_memory", n_bytes)
        self._max_memory = n_bytes
        self._replace_nodes([])  # to drop the plans that were made under the old limit

    @cached_property
    def _inference(self) -> Inference:
        self._require_cpts(self._nodes)
        return Inference(Model(list(self._nodes.values())), self.max_memory)

    @cached_property
    def _traceback(self) -> Callable[[Pattern, Scope], Traceback]:
        return lru_cache(PLANS_KEPT)(partial(Traceback, self._inference.model, self.max_memory))

    # ---- One row of evidence ----

    def query(
        self,
        variables: Names,
        evidence: Findings = None,
        method: str = "auto",
        *,
        n_samples: int = 100_000,
        rng: Seed = None,
    ) -> Posterior:
        """The joint posterior of the variables, with axes in the order asked.

        Only "likelihood_weighting" approximates, from `n_samples` draws; "auto" is the cheapest exact method.
        """
        inference = self._inference
        model, effective = inference.model, None
        asked, seen = numbers_of(model, variables), Observations.of(model, evidence)
        if not asked:
            raise ValueError("Ask for at least one variable. For the probability of the evidence, use logpmf.")
        if method not in METHODS:
            one_of(*METHODS).check("method", method)
        if method == "likelihood_weighting":
            integer_between(1, 10**12).check("n_samples", n_samples)
            require_room(3 * math.prod(model.sizes[v] for v in asked), self.max_memory)
            values, effective = weigh_by_likelihood(model, asked, seen, n_samples, generator(rng))
            if effective < min(FEW_EFFECTIVE_SAMPLES, n_samples / 10):
                warn(f"This estimate rests on only {effective:.0f} effective samples. Raise n_samples.", RuntimeWarning)
        else:
            values = inference.joint(asked, seen, method)
        return Posterior([model.labels[v] for v in asked], values, effective)

    def map(self, variables: Names, evidence: Findings = None) -> dict[str, State]:
        """The likeliest joint setting of these variables, with all other unobserved ones summed out."""
        model = self._inference.model
        return self._likeliest(numbers_of(model, variables), Observations.of(model, evidence))

    def _likeliest(self, asked: tuple[int, ...], seen: Observations) -> dict[str, State]:
        model = self._inference.model
        codes = np.zeros((len(model.nodes), 1), dtype=np.int32)
        fill = self._traceback(seen.pattern(), Scope(asked).difference(seen.hard)).given(seen)
        fill(codes, lambda logs: logs.argmax(axis=1))
        return {model.names[v]: model.nodes[v].states[seen.hard.get(v, codes[v, 0])] for v in asked}

    def mpe(self, evidence: Findings = None) -> dict[str, State]:
        """The most probable explanation: the likeliest joint setting of all unobserved variables."""
        model = self._inference.model
        seen = Observations.of(model, evidence)
        return self._likeliest(tuple([v for v in range(len(model.nodes)) if v not in seen.hard]), seen)

    def rvs(self, size: int = 1, evidence: Findings = None, *, rng: Seed = None) -> dict[str, Array]:
        """Independent rows, as a dict of columns. With evidence they are exact draws from the posterior."""
        integer_from(0).check("size", size)
        model = self._inference.model
        seen = Observations.of(model, evidence)
        traceback = self._traceback(seen.pattern(), Scope()) if seen.hard or seen.soft else None
        rest = self._inference.sampler(Scope(() if traceback is None else traceback.circuit.variables))
        return dict(zip(model.names, draw_rows(model, int(size), seen, traceback, rest, generator(rng)), strict=True))

    # ---- Many rows ----

    def _lazily(self, method: Callable[..., Any], rows: Table, out: object, **options: Any) -> Any:
        """On a copy, so that the result is that of the network as it is now."""
        if options.get("targets") is not None:  # an iterator would serve only one block
            options["targets"] = name_list(options["targets"])
        return lazily(partial(method, copy.copy(self)), rows, out, **options)

    def _batch(
        self, rows: Table, targets: Names | None, action: Action, on_unknown: str, nulls: str, out: Outs = None
    ) -> dict[int, Floats]:
        model = self._inference.model
        wanted = () if targets is None else numbers_of(model, targets)
        evidence = Evidence(model, rows, wanted, on_unknown, nulls)
        if targets is None:
            wanted = tuple(v for v in range(len(model.nodes)) if v not in evidence.columns)
        if not wanted:
            raise ValueError("There is nothing to predict. Name the targets; their own columns are then not evidence.")
        names = [model.names[v] for v in wanted]
        if out is not None and (not isinstance(out, Mapping) or out.keys() != set(names)):
            raise ValueError(f"out must be a dict with an array for each of the targets {names}.")
        outs = None if out is None else [out[name] for name in names]
        return dict(zip(wanted, self._inference.batch(evidence, wanted, action, outs), strict=True))

    def predict_proba(
        self,
        rows: Table,
        targets: Names | None = None,
        *,
        on_unknown: str = "raise",
        nulls: str = "auto",
        out: Outs = None,
    ) -> dict[str, Floats]:
        """{target: its posterior in each row, (n_rows, n_states)}, by default for every variable without a column.

        A target's own column is not evidence. An impossible row gets NaN. `out` is a dict like the result.
        """
        if is_lazy(rows):
            options = {"targets": targets, "on_unknown": on_unknown, "nulls": nulls}
            return cast(dict[str, Floats], self._lazily(BayesianNetwork.predict_proba, rows, out, **options))
        found = self._batch(rows, targets, Action.POSTERIOR, on_unknown, nulls, out)
        return {self._inference.model.names[v]: values for v, values in found.items()}

    def predict(
        self, rows: Table, targets: Names | None = None, *, on_unknown: str = "raise", nulls: str = "auto"
    ) -> dict[str, Array]:
        """{target: its likeliest state in each row}, each target on its own. An impossible row gets None."""
        if is_lazy(rows):
            options = {"targets": targets, "on_unknown": on_unknown, "nulls": nulls}
            return cast(dict[str, Array], self._lazily(BayesianNetwork._predict_block, rows, None, **options))
        found, labels = self._batch(rows, targets, Action.LIKELIEST, on_unknown, nulls), self._inference.model.labels
        return {
            labels[v].name: labels[v].decode(np.nan_to_num(found.pop(v), False, -1).astype(np.int32))
            for v in list(found)
        }

    def _predict_block(self, rows: Table, **options: Any) -> dict[str, Array]:
        """All blocks need one dtype, which must have room for None if any row could be impossible."""
        found, may_fail = self.predict(rows, **options), any(self._inference.model.has_zeros)
        return {name: states.astype(object, copy=False) for name, states in found.items()} if may_fail else found

    def logpmf(self, rows: Table, *, on_unknown: str = "raise", nulls: str = "auto", out: Out = None) -> Floats:
        """The log probability of each row's observed cells."""
        if is_lazy(rows):
            return cast(Floats, self._lazily(BayesianNetwork.logpmf, rows, out, on_unknown=on_unknown, nulls=nulls))
        evidence = Evidence(self._inference.model, rows, (), on_unknown, nulls)
        return self._inference.batch(evidence, (), Action.TOTAL, None if out is None else [out])[0]

    @tracked
    def fit(
        self,
        rows: Table,
        *,
        weights: ArrayLike | str | None = None,
        prior: str | None = None,
        equivalent_sample_size: float = 1.0,
        max_iter: int = 1000,
        tol: float = 1e-6,
        rng: Seed = None,
        on_unknown: str = "raise",
        nulls: str = "auto",
    ) -> Self:
        """Replace every CPT by its estimate from the rows, by EM if cells are missing or variables have no column.

        `weights` is one per row, or a column's name. A `prior`, "uniform" or "current", adds
        `equivalent_sample_size` rows to each CPT, shared equally among its parent settings and spread uniformly or
        as in its current rows. EM stops when the mean log likelihood gains less than `tol`.
        """
        if prior is not None:
            one_of("uniform", "current").check("prior", prior)
        NON_NEGATIVE.check("equivalent_sample_size", equivalent_sample_size)
        NON_NEGATIVE.check("tol", tol)
        integer_from(1).check("max_iter", max_iter)
        model = Model(list(self._nodes.values()))
        passes = passes_over(partial(read_cases, model, on_unknown, nulls, self.max_memory), rows, weights)
        learner = Learner(model, passes, prior, equivalent_sample_size)
        run = learner.fit(Stop(tol, max_iter, on_fall=True), generator(rng))

        if not run.converged:
            warn(f"EM did not converge in max_iter={max_iter} iterations. Raise max_iter or tol.")
        self._replace_nodes(run.model.nodes)
        return self

    # ---- Files ----

    def write(self, path: str | os.PathLike[str], format: str | None = None, *, drop_names: bool = False) -> None:
        """Save in the format that the suffix names. UAI has no names, so it needs `drop_names` to lose them."""
        from probkern.bayesnet._formats import write_nodes

        self._require_cpts(self._nodes)
        write_nodes(list(self._nodes.values()), path, format, drop_names=drop_names)


def read(path: str | os.PathLike[str], format: str | None = None) -> BayesianNetwork:
    """Load a BIF, XMLBIF, Hugin NET, XDSL or UAI file, gzipped or not. The suffix names the format."""
    from probkern.bayesnet._formats import read_nodes

    nodes, network = read_nodes(path, format), BayesianNetwork()
    try:
        topological_order({node.name: node.parents for node in nodes})
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None
    network._replace_nodes(nodes)
    return network
