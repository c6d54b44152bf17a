"""Whether the examples lie at different turns in the plane, and at which."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import ndimage

from bias_bayes.retina import Pose, Retina
from bias_bayes.retina.warping import resampled, source_channels, warps

# How many independent numbers a window holds. The correlations of turned objects vary as 100 to 600 would.
INDEPENDENT = 300
BLUR = 0.9  # cells: about what the fixations' jitter and a part's shift come to
ASPECT_SPREAD = 0.3  # the standard deviation of a box's log aspect, given its turn
# Nats. Stretched to one shape, any boxes share their edges: that gave turned cards and defects up to 17.
STRETCHING_COST = 30
MOST_COMPARED = 12  # examples that are compared in pairs; the others are compared with the mean of those

Windows = Float[np.ndarray, "examples channels side side"]


class Turning(NamedTuple):
    """Each example's facing and turn as a pose at the origin, and the upright box's ratio of width to height."""

    warps: list[Pose]
    aspect: float


def infer_turns(
    windows: Windows, stretched: Windows, aspects: np.ndarray, retina: Retina, *, certain: bool = False
) -> Turning | None:
    """The turns at which the examples agree best; or None if it is more probable that all are upright.

    The two models are compared by their evidence at their best poses, with a uniform prior on each one's own. In both
    an example may face either way. Boxes of very different shapes suggest turns, but may hold an upright object that
    stretches, so the upright model is also tried that way.

    Args:
        windows: The whitened maps around each box.
        stretched: The same with each box stretched to their mean shape.
        aspects: Each box's ratio of width to height.
        retina: Its bank must have `turned_detectors`.
        certain: Leave the upright model out.
    """
    options, logs = _options(retina), np.log(aspects)
    turns, compared = len(options) // 2, np.arange(len(windows))[:: -(-len(windows) // MOST_COMPARED)]
    vectors = _upright_vectors(windows[compared], retina)
    correlations, upright = _correlations(vectors), np.array([0, turns])
    cosines = np.cos(np.radians([2 * option.turn for option in options]))
    implied = np.outer(logs[compared], cosines)
    evidence, chosen = _mode(correlations, implied, np.arange(2 * turns))
    if not certain:
        if evidence <= _mode(correlations, implied, upright)[0]:
            return None
        correlations = _correlations(_upright_vectors(stretched[compared], retina))
        if evidence <= _mode(correlations, implied, upright)[0] - STRETCHING_COST:
            return None
    found = dict(zip(compared.tolist(), chosen, strict=True))
    template = vectors[np.arange(len(compared)), chosen].sum(axis=0)
    for row in set(range(len(windows))) - set(found):
        found[row] = (_upright_vectors(windows[row, None], retina)[0] @ template).argmax()
    poses = _squared_up([options[found[row]] for row in range(len(windows))], options)
    weights = np.cos(np.radians([2 * pose.turn for pose in poses]))
    return Turning(poses, float(np.exp(logs @ weights / (weights @ weights))))


def turns_like(template: Float[np.ndarray, "channels rows columns"], windows: Windows, retina: Retina) -> list[Pose]:
    """The facing and turn at which each window agrees best with an upright object's whitened maps."""
    options = _options(retina)
    vector = _upright_vectors(resampled(template[None], options[0], windows.shape[2:]), retina)[0, 0]
    return [options[(_upright_vectors(window[None], retina)[0] @ vector).argmax()] for window in windows]


def _options(retina: Retina) -> list[Pose]:
    return warps(retina.bank.turns, both_ways=True)


def _upright_vectors(windows: Windows, retina: Retina) -> Float[np.ndarray, "examples options values"]:
    """The disc inside each window with each of `_options` undone, centred by channel and at unit length."""
    side, blurred = windows.shape[-1], ndimage.gaussian_filter(windows, BLUR, axes=(2, 3))
    disc, vectors = np.hypot(*np.indices((side, side)) - (side - 1) / 2) <= side / 2, []
    for option in _options(retina):
        inverse = option if option.mirrored else Pose(0, 0, 1, turn=-option.turn % 360)
        cells = resampled(blurred, inverse, (side, side))[..., disc][:, source_channels(retina, inverse)]
        vectors.append((cells - cells.mean(axis=2, keepdims=True)).reshape(len(windows), -1))
    stacked = np.stack(vectors, axis=1)
    return stacked / (np.linalg.norm(stacked, axis=2, keepdims=True) + 1e-6)


def _correlations(
    vectors: Float[np.ndarray, "examples options values"],
) -> Float[np.ndarray, "examples options examples options"]:
    """Between different examples; 0 within one."""
    correlations = np.tensordot(vectors, vectors, (2, 2))
    correlations[np.arange(len(vectors)), :, np.arange(len(vectors))] = 0
    return correlations


def _mode(
    correlations: Float[np.ndarray, "examples options examples options"],
    aspects: Float[np.ndarray, "examples options"],
    allowed: Int[np.ndarray, " allowed"],
) -> tuple[float, Int[np.ndarray, " examples"]]:
    """The log evidence and the options of the best mode that is reached from any one example as the template.

    Gaussians with the common correlation ρ have the log ratio −[log(1 + (N − 1) ρ) + (N − 1) log(1 − ρ)] / 2 for each
    independent number. `aspects` are the upright log aspects that each box implies under each option.
    """
    rows, others, modes = np.arange(len(aspects)), max(len(aspects) - 1, 1), []
    for start in rows:
        chosen = allowed[correlations[:, allowed, start, 0].argmax(axis=1)]
        for row in np.tile(rows, 3):
            chosen[row] = allowed[correlations[row][:, rows, chosen].sum(axis=1)[allowed].argmax()]
        common = np.clip(correlations[rows[:, None], chosen[:, None], rows, chosen].sum() / len(rows) / others, 0, 0.95)
        layout = -INDEPENDENT / 2 * (np.log1p(others * common) + others * np.log1p(-common))
        shape = -len(rows) * aspects[rows, chosen].var() / (2 * ASPECT_SPREAD**2)
        modes.append((float(layout + shape - others * np.log(len(allowed))), chosen))
    return max(modes, key=lambda mode: mode[0])


def _squared_up(poses: list[Pose], options: list[Pose]) -> list[Pose]:
    """The same relative poses in the frame in which most examples lie square to their picture, and then upright.

    A box at a slant says little on the object's shape.
    """

    def composed(pose: Pose, inner: Pose) -> Pose:
        turn = (pose.turn + (-inner.turn if pose.mirrored else inner.turn)) % 360
        return Pose(0, 0, 1, pose.mirrored != inner.mirrored, turn=turn)

    def merit(placed: list[Pose]) -> tuple[int, ...]:
        flags = [(pose.turn % 90 == 0, not pose.mirrored, pose.turn == 0) for pose in placed]
        return tuple(np.sum(flags, axis=0).tolist())

    return max(([composed(pose, inner) for pose in poses] for inner in options), key=merit)
