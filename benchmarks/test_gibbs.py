"""One chain, with the leaves observed. Times are per sweep: one update of every unobserved variable."""

from functools import partial

import numpy as np
import pytest
from harness import OURS, Case, each_contender, measure
from test_bayesnet import drawn, gum, hidden, in_pyagrum, pytestmark  # noqa: F401

from probkern.mcmc import gibbs

DRAWS, THIN, THEIR_SWEEPS = 1000, 100, 500


def inputs(name):
    net, frame = drawn(name, 1)
    return net, frame.to_dict("records")[0]


def our_sweeps(net, evidence):
    """Thinned, so that the time is that of the sweeps rather than of the trace's diagnostics."""
    return partial(gibbs, net, draws=DRAWS, chains=1, warmup=0, thin=THIN, evidence=evidence, rng=0)


def their_run(theirs, evidence, n_updates, n_iterations):
    """By default an iteration updates half of the variables, picked at random, and the run may stop early."""
    engine = gum().GibbsSampling(theirs)
    engine.setEvidence(evidence)
    engine.setNbrDrawnVar(n_updates)
    engine.setDrawnAtRandom(False)
    engine.setBurnIn(0)
    engine.setEpsilon(0)
    engine.setMinEpsilonRate(0)
    engine.setMaxIter(n_iterations)
    engine.setPeriodSize(n_iterations)
    engine.makeInference()
    assert engine.nbrIterations() == n_iterations
    return engine


def their_sweeps(net, evidence):
    return partial(their_run, in_pyagrum(net), evidence, len(hidden(net, evidence)), THEIR_SWEEPS)


@pytest.mark.parametrize("updates_each", [1, 0.5])
def test_an_iteration_of_pyagrum_is_a_sweep(updates_each):
    """The variance of a fair coin's estimate tells how many times it was tossed. As many coins again are observed."""
    n, iterations, coins = 200, 100, gum().BayesNet()
    for i in range(2 * n):
        coins.cpt(coins.add(f"c{i}", 2)).fillWith(0.5)
    gum().initRandom(1)
    engine = their_run(coins, {f"c{i}": 0 for i in range(n, 2 * n)}, int(n * updates_each), iterations)
    tosses = 0.25 / np.mean([(engine.posterior(f"c{i}")[0] - 0.5) ** 2 for i in range(n)])
    assert tosses == pytest.approx(iterations * updates_each, rel=0.3)


def cases():
    for name in ("sachs", "child", "alarm"):
        contenders, repeats = {OURS: our_sweeps, "pyAgrum": their_sweeps}, {OURS: DRAWS * THIN, "pyAgrum": THEIR_SWEEPS}
        yield Case("network Gibbs", name, "float64", partial(inputs, name), contenders, repeats, check=False)


@pytest.mark.filterwarnings("ignore::probkern.exceptions.ConvergenceWarning")
@each_contender(list(cases()))
def test_speed(benchmark, case, contender):
    measure(benchmark, case, contender)
