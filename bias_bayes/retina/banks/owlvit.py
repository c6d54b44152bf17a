"""DINOv2's detectors, in the boxes that OWL-ViT proposes.

Each network sees a whole picture once, at a resolution that doesn't depend on the category. So the examples, the
background, the folds of a held-out search and all labels share those two passes.
"""

from collections.abc import Iterable
from itertools import product
from threading import Lock
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from cachetools import LRUCache, cached
from jaxtyping import Float
from pydantic import Field

from bias_bayes.data import Picture
from bias_bayes.data.geometry import area, aspect, iou, scaled
from bias_bayes.data.settings import Settings
from bias_bayes.errors import InputError
from bias_bayes.maths.fields import field_weights
from bias_bayes.maths.student import Student
from bias_bayes.retina.banks.bank import GEOMETRY_RATE, Hypotheses
from bias_bayes.retina.banks.dinov2 import Digest, TokenBank, projected_tokens
from bias_bayes.retina.banks.owlvit_network import EMBEDDING, OWLVIT, PATCH, TRAINED_GRID, Predictions
from bias_bayes.retina.canvas import Shown

TOKENS = 600  # of DINOv2, for each window
WINDOW_SIZES = 10, 20  # the least and the most that a window is across, in the examples' median size
WINDOW_OVERLAP = 0.1  # the share of its side by which a window reaches into each neighbour
MAX_WINDOWS = 400  # of one picture: minutes of work
NEAR_BEST = 0.8  # a box stands for an example if it overlaps it this share as well as the best box does
ASPECT_SPREAD = 0.35  # the standard deviation of the log of a category's width over height, before any example
# Of 576 boxes, some overlap any patch by about a half. One that OWL-ViT sees as an object they fit by 0.7 to 0.95.
EVEN_OVERLAP, OVERLAP_NATS = 0.6, 15.0
MAX_HEAD_START = 1.0  # nats: boxes that miss rule the bank out, but boxes that fit don't tell similar classes apart
CACHED_BOXES = 150_000  # or 160 MB: the examples, the background and some hundred other pictures


class Query(Settings):
    """What the examples say on OWL-ViT's boxes.

    Attributes:
        embedding: The mean direction of the embeddings of the boxes that stand for the examples.
        growth: The examples' size over those boxes', since people box more loosely or tightly than the network.
        overlap: The mean intersection over union of an example with the box that fits it best.
        aspect: The predictive distribution of the logarithm of a box's width over its height.
        window: The side in pixels of what the networks see at once. A picture of under 1.5 times that is seen whole.
        weights: The start of the SHA-256 of OWL-ViT's weights.
    """

    embedding: tuple[Annotated[float, Field(ge=-1, le=1)], ...] = Field(min_length=EMBEDDING, max_length=EMBEDDING)
    growth: float = Field(ge=0.5, le=2)
    overlap: float = Field(ge=0, le=1)
    aspect: Student
    window: float = Field(ge=PATCH, lt=1e9)
    weights: Digest


class OwlVitBank(TokenBank):
    """Needs the extra `dinov2`. OWL-ViT proposes boxes with a prior on each, and views of DINOv2's tokens score them.

    The weights come from the model hub, or from the folders in `BIAS_BAYES_OWLVIT` and `BIAS_BAYES_DINOV2`.

    Attributes:
        dimension: How many directions of DINOv2's 384 are kept.
        basis: (dimension, 384). A fit learns it, unless it is given.
        weights: The start of the SHA-256 of DINOv2's weights.
        query: What the prior on boxes rests on. A fit learns it, unless it is given.
    """

    name: Literal["owlvit"] = "owlvit"
    dimension: int = Field(default=8, ge=1, le=64)
    query: Query | None = None
    ridge: ClassVar[float] = 1.0
    margin: ClassVar[int] = 1

    @property
    def head_start(self) -> float:
        return min(OVERLAP_NATS * (self._query.overlap - EVEN_OVERLAP), MAX_HEAD_START)

    def prepare(self) -> None:
        OWLVIT.load(self.query.weights if self.query else None)
        super().prepare()

    def adapted(self, objects: Iterable[tuple[Shown, np.ndarray]], scenes: Iterable[Shown]) -> Self:
        """Learn the query, and then the basis."""
        objects = list(objects)
        query = self.query or _learned_query([shown[0] for shown, _ in objects], np.array([box for _, box in objects]))
        return TokenBank.adapted(self.model_copy(update={"query": query}), objects, scenes)

    def hypotheses(self, picture: Picture) -> Hypotheses:
        """The log prior is OWL-ViT's own logit for the query, plus a share of the log density of the box's shape."""
        query = self._query
        found = predictions(picture, query.window)
        boxes = scaled(found.boxes, query.growth).clip(0, np.tile(picture.size, 2))
        logits = found.logits(np.array(query.embedding))
        return Hypotheses(boxes, logits + GEOMETRY_RATE * query.aspect.log_ratio(np.log(aspect(boxes))))

    @property
    def _query(self) -> Query:
        if self.query is None:
            raise InputError("the bank 'owlvit' learns its query in a fit; take the retina from the fit's views")
        return self.query

    def _projected(self, shown: Shown, matrix: np.ndarray | None = None) -> Float[np.ndarray, "rows columns any"]:
        picture, box, _ = shown
        size = np.array(picture.size, float)
        per_pixel = np.sqrt(TOKENS * np.prod(_window_counts(picture, self._query.window)) / size.prod())
        columns, rows = np.maximum(np.rint(size * per_pixel), 1).astype(int).tolist()
        planes = projected_tokens(picture, np.r_[0, 0, size], (rows, columns), matrix)
        if np.array_equal(box, np.r_[0, 0, size]):
            return planes
        # A part is sampled twice as finely as the tokens lie, so that this blurs them little.
        for axis, (start, stop) in enumerate((box.reshape(2, 2) / size).T[::-1]):
            samples = int(np.ceil(2 * (stop - start) * planes.shape[axis]))
            step = (stop - start) / samples
            weights, used = field_weights(start + step * (np.arange(samples) + 0.5), step, planes.shape[axis])
            planes = np.tensordot(weights, planes.swapaxes(0, axis)[used], 1).swapaxes(0, axis)
        return planes


