"""Searches in other processes, and what a search leaves of its own process."""

import multiprocessing
import os
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import joblib
import numpy as np
import pytest
from joblib.externals.loky import get_reusable_executor
from threadpoolctl import threadpool_info, threadpool_limits

import bias_bayes as bb
from bias_bayes.recognition import search
from bias_bayes.runtime.process import computing

SIZES = 20, 30


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.fixture
def recognizer(face_fit):
    return bb.Recognizer(face_fit.views())


@pytest.fixture
def two_blas_threads(recognizer):
    with threadpool_limits(2, "blas"):
        if blas_threads() != {2}:
            pytest.skip("needs a BLAS whose threads can be set")
        yield


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_raises_at_once_and_names_the_remedy(recognizer, photos):
    recognizer.detect(photos / "photo.png", SIZES)
    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(RuntimeError, match="'spawn'"):
        pool.apply_async(recognizer.detect, [photos / "photo.png"]).get(timeout=60)


def test_a_spawned_worker_in_another_folder_finds_the_same(recognizer, home, monkeypatch):
    (picture,) = bb.read_pictures("photo.png")
    expected = recognizer.detect(picture, SIZES, top=2)
    monkeypatch.chdir("scenes")
    with joblib.Parallel(2, backend="loky") as parallel:
        (found,) = parallel([joblib.delayed(recognizer.detect)(picture, SIZES, top=2)])
    get_reusable_executor().shutdown()
    assert found.image == "photo.png"
    np.testing.assert_allclose(found.boxes, expected.boxes)


def test_a_task_names_its_background_for_any_folder(home):
    examples = bb.read_examples("train.csv")
    assert bb.Task("faces", examples, examples, "scenes", SIZES).background == home / "scenes"


def test_a_pickled_fit_reads_its_images_from_any_folder(home, monkeypatch):
    fit = bb.fit("train.csv", background="scenes", quick=True, progress=False)
    monkeypatch.chdir("scenes")
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.views().raw_tail.start == pytest.approx(fit.views().raw_tail.start, abs=0.5)


def test_a_search_limits_blas_and_leaves_the_process_as_it_was(recognizer, photos, two_blas_threads, monkeypatch):
    during, scales, filters = set(), search.scales, list(warnings.filters)
    monkeypatch.setattr(search, "scales", lambda *arguments: (during.update(blas_threads()), scales(*arguments))[1])
    for _ in recognizer.detect_all([photos / "photo.png"] * 8, SIZES):
        assert blas_threads() == {2}
    assert (during, blas_threads(), warnings.filters) == ({1}, {2}, filters)


def test_calls_that_overlap_in_two_threads_restore_the_limit(two_blas_threads):
    barrier = Barrier(2, timeout=60)

    @computing()
    def longer():
        barrier.wait()
        barrier.wait()

    with ThreadPoolExecutor(1) as pool:
        with computing():
            outliving = pool.submit(longer)
            barrier.wait()
        barrier.wait()
    outliving.result()
    assert blas_threads() == {2}
