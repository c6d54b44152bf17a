"""The model's data: the examples' whitened channels at each site, and the prior scale of a field's covariance."""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int, Real
from scipy import ndimage

from bias_bayes.errors import InputError
from bias_bayes.inference.lattice import Lattice
from bias_bayes.inference.priors import Priors
from bias_bayes.retina.surround import REACH, whitened
from bias_bayes.sites.observations import Observations

MEASURED_SIDES = (1, 2, 4, 8)  # of the rectangles over which covariances are pooled
MIN_VARIANCE = 1e-6  # keeps a blank image finite, and is far below that of any photograph


class ScaleMatrices(NamedTuple):
    """Ψ, the prior mean of a field's covariance, at each height and width in `MEASURED_SIDES`.

    Attributes:
        matrices: Ψ divided by the mean of its diagonal, unless the user gave it.
        log_variances: The logarithm of that divisor.
    """

    matrices: Float[np.ndarray, "heights widths channels channels"]
    log_variances: Float[np.ndarray, "heights widths"]

    @classmethod
    def from_examples(
        cls,
        maps: Float[np.ndarray, "examples channels rows columns"],
        is_observed: Bool[np.ndarray, "examples rows columns"],
        priors: Priors,
    ) -> Self:
        """Pool the covariance over all rectangles of each shape.

        Variances come from the residuals about the examples' mean. Correlations come from second moments about zero,
        since those of the residuals alone would make the mean of unrelated images appear unusual. Both are shrunk in
        proportion to the few independent rectangles that a large shape has; one example has no residuals at all.
        """
        channel_count = maps.shape[1]
        example_counts = is_observed.sum(axis=0)
        residuals = (maps - maps.sum(axis=0) / np.maximum(example_counts, 1, dtype=np.float32)) * is_observed[:, None]
        residual_dof = np.maximum(example_counts - 1, 0)
        identity = np.eye(channel_count)
        correlations = np.tile(identity, (len(MEASURED_SIDES),) * 2 + (1, 1))
        variances = np.empty(correlations.shape[:3])
        for (row, height), (column, width) in product(enumerate(MEASURED_SIDES), repeat=2):
            down, across = map(_get_window_matrix, (height, width), maps.shape[2:], strict=True)
            sums = np.moveaxis(down @ maps @ across.T, 1, -1).reshape(-1, channel_count)
            moments = sums.T @ sums / max((down @ example_counts @ across.T).sum(), 1) + MIN_VARIANCE * identity
            squares = ((down @ residuals @ across.T) ** 2).sum(axis=(0, 2, 3))
            residual_variances = squares / max((down @ residual_dof @ across.T).sum(), 1) + MIN_VARIANCE
            prior_variances = (1 - priors.agreement_median) * moments.diagonal()
            sample_size = residual_dof.sum() / (height * width)
            variances[row, column] = (sample_size * residual_variances + prior_variances) / (sample_size + 1)
            measured = moments / np.sqrt(np.outer(moments.diagonal(), moments.diagonal()))
            weight = sample_size / (sample_size + channel_count)
            # The first shape is shrunk to the identity, and the others to the first.
            correlations[row, column] = weight * measured + (1 - weight) * correlations[0, 0]
        mean_variances = variances.mean(axis=2)
        if priors.scale_matrix is None:
            stds = np.sqrt(variances / mean_variances[..., None])
            return cls(correlations * stds[..., None] * stds[..., None, :], np.log(mean_variances))
        given = np.array(priors.scale_matrix)
        if given.ndim and len(given) != channel_count:
            raise InputError(
                f"priors: scale_matrix has {len(given)} rows, but the examples have {channel_count} channels"
            )
        matrices = np.broadcast_to(given if given.ndim else given * identity, correlations.shape)
        return cls(matrices, np.log(mean_variances / mean_variances[-1, -1]))

    def get_indices(self, shapes: Real[np.ndarray, "fields 2"]) -> Int[np.ndarray, "2 fields"]:
        """Return the index in `matrices` of the measured shape that is nearest to each height and width."""
        return np.rint(_get_coordinates(shapes)).astype(int)

    def get_variances(self, shapes: Real[np.ndarray, "fields 2"]) -> Float[np.ndarray, " fields"]:
        """Return the factor on `matrices` for each height and width, interpolated between the measured shapes."""
        return np.exp(ndimage.map_coordinates(self.log_variances, _get_coordinates(shapes), order=1, mode="nearest"))

    def get_matrices(self, shapes: Real[np.ndarray, "fields 2"]) -> Float[np.ndarray, "fields channels channels"]:
        """Return Ψ for each height and width."""
        return self.matrices[*self.get_indices(shapes)] * self.get_variances(shapes)[:, None, None]

    def get_design_effects(self, shapes: Real[np.ndarray, "fields 2"]) -> Float[np.ndarray, " fields"]:
        """Return the fraction of a field's evidence that is independent of its neighbours'.

        Correlation between neighbouring sites raises the variance of a large field's statistic above a small one's.
        """
        return np.minimum(self.get_variances(shapes) / np.exp(self.log_variances[-1, -1]), 1)


