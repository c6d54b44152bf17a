"""What every writer of label files takes."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from bias_bayes.data.examples import Examples
from bias_bayes.data.orientation import Size
from bias_bayes.data.overwrite import OverwritePolicy
from bias_bayes.data.picture import Picture


class Labelled(NamedTuple):
    """One image's boxes. It holds no pixels unless they have to be saved, so that a long video's fit in memory."""

    name: str
    path: Path | None
    size: Size
    boxes: np.ndarray
    labels: Sequence[str]
    scores: np.ndarray | None = None
    ignored: np.ndarray = np.empty((0, 4))
    pixels: Picture | None = None  # for an image without a `path`: an array, or a PNG from `save_pixels`
    probabilities: np.ndarray | None = None  # of detections; NaN from views without a threshold

    @property
    def confidences(self) -> list[float | None]:
        """The probability of each of `entries`' boxes that isn't ignored, if it has one."""
        if self.probabilities is None:
            return [None] * len(self.boxes)
        return [None if np.isnan(value) else value for value in self.probabilities.round(7).tolist()]

    def entries(self, classes: Iterable[str]) -> Iterator[tuple[list[float], str, float | None, bool]]:
        """Each box with its label, its score and whether it is ignored. An ignored box is given once a class."""
        scores = [None] * len(self.boxes) if self.scores is None else self.scores.astype(float).round(4).tolist()
        for box, label, score in zip(self.boxes.tolist(), self.labels, scores, strict=True):
            yield box, label, score, False
        yield from ((box, label, None, True) for label in classes for box in self.ignored.tolist())


def labelled(examples: Examples) -> list[Labelled]:
    """Examples in the form that the writers take."""
    parts = zip(examples.pictures, examples.boxes, examples.labels, examples.ignored, strict=True)
    return [
        Labelled(picture.name, get_image_path(picture), picture.size, boxes, labels, None, ignored, picture)
        for picture, boxes, labels, ignored in parts
    ]


def get_image_path(picture: Picture) -> Path | None:
    """Return the file that other tools can open as this picture. An array or a page has none."""
    return picture.path if picture.page is None else None


def classes_of(examples: Examples) -> list[str]:
    """The labels in order of appearance; at least one, for ignored boxes to belong to."""
    return list(dict.fromkeys(label for labels in examples.labels for label in labels)) or [examples.label or ""]


def save_pixels(picture: Picture, path: Path) -> None:
    """Write a picture as an 8-bit PNG."""
    pixels = np.rint(picture.read().clip(0, 1) * 255).astype(np.uint8)
    Image.fromarray(pixels).save(path, compress_level=1)


def save_image(image: Labelled, path: Path) -> None:
    """Give an image a file at `path`: a copy of the one that it has, or else a PNG of its pixels."""
    path.parent.mkdir(exist_ok=True)
    if source := image.path or (get_image_path(image.pixels) if image.pixels else None):
        shutil.copyfile(source, path)
    else:
        assert image.pixels is not None
        save_pixels(image.pixels, path)


def create_policy(examples: Examples, overwrite: bool) -> OverwritePolicy:
    """Return a policy that protects the examples' images, and the labels that they were read from."""
    source = Path(examples.source)
    label_files = source.glob("*.xml") if source.is_dir() else [source]
    image_files = (picture.file for picture in examples.pictures if picture.path)
    return OverwritePolicy([*label_files, *image_files], overwrite=overwrite)


def plain_number(value: float) -> float:
    """Rounded, and an int if whole, since many readers of VOC take nothing else."""
    value = round(float(value), 6)
    return int(value) if value.is_integer() else value
