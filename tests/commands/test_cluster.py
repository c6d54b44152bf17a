"""`detect --cluster`, on workers that are threads of this process."""

import os
import re
import shutil
import subprocess
import sys
import threading
import time

import dask.config
import pytest
from distributed import Client, LocalCluster
from PIL import Image

from bias_bayes.commands import searching
from bias_bayes.errors import InputError
from bias_bayes.runtime import cluster

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
SEARCH = "detect out images stack.tif --sizes 20 25 --top 2"
IMAGES = 15 + 2
CLUSTER_OPTIONS = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}


def assert_same(found, expected):
    """But for the last digit of a score or a corner, which depends on the images that are searched together."""
    found, expected = (re.split(rb"(-?\d+\.\d+)", text) for text in (found, expected))
    assert found[::2] == expected[::2]
    assert list(map(float, found[1::2])) == pytest.approx(list(map(float, expected[1::2])), rel=1e-3, abs=1e-3)


@pytest.fixture(scope="module")
def address():
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **CLUSTER_OPTIONS) as local:
        yield local.scheduler_address


@pytest.fixture
def searched(earlier, monkeypatch):
    """The names of the pictures that reach the workers."""
    first, second = (Image.open(f"images/{index}.png") for index in (0, 1))
    first.save("stack.tif", save_all=True, append_images=[second])
    names, job = [], searching.Searcher._job

    def _job(self, pictures):
        names.extend(picture.name for picture in pictures)
        return job(self, pictures)

    monkeypatch.setattr(searching.Searcher, "_job", _job)
    return names


@pytest.mark.parametrize("format", ["csv", "coco", "coco-results", "yolo", "voc"])
def test_a_cluster_writes_the_same_files_and_messages(format, address, searched, home, run, contents):
    (home / "images/1.png").write_bytes(b"no image")
    line = f"{SEARCH} --format {format} --out found/result --draw found/drawn"
    here, expected = run(line), contents(home / "found")
    shutil.rmtree("found")
    there = run(f"{line} --cluster {address}")
    assert (there.status, there.err) == (here.status, here.err)
    assert "; 1 failed" in there.err
    found = contents(home / "found")
    assert found.keys() == expected.keys()
    for path in found:
        if path.suffix != ".jpg":
            assert_same(found[path], expected[path])
    assert len(searched) >= IMAGES - 1


def test_a_killed_search_resumes_but_for_changed_images_and_options(address, searched, home, run, monkeypatch):
    killed, job = threading.Event(), searching.Searcher._job

    def _job(self, pictures):
        if not any(picture.name == "images/0.png" for picture in pictures):
            killed.wait(240)
        return job(self, pictures)

    line, journal = f"{SEARCH} --out found.csv --cluster {address}", home / ".found.csv.resume"
    with monkeypatch.context() as patch:
        patch.setattr(searching.Searcher, "_job", _job)
        doomed = subprocess.Popen([sys.executable, "-c", "from bias_bayes.cli import main; main()", *line.split()])
        while not (journal.exists() and journal.read_text().endswith("}")):
            assert doomed.poll() is None
            time.sleep(0.02)
        doomed.kill()
        doomed.wait()
        killed.set()
    left = journal.read_bytes() + b'\n{"cut short": [[[1.0, '
    assert not (home / "found.csv").exists()

    def resumed(options):
        journal.write_bytes(left)
        options += " --overwrite"
        assert run(f"{line} {options}").status == run(f"{SEARCH} {options} --out here.csv").status == 0
        assert_same((home / "found.csv").read_bytes(), (home / "here.csv").read_bytes())
        assert not journal.exists()
        names = set(searched)
        searched.clear()
        return names

    assert resumed("--top 1") > {"images/0.png", "images/1.png"}
    assert len(resumed("")) == IMAGES - searching.JOB_IMAGES
    shutil.copy("images/2.png", "images/0.png")
    assert resumed("") & {"images/0.png", "images/1.png"} == {"images/0.png"}


def test_jobs_are_read_only_a_little_ahead_of_the_results(address):
    read = []
    results = cluster.on_cluster(pow, ((read.append(base) or base, 2) for base in range(60)), address)
    first = next(results)
    assert len(read) == cluster.LEAST_AHEAD
    assert sorted([first, *results]) == [(base, base**2) for base in range(60)]


def test_cluster_without_workers_times_out(monkeypatch):
    monkeypatch.setattr(cluster, "CHECK_INTERVAL", 0.1)
    with (
        LocalCluster(n_workers=0, processes=False, **CLUSTER_OPTIONS) as empty,
        dask.config.set({"distributed.comm.timeouts.connect": "2s"}),
        pytest.raises(InputError, match="no worker joined within 2s; start one with 'dask worker"),
    ):
        next(cluster.on_cluster(pow, [(2, 2)], empty.scheduler_address))


@pytest.mark.parametrize(
    ("role", "version", "message"),
    [
        ("scheduler", None, "the scheduler lacks"),
        ("workers", None, "worker .* lacks"),
        ("workers", "0.1", "has bias_bayes 0.1"),
    ],
)
def test_missing_or_different_package_version_is_refused(role, version, message, address, monkeypatch):
    get_versions = Client.get_versions

    def get_altered_versions(client, **options):
        versions = get_versions(client, **options)
        info = versions[role] if role == "scheduler" else next(iter(versions[role].values()))
        info["packages"]["bias_bayes"] = version
        return versions

    monkeypatch.setattr(Client, "get_versions", get_altered_versions)
    with pytest.raises(InputError, match=f"{message}.*; install 'bias_bayes"):
        next(cluster.on_cluster(pow, [(2, 2)], address))


def test_a_refusal_on_a_worker_or_a_bad_address_is_one_line(address, searched, run):
    refused = run(f"detect out images --top 0 --out found.csv --cluster {address}")
    assert (refused.status, refused.err) == (1, run("detect out images --top 0 --out found.csv").err)
    with pytest.raises(InputError, match=r"^no-such-scheme.*: no Dask scheduler answers"):
        next(cluster.on_cluster(os.getpid, [()], "no-such-scheme://127.0.0.1"))
