import itertools
import math
import os
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from probkern.markov import MarkovChain

CHAIN = MarkovChain([[0.5, 0.5, 0], [0.1, 0.6, 0.3], [0.7, 0.1, 0.2]], [0.2, 0, 0.8], "abc")
BATCHES = st.lists(st.lists(st.sampled_from(["a", "b", "c", None]), max_size=5), min_size=1, max_size=5)


def brute_force(sequence):
    options = [range(3) if label is None else ["abc".index(label)] for label in sequence]
    return math.fsum(
        CHAIN.initial[list(path[:1])].prod() * math.prod(CHAIN.transitions[pair] for pair in itertools.pairwise(path))
        for path in itertools.product(*options)
    )


def test_the_rainfall_at_alofi_has_the_published_counts():
    if not (folder := os.environ.get("PROBKERN_TEST_DATA")):
        pytest.skip("PROBKERN_TEST_DATA is not set")
    days = pd.read_csv(Path(folder, "tables", "alofi_rain.csv"))["rain_class"]
    counts = np.array([[362, 126, 60], [136, 90, 68], [50, 79, 124]])
    chain = MarkovChain.fit(days)
    assert_array_equal(chain.counts, counts)
    assert_array_equal(chain.transitions, counts / counts.sum(axis=1, keepdims=True))


@given(BATCHES)
def test_logpmf_sums_over_missing_labels(batch):
    assert_allclose(np.exp(CHAIN.logpmf(batch)), [brute_force(sequence) for sequence in batch], rtol=1e-14)


@given(BATCHES)
def test_fit_counts_weighted_neighbours(batch):
    pairs, firsts = Counter(), Counter()
    for weight, sequence in enumerate(batch, 1):
        pairs.update(list(itertools.pairwise(sequence)) * weight)
        firsts.update(sequence[:1] * weight)
    counts = np.array([[pairs[a, b] for b in "cab"] for a in "cab"])
    starts = np.array([firsts[a] for a in "cab"]) + 0.5
    chain = MarkovChain.fit(batch, states="cab", weights=range(1, len(batch) + 1), prior=0.5)
    assert_array_equal(chain.counts, counts)
    assert_allclose(chain.transitions, (counts + 0.5) / (counts.sum(axis=1, keepdims=True) + 1.5), rtol=1e-15)
    assert_allclose(chain.initial, starts / starts.sum(), rtol=1e-15)


def test_given_first_conditions_on_the_first_known_label():
    logs = CHAIN.logpmf([["b", "c"], [None, "b", "c"], [None], []], given_first=True)
    assert_allclose(logs, np.log([0.3, 0.3, 1, 1]), rtol=1e-15)


def test_a_long_gap_does_not_underflow():
    chain = MarkovChain([[0.5, 0.5], [0, 1]], "a", "ab")
    logs = chain.logpmf(["a" + "?" * 5000 + "a", "ab" + "?" * 5000 + "a"], split=True, on_unknown="missing")
    assert_allclose(logs, [5001 * math.log(0.5), -np.inf], rtol=1e-14)


LABELS = ["b", "a", None, "a", "a", "b", "b"]
PARTS = [LABELS[:4], LABELS[4:]]
COLUMNS = [
    LABELS,
    "ba aabb",
    b"ba aabb",
    np.array(LABELS),
    np.array(LABELS)[:, None],
    np.ma.masked_equal(list("ba?aabb"), "?"),
    pd.Series(LABELS, index=range(7, 0, -1)),
    pd.Series(LABELS, dtype=pd.CategoricalDtype(["z", "b", "a"])),
    pl.Series(LABELS),
    pl.Series(LABELS, dtype=pl.Categorical),
    pa.chunked_array([LABELS[:2], LABELS[2:]]),
]
NESTED = [PARTS, list(map(np.array, PARTS)), list(map(pa.array, PARTS)), *(f(PARTS) for f in (pd.Series, pl.Series))]


@pytest.mark.parametrize(
    ("sequences", "lengths"), [(c, [4, 3]) for c in COLUMNS] + [(n, None) for n in (*NESTED, pa.array(PARTS))]
)
def test_every_form_of_input_gives_the_same_chain(sequences, lengths):
    chain = MarkovChain.fit(sequences, lengths)
    assert chain.states == ("a", "b")
    assert_array_equal(chain.counts, [[0, 1], [1, 1]])
    assert_allclose(np.exp(chain.logpmf(sequences, lengths)), [1 / 8, 1 / 4], rtol=1e-15)


@pytest.mark.parametrize("states", [(2, 10), (-5, 10**12), (False, True), (0.5, 1.5), ("é", "雨")])
def test_labels_are_never_indices(states):
    sequence = np.array(states)[[1, 1, 0, 1]]
    chain = MarkovChain.fit(sequence)
    assert chain.states == states
    assert_array_equal(chain.counts, [[0, 1], [1, 1]])
    assert chain.logpmf(sequence) == 2 * math.log(0.5)
    assert set(chain.rvs(50, rng=0)) == set(states)


