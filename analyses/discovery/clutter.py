"""Training photographs made harder: each object pasted at a random place and scale among other photographs."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageFilter

from bias_bayes import Examples, Picture

CANVAS = 320, 240
SHARES = 0.27, 0.5  # the least and the greatest size of an object, as a share of the canvas's
MARGIN = 0.25  # the most of its own photograph that comes with it on each side, as a share of its size


def cluttered(
    examples: Examples, scenes: Sequence[Picture], seed: int, *, lacking: int = 0, margin: float = MARGIN
) -> Examples:
    """The last `lacking` images get no object. Patches of scenes are pasted likewise, so that seams mark nothing.

    Each image takes three scenes of its own, since a scene in several would be something that they share.
    """
    generator, images, boxes = np.random.default_rng(seed), [], []
    chosen = generator.choice(len(scenes), (len(examples), 3), replace=False)
    for index, (picture, box) in enumerate(examples.objects()):
        ground, *others = (scenes[other] for other in chosen[index])
        canvas = _image(ground.read(size=CANVAS))
        for other in others:
            _paste(canvas, other, np.tile(other.size, 2) * [0.2, 0.2, 0.8, 0.8], generator)
        boxes.append(
            [_paste(canvas, picture, box, generator, margin)] if index < len(examples) - lacking else np.empty((0, 4))
        )
        images.append(np.asarray(canvas))
    return Examples.from_arrays(images, boxes)


def _paste(
    canvas: Image.Image, picture: Picture, box: np.ndarray, generator: np.random.Generator, margin: float = MARGIN
) -> np.ndarray:
    """Returns where the box has gone."""
    size = np.sqrt(np.prod(box[2:] - box[:2]))
    crop = np.clip(box + generator.uniform(0, margin * size, 4) * [-1, -1, 1, 1], 0, np.tile(picture.size, 2))
    zoom = np.exp(generator.uniform(*np.log(SHARES))) * np.sqrt(np.prod(CANVAS)) / size
    zoom = min(zoom, *(CANVAS / (crop[2:] - crop[:2])))
    width, height = ((crop[2:] - crop[:2]) * zoom).astype(int).tolist()
    corner = generator.integers(0, np.subtract(CANVAS, (width, height)), endpoint=True)
    mask = Image.new("L", (width, height))
    mask.paste(255, (2, 2, width - 2, height - 2))
    canvas.paste(_image(picture.read(crop, (width, height))), corner.tolist(), mask.filter(ImageFilter.BoxBlur(2)))
    return (box - np.tile(crop[:2], 2)) * zoom + np.tile(corner, 2)


def _image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(np.rint(pixels.clip(0, 1) * 255).astype(np.uint8))
