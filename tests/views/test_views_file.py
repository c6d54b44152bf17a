"""`views.json`."""

import json

import numpy as np
import pytest

import bias_bayes as bb


def test_saved_views_give_the_same_detections(face_fit, photos, tmp_path):
    face_fit.views().save(tmp_path / "views.json")
    both = face_fit.views(), bb.Views.load(tmp_path / "views.json")
    first, second = (bb.Recognizer(views).detect(photos / "photo.png", (20, 40), top=5) for views in both)
    assert len(first) == 5
    assert first.to_xarray().identical(second.to_xarray())


def test_views_convert_to_tables(face_fit):
    views = face_fit.views()
    table, dataset = views.to_pandas(), views.to_xarray()
    assert list(table["sites"]) == [len(view.sites) for view in views.views]
    assert np.array_equal(dataset["mean"].sel(view=1), views.views[1].mean)
    assert np.array_equal(dataset["members"].sum(("row", "column")), table["sites"])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda content: content.update(format_version=4), "format version 4 is newer than this bias_bayes reads"),
        (lambda content: content.pop("format_version"), "has no format_version"),
        (lambda content: content.pop("retina"), "edited: retina: Field required"),
        (lambda content: content.update(colour="red"), "edited: colour: Extra inputs"),
        (lambda content: content.update(views=[]), "edited: views: "),
        (lambda content: content["frame"].update(width=-1), "edited: frame.width: "),
        (lambda content: content["views"][1]["weights"].pop(), "views.1.weights: the retina needs the shape"),
        (lambda content: content["views"][0]["mean"][0].pop(), "views.0.mean: not a rectangular array"),
        (lambda content: content["views"][0].update(mean=[[float("nan")]]), "views.0.mean: empty, or holds a number"),
        (lambda content: content["views"][0].update(origin=[0, 999]), "a filter extends [0-9]+ cells beyond the frame"),
        (lambda content: content["views"][0].update(sites=[[0, 999]]), "views.0.sites: a site lies outside"),
    ],
)
def test_an_edited_file_names_the_cause(edit, message, saved_fit, tmp_path):
    content = json.loads((saved_fit / "views.json").read_bytes())
    edit(content)
    (tmp_path / "views.json").write_text(json.dumps(content))
    with pytest.raises(bb.InputError, match=rf"views\.json: .*{message}"):
        bb.Views.load(tmp_path)


@pytest.mark.parametrize(("name", "kept"), [("views.json", 0), ("views.json", -1), ("posterior.nc", None)])
def test_a_truncated_or_other_file_names_the_cause(name, kept, saved_fit, tmp_path):
    (tmp_path / name).write_bytes((saved_fit / name).read_bytes()[:kept])
    with pytest.raises(bb.InputError, match="cut short or isn't a views file"):
        bb.Views.load(tmp_path / name)
