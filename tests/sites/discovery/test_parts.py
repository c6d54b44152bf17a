"""Each fast path against a direct one."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats

from bias_bayes.sites.discovery import extent, model, placement
from bias_bayes.sites.discovery.pyramid import Level
from bias_bayes.sites.discovery.whitening import normalized


def test_responses_are_products_with_each_normalized_window():
    generator = np.random.default_rng(0)
    cells, template = generator.normal(size=(2, 7, 9, 4)), generator.normal(size=(3, 5, 4))
    direct = [
        np.sum(template * normalized(cells[facing, top : top + 3, left : left + 5]))
        for facing, top, left in np.ndindex(2, 5, 5)
    ]
    np.testing.assert_allclose(Level(1, cells, cells[..., 0]).responses(template).ravel(), direct)


def test_the_best_rectangle_is_the_best_of_all():
    generator = np.random.default_rng(1)
    gains, bonus = generator.normal(size=(5, 6)), generator.normal(size=(6, 7))
    totals = {
        (top, left, bottom - top, right - left): gains[top:bottom, left:right].sum() + bonus[bottom - top, right - left]
        for (top, bottom), (left, right) in product(combinations(range(6), 2), combinations(range(7), 2))
    }
    assert extent.best_rectangle(gains, bonus) == max(totals, key=totals.get)


def test_agreement_is_the_weighted_mean_over_pairs():
    cells, weights = np.random.default_rng(2).normal(size=(4, 2, 3, 5)), np.array([1, 0.5, 0, 1])
    pairs = list(combinations(range(4), 2))
    products = [np.mean(cells[a] * cells[b], axis=-1) for a, b in pairs]
    direct = np.average(products, 0, [weights[a] * weights[b] for a, b in pairs])
    np.testing.assert_allclose(extent.agreement(cells, weights), direct)


def test_placement_is_the_predictive_density_by_quadrature():
    places, axis = np.random.default_rng(3).normal(0, 0.2, (5, 3)), 2
    mean, variance = np.linspace(-3, 3, 600)[:, None, None], np.geomspace(1e-3, 30, 200)[:, None]
    prior = stats.norm.pdf(mean, placement.PRIOR_MEAN[axis], np.sqrt(variance / placement.PRIOR_KAPPA[axis]))
    prior *= variance * stats.invgamma.pdf(variance, 0.5, scale=placement.PRIOR_SPREAD**2 / 2)
    posterior = prior * stats.norm.pdf(places[:, axis], mean, np.sqrt(variance)).prod(axis=-1, keepdims=True)
    direct = (posterior * stats.norm.pdf([-0.5, 0, 0.5], mean, np.sqrt(variance))).sum(axis=(0, 1)) / posterior.sum()
    found = placement.Placement.of(places, np.zeros(5), np.ones(5)).log_densities[axis, [200, 300, 400]]
    np.testing.assert_allclose(found, np.log(direct), atol=1e-3)


@pytest.mark.parametrize("typical", [0, 5, 50])
def test_more_evidence_never_counts_against_an_image(typical):
    chances = model.presence(np.r_[-np.inf, np.linspace(-100, 200, 601)], typical)
    assert np.diff(chances).min() >= 0
    assert chances[0] < 0.5 < chances[-1]
