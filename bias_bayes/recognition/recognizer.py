"""The recognizer that users hold."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np

from bias_bayes.data import Picture, PictureLike, as_picture
from bias_bayes.data.cards import CARD_SIDE
from bias_bayes.data.drawing import preview
from bias_bayes.data.geometry import Sizes, area, checked_sizes, scaled
from bias_bayes.errors import InputError
from bias_bayes.recognition.detections import Detections, refined, suppress
from bias_bayes.recognition.peaks import Peaks, Scan
from bias_bayes.recognition.scorer import Scorer
from bias_bayes.recognition.search import Job, search
from bias_bayes.retina.scenes import SCENE_SIZE, scene_zoom, stock_scenes
from bias_bayes.runtime.process import check_not_forked, computed
from bias_bayes.views import Views
from bias_bayes.views.tail import FALSE_ALARMS

MAX_PEAKS = 256  # kept from each tile; more than the objects that fit on it
LEAST_PEAKS = 32  # and for a short list, so that the peaks that refine its boxes are there too
CROWD_DEVIATIONS = 3  # above an image's mean score: where every window scores high, that is no crowd of objects
SIZE_WEIGHT = 0.5  # deviations of the score for each nat of the size's prior: about the scale of the background's tail
MIN_WIDTH = 16  # a three-dimensional array whose last axis is shorter is one image with bands, and not a stack


class _Wanted(NamedTuple):
    """Which detections to return: the `top` few whatever their scores, and with `passing` all above the threshold."""

    top: int
    passing: bool
    sizes: Sizes | None = None  # that the user asked for
    likely_sizes: bool = False  # whether the examples' sizes are searched, and weigh in


class Recognizer:
    """Finds a category's objects, from its views alone.

    Args:
        views: From `Fit.views` or `Views.load`.
        false_alarms: The mean number of detections in an image without the object that the threshold allows. In
            an image with many objects that score as the examples do, the global threshold falls. Without a
            background of your own, the default is never far above the score that the views expect of an object.
        threshold: "global" compares scores with the background's. "per-image" first standardizes them by their mean
            and spread over the image, which suits images whose clutter varies. Neither sees a test label.
        deformable: Search as a star model, in which each view may move by up to 2 cells or be occluded. It is slower.
            By default as `Views.deformable`. Otherwise the first search adjusts the thresholds on the stock scenes.
        rigid: Hold the views in their positions, and give no scores by view. That saves time and memory with many
            designs in `detect_together`.
    """

    def __init__(
        self,
        views: Views,
        *,
        false_alarms: float = FALSE_ALARMS,
        threshold: Literal["global", "per-image"] = "global",
        deformable: bool | None = None,
        rigid: bool = False,
    ) -> None:
        if not isinstance(views, Views):
            kind = type(views).__name__
            raise InputError(f"a Recognizer takes views, as from Views.load(path) or fit.views(), not a {kind}")
        if not 0 < false_alarms < np.inf:
            raise InputError(f"false_alarms must be above 0, not {false_alarms}")
        if threshold not in ("global", "per-image"):
            raise InputError(f"threshold is 'global' or 'per-image', not {threshold!r}")
        self.views, self.false_alarms, self.threshold = views, false_alarms, threshold
        if deformable and rigid:
            raise InputError("deformable=True and rigid=True are mutually exclusive")
        if deformable and views.retina.bank.has_hypotheses:
            raise InputError(
                f"deformable=True needs a dense search, but the bank {views.retina.bank.name!r} proposes boxes"
            )
        self.deformable = views.deformable and not rigid if deformable is None else deformable
        self._rigid = rigid

    @cached_property
    def _model(self) -> Scorer:
        """Built at the first search, so that making a recognizer or sending it to a worker doesn't start JAX."""
        check_not_forked()
        return Scorer(self._adjust_thresholds(), self.deformable, itemizes=not self._rigid)

    def _adjust_thresholds(self) -> Views:
        """Return the views, with their tails moved by what this search adds to the stock scenes' best scores."""
        views = self.views
        if self.deformable == views.deformable or views.raw_tail is None or views.standard_tail is None:
            return views
        kinds = views.deformable, self.deformable
        recognizers = [Recognizer(views.model_copy(update={"deformable": kind})) for kind in kinds]
        results = search_scenes(recognizers, stock_scenes(), top=1)
        gains = [
            (new.scores[0] - old.scores[0], new.standard_scores[0] - old.standard_scores[0]) for old, new in results
        ]
        raw_gain, standard_gain = np.mean(gains, axis=0).tolist()
        tails = {"raw_tail": views.raw_tail.shift(raw_gain), "standard_tail": views.standard_tail.shift(standard_gain)}
        return views.model_copy(update=tails)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_model"}

    def detect(self, image: PictureLike, sizes: Sizes | None = None, *, top: int | None = None) -> Detections:
        """Find the objects in one image.

        Args:
            image: A path, an array, a Pillow image or a `Picture`.
            sizes: The least and greatest root of a box's area, in pixels. No box outside them is returned. By default
                they are those that the examples make likely, in pixels or as a share of the image. If the examples
                were crops, they run from a twelfth of the image's (a sixth with dinov2) to the largest that fits.
            top: Return this many of the best, whatever their scores, in place of those that pass the threshold.

        Returns:
            The objects in order of score.

        Raises:
            InputError: If the image can't be read, or is too large to search at these sizes.
        """
        (found,) = self.detect_all([picture := as_picture(image)], sizes, top=top)
        if isinstance(found, InputError):
            raise found
        if found.backdrop is None:
            small = Picture.from_array(preview(picture, (1, CARD_SIDE)))
            return replace(found, backdrop=(small, max(small.size) / max(picture.size)))
        return found

    def detect_all(
        self, images: Iterable[PictureLike], sizes: Sizes | None = None, *, top: int | None = None
    ) -> Iterator[Detections | InputError]:
        """Find the objects in many images, on every core and in flat memory.

        Args:
            images: A list or stream of what `detect` takes, such as `read_pictures(folder)`.
            sizes: As for `detect`, in pixels.
            top: As for `detect`.

        Returns:
            An iterator with each image's detections in order, or the error of one that can't be read.
        """
        return (
            found if isinstance(found, InputError) else found[0]
            for found in detect_together([self], images, sizes, top=top)
        )

    def _choose(self, picture: Picture, scan: Scan, wanted: _Wanted) -> Detections:
        peaks = Peaks(*map(np.concatenate, zip(*scan.parts, strict=True)))
        positions, mean = int(scan.moments[0]), scan.moments[1] / scan.moments[0]
        separation = abs(float(self.views.separations.sum()))
        proposed = self.views.retina.bank.has_hypotheses
        if self.views.sizes and wanted.likely_sizes and not proposed and scan.outliner is None:
            log_priors = self.views.sizes.log_prior(np.sqrt(area(peaks.boxes)), picture.size)
            peaks = peaks._replace(scores=peaks.scores + SIZE_WEIGHT * np.sqrt(separation) * log_priors)
        # A nearly even image would otherwise turn its smallest ripples into large standard scores.
        least = 0.25 * np.sqrt(separation) + 1e-6
        deviation = max(np.sqrt(max(scan.moments[2] / positions - mean**2, 0)), least)
        tail = self._model.views.raw_tail if self.threshold == "global" else self._model.views.standard_tail
        if tail is not None and self.threshold == "per-image":
            tail = tail.model_copy(update={"start": mean + deviation * tail.start, "scale": deviation * tail.scale})
        elif tail is not None and (tail := tail.capped(positions, -separation / 2)).crowd_floor is not None:
            tail = tail.model_copy(update={"crowd_floor": max(tail.crowd_floor, mean + CROWD_DEVIATIONS * deviation)})

        def threshold_among(scores: np.ndarray) -> float:
            blank = self._model.blank_score + 1e-2  # so that a window without any contrast never passes
            return np.nan if tail is None else max(tail.threshold(positions, self.false_alarms, scores), blank)

        # The peaks outnumber the objects, so the objects' threshold is no lower than theirs.
        passes = threshold_among(peaks.scores) if wanted.passing else np.inf
        outliner = scan.outliner
        redraw = None if outliner is None else lambda box: _within(outliner(box), wanted.sizes)
        kept, boxes = suppress(peaks.boxes, peaks.scores, wanted.top, passes, redraw, tight=proposed)
        threshold = threshold_among(peaks.scores[kept])
        passing = int((peaks.scores[kept] >= threshold).sum())
        kept = kept[: max(wanted.top, passing * wanted.passing)]
        scores, boxes = peaks.scores[kept], boxes[: len(kept)]
        if proposed:
            boxes = _within(boxes, wanted.sizes)
        elif not self.views.dense_scales and outliner is None:
            boxes = _within(refined(peaks.boxes, peaks.scores + separation / 2, kept), wanted.sizes)
        chances = np.full(len(kept), np.nan)
        if tail is not None:
            chances = tail.probabilities(scores, positions, -separation / 2, tuned=self.views.retina.bank.is_tuned)
        found = boxes, scores, peaks.mirrored[kept], peaks.view_centres[kept], peaks.view_scores[kept]
        search = threshold, positions, float(mean), float(deviation), scan.sizes
        return Detections(picture.name, *found, *search, chances, peaks.turns[kept], scores >= threshold)

    def __repr__(self) -> str:
        return f"Recognizer({self.views!r}, false_alarms={self.false_alarms}, threshold={self.threshold!r})"


