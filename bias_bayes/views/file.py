"""The exported design: all that the recognizer needs, as versioned JSON."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw
from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from bias_bayes.data import Examples, PictureLike, as_picture
from bias_bayes.data.cards import CARD_SIDE, card
from bias_bayes.data.overwrite import write_text
from bias_bayes.data.settings import Settings, read_versioned
from bias_bayes.retina import Frame, Pose, Retina
from bias_bayes.retina.warping import source_channels
from bias_bayes.views.migrations import migrate_version_1, migrate_version_2
from bias_bayes.views.sizes import SizeRanges
from bias_bayes.views.tail import Tail

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

FORMAT_VERSION = 3
MAX_REACH = 12  # cells beyond the frame
_FIXATION_ARRAYS = ("mean", "fixation_weights")
MAX_VIEWS = 1024
MAX_STRETCH = 0.15  # beyond which neighbouring stretches would no longer match the same object
MAX_BYTES = 200_000_000
DIGITS = 4  # kept of each array, counted from its largest value; in memory too, so that saving changes nothing


def rounded(values: Any) -> np.ndarray:
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError("not a rectangular array of numbers") from error
    if not (array.size and np.abs(array).max() < 1e9):
        raise ValueError("empty, or holds a number that is missing or out of range")
    array = array.round(DIGITS - int(np.floor(np.log10(np.abs(array).max() + 1e-12)))) + 0.0  # no negative zeros
    array.flags.writeable = False
    return array


Numbers = Annotated[np.ndarray, PlainValidator(rounded), PlainSerializer(np.ndarray.tolist)]


class View(Settings):
    """One fixation region with its filter. A channel is one detector of one field size, with the size varying slowest.

    Its score is Σ `weights` × maps + Σ `texture_weights` × texture − `separation` / 2, where the maps are measured from
    the background's mean.

    Attributes:
        sites: Row and column of each of the region's sites in the frame.
        origin: The frame's row and column of the filter's first cell. The filter may extend beyond the frame.
        weights: (channels, height, width): the filter.
        texture_weights: (height, width): how much of each cell's texture score is this view's.
        separation: Its part of the squared Mahalanobis distance between the object and the background.
        mean: (fields, detectors): the mean fixation in its region.
        fixation_weights, fixation_separation: The log likelihood ratio of one fixation x, taken alone, is
            fixation_weights · x − fixation_separation / 2. The separation is also that ratio's variance.
        spread: The standard deviation of its offset from its position in a deformable search, in cells.
    """

    sites: tuple[tuple[int, int], ...] = Field(min_length=1)
    origin: tuple[int, int]
    weights: Numbers
    texture_weights: Numbers
    separation: float
    mean: Numbers
    fixation_weights: Numbers
    fixation_separation: float = Field(ge=0)
    spread: float = Field(default=1.0, gt=0)


class Views(Settings):
    """A category's views, with the retina and the background's statistics that they are measured in.

    Attributes:
        background_mean: (sizes, detectors).
        texture: (channels, channels): a cell's channels x have the texture score xᵀ `texture` x − `texture_offset`.
        texture_offset: The constant of that score.
        outline: (detectors,), if the bank `outlines`: weights that tell a cell of the object from one around it.
        prior_weight: If the bank has hypotheses, the score that one nat of their log prior adds.
        deformable: Whether each view may move or be occluded, by default. The thresholds are those of that search.
        shape_weight: Nats per unit of a view's log Gaussian offset density: shape against appearance.
        dense_scales: Whether to search 6 scales an octave, in place of interpolating boxes between 3.
        both_ways: Whether to search for the mirrored object too.
        turned: Whether to search at every turn that the bank has.
        stretch: The standard deviation of a new object's log stretch, by which it is wider and lower than the frame.
        sizes: The sizes to search for by default, if the examples said anything on them.
        smallest: The smallest training object, as a share of the root of its image's area. It serves without `sizes`.
        raw_tail, standard_tail: The background's highest scores, as they are and standardized within each image.
    """

    format_version: Literal[3] = 3
    label: str | None = None
    retina: Retina
    frame: Frame
    deformable: bool = False
    shape_weight: float = Field(default=1.0, ge=0)
    dense_scales: bool = False
    both_ways: bool = False
    turned: bool = False
    stretch: float = Field(default=0.0, ge=0, le=MAX_STRETCH)
    sizes: SizeRanges | None = None
    smallest: float = Field(default=1.0, gt=0)
    raw_tail: Tail | None = None
    standard_tail: Tail | None = None
    background_mean: Numbers
    texture: Numbers
    texture_offset: float
    outline: Numbers | None = Field(default=None, exclude_if=lambda value: value is None)
    prior_weight: float | None = Field(default=None, gt=0, lt=1e9, exclude_if=lambda value: value is None)
    views: tuple[View, ...] = Field(min_length=1, max_length=MAX_VIEWS)

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, content: Any) -> Any:
        for version, migrate in ((1, migrate_version_1), (2, migrate_version_2)):
            if isinstance(content, dict) and content.get("format_version") == version:
                try:
                    if len(content["views"]) > MAX_VIEWS:
                        raise ValueError(f"views: more than {MAX_VIEWS}")
                    content = migrate(content)
                except (KeyError, TypeError, IndexError) as error:
                    raise ValueError(f"a part is missing or of the wrong kind: {error}") from error
        return content

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        size_count, detector_count = len(self.retina.sizes), self.retina.shape[1]
        channel_count = size_count * detector_count
        arrays: list[tuple[str, np.ndarray, tuple[int, ...]]] = [
            ("background_mean", self.background_mean, (size_count, detector_count)),
            ("texture", self.texture, (channel_count, channel_count)),
        ]
        if self.outline is not None:
            arrays.append(("outline", self.outline, (detector_count,)))
        for index, view in enumerate(self.views):
            if view.texture_weights.ndim != 2:
                raise ValueError(f"views.{index}.texture_weights: needs 2 axes, not {view.texture_weights.ndim}")
            arrays.append((f"views.{index}.weights", view.weights, (channel_count, *view.texture_weights.shape)))
            arrays += [(f"views.{index}.{name}", getattr(view, name), self.retina.shape) for name in _FIXATION_ARRAYS]
            if np.min(view.sites) < 0 or (np.max(view.sites, axis=0) >= self.frame.shape).any():
                raise ValueError(f"views.{index}.sites: a site lies outside the frame of {self.frame.shape} cells")
        for name, array, shape in arrays:
            if array.shape != shape:
                raise ValueError(f"{name}: the retina needs the shape {shape}, not {array.shape}")
        if self.reach > MAX_REACH:
            raise ValueError(f"views: a filter extends {self.reach} cells beyond the frame; the limit is {MAX_REACH}")
        return self

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read `views.json`, or the one in a fit's folder."""
        path = Path(path) / "views.json" if Path(path).is_dir() else Path(path)
        return read_versioned(cls, path, kind="a views file", newest=FORMAT_VERSION, most_bytes=MAX_BYTES)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the views as JSON. An existing file at `path` is replaced only with `overwrite`."""
        write_text(Path(path), self.model_dump_json(), overwrite=overwrite)

    def mirrored(self) -> Self | None:
        """The views of the object facing the other way, if the retina looks the same in a mirror."""
        fields, detectors = self.retina.mirrored_fields, self.retina.bank.mirrored_detectors
        if fields is None or detectors is None:
            return None
        channels, width = source_channels(self.retina, Pose(0, 0, 1, mirrored=True)), self.frame.shape[1]

        def mirror_view(view: View) -> View:
            changes = {
                "sites": tuple((row, width - 1 - column) for row, column in view.sites),
                "origin": (view.origin[0], width - view.origin[1] - view.weights.shape[2]),
                "weights": view.weights[channels, :, ::-1],
                "texture_weights": view.texture_weights[:, ::-1],
            }
            return view.model_copy(
                update=changes | {name: getattr(view, name)[fields][:, detectors] for name in _FIXATION_ARRAYS}
            )

        texture = self.texture[channels][:, channels]
        return self.model_copy(update={"views": tuple(map(mirror_view, self.views)), "texture": texture})

    @property
    def reach(self) -> int:
        """How many cells beyond the frame the filters extend."""
        origins = np.array([view.origin for view in self.views])
        ends = origins + [view.texture_weights.shape for view in self.views]
        return int(max(-origins.min(), (ends - self.frame.shape).max(), 0))

    def get_filters(self) -> np.ndarray:
        """Return (views, channels, height, width): each view's `weights` on the frame and `reach` cells around it."""
        reach = self.reach
        filters = np.zeros((len(self), len(self.texture), *np.add(self.frame.shape, 2 * reach)), np.float32)
        for padded, view in zip(filters, self.views, strict=True):
            (top, left), (height, width) = np.add(view.origin, reach), view.texture_weights.shape
            padded[:, top : top + height, left : left + width] = view.weights
        return filters

    def stacked(self, name: str) -> np.ndarray:
        """(views, fields, detectors): `mean` or `fixation_weights` of every view."""
        return np.stack([getattr(view, name) for view in self.views])

    @property
    def separations(self) -> np.ndarray:
        """Each view's share of the squared Mahalanobis distance between the object and the background."""
        return np.array([view.separation for view in self.views])

    @property
    def fixation_separations(self) -> np.ndarray:
        return np.array([view.fixation_separation for view in self.views])

    @property
    def members(self) -> np.ndarray:
        """(views, sites): which sites each view has, in row-major order."""
        grids = np.zeros((len(self), *self.frame.shape), bool)
        for grid, view in zip(grids, self.views, strict=True):
            grid[*np.transpose(view.sites)] = True
        return grids.reshape(len(self), -1)

    @property
    def centres(self) -> np.ndarray:
        """(views, 2): x, y in object sizes from the object's centre."""
        members = self.members
        return members @ self.frame.locations / members.sum(axis=1, keepdims=True)

    @property
    def rectangles(self) -> np.ndarray:
        """(views, 4): x0, y0, x1, y1 in object sizes from the centre, with the mean and spread of the view's sites."""
        places = [self.frame.locations[row] for row in self.members]
        centres = self.centres
        halves = np.sqrt(12 * np.array([sites.var(axis=0) for sites in places]) + self.frame.pitch**2) / 2
        return np.c_[centres - halves, centres + halves]

    def boxes(self, box: ArrayLike | Pose) -> np.ndarray:
        """(views, 4): the views' rectangles in pixels, on an object with this box or pose."""
        pose = box if isinstance(box, Pose) else self.frame.pose(np.asarray(box, dtype=float))
        corners = pose.to_picture(self.rectangles[:, [[0, 1], [0, 3], [2, 1], [2, 3]]])
        return np.c_[corners.min(axis=1), corners.max(axis=1)]

    def on(
        self, examples: Examples | PictureLike, box: ArrayLike | None = None, *, poses: Iterable[Pose] | None = None
    ) -> Examples:
        """The views as labelled boxes on every object of `examples`, or on one image and its object's `box`.

        Each object is taken as upright, unless `poses` gives them all in order. Views are cut to the image, so one in
        the margin may be missing. `bias_bayes.write_coco` and `write_voc` take the result.
        """
        if not isinstance(examples, Examples):
            picture = as_picture(examples)
            examples = Examples.from_arrays([picture], [(0, 0, *picture.size) if box is None else box])
        boxes, labels, places = [], [], iter(np.concatenate(examples.boxes) if poses is None else poses)
        for picture, objects in zip(examples.pictures, examples.boxes, strict=True):
            placed = np.reshape([self.boxes(next(places)) for _ in objects], (-1, 4)).clip(0, np.tile(picture.size, 2))
            visible = (placed[:, 2:] - placed[:, :2] > 1).all(axis=1)
            boxes.append(placed[visible])
            labels.append(tuple(f"view_{index % len(self)}" for index in np.flatnonzero(visible)))
        return Examples(examples.pictures, tuple(boxes), tuple(labels), None, examples.source)

    def to_pandas(self) -> "pd.DataFrame":
        """One row a view: its rectangle in object sizes from the centre, its number of sites, and its separation."""
        import pandas as pd

        table = pd.DataFrame(self.rectangles, columns=["x0", "y0", "x1", "y1"]).rename_axis("view")
        return table.assign(sites=self.members.sum(axis=1), separation=self.separations)

    def to_xarray(self) -> "xr.Dataset":
        """`to_pandas`, with each view's `members`, its `weights` from `get_filters`, and its arrays of a fixation."""
        arrays: dict[str, Any] = {
            name: (("view", "field", "detector"), self.stacked(name)) for name in _FIXATION_ARRAYS
        }
        filters = self.get_filters()
        by_size = filters.reshape(len(self), *self.background_mean.shape, *filters.shape[2:])
        arrays["weights"] = ("view", "field_size", "detector", "filter_row", "filter_column"), by_size
        members = (("view", "row", "column"), self.members.reshape(-1, *self.frame.shape))
        dataset = self.to_pandas().to_xarray().assign(**arrays, members=members)
        return dataset.assign_coords(detector=list(self.retina.bank.detectors))

    def __len__(self) -> int:
        return len(self.views)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Views) and self.model_dump() == other.model_dump()

    def __repr__(self) -> str:
        label = "" if self.label is None else f" of {self.label!r}"
        return f"<Views: {len(self)}{label}, on {self.frame.shape[0]}×{self.frame.shape[1]} sites>"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        sides, weights = np.array(self.frame.shape[::-1]), self.separations / self.members.sum(axis=1)
        zoom = CARD_SIDE // sides.max()
        pen = ImageDraw.Draw(image := Image.new("RGB", tuple(sides * zoom + 1), "white"))
        corners = np.rint((self.rectangles / self.frame.pitch + np.tile(sides, 2) / 2) * zoom)
        for box, share in zip(corners.tolist(), np.sqrt(weights.clip(0) / max(weights.max(), 1e-12)), strict=True):
            pen.rectangle(box, tuple(round(255 - share * fall) for fall in (255, 175, 110)), "grey")
        pen.rectangle([*[self.frame.margin * zoom] * 2, *((sides - self.frame.margin) * zoom).tolist()], None, "black")
        state = "without a threshold" if self.raw_tail is None else "with a threshold"
        note = "A darker view tells more at each site, and the box is black. "
        note += f"The detectors are {self.retina.bank.name}; {state}."
        return card(repr(self)[1:-1], [image], [note])
