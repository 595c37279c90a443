"""A small table's tiles are kept between passes. No pass may change them, and no result may depend on them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from probkern._core._rows import Rows
from probkern._core.summary import mean_and_covariance
from probkern.mixture import GaussianMixture

PASSES = {
    "totals": lambda scorer, rows: scorer.log_totals(rows, False),
    "labels": lambda scorer, rows: scorer.labels(rows, False, True),
    "without some rows": lambda scorer, rows: scorer.total(rows.with_weights(np.arange(rows.n_rows) % 3), False),
    "moments": lambda _, rows: mean_and_covariance(rows)[1],
}


@pytest.mark.parametrize("n_rows", [1, 31, 700])
@pytest.mark.parametrize("nan_policy", ["propagate", "marginalize"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_passes_give_the_same_bits(rng, isa, dtype, n_rows, nan_policy, order):
    X = np.asarray(rng.normal(size=(n_rows, 5)), dtype, order)
    X[3::50, 1], X[6::90, 2] = np.nan, np.finfo(dtype).max / 2  # these rows are moved, in the tile that scores them
    model = GaussianMixture.from_parameters([0.3, 0.7], rng.normal(size=(2, 5)), [1, 2], "spherical")
    scorer, kept = model.set_params(nan_policy=nan_policy)._scorer(X.itemsize), Rows(X)
    kept.keep_tiles(X.itemsize)
    for run in [*PASSES.values()] * 2:
        assert_array_equal(run(scorer, kept), run(scorer, Rows(X)))
