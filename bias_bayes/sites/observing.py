"""From examples to observations: decode, align and fixate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bias_bayes.data import Examples, Picture
from bias_bayes.data.geometry import aspect, iou
from bias_bayes.errors import InputError
from bias_bayes.retina import Background, Frame, Pose, Retina
from bias_bayes.retina.background import scene_canvas
from bias_bayes.retina.banks.bank import Shown
from bias_bayes.retina.canvas import Canvas
from bias_bayes.retina.scenes import stock_scenes, thinned
from bias_bayes.retina.surround import REACH, whitened, whitening_filter
from bias_bayes.runtime.progress import progress_bar
from bias_bayes.sites import alignment, turning
from bias_bayes.sites.observations import Observations, map_border, number_repeated_names

MAX_OBJECTS = 1000
MAX_DENSITY = 64
MIN_SIZE = 4  # pixels
SAME_OBJECT = 0.7  # the intersection over union above which two boxes of one image are taken to mark one object
LEAST_MARGIN_SEEN = 0.25  # examples that show less of the margin are crops, whose frame gets none
TURNING_FLOOR = 0.35  # the noise floor of five examples, for comparing turns, which is done before there are priors

Shot = tuple[Canvas, Pose]


def checked_objects(examples: Examples) -> list[tuple[Picture, np.ndarray]]:
    """Each picture and box, or an `InputError` if there are none, too many or too small ones."""
    objects = examples.objects()
    if not objects:
        raise InputError(f"{examples.source}: no boxes, so no examples to learn from")
    if len(objects) > MAX_OBJECTS:
        raise InputError(f"{examples.source}: {len(objects):,} boxes, over the limit of {MAX_OBJECTS:,} for one fit")
    for picture, box in objects:
        if Pose.of(box).size < MIN_SIZE:
            raise InputError(f"{examples.source}, {picture.name}: a box is under {MIN_SIZE} pixels in size")
    return objects


def without_repeats(examples: Examples) -> Examples:
    """One box for each object. Copies of an image that were boxed apart would pass for examples that agree."""
    boxes, labels = [], []
    for own, names in zip(examples.boxes, examples.labels, strict=True):
        kept = [index for index, box in enumerate(own) if not (iou(box, own[:index]) > SAME_OBJECT).any()]
        boxes.append(own[kept])
        labels.append(tuple(names[index] for index in kept))
    return replace(examples, boxes=tuple(boxes), labels=tuple(labels))


def adapted(retina: Retina, examples: Examples, scenes: Sequence[Picture] | None, *, progress: bool = False) -> Retina:
    """The retina, with its bank as it adapts to the examples and the background; None means the stock scenes."""
    objects = checked_objects(examples)
    frame = Frame.of(np.array([box for _, box in objects]), retina)

    # Generators, so that nothing is decoded for a bank that doesn't look.
    def background() -> Iterator[Shown]:
        for scene in progress_bar(thinned(scenes or stock_scenes()), "detectors", progress):
            yield scene_canvas(scene, retina).shown

    examples_shown = ((frame.canvas(picture, Pose.of(box), retina).shown, box) for picture, box in objects)
    return retina.model_copy(update={"bank": retina.bank.adapted(examples_shown, background())})


def observe(
    examples: Examples,
    retina: Retina,
    background: Background,
    *,
    density: float = 1.0,
    align: bool = True,
    turned: bool | None = None,
    earlier: Observations | None = None,
    progress: bool = False,
) -> Observations:
    """What the retina sees of each box.

    With `align`, each box is first moved to agree with the others, and turned if `turned` or the examples say so.
    `earlier` observations set the frame, and the new boxes are aligned with them too.
    """
    if not 0 < density <= MAX_DENSITY:
        raise InputError(f"density must lie above 0 and at most at {MAX_DENSITY}, not at {density}")
    objects = checked_objects(examples)
    frame = Frame.of(np.array([box for _, box in objects]), retina) if earlier is None else earlier.frame
    shots = [
        (frame.canvas(picture, frame.pose(box), retina), frame.pose(box))
        for picture, box in progress_bar(objects, "images", progress)
    ]
    names = [
        picture.name if len(boxes) == 1 else f"{picture.name}#{index}"
        for picture, boxes in zip(examples.pictures, examples.boxes, strict=True)
        for index in range(len(boxes))
    ]
    if align and (len(shots) > 1 or earlier is not None):
        # Coordinate ascent depends on its order, so that comes from the examples' content and not from their rows.
        order = sorted(range(len(objects)), key=lambda index: (objects[index][0].digest, objects[index][1].tolist()))
        shots = [shots[index] for index in order]
        if retina.bank.turns > 1 and (turned is not False if earlier is None else earlier.turned):
            boxes = np.array([objects[index][1] for index in order])
            if found := _turned(shots, boxes, retina, background, earlier, certain=bool(turned)):
                frame, shots, turned = *found, True
        shots = _aligned(shots, frame, retina, background, earlier)
        shots = [shots[index] for index in np.argsort(order)]
    poses = tuple(pose for _, pose in shots)
    if earlier is None and frame.margin and _margin_seen(frame, poses, objects) < LEAST_MARGIN_SEEN:
        frame = frame.model_copy(update={"margin": 0})
    shares = np.array([pose.size for pose in poses]) / [np.sqrt(np.prod(picture.size)) for picture, _ in objects]
    return Observations(
        number_repeated_names(names),
        poses,
        *_fixated(shots, frame, retina, background, density),
        thumbnails=np.stack([_thumbnail(*shot, frame) for shot in shots[:12]]),
        frame=frame,
        retina=retina,
        background=background,
        label=examples.label,
        shares=tuple(shares.tolist()),
        smallest=float(shares.min()),
        both_ways=sum(pose.mirrored for pose in poses) >= 0.1 * len(poses),  # a rare one may be chance
        turned=bool(turned),
        alignments=alignment.POSES * (retina.bank.turns if turned else 1) if align else 1,
    )


def _margin_seen(frame: Frame, poses: Sequence[Pose], objects: list[tuple[Picture, np.ndarray]]) -> float:
    """The share of the margin's sites that lie inside their picture."""
    points = np.stack([pose.to_picture(frame.locations[~frame.in_box.ravel()]) for pose in poses])
    return float(((points >= 0) & (points <= np.array([[picture.size] for picture, _ in objects]))).all(axis=2).mean())


