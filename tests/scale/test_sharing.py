"""One model, scored from many threads and processes at once."""

import multiprocessing
import re
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from scorers import SCORERS
from zoo import MODELS as ALL_MODELS
from zoo import plain, scores

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
MODELS = {name: make for name, make in ALL_MODELS.items() if not re.search("unfitted|unfinished|half assigned", name)}


@pytest.fixture
def _eager_switching():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(before)


@pytest.mark.usefixtures("_eager_switching")
@pytest.mark.parametrize("name", MODELS)
def test_threads_may_race_for_the_first_use(name):
    def score(_):
        together.wait()
        return plain(scores(model))

    model, together = MODELS[name](), threading.Barrier(4)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(score, range(4))) == [plain(scores(MODELS[name]()))] * 4


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_processes_score_as_their_parent_does(rng, start):
    models = [make() for make in MODELS.values()]
    method, X = SCORERS["score_samples"](rng, 300_000)  # enough to have started the parent's threads
    expected, many = [plain(scores(model)) for model in models], method(X)
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        assert [plain(each) for each in pool.map(scores, models, timeout=200)] == expected
        assert np.array_equal(pool.submit(method, X).result(200), many)
