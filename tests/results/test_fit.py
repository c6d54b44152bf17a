from dataclasses import replace

import arviz as az
import numpy as np
import pytest
from scipy import special

import bias_bayes as bb
from bias_bayes.results.designs import compute_design_evidence
from bias_bayes.retina import surround
from bias_bayes.views.retinas import Retinas
from tests.support import oracle


@pytest.fixture(scope="module")
def loo(face_fit):
    return face_fit.loo(draws=5, progress=False)


def test_evidence_by_count_implies_the_sampled_posterior(face_fit):
    evidence, counts = face_fit.evidence, face_fit.posterior["count"]
    assert float(evidence["probability"] @ evidence["count"]) == pytest.approx(
        counts.mean().item(), abs=0.6 * counts.std().item()
    )
    best_count = evidence["log_evidence"].idxmax()
    for term in ("fit", "occam_cost"):
        assert evidence[term].sel(count=best_count) > evidence[term].sel(count=1)
    assert (evidence["hypothesis_cost"] > 0).all()


def test_inferred_design_has_more_evidence_than_random_ones_of_its_count(face_fit):
    design, generator = face_fit.design(count=4), np.random.default_rng(0)
    others = [bb.Design.scattered(face_fit.observations.frame, design.members.sum(axis=1), generator) for _ in range(5)]
    best, *evidence = (face_fit.design_evidence(each)["log_evidence"] for each in (design, *others))
    assert best > max(evidence)


def test_design_evidence_integrates_over_the_relevance():
    views = ((0, 0, 2, 1), (1, 0, 1, 1)), ((0, 1, 2, 2), (0, 2, 1, 1))
    expected = special.logsumexp(sum(map(oracle.tabulate_tiny_evidence().get, views)), b=1 / len(oracle.QUANTILES))
    design = bb.Design.from_labels(np.array([0, 0, 2, 1, 0, 0]), np.array([1, 2, 2, 1, 2, 2]))
    retinas = Retinas.from_design(design, oracle.create_tiny_sites(oracle.LOOSE), np.arange(3))
    assert compute_design_evidence(retinas, oracle.LOOSE)["log_evidence"] == pytest.approx(expected, abs=0.01)


def test_overlapping_regions_divide_their_sites_by_distance():
    members = np.array([[1, 1, 1, 1, 0, 0, 0, 0], [0, 0, 1, 1, 1, 1, 0, 0], [0, 0, 1, 1, 1, 1, 0, 0]], bool)
    assert bb.Design(members).get_owners((1, 8)).tolist() == [0, 0, 0, 1, 1, 1, 1, 1]


def test_exported_filter_follows_from_the_field_posterior(face_fit):
    posterior, observations = face_fit.get_field_posterior(), face_fit.observations
    channel_count, relevance = posterior.sizes["channel"], float(face_fit.relevance[0])
    weights = np.zeros((channel_count, *observations.frame.shape))
    weights += posterior["frame_mean"].values[:, None, None] * 3 * relevance / (1 + 3 * relevance)
    indices = np.argwhere(posterior["site_count"].values)
    rectangles = posterior["rectangle"].values[*indices.T]
    design_effects = face_fit.sites.scale_matrices.get_design_effects(rectangles[:, 2:] - rectangles[:, :2])
    for index, scale in zip(indices, np.sqrt(design_effects / design_effects.mean()), strict=True):
        field = posterior.isel(view=index[0], field=index[1])
        covariance = field["scale_matrix"].values / (field["dof"].item() - channel_count - 1)
        metric = np.eye(channel_count) + face_fit.priors.covariance_weight * covariance
        top, left, bottom, right = field["rectangle"].values.astype(int)
        direction = np.linalg.solve(metric, field["mean"].values) * metric.diagonal().mean() / scale
        weights[:, top:bottom, left:right] += direction[:, None, None] / np.sqrt(field["site_count"].item())
    weights *= np.sqrt(face_fit.views().separations.sum()) / np.linalg.norm(weights)
    whitening = observations.whitening(face_fit.priors.noise_floor(3))[..., observations.seen]
    expected = surround.spread(np.tensordot(whitening, weights, 1))
    np.testing.assert_allclose(face_fit.views().get_filters().sum(axis=0), expected, atol=1e-3 * np.abs(expected).max())


@pytest.mark.parametrize("change", [{"dof": 4}, {"scale_matrix": 1.0}])
def test_inverse_wishart_prior_changes_the_evidence_and_the_filters(face_fit, change):
    changed, design = replace(face_fit, priors=replace(face_fit.priors, **change)), face_fit.design()
    evidence = [fit.design_evidence(design)["log_evidence"] for fit in (face_fit, changed)]
    filters = [fit.views_of(design, threshold=False).get_filters() for fit in (face_fit, changed)]
    assert abs(evidence[0] - evidence[1]) > 5
    assert np.linalg.norm(filters[0] - filters[1]) > 0.02 * np.linalg.norm(filters[0])


