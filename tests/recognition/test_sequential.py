import numpy as np
import pytest
from scipy import special

import bias_bayes as bb
from bias_bayes.data.geometry import iou
from bias_bayes.recognition.belief import LIKELIHOOD_POWER, Belief
from bias_bayes.recognition.peaks import searched_cells
from tests.support.examples import planted_head

SIZES = 56, 80


@pytest.fixture(scope="module")
def views():
    """A default fit of three heads. One example alone leaves a fixation's odds near even."""
    scenes, boxes = zip(*(planted_head(seed=seed) for seed in range(3)), strict=True)
    return bb.fit(bb.Examples.from_arrays(scenes, boxes), quick=True).views()


def get_view_weights(views, row, column):
    """Each view's weight at a site: that of a region on it, or else those of the regions beside it."""
    members = views.members.reshape(-1, *views.frame.shape)
    weights = members[:, row, column]
    if not weights.any():
        weights = members[:, max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2].any(axis=(1, 2))
    return weights / max(weights.sum(), 1)


def test_the_posterior_equals_an_enumeration_of_places(views):
    """Fixations that share no field, with any ratios, in an image of 40 × 30 cells, and the object facing both ways."""
    both = views.model_copy(update={"both_ways": True})
    belief, generator = Belief(both, (160, 120), np.array([views.frame.size])), np.random.default_rng(0)
    cells, ratios = np.array([(10, 10), (17, 14), (9, 19), (22, 30)]), generator.normal(1, 4, (4, 2, len(views)))
    for cell, ratio in zip(cells, ratios, strict=True):
        belief.update(4 * cell[::-1] + 2.0, ratio)

    (rows, columns), logs = views.frame.shape, {}
    down, across = searched_cells(views.frame.box_shape, (30, 40))
    for mirrored, row, column in np.ndindex(2, 30, 40):
        if row in range(30)[down] and column in range(40)[across]:
            sites = cells - [row - rows // 2, column - columns // 2]
            logs[mirrored, row, column] = LIKELIHOOD_POWER * sum(
                ratio[mirrored] @ get_view_weights(views, y, columns - 1 - x if mirrored else x)
                for (y, x), ratio in zip(sites, ratios, strict=True)
                if 0 <= y < rows and 0 <= x < columns
            )
    assert belief.log_odds == pytest.approx(special.logsumexp(list(logs.values())) - np.log(len(logs)))
    best = belief.best
    assert logs[best.mirrored, best.y // 4, best.x // 4] == pytest.approx(max(logs.values()))


def test_looking_at_one_point_again_adds_no_evidence(views):
    belief, point = Belief(views, (160, 120), np.array([64.0])), np.array([80.0, 60.0])
    belief.update(point, np.full((1, len(views)), 3.0))
    once = belief.log_odds
    belief.update(point, np.full((1, len(views)), 3.0))
    assert belief.log_odds == once > 0


@pytest.mark.parametrize("options", [{}, {"policy": "interest"}, {"threshold": "per-image"}])
def test_a_scan_stops_on_the_object(views, collage, options):
    scene, (truth,) = collage((230, 110, 1, False), backdrop="rocket")
    path = bb.Scanner(views, **options).scan(scene, SIZES, fixations=200)
    assert (path.present, path.sure) == (True, True)
    assert (path.log_odds >= special.logit(0.99)).sum() == path.checks
    assert iou(truth, path.boxes[-1:])[0] > 0.5
    regions = views.boxes(path.boxes[-1])
    distances = np.maximum(regions[:, :2] - path.points[:, None], path.points[:, None] - regions[:, 2:]).max(axis=2)
    assert (path.views >= 0).any()
    assert (distances[np.arange(len(path)), path.views][path.views >= 0] < 6).all()
    assert (distances[path.views < 0] > 0).all()


def test_a_scan_of_a_scene_without_the_object_says_so(views, collage):
    path = bb.Scanner(views).scan(collage(backdrop="rocket")[0], SIZES)
    assert not path.present
    assert "absent" in repr(path)
    assert len(bb.Scanner(views, sure=1).scan(np.zeros((3, 500)), fixations=5)) == 5


def test_fixations_that_are_fooled_do_not_make_the_object_present(views, head):
    """The head's quarters are apart and out of order: each looks like some of the views, and no box like all."""
    scene = np.full((240, 360, 3), 128, np.uint8)
    for (top, left), (y, x) in zip(np.ndindex(2, 2), [(140, 250), (140, 70), (50, 250), (50, 70)], strict=True):
        scene[y : y + 44, x : x + 36] = head[44 * top :, 36 * left :][:44, :36]
    path = bb.Scanner(views, sure=0.6).scan(scene, SIZES)
    assert path.log_odds.max() > special.logit(0.6)
    assert not path.present


def test_a_place_that_is_ruled_out_is_no_longer_the_best(views):
    belief = Belief(views, (320, 240), np.array([56.0, 64.0]))
    belief.update(np.array([80.0, 60.0]), np.full((2, len(views)), 30.0))
    belief.rule_out(np.array([30.0, 10, 130, 110]), (56, 56))
    assert belief.best.size == 64
    belief.rule_out(np.array([30.0, 10, 130, 110]), (64, 64))
    assert belief.log_odds < 0


def test_one_fixation_is_classified_as_its_view_or_as_background(views, collage):
    scene, (truth,) = collage((230, 110, 1, False), backdrop="rocket")
    boxes, scanner = views.boxes(truth), bb.Scanner(views)
    found = [scanner.classify(scene, point, 63.5) for point in (boxes[:, :2] + boxes[:, 2:]) / 2]
    assert np.mean(found == np.arange(len(views))) > 0.8
    assert np.mean([scanner.classify(scene, (x, y), 63.5) == -1 for x in (30, 90, 150) for y in (30, 120, 200)]) > 0.6
    with pytest.raises(bb.InputError, match="outside the image"):
        scanner.classify(scene, (400, 10), 64)
