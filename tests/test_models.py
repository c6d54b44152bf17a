from pathlib import Path

import numpy as np
import skimage.data

import bias_bayes as bb
from bias_bayes.data.geometry import iou

MODELS = Path(__file__).parents[1] / "models"


def test_the_face_views_find_the_astronauts_face_first():
    found = bb.Recognizer(bb.Views.load(MODELS / "faces.json")).detect(skimage.data.astronaut(), (80, 200))
    assert iou(found.boxes[0], np.array([[160, 25, 290, 185]]))[0] > 0.5


def test_the_car_views_find_cars(shared):
    test = bb.read_examples(shared / "data/uiuc-cars/test.csv", clip=False)[:30]
    assert bb.evaluate(bb.Views.load(MODELS / "cars.json"), test, (63, 63)).break_even_error < 0.15


def test_faces_from_three_images_meet_the_benchmarks_floor(shared):
    """Measured on these 100 images: an error of 2%, none missed, and 0.02 false alarms an image."""
    task = bb.Task.load(shared / "data", "faces")
    fit = bb.fit(task.draws(3)[0], background=task.background, quick=True)
    result = bb.evaluate(fit.views(), task.test[::4], task.sizes)
    assert result.equal_error_rate < 0.04
    assert result.missed < 0.04
    assert result.false_alarms < 0.1
