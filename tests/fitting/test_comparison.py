import shutil
from dataclasses import replace
from typing import Literal

import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import bias_bayes as bb
from bias_bayes.fitting import stages
from bias_bayes.retina.banks import installed

SHOWN = []


class Glance(bb.Bank):
    """One poor detector, a cell's fine grain. It notes the images that it adapts to."""

    name: Literal["glance"] = "glance"
    examples: int = 0

    @property
    def detectors(self):
        return ("grain",)

    def maps(self, pixels, sizes):
        return jnp.stack([(pixels[::4, ::4, 1] % 2).astype(jnp.float32)[None]] * len(sizes))

    def adapted(self, objects, scenes):
        SHOWN.append(({shown[0].name for shown, _ in objects}, {shown[0].name for shown in scenes}))
        return self.model_copy(update={"examples": len(SHOWN[-1][0])})


def quick(photos, **options):
    return bb.fit(photos / "train.csv", background=photos / "scenes", quick=True, progress=False, **options)


@pytest.fixture(scope="module")
def banks(photos):
    return {"glance": quick(photos, bank=Glance()), "gabor": quick(photos)}


def test_priors_are_ranked_by_the_marginal_likelihood(face_fit):
    deaf = face_fit.with_priors(bb.Priors(relevance_median=1e-4, relevance_spread=0.01), quick=False, progress=False)
    table = bb.compare({"deaf": deaf, "default": face_fit})
    assert list(table.index) == ["default", "deaf"]
    assert tuple(table.loc["default", ["log_marginal_likelihood", "error"]]) == face_fit.log_marginal_likelihood
    assert table.loc["deaf", "difference"] < -10 * table.loc["deaf", "difference_error"] < 0
    assert table.loc["default", "chains"].startswith("NOT converged")


def test_quick_fits_are_ranked_by_leave_one_out(banks):
    other = banks["gabor"].with_priors(bb.Priors(relevance_median=1e-3, relevance_spread=0.01), progress=False)
    table = bb.compare({"deaf": other, "default": banks["gabor"]}, progress=False)
    assert (list(table.index), table.columns[0]) == (["default", "deaf"], "loo")
    assert 0 < table.loc["default", "error"] < -table.loc["deaf", "difference"]


def test_banks_are_ranked_by_a_search_for_examples_that_no_basis_saw(banks):
    SHOWN.clear()
    table = bb.compare(banks, progress=False)
    assert (list(table.index), table.columns[0]) == (["gabor", "glance"], "held_out")
    assert table.loc["glance", "held_out"] < table.loc["gabor", "held_out"] - 3 <= -3
    names = set(banks["glance"].observations.names)
    assert sorted({tuple(names - examples) for examples, _ in SHOWN}) == [(name,) for name in sorted(names)]
    assert all(len(scenes) == 2 for _, scenes in SHOWN)  # the third is searched


def test_the_bank_auto_is_the_one_that_finds_held_out_examples(home, run, monkeypatch):
    monkeypatch.setattr(stages, "installed_banks", lambda: [Glance(), bb.GaborBank()])
    result = run("fit train.csv --background scenes --bank auto --quick --out out")
    assert "Chose the bank gabor" in result.out
    assert bb.Views.load("out").retina.bank == bb.GaborBank()
    one = bb.fit(bb.read_examples("train.csv")[0], background="scenes", bank="auto", quick=True)
    assert one.observations.retina.bank.name == "glance"


@pytest.mark.parametrize(("head_start", "boxes", "tried"), [(-0.1, 1, ["glance", "gabor"]), (30.0, 3, ["glance"])])
def test_a_head_start_decides_where_the_held_out_search_cannot(photos, monkeypatch, head_start, boxes, tried):
    monkeypatch.setattr(stages, "installed_banks", lambda: [Glance(), bb.GaborBank()])
    monkeypatch.setattr(Glance, "head_start", head_start)
    examples = bb.read_examples(photos / "train.csv")[:boxes]
    fit = bb.fit(examples, background=photos / "scenes", bank="auto", quick=True, progress=False)
    assert (list(fit.recipe.bank_scores), fit.observations.retina.bank.name) == (tried, tried[-1])


def test_a_bank_without_its_weights_is_not_installed(tmp_path, monkeypatch):
    monkeypatch.setenv("BIAS_BAYES_OWLVIT", str(tmp_path))
    assert [bank.name for bank in installed.installed_banks()] == ["dinov2", "gabor"]
    monkeypatch.setenv("BIAS_BAYES_DINOV2", str(tmp_path))
    assert [bank.name for bank in installed.installed_banks()] == ["gabor"]


def test_what_does_not_compare_is_refused(banks, face_fit, photos):
    gabor = banks["gabor"]
    fewer = bb.fit(bb.read_examples(photos / "train.csv")[:2], background=photos / "scenes", quick=True)
    for other, score, cause in [
        (fewer, None, "different images"),
        (face_fit, None, "different background"),
        (banks["glance"], "loo", "densities are of different data"),
        (replace(gabor, priors=bb.Priors(dof=9)), "loo", "differ in dof"),
        (replace(gabor, priors=bb.Priors(example_floor=2)), "loo", "differ in example_floor"),
        (gabor, "log_marginal_likelihood", "a quick fit has none"),
        (gabor, "waic", "score must be one of"),
        (gabor.views_of(gabor.design(), threshold=False), None, "two or more fits"),
    ]:
        with pytest.raises(bb.InputError, match=cause):
            bb.compare({"first": gabor, "second": other}, score=score)


def test_a_copy_is_left_out_with_its_original(photos):
    examples = bb.read_examples(photos / "train.csv")
    copy = bb.Examples.from_arrays([np.array(Image.open(examples.pictures[0].path))], examples.boxes[:1])
    found = bb.fit(examples + copy, background=photos / "scenes", quick=True).held_out(progress=False)
    assert found["fold"].values.tolist() == [0, 1, 2, 0]
    assert found["log_probability"].values[0, 0] == pytest.approx(found["log_probability"].values[0, 3], abs=1e-3)


def test_an_update_sees_what_a_fresh_fit_sees(banks, photos):
    examples = bb.read_examples(photos / "train.csv")
    updated = bb.fit(examples[:2], background=photos / "scenes", quick=True).update(examples[2:])
    np.testing.assert_array_equal(updated.observations.maps, banks["gabor"].observations.maps)
    assert updated.observations.label == "face"


def test_a_loaded_fit_finds_its_images_or_says_why_not(saved_fit, face_fit, tmp_path):
    loaded = bb.load(saved_fit)
    expected = [row.picture.digest for row in face_fit.recipe.marked]
    assert [picture.digest for picture in loaded.recipe.examples().pictures] == expected
    first, second, *_ = rows = loaded.recipe.marked
    swapped = first._replace(picture=bb.Picture.open(shutil.copy(second.picture.path, tmp_path / "edited.png")))
    for row, cause in ((swapped, "edited.png: has changed"), (first._replace(picture=None), "names only files")):
        with pytest.raises(bb.InputError, match=cause):
            replace(loaded, recipe=replace(loaded.recipe, marked=(row, *rows[1:]))).held_out()
