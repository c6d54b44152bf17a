import struct
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
import skimage.data

from bias_bayes.data import Picture, frames_of, is_video, read_examples
from bias_bayes.errors import InputError

SCENE = skimage.data.coins()[:48, :64]


def record(path, frames, codec="png", pixel_format="gray", title="clip", aspect=None):
    with av.open(str(path), "w") as container:
        container.metadata["title"] = title
        stream = container.add_stream(codec, rate=10, width=64, height=48, pix_fmt=pixel_format)
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, f"gray{'16le' * (frame.itemsize - 1)}")))
        container.mux(stream.encode())
    return path


def test_frames_come_in_order(tmp_path):
    flat = [np.full((48, 64), level, np.uint8) for level in (0, 102, 204)]
    path = record(tmp_path / "clip.MP4", flat, "mpeg4", "yuv420p")
    frames = list(frames_of(Picture.open(path)))
    assert is_video(path)
    assert [(frame.name, frame.size) for frame in frames] == [(f"{path}#{n}", (64, 48)) for n in range(3)]
    assert [frame.read().mean() for frame in frames] == pytest.approx([0, 0.4, 0.8], abs=0.02)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match=r"clip\.MP4: "):
        list(frames_of(Picture.open(path)))


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("signs", [(1, 1), (1, -1), (-1, 1), (-1, -1)])
def test_each_pixel_goes_where_the_tracks_matrix_puts_it(swapped, signs, tmp_path):
    """By ISO/IEC 14496-12, the point (x, y) is shown at (x, y) @ matrix."""
    matrix, path = np.diag(signs)[:: -1 if swapped else 1], record(tmp_path / "a.mov", [SCENE])
    content = bytearray(path.read_bytes())
    (a, b), (c, d) = matrix * 2**16
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(content)
    shown = np.indices(SCENE.shape)[::-1].reshape(2, -1).T @ matrix
    xs, ys = (shown - shown.min(axis=0)).T
    (frame,) = frames_of(Picture.open(path))
    np.testing.assert_allclose(frame.read()[ys, xs, 0] * 255, SCENE.ravel(), atol=1)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_wide_pixels_are_made_square(suffix, tmp_path):
    (frame,) = frames_of(
        Picture.open(record(tmp_path / f"a.{suffix}", [SCENE], "mpeg4", "yuv420p", aspect=Fraction(3, 2)))
    )
    assert frame.size == (96, 48)
    assert np.abs(frame.read(size=(64, 48))[..., 0] - SCENE / 255).mean() < 0.03


def test_table_row_refers_to_one_video_frame(tmp_path):
    record(tmp_path / "clip.mov", [np.full((48, 64), level, np.uint8) for level in (0, 102, 204)])
    (tmp_path / "t.csv").write_text("image,x0,y0,x1,y1\nclip.mov#2,1,1,9,9\nclip.mov#1,2,2,9,9\n")
    pictures = read_examples(tmp_path / "t.csv").pictures
    assert [picture.read().mean() for picture in pictures] == pytest.approx([0.8, 0.4])
    (tmp_path / "t.csv").write_text("image,x0,y0,x1,y1\nclip.mov,1,1,9,9\n")
    with pytest.raises(InputError, match=r"name one frame, as in clip\.mov#0"):
        read_examples(tmp_path / "t.csv")


def test_a_latin_1_title_is_no_obstacle(tmp_path):
    path = record(tmp_path / "a.avi", [SCENE], title="cafe au lait")
    assert b"cafe" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"cafe", "café".encode("latin-1")))
    assert len(list(frames_of(Picture.open(path)))) == 1


def test_a_thermal_recording_has_full_contrast(tmp_path):
    (frame,) = frames_of(
        Picture.open(record(tmp_path / "a.mkv", [SCENE.astype(np.uint16) * 4 + 29_000], "ffv1", "gray16le"))
    )
    np.testing.assert_allclose(frame.read()[..., 0], (SCENE - SCENE.min()) / np.ptp(SCENE), atol=0.01)


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    (tmp_path / "clip.mp4").touch()
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match=r"pip install 'bias_bayes\[video\]'"):
        next(frames_of(Picture.open(tmp_path / "clip.mp4")))
