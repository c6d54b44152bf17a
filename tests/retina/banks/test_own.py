"""Banks that a user defines."""

import json
import sys

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage

import bias_bayes as bb
from bias_bayes.maths.fields import field_weights
from bias_bayes.retina import Bank, brightness, field_maps, field_maximum, filtered
from bias_bayes.retina.banks import bank
from tests.support.examples import write_posterior

SIZES = 20, 30


class Compass(Bank):
    """With as many detectors as Gabor's, so that the tests' fits share compiled code."""

    name: str = "compass"
    power: float = 1.0

    @property
    def detectors(self):
        return tuple(f"slope {turn}" for turn in range(23))

    def maps(self, pixels, sizes):
        angles, (y, x) = np.linspace(0, 2 * np.pi, 23, endpoint=False)[:, None, None], np.mgrid[-1:2, -1:2]
        samples = jnp.maximum(filtered(brightness(pixels), np.cos(angles) * x + np.sin(angles) * y), 0)
        fields = jnp.stack([field_maximum(samples, size) for size in sizes])
        return (fields / (fields.mean(axis=1, keepdims=True) + 0.05)) ** self.power


class Colours(Bank):
    name: str = "colours"
    detectors_named: tuple[str, ...] = ("red", "green", "blue")

    @property
    def detectors(self):
        return self.detectors_named

    def planes(self, picture, box, zoom):
        return picture.read(box)


@pytest.fixture(scope="module")
def own_fit(photos):
    return bb.fit(photos / "train.csv", background=photos / "scenes", bank=Compass(power=0.5), chains=1, draws=10)


@pytest.fixture
def saved(own_fit, tmp_path):
    own_fit.views().save(tmp_path / "views.json")
    write_posterior(own_fit, own_fit.views(), None, tmp_path / "posterior.nc")
    return tmp_path


def test_a_bank_of_ones_own_is_fitted_saved_loaded_and_finds_the_face(own_fit, saved, photos):
    assert json.loads((saved / "views.json").read_text())["retina"]["bank"] == {"name": "compass", "power": 0.5}
    views = bb.Views.load(saved)
    assert views == own_fit.views() == bb.load(saved).views()
    # So crude a bank takes the helmet for a face too.
    boxes = bb.Recognizer(views).detect(photos / "photo.png", SIZES, top=2).boxes
    assert np.linalg.norm((boxes[:, :2] + boxes[:, 2:]) / 2 - (56, 29), axis=1).min() < 4


def test_different_banks_search_together_as_they_do_alone(own_fit, photos):
    gabor = bb.fit(photos / "train.csv", quick=True)
    recognizers = [bb.Recognizer(fitted.views_of(fitted.design(), threshold=False)) for fitted in (own_fit, gabor)]
    (together,) = bb.detect_together(recognizers, [photos / "photo.png"], SIZES, top=3)
    for recognizer, found in zip(recognizers, together, strict=True):
        np.testing.assert_allclose(found.scores, recognizer.detect(photos / "photo.png", SIZES, top=3).scores, 1e-4)


@pytest.mark.parametrize("load", [bb.Views.load, bb.load])
def test_a_process_that_lacks_the_bank_is_told_to_import_it(saved, load, monkeypatch):
    monkeypatch.delitem(bank._BANKS, "compass")
    with pytest.raises(bb.InputError, match=r"(json|nc): no detector bank is named 'compass'.*first import the module"):
        load(saved)


@pytest.mark.parametrize("name", ["planted", "planted.Bank", "planted:Bank"])
def test_loading_imports_nothing_that_the_file_names(saved, name, monkeypatch):
    (saved / "planted.py").write_text("class Bank: pass\n")
    monkeypatch.syspath_prepend(saved)
    content = json.loads((saved / "views.json").read_text())
    for stored in (name, {"name": name}):
        content["retina"]["bank"] = stored
        (saved / "views.json").write_text(json.dumps(content))
        with pytest.raises(bb.InputError, match="no detector bank is named 'planted"):
            bb.Views.load(saved)
    assert "planted" not in sys.modules


def test_a_field_of_planes_is_their_mean_over_its_square():
    image = ndimage.gaussian_filter(np.random.default_rng(0).random((40, 48, 3)), (2, 2, 0))
    small, large = field_maps(image, bb.Retina(bank=Colours()))
    np.testing.assert_allclose(small, image.reshape(10, 4, 12, 4, 3).mean(axis=(1, 3)), atol=0.005)
    np.testing.assert_allclose(large[3, 5], image[10:18, 18:26].mean(axis=(0, 1)), atol=0.002)


@pytest.mark.parametrize(("samples", "width"), [(1, 0.3), (2, 3.0), (5, 0.02), (9, 0.5)])
def test_field_weights_integrate_a_line_through_the_samples(samples, width):
    centres, values = np.array([0, 0.03, 0.4, 0.97, 1]), np.random.default_rng(0).random(samples)
    for some in (centres, *centres[:, None]):
        weights, used = field_weights(some, width, samples)
        points = some[:, None] + np.linspace(-width / 2, width / 2, 4001)
        expected = np.interp(points, (np.arange(samples) + 0.5) / samples, values).mean(axis=1)
        np.testing.assert_allclose(weights @ values[used], expected, atol=1e-3)


def test_mistakes_in_a_bank_are_named():
    with pytest.raises(TypeError, match="must define either maps or planes"):

        class Empty(Bank):
            name: str = "empty"

    with pytest.raises(TypeError, match="'compass' is taken by Compass"):

        class Twin(Compass):
            pass

    class Listed(Colours):
        name: str = "listed"
        weights: list[float]

    for faulty, message in (
        (Listed(weights=[1]), "must be hashable"),
        (Colours(detectors_named=("red", "red")), "of distinct names"),
        (Colours(name="renamed"), "give its field `name` a default"),
    ):
        with pytest.raises(bb.InputError, match=message):
            bb.fit("train.csv", bank=faulty)
    with pytest.raises(bb.InputError, match=r"finite planes of shape \(rows, columns, 1\), and gave \(8, 8, 3\)"):
        field_maps(np.zeros((8, 8)), bb.Retina(bank=Colours(detectors_named=("grey",))))
