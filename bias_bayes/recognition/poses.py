"""The turn and facing of objects whose boxes are known."""

from collections.abc import Iterator

import numpy as np

from bias_bayes.data import Examples
from bias_bayes.data.geometry import iou
from bias_bayes.recognition.recognizer import Recognizer
from bias_bayes.retina import Pose
from bias_bayes.views import Views

CANDIDATES = 3  # around a box, since a neighbour may score higher than its own object


def poses_of(views: Views, examples: Examples) -> Iterator[Pose]:
    """Each object's pose in its box, turned and facing as the detection that overlaps the box most."""
    recognizer, frame = Recognizer(views), views.frame
    for picture, box in examples.objects():
        size = Pose.of(box).size
        window = np.rint(box + size * np.array([-0.5, -0.5, 0.5, 0.5])).clip(0, np.tile(picture.size, 2))
        zoom = 1.5 * frame.size / size
        width, height = np.maximum(np.rint((window[2:] - window[:2]) * zoom), 1).astype(int)
        # At a slant, the box is larger than the object.
        found = recognizer.detect(
            picture.crop(window, (width, height)), (0.8 * size * zoom, size * zoom), top=CANDIDATES
        )
        best = iou(box, found.boxes / zoom + np.tile(window[:2], 2)).argmax()
        yield frame.pose(box, mirrored=bool(found.mirrored[best]), turn=float(found.turns[best]))
