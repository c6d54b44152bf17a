"""Maps of a mirrored, stretched or turned object, from the maps of the upright one and without its pixels."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from bias_bayes.retina.frame import Pose
from bias_bayes.retina.layout import Retina


def warps(turns: int, *, both_ways: bool, stretches: Sequence[float] = (1.0,)) -> list[Pose]:
    """Poses of size 1 at the origin: at evenly spaced turns, facings and stretches. The unmirrored come first."""
    return [
        Pose(0, 0, 1, mirrored, stretch, 360 * step / turns)
        for mirrored in (False, True)[: 1 + both_ways]
        for step in range(turns)
        for stretch in stretches
    ]


def source_channels(retina: Retina, warp: Pose) -> Int[np.ndarray, " channels"]:
    """For each channel of the warped object, the channel of the upright one that has its values."""
    bank, detectors = retina.bank, np.arange(retina.shape[1])
    if warp.mirrored and bank.mirrored_detectors is not None:
        detectors = bank.mirrored_detectors
    if warp.turn and bank.turned_detectors is not None:
        detectors = detectors[bank.turned_detectors[round(warp.turn / 360 * len(bank.turned_detectors))]]
    return np.add.outer(np.arange(len(retina.sizes)) * len(detectors), detectors).ravel()


def resampled(
    planes: Float[np.ndarray, "*leading rows columns"],
    warp: Pose,
    shape: Sequence[int],
    shift: np.ndarray | float = 0.0,
) -> Float[np.ndarray, "*leading height width"]:
    """Bilinearly, about their middle and with zeros beyond them. The channels stay in their order.

    `shift` is the x, y in `planes`, from their middle, that the result's middle shows.
    """
    sides = np.array(planes.shape[:-3:-1])
    targets = np.indices(shape)[::-1].reshape(2, -1).T - (np.array(shape[::-1]) - 1) / 2
    sources = np.clip(warp.to_frame(targets) + shift + (sides + 1) / 2, 0, sides + 1)
    first = np.minimum(sources.astype(int), sides)
    cells = np.pad(np.moveaxis(planes.reshape(-1, *planes.shape[-2:]), 0, -1), [(1, 1), (1, 1), (0, 0)])
    result = np.zeros((len(targets), cells.shape[-1]), np.float32)
    for corner in (first + step for step in np.ndindex(2, 2)):
        result += (1 - np.abs(sources - corner)).prod(axis=1, dtype=np.float32)[:, None] * cells[*corner.T[::-1]]
    return result.T.reshape(*planes.shape[:-2], *shape)
