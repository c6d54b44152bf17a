"""From images without boxes to their boxes: propose, refine by evidence, and choose."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bias_bayes.data import Examples, Picture
from bias_bayes.data.geometry import Sizes, area
from bias_bayes.errors import InputError
from bias_bayes.retina import Background, Pose, Retina
from bias_bayes.retina.canvas import Canvas
from bias_bayes.retina.scenes import scene_zoom, stock_photographs
from bias_bayes.runtime.progress import progress_bar
from bias_bayes.runtime.threads import in_threads
from bias_bayes.sites.discovery import choice, extent, model
from bias_bayes.sites.discovery.boxes import InferredBoxes
from bias_bayes.sites.discovery.model import Candidate
from bias_bayes.sites.discovery.proposals import COARSE_SIDE, proposals
from bias_bayes.sites.discovery.pyramid import LEVELS_PER_OCTAVE, Pyramid, without_bars
from bias_bayes.sites.discovery.whitening import Whitener

DEFAULT_RATIO = 5  # an image's size over the least object's, unless sizes are given
MAX_RATIO = 16  # and the most that given sizes may make it
MAX_ASPECT = 20  # of an image
MIN_SIZE = 24  # a smaller window shows little but its own blur
MAX_JOINT_IMAGES = 16  # images that are matched with each other; any more are searched with their model
MAX_CONTROLS = 24  # background scenes that candidates are set against
MAX_CANDIDATES = 5  # that are refined
FILLING_SIZE = 0.85  # the size of an object that nearly fills its picture, as a share of the picture's
TIGHT_AREA, TIGHT_AREA_IN_BARS = 0.55, 0.75  # the share of its picture's area from which a box is the whole picture,
TIGHT_PROBABILITY = 0.9  # and the probability from which that needs no warning


def find_boxes(
    examples: Examples, scenes: Sequence[Picture] | None, *, sizes: Sizes | None = None, progress: bool = False
) -> InferredBoxes:
    """Find the box of what some images have in common and the background lacks.

    The search uses the default retina, whatever the fit's: another bank may need the boxes to adapt to.

    Args:
        examples: The images, as from `unboxed`.
        scenes: Images without the object. If None, the photographs that scikit-image ships.
        sizes: The least and greatest root of the object's area, in pixels. By default from a fifth of an image's to all
            of it.
        progress: Show bars on long work.

    Returns:
        One box an image, with the chance that it is on the object.
    """
    return replace(_infer(examples.pictures, scenes, sizes, progress), source=str(Path(examples.source).absolute()))


def _infer(
    pictures: Sequence[Picture], scenes: Sequence[Picture] | None, sizes: Sizes | None, progress: bool
) -> InferredBoxes:
    retina = Retina()
    if len(pictures) == 1:
        return InferredBoxes.whole(pictures, "single")
    ranges = [_checked_range(picture, sizes) for picture in pictures]
    background = Background.default(retina) if scenes is None else Background.of(scenes, retina, progress=progress)
    # The controls stand for the images themselves, which are whole photographs.
    whitener, scenes = Whitener.of(retina, background), scenes or stock_photographs()
    joint = np.linspace(0, len(pictures) - 1, min(len(pictures), MAX_JOINT_IMAGES)).round().astype(int).tolist()
    built = in_threads(lambda index: _pyramid(pictures[index], ranges[index], whitener), joint)
    pyramids = list(progress_bar(built, "images", progress, len(joint)))
    controls = list(in_threads(partial(_control, whitener=whitener), scenes[:: -(-len(scenes) // MAX_CONTROLS)]))
    candidate = _best_candidate(pyramids, controls, progress)
    probability, half = choice.probability(pyramids, candidate), extent.half_sides(candidate.shape)
    filled = _fills([pictures[index] for index in joint], pyramids, candidate)
    if probability < (TIGHT_PROBABILITY if filled else 0.5):
        return _loose(pictures, ranges, probability)
    if filled:
        return InferredBoxes.whole(pictures, "tight")

    aligned = model.AlignedWindows(pyramids, candidate)
    joint_model = aligned.model()

    def located(index: int) -> model.Match:
        if index in joint:
            match = aligned.model(without=joint.index(index)).locate(pyramids[joint.index(index)])
        else:
            match = joint_model.locate(_pyramid(pictures[index], ranges[index], whitener))
        return match or model.Match(Pose.of(np.array([0, 0, *pictures[index].size])), -np.inf, 0)

    matches = list(progress_bar(in_threads(located, range(len(pictures))), "boxes", progress, len(pictures)))
    evidence = np.array([match.log_total for match in matches]) - model.log_normalizer(aligned, controls)
    presence = model.presence(evidence, float(np.median(candidate.evidence)))
    confidence = probability * presence * [match.mass for match in matches]
    boxes = np.array([match.pose.box(half * match.pose.size) for match in matches])
    return InferredBoxes.of(pictures, boxes, confidence, evidence, presence >= min(0.5, presence.max()), "matched")


def _checked_range(picture: Picture, sizes: Sizes | None) -> Sizes:
    """The object sizes to search in a picture. Only its header is read."""
    width, height = picture.size
    whole = float(np.sqrt(width * height))
    low, high = sizes or (max(whole / DEFAULT_RATIO, MIN_SIZE), whole)
    if max(width, height) > MAX_ASPECT * min(width, height):
        raise InputError(f"{picture.name}: {width}×{height} is over {MAX_ASPECT} times as long as wide; crop it")
    if high < whole / MAX_RATIO:
        raise InputError(
            f"{picture.name}: objects of {high:g} px are under the limit of 1/{MAX_RATIO} of this image's size, "
            f"{whole / MAX_RATIO:.0f} px; crop the image, or draw boxes"
        )
    return float(np.clip(low, whole / MAX_RATIO, whole)), min(high, whole)


def _fills(pictures: Sequence[Picture], pyramids: Sequence[Pyramid], candidate: Candidate) -> bool:
    """Whether the pictures are tight crops. Plain bars around them suggest that they aren't."""
    sides, half = np.array([picture.size for picture in pictures]), extent.half_sides(candidate.shape)
    boxes = np.clip([pose.box(half * pose.size) for pose in candidate.poses] / np.tile(sides, 2), 0, 1)
    barred = np.median(np.prod([pyramid.sides for pyramid in pyramids] / sides, axis=1)) < 0.95
    return bool(np.median(area(boxes)) >= (TIGHT_AREA_IN_BARS if barred else TIGHT_AREA))


