import pytest
import skimage.data

import bias_bayes as bb


@pytest.fixture(scope="package")
def task(photos):
    """Three draws of 25 px faces, with a teacher who drew the eyes and the mouth."""
    test = bb.read_examples(photos / "test.csv")
    faces = skimage.data.lfw_subset()[:22]
    train = bb.Examples.from_arrays(faces, [(0, 0, 25, 25)] * len(faces))
    teacher = bb.Examples.from_arrays(faces, [[(3, 4, 11, 11), (14, 4, 22, 11), (7, 16, 18, 23)]] * len(faces))
    return bb.Task("faces", train, test, photos / "scenes", (25, 25), teachers={"teacher": teacher})
