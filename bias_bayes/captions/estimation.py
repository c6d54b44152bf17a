"""EM for the three lexicons. Each M step returns a lexicon and its log prior density, up to a constant."""

from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans, vq

from bias_bayes.captions.alignment import Pairs, align, free_energy
from bias_bayes.captions.lexicons import DiscreteLexicon, GaussianLexicon, Lexicon
from bias_bayes.captions.settings import CaptionSettings
from bias_bayes.maths import conjugate
from bias_bayes.maths.shrinkage import scale_modes, shrunk_vectors

RIDGE = 0.01  # keeps the background proper where one feature follows from others
MAX_QUANTIZED = 20_000  # the most segments that k-means sees
WARM_UP = 10  # steps before the priors are learned: until the words have parted, every feature looks useless
Maximizer = Callable[[np.ndarray], tuple[Lexicon, float]]  # from the pairs' weights


class Run(NamedTuple):
    lexicon: Lexicon
    weights: np.ndarray  # (pairs,)
    objective: list[float]  # after each step


def run_em(
    kind: str, x: np.ndarray, shares: np.ndarray, pairs: Pairs, settings: CaptionSettings, rng: np.random.Generator
) -> Run:
    """Maximize the alignment's free energy plus the lexicon's log prior, from one random start."""
    maximize = MAXIMIZERS[kind](x, pairs, settings, rng)
    prior = np.log(settings.odds * shares)[pairs.segment]
    rows, image = [pairs.segment[own] for own in pairs.by_word()], pairs.segment_image[pairs.segment]
    weights, bonus = align(pairs, prior + settings.jitter * rng.normal(size=len(prior)), settings)
    objective: list[float] = []
    for _ in range(settings.iterations):
        lexicon, log_prior = maximize(weights)
        log_odds = prior + np.concatenate(lexicon.log_ratios(x, rows))
        proposed, bonus = align(pairs, log_odds, settings, bonus)
        # A few sweeps only approach the E step's optimum, so an image keeps its old weights while they are better.
        old, new = (free_energy(pairs, log_odds, option, settings) for option in (weights, proposed))
        weights = np.where((new >= old)[image], proposed, weights)
        objective.append(float(np.maximum(old, new).sum() + log_prior))
        if len(objective) > WARM_UP + 1 and objective[-1] - objective[-2] < settings.tolerance * len(old):
            break
    return Run(lexicon, weights, objective)


def _background(x: np.ndarray) -> np.ndarray:
    return x.T @ x / len(x) + RIDGE * np.eye(x.shape[1])


def _statistics(x: np.ndarray, pairs: Pairs, weights: np.ndarray, centres: np.ndarray) -> conjugate.Stats:
    """Each word's `conjugate.Stats`, about its centre. A weight is a fraction of an observation."""
    parts = []
    for centre, own in zip(centres, pairs.by_word(), strict=True):
        centred, weight = x[pairs.segment[own]] - centre, weights[own]
        parts.append((weight.sum(), weight.sum(), weight @ centred, centred.T * weight @ centred))
    return conjugate.Stats(*map(np.array, zip(*parts, strict=True)))


def _maximum_likelihood(x: np.ndarray, pairs: Pairs, settings: CaptionSettings, rng: np.random.Generator) -> Maximizer:
    origin, background = np.zeros((len(pairs.starts) - 1, x.shape[1])), _background(x)

    def maximize(weights: np.ndarray) -> tuple[Lexicon, float]:
        # Under a flat prior, the posterior holds the sample's mean and scatter. The hair of weight avoids 0 / 0.
        fitted: Any = conjugate.update(conjugate.NIW(origin, 1e-12, 1e-12, 0.0), _statistics(x, pairs, weights, origin))
        # The likelihood is unbounded without a floor; raising the eigenvalues gives the exact maximum above it.
        values, axes = np.linalg.eigh(fitted.scale / fitted.dof[:, None, None])
        covariances = axes * np.maximum(values, settings.floor)[:, None] @ axes.mT
        spread = (fitted.mean**2).mean(axis=0)
        return GaussianLexicon(
            kind="ml", means=fitted.mean, covariances=covariances, background=background, relevance=spread
        ), 0.0

    return maximize


