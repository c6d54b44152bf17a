"""Methods over tasks, training sizes and draws: in this process or on a Dask cluster, and resumable."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from itertools import starmap
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import xarray as xr

from bias_bayes.data import Examples, atomic_write
from bias_bayes.errors import InputError
from bias_bayes.evaluation.methods import Cell, Method, run_cells
from bias_bayes.evaluation.tasks import Task
from bias_bayes.fitting.background import read_scenes
from bias_bayes.retina import Retina
from bias_bayes.runtime.cluster import on_cluster
from bias_bayes.runtime.progress import progress_bar

MAX_BATCH_CELLS = 90  # cells of several draws in one batch


def sweep(
    tasks: Sequence[Task],
    methods: Mapping[str, Method],
    *,
    images: Sequence[int] = (1, 3, 10),
    draws: int | None = None,
    seed: int = 0,
    cells: str | os.PathLike[str] | None = None,
    cluster: str | None = None,
    progress: bool = True,
) -> xr.Dataset:
    """Fit and test every method on every task, number of training `images` and draw.

    Args:
        tasks: What to learn from and test on. Their names must differ.
        methods: The ways to make views, by name.
        images: The numbers of training images to try.
        draws: At most this many training sets of each task. By default all.
        seed: One seed gives one result.
        cells: A folder for each finished cell. A cell's name is a hash of its settings, the content of its images and
            boxes, and the package's version, so a sweep resumes from it and is never served a stale one.
        cluster: The address of a Dask scheduler. Its workers need this package, and the images at the same paths.
        progress: Show a bar, at a terminal or in a notebook.

    Returns:
        By task, design (a method's name), images and draw: `error`, `missed`, `regions` and `region_size`; and also by
        test image and rank, `score`, `standard_score` and `hit`. NaN marks what a task lacks: a teacher or a draw.
    """
    if not (tasks and methods and images) or len({task.name for task in tasks}) < len(tasks):
        raise InputError("a sweep needs tasks of distinct names, methods and numbers of images")
    if min(images) < 1 or len(set(images)) < len(images) or (draws is not None and draws < 1):
        raise InputError(f"a sweep needs distinct numbers of images and draws of 1 or more, not {images} and {draws}")
    places: dict[tuple[int, int, int, int], str] = {}
    done: dict[str, xr.Dataset] = {}
    missing: dict[tuple[int, object], dict[str, Cell]] = {}
    for row, task in enumerate(tasks):
        for column, size, draw, key in _keys(task, list(methods.values()), images, draws, seed):
            places[row, column, size, draw] = key
            if cells is not None and (path := Path(cells) / f"{key}.npz").exists():
                done[key] = _read(path)
            else:
                method = list(methods.values())[column]
                missing.setdefault((row, _batch(method, draw, methods, images)), {})[key] = draw, images[size], method
    if not places:
        raise InputError(f"no task has {min(images)} training images and the teacher that a method asks for")

    batches = [(tasks[row], list(wanted.values()), seed) for (row, _), wanted in missing.items()]
    keys = [list(wanted) for wanted in missing.values()]
    finished = enumerate(starmap(run_cells, batches)) if cluster is None else on_cluster(run_cells, batches, cluster)
    for index, results in progress_bar(finished, "sweep", progress, len(batches)):
        for key, result in zip(keys[index], results, strict=True):
            done[key] = result
            if cells is not None:
                _write(Path(cells) / f"{key}.npz", result)

    coordinates: dict[str, list] = {
        "task": [task.name for task in tasks],
        "design": list(methods),
        "images": list(images),
        "draw": list(range(1 + max(place[-1] for place in places))),
    }
    return _assembled({place: done[key] for place, key in places.items()}, coordinates)


def _batch(method: Method, draw: int, methods: Mapping[str, Method], images: Sequence[int]) -> object:
    """The methods of a draw share the default retina's pass. Any other retina serves few, so draws are pooled."""
    if method.retina is None:
        return draw
    cells = len(images) * sum(other.retina is not None for other in methods.values())
    return "pooled", draw // max(MAX_BATCH_CELLS // cells, 1)


def _keys(
    task: Task, methods: Sequence[Method], images: Sequence[int], draws: int | None, seed: int
) -> Iterator[tuple[int, int, int, str]]:
    """Each of a task's cells: the indices of its method, size and draw, and its name."""
    if not task.objects.any() or (task.rule == "image" and task.objects.all()):
        raise InputError(f"{task.test.source}: a test needs images with the object and, by image, some without")
    scenes = [scene.digest for scene in read_scenes(task.background)]
    common = version("bias_bayes"), Retina(), seed, _content(task.test), scenes, task.sizes, task.rule
    teachers = {name: _content(regions) for name, regions in task.teachers.items()}
    base = _digest(*common)
    for size, count in enumerate(images):
        for draw, examples in enumerate(task.draws(count)[:draws]):
            seen = _content(examples)
            for column, method in enumerate(methods):
                if method.applies_to(task):
                    taught = method.is_taught and teachers[method.teacher]
                    yield column, size, draw, _digest(base, draw, seen, method, taught)


def _content(examples: Examples) -> str:
    digests = [picture.digest for picture in examples.pictures]
    return _digest(digests, [boxes.tolist() for boxes in examples.boxes], examples.labels)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _write(path: Path, cell: xr.Dataset) -> None:
    with atomic_write(path, overwrite=True) as temporary, temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, **{str(name): array.values for name, array in cell.items()})


def _read(path: Path) -> xr.Dataset:
    try:
        with path.open("rb") as file, np.load(file) as stored:
            return xr.Dataset({name: (("image", "rank")[: array.ndim], array) for name, array in stored.items()})
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        raise InputError(f"{path}: a damaged cell; delete it, and the sweep makes it again") from error


def _assembled(cells: Mapping[tuple[int, int, int, int], xr.Dataset], coordinates: Mapping[str, list]) -> xr.Dataset:
    variables = {}
    for name, first in next(iter(cells.values())).items():
        inner = np.max([cell[name].shape for cell in cells.values()], axis=0).astype(int)
        values = np.full((*map(len, coordinates.values()), *inner), np.nan)
        for place, cell in cells.items():
            beyond = [(0, extra) for extra in inner - cell[name].shape]
            values[place] = np.pad(cell[name].values * 1.0, beyond, constant_values=np.nan) if beyond else cell[name]
        variables[name] = (*coordinates, *first.dims), values
    return xr.Dataset(variables, coordinates)
