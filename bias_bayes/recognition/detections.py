"""What the recognizer found in one image."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from bias_bayes.data import Picture
from bias_bayes.data.cards import CARD_SIDE, card
from bias_bayes.data.drawing import annotated
from bias_bayes.data.geometry import CORNERS, Sizes, area, intersection, iou
from bias_bayes.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


@dataclass(frozen=True, eq=False)
class Detections:
    """Objects in order of score.

    Attributes:
        image: The picture's name.
        backdrop: What a notebook draws the boxes on, and its pixels for each of the image's. In a stream of arrays
            there is none, so that the results hold no frames.
        boxes: (objects, 4): x0, y0, x1, y1 in pixels. A box may pass the image's edge.
        scores: Log likelihood ratios of object against background, in nats.
        mirrored: Whether each faces the other way from the views.
        view_centres: (objects, views, 2): x, y where each view matched best.
        view_scores: (objects, views): each view's part of the score; NaN where it was taken as hidden, with
            `rigid`, and for weak boxes far down a `top` list.
        threshold: The score that passes in this image.
        positions: How many places and scales were searched.
        mean: The mean score over all of them, in nats.
        deviation: Its standard deviation, in nats.
        sizes: The least and the greatest size that was searched for, in pixels.
        probabilities: That each is an object and no false alarm, on scenes like those of the benchmark. NaN if the
            views have no threshold.
        turns: How far each is turned from the views, in degrees anticlockwise.
        passed: Whether each reaches the threshold, and among several labels whether no other fits its box better.
    """

    image: str
    backdrop: tuple[Picture, float] | None = field(default=None, kw_only=True)
    boxes: np.ndarray
    scores: np.ndarray
    mirrored: np.ndarray
    view_centres: np.ndarray
    view_scores: np.ndarray
    threshold: float
    positions: int
    mean: float
    deviation: float
    sizes: Sizes = (np.nan, np.nan)
    probabilities: np.ndarray = field(default_factory=lambda: np.empty(0))
    turns: np.ndarray = field(default_factory=lambda: np.empty(0))
    passed: np.ndarray = field(default_factory=lambda: np.empty(0, bool))

    @property
    def standard_scores(self) -> np.ndarray:
        """The scores in standard deviations above this image's mean."""
        return (self.scores - self.mean) / self.deviation

    def to_pandas(self) -> "pd.DataFrame":
        """The objects as a table.

        Returns:
            One row an object, with the columns `image,x0,y0,x1,y1,score` in pixels and nats.
        """
        import pandas as pd

        return pd.DataFrame(
            {"image": self.image, **dict(zip(CORNERS, self.boxes.T, strict=True)), "score": self.scores}
        )

    def to_xarray(self) -> "xr.Dataset":
        """The objects with their views.

        Returns:
            `box`, `score`, `mirrored` and `turn` by object, and `view_centre` and `view_score` by object and view, in
            pixels, nats and degrees.
        """
        import xarray as xr

        variables = {
            "box": (("object", "corner"), self.boxes),
            "score": ("object", self.scores),
            "mirrored": ("object", self.mirrored),
            "turn": ("object", self.turns),
            "view_centre": (("object", "view", "axis"), self.view_centres),
            "view_score": (("object", "view"), self.view_scores),
        }
        coordinates = {"corner": list(CORNERS), "axis": ["x", "y"]}
        return xr.Dataset(variables, coordinates, {"image": self.image, "threshold": self.threshold})

    def __getitem__(self, chosen: np.ndarray | slice) -> Self:
        """The objects that a slice, a mask or an array of indices picks."""
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **{name: array[chosen] for name, array in arrays.items()})

    def __len__(self) -> int:
        return len(self.scores)

    def __repr__(self) -> str:
        best = f", best score {self.scores[0]:.1f}" if len(self) else ""
        return f"<Detections: {len(self)} in {self.image!r}{best}, threshold {self.threshold:.1f}>"

    def _repr_html_(self) -> str:
        drawings, notes, scores = [], [], [f"{score:.1f}" for score in self.scores]
        if self.backdrop is not None:
            picture, zoom = self.backdrop
            try:
                drawings.append(
                    annotated(picture, self.boxes * zoom, scores, sides=(3 * CARD_SIDE // 2, 3 * CARD_SIDE // 2))
                )
            except InputError as error:
                notes.append(str(error))
        rows = [[*(f"{side:.0f}" for side in box), score] for box, score in zip(self.boxes, scores, strict=True)]
        return card(repr(self)[1:-1], drawings, notes, [[*CORNERS, "score"], *rows])


def suppress(
    boxes: np.ndarray,
    scores: np.ndarray,
    top: int,
    threshold: float,
    redraw: Callable[[np.ndarray], np.ndarray] | None,
    *,
    tight: bool = False,
) -> tuple[list[int], np.ndarray]:
    """The indices of the `top` best boxes and of all that reach `threshold`, in order, and those boxes.

    A box is dropped if it shares over 40% of the smaller one's area with a better one. With `redraw`, each is redrawn
    when its turn comes, and must still be apart from the better ones. Boxes that fit their objects `tight`ly may
    overlap as neighbours do.
    """
    apart = _distinct if tight else _apart
    left, kept, boxes = np.argsort(-scores, kind="stable"), list[int](), boxes.copy()
    while len(left) and (len(kept) < top or scores[left[0]] >= threshold):
        best, left = int(left[0]), left[1:]
        if redraw is not None:
            left = left[apart(boxes[best], boxes[left])]
            boxes[best] = redraw(boxes[best])
        if redraw is None or apart(boxes[best], boxes[kept]).all():
            kept.append(best)
            left = left[apart(boxes[best], boxes[left])]
    return kept, boxes[kept]


def refined(boxes: np.ndarray, responses: np.ndarray, kept: list[int]) -> np.ndarray:
    """The `kept` boxes, each as the weighted mean of itself and the weaker peaks on the same object.

    That finds a size and a shape between those that were searched. `responses` are the scores above the background's
    mean. One step in scale costs an object about a fifth of its response, so that is the weights' unit.
    """
    means = np.empty((len(kept), 4))
    for mean, best in zip(means, kept, strict=True):  # one at a time, since a large image has thousands of both
        near = np.flatnonzero((boxes[:, 0] < boxes[best, 2]) & (boxes[:, 2] > boxes[best, 0]))
        near = near[(responses[near] <= responses[best]) & (iou(boxes[best], boxes[near]) > 0.45)]
        weights = np.exp((responses[near] - responses[best]) / (0.2 * max(responses[best], 1)))
        mean[:] = weights @ boxes[near] / weights.sum()
    return means


def _distinct(box: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Neither on the same object, nor a part of it or a group that holds it."""
    return (iou(box, boxes) <= 0.45) & (intersection(box, boxes) <= 0.9 * np.minimum(area(box), area(boxes)))


def _apart(box: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    return intersection(box, boxes) <= 0.4 * np.minimum(area(box), area(boxes))
