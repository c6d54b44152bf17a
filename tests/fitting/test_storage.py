"""A fit's folder: what comes back from it, and what a failed save leaves in it."""

import os
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import h5netcdf
import h5py
import numpy as np
import pytest
import xarray as xr

import bias_bayes as bb
from bias_bayes.fitting import storage
from bias_bayes.retina.scenes import stock_scenes
from bias_bayes.sites.discovery import InferredBoxes
from tests.support.examples import write_posterior


def test_a_loaded_fit_equals_the_saved_one(face_fit, saved_fit):
    loaded = bb.load(saved_fit)
    assert repr(loaded) == repr(face_fit)
    assert (loaded.priors, loaded.seed) == (face_fit.priors, face_fit.seed)
    assert loaded.log_marginal_likelihood == face_fit.log_marginal_likelihood
    assert set(loaded.groups) == set(face_fit.all_groups)
    for name, group in face_fit.all_groups.items():
        xr.testing.assert_equal(loaded.groups[name], group)
    assert loaded.views() == face_fit.views()
    # These are trained afresh, from the stored maps and background.
    first, second = (fit.views_of(fit.design(draw=(1, 3)), threshold=False) for fit in (loaded, face_fit))
    assert first == second


def test_arviz_opens_the_file(saved_fit):
    import arviz as az

    opened = az.from_netcdf(saved_fit / "posterior.nc")
    assert opened["posterior"]["count"].dims == opened["posterior"]["region_size"].dims == ("chain", "draw")
    assert list(opened["log_likelihood"]["image"].values) == [f"images/{index}.png" for index in range(3)]
    assert list(az.summary(opened, var_names=["count"]).index) == ["count"]


def test_a_teachers_design_and_the_users_background_are_kept(face_fit, home):
    given = bb.Design.lattice(face_fit.observations.frame, 4)
    given = replace(given, drawn=np.random.default_rng(0).random((3, *given.members.shape)))
    scenes = tuple(bb.read_pictures("scenes"))
    write_posterior(replace(face_fit, given=given), face_fit.views(), scenes, home / "own.nc")
    loaded = bb.load("own.nc")
    assert np.array_equal(loaded.design().members, given.members)
    assert np.array_equal(loaded.design().drawn, given.drawn)
    assert [scene.path for scene in loaded.scenes] == [home / scene.path for scene in scenes]
    assert [scene.name for scene in bb.load("own.nc", background=["photo.png"]).scenes] == ["photo.png"]


def test_posterior_stores_relative_paths_and_moves_with_its_project(face_fit, home):
    project = home / "project"
    shutil.copytree(home / "images", project / "images")
    pictures = tuple(bb.read_pictures(*(project / f"images/{index}.png" for index in range(3))))
    fit = replace(
        face_fit,
        observations=replace(face_fit.observations, names=tuple(picture.name for picture in pictures)),
        recipe=face_fit.recipe.with_examples(bb.Examples.from_arrays(pictures, [(0, 0, 25, 25)] * 3)),
        inferred_boxes=InferredBoxes.whole(pictures, "tight"),
    )
    (project / "out").mkdir()
    write_posterior(fit, face_fit.views(), pictures[:1], project / "out/posterior.nc")
    moved = project.rename(home / "moved")
    with xr.open_datatree(moved / "out/posterior.nc") as tree:
        assert str(home).encode() not in tree["sample"]["settings"].values.tobytes()
        for name in ("image", "paths"):
            assert tree["inferred_boxes"][name].values[0] == "../images/0.png"
    loaded = bb.load("moved/out")
    expected = moved / "images/0.png"
    assert loaded.scenes[0].path == loaded.recipe.examples().pictures[0].path == expected
    assert loaded.inferred_boxes.paths[0] == str(expected)


def test_posterior_with_absolute_paths_still_loads(face_fit, photos, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "relative_path", lambda path, _: path)
        write_posterior(face_fit, face_fit.views(), None, tmp_path / "posterior.nc")
    assert bb.load(tmp_path).recipe.examples().pictures[0].path == photos / "images/0.png"