def _pyramid(picture: Picture, sizes: Sizes, whitener: Whitener) -> Pyramid:
    finest, coarsest = sizes[0] / extent.FINE_SIDE, sizes[1] / COARSE_SIDE
    steps = np.arange(1 + round(LEVELS_PER_OCTAVE * np.log2(coarsest / finest)))
    return Pyramid.of(picture, (coarsest / 2 ** (steps / LEVELS_PER_OCTAVE)).tolist(), sizes, whitener)


def _control(scene: Picture, whitener: Whitener) -> Pyramid:
    whole = float(np.sqrt(np.prod(scene.size)))
    return Pyramid.of(scene, [whole / 20, whole / 34], (0, np.inf), whitener, facings=1)


def _middle(pyramids: Sequence[Pyramid]) -> Candidate:
    """The candidate in which the object nearly fills each picture."""
    width, height = np.exp(np.log([pyramid.sides for pyramid in pyramids]).mean(axis=0))
    poses = [
        Pose(pyramid.middle[0], pyramid.middle[1], np.clip(FILLING_SIZE * pyramid.extent, *pyramid.sizes))
        for pyramid in pyramids
    ]
    return Candidate.of(extent.shape_of(height, width), poses)


def _loose(pictures: Sequence[Picture], ranges: Sequence[Sizes], confidence: float) -> InferredBoxes:
    """Each picture within its plain bars, or its middle if that is over the greatest size."""
    boxes = []
    for picture, (_, greatest) in zip(pictures, ranges, strict=True):
        box = without_bars(Canvas.of(picture, scene_zoom(picture))).box
        whole = Pose.of(box)
        boxes.append(whole.box((box[2:] - box[:2]) / 2 * min(greatest / whole.size, 1)))
    every = np.ones(len(pictures))
    return InferredBoxes.of(pictures, np.array(boxes), confidence * every, np.nan * every, every > 0, "loose")


def _best_candidate(pyramids: Sequence[Pyramid], scenes: Sequence[Pyramid], progress: bool) -> Candidate:
    middle = model.rematched(pyramids, _middle(pyramids), scenes)
    score, starts = partial(choice.score, pyramids), [*proposals(pyramids, scenes, MAX_CANDIDATES), middle]
    best = max((_refined(pyramids, scenes, start) for start in progress_bar(starts, "matching", progress)), key=score)
    return max(best, _refined(pyramids, scenes, best), middle, key=score)


def _refined(pyramids: Sequence[Pyramid], scenes: Sequence[Pyramid], candidate: Candidate) -> Candidate:
    candidate = model.rematched(pyramids, extent.reframed(pyramids, candidate))
    return model.rematched(pyramids, extent.reframed(pyramids, candidate), scenes)
