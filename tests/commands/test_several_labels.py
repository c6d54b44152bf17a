"""The loop from a labelling tool to a fit of several labels, and back."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import bias_bayes as bb
from bias_bayes.recognition.several import RIVALS
from bias_bayes.sites.discovery import InferredBoxes

LABELS = ["face", "../=x"]
SEARCH = "--sizes 22 28"


@pytest.fixture
def learned(home, face_fit, monkeypatch):
    """The examples that each fit was given. Every label gets the faces' views, the second one's mirrored."""
    calls = []

    def fit(examples, **options):
        calls.append((examples, options))
        views = face_fit.views() if examples.label == "face" else face_fit.views().mirrored()
        return replace(face_fit, quick=True, stored_views=views.model_copy(update={"label": examples.label}))

    monkeypatch.setattr(bb, "fit", fit)
    for name in ("train.csv", "test.csv"):
        table = pd.read_csv(name)
        table.loc[[1, 2], "label"] = LABELS[1]
        table.to_csv(name, index=False)
    return calls


@pytest.fixture
def both(learned, run):
    assert run("fit train.csv --out both --quick").status == 0


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*"))


def test_each_label_is_learned_into_its_own_subfolder(both, learned, run):
    assert [(examples.label, len(examples.objects())) for examples, _ in learned] == [("face", 1), ("../=x", 2)]
    assert files("both") == ["_x", "_x/views.json", "face", "face/views.json", "fits.json"]
    assert bb.Views.load("both/_x").label == "../=x"
    assert [row.rpartition(",")[2] for row in run("inspect train.csv").out.split()] == ["label", "face", *["../=x"] * 2]


def test_fit_deletes_no_file_and_never_mixes_layouts(both, run):
    before = files("both")
    assert "holds fits.json of another fit" in run("fit train.csv --out both --quick --label face --overwrite").err
    assert run("fit train.csv --out both --quick --overwrite").status == 0
    assert files("both") == before
    assert run("fit train.csv --out single --quick --label face --label FACE").status == 0
    assert "holds views.json of another fit" in run("fit train.csv --out single --quick --overwrite").err


def test_labels_that_differ_in_case_are_fitted_and_searched_apart(learned, run):
    Path("chess.csv").write_text("image,x0,y0,x1,y1,label\nimages/0.png,0,0,25,25,K\nimages/1.png,0,0,25,25,k")
    assert run("fit chess.csv --out chess --quick").status == 0
    assert [(examples.label, len(examples.objects())) for examples, _ in learned] == [("K", 1), ("k", 1)]
    assert run(f"detect chess images/0.png {SEARCH} --top 1 --format yolo --out yolo").status == 0
    assert Path("yolo/classes.txt").read_text() == "K\nk\n"
    assert sorted(line[0] for line in Path("yolo/0.txt").read_text().splitlines()) == ["0", "1"]


def test_each_labels_inferred_boxes_read_back(learned, run, monkeypatch):
    def fit_with_boxes(examples, fit=bb.fit, **options):
        return replace(fit(examples), inferred_boxes=InferredBoxes.whole(examples.pictures, "tight"))

    monkeypatch.setattr(bb, "fit", fit_with_boxes)
    assert run("fit train.csv --out both --quick --no-boxes --label face --label ../=x").status == 0
    assert [len(bb.read_examples(f"both/{name}/inferred-boxes.csv")) for name in ("face", "_x")] == [1, 2]


def test_an_index_cannot_lead_out_of_its_folder(both, run):
    Path("both/fits.json").write_text('{"format_version": 1, "folders": {"face": "../elsewhere"}}')
    assert "fits.json: not an index of fits" in run("detect both photo.png --out found.csv").err


@pytest.mark.parametrize("sizes_differ", [False, True])
def test_each_label_finds_what_it_finds_alone_and_loses_only_where_the_other_is_stronger(sizes_differ, both, run):
    if sizes_differ:  # the two then share no search
        other = bb.Views.load("both/_x")
        frame = other.frame.model_copy(update={"width": other.frame.width * 0.98, "height": other.frame.height * 0.98})
        other.model_copy(update={"frame": frame}).save("both/_x/views.json", overwrite=True)
    assert run(f"detect both photo.png images/0.png {SEARCH} --top 2 --out found.csv").status == 0
    table = pd.read_csv("found.csv")
    assert list(table) == ["image", "x0", "y0", "x1", "y1", "score", "label"]
    losses = []
    for label in LABELS:
        options = f"{SEARCH} --top {2 + RIVALS} --label {label}"
        run(f"detect both photo.png images/0.png {options} --out alone.csv --overwrite")
        alone, own = pd.read_csv("alone.csv"), table[table["label"] == label]
        assert list(own["image"]) == list(alone.groupby("image").head(2)["image"])
        for image, *box, score, _ in own.values:
            (same,) = alone[(alone["image"] == image) & (abs(alone.iloc[:, 1:5] - box) < 0.05).all(axis=1)]["score"]
            losses.append(same - score)
    assert min(losses) == pytest.approx(0, abs=0.05)
    for labels in ("--label face", "--label ../=x", ""):  # each finds the one face, and together only one of them does
        assert len(run(f"detect both images/0.png {SEARCH} --out - {labels}").out.splitlines()) == 2
    assert "has no fit of the label 'dog'" in run("detect both photo.png --out alone.csv --label dog").err


@pytest.mark.parametrize("out", ["f.json", "f --format voc", "f --format yolo", "f.json --format coco-results"])
def test_every_format_holds_the_tables_detections(out, both, run):
    Image.new("L", (60, 60)).save("blank.png")
    for target in ("found.csv", out):
        assert run(f"detect both images/0.png images/1.png blank.png {SEARCH} --out results/{target}").status == 0
    table = bb.read_examples("results/found.csv", all_labels=True)
    back = bb.read_examples(f"results/{out.split()[0]}", all_labels=True, image_dir="." if "yolo" in out else None)
    rows = {picture.path.name: index for index, picture in enumerate(back.pictures)}
    assert len(table.objects()) == len(back.objects()) >= 2
    assert ("blank.png" in rows) == ("results" not in out)
    for picture, boxes, labels in zip(table.pictures, table.boxes, table.labels, strict=True):
        assert back.labels[rows[picture.path.name]] == labels
        assert back.boxes[rows[picture.path.name]] == pytest.approx(boxes, abs=0.51 if "voc" in out else 0.001)


def test_yolo_has_five_columns_and_yolo_results_adds_the_probability(both, run):
    from globox import AnnotationSet

    run(f"detect both photo.png {SEARCH} --top 3 --out plain --format yolo")
    assert {len(line.split()) for line in Path("plain/photo.txt").read_text().splitlines()} == {5}
    run(f"detect both photo.png {SEARCH} --top 3 --out yolo --format yolo-results")
    Path("yolo/classes.txt").unlink()
    boxes = AnnotationSet.from_yolo_v5("yolo", image_folder=".", image_extension=".png")["photo.png"].boxes
    run(f"detect both photo.png {SEARCH} --top 3 --out found.json")
    written = [box["probability"] for box in json.loads(Path("found.json").read_text())["annotations"]]
    assert [box.confidence for box in boxes] == pytest.approx(written)
    assert 0 <= min(written) < max(written) <= 1


@pytest.mark.parametrize("out", ["f.json", "f --format yolo"])
def test_the_pages_of_a_stack_are_saved_with_their_labels(out, both, run):
    first, second = (Image.open(f"images/{index}.png") for index in (0, 1))
    first.save("stack.tif", save_all=True, append_images=[second])
    line = f"detect both stack.tif {SEARCH} --top 1 --out {out}"
    assert run(line).status == 0
    assert "give --overwrite" in run(line).err
    assert run(f"{line} --overwrite").status == 0
    back = bb.read_examples(out.split()[0], all_labels=True)
    assert [len(boxes) for boxes in back.boxes] == [2, 2]
    assert np.array_equal(back.pictures[1].read(), bb.Picture.open("images/1.png").read())


def test_evaluate_agrees_with_cocos_own_scoring_of_the_results(both, run):
    bb.write_coco(bb.read_examples("test.csv", all_labels=True), "test.json")
    truth = json.loads(Path("test.json").read_text())
    for node in truth["images"] + truth["categories"]:
        node["id"] = 90 - node["id"]
    for node in truth["annotations"]:
        node |= {key: 90 - node[key] for key in ("image_id", "category_id")}
    Path("test.json").write_text(json.dumps(truth))
    lines = run(f"evaluate both test.json {SEARCH}").out.splitlines()
    printed = {name: figures for name, *figures in map(str.split, lines[1:4])}
    run(f"detect both test.json {SEARCH} --out found.csv")
    run(f"detect both test.json {SEARCH} --top 100 --format coco-results --out results.json")
    coco, found, wanted = COCO("test.json"), pd.read_csv("found.csv"), pd.read_csv("test.csv")
    for name, categories in (("face", [89]), ("../=x", [88]), ("mean", [88, 89])):
        scorer = COCOeval(coco, coco.loadRes("results.json"), "bbox")
        scorer.params.catIds = categories
        for step in (scorer.evaluate, scorer.accumulate, scorer.summarize):
            step()
        assert 0 < scorer.stats[0] < scorer.stats[1] <= 1
        assert printed[name][:2] == [f"{figure:.1%}" for figure in scorer.stats[:2]]
    for name in LABELS:
        counts = [table["image"][table["label"] == name].value_counts() for table in (found, wanted)]
        excess = counts[0].sub(counts[1], fill_value=0)
        assert printed[name][4:6] == [f"{excess.abs().sum() / 12:.2f}", f"{excess.sum() / 12:+.2f}"]


def test_a_label_that_the_test_images_lack_has_no_ap_and_other_labels_boxes_are_not_judged(both, run):
    Path("faces.csv").write_text("image,x0,y0,x1,y1,label\nimages/0.png,0,0,25,25,Face\nimages/1.png,0,0,0,25,dog")
    _, face, other, mean, _ = map(str.split, run(f"evaluate both faces.csv {SEARCH}").out.splitlines())
    assert (other[1:3], mean[1:3]) == (["-", "-"], face[1:3])
    assert "1 with the object, 1 without" in run(f"evaluate both/face faces.csv {SEARCH}").out
    assert "choose it with --label" in run("evaluate both test.csv --roc roc.csv").err


def test_exported_views_go_back_to_their_own_labels(both, learned, run):
    assert run("export both train.csv --out regions.json").status == 0
    assert run("fit train.csv --regions regions.json --out taught --quick").status == 0
    for examples, options in learned[2:]:
        assert {name.rpartition("/")[0] for names in options["regions"].labels for name in names} == {examples.label}
        assert [len(boxes) > 0 for boxes in options["regions"].boxes] == [len(boxes) > 0 for boxes in examples.boxes]
