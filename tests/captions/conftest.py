import shutil

import numpy as np
import pytest
from PIL import Image

from bias_bayes.captions import fit_captions
from tests.support.captions import planted

COLOURS = {"sky": (70, 130, 230), "grass": (40, 160, 50), "brick": (190, 50, 40), "sand": (235, 215, 130)}
SCENES = [(top, bottom) for top in COLOURS for bottom in COLOURS if top != bottom]


@pytest.fixture(scope="session")
def training():
    return planted(60, 2, seed=0, noise=0.4)


@pytest.fixture(scope="session")
def model(training):
    return fit_captions(training, restarts=2)


@pytest.fixture(scope="session")
def painted(tmp_path_factory):
    """`scenes.csv` captions twelve images of 96×72 pixels: `TOP-BOTTOM.png` changes colour at y = 30."""
    folder, rng = tmp_path_factory.mktemp("painted"), np.random.default_rng(0)
    (folder / "images").mkdir()
    for top, bottom in SCENES:
        rows = np.array([COLOURS[top]] * 30 + [COLOURS[bottom]] * 42)
        pixels = rng.normal(rows[:, None], 3, (72, 96, 3)).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(folder / f"images/{top}-{bottom}.png")
    (folder / "scenes.csv").write_text("image,caption\n" + "".join(f"images/{a}-{b}.png,{a} {b}\n" for a, b in SCENES))
    fit_captions(folder / "scenes.csv", restarts=2).save(folder / "model")
    return folder


@pytest.fixture
def studio(painted, tmp_path, monkeypatch):
    """A copy of `painted`, with its `model/`, as the working directory."""
    shutil.copytree(painted, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path
