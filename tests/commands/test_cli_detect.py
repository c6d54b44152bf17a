"""`detect` and `evaluate`."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import bias_bayes as bb

pytestmark = pytest.mark.usefixtures("earlier")
CORNERS = ["x0", "y0", "x1", "y1"]


def test_the_table_holds_what_the_recognizer_finds(run, face_fit):
    assert run("detect out/views.json photo.png --out found.csv --sizes 20 40 --top 3").status == 0
    table, found = pd.read_csv("found.csv"), bb.Recognizer(face_fit.views()).detect("photo.png", (20, 40), top=3)
    assert list(table) == ["image", *CORNERS, "score"]
    assert list(table["image"]) == ["photo.png"] * 3
    assert table[CORNERS].values == pytest.approx(found.boxes, abs=0.006)
    assert table["score"].values == pytest.approx(found.scores, abs=1e-4)


def test_an_unreadable_image_is_named_and_the_rest_are_kept(home, run):
    (home / "images/1.png").write_bytes((home / "images/1.png").read_bytes()[:100])
    (home / "images/notes.doc").write_text("stray")
    result = run("detect out images --out found.csv --sizes 25 25 --top 1 --draw drawn")
    assert result.status == 1
    assert result.err.startswith("error: images/1.png: ")
    others = {path.stem for path in (home / "images").glob("*.png")} - {"1"}
    assert set(pd.read_csv("found.csv")["image"]) == {f"images/{stem}.png" for stem in others}
    assert {path.stem for path in (home / "drawn").iterdir()} == others


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_image_has_no_detection(level, home, run):
    Image.new("L", (60, 60), level).save("blank.png")
    assert run("detect out blank.png --out none.csv --sizes 25 40").status == 0
    assert pd.read_csv("none.csv").empty
    run("detect out blank.png images/0.png --out best.csv --sizes 25 25 --top 1")
    blank, face = pd.read_csv("best.csv")["score"]
    assert -np.inf < blank < 0 < face


def test_a_file_name_is_no_formula(home, run):
    shutil.copy("images/0.png", "=SUM(1,2).png")
    run("detect out '=SUM(1,2).png' --out found.csv --sizes 25 25 --top 1")
    assert list(pd.read_csv("found.csv")["image"]) == ["'=SUM(1,2).png"]
    assert bb.read_examples("found.csv", clip=False).pictures[0].name == "=SUM(1,2).png"


def test_a_face_is_followed_through_a_video(home, run):
    av = pytest.importorskip("av")
    face, lefts = Image.open("images/0.png").resize((50, 50), Image.Resampling.BILINEAR), (4, 24, 44)
    with av.open("clip.mp4", "w") as container:
        stream = container.add_stream("mpeg4", rate=10, width=96, height=64)
        for left in lefts:
            frame = Image.new("RGB", (96, 64), "grey")
            frame.paste(face, (left, 8))
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())
    (home / "damaged.mp4").write_text("no video")
    result = run("detect out damaged.mp4 clip.mp4 --out found.csv --sizes 50 50 --top 1 --draw drawn")
    assert result.status == 1
    assert result.err.startswith("error: damaged.mp4: ")
    table = pd.read_csv("found.csv")
    assert list(table["image"]) == ["clip.mp4#0", "clip.mp4#1", "clip.mp4#2"]
    assert table["x0"].values == pytest.approx(lefts, abs=5)
    assert len(list((home / "drawn").iterdir())) == 3


def test_evaluate_prints_and_writes_the_librarys_figures(home, run, face_fit):
    result = run("evaluate out test.csv --sizes 25 25 --roc roc.csv --plot roc.png")
    expected = bb.evaluate(face_fit.views(), bb.read_examples("test.csv"), (25, 25))
    printed = {line[:25].strip(): line[25:] for line in result.out.splitlines()}
    assert printed["images"] == "6 with the object, 6 without"
    assert (printed["AP"], printed["AP50"]) == (f"{expected.ap:.1%}", f"{expected.ap50:.1%}")
    assert printed["equal error rate"] == f"{expected.equal_error_rate:.1%}"
    curve = pd.read_csv("roc.csv")
    assert abs(np.trapezoid(curve["hits"], curve["false_alarms"])) == pytest.approx(float(printed["AUC"]), abs=1e-3)
    assert (home / "roc.png").read_bytes().startswith(b"\x89PNG")
    assert "undefined without images that lack" in run("evaluate out train.csv --sizes 25 25").out
