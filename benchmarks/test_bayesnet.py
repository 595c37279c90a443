"""Leaves are observed, in a frame of categorical columns. Times are per row, or per call for files and queries."""

import os
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
from harness import OURS, Case, each_contender, measure

from probkern import bayesnet

FOLDER = os.environ.get("PROBKERN_TEST_DATA")
pytestmark = pytest.mark.skipif(not FOLDER, reason="PROBKERN_TEST_DATA is not set")

# The rows that we take, and the first of them that pyAgrum takes.
SMALL = dict.fromkeys(("alarm", "insurance", "hailfinder", "child"), (100_000, 50))
LARGE = {"andes": (2000, 3), "pigs": (1000, 3), "water": (500, 2), "munin": (50, 1)}
ENGINES = ("LazyPropagation", "ShaferShenoyInference")
N = 100_000


def path_of(name):
    return Path(FOLDER, "networks", f"{name}.bif")


@cache
def gum():
    with warnings.catch_warnings(action="ignore"):  # its import crashes if a warning is raised
        module = pytest.importorskip("pyagrum")
    module.setNumberOfThreads(int(os.environ.get("PROBKERN_NUM_THREADS", os.cpu_count())))
    return module


def in_pyagrum(net):
    """Filled from arrays, as its own reader rounds to float32."""
    theirs = gum().BayesNet()
    for name in net.variables:
        theirs.add(gum().LabelizedVariable(name, name, list(net.states(name))))
    for name in net.variables:
        for parent in reversed(net.parents(name)):
            theirs.addArc(parent, name)
        theirs.cpt(name).fillWith(net.cpt(name).ravel().tolist())
    return theirs


def drawn(name, n_rows, only_leaves=True):
    net, pd = bayesnet.read(path_of(name)), pytest.importorskip("pandas")
    rows = net.rvs(n_rows, rng=0)
    observed = [v for v in net.variables if not (only_leaves and net.children(v))]
    return net, pd.DataFrame({v: pd.Categorical(rows[v], net.states(v)) for v in observed})


def hidden(net, frame):
    return [v for v in net.variables if v not in frame]


def first_root(net, frame):
    return [next(v for v in hidden(net, frame) if not net.parents(v))]


def our_marginals(choose, n_checked, net, frame):
    targets = choose(net, frame)
    return lambda: np.hstack([values[:n_checked] for values in net.predict_proba(frame, targets).values()])


def their_marginals(engine_name, choose, n_rows, net, frame):
    """One engine for all rows, which then change only the values of its evidence."""
    theirs, targets = in_pyagrum(net), choose(net, frame)
    engine, rows = getattr(gum(), engine_name)(theirs), frame[:n_rows].to_dict("records")
    engine.setTargets(set(targets))

    def posteriors(row, keep_alive=theirs):
        engine.updateEvidence(row)
        engine.makeInference()
        return np.concatenate([engine.posterior(v).toarray() for v in targets])

    return lambda: np.array([posteriors(row) for row in rows])


def einsum_marginal(net, frame):
    """Each leaf's CPT is gathered per row, and the best of 1,500 paths, found beforehand, contracts the rest."""
    opt_einsum = pytest.importorskip("opt_einsum")
    letter = {v: opt_einsum.get_symbol(i + 1) for i, v in enumerate(net.variables)} | {None: "a"}
    axes = [(None, *net.parents(v)) if v in frame else (*net.parents(v), v) for v in net.variables]
    terms = ["".join(map(letter.get, each)) for each in axes]

    def tables():
        cpts = {v: net.cpt(v) for v in net.variables}
        return [
            np.moveaxis(cpt, -1, 0)[frame[v].cat.codes.to_numpy()] if v in frame else cpt for v, cpt in cpts.items()
        ]

    formula = f"{','.join(terms)}->a{letter[first_root(net, frame)[0]]}"
    shapes = [table.shape for table in tables()]
    searches = (opt_einsum.RandomGreedy(max_repeats=500, temperature=t, nbranch=32) for t in (1, 3, 10))
    plans = (opt_einsum.contract_path(formula, *shapes, shapes=True, optimize=search) for search in searches)
    contract = opt_einsum.contract_expression(formula, *shapes, optimize=min(plans, key=lambda p: p[1].opt_cost)[0])

    def call():
        joint = contract(*tables())
        return (joint / joint.sum(axis=1, keepdims=True))[:50]

    return call


def our_queries(net, frame):
    target, rows = first_root(net, frame), frame.to_dict("records")
    return lambda: np.array([net.query(target, row).values for row in rows])


def their_draws(net):
    theirs = in_pyagrum(net)
    generator = gum().BNDatabaseGenerator(theirs)
    return lambda keep_alive=theirs: generator.drawSamples(N // 10)


def their_labelled_draws(net):
    return partial(gum().generateSample, in_pyagrum(net), N // 10)


def their_fit(net, frame):
    theirs = in_pyagrum(net)

    def call():
        learner = gum().BNLearner(frame, theirs)
        learner.useSmoothingPrior(1e-3)
        return learner.learnParameters(theirs.dag())

    return call


def engines(choose, n_rows):
    return {f"pyAgrum {name}": partial(their_marginals, name, choose, n_rows) for name in ENGINES}


def cases():
    for work, networks in (("marginals, small network", SMALL), ("marginals, large network", LARGE)):
        for name, (ours, theirs) in networks.items():
            contenders = {OURS: partial(our_marginals, hidden, theirs), **engines(hidden, theirs)}
            repeats = dict.fromkeys(contenders, theirs) | {OURS: ours}
            yield Case(work, name, "float64", partial(drawn, name, ours), contenders, repeats)
    for name in SMALL:
        contenders = {OURS: partial(our_marginals, first_root, 50), "NumPy": einsum_marginal}
        yield Case("one marginal", name, "float64", partial(drawn, name, 20_000), contenders, 20_000)
        contenders = {OURS: our_queries, **engines(first_root, 50)}
        yield Case("network query", name, "float64", partial(drawn, name, 50), contenders, 50)
    for name in ("alarm", "hailfinder"):
        for work, theirs in (("network rvs", their_labelled_draws), ("network rvs, peer unlabelled", their_draws)):
            contenders = {OURS: lambda net: partial(net.rvs, N, rng=0), "pyAgrum": theirs}
            inputs = lambda name=name: (bayesnet.read(path_of(name)),)  # noqa: E731
            yield Case(work, name, "float64", inputs, contenders, {OURS: N, "pyAgrum": N // 10}, False)
        contenders = {OURS: lambda net, frame: partial(net.fit, frame, prior="uniform"), "pyAgrum": their_fit}
        yield Case("network fit", name, "float64", partial(drawn, name, N, False), contenders, N, False)
    for name in ("barley", "munin"):
        contenders = {
            OURS: lambda path: partial(bayesnet.read, path),
            "pyAgrum": lambda path: partial(gum().loadBN, path),
        }
        yield Case("network read", name, "float64", lambda name=name: (str(path_of(name)),), contenders, check=False)


@each_contender(list(cases()))
def test_speed(benchmark, case, contender):
    measure(benchmark, case, contender)