def test_a_state_that_is_never_left_gets_a_row():
    assert_array_equal(MarkovChain.fit("ab").transitions, [[0, 1], [0.5, 0.5]])
    assert_array_equal(MarkovChain.fit("ab", never_left="stay").transitions, [[0, 1], [0, 1]])
    assert_array_equal(MarkovChain.fit("ab", prior=[[1, 0], [3, 1]]).transitions, [[0.5, 0.5], [0.75, 0.25]])


def test_sequences_that_span_chunks_give_the_same_bits_on_any_threads(rng, on_thread_counts):
    lengths = [0, 1_100_000, 0, *rng.integers(0, 30, 3000), 0]
    x, weights = rng.integers(3, size=sum(lengths)), rng.random(len(lengths))

    def run():
        chain = MarkovChain.fit(x, lengths, weights=weights)
        return chain.counts, chain.logpmf(x, lengths, given_first=True)

    (counts, logs), *others = on_thread_counts(run)
    for other in others:
        assert_array_equal(other[0], counts)
        assert_array_equal(other[1], logs)
    pairs = np.array([np.bincount(3 * s[:-1] + s[1:], minlength=9) for s in np.split(x, np.cumsum(lengths)[:-1])])
    assert_allclose(counts.ravel(), weights @ pairs, rtol=1e-12)
    assert_allclose(logs, pairs @ np.log(counts / counts.sum(axis=1, keepdims=True)).ravel(), rtol=1e-12)


def test_empty_batches_score_nothing():
    assert CHAIN.logpmf([], lengths=[]).shape == CHAIN.logpmf(np.empty((0, 4))).shape == (0,)
    assert CHAIN.logpmf("") == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CHAIN.logpmf("abcabx", [3, 3]), "Step 2 of sequence 1: 'x' is not a state.*on_unknown"),
        (lambda: CHAIN.logpmf(["abc", "ab"]), "split=True"),
        (lambda: CHAIN.logpmf("abcabc", [3, 4]), "lengths must sum to the 6"),
        (lambda: CHAIN.logpmf("abc", [4, -1]), r"lengths\[1\] is -1"),
        (lambda: CHAIN.logpmf([["a"]], [1]), "Leave lengths out"),
        (lambda: CHAIN.logpmf([["a"], "b"]), r"sequences\[1\] is 'b'"),
        (lambda: CHAIN.logpmf(["a", ["b"]]), "Each label in sequences"),
        (lambda: CHAIN.logpmf(pd.DataFrame({"x": ["a"]})), "Select one column"),
        (lambda: MarkovChain.fit([None]), "no labels"),
        (lambda: MarkovChain.fit(np.zeros((5, 1))), "no transition"),
        (lambda: MarkovChain.fit(np.linspace(0, 1, 5000)), "more than 4096 distinct"),
        (lambda: MarkovChain.fit("ab", weights=[1, 1]), "weights has shape"),
        (lambda: MarkovChain.fit("aaaa", weights=1e308), "overflow"),
        (lambda: MarkovChain.fit("ab", prior=-1), "prior must be"),
    ],
)
def test_bad_sequences_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("n_states", [2, 6, 7])
def test_long_sequences_with_gaps_are_counted_as_brute_force_does(rng, n_states):
    paths = rng.integers(-1, n_states, (2, 50_001))
    expected = np.zeros((n_states + 1, n_states + 1))
    np.add.at(expected, (paths[:, :-1], paths[:, 1:]), [[0.5], [3]])
    chain = MarkovChain.fit(paths, states=range(n_states), weights=[0.5, 3], on_unknown="missing")
    assert np.array_equal(chain.counts, expected[:-1, :-1])


@pytest.mark.parametrize("n_states", [2, 5, 40])
def test_many_short_sequences_are_counted_as_brute_force_does(rng, n_states):
    lengths = rng.integers(15, size=20_000)
    labels = np.where(rng.random(lengths.sum()) < 0.05, np.nan, rng.integers(n_states, size=lengths.sum()))
    counts, firsts = np.zeros((n_states, n_states)), np.zeros(n_states)
    for sequence in np.split(labels, lengths.cumsum()[:-1]):
        pairs = np.column_stack([sequence[:-1], sequence[1:]])
        np.add.at(counts, tuple(pairs[np.isfinite(pairs).all(axis=1)].astype(int).T), 1)
        np.add.at(firsts, sequence[:1][np.isfinite(sequence[:1])].astype(int), 1)
    chain = MarkovChain.fit(labels, lengths, states=range(n_states))
    assert (chain.counts == counts).all()
    assert chain.initial == pytest.approx(firsts / firsts.sum(), rel=1e-14)
