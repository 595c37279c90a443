import cloudpickle
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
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


@pytest.fixture
def wide_files(rng, tmp_path):
    """A frame, and the same from Parquet files, which Dask would merge where it reads few of their columns."""
    frame = pd.DataFrame(rng.normal(size=(240, 24))).add_prefix("x")
    dd.from_pandas(frame, npartitions=8).to_parquet(tmp_path / "wide")
    return frame, dd.read_parquet(tmp_path / "wide")
