"""Our times beside the peers', on the same inputs and cores, each in a process of its own with its peak memory.

    python -m analyses.speed.peers DATA TOOLS [SECTION...] [--trial]

TOOLS holds `peers.py` and `scene_peers.py`, and the scenes lie in a folder `scenes` beside DATA. It needs the extras
`benchmarks` and `dinov2`, dlib (from conda-forge), torch, transformers, and an otherwise idle machine. Variables that
set threads or JAX's cache are ignored. The scenes' views are fitted untimed, and kept in `analyses/cells/speed`.
"""

import gc
import importlib
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import bias_bayes as bb
from analyses.common import CELLS, parser, publish, scene_folder, tool, with_parts
from bias_bayes.commands.console import load_views
from bias_bayes.data.overwrite import OverwritePolicy

COMMAND = sys.executable, "-c", "from bias_bayes.cli import main; main()"
SCRIPT = "import sys, bias_bayes as bb; bb.fit(sys.argv[1], quick=True).save(sys.argv[2])"
CORES = len(os.sched_getaffinity(0))

Row = dict[str, Any]


class Inputs(NamedTuple):
    """What is timed. The networks search a third of each scene set's `scene_images`."""

    data: Path
    tools: Path
    shapes: Sequence[tuple[int, int]] = (480, 640), (3000, 4000)
    sets: Sequence[str] = "pedestrians", "kangaroos", "blood", "cards", "circuits"
    boxes: int = 5
    scene_images: int = 12
    tasks: Sequence[str] = "faces", "motorbikes", "airplanes"
    examples: int = 10
    test_images: int = 200
    repeats: int = 3

    def scene_file(self, name: str, *, train: bool = False) -> Path:
        return scene_folder(self.data, name) / (f"train-{self.boxes}-0.json" if train else "test.json")


TRIAL = {"shapes": [(200, 200)], "sets": ["kangaroos"], "boxes": 1, "scene_images": 3}
TRIAL |= {"tasks": ["faces"], "examples": 1, "test_images": 4, "repeats": 1}


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    return float(np.median(timeit.repeat(work, gc.enable, number=1, repeat=repeats)))


def peak_mb() -> int:
    """Not by getrusage, whose peak starts from the parent's."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) // 1024


def apart(job: Callable[..., Iterator[Row]], *arguments: object) -> list[Row]:
    """The rows that `job` yields in a new process, each with that process's peak memory so far."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_memory, job, *arguments).result()


def _with_memory(job: Callable[..., Iterator[Row]], *arguments: object) -> list[Row]:
    return [row | {"mb": peak_mb()} for row in job(*arguments)]


def _maps(method: str, height: int, width: int) -> Iterator[Row]:
    import skimage.data

    from bias_bayes.retina import field_maps
    from tests.support.retina_peers import opencv_maps, scipy_maps

    image = np.ascontiguousarray(np.tile(skimage.data.astronaut(), (6, 8, 1))[:height, :width])
    run = partial({"ours": field_maps, "opencv": opencv_maps, "scikit-image": scipy_maps}[method], image, bb.Retina())
    np.testing.assert_allclose(run()[:, :40, :40], field_maps(image[:200, :200])[:, :40, :40], atol=2e-3)
    yield {"image": f"{width}x{height}", "method": method, "ms": 1000 * seconds(run, 9 if width <= 640 else 3)}


def retina(inputs: Inputs) -> pd.DataFrame:
    """One image's maps from a uint8 array, warm."""
    methods = "ours", "opencv", "scikit-image"
    jobs = [(method, *shape) for shape in inputs.shapes for method in methods[: 3 if shape[1] <= 640 else 2]]
    return pd.DataFrame(row for job in jobs for row in apart(_maps, *job))


