"""What the writers write reads back, and what they may replace."""

import contextlib
import csv
import io
import ntpath
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from bias_bayes.data import Examples, Picture, read_examples
from bias_bayes.data.cells import cell_text, csv_text, write_rows
from bias_bayes.data.naming import UniqueNames, fold_case, relative_path
from bias_bayes.data.overwrite import OverwritePolicy
from bias_bayes.errors import InputError
from bias_bayes.export import CocoWriter, TableWriter, VocWriter, YoloWriter, labelled, write_coco, write_voc

SIZE = 100, 80
HARD = "a1é眼 =@+-'\",;#<&." + ("\r\n\t\\\udce9" if sys.platform == "linux" else "")
FOLDERS = st.sampled_from([".", "a", "a/b", "c d", "=e"])
# To pathlib, a name such as "..png" is all stem and has no suffix.
STEMS = st.text(HARD, min_size=1, max_size=4).filter(lambda stem: stem.strip(".")) | st.sampled_from(
    ["1", "classes", "image"]
)
LABELS = st.text("ab眼=@'\",;<&/", min_size=1, max_size=3)
BOXES = st.tuples(st.integers(0, 60), st.integers(0, 40), st.integers(3, 40), st.integers(3, 40))
IMAGES = st.lists(
    st.tuples(FOLDERS, STEMS, st.lists(st.tuples(BOXES, LABELS), max_size=2, unique=True)),
    min_size=1,
    max_size=3,
    unique_by=lambda image: (image[0], fold_case(image[1])),
)


def to_csv(examples, path):
    with path.open("w", encoding="utf-8", newline="") as stream:
        examples.to_csv(stream)


def as_detections(make):
    def write(examples, path):
        classes = sorted({"one", "two", *(label for labels in examples.labels for label in labels)})
        found = [image._replace(scores=np.linspace(300, -40, len(image.boxes))) for image in labelled(examples)]
        make(path, classes, examples.pictures).write(found)

    return write


# Each writer, its output's name, and whether its format lists images without a box.
WRITERS = {
    "to_csv": (to_csv, "t.csv", True),
    "write_coco": (write_coco, "t.json", True),
    "write_voc": (write_voc, "t", True),
    "csv": (as_detections(lambda path, classes, _: TableWriter(path, classes, OverwritePolicy())), "t.csv", False),
    "coco": (as_detections(lambda path, classes, _: CocoWriter(path, classes, OverwritePolicy())), "t.json", True),
    "results": (
        as_detections(lambda path, names, _: CocoWriter(path, names, OverwritePolicy(), results=True)),
        "t.json",
        False,
    ),
    "voc": (
        as_detections(lambda path, classes, images: VocWriter(path, classes, OverwritePolicy(), images)),
        "t",
        True,
    ),
    "yolo": (
        as_detections(lambda path, classes, images: YoloWriter(path, classes, OverwritePolicy(), images)),
        "t",
        True,
    ),
}


def by_file(examples, *, with_empty=True):
    parts = zip(examples.pictures, examples.boxes, examples.labels, strict=True)
    return {
        picture.digest: (boxes.round(3).tolist(), labels) for picture, boxes, labels in parts if labels or with_empty
    }


@pytest.mark.parametrize("writer", WRITERS)
@given(images=IMAGES, target=FOLDERS, writing_from=FOLDERS, reading_from=FOLDERS)
@example([("a", "1", [((0, 0, 9, 9), "a")]), ("a/b", "1", [((5, 5, 9, 9), "b")])], "c d", "a", "=e")
def test_what_is_written_reads_back_from_any_folder(writer, images, target, writing_from, reading_from):
    write, name, lists_empty = WRITERS[writer]
    with tempfile.TemporaryDirectory() as temporary:
        root, pictures = Path(temporary), []
        for folder in (target, writing_from, reading_from, *(image[0] for image in images)):
            (root / folder).mkdir(parents=True, exist_ok=True)
        with contextlib.chdir(root / writing_from):
            for shade, (folder, stem, _) in enumerate(images):
                Image.new("L", SIZE, shade).save(file := root / folder / f"{stem}.png", "PNG")
                pictures.append(Picture.open(os.path.relpath(file), file.name))
            boxes = [[(x, y, x + width, y + height) for (x, y, width, height), _ in marks] for *_, marks in images]
            labels = [tuple(label for _, label in marks) for *_, marks in images]
            examples = Examples(tuple(pictures), tuple(boxes), tuple(labels))
            write(examples, Path(os.path.relpath(root / target / name)))
        if expected := by_file(examples, with_empty=lists_empty):
            with contextlib.chdir(root / reading_from):
                image_dir = root if writer == "yolo" else None  # YOLO files hold no paths
                path = os.path.relpath(root / target / name)
                assert by_file(read_examples(path, image_dir=image_dir, all_labels=True)) == expected


@given(st.text("a=＝'\r\n\t;,\"\\udce905\udce9 ", max_size=8) | st.sampled_from([r"\udce9", r"\u005c", "a\r=1+1"]))
def test_any_text_is_one_cell_of_utf8_and_no_formula(text):
    stream = io.StringIO(newline="")
    write_rows(stream, [[csv_text(text), "end"]])
    content = stream.getvalue().encode().decode()
    ((cell, _),) = csv.reader(io.StringIO(content, newline=""))
    assert cell_text(cell) == text
    for separator in ",;\t":
        ((first, *others),) = csv.reader(io.StringIO(content, newline=""), delimiter=separator)
        assert not any(part.lstrip().startswith(("=", "＝")) for part in (first, *others))


