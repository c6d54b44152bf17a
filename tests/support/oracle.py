"""The model on a tiny lattice, written from its definition: every design is listed, and integrals are by quadrature.

A rectangle is (top, left, height, width).
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy import special, stats

from bias_bayes.inference import Priors
from bias_bayes.inference.sites import Sites

SHAPE = 2, 3
LOOSE = Priors(
    concentration_shape=3.0,
    concentration_rate=0.5,
    mean_count=3.0,
    size_median=0.6,
    size_spread=0.5,
    size_variation=0.6,
    relevance_median=0.8,
    relevance_spread=0.6,
    dof=8.0,
)
QUANTILES = (np.arange(200) + 0.5) / 200
_LINE, _SHORT = np.arange(-4, 5), np.arange(-2, 3)
PATTERNS = (
    [(0, 0)],
    list(product((-1, 0, 1), repeat=2)),
    list(product(_LINE, repeat=2)),
    [(0, step) for step in _LINE],
    [(step, 0) for step in _LINE],
    [(step, step) for step in _SHORT],
    [(step, -step) for step in _SHORT],
)


def surround(maps, cell):
    """(patterns, ...): the means of `maps` (..., rows, columns) over each pattern around one cell."""
    return np.array([maps[..., *np.add(cell, pattern).T].mean(axis=-1) for pattern in PATTERNS])


def cuts(top, left, height, width):
    """The two halves of each straight cut."""
    yield from (((top, left, at, width), (top + at, left, height - at, width)) for at in range(1, height))
    yield from (((top, left, height, at), (top, left + at, height, width - at)) for at in range(1, width))


@cache
def tilings(piece):
    """The tiles after each sequence of cuts. Sequences that end in the same tiles are listed apart."""
    split = [one + other for first, second in cuts(*piece) for one in tilings(first) for other in tilings(second)]
    return [(piece,), *split]


@cache
def list_squares(tile):
    """Every region that a tile of up to 5 × 5 sites can hold."""
    top, left, height, width = tile
    every = product(range(height), range(width), (1, 2, 3, 4))
    return [(top + y, left + x, side, side) for y, x, side in every if y + side <= height and x + side <= width]


@cache
def list_designs(shape):
    """Each design, as a set of pairs of a tile and its region, with the number of sequences of cuts behind it."""
    designs = Counter()
    for tiles in tilings((0, 0, *shape)):
        designs.update(frozenset(zip(tiles, regions, strict=True)) for regions in product(*map(list_squares, tiles)))
    return designs


def list_fields(tile, region):
    """The sites of each field of a view, by its ring and the side of that ring's inner edge on which it lies."""
    fields = defaultdict(list)
    start, sides = np.array(region[:2]), np.array(region[2:])
    for site in product(range(tile[0], tile[0] + tile[2]), range(tile[1], tile[1] + tile[3])):
        ring, side = 0, (0, 0)
        for reach in (0, 1, 4):
            outside = (site >= start + (1 + reach) * sides).astype(int) - (site < start - reach * sides)
            if outside.any():
                ring, side = ring + 1, tuple(outside)
        fields[ring, side].append(site)
    return fields


def create_tiny_sites(priors, shape=SHAPE):
    """Three examples of two channels. One site of the last lies outside its image."""
    generator = np.random.default_rng(3)
    maps = generator.normal(size=(3, 2, *shape)) + 1.2 * generator.normal(size=(2, *shape))
    is_observed = np.ones((3, *shape), bool)
    is_observed[2, 0, 0] = False
    return Sites.from_maps(maps.astype(np.float32), is_observed, 0, priors)


def compute_log_marginal(statistics, weights, relevance, dof, scale_matrix):
    """log p(statistics) under the Normal-inverse-Wishart prior, from SciPy's matrix t distribution."""
    row_spread = np.eye(len(weights)) + relevance * np.outer(weights, weights)
    return stats.matrix_t(row_spread=row_spread, col_spread=dof * scale_matrix, df=dof + 2).logpdf(statistics)


def compute_view_evidence(sites, tile, region, relevances):
    """A view's log Bayes factor at each relevance. Ψ and the design effects are those of `sites`."""
    total = np.zeros(len(relevances))
    for (ring, _), members in list_fields(tile, region).items():
        rows, columns = np.transpose(members)
        counts = sites.is_observed[:, rows, columns].sum(axis=1)
        statistics = sites.maps[..., rows, columns].sum(axis=2)[counts > 0] / np.sqrt(counts[counts > 0, None])
        shape = np.array([[np.ptp(rows) + 1, np.ptp(columns) + 1]])
        prior = sites.priors.ring_dofs[ring], sites.scale_matrices.get_matrices(shape)[0]
        weights = np.sqrt(counts[counts > 0] / len(members))
        ratio = sites.priors.ring_ratios[ring]
        null, *marginals = (
            compute_log_marginal(statistics, weights, ratio * value, *prior) for value in (0, *relevances)
        )
        total += sites.scale_matrices.get_design_effects(shape)[0] * (np.array(marginals) - null)
    return total


