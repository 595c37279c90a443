"""Small networks, and brute force on them."""

import os
import warnings
from pathlib import Path

import numpy as np
import pytest

from probkern import bayesnet

EXACT = ["auto", "enumeration", "elimination", "junction_tree"]


def random_network(rng, n, most_states=4, most_parents=3, zeros=0.0):
    net = bayesnet.BayesianNetwork()
    for v in range(n):
        parents = [f"v{u}" for u in rng.permutation(v)[: rng.integers(most_parents + 1)]]
        k = 1 if rng.random() < 0.05 else rng.integers(2, most_states + 1)
        table = rng.uniform(0.05, 1, [*(len(net.states(parent)) for parent in parents), k])
        table *= (rng.random(table.shape) >= zeros) | (table == table.max(axis=-1, keepdims=True))
        net.add(f"v{v}", [f"s{i}" for i in range(k)], parents, table / table.sum(axis=-1, keepdims=True))
    return net


def joint(net, evidence=None):
    """P(all variables, evidence), with an axis per variable. Evidence is states, None or likelihoods."""
    axis, operands = {name: i for i, name in enumerate(net.variables)}, []
    for name in net.variables:
        operands += [net.cpt(name), [axis[each] for each in (*net.parents(name), name)]]
    for name, value in (evidence or {}).items():
        if value is not None:
            operands += [np.array(net.states(name)) == value if np.ndim(value) == 0 else np.array(value), [axis[name]]]
    return np.einsum(*operands, list(axis.values()))


def marginal(net, table, names):
    return np.einsum(table, range(table.ndim), [net.variables.index(name) for name in names])


def public(name):
    if not (folder := os.environ.get("PROBKERN_TEST_DATA")):
        pytest.skip("PROBKERN_TEST_DATA is not set")
    return bayesnet.read(Path(folder, "networks", f"{name}.bif"))


def pyagrum():
    with warnings.catch_warnings(action="ignore"):  # its import crashes if a warning is raised
        return pytest.importorskip("pyagrum")


def in_pyagrum(net):
    """Filled from arrays, as its own reader rounds to float32. States are numbered."""
    gum = pyagrum()
    theirs = gum.BayesNet()
    for name in net.variables:
        theirs.add(gum.LabelizedVariable(name, name, len(net.states(name))))
    for name in net.variables:
        for parent in reversed(net.parents(name)):
            theirs.addArc(parent, name)
        theirs.cpt(name).fillWith(net.cpt(name).ravel().tolist())
    return theirs


def leaves(net):
    return [name for name in net.variables if not net.children(name)]


def sprinkler():
    net = bayesnet.BayesianNetwork().add("rain", ["no", "yes"], cpt=[0.7, 0.3])
    net.add("sprinkler", ["no", "yes"], ["rain"], [[0.3, 0.7], [0.9, 0.1]])
    return net.add("wet", ["no", "yes"], ["sprinkler", "rain"], [[[1, 0], [0.1, 0.9]], [[0.2, 0.8], [0.01, 0.99]]])


def naive_bayes(prior, likelihoods):
    """A root, and a child per pair of likelihoods of its state "seen"."""
    net = bayesnet.BayesianNetwork().add("root", ["a", "b"], cpt=prior)
    for i, (a, b) in enumerate(likelihoods):
        net.add(f"child{i}", ["seen", "not"], ["root"], [[a, 1 - a], [b, 1 - b]])
    return net
