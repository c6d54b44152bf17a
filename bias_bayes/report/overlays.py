"""Regions and detections, drawn over the photographs."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke

from bias_bayes.data import PictureLike, as_picture
from bias_bayes.data.drawing import COLOUR, preview
from bias_bayes.errors import InputError
from bias_bayes.inference.lattice import MAX_COUNT
from bias_bayes.recognition import Detections
from bias_bayes.report.figures import plot
from bias_bayes.results.findings import shortened
from bias_bayes.results.summary import Summary
from bias_bayes.views.designs import Design

BORDER = 2  # cells that a thumbnail shows around the frame


@plot
def plot_design(
    axes: Axes, fit: Summary, design: Design | None = None, example: int | None = 0, *, retina: int | None = None
) -> None:
    """A design's regions on an example, with the borders of their tiles.

    Args:
        fit: The fit.
        design: Regions in its frame; by default those of `fit.views()`.
        example: Which of the first twelve examples to draw on, as aligned; None for their mean.
        retina: The index of a view whose fields to draw.
        axes: Where to draw; by default in a new figure of pyplot.

    Returns:
        The axes.
    """
    _show_example(axes, fit, example)
    design, shape = fit.design() if design is None else design, fit.observations.frame.shape
    if len(design) <= MAX_COUNT:  # more tiles would hide the photograph
        _outline(axes, design.get_owners(shape) == np.arange(len(design))[:, None], shape, 0.7, "white")
    if retina is not None:
        if not 0 <= retina < len(design):
            raise InputError(f"retina must be the index of one of {len(design)} views, not {retina}")
        retinas = fit.get_retinas(design)
        masks = retinas.masks[retinas.view_indices == retina]
        axes.add_collection(
            PolyCollection(list(_squares(masks.any(axis=0))), facecolors="cyan", alpha=0.15, linewidths=0)
        )
        _outline(axes, masks, shape, 1.2, "cyan")
    is_member = design.members.any(axis=0).reshape(shape)
    axes.add_collection(PolyCollection(list(_squares(is_member)), facecolors=COLOUR, alpha=0.45, linewidths=0))
    _outline(axes, design.members, shape, 1.0)


@plot
def plot_outlines(axes: Axes, fit: Summary, example: int | None = 0) -> None:
    """The representative regions' boundaries alone, which leave the photograph clear to see.

    Args:
        fit: The fit.
        example: Which of the first twelve examples to draw on, as aligned; None for their mean.
        axes: Where to draw; by default in a new figure of pyplot.

    Returns:
        The axes.
    """
    _show_example(axes, fit, example)
    _outline(axes, fit.inferred_design.members, fit.observations.frame.shape, 0.6)


@plot
def plot_regions(axes: Axes, fit: Summary, example: int | None = 0) -> None:
    """The representative regions. A cross spans the 90% interval of a centre, and fades if few draws have it.

    Args:
        fit: The fit.
        example: Which of the first twelve examples to draw on, as aligned; None for their mean.
        axes: Where to draw; by default in a new figure of pyplot.

    Returns:
        The axes.
    """
    design, regions = fit.inferred_design, fit.regions()
    plot_design(axes, fit, design, example)
    frame = fit.observations.frame
    x, y = (regions[name].values / frame.pitch + side / 2 for name, side in zip("xy", frame.shape[::-1], strict=True))
    arms = np.r_[np.stack([x[::2].T, y[[1, 1]].T], axis=-1), np.stack([x[[1, 1]].T, y[::2].T], axis=-1)]
    presence = regions["presence"].values
    for colour, width in (("black", 1.8), ("white", 0.8)):
        axes.add_collection(LineCollection(list(arms), colors=colour, linewidths=width, alpha=np.tile(presence, 2)))
    axes.scatter(x[1], y[1], min(9, 300 / len(design)), "white", edgecolors="black", linewidths=0.3, zorder=3)


@plot
def plot_coassignment(axes: Axes, fit: Summary, site: tuple[int, int] | None = None) -> None:
    """The chance of a boundary between tiles, over all draws.

    Args:
        fit: The fit.
        site: A row and column. Show instead the chance that each site shares a region with that one.
        axes: Where to draw; by default in a new figure of pyplot.

    Returns:
        The axes.
    """
    rows, columns = fit.observations.frame.shape
    _show_example(axes, fit, None)
    if site is None:
        partition = fit.groups["partition"]
        labels = partition.get("tile_labels", partition["labels"]).values.reshape(-1, rows, columns)
        down, right = ((np.diff(labels, axis=axis) == 0).mean(axis=0) for axis in (1, 2))
        apart = np.r_[
            np.pad(1 - down, ((1, 1), (0, 0)), constant_values=np.nan).ravel(),
            np.pad(1 - right, ((0, 0), (1, 1)), constant_values=np.nan).ravel(),
        ]
        order = np.argsort(apart)[: np.isfinite(apart).sum()]
        lines = LineCollection(list(_sides((rows, columns))[order]), linewidths=0.3 + 1.5 * apart[order] ** 2)
        lines.set(array=apart[order], cmap="inferno", clim=(0, 1), capstyle="round")
        axes.figure.colorbar(axes.add_collection(lines), ax=axes, label="chance of a boundary", shrink=0.8)
    elif 0 <= site[0] < rows and 0 <= site[1] < columns:
        mesh = axes.pcolormesh(fit.coassignment().values[*site], vmin=0, vmax=1, alpha=0.7)
        axes.plot(site[1] + 0.5, site[0] + 0.5, "k+")
        axes.figure.colorbar(mesh, ax=axes, label="chance of sharing its region", shrink=0.8)
    else:
        raise InputError(f"the site {site} lies outside the frame of {rows} rows and {columns} columns")


@plot
def plot_detections(axes: Axes, image: PictureLike, detections: Detections, *, views: bool = False) -> None:
    """Each box with its score in nats, dashed if it is below the threshold.

    Args:
        image: The image that was searched.
        detections: What was found in it.
        views: Add a dot where each view matched.
        axes: Where to draw; by default in a new figure of pyplot.

    Returns:
        The axes.
    """
    picture = as_picture(image)
    width, height = picture.size
    axes.imshow(preview(picture), extent=(0, width, height, 0))
    edge = [withStroke(linewidth=3, foreground="black")]
    for (x0, y0, x1, y1), score in zip(detections.boxes, detections.scores, strict=True):
        style = "--" if score < detections.threshold else "-"
        axes.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, color=COLOUR, ls=style, path_effects=edge))
        corner = max(x0, 0), max(y0, 0)
        axes.annotate(
            f"{score:.0f}", corner, (3, -3), textcoords="offset points", va="top", color=COLOUR, path_effects=edge
        )
    if views:
        x, y = detections.view_centres[np.isfinite(detections.view_scores)].T
        axes.scatter(x, y, 4, COLOUR)
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()


@plot
def plot_inferred_box(axes: Axes, fit: Summary, image: int = 0) -> None:
    """The box inferred in one image, dashed if it wasn't learned from.

    Args:
        fit: A fit that was given no boxes.
        image: One of the indices in `fit.inferred_boxes.shown`.
        axes: Where to draw; by default in a new figure of pyplot.

    Returns:
        The axes.
    """
    found = fit.inferred_boxes
    if found is None:
        raise InputError("this fit was given its boxes, so it inferred none")
    if image not in found.shown:
        raise InputError(f"a fit keeps pictures of its images {found.shown.tolist()}, not of {image}")
    (width, height), (x0, y0, x1, y1) = found.sizes[image], found.boxes[image]
    side = max(width, height)
    axes.imshow(found.previews[found.shown.tolist().index(image)], extent=(0, side, side, 0), interpolation="bilinear")
    style, edge = "-" if found.used[image] else "--", [withStroke(linewidth=3, foreground="black")]
    axes.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, color=COLOUR, ls=style, path_effects=edge))
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()


def _show_example(axes: Axes, fit: Summary, example: int | None) -> None:
    """One thumbnail or the mean of all, in cells from the frame's top-left corner, with the box dashed."""
    seen = fit.observations
    if example is None:
        pixels = seen.thumbnails.mean(axis=0) / 255
    elif 0 <= example < len(seen.thumbnails):
        pixels, pose = seen.thumbnails[example], seen.poses[example]
        undone = ", ".join(["mirrored"] * pose.mirrored + [f"turned {pose.turn:.0f}°"] * bool(pose.turn))
        title = f"{shortened(seen.names[example])}\n" + f"({undone})" * bool(
            undone
        )  # two lines, so that pictures align
        axes.set_title(title, fontsize="small", parse_math=False)
    else:
        raise InputError(f"a fit keeps pictures of its examples 0 to {len(seen.thumbnails) - 1}, not of {example}")
    rows, columns = seen.frame.shape
    left, right, bottom, top = -BORDER, columns + BORDER, rows + BORDER, -BORDER
    axes.imshow(pixels, extent=(left, right, bottom, top), interpolation="bilinear")
    if margin := seen.frame.margin:
        height, width = seen.frame.box_shape
        edge = [withStroke(linewidth=2, foreground="black")]
        box = Rectangle((margin, margin), width, height, fill=False, color="white", ls="--", lw=1, path_effects=edge)
        axes.add_patch(box).set_zorder(2.5)
    axes.set(xlim=(-1, columns + 1), ylim=(rows + 1, -1))
    axes.set_axis_off()


def _outline(axes: Axes, members: np.ndarray, shape: tuple[int, int], width: float, colour: str = COLOUR) -> None:
    padded = np.pad(members.reshape(-1, *shape), ((0, 0), (1, 1), (1, 1)))
    level, upright = np.diff(padded[:, :, 1:-1], axis=1), np.diff(padded[:, 1:-1], axis=2)
    lines = _sides(shape)[np.r_[level.any(axis=0).ravel(), upright.any(axis=0).ravel()]]
    axes.add_collection(LineCollection(list(lines), colors=colour, linewidths=width, capstyle="projecting"))


def _sides(shape: tuple[int, int]) -> np.ndarray:
    """(sides, 2 ends, x and y): every cell's sides, the level ones first, each kind row by row."""
    rows, columns = shape
    level, upright = (np.indices(size)[::-1].reshape(2, -1).T for size in ((rows + 1, columns), (rows, columns + 1)))
    return np.r_[level[:, None] + [(0, 0), (1, 0)], upright[:, None] + [(0, 0), (0, 1)]]


def _squares(grid: np.ndarray) -> np.ndarray:
    return np.argwhere(grid)[:, None, ::-1] + [(0, 0), (1, 0), (1, 1), (0, 1)]
