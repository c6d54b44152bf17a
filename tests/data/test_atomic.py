import contextlib
import errno
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bias_bayes.data.atomic import atomic_directory, atomic_write
from bias_bayes.errors import OutputExistsError


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_file_appears_when_whole(tmp_path):
    target = tmp_path / "new/plot.png"
    with atomic_write(target) as path:
        path.write_text("new")
        assert path.suffix == ".png"
        assert not target.exists()
    assert contents(target.parent) == {"plot.png": "new"}


def test_a_full_disk_at_the_last_file_leaves_all_earlier_ones(tmp_path, monkeypatch):
    def write(text):
        with atomic_directory(tmp_path, overwrite=True) as folder:
            for name in "ab":
                (folder / name).write_text(text)

    room = iter([True, False])

    def fsync(_):
        if not next(room):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write("old")
    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match=tmp_path.name):
        write("new")
    assert contents(tmp_path) == {"a": "old", "b": "old"}


def test_sudden_death_leaves_the_earlier_file(tmp_path):
    (tmp_path / "a").write_text("old")
    code = (
        "import os, sys\nfrom bias_bayes.data import atomic_write\n"
        "with atomic_write(sys.argv[1], overwrite=True) as path:\n path.write_text('half'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "a"], check=False).returncode == 9
    assert (tmp_path / "a").read_text() == "old"


def test_a_link_is_followed_and_permissions_are_kept(tmp_path):
    (tmp_path / "a").touch(0o600)
    (tmp_path / "link").symlink_to("a")
    with atomic_write(tmp_path / "link", overwrite=True) as path:
        path.write_text("new")
    assert (tmp_path / "a").read_text() == "new"
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600


OLD = {"a": "old", "sub/b": "old", "notes": "the user's"}
NEW = {"a": "new", "added": "new", "sub/b": "new", "notes": "the user's"}


def visible(folder):
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_text() for name, path in files.items() if not name.startswith(".")}


def write_new(folder, overwrite=True):
    with atomic_directory(folder, overwrite=overwrite) as staged:
        (staged / "sub").mkdir()
        for name in ("a", "added", "sub/b"):
            (staged / name).write_text("new")


@pytest.fixture
def old(tmp_path):
    (tmp_path / "fit/sub").mkdir(parents=True)
    for name, text in OLD.items():
        (tmp_path / "fit" / name).write_text(text)
    return tmp_path / "fit"


def before_each_change(monkeypatch, act):
    """Call `act` before every system call that changes what a name shows."""

    def watched(call):
        return lambda *arguments, **options: (act(), call(*arguments, **options))[1]

    for name in ("replace", "rename", "unlink", "symlink", "link", "rmdir"):
        monkeypatch.setattr(os, name, watched(getattr(os, name)))


def test_kill_never_mixes_old_and_new_files_or_loses_the_old_set(old, tmp_path, monkeypatch):
    """A kill leaves the folder as it is at that moment, so each moment is copied."""
    copies, copying = [], []

    def copy():
        if not copying:
            copying.append(True)
            copies.append(shutil.copytree(old, tmp_path / str(len(copies)), symlinks=True))
            copying.clear()

    with monkeypatch.context() as patch:
        before_each_change(patch, copy)
        write_new(old)
    states = [visible(folder) for folder in copies]
    assert (states[0], states[-1]) == (OLD, NEW)
    for folder, state in zip(copies, states, strict=True):
        assert state.items() <= OLD.items() or state.items() <= NEW.items()
        if state != NEW:
            (staging,) = folder.glob(".*.partial")
            assert (state | visible(staging / "old")).items() >= OLD.items()
        write_new(folder)
        assert visible(folder) == NEW
    assert sorted(path.name for path in old.iterdir()) == ["a", "added", "notes", "sub"]


@pytest.mark.parametrize("step", range(7))
def test_an_interrupt_at_any_step_leaves_one_whole_set(step, old, monkeypatch):
    steps = itertools.count()

    def interrupt():
        if next(steps) == step:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
        before_each_change(patch, interrupt)
        write_new(old)
    assert visible(old) in (OLD, NEW)


@pytest.mark.parametrize("directory_exists", [False, True])
def test_second_of_two_concurrent_writers_fails_and_keeps_its_output(directory_exists, tmp_path):
    directory = tmp_path / "fit"
    if directory_exists:
        directory.mkdir()

    def write_second():
        with atomic_directory(directory) as staging:
            for name in ("0", "a"):
                (staging / name).write_text("second")
            write_new(directory, overwrite=False)

    with pytest.raises(OutputExistsError, match="a: already exists") as caught:
        write_second()
    assert visible(directory) == {"a": "new", "added": "new", "sub/b": "new"}
    kept_directory = Path(str(caught.value).partition("output is in ")[2])
    assert contents(kept_directory) == {"0": "second", "a": "second"}


def test_a_folder_that_another_writer_makes_meanwhile_is_joined(tmp_path):
    with atomic_directory(tmp_path / "fit") as staged:
        (staged / "first").write_text("new")
        (staged / "second").write_text("new")
        write_new(tmp_path / "fit")
    assert visible(tmp_path) == {f"fit/{name}": "new" for name in ("a", "added", "sub/b", "first", "second")}


def test_a_failure_leaves_no_new_folder(tmp_path):
    with pytest.raises(ZeroDivisionError), atomic_directory(tmp_path / "new") as staged:
        (staged / "a").write_text(str(1 / 0))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/fd")
def test_a_descriptor_that_was_redirected_to_a_file_is_appended_to(tmp_path):
    (tmp_path / "all.csv").write_text("earlier\n")
    with (tmp_path / "all.csv").open("a") as file:
        (tmp_path / "stdout").symlink_to(f"/dev/fd/{file.fileno()}")
        with atomic_write(tmp_path / "stdout") as path:
            path.write_text("later\n")
    assert (tmp_path / "all.csv").read_text() == "earlier\nlater\n"
