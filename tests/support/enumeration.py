"""Whole chains on the tiny lattice, beside its enumerated posterior."""

from dataclasses import replace
from functools import cache

import arviz as az
import numpy as np
import numpyro
import numpyro.distributions as dist
from scipy import special, stats

from bias_bayes.inference import region_model, sampler
from bias_bayes.inference.sums import DesignSums
from tests.support import oracle

CHAIN_COUNT = 4
THINNING = 4  # for Pearson's test, which needs independent draws
FINITE = replace(oracle.LOOSE, partition="finite")


def compute_log_coverage(covered, coverage):
    """A term that is no sum over regions."""
    return -((covered - 4 * coverage) ** 2) / 3


def covering_model(design, priors):
    """A user's model, in which the regions together cover about as many sites as one more latent variable says."""
    region_model(design, priors)
    covered = design.regions.present @ (design.regions.height * design.regions.width)
    numpyro.factor("covered", compute_log_coverage(covered, numpyro.sample("coverage", dist.LogNormal(0, 0.5))))


CASES = {
    "Dirichlet process": (region_model, oracle.LOOSE, {}),
    "finite mixture": (region_model, FINITE, {}),
    "fixed count": (region_model, FINITE, {"count": 3}),
    "half-Cauchy concentration": (
        region_model,
        replace(oracle.LOOSE, concentration=dist.HalfCauchy(2.0)),
        {"concentration": stats.halfcauchy(scale=2)},
    ),
    "user's model": (covering_model, oracle.LOOSE, {"factor": compute_log_coverage}),
}


@cache
def enumerate_case(case):
    _, priors, options = CASES[case]
    return oracle.Enumeration.from_priors(priors, **options)


@cache
def sample_case(case, draw_count, seed=0):
    """The target, and its chains."""
    model, priors, options = CASES[case]
    target = sampler.create_target(model, DesignSums(oracle.create_tiny_sites(priors)), options.get("count"))
    return target, sampler.sample_chains(target, CHAIN_COUNT, draw_count, np.random.default_rng(seed))


def compare_case(case, draw_count, *, truth=None):
    """How far the draws lie from the enumeration of their own case, or as a control from that of `truth`.

    The means are those of the count, the continuous parameters and each view's presence, in standard errors.
    """
    (target, chains), expected = sample_case(case, draw_count), enumerate_case(truth or case)
    designs = list(oracle.list_designs(oracle.SHAPE))
    indices = np.array(
        [[designs.index(oracle.convert_design(target.sums.lattice, row)) for row in chain] for chain in chains.designs]
    )
    by_design = [np.array([len(design) for design in designs])]
    by_design += [np.array([view in design for design in designs]) for view in oracle.tabulate_tiny_evidence()]
    pairs = [(values[indices].astype(float), values) for values in by_design]
    pairs += [
        (np.log(drawn), expected.means[name])
        for name, drawn in chains.evaluation.values.items()
        if name in expected.means
    ]
    deviations = [
        abs(drawn.mean() - expected.probabilities @ means) / max(float(az.mcse(drawn)) if np.ptp(drawn) else 0, 2e-3)
        for drawn, means in pairs
    ]
    estimate, error = sampler.estimate_log_marginal_likelihood(target, np.random.default_rng(1))
    return {
        "designs_p_value": oracle.compute_p_value(indices[:, ::THINNING].ravel(), expected.probabilities),
        "worst_mean_deviation": max(deviations),
        "diverging": chains.statistics["diverging"].mean(),
        "marginal_likelihood_miss": estimate - special.logsumexp(expected.log_joint),
        "marginal_likelihood_error": error,
    }
