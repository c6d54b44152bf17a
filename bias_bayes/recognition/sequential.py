"""BIAS's own recognition (Neskovic, Wu and Cooper 2006): look at one point at a time, and stop when sure."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Float
from scipy import special

from bias_bayes.data import Picture, PictureLike, as_picture
from bias_bayes.data.geometry import Sizes, checked_sizes
from bias_bayes.errors import InputError
from bias_bayes.recognition.belief import Belief
from bias_bayes.recognition.recognizer import Recognizer
from bias_bayes.recognition.search import scales
from bias_bayes.retina import Pose
from bias_bayes.retina.canvas import Canvas
from bias_bayes.retina.maps import fixate
from bias_bayes.runtime.process import computing
from bias_bayes.views import Views
from bias_bayes.views.tail import FALSE_ALARMS

REFERENCE_GRID = 6  # a side of the grid of fixations that give an image's own statistics
MAX_HYPOTHESES = 4_000_000  # places and scales, each updated at every fixation
CHECK_RADIUS = 0.25  # a check searches this far around the best hypothesis, in object sizes and in log scale


@dataclass(frozen=True, eq=False)
class Scanpath:
    """Where the eye went in one image, and what it believed after each fixation.

    Attributes:
        image: The picture's name.
        points: (fixations, 2): x, y in pixels.
        log_odds: (fixations,): of the object's being in the image, from even odds at the start.
        boxes: (fixations, 4): the most probable box, x0, y0, x1, y1.
        views: (fixations,): the view that each point lies in if the last box is right, or −1.
        present: Whether the last box passed its check.
        sure: Whether the search stopped because it was sure, and not for want of fixations.
        checks: How many boxes were looked at whole, besides the fixations.
    """

    image: str
    points: np.ndarray
    log_odds: np.ndarray
    boxes: np.ndarray
    views: np.ndarray
    present: bool
    sure: bool
    checks: int

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        verdict = f"{'' if self.sure else 'probably '}{'present' if self.present else 'absent'}"
        return f"<Scanpath: {verdict} in {self.image!r} after {len(self)} fixations, log odds {self.log_odds[-1]:.1f}>"


def fixation_ratios(
    views: Views, features: Float[np.ndarray, "... fields detectors"]
) -> Float[np.ndarray, "... views"]:
    """Each view's log likelihood ratio against the background. What is missing counts as the background's mean."""
    centred = np.nan_to_num(features - views.background_mean[views.retina.map_of_field])
    return np.tensordot(centred, views.stacked("fixation_weights"), ((-2, -1), (1, 2))) - views.fixation_separations / 2


def standardized(views: Views, ratios: np.ndarray, reference: Float[np.ndarray, "... fixations views"]) -> np.ndarray:
    """`ratios` as they would be if the image's `reference` ones had the mean and spread that the background's have."""
    spread = np.sqrt(views.fixation_separations)
    # An even image would otherwise turn its smallest ripples into large ratios.
    own = np.maximum(reference.std(axis=-2), spread / 4 + 1e-9)
    return (ratios - reference.mean(axis=-2)) * spread / own - spread**2 / 2


class Scanner:
    """Recognizes an object from a sequence of fixations.

    Clutter can fool a few fixations, so a box that they are sure of is checked whole, against the threshold that
    `Recognizer` would have in this image. If it fails it is ruled out, and the search goes on.
    It looks only for upright objects, even with views that `Recognizer` would turn.

    Args:
        views: From `Fit.views` or `Views.load`.
        policy: "information" looks where the evidence is expected to be greatest, and "interest" at the image's
            corners, the strongest first.
        threshold: "global" compares each fixation with the background. "per-image" compares it with 36 points spread
            over the image, which don't count as fixations. Neither sees a test label.
        sure: Stop at this probability that the object is there, or that it isn't. At 1, use every fixation.
        false_alarms: The checks' threshold, as for `Recognizer`. It bounds the share of empty images called present.
    """

    def __init__(
        self,
        views: Views,
        *,
        policy: Literal["information", "interest"] = "information",
        threshold: Literal["global", "per-image"] = "global",
        sure: float = 0.99,
        false_alarms: float = FALSE_ALARMS,
    ) -> None:
        if policy not in ("information", "interest") or threshold not in ("global", "per-image"):
            raise InputError(
                f"policy is 'information' or 'interest', and threshold 'global' or 'per-image', "
                f"not {policy!r} and {threshold!r}"
            )
        if not 0.5 < sure <= 1:
            raise InputError(f"sure must lie above 0.5 and at most at 1, not at {sure}")
        self.views, self.policy, self.threshold, self.sure = views, policy, threshold, sure
        self._checker = Recognizer(views.model_copy(update={"turned": False}), false_alarms=false_alarms)

    @computing()
    def classify(self, image: PictureLike, point: tuple[float, float], size: float) -> int:
        """Tell which view a single fixation shows.

        The background has a prior chance of ½, and the views share the rest by area.

        Args:
            image: An array, a Pillow image, a path or a `Picture`.
            point: The fixation's x, y in pixels.
            size: The root of the object's area, in pixels.

        Returns:
            The view's index, or −1 for the background.
        """
        picture, views = as_picture(image), self.views
        checked_sizes((size, size))
        if not (len(point) == 2 and all(0 <= at <= side for at, side in zip(point, picture.size, strict=True))):
            raise InputError(f"{picture.name}: the point {tuple(point)} lies outside the image")
        poses = [Pose(*point, size)]
        canvas = Canvas.of(picture, views.frame.size / size)
        areas = views.members.sum(axis=1)
        odds = self._ratios(canvas, poses, self._reference_ratios(canvas, poses))[0] + np.log(areas / areas.sum())
        return int(odds.argmax()) if special.logsumexp(odds) > 0 else -1

    @computing()
    def scan(self, image: PictureLike, sizes: Sizes | None = None, *, fixations: int = 100) -> Scanpath:
        """Look for one object, fixation by fixation.

        Args:
            image: An array, a Pillow image, a path or a `Picture`.
            sizes: The least and greatest root of the object's area, in pixels. The default is that of
                `Recognizer.detect`.
            fixations: The most to make.

        Returns:
            The fixations, the belief after each, and whether the object is present.

        Examples:
            >>> path = Scanner(Views.load("out")).scan("photo.png", sizes=(20, 30))
            >>> path.present, path.boxes[-1]
        """
        if fixations < 1:
            raise InputError(f"fixations must be 1 or more, not {fixations}")
        picture, views = as_picture(image), self.views
        if views.retina.bank.has_hypotheses:
            raise InputError(
                f"the bank {views.retina.bank.name!r} scores whole boxes, so it can't scan; use Recognizer"
            )
        if views.raw_tail is None:
            raise InputError("these views have no threshold to check a box against; calibrate them")
        steps = scales(self._checker.views, picture, checked_sizes(sizes))
        if np.prod(picture.size) * ((views.frame.pitch * steps) ** -2).sum() > MAX_HYPOTHESES:
            raise InputError(f"{picture.name}: over {MAX_HYPOTHESES:,} places to scan; search for larger sizes")
        canvas = Canvas.of(picture, views.frame.size / steps[0])
        belief = Belief(views, picture.size, steps)
        reference = self._reference_ratios(canvas, belief.poses(np.zeros(2)))
        interest = belief.corners(canvas) if self.policy == "interest" else None
        tail = views.raw_tail.capped(belief.hypotheses, -views.separations.sum() / 2)
        bound, passing = special.logit(self.sure), tail.threshold(belief.hypotheses, self._checker.false_alarms)
        points, odds, poses = list[np.ndarray](), list[float](), list[Pose]()
        found, sure, checks = None, False, 0
        while len(points) < fixations and not sure and found is None:
            points.append(belief.most_informative() if interest is None else belief.most_novel(interest))
            belief.update(points[-1], self._ratios(canvas, belief.poses(points[-1]), reference))
            odds.append(belief.log_odds)
            poses.append(belief.best)
            if odds[-1] >= bound or len(points) == fixations:
                found, checks = self._check(picture, belief, steps, passing), checks + 1
            sure = odds[-1] <= -bound if found is None else odds[-1] >= bound
        path, poses[-1] = np.array(points), found or poses[-1]
        boxes, seen = np.array([views.frame.box(pose) for pose in poses]), belief.views_at(path, poses[-1])
        return Scanpath(picture.name, path, np.array(odds), boxes, seen, found is not None, bool(sure), checks)

    def _check(self, picture: Picture, belief: Belief, steps: np.ndarray, passing: float) -> Pose | None:
        """The object near the best hypothesis, by its whole score. Without one, the belief learns that."""
        pose, frame = belief.best, self.views.frame
        near = steps[np.abs(np.log(steps / pose.size)) <= CHECK_RADIUS]
        context = (frame.margin + self.views.reach) * frame.pitch
        half = np.array([frame.width, frame.height]) / 2 / frame.size * near[-1] + (CHECK_RADIUS + context) * pose.size
        window = np.rint(pose.box(half)).clip(0, np.tile(picture.size, 2))
        zoom = min(2 * frame.size / pose.size, 1)
        width, height = np.maximum(np.rint((window[2:] - window[:2]) * zoom), 1).astype(int)
        best = self._checker.detect(picture.crop(window, (width, height)), (near[0] * zoom, near[-1] * zoom), top=1)
        if best.scores[0] >= passing:
            return frame.pose(best.boxes[0] / zoom + np.tile(window[:2], 2), mirrored=bool(best.mirrored[0]))
        belief.rule_out(pose.box(np.full(2, CHECK_RADIUS * pose.size)), (near[0], near[-1]))
        return None

    def _ratios(
        self, canvas: Canvas, poses: list[Pose], reference: np.ndarray | None
    ) -> Float[np.ndarray, "poses views"]:
        size = self.views.frame.size
        fixations = [(pose.x, pose.y, size / pose.size, pose.mirrored) for pose in poses]
        ratios = fixation_ratios(self.views, fixate(canvas, fixations, self.views.retina))
        return ratios if reference is None else standardized(self.views, ratios, reference)

    def _reference_ratios(self, canvas: Canvas, poses: list[Pose]) -> Float[np.ndarray, "poses fixations views"] | None:
        if self.threshold == "global":
            return None
        points = (np.indices((REFERENCE_GRID, REFERENCE_GRID)).reshape(2, -1).T + 0.5) / REFERENCE_GRID * canvas.box[2:]
        grids = [[Pose(x, y, pose.size, pose.mirrored) for x, y in points] for pose in poses]
        return np.stack([self._ratios(canvas, grid, None) for grid in grids])

    def __repr__(self) -> str:
        return f"Scanner({self.views!r}, policy={self.policy!r}, threshold={self.threshold!r}, sure={self.sure})"
