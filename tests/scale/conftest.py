import cloudpickle
import dask
import numpy as np
import pytest

from probkern import bayesnet


@pytest.fixture(autouse=True)
def _through_pickles():
    """Dask runs in this process, but on a copy of the graph, as a cluster would."""

    def get(graph, keys, **options):
        return dask.get(cloudpickle.loads(cloudpickle.dumps(dict(graph.__dask_graph__()))), keys)

    with dask.config.set(scheduler=get):
        yield


@pytest.fixture
def blobs(rng):
    """Three overlapping groups, in an order that makes the blocks unlike each other."""
    centres = np.array([[0, 0, 0], [3, 1, 0], [0, 4, 2]])
    return np.concatenate([centre + rng.normal(size=(7000, 3)) for centre in centres]) * [1, 10, 0.1] + 50


@pytest.fixture
def network():
    net = bayesnet.BayesianNetwork()
    net.add("rain", states=["no", "yes"], cpt=[0.7, 0.3])
    net.add("sprinkler", states=["off", "on"], parents=["rain"], cpt=[[0.4, 0.6], [0.9, 0.1]])
    wet = [[[1, 0], [0.2, 0.8]], [[0.1, 0.9], [0.01, 0.99]]]
    return net.add("wet", states=[0, 1], parents=["sprinkler", "rain"], cpt=wet)
