"""From a design to its views: the filters that the fields' Normal-inverse-Wishart posterior gives."""

from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Float

from bias_bayes.inference.sites import Sites
from bias_bayes.inference.texture import Texture
from bias_bayes.retina import surround
from bias_bayes.retina.background import LAGS
from bias_bayes.retina.frame import SCALE_JITTER, SHIFT_JITTER
from bias_bayes.sites.observations import Observations
from bias_bayes.views.designs import Design
from bias_bayes.views.file import MAX_STRETCH, View, Views
from bias_bayes.views.filters import crop_filter
from bias_bayes.views.retinas import Retinas
from bias_bayes.views.sizes import SizeRanges, stretch_spread

# The nats of a hypothesis's prior that the examples' response is worth. Tuned detectors overstate their ratio, since
# they were chosen to. This is about what separates a new example from an average box in OWL-ViT's own logit.
VIEWS_WORTH = 8.0


class SiteFilter(NamedTuple):
    """A filter on the whitened sites, scaled so that it is a log likelihood ratio for a new object.

    Attributes:
        reliability: The fraction of the examples' own response that a new object is expected to give.
        response: The examples' own mean response.
    """

    weights: Float[np.ndarray, "channels rows columns"]
    reliability: float
    response: float


def compute_site_filter(
    design: Design, sites: Sites, observations: Observations, relevance: Float[np.ndarray, " rings"]
) -> SiteFilter:
    """Give each field the weights (I + γ Σ)⁻¹ θ from its posterior means, rescaled for Σ's average variance.

    Smaller fields vary less between examples, so each is also divided by its relative standard deviation.
    The mean over the frame is one more field. The filter is linear in the examples, so its response to one that it has
    not seen follows from leaving each out, and that sets its overall scale.
    """
    retinas, priors = Retinas.from_design(design, sites, observations.distinct), sites.priors
    fields, example_count, channel_count = retinas.fields, len(sites), sites.maps.shape[1]
    posterior = fields.compute_posterior(relevance[retinas.rings], retinas.dof)
    covariances = posterior.scale / (np.asarray(posterior.dof) - channel_count - 1)[:, None, None]
    metrics = np.eye(channel_count) + priors.covariance_weight * covariances
    design_effects = sites.scale_matrices.get_design_effects(fields.shapes)
    scales = np.sqrt(design_effects / design_effects.mean())
    metrics *= (scales * channel_count / np.linalg.trace(metrics))[:, None, None]
    weighted = fields.statistics * fields.weights[..., None]
    # Summed over the examples, these are the metrics' inverses times the posterior means.
    contributions = np.linalg.solve(metrics, weighted.mT).mT / np.asarray(posterior.kappa)[:, None, None]
    frame_statistics = sites.frame_means * np.sqrt(sites.lattice.site_count)
    frame_contributions = frame_statistics / (example_count + 1 / relevance[-1])
    contributions = np.concatenate([contributions, frame_contributions[None]])
    weighted = np.concatenate([weighted, frame_statistics[None]])
    masks = np.concatenate([retinas.masks, np.ones_like(retinas.masks[:1])])
    direction = np.tensordot(contributions.sum(axis=1), masks / np.sqrt(masks.sum(axis=(1, 2), keepdims=True)), (0, 0))

    total_response = np.vdot(contributions.sum(axis=1), weighted.sum(axis=1))
    own_response = max(np.vdot(contributions, weighted), 1e-30)
    # The prior agreement counts as one example, and each example after the first adds the measured one.
    prior_agreement = priors.tuned_agreement if observations.retina.bank.is_tuned else priors.agreement_median
    agreement = (max(total_response / own_response - 1, 0) + prior_agreement) / example_count
    reliability = example_count * agreement / (1 + (example_count - 1) * agreement)
    gain = reliability * total_response / example_count / max(np.vdot(direction, direction), 1e-30)
    return SiteFilter(gain * direction, float(reliability), float(gain * total_response / example_count))