def _fixated(
    shots: list[Shot], frame: Frame, retina: Retina, background: Background, density: float
) -> tuple[np.ndarray, np.ndarray]:
    """The `maps` and `moments` of `Observations`. A field counts as seen where half of its fixations saw it."""
    border, jittered = map_border(retina), [frame.jittered(pose, density) for _, pose in shots]
    every = [(canvas, pose) for (canvas, _), poses in zip(shots, jittered, strict=True) for pose in poses]
    stream, means, moments = frame.maps(every, retina, border), [], []
    for poses in jittered:
        maps = np.moveaxis(np.stack([next(stream) for _ in poses]) - background.mean[:, None, None], (1, 4), (0, 1))
        maps = maps.reshape(-1, *maps.shape[2:])
        seen, filled = np.isfinite(maps), np.nan_to_num(maps)
        count = seen.sum(axis=1, dtype=np.float32)
        means.append(filled.sum(axis=1) / np.where(2 * count >= len(poses), count, np.nan))
        box = ..., *[slice(border + frame.margin, -border - frame.margin)] * 2
        cells, present = (part[box].reshape(len(maps), -1) for part in (filled, seen))
        unseen = ~present.any(axis=1)
        scatter = cells @ cells.T / max(present.any(axis=0).sum(), 1)
        moments.append(scatter + background.covariance * np.outer(unseen, unseen))
    return np.stack(means), np.stack(moments).astype(np.float32)


def _thumbnail(canvas: Canvas, pose: Pose, frame: Frame) -> np.ndarray:
    patch = pose.patch(canvas, 2 * frame.size, 2 * np.add(frame.shape, 4))
    return np.rint(patch.pixels.astype(np.float32) ** 2 / 255).astype(np.uint8)


