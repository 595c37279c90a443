import pytest
from zoo import MODELS, behaviour

import probkern


@pytest.fixture
def reloaded(tmp_path):
    def through_a_file(model):
        probkern.save(model, tmp_path / "model.pk")
        return probkern.load(tmp_path / "model.pk")

    return through_a_file


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_behaves_the_same_to_the_bit(name, reloaded):
    model = MODELS[name]()
    for _ in ("fresh", "used, and fitted further"):
        other = reloaded(model)
        assert type(other) is type(model)
        assert behaviour(other) == behaviour(model)
