"""Posterior draws: NUTS over the continuous parameters, and then one exact design for each of its draws."""

from typing import NamedTuple

import jax
import numpy as np
import scipy
import xarray as xr
from jaxtyping import Float, Int

from bias_bayes.errors import InputError
from bias_bayes.inference.density import Model, region_model
from bias_bayes.inference.diagnostics import Diagnostics
from bias_bayes.inference.inside import LOG_ZERO
from bias_bayes.inference.lattice import RING_COUNT, Lattice, get_areas
from bias_bayes.inference.sums import DesignSums
from bias_bayes.inference.target import BLOCK_DRAWS, Evaluation, Positions, Target
from bias_bayes.maths.logspace import log_mean_exp

LABELS = ("labels", "tile_labels")
QUICK_DRAWS = 50
MAX_DRAWS = 2000  # in each chain
GOAL_R_HAT = 1.01
GOAL_ESS = 400
PROPOSAL_COUNT = 2000  # for the marginal likelihood


class Chains(NamedTuple):
    """Draws, with the leading axes chain and draw. `designs` index `Lattice.candidates`, and are padded with −1."""

    positions: np.ndarray
    designs: np.ndarray
    statistics: dict[str, np.ndarray]
    evaluation: Evaluation


def create_target(model: Model, sums: DesignSums, count: int | None) -> Target:
    """Return the target of `model`. A user's model is linearized about the shipped model's mean design."""
    target = Target(region_model, sums, count)
    if model is region_model:
        return target
    return target.linearize(model, sample_chains(target, 1, QUICK_DRAWS, np.random.default_rng(0)).designs[0])


def sample_chains(target: Target, chain_count: int, draw_count: int | None, generator: np.random.Generator) -> Chains:
    """Return `draw_count` draws of each chain, or with None as many blocks as R-hat and the ESS need."""
    start = target.median_position
    positions = start + generator.uniform(-1, 1, (chain_count, len(start))) * (chain_count > 1)
    if not (target.compute_conditional(positions).log_densities.max(axis=1) > LOG_ZERO / 2).all():
        raise InputError("the model's density is not finite where the chains start; check its priors and factors")
    blocks: list[Chains] = []
    while True:
        block_size = min((draw_count or MAX_DRAWS) - BLOCK_DRAWS * len(blocks), BLOCK_DRAWS)
        chain_blocks = [_sample_block(target, position, block_size, generator) for position in positions]
        blocks.append(jax.tree.map(lambda *arrays: np.stack(arrays), *chain_blocks))
        positions = blocks[-1].positions[:, -1]
        chains: Chains = jax.tree.map(lambda *arrays: np.concatenate(arrays, axis=1), *blocks)
        if chains.positions.shape[1] == (draw_count or MAX_DRAWS):
            return chains
        if draw_count is None:
            summaries = _summarize_designs(target.sums.lattice, chains)
            if chain_count == 1 or Diagnostics.of(summaries, chains.statistics["diverging"]).meets(
                GOAL_R_HAT, GOAL_ESS
            ):
                return chains


def build_groups(lattice: Lattice, chains: Chains) -> dict[str, xr.Dataset]:
    """Return ArviZ's groups `posterior`, `sample_stats` and `log_prior`, and `partition`."""
    posterior = _summarize_designs(lattice, chains)
    coordinates = posterior.coords.copy()
    for name, values in chains.evaluation.values.items():
        extra_axes = ["ring"] if name == "relevance" else [f"{name}_dim_{axis}" for axis in range(values.ndim - 2)]
        posterior[name] = ("chain", "draw", *extra_axes), values
    labels = get_labels(lattice, np.concatenate(chains.designs)).reshape(len(LABELS), *chains.designs.shape[:2], -1)
    partition = {name: (("chain", "draw", "site"), values) for name, values in zip(LABELS, labels, strict=True)}

    def build_scalars(arrays: dict[str, np.ndarray]) -> xr.Dataset:
        return xr.Dataset({name: (("chain", "draw"), values) for name, values in arrays.items()}, coordinates)

    return {
        "posterior": posterior.assign_coords(ring=np.arange(RING_COUNT)),
        "sample_stats": build_scalars(chains.statistics | {"lp": chains.evaluation.log_joint}),
        "log_prior": build_scalars(chains.evaluation.log_priors),
        "partition": xr.Dataset(partition, coordinates),
    }


