"""The PCA banks against patches cut one by one."""

import numpy as np
import pytest
import skimage.data

import bias_bayes as bb
from bias_bayes.retina import PcaGradientBank, PcaIntensityBank, field_maps
from bias_bayes.retina.canvas import Canvas

IMAGE = skimage.data.astronaut()[60:160, 170:290]
GREY = np.asarray(Canvas.of(bb.Picture.from_array(IMAGE)).image) @ [0.299, 0.587, 0.114] / 255
BANKS = [PcaIntensityBank(patch=11, dimension=6), PcaGradientBank(patch=7, dimension=23)]


def normalized_patch(bank, y, x):
    half = bank.patch // 2
    window = np.s_[y - half : y + half + 1, x - half : x + half + 1]
    if isinstance(bank, PcaGradientBank):
        values = np.concatenate([2 * slope[window].ravel() for slope in np.gradient(GREY)])
    else:
        values = GREY[window].ravel() - GREY[window].mean()
    return values / (np.sqrt(np.mean(values**2)) + bank.floor) / np.sqrt(len(values))


@pytest.mark.parametrize("bank", BANKS, ids=lambda bank: bank.name)
def test_convolution_equals_projecting_each_patch(bank):
    retina = bb.Retina(bank=bank)
    for size, maps in zip(retina.sizes, field_maps(IMAGE, retina), strict=True):
        for cell in ((3, 4), (12, 17), (20, 25)):
            ys, xs = (range(4 * at + 2 - size // 2, 4 * at + 2 + size // 2, 2) for at in cell)
            projected = np.array([normalized_patch(bank, y, x) for y in ys for x in xs]) @ bank.components.T
            np.testing.assert_allclose(maps[cell], projected.max(axis=0), atol=1e-3)


@pytest.mark.parametrize("bank", BANKS, ids=lambda bank: bank.name)
def test_the_basis_is_orthonormal_and_fits_a_photograph_that_it_never_saw(bank):
    np.testing.assert_allclose(bank.components @ bank.components.T, np.eye(bank.dimension), atol=1e-3)
    patches = np.array([normalized_patch(bank, y, x) for y in range(10, 90, 7) for x in range(10, 110, 7)])
    assert np.square(patches @ bank.components.T).sum() > 0.6 * np.square(patches).sum()


def test_the_commands_take_a_bank_with_settings(home, run):
    assert run("fit test.csv --out pca --quick --background scenes --bank pca-gradient:dimension=23").status == 0
    stored = bb.Views.load("pca").retina.bank
    assert isinstance(stored, PcaGradientBank)
    np.testing.assert_array_equal(stored.basis, BANKS[1].components)
    assert run("detect pca photo.png --out found.csv --sizes 20 30 --top 1").status == 0
    (box,) = bb.read_examples("found.csv").boxes[0]
    np.testing.assert_allclose((box[:2] + box[2:]) / 2, (56, 29), atol=4)


@pytest.mark.parametrize(
    ("bank", "message"),
    [
        ("pca-gradient:patch=8", "patch must be odd"),
        ("pca-intensity:patch=3", "more pixels than there are dimensions"),
        ("pca-intensity:dimension=many", "dimension: Input should be a valid integer"),
        ("dinov2:patch=7", "patch: no such setting; it has dimension, "),
    ],
)
def test_bad_settings_are_named(home, run, bank, message):
    result = run(f"fit train.csv --out new --bank {bank}")
    assert (result.status, message in result.err, (home / "new").exists()) == (1, True, False), result.err
