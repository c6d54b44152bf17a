import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bias_bayes.maths import conjugate


@given(st.integers(1, 3), st.integers(0, 8), st.sampled_from([0.5, 30, 3000]), st.integers(0))
def test_a_batch_gives_the_textbooks_sequential_posterior_and_scipys_mode(d, count, spare_dof, seed):
    generator = np.random.default_rng(seed)
    root, x = generator.normal(size=(d, d)), generator.normal(1, 1, (count, d))
    scale = spare_dof * (root @ root.T + np.eye(d))
    prior = conjugate.NIW(generator.normal(size=d), generator.lognormal(), d + 1 + spare_dof, scale)
    mean, kappa, dof, scale = prior
    for row in x:
        scale = scale + kappa / (kappa + 1) * np.outer(row - mean, row - mean)
        mean, kappa, dof = (kappa * mean + row) / (kappa + 1), kappa + 1, dof + 1
    weight, centred = np.array(float(count)), x - prior.mean
    found = conjugate.update(prior, conjugate.Stats(weight, weight, centred.sum(axis=0), centred.T @ centred))
    for ours, expected in zip(found, (mean, kappa, dof, scale), strict=True):
        np.testing.assert_allclose(ours, expected)
    np.testing.assert_allclose(conjugate.covariance_mode(found), stats.invwishart(dof, scale).mode())
