"""Poses against geometry, and warped maps against the retina run on warped pixels."""

from dataclasses import replace

import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

import bias_bayes as bb
from bias_bayes.retina import Frame, Pose, field_maps
from bias_bayes.retina.canvas import Canvas
from bias_bayes.retina.warping import resampled, source_channels
from tests.support.examples import warped

RETINA = bb.Retina()
PHOTO = Image.fromarray(skimage.data.astronaut()[:256, 96:352])
PLACES, TURNS = st.floats(-500, 500), st.sampled_from(range(0, 360, 30))
POSES = st.builds(Pose, PLACES, PLACES, st.floats(5, 300), st.booleans(), st.floats(0.5, 2), TURNS)
FRAMES = st.floats(0.1, 10).map(lambda ratio: Frame.of_aspect(ratio, RETINA))
WARPS = [
    (False, 1, 30),
    (False, 1, 90),
    (False, 1, 240),
    (True, 1, 0),
    (True, 1, 60),
    (False, 1.12, 0),
    (True, 0.9, 90),
]


@given(POSES, st.floats(-2, 2), st.floats(-2, 2))
def test_a_point_is_mirrored_then_stretched_then_turned_anticlockwise_and_comes_back(pose, x, y):
    upward = complex((-x if pose.mirrored else x) * pose.stretch, -y / pose.stretch)
    upward *= pose.size * np.exp(1j * np.radians(pose.turn))
    point = pose.to_picture(np.array([x, y]))
    assert point == pytest.approx([pose.x + upward.real, pose.y - upward.imag], abs=1e-6)
    assert pose.to_frame(point) == pytest.approx([x, y], abs=1e-6)


@given(FRAMES, POSES)
def test_a_poses_box_gives_the_pose_back(frame, pose):
    pose = replace(pose, stretch=1) if pose.turn % 90 else pose
    back = frame.pose(frame.box(pose), mirrored=pose.mirrored, turn=pose.turn)
    assert vars(back) == pytest.approx(vars(pose), abs=1e-6)


@given(FRAMES, POSES)
def test_a_box_lies_between_those_of_the_objects_ellipse_and_of_its_rectangle(frame, pose):
    angles, half = np.linspace(0, 2 * np.pi, 361), np.array([frame.width, frame.height]) / frame.size / 2
    circle = np.c_[np.cos(angles), np.sin(angles)]
    ellipse, rectangle = (pose.to_picture(half * outline).max(axis=0) for outline in (circle, np.sign(circle)))
    assert (ellipse - 1e-6 <= frame.box(pose)[2:]).all()
    assert (frame.box(pose)[2:] <= rectangle + 1e-6).all()


def correlation(first, second):
    """Of maps (channels, rows, columns), each channel about its own mean."""
    return np.corrcoef(*((maps - maps.mean(axis=(1, 2), keepdims=True)).ravel() for maps in (first, second)))[0, 1]


@pytest.mark.parametrize("warp", WARPS)
def test_warped_maps_are_the_maps_of_the_warped_pixels(warp):
    """Blurred by a cell, as a view's weights are. Without the exchange of channels they agree far less."""

    def channels(image):
        maps = np.moveaxis(field_maps(np.asarray(image)), -1, 1)
        return ndimage.gaussian_filter(maps.reshape(-1, *maps.shape[2:]), 1, axes=(1, 2))

    pose, upright, seen = Pose(0, 0, 1, *warp), channels(PHOTO), channels(warped(PHOTO, *warp))[:, 14:50, 14:50]
    moved = resampled(upright, pose, (36, 36))
    assert correlation(moved[source_channels(RETINA, pose)], seen) > 0.93
    assert correlation(moved if pose.turn or pose.mirrored else upright[:, 14:50, 14:50], seen) < 0.88


@pytest.mark.parametrize("warp", WARPS)
def test_a_patch_at_the_objects_pose_shows_it_upright(warp):
    def pixels(image, *warp):
        return Pose(128, 128, 100, *warp).patch(Canvas.of(bb.Picture.from_array(image)), 50, (16, 20)).pixels

    upright, undone = pixels(np.asarray(PHOTO)), pixels(np.asarray(warped(PHOTO, *warp)), *warp)
    assert np.corrcoef(upright.ravel(), undone.ravel())[0, 1] > 0.99
