"""The recognizer's fast paths against direct sums, and against the scorer that the manual prints."""

import json
import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import bias_bayes as bb
from bias_bayes.recognition.rigid import Spectrum, Template
from bias_bayes.recognition.scorer import Scorer
from bias_bayes.recognition.sequential import fixation_ratios
from bias_bayes.recognition.star import MAX_PART_SHIFT, Star
from bias_bayes.retina import Pose
from bias_bayes.retina.scenes import stock_scenes
from bias_bayes.retina.sheets import SHEET
from tests.support.oracle import surround

ROOT = Path(__file__).parents[2]
SHIFTS = np.array(list(product(range(-MAX_PART_SHIFT, MAX_PART_SHIFT + 1), repeat=2)))
INSIDE = np.ones((SHEET, SHEET), bool)
POSITIONS = np.array([(20, 27), (83, 120), (140, 31)])


def create_noise(views):
    shape = *views.background_mean.shape, SHEET, SHEET
    return np.random.default_rng(0).normal(0, 0.25, shape).astype(np.float32)


def create_spectrum(maps, inside=INSIDE):
    return Spectrum(maps.reshape(-1, SHEET, SHEET), inside)


def score_upright(views, maps, inside=INSIDE):
    return create_spectrum(maps, inside).score(Template(views, [Pose(0, 0, 1)]))[0]


@pytest.fixture(scope="module")
def score_directly():
    """Each view's score by the manual's scorer, with the frame's middle cell at a position."""
    namespace = {}
    manual = (ROOT / "docs/formats.md").read_text(encoding="utf-8")
    exec(
        re.search(r"^import numpy as np\n\n\ndef score_views.*?return [^\n]*\n", manual, re.DOTALL | re.MULTILINE)[0],
        namespace,
    )

    def score_directly(views, maps, position):
        features = np.moveaxis(maps + views.background_mean[..., None, None], 1, -1)
        corner = position - np.array(views.frame.shape) // 2
        return namespace["score_views"](json.loads(views.model_dump_json()), features, *corner)

    return score_directly


@pytest.mark.parametrize("mirrored", [False, True])
def test_rigid_scores_equal_the_manuals_scorer_up_to_the_sheets_edge(views, score_directly, mirrored):
    inside = np.pad(INSIDE[2:, 2:], 1)
    views, maps = views.mirrored() if mirrored else views, create_noise(views) * inside
    totals, padded = score_upright(views, maps, inside), np.pad(maps, [(0, 0), (0, 0), (20, 20), (20, 20)])
    spectrum, template = create_spectrum(maps, inside), Template(views, [Pose(0, 0, 1)])
    near_edge = np.array(views.frame.shape) // 2 + 1
    for position in (*POSITIONS, near_edge, SHEET - near_edge - 1):
        expected = score_directly(views, padded, position + 20)
        assert totals[*position] == pytest.approx(expected.sum(), abs=1e-3)
        np.testing.assert_allclose(spectrum.view_scores(template, 0, position[None, ::-1])[0], expected, atol=1e-3)


@pytest.mark.parametrize("warp", [Pose(0, 0, 1, True, 1.1), Pose(0, 0, 1, turn=30), Pose(0, 0, 1, turn=90)])
def test_warped_view_scores_sum_to_the_total(views, warp):
    spectrum, template = create_spectrum(create_noise(views)), Template(views, [warp])
    totals, ratios = spectrum.score(template)[0], spectrum.score_views(template, 0)
    for position in POSITIONS:
        view_scores = spectrum.view_scores(template, 0, position[None, ::-1])[0]
        assert view_scores.sum() == pytest.approx(totals[*position], abs=1e-3)
        np.testing.assert_allclose(ratios[:, *position], view_scores, atol=1e-3)


