import logging
from functools import partial

import numpy as np
import pytest
from harness import OURS, Case, each_contender, jax, jitted, measure

from probkern import hmm

logging.getLogger("hmmlearn").setLevel(logging.ERROR)

# The emissions, their columns, and the states.
MODELS = [("Gaussian", 1, 2), ("Categorical", 1, 3), ("Gaussian", 3, 8), ("Poisson", 2, 21), ("Gaussian", 1, 64)]
SPARSE_MODELS = [("Categorical", 1, 2), ("Gaussian", 1, 5), ("Gaussian", 1, 32)]
N_STEPS, N_SHORT, N_ITER = 1_000_000, 20_000, 2


def inputs(kind, d, k, is_long, is_sparse=False, n_steps=N_STEPS):
    """Sticky states whose emissions overlap. A sparse chain goes from left to right, once in a sequence."""
    rng = np.random.default_rng(0)
    lengths = np.array([n_steps]) if is_long else rng.integers(5, 46, N_SHORT)
    start, transitions = np.full(k, 1 / k), 0.8 * np.eye(k) + 0.2 * rng.dirichlet(np.ones(k), k)
    if is_sparse:
        leave = min(0.5, k / lengths.mean())
        start, transitions = np.eye(k)[0], (1 - leave) * np.eye(k) + leave * np.eye(k, k, 1)
        transitions[-1, -1] = 1
    emissions = {
        "Gaussian": {"means_": rng.normal(size=(k, d)) * k ** (1 / d) / 2, "covars_": rng.uniform(0.7, 1.4, (k, d))},
        "Categorical": {"emissionprob_": rng.dirichlet(np.full(20, 2), k)},
        "Poisson": {"lambdas_": rng.gamma(3, 4, (k, d))},
    }[kind]
    attributes = {"startprob_": start, "transmat_": transitions} | emissions
    model = built(hmm, kind, attributes)
    if is_sparse and not is_long:
        return np.vstack([model.sample(n, rng=rng)[0] for n in lengths]), lengths, kind, attributes
    return model.sample(lengths.sum(), rng=rng)[0], lengths, kind, attributes


def built(module, kind, attributes, **settings):
    settings |= {"covars_prior": 1e-2} if kind == "Gaussian" else {}
    model = getattr(module, kind + "HMM")(len(attributes["startprob_"]), init_params="", **settings)
    for name, value in attributes.items():
        setattr(model, name, value)
    return model


def call(method, mode, X, lengths, kind, attributes):
    module = hmm if mode == OURS else pytest.importorskip("hmmlearn.hmm")
    settings = {"n_iter": N_ITER, "tol": -np.inf, "implementation": "log" if mode == OURS else mode}
    if method == "fit":
        return lambda: built(module, kind, attributes, **settings).fit(X, lengths).transmat_
    model = built(module, kind, attributes, **settings)
    return partial(model.sample, len(X)) if method == "sample" else partial(getattr(model, method), X, lengths)


def scan_score(kind, X, is_inside, start, transitions, *emissions):
    """The scaled pass over padded sequences (n_steps, n_sequences, n_features)."""
    jnp = jax().numpy
    if kind == "Gaussian":
        logs = jax().scipy.stats.norm.logpdf(X[..., None, :], emissions[0], emissions[1] ** 0.5).sum(-1)
    elif kind == "Poisson":
        logs = X @ jnp.log(emissions[0]).T - emissions[0].sum(1) - jax().scipy.special.gammaln(X + 1).sum(-1)[..., None]
    else:
        logs = jnp.log(emissions[0]).T[X[..., 0]]
    peaks = logs.max(-1)

    def step(predicted, ratios):
        filtered = predicted * ratios
        total = filtered.sum(-1)
        return filtered / total[..., None] @ transitions, total

    totals = jax().lax.scan(step, jnp.broadcast_to(start, logs.shape[1:]), jnp.exp(logs - peaks[..., None]))[1]
    return jnp.where(is_inside, jnp.log(totals) + peaks, 0).sum()


def with_jax(X, lengths, kind, attributes):
    is_inside = np.arange(lengths.max()) < lengths[:, None]
    padded = np.zeros((*is_inside.shape, X.shape[1]), X.dtype)
    padded[is_inside] = X
    arrays = (X, is_inside[0]) if len(lengths) == 1 else (padded.swapaxes(0, 1), is_inside.T)
    return jitted(partial(scan_score, kind), *arrays, *attributes.values())


def all_cases():
    for method, name in [("score",) * 2, ("predict_proba",) * 2, ("predict", "Viterbi"), ("fit", "fit, per iteration")]:
        repeats, ours = N_ITER if method == "fit" else 1, {OURS: partial(call, method, OURS)}
        # hmmlearn has one Viterbi. Elsewhere its log mode is the slower wherever its scaling mode works.
        peers = ours | {"hmmlearn": partial(call, method, "scaling")}
        for is_long, shape in [(True, "long"), (False, "short")]:
            for kind, d, k in MODELS:
                made, size = partial(inputs, kind, d, k, is_long), f"{kind} x {d}, k {k}, {shape}"
                both = peers | ({"hmmlearn log": partial(call, method, "log")} if k < 4 and method != "predict" else {})
                errors = {"hmmlearn log": 1e-6}
                yield Case(f"HMM {name}", size, "float64", made, both, repeats, known_errors=errors)
                if method == "score":
                    yield Case("HMM score, beside JAX", size, "float64", made, ours | {"JAX": with_jax})
            for kind, d, k in SPARSE_MODELS:  # the scaling mode loses states here, so its results differ
                made, size = partial(inputs, kind, d, k, is_long, True), f"{kind}, k {k}, {shape}"
                yield Case(f"HMM left to right, {name}", size, "float64", made, peers, repeats, check=False)
    for kind, d, k in MODELS:
        peers = {OURS: partial(call, "sample", OURS), "hmmlearn": partial(call, "sample", "log")}
        made = partial(inputs, kind, d, k, True, n_steps=20_000)
        yield Case("HMM sample", f"{kind} x {d}, k {k}", "float64", made, peers, check=False)


@each_contender(all_cases())
def test_hmm(benchmark, case, contender):
    measure(benchmark, case, contender)
