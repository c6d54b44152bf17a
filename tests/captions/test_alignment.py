"""The E step, against enumeration and a general optimizer."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special

from bias_bayes.captions import CaptionSettings
from bias_bayes.captions.alignment import Pairs, align, free_energy

captions = st.lists(st.sets(st.integers(0, 4), max_size=4).map(sorted), min_size=1, max_size=4).filter(any)


@given(captions, st.integers(0), st.sampled_from([1, 30, 1000]))
def test_a_segment_is_shared_among_its_own_captions_words(captions, seed, spread):
    rng = np.random.default_rng(seed)
    image = rng.permutation(np.repeat(range(len(captions)), rng.integers(1, 4, len(captions))))
    pairs = Pairs.of(image, captions, 5)
    expected = [(word, segment) for segment, index in enumerate(image) for word in captions[index]]
    assert sorted(zip(pairs.word, pairs.segment, strict=True)) == sorted(expected)
    weights = pairs.dense(align(pairs, spread * rng.normal(size=len(expected)), CaptionSettings()).weights)
    assert weights.min() >= 0
    assert weights.sum(axis=1).max() <= 1 + 1e-12


def test_without_coverage_it_is_the_exact_posterior():
    pairs, settings = Pairs.of(np.zeros(3, int), [[0, 1]], 2), CaptionSettings(coverage=0)
    log_odds = np.random.default_rng(0).normal(size=6)
    table = np.c_[pairs.dense(log_odds), np.zeros(3)]
    choices = np.array(list(product(range(3), repeat=3)))
    scores = table[range(3), choices].sum(axis=1)
    marginals = np.einsum("c,csw->sw", special.softmax(scores), np.eye(3)[choices])
    weights = align(pairs, log_odds, settings).weights
    assert pairs.dense(weights) == pytest.approx(marginals[:, :2])
    assert free_energy(pairs, log_odds, weights, settings) == pytest.approx([special.logsumexp(scores)])


@pytest.mark.parametrize(("segments", "coverage"), [(4, 3), (4, 30), (2, 10)])
def test_with_coverage_it_finds_the_optimum(segments, coverage):
    pairs, settings = Pairs.of(np.zeros(segments, int), [[0, 1, 2]], 3), CaptionSettings(coverage=coverage)
    log_odds = np.random.default_rng(1).normal(size=3 * segments) - 2 * pairs.word

    def loss(logits):
        q = special.softmax(logits.reshape(segments, 4), axis=1)
        short = special.kl_div(np.minimum(q[:, :3].sum(axis=0), 1), 1).sum()
        return coverage * short - (q[:, :3] * pairs.dense(log_odds)).sum() - special.entr(q).sum()

    best = optimize.minimize(loss, np.zeros(4 * segments))
    weights = align(pairs, log_odds, settings, sweeps=500).weights
    assert pairs.dense(weights) == pytest.approx(special.softmax(best.x.reshape(-1, 4), axis=1)[:, :3], abs=2e-3)
    assert free_energy(pairs, log_odds, weights, settings) == pytest.approx([-best.fun], abs=1e-3)
