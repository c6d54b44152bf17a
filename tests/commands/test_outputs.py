"""No command loses a user's file, or what it has found."""

import os
import shutil
import signal
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import bias_bayes as bb
from bias_bayes.data import drawing
from bias_bayes.recognition import several
from bias_bayes.sites.discovery import find_boxes, unboxed

pytestmark = pytest.mark.usefixtures("earlier")
DETECT = "detect out train.csv --sizes 25 25 --top 1"
EVALUATE = "evaluate out test.csv --sizes 25 25"


@pytest.mark.parametrize(
    ("line", "victim"),
    [
        (f"{DETECT} --out found.csv --draw day1", "day1/1.jpg"),
        (f"{DETECT} --out a.jpg", "a.jpg"),
        (f"{DETECT} --out test.csv", "test.csv"),
        (f"{DETECT} --out other/posterior.nc", "other/posterior.nc"),
        (f"{DETECT} --out labels.json", "labels.json"),
        (f"{DETECT} --out labels.json --format coco-results", "labels.json"),
        (f"{DETECT} --out voc --format voc", "voc/1.xml"),
        (f"{DETECT} --out yolo --format yolo", "yolo/1.txt"),
        (f"{EVALUATE} --roc train.csv", "train.csv"),
        (f"{EVALUATE} --plot photo.png", "photo.png"),
        (f"{EVALUATE} --plot paper.pdf", "paper.pdf"),
        (f"{EVALUATE} --plot figure.svg", "figure.svg"),
        ("inspect train.csv --draw day1", "day1/2.jpg"),
    ],
)
def test_any_existing_file_needs_overwrite(line, victim, home, run, contents):
    Path(victim).parent.mkdir(exist_ok=True)
    if not Path(victim).exists():
        Path(victim).touch(0o444)
    before = contents(home)
    result = run(line)
    assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
    assert victim in result.err
    assert "--overwrite" in result.err
    assert contents(home) == before
    assert run(f"{line} --overwrite").status == 0
    assert Path(victim).read_bytes() != before[home / victim]
    written = contents(home)
    assert run(line).status == 1
    assert contents(home) == written


@pytest.mark.parametrize(
    ("line", "victim"),
    [
        ("tradeoff train.csv --out notes", "notes/tradeoff.csv"),
        ("tradeoff train.csv --out notes", "notes/tradeoff.png"),
        ("fit train.csv --out notes", "notes/report.html"),
        ("demo --out notes", "notes/regions.png"),
        ("export out train.csv --out new.json --draw notes", "notes/0.jpg"),
    ],
)
def test_a_users_file_is_refused_before_the_work(line, victim, home, run, contents, monkeypatch):
    monkeypatch.setattr(bb, "fit", lambda *_, **__: pytest.fail("the work began"))
    Path("notes").mkdir()
    Path(victim).write_text("the user's")
    before = contents(home)
    assert "--overwrite" in run(line).err
    assert contents(home) == before


@pytest.mark.parametrize(
    "line",
    [
        f"{DETECT} --out images/0.png",
        f"{DETECT} --out link.csv",
        f"{DETECT} --out out/posterior.nc",
        "evaluate out voc --roc voc/0.xml",
        "export out voc --out voc",
        "fit out/inferred-boxes.csv --no-boxes --out out",
        "fit train.csv --background out/inferred-boxes.csv --no-boxes --out out",
    ],
)
def test_an_input_is_never_replaced(line, home, run, contents):
    os.link("train.csv", "link.csv")
    bb.write_voc(bb.read_examples("train.csv") + bb.read_examples("test.csv"), "voc")
    Path("out/inferred-boxes.csv").write_text("image,x0,y0,x1,y1\n../images/0.png,,,,\n../images/1.png,,,,\n")
    before = contents(home)
    assert "is one of the inputs" in run(f"{line} --overwrite").err
    assert contents(home) == before


