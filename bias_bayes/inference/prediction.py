"""How well the other examples predict each one, given a design and the relevance."""

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from bias_bayes.inference.fields import Fields, FieldSummary
from bias_bayes.inference.lattice import FIELD_RINGS, RING_COUNT
from bias_bayes.inference.sites import Sites


class DrawnFields:
    """The distinct fields of some designs, each a rectangle in a ring, and which draws have them."""

    def __init__(
        self, sites: Sites, designs: Int[np.ndarray, "draws capacity"], relevances: Float[np.ndarray, "draws rings"]
    ) -> None:
        lattice = sites.lattice
        draws, views = np.nonzero(designs >= 0)
        indices = lattice.field_indices[designs[draws, views]]
        rows, columns = np.nonzero(indices >= 0)
        keys, self._fields = np.unique(indices[rows, columns] * RING_COUNT + FIELD_RINGS[columns], return_inverse=True)
        rectangle_indices, rings = np.divmod(keys, RING_COUNT)
        self._sites = sites
        self._rectangles = lattice.field_rectangles[rectangle_indices]
        self._dof = sites.priors.ring_dofs[rings]
        self._relevances = relevances[draws[rows], FIELD_RINGS[columns]].astype(float)
        self._sum_by_draw = sparse.csr_array((np.ones(len(rows)), (draws[rows], np.arange(len(rows)))))

    def compute_log_predictives(self, examples: range) -> Float[np.ndarray, "draws examples"]:
        """Return log p(example | the others, design, relevance), in nats above the model with no shared layout."""
        summaries, folds, start = [], [], 0
        for fields in Fields.iterate_rectangles(self._sites, self._rectangles):
            dof = self._dof[start : (start := start + len(fields.shapes))]
            summaries.append(fields.summarize(dof))
            folds.append(fields.summarize_folds(dof).select(examples))

        def compute_log_evidence(arrays: np.ndarray) -> np.ndarray:
            return self._sum_by_draw @ FieldSummary(*arrays[:, self._fields]).compute_log_evidence(self._relevances)

        by_fold = [*map(compute_log_evidence, np.concatenate(folds, axis=2).swapaxes(0, 1))]
        return compute_log_evidence(np.concatenate(summaries, axis=1))[:, None] - np.column_stack(by_fold)

    def sample_projections(
        self, generator: np.random.Generator, *, given_data: bool
    ) -> Float[np.ndarray, "draws examples"]:
        """Replicate `compute_projections`. Each is a sum of many terms, so it is drawn from its mean and variance.

        An example's replicate is given the other examples' fields, or without `given_data` only the prior.
        """
        sites, chunks = self._sites, []
        for fields in Fields.iterate_rectangles(sites, self._rectangles):
            weighted = fields.statistics * fields.weights[..., None]
            others = weighted.sum(axis=1, keepdims=True) - weighted
            fractions = fields.weights**2
            forms = np.vecdot(others @ sites.scale_matrices.get_matrices(fields.shapes), others)
            chunks.append(
                [np.vecdot(others, others), forms, fractions, fractions.sum(axis=1, keepdims=True) - fractions]
            )
        site_variance = np.diagonal(sites.scale_matrices.get_matrices(np.ones((1, 2))), axis1=1, axis2=2).mean()
        total = sites.maps.sum(axis=0)
        replicates = []
        for maps, arrays in zip(sites.maps, np.concatenate(chunks, axis=1).transpose(2, 0, 1), strict=True):
            energies, forms, fractions, example_counts = arrays[:, self._fields]
            mean_variances = self._relevances / (1 + given_data * example_counts * self._relevances)
            means = self._sum_by_draw @ (fractions * energies * mean_variances * given_data)
            total_energy = max(np.vdot(total - maps, total - maps), 1e-12)
            # What varies inside the fields is noise that no two examples share.
            variances = self._sum_by_draw @ (fractions * forms * (1 + fractions * mean_variances))
            variances += site_variance * np.maximum(total_energy - self._sum_by_draw @ energies, 0)
            replicates.append(generator.normal(means, np.sqrt(variances)) / np.sqrt(total_energy))
        return np.column_stack(replicates)


def compute_projections(sites: Sites) -> Float[np.ndarray, " examples"]:
    """Return each example's projection on the direction of the other examples' mean."""
    maps = sites.maps.reshape(len(sites), -1)
    others = maps.sum(axis=0) - maps
    return np.vecdot(maps, others) / np.maximum(np.linalg.norm(others, axis=1), 1e-6)
