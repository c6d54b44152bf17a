"""A field's Normal-inverse-Wishart model, against SciPy's distributions and simulation."""

from dataclasses import replace

import numpy as np
import numpyro.distributions as dist
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bias_bayes.inference import Priors
from bias_bayes.inference.fields import Fields
from bias_bayes.inference.prediction import DrawnFields
from bias_bayes.inference.sites import ScaleMatrices, Sites
from bias_bayes.inference.sums import DesignSums
from bias_bayes.maths import conjugate
from tests.support import oracle, planted

SIZES = st.integers(2, 6), st.integers(1, 4)  # examples and channels, so that either may be the greater
RELEVANCES, DOFS = st.sampled_from([0.01, 0.5, 20.0]), st.sampled_from([0.5, 8.0, 300.0])


def create_field(example_count, channel_count, seed):
    generator = np.random.default_rng(seed)
    root = generator.normal(size=(channel_count, channel_count))
    matrices = np.tile(root @ root.T + np.eye(channel_count), (4, 4, 1, 1))
    statistics = generator.normal(1, 2, (1, example_count, channel_count))
    return Fields(
        statistics,
        generator.uniform(0.3, 1, (1, example_count)),
        np.ones((1, 2)),
        ScaleMatrices(matrices, np.zeros((4, 4))),
    )


def compute_scipy_marginal(field, relevance, dof, examples=slice(None)):
    statistics, weights = field.statistics[0, examples], field.weights[0, examples]
    return oracle.compute_log_marginal(statistics, weights, relevance, dof, field.scale_matrices.matrices[0, 0])


@given(*SIZES, RELEVANCES, DOFS, st.integers(0))
def test_field_evidence_and_its_folds_match_scipys_matrix_t(example_count, channel_count, relevance, dof, seed):
    field = create_field(example_count, channel_count, seed)
    subsets = [slice(None), *(np.arange(example_count) != index for index in range(example_count))]
    expected = [
        compute_scipy_marginal(field, relevance, dof, rows) - compute_scipy_marginal(field, 0, dof, rows)
        for rows in subsets
    ]
    summaries = field.summarize(np.array([dof])), field.summarize_folds(np.array([dof]))
    np.testing.assert_allclose(
        np.r_[*(summary.compute_log_evidence(relevance).ravel() for summary in summaries)], expected, atol=1e-7
    )


@given(*SIZES, RELEVANCES, DOFS, st.integers(0))
def test_field_posterior_satisfies_bayes_rule(example_count, channel_count, relevance, dof, seed):
    field = create_field(example_count, channel_count, seed)
    mean, precision, posterior_dof, scale = (
        array[0] for array in field.compute_posterior(np.array([relevance]), np.array([dof]))
    )
    theta, sigma = np.full(channel_count, 0.3), np.eye(channel_count) + 0.2
    log_prior = stats.invwishart.logpdf(sigma, dof + channel_count + 1, dof * field.scale_matrices.matrices[0, 0])
    log_prior += stats.multivariate_normal.logpdf(theta, None, relevance * sigma)
    residuals = field.statistics[0] - np.outer(field.weights[0], theta)
    log_likelihood = stats.multivariate_normal.logpdf(residuals, np.zeros(channel_count), sigma).sum()
    log_posterior = stats.invwishart.logpdf(sigma, posterior_dof, scale) + stats.multivariate_normal.logpdf(
        theta, mean, sigma / precision
    )
    assert log_prior + log_likelihood - log_posterior == pytest.approx(compute_scipy_marginal(field, relevance, dof))


def test_sampled_observations_have_the_student_predictive():
    count, scale = 20_000, np.array([[2.0, 0.6], [0.6, 1.0]])
    niw = conjugate.NIW(np.array([1.0, -1.0]), np.full(count, 0.5), np.full(count, 5.0), np.tile(scale, (count, 1, 1)))
    values = conjugate.sample_observations(niw, np.ones((count, 1)), np.random.default_rng(0))[:, 0].sum(axis=1)
    assert stats.kstest(values, stats.t(4, 0, np.sqrt(scale.sum() * 3 / 4)).cdf).pvalue > 0.001


