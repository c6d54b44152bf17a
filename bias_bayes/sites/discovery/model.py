"""The object as the background tilted towards a template, and each image's pose and evidence under the others'.

    p(window x | object) = p(x | background) exp(t · x) / Z(t)

The template t is the conjugate posterior mean of the other images' windows, times `SHARPNESS`. Z is measured and not
taken from a Gaussian, since arcs and corners are far more common in photographs than a Gaussian allows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy.special import expit, logit

from bias_bayes.maths.logspace import log_mean_exp
from bias_bayes.retina import Pose
from bias_bayes.sites.discovery.placement import Placement, coordinates
from bias_bayes.sites.discovery.pyramid import Level, Pyramid
from bias_bayes.sites.discovery.whitening import Shape, normalized, without_lines

SHARPNESS = 300.0  # about the number of independent features in a window
KAPPA = 3.0  # the template's prior, in images
NEAR_SHIFT = 0.2  # of the object's size; windows this close to a pose, and within
NEAR_SCALE = 0.35  # this much in log size, are that pose
SCENE_GROUPS = 6  # of background scenes. Z is their geometric mean, which no one window decides.
PRESENCE_PRIOR = 0.9  # the prior chance that an image shows the object
ABSENT_MEAN, ABSENT_SD = -1.5, 2.0  # of the evidence in an image that doesn't, in nats
PRESENT_SD = 0.3  # the further deviation among images that do, as a share of their evidence


@dataclass(frozen=True, eq=False)
class Candidate:
    """A window's shape and its pose in each image, with each image's chance of showing the object.

    `evidence` is each image's log Bayes factor against the background given the others, where it has been measured.
    """

    shape: Shape
    poses: tuple[Pose, ...]
    presence: np.ndarray
    evidence: np.ndarray

    @classmethod
    def of(cls, shape: Shape, poses: Sequence[Pose]) -> Self:
        """With every image taken to show the object, and no evidence measured yet."""
        return cls(shape, tuple(poses), np.ones(len(poses)), np.zeros(len(poses)))

    @property
    def boxes(self) -> np.ndarray:
        """(images, 4): each window's x0, y0, x1, y1 in pixels."""
        half = np.array(self.shape[::-1]) / np.sqrt(np.prod(self.shape)) / 2
        return np.array([pose.box(half * pose.size) for pose in self.poses])


class Match(NamedTuple):
    """The best pose in an image, the log of Z times the image's Bayes factor, and the posterior mass near that pose."""

    pose: Pose
    log_total: float
    mass: float


class ObjectModel(NamedTuple):
    """What the object looks like, and where in a picture it tends to lie."""

    template: Float[np.ndarray, "rows columns channels"]
    placement: Placement

    def locate(self, pyramid: Pyramid) -> Match | None:
        """None if the picture has no room for the window."""
        shape = self.template.shape[0], self.template.shape[1]
        levels = pyramid.fitting(shape)
        if not levels:
            return None
        scores = [
            level.responses(self.template) + self.placement.log_prior(pyramid, level, shape, len(levels))
            for level in levels
        ]
        best = int(np.argmax([score.max() for score in scores]))
        pose = pyramid.pose(levels[best], shape, *np.unravel_index(scores[best].argmax(), scores[best].shape))
        peak = scores[best].max()
        chances = [np.exp(score - peak) for score in scores]
        total = sum(chance.sum() for chance in chances)
        near = sum(
            chance[_near(pyramid, level, shape, pose)].sum() for chance, level in zip(chances, levels, strict=True)
        )
        return Match(pose, float(peak + np.log(total)), float(near / total))


