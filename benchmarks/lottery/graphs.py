"""Chains, hidden Markov models, networks, and the diagnostics of samplers."""

from collections import Counter
from functools import partial
from itertools import pairwise

import arviz
import hmmlearn.hmm
import numpy as np
import pandas as pd
import polars as pl
import test_bayesnet
import test_hmm
import test_markov
from harness import OURS
from scipy.sparse import csgraph, csr_array

from lottery.ticket import MOST_LISTED, Race, call, in_numpy, mirrored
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
    if method == "fit" and paths.size < MOST_LISTED and t.flag("lists of words", 0.3):
        words = np.array([f"w{i}" for i in range(k)], object)[paths].tolist()
        return Race({OURS: MarkovChain.fit, "Counter": counted_pairs}, (words,), None)
    if method == "fit":
        peers = {OURS: lambda x: MarkovChain.fit(x, states=chain.states).transitions}
        return Race(peers | {"NumPy": in_numpy(partial(test_markov.numpy_fit, n_states=k))}, (paths,), None)
    return Race({OURS: chain.logpmf, "NumPy": partial(test_markov.numpy_logpmf, chain)}, (paths,))


def counted_pairs(sequences):
    counts = Counter(pair for sequence in sequences for pair in pairwise(sequence))
    index = {state: i for i, state in enumerate(sorted({state for pair in counts for state in pair}))}
    matrix = np.zeros((len(index), len(index)))
    for (source, target), count in counts.items():
        matrix[index[source], index[target]] = count
    return matrix / matrix.sum(axis=1, keepdims=True)


def stationary_distribution(P):
    equations = P.T - np.eye(len(P))
    equations[0] = 1  # one of them is redundant, and gives way to the sum
    return np.linalg.solve(equations, np.eye(1, len(P))[0])


def distribution(P, n):
    shares = np.full(len(P), 1 / len(P))
    if n > len(P) // 4 + 8:
        return shares @ np.linalg.matrix_power(P, n)
    for _ in range(n):
        shares = shares @ P
    return shares


def steps_until(P, is_end):
    inside, times = np.flatnonzero(~is_end), np.zeros(len(P))
    times[inside] = np.linalg.solve(np.eye(len(inside)) - P[np.ix_(inside, inside)], np.ones(len(inside)))
    return times


def absorption_probabilities(P, ends=None):
    """Of ending in each absorbing state, or in each of `ends`."""
    is_absorbing = P.diagonal() == 1
    inside, ends = np.flatnonzero(~is_absorbing), np.flatnonzero(is_absorbing) if ends is None else ends
    chances = P[:, ends]
    chances[inside] = np.linalg.solve(np.eye(len(inside)) - P[np.ix_(inside, inside)], chances[inside])
    return chances


def long_run_distribution(P):
    shares = np.zeros(len(P))
    shares[P.diagonal() == 1] = absorption_probabilities(P).mean(axis=0)
    return shares


def period(P):
    edges = csr_array(P)
    depths, (sources, targets) = csgraph.dijkstra(edges, indices=0, unweighted=True).astype(int), edges.nonzero()
    return np.gcd.reduce(depths[sources] + 1 - depths[targets])


def transient_states(P):
    classes = csgraph.connected_components(csr_array(P), connection="strong")[1]
    can_leave = ((P > 0) & (classes[:, None] != classes)).any(axis=1)
    return np.flatnonzero(np.isin(classes, classes[can_leave]))


# By the name of our method, for one who knows which kind of chain it is.
ON_IRREDUCIBLE = {
    "stationary_distribution": stationary_distribution,
    "n_step_transitions": np.linalg.matrix_power,
    "distribution": distribution,
    "hitting_times": lambda P, target: steps_until(P, np.arange(len(P)) == target),
    "is_irreducible": lambda P: csgraph.connected_components(csr_array(P), connection="strong")[0] == 1,
    "period": period,
}
ON_ABSORBING = {
    "hitting_probabilities": lambda P, target: absorption_probabilities(P, [target])[:, 0],
    "absorption_probabilities": absorption_probabilities,
    "absorption_times": lambda P: steps_until(P, P.diagonal() == 1),
    "long_run_distribution": long_run_distribution,
    "transient_states": transient_states,
}


@call
def chain_analysis(t):
    """A chain keeps its classes once it has found them, so both sides start from the matrix in each call."""
    method, k = t.pick(*ON_IRREDUCIBLE, *ON_ABSORBING), t.count("{} states", 2, 1000)
    P = t.rng.exponential(size=(k, k))
    if t.flag("sparse", 0.3):  # a ring through all the states keeps it irreducible
        P *= (t.rng.random((k, k)) < 3 / k) | np.roll(np.eye(k, dtype=bool), 1, axis=1)
    if method in ON_ABSORBING:
        n_absorbing = t.count("{} absorbing", 1, k // 2)
        P[:n_absorbing] = np.eye(n_absorbing, k)
    P /= P.sum(axis=1, keepdims=True)
    arguments = ()
    if method in ("n_step_transitions", "distribution"):
        arguments = (t.count("{} steps", 1, 10_000),)
    elif method.startswith("hitting"):
        arguments = (0,)
    peers = {OURS: lambda P, *arguments: getattr(MarkovChain(P), method)(*arguments)}
    return Race(peers | {"NumPy": (ON_IRREDUCIBLE | ON_ABSORBING)[method]}, (P, *arguments), 1e-9)


@call
def hidden_chains(t):
    method = t.pick("score", "predict", "predict_proba", "fit", "sample")
    kind, k = t.pick("Gaussian", "Gaussian", "Categorical", "Poisson"), t.count("{} states", 2, 64)
    d = 1 if kind == "Categorical" else t.count("{} columns", 1, 20)
    is_default = method == "fit" and t.flag("default start", 0.3)
    step_cost = (100 if is_default else 4 if method == "fit" else 1) * k * (20 + 5 * d + 2 * k)
    n = t.rows(30_000 if method == "sample" else step_cost, 30 * k if method == "fit" else 1)
    is_sparse = method != "fit" and t.flag("left to right", 0.2)
    X, lengths, _, attributes = test_hmm.inputs(kind, d, k, True, is_sparse, n)
    if method != "sample" and t.flag("many sequences", 0.4):
        lengths = np.diff(np.unique([0, n, *t.rng.integers(n, size=min(n // 20, 5000))]))
    settings = {"n_iter": 2, "tol": -np.inf, "implementation": "log" if is_sparse else "scaling"}

    def use(module):
        if is_default:
            return lambda X: getattr(module, kind + "HMM")(k, random_state=0).fit(X, lengths)
        if method == "fit":
            return lambda X: test_hmm.built(module, kind, attributes, **settings).fit(X, lengths).transmat_
        model = test_hmm.built(module, kind, attributes, **settings)
        return (lambda _: model.sample(n)) if method == "sample" else partial(getattr(model, method), lengths=lengths)

    X = t.held(t.typed(X, False) if kind == "Gaussian" else X)
    peers = mirrored(hmm, hmmlearn.hmm, "hmmlearn", use)
    return Race(
        peers | {"hmmlearn": in_numpy(peers["hmmlearn"])}, (X,), None if method == "sample" or is_default else 1e-4
    )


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