def test_priors_by_ring_reach_each_rings_fields():
    medians = 0.1, 0.4, 1.6, 0.2
    priors = replace(
        oracle.LOOSE, dof=[3, 8, 20, 100], relevance=[dist.LogNormal(np.log(median), 0.5) for median in medians]
    )
    priors.check()
    np.testing.assert_allclose(priors.ring_ratios, np.divide(medians, medians[0]), rtol=1e-3)
    sums = DesignSums(oracle.create_tiny_sites(priors, (3, 7)))
    index = np.flatnonzero(sums.lattice.candidates.tile_indices == len(sums.lattice.tiles) - 1)[:1]
    ((tile, region),) = oracle.convert_design(sums.lattice, index)
    assert {ring for ring, _ in oracle.list_fields(tile, region)} == {0, 1, 2, 3}
    evidence = sums.get_field_summaries(index).compute_log_evidence(0.3 * priors.ring_ratios.repeat([1, 8, 8, 8])).sum()
    assert evidence == pytest.approx(oracle.compute_view_evidence(sums.sites, tile, region, [0.3])[0], abs=1e-5)


def test_log_predictive_is_the_ratio_of_evidence_with_and_without_the_example():
    sites = oracle.create_tiny_sites(oracle.LOOSE)
    design = DesignSums(sites).find_best_design(2, 0.5, 0.5)
    evidence = [
        sum(
            oracle.compute_view_evidence(subset, *view, [0.5])[0]
            for view in oracle.convert_design(sites.lattice, design)
        )
        for subset in (sites, *map(sites.exclude_example, range(3)))
    ]
    predictives = DrawnFields(sites, design[None], np.full((1, 4), 0.5)).compute_log_predictives(range(3))
    np.testing.assert_allclose(predictives[0], evidence[0] - np.array(evidence[1:]), atol=1e-5)


def test_pooled_covariance_and_design_effect_are_recovered_from_partly_observed_examples():
    generator = np.random.default_rng(0)
    covariance = np.array([[4.0, 1.2], [1.2, 1.0]])
    white = np.moveaxis(generator.multivariate_normal([0, 0], covariance, (60, 41, 40)), -1, 1)
    maps = (white[:, :, 1:] + white[:, :, :-1]) / np.sqrt(2)  # correlated by ½ with the site below
    is_observed = np.arange(40) < generator.integers(20, 41, (60, 1, 1)) + np.zeros((40, 1))
    scales = Sites.from_maps(maps.astype(np.float32), is_observed, 0, Priors()).scale_matrices
    shapes = np.array([[1, 1], [1, 4], [2, 1]])
    np.testing.assert_allclose(scales.get_matrices(shapes), np.multiply.outer([1, 1, 1.5], covariance), rtol=0.05)
    np.testing.assert_allclose(scales.get_design_effects(shapes), np.divide([1, 1, 1.5], 1 + 7 / 8), rtol=0.1)


def test_interpolated_sums_are_near_the_exact_ones():
    sums = DesignSums(planted.plant_views(Priors(), 2, 0.5, 0)[0])
    size_scales = np.array([0.03, 0.07, 0.2])
    exact = sums.compute_log_sums(sums.compute_log_placements(size_scales))
    np.testing.assert_allclose(sums.log_sums @ sums.interpolator.get_scale_weights(size_scales).T, exact, atol=0.25)


@pytest.mark.parametrize("across", [1, 2, 3])
def test_planted_views_are_recovered(across):
    sites, members = planted.plant_views(Priors(), across, 1.0, 0)
    labels = planted.sample_labels(sites)
    assert np.median(labels.max(axis=1)) == across**2
    assert planted.compute_overlap(members, labels) > 0.9
