"""Fuzzes one network reader: python tests/fuzz/network_files.py SUFFIX [libFuzzer's options] [folders of inputs]

A file is refused with a ValueError that names it, or it gives a network that answers a query and can be written.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import atheris
import numpy as np

from probkern import bayesnet

with atheris.instrument_imports(include=["probkern"]):
    import probkern.bayesnet._formats  # noqa: F401

MOST_ENTRIES = 100_000  # a few bytes can stand for tables that would take minutes to write


def seeds():
    plain = bayesnet.BayesianNetwork().add("rain", ["no", "yes"], cpt=[0.7, 0.3])
    yield plain
    plain.add("sprinkler", ["off", "low", "high"], "rain", [[0.25, 0.25, 0.5], [1, 1e-300, 0]])
    yield plain.add("wet", ["no", "yes"], ["sprinkler", "rain"], np.full((3, 2, 2), 0.5))
    yield (
        bayesnet.BayesianNetwork().add("table", ['a "b"', "<é>", "\\"], cpt=[0, 0, 1]).add("x", [1], "table", [[1]] * 3)
    )


def contents(net):
    return [(name, net.states(name), net.parents(name), net.cpt(name).tolist()) for name in net.variables]


def check(path, data):
    path.write_bytes(data)
    try:
        net = bayesnet.read(path)
    except ValueError as error:
        assert type(error) is ValueError and str(path) in str(error)
        return
    if sum(net.cpt(name).size for name in net.variables) > MOST_ENTRIES:
        return

    first, last = net.variables[0], net.variables[-1]
    prior = net.query(last).values
    assert abs(prior.sum() - 1) < 1e-9
    assert abs(net.query(first, {last: net.states(last)[prior.argmax()]}).values.sum() - 1) < 1e-9

    try:
        net.write(path)
    except ValueError as error:
        assert "Rename" in str(error)  # the readers accept names that the writers do not risk
        return
    assert contents(bayesnet.read(path)) == contents(net)


def main(suffix, *options):
    warnings.simplefilter("error")
    with tempfile.TemporaryDirectory() as folder:
        corpus, path = Path(folder, "corpus"), Path(folder, f"input.{suffix}")
        corpus.mkdir()
        for i, net in enumerate(seeds()):
            net.write(corpus / str(i), suffix, drop_names=True)
        atheris.Setup([sys.argv[0], *options, str(corpus)], lambda data: check(path, data))
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