def test_a_saved_fit_never_replaces_the_table_that_its_boxes_were_inferred_from(face_fit):
    (table := Path("out/inferred-boxes.csv")).write_text(text := "image,x0,y0,x1,y1\n../images/0.png,1,1,9,9\n")
    inferred = find_boxes(unboxed(table), None)
    with pytest.raises(bb.InputError, match="is one of the inputs"):
        replace(face_fit, inferred_boxes=inferred).save("out", overwrite=True)
    assert table.read_text() == text


def test_saved_views_replace_a_file_only_with_overwrite(face_fit):
    views = face_fit.views()
    for path in ("photo.png", "out/views.json"):
        with pytest.raises(bb.InputError, match="overwrite=True"):
            views.save(path)
        views.save(path, overwrite=True)
        assert bb.Views.load(path) == views


@pytest.mark.parametrize(
    ("format", "expected"), [("voc", ["0.xml", "1.xml"]), ("yolo", ["0.txt", "1.txt", "classes.txt"])]
)
@pytest.mark.parametrize("option", ["", "--overwrite"])
def test_detect_adds_to_a_label_directory_and_deletes_nothing(format, expected, option, run):
    for index in (0, 1):
        line = f"detect out images/{index}.png --sizes 25 25 --top 1 --format {format} --out labels {option}"
        assert run(line).status == 0
    assert sorted(path.name for path in Path("labels").iterdir()) == expected


def test_file_created_during_the_search_is_kept_and_so_are_the_results(run, monkeypatch):
    search = several.detect_several

    def search_and_create_file(*arguments, **options):
        Path("found.csv").write_text("the user's")
        return search(*arguments, **options)

    monkeypatch.setattr(several, "detect_several", search_and_create_file)
    result = run(f"{DETECT} --out found.csv")
    assert (result.status, Path("found.csv").read_text()) == (1, "the user's")
    assert len(pd.read_csv(Path(result.err.split()[-1], "found.csv"))) == 3


def test_run_with_a_failed_image_never_replaces_a_table(run):
    run(f"{DETECT} --out found.csv")
    Path("images/1.png").write_text("no image")
    result = run(f"{DETECT} --out found.csv --overwrite")
    assert (result.status, "to found-unfinished.csv; 1 failed" in result.err) == (1, True)
    assert [len(pd.read_csv(name)) for name in ("found.csv", "found-unfinished.csv")] == [3, 2]


def test_second_of_two_fits_into_one_directory_fails(face_fit, run, monkeypatch):
    def fit_while_another_saves(*_, **__):
        Path("new").mkdir()
        Path("new/views.json").write_text("the other fit")
        return replace(face_fit, quick=True, stored_views=face_fit.views())

    monkeypatch.setattr(bb, "fit", fit_while_another_saves)
    result = run("fit train.csv --out new --quick")
    assert (result.status, Path("new/views.json").read_text()) == (1, "the other fit")
    assert bb.Views.load(result.err.split()[-1]) == face_fit.views()


def test_fit_directory_of_symlinks_from_a_killed_0_3_0_save_opens_and_is_replaced(face_fit, earlier):
    staging = Path("killed/.0a1b2c3d.partial")
    shutil.copytree(earlier, staging / "old")
    (staging / "current").symlink_to("old")
    for file in earlier.iterdir():
        Path("killed", file.name).symlink_to(f"{staging.name}/current/{file.name}")
    Path("killed/notes.txt").write_text("mine")
    assert bb.load("killed").views() == bb.Views.load("killed") == face_fit.views()
    face_fit.save("killed", overwrite=True)
    shutil.rmtree(staging)
    assert bb.load("killed").views() == face_fit.views()
    assert Path("killed/notes.txt").read_text() == "mine"


def test_detections_in_a_stack_read_back_on_their_pages(run):
    first, second = (Image.open(f"images/{index}.png") for index in (0, 1))
    first.save("stack.tif", save_all=True, append_images=[second])
    run("detect out stack.tif --sizes 25 25 --top 1 --out results/found.csv")
    page = bb.read_examples("results/found.csv").pictures[1]
    assert (page.read() == bb.Picture.open("images/1.png").read()).all()
    assert run("detect out results/found.csv --sizes 25 25 --top 1 --out again.csv --draw drawn").status == 0
    assert list(pd.read_csv("again.csv")["image"]) == ["stack.tif#0", "stack.tif#1"]
    assert "is one of the inputs" in run("detect out results/found.csv --out stack.tif --overwrite").err