def _maximum_posterior(x: np.ndarray, pairs: Pairs, settings: CaptionSettings, rng: np.random.Generator) -> Maximizer:
    """Means, covariances, and the two priors' scales in turn, each at its mode given the others.

    A word's mean is N(0, diag(relevance)), and its covariance inverse-Wishart with the mode diag(spread). A useless
    feature gets a small relevance and a spread near 1, so that every word sees it as the background does.
    The spread's hyperprior is a gamma whose shape grows by (d + 1) / 2 a word. That cancels the pull of a joint mode
    towards 0, and leaves each covariance the cost `pooling` × KL(N(0, diag(spread)) ‖ N(0, covariance)).
    """
    words, d = len(pairs.starts) - 1, x.shape[1]
    origin, background = np.zeros((words, d)), _background(x)
    pooling = settings.pooling + 2 * d  # ν + d + 1, which keeps the inverse-Wishart proper for any d
    dof, strength, spread_strength = pooling - d - 1, settings.relevance_strength, settings.variance_strength
    relevance, spread, steps = np.ones(d), np.full(d, settings.variance), count(1)
    covariances = np.tile(np.diag(spread), (words, 1, 1))

    def maximize(weights: np.ndarray) -> tuple[Lexicon, float]:
        nonlocal covariances, relevance, spread
        stats = _statistics(x, pairs, weights, origin)
        means = shrunk_vectors(stats.total, stats.weight, covariances, relevance)
        known_mean = conjugate.NIW(means, np.inf, dof, pooling * np.diag(spread))
        posterior = conjugate.update(known_mean, _statistics(x, pairs, weights, means))
        covariances = conjugate.covariance_mode(posterior)
        precision = np.einsum("wii->i", np.linalg.inv(covariances))
        if next(steps) > WARM_UP:
            relevance = scale_modes(means, settings.relevance, strength)
            spread = (words + spread_strength) / (precision + spread_strength / settings.variance)
        cost = pooling * (np.linalg.slogdet(covariances)[1].sum() + (precision * spread - words * np.log(spread)).sum())
        cost += pooling * spread_strength * (spread / settings.variance - np.log(spread)).sum()
        cost += (np.log(relevance) + means**2 / relevance).sum()
        cost += strength * (np.log(relevance) + settings.relevance / relevance).sum()
        return GaussianLexicon(
            kind="map", means=means, covariances=covariances, background=background, relevance=relevance
        ), -cost / 2

    return maximize


def _discrete(x: np.ndarray, pairs: Pairs, settings: CaptionSettings, rng: np.random.Generator) -> Maximizer:
    sample = rng.permutation(x)[:MAX_QUANTIZED]
    centres = kmeans(sample, sample[: settings.clusters], thresh=1e-3)[0]
    centres = centres[np.unique(vq(x, centres)[0])]
    cluster = vq(x, centres)[0]
    background = np.bincount(cluster) / len(x)
    cell, shape = pairs.word * len(centres) + cluster[pairs.segment], (len(pairs.starts) - 1, len(centres))

    def maximize(weights: np.ndarray) -> tuple[Lexicon, float]:
        counts = np.bincount(cell, weights, shape[0] * shape[1]).reshape(shape) + settings.smoothing * background
        table = counts / counts.sum(axis=1, keepdims=True)
        log_prior = settings.smoothing * (background * np.log(table / background)).sum()
        return DiscreteLexicon(centres=centres, table=table, background=background), log_prior

    return maximize


MAXIMIZERS = {"map": _maximum_posterior, "ml": _maximum_likelihood, "discrete": _discrete}
