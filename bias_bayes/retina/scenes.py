"""The pictures that stand for the background, and the scale at which they are seen."""

import io
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from bias_bayes.data import Picture
from bias_bayes.runtime.cache import load_or_compute

SCENE_SIZE = 220  # the root of a scene's area in pixels, at zoom 1: about three objects across
MAX_SCENES = 200  # more are thinned evenly, since they no longer change the statistics
COLLAGES = 35
_COLLAGE_SIZE, _PIECES = (256, 192), 6
_PHOTOGRAPHS = (
    *("brick", "chelsea", "clock", "coffee", "grass", "gravel", "horse", "hubble_deep_field"),
    *("immunohistochemistry", "logo", "moon", "page", "retina", "rocket", "stereo_motorcycle", "text"),
)
STOCK_COUNT = len(_PHOTOGRAPHS) + COLLAGES


def thinned(scenes: Sequence[Picture], most: int = MAX_SCENES) -> Sequence[Picture]:
    """At `most` so many of them, evenly spaced."""
    return scenes[:: max(-(-len(scenes) // most), 1)]


def has_stock(scenes: Sequence[Picture] | None) -> bool:
    """Whether these end in the `stock_scenes`, as a default background does. None means those alone."""
    if scenes is None:
        return True
    return len(scenes) >= STOCK_COUNT and scenes[-1].path is None and tuple(scenes[-STOCK_COUNT:]) == stock_scenes()


def scene_zoom(scene: Picture) -> float:
    """The zoom that gives a scene the standard area."""
    return SCENE_SIZE / float(np.sqrt(np.prod(scene.size)))


@cache
def stock_scenes() -> tuple[Picture, ...]:
    """The default background: photographs that scikit-image ships, none of a person, and collages of them.

    The photographs are mostly grey textures. Alone they would let any colour or straight edge pass for an object.
    """
    versions = [version(name) for name in ("bias_bayes", "scikit-image", "pillow", "numpy")]
    archive = load_or_compute("stock-scenes", _stock_archive, key=(versions, Path(__file__).read_bytes()))
    with np.load(io.BytesIO(archive)) as stock:
        return tuple(Picture.from_array(pixels, name) for name, pixels in stock.items())


def stock_photographs() -> tuple[Picture, ...]:
    """The `stock_scenes` that are no collages."""
    return stock_scenes()[: len(_PHOTOGRAPHS)]


def _stock_archive() -> bytes:
    import skimage.data

    stock, archive = dict[str, Any](), io.BytesIO()
    for name in _PHOTOGRAPHS:
        loaded = getattr(skimage.data, name)()
        large = Picture.from_array(loaded[0] if isinstance(loaded, tuple) else loaded)
        size = np.rint(np.multiply(large.size, min(2 * scene_zoom(large), 1))).astype(int)
        stock[f"scikit-image's {name}"] = np.rint(large.read(size=tuple(size)) * 255).astype(np.uint8)
    whole = [Picture.from_array(pixels) for pixels in stock.values()]
    generator = np.random.RandomState(0)  # whose stream is the same in every version of NumPy
    stock |= {f"collage {index}": _collage(whole, generator) for index in range(COLLAGES)}
    np.savez(archive, **stock)
    return archive.getvalue()


def _collage(photographs: Sequence[Picture], generator: np.random.RandomState) -> np.ndarray:
    """Rectangles that hide each other, each cut from a photograph and given another contrast, brightness and colour."""
    collage = np.zeros((*_COLLAGE_SIZE[::-1], 3))
    for piece in range(_PIECES):
        width, height = size = (_COLLAGE_SIZE * (generator.uniform(0.2, 0.7, 2) if piece else np.ones(2))).astype(int)
        source = photographs[generator.randint(len(photographs))]
        sides = size * min(source.size / size) * generator.uniform(0.5, 1)
        corner = generator.uniform(0, source.size - sides)
        pixels = source.read(np.r_[corner, corner + sides], (width, height))[..., generator.permutation(3)]
        colour = generator.uniform(0.15, 0.85) + generator.normal(0, 0.25, 3) * generator.uniform()
        x, y = generator.randint(_COLLAGE_SIZE - size + 1)
        collage[y : y + height, x : x + width] = (pixels - pixels.mean()) * generator.uniform(0.5, 2.5) + colour
    return np.rint(collage.clip(0, 1) * 255).astype(np.uint8)
