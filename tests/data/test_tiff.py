"""TIFF files as microscopes, thermal cameras, GIS tools and scanners write them."""

import numpy as np
import pytest
import skimage.data
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from bias_bayes.data import Picture, frames_of, limits
from bias_bayes.errors import InputError

GREY = skimage.data.camera()[::8, 32::8].copy()
GREY[0, :2] = 0, 255
COLOUR = skimage.data.astronaut()[::8, 32::8]
DEEP, BLANK = GREY.astype(np.uint16), np.full_like(GREY, 6)
FRAMES = np.array([np.roll(GREY, 5 * shift, axis=1) for shift in range(6)])
ALPHA = np.broadcast_to(np.linspace(0, 1, GREY.shape[1])[:, None], (*GREY.shape, 1))
BANDS = {"photometric": "minisblack", "planarconfig": "contig"}


@pytest.fixture
def saved(tmp_path):
    def saved(array, **options):
        tifffile.imwrite(tmp_path / "a.tif", array, **options)
        return Picture.open(tmp_path / "a.tif", "a.tif")

    return saved


def values(picture):
    return picture.read() * 255


@pytest.mark.parametrize(
    ("array", "options"),
    [
        pytest.param(DEEP * 4 + 29_300, {"compression": "zlib"}, id="thermal"),
        pytest.param(DEEP, {"byteorder": ">", "bigtiff": True}, id="8 bits in 16"),
        pytest.param(GREY / 50 + 290, {"tile": (16, 16)}, id="kelvin"),
        pytest.param(GREY.astype(np.int32) * 1000 - 99_000, {}, id="signed"),
        pytest.param(GREY * np.complex64(0.6 + 0.8j), {}, id="radar"),
        pytest.param(255 - GREY, {"photometric": "miniswhite"}, id="white is zero"),
        pytest.param(65_535 - DEEP * 257, {"photometric": "miniswhite"}, id="white is zero in 16 bits"),
        pytest.param(np.dstack([DEEP * 30] * 4), BANDS, id="four bands"),
        pytest.param(np.dstack([GREY] * 4), BANDS, id="four bands of 8 bits"),
        pytest.param(np.dstack([BLANK, GREY]), BANDS, id="two bands"),
        pytest.param(np.dstack([DEEP * 16] * 4), {"photometric": "rgb"}, id="four bands marked as alpha"),
        pytest.param(np.dstack([BLANK] * 6 + [GREY]), {"photometric": "minisblack"}, id="unmarked bands"),
        pytest.param(np.array([BLANK] * 4 + [GREY]), BANDS | {"planarconfig": "separate"}, id="planes"),
        pytest.param(np.array([BLANK, GREY]), {"imagej": True, "metadata": {"axes": "CYX"}}, id="hyperstack"),
        pytest.param(np.array([BLANK, BLANK, DEEP * 16]), {"ome": True, "metadata": {"axes": "CYX"}}, id="OME"),
    ],
)
def test_one_scene_reads_as_its_8_bit_copy(array, options, saved):
    picture = saved(array, **options)
    assert list(frames_of(picture)) == [picture]
    assert picture.size == GREY.shape[::-1]
    assert_allclose(values(picture), np.dstack([GREY] * 3), atol=1)


def test_twelve_packed_bits(saved):
    path = saved(np.zeros_like(DEEP)).path
    packed = np.packbits(np.unpackbits((DEEP * 8).astype(">u2").view(np.uint8)).reshape(-1, 16)[:, 4:]).tobytes()
    with tifffile.TiffFile(path, mode="r+b") as file:
        file.pages[0].tags["BitsPerSample"].overwrite(12)
        file.pages[0].tags["StripByteCounts"].overwrite(len(packed))
        file.filehandle.seek(file.pages[0].dataoffsets[0])
        file.filehandle.write(packed)
    assert_allclose(Picture.open(path).read()[..., 0], DEEP * 8 / 4095, atol=1e-4)