@pytest.mark.parametrize("path", ["1", "2/face"])
def test_migrated_filters_equal_the_stored_weights_taken_site_by_site(path):
    path = ROOT / "tests/stored" / path / "views.json"
    stored, views = json.loads(path.read_bytes()), bb.Views.load(path)
    maps, corner = create_noise(views), POSITIONS[0] - np.array(views.frame.shape) // 2
    is_whitened, expected = stored.get("whitened"), -views.separations.sum() / 2
    for view in stored["views"]:
        for cell in corner + view["sites"]:
            features = surround(maps, cell) if is_whitened else views.retina.read(np.moveaxis(maps, 1, -1), cell)
            expected += np.vdot(view["weights"], features) / len(view["sites"])
    textured = (
        np.argwhere(views.frame.in_box) if is_whitened else np.concatenate([view["sites"] for view in stored["views"]])
    )
    expected += sum(
        x @ views.texture @ x - views.texture_offset
        for x in maps[..., *(corner + textured).T].reshape(-1, len(textured)).T
    )
    assert score_upright(views, maps)[*POSITIONS[0]] == pytest.approx(expected, abs=5e-3)


def test_deformable_score_equals_brute_force(views, score_directly):
    maps, loose = create_noise(views), tuple(view.model_copy(update={"spread": 2.0}) for view in views.views[3:6])
    few, choices = views.model_copy(update={"views": loose, "shape_weight": 0.5, "stretch": 0.0}), set()
    scores = Scorer(few, deformable=True).score(create_spectrum(maps))
    for position in POSITIONS:
        options = [score_directly(few, maps, position + shift) - 0.5 * shift @ shift / 8 for shift in SHIFTS]
        options = np.array([*options, -few.separations / 2 - np.sqrt(few.separations)])
        assert scores.totals[0, *position] == pytest.approx(max(map(sum, product(*options.T))), abs=1e-3)
        np.testing.assert_array_equal(
            scores.itemized(0, position[None, ::-1])[1][0, :, ::-1], SHIFTS[options[:-1].argmax(axis=0)]
        )
        choices |= set(options.argmax(axis=0).tolist())
    assert len(choices) > 2, "the views must move for this to test the distance transform"


@given(arrays(np.float32, (2, 7, 9), elements=st.floats(-9, 9, width=32)), st.floats(0, 5), st.floats(-9, 9))
def test_star_takes_each_views_best_shift_or_its_occlusion(ratios, stiffness, occluded_score):
    shifted = [np.roll(ratios, shift, (1, 2)) - stiffness * shift @ shift for shift in SHIFTS]
    expected = np.maximum(np.max(shifted, axis=0), occluded_score).sum(axis=0)
    np.testing.assert_allclose(
        Star(np.full(2, occluded_score), np.full(2, stiffness)).score(ratios), expected, atol=1e-4
    )


def test_deformable_search_finds_the_object_and_keeps_its_false_alarm_rate(views, collage):
    scene, boxes = collage((100, 60, 1, False))
    rigid, deformable = (bb.Recognizer(views, deformable=kind) for kind in (False, True))
    results = [recognizer.detect(scene, (50, 80)) for recognizer in (rigid, deformable)]
    np.testing.assert_allclose(results[1].boxes[:1], boxes, atol=4)
    assert results[1].scores[0] > results[0].scores[0]
    assert results[1].threshold > results[0].threshold
    assert sum(map(len, deformable.detect_all(stock_scenes()[-8:], (70, 80)))) <= 1


def test_mirrored_views_score_mirrored_maps_as_the_views_score_the_maps(views):
    maps = create_noise(views)
    mirrored = score_upright(views.mirrored(), maps[:, views.retina.bank.mirrored_detectors, :, ::-1])
    # The middle cell of a frame of even width is the right one of two.
    restored = np.roll(mirrored[:, ::-1], 1 - views.frame.shape[1] % 2, axis=1)
    np.testing.assert_allclose(restored[20:-20, 20:-20], score_upright(views, maps)[20:-20, 20:-20], atol=1e-3)


def test_a_fixations_ratio_is_a_likelihood_ratio_on_the_background(views, sample):
    """Such a log ratio is Gaussian there, with a mean of minus half its variance."""
    values, vectors = np.linalg.eigh(sample.background.fixation_covariance(views.retina))
    noise = np.random.default_rng(0).normal(size=(8000, len(values))) * np.sqrt(np.maximum(values, 0)) @ vectors.T
    features = noise.reshape(-1, *views.retina.shape) + views.background_mean[views.retina.map_of_field]
    ratios = fixation_ratios(views, features)
    np.testing.assert_allclose(ratios.mean(axis=0), -ratios.var(axis=0) / 2, rtol=0.1)
