"""Files that earlier releases wrote must keep opening. Never write them again: add a folder for each new version.

`stored/1` is the fit of the `photos` fixture's `train.csv`, with `chains=2, draws=10` and the small retina below.
`stored/2` is the same under release 0.3.0, from arrays, and as one label of a folder for several.
"""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import bias_bayes as bb
from bias_bayes.fitting.outputs import fit_folders

STORED = Path(__file__).parents[1] / "stored/1"
RELEASED = [  # the boxes and scores that release 0.2.0 finds in the fixture's `photo.png`
    [64.628, 80.697, 84.628, 100.697, 5.864],
    [105.173, 95.053, 127.622, 117.502, 5.52],
    [45.025, 52.798, 67.474, 75.247, 4.838],
]
STORED_2 = STORED.with_name("2")
DIRECTORIES = STORED, STORED_2 / "face"
RELEASED_2 = [
    [98.402, 101.76, 119.549, 122.907, 11.178],
    [104.429, 92.526, 125.881, 113.978, 7.85],
    [63.829, 77.109, 85.215, 98.495, 7.311],
]
RETINA = bb.Retina(
    object_size=24,
    rings=(bb.Ring.circle(radius=0, size=4), bb.Ring.circle(radius=4, size=4, fields=4)),
    bank=bb.GaborBank(orientations=2, colour=0),
)


def test_views_of_version_1_still_tell_faces(photos):
    views = bb.Views.load(STORED / "views.json")
    assert (views.format_version, views.label, views.retina.shape) == (3, "face", RETINA.shape)
    assert bb.evaluate(views, bb.read_examples(photos / "test.csv"), (25, 25)).auc > 0.9


def test_views_of_version_1_detect_as_release_0_2_did(photos):
    found = bb.Recognizer(bb.Views.load(STORED)).detect(photos / "photo.png", (20, 40), top=3)
    np.testing.assert_allclose(np.c_[found.boxes, found.scores], RELEASED, atol=0.02)


def test_a_fit_of_version_1_opens_whole():
    fit = bb.load(STORED)
    with xr.open_datatree(STORED / "posterior.nc", engine="h5netcdf") as tree:
        for name in set(tree.children) - {"sample"}:
            xr.testing.assert_equal(fit.groups[name], tree[name].to_dataset())
        features, seen = tree["sample"]["features"].values, fit.observations
    centred = np.nan_to_num(features - seen.background.mean[seen.retina.map_of_field])
    maps = seen.cropped(seen.retina.reach).reshape(
        len(features), *seen.background.mean.shape, *np.add(seen.frame.shape, 2 * seen.retina.reach)
    )
    fixations = [
        seen.retina.read(np.moveaxis(example, 1, -1), seen.frame.cells + seen.retina.reach) for example in maps
    ]
    np.testing.assert_allclose(fixations, centred, atol=1e-6)
    assert fit.views() == bb.Views.load(STORED)
    assert len(fit.design(draw=(1, 9))) == fit.posterior["count"][1, 9]
    np.testing.assert_array_equal(fit.design().members, fit.views().members)
    assert fit.regions().sizes["region"] == len(fit.views())
    assert "release 0.3 or earlier" in repr(fit)


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.views(draw=(1, 9)),
        lambda fit: fit.loo(),
        lambda fit: fit.checks(),
        lambda fit: fit.sensitivity(),
        lambda fit: fit.design_evidence(),
        lambda fit: fit.agreement,
        lambda fit: fit.extend(draws=5),
        lambda fit: fit.update("train.csv"),
        bb.tradeoff,
    ],
)
@pytest.mark.parametrize("directory", DIRECTORIES)
def test_what_needs_the_present_model_offers_a_refit(call, directory):
    with pytest.raises(bb.InputError, match=r"release 0\.3 or earlier.*refit"):
        call(bb.load(directory))


@pytest.mark.parametrize("directory", DIRECTORIES)
def test_an_earlier_fit_is_saved_again_with_its_draws_priors_and_views(directory, tmp_path):
    fit = bb.load(directory)
    fit.save(tmp_path)
    again = bb.load(tmp_path)
    xr.testing.assert_equal(again.posterior, fit.posterior)
    assert (again.views(), again.priors, again.earlier_priors) == (fit.views(), None, fit.earlier_priors)
    assert fit.earlier_priors


@pytest.mark.parametrize("directory", DIRECTORIES)
def test_a_refit_of_an_earlier_fit_tells_faces(directory, photos):
    fit = bb.load(directory).refit(progress=False)
    assert fit.converged
    assert not fit.views().deformable
    assert bb.evaluate(fit.views(), bb.read_examples(photos / "test.csv"), (25, 25)).auc > 0.9


def test_views_of_version_2_detect_as_release_0_3_did(photos):
    (folder,) = fit_folders(STORED_2)
    found = bb.Recognizer(bb.Views.load(folder)).detect(photos / "photo.png", (20, 40), top=3)
    np.testing.assert_allclose(np.c_[found.boxes, found.scores], RELEASED_2, atol=0.02)


def test_a_fit_of_version_2_opens_whole():
    fit = bb.load(STORED_2 / "face")
    with xr.open_datatree(STORED_2 / "face/posterior.nc", engine="h5netcdf") as tree:
        for name in set(tree.children) - {"sample"}:
            xr.testing.assert_equal(fit.groups[name], tree[name].to_dataset())
    assert fit.views() == bb.Views.load(STORED_2 / "face")
    assert fit.log_marginal_likelihood == pytest.approx((16.491, 0.092), abs=1e-3)
    np.testing.assert_array_equal(fit.design().members, fit.views().members)
