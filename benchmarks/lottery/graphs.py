"""Chains, hidden Markov models, networks, and the diagnostics of samplers."""

from functools import partial

import arviz
import hmmlearn.hmm
import numpy as np
import pandas as pd
import polars as pl
import test_bayesnet
import test_hmm
import test_markov
from harness import OURS

from lottery.ticket import Race, call, in_numpy, mirrored
from probkern import bayesnet, hmm, mcmc
from probkern.markov import MarkovChain


@call
def chains(t):
    method, k = t.pick("fit", "logpmf", "rvs"), t.count("{} states", 2, 200)
    length = t.count("{} steps", 2, 10_000 if method == "rvs" else 1_000_000)
    shape = t.rows(length * (20 + 3 * k * (method == "rvs"))), length
    chain, paths = test_markov.inputs(k, shape)
    if method == "rvs":
        return Race({name: make(chain, paths) for name, make in test_markov.CONTENDERS["rvs"].items()}, (), None)
    paths = paths.astype(t.pick("int64", "int32"))
    if method == "fit":
        peers = {OURS: lambda x: MarkovChain.fit(x, states=chain.states).transitions}
        return Race(peers | {"NumPy": in_numpy(partial(test_markov.numpy_fit, n_states=k))}, (paths,), None)
    return Race({OURS: chain.logpmf, "NumPy": partial(test_markov.numpy_logpmf, chain)}, (paths,))


@call
def hidden_chains(t):
    method = t.pick("score", "predict", "predict_proba", "fit", "sample")
    kind, k = t.pick("Gaussian", "Gaussian", "Categorical", "Poisson"), t.count("{} states", 2, 64)
    d = 1 if kind == "Categorical" else t.count("{} columns", 1, 20)
    n = t.rows(
        {"sample": 30_000, "fit": 4}.get(method, 1) * (1 if method == "sample" else k * (20 + 5 * d + 2 * k)),
        30 * k if method == "fit" else 1,
    )
    is_sparse = method != "fit" and t.flag("left to right", 0.2)
    X, lengths, _, attributes = test_hmm.inputs(kind, d, k, True, is_sparse, n)
    if method != "sample" and t.flag("many sequences", 0.4):
        lengths = np.diff(np.unique([0, n, *t.rng.integers(n, size=min(n // 20, 5000))]))
    settings = {"n_iter": 2, "tol": -np.inf, "implementation": "log" if is_sparse else "scaling"}

    def use(module):
        if method == "fit":
            return lambda X: test_hmm.built(module, kind, attributes, **settings).fit(X, lengths).transmat_
        model = test_hmm.built(module, kind, attributes, **settings)
        return (lambda _: model.sample(n)) if method == "sample" else partial(getattr(model, method), lengths=lengths)

    X = t.held(t.typed(X, False) if kind == "Gaussian" else X)
    peers = mirrored(hmm, hmmlearn.hmm, "hmmlearn", use)
    return Race(peers | {"hmmlearn": in_numpy(peers["hmmlearn"])}, (X,), None if method == "sample" else 1e-4)


def random_network(t):
    net, most_states = bayesnet.BayesianNetwork(), t.count("up to {} states", 2, 6)
    for v in range(t.count("{} variables", 3, 60)):
        near = net.variables[-8:]
        parents = t.rng.choice(near, min(len(near), t.rng.integers(1, 4)), replace=False).tolist() if near else []
        states = [f"s{i}" for i in range(t.rng.integers(2, most_states + 1))]
        cpt = t.rng.dirichlet(np.ones(len(states)), [len(net.states(u)) for u in parents])
        net.add(f"v{v}", states, parents, cpt)
    return net


@call
def networks(t):
    method, net = t.pick("predict_proba", "predict_proba", "query", "mpe", "rvs", "fit"), random_network(t)
    theirs, gum, size = test_bayesnet.in_pyagrum(net), test_bayesnet.gum(), len(net.variables)
    n = 1 if method in ("query", "mpe") else t.rows(size * (50_000 if method == "predict_proba" else 500))
    if method == "rvs":
        return Race({OURS: partial(net.rvs, n, rng=t.rng), "pyAgrum": partial(gum.generateSample, theirs, n)}, (), None)
    observed = net.variables if method == "fit" else net.variables[:0:-2]
    frame, targets = pd.DataFrame(net.rvs(n, rng=0))[list(observed)], [net.variables[0]]
    if method == "fit":
        ours, peer = lambda rows: net.fit(rows, prior="uniform"), test_bayesnet.their_fit(net, frame)
    elif method == "mpe":
        engine, row = gum.LazyPropagation(theirs), frame.iloc[0].to_dict()
        peers = {OURS: partial(net.mpe, row), "pyAgrum": lambda _=theirs: (engine.setEvidence(row), engine.mpe())}
        return Race(peers, (), None)
    else:
        ours = lambda rows: net.predict_proba(rows, targets)[targets[0]]  # noqa: E731
        peer = test_bayesnet.their_marginals("LazyPropagation", lambda *_: targets, n, net, frame)
    if method == "query":
        return Race({OURS: lambda row=frame.iloc[0].to_dict(): net.query(targets, row).values, "pyAgrum": peer})  # noqa: B008
    how, columns = t.pick("text", "categories", "Polars", "lists"), frame.to_dict("list")
    rows = {"text": frame, "categories": frame.astype("category"), "Polars": pl.DataFrame(columns), "lists": columns}
    return Race({OURS: ours, "pyAgrum": lambda _: peer()}, (rows[how],), None if method == "fit" else 1e-6)


@call
def diagnostics(t):
    name, d = t.pick("rhat", "ess"), t.count("{} coordinates", 1, 100)
    draws = t.rng.normal(size=(t.pick(2, 4, 8, note="{} chains"), t.rows(4000 * d, 20), d)).cumsum(axis=1) % 3
    dataset = arviz.convert_to_dataset(draws)
    return Race({OURS: partial(getattr(mcmc, name), draws), "ArviZ": lambda: getattr(arviz, name)(dataset).x.values})
