from dataclasses import replace

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from scipy import stats

from bias_bayes.inference import Diagnostics
from bias_bayes.inference.diagnostics import WATCHED

GROUPS = ("prior", "prior_predictive", "posterior_predictive", "observed_data", "log_prior", "log_likelihood")
# ArviZ rightly warns of so few images and draws.
pytestmark = pytest.mark.filterwarnings("ignore:::arviz.*", "ignore:.*(Pareto|shape parameter)")


def test_a_saved_fit_has_the_standard_groups(saved_fit, face_fit):
    stored, own = az.from_netcdf(saved_fit / "posterior.nc"), face_fit.to_arviz()
    for name in GROUPS:
        for variable, values in own[name].data_vars.items():
            np.testing.assert_array_equal(stored[name][variable], values)
    assert set(own["prior"].data_vars) == set(face_fit.posterior) - {"log_evidence"}
    assert sum(face_fit.all_groups[name].nbytes for name in GROUPS[1:4]) < 300_000


def test_the_prior_group_follows_the_priors_and_not_the_data(face_fit):
    prior, priors = face_fit.all_groups["prior"], face_fit.priors
    level = stats.norm(np.log(priors.relevance_median), priors.relevance_spread)
    assert stats.kstest(np.log(prior["relevance_level"]).values.ravel(), level.cdf).statistic < 0.25
    assert prior["count"].mean() == pytest.approx(float(face_fit.sensitivity([1])["prior_mean"][0]), rel=0.5)
    assert prior["count"].std() > 2 * face_fit.posterior["count"].std()


def test_posterior_replicates_are_nearer_to_the_observed_projections_than_prior_ones(face_fit):
    groups = face_fit.all_groups
    observed = groups["observed_data"]["features"].mean()
    prior, posterior = (
        groups[name]["features"].mean() / observed for name in ("prior_predictive", "posterior_predictive")
    )
    assert abs(prior) < 0.1
    assert 0.5 < posterior < 1.5


def test_arviz_draws_its_plots(face_fit):
    data, names = face_fit.to_arviz(), ["count", "region_size"]
    plt.switch_backend("agg")
    az.plot_ppc_dist(data, num_samples=20)
    az.plot_ppc_dist(data, group="prior_predictive")
    az.plot_energy(data)
    az.plot_rank(data, var_names=names)
    az.plot_prior_posterior(data, var_names=names)
    az.plot_psense_dist(data, var_names=names)
    drawn = [any(axes.has_data() for axes in plt.figure(number).axes) for number in plt.get_fignums()]
    plt.close("all")
    assert drawn == [True] * 6


def test_arviz_computes_loo_pit_and_compares_its_loo_with_ours(face_fit):
    data = face_fit.to_arviz()
    pit = az.loo_pit(data)["features"]
    assert pit.dims == ("image",)
    assert ((pit >= 0) & (pit <= 1)).all()
    table = az.compare({"ours": face_fit.loo(draws=20, progress=False), "arviz": az.loo(data, pointwise=True)})
    assert table["elpd"].min() > 0
    assert not data["sample_stats"]["reached_max_treedepth"].any()


@pytest.mark.parametrize(("variance", "warns"), [(0.3, False), (3.0, True)])
def test_waic_warns_by_its_greatest_pointwise_variance(face_fit, variance, warns):
    terms = face_fit.groups["log_likelihood"]
    means = terms.mean(("chain", "draw"))
    scaled = (terms - means) / terms.std(("chain", "draw")) * np.sqrt(variance) + 100 * means
    assert replace(face_fit, groups={**face_fit.groups, "log_likelihood": scaled}).waic().warning == warns


def test_the_standard_error_is_the_installed_arvizs(face_fit):
    terms = face_fit.groups["log_likelihood"]
    steady = terms.mean(("chain", "draw")) + 1e-3 * (terms - terms.mean(("chain", "draw")))
    fit = replace(face_fit, groups=face_fit.all_groups | {"log_likelihood": steady.transpose("chain", "draw", ...)})
    assert fit.waic().se == pytest.approx(az.loo(fit.to_arviz()).se, rel=1e-3)


NOISE = np.random.default_rng(0).normal(size=(2, 20))


@pytest.mark.parametrize(
    ("sizes", "fault"),
    [
        (NOISE, None),
        (NOISE[:1], None),
        (np.ones((2, 20)), "2 of the chains never moved"),
        (np.ones((1, 20)), "the chain never moved"),
        (NOISE * [[0], [1]], "1 of the chains never moved"),
        (NOISE[:1] + 2 * np.arange(20), "the chain had not yet settled"),
    ],
)
def test_a_stuck_or_drifting_chain_is_named(sizes, fault):
    traces = zip(WATCHED, (sizes, sizes, sizes), strict=True)
    found = Diagnostics.of(xr.Dataset({name: (("chain", "draw"), trace) for name, trace in traces}), np.zeros(20))
    assert [fault in note for note in found.faults] == ([True] if fault else [])


def test_no_summary_of_a_quick_fit_hides_its_chains_faults(face_fit):
    groups = {name: face_fit.groups[name].isel(chain=[0], draw=[0] * 20) for name in ("posterior", "partition")}
    diverged = xr.Dataset({"diverging": (("chain", "draw"), np.ones((1, 20), bool))})
    fit = replace(face_fit, quick=True, groups=groups | {"sample_stats": diverged})
    assert "100% of the draws diverged; the chain never moved" in repr(fit)
