import io
from dataclasses import replace

import numpy as np
import pytest

from bias_bayes.data import Examples, read_examples
from bias_bayes.errors import InputError


def test_examples_from_arrays():
    images = np.random.default_rng(0).random((3, 30, 800))
    examples = Examples.from_arrays([*images, images[0]], [(9, 9, 1, 1), None, [[0, 0, 771, 31]], [[2, 2, 5, 5]]])
    assert [boxes.tolist() for boxes in examples.boxes] == [[[1, 1, 9, 9], [2, 2, 5, 5]], [], [[0, 0, 771, 30]]]
    assert [picture.name for picture, _ in examples[1:].objects()] == ["image 2"]
    assert repr(examples[-1]) == "Examples(pictures=1, boxes=1, source='arrays')"
    with pytest.raises(InputError, match="3 images but 1 sets"):
        Examples.from_arrays(images, [None])
    with pytest.raises(InputError, match=r"image 0: boxes must have shape"):
        Examples.from_arrays(images[:1], [(1, 2, 3)])
    with pytest.raises(InputError, match="x0 < x1"):
        Examples(examples.pictures[:1], (np.array([[5, 5, 1, 9]]),), (("",),))


def test_surroundings_avoid_every_box():
    image, boxes = np.zeros((100, 200), np.uint8), np.array([[0, 0, 20, 20], [90, 40, 110, 60]])
    for x0, y0, x1, y1 in boxes:
        image[y0:y1, x0:x1] = 255
    examples = Examples.from_arrays([image, np.ones((100, 200)), np.ones((30, 30))], [boxes, None, [5, 5, 25, 25]])
    crops = examples.surroundings()
    assert [(crop.size, crop.read().max()) for crop in crops] == [((50, 50), 0)] * 3  # of 8, less 1 and 4 with a box
    assert len(examples.surroundings(most=2)) == 2


def test_an_ignored_box_is_no_background():
    image = np.zeros((50, 200), np.uint8)
    image[:, 110:] = 255
    plain = Examples.from_arrays([image, np.eye(9), np.eye(8)], [(0, 0, 20, 20), None, None])
    examples = replace(plain, ignored=(np.array([[110, 0, 200, 50]]), np.array([[0, 0, 5, 5]]), []))
    assert [crop.read().max() for crop in plain.surroundings()] == [0, 1, 1]
    assert [crop.read().max() for crop in examples.surroundings()] == [0]
    assert [picture.name for picture in examples[1:].without_object()] == ["image 2"]
    examples.to_csv(table := io.StringIO())
    assert table.getvalue().splitlines()[1:] == ["image 0,0,0,20,20", "image 2,,,,"]


def test_examples_add_together(folder, write):
    cats = read_examples(write("t.csv", "image,x0,y0,x1,y1,label\na.png,1,1,9,9,cat\nb.png,1,1,9,9,cat"))
    dogs = read_examples(write("u.csv", "image,x0,y0,x1,y1,label\nb.png,2,2,9,9,dog"))
    plain = Examples.from_arrays([folder / "a.png", folder / "c.png"], [[(1, 1, 9, 9), (3, 3, 9, 9)], None])
    plain = replace(plain, ignored=([[5, 5, 7, 7]], []))
    assert ((cats + dogs).label, (cats + dogs).labels) == (None, (("cat",), ("cat", "dog")))
    both = cats + plain
    assert (both.label, both.labels) == ("cat", (("cat", "cat"), ("cat",), ()))
    assert both.boxes[0].tolist() == [[1, 1, 9, 9], [3, 3, 9, 9]]
    assert [boxes.tolist() for boxes in both.ignored] == [[[5, 5, 7, 7]], [], []]
    arrays = Examples.from_arrays([np.eye(3)], [None]) + Examples.from_arrays([np.eye(4)], [None])
    assert [picture.name for picture in arrays.pictures] == ["image 0", "image 0 (2)"]
    with pytest.raises(TypeError):
        cats + 1
