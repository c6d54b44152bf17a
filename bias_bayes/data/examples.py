"""Pictures with their boxes: what fitting and evaluation take."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import ArrayLike

from bias_bayes.data.boxes import placed_box, sorted_box
from bias_bayes.data.cards import CARD_ROWS, CARD_SIDE, card
from bias_bayes.data.cells import csv_text, table_folder, write_rows
from bias_bayes.data.drawing import annotated
from bias_bayes.data.geometry import area, intersection
from bias_bayes.data.limits import MAX_BOXES
from bias_bayes.data.naming import listed_name
from bias_bayes.data.picture import Picture, PictureLike, as_picture, group_copies
from bias_bayes.errors import InputError

SURROUNDING = 2.5  # a background crop's side, in object sizes
CROP_PIXELS = 224  # the most that it keeps along a side


@dataclass(frozen=True, eq=False, repr=False)
class Examples:
    """Distinct pictures, each with its boxes. Copies of an image are merged, and a repeated box is kept once.

    `len` counts the pictures, an index or slice picks some of them, and `first + second` joins two sets.

    Attributes:
        pictures: The images.
        boxes: For each picture, (n, 4) floats x0, y0, x1, y1 in upright pixels; n = 0 if it lacks the object.
        labels: For each picture, one label per box; "" where the source gave none.
        label: The label that the boxes were chosen by, if any.
        source: Where they came from, for messages.
        ignored: For each picture, (m, 4) boxes around crowds, or around objects flagged as difficult or ignored.
            They are neither examples nor background, and count neither as misses nor as false alarms. By default
            there are none.
    """

    pictures: tuple[Picture, ...]
    boxes: tuple[np.ndarray, ...]
    labels: tuple[tuple[str, ...], ...]
    label: str | None = None
    source: str = "examples"
    ignored: tuple[np.ndarray, ...] = ()

    def __post_init__(self) -> None:
        ignored = self.ignored if any(map(len, self.ignored)) else (np.empty((0, 4)),) * len(self.pictures)
        for name, entries in (("boxes", self.boxes), ("labels", self.labels), ("ignored boxes", ignored)):
            if len(entries) != len(self.pictures):
                raise InputError(f"{self.source}: {len(self.pictures)} pictures, but {name} for {len(entries)}")
        if sum(map(len, self.labels)) > MAX_BOXES:
            raise InputError(f"{self.source}: over the limit of {MAX_BOXES:,} boxes")
        groups = group_copies(self.pictures)
        merged = [self._merge(group) for group in groups]
        object.__setattr__(self, "pictures", named_apart([self.pictures[group[0]] for group in groups]))
        object.__setattr__(self, "boxes", tuple(boxes for boxes, _ in merged))
        object.__setattr__(self, "labels", tuple(labels for _, labels in merged))
        joined = (np.concatenate([_box_array(ignored[index], self.source) for index in group]) for group in groups)
        object.__setattr__(self, "ignored", tuple(joined))

    def _merge(self, copies: list[int]) -> tuple[np.ndarray, tuple[str, ...]]:
        distinct: dict[tuple[str, tuple[float, ...]], None] = {}
        for index in copies:
            where = f"{self.source}, {self.pictures[index].name}"
            boxes = _box_array(self.boxes[index], where)
            if not (np.isfinite(boxes).all() and (boxes[:, 2:] > boxes[:, :2]).all()):
                raise InputError(f"{where}: a box needs finite x0 < x1 and y0 < y1")
            if len(boxes) != len(self.labels[index]):
                raise InputError(f"{where}: {len(boxes)} boxes, but {len(self.labels[index])} labels")
            distinct.update(dict.fromkeys(zip(self.labels[index], map(tuple, boxes.tolist()), strict=True)))
        boxes = np.array([box for _, box in distinct], dtype=float).reshape(-1, 4)
        boxes.flags.writeable = False
        return boxes, tuple(label for label, _ in distinct)

    @classmethod
    def from_arrays(
        cls, images: Iterable[PictureLike], boxes: Iterable[ArrayLike | None], *, clip: bool = True
    ) -> "Examples":
        """Make examples from images and boxes that are already in memory.

        Args:
            images: Arrays, Pillow images or paths.
            boxes: For each image, one box (4,), several (n, 4), or None if it lacks the object. A box is
                x0, y0, x1, y1 in pixels.
            clip: Cut a small overshoot to the image, and refuse a large one. Otherwise boxes stay as given.

        Returns:
            The examples, without labels.
        """
        pictures = tuple(as_picture(image, f"image {index}") for index, image in enumerate(images))
        given = list(boxes)
        if len(given) != len(pictures):
            raise InputError(f"arrays: {len(pictures)} images but {len(given)} sets of boxes; give one set an image")
        if not pictures:
            raise InputError("arrays: no images")
        placed = []
        for picture, entry in zip(pictures, given, strict=True):
            rows = [sorted_box(tuple(row), picture.name) for row in _box_array(entry, picture.name).tolist()]
            placed.append(np.array([placed_box(row, picture.size, picture.name, clip=clip) for row in rows]))
        return cls(pictures, tuple(placed), tuple(("",) * len(rows) for rows in placed), source="arrays")

    def objects(self) -> list[tuple[Picture, np.ndarray]]:
        """Return a (picture, box) pair for every box, in order. A box is (4,): x0, y0, x1, y1 in pixels."""
        return [(picture, box) for picture, boxes in zip(self.pictures, self.boxes, strict=True) for box in boxes]

    def without_object(self) -> list[Picture]:
        """Return the pictures that lack the object: those that have no box, not even an ignored one."""
        entries = zip(self.pictures, self.boxes, self.ignored, strict=True)
        return [picture for picture, boxes, ignored in entries if not len(boxes) + len(ignored)]

    def surroundings(self, most: int = 48) -> list[Picture]:
        """Cut background from around the objects, in the pictures that have a box.

        Each crop is a square `SURROUNDING` objects across, so a tight photograph gives none. It touches no box,
        ignored ones included, but an object that nobody boxed may lie in it.

        Args:
            most: The greatest number of crops.

        Returns:
            The crops, each at most `CROP_PIXELS` pixels across.
        """
        places = []
        for picture, boxes, ignored in zip(self.pictures, self.boxes, self.ignored, strict=True):
            if len(boxes):
                occupied = np.concatenate([boxes, ignored])
                side = SURROUNDING * np.median(np.sqrt(area(boxes)))
                xs, ys = (np.linspace(0, length - side, min(int(length / side), 16)) for length in picture.size)
                crops = (np.array([x, y, x + side, y + side]) for y in ys for x in xs)
                places += [(picture, crop) for crop in crops if not intersection(crop, occupied).any()]
        found = []
        for picture, crop in places[:: max(-(-len(places) // most), 1)]:
            pixels = picture.read(crop, (int(np.clip(crop[2] - crop[0], 1, CROP_PIXELS)),) * 2)
            found.append(Picture.from_array(np.rint(pixels.clip(0, 1) * 255).astype(np.uint8), picture.name))
        return found

    def to_csv(self, stream: TextIO, folder: str | os.PathLike[str] | None = None) -> None:
        """Write the table `image,x0,y0,x1,y1` in pixels, with `label` if any box has one.

        A picture without the object gets a row without a box. Ignored boxes get no row.

        Args:
            stream: An open text file.
            folder: Where the table will lie, which the images' paths start from. By default the folder of the stream's
                file. If it has none, the images keep their names.
        """
        columns = 6 if any(map(any, self.labels)) else 5
        folder = table_folder(stream) if folder is None else folder
        empty, rows = set(self.without_object()), [["image", "x0", "y0", "x1", "y1", "label"]]
        for picture, boxes, labels in zip(self.pictures, self.boxes, self.labels, strict=True):
            name = csv_text(listed_name(picture.name, picture.path, folder))
            if picture in empty:
                rows.append([name, "", "", "", "", ""])
            for box, label in zip(boxes, labels, strict=True):
                rows.append([name, *(f"{value:.12g}" for value in box), csv_text(label)])
        write_rows(stream, (row[:columns] for row in rows))

    def __len__(self) -> int:
        return len(self.pictures)

    def __getitem__(self, index: int | slice) -> "Examples":
        """The examples of one picture, or of a slice of the pictures."""
        if not isinstance(index, slice):
            start = range(len(self))[index]
            index = slice(start, start + 1)
        pictures, boxes, labels = self.pictures[index], self.boxes[index], self.labels[index]
        return replace(self, pictures=pictures, boxes=boxes, labels=labels, ignored=self.ignored[index])

    def __add__(self, other: "Examples") -> "Examples":
        """The pictures of both sets. One that is in both appears once, with the boxes of both.

        If one set has a `label` and the other's boxes have none, they take it. Sets of different labels give a set
        whose `label` is None, in which each box keeps its own.
        """
        if not isinstance(other, Examples):
            return NotImplemented
        labels = (*self.labels, *other.labels)
        label = self.label or other.label
        if label and {label, ""} >= {other.label or "", *(name for names in labels for name in names)}:
            labels = tuple((label,) * len(names) for names in labels)
        else:
            label = None
        source = " + ".join(dict.fromkeys([self.source, other.source]))
        return Examples(
            self.pictures + other.pictures,
            self.boxes + other.boxes,
            labels,
            label,
            source,
            self.ignored + other.ignored,
        )

    def __repr__(self) -> str:
        label = "" if self.label is None else f", label={self.label!r}"
        return f"Examples(pictures={len(self)}, boxes={sum(map(len, self.boxes))}{label}, source={self.source!r})"

    def _repr_html_(self) -> str:
        drawings, notes = [], [f"The first {CARD_ROWS} pictures."] * (len(self) > CARD_ROWS)
        for row in zip(self.pictures[:CARD_ROWS], self.boxes, self.labels, strict=False):
            try:
                drawings.append(annotated(*row, sides=(CARD_SIDE // 2, CARD_SIDE)))
            except InputError as error:
                notes.append(str(error))
        return card(repr(self), drawings, notes)


def named_apart(pictures: Sequence[Picture]) -> tuple[Picture, ...]:
    """The pictures, under names that differ. Where two share one, all files go by their paths; arrays are numbered."""
    if len({picture.name for picture in pictures}) == len(pictures):
        return tuple(pictures)
    here, counts, renamed = Path.cwd(), Counter[str](), []
    for picture in pictures:
        path, name = picture.path, picture.name
        if path is not None:
            name = (path.relative_to(here) if path.is_relative_to(here) else path).as_posix()
        counts[name] += 1
        renamed.append(replace(picture, name=name if counts[name] == 1 else f"{name} ({counts[name]})"))
    return tuple(renamed)


def _box_array(boxes: ArrayLike | None, where: str) -> np.ndarray:
    try:
        array = np.asarray([] if boxes is None else boxes, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{where}: boxes must be numbers of shape (4,) or (n, 4)") from error
    if array.size and (array.ndim not in (1, 2) or array.shape[-1] != 4):
        raise InputError(f"{where}: boxes must have shape (4,) or (n, 4), not {array.shape}")
    return array.reshape(-1, 4)