@pytest.mark.parametrize(
    ("array", "options"),
    [
        (np.dstack([COLOUR, GREY]), {"photometric": "rgb", "extrasamples": ["unspecified"]}),
        (np.dstack([COLOUR, DEEP, DEEP]) * 257, {"photometric": "rgb", "extrasamples": ["unspecified"] * 2}),
        (COLOUR, BANDS),
    ],
)
def test_colours_are_kept(array, options, saved):
    assert_allclose(values(saved(array, **options)), COLOUR, atol=0.01)


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65_535), ("f4", 1)])
@pytest.mark.parametrize("kind", ["assocalpha", "unassalpha"])
def test_either_kind_of_alpha_lies_over_white(dtype, white, kind, saved):
    stored = np.dstack([COLOUR / 255 * (ALPHA if kind == "assocalpha" else 1), ALPHA]) * white
    picture = saved(stored.astype(dtype), photometric="rgb", extrasamples=[kind])
    assert_allclose(picture.read(), COLOUR / 255 * ALPHA + 1 - ALPHA, atol=2 / 255)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("1", "group4"), ("L", "tiff_lzw"), ("P", None), ("RGB", "jpeg"), ("YCbCr", "jpeg"), ("CMYK", "packbits")],
)
def test_every_page_of_an_8_bit_file_equals_pillows(mode, compression, tmp_path):
    first, *rest = (Image.fromarray(part).convert(mode) for part in (COLOUR, COLOUR[:32, :30], COLOUR[::-1]))
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest, compression=compression, tiffinfo={274: 6})
    frames = list(frames_of(Picture.open(tmp_path / "a.tif")))
    assert len(frames) == 3
    for number, frame in enumerate(frames):
        with (tmp_path / "a.tif").open("rb") as file, Image.open(file) as image:
            image.seek(number)
            assert_array_equal(np.rint(values(frame)), ImageOps.exif_transpose(image).convert("RGB"))


@pytest.mark.parametrize(
    ("array", "options"),
    [
        (FRAMES, {}),
        (FRAMES, {"metadata": None}),
        (FRAMES, {"imagej": True, "metadata": {"axes": "TYX"}, "compression": "zlib"}),
        (FRAMES, {"imagej": True, "metadata": {"axes": "ZYX"}, "truncate": True}),
        (FRAMES, {"volumetric": True, "tile": (2, 16, 16)}),
        (np.stack([0 * FRAMES, FRAMES], axis=1).reshape(2, 3, 2, *GREY.shape), {"imagej": True}),
        (np.stack([0 * FRAMES, FRAMES]), {"ome": True, "metadata": {"axes": "CTYX"}}),
    ],
)
def test_each_time_and_depth_is_a_frame(array, options, saved):
    picture = saved(array, **options)
    frames = list(frames_of(picture))
    assert [frame.name for frame in frames] == [f"a.tif#{number}" for number in range(6)]
    assert_allclose([values(frame)[..., 0] for frame in frames], FRAMES, atol=0.01)
    assert_array_equal(picture.read(), frames[0].read())


def test_a_thumbnail_is_no_frame_even_if_it_comes_first(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(GREY[::5, ::5], subfiletype=1, metadata=None)
        file.write(GREY, metadata=None)
    (frame,) = frames_of(Picture.open(tmp_path / "a.tif"))
    assert_allclose(values(frame)[..., 0], GREY, atol=0.01)


def test_too_many_bands_are_refused_before_decoding(saved, monkeypatch):
    monkeypatch.setattr(limits, "MAX_VALUES", 5 * GREY.size)
    monkeypatch.setattr(tifffile.TiffPageSeries, "asarray", None)
    with pytest.raises(InputError, match=r"a\.tif: 60×64×6 is over the limit"):
        saved(np.dstack([GREY] * 6), **BANDS).read()


@pytest.mark.parametrize("length", [4, 8, 100, 1500])
def test_a_file_that_is_cut_short_gives_one_line(length, saved):
    picture = saved(DEEP, compression="zlib")
    picture.path.write_bytes(picture.path.read_bytes()[:length])
    with pytest.raises(InputError, match=r"a\.tif: "):
        picture.read()


def test_a_stack_that_is_cut_short_is_not_taken_for_one_image(saved):
    picture = saved(FRAMES, imagej=True, metadata={"axes": "TYX"})
    picture.path.write_bytes(picture.path.read_bytes()[: 3 * GREY.size])
    with pytest.raises(InputError, match="cut short"):
        list(frames_of(picture))
