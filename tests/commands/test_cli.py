"""What every command shares, and `inspect`, `fit` and `export`."""

import json
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import bias_bayes as bb
from bias_bayes.inference import Diagnostics

HEADER = "image,x0,y0,x1,y1"
FAULTS = {
    "missing.csv": (None, "missing.csv: no such file"),
    "lost.csv": (f"{HEADER}\nimages/lost.png,0,0,25,25\n", "lost.png"),
    "damaged.csv": (f"{HEADER}\ndamaged.png,0,0,25,25\n", "damaged.png: not a readable"),
    "flat.csv": (f"{HEADER}\nphoto.png,104,38,126,38\n", "flat.csv, row 2"),
    "header.csv": (f"{HEADER}\n", "header.csv: lists no images"),
    "scenes": (None, "scenes: no boxes"),
    "two.csv": (f"{HEADER},label\nphoto.png,0,0,9,9,cat\nphoto.png,9,9,30,30,\n", "with --label"),
    "foreign/labels.json": ('{"things": []}', "labels.json"),
}


@pytest.mark.parametrize("command", ["fit {} --out out --overwrite", "evaluate out {}", "export out {} --out new.json"])
@pytest.mark.parametrize("name", FAULTS)
def test_faulty_examples_get_one_line_and_change_nothing(command, name, home, earlier, run, contents):
    text, message = FAULTS[name]
    (home / "damaged.png").write_text("no image")
    if text is not None:
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(text)
    before = contents(home)
    result = run(command.format(name))
    assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
    assert message in result.err
    assert contents(home) == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit train.csv --out out", "views.json: already exists; choose another name, or give --overwrite"),
        ("fit train.csv --out photo.png", "photo.png: is a file"),
        ("fit train.csv --out photo.png/new", "can't be written"),
        ("fit train.csv --out new --count 0", "count must be"),
        ("fit train.csv --out new --bank none", "no detector bank is named 'none'"),
        ("fit train.csv --out new --background nowhere", "error: nowhere: "),
        ("fit train.csv --out new --image-dir nowhere", "nowhere: no such folder"),
        ("inspect train.csv --draw images", "holds the images themselves"),
        ("export out train.csv --format coco --out train.csv --overwrite", "is one of the inputs"),
        ("export out train.csv --out out/views.json --overwrite", "is one of the inputs"),
        ("detect out train.csv --out train.csv", "is one of the inputs"),
        ("detect out lost.png --out test.csv --overwrite", "lost.png: no such file"),
        ("detect lost.json photo.png --out test.csv", "lost.json: no such file"),
        ("detect out photo.png --out new.csv --sizes 9 3", "sizes must be"),
        ("detect out photo.png --out test.csv --top 1 --false-alarms 2", "--top uses no threshold"),
        ("detect out photo.png --out scenes", "scenes: is a directory"),
        ("evaluate out train.csv --roc roc.csv", "also needs images without the object"),
        ("evaluate out test.csv --plot roc.doc", "ends in .png"),
        ("detect out photo.png --out new.csv --label dog", "has no fit of the label 'dog'; it has face"),
        ("detect out photo.png --out - --format voc", "is a stream, not a directory"),
        ("evaluate out test.csv --roc roc.png --plot roc.png", "is named for two outputs"),
        ("demo --out out", "already exists"),
        ("fit train.csv --out out --quick --overwrite", "out: holds posterior.nc, report.html of another fit"),
    ],
)
def test_faulty_options_get_one_line_and_change_nothing(line, message, home, earlier, run, contents):
    before = contents(home)
    result = run(line)
    assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
    assert message in result.err
    assert contents(home) == before


def test_fit_takes_a_data_frame(home):
    fit = bb.fit(pd.read_csv("train.csv"), quick=True, progress=False)
    assert fit.observations.names == tuple(f"images/{index}.png" for index in range(3))


def test_unrecognized_labels_are_not_taken_for_a_folder_of_images(home, run):
    (home / "scenes/boxes.mat").write_bytes(b"MATLAB")
    assert "(boxes.mat) aren't recognized" in run("fit scenes --out new").err


