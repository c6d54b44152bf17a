"""Uses that trouble other tools."""

import gc

import jax
import numpy as np
import pytest
import skimage.data
from PIL import Image

import bias_bayes as bb
from bias_bayes.data.geometry import iou


@pytest.mark.parametrize("shapes", [[(771, 61)] * 2, [(60, 60), (240, 40), (40, 200)]], ids=["long", "mixed"])
def test_boxes_of_odd_shapes_train(shapes, face_fit):
    face = Image.fromarray(skimage.data.astronaut()).crop((170, 60, 280, 180))
    images = [
        Image.new("RGB", (width + 40, height + 40), (100 + index,) * 3) for index, (width, height) in enumerate(shapes)
    ]
    for image, shape in zip(images, shapes, strict=True):
        image.paste(face.resize(shape), (20, 20))
    boxes = np.array([(20, 20, 20 + width, 20 + height) for width, height in shapes])
    fit = bb.fit(bb.Examples.from_arrays(images, boxes), quick=True, retina=face_fit.observations.retina)
    assert not fit.observations.turned
    size = np.sqrt(np.prod(shapes[0]))
    found = bb.Recognizer(fit.views_of(fit.design(), threshold=False)).detect(images[0], (size, size), top=1)
    assert iou(boxes[0], found.boxes)[0] > 0.5


def test_fits_in_a_loop_neither_compile_nor_pile_up(photos, caplog):
    def arrays_after(seed, images):
        bb.fit(bb.read_examples(photos / "test.csv")[images], quick=True, seed=seed)
        gc.collect()
        return len(jax.live_arrays())

    first = arrays_after(0, slice(3))
    with jax.log_compiles():
        assert [arrays_after(1, slice(1, 4)), arrays_after(2, slice(4))] == [first, first]
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(0)
        assert "Compiling" in caplog.text  # so a compile would have been seen


@pytest.mark.parametrize("images", [1, 3])
@pytest.mark.parametrize("kind", ["blank", "noise"])
def test_images_without_a_layout_give_finite_views(kind, images, face_fit):
    pixels = np.random.default_rng(0).integers(0, 256, (images, 48, 48), np.uint8) * (kind == "noise")
    fit = bb.fit(
        bb.Examples.from_arrays(pixels, [(0, 0, 48, 48)] * images), quick=True, retina=face_fit.observations.retina
    )
    assert np.isfinite(fit.posterior["log_evidence"]).all()
    assert len(fit.views_of(fit.design(), threshold=False)) == len(fit.design())


def test_one_grey_image_gives_a_whole_fit_that_ignores_colour(photos, tmp_path):
    fit = bb.fit(bb.read_examples(photos / "train.csv")[:1], chains=2, draws=10)
    fit.save(tmp_path)
    assert np.isfinite(bb.load(tmp_path).log_marginal_likelihood).all()
    weights = fit.views().to_xarray()["weights"].transpose(..., "detector").values
    colour = fit.observations.retina.bank.is_colour
    assert weights[..., ~colour].any()
    assert not weights[..., colour].any()


@pytest.mark.parametrize("seed", [None, -1, 1.5, 2**40])
def test_a_seed_that_is_no_small_whole_number_is_refused(seed, photos):
    with pytest.raises(bb.InputError, match="seed must be a whole number"):
        bb.fit(photos / "train.csv", seed=seed)


@pytest.mark.parametrize(("option", "value"), [("jax_default_prng_impl", "rbg"), ("jax_enable_x64", True)])
def test_jaxs_global_options_change_no_result(option, value, photos):
    def results():
        fit = bb.fit(photos / "train.csv", chains=2, draws=10)
        views = fit.views_of(bb.Design.lattice(fit.observations.frame, 9), threshold=False)
        return fit.posterior["count"].values, bb.Recognizer(views).detect(photos / "photo.png", (22, 22), top=1).boxes

    (counts, boxes), before = results(), getattr(jax.config, option)
    jax.config.update(option, value)
    try:
        other_counts, other_boxes = results()
    finally:
        jax.config.update(option, before)
    np.testing.assert_allclose(other_boxes, boxes, atol=0.5)
    assert other_counts.mean() == pytest.approx(counts.mean(), abs=0 if value == "rbg" else 2 * counts.std())
