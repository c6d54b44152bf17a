"""The boxes that a fit inferred, as the analyst gets them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self, TextIO

import numpy as np
import xarray as xr
from jaxtyping import Bool, Float

from bias_bayes.data import Examples, Picture, csv_text
from bias_bayes.data.cells import table_folder, write_rows
from bias_bayes.data.geometry import CORNERS
from bias_bayes.data.naming import relative_path
from bias_bayes.runtime.threads import in_threads

MAX_PREVIEWS = 24  # images that a preview is kept of
PREVIEW_SIDE = 192  # pixels along its longer side

Basis = Literal["matched", "loose", "tight", "single"]


@dataclass(frozen=True, eq=False, repr=False)
class InferredBoxes:
    """One row an image.

    Attributes:
        names: The images' names.
        paths: Their files, or "" for an array.
        sizes: Their width and height.
        windows: x0, y0, x1, y1 in pixels, as learned from. They may overhang the image, and `boxes` don't.
        confidence: The chance that the box is on what the images share. If "loose", the chance that they share
            anything; NaN if "tight" or "single".
        evidence: The log Bayes factor that the image shows what the others do, in nats; NaN unless "matched".
        used: Whether it was learned from. The others seem to lack the object.
        basis: "matched" if the images share a pattern, and "loose" if none was found, so that each is taken whole,
            less any plain bars. "tight" crops and a "single" image are taken whole.
        previews: uint8 (up to 24, 192, 192, 3): the images of `shown`, each in the top-left corner.
        source: The table or folder that listed the images. Saving the boxes never replaces it.
    """

    names: tuple[str, ...]
    paths: tuple[str, ...]
    sizes: np.ndarray
    windows: Float[np.ndarray, "images 4"]
    confidence: Float[np.ndarray, " images"]
    evidence: Float[np.ndarray, " images"]
    used: Bool[np.ndarray, " images"]
    basis: Basis
    previews: np.ndarray
    source: str = field(default="", kw_only=True)

    @classmethod
    def of(
        cls,
        pictures: Sequence[Picture],
        windows: np.ndarray,
        confidence: np.ndarray,
        evidence: np.ndarray,
        used: np.ndarray,
        basis: Basis,
    ) -> Self:
        """The boxes of `pictures`, with previews. The other arguments become the attributes of their names."""
        names, sizes = tuple(picture.name for picture in pictures), np.array([picture.size for picture in pictures])
        paths = tuple("" if picture.path is None else str(picture.path.absolute()) for picture in pictures)
        previews = np.array(list(in_threads(_preview, (pictures[index] for index in _least_sure(confidence)))))
        return cls(names, paths, sizes, windows, confidence, evidence, used, basis, previews)

    @classmethod
    def whole(cls, pictures: Sequence[Picture], basis: Basis) -> Self:
        """Each picture as its own box."""
        windows = np.array([(0, 0, *picture.size) for picture in pictures], dtype=float)
        unknown = np.full(len(pictures), np.nan)
        return cls.of(pictures, windows, unknown, unknown, np.ones(len(pictures), bool), basis)

    @property
    def boxes(self) -> Float[np.ndarray, "images 4"]:
        """x0, y0, x1, y1 in pixels, inside the image."""
        return self.windows.clip(0, np.tile(self.sizes, 2))

    @property
    def shown(self) -> np.ndarray:
        """The rows that have a preview, in order: all, or the 24 with the least confidence."""
        return _least_sure(self.confidence)

    def on(self, examples: Examples) -> Examples:
        """Put the boxes on their images.

        Args:
            examples: The images that the boxes were inferred from, in the same order.

        Returns:
            Those images, each with its window in pixels, or with no box if it wasn't used.
        """
        boxes = tuple(window[None][:used] for window, used in zip(self.windows, self.used.astype(int), strict=True))
        labels = tuple((examples.label or "",) * len(own) for own in boxes)
        return Examples(examples.pictures, boxes, labels, examples.label, examples.source)

    def to_csv(self, stream: TextIO, folder: str | os.PathLike[str] | None = None) -> None:
        """Write the table `image,x0,y0,x1,y1,confidence`, with no box for an image that wasn't used.

        Args:
            stream: An open text file.
            folder: What the images' paths start from. By default the folder of the stream's file, so that `fit` reads
                them.
        """
        folder = table_folder(stream) if folder is None else folder
        write_rows(stream, [["image", *CORNERS, "confidence"]])
        for name, path, box, confidence, used in zip(
            self.names, self.paths, self.boxes, self.confidence, self.used, strict=True
        ):
            image = relative_path(path, folder) if path and folder is not None else name
            corners = [f"{value:.1f}" if used else "" for value in box]
            write_rows(stream, [[csv_text(image), *corners, f"{confidence:.3f}" if np.isfinite(confidence) else ""]])

    def to_xarray(self) -> xr.Dataset:
        """Every attribute, by image."""
        variables = {
            **{name: ("image", getattr(self, name)) for name in ("confidence", "evidence", "used")},
            **{name: (("image", "corner"), getattr(self, name)) for name in ("boxes", "windows")},
            "paths": ("image", list(self.paths)),
            "sizes": (("image", "side"), self.sizes),
            "previews": (("shown", "y", "x", "colour"), self.previews),
        }
        return xr.Dataset(variables, {"image": list(self.names), "corner": list(CORNERS)}, {"basis": self.basis})

    @classmethod
    def from_xarray(cls, stored: xr.Dataset) -> Self:
        """The inverse of `to_xarray`."""
        names, paths = (tuple(stored[name].values.tolist()) for name in ("image", "paths"))
        arrays = {name: stored[name].values for name in ("sizes", "windows", "confidence", "evidence", "used")}
        return cls(names, paths, **arrays, basis=stored.attrs["basis"], previews=stored["previews"].values, source="")

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<InferredBoxes: {self.used.sum()} of {len(self)} images, {self.basis}>"


def _least_sure(confidence: np.ndarray) -> np.ndarray:
    return np.sort(np.argsort(confidence, kind="stable")[:MAX_PREVIEWS])


def _preview(picture: Picture) -> np.ndarray:
    width, height = (max(round(side * PREVIEW_SIDE / max(picture.size)), 1) for side in picture.size)
    pixels = np.rint(picture.read(size=(width, height)).clip(0, 1) * 255).astype(np.uint8)
    return np.pad(pixels, ((0, PREVIEW_SIDE - height), (0, PREVIEW_SIDE - width), (0, 0)), mode="edge")