def predictions(picture: Picture, window: float) -> Predictions:
    """OWL-ViT's, with the boxes in pixels: of the whole picture, and of its windows if it holds several."""
    return _predictions(picture, _window_counts(picture, window), OWLVIT.load().digest)


def _window_counts(picture: Picture, window: float) -> tuple[int, int]:
    across, down = (max(round(side / window), 1) for side in picture.size)
    if across * down > MAX_WINDOWS:
        raise InputError(
            f"{picture.name}: objects as small as the examples would need over {MAX_WINDOWS} passes of owlvit in this "
            "image; cut it into parts, or reduce it"
        )
    return across, down


@cached(
    LRUCache(CACHED_BOXES, getsizeof=lambda found: len(found.boxes)),
    key=lambda picture, *rest: (picture.digest, picture.size, *rest),
    lock=Lock(),
)
def _predictions(picture: Picture, counts: tuple[int, int], digest: str) -> Predictions:
    network, size, side = OWLVIT.load(digest).network, np.array(picture.size, float), TRAINED_GRID * PATCH
    cores = [np.r_[0, 0, size]]
    if counts != (1, 1):
        cores += [np.r_[cell, np.add(cell, 1)] * np.tile(size / counts, 2) for cell in product(*map(range, counts))]
        picture = picture.crop(cores[0], tuple(np.minimum(np.multiply(counts, side), picture.size)))  # decoded once
    parts = []
    for core in cores:
        margin = WINDOW_OVERLAP * (core[2:] - core[:2])
        low, high = np.maximum(core[:2] - margin, 0), np.minimum(core[2:] + margin, size)
        found = network.predictions(picture.read(np.r_[low, high] * np.tile(picture.size / size, 2), (side, side)))
        corners = low + found.boxes.reshape(-1, 2, 2) * (high - low)
        centres = corners.mean(axis=1)
        kept = ((core[:2] <= centres) & (centres <= core[2:]) & (corners[:, 1] > corners[:, 0])).all(axis=1)
        found = found._replace(boxes=corners.reshape(-1, 4), embeddings=found.embeddings.astype(np.float16))
        parts.append([column[kept] for column in found])
    return Predictions(*map(np.concatenate, zip(*parts, strict=True)))


def _learned_query(pictures: list[Picture], boxes: Float[np.ndarray, "examples 4"]) -> Query:
    """Of the boxes that overlap an example well, the most object-like stands for it: that of the greatest shift."""
    size, longest = np.sqrt(np.median(area(boxes))), np.median([max(picture.size) for picture in pictures])
    window, rows, best_overlaps = max(float(np.clip(longest, *np.multiply(WINDOW_SIZES, size))), PATCH), [], []
    for picture, box in zip(pictures, boxes, strict=True):
        found = predictions(picture, window)
        overlaps = iou(box, found.boxes)
        best = np.where(overlaps >= NEAR_BEST * overlaps.max(), found.shifts, -np.inf).argmax()
        best_overlaps.append(overlaps.max())
        rows.append([column[best] for column in found])
    matched = Predictions(*map(np.array, zip(*rows, strict=True)))
    mean = matched.embeddings.mean(axis=0, dtype=float)
    embedding = (mean / np.linalg.norm(mean)).round(5)
    return Query(
        embedding=embedding.tolist(),
        growth=np.sqrt(np.median(area(boxes) / area(matched.boxes))).clip(0.5, 2),
        overlap=np.mean(best_overlaps),
        aspect=Student.predictive(np.log(aspect(boxes)), ASPECT_SPREAD),
        window=window,
        weights=OWLVIT.load().digest,
    )