def compute_log_placements(tile, size_scales, variation, site_count):
    """By `list_squares` and size scale, the log probability of that region."""
    sides = np.array([square[2] for square in list_squares(tile)])[:, None]
    scales = np.clip(np.multiply(size_scales, np.sqrt(site_count)), 0.5, 16)
    return special.log_softmax(stats.norm.logpdf(np.log(sides), np.log(scales), variation), axis=0)


def compute_log_tiling_prior(priors, shape, concentration=None, count=None):
    """By count and quantile of the concentration, the log probability of one sequence of cuts; and those quantiles."""
    ways = np.bincount([*map(len, tilings((0, 0, *shape)))])[1:]
    counts = np.arange(1, len(ways) + 1)[:, None]
    concentrations = (
        concentration or stats.gamma(priors.concentration_shape, scale=1 / priors.concentration_rate)
    ).ppf(QUANTILES)
    if count:
        log_counts = np.where(counts == count, 0, -np.inf)
    elif priors.partition == "finite":
        log_counts = stats.geom.logpmf(counts, 1 / priors.mean_count)
    else:
        log_counts = np.log(ways[:, None]) + counts * np.log(concentrations / len(ways))
    log_priors = special.log_softmax(log_counts, axis=0) - np.log(ways[:, None])
    return np.broadcast_to(log_priors, (len(ways), len(QUANTILES))), concentrations


def get_lognormal_quantiles(median, spread):
    return stats.lognorm(spread, scale=median).ppf(QUANTILES)


@cache
def tabulate_tiny_evidence():
    """Each view's evidence on the tiny sites, at the quantiles of the relevance."""
    sites, relevances = (
        create_tiny_sites(LOOSE),
        get_lognormal_quantiles(LOOSE.relevance_median, LOOSE.relevance_spread),
    )
    return {view: compute_view_evidence(sites, *view, relevances) for view in frozenset().union(*list_designs(SHAPE))}


@dataclass(frozen=True)
class Enumeration:
    """By `list_designs`: the log of its joint probability with the data, and the mean logarithm of each parameter."""

    log_joint: np.ndarray
    means: dict

    @classmethod
    def from_priors(cls, priors, concentration=None, count=None, factor=None):
        """`factor` is a user's term, of the area that the regions cover and of a log-normal parameter."""
        log_tilings, concentrations = compute_log_tiling_prior(priors, SHAPE, concentration, count)
        parameters = {
            "concentration": concentrations,
            "size_scale": get_lognormal_quantiles(priors.size_median, priors.size_spread),
            "relevance_level": get_lognormal_quantiles(priors.relevance_median, priors.relevance_spread),
            "coverage": get_lognormal_quantiles(1, 0.5),
        }
        log_joint, means = [], []
        for design, multiplicity in list_designs(SHAPE).items():
            placements = (
                compute_log_placements(tile, parameters["size_scale"], priors.size_variation, 6)[
                    list_squares(tile).index(region)
                ]
                for tile, region in design
            )
            covered = sum(region[2] ** 2 for _, region in design)
            terms = np.array(
                [
                    np.maximum(log_tilings[len(design) - 1], -1e9),
                    sum(placements),
                    sum(tabulate_tiny_evidence()[view] for view in design),
                    factor(covered, parameters["coverage"]) if factor else 0 * QUANTILES,
                ]
            )
            log_joint.append(np.log(multiplicity) + special.logsumexp(terms, b=1 / len(QUANTILES), axis=1).sum())
            means.append((special.softmax(terms, axis=1) * np.log([*parameters.values()])).sum(axis=1))
        return cls(np.array(log_joint), dict(zip(parameters, np.transpose(means), strict=True)))

    @property
    def probabilities(self):
        return special.softmax(self.log_joint)


def convert_design(lattice, indices):
    """A row of indices of `lattice.candidates`, in the form of `list_designs`."""
    indices = indices[indices >= 0]
    edges = np.stack([lattice.tiles[lattice.candidates.tile_indices[indices]], lattice.candidates.regions[indices]], 1)
    return frozenset(
        tuple((top, left, bottom - top, right - left) for top, left, bottom, right in view) for view in edges.tolist()
    )


def compute_p_value(indices, probabilities):
    """Pearson's test of the frequencies of `indices`, with those of under 5 expected draws pooled."""
    observed, expected = np.bincount(indices, minlength=len(probabilities)), probabilities * len(indices)
    is_rare = expected < 5
    observed, expected = (np.r_[values[~is_rare], values[is_rare].sum()] for values in (observed, expected))
    return stats.chi2.sf(((observed - expected) ** 2 / np.maximum(expected, 1e-3)).sum(), len(expected) - 1)