@given(st.lists(st.text(max_size=80) | st.sampled_from(["..", "../x", "CON", "nul.txt", "A", "a", "a-2", ".", "é"])))
def test_any_text_gives_a_safe_and_distinct_name(texts):
    names = list(map(UniqueNames().safe, texts))
    assert len({name.casefold() for name in names}) == len(texts)
    for name in names:
        assert 0 < len(name.encode()) < 250
        assert not set(name) & set('/\\:*?"<>|\0')
        assert name == name.strip(". ")
        assert name.partition(".")[0].upper() not in ("CON", "NUL")


def test_a_file_on_another_drive_is_given_its_absolute_path(tmp_path, monkeypatch):
    monkeypatch.setattr(os.path, "relpath", lambda *_: ntpath.relpath(r"D:\a.png", r"C:\out"))
    assert relative_path(tmp_path / "a.png", "out") == (tmp_path / "a.png").as_posix()


def test_a_path_from_a_linked_folder_arrives(folder, tmp_path):
    (tmp_path / "deep/real").mkdir(parents=True)
    (tmp_path / "link").symlink_to("deep/real")
    (tmp_path / "photos").symlink_to(folder)
    assert (tmp_path / "link" / relative_path(folder / "a.png", tmp_path / "link")).samefile(folder / "a.png")
    assert relative_path(tmp_path / "photos/a.png", tmp_path) == "photos/a.png"


@pytest.fixture
def examples(folder):
    return Examples.from_arrays([folder / "a.png", folder / "b.png"], [(1, 2, 30, 40), None])


@pytest.mark.parametrize(("write", "name", "file"), [(write_coco, "t.json", "t.json"), (write_voc, "t", "t/a.xml")])
def test_existing_labels_are_replaced_only_with_overwrite(write, name, file, examples, tmp_path):
    write(examples, tmp_path / name)
    corrected = (tmp_path / file).read_text().replace("40", "41").replace("38", "39")
    (tmp_path / file).write_text(corrected)
    with pytest.raises(InputError, match="give --overwrite"):
        write(examples, tmp_path / name)
    with pytest.raises(InputError, match="is one of the inputs"):
        write(read_examples(tmp_path / name), tmp_path / name, overwrite=True)
    assert (tmp_path / file).read_text() == corrected
    write(examples, tmp_path / name, overwrite=True)
    assert by_file(read_examples(tmp_path / name)) == by_file(examples)


@pytest.mark.parametrize(("write", "name", "images"), [(write_coco, "t.json", "t-images"), (write_voc, "t", "t")])
def test_saved_array_replaces_a_file_only_with_overwrite_and_never_an_input(write, name, images, tmp_path):
    (tmp_path / images).mkdir()
    (tmp_path / images / "image_0.png").write_text("a photograph")
    arrays = Examples.from_arrays([np.eye(30)], [(1, 2, 9, 9)])
    with pytest.raises(InputError, match=r"image_0\.png: already exists"):
        write(arrays, tmp_path / name)
    with pytest.raises(InputError, match="is one of the inputs"):
        write(replace(arrays, source=str(tmp_path / images / "image_0.png")), tmp_path / name, overwrite=True)
    assert (tmp_path / images / "image_0.png").read_text() == "a photograph"
    write(arrays, tmp_path / name, overwrite=True)
    ((picture, _),) = read_examples(tmp_path / name).objects()
    assert np.array_equal(picture.read()[..., 0], np.eye(30))


@pytest.mark.parametrize(("write", "name"), [(write_coco, "t.json"), (write_voc, "t")])
def test_ignored_boxes_read_back_as_ignored(write, name, examples, tmp_path):
    write(replace(examples, ignored=(np.array([[50, 50, 70, 70]]), np.empty((0, 4)))), tmp_path / name)
    back = read_examples(tmp_path / name)
    assert (by_file(back), back.ignored[0].tolist()) == (by_file(examples), [[50, 50, 70, 70]])


@pytest.mark.parametrize("names", ["dog\ncat\n", "dog\n\ncat \n"])
def test_yolo_keeps_the_class_numbers_of_a_folders_other_labels(names, examples, folder, write):
    write("classes.txt", names)
    write("c.txt", "0 0.5 0.5 0.2 0.2")
    cats = replace(examples, labels=(("cat",), ()))
    YoloWriter(folder, ["ant", "cat"], OverwritePolicy(overwrite=True), cats.pictures).write(labelled(cats))
    assert read_examples(folder, all_labels=True).labels == (("cat",), (), ("dog",))


def test_a_label_that_a_format_cannot_hold_is_refused(examples, tmp_path):
    with pytest.raises(InputError, match="can't hold the label"):
        write_voc(replace(examples, labels=(("a\x01",), ())), tmp_path / "t")


def test_voc_filename_is_the_real_name_when_two_images_share_it(folder, tmp_path):
    (folder / "other").mkdir()
    images = [folder / "a.png", (folder / "b.png").rename(folder / "other/a.png")]
    write_voc(Examples.from_arrays(images, [(1, 2, 30, 40)] * 2), tmp_path / "voc")
    roots = [ElementTree.parse(path) for path in (tmp_path / "voc").iterdir()]
    assert [root.findtext("filename") for root in roots] == ["a.png"] * 2
    assert {picture.path.resolve() for picture in read_examples(tmp_path / "voc").pictures} == set(images)
    with pytest.raises(InputError, match="would both be the image"):
        read_examples(tmp_path / "voc", image_dir=folder)
