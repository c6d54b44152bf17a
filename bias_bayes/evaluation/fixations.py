"""The 2009 study's measure: how well one fixation tells a view from the background.

It gets easier as a view shrinks, so compare designs by it only at one count and area.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float

from bias_bayes.data import Examples
from bias_bayes.maths.roc import Roc
from bias_bayes.recognition.sequential import fixation_ratios, standardized
from bias_bayes.retina import Pose, Retina
from bias_bayes.retina.canvas import CELL, Canvas
from bias_bayes.retina.maps import patch_maps
from bias_bayes.views import Views

SCATTERED = 48  # fixations at random places in each image


@dataclass(frozen=True, eq=False)
class Fixations:
    """Test images as the retina sees them at their object's scale, or without one at the median scale.

    Attributes:
        present: Whether each image has the object.
        zooms, maps: Of those that do. The maps have a border as wide as the retina's reach.
        scattered: (images, fixations, fields, detectors), of all.
    """

    present: np.ndarray
    zooms: np.ndarray
    maps: list[np.ndarray]
    scattered: np.ndarray

    @classmethod
    def of(cls, test: Examples, retina: Retina, seed: int = 0) -> Self:
        """An image's first box is its object."""
        present, generator = np.array([len(boxes) > 0 for boxes in test.boxes]), np.random.default_rng(seed)
        sizes = np.array([Pose.of(boxes[0]).size if len(boxes) else np.nan for boxes in test.boxes])
        zooms = retina.object_size / np.where(present, sizes, np.nanmedian(sizes))
        levels = (Canvas.of(picture, zoom).level(zoom) for picture, zoom in zip(test.pictures, zooms, strict=True))
        kept, scattered, border = [], [], (retina.reach, retina.reach)
        for has_object, maps in zip(present, patch_maps(levels, retina), strict=True):
            padded = np.pad(maps, ((0, 0), border, border, (0, 0)), constant_values=np.nan)
            scattered.append(retina.read(padded, generator.integers(maps.shape[1:3], size=(SCATTERED, 2)) + border))
            kept += [padded] * int(has_object)
        return cls(present, zooms[present], kept, np.array(scattered))

    def errors(
        self, views: Views, points: Sequence[Sequence[Float[np.ndarray, "_points 2"]]], *, per_image: bool = False
    ) -> Float[np.ndarray, "images views"]:
        """Each image's share of wrong fixations, at each view's equal error point.

        `points` has, for each image with the object and each view, the x, y of the fixations inside that view. An image
        without the object is judged on its scattered ones. So either kind's mean is the equal error rate.
        """
        usual, retina = fixation_ratios(views, self.scattered), views.retina
        inside = []
        for maps, zoom, own, ordinary in zip(self.maps, self.zooms, points, usual[self.present], strict=True):
            last = np.subtract(maps.shape[1:3], 2 * retina.reach + 1)
            cells = np.clip(np.concatenate(own)[:, ::-1] * zoom // CELL, 0, last).astype(int) + retina.reach
            ratios = fixation_ratios(views, retina.read(maps, cells))
            ratios = standardized(views, ratios, ordinary) if per_image else ratios
            inside.append(np.split(ratios, np.cumsum([len(view) for view in own[:-1]])))
        outside = usual[~self.present]
        outside = standardized(views, outside, outside[:, None]) if per_image else outside
        errors = np.empty((len(self.present), len(views)))
        for view in range(len(views)):
            positive = [image[view][:, view] for image in inside]
            roc = Roc.of(np.concatenate(positive), outside[..., view].ravel())
            cut = roc.thresholds[np.abs(1 - roc.hits - roc.false_alarms).argmin()]
            errors[self.present, view] = [np.mean(ratios < cut) for ratios in positive]
            errors[~self.present, view] = (outside[..., view] >= cut).mean(axis=1)
        return errors
