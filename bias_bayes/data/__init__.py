"""Images, boxes, label files and safe writing. Nothing here imports JAX."""

from bias_bayes.data.atomic import atomic_write
from bias_bayes.data.cells import csv_text
from bias_bayes.data.examples import Examples
from bias_bayes.data.frames import frames_of
from bias_bayes.data.picture import Picture, PictureLike, as_picture
from bias_bayes.data.reading import read_examples, read_pictures
from bias_bayes.data.video import is_video

__all__ = [
    "Examples",
    "Picture",
    "PictureLike",
    "as_picture",
    "atomic_write",
    "csv_text",
    "frames_of",
    "is_video",
    "read_examples",
    "read_pictures",
]
