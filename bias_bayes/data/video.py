"""The frames of a video file, one at a time."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np

from bias_bayes.data import levels
from bias_bayes.data.orientation import Orientation
from bias_bayes.errors import InputError

if TYPE_CHECKING:
    import av

_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".wmv", ".ogv"})


def is_video(path: str | os.PathLike[str]) -> bool:
    """Whether the name has a video's extension."""
    return Path(path).suffix.lower() in _SUFFIXES


class VideoFrame(NamedTuple):
    """One frame, with the `width` at which its pixels are square."""

    frame: "av.VideoFrame"
    width: int
    orientation: Orientation

    def decode(self, name: str) -> np.ndarray:
        """Return the displayable pixels, as stored."""
        pixel_format = "rgb48le" if self.frame.format.components[0].bits > 8 else "rgb24"
        return levels.from_array(self.frame.to_ndarray(width=self.width, format=pixel_format), name)


def iterate_frames(file: BinaryIO, name: str) -> Iterator[VideoFrame]:
    """Yield the frames of an open video. `name` stands for the file in messages."""
    try:
        import av
    except ImportError as error:
        raise InputError(f"{name}: video needs an extra: pip install 'bias_bayes[video]'") from error
    with av.open(file, "r") as container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream):
            raise InputError(f"{name}: holds no video stream")
        for frame in container.decode(stream):
            width = max(1, round(frame.width * (stream.sample_aspect_ratio or 1)))
            yield VideoFrame(frame, width, _orientation(frame))


def _orientation(frame: "av.VideoFrame") -> Orientation:
    """From FFmpeg's display matrix, which shows the stored point (x, y) at (a x + c y, b x + d y)."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return Orientation()
    (a, b, _), (c, d, _), _ = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3).tolist()
    return Orientation(True, c < 0, b < 0) if abs(b) > abs(a) else Orientation(False, a < 0, d < 0)
