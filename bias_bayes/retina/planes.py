"""The maps of a bank that gives planes: computed once for a band of scales, and resampled for each."""

import numpy as np
from jaxtyping import Float

from bias_bayes.errors import InputError
from bias_bayes.maths.fields import field_weights
from bias_bayes.retina.banks.bank import Bank
from bias_bayes.retina.canvas import Canvas, Patch
from bias_bayes.retina.layout import Retina

SCALE_BAND = 2.8  # the range of scales that share one computation of the planes


def plane_maps(patch: Patch, retina: Retina) -> Float[np.ndarray, "sizes detectors rows columns"]:
    """Each field's mean of the planes, which are taken to vary linearly between their samples."""
    if patch.source is None:
        raise InputError(f"the bank {retina.bank.name!r} needs patches that were cut from a canvas")
    canvas, zoom, xs, ys = patch.source
    planes, (x0, y0, x1, y1) = canvas_planes(canvas, zoom, retina.bank), canvas.box
    maps = []
    for size in retina.sizes:
        down, rows = field_weights((ys - y0) / (y1 - y0), size / zoom / (y1 - y0), planes.shape[1])
        across, columns = field_weights((xs - x0) / (x1 - x0), size / zoom / (x1 - x0), planes.shape[2])
        maps.append(down @ planes[:, rows, columns] @ across.T)
    return np.stack(maps)


def canvas_planes(canvas: Canvas, zoom: float, bank: Bank) -> Float[np.ndarray, "detectors rows columns"]:
    """The planes that serve `zoom`. The canvas keeps them."""
    band = int(np.floor(np.log(canvas.zoom / zoom) / np.log(SCALE_BAND) + 1e-6))
    if (bank, band) not in canvas.planes:
        picture, box, finest = canvas.shown
        planes = np.asarray(bank.planes(picture, box, finest / SCALE_BAND**band), np.float32)
        if planes.shape[2:] != (len(bank.detectors),) or not planes.size or not np.isfinite(planes).all():
            raise InputError(
                f"{picture.name}: the bank {bank.name!r} must give finite planes of shape "
                f"(rows, columns, {len(bank.detectors)}), and gave {planes.shape}"
            )
        canvas.planes[bank, band] = np.ascontiguousarray(np.moveaxis(planes, -1, 0))
    return canvas.planes[bank, band]