def get_labels(lattice: Lattice, designs: Int[np.ndarray, "draws capacity"]) -> Int[np.ndarray, "2 draws sites"]:
    """Return `LABELS`: each site's region, counted from 1 with 0 for none, and the region whose tile holds it."""
    labels = np.zeros((len(LABELS), len(designs), *lattice.shape), np.int16)
    draws, views = np.nonzero(designs >= 0)
    candidates, indices = lattice.candidates, designs[draws, views]
    for grids, rectangles in zip(
        labels, (candidates.regions[indices], lattice.tiles[candidates.tile_indices[indices]]), strict=True
    ):
        for draw, view, top, left, bottom, right in np.column_stack([draws, views, rectangles]).tolist():
            grids[draw, top:bottom, left:right] = view + 1
    return labels.reshape(*labels.shape[:2], -1)


def estimate_log_marginal_likelihood(target: Target, generator: np.random.Generator) -> tuple[float, float]:
    """Return the estimate in nats and its standard error, by importance sampling from a Student-t fitted to a chain."""
    positions = target.run_nuts(int(generator.integers(2**31)), target.median_position)[0].astype(float)
    proposal = scipy.stats.multivariate_t(positions.mean(axis=0), np.atleast_2d(np.cov(positions.T)), df=5)
    positions = proposal.rvs(PROPOSAL_COUNT, generator).reshape(PROPOSAL_COUNT, -1)
    log_densities = scipy.special.logsumexp(target.compute_conditional(positions).log_densities.astype(float), axis=1)
    is_possible = log_densities > LOG_ZERO / 2
    log_weights = np.where(is_possible, log_densities + target.log_normalizer - proposal.logpdf(positions), -np.inf)
    if target.reference is not None:
        log_weights[is_possible] += _sample_designs(target, positions[is_possible], generator)[2]
    estimate = float(log_mean_exp(log_weights, axis=0))
    return estimate, float(np.exp(log_weights - estimate).std(ddof=1) / np.sqrt(PROPOSAL_COUNT))


def _sample_block(target: Target, start: np.ndarray, draw_count: int, generator: np.random.Generator) -> Chains:
    """Return one chain's draws, evenly thinned from `BLOCK_DRAWS` and resampled by any importance weights."""
    positions, statistics = target.run_nuts(int(generator.integers(2**31)), start)
    indices = np.arange(draw_count) * BLOCK_DRAWS // draw_count
    positions, statistics = jax.tree.map(lambda array: array[indices], (positions, statistics))
    designs, evaluation, log_weights = _sample_designs(target, positions, generator)
    block = Chains(positions, designs, statistics, evaluation)
    if target.reference is None:
        return block
    # Systematic resampling keeps the order, so repeated draws lower the effective sample size.
    quantiles = (np.arange(draw_count) + generator.random()) / draw_count
    indices = scipy.special.softmax(log_weights).cumsum()[:-1].searchsorted(quantiles)
    return jax.tree.map(lambda array: array[indices], block)


def _sample_designs(
    target: Target, positions: Positions, generator: np.random.Generator
) -> tuple[Int[np.ndarray, "draws capacity"], Evaluation, Float[np.ndarray, " draws"]]:
    """Return a design for each position, the model's values there, and the log importance weights."""
    log_densities, relevances, size_scales = target.compute_conditional(positions)
    counts = 1 + (log_densities + generator.gumbel(size=log_densities.shape)).argmax(axis=1)
    designs = target.sums.sample_designs(counts, relevances.astype(float), size_scales.astype(float), generator)
    evaluation = target.evaluate(positions, designs)
    log_weights = np.nan_to_num(evaluation.log_weights.astype(float), nan=LOG_ZERO, neginf=LOG_ZERO)
    if target.sums.offsets is not None:
        log_weights += target.reference_offset - np.where(designs >= 0, target.sums.offsets[designs], 0).sum(axis=1)
    return designs, evaluation, log_weights


def get_region_sizes(
    lattice: Lattice, designs: Int[np.ndarray, "*draws capacity"]
) -> Float[np.ndarray, "*draws capacity"]:
    """Return each region's side as a fraction of the frame's size, and NaN for the padding."""
    return np.where(designs >= 0, np.sqrt(get_areas(lattice.candidates.regions[designs]) / lattice.site_count), np.nan)


def _summarize_designs(lattice: Lattice, chains: Chains) -> xr.Dataset:
    sizes = get_region_sizes(lattice, chains.designs)
    variables = {
        "count": (chains.designs >= 0).sum(axis=2),
        "region_size": np.nanmean(sizes, axis=2).round(9),
        "background_share": (1 - np.nansum(sizes**2, axis=2)).round(9),
        "log_evidence": chains.evaluation.values["log_evidence"],
    }
    coordinates = {"chain": np.arange(sizes.shape[0]), "draw": np.arange(sizes.shape[1])}
    return xr.Dataset({name: (("chain", "draw"), values) for name, values in variables.items()}, coordinates)
