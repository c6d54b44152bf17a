"""Feature relevance by shrinkage (Carbonetto, de Freitas, Gustafson and Thompson 2003).

Group means have the prior μ_f ~ N(centre_f, λ_f σ_f²), with one scale λ_f per feature. Where groups don't differ in a
feature, its scale falls and every group's mean shrinks to the centre. Nothing here knows what the groups are.
"""

from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.typing import ArrayLike
from jaxtyping import Array


def sample_scales(median: ArrayLike, effects: Mapping[str, tuple[tuple[int, ...], ArrayLike]]) -> Array:
    """A NumPyro hyperprior: log λ = log `median` + a sum of Gaussian effects.

    `effects` gives each effect's shape and standard deviation; the shapes broadcast to that of λ. Each effect is a
    standard normal site named `relevance_<name>`. One with a shape is centred, so that it only ranks the features
    and the scalar effect alone moves them all.
    """
    log_scales = jnp.log(median)
    for name, (shape, spread) in effects.items():
        effect = numpyro.sample(f"relevance_{name}", dist.Normal().expand(shape).to_event(len(shape)))
        log_scales += spread * (effect - jnp.mean(effect) if shape else effect)
    return jnp.exp(log_scales)


def shrunk_vectors(total: np.ndarray, weight: np.ndarray, covariance: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The groups' posterior means from their weighted sums: (Σ Λ⁻¹ + weight · I)⁻¹ total, Λ = diag(scales).

    `total` is (groups, d), `weight` (groups,), `covariance` (groups, d, d) and `scales` (d,). In the basis that makes
    Λ the identity and Σ diagonal, the features are independent again.
    """
    root = np.sqrt(scales)
    noise, basis = np.linalg.eigh(covariance / np.outer(root, root))
    turned = np.einsum("gij,gi->gj", basis, total / root)
    return root * np.einsum("gij,gj->gi", basis, turned / (noise + weight[:, None]))


def scale_modes(means: np.ndarray, mode: float, strength: float) -> np.ndarray:
    """The most probable λ (d,) given the groups' means (groups, d), measured from the centre.

    The hyperprior is inverse-gamma, log p(λ) = −`strength` / 2 · (log λ + `mode` / λ): as firm as that many groups.
    """
    return ((means**2).sum(axis=0) + strength * mode) / (len(means) + strength)