def test_help_and_inspect_load_no_jax(home):
    code = """
import contextlib, sys
from bias_bayes.cli import main
for line in ("--help", "fit --help", "--version", "inspect train.csv"):
    with contextlib.suppress(SystemExit):
        main(line.split())
sys.exit(sorted({"jax", "numpyro", "arviz", "matplotlib", "xarray"} & set(sys.modules)) or 0)
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")
    assert all(text in result.stdout for text in ("evaluate", "--quick", version("bias_bayes"), "images/2.png"))


def test_inspect_prints_and_draws_the_boxes(home, run):
    (home / "own.csv").write_text("filename;xmin;ymin;xmax;ymax;class\nphoto.png;96;64;32;16;=1+1\n")
    result = run("inspect own.csv --draw drawn")
    assert (result.status, result.out) == (0, f"{HEADER},label\nphoto.png,32,16,96,64,'=1+1\n")
    drawn = np.asarray(Image.open(home / "drawn/photo.jpg"), dtype=int)
    yellow = np.minimum(drawn[..., 0], drawn[..., 1]) - drawn[..., 2]
    zoom = len(drawn) / 128
    assert yellow[round(16 * zoom), round(32 * zoom) : round(96 * zoom)].mean() > 60 > yellow[round(8 * zoom)].mean()


def test_inspect_prints_every_label_as_written(home, run):
    rows = [f"photo.png,0,0,9,{9 + row},{label}" for row, label in enumerate(["K", "dog", "k", "eel"])]
    (home / "own.csv").write_text("\n".join([f"{HEADER},label", *rows]))
    for options, labels in (("", "K dog k eel"), ("--label DOG --label k", "dog k")):
        assert [row.split(",")[5] for row in run(f"inspect own.csv {options}").out.split()[1:]] == labels.split()


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/fd to be links")
def test_a_printed_table_that_is_redirected_to_another_folder_reads_back(home):
    with (home / "scenes/copy.csv").open("w") as file:
        subprocess.run(
            [sys.executable, "-c", "from bias_bayes.cli import main; main()", "inspect", "train.csv"],
            stdout=file,
            check=True,
        )
    assert len(bb.read_examples("scenes/copy.csv").objects()) == 3


def test_quick_fit_replaces_views_with_overwrite(home, run):
    earlier = home / "out"
    earlier.mkdir()
    (earlier / "views.json").write_text("earlier")
    result = run("fit train.csv --out out --quick --overwrite --one-way")
    assert result.status == 0
    assert "probability" in result.out
    assert [path.name for path in earlier.iterdir()] == ["views.json"]
    assert bb.Views.load(earlier).label == "face"


@pytest.mark.parametrize(("diverging", "status", "verdict"), [(False, 0, "Converged"), (True, 3, "100% of the draws")])
def test_the_exit_status_tells_whether_the_fit_converged(diverging, status, verdict, face_fit, home, run, monkeypatch):
    monkeypatch.setattr(Diagnostics, "meets", lambda *_: True)
    stats = face_fit.groups["sample_stats"].copy(deep=True)
    stats["diverging"][:] = diverging
    changed = replace(face_fit, groups={**face_fit.groups, "sample_stats": stats}, stored_views=face_fit.views())
    monkeypatch.setattr(bb, "fit", lambda *_, **__: changed)
    result = run("fit train.csv --out new")
    assert (result.status, "didn't converge" in result.err) == (status, diverging)
    assert verdict in result.out
    assert verdict in (home / "new/report.html").read_text(encoding="utf-8")


def test_a_corrected_export_comes_back_as_the_views(home, earlier, run):
    assert run("export out train.csv --out regions.json").status == 0
    coco = json.loads((home / "regions.json").read_text())
    assert len(coco["categories"]) == len(bb.Views.load(earlier))
    corrections = {1: [0, 0, 25, 12.5], 2: [12.5, 12.5, 12.5, 12.5]}
    coco["annotations"] = [
        {**each, "bbox": corrections[each["category_id"]]} for each in coco["annotations"] if each["category_id"] < 3
    ]
    (home / "regions.json").write_text(json.dumps(coco))
    assert "already exists" in run("export out train.csv --out regions.json").err

    assert run("fit train.csv --regions regions.json --out taught --quick").status == 0
    boxes = bb.Views.load("taught").boxes([0, 0, 25, 25])
    assert boxes == pytest.approx(np.array([[0, 0, 25, 12.5], [12.5, 12.5, 25, 25]]), abs=1.3)


def test_both_formats_hold_the_views_on_any_image(home, earlier, run):
    (home / "own.csv").write_text(f"{HEADER}\nphoto.png,20,10,100,90\n")
    for out in ("regions.json", "voc"):
        assert run(f"export out own.csv --out {out} --draw drawn --overwrite").status == 0
        (boxes,) = bb.read_examples(out, all_labels=True).boxes
        assert boxes == pytest.approx(bb.Views.load(earlier).boxes([20, 10, 100, 90]).clip(0, 128), abs=1e-4)
    assert (home / "drawn/photo.jpg").is_file()
