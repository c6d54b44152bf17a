"""Each training box's latent shift, scale and facing, at their joint mode."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

MAX_SHIFT = 3  # cells by which a box may move either way
SCALES = np.exp(0.07 * np.arange(-2, 3))
POSES = 2 * len(SCALES) * (2 * MAX_SHIFT + 1) ** 2
SHIFT_SPREAD = 0.7  # the prior's standard deviation, in cells
SCALE_SPREAD = 0.05  # and in log scale
NATS_PER_COVARIANCE = 0.12  # nats per site and unit of covariance with the other images
MIRROR_GAIN = 0.04  # the covariance that turning an image round must gain, and
MIRROR_SHARE = 0.3  # the share of its covariance: a symmetric object gains a little by chance


class Correction(NamedTuple):
    """`shift` is x, y in cells of the rescaled, and perhaps mirrored, object."""

    shift: np.ndarray
    scale: float
    mirrored: bool


def align(
    maps: Float[np.ndarray, "images 2 scales rows columns detectors"], anchors: list[np.ndarray]
) -> list[Correction]:
    """Move each image in turn to where it agrees best with the mean of the others, under a Gaussian prior.

    `maps` are whitened, with zeros for what is missing, and have a border of `MAX_SHIFT` cells around the frame. They
    are taken as drawn and mirrored, at each of `SCALES`. `anchors` are the frames of other images, which stay in place.
    """
    images, others = len(maps), len(maps) + len(anchors) - 1
    shape = maps.shape[3] - 2 * MAX_SHIFT, maps.shape[4] - 2 * MAX_SHIFT
    steps = np.arange(-MAX_SHIFT, MAX_SHIFT + 1) / SHIFT_SPREAD
    log_prior = -((np.log(SCALES) / SCALE_SPREAD)[:, None, None] ** 2 + steps[:, None] ** 2 + steps**2) / 2
    states = np.tile([0, len(SCALES) // 2, MAX_SHIFT, MAX_SHIFT], (images, 1))

    def window(image: int) -> np.ndarray:
        mirrored, scale, top, left = states[image]
        cut = maps[image, mirrored, scale, top : top + shape[0], left : left + shape[1]]
        return cut - cut.mean(axis=(0, 1))

    summed = np.sum([*map(window, range(images)), *(anchor - anchor.mean(axis=(0, 1)) for anchor in anchors)], axis=0)
    for _ in range(3 if others else 0):
        before = states.copy()
        for image in range(images):
            summed = summed - window(image)
            template = summed / others
            products = [
                maps[image, :, :, top : top + shape[0], left : left + shape[1]].reshape(2, len(SCALES), -1)
                @ template.ravel()
                for top in range(2 * MAX_SHIFT + 1)
                for left in range(2 * MAX_SHIFT + 1)
            ]
            covariance = np.stack(products, axis=-1).reshape(2, *log_prior.shape) / template.size
            # One other image is a noisy template: weigh it as a typical category's reliability would.
            trust = NATS_PER_COVARIANCE * np.prod(shape) * 4 * others / (others + 2)
            scores = (covariance + log_prior / trust).reshape(2, -1)
            drawn, turned = scores.max(axis=1)
            mirrored = int(turned - drawn > max(MIRROR_GAIN, MIRROR_SHARE * drawn))
            states[image] = mirrored, *np.unravel_index(scores[mirrored].argmax(), log_prior.shape)
            summed = summed + window(image)
        if (states == before).all():
            break
    return [
        Correction(np.array([left, top]) - MAX_SHIFT, float(SCALES[scale]), bool(turn))
        for turn, scale, top, left in states
    ]
