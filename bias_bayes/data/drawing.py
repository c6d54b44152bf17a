"""Pictures with their boxes drawn on, to check by eye."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bias_bayes.data.atomic import atomic_write
from bias_bayes.data.naming import UniqueNames, get_first_frame_stem
from bias_bayes.data.overwrite import OverwritePolicy
from bias_bayes.data.picture import Picture, split_page
from bias_bayes.errors import InputError

SIDES = 400, 1600  # the least and the most pixels along a drawing's longer side
COLOUR = "#ffd400"
_JPEG_COMMENT = b"Drawn by bias-bayes"


def is_drawing(path: Path) -> bool:
    """Whether an `Album` wrote the file, which a directory listing then leaves out of the images."""
    if path.suffix != ".jpg" or not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as file:
        return _JPEG_COMMENT in file.read(512)
    return False


def preview(picture: Picture, sides: tuple[int, int] = SIDES) -> np.ndarray:
    """uint8 RGB of the whole picture, with its longer side between these numbers of pixels."""
    zoom = np.clip(max(picture.size), *sides) / max(picture.size)
    width, height = (max(round(side * zoom), 1) for side in picture.size)
    return np.rint(picture.read(size=(width, height)).clip(0, 1) * 255).astype(np.uint8)


def annotated(
    picture: Picture, boxes: np.ndarray, captions: Sequence[str] = (), sides: tuple[int, int] = SIDES
) -> Image.Image:
    """The preview with `boxes` (n, 4), given in the picture's own pixels."""
    image = Image.fromarray(preview(picture, sides))
    pen, stroke = ImageDraw.Draw(image), 1 + max(image.size) // 700
    font = ImageFont.load_default(8 + 5 * stroke)
    placed = boxes * np.tile(np.divide(image.size, picture.size), 2)
    for box in placed:
        # A dark edge keeps the line visible on any colour.
        pen.rectangle((*(box[:2] - 1), *(box[2:] + 1)), outline="black", width=stroke + 2)
        pen.rectangle(tuple(box), outline=COLOUR, width=stroke)
    for box, caption in zip(placed, captions, strict=False):
        x, y = np.maximum(box[:2], 0) + stroke + 2
        pen.text((x, y), caption[:60], COLOUR, font, stroke_width=2, stroke_fill="black")
    return image


class Album:
    """A folder of drawings, each named after its picture.

    Args:
        folder: None of the folders that the pictures lie in.
        pictures: Those that will be drawn. Their drawings' names are checked at once, and those of frames as they come.
        policy: Says which files may be replaced.
    """

    def __init__(self, folder: Path, pictures: Iterable[Picture], policy: OverwritePolicy) -> None:
        files = [picture.path for picture in pictures if picture.path is not None]
        homes = {home for file in files for home in (os.path.realpath(file.parent), str(file.resolve().parent))}
        if os.path.realpath(folder) in homes:
            raise InputError(f"{folder}: holds the images themselves; draw into another folder")
        policy.check_directory(folder)
        self._folder = folder
        self._policy = policy
        self._names = UniqueNames()
        self._targets = {
            file: self._target(file.name if split_page(file.name)[1] is not None else file.stem) for file in files
        }
        for file in files:  # the first frame, if the file turns out to have several
            policy.check_replaceable(folder / f"{get_first_frame_stem(file)}.jpg")

    def add(self, picture: Picture, boxes: np.ndarray, captions: Sequence[str] = ()) -> None:
        """Draw a picture with its `boxes` (n, 4), in its own pixels, and a caption for each."""
        self.put(picture, annotated(picture, boxes, captions))

    def put(self, picture: Picture, drawing: Image.Image) -> None:
        """Write a finished drawing of a picture."""
        target = self._target(Path(picture.name).name) if picture.path is None else self._targets[picture.path]
        with atomic_write(target, overwrite=self._policy.overwrite) as path:
            drawing.save(path, quality=90, comment=_JPEG_COMMENT)

    def _target(self, stem: str) -> Path:
        path = self._folder / f"{self._names.safe(stem)}.jpg"
        self._policy.check_file(path)
        return path
