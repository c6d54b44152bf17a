"""DINOv2's tokens of a picture of any size."""

from collections.abc import Callable, Hashable, Iterator
from functools import cache, partial
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached
from jaxtyping import Float

from bias_bayes.data import Picture
from bias_bayes.retina.banks.dinov2_network import DINOV2, PATCH, WIDTH
from bias_bayes.retina.canvas import Cells
from bias_bayes.retina.sheets import tiles

WINDOW, CONTEXT = 37, 3  # tokens a side of the most that the network sees at once, and of its overlap with the next
CACHED_TOKENS = 100_000  # tokens, or 154 MB: enough for a fit's background, which is seen three times


def token_grid(box: np.ndarray, per_pixel: float) -> tuple[int, int]:
    """Rows and columns. The scale is rounded to a quarter of an octave, so that near ones share their tokens."""
    sides = (box[2:] - box[:2])[::-1] * per_pixel
    extent = np.sqrt(sides.prod())
    rows, columns = np.maximum(np.rint(sides * 2 ** (np.rint(4 * np.log2(extent)) / 4) / extent), 1)
    return int(rows), int(columns)


def windows(
    picture: Picture, box: np.ndarray, grid: tuple[int, int]
) -> Iterator[tuple[Cells, Float[np.ndarray, "rows columns width"]]]:
    """The parts of `grid`, each with its tokens at unit length."""
    size, model = np.multiply(grid[::-1], PATCH), DINOV2.load()

    @cache
    def decoded() -> Picture:
        """Once for all windows, and if there are several, at no more than the picture's own resolution."""
        own = np.minimum(size, np.ceil(box[2:] - box[:2])).astype(int)
        return picture.crop(box, tuple(size if max(grid) <= WINDOW else own))

    def unit_tokens(rows: slice, columns: slice) -> np.ndarray:
        part = np.array([columns.start, rows.start, columns.stop, rows.stop]) * PATCH
        pixels = decoded().read(part * np.tile(decoded().size / size, 2), tuple(part[2:] - part[:2]))
        found = model.network.tokens(pixels)
        return found / np.linalg.norm(found, axis=-1, keepdims=True)

    for index, (window, core, target) in enumerate(tiles(grid, WINDOW, CONTEXT)):
        key = model.digest, picture.digest, picture.size, box.tobytes(), grid, index
        yield target, _remembered(key, partial(unit_tokens, *window))[core]


@cached(LRUCache(CACHED_TOKENS * WIDTH, getsizeof=np.size), key=lambda key, _: key, lock=Lock())
def _remembered(key: Hashable, compute: Callable[[], np.ndarray]) -> np.ndarray:
    return compute()
