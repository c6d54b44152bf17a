"""The lattice and the inside algorithm, against lists of all tilings."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from bias_bayes.inference.inside import get_log_tiling_counts, run_inside_algorithm, sample_tilings
from bias_bayes.inference.lattice import FIELD_RINGS, MAX_COUNT, Lattice, get_areas, get_field_rectangles
from tests.support import oracle
from tests.support.calibration import ways

SHAPES = st.sampled_from([(1, 1), (1, 4), (2, 2), (3, 2), (2, 4)])


def list_tilings(lattice):
    indices = {
        (top, left, bottom - top, right - left): index
        for index, (top, left, bottom, right) in enumerate(lattice.tiles.tolist())
    }
    return [tuple(sorted(indices[tile] for tile in tiling)) for tiling in oracle.tilings((0, 0, *lattice.shape))]


@given(SHAPES, st.sampled_from([1, 1000]), st.integers(0))
def test_inside_algorithm_sums_all_tilings_by_count(shape, std, seed):
    lattice = Lattice(shape, 0)
    log_weights = np.random.default_rng(seed).normal(0, std, len(lattice.tiles))
    tilings = list_tilings(lattice)
    expected = [
        special.logsumexp([log_weights[list(tiling)].sum() for tiling in tilings if len(tiling) == count])
        for count in range(1, lattice.max_count + 1)
    ]
    np.testing.assert_allclose(run_inside_algorithm(lattice, log_weights[:, None])[-lattice.max_count :, 0], expected)


@pytest.mark.parametrize("count", [2, 4, 7])
def test_sampled_tilings_have_the_enumerated_law(count):
    lattice, generator, draw_count = Lattice((2, 4), 0), np.random.default_rng(0), 3000
    log_weights = generator.normal(size=len(lattice.tiles))
    multiplicities = Counter(tiling for tiling in list_tilings(lattice) if len(tiling) == count)
    log_totals = [np.log(number) + log_weights[list(tiling)].sum() for tiling, number in multiplicities.items()]
    inside = run_inside_algorithm(lattice, log_weights[:, None]).T.repeat(draw_count, axis=0)
    draws, tiles = sample_tilings(lattice, inside, np.full(draw_count, count), generator)
    indices = [list(multiplicities).index(tuple(sorted(tiles[draws == draw]))) for draw in range(draw_count)]
    assert oracle.compute_p_value(indices, special.softmax(log_totals)) > 0.001


def test_tilings_are_counted_on_a_larger_lattice():
    expected = [float(ways(5, 4, count)) for count in range(1, 21)]
    np.testing.assert_allclose(np.exp(get_log_tiling_counts(Lattice((5, 4), 0))), expected)


@pytest.mark.parametrize(("shape", "margin"), [((22, 18), 2), ((6, 64), 2), ((12, 12), 2), ((10, 25), 0), ((2, 2), 0)])
def test_every_tile_has_regions_inside_the_box_whose_fields_partition_it(shape, margin):
    lattice = Lattice(shape, margin)
    candidates = lattice.candidates
    assert set(candidates.tile_indices.tolist()) == set(range(len(lattice.tiles)))
    assert candidates.regions[:, :2].min() == margin
    assert candidates.regions[:, 2:].max(axis=0).tolist() == [side - margin for side in shape]
    areas = np.broadcast_to(get_areas(lattice.field_rectangles)[:, None], (4, len(lattice.field_rectangles), 1))
    np.testing.assert_array_equal(
        lattice.sum_fields(areas * 1.0)[:, 0], get_areas(lattice.tiles)[candidates.tile_indices]
    )
    assert lattice.max_count <= MAX_COUNT


@given(st.integers(1, 3), st.integers(1, 3), st.integers(0, 16), st.integers(0, 16))
def test_field_rectangles_match_the_definition_of_the_rings(height, width, top, left):
    tile, region = (1, 2, 19, 20), (1 + top, 2 + left, height, width)
    (rectangles,) = get_field_rectangles(*(np.array([[y, x, y + h, x + w]]) for y, x, h, w in (region, tile)))
    fields = {
        (ring, tuple((y, x) for y in range(y0, y1) for x in range(x0, x1)))
        for ring, (y0, x0, y1, x1) in zip(FIELD_RINGS, rectangles.tolist(), strict=True)
        if y1 > y0 and x1 > x0
    }
    assert fields == {(ring, tuple(sites)) for (ring, _), sites in oracle.list_fields(tile, region).items()}
