"""How far the object reaches: the rectangle of cells in which the aligned images agree."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from bias_bayes.maths.rectangles import rectangle_sums, summed_area
from bias_bayes.sites.discovery.model import Candidate
from bias_bayes.sites.discovery.pyramid import Pyramid
from bias_bayes.sites.discovery.whitening import Shape

FINE_SIDE = 12  # the root of a window's area, in cells
MAX_GROWTH = 10  # cells around the window that it may grow into at one step
AGREEMENT_SHARE = 0.25  # of the window's mean agreement, above which a cell is more likely the object's than not,
MIN_AGREEMENT = 0.015  # and the least such agreement,
AGREEMENT_NOISE = 0.035  # with this much more for one pair of images
CONTRAST_WEIGHT = 0.1  # the weight of a cell's contrast above its surroundings', beside its agreement
RESHAPE_COST = 1.0  # the cost of the squared change in a side's logarithm
WIDEN_FROM, WIDEN_POWER = 1.5, 0.3  # beyond this aspect, a box's shorter side grows by this power of the excess
MAX_BOX_ASPECT = 4  # the most that one side may be of the other


def shape_of(height: float, width: float) -> Shape:
    """The window with these proportions."""
    root = np.sqrt(np.clip(height / width, 1 / MAX_BOX_ASPECT**2, MAX_BOX_ASPECT**2))
    return round(FINE_SIDE * root), round(FINE_SIDE / root)


def half_sides(shape: Shape) -> Float[np.ndarray, "2"]:
    """Half the width and height of the object's box, in sizes of its window.

    A long object varies most across its length, so that agreement understates its shorter side.
    """
    sides = np.array(shape[::-1]) / np.sqrt(np.prod(shape))
    return sides / 2 * np.maximum(sides.max() / sides / WIDEN_FROM, 1) ** WIDEN_POWER


def agreement(
    cells: Float[np.ndarray, "images rows columns c"], weights: np.ndarray
) -> Float[np.ndarray, "rows columns"]:
    """The mean product of two images' features in each cell, over all weighted pairs."""
    weighted = cells * weights.astype(np.float32)[:, None, None, None]
    products = np.mean(weighted.sum(axis=0) ** 2 - (weighted**2).sum(axis=0), axis=-1)
    return products / max(weights.sum() ** 2 - (weights**2).sum(), 1e-6)


def best_rectangle(gains: Float[np.ndarray, "rows columns"], bonus: np.ndarray) -> tuple[int, int, int, int]:
    """Top, left, height and width of the rectangle with the highest sum of `gains`, plus `bonus[height, width]`."""
    (tops, bottoms), (lefts, rights) = (np.triu_indices(side + 1, 1) for side in gains.shape)
    totals = rectangle_sums(summed_area(gains), tops[:, None], lefts, bottoms[:, None], rights)
    totals += bonus[bottoms - tops][:, rights - lefts]
    down, across = divmod(int(totals.argmax()), totals.shape[1])
    return tops[down], lefts[across], bottoms[down] - tops[down], rights[across] - lefts[across]


def reframed(pyramids: Sequence[Pyramid], candidate: Candidate) -> Candidate:
    """The candidate with its window moved and stretched, in all images alike, over the cells that they share.

    A cell counts by its contrast, since blank surroundings agree too.
    """
    posed, shape = list(zip(pyramids, candidate.poses, strict=True)), candidate.shape
    cuts = [pyramid.cut(pose, shape, MAX_GROWTH) for pyramid, pose in posed]
    cells, contrast = map(np.array, zip(*cuts, strict=True))
    shared = agreement(cells * contrast[..., None], candidate.presence)
    images, side = candidate.presence.sum(), np.sqrt(np.prod(candidate.shape))
    noise = AGREEMENT_NOISE / np.sqrt(max(images * (images - 1) / 2, 1))
    core = shared[MAX_GROWTH:-MAX_GROWTH, MAX_GROWTH:-MAX_GROWTH].mean()
    threshold = max(MIN_AGREEMENT + noise, AGREEMENT_SHARE * core)
    inside = cells.any(axis=-1)
    mean_contrast = contrast.sum(axis=(1, 2)) / np.maximum(inside.sum(axis=(1, 2)), 1)
    salience = np.average((contrast - mean_contrast[:, None, None]) * inside, 0, candidate.presence)
    shared = shared + CONTRAST_WEIGHT * salience

    heights, widths = np.ix_(*(np.arange(1 + length) for length in shared.shape))
    bounds = np.array([np.divide(pyramid.sizes, pose.size) for pyramid, pose in posed])
    low, high = sorted((np.quantile(bounds[:, 0], 0.8), np.quantile(bounds[:, 1], 0.2)))
    growth = np.sqrt(np.maximum(heights * widths, 1)) / side
    excess = abs(np.log(growth / np.clip(growth, low, high)))
    shorter, longer = np.minimum(heights, widths), np.maximum(heights, widths)
    allowed = (shorter >= 3) & (longer <= MAX_BOX_ASPECT * shorter)
    change = np.log(np.maximum(heights, 1) / shape[0]) ** 2 + np.log(np.maximum(widths, 1) / shape[1]) ** 2
    top, left, height, width = best_rectangle(
        shared - threshold, np.where(allowed, -1e3 * excess - RESHAPE_COST * change, -np.inf)
    )
    shift = (np.array([left + width / 2, top + height / 2]) - np.array(shared.shape[::-1]) / 2) / side
    poses = tuple(pose.moved(shift, growth[height, width]) for pose in candidate.poses)
    return replace(candidate, shape=shape_of(height, width), poses=poses)
