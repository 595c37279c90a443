"""A network's chains: sweeps where those can move freely, and otherwise exact draws of the whole network."""

from typing import Any

import numpy as np

from probkern._core.columns import factorized
from probkern._core.types import Floats
from probkern.bayesnet._evidence import Observations
from probkern.bayesnet._network import BayesianNetwork
from probkern.mcmc._driver import Chain
from probkern.mcmc._gibbs_plan import Plan, TooTiedError
from probkern.mcmc._gibbs_sweeps import NetworkSweeper

FAINT = 1e-3  # of a table's largest entry
PILOT_CHAINS, PILOT_SWEEPS = 4, 400
MOST_BETWEEN = 0.3  # of a variable's variance, between the pilot chains
DRAWS_PER_BATCH = 1024


class ExactChain:
    """All variables as one block, drawn by elimination."""

    def __init__(self, net: BayesianNetwork, evidence: Any, free: list[int], rng: np.random.Generator) -> None:
        self.net, self.evidence, self.free, self.rng = net, evidence, free, rng
        self.left = self._batch()

    def _batch(self) -> Floats:
        model, codes = self.net._inference.model, []
        columns = self.net.rvs(DRAWS_PER_BATCH, self.evidence, rng=self.rng)
        for v in self.free:
            places, labels = factorized(columns[model.names[v]])
            codes.append(np.array([model.labels[v].code(label) for label in labels], float)[places])
        return np.column_stack(codes)

    def advance(self, draws: Floats, stats: Floats) -> None:
        while len(draws) > (n := len(self.left)):
            draws[:n], self.left, draws = self.left, self._batch(), draws[n:]
        draws[:], self.left = self.left[: len(draws)], self.left[len(draws) :]


def network_chains(
    net: BayesianNetwork, evidence: Any, sources: list[np.random.Generator], shared: np.random.Generator, thin: int
) -> tuple[list[Chain], list[int]]:
    """And the variables that they draw."""
    model = net._inference.model
    seen = Observations.of(model, evidence)
    free = [v for v in range(len(model.nodes)) if v not in seen.hard]
    if not free:
        raise ValueError("There is nothing to sample: the network has no unobserved variable.")
    try:
        plan = Plan(model, seen, free)
        if (held := _held_column(plan, shared)) is None:
            return [NetworkSweeper(source, thin, plan, plan.random_settings(source)) for source in sources], free
        cause = f"Entries near zero in the CPTs hold {model.names[free[held]]!r} in place."
    except TooTiedError as error:
        cause = str(error)
    try:
        return [ExactChain(net, evidence, free, source) for source in sources], free
    except MemoryError:
        raise ValueError(
            f"{cause} The network is also too wide to draw as a whole. Use net.query with "
            "method='likelihood_weighting', or observe more variables."
        ) from None


def _held_column(plan: Plan, rng: np.random.Generator) -> int | None:
    """Faint entries can trap a chain for longer than any run. Then short chains from different starts disagree."""
    if not ((plan.entries > 0) & (plan.entries < FAINT)).any():
        return None
    draws = np.empty((PILOT_CHAINS, PILOT_SWEEPS, len(plan.columns)))
    for rows in draws:
        NetworkSweeper(rng, 1, plan, plan.random_settings(rng)).advance(rows, np.empty((PILOT_SWEEPS, 0)))
    kept = draws[:, PILOT_SWEEPS // 4 :]
    between = kept.mean(axis=1).var(axis=0)
    excess = between - MOST_BETWEEN * kept.var(axis=(0, 1))
    return int(excess.argmax()) if excess.max() > 0 else None
