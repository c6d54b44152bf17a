"""The texture, the predictive checks, and which priors and models are accepted."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bias_bayes import Design, InputError
from bias_bayes.inference import Priors, region_model, sampler
from bias_bayes.inference.sums import DesignSums
from bias_bayes.inference.target import Target
from bias_bayes.inference.texture import Texture
from bias_bayes.results.predictive import check_fields
from bias_bayes.views.retinas import Retinas
from tests.support import oracle, planted


@given(st.integers(1, 3), st.sampled_from([0.5, 10, 300]), st.sampled_from([1, 0.1]), st.integers(0))
def test_the_texture_is_the_product_of_scipys_student_predictives(channels, spare_dof, rate, seed):
    generator = np.random.default_rng(seed)
    root, x = generator.normal(size=(channels, channels)), generator.normal(0, 1.5, (3, 5, channels))
    usual = root @ root.T + np.eye(channels)
    observations = SimpleNamespace(
        seen=np.ones(channels, bool),
        background=SimpleNamespace(covariance=usual, variance=1.0),
        moments=x.mT @ x / 5,
        site_moments=x.mT @ x / 5,
        frame=SimpleNamespace(in_box=np.ones(5, bool)),
    )
    priors = Priors(texture_dof=spare_dof, variance=1.3, texture_rate=rate, texture_floor=0.0)
    dof, scale, background = spare_dof + channels + 1, 1.3 * spare_dof * usual, stats.multivariate_normal(cov=usual)
    evidence = 0
    for site in np.concatenate(x[:2]):
        tails = dof - channels + 1
        evidence += stats.multivariate_t.logpdf(site, None, scale / tails, tails) - background.logpdf(site)
        dof, scale = dof + 1, scale + np.outer(site, site)
    own, found = (
        stats.multivariate_normal(cov=stats.invwishart(dof, scale).mean()),
        Texture.of(observations, np.arange(2), priors),
    )
    assert found.log_evidence == pytest.approx(rate * evidence)
    log_ratios = np.vecdot(x[2] @ found.form, x[2]) - found.offset
    np.testing.assert_allclose(log_ratios, rate * (own.logpdf(x[2]) - background.logpdf(x[2])), atol=1e-9)


def test_checks_pass_on_the_models_own_data_and_detect_heavy_tails():
    def compute_p_values(sites):
        labels = sampler.get_labels(sites.lattice, DesignSums(sites).find_best_design(4, 1.0, 0.07)[None])[:, 0]
        retinas = Retinas.from_design(Design.from_labels(*labels), sites, np.arange(len(sites)))
        relevances, generator = dict.fromkeys(("posterior", "prior"), np.ones(4)), np.random.default_rng(0)
        table = xr.concat([check_fields(retinas, relevances, generator) for _ in range(40)], "sample")
        return (table["posterior_predictive"] >= table["observed"]).mean("sample")

    sites = planted.plant_views(Priors(scale_matrix=1.0), 2, 1.0, 0)[0]
    assert 0 < compute_p_values(sites).sel(statistic="kurtosis") < 1
    heavy_tailed = replace(sites, maps=sites.maps * np.float32([1, 1, 1, 1, 4])[:, None, None, None])
    assert compute_p_values(heavy_tailed).sel(statistic="kurtosis") == 0


@pytest.mark.parametrize(
    "change",
    [
        {"dof": 0},
        {"variance": np.nan},
        {"mean_count": 1},
        {"partition": "pitman"},
        {"concentration": 3.0},
        {"size_scale": dist.Normal(0.3, 0.1)},
        {"relevance": dist.Gamma(np.ones(2), 1)},
        {"concentration": dist.Poisson(3)},
        {"dof": (1, 2)},
        {"dof": (1, 2, 3, -1)},
        {"relevance": [dist.LogNormal(0, spread) for spread in (1, 1, 1, 2)]},
        {"scale_matrix": -1},
        {"scale_matrix": [[1, 2], [2, 1]]},
    ],
)
def test_an_improper_prior_is_refused_by_name(change):
    with pytest.raises(InputError, match=next(iter(change))):
        Priors(**change).check()


def test_a_model_that_the_sampler_cannot_take_is_refused_with_the_cause():
    def discrete(design, priors):
        region_model(design, priors)
        numpyro.sample("switch", dist.Bernoulli(0.5))

    for model, cause in ((discrete, "'switch' is discrete"), (lambda design, priors: None, "named 'relevance'")):
        with pytest.raises(InputError, match=cause):
            _ = Target(model, DesignSums(oracle.create_tiny_sites(oracle.LOOSE))).median_position


def test_users_additive_term_moves_the_regions_without_importance_weights():
    def left_model(design, priors):
        region_model(design, priors)
        numpyro.factor("left", -20 * design.regions.present @ design.regions.left)

    target = sampler.create_target(left_model, DesignSums(oracle.create_tiny_sites(oracle.LOOSE)), None)
    chains = sampler.sample_chains(target, 1, 100, np.random.default_rng(0))
    assert not target.sums.lattice.candidates.regions[chains.designs[chains.designs >= 0], 1].any()
    assert len(np.unique(chains.positions[0, :, 0])) > 95
