"""Data drawn from the model, and the ranks of the truth among the sampler's draws.

A fit pools Ψ from the examples, which no calibration could count as Bayesian, so here it is known. ν is large, since
only then is the model without a layout the same for every design.
"""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy import special, stats

from bias_bayes.inference import region_model, sampler
from bias_bayes.inference.sites import ScaleMatrices, Sites
from bias_bayes.inference.sums import DesignSums
from tests.support import oracle

PRIORS = replace(oracle.LOOSE, dof=1e5, relevance_median=3.0, size_median=0.4)
WRONG = replace(PRIORS, relevance_median=5 * PRIORS.relevance_median)
DRAW_COUNT = 9


def create_known_sites(maps, priors):
    """Sites whose noise is known to be white, with a variance of 1."""
    example_count, channel_count = maps.shape[:2]
    scale_matrices = ScaleMatrices(np.tile(np.eye(channel_count), (4, 4, 1, 1)), np.zeros((4, 4)))
    is_observed = np.ones((example_count, *maps.shape[2:]), bool)
    return Sites(maps.astype(np.float32), is_observed, np.zeros(maps.shape[:2]), scale_matrices, 0, priors)


def add_view(maps, tile, region, relevance, generator):
    """Give each of a view's fields a mean from its prior."""
    for members in oracle.list_fields(tile, region).values():
        maps[..., *np.transpose(members)] += generator.normal(0, np.sqrt(relevance / len(members)), (maps.shape[1], 1))


@cache
def ways(height, width, count):
    """The number of sequences of cuts that leave `count` tiles."""
    return 1 if count == 1 else sum(weight for weight, _ in _first_cuts((0, 0, height, width), count))


def _first_cuts(piece, count):
    for first, second in oracle.cuts(*piece):
        for share in range(1, count):
            yield ways(*first[2:], share) * ways(*second[2:], count - share), ((first, share), (second, count - share))


def _chosen(generator, weights):
    return generator.choice(len(weights), p=np.divide(weights, sum(weights), dtype=float))


def draw_tiles(generator, piece, count):
    """Every sequence of cuts is equally likely."""
    if count == 1:
        return [piece]
    weights, halves = zip(*_first_cuts(piece, count), strict=True)
    return [tile for half in halves[_chosen(generator, weights)] for tile in draw_tiles(generator, *half)]


def simulate(generator, priors, shape):
    """Three examples in two channels, and what lies behind them."""
    site_count = shape[0] * shape[1]
    counts = np.arange(1, site_count + 1)
    concentration = generator.gamma(priors.concentration_shape, 1 / priors.concentration_rate)
    size_scale = generator.lognormal(np.log(priors.size_median), priors.size_spread)
    relevance = generator.lognormal(np.log(priors.relevance_median), priors.relevance_spread)
    law = [ways(*shape, count) * (concentration / site_count) ** count for count in counts.tolist()]
    count = counts[
        _chosen(generator, law if priors.partition == "dp" else stats.geom.pmf(counts, 1 / priors.mean_count))
    ]
    maps, covered = generator.normal(size=(3, 2, *shape)), 0
    for tile in draw_tiles(generator, (0, 0, *shape), int(count)):
        log_placements = oracle.compute_log_placements(tile, [size_scale], priors.size_variation, site_count)
        region = oracle.list_squares(tile)[_chosen(generator, special.softmax(log_placements[:, 0]))]
        add_view(maps, tile, region, relevance, generator)
        covered += region[2] ** 2
    truth = {"count": count, "covered": covered, "concentration": concentration, "size_scale": size_scale}
    return maps, truth | {"relevance_level": relevance}


def rank_truth(priors, shape, seed, assumed=None):
    """One simulation, ranked among thinned draws. `assumed` gives the sampler other priors."""
    generator = np.random.default_rng(seed)
    maps, truth = simulate(generator, priors, shape)
    sites = create_known_sites(maps, assumed or priors)
    chains = sampler.sample_chains(
        sampler.create_target(region_model, DesignSums(sites), None), 1, DRAW_COUNT, generator
    )
    posterior = sampler.build_groups(sites.lattice, chains)["posterior"]
    posterior["covered"] = ((1 - posterior["background_share"]) * sites.lattice.site_count).round()
    return {
        name: int((posterior[name] < value).sum() + generator.integers((posterior[name] == value).sum().item() + 1))
        for name, value in truth.items()
        if name in posterior
    }


def compute_uniformity(priors, shape, simulation_count, assumed=None):
    """Pearson's p-value of each quantity's ranks."""
    table = pd.DataFrame([rank_truth(priors, shape, seed, assumed) for seed in range(simulation_count)])
    return table.apply(lambda column: stats.chisquare(np.bincount(column, minlength=DRAW_COUNT + 1)).pvalue)
