"""Any NumPyro model of a design, with the designs summed out, so that NUTS moves only its continuous parameters.

The model is evaluated at every count on a reference design, and `DesignSums` supplies the sum over the designs of that
count. For the shipped model that is the marginal density. A user's further terms are linearized about the reference
design, and importance weights correct for the remainder.

A position is the flat vector of the model's unconstrained continuous parameters.
"""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from threading import RLock
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, Int
from numpyro import handlers
from numpyro.distributions import biject_to
from numpyro.infer import MCMC, NUTS, init_to_median
from numpyro.infer.util import constrain_fn, log_density, potential_energy

from bias_bayes.errors import InputError
from bias_bayes.inference.counts import compute_log_count_prior
from bias_bayes.inference.density import (
    LatentDesign,
    Model,
    Rectangles,
    broadcast_to_rings,
    log_features,
    log_placement,
)
from bias_bayes.inference.fields import FieldSummary
from bias_bayes.inference.inside import LOG_ZERO, get_log_tiling_counts
from bias_bayes.inference.lattice import MAX_COUNT
from bias_bayes.inference.priors import Priors
from bias_bayes.inference.sums import DesignSums, Interpolator

WARM_UP_DRAWS = 200
BLOCK_DRAWS = 250  # every jitted function takes or returns this many positions, so each is compiled once
REFERENCE_ROWS = 192  # the most views in the designs about which a user's model is linearized
MAX_TREE_DEPTH = 8
TARGET_ACCEPTANCE = 0.9  # the size scale's density has corners at the ends of its range
_HANDLER_LOCK = RLock()  # NumPyro has one stack of handlers for all threads

type Positions = Float[np.ndarray, "draws parameters"]


class _Marginal(NamedTuple):
    """The arguments of the marginal density.

    Attributes:
        log_sums: `DesignSums.log_sums` less a constant, padded to `MAX_COUNT`.
        log_mask: 0 for the counts that are allowed, and `LOG_ZERO` for the others.
    """

    reference: LatentDesign
    interpolator: Interpolator
    log_sums: Float[Array | np.ndarray, "counts relevances scales"]
    log_mask: Float[Array | np.ndarray, " counts"]


class Conditional(NamedTuple):
    """What a design is drawn from, by position: the joint log density of each count, λ of ring 0 and the size scale."""

    log_densities: Any
    relevances: Any
    size_scales: Any


class Evaluation(NamedTuple):
    """The model at pairs of a position and a design.

    Attributes:
        values: The sample and deterministic sites, and `log_evidence`.
        log_priors: Each sample site's log density.
        log_joint: The model's log density.
        log_weights: The log ratio of that to the density that the pair was drawn from, if the offsets were 0.
    """

    values: dict[str, Any]
    log_priors: dict[str, Any]
    log_joint: Any
    log_weights: Any


