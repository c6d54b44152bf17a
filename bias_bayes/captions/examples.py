"""From a word's segments to examples for `fit`."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import find_objects

from bias_bayes.captions.labelling import Labelling
from bias_bayes.captions.segments import Segments
from bias_bayes.data import Examples, Picture
from bias_bayes.errors import InputError

MAX_BACKGROUND = 60  # images; more would slow a fit, and tell it little


def word_examples(aligned: Labelling, word: str, most: int, without: Sequence[Picture]) -> Examples:
    """Boxes around the word's `most` best segments, at most one an image, and then images `without` it.

    A segment is good if it probably shows the word, and if its box is mostly its own.
    """
    segments = aligned.segments
    rows = np.flatnonzero([label == word for label in aligned.words])
    if not len(rows):
        raise InputError(f"{segments.source}: no segment is likely to show {word!r}; caption more images with it")
    boxes, filled = _boxes(segments)
    rows = rows[np.argsort(-(aligned.confidence * filled)[rows], kind="stable")]
    rows = rows[np.sort(np.unique(segments.image[rows], return_index=True)[1])][:most]
    spaced = np.linspace(0, len(without), min(len(without), MAX_BACKGROUND), endpoint=False).astype(int)
    return Examples(
        (*(segments.pictures[index] for index in segments.image[rows]), *(without[index] for index in spaced)),
        (*boxes[rows, None], *np.empty((len(spaced), 0, 4))),
        ((word,),) * len(rows) + ((),) * len(spaced),
        word,
        segments.source,
    )


def _boxes(segments: Segments) -> tuple[np.ndarray, np.ndarray]:
    """Each segment's box in its picture's pixels, (segments, 4), and the share of that box which it fills."""
    boxes, filled = [], []
    for picture, pixels in zip(segments.pictures, segments.maps, strict=True):
        zoom = np.tile(np.divide(picture.size, pixels.shape[::-1]), 2)
        for index, (rows, columns) in enumerate(find_objects(pixels.astype(int) + 1)):
            boxes.append((zoom * [columns.start, rows.start, columns.stop, rows.stop]).round(2))
            filled.append((pixels[rows, columns] == index).mean())
    return np.array(boxes), np.array(filled)
