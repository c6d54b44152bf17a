"""The sums over all designs of each count, as functions of the relevance and the size scale.

The inside algorithm gives them exactly at a grid of Chebyshev nodes, and polynomials interpolate between those.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import special

from bias_bayes.inference.density import SIDE_SCALE_RANGE, compute_log_side_weights
from bias_bayes.inference.fields import Fields, FieldSummary, summarize_candidates
from bias_bayes.inference.inside import LOG_ZERO, MIN_EXPONENT, run_inside_algorithm, sample_groups, sample_tilings
from bias_bayes.inference.lattice import FIELD_RINGS, MAX_COUNT, REGION_SIDES, Lattice
from bias_bayes.inference.priors import compute_quantiles
from bias_bayes.inference.sites import MEASURED_SIDES, Sites

RELEVANCE_NODE_COUNT = 16
SCALE_NODE_COUNT = 8
DRAW_BATCH_SIZE = 250  # designs that are drawn at once, to bound memory
_MODE_SHARPNESS = 1e6  # log weights are multiplied by this, so that a draw is the mode


class Interpolator(NamedTuple):
    """The nodes' coordinates, in NumPy or in JAX. Relevance nodes span log(1 + N λ) from 0 to `max_log_gain`."""

    example_count: Any
    site_count: Any
    max_log_gain: Any

    @property
    def relevances(self) -> np.ndarray:
        """λ of ring 0 at each node."""
        return np.expm1(self.max_log_gain * _get_nodes(RELEVANCE_NODE_COUNT)) / self.example_count

    @property
    def size_scales(self) -> np.ndarray:
        """The size scale at each node."""
        low, high = SIDE_SCALE_RANGE
        return low * (high / low) ** _get_nodes(SCALE_NODE_COUNT) / np.sqrt(self.site_count)

    def get_relevance_weights(self, relevances: Any) -> Any:
        """Return (values, nodes). Beyond the last node the log evidence is linear in log(1 + N λ)."""
        xp = relevances.__array_namespace__()
        positions = xp.log1p(self.example_count * relevances) / self.max_log_gain
        weights = _get_lagrange_weights(xp.minimum(positions, 1), RELEVANCE_NODE_COUNT)
        slope = np.diff(np.eye(RELEVANCE_NODE_COUNT)[-2:], axis=0) / np.diff(_get_nodes(RELEVANCE_NODE_COUNT))[-1]
        return weights + xp.maximum(positions - 1, 0)[:, None] * slope

    def get_scale_weights(self, size_scales: Any) -> Any:
        """Return (values, nodes)."""
        xp = size_scales.__array_namespace__()
        low, high = SIDE_SCALE_RANGE
        positions = xp.log(size_scales * xp.sqrt(self.site_count) / low) / np.log(high / low)
        return _get_lagrange_weights(xp.clip(positions, 0, 1), SCALE_NODE_COUNT)


