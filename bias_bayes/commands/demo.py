"""The demo: faces learned from photographs that scikit-image ships, then scored on others and found in a scene.

It also counts the coins in a photograph.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import skimage.data
from matplotlib.figure import Figure
from skimage.transform import resize

import bias_bayes as bb
from bias_bayes.data import Examples, Picture
from bias_bayes.data.geometry import iou
from bias_bayes.evaluation.metrics import MATCH
from bias_bayes.report import plot_count, plot_design, plot_detections

if TYPE_CHECKING:
    from bias_bayes.fitting.fit import Fit
    from bias_bayes.views import Views

TRAINING = 10
FACES, SIDE = 100, 25  # `lfw_subset` has this many faces, then as many other patches, each this many pixels square
LABEL = "demo face"
PICTURES = ("regions.png", "detections.png")
# The left, top and side in pixels of each face in the scene.
PLACES = (
    *((24, 22, 64), (300, 20, 44), (410, 70, 72), (440, 215, 40), (60, 290, 56), (172, 410, 48), (420, 380, 60)),
    *((120, 8, 46), (372, 12, 42), (340, 84, 48), (70, 180, 52), (355, 268, 50), (178, 300, 60), (30, 410, 68)),
    *((280, 450, 50), (440, 290, 54)),
)
SCENE_SIZES = 36, 80
COINS = 24  # in scikit-image's photograph, of which these are boxed:
BOXED_COINS = (192, 30, 240, 73), (25, 104, 67, 146), (315, 156, 380, 218), (84, 175, 124, 216), (220, 236, 269, 284)


def training_faces() -> Examples:
    """The faces that the demo learns from."""
    return _patches(range(TRAINING))


def held_out_error(views: "Views") -> str:
    """How well the views tell the faces that they never saw from the other patches."""
    result = bb.evaluate(views, _patches(range(TRAINING, 2 * FACES)), (SIDE, SIDE))
    return (
        f"Held out: {result.present.sum()} faces and {(~result.present).sum()} other patches. "
        f"Equal error rate {result.equal_error_rate:.1%}, AUC {result.auc:.3f}."
    )


def counted_coins() -> str:
    """A job with nothing pasted: box a few coins in a photograph, and count them all."""
    photograph = skimage.data.coins()
    views = bb.fit(Examples.from_arrays([photograph], [BOXED_COINS]), quick=True).views()
    found = bb.Recognizer(views).detect(photograph)
    return f"Counting: from boxes on {len(BOXED_COINS)} of a photograph's {COINS} coins, it finds {len(found)}."


def scene() -> tuple[np.ndarray, np.ndarray]:
    """A photograph that is no part of the background, with the first held-out faces pasted in; and their boxes."""
    pixels = skimage.data.camera() / 255
    for face, (x, y, side) in zip(skimage.data.lfw_subset()[TRAINING:], PLACES, strict=False):
        pixels[y : y + side, x : x + side] = resize(face, (side, side), order=3)
    return pixels, np.array([(x, y, x + side, y + side) for x, y, side in PLACES])


def write_outputs(fit: "Fit", directory: Path) -> None:
    """Write the fit and its pictures in an empty directory."""
    fit.save(directory)
    for name, figure in zip(PICTURES, (_regions(fit), _detections(fit.views())), strict=True):
        figure.savefig(directory / name, dpi=130)


def _patches(indices: range) -> Examples:
    pixels = skimage.data.lfw_subset()
    pictures = tuple(Picture.from_array(pixels[index], f"lfw_subset[{index}]") for index in indices)
    boxes = tuple(np.tile([0, 0, SIDE, SIDE], (int(index < FACES), 1)) for index in indices)
    return Examples(pictures, boxes, tuple((LABEL,) * len(faces) for faces in boxes), LABEL, "lfw_subset")


def _regions(fit: "Fit") -> Figure:
    figure = Figure((11, 6.4), layout="constrained")
    top, bottom = figure.subfigures(2, squeeze=False, height_ratios=(1, 3.3)).ravel()
    top.suptitle(f"The {TRAINING} training faces, {SIDE} pixels square")
    for axes, picture in zip(top.subplots(1, TRAINING), training_faces().pictures, strict=True):
        axes.imshow(picture.read())
        axes.set_axis_off()
    left, right = bottom.subplots(1, 2, width_ratios=(1, 1.25))
    plot_design(left, fit, example=None)
    left.set_title(f"{len(fit.design())} inferred regions, on the mean face")
    plot_count(right, fit)
    right.set_title("The posterior over their count")
    right.spines[["top", "right"]].set_visible(False)
    return figure


def _detections(views: "Views") -> Figure:
    pixels, truths = scene()
    found = bb.Recognizer(views).detect(pixels, SCENE_SIZES, top=len(truths))
    hits = sum(bool((iou(box, found.boxes) >= MATCH).any()) for box in truths)
    figure = Figure((6.4, 7), layout="constrained")
    axes = figure.add_subplot()
    plot_detections(axes, pixels, found)
    axes.set_title(
        f"{len(truths)} held-out faces, pasted into a photograph. {hits} of the best {len(found)} boxes are on one.\n"
        f"Each box has its score, and is dashed if that is below the threshold, {found.threshold:.0f}.",
        fontsize="medium",
    )
    return figure
