"""Fits under other priors and models, and fits that start from a fit."""

from dataclasses import replace

import arviz as az
import jax.monitoring
import numpy as np
import numpyro.distributions as dist
import pytest
import skimage.data
import xarray as xr

import bias_bayes as bb
from bias_bayes.inference import region_model, sampler
from bias_bayes.inference.sites import Sites
from bias_bayes.inference.sums import DesignSums
from tests.support.enumeration import covering_model
from tests.support.examples import repeated, unrelated, write_posterior


def reloaded(fit, views, folder, **options):
    write_posterior(fit, views, None, folder / "posterior.nc")
    return bb.load(folder, **options)


def mean_and_error(fit, name):
    values = fit.posterior[[name]].astype(float)
    return float(values[name].mean()), float(az.mcse(values)[name])


def test_extending_a_loaded_fit_keeps_its_draws_and_adds_what_the_original_would(face_fit, saved_fit):
    longer = bb.load(saved_fit).extend(draws=6)
    for name in ("posterior", "partition", "sample_stats", "log_prior", "log_likelihood"):
        assert longer.groups[name]["draw"].values.tolist() == list(range(26))
        xr.testing.assert_equal(longer.groups[name].isel(draw=slice(20)), face_fit.groups[name])
    xr.testing.assert_equal(longer.posterior, face_fit.extend(draws=6).posterior)
    assert not np.isin(longer.posterior["size_scale"][:, 20:], face_fit.posterior["size_scale"]).any()


def test_an_update_of_a_loaded_fit_has_the_posterior_of_chains_that_start_afresh(face_fit, saved_fit, photos, tmp_path):
    earlier, more = bb.read_examples(photos / "train.csv"), bb.read_examples(photos / "test.csv")[:2]
    updated, *others = (replace(bb.load(saved_fit), seed=seed).update(more) for seed in (0, 2, 3))
    assert len(updated.sites) == updated.groups["log_likelihood"].sizes["image"] == 5
    np.testing.assert_array_equal(updated.observations.maps, bb.fit(earlier + more, quick=True).observations.maps)
    fresh = reloaded(replace(updated, seed=1), face_fit.views(), tmp_path).with_priors(updated.priors, quick=False)
    assert fresh.converged
    for name in ("count", "region_size", "log_evidence"):
        means, errors = np.transpose([mean_and_error(fit, name) for fit in (fresh, updated, *others)])
        shares = np.array([-3, 1, 1, 1]) / 3
        assert abs(shares @ means) < 4 * np.linalg.norm(shares * errors)
    means, errors = np.transpose([fit.log_marginal_likelihood for fit in (updated, fresh)])
    assert np.ptp(means) < 4 * np.hypot(*errors) < 2
    counts = fresh.posterior["count"]
    assert float(fresh.evidence["probability"] @ fresh.evidence["count"]) == pytest.approx(
        float(counts.mean()), abs=float(counts.std())
    )


def test_an_update_with_an_example_that_it_has_adds_no_evidence(photos):
    examples = bb.read_examples(photos / "train.csv")
    fit = bb.fit(examples, quick=True, align=False)
    assert len(fit.update(examples[:1]).sites) == 3


def test_other_frames_examples_draws_and_regions_compile_nothing(face_fit):
    """Compiled code stays in memory, so a long run would creep."""

    def work(size):
        maps = face_fit.sites.maps[:size, :, : 4 + size, : 3 + size]
        sites = Sites.from_maps(maps, np.ones_like(maps[:, 0], bool), 0, face_fit.priors)
        sampler.sample_chains(sampler.create_target(region_model, DesignSums(sites), None), size, 5 * size, generator)
        shorter = {
            name: group.isel(draw=slice(size + 4), missing_dims="ignore") for name, group in face_fit.groups.items()
        }
        replace(face_fit, groups=shorter).sensitivity(prior="size_scale")
        face_fit.design_evidence(bb.Design.scattered(face_fit.observations.frame, np.ones(57 + size), generator))

    def listen(event, *_, **__):
        events.append(event)

    events, generator = [], np.random.default_rng(0)
    work(2)
    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        work(3)
        assert not [event for event in events if "backend_compile" in event]
        jax.jit(lambda: 0)()
        assert [event for event in events if "backend_compile" in event]
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def test_a_vague_prior_neither_freezes_the_count_nor_diverges(photos):
    priors = bb.Priors(concentration_shape=0.01, concentration_rate=0.01)
    fit = bb.fit(photos / "train.csv", priors=priors, chains=2, draws=60)
    assert (fit.posterior["count"].diff("draw") != 0).mean("draw").min() > 0.5
    assert fit.diagnostics.diverging < 0.02
    assert fit.diagnostics.r_hat["count"] < 1.2


@pytest.mark.parametrize("quick", [False, True])
def test_no_summary_hides_divergences(face_fit, quick):
    stats = face_fit.groups["sample_stats"]
    groups = {**face_fit.groups, "sample_stats": stats.assign(diverging=stats["diverging"] | (stats["draw"] < 20))}
    assert "100% of the draws diverged" in repr(replace(face_fit, groups=groups, quick=quick))


def test_a_users_model_and_distributions_are_sampled_saved_as_data_and_loaded(photos, tmp_path):
    priors = bb.Priors(concentration=dist.HalfCauchy(5), size_scale=dist.Uniform(0.05, 0.3))
    fit = bb.fit(photos / "train.csv", priors=priors, model=covering_model, chains=2, draws=10)
    assert 0.05 < fit.posterior["size_scale"].min() < fit.posterior["size_scale"].max() < 0.3
    fit.save(tmp_path)
    loaded = bb.load(tmp_path)
    xr.testing.assert_equal(loaded.posterior["coverage"], fit.posterior["coverage"])
    assert (repr(loaded), loaded.views()) == (repr(fit), fit.views())
    assert loaded.priors.concentration.log_prob(3.0) == priors.concentration.log_prob(3.0)
    assert (loaded.priors.size_scale.low, loaded.priors.size_scale.high) == (0.05, 0.3)
    with pytest.raises(bb.InputError, match="give it to load as model="):
        loaded.extend(draws=2)
    assert bb.load(tmp_path, model=covering_model).extend(draws=2).posterior["coverage"].shape == (2, 12)