def _per_image(search: Callable[[Sequence[Path]], object], inputs: Inputs, name: str, *, network: bool) -> Row:
    """Milliseconds on the clock and of all cores. Another image warms the code, since both sides remember images."""
    warming, *paths = (picture.path for picture in bb.read_pictures(inputs.scene_file(name)))
    paths = paths[: inputs.scene_images // (3 if network else 1)]
    search([warming])
    start = time.process_time()
    clock = seconds(partial(search, paths))
    return {"ms": 1000 * clock / len(paths), "cpu_ms": 1000 * (time.process_time() - start) / len(paths)}


def _scene_views(inputs: Inputs, name: str, bank: str) -> Path:
    folder = CELLS / "speed" / f"{name}-{inputs.boxes}-{bank}"
    if not folder.exists():
        line = [*COMMAND, "fit", inputs.scene_file(name, train=True), "--quick", "--bank", bank, "--out", folder]
        subprocess.run(line, check=True, stdout=subprocess.DEVNULL)
    return folder


def _our_scenes(inputs: Inputs, bank: str) -> Iterator[Row]:
    from bias_bayes.recognition.several import detect_several

    def timed(recognizers: list[bb.Recognizer]) -> Row:
        def search(paths: Sequence[Path]) -> None:
            for _, found in detect_several(recognizers, map(bb.Picture.open, paths)):
                assert not isinstance(found, bb.InputError), found

        return _per_image(search, inputs, name, network=bank == "auto")

    for name in inputs.sets:
        recognizers = [
            bb.Recognizer(views) for views in load_views(_scene_views(inputs, name, bank), OverwritePolicy(), None)
        ]
        banks = "+".join(sorted({recognizer.views.retina.bank.name for recognizer in recognizers}))
        row = {"set": name, "method": bank, "banks": banks, "classes": len(recognizers)} | timed(recognizers)
        if bank == "gabor" and name == "cards":
            row["times_one_class"] = row["ms"] / np.mean([timed([recognizer])["ms"] for recognizer in recognizers])
        yield row


def _peer_scenes(inputs: Inputs, peer: str) -> Iterator[Row]:
    def search(paths: Sequence[Path]) -> None:
        for path in paths:
            for boxes, scores in (detect(path) for detect in detectors):
                if len(scores):
                    peers.suppress(boxes, scores)

    peers = tool(inputs.tools, "scene_peers")
    for name in inputs.sets:
        classes = list(peers.read(inputs.scene_file(name, train=True))[1].values())
        # OWL-ViT's search takes as long with any query, and each example would cost a pass of the network.
        detectors = [peers.PEERS[peer](classes[0][:1] if peer == "owl" else examples) for examples in classes]
        timing = _per_image(search, inputs, name, network=peer == "owl")
        yield {"set": name, "method": peer, "classes": len(classes)} | timing


def scenes(inputs: Inputs) -> pd.DataFrame:
    """A warm search for all of a set's classes, with decoding and no options."""
    tables = []
    for bank, peer in (("gabor", "template"), ("auto", "owl")):
        for name in inputs.sets:
            _scene_views(inputs, name, bank)
        ours, theirs = pd.DataFrame(apart(_our_scenes, inputs, bank)), pd.DataFrame(apart(_peer_scenes, inputs, peer))
        tables += [ours.assign(times_peer=ours["ms"] / theirs["ms"], cpu_times_peer=ours["cpu_ms"] / theirs["cpu_ms"])]
        tables += [theirs]
    return pd.concat(tables)


def _our_tasks(inputs: Inputs) -> Iterator[Row]:
    for name in inputs.tasks:
        task = bb.Task.load(inputs.data, name)
        examples, other = task.draws(inputs.examples)[:2]
        fit = partial(bb.fit, background=task.background, progress=False)
        if name == inputs.tasks[0]:
            fit(other, draws=8)
        quick = partial(fit, examples, quick=True)
        search = partial(bb.Recognizer(quick().views()).detect_all, sizes=task.sizes, top=6)
        pictures = _spaced(task.test.pictures, inputs.test_images)
        yield {
            "task": name,
            "method": "ours",
            "quick_posterior_s": seconds(quick, inputs.repeats),
            "fit_s": seconds(lambda quick=quick: quick().views(), inputs.repeats),
            "full_s": seconds(lambda fit=fit, examples=examples: fit(examples).views()),
            "detect_ms": 1000 * seconds(partial(list, search(pictures))) / len(pictures),
        }


def _spaced(images: Sequence[Any], count: int) -> Sequence[Any]:
    return images[:: max(len(images) // count, 1)]


def _dlib_tasks(inputs: Inputs) -> Iterator[Row]:
    def search(share: Sequence[Path]) -> None:
        for path in share:
            peers.suppress(detect(path))

    def on_every_core() -> None:
        workers = [get_context("fork").Process(target=search, args=[paths[at::CORES]]) for at in range(CORES)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
            assert worker.exitcode == 0

    peers, opencv = tool(inputs.tools, "peers"), importlib.import_module("cv2")
    for name in inputs.tasks:
        task = peers.Task.load(name, inputs.data)
        train = partial(peers.PEERS["dlib"], next(iter(task.draws(inputs.examples))), task)
        opencv.setNumThreads(CORES)
        detect, paths, fit = train(), _spaced(list(task.test), inputs.test_images), seconds(train, inputs.repeats)
        opencv.setNumThreads(0)  # its threads don't survive a fork
        yield {"task": name, "method": "dlib", "fit_s": fit, "detect_ms": 1000 * seconds(on_every_core) / len(paths)}


def tasks(inputs: Inputs) -> pd.DataFrame:
    """Warm fits, and detection over the test images with decoding. There dlib gets a process for each core."""
    ours, dlib = (pd.DataFrame(apart(job, inputs)) for job in (_our_tasks, _dlib_tasks))
    ratios = {"fit": ("fit_s", "fit_s"), "full": ("full_s", "fit_s"), "detect": ("detect_ms", "detect_ms")}
    ours = ours.assign(**{f"{name}_times_dlib": ours[own] / dlib[its] for name, (own, its) in ratios.items()})
    return pd.concat([ours, dlib])


def commands(inputs: Inputs) -> pd.DataFrame:
    """Whole processes, first with an empty cache folder and then again. The script has the quick command's folder."""
    task, rows = bb.Task.load(inputs.data, "faces"), []
    with tempfile.TemporaryDirectory() as scratch:
        examples, photo = Path(scratch, "train.csv"), task.test.pictures[0].path
        boxes = [(picture.path.resolve(), *box) for picture, box in task.draws(inputs.examples)[0].objects()]
        pd.DataFrame(boxes, columns=["image", "x0", "y0", "x1", "y1"]).to_csv(examples, index=False)
        lines = {
            "import jax": [sys.executable, "-c", "import jax"],
            "--help": [*COMMAND, "--help"],
            "fit --quick": [*COMMAND, "fit", examples, "--quick", "--out", "{}"],
            "script": [sys.executable, "-c", SCRIPT, examples, "{}"],
            "detect": [*COMMAND, "detect", f"{scratch}/fit --quick0", photo, "--out", "{}.csv"],
            "fit": [*COMMAND, "fit", examples, "--out", "{}"],
        }
        for name, line in list(lines.items())[: None if inputs.repeats > 1 else -1]:
            cache, times = f"{scratch}/cache of {'fit --quick' if name == 'script' else name}", []
            run = partial(subprocess.run, env=os.environ | {"XDG_CACHE_HOME": cache}, check=True, capture_output=True)
            for turn in range(2 if name == "fit" else inputs.repeats + (name != "script")):
                times.append(
                    seconds(partial(run, [str(word).replace("{}", f"{scratch}/{name}{turn}") for word in line]))
                )
            first = np.nan if name == "script" else times.pop(0)
            rows.append({"command": name, "first_s": first, "again_s": np.median(times)})
    table = pd.DataFrame(rows)
    return table.assign(times_import_jax=table["again_s"] / table["again_s"][0])


SECTIONS = {section.__name__: section for section in (retina, scenes, tasks, commands)}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("tools", type=Path)
    options.add_argument("--trial", action="store_true", help="only see that it runs: tiny inputs, and nothing stored")
    given = with_parts(options, SECTIONS)
    for name in list(os.environ):  # the last would have every process compile Python's sources again
        if name.endswith("_NUM_THREADS") or name.startswith(("JAX_", "XLA_")) or name == "PYTHONDONTWRITEBYTECODE":
            del os.environ[name]
    for name in given.parts:
        start, table = time.monotonic(), SECTIONS[name](Inputs(given.data, given.tools, **TRIAL if given.trial else {}))
        if given.trial:
            print(table.to_string(index=False))
        else:
            publish(f"speed/{name}", table)
        print(f"{name} took {time.monotonic() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