def test_sensitivity_to_a_constant_equals_a_new_fit_and_is_reported(face_fit):
    refit = face_fit.with_priors(replace(face_fit.priors, shift=face_fit.priors.shift / 2))
    expected = refit.sensitivity([1])["posterior_mean"].item()
    assert face_fit.sensitivity([0.5], prior="shift")["posterior_mean"].item() == pytest.approx(expected)
    table = face_fit.all_groups["sensitivity"].copy(deep=True)
    table["posterior_mean"].loc["dof", 2] = 3 * table["posterior_mean"].sel(prior="dof", factor=1)
    assert (
        "the count moves by 200% if dof is halved or doubled"
        in replace(face_fit, groups={**face_fit.groups, "sensitivity": table}).cautions
    )


def test_the_surface_holds_each_grids_evidence_by_count_and_share(face_fit):
    surface = face_fit.evidence_surface(counts=(1, 4, 16), shares=(0.5, 1))
    assert surface["log_evidence"].dims == ("count", "share")
    grid = face_fit.design_evidence(bb.Design.lattice(face_fit.observations.frame, 4, 0.5))
    assert surface["log_evidence"].sel(count=4, share=0.5) == grid["log_evidence"]
    assert (surface["fit"].sel(share=1).diff("count") > 0).all()


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")  # three images are too few for ArviZ
def test_arviz_compares_by_either_criterion(face_fit, loo):
    worse = replace(face_fit, priors=replace(face_fit.priors, relevance_median=1e-4, relevance_spread=0.01))
    assert list(az.compare({"worse": worse.loo(draws=5, progress=False), "default": loo}).index) == ["default", "worse"]
    lower = replace(face_fit, groups={**face_fit.groups, "log_likelihood": face_fit.groups["log_likelihood"] - 5})
    assert list(az.compare({"lower": lower.waic(), "default": face_fit.waic()}).index) == ["default", "lower"]


@pytest.mark.parametrize("criterion", ["waic", "loo"])
@pytest.mark.parametrize("rows", [[0], [0, 0]])
def test_criteria_are_undefined_for_one_image_or_its_copies(face_fit, criterion, rows):
    lone = replace(face_fit, observations=replace(face_fit.observations, maps=face_fit.observations.maps[rows]))
    with pytest.raises(bb.InputError, match=r"undefined for one image"):
        getattr(lone, criterion)()


def test_summaries_describe_the_representative_regions(face_fit):
    regions, members = face_fit.regions(), face_fit.design().members
    assert regions.sizes["region"] == len(members) == np.quantile(face_fit.posterior["count"], 0.5, method="lower")
    centres = members @ face_fit.observations.frame.locations / members.sum(axis=1, keepdims=True)
    for name, centre in zip("xy", centres.T, strict=True):
        low, _, high = regions[name].values
        assert np.mean((low - 1e-6 <= centre) & (centre <= high + 1e-6)) > 0.7
    coverage = np.einsum("ijij", face_fit.coassignment().values) / members.shape[1]
    assert coverage == pytest.approx(1 - face_fit.posterior["background_share"].mean().item(), rel=1e-4)


@pytest.mark.parametrize("count", [1, 3, 49])
def test_a_design_of_a_count_that_the_chains_never_visited(face_fit, count):
    assert len(face_fit.design(count=count)) == count


def test_a_higher_prior_raises_the_count(face_fit):
    found = face_fit.sensitivity((0.25, 1, 4))
    assert (found["posterior_mean"].diff("factor") > 0).all()
    np.testing.assert_allclose(found["probability"].sel(factor=1), face_fit.evidence["probability"], atol=1e-3)
    sparse = face_fit.with_priors(replace(face_fit.priors, concentration_rate=4.0))
    assert sparse.posterior["count"].mean() < face_fit.posterior["count"].mean()


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.design(count=0),
        lambda fit: fit.design(count=50),
        lambda fit: fit.sensitivity(prior="texture_rate"),
        lambda fit: fit.design(draw=(9, 0)),
        lambda fit: fit.design(count=3, draw=(0, 0)),
        lambda fit: fit.regions(probability=90),
        lambda fit: fit.sensitivity([0]),
        lambda fit: fit.loo(draws=0),
    ],
)
def test_senseless_arguments_are_refused(face_fit, call):
    with pytest.raises(bb.InputError):
        call(face_fit)


def test_a_short_fit_says_that_it_did_not_converge(face_fit):
    assert not face_fit.converged
    assert "NOT converged" in repr(face_fit)