@pytest.mark.parametrize(
    "prior", [dist.Gamma(2, 0.1), dist.InverseGamma(3, 2), dist.LogUniform(0.1, 9), dist.TruncatedNormal(3, 2, low=0)]
)
def test_a_prior_comes_back_from_the_file_with_its_density(prior, face_fit, tmp_path):
    priors = bb.Priors(concentration=prior)
    priors.check()
    loaded = reloaded(replace(face_fit, priors=priors, groups=face_fit.all_groups), face_fit.views(), tmp_path)
    assert loaded.priors.concentration.log_prob(1.5) == pytest.approx(prior.log_prob(1.5))


def test_copies_of_an_image_are_no_new_evidence(face_fit):
    images = skimage.data.astronaut(), skimage.data.coffee(), skimage.data.chelsea()
    examples = bb.Examples.from_arrays(images, [(140, 20, 310, 190)] * 3)
    fit = bb.fit(repeated(examples), quick=True, retina=face_fit.observations.retina)
    assert fit.observations.originals.tolist() == [0, 1, 2, 0, 0, 0, 0]
    assert len(fit.sites) == 3


def photographs():
    names = "astronaut", "brick", "camera", "chelsea", "coffee", "coins", "grass", "gravel", "moon", "rocket"
    return [bb.Picture.from_array(getattr(skimage.data, name)()) for name in names]


def test_unrelated_photographs_share_no_layout_and_faces_do(face_fit):
    examples = unrelated(photographs(), 10, np.random.default_rng(0))
    fit = bb.fit(examples, chains=2, draws=80, retina=face_fit.observations.retina)
    assert "regions by the prior alone" in repr(fit)
    assert face_fit.agreement.shared
    assert "share no layout" in repr(fit)


@pytest.mark.parametrize(("images", "cropped"), [(3, False), (5, False), (5, True), (10, True)])
def test_a_few_unrelated_photographs_share_no_layout_even_as_crops(images, cropped, face_fit):
    examples = unrelated(photographs(), images, np.random.default_rng(0))
    if cropped:
        crops = [picture.crop(box, (96, 96)) for picture, box in examples.objects()]
        examples = bb.Examples.from_arrays(crops, [(0, 0, 96, 96)] * images)
    assert not bb.fit(examples, quick=True, retina=face_fit.observations.retina).agreement.shared


@pytest.mark.parametrize("count", [3, 5, 10])
def test_flat_images_share_no_layout_even_with_a_cut_off_margin(count):
    images = [np.full((60, 60), level, np.uint8) for level in np.linspace(60, 220, count)]
    fit = bb.fit(bb.Examples.from_arrays(images, [(2, 2, 50, 50)] * count), quick=True)
    assert not fit.count_is_informed
    assert "by the prior alone" in repr(fit)


def test_one_example_leaves_the_count_to_its_prior(photos):
    fit = bb.fit(bb.read_examples(photos / "train.csv")[:1])
    prior = np.exp(fit.evidence["log_prior"])
    assert fit.converged
    assert fit.posterior["count"].mean() == pytest.approx(float(prior @ prior["count"]), rel=0.1)
    assert len(fit.views()) == prior["count"][prior.cumsum() >= 0.5][0]
    assert "by the prior alone" in repr(fit)


def test_row_order_changes_neither_the_count_nor_the_views(photos):
    examples = bb.read_examples(photos / "train.csv") + bb.read_examples(photos / "test.csv")[:2]
    fits = [bb.fit(rows, quick=True) for rows in (examples, examples[::-1])]
    np.testing.assert_allclose(fits[0].observations.maps, fits[1].observations.maps[::-1], atol=1e-5)
    means = [fit.sensitivity([1])["posterior_mean"].item() for fit in fits]
    assert means[0] == pytest.approx(means[1], rel=1e-3)
    filters = [fit.views_of(fit.design(count=9), threshold=False).get_filters().sum(axis=0) for fit in fits]
    assert np.corrcoef(filters[0].ravel(), filters[1].ravel())[0, 1] > 0.99


def test_quick_finite_mixture_finds_the_count_of_its_evidence(photos):
    fit = bb.fit(photos / "train.csv", prior="finite", quick=True)
    assert fit.posterior["count"].mean() == pytest.approx(fit.sensitivity([1])["posterior_mean"].item(), rel=0.25)


def test_priors_by_ring_and_a_scale_matrix_are_saved_and_loaded(face_fit, tmp_path):
    relevance = [dist.Gamma(2, rate) for rate in (5, 10, 10, 20)]
    priors = bb.Priors(
        dof=[50, 100, 200, 300], relevance=relevance, scale_matrix=np.eye(face_fit.sites.maps.shape[1]) / 5
    )
    fit = face_fit.with_priors(priors)
    np.testing.assert_allclose(fit.relevance / fit.relevance[0], [1, 0.5, 0.5, 0.25], rtol=1e-2)
    loaded = reloaded(replace(face_fit, priors=priors, groups=face_fit.all_groups), face_fit.views(), tmp_path).priors
    assert (loaded.dof, loaded.scale_matrix) == (priors.dof, priors.scale_matrix)
    np.testing.assert_allclose(loaded.ring_ratios, priors.ring_ratios)
