from functools import partial

import numpy as np
from harness import OURS, Case, each_contender, measure

from probkern.markov import MarkovChain

SHAPES = [(1, 1_000_000), (20_000, 50)]  # sequences, steps


def inputs(n_states, shape):
    rng = np.random.default_rng(0)
    chain = MarkovChain(rng.dirichlet(np.full(n_states, 5.0), n_states))
    return chain, chain.rvs(shape[1], shape[0], rng=rng)


def numpy_fit(paths, n_states):
    pairs = paths[:, :-1] * n_states + paths[:, 1:]
    counts = np.bincount(pairs.ravel(), minlength=n_states**2).reshape(n_states, n_states)
    return counts / counts.sum(axis=1, keepdims=True)


def numpy_logpmf(chain, paths):
    pairs = paths[:, :-1] * chain.n_states + paths[:, 1:]
    return np.log(chain.initial)[paths[:, 0]] + np.log(chain.transitions).take(pairs).sum(axis=1)


def numpy_rvs(chain, n_paths, length):
    """Across paths where there are many. One path has no vectorised form."""
    rng = np.random.default_rng(0)
    passed = np.vstack([chain.transitions, chain.initial]).cumsum(axis=1)[:, :-1]
    paths, states = np.empty((length, n_paths), dtype=np.int64), chain.n_states
    for step, uniforms in enumerate(rng.random((length, n_paths))):
        if n_paths == 1:
            states = passed[states].searchsorted(uniforms[0], side="right")
        else:
            states = (passed[states] <= uniforms[:, None]).sum(axis=1)
        paths[step] = states
    return paths.T


CONTENDERS = {
    "fit": {
        OURS: lambda chain, paths: lambda: MarkovChain.fit(paths, states=chain.states).transitions,
        "NumPy": lambda chain, paths: partial(numpy_fit, paths, chain.n_states),
    },
    "logpmf": {
        OURS: lambda chain, paths: partial(chain.logpmf, paths),
        "NumPy": lambda chain, paths: partial(numpy_logpmf, chain, paths),
    },
    "rvs": {
        OURS: lambda chain, paths: partial(chain.rvs, paths.shape[1], len(paths), rng=0),
        "NumPy": lambda chain, paths: partial(numpy_rvs, chain, *paths.shape),
    },
}


def case(name, n_states, shape):
    size = f"{shape[0]} x {shape[1]} steps, {n_states} states"
    arguments = partial(inputs, n_states, shape)
    return Case(f"Markov chain {name}", size, "float64", arguments, CONTENDERS[name], check=name != "rvs")


@each_contender(case(name, n_states, shape) for name in CONTENDERS for n_states in (2, 8, 64) for shape in SHAPES)
def test_markov(benchmark, case, contender):
    measure(benchmark, case, contender)
