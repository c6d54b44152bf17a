"""The jitted retina: for each field size, the features of the field centred on every cell."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, tee

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, UInt8

from bias_bayes.data import PictureLike, as_picture
from bias_bayes.errors import InputError
from bias_bayes.retina.canvas import CELL, Canvas, Cells, Patch
from bias_bayes.retina.layout import Retina
from bias_bayes.retina.planes import plane_maps
from bias_bayes.retina.sheets import SHEET, Sheet, pack, tiles
from bias_bayes.runtime.compiling import serial_jit
from bias_bayes.runtime.threads import in_threads

SMALL_SHEET = 56  # cells a side of the corner that is filtered alone if the rest of a sheet is empty
FIXATION_BATCH = 6  # single fixations a call


def sheet_maps(pixels: UInt8[Array, "height width 3"], retina: Retina) -> Float[Array, "sizes detectors rows columns"]:
    """One map per field size. Within `retina.support` cells of the edge the values mean nothing."""
    maps = retina.bank.maps(pixels, retina.sizes)
    if maps.shape != (shape := (len(retina.sizes), retina.shape[1], len(pixels) // CELL, pixels.shape[1] // CELL)):
        raise InputError(f"the bank {retina.bank.name!r} must give maps of shape {shape}, and gave {maps.shape}")
    return maps


_jitted_maps = serial_jit("retina")(sheet_maps)


def patch_maps(patches: Iterable[Patch], retina: Retina) -> Iterator[Float[np.ndarray, "sizes rows columns detectors"]]:
    """The maps of patches of any size, with NaN for what is missing: outside the image, or colour in grey.

    Small patches share a sheet, and large ones are cut into overlapping tiles.
    """
    if retina.bank.has_planes:
        yield from (_masked(np.moveaxis(plane_maps(patch, retina), 1, -1), patch, retina) for patch in patches)
        return

    def filtered(places: list[tuple[Patch, Cells]]) -> list[np.ndarray]:
        used = max(span.stop for _, where in places for span in where) + retina.support
        side = (SMALL_SHEET if used <= SMALL_SHEET else SHEET) * CELL
        maps = np.moveaxis(
            np.asarray(_jitted_maps(Sheet.of(places, retina.support).pixels[:side, :side], retina)), 1, -1
        )
        return [_masked(maps[:, *where], patch, retina) for patch, where in places]

    largest = SHEET - 2 * retina.support
    tiled, ahead = tee((patch, tiles(patch.shape, largest, retina.support)) for patch in patches)
    sheets = pack((patch[outer] for patch, parts in ahead for outer, _, _ in parts), margin=retina.support)
    found = chain.from_iterable(in_threads(filtered, sheets))
    for patch, parts in tiled:
        if len(parts) == 1:
            yield next(found)
            continue
        maps = np.moveaxis(np.empty((len(retina.sizes), retina.shape[1], *patch.shape), np.float32), 1, -1)
        for _, core, target in parts:
            maps[:, *target] = next(found)[:, *core]
        yield maps


def _masked(maps: np.ndarray, patch: Patch, retina: Retina) -> np.ndarray:
    if patch.coloured and patch.inside.all():
        return maps
    values = maps.copy(order="K")
    values[:, ~patch.inside] = np.nan
    if not patch.coloured:
        values[..., retina.bank.is_colour] = np.nan
    return values


def fixate(
    canvas: Canvas, fixations: Sequence[tuple[float, float, float, bool]], retina: Retina
) -> Float[np.ndarray, "fixations fields detectors"]:
    """Single fixations, each x, y, zoom and whether mirrored. Only the pixels that they see are filtered."""
    half = retina.reach + retina.support
    side, features = 2 * half + 1, []
    for start in range(0, len(fixations), FIXATION_BATCH):
        patches = [
            canvas.around(x, y, zoom, np.full(2, side), mirrored=mirrored)
            for x, y, zoom, mirrored in fixations[start : start + FIXATION_BATCH]
        ]
        features += [retina.read(maps, np.full(2, half)) for maps in _few_maps(patches, retina)]
    return np.stack(features)


def _few_maps(patches: list[Patch], retina: Retina) -> Iterable[np.ndarray]:
    """`patch_maps` of up to `FIXATION_BATCH` small patches of one shape, without the cost of a sheet."""
    if retina.bank.has_planes:
        return patch_maps(patches, retina)
    column = np.concatenate([patch.pixels for patch in patches] + [patches[0].pixels] * (FIXATION_BATCH - len(patches)))
    maps = np.split(np.moveaxis(np.asarray(_jitted_maps(column, retina)), 1, -1), FIXATION_BATCH, axis=1)
    return [_masked(*pair, retina) for pair in zip(maps, patches, strict=False)]


def field_maps(image: PictureLike, retina: Retina | None = None) -> Float[np.ndarray, "sizes rows columns detectors"]:
    """The features of a field of each size on every cell of an image, at the image's own scale.

    Args:
        image: An array, a Pillow image, a path or a `Picture`.
        retina: The field sizes and the detectors. By default `Retina()`.

    Returns:
        One value for each field size, cell of 4 × 4 pixels and detector. Colour is NaN in a grey image.
    """
    (maps,) = patch_maps([Canvas.of(as_picture(image)).level(1.0)], retina or Retina())
    return maps


def centred_sheet(
    sheet: Sheet, mean: Float[np.ndarray, "sizes detectors"], retina: Retina
) -> Float[Array, "sizes detectors rows columns"]:
    """A sheet's maps about the background's mean, which what is missing takes: it is evidence for nothing."""
    mean = mean.astype(np.float32)
    if not retina.bank.has_planes:
        return centred_maps(sheet.pixels, *sheet.masks, mean, retina=retina)
    maps = np.zeros((*mean.shape, SHEET, SHEET), np.float32)
    for (_, where), values in zip(sheet.places, patch_maps((patch for patch, _ in sheet.places), retina), strict=True):
        maps[..., *where] = np.nan_to_num(np.moveaxis(values, -1, 1) - mean[..., None, None], copy=False)
    return jnp.asarray(maps)


@serial_jit("retina")
def centred_maps(
    pixels: UInt8[Array, "height width 3"],
    inside: Bool[Array, "rows columns"],
    coloured: Bool[Array, "rows columns"],
    mean: Float[Array, "sizes detectors"],
    *,
    retina: Retina,
) -> Float[Array, "sizes detectors rows columns"]:
    """The jitted part of `centred_sheet`, for a bank of filters."""
    seen = inside[None] & (coloured[None] | ~retina.bank.is_colour[:, None, None])
    return jnp.where(seen[None], sheet_maps(pixels, retina) - mean[..., None, None], 0)
