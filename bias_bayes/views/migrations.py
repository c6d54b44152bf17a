"""Older versions of `views.json`, converted to the current filters."""

from typing import Any

import numpy as np
import scipy

from bias_bayes.maths.rectangles import get_bounding_rectangles
from bias_bayes.retina import Frame, Retina, surround
from bias_bayes.views.filters import crop_filter


def migrate_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had weights on a fixation's fields, no separations, and one texture for each field size."""
    views = [view | {"separation": float(np.vdot(view["weights"], view["mean"]))} for view in content["views"]]
    texture = scipy.linalg.block_diag(*np.array(content["texture"], float))
    return content | {"format_version": 2, "whitened": False, "texture": texture, "views": views}


def migrate_version_2(content: dict[str, Any]) -> dict[str, Any]:
    """Version 2 had one set of weights for a view, applied to the mean over its sites.

    If `whitened`, they were on each site's surround, and the texture was summed over the box. Otherwise they were on a
    fixation's fields, the texture was summed over each view, and the search was that of the star model.
    """
    content = dict(content)
    is_whitened = content.pop("whitened")
    retina, frame = Retina.model_validate(content["retina"]), Frame.model_validate(content["frame"])
    masks = np.zeros((len(content["views"]), *frame.shape), bool)
    for mask, view in zip(masks, content["views"], strict=True):
        mask.flat[np.ravel_multi_index(tuple(np.transpose(view["sites"])), frame.shape)] = True
    nearest_sites = scipy.ndimage.distance_transform_edt(~masks.any(axis=0), return_indices=True)[1]
    owners = masks.argmax(axis=0)[*nearest_sites]
    views = []
    for index, (mask, view) in enumerate(zip(masks, content["views"], strict=True)):
        weights = np.array(view["weights"], float) / mask.sum()
        if is_whitened:
            by_pattern = weights.reshape(len(surround.PATTERNS), len(retina.sizes) * retina.shape[1], 1, 1)
            by_pattern = np.broadcast_to(by_pattern, (*by_pattern.shape[:2], *frame.shape))
            textured = (owners == index) & frame.in_box
            views.append(view | crop_filter(by_pattern, mask | textured, mask, textured))
        else:
            views.append(view | _spread_fixation_weights(weights.reshape(retina.shape), mask, retina))
    search = {"deformable": not is_whitened, "dense_scales": not is_whitened}
    return content | {"format_version": 3, "views": views, **search}


def _spread_fixation_weights(weights: np.ndarray, mask: np.ndarray, retina: Retina) -> dict[str, Any]:
    top, left, bottom, right = get_bounding_rectangles(mask[None])[0].tolist()
    sites = np.pad(mask[top:bottom, left:right], retina.reach)
    by_size = np.zeros((len(retina.sizes), retina.shape[1], *sites.shape))
    for field_weights, size_index, offset in zip(weights, retina.map_of_field, retina.offsets, strict=True):
        by_size[size_index] += np.multiply.outer(field_weights, np.roll(sites, offset, axis=(0, 1)))
    origin = top - retina.reach, left - retina.reach
    return {"origin": origin, "weights": np.concatenate(by_size), "texture_weights": sites}
