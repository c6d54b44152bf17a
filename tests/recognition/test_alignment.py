import numpy as np
import skimage.data

import bias_bayes as bb
from bias_bayes.sites.observing import observe, without_repeats


def test_careless_boxes_are_brought_together(sample, collage):
    scenes, truths = zip(*(collage((40 + 50 * index, 60, 1, False)) for index in range(5)), strict=True)
    errors = np.array([[0, 0, 0, 0], [4, 0, 4, 0], [-4, 4, -4, 4], [-3, -4, 3, 4], [2, -2, -2, -6]])
    examples = bb.Examples.from_arrays(scenes, np.concatenate(truths) + errors)
    spreads = []
    for align in (False, True):
        poses = observe(examples, sample.retina, sample.background, align=align).poses
        spreads.append(np.std([(pose.x - 50 * index, pose.y, pose.size) for index, pose in enumerate(poses)], axis=0))
    assert (spreads[1] < 0.6 * spreads[0]).all()


def test_an_example_that_faces_the_other_way_is_turned(sample):
    rider = skimage.data.stereo_motorcycle()[0][::4, ::4]
    images = [np.roll(rider, shift, axis=0) for shift in (0, 1, 2)] + [rider[:, ::-1]]
    seen = observe(bb.Examples.from_arrays(images, [(20, 15, 166, 110)] * 4), sample.retina, sample.background)
    assert [pose.mirrored for pose in seen.poses] == [False, False, False, True]
    assert seen.both_ways


def test_an_image_that_was_boxed_twice_gives_one_example_for_each_object(collage):
    scene, truths = collage((40, 60, 1, False), (200, 60, 1, False))
    kept = without_repeats(bb.Examples.from_arrays([scene, scene.copy()], [truths, truths[0] + 3]))
    np.testing.assert_array_equal(*kept.boxes, truths)
