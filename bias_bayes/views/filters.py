"""A view's filter on the retina's maps, cropped to the cells that it weighs."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from bias_bayes.maths.rectangles import get_bounding_rectangles
from bias_bayes.retina import surround


def crop_filter(
    by_pattern: Float[np.ndarray, "patterns channels rows columns"],
    extent: Bool[np.ndarray, "rows columns"],
    tile: Bool[np.ndarray, "rows columns"],
    textured: Bool[np.ndarray, "rows columns"],
) -> dict[str, Any]:
    """Return a `View`'s `origin`, `weights` and `texture_weights`.

    Args:
        by_pattern: Weights on each site's surround.
        extent: Sites that the filter must span. They include the next two.
        tile: The sites of `by_pattern` that belong to the view.
        textured: The sites whose texture it scores.
    """
    top, left, bottom, right = get_bounding_rectangles(extent[None])[0].tolist()
    window = np.s_[top:bottom, left:right]
    return {
        "origin": (top - surround.REACH, left - surround.REACH),
        "weights": surround.spread(by_pattern[..., *window] * tile[window]),
        "texture_weights": np.pad(textured[window], surround.REACH),
    }
