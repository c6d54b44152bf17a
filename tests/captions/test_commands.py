import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bias_bayes as bb
from bias_bayes.captions import CaptionModel, CaptionSettings, Segments, fit_captions

# Images 0 and 1 have one word, 2 and 3 the other, and 4 both. Their rows are mixed.
ROWS = [f"{n % 4},{'éa' if n % 4 > 1 else '=a1'},{n % 4 // 2 + n / 100}" for n in range(16)] + ["4,=a1 éa,0", "4,,1.1"]
SEGMENTS = "\n".join(["image,caption,hue", *ROWS])


def rows(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


def test_a_table_of_segments_is_labelled_in_its_order(studio, run):
    Path("segments.csv").write_text(SEGMENTS, encoding="utf-8")
    assert "Learned 2 words from 18 segments of 5 images" in run("captions fit segments.csv --out new --seed 3").out
    assert CaptionModel.load("new") == fit_captions("segments.csv", seed=3)
    assert run("captions predict new segments.csv --out found.csv").status == 0
    found = rows("found.csv")
    assert list(found[0]) == ["image", "word", "probability"]
    assert [row["image"] for row in found] == [row[0] for row in ROWS]
    assert [row["word"] for row in found] == ["'=a1", "'=a1", "éa", "éa"] * 4 + ["'=a1", "éa"]
    code = "import sys, bias_bayes.captions as c; c.CaptionModel.load('new').predict('segments.csv')"
    code += "; sys.exit(sorted({'jax', 'networkx'} & set(sys.modules)) or 0)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_images_get_their_words_and_drawings(studio, run):
    assert run("captions fit scenes.csv --out model --overwrite --draw aligned").status == 0
    assert run("captions predict model images --out found.csv --words words.csv --draw drawn").status == 0
    listed = {Path(row["image"]).stem: row["caption"].split() for row in rows("words.csv")}
    assert len(listed) == 12
    assert all(words == name.split("-")[::-1] for name, words in listed.items())  # the larger part first
    for folder in ("aligned", "drawn"):
        first, second = (np.asarray(Image.open(f"{folder}/{name}.jpg"), float) for name in ("sky-sand", "sand-sky"))
        sky = np.median(first[:100], axis=(0, 1))
        assert sky == pytest.approx(np.median(second[-100:], axis=(0, 1)), abs=4)
        assert np.abs(sky - Image.open("images/sky-sand.png").getpixel((5, 5))).max() > 15


def test_a_words_examples_box_it_and_list_its_background(studio, run):
    Path("scenes.csv").write_text(Path("scenes.csv").read_text().replace(",sky sand", ","))
    assert run("captions examples model scenes.csv --word Brick --most 4 --out deep/brick.csv").status == 0
    examples = bb.read_examples("deep/brick.csv")
    assert (len(examples.objects()), len(examples)) == (4, 4 + 5)
    for picture, boxes in zip(examples.pictures, examples.boxes, strict=True):
        assert len(boxes) == ("brick" in picture.path.name)
        top, bottom = (0, 30) if picture.path.name.startswith("brick") else (30, 72)
        assert all(top - 2 <= y0 < y1 <= bottom + 2 and x1 - x0 > 30 for x0, y0, x1, y1 in boxes)


def test_a_word_without_a_likely_segment_gives_no_examples(painted):
    model = CaptionModel.load(painted / "model")
    doubtful = model.model_copy(update={"settings": CaptionSettings(odds=1e-30, coverage=0)})
    with pytest.raises(bb.InputError, match="no segment is likely to show 'sky'"):
        doubtful.examples(Segments.from_images([painted / "images/brick-sand.png"], ["sky"]), "sky")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit lost.csv --out new", "lost.csv: no such file"),
        ("fit images --out new", "images: no captions"),
        ("fit damaged.csv --out new", "damaged.png: not a readable"),
        ("fit scenes.csv --out model", "give --overwrite"),
        ("fit scenes.csv --out scenes.csv", "is a file, not a directory"),
        ("fit segments.csv --out new --draw drawn", "has no pixels"),
        ("fit scenes.csv --out new --draw images", "holds the images themselves"),
        ("predict images scenes.csv --out new.csv", "captions.json: no such file"),
        ("predict scenes.csv scenes.csv --out new.csv", "not whole JSON"),
        ("predict model scenes.csv --out scenes.csv", "is one of the inputs"),
        ("predict model scenes.csv --out new.csv --words new.csv", "is named for two outputs"),
        ("predict model segments.csv --out new.csv", "segments.csv: lacks features"),
        ("predict model images/sky-sand.png --out new.csv --words scenes.csv/words.csv", "scenes.csv"),
        ("examples model scenes.csv --word cat --out new.csv", "its words are brick grass sand sky"),
        ("examples model images --word sky --out new.csv", "no caption has the word 'sky'"),
        ("examples model segments.csv --word sky --out new.csv", "has no pixels"),
        ("examples model scenes.csv --word sky --out model/captions.json", "is one of the inputs"),
    ],
)
def test_a_fault_gets_one_line_and_changes_nothing(line, message, studio, run, contents):
    Path("segments.csv").write_text(SEGMENTS, encoding="utf-8")
    Path("damaged.png").write_text("no image")
    Path("damaged.csv").write_text("image,caption\ndamaged.png,sky\n")
    before = contents(studio)
    result = run(f"captions {line}")
    assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
    assert message in result.err
    assert contents(studio) == before


@pytest.mark.parametrize(
    ("line", "header"),
    [
        ("predict model scenes.csv --out own.csv", "image,caption"),
        ("predict model scenes.csv --out found.csv --words own.csv", "image,caption"),
        ("examples model scenes.csv --word brick --out own.csv", "image,x0,y0,x1,y1,label"),
    ],
)
def test_any_existing_table_needs_overwrite(line, header, studio, run):
    Path("own.csv").write_text(f"{header}\n")
    assert "own.csv: already exists" in run(f"captions {line}").err
    assert [run(f"captions {line} {option}").status for option in ("--overwrite", "")] == [0, 1]


def test_words_that_are_written_to_another_folder_read_back(studio, run):
    run("captions predict model scenes.csv --out found.csv --words deep/words.csv")
    assert run("captions predict model deep/words.csv --out again.csv").status == 0
    assert rows("again.csv") == rows("found.csv")


def test_saved_model_replaces_a_file_only_with_overwrite(studio):
    model = CaptionModel.load("model")
    for path in ("model", "scenes.csv"):
        with pytest.raises(bb.InputError, match="overwrite=True"):
            model.save(path)
        model.save(path, overwrite=True)
        assert CaptionModel.load(path) == model
