"""Labelled segments drawn on their pictures."""

import zlib
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont
from scipy.ndimage import distance_transform_edt
from skimage.segmentation import find_boundaries

from bias_bayes.captions.labelling import Labelling
from bias_bayes.captions.segments import rows_by_image
from bias_bayes.data.drawing import preview
from bias_bayes.errors import InputError

TINT = 0.3


def drawings(labelling: Labelling) -> Iterator[Image.Image]:
    """Each picture with its segments outlined, tinted by word, and marked with the word and its probability."""
    segments, words, confidence = labelling.segments, labelling.words, labelling.confidence
    if not segments.pictures:
        raise InputError(f"{segments.source}: a table of segments has no pixels; drawing needs a table of images")
    for picture, small, rows in zip(segments.pictures, segments.maps, rows_by_image(segments.image), strict=True):
        pixels = preview(picture)
        size = pixels.shape[1::-1]
        large = np.asarray(Image.fromarray(small.astype(np.int32)).resize(size, Image.Resampling.NEAREST))
        colours = np.array([_colour(words[row]) for row in rows])
        tinted = np.rint((1 - TINT) * pixels + TINT * colours[large]).astype(np.uint8)
        tinted[find_boundaries(large)] = 0
        image = Image.fromarray(tinted)
        pen, font = ImageDraw.Draw(image), ImageFont.load_default(8 + max(size) // 80)
        for index, row in enumerate(rows):
            depth = distance_transform_edt(np.pad(small == index, 1))[1:-1, 1:-1]
            x, y = (np.array(np.unravel_index(depth.argmax(), depth.shape))[::-1] + 0.5) * size / small.shape[::-1]
            text = f"{words[row][:30]} {confidence[row]:.0%}" if words[row] else ""
            half = pen.textlength(text, font) / 2 + 2
            place = max(min(x, size[0] - half), half), y
            pen.text(place, text, "white", font, anchor="mm", stroke_width=2, stroke_fill="black")
        yield image


def _colour(word: str) -> tuple[int, ...]:
    """The same for a word in every picture and model."""
    return ImageColor.getrgb(f"hsv({zlib.crc32(word.encode()) % 360},90%,100%)" if word else "grey")