def test_small_background_arrays_are_kept_and_large_ones_asked_for(face_fit, tmp_path):
    def reloaded(*scenes):
        write_posterior(face_fit, face_fit.views(), scenes, tmp_path / "own.nc")
        return bb.load(tmp_path / "own.nc")

    crop = bb.Picture.from_array(np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8))
    kept, *rest = reloaded(crop, *stock_scenes()).scenes
    assert np.array_equal(kept.read(), crop.read())
    assert tuple(rest) == stock_scenes()
    loaded = reloaded(bb.Picture.from_array(np.zeros((2000, 2000), np.uint8)))
    with pytest.raises(bb.InputError, match="needs the background images"):
        loaded.views(draw=(0, 0))


def test_a_damaged_file_names_the_cause(earlier):
    path = earlier / "posterior.nc"
    with h5netcdf.File(path, "a") as file:
        file.attrs["format_version"] = 4
    with pytest.raises(bb.InputError, match="format version 4 is newer"):
        bb.load(earlier)
    path.write_bytes(path.read_bytes()[:50_000])
    with pytest.raises(bb.InputError, match=r"posterior\.nc: cut short"):
        bb.load(earlier)
    xr.Dataset({"a": 1}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(bb.InputError, match="not a fit of bias_bayes"):
        bb.load(earlier)
    path.unlink()
    with pytest.raises(bb.InputError, match="a quick fit keeps only its views"):
        bb.load(earlier)


def test_saving_replaces_nothing_unasked(face_fit, earlier):
    with pytest.raises(bb.InputError, match="already exists"):
        face_fit.save(earlier)


@pytest.mark.parametrize(
    "line",
    ["fit train.csv --out out --overwrite", "detect out images --out out/notes.csv --sizes 25 25 --top 1 --overwrite"],
)
def test_a_full_disk_leaves_the_earlier_outputs(line, face_fit, earlier, run, contents, monkeypatch):
    """The system's cap on a file's size makes a real write fail halfway: for `fit`, in the second file."""
    resource = pytest.importorskip("resource")
    monkeypatch.setattr(bb, "fit", lambda *_, **__: face_fit)
    room = (earlier / "views.json").stat().st_size + 1 if line.startswith("fit") else 100
    if line.startswith("fit"):
        (earlier / "views.json").write_text("earlier")
    else:
        run(line)
    before, limits = contents(earlier), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        result = run(line)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (result.status, result.err) == (1, "error: out: File too large\n")
    assert contents(earlier) == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_kill_while_saving_leaves_the_earlier_outputs(earlier, contents):
    (earlier / "views.json").write_text("earlier")
    before = contents(earlier)
    code = """
import signal, bias_bayes as bb, bias_bayes.report
bias_bayes.report.report_html = lambda fit: signal.raise_signal(signal.SIGKILL)
bb.load("out").save("out", overwrite=True)
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == -signal.SIGKILL
    assert {path: data for path, data in contents(earlier).items() if ".partial" not in str(path)} == before


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_that_lacks_a_group_is_refused(earlier, version):
    if version == 1:
        shutil.copy(Path(__file__).parents[1] / "stored/1/posterior.nc", earlier)
    with h5py.File(earlier / "posterior.nc", "a") as file:
        del file["sample_stats"]
    with pytest.raises(bb.InputError, match=r"posterior\.nc: .*edited"):
        bb.load(earlier)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8_are_saved(home):
    names = [os.fsdecode(b"caf\xe9 %d.png" % index) for index in range(3)]
    pictures = [bb.Picture.open(shutil.copy(f"images/{index}.png", name)) for index, name in enumerate(names)]
    fit = bb.fit(bb.Examples.from_arrays(pictures, [(0, 0, 25, 25)] * 3), chains=2, draws=4, progress=False)
    fit.save("out")
    assert bb.load("out").observations.names == tuple(names)


def test_zeroed_bytes_are_refused_wherever_they_lie(saved_fit, tmp_path):
    """At even steps, at both ends, and in HDF5's global heaps, where its own reader would loop for ever."""
    whole = (saved_fit / "posterior.nc").read_bytes()
    heaps = [found.start() + 16 for found in re.finditer(b"GCOL", whole)]
    for start in [*np.linspace(0, len(whole) - 512, 100).astype(int), *heaps]:
        if any(whole[start : start + 512]):
            (tmp_path / "posterior.nc").write_bytes(whole[:start] + bytes(512) + whole[start + 512 :])
            with pytest.raises(bb.InputError, match=r"posterior\.nc: .*(damaged|edited)"):
                bb.load(tmp_path)
