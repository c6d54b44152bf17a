import numpy as np
import pytest


def test_average_design_has_the_mean_filter_of_its_draws(face_fit):
    def sum_filters(design):
        return face_fit.views_of(design, threshold=False).get_filters().sum(axis=0)

    design = face_fit.average_design
    expected = np.mean([sum_filters(alternative) for alternative in design.alternatives], axis=0)
    assert len({alternative.members.tobytes() for alternative in design.alternatives}) > 1
    assert sum_filters(design) == pytest.approx(expected, abs=1e-3 * float(np.abs(expected).max()))
