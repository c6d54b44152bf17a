"""Table rows that refer to one page of a stack."""

import numpy as np
import pytest
import tifffile

from bias_bayes.data import read_examples
from bias_bayes.errors import InputError
from bias_bayes.export import write_coco, write_voc

IMAGEJ = " ,Label,BX,BY,Width,Height"


def write_stack(path, axes="TYX", shape=(6,), **options):
    """Write six pages, each filled with ten times its index."""
    pages = 10 * np.arange(6, dtype=np.uint8)[:, None, None] * np.ones((40, 50), np.uint8)
    metadata = {"axes": axes, **options.pop("metadata", {})}
    tifffile.imwrite(path, pages.reshape(*shape, 40, 50), imagej=True, metadata=metadata, **options)


def get_page_indices(examples):
    return [round(picture.read().mean() * 25.5) for picture, _ in examples.objects()]


@pytest.mark.parametrize(
    ("axes", "shape", "text"),
    [
        ("TYX", (6,), "image,x0,y0,x1,y1\ns.tif#4,1,1,9,9\ns.tif#0,1,1,9,9\ns.tif,2,2,9,9"),
        ("ZYX", (6,), f"{IMAGEJ},Slice\n1,s.tif:5,1,1,8,8,5\n2,s.tif:1,1,1,8,8,1\n3,s.tif:1,2,2,8,8,1"),
        ("TZYX", (2, 3), f"{IMAGEJ},Slice,Frame\n1,s.tif,1,1,8,8,2,2\n2,s.tif,1,1,8,8,1,1\n3,s.tif,2,2,8,8,1,1"),
    ],
)
def test_each_box_is_read_on_its_page(axes, shape, text, folder, write, tmp_path):
    write_stack(folder / "s.tif", axes, shape)
    examples = read_examples(write("t.csv", text))
    assert (len(examples), get_page_indices(examples)) == (2, [4, 0, 0])
    for writer, name in ((write_coco, "t.json"), (write_voc, "voc")):
        writer(examples, tmp_path / name)
        assert sorted(get_page_indices(read_examples(tmp_path / name))) == [0, 0, 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{IMAGEJ}\n1,s.tif:5,1,1,8,8", "row 2: s.tif has several pages.*Stack position"),
        ("image,frame,x0,y0,x1,y1\ns.tif,2,1,1,9,9", "row 2: s.tif has several pages"),
        ("image,x0,y0,x1,y1\ns.tif#6,1,1,9,9", "has no page or frame 6"),
    ],
)
def test_unknown_page_is_refused(text, message, folder, write):
    write_stack(folder / "s.tif")
    with pytest.raises(InputError, match=message):
        read_examples(write("t.csv", text))


def test_imagej_boxes_that_also_fit_the_calibration_are_refused(folder, write):
    path = write("t.csv", f"{IMAGEJ},Slice\n1,s.tif,1,1,8,8,2")
    write_stack(folder / "s.tif", resolution=(2, 2), metadata={"unit": "um"})
    with pytest.raises(InputError, match="calibrated in um"):
        read_examples(path)
    write_stack(folder / "s.tif", resolution=(3.077, 3.077), metadata={"unit": "um"})
    assert read_examples(path).boxes[0].tolist() == [[1, 1, 9, 9]]
