"""The Normal-inverse-Wishart model of one field: its statistics, its evidence and its posterior.

In example i, a field has the statistic t_i = Σ observed sites / √(their number), with D channels:

    t_i ~ N(w_i θ, Σ),    θ | Σ ~ N(0, λ Σ),    Σ ~ InverseWishart(ν + D + 1, ν Ψ)

w_i² is the fraction of the field that lies inside the image, so n = Σ w_i² is the effective number of examples.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int, Real

from bias_bayes.inference.sites import ScaleMatrices, Sites
from bias_bayes.maths import conjugate
from bias_bayes.maths.rectangles import summed_area

MAX_CHUNK_VALUES = 2**19  # statistics that are processed at once, to bound memory


class FieldSummary(NamedTuple):
    """All that a field's evidence depends on, apart from the relevance λ. An empty field is all zeros.

    Attributes:
        explained: R = mᵀ (ν Ψ + Σ t_i t_iᵀ)⁻¹ m / n with m = Σ w_i t_i, which lies between 0 and 1.
        example_counts: n.
        fit_weights: (ν + D + 1 + the number of examples that show the field) / 2, times the design effect.
        cost_weights: D / 2, times the design effect.
    """

    explained: Any
    example_counts: Any
    fit_weights: Any
    cost_weights: Any

    def compute_fit_and_cost(self, relevance: Any) -> tuple[Any, Any]:
        """Return the two terms whose difference is the log Bayes factor against θ = 0, in NumPy or in JAX."""
        gains = self.example_counts * relevance
        log1p = gains.__array_namespace__().log1p
        costs = log1p(gains)
        return self.fit_weights * (costs - log1p(gains * (1 - self.explained))), self.cost_weights * costs

    def compute_log_evidence(self, relevance: Any) -> Any:
        """Return the log Bayes factor against θ = 0."""
        fit, cost = self.compute_fit_and_cost(relevance)
        return fit - cost

    def select(self, index: Any) -> "FieldSummary":
        """Index every array."""
        return FieldSummary(*(array[index] for array in self))


@dataclass(frozen=True, eq=False)
class Fields:
    """The statistics of some fields in every example.

    Attributes:
        statistics: t.
        weights: w.
        shapes: Each field's height and width in sites.
    """

    statistics: Float[np.ndarray, "fields examples channels"]
    weights: Float[np.ndarray, "fields examples"]
    shapes: Real[np.ndarray, "fields 2"]
    scale_matrices: ScaleMatrices

    @classmethod
    def from_sums(
        cls,
        sums: Float[np.ndarray, "fields examples channels"],
        site_counts: Float[np.ndarray, "fields examples"],
        shapes: Real[np.ndarray, "fields 2"],
        scale_matrices: ScaleMatrices,
    ) -> Self:
        """Build from the sums over, and the numbers of, each field's observed sites."""
        statistics = sums / np.sqrt(np.maximum(site_counts, 1e-6))[..., None]
        return cls(statistics, np.sqrt(site_counts / shapes.prod(axis=1)[:, None]), shapes, scale_matrices)

    @classmethod
    def iterate_rectangles(cls, sites: Sites, rectangles: Int[np.ndarray, "fields 4"]) -> Iterator[Self]:
        """Yield the fields of these rectangles in chunks, in order."""
        layers = np.concatenate([sites.maps, sites.is_observed[:, None]], axis=1)
        table = np.ascontiguousarray(np.moveaxis(summed_area(layers), (0, 1), (2, 3)))
        for chunk in np.array_split(rectangles, 1 + len(rectangles) * table[0, 0].size // MAX_CHUNK_VALUES):
            top, left, bottom, right = chunk.T
            sums = table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left]
            yield cls.from_sums(sums[..., :-1], sums[..., -1], chunk[:, 2:] - chunk[:, :2], sites.scale_matrices)

    @cached_property
    def standardized(self) -> Float[np.ndarray, "fields examples channels"]:
        """The statistics in the basis in which each field's Ψ is the identity."""
        scales = self.scale_matrices
        indices = np.ravel_multi_index(tuple(scales.get_indices(self.shapes)), scales.log_variances.shape)
        matrices = scales.matrices.reshape(-1, *scales.matrices.shape[2:])
        standardized = self.statistics / np.sqrt(scales.get_variances(self.shapes))[:, None, None]
        for index in np.unique(indices):
            inverse_root = np.linalg.inv(np.linalg.cholesky(matrices[index]))
            standardized[indices == index] = np.tensordot(standardized[indices == index], inverse_root, (2, 1))
        return standardized

    def summarize(self, dof: Float[np.ndarray, " fields"]) -> FieldSummary:
        """Return each field's summary under the prior degrees of freedom ν."""
        fitted = self._apply_hat_matrix(dof, self.weights[..., None])[..., 0]
        observed_counts = (self.weights > 0).sum(axis=1)
        return self._build_summary(
            (self.weights * fitted).sum(axis=1), (self.weights**2).sum(axis=1), dof + observed_counts
        )

    def summarize_folds(self, dof: Float[np.ndarray, " fields"]) -> FieldSummary:
        """Return, by example and field, the summary of the other examples. Each is a rank-one downdate."""
        weights = self.weights
        fitted = self._apply_hat_matrix(dof, weights[..., None])[..., 0]
        values = self.standardized
        leverages = np.einsum("fed,fde->fe", values, _solve_ridge(values, dof))
        projections = (weights * fitted).sum(axis=1, keepdims=True) - 2 * weights * fitted + weights**2 * leverages
        projections += (fitted - weights * leverages) ** 2 / (1 - leverages)
        example_counts = (weights**2).sum(axis=1, keepdims=True) - weights**2
        observed_counts = (weights > 0).sum(axis=1, keepdims=True) - (weights > 0)
        return self._build_summary(projections.T, example_counts.T, dof + observed_counts.T)

    def compute_posterior(
        self, relevance: Float[np.ndarray, " fields"], dof: Float[np.ndarray, " fields"]
    ) -> conjugate.NIW:
        """Return each field's posterior over θ and Σ."""
        channel_count = self.statistics.shape[2]
        scale = dof[:, None, None] * self.scale_matrices.get_matrices(self.shapes)
        prior = conjugate.NIW(np.zeros(channel_count), 1 / relevance, dof + channel_count + 1, scale)
        return conjugate.update(prior, conjugate.Stats.from_weighted(self.statistics, self.weights))

    def _apply_hat_matrix(self, dof: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Multiply by Z (ν I + Zᵀ Z)⁻¹ Zᵀ, where Z is `standardized`."""
        return self.standardized @ _solve_ridge(self.standardized, dof, columns)

    def _build_summary(self, projections: np.ndarray, example_counts: np.ndarray, dof: np.ndarray) -> FieldSummary:
        channel_count = self.statistics.shape[2]
        design_effects = np.broadcast_to(self.scale_matrices.get_design_effects(self.shapes), projections.shape)
        explained = np.clip(projections / np.maximum(example_counts, 1e-9), 0, 1)
        fit_weights = design_effects * (dof + channel_count + 1) / 2
        return FieldSummary(explained, example_counts, fit_weights, design_effects * channel_count / 2)


def _solve_ridge(values: np.ndarray, dof: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
    """Return (ν I + Zᵀ Z)⁻¹ Zᵀ `columns`, through the smaller Gram matrix by Woodbury's identity."""
    example_count, channel_count = values.shape[1:]
    ridge = dof[:, None, None] * np.eye(min(example_count, channel_count))
    if example_count > channel_count:
        return np.linalg.solve(ridge + values.mT @ values, values.mT if columns is None else values.mT @ columns)
    return values.mT @ np.linalg.solve(
        ridge + values @ values.mT, np.eye(example_count)[None] if columns is None else columns
    )


def summarize_candidates(sites: Sites) -> FieldSummary:
    """Return the summaries by ring and by `Lattice.field_rectangles`, and last that of an empty field."""
    distinct_dofs, dof_indices = np.unique(sites.priors.ring_dofs, return_inverse=True)
    rectangles = sites.lattice.field_rectangles
    # Sorted by Ψ, so that a chunk needs few of its factorizations.
    order = np.lexsort(sites.scale_matrices.get_indices(rectangles[:, 2:] - rectangles[:, :2]))
    chunks = [
        [fields.summarize(np.full(len(fields.shapes), dof)) for dof in distinct_dofs]
        for fields in Fields.iterate_rectangles(sites, rectangles[order])
    ]
    summaries = np.zeros((len(distinct_dofs), len(FieldSummary._fields), len(rectangles) + 1))
    summaries[..., order] = np.concatenate(chunks, axis=2)
    return FieldSummary(*summaries[dof_indices].swapaxes(0, 1))
