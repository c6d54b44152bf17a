import multiprocessing
import os
import signal
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import bias_bayes as bb
from bias_bayes.evaluation import sweeps

METHODS = {
    "ours": bb.Method(),
    "grid": bb.Method(regions="lattice", count=9, scale=0.5, rigid=True),
    "random": bb.Method(regions="random", rigid=True),
    "perturbed": bb.Method(regions="perturbed", rigid=True),
}
OPTIONS = {"images": (1,), "progress": False}


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    return tmp_path_factory.mktemp("cells")


@pytest.fixture(scope="module")
def results(task, cells):
    return bb.sweep([task], METHODS, cells=cells, **OPTIONS)


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def test_a_cell_equals_a_fit_and_an_evaluation(task, results):
    assert dict(results["error"].sizes) == {"task": 1, "design": 4, "images": 1, "draw": 3}
    fit = bb.fit(task.train[10], background=task.background, quick=True, seed=1)
    direct, cell = bb.evaluate(fit.views(), task.test, task.sizes), results.sel(design="ours", draw=1).squeeze()
    np.testing.assert_allclose(cell["score"], direct.scores, rtol=1e-4)
    assert (cell["error"], cell["missed"]) == (direct.equal_error_rate, direct.missed)
    counts = results["regions"].sel(draw=1).values.ravel().tolist()
    assert counts == [len(fit.design()), 9, len(fit.design()), 3]


def test_only_changed_cells_are_computed(task, results, cells, monkeypatch):
    asked = []

    def record(_, wanted, seed):
        asked.extend(draw for draw, _, _ in wanted)
        return []

    def recomputed(task=task, methods=METHODS, **options):
        asked.clear()
        with pytest.raises(ValueError, match="zip"):
            bb.sweep([task], methods, cells=cells, **OPTIONS, **options)
        return list(asked)

    monkeypatch.setattr(sweeps, "run_cells", record)
    xr.testing.assert_identical(bb.sweep([task], METHODS, cells=cells, **OPTIONS), results)
    boxes = list(task.train.boxes)
    boxes[20] = boxes[20] + [1, 0, 0, 0]
    assert recomputed(replace(task, train=replace(task.train, boxes=tuple(boxes)))) == [2] * 4
    assert recomputed(methods=METHODS | {"ours": bb.Method(priors=bb.Priors(floor=5.0))}) == [0]
    assert recomputed(replace(task, teachers={"teacher": task.train})) == [0]
    for changed in ({"sizes": (20, 25)}, {"test": task.test[1:]}, {"background": task.background / "coffee.png"}):
        assert recomputed(replace(task, **changed)) == [0] * 4
    assert recomputed(seed=1) == [0] * 4


def test_a_task_without_a_teacher_gets_nan_there(task, results, cells):
    untaught = replace(task, name="untaught", teachers={})
    both = bb.sweep([task, untaught], METHODS, cells=cells, **OPTIONS)
    assert both["error"].sel(task="untaught").isnull().all("draw").values.ravel().tolist() == [False] * 3 + [True]


def test_a_damaged_cell_is_named(task, results, cells, tmp_path):
    for path in cells.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes()[:200])
    with pytest.raises(bb.InputError, match=r"\.npz: a damaged cell"):
        bb.sweep([task], METHODS, cells=tmp_path, **OPTIONS)


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_cluster_gives_the_same_after_the_sweep_and_then_a_worker_are_killed(task, results, tmp_path):
    settings = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with LocalCluster(**settings) as cluster, Client(cluster, set_as_default=False) as client:
        options = OPTIONS | {"cells": tmp_path, "cluster": cluster.scheduler_address}
        doomed = multiprocessing.get_context("spawn").Process(target=bb.sweep, args=([task], METHODS), kwargs=options)
        doomed.start()
        wait_for(lambda: any(tmp_path.glob("[!.]*.npz")))
        doomed.kill()
        doomed.join()
        assert 0 < len(list(tmp_path.glob("[!.]*.npz"))) < 12

        wait_for(lambda: not any(client.processing().values()))
        (worker,) = client.run(os.getpid).values()

        def kill_worker():
            wait_for(lambda: any(client.processing().values()))
            os.kill(worker, signal.SIGKILL)

        killer = threading.Thread(target=kill_worker)
        killer.start()
        resumed = bb.sweep([task], METHODS, **options)
        killer.join()
        assert worker not in client.run(os.getpid).values()
    xr.testing.assert_allclose(resumed, results, atol=1e-4)


@pytest.mark.parametrize(
    "options", [{"regions": "lattice"}, {"regions": "teacher", "count": 3}, {"scale": 0.5}, {"regoins": "random"}]
)
def test_a_method_whose_options_would_be_ignored_is_refused(options):
    with pytest.raises(ValueError, match="validation error"):
        bb.Method(**options)