def predictive_views(
    observations: Observations, sites: Sites, design: Design, relevance: Float[np.ndarray, " rings"]
) -> Views:
    """Return the views of `design`, without thresholds. Each view's filter is the site filter on its tile."""
    retina, frame, priors = observations.retina, observations.frame, sites.priors
    filters = [compute_site_filter(part, sites, observations, relevance) for part in design.alternatives or [design]]
    site_weights, reliability, response = (np.mean(values, axis=0) for values in zip(*filters, strict=True))
    floor = priors.noise_floor(len(sites))
    by_pattern = np.tensordot(observations.whitening(floor)[..., observations.seen], site_weights.astype(np.float32), 1)
    tiles = (design.get_owners(frame.shape) == np.arange(len(design))[:, None]).reshape(-1, *frame.shape)
    separations = np.tensordot(tiles, (site_weights**2).sum(axis=0), 2)

    pooling = design.members / design.members.sum(axis=1, keepdims=True)
    mean_fixations = np.tensordot(pooling, _compute_mean_fixations(observations, surround.spread(by_pattern), floor), 1)
    fixation_weights, fixation_separations = _fit_single_fixations(observations, mean_fixations, floor)
    radii = np.linalg.norm(pooling @ frame.locations, axis=1) / frame.pitch
    spreads = np.sqrt((SHIFT_JITTER**2 + (SCALE_JITTER * radii) ** 2 / 2) / 3 + priors.shift**2)

    texture = Texture.of(observations, observations.distinct, priors)
    outlines = retina.bank.outlines
    # Of such detectors, the covariance would count the same likeness of single cells again, and squared.
    # Otherwise it shrinks less than the fields do, since it pools all sites of each example.
    texture_factor = 0 if outlines or retina.bank.has_tuned_planes else np.sqrt(reliability)
    return Views(
        label=observations.label,
        retina=retina,
        frame=frame,
        both_ways=observations.both_ways,
        turned=observations.turned,
        stretch=min(stretch_spread([pose.stretch for pose in observations.poses]), MAX_STRETCH),
        sizes=SizeRanges.of([pose.size for pose in observations.poses], observations.shares),
        smallest=observations.smallest,
        background_mean=observations.background.mean,
        texture=texture.form * texture_factor,
        texture_offset=texture.offset * texture_factor,
        outline=_outline(observations) if outlines else None,
        prior_weight=max(response, 1) / VIEWS_WORTH if retina.bank.has_hypotheses else None,
        views=tuple(
            View(
                sites=frame.cells[design.members[index]].tolist(),
                **crop_filter(by_pattern, tile | design.members[index].reshape(frame.shape), tile, tile & frame.in_box),
                separation=separations[index],
                mean=mean_fixations[index],
                fixation_weights=fixation_weights[index],
                fixation_separation=fixation_separations[index],
                spread=spreads[index],
            )
            for index, tile in enumerate(tiles)
        ),
    )


def _compute_mean_fixations(
    observations: Observations, weights: Float[np.ndarray, "channels height width"], floor: float
) -> Float[np.ndarray, "sites fields detectors"]:
    """Return the fixations of the mean object that the filter `weights` implies: (C + floor) × `weights`."""
    retina, background = observations.retina, observations.reference
    grid = tuple(max(side + LAGS + retina.reach, 2 * LAGS) for side in weights.shape[1:])
    waves = np.moveaxis(scipy.fft.rfft2(weights, grid), 0, -1)
    waves = np.matvec(background.spectrum(grid, np.full(2, LAGS)), waves) + floor * background.variance * waves
    maps = np.roll(scipy.fft.irfft2(waves, grid, axes=(0, 1)), retina.reach, axis=(0, 1))
    by_size = np.moveaxis(maps.reshape(*grid, len(retina.sizes), -1), 2, 0)
    return retina.read(by_size, observations.frame.cells + surround.REACH + retina.reach)


def _fit_single_fixations(
    observations: Observations, means: Float[np.ndarray, "views fields detectors"], floor: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each view's weights for one fixation taken alone, and its separation: Fisher's discriminant, as a log ratio."""
    covariance, flat = observations.reference.fixation_covariance(observations.retina), means.reshape(len(means), -1)
    noise = floor * observations.background.variance * np.eye(len(covariance))
    directions = scipy.linalg.solve(covariance + noise, flat.T, assume_a="pos").T
    variances = np.maximum((directions @ covariance * directions).sum(axis=1), 1e-12)
    gains = (directions * flat).sum(axis=1) / variances
    return (gains[:, None] * directions).reshape(means.shape), gains**2 * variances


def _outline(observations: Observations) -> Float[np.ndarray, " detectors"]:
    """Fisher's discriminant of the box's cells against, in equal parts, the background's and those just outside."""
    frame = observations.frame
    maps, inside = observations.cropped(2 - frame.margin, fill=np.nan), np.ones(frame.box_shape, bool)

    def mean(where: np.ndarray) -> np.ndarray:
        cells = maps[:, : observations.retina.shape[1], where]
        return np.nansum(cells, axis=(0, 2)) / np.maximum(np.isfinite(cells).sum(axis=(0, 2)), 1)

    own, around = mean(np.pad(inside, 2)), mean(np.pad(np.pad(~inside, 1), 1, constant_values=True))
    covariance = observations.background.site_covariance()[: len(own), : len(own)]
    return np.linalg.solve(covariance + covariance.diagonal().mean() * np.eye(len(covariance)), own - around / 2)
