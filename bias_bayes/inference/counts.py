"""The prior on the count that each mixture implies."""

import numpy as np
from jaxtyping import Float
from scipy import special

from bias_bayes.inference.inside import get_log_tiling_counts
from bias_bayes.inference.lattice import Lattice
from bias_bayes.inference.priors import QUADRATURE_VALUES, Priors, compute_log_masses


def compute_log_count_prior(priors: Priors, lattice: Lattice, factor: float = 1.0) -> Float[np.ndarray, " counts"]:
    """Return log p(count) for 1, 2, … regions, with the concentration integrated out.

    `factor` multiplies the concentration, or the finite mixture's mean count beyond 1.
    """
    extra_counts = np.arange(lattice.max_count)
    if priors.partition == "finite":
        mean_count = 1 + (priors.mean_count - 1) * factor
        return special.log_softmax(extra_counts * np.log1p(-1 / mean_count))
    log_tile_weights = np.log(factor * QUADRATURE_VALUES / lattice.max_count)
    conditionals = special.softmax(get_log_tiling_counts(lattice) + np.outer(log_tile_weights, extra_counts), axis=1)
    masses = np.exp(compute_log_masses(priors.distribution("concentration")))
    return np.log(np.maximum(masses @ conditionals, np.finfo(float).tiny))