class AlignedWindows:
    """The images' windows under a candidate, from which the model of all, or of all but one, is learned."""

    def __init__(self, pyramids: Sequence[Pyramid], candidate: Candidate) -> None:
        self.pyramids, self.candidate, self.poses = pyramids, candidate, list(candidate.poses)
        self.windows = np.array([self._window(image) for image in range(len(pyramids))])
        self.places = np.array([coordinates(*pair) for pair in zip(pyramids, self.poses, strict=True)])

    def _window(self, image: int) -> np.ndarray:
        return without_lines(normalized(self.pyramids[image].cut(self.poses[image], self.candidate.shape)[0]))

    def move(self, image: int, pose: Pose) -> None:
        """Give one image a new pose."""
        self.poses[image] = pose
        self.windows[image], self.places[image] = self._window(image), coordinates(self.pyramids[image], pose)

    def model(self, without: int | None = None) -> ObjectModel:
        """The model learned from all images, or from all but the one numbered `without`."""
        weights = self.candidate.presence * (np.arange(len(self.poses)) != without)
        total = np.tensordot(weights, self.windows, 1)
        mirrored = np.array([pose.mirrored for pose in self.poses])
        return ObjectModel(template_of(total, weights.sum()), Placement.of(self.places, mirrored, weights))


def template_of(total: np.ndarray, count: float) -> np.ndarray:
    """From the sum of `count` normalized windows."""
    return np.asarray(SHARPNESS * total / (KAPPA + count), np.float32)


def rematched(pyramids: Sequence[Pyramid], candidate: Candidate, scenes: Sequence[Pyramid] = ()) -> Candidate:
    """Each image in turn moved to its best pose under the others. With `scenes`, evidence and presence are renewed."""
    aligned, totals = AlignedWindows(pyramids, candidate), np.full(len(pyramids), -np.inf)
    for image, pyramid in enumerate(pyramids):
        if match := aligned.model(without=image).locate(pyramid):
            aligned.move(image, match.pose)
            totals[image] = match.log_total
    candidate = replace(candidate, poses=tuple(aligned.poses))
    if not scenes:
        return candidate
    evidence = np.maximum(totals - log_normalizer(aligned, scenes), ABSENT_MEAN - 3 * ABSENT_SD)
    return replace(candidate, evidence=evidence, presence=presence(evidence, float(np.median(evidence))))


def log_normalizer(aligned: AlignedWindows, scenes: Sequence[Pyramid]) -> float:
    """log Z, on the scenes or on the rest of the images, whichever is more: a patch of sea is no object at sea."""
    shape, own = aligned.candidate.shape, []
    for image, (pyramid, pose) in enumerate(zip(aligned.pyramids[:SCENE_GROUPS], aligned.poses, strict=False)):
        template = aligned.model(without=image).template
        levels = pyramid.fitting(shape, any_size=True)[::2]
        own.append([level.responses(template)[~_near(pyramid, level, shape, pose)] for level in levels])
    template = aligned.model(without=int(aligned.candidate.presence.argmax())).template
    groups = [
        [level.responses(template).ravel() for scene in group for level in scene.fitting(shape, any_size=True)]
        for group in (scenes[start::SCENE_GROUPS] for start in range(SCENE_GROUPS))
    ]
    elsewhere, background = (
        [float(log_mean_exp(np.concatenate(arrays), axis=0)) for arrays in parts if any(map(len, arrays))] or [0.0]
        for parts in (own, groups)
    )
    return float(max(np.median(elsewhere), np.mean(background)))


def presence(evidence: np.ndarray, typical: float) -> np.ndarray:
    """Each image's chance of showing the object, where those that do have about the `typical` evidence."""
    gap = max(typical - ABSENT_MEAN, 0)
    spread = np.hypot(ABSENT_SD, PRESENT_SD * gap)
    # Beyond the two means the narrower Gaussian would lose again, so more evidence could count against an image.
    above = np.clip(evidence - ABSENT_MEAN, -(ABSENT_SD**2) * gap / max(spread**2 - ABSENT_SD**2, 1e-9), None)
    log_ratio = ((above / ABSENT_SD) ** 2 - ((above - gap) / spread) ** 2) / 2 + np.log(ABSENT_SD / spread)
    return expit(logit(PRESENCE_PRIOR) + log_ratio)


def _near(pyramid: Pyramid, level: Level, shape: Shape, pose: Pose) -> np.ndarray:
    y, x = level.centres(shape)
    rows = abs(pyramid.middle[1] + y - pose.y) < NEAR_SHIFT * pose.size
    columns = abs(pyramid.middle[0] + np.array([x, -x]) - pose.x) < NEAR_SHIFT * pose.size
    return rows[:, None] & columns[:, None] & (abs(np.log(level.size(shape) / pose.size)) < NEAR_SCALE)
