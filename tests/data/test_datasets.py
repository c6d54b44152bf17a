"""Whole folders, laid out as the labelling tools and the public data sets have them."""

import json
import warnings

import numpy as np
import pytest
from PIL import Image, ImageDraw

from bias_bayes.data import Picture, read_examples, read_pictures
from bias_bayes.errors import InputError, InputWarning

YOLO = "0 0.3 0.5 0.4 0.5"
VOC = "<annotation><object><name>cat</name><bndbox>{}</bndbox></object></annotation>".format(
    "<xmin>11</xmin><ymin>21</ymin><xmax>50</xmax><ymax>60</ymax>"
)


def coco(image):
    annotation = {"image_id": 1, "category_id": 1, "bbox": [10, 20, 40, 40]}
    images, categories = [{"id": 1, "file_name": image}], [{"id": 1, "name": "cat"}]
    return json.dumps({"images": images, "categories": categories, "annotations": [annotation]})


@pytest.fixture
def build(folder, tmp_path):
    """Makes a folder from a mapping of paths to text, to the name of an image of `folder`, or to pixels."""

    def build(files):
        for name, content in files.items():
            path = tmp_path / "data set" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if not isinstance(content, str):
                (content if isinstance(content, Image.Image) else Image.fromarray(content)).save(path)
            else:
                path.write_bytes((folder / content).read_bytes() if path.suffix == ".png" else content.encode())
        return tmp_path / "data set"

    return build


def splits(images, labels, content, held_out="val"):
    """A training split with a.png and a held-out one with b.png, both under the name 1."""
    files = {}
    for split, image in (("train", "a.png"), (held_out, "b.png")):
        files |= {images.format(split): image, labels.format(split): content}
    return files


ROBOFLOW = splits("{}/images/1.png", "{}/labels/1.txt", YOLO, "valid")
ULTRALYTICS = splits("images/{}/1.png", "labels/{}/1.txt", YOLO)
SPLIT_SETS = {
    "Roboflow": ROBOFLOW
    | {"data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: [cat]"},
    "Roboflow, moved": ROBOFLOW | {"data.yaml": "train: /content/x/train/images\nval: x/valid/images\nnames: [cat]"},
    "Roboflow COCO": splits("{}/1.png", "{}/_annotations.coco.json", coco("1.png"), "test"),
    "Roboflow VOC": splits("{}/1.png", "{}/1.xml", VOC, "valid"),
    "Ultralytics": ULTRALYTICS
    | {"pets.yaml": "path: ../datasets/pets\ntrain: images/train\nval: images/val\ntest:\nnames:\n  0: cat"},
    "Ultralytics, no splits listed": ULTRALYTICS | {"pets.yml": "names: [cat]", "ci.yml": "jobs: []"},
    "Ultralytics, lists": {
        "pets.yaml": "train: [one.txt]\nval: two.txt\nnames: [cat]",
        "one.txt": "./images/1.png\n",
        "two.txt": "data/images/2.png\n",
        "images/1.png": "a.png",
        "images/2.png": "b.png",
        "labels/1.txt": YOLO,
        "labels/2.txt": YOLO,
    },
    "COCO": splits("{}2017/1.png", "annotations/instances_{}2017.json", coco("1.png"))
    | {"annotations/person_keypoints_train2017.json": coco("none.png")},
    "VOCdevkit": {
        f"VOCdevkit/VOC2012/{name}": content
        for name, content in {
            "JPEGImages/1.png": "a.png",
            "JPEGImages/2.png": "b.png",
            "Annotations/1.xml": VOC,
            "Annotations/2.xml": VOC,
            "SegmentationClass/1.png": "c.png",
            "ImageSets/Main/train.txt": "1\n",
            "ImageSets/Main/val.txt": "2\n",
            "ImageSets/Main/trainval.txt": "1\n2\n",
            "ImageSets/Main/cat_train.txt": "1  1\n2 -1\n",
        }.items()
    },
}


