"""Training sets that repeat an image or share nothing, and shortcuts for their fits."""

import io

import numpy as np
import skimage.data
from PIL import Image, ImageDraw, ImageOps

import bias_bayes as bb
from bias_bayes.fitting import storage


def repeated(examples: bb.Examples, *, shift: float = 0.0) -> bb.Examples:
    """With four more copies of the first image, each saved anew as JPEG, and its box moved by up to `shift` pixels."""
    (picture, box), generator = examples.objects()[0], np.random.default_rng(0)
    copies = []
    for quality in (95, 85, 75, 65):
        file = io.BytesIO()
        Image.fromarray(np.rint(255 * picture.read()).astype(np.uint8)).save(file, "JPEG", quality=quality)
        copies.append(Image.open(file))
    boxes = [box + np.tile(generator.uniform(-shift, shift, 2), 2) for _ in copies]
    return bb.Examples.from_arrays([*examples.pictures, *copies], [*examples.boxes, *boxes])


def unrelated(pictures: list[bb.Picture], images: int, generator: np.random.Generator) -> bb.Examples:
    chosen, boxes = [pictures[index] for index in generator.choice(len(pictures), images, replace=False)], []
    for picture in chosen:
        side = 0.6 * min(picture.size)
        corner = generator.uniform(0, np.subtract(picture.size, side))
        boxes.append(np.r_[corner, corner + side])
    return bb.Examples.from_arrays(chosen, boxes)


def write_posterior(fit, views, scenes, path):
    """`posterior.nc` alone, which spares the report."""
    path.write_bytes(storage._netcdf(fit, views, scenes, fit.recipe, path.parent))


def warped(image: Image.Image, mirrored: bool, stretch: float, turn: float) -> Image.Image:
    """By Pillow alone: mirrored, then wider and lower, then turned anticlockwise, all about its middle."""
    half, gains = np.divide(image.size, 2), np.array([1 / stretch, stretch])
    (x, y), image = half * (1 - gains), ImageOps.mirror(image) if mirrored else image
    image = image.transform(image.size, Image.Transform.AFFINE, (gains[0], 0, x, 0, gains[1], y), Image.BICUBIC)
    return image.rotate(turn, Image.BICUBIC)


def planted_head(mirrored=False, stretch=1.0, turn=0.0, *, seed=0) -> tuple[np.ndarray, np.ndarray]:
    """The astronaut's head with rounded corners, 56 by 72 if upright, in a noisy scene of 160 pixels; and its box."""
    generator, mask = np.random.default_rng(seed), Image.new("L", (160, 160))
    ImageDraw.Draw(mask).rounded_rectangle((52, 44, 107, 115), 14, 255)
    head = Image.new("RGB", mask.size)
    head.paste(Image.fromarray(skimage.data.astronaut()[40:184, 168:280]).reduce(2), (52, 44))
    head, mask = (warped(image, mirrored, stretch, turn) for image in (head, mask))
    x, y = generator.integers(240, size=2)
    scene = Image.composite(head, Image.fromarray(skimage.data.coffee()[y : y + 160, x : x + 160]), mask)
    pixels = (scene + generator.normal(0, 12, (160, 160, 3))).clip(0, 255).astype(np.uint8)
    return pixels, np.array(mask.point(lambda value: value > 127).getbbox(), float)
