import numpy as np
import pytest

from probkern._core import shards
from probkern._core._rows import Rows
from probkern._core.blocks import Blocks
from probkern._core.summary import SAMPLE_SIZE, sample_groups

GROUPS = [3, 0, 7, 1]  # 3 is rare, 7 has no rows, and 2 is not asked for


def group_of(rows):
    return rows.take(slice(None))[:, 1]


@pytest.fixture
def table(rng):
    """Each row holds its number and its group. The first thousands have no weight."""
    groups = rng.choice(4, 30_000, p=[0.6, 0.3, 0.09, 0.01])
    weights = rng.integers(3, size=len(groups)) * (np.arange(len(groups)) >= 2500)
    return np.column_stack([np.arange(len(groups)), groups]), weights


def test_a_group_is_sampled_from_its_own_rows_that_have_weight(table):
    X, weights = table
    for group, sample in zip(GROUPS, sample_groups(Rows(X, None, weights), group_of, GROUPS), strict=True):
        members = X[(X[:, 1] == group) & (weights > 0)]
        if len(members) <= SAMPLE_SIZE:
            np.testing.assert_array_equal(sample, members)
        else:
            assert len(sample) == SAMPLE_SIZE
            assert np.isin(sample[:, 0], members[:, 0]).all()
            assert sample[:, 0].mean() == pytest.approx(members[:, 0].mean(), rel=0.05)


def test_blocks_give_the_samples_of_the_whole_table(table, monkeypatch):
    X, weights = table
    monkeypatch.setattr(shards, "ROWS_PER_SLICE", 1000)
    blocks = Blocks(shards.Slices(X, {"weights": weights}), lambda X, weights: Rows(X, None, weights))
    expected = sample_groups(Rows(X, None, weights), group_of, GROUPS)
    for sample, whole in zip(sample_groups(blocks, group_of, GROUPS), expected, strict=True):
        np.testing.assert_array_equal(sample, whole)


def test_many_groups_take_two_passes(table):
    passes = []
    list(sample_groups(Rows(table[0]), lambda rows: passes.append(1) or group_of(rows), range(50)))
    assert len(passes) == 2