@pytest.mark.parametrize("tool", SPLIT_SETS)
@pytest.mark.parametrize(
    ("options", "image", "note"), [({}, "a.png", "train"), ({"split": "test"}, "b.png", "val|test")]
)
def test_a_data_set_gives_one_split_and_says_which(tool, options, image, note, build, folder, monkeypatch):
    monkeypatch.chdir(build(SPLIT_SETS[tool]))
    for path in [".", *(name for name in SPLIT_SETS[tool] if name.startswith(("data.y", "pets.y")))]:
        with pytest.warns(InputWarning, match=f"read the split.*({note})"):
            examples = read_examples(path, **options)
        ((picture, box),) = examples.objects()
        assert (picture.digest, box.tolist()) == (Picture.open(folder / image).digest, [10, 20, 50, 60])
        assert examples.label == "cat"


@pytest.mark.parametrize(
    "files",
    [
        {"images/0f3c9a1e-1.png": "a.png", "labels/0f3c9a1e-1.txt": YOLO, "classes.txt": "cat", "notes.json": "{}"},
        {"images/1.png": "a.png", "labels/0f3c9a1e-1.txt": YOLO, "classes.txt": "cat", "notes.json": "{}"},
        {"images/0f3c9a1e-1.png": "a.png", "result.json": coco("../../media/upload/2/0f3c9a1e-1.png")},
        {"images/1.png": "a.png", "Annotations/1.xml": VOC},
        {"images/default/1.png": "a.png", "annotations/instances_default.json": coco("1.png")},
        {"export/images/1.png": "a.png", "export/labels/1.txt": YOLO, "export/any name.yaml": "names: {0: cat}"},
    ],
)
def test_an_export_without_splits(files, build):
    examples = read_examples(build(files))
    assert (examples.label, examples.boxes[0].tolist()) == ("cat", [[10, 20, 50, 60]])


@pytest.mark.parametrize(
    ("files", "path", "message"),
    [
        (ULTRALYTICS | {"a.yaml": "names: [cat]", "b.yaml": "names: [dog]"}, ".", r"several YOLO data sets \(a"),
        ({"a.yaml": "names: [cat]\ntrain: gone"}, "a.yaml", "no labelled images are where its 'train' says"),
        ({"a.yaml": "jobs: []"}, "a.yaml", "not a YOLO data set's"),
        ({"images/1.png": "a.png", "masks/1.png": ~np.pad(np.ones((20, 40), bool), 30)}, ".", "black background"),
        ({"val/1.png": "a.png", "val/1.xml": VOC}, ".", r"name one of its subfolders \(val\)"),
        ({"images/1.png": "a.png", "masks/2.png": np.zeros((80, 100), np.uint8)}, ".", "a mask needs its image's name"),
    ],
)
def test_an_unclear_data_set_is_refused(files, path, message, build):
    with pytest.raises(InputError, match=message):
        read_examples(build(files) / path)


def mask(first, second, dtype=np.uint8):
    pixels = np.zeros((80, 100, *np.shape(first)), dtype)
    pixels[16:32, 8:24], pixels[40:64, 56:88] = first, second
    return pixels


def voc_mask():
    pixels = mask(1, 2)
    pixels[15, 7:25] = 255
    image = Image.fromarray(pixels)
    image.putpalette(bytes(range(256)) * 3)
    return image


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("masks/1.png", mask(255, 255)),
        ("masks/1.png", mask(True, True, bool)),
        ("masks/1.jpg", mask(255, 255)),
        ("masks/1.jpg", mask((255, 0, 0), (255, 0, 0))),
        ("masks/1.png", mask(1, 2)),
        ("Masks/1_mask.tif", mask(256, 512, np.uint16)),
        ("labels/1.png", mask((255, 0, 0), (0, 0, 255))),
        ("masks/1.png", mask((0, 0, 0, 255), (0, 0, 0, 255))),
        ("SegmentationObject/1.png", voc_mask()),
        ("images/1_mask.png", mask(1, 1)),
    ],
)
def test_masks_give_their_objects_bounds(name, pixels, build):
    root = build({"images/1.png": "a.png", name: pixels})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*each value in the masks was read as one object")
        examples = read_examples(root)
    assert examples.pictures[0].path == root / "images/1.png"
    assert sorted(examples.boxes[0].tolist()) == [[8, 16, 24, 32], [56, 40, 88, 64]]
    with pytest.warns(InputWarning, match="taken for masks"):
        assert [picture.path for picture in read_pictures(root)] == [root / "images/1.png"]