def test_a_dash_is_standard_output(run):
    run(f"{DETECT} --out found.csv")
    assert run(f"{DETECT} --out -").out == Path("found.csv").read_text()
    Path("piped.json").write_text(run(f"{DETECT} --out - --format coco").out)
    assert len(bb.read_examples("piped.json").objects()) == 3
    assert run(f"{EVALUATE} --roc -").out.startswith("threshold,false_alarms,hits\n")
    assert not Path("-").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/fd to be links")
def test_a_redirected_table_is_appended_to_and_reads_back(run):
    Path("results").mkdir()
    for table in ("train.csv", "test.csv"):
        with Path("results/all.csv").open("a") as file:
            assert run(f"detect out {table} --sizes 25 25 --top 1 --out /dev/fd/{file.fileno()}").status == 0
    assert len(bb.read_examples("results/all.csv").objects()) == 3 + 12


def test_two_tables_that_list_one_name_give_rows_that_read_back(run):
    for day, source in (("day1", 0), ("day2", 1)):
        Path(day).mkdir()
        shutil.copy(f"images/{source}.png", f"{day}/1.png")
        Path(day, "list.csv").write_text("image\n1.png\n")
    run("detect out day1/list.csv day2/list.csv --sizes 25 25 --top 1 --out results/found.csv")
    assert list(pd.read_csv("results/found.csv")["image"]) == ["../day1/1.png", "../day2/1.png"]
    assert len(bb.read_examples("results/found.csv")) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file system that takes any name")
@pytest.mark.parametrize("name", ["a\r=1+1.png", "caf\udce9.png"])
def test_an_awkward_file_name_is_one_row(name, run):
    Path("odd").mkdir()
    shutil.copy("images/0.png", Path("odd", name))
    assert run("detect out odd --sizes 25 25 --top 1 --out found.csv --draw drawn").status == 0
    assert len(pd.read_csv("found.csv")) == 1
    assert bb.read_examples("found.csv").pictures[0].path.name == name
    assert run("inspect found.csv").status == 0


def test_a_drawing_that_fails_loses_no_row(run, monkeypatch):
    def full_at_the_second(picture, *_):
        if picture.name.endswith("1.png"):
            raise OSError(28, "No space left on device")
        return Image.new("RGB", (9, 9))

    monkeypatch.setattr(drawing, "annotated", full_at_the_second)
    result = run(f"{DETECT} --out found.csv --draw drawn")
    assert result.status == 1
    assert "images/1.png: its drawing can't be written (No space left" in result.err
    assert (len(pd.read_csv("found.csv")), len(list(Path("drawn").iterdir()))) == (3, 2)


@pytest.mark.parametrize(
    ("how", "out", "aside"), [("Ctrl-C", "f.csv", "f-unfinished.csv"), ("SIGTERM", "f --format voc", "f-unfinished")]
)
def test_an_interrupt_keeps_what_was_found_and_an_earlier_output(how, out, aside, run, monkeypatch):
    search = several.detect_several

    def interrupted(*arguments, **options):
        yield from list(search(*arguments, **options))[:2]
        handler = signal.default_int_handler if how == "Ctrl-C" else signal.getsignal(signal.SIGTERM)
        handler(signal.SIGTERM, None)

    def images(path):
        return len(bb.read_examples(path))

    with monkeypatch.context() as patch:
        patch.setattr(several, "detect_several", interrupted)
        assert run(f"{DETECT} --out {out}").status == 130
    assert images(out.split()[0]) == 2
    run(f"{DETECT} --out {out} --overwrite")
    monkeypatch.setattr(several, "detect_several", interrupted)
    assert f"2 images is in {aside}" in run(f"{DETECT} --out {out} --overwrite").err
    assert (images(out.split()[0]), images(aside)) == (3, 2)