@dataclass(frozen=True, eq=False)
class DesignSums:
    """The posterior over designs, given the count and the continuous parameters.

    A design is an array of `MAX_COUNT` indices of `Lattice.candidates`, padded with −1.

    Attributes:
        uses_data: False gives the prior over designs.
        offsets: What a user's model adds to each candidate's log weight.
    """

    sites: Sites
    uses_data: bool = True
    offsets: Float[np.ndarray, " candidates"] | None = None

    @property
    def lattice(self) -> Lattice:
        """The geometry of the designs."""
        return self.sites.lattice

    @cached_property
    def summaries(self) -> FieldSummary:
        """By ring and field rectangle; the last is an empty field."""
        if self.uses_data:
            return summarize_candidates(self.sites)
        shape = len(FieldSummary._fields), len(self.ring_ratios), len(self.lattice.field_rectangles) + 1
        return FieldSummary(*np.zeros(shape))

    @cached_property
    def ring_ratios(self) -> np.ndarray:
        """`Priors.ring_ratios`."""
        return self.sites.priors.ring_ratios

    @cached_property
    def interpolator(self) -> Interpolator:
        """Its nodes reach the relevance that suits the strongest field, and the upper end of the prior."""
        summaries = self.summaries
        odds = summaries.explained / np.maximum(1 - summaries.explained, 1e-9)
        best_gains = odds * summaries.fit_weights / np.maximum(summaries.cost_weights, 1e-9)
        prior_gain = len(self.sites) * compute_quantiles(self.sites.priors.distribution("relevance"), 0.99)
        max_gain = max((best_gains / self.ring_ratios[:, None]).max(), prior_gain, 1)
        return Interpolator(len(self.sites), self.lattice.site_count, float(np.log1p(max_gain)))

    @property
    def log_sums(self) -> Float[np.ndarray, "counts relevances scales"]:
        """At each node, the log of the sum over the tilings and their regions of p(regions, data | tiles)."""
        return self._inside[-self.lattice.max_count :].astype(float)

    def compute_log_sums(
        self, log_placements: Float[np.ndarray, "tiles sides scales"], fit_factor: float = 1, cost_factor: float = 1
    ) -> Float[np.ndarray, "counts relevances scales"]:
        """Return `log_sums` in double precision, under other placements and with the evidence's terms scaled."""
        fits, costs = self._compute_fit_and_cost(self.interpolator.relevances)
        log_weights = self._sum_fields(fit_factor * fits - cost_factor * costs)
        return self._run_inside_algorithm(log_weights, log_placements)[-self.lattice.max_count :]

    def compute_log_placements(self, size_scales: np.ndarray) -> Float[np.ndarray, "tiles sides scales"]:
        """Return the log prior of one square of each side, given its tile."""
        position_counts = self.lattice.placement_counts.prod(axis=2)[..., None]
        side_weights = self._compute_log_side_weights(size_scales)[None]
        log_totals = special.logsumexp(side_weights, b=position_counts, axis=1, keepdims=True)
        return np.where(position_counts > 0, side_weights - log_totals, LOG_ZERO)

    def sample_designs(
        self,
        counts: Int[np.ndarray, " draws"],
        relevances: np.ndarray,
        size_scales: np.ndarray,
        generator: np.random.Generator,
    ) -> Int[np.ndarray, "draws capacity"]:
        """Draw one design for each count, relevance of ring 0 and size scale."""
        batches = np.array_split(np.arange(len(counts)), -(-len(counts) // DRAW_BATCH_SIZE))
        return np.concatenate(
            [self._sample_batch(counts[rows], relevances[rows], size_scales[rows], generator) for rows in batches]
        )

    def find_best_design(self, count: int, relevance: float, size_scale: float) -> Int[np.ndarray, " count"]:
        """Return the design of `count` regions with the greatest sum of its log weight and its filter's response.

        The evidence weighs each channel by its own precision and discounts small fields, whereas a search weighs all
        whitened channels alike. Where the evidence is flat, its mode alone would leave much of the signal unresolved.
        """
        candidates, relevances = self.lattice.candidates, np.array([relevance])
        fits, costs = self._compute_fit_and_cost(relevances)
        mean_precisions = 1 / (relevance * self.ring_ratios[:, None]) + self.summaries.example_counts[:, :-1]
        responses = (self._energies / mean_precisions / 2)[..., None]
        side_weights = self._compute_log_side_weights(np.array([size_scale]))
        log_weights = self._sum_fields(fits - costs + responses) + side_weights[candidates.side_indices]
        log_weights *= _MODE_SHARPNESS
        generator = np.random.default_rng(0)  # only breaks ties
        best_candidates = sample_groups(log_weights[:, 0], candidates.tile_indices, generator)
        inside = run_inside_algorithm(self.lattice, log_weights[best_candidates])
        return best_candidates[sample_tilings(self.lattice, inside.T, np.array([count]), generator)[1]]

    def get_field_summaries(self, designs: Int[np.ndarray, "*designs"]) -> FieldSummary:
        """Return the summaries of each candidate's 25 fields, along a new last axis."""
        return self.summaries.select(
            (FIELD_RINGS, np.where(designs[..., None] >= 0, self.lattice.field_indices[designs], -1))
        )

    def _sample_batch(
        self, counts: np.ndarray, relevances: np.ndarray, size_scales: np.ndarray, generator: np.random.Generator
    ) -> np.ndarray:
        candidates = self.lattice.candidates
        relevance_weights = self.interpolator.get_relevance_weights(relevances).astype(np.float32)
        scale_weights = self.interpolator.get_scale_weights(size_scales).astype(np.float32)
        node_weights = (relevance_weights[:, :, None] * scale_weights[:, None]).reshape(len(counts), -1)
        inside = node_weights @ self._inside.reshape(len(self._inside), -1).T
        draws, tiles = sample_tilings(self.lattice, inside, counts, generator)
        order = np.argsort(draws, kind="stable")
        draws, tiles = draws[order], tiles[order]

        starts, stops = np.searchsorted(candidates.tile_indices, [tiles, tiles + 1])
        views = np.repeat(np.arange(len(tiles)), stops - starts)
        options = np.arange(len(views)) + (stops - (stops - starts).cumsum())[views]
        log_weights = np.vecdot(self._node_log_weights[options], relevance_weights[draws[views]])
        log_weights += self._compute_log_side_weights(size_scales)[candidates.side_indices[options], draws[views]]
        designs = np.full((len(counts), MAX_COUNT), -1)
        designs[np.arange(MAX_COUNT) < counts[:, None]] = options[sample_groups(log_weights, views, generator)]
        return designs

    @cached_property
    def _energies(self) -> Float[np.ndarray, " rectangles"]:
        """|Σ w_i t_i|² of each field, in units of a large field's mean variance."""
        chunks = Fields.iterate_rectangles(self.sites, self.lattice.field_rectangles)
        totals = np.concatenate([np.vecmat(fields.weights, fields.statistics) for fields in chunks])
        (scale_matrix,) = self.sites.scale_matrices.get_matrices(np.array([[MEASURED_SIDES[-1]] * 2]))
        return np.vecdot(totals, totals) / scale_matrix.diagonal().mean()

    @cached_property
    def _node_log_weights(self) -> Float[np.ndarray, "candidates relevances"]:
        fits, costs = self._compute_fit_and_cost(self.interpolator.relevances)
        return self._sum_fields((fits - costs).astype(np.float32))

    @cached_property
    def _inside(self) -> Float[np.ndarray, "entries relevances scales"]:
        log_placements = self.compute_log_placements(self.interpolator.size_scales)
        # Without data, every relevance has the same weights.
        log_weights = self._node_log_weights[:, : None if self.uses_data else 1]
        inside = self._run_inside_algorithm(log_weights, log_placements.astype(np.float32))
        return np.ascontiguousarray(np.broadcast_to(inside, (len(inside), RELEVANCE_NODE_COUNT, SCALE_NODE_COUNT)))

    def _compute_fit_and_cost(self, relevances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.summaries.select(np.s_[:, :-1, None]).compute_fit_and_cost(
            np.outer(self.ring_ratios, relevances)[:, None]
        )

    def _compute_log_side_weights(self, size_scales: np.ndarray) -> Float[np.ndarray, "sides scales"]:
        side_scales = size_scales * np.sqrt(self.lattice.site_count)
        return compute_log_side_weights(np.array(REGION_SIDES)[:, None], side_scales, self.sites.priors.size_variation)

    def _sum_fields(self, log_evidence: np.ndarray) -> np.ndarray:
        log_weights = self.lattice.sum_fields(log_evidence)
        if self.offsets is not None:
            log_weights += self.offsets[:, None]
        return log_weights

    def _run_inside_algorithm(self, log_weights: np.ndarray, log_placements: np.ndarray) -> np.ndarray:
        """Sum each tile's regions, by side and then over the sides, and then sum the tilings."""
        position_counts = self.lattice.placement_counts.prod(axis=2)
        group_sizes = position_counts[position_counts > 0]
        starts = group_sizes.cumsum() - group_sizes
        maxima = np.maximum.reduceat(log_weights, starts)
        weights = np.exp(np.maximum(log_weights - maxima.repeat(group_sizes, axis=0), MIN_EXPONENT))
        by_side = np.full((*position_counts.shape, log_weights.shape[1]), LOG_ZERO, log_weights.dtype)
        by_side[position_counts > 0] = maxima + np.log(np.add.reduceat(weights, starts))
        by_tile = special.logsumexp(by_side[..., None] + log_placements[:, :, None], axis=1)
        inside = run_inside_algorithm(self.lattice, by_tile.reshape(len(by_tile), -1))
        return inside.reshape(-1, *by_tile.shape[1:])


def _get_nodes(node_count: int) -> np.ndarray:
    """Return the Chebyshev points of the second kind on [0, 1]."""
    return (1 - np.cos(np.linspace(0, np.pi, node_count))) / 2


def _get_lagrange_weights(positions: Any, node_count: int) -> Any:
    """Return the weight of each node's value in the interpolating polynomial at each position."""
    xp = positions.__array_namespace__()
    polynomials = [xp.ones_like(positions), 2 * positions - 1]
    while len(polynomials) < node_count:
        polynomials.append(2 * polynomials[1] * polynomials[-1] - polynomials[-2])
    vandermonde = np.polynomial.chebyshev.chebvander(2 * _get_nodes(node_count) - 1, node_count - 1)
    return xp.stack(polynomials, axis=1) @ np.linalg.inv(vandermonde)
