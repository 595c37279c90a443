import numpy as np
import pytest


@pytest.fixture
def problem(rng):
    """Makes correlated features, and a noisy target that is linear in them."""

    def make(n, d, dtype=np.float64):
        X = rng.normal(size=(n, d)) + 0.5 * rng.normal(size=(n, 1)) + rng.normal(size=d)
        y = 2 + X @ rng.normal(size=d) + rng.normal(size=n)
        return X.astype(dtype), y.astype(dtype)

    return make
