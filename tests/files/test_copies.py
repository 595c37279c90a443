import copy
import io
import pickle

import cloudpickle
import joblib
import numpy as np
import pytest
from zoo import MODELS, X, Y, behaviour, plain, scores

from probkern import mcmc, stats


def through_joblib(model):
    joblib.dump(model, file := io.BytesIO())
    return joblib.load(io.BytesIO(file.getvalue()))


def through_all(model):
    """Each way of copying in turn, so that a loss in any of them shows."""
    return copy.deepcopy(through_joblib(pickle.loads(cloudpickle.dumps(pickle.loads(pickle.dumps(model))))))


@pytest.mark.parametrize("name", MODELS)
def test_a_copy_behaves_the_same_before_and_after_first_use(name):
    model = MODELS[name]()
    fresh = through_all(model)
    assert behaviour(fresh) == behaviour(model)
    used = through_all(model)
    assert behaviour(used) == behaviour(model)


@pytest.mark.parametrize("name", MODELS)
def test_read_only_attributes_stay_so_in_a_copy(name):
    def read_only(model):
        values = {name: getattr(model, name, None) for name in dir(model) if not name.startswith("_")}
        return {name for name, value in values.items() if isinstance(value, np.ndarray) and not value.flags.writeable}

    model = MODELS[name]()
    assert read_only(model) <= read_only(through_all(model))


@pytest.mark.parametrize("name", [name for name in MODELS if "," not in name])
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_copy_on_read_only_buffers_scores(name):
    """Dask and joblib hand their workers such arrays."""
    model, buffers = MODELS[name](), []
    data = pickle.dumps(model, 5, buffer_callback=buffers.append)
    other = pickle.loads(data, buffers=[bytes(buffer.raw()) for buffer in buffers])
    assert plain(scores(other)) == plain(scores(model))


@pytest.mark.parametrize(("family", "y"), [("gaussian", Y), ("logistic", Y > 0), ("poisson", np.abs(Y).round())])
def test_a_copy_of_a_glm_is_the_same_target(family, y):
    target = mcmc.GLM(X, y, family)
    point = np.full(target.dim, 0.3)
    assert plain(through_all(target)(point)) == plain(target(point))


def test_families_are_copied_as_themselves():
    families = [getattr(stats, name) for name in stats.__all__]
    assert all(through_all(family) is family for family in families)
