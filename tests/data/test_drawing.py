import numpy as np
from PIL import Image

from bias_bayes.data import Picture
from bias_bayes.data.drawing import Album, is_drawing
from bias_bayes.data.overwrite import OverwritePolicy


def test_a_drawing_is_told_from_a_photograph(tmp_path):
    Image.new("RGB", (40, 30)).save(tmp_path / "a.jpg", comment="a holiday")
    picture = Picture.open(tmp_path / "a.jpg")
    Album(tmp_path / "drawn", [picture], OverwritePolicy()).add(picture, np.array([[2, 2, 20, 20]]))
    assert is_drawing(tmp_path / "drawn" / "a.jpg")
    assert not any(map(is_drawing, [tmp_path / "a.jpg", tmp_path / "missing.jpg", tmp_path]))
