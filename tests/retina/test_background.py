import numpy as np
import pytest

import bias_bayes as bb
from bias_bayes.retina import Background
from bias_bayes.retina.background import LAGS, _lagged_products
from bias_bayes.retina.scenes import stock_scenes


def test_the_shipped_statistics_are_those_of_the_present_retina():
    shipped, made = Background.default(bb.Retina()), Background.of(stock_scenes(), bb.Retina())
    np.testing.assert_allclose(shipped.mean, made.mean, atol=2e-3)
    np.testing.assert_allclose(shipped.lagged, made.lagged, atol=2e-3)


@pytest.mark.parametrize(("down", "right"), [(0, 0), (2, 0), (1, 5)])
def test_lagged_products_equal_direct_sums(down, right):
    maps = np.random.default_rng(0).normal(size=(20, 30, 3)).astype(np.float32)
    direct = np.einsum("yxa,yxb->ab", maps[down:, right:], maps[: 20 - down, : 30 - right])
    window = (1 - down / LAGS) * (1 - right / LAGS)
    np.testing.assert_allclose(_lagged_products([maps])[LAGS - 1 + down, LAGS - 1 + right], window * direct, atol=1e-2)


def test_other_scenes_are_never_served_the_last_statistics():
    one, other = (Background.of(stock_scenes()[start : start + 3], bb.Retina()) for start in (3, 9))
    assert np.abs(one.mean - other.mean).max() > 0.01


def test_blank_scenes_are_refused():
    with pytest.raises(bb.InputError, match=r"wall: .* blank"):
        Background.of([bb.Picture.from_array(np.full((80, 80), 0.5), "wall")], bb.Retina())
