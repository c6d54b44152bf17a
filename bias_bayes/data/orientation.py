"""The eight EXIF orientations, as maps between a stored image and the upright one."""

from typing import NamedTuple

import numpy as np

Box = tuple[float, float, float, float]
Size = tuple[int, int]


class Orientation(NamedTuple):
    """To stand a stored image upright: swap its axes, then flip the upright x, then the upright y."""

    swap: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def from_exif(cls, tag: object) -> "Orientation":
        """From the value of the EXIF or TIFF tag, 1 to 8. Any other value means upright."""
        return cls(tag in (5, 6, 7, 8), tag in (2, 3, 6, 7), tag in (3, 4, 7, 8))

    def other_size(self, size: Size) -> Size:
        """The upright (width, height) of a stored one, and the reverse."""
        return (size[1], size[0]) if self.swap else size

    def upright_pixels(self, stored: np.ndarray) -> np.ndarray:
        """A view of the (height, width, ...) array `stored` that stands upright."""
        pixels = stored.swapaxes(0, 1) if self.swap else stored
        return pixels[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]

    def upright_box(self, stored: Box, upright_size: Size) -> Box:
        """Where a box on the stored pixels lies in the upright image."""
        return self._flip(self._swap(stored), upright_size)

    def stored_box(self, upright: Box, upright_size: Size) -> Box:
        """Where a box in the upright image lies on the stored pixels."""
        return self._swap(self._flip(upright, upright_size))

    def _swap(self, box: Box) -> Box:
        return (box[1], box[0], box[3], box[2]) if self.swap else box

    def _flip(self, box: Box, size: Size) -> Box:
        x0, y0, x1, y1 = box
        if self.flip_x:
            x0, x1 = size[0] - x1, size[0] - x0
        if self.flip_y:
            y0, y1 = size[1] - y1, size[1] - y0
        return x0, y0, x1, y1