def detect_together(
    recognizers: Sequence[Recognizer],
    images: Iterable[PictureLike],
    sizes: Sizes | None = None,
    *,
    top: int | None = None,
    at_least: int = 0,
) -> Iterator[list[Detections] | InputError]:
    """Find several categories at once, sharing each image's decoding and rescaling.

    Args:
        recognizers: Those with one retina and one mean of the background also share the retina's pass,
            and those of the bank dinov2 the network's.
        images: As for `Recognizer.detect_all`.
        sizes: As for `Recognizer.detect`, in pixels.
        top: As for `Recognizer.detect`.
        at_least: Without `top`, return this many of the best detections even if they don't pass the threshold.

    Returns:
        An iterator with a list for each image, of what each recognizer found; or the error of an unreadable image.
    """
    check_not_forked()
    sizes = checked_sizes(sizes)
    _check_many(images)
    if not isinstance(recognizers, Sequence) or not recognizers or not isinstance(recognizers[0], Recognizer):
        raise InputError("detect_together takes a list of one or more Recognizers")
    if top is not None and not (isinstance(top, Integral) and top >= 1):
        raise InputError(f"top must be 1 or more, and a whole number, not {top!r}")
    for recognizer in recognizers:
        views = recognizer.views
        if top is None and views.raw_tail is None:
            raise InputError("these views have no threshold; calibrate them, or ask for the top few")
        views.retina.bank.prepare()
    jobs = ((as_picture(image), sizes) for image in images)
    return computed(_run(recognizers, jobs, _Wanted(top or at_least, top is None, sizes, sizes is None)))


