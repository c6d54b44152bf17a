from dataclasses import replace

import numpy as np
import skimage.data
import xarray as xr

import bias_bayes as bb
from bias_bayes.commands.demo import BOXED_COINS
from bias_bayes.results import findings


def test_boxes_of_one_image_are_left_out_and_a_stray_one_is_named():
    examples = bb.Examples.from_arrays([skimage.data.coins()], [[*BOXED_COINS, (100, 60, 145, 105)]])
    check = bb.fit(examples, quick=True, progress=False).self_check
    assert check["fold"].values.tolist() == [0, 1, 2, 3, 4, 0]
    assert check["rank"][:5].max() <= 20 < check["rank"][5]  # the 19 coins without a box may all rank higher
    assert check["passed"][:5].sum() >= 4
    assert not check["passed"][5]


def test_a_fit_that_misses_its_examples_says_which_and_what_to_try(face_fit):
    results = {"passed": ("image", [True, False, False]), "rank": ("image", [1, 2, np.inf])}
    check = xr.Dataset(results, {"image": ["a.png", "b.png", "c.png"]})
    text = findings.self_check(check, face_fit)
    for part in ("found 1 of 3", "Missed: b.png, c.png.", "1 came among the best", "--bank auto", "--false-alarms"):
        assert part in text
    assert findings.self_check(check.isel(image=[0]), face_fit).endswith("found 1 of 1.")


def test_the_report_has_the_check_and_a_fit_without_its_images_has_none(face_fit, saved_fit):
    assert findings.self_check(face_fit.self_check, face_fit)[:56] in (saved_fit / "report.html").read_text("utf-8")
    assert replace(face_fit, recipe=None, stored_views=face_fit.views()).self_check is None
