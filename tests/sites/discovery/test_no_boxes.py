import csv
import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from PIL import Image

import bias_bayes as bb
from bias_bayes.data.geometry import iou
from bias_bayes.sites.discovery import sources, unboxed


def test_the_command_writes_boxes_that_fit_reads_and_views_that_find_the_object(pasted, photos, run, tmp_path):
    result = run(
        f"fit {pasted.folder} --no-boxes --sizes 45 70 --background {photos}/scenes --quick --out {tmp_path}/out"
    )
    assert result.status == 0, result.err
    assert "Found the object in 5 of 6 images" in result.out
    table = bb.read_examples(tmp_path / "out/inferred-boxes.csv")
    assert [len(boxes) for boxes in table.boxes] == [1, 1, 1, 1, 1, 0]
    assert np.min([iou(true, found) for true, found in zip(pasted.boxes, table.boxes, strict=False)]) > 0.5
    recognizer = bb.Recognizer(bb.Views.load(tmp_path / "out"))
    assert iou(pasted.boxes[1], recognizer.detect(pasted.folder / "1.png", sizes=(40, 80)).boxes[:1]) > 0.5


def test_a_saved_fit_keeps_its_boxes_and_shows_names_as_text(face_fit, found, tmp_path):
    named = replace(found, names=("<b>é", "=1+1", *(f"{index}.png" for index in range(2, 6))), paths=("",) * 6)
    replace(face_fit, inferred_boxes=named, stored_views=face_fit.views()).save(tmp_path)
    xr.testing.assert_identical(bb.load(tmp_path).inferred_boxes.to_xarray(), named.to_xarray())
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;é: confidence" in page
    assert "<b>é" not in page
    rows = list(csv.reader(io.StringIO((tmp_path / "inferred-boxes.csv").read_text(encoding="utf-8"))))
    assert [row[0] for row in rows[:3]] == ["image", "<b>é", "'=1+1"]


def test_a_table_gives_its_images_without_their_boxes(photos):
    assert [len(boxes) for boxes in unboxed(photos / "test.csv").boxes] == [0] * 12
    assert len(unboxed(photos / "test.csv", label="face")) == 6


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("", "--no-boxes"),
        ("--no-boxes --sizes 60 30", "sizes"),
        ("--no-boxes --sizes 2 4", "0.png: objects of 4 px are under the limit"),
    ],
)
def test_bad_options_are_refused(pasted, run, tmp_path, options, complaint):
    result = run(f"fit {pasted.folder} {options} --out {tmp_path}/out")
    assert result.status != 0
    assert complaint in result.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("write", "complaint"),
    [
        (lambda path: path.write_text("no image"), "bad.png: not a readable"),
        (
            lambda path: path.write_bytes(path.with_name("0.png").read_bytes()[:2000]),
            "bad.png: the image can't be read",
        ),
        (lambda path: Image.new("L", (500, 10)).save(path), "bad.png: 500×10 is over 20 times as long as wide"),
    ],
)
def test_a_bad_image_is_named(pasted, run, tmp_path, write, complaint):
    write(shutil.copytree(pasted.folder, tmp_path / "images") / "bad.png")
    result = run(f"fit {tmp_path}/images --no-boxes --out {tmp_path}/out")
    assert result.status != 0
    assert complaint in result.err
    assert not (tmp_path / "out").exists()


def test_the_api_refuses_what_makes_no_sense(pasted, photos, monkeypatch):
    with pytest.raises(bb.InputError, match="no images"):
        bb.fit([], no_boxes=True)
    with pytest.raises(bb.InputError, match="need --no-boxes"):
        bb.fit(photos / "train.csv", sizes=(20, 30))
    with pytest.raises(bb.InputError, match="can't go with --no-boxes"):
        bb.fit(pasted.folder, no_boxes=True, regions=photos / "train.csv")
    monkeypatch.setattr(sources, "MAX_OBJECTS", 5)
    with pytest.raises(bb.InputError, match="6 images, over the limit of 5"):
        bb.fit(pasted.folder, no_boxes=True)