def test_a_masks_values_are_objects_or_classes(build):
    hidden = mask(1, 2)
    hidden[:, 70:72] = 0  # a post stands before the second object
    with pytest.warns(InputWarning, match="read as one object"):
        examples = read_examples(build({"images/1.png": "a.png", "masks/1.png": hidden}))
    assert examples.boxes[0].tolist() == [[8, 16, 24, 32], [56, 40, 88, 64]]
    classes = mask(1, 1)
    classes[:8, 90:], classes[79, 0] = 2, 1
    with pytest.warns(InputWarning, match="read as a class"):
        examples = read_examples(build({"masks/1.png": classes}), all_labels=True)
    assert (examples.labels, examples.ignored[0].tolist()) == ((("1", "1", "2"),), [[0, 79, 1, 80]])


@pytest.mark.parametrize("colors", [((255, 0, 0), (255, 0, 0)), ((255, 0, 0), (0, 90, 200)), ("#505050", "#505050")])
@pytest.mark.parametrize("resampling", [Image.Resampling.BOX, Image.Resampling.LANCZOS])
def test_antialiased_mask_gives_one_box_per_object(colors, resampling, build):
    boxes = np.array([[8, 16, 30, 38], [56, 40, 88, 64]])
    large = Image.new("RGB", (400, 320))
    for box, color in zip(boxes, colors, strict=True):
        ImageDraw.Draw(large).ellipse((4 * box - (0, 0, 1, 1)).tolist(), color)
    root = build({"images/1.png": "a.png", "masks/1.png": large.resize((100, 80), resampling)})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*each value in the masks was read as one object")
        assert sorted(read_examples(root).boxes[0].tolist()) == boxes.tolist()


@pytest.mark.parametrize("list_path", ["classes.txt", "labels/train/classes.txt"])
@pytest.mark.parametrize("path", [".", "data.yaml", "labels/train", "labels/train/1.txt"])
@pytest.mark.filterwarnings("ignore:.*read the split")
def test_stale_class_list_is_refused_from_every_path(list_path, path, build):
    root = build(ULTRALYTICS | {"data.yaml": "train: images/train\nnames: [cat, dog]", list_path: "dog\ncat"})
    with pytest.raises(InputError, match=r"classes\.txt: class 0 is 'dog', but 'cat' in .*data\.yaml"):
        read_examples(root / path)
    (root / list_path).write_text("cat")
    assert read_examples(root / path).label == "cat"


def test_directory_listing_names_what_it_passes_over(build, folder):
    root = build({"1.png": "a.png", "may/clip.mp4": "", "raw.dng": "", "README.md": "", "boxes.csv": ""})
    (root / "linked").symlink_to(folder)
    with pytest.warns(InputWarning) as caught:
        assert len(read_pictures(root)) == 1
    expected_names = ("linked", "may/clip.mp4", "raw.dng")
    assert all(name in str(warning.message) for name, warning in zip(expected_names, caught, strict=True))


def test_masks_in_splits(build):
    root = build(splits("images/{}/1.png", "masks/{}/1.png", mask(9, 9)))
    with pytest.warns(InputWarning, match="read the split in train"):
        examples = read_examples(root)
    assert (examples.pictures[0].path, len(examples.objects())) == (root / "images/train/1.png", 2)


def test_photographs_of_masks_are_no_masks(build):
    root = build({"1.png": "a.png", "1_mask.png": "b.png", "with_mask/1.png": "c.png"})
    assert len(read_pictures(root)) == len(read_examples(root).without_object()) == 3


def test_every_subfolder_is_searched_but_for_our_drawings(build, run, monkeypatch):
    root = build({"logo.png": "a.png", "may/1.png": "b.png", "june/late/1.png": "c.png", ".trash/1.png": "a.png"})
    monkeypatch.chdir(root)
    assert run("inspect may --draw drawn").status == 0
    assert len(list((root / "drawn").iterdir())) == 1
    assert [picture.name for picture in read_pictures(".")] == ["logo.png", "june/late/1.png", "may/1.png"]
