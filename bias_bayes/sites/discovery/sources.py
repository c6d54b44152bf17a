"""The images that boxes are to be inferred for."""

import os
from collections.abc import Iterable

import numpy as np
from PIL import Image

from bias_bayes.data import Examples, Picture, PictureLike, as_picture, read_examples, read_pictures
from bias_bayes.errors import InputError
from bias_bayes.sites.observing import MAX_OBJECTS

StrPath = str | os.PathLike[str]


def unboxed(
    source: Examples | PictureLike | Iterable[PictureLike],
    *,
    label: str | None = None,
    image_dir: StrPath | None = None,
) -> Examples:
    """Gather the images that boxes are to be inferred for.

    Args:
        source: A folder, a label file, `Examples`, or one image or several.
        label: Keep only the images of a label file that have this label.
        image_dir: Where a label file's images lie.

    Returns:
        The distinct images, without any boxes.
    """
    name, category = "images", None
    if isinstance(source, Examples):
        pictures, name, category = list(source.pictures), source.source, source.label
    elif isinstance(source, str | os.PathLike) and label is not None:
        marked = read_examples(source, label=label, image_dir=image_dir)
        pictures, name, category = [picture for picture, _ in marked.objects()], marked.source, marked.label
    elif isinstance(source, str | os.PathLike):
        pictures, name = read_pictures(source, image_dir=image_dir), os.fspath(source)
    else:
        # Rows of one image would otherwise pass for as many thin ones.
        lone = isinstance(source, np.ndarray) and (source.ndim < 3 or (source.ndim == 3 and source.shape[-1] <= 4))
        images = [source] if lone or isinstance(source, Picture | Image.Image) else source
        pictures = [as_picture(image, f"image {index}") for index, image in enumerate(images)]
    pictures = list(dict.fromkeys(pictures))
    if not pictures:
        raise InputError(f"{name}: no images")
    if len(pictures) > MAX_OBJECTS:
        raise InputError(f"{name}: {len(pictures):,} images, over the limit of {MAX_OBJECTS:,} for one fit")
    return Examples(tuple(pictures), (np.empty((0, 4)),) * len(pictures), ((),) * len(pictures), category, name)
