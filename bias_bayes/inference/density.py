"""The model's density, written once, as a NumPyro function of a design.

Densities are relative to the model in which the examples share no layout, so a log density is a log Bayes factor
against that model.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro
from jax.nn import logsumexp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from bias_bayes.errors import InputError
from bias_bayes.inference.fields import FieldSummary
from bias_bayes.inference.inside import LOG_ZERO
from bias_bayes.inference.lattice import FIELD_RINGS, REGION_SIDES, RING_COUNT
from bias_bayes.inference.priors import Priors

SIDE_SCALE_RANGE = 0.5, 16.0  # in sites; a size scale beyond these already selects the least or the greatest side


class Rectangles(NamedTuple):
    """Rectangles of sites. A row counts as much as it is `present`, so weigh every sum over the rows by that.

    Attributes:
        present: 1 for a rectangle of the design, and 0 for one that isn't.
        top: The first row of sites.
        left: The first column of sites.
        height: The number of rows.
        width: The number of columns.
    """

    present: Float[Array, " rows"]
    top: Float[Array, " rows"]
    left: Float[Array, " rows"]
    height: Float[Array, " rows"]
    width: Float[Array, " rows"]


class LatentDesign(NamedTuple):
    """What a model is a function of: one design with its data.

    Attributes:
        count: The number of regions.
        tiles: The rectangles that the frame is cut into.
        regions: One square inside each tile. The two sets of rows are not paired.
        fields: By row of `regions` and by field, what `log_features` needs of the data.
        rates: By row of `regions`, 1 where the data count, and 0 in draws from the prior.
        examples: N, the number of distinct examples.
        shape: The frame's rows and columns of sites.
        margin: The number of sites on each side of the frame that lie outside the object's box.
        ring_ratios: Each ring's relevance as a multiple of that of ring 0, by the priors.
        log_tilings: The logarithm of the number of ways to cut the frame into 1, 2, … tiles.
        log_count_prior: For a finite mixture, the log probability of 1, 2, … regions; otherwise None.
    """

    count: Float[Array, ""]
    tiles: Rectangles
    regions: Rectangles
    fields: FieldSummary
    rates: Float[Array, " rows"]
    examples: Float[Array, ""]
    shape: Float[Array, "2"]
    margin: Float[Array, ""]
    ring_ratios: Float[Array, " rings"]
    log_tilings: Float[Array, " counts"]
    log_count_prior: Float[Array, " counts"] | None

    @property
    def sites(self) -> Float[Array, ""]:
        """The frame's number of sites."""
        return self.shape.prod()


type Model = Callable[[LatentDesign, Priors], object]


def region_model(design: LatentDesign, priors: Priors) -> None:
    """The shipped model. A model of your own has the same arguments, and may call this one or any of its parts.

    It must have a sample or deterministic site `relevance`, since the fields' posterior depends on it.

    Args:
        design: The current design, which the sampler supplies.
        priors: The fit's priors.
    """
    concentration, size_scale, relevance = hyperprior(design, priors)
    numpyro.factor("partition", log_partition(design, concentration))
    numpyro.factor("placement", log_placement(design, size_scale, priors.size_variation))
    numpyro.factor("features", log_features(design, relevance))


def hyperprior(design: LatentDesign, priors: Priors) -> tuple[ArrayLike, ArrayLike, Float[Array, " rings"]]:
    """Sample the continuous parameters, inside a NumPyro model.

    Args:
        design: Gives the ratios between the rings' relevances.
        priors: Their distributions.

    Returns:
        The concentration, which is 1 for a finite mixture; the size scale; and the relevance by ring.
    """
    is_process = priors.partition == "dp"
    concentration = numpyro.sample("concentration", priors.distribution("concentration")) if is_process else 1.0
    size_scale = numpyro.sample("size_scale", priors.distribution("size_scale"))
    level = numpyro.sample("relevance_level", priors.distribution("relevance"))
    return concentration, size_scale, jnp.asarray(numpyro.deterministic("relevance", level * design.ring_ratios))


def log_partition(design: LatentDesign, concentration: ArrayLike) -> Float[Array, ""]:
    """The Dirichlet process, given that its clusters are tiles: each weighs concentration / the grid's cells.

    Args:
        design: The design.
        concentration: Higher values give more tiles. A finite mixture ignores it.

    Returns:
        log p(tiles | concentration), in nats.
    """
    if design.log_count_prior is not None:
        return (design.log_count_prior - design.log_tilings)[design.count.astype(int) - 1]
    log_weight = jnp.log(concentration / (design.log_tilings > LOG_ZERO).sum())
    log_total = logsumexp(design.log_tilings + jnp.arange(len(design.log_tilings)) * log_weight)
    return (design.count - 1) * log_weight - log_total


def log_placement(design: LatentDesign, size_scale: ArrayLike, variation: ArrayLike) -> Float[Array, ""]:
    """Each region is any square in its tile's part of the box, with a weight that is log-normal in its side.

    Args:
        design: The design.
        size_scale: The side of greatest weight, as a fraction of the frame's size.
        variation: The standard deviation of a side's logarithm.

    Returns:
        log p(regions | tiles, size scale), in nats.
    """
    tiles, regions = design.tiles, design.regions
    side_scale = size_scale * jnp.sqrt(design.sites)

    def count_positions(start: Array, length: Array, frame_side: Array) -> Array:
        boxed_length = jnp.minimum(start + length, frame_side - design.margin) - jnp.maximum(start, design.margin)
        return jnp.maximum(boxed_length[:, None] - np.array([REGION_SIDES]) + 1, 0)

    position_counts = count_positions(tiles.top, tiles.height, design.shape[0])
    position_counts *= count_positions(tiles.left, tiles.width, design.shape[1])
    side_weights = compute_log_side_weights(jnp.array([REGION_SIDES], jnp.float32), side_scale, variation)
    log_totals = logsumexp(
        jnp.where(position_counts > 0, side_weights + jnp.log(jnp.maximum(position_counts, 1)), LOG_ZERO), 1
    )
    return (
        regions.present @ compute_log_side_weights(regions.height, side_scale, variation) - tiles.present @ log_totals
    )


def compute_log_side_weights(sides: Any, side_scale: Any, variation: Any) -> Any:
    """Return the unnormalized log prior of one square of each side, in NumPy or in JAX."""
    xp = sides.__array_namespace__()
    return -((xp.log(sides / xp.clip(side_scale, *SIDE_SCALE_RANGE)) / variation) ** 2) / 2


def log_features(design: LatentDesign, relevance: ArrayLike) -> Float[Array, ""]:
    """The evidence of the design, with each field's mean and covariance integrated out.

    Args:
        design: The design.
        relevance: λ, the prior covariance of a field's mean as a multiple of the field's covariance between examples:
            one number, or one for each of the four rings.

    Returns:
        log p(data | design, relevance), in nats above the model with no shared layout.
    """
    by_field = broadcast_to_rings(relevance)[FIELD_RINGS][None]
    return (design.regions.present * design.rates) @ design.fields.compute_log_evidence(by_field).sum(axis=1)


def broadcast_to_rings(relevance: ArrayLike) -> Float[Array, " rings"]:
    """Return one relevance for each ring, or raise `InputError` if `relevance` has another shape."""
    if jnp.shape(relevance) not in ((), (RING_COUNT,)):
        raise InputError(
            f"relevance must be one number or one for each of {RING_COUNT} rings; got shape {jnp.shape(relevance)}"
        )
    return jnp.broadcast_to(relevance, RING_COUNT)
