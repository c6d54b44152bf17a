"""Arithmetic on logarithms."""

import numpy as np
from scipy.special import logsumexp


def log_mean_exp(values: np.ndarray, *, axis: int) -> np.ndarray:
    """log mean(exp(values)) along `axis`, without overflow."""
    return logsumexp(values, axis=axis) - np.log(values.shape[axis])
