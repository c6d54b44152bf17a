import numpy as np

from bias_bayes.recognition.outline import own_cells

WINDOW = slice(4, 12), slice(4, 12)


def test_an_outline_keeps_a_limb_and_leaves_a_neighbour():
    shares = np.zeros((16, 24))
    shares[5:11, 5:11] = shares[5:11, 13:19] = shares[1:3, 6:9] = 1
    expected = shares.copy()
    expected[:, 13:] = 0
    assert np.array_equal(shares * own_cells(shares, WINDOW), expected)


def test_a_window_without_a_core_keeps_every_cell():
    assert own_cells(np.full((16, 24), 0.3), WINDOW).all()
