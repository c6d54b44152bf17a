"""The M steps against NumPy and SciPy, and whole runs of EM on planted lexicons."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bias_bayes.captions import CaptionSettings, Segments, fit_captions, read_captions
from bias_bayes.captions.alignment import Pairs
from bias_bayes.captions.estimation import MAXIMIZERS
from tests.support.captions import USEFUL, planted, planted_means

X = np.random.default_rng(0).normal(size=(40, 3)) @ [[1, 0.5, 0], [0, 1, 0], [0, 0.3, 0.6]]
PAIRS = Pairs.of(np.zeros(40, int), [[0, 1]], 2)
WEIGHTS = np.r_[0.9 * (X[:, 0] > 0), 0.5 * (X[:, 1] < 0.5)]


def maximizer(kind, **settings):
    return MAXIMIZERS[kind](X, PAIRS, CaptionSettings(**settings), np.random.default_rng(0))


def test_maximum_likelihood_gives_weighted_moments_and_scipys_densities():
    lexicon, _ = maximizer("ml", floor=1e-6)(WEIGHTS)
    background = stats.multivariate_normal(cov=lexicon.background).logpdf(X)
    for ratios, weights in zip(lexicon.log_ratios(X, [slice(None)] * 2), WEIGHTS.reshape(2, -1), strict=True):
        gaussian = stats.multivariate_normal(np.average(X, 0, weights), np.cov(X.T, aweights=weights, bias=True))
        assert ratios == pytest.approx(gaussian.logpdf(X) - background)


def test_the_translation_table_holds_weighted_counts():
    lexicon, _ = maximizer("discrete", clusters=4, smoothing=1e-9)(WEIGHTS)
    members = np.eye(4)[np.linalg.norm(X[:, None] - lexicon.centres, axis=-1).argmin(axis=1)]
    counts = WEIGHTS.reshape(2, -1) @ members
    assert lexicon.table == pytest.approx(counts / counts.sum(axis=1, keepdims=True), abs=1e-8)


def test_map_climbs_to_the_mode_of_scipys_joint_density():
    settings, maximize = CaptionSettings(), maximizer("map")
    pooling, strength = settings.pooling + 6, settings.relevance_strength
    firmness = pooling * settings.variance_strength / 2

    def log_prior(means, covariances, relevance, spread):
        total = stats.norm(0, np.sqrt(relevance)).logpdf(means).sum()
        total += sum(
            stats.invwishart(pooling - 4, pooling * np.diag(spread)).logpdf(covariance) for covariance in covariances
        )
        total += stats.gamma(firmness + 2 * 4 / 2 + 1, scale=settings.variance / firmness).logpdf(spread).sum()
        # The mode is that of log λ's density.
        hyperprior = stats.invgamma(strength / 2, scale=strength * settings.relevance / 2)
        return total + (hyperprior.logpdf(relevance) + np.log(relevance)).sum()

    def log_joint(means, covariances, *scales):
        densities = [
            stats.multivariate_normal(*gaussian).logpdf(X) for gaussian in zip(means, covariances, strict=True)
        ]
        return WEIGHTS @ np.concatenate(densities) + log_prior(means, covariances, *scales)

    def parameters(lexicon):
        precision = np.linalg.inv(lexicon.covariances).sum(axis=0).diagonal()
        spread = (2 + settings.variance_strength) / (precision + settings.variance_strength / settings.variance)
        return [lexicon.means, lexicon.covariances, lexicon.relevance, spread]

    steps = [maximize(WEIGHTS) for _ in range(100)]
    (early, early_prior), (last, last_prior) = steps[12], steps[-1]
    mode, rng = parameters(last), np.random.default_rng(0)
    assert last_prior - early_prior == pytest.approx(log_prior(*mode) - log_prior(*parameters(early)))
    for index, value in enumerate(mode):
        step = 1e-3 * rng.normal(size=value.shape)
        step = step + step.mT if value.ndim == 3 else step
        for moved in (value - step, value + step):
            assert log_joint(*mode[:index], moved, *mode[index + 1 :]) < log_joint(*mode)


@given(st.sampled_from(list(MAXIMIZERS)), st.integers(2, 40), st.integers(1, 6), st.integers(0, 10**6))
def test_the_objective_never_falls_on_any_table(lexicon, count, d, seed):
    rng = np.random.default_rng(seed)
    features = np.c_[rng.permutation(count), rng.standard_cauchy((count, d - 1)).round(seed % 2)]
    captions = [["a"], *(rng.choice(list("abcde"), rng.integers(3)) for _ in range(count - 1))]
    segments = Segments.from_arrays(features, rng.integers(8, size=count), captions)
    settings = CaptionSettings(iterations=20, tolerance=0, coverage=rng.choice([0, 3, 100]))
    model = fit_captions(segments, lexicon=lexicon, restarts=1, seed=seed, settings=settings)
    assert np.diff(model.objectives[0]).min() > -1e-7
    assert model.predict(segments).probabilities.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(("lexicon", "most"), [("map", 0.03), ("ml", 0.03), ("discrete", 0.2)])
def test_a_planted_lexicon_is_recovered(lexicon, most):
    model = fit_captions(planted(80, 0, seed=0, noise=0.3), lexicon=lexicon, restarts=2)
    assert model.predict(planted(100, 0, seed=1, noise=0.3), context=False).error() < most
    if lexicon != "discrete":
        assert np.array_equal(np.sign(model.lexicon.means), planted_means())


@pytest.mark.parametrize("seed", range(3))
def test_with_useless_features_map_beats_maximum_likelihood(seed):
    training, held = planted(80, 12, seed), planted(100, 12, 100 + seed)
    ours, plain = (fit_captions(training, lexicon=lexicon, restarts=2) for lexicon in ("map", "ml"))
    assert ours.predict(held, context=False).error() < 0.7 * plain.predict(held, context=False).error()
    assert ours.lexicon.relevance[:USEFUL].min() > 3 * ours.lexicon.relevance[USEFUL:].max()


def test_a_fit_depends_on_its_seed_and_not_on_the_truth_or_units(training, model):
    assert fit_captions(replace(training, truth=None), restarts=2) == model
    assert fit_captions(training, restarts=2, seed=1) != model
    rescaled = replace(training, features=1e6 * training.features + 3)
    assert fit_captions(rescaled, restarts=2).predict(rescaled).words == model.predict(training).words


def test_robomedia(shared):
    training, test = (read_captions(shared / f"data/robomedia/blobs-{half}.csv") for half in ("train", "test"))
    assert fit_captions(training).predict(test).error() < 0.40
