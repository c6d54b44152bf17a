import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bias_bayes import Design
from bias_bayes.results import partitions

drawn = arrays(int, (6, 9), elements=st.integers(0, 4), fill=st.nothing()).filter(
    lambda labels: labels.any(axis=1).all()
)
PLACES = np.indices((3, 3)).reshape(2, -1).T


def relabelled(labels, seed):
    generator = np.random.default_rng(seed)
    return np.array([np.r_[0, 1 + generator.permutation(20)][draw] for draw in labels])


def pairs(draw):
    return {(i, j) for i, a in enumerate(draw) for j, b in enumerate(draw) if a == b > 0}


@given(drawn, st.integers(0))
def test_coassignment_counts_pairs_whatever_the_labels(labels, seed):
    expected = [[np.mean([(i, j) in pairs(draw) for draw in labels]) for j in range(9)] for i in range(9)]
    np.testing.assert_allclose(partitions.coassignment(relabelled(labels, seed)), expected, atol=1e-6)


@given(drawn, st.integers(0))
def test_matching_undoes_label_switching(labels, seed):
    reference = Design.from_labels(labels[0]).members
    draws = relabelled([labels[0]] * 3, seed)
    found = partitions.match(reference, draws, draws, PLACES)
    np.testing.assert_array_equal(found.membership, reference)
    np.testing.assert_allclose(found.centre, [[PLACES[row].mean(axis=0) for row in reference]] * 3, atol=1e-6)


def test_a_region_that_a_draw_lacks_has_no_match():
    reference = Design.from_labels(np.array([1, 1, 1, 2, 2, 2, 3, 3, 3])).members
    tiles, regions = np.array([[[7, 7, 7, 7, 5, 5, 0, 0, 0]], [[0, 0, 0, 7, 5, 5, 0, 0, 0]]])
    found = partitions.match(reference, tiles, regions, PLACES)
    np.testing.assert_allclose(found.size[0], np.sqrt([1 / 9, 2 / 9, np.nan]), rtol=1e-6)
