"""Fits of an object that Pillow has turned."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import bias_bayes as bb
from bias_bayes import report
from bias_bayes.data.geometry import iou
from bias_bayes.fitting import stages
from bias_bayes.fitting.several import turned_alike
from bias_bayes.retina import Background, Pose
from bias_bayes.retina.banks.bank import as_bank
from bias_bayes.sites.observing import observe
from tests.support.examples import planted_head, write_posterior

PLANTED = [(False, 0), (False, 90), (True, 150), (False, 0), (False, 240)]  # facing and turn
LATER = [(True, 300), (False, 180)]


def planted(warps, folder=None, seed=0):
    """As arrays, or as files in a folder."""
    pairs = (planted_head(mirrored, 1, turn, seed=seed + index) for index, (mirrored, turn) in enumerate(warps))
    images, boxes = map(list, zip(*pairs, strict=True))
    for index, image in enumerate(images if folder else ()):
        images[index] = folder / f"{seed + index}.png"
        Image.fromarray(image).save(images[index])
    return bb.Examples.from_arrays(images, boxes)


def warps_of(observations):
    return [(pose.mirrored, pose.turn) for pose in observations.poses]


def observed(warps, **options):
    return observe(planted(warps), bb.Retina(), Background.default(bb.Retina()), **options)


@pytest.fixture(scope="module")
def turned_fit(tmp_path_factory, photos):
    examples = planted(PLANTED, tmp_path_factory.mktemp("turned"))
    return bb.fit(examples, background=photos / "scenes", chains=1, draws=10)


def test_the_planted_turns_and_the_upright_shape_are_recovered(turned_fit):
    seen = turned_fit.observations
    assert (seen.turned, seen.both_ways, warps_of(seen)) == (True, True, PLANTED)
    assert seen.frame.width / seen.frame.height == pytest.approx(56 / 72, rel=0.1)
    assert [pose.size for pose in seen.poses] == pytest.approx([np.sqrt(56 * 72)] * 5, rel=0.08)
    assert report.figure(report.plot_outlines, turned_fit, 2).axes[0].get_title().endswith("(mirrored, turned 150°)")


def test_upright_examples_are_left_upright(face_fit):
    for seen in (face_fit.observations, observed([(False, 0), (True, 0), (False, 0)])):
        assert not seen.turned
        assert not any(pose.turn for pose in seen.poses)


def test_the_option_overrules_the_examples():
    assert not observed(PLANTED[:3], turned=False).turned
    forced = observed([(False, 0)] * 2, turned=True)
    assert (forced.turned, warps_of(forced)) == (True, [(False, 0)] * 2)


@pytest.mark.parametrize("files", [True, False], ids=["files", "arrays"])
def test_a_turned_fit_is_saved_loaded_and_updated(turned_fit, files, tmp_path):
    fit = turned_fit if files else replace(turned_fit, recipe=turned_fit.recipe.with_examples(planted(PLANTED)))
    write_posterior(fit, turned_fit.views(), fit.scenes, tmp_path / "posterior.nc")
    loaded = bb.load(tmp_path)
    assert (loaded.observations.poses, loaded.views()) == (fit.observations.poses, turned_fit.views())
    assert loaded.views().turned
    grown = replace(loaded, quick=True).update(planted(LATER, seed=10)).observations
    assert (grown.turned, warps_of(grown)) == (True, PLANTED + LATER)
    assert (grown.poses[:5] == fit.observations.poses) != files


def test_one_image_is_found_at_any_turn_if_the_command_is_told_so(home, run):
    (upright, box), (lying, truth) = planted_head(), planted_head(turn=120, seed=1)
    for name, pixels in (("upright.png", upright), ("lying.png", lying)):
        Image.fromarray(pixels).save(name)
    (home / "one.csv").write_text(f"image,x0,y0,x1,y1\nupright.png,{','.join(map(str, box))}\n")
    assert "at 12 turns" in run("fit one.csv --out one --turned --quick --background scenes").out
    assert run("detect one lying.png --sizes 50 80 --top 1 --out found.csv").status == 0
    assert iou(truth, bb.read_examples("found.csv").boxes[0])[0] > 0.75


def test_a_bank_that_cannot_turn_is_refused_and_auto_passes_it_over(home, run, monkeypatch):
    result = run("fit train.csv --out out --turned --bank pca-gradient")
    assert (result.status, "'pca-gradient' can't search at other turns" in result.err) == (1, True)
    monkeypatch.setattr(stages, "installed_banks", lambda: [as_bank("pca-gradient"), as_bank("gabor")])
    fit = bb.fit("train.csv", bank="auto", turned=True, quick=True)
    assert (fit.observations.retina.bank.name, fit.observations.turned) == ("gabor", True)


def test_exported_views_lie_on_each_object_as_it_is_turned(turned_fit, home, run):
    views = turned_fit.views()
    views.save("views.json")
    bb.write_coco(planted(LATER, home, seed=10), "later.json")
    assert run("export views.json later.json --out regions.json").status == 0
    for boxes, (mirrored, turn) in zip(bb.read_examples("regions.json", all_labels=True).boxes, LATER, strict=True):
        assert boxes == pytest.approx(views.boxes(Pose(80, 80, np.sqrt(56 * 72), mirrored, 1, turn)), abs=4)


def test_labels_follow_if_half_of_them_are_turned(turned_fit, face_fit):
    def searches(*fits):
        return [(fit.observations.turned, fit.observations.both_ways) for fit in turned_alike(fits)]

    def with_option(**option):
        return replace(face_fit, recipe=replace(face_fit.recipe, **option))

    plain, seen = (False, face_fit.observations.both_ways), face_fit.observations
    other_bank = replace(face_fit, observations=replace(seen, retina=bb.Retina(bank="pca-gradient")))
    assert searches(turned_fit, face_fit, face_fit) == [(True, True), plain, plain]
    assert searches(turned_fit, face_fit, other_bank) == [(True, True), (True, True), plain]
    assert searches(turned_fit, with_option(both_ways=False))[1] == (True, False)
    assert searches(turned_fit, with_option(turned=False))[1] == plain
    followed = turned_alike([face_fit, turned_fit])[0]
    assert followed.observations.poses == seen.poses
    assert followed.views_of(followed.design(), threshold=False).turned


def test_the_command_turns_all_labels_alike(turned_fit, face_fit, home, run, monkeypatch):
    fits = {"head": turned_fit, "face": replace(face_fit, scenes=turned_fit.scenes)}
    monkeypatch.setattr(bb, "fit", lambda examples, **_: replace(fits[examples.label], quick=True))
    (home / "two.csv").write_text("image,x0,y0,x1,y1,label\nphoto.png,0,0,25,25,face\nphoto.png,40,40,70,70,head\n")
    assert run("fit two.csv --out two --quick").out.count("at 12 turns") == 2
    assert bb.Views.load("two/face").turned
