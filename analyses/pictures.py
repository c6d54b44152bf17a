"""Draws the manual's two pictures: the README's regions and count, and the concepts page's retina."""

from pathlib import Path

import numpy as np
import skimage.data
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import bias_bayes as bb
from bias_bayes import report
from bias_bayes.commands.demo import BOXED_COINS
from bias_bayes.data.drawing import COLOUR
from bias_bayes.retina.canvas import CELL

DOCS = Path(__file__).parents[1] / "docs"
RING_COLOURS = "#d55e00", "#e69f00", "#0072b2"
# A design on 8 × 8 sites, as each tile and its region: left, top, width and height.
DESIGN = (
    ((0, 0, 3, 4), (1, 1, 2, 2)),
    ((3, 0, 5, 4), (4, 0, 3, 3)),
    ((0, 4, 6, 4), (1, 5, 2, 2)),
    ((6, 4, 2, 4), (6, 5, 1, 1)),
)


def regions_and_count() -> Figure:
    """A fit of the demo's five coins, at the resolution of larger objects, which shows the fields better."""
    photograph = skimage.data.coins()
    fit = bb.fit(bb.Examples.from_arrays([photograph], [BOXED_COINS]), retina=bb.Retina())
    figure = Figure(figsize=(10.5, 3.3), layout="constrained")
    left, middle, right = figure.subplots(1, 3, width_ratios=(1.25, 1, 1.15))
    left.imshow(photograph, cmap="gray")
    for x0, y0, x1, y1 in BOXED_COINS:
        left.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, color=COLOUR, linewidth=2))
    left.set_axis_off()
    field_counts = (fit.get_field_posterior()["site_count"] > 0).sum("field")
    report.plot_design(fit, example=3, retina=int(field_counts.argmax("view")), axes=middle)
    report.plot_count(fit, evidence=False, axes=right)
    titles = "Five boxed examples", "The regions, and one view's retina", "The posterior over their number"
    for axes, title in zip((left, middle, right), titles, strict=True):
        axes.set_title(title, fontsize="large")
    return figure


def retina_and_design() -> Figure:
    """The default retina's fields, beside a small design."""
    figure = Figure(figsize=(9, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    _lattice(left, 9, "One fixation: the retina")
    for ring, colour in zip(bb.Retina().rings, RING_COLOURS, strict=True):
        side = ring.size / CELL
        for down, across in ring.offsets:
            corner = 4.5 + across - side / 2, 4.5 + down - side / 2
            left.add_patch(Rectangle(corner, side, side, facecolor=(colour, 0.35), edgecolor=colour, linewidth=1.5))
    left.plot(4.5, 4.5, "k+", markersize=10)
    _point_at(left, 9, {"a field of 8 px": (6.9, 2.1), "the fixation": (4.6, 4.45), "a field of 4 px": (4.5, 5.7)})

    _lattice(right, 8, "One object: a design of four regions")
    for tile, region in DESIGN:
        right.add_patch(Rectangle(region[:2], *region[2:], facecolor=(RING_COLOURS[2], 0.35)))
        right.add_patch(Rectangle(tile[:2], *tile[2:], fill=False, linewidth=2))
    right.plot(*(np.indices((8, 8)).reshape(2, -1) + 0.5), "k.", markersize=3)
    _point_at(right, 8, {"a site": (7.55, 0.5), "a region": (6.8, 2), "a tile's edge": (6, 4.6), "the frame": (8, 7)})
    return figure


def _lattice(axes: Axes, cells: int, title: str) -> None:
    for draw in (axes.hlines, axes.vlines):
        draw(range(cells + 1), 0, cells, colors="0.85", linewidths=0.8, zorder=0)
    axes.set(xlim=(-0.2, 1.4 * cells), ylim=(cells + 0.2, -0.2), aspect="equal")
    axes.set_title(title, loc="left")
    axes.set_axis_off()


def _point_at(axes: Axes, cells: int, names: dict[str, tuple[float, float]]) -> None:
    for name, (x, y) in names.items():
        axes.annotate(name, (x, y), (cells + 0.6, y), va="center", arrowprops={"arrowstyle": "->"})


if __name__ == "__main__":
    retina_and_design().savefig(DOCS / "retina.png", dpi=100)
    regions_and_count().savefig(DOCS / "regions.png", dpi=100)