def _check_many(images: object) -> None:
    """Refuse one image or path, which would be iterated over row by row or letter by letter."""
    if isinstance(images, np.ndarray):
        if images.ndim == 2 or (images.ndim == 3 and images.shape[2] < MIN_WIDTH):
            raise InputError(f"an array of shape {images.shape} is one image; pass it to detect, or put it in a list")
    elif isinstance(images, str | bytes) or not isinstance(images, Iterable):
        raise InputError(f"images must be a list, not {images!r}; use detect for one image, or read_pictures(folder)")


def _run(
    recognizers: Sequence[Recognizer], jobs: Iterator[Job], wanted: _Wanted
) -> Generator[list[Detections] | InputError]:
    models = [recognizer._model for recognizer in recognizers]
    for found in search(models, jobs, MAX_PEAKS if wanted.passing else max(4 * wanted.top, LEAST_PEAKS)):
        if isinstance(found, InputError):
            yield found
        else:
            picture, scans = found
            pairs, backdrop = zip(recognizers, scans, strict=True), (picture, 1.0) if picture.path else None
            yield [replace(recognizer._choose(picture, scan, wanted), backdrop=backdrop) for recognizer, scan in pairs]


def _within(boxes: np.ndarray, sizes: Sizes | None) -> np.ndarray:
    """Boxes (..., 4), each scaled about its centre to the nearest of `sizes`."""
    own = np.sqrt(area(boxes))[..., None]
    return boxes if sizes is None else scaled(boxes, np.clip(own, *sizes) / own)


def search_scenes(
    recognizers: Sequence[Recognizer], scenes: Sequence[Picture], *, top: int
) -> Iterator[list[Detections]]:
    """What each recognizer finds in each background image, over an octave of sizes that suits the image."""
    low, high = SCENE_SIZE / 3, SCENE_SIZE / 3 * 2 ** (2 / 3)  # three steps, which serve an octave
    jobs = ((scene, (low / scene_zoom(scene), high / scene_zoom(scene))) for scene in scenes)
    for found in computed(_run(recognizers, jobs, _Wanted(top, passing=False))):
        if isinstance(found, InputError):
            raise found
        yield found