@dataclass(frozen=True, eq=False)
class Sites:
    """The distinct examples' whitened channels. Channels that no example has are excluded.

    Attributes:
        maps: Each example's channels less its `frame_means`, and 0 where it is not observed.
        is_observed: Whether each site lies inside each example's image.
        frame_means: Each example's mean over its observed sites.
        margin: The number of sites on each side of the frame that lie outside the object's box.
    """

    maps: Float[np.ndarray, "examples channels rows columns"]
    is_observed: Bool[np.ndarray, "examples rows columns"]
    frame_means: Float[np.ndarray, "examples channels"]
    scale_matrices: ScaleMatrices
    margin: int
    priors: Priors

    @classmethod
    def from_observations(cls, observations: Observations, priors: Priors) -> Self:
        """Whiten the distinct examples, and average each over a part's shift."""
        raw_maps = observations.cropped(REACH + 1, fill=np.nan)[observations.distinct]
        is_finite = np.isfinite(raw_maps)
        frame = np.s_[..., REACH + 1 : -REACH - 1, REACH + 1 : -REACH - 1]
        # An example's own mean replaces its missing cells, so that the image's border creates no edge.
        site_counts = np.maximum(is_finite[frame].sum(axis=(2, 3), keepdims=True), 1, dtype=np.float32)
        raw_maps = np.where(is_finite, raw_maps, np.nansum(raw_maps[frame], axis=(2, 3), keepdims=True) / site_counts)
        whitening = observations.whitening(priors.noise_floor(len(raw_maps)))[..., observations.seen]
        maps = np.stack([whitened(example_maps, whitening) for example_maps in raw_maps])
        shift_kernel = [priors.shift**2 / 2, 1 - priors.shift**2, priors.shift**2 / 2]
        maps = ndimage.correlate1d(ndimage.correlate1d(maps, shift_kernel, axis=2), shift_kernel, axis=3)
        return cls.from_maps(maps[..., 1:-1, 1:-1], is_finite[frame].any(axis=1), observations.frame.margin, priors)

    @classmethod
    def from_maps(
        cls,
        maps: Float[np.ndarray, "examples channels rows columns"],
        is_observed: Bool[np.ndarray, "examples rows columns"],
        margin: int,
        priors: Priors,
    ) -> Self:
        """Centre each example's whitened `maps`, and pool their covariances."""
        site_counts = np.maximum(is_observed.sum(axis=(1, 2)), 1, dtype=np.float32)
        frame_means = (maps * is_observed[:, None]).sum(axis=(2, 3)) / site_counts[:, None]
        maps = (maps - frame_means[..., None, None]) * is_observed[:, None]
        return cls(
            maps, is_observed, frame_means, ScaleMatrices.from_examples(maps, is_observed, priors), margin, priors
        )

    def exclude_example(self, index: int) -> Self:
        """Return the other examples, under the same prior."""
        arrays = {
            name: np.delete(getattr(self, name), index, axis=0) for name in ("maps", "is_observed", "frame_means")
        }
        return replace(self, **arrays)

    def __len__(self) -> int:
        return len(self.maps)

    @property
    def lattice(self) -> Lattice:
        """The geometry of the frame's designs."""
        return Lattice.from_shape(self.maps.shape[2:], self.margin)


def _get_window_matrix(side: int, length: int) -> np.ndarray:
    """Return the matrix that sums each run of `side` sites along an axis; a run spans at most about half of it."""
    side = min(side, length // 2 + 1)
    steps = np.arange(length) - np.arange(length - side + 1)[:, None]
    return ((steps >= 0) & (steps < side)).astype(np.float32)


def _get_coordinates(shapes: np.ndarray) -> np.ndarray:
    return np.log2(np.clip(shapes, 1, MEASURED_SIDES[-1]).T, dtype=float)
