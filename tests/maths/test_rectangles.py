import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bias_bayes.maths.rectangles import rectangle_sums, summed_area

VALUES = np.random.default_rng(0).normal(size=(2, 5, 7))


@given(st.tuples(*[st.integers(0, 5)] * 2).map(sorted), st.tuples(*[st.integers(0, 7)] * 2).map(sorted))
def test_a_rectangles_sum_equals_that_of_its_slice(rows, columns):
    (top, bottom), (left, right) = rows, columns
    found = rectangle_sums(summed_area(VALUES), top, left, bottom, right)
    np.testing.assert_allclose(found, VALUES[:, top:bottom, left:right].sum(axis=(1, 2)), atol=1e-12)
