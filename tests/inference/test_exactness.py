"""Whole chains and the evidence, against enumeration and by calibration: quick forms of the analyses."""

import numpy as np
import pytest
from numpyro import handlers
from scipy import special

from bias_bayes.inference import region_model, sampler
from bias_bayes.inference.counts import compute_log_count_prior
from bias_bayes.inference.evidence import Quadrature
from bias_bayes.inference.lattice import Lattice
from bias_bayes.inference.sums import DesignSums
from tests.support import calibration, enumeration, oracle

DRAW_COUNT = 1000
DESIGNS = oracle.list_designs(oracle.SHAPE)
COUNTS = np.array([len(design) for design in DESIGNS])


@pytest.fixture(scope="module")
def quadrature():
    return Quadrature.from_priors(DesignSums(oracle.create_tiny_sites(oracle.LOOSE)), oracle.LOOSE)


@pytest.mark.parametrize("case", enumeration.CASES)
def test_chains_and_marginal_likelihood_match_enumeration(case):
    result = enumeration.compare_case(case, DRAW_COUNT)
    assert result["designs_p_value"] > 0.001
    assert result["worst_mean_deviation"] < 4.5
    assert result["diverging"] < 0.01
    assert abs(result["marginal_likelihood_miss"]) < 4 * result["marginal_likelihood_error"] < 0.2


@pytest.mark.parametrize("other", ["finite mixture", "half-Cauchy concentration", "user's model"])
def test_enumeration_rejects_chains_of_another_model(other):
    assert enumeration.compare_case("Dirichlet process", 2 * DRAW_COUNT, truth=other)["worst_mean_deviation"] > 4.5


def test_evidence_by_count_matches_enumeration(quadrature):
    expected = [
        special.logsumexp(oracle.Enumeration.from_priors(enumeration.FINITE, count=count).log_joint)
        for count in range(1, 7)
    ]
    np.testing.assert_allclose(quadrature.log_evidence, expected, atol=0.01)
    np.testing.assert_allclose(quadrature.split_by_count()["log_evidence"], expected, atol=0.01)


@pytest.mark.parametrize(("count", "side"), [(1, 1), (1, 2), (3, 1), (6, 1)])
def test_evidence_by_count_and_size_and_its_hypothesis_cost_match_enumeration(quadrature, count, side):
    log_priors, log_evidence = [], []
    for design, multiplicity in DESIGNS.items():
        if len(design) == count and all(region[2] == side for _, region in design):
            position_counts = [(tile[2] - side + 1) * (tile[3] - side + 1) for tile, _ in design]
            log_priors.append(np.log(multiplicity / np.prod(position_counts)))
            log_evidence.append(sum(oracle.tabulate_tiny_evidence()[view] for view in design))
    log_prior = special.log_softmax(log_priors)[:, None] - np.log(len(oracle.QUANTILES))
    log_posterior = special.log_softmax(log_prior + log_evidence)
    cell = quadrature.split_by_count_and_size().sel(count=count, side=side)
    assert cell["log_evidence"] == pytest.approx(special.logsumexp(log_prior + log_evidence), abs=0.01)
    assert cell["hypothesis_cost"] == pytest.approx(np.vdot(np.exp(log_posterior), log_posterior - log_prior), abs=0.02)
    assert cell["occam_cost"] > 0


def test_evidence_by_count_and_size_is_nan_where_regions_do_not_fit(quadrature):
    surface = quadrature.split_by_count_and_size()["log_evidence"]
    assert surface["side"].values.tolist() == [1, 2]
    assert surface.sel(side=2).notnull().values.tolist() == [True] + [False] * 5


@pytest.mark.parametrize("count", [1, 2, 4])
def test_best_design_matches_enumeration(quadrature, count):
    relevance = oracle.get_lognormal_quantiles(oracle.LOOSE.relevance_median, oracle.LOOSE.relevance_spread)[100]

    sites = quadrature.sums.sites
    variance = sites.scale_matrices.get_matrices(np.array([[8, 8]]))[0].diagonal().mean()

    def compute_response(members):
        total = sites.maps[..., *np.transpose(members)].sum(axis=(0, 2)) / np.sqrt(len(members))
        example_count = sites.is_observed[:, *np.transpose(members)].sum() / len(members)
        return total @ total / (example_count + 1 / relevance) / variance / 2

    def score_design(design):
        response = sum(compute_response(members) for view in design for members in oracle.list_fields(*view).values())
        log_weights = [
            -((np.log(region[2] / (0.6 * np.sqrt(6))) / oracle.LOOSE.size_variation) ** 2) / 2 for _, region in design
        ]
        return response + sum(log_weights) + sum(oracle.tabulate_tiny_evidence()[view][100] for view in design)

    best = oracle.convert_design(quadrature.sums.lattice, quadrature.sums.find_best_design(count, relevance, 0.6))
    assert score_design(best) == pytest.approx(max(score_design(design) for design in DESIGNS if len(design) == count))


@pytest.mark.parametrize("case", ["Dirichlet process", "finite mixture", "half-Cauchy concentration"])
def test_count_prior_sums_the_prior_on_tilings(case):
    _, priors, options = enumeration.CASES[case]
    ways = np.bincount(list(map(len, oracle.tilings((0, 0, 3, 3)))))[1:]
    expected = ways * np.exp(oracle.compute_log_tiling_prior(priors, (3, 3), **options)[0]).mean(axis=1)
    np.testing.assert_allclose(np.exp(compute_log_count_prior(priors, Lattice((3, 3), 0))), expected, rtol=0.02)


def test_calibration_passes_and_rejects_a_wrong_prior():
    assert calibration.compute_uniformity(calibration.PRIORS, (3, 4), 60).min() > 0.001
    assert calibration.compute_uniformity(calibration.PRIORS, (3, 4), 20, calibration.WRONG)["relevance_level"] < 0.001


def test_seed_determines_the_draws():
    first, again, other = (enumeration.sample_case.__wrapped__("Dirichlet process", 3, seed)[1] for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.positions, again.positions)
    np.testing.assert_array_equal(first.designs, again.designs)
    assert not np.array_equal(first.designs, other.designs)


def test_callers_numpyro_handlers_do_not_change_the_density(quadrature):
    def compute_log_densities():
        def uncached_model(design, priors):
            region_model(design, priors)

        return sampler.Target(uncached_model, quadrature.sums).compute_conditional(np.zeros((1, 3))).log_densities

    with handlers.scale(scale=0.1), handlers.trace() as trace:
        scaled = compute_log_densities()
    np.testing.assert_array_equal(scaled, compute_log_densities())
    assert not trace
