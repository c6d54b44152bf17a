import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def folder(tmp_path):
    """A folder with a.png, b.png and c.png: different noise, each 100 wide and 80 high."""
    folder = tmp_path / "set"
    folder.mkdir()
    for seed, name in enumerate("abc"):
        Image.fromarray(np.random.default_rng(seed).integers(0, 256, (80, 100, 3), np.uint8)).save(
            folder / f"{name}.png"
        )
    return folder


@pytest.fixture
def write(folder):
    """Writes text into that folder, and returns its path."""

    def write(name, text):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    return write