def _turned(
    shots: list[Shot],
    boxes: np.ndarray,
    retina: Retina,
    background: Background,
    earlier: Observations | None,
    *,
    certain: bool,
) -> tuple[Frame, list[Shot]] | None:
    """The upright object's frame, and each example at its turn; or None if all are upright."""
    canvases = [canvas for canvas, _ in shots]
    windows = _windows(list(zip(canvases, map(Pose.of, boxes), strict=True)), retina, background)
    if earlier is not None:
        frame, warps = earlier.frame, turning.turns_like(earlier.whitened(TURNING_FLOOR).mean(axis=0), windows, retina)
    elif inferred := turning.infer_turns(
        windows, _windows(shots, retina, background), aspect(boxes), retina, certain=certain
    ):
        frame, warps = Frame.of_aspect(inferred.aspect, retina), inferred.warps
    else:
        return None
    poses = (frame.pose(box, mirrored=warp.mirrored, turn=warp.turn) for box, warp in zip(boxes, warps, strict=True))
    return frame, list(zip(canvases, poses, strict=True))


def _windows(shots: list[Shot], retina: Retina, background: Background) -> turning.Windows:
    """The whitened maps over a square of the object's size."""
    found = Frame.of_aspect(1, retina).maps(shots, retina, REACH)
    centred = np.moveaxis(np.stack(list(found)) - background.mean[:, None, None], -1, 2)
    maps = centred.reshape(len(shots), -1, *centred.shape[3:])
    weights = whitening_filter(background, TURNING_FLOOR, tuple(np.isfinite(maps).any(axis=(0, 2, 3)).tolist()))
    return np.stack([whitened(np.nan_to_num(own), weights) for own in maps])


def _aligned(
    shots: list[Shot], frame: Frame, retina: Retina, background: Background, earlier: Observations | None
) -> list[Shot]:
    """Alignment compares the finest fields, with the detectors decorrelated and of unit variance."""
    covariance = background.site_covariance()[: retina.shape[1], : retina.shape[1]]
    values, vectors = np.linalg.eigh(covariance)
    root = vectors / np.sqrt(values + 0.2 * values.mean()) @ vectors.T
    root = (root / np.sqrt(np.diag(root @ covariance @ root) + 1e-3)).astype(np.float32)
    variants = [
        (canvas, replace(pose, size=pose.size * scale, mirrored=pose.mirrored != mirrored))
        for canvas, pose in shots
        for mirrored in (False, True)
        for scale in alignment.SCALES
    ]
    found = frame.maps(variants, retina, alignment.MAX_SHIFT - frame.margin)
    maps = np.stack([np.nan_to_num(variant[0] - background.mean[0]) @ root for variant in found])
    # A tuned bank's detectors vary far more on the object than on the background.
    units = np.maximum(maps.std(axis=(0, 1, 2)), 1) if retina.bank.is_tuned else 1
    anchors = (
        [] if earlier is None else np.moveaxis(earlier.cropped(-frame.margin)[:, : len(root)], 1, -1) @ root / units
    )
    corrections = alignment.align((maps / units).reshape(len(shots), 2, -1, *maps.shape[1:]), list(anchors))
    poses = [
        replace(pose, size=pose.size * scale, mirrored=pose.mirrored != mirrored).moved(shift * frame.pitch)
        for (_, pose), (shift, scale, mirrored) in zip(shots, corrections, strict=True)
    ]
    if earlier is None:
        # Agreement can't tell where the frame lies as a whole, so on average it stays on the boxes as drawn.
        drift = np.mean([correction.shift for correction in corrections], axis=0) * frame.pitch
        growth = np.exp(np.mean([np.log(correction.scale) for correction in corrections]))
        poses = [pose.moved(-drift, 1 / growth) for pose in poses]
    return [(canvas, pose) for (canvas, _), pose in zip(shots, poses, strict=True)]
