"""Whitened channels with known views, and what the sampler makes of them."""

import numpy as np

from bias_bayes.inference import region_model, sampler
from bias_bayes.inference.sites import Sites
from bias_bayes.inference.sums import DesignSums
from tests.support.calibration import add_view

CHANNEL_COUNT = 46
SIDE = 21  # sites, so that cuts fall on every third


def plant_views(priors, across, relevance, seed, example_count=5):
    """Sites whose frame is cut into `across` × `across` tiles, with a view in each; and each region's sites."""
    generator = np.random.default_rng([seed, across])
    edges = 3 * np.rint(np.linspace(0, SIDE // 3, across + 1)).astype(int)
    maps, members = generator.normal(size=(example_count, CHANNEL_COUNT, SIDE, SIDE)), []
    for row, column in np.ndindex(across, across):
        start, sides = edges[[row, column]], np.diff(edges)[[row, column]]
        side = generator.integers(1, 3)
        top, left = start + generator.integers(1, np.maximum(sides - side, 2))
        add_view(maps, (*start, *sides), (top, left, side, side), relevance, generator)
        members.append(
            np.pad(np.ones((side, side), bool), [(top, SIDE - top - side), (left, SIDE - left - side)]).ravel()
        )
    is_observed = np.ones((example_count, SIDE, SIDE), bool)
    return Sites.from_maps(maps.astype(np.float32), is_observed, 0, priors), np.array(members)


def sample_labels(sites, seed=0):
    """By draw, each site's region, or 0 for none."""
    target = sampler.create_target(region_model, DesignSums(sites), None)
    return sampler.get_labels(
        sites.lattice, sampler.sample_chains(target, 1, 40, np.random.default_rng(seed)).designs[0]
    )[0]


def compute_overlap(members, labels):
    """The intersection over union of a planted region with the nearest drawn one, averaged over regions and draws."""
    drawn = (np.arange(1, labels.max() + 1)[:, None] == labels[:, None])[:, :, None]
    return float(((drawn & members).sum(axis=-1) / (drawn | members).sum(axis=-1)).max(axis=1).mean())
