"""What must stay on the box, or in object sizes, though the frame has a margin."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bias_bayes as bb
from bias_bayes import report
from bias_bayes.results import findings
from bias_bayes.retina import Frame
from bias_bayes.views.designs import drawn_rectangles
from tests.support.examples import planted_head

SMALL = bb.Retina(object_size=32)


@given(st.floats(0.2, 5), st.lists(st.integers(1, 500), min_size=1, max_size=20), st.integers(0, 99))
def test_the_baselines_stay_on_the_box(ratio, areas, seed):
    frame = Frame.of_aspect(ratio, bb.Retina())
    scattered = bb.Design.scattered(frame, np.array(areas), np.random.default_rng(seed))
    assert not scattered.members[:, ~frame.in_box.ravel()].any()
    np.testing.assert_array_equal(bb.Design.lattice(frame, len(areas)).members.sum(axis=0), frame.in_box.ravel())


@pytest.fixture(scope="module")
def head_fit():
    examples = bb.Examples.from_arrays(*zip(*(planted_head(seed=seed) for seed in range(3)), strict=True))
    return bb.fit(examples, retina=SMALL, quick=True)


def test_only_crops_go_without_a_margin(head_fit, face_fit):
    assert (head_fit.observations.frame.margin, face_fit.observations.frame.margin) == (2, 0)
    drawn = (report.figure(report.plot_design, fit).axes[0].patches for fit in (head_fit, face_fit))
    assert [[patch.get_bbox().bounds for patch in patches] for patches in drawn] == [[(2, 2, 7, 9)], []]


def test_a_regions_size_is_reported_in_object_sizes(head_fit):
    """With one draw, whose regions are measured in pixels on an object of 100."""
    groups = {name: head_fit.groups[name].isel(chain=[0], draw=[0]) for name in ("posterior", "partition")}
    fit = replace(head_fit, groups=groups | {"design": groups["partition"].isel(chain=0, draw=0)}, count=1)
    views = fit.views_of(fit.design(), threshold=False)
    boxes = views.boxes(bb.retina.Pose(0, 0, 100))
    sizes = np.sqrt(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1))
    assert 100 * fit.regions()["size"].values[1] == pytest.approx(sizes)
    assert f"{sizes.mean():.0f}% of the object's size" in findings.count(fit)


def test_a_region_in_the_margin_stays_with_its_object_beside_a_touching_one():
    picture, objects = bb.Picture.from_array(np.zeros((100, 300))), np.array([[0, 0, 100, 100], [100, 0, 200, 100]])
    examples, poses = bb.Examples.from_arrays([picture], [objects]), list(map(bb.retina.Pose.of, objects))
    rim, eyes = [[100, 40, 112, 60], [200, 40, 212, 60]], [[20, 20, 40, 40], [60, 20, 80, 40]]
    regions = bb.Examples((picture,), (np.array(rim + eyes),), (("rim", "rim", "eye", "eye"),))
    drawn = drawn_rectangles(poses, examples, regions)
    assert drawn[:, 0] == pytest.approx(np.tile([0.5, -0.1, 0.62, 0.1], (2, 1)))
    assert np.isfinite(drawn[..., 0]).tolist() == [[True, True, True], [True, False, False]]
