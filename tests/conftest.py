import os
import shlex
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest
import skimage.data
from hypothesis import settings
from PIL import Image

import bias_bayes as bb
from bias_bayes.cli import main

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")


def pytest_configure(config):
    """One compilation cache for the run and its subprocesses. Name a lasting one to make the next run faster."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = os.environ["JAX_COMPILATION_CACHE_DIR"] = tempfile.mkdtemp(prefix="bias-bayes-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
    if worker := os.environ.get("PYTEST_XDIST_WORKER"):  # JAX doesn't write its entries atomically
        os.environ["JAX_COMPILATION_CACHE_DIR"] += f"/{worker}"
    seconds = os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
    jax.config.update("jax_persistent_cache_min_compile_time_secs", float(seconds))
    # The strictest option that a user may have set, here and in subprocesses.
    os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"
    for name in ("JAX_COMPILATION_CACHE_DIR", "JAX_NUMPY_RANK_PROMOTION"):
        jax.config.update(name.lower(), os.environ[name])


@pytest.fixture(scope="session")
def shared():
    """The folder of real photographs and label files beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the folder of real data, ../shared, beside the checkout")
    return folder


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """A user's folder, from scikit-image's photographs. Copy it before changing it.

    `train.csv` has 3 faces and `test.csv` 6 more with 6 other patches, all 25 px. `scenes/` has no faces.
    `photo.png` is the astronaut at 128 px, whose face is about 22 px in size and centred at (56, 29).
    """
    folder = tmp_path_factory.mktemp("photos")
    patches = np.rint(skimage.data.lfw_subset() * 255).astype(np.uint8)
    for name in ("images", "scenes"):
        (folder / name).mkdir()
    for table, indices in (("train.csv", range(3)), ("test.csv", range(94, 106))):
        rows = ["image,x0,y0,x1,y1,label"]
        for index in indices:
            Image.fromarray(patches[index]).save(folder / f"images/{index}.png")
            rows.append(f"images/{index}.png," + ("0,0,25,25,face" if index < 100 else ",,,,"))
        (folder / table).write_text("\n".join(rows) + "\n")
    for name in ("coffee", "rocket", "chelsea"):
        Image.fromarray(getattr(skimage.data, name)()).reduce(2).save(folder / f"scenes/{name}.png")
    Image.fromarray(skimage.data.astronaut()).reduce(4).save(folder / "photo.png")
    return folder


@pytest.fixture(scope="session")
def face_fit(photos):
    """A whole fit of `train.csv` against the default background, far too short to converge."""
    return bb.fit(photos / "train.csv", chains=2, draws=20, progress=False)


@pytest.fixture(scope="session")
def saved_fit(face_fit, photos, tmp_path_factory):
    """The directory that `face_fit` writes, in a copy of `photos`. Copy it before changing it."""
    face_fit.save(photos / "out")
    project = shutil.copytree(photos, tmp_path_factory.mktemp("fit") / "project")
    shutil.rmtree(photos / "out")
    return project / "out"


@pytest.fixture
def home(photos, tmp_path, monkeypatch):
    """A copy of `photos` as the working directory."""
    shutil.copytree(photos, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def earlier(home, saved_fit):
    """A copy of `saved_fit` as `out/` in that directory."""
    return shutil.copytree(saved_fit, home / "out")


@pytest.fixture
def contents():
    """Gives the bytes of every file under a folder."""
    return lambda folder: {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def run(capsys):
    """Runs a command line in this process, and gives its `status`, `out` and `err`."""

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run
