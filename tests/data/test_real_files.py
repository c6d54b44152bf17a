"""Files that other people's cameras, libraries and labelling tools wrote."""

import numpy as np
import pytest
from globox import AnnotationSet
from numpy.testing import assert_allclose
from skimage.io import imread
from skimage.util import img_as_float32

from bias_bayes.data import Picture, read_examples, read_pictures
from bias_bayes.errors import InputError

TOOLS = ["coco", "cvat", "labelimg-voc", "labelme", "via", "yolo"]


def read(shared, tool, **options):
    return read_examples(shared / "inputs/labels" / tool, image_dir=shared / "inputs/labels/images", **options)


def boxes_of(examples):
    return np.array([box for _, box in examples.objects()])


def test_every_image_has_its_brightness_range(shared):
    pictures = read_pictures(shared / "inputs/images")
    assert len(pictures) == 33
    for picture in pictures:
        pixels = picture.read()
        assert pixels.shape == (*picture.size[::-1], 3)
        assert 0 <= pixels.min() < 0.15 < 0.9 < pixels.max() <= 1, picture.name


@pytest.mark.parametrize("name", ["basn0g08.png", "basn0g16.png", "basn2c16.png", "basn3p04.png", "shapes_lzw.tif"])
def test_levels_equal_scikit_images(name, shared):
    path = shared / "inputs/images" / name
    expected = np.atleast_3d(img_as_float32(imread(path)))
    assert np.abs(Picture.open(path).read() - expected).max() <= 1 / 255


@pytest.mark.parametrize(("pattern", "count"), [("Portrait_*", 4), ("hopper.*", 6), ("pil_sample_*", 2)])
def test_files_of_one_picture_agree(pattern, count, shared):
    reads = [Picture.open(path).read(size=(32, 32)) for path in (shared / "inputs/images").glob(pattern)]
    assert len(reads) == count
    assert np.ptp(reads, axis=0).mean() < 0.02


@pytest.mark.parametrize("tool", TOOLS)
def test_each_tool_gives_the_seventeen_strawberries(tool, shared):
    boxes, others = boxes_of(read(shared, tool, label="strawberry")), boxes_of(read(shared, "coco", label="strawberry"))
    assert len(boxes) == 17
    assert np.abs(boxes[:, None] - others).max(axis=2).min(axis=0).max() < 12  # each tool's were drawn afresh
    with pytest.raises(InputError, match=r"several labels.*strawberry"):
        read(shared, tool)


@pytest.mark.parametrize("tool", TOOLS)
def test_shapes_become_their_bounds(tool, shared):
    assert_allclose(boxes_of(read(shared, tool, label="triangle")), [[322, 31, 550, 201]], atol=8)
    if tool not in ("coco", "cvat"):  # there the circle is labelled as an ellipse
        assert_allclose(boxes_of(read(shared, tool, label="circle")), [[366, 233, 530, 397]], atol=8)


@pytest.mark.parametrize(
    ("tool", "peer", "shift"),
    [
        ("coco", lambda folder: AnnotationSet.from_coco(folder / "instances_default.json"), 0),
        ("cvat", lambda folder: AnnotationSet.from_cvat(folder / "annotations.xml"), 0),
        ("via", lambda folder: AnnotationSet.from_via_json(folder / "via_region_data.json", label_key="labels"), 0),
        ("labelme", AnnotationSet.from_labelme, 0),
        ("labelimg-voc", AnnotationSet.from_pascal_voc, 1),
    ],
)
def test_rectangles_equal_globoxs(tool, peer, shift, shared):
    expected = dict.fromkeys(box.ltrb for box in peer(shared / "inputs/labels" / tool)["strawberry.jpg"].boxes)
    found = boxes_of(read(shared, tool, label="strawberry"))
    assert_allclose(found + np.array([shift, shift, 0, 0]), list(expected), atol=1e-5)


def test_benchmark_tables(shared):
    teacher = read_examples(shared / "data/faces/teacher-train.csv", all_labels=True)
    assert [len(set(labels)) for labels in teacher.labels] == [9] * 50
    cars = boxes_of(read_examples(shared / "data/uiuc-cars/test.csv", clip=False))
    assert len(cars) == 200
    assert cars.min() < 0
