import pytest
import skimage.data

import bias_bayes as bb
from bias_bayes.evaluation.fixations import Fixations
from bias_bayes.retina import Pose


@pytest.mark.parametrize("per_image", [False, True])
def test_fixations_in_their_own_view_are_told_from_the_background_better_than_those_in_another(face_fit, per_image):
    views = face_fit.views_of(bb.Design.lattice(face_fit.observations.frame, 9, 0.5), threshold=False)
    test = bb.Examples.from_arrays(skimage.data.lfw_subset()[70:130], [(0, 0, 25, 25)] * 30 + [None] * 30)
    fixations = Fixations.of(test, views.retina)
    points = [Pose(12.5, 12.5, 25).to_picture(views.frame.locations[row]) for row in views.members]
    own, other = (fixations.errors(views, [each] * 30, per_image=per_image) for each in (points, points[::-1]))
    assert own[:30].mean() == pytest.approx(own[30:].mean(), abs=0.01)
    assert own.mean() < 0.7 * other.mean()