@dataclass(frozen=True, eq=False)
class Target:
    """The posterior of `model`, at a fixed `count` or a free one.

    Attributes:
        reference: The mean design about which a user's model was linearized; None is an empty design.
        reference_offset: The sum of `DesignSums.offsets` over that design.
    """

    model: Model
    sums: DesignSums
    count: int | None = None
    reference: LatentDesign | None = None
    reference_offset: float = 0.0

    @property
    def priors(self) -> Priors:
        """The priors that the model is given."""
        return self.sums.sites.priors

    @cached_property
    def median_position(self) -> Float[np.ndarray, " parameters"]:
        """The position of the priors' medians. A vague prior's is clipped to what single precision can hold."""
        return self._call(_get_median_position, self._marginal.reference).clip(-10, 10)

    @property
    def log_normalizer(self) -> float:
        """What `compute_conditional`'s log densities lack."""
        return float(self.sums.log_sums.max()) - self.reference_offset

    def run_nuts(self, seed: int, position: np.ndarray) -> tuple[Positions, dict[str, np.ndarray]]:
        """Warm one chain up from `position`, and return `BLOCK_DRAWS` positions with ArviZ's sample statistics."""
        return self._call(_run_nuts, self._marginal, np.int32(seed), position.astype(np.float32))

    def compute_conditional(self, positions: Positions) -> Conditional:
        """Return the law of the design at each position."""
        return self._call_in_blocks(_compute_conditionals, self._marginal, positions.astype(np.float32))

    def evaluate(self, positions: Positions, designs: Int[np.ndarray, "draws capacity"]) -> Evaluation:
        """Run the model on each position with its design."""
        lattice = self.sums.lattice
        is_present = designs >= 0
        tiles = _build_rectangles(lattice.tiles[lattice.candidates.tile_indices[designs]], is_present)
        regions = _build_rectangles(lattice.candidates.regions[designs], is_present)
        rows = positions, is_present.sum(axis=1), tiles, regions, self.sums.get_field_summaries(designs)
        return self._call_in_blocks(_evaluate_designs, self._marginal.reference, _to_float32(rows))

    def linearize(self, model: Model, designs: Int[np.ndarray, "draws capacity"]) -> "Target":
        """Return the target of a user's `model`, with its own terms linearized about the mean of `designs`."""
        lattice, candidates = self.sums.lattice, self.sums.lattice.candidates
        designs = designs[(designs >= 0).sum(axis=1).cumsum() <= REFERENCE_ROWS]
        views = designs[designs >= 0]
        rows = np.pad(views, (0, REFERENCE_ROWS - len(views)), constant_values=-1)
        key_shape = tuple(np.tile(lattice.shape, 2) + 1)
        keys = np.ravel_multi_index(tuple(candidates.regions.T), key_shape)
        keys, square_indices = np.unique(keys, return_inverse=True)
        # Every square is a row without data, which gives its slope. The rows of `designs` follow, with their data.
        regions = np.r_[np.column_stack(np.unravel_index(keys, key_shape)), candidates.regions[rows]]
        region_presence = np.r_[np.zeros(len(keys)), rows >= 0] / len(designs)
        tile_presence = np.bincount(candidates.tile_indices[views], minlength=len(lattice.tiles)) / len(designs)
        reference = self._build_design(
            _build_rectangles(lattice.tiles, tile_presence),
            _build_rectangles(regions, region_presence),
            np.r_[np.full(len(keys), -1), rows],
        )
        target = Target(model, self.sums, self.count, reference)
        tile_slopes, square_slopes = target._call(_compute_slopes, reference, target.median_position)
        offsets = (tile_slopes[candidates.tile_indices] + square_slopes[square_indices]).astype(float)
        if not np.isfinite(offsets).all():
            raise InputError("the model's density is not finite at its priors' medians; check its priors and factors")
        # Rows that are absent change no density, so the sampler does without them.
        arrays = reference.regions, reference.fields, reference.rates
        regions, fields, rates = jax.tree.map(lambda array: array[len(keys) :], arrays)
        reference = reference._replace(regions=regions, fields=fields, rates=rates)
        sums = DesignSums(self.sums.sites, self.sums.uses_data, offsets)
        return Target(model, sums, self.count, reference, float(offsets[views].sum() / len(designs)))

    @cached_property
    def _marginal(self) -> _Marginal:
        lattice, log_sums = self.sums.lattice, self.sums.log_sums
        counts = np.arange(1, MAX_COUNT + 1)
        is_allowed = counts == self.count if self.count else counts <= lattice.max_count
        log_sums = np.pad(log_sums - log_sums.max(), [(0, MAX_COUNT - len(log_sums)), (0, 0), (0, 0)], mode="edge")
        empty = _build_rectangles(lattice.tiles[-1:], np.zeros(1))
        reference = self._build_design(empty, empty, np.full(1, -1)) if self.reference is None else self.reference
        return _to_float32(_Marginal(reference, self.sums.interpolator, log_sums, np.where(is_allowed, 0, LOG_ZERO)))

    def _build_design(self, tiles: Rectangles, regions: Rectangles, views: np.ndarray) -> LatentDesign:
        """Return a design whose regions have the data of the candidates `views`, or none for −1."""
        lattice, row_count = self.sums.lattice, len(regions.present)
        padding = 0, MAX_COUNT - lattice.max_count
        log_count_prior = None
        if self.priors.partition == "finite":
            log_probabilities = (
                np.zeros(lattice.max_count) if self.count else compute_log_count_prior(self.priors, lattice)
            )
            log_count_prior = np.pad(log_probabilities, padding, constant_values=2 * LOG_ZERO)
        arrays: dict[str, Any] = {
            "count": max(np.rint(regions.present.sum()), 1),
            "fields": self.sums.get_field_summaries(views),
            "rates": np.full(row_count, self.sums.uses_data),
            "examples": len(self.sums.sites),
            "shape": np.array(lattice.shape),
            "margin": lattice.margin,
            "ring_ratios": self.sums.ring_ratios,
            "log_tilings": np.pad(get_log_tiling_counts(lattice), padding, constant_values=LOG_ZERO),
            "log_count_prior": log_count_prior,
        }
        return _to_float32(LatentDesign(tiles=tiles, regions=regions, **arrays))

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with _isolate_numpyro():
            return jax.tree.map(np.asarray, function(self.model, self.priors, *arguments))

    def _call_in_blocks(self, function: Callable[..., Any], constant: Any, rows: Any) -> Any:
        row_count = len(jax.tree.leaves(rows)[0])
        indices = np.resize(np.arange(row_count), (-(-row_count // BLOCK_DRAWS), BLOCK_DRAWS))
        blocks = [
            self._call(function, constant, jax.tree.map(partial(np.take, indices=block, axis=0), rows))
            for block in indices
        ]
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:row_count], *blocks)


@contextmanager
def _isolate_numpyro() -> Generator[None]:
    """Hide the caller's handlers and JAX options, which would otherwise be traced into our compiled functions."""
    with _HANDLER_LOCK, handlers.block(), jax.enable_x64(False), jax.default_matmul_precision("highest"):
        yield


def _to_float32(tree: Any) -> Any:
    return jax.tree.map(partial(np.asarray, dtype=np.float32), tree)


def _build_rectangles(edges: np.ndarray, presence: np.ndarray) -> Rectangles:
    top, left, bottom, right = np.moveaxis(edges, -1, 0)
    return Rectangles(*_to_float32([presence, top, left, bottom - top, right - left]))


def _create_key(seed: Any) -> Array:
    """Return a key of one implementation whatever JAX's default is, so that a seed gives one result."""
    return jax.random.key(seed, impl="threefry2x32")


def _get_latent_sites(trace: dict[str, Any]) -> dict[str, Any]:
    return {name: site for name, site in trace.items() if site["type"] == "sample" and not site["is_observed"]}


_jit_model = partial(jax.jit, static_argnums=0)


@_jit_model
def _get_medians(model: Model, priors: Priors, design: LatentDesign) -> dict[str, Array]:
    """Return the unconstrained medians by site. Tracing this also checks a user's model."""
    seeded = handlers.substitute(handlers.seed(model, _create_key(0)), substitute_fn=init_to_median(num_samples=9))
    trace = handlers.trace(seeded).get_trace(design, priors)
    if "relevance" not in trace:
        raise InputError("the model needs a sample or deterministic site named 'relevance'")
    sites = _get_latent_sites(trace)
    if discrete := [name for name, site in sites.items() if site["fn"].support.is_discrete]:
        raise InputError(f"the model's site {discrete[0]!r} is discrete, and NUTS can't move it; sum it out")
    return {name: biject_to(site["fn"].support).inv(site["value"]) for name, site in sites.items()}


@_jit_model
def _get_median_position(model: Model, priors: Priors, design: LatentDesign) -> Array:
    return ravel_pytree(_get_medians(model, priors, design))[0]


def _unravel_position(model: Model, priors: Priors, design: LatentDesign, position: Array) -> dict[str, Array]:
    shapes = _get_medians.eval_shape(model, priors, design)
    return ravel_pytree(jax.tree.map(lambda site: jnp.zeros(site.shape, jnp.float32), shapes))[1](position)


def _split_density(
    model: Model, priors: Priors, design: LatentDesign, parameters: dict[str, Array]
) -> tuple[Array, Array, Array]:
    """Return the log density less the terms that `DesignSums` supplies, and those terms' λ of ring 0 and size scale."""
    values = constrain_fn(model, (design, priors), {}, parameters, return_deterministic=True)
    size_scale = jnp.reshape(values.get("size_scale", priors.size_median), ())
    relevance = jnp.exp(jnp.log(broadcast_to_rings(values["relevance"]) / design.ring_ratios).mean())
    supplied = log_placement(design, size_scale, priors.size_variation) + log_features(
        design, relevance * design.ring_ratios
    )
    return -potential_energy(model, (design, priors), {}, parameters) - supplied, relevance, size_scale


@_jit_model
def _compute_conditional(model: Model, priors: Priors, marginal: _Marginal, position: Array) -> Conditional:
    parameters = _unravel_position(model, priors, marginal.reference, position)

    def split_at_count(count: Array) -> tuple[Array, Array, Array]:
        return _split_density(model, priors, marginal.reference._replace(count=count), parameters)

    log_densities, relevances, size_scales = jax.vmap(split_at_count)(jnp.arange(1, MAX_COUNT + 1, dtype=jnp.float32))
    (relevance_weights,) = marginal.interpolator.get_relevance_weights(relevances[:1])
    (scale_weights,) = marginal.interpolator.get_scale_weights(size_scales[:1])
    log_densities += marginal.log_sums @ scale_weights @ relevance_weights
    return Conditional(jnp.where(marginal.log_mask < 0, LOG_ZERO, log_densities), relevances[0], size_scales[0])


@_jit_model
def _compute_conditionals(model: Model, priors: Priors, marginal: _Marginal, positions: Array) -> Conditional:
    return jax.vmap(partial(_compute_conditional, model, priors, marginal))(positions)


@_jit_model
def _run_nuts(model: Model, priors: Priors, marginal: _Marginal, seed: Array, position: Array) -> tuple[Array, Any]:
    def compute_potential(position: Array) -> Array:
        return -jax.nn.logsumexp(_compute_conditional(model, priors, marginal, position).log_densities)

    kernel = NUTS(potential_fn=compute_potential, target_accept_prob=TARGET_ACCEPTANCE, max_tree_depth=MAX_TREE_DEPTH)
    mcmc = MCMC(kernel, num_warmup=WARM_UP_DRAWS, num_samples=BLOCK_DRAWS, progress_bar=False)
    names = {"diverging": "diverging", "energy": "energy", "acceptance_rate": "accept_prob", "n_steps": "num_steps"}
    names["step_size"] = "adapt_state.step_size"
    mcmc.run(_create_key(seed), init_params=position, extra_fields=tuple(names.values()))
    statistics = {name: mcmc.get_extra_fields()[field] for name, field in names.items()}
    statistics["reached_max_treedepth"] = statistics["n_steps"] >= 2**MAX_TREE_DEPTH - 1
    return mcmc.get_samples(), statistics


@_jit_model
def _evaluate_designs(model: Model, priors: Priors, reference: LatentDesign, rows: tuple[Any, ...]) -> Evaluation:
    def evaluate_design(
        position: Array, count: Array, tiles: Rectangles, regions: Rectangles, fields: FieldSummary
    ) -> Evaluation:
        rates = jnp.broadcast_to(reference.rates[0], regions.present.shape)
        design = reference._replace(count=count, tiles=tiles, regions=regions, fields=fields, rates=rates)
        parameters = _unravel_position(model, priors, reference, position)
        values = constrain_fn(model, (design, priors), {}, parameters, return_deterministic=True)
        log_joint, trace = log_density(model, (design, priors), {}, values)
        log_priors = {name: site["fn"].log_prob(site["value"]).sum() for name, site in _get_latent_sites(trace).items()}
        values["relevance"] = broadcast_to_rings(values["relevance"])
        values["log_evidence"] = log_features(design, values["relevance"])
        log_weight = _split_density(model, priors, design, parameters)[0]
        log_weight -= _split_density(model, priors, reference._replace(count=count), parameters)[0]
        return Evaluation(values, log_priors, log_joint, log_weight)

    return jax.vmap(evaluate_design)(*rows)


@_jit_model
def _compute_slopes(model: Model, priors: Priors, reference: LatentDesign, position: Array) -> tuple[Array, Array]:
    parameters = _unravel_position(model, priors, reference, position)

    def compute_density(tile_presence: Array, region_presence: Array) -> Array:
        tiles = reference.tiles._replace(present=tile_presence)
        regions = reference.regions._replace(present=region_presence)
        return _split_density(model, priors, reference._replace(tiles=tiles, regions=regions), parameters)[0]

    return jax.grad(compute_density, (0, 1))(reference.tiles.present, reference.regions.present)
