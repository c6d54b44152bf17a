import numpy as np
from scipy import linalg

from bias_bayes.retina import Background
from bias_bayes.retina.background import LAGS, RANK
from bias_bayes.retina.surround import REACH, surrounds, whitening_filter
from tests.support.oracle import surround


def test_surrounds_are_the_means_over_each_pattern():
    maps = np.random.default_rng(0).normal(size=(2, 11, 14))
    found = surrounds(maps)
    assert found.shape[2:] == (3, 6)
    for cell in np.ndindex(3, 6):
        np.testing.assert_allclose(found[..., *cell], surround(maps, np.add(cell, REACH)), atol=1e-12)


def test_the_filter_is_the_regression_of_a_dense_whitening_on_the_surround():
    """On a torus, with two channels that mix a round correlation and one that is long in a diagonal."""
    side, (down, right) = 2 * LAGS, np.indices((2 * LAGS - 1,) * 2) - (LAGS - 1)
    patterns, loadings = np.zeros((RANK, side - 1, side - 1)), np.zeros((RANK, 2, 2))
    patterns[:2] = np.exp(-(down**2 + right**2) / 4), np.exp(-((down - right) ** 2) / 3 - (down + right) ** 2 / 30)
    loadings[:2] = [[1, 0.5], [0.5, 0.6]], [[0.2, -0.3], [-0.3, 1]]
    background = Background(np.zeros((1, 2)), loadings.sum(axis=0), patterns, loadings)
    cells = np.indices((side, side)).reshape(2, -1)
    lags = (cells[:, :, None] - cells[:, None] + LAGS - 1) % side
    dense = sum(np.kron(loadings[part], np.pad(patterns[part], (0, 1))[*lags]) for part in range(2))
    dense += 0.3 * background.variance * np.eye(len(dense))
    values, axes = linalg.eigh(dense, driver="evd")
    units = np.eye(len(dense)).reshape(-1, 2, side, side)
    regressors, whitened = (
        surround(units, (9, 9)).mT.reshape(-1, len(dense)),
        units[..., 9, 9].T @ axes / values**0.5 @ axes.T,
    )
    expected = np.linalg.solve(regressors @ dense @ regressors.T, regressors @ dense @ whitened.T)
    np.testing.assert_allclose(whitening_filter(background, 0.3).reshape(-1, 2), expected, atol=2e-3)
