"""The search behind `detect`: in this process, or on a Dask cluster with a journal to resume from."""

import hashlib
import json
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import bias_bayes as bb
from bias_bayes.data import Picture
from bias_bayes.data.geometry import Sizes
from bias_bayes.errors import InputError
from bias_bayes.runtime.cluster import on_cluster

JOB_IMAGES, JOB_PIXELS = 8, 4_000_000  # a job ends at this many images, or pixels of frames, which travel with it


class Found(NamedTuple):
    """One image's detections of all labels, best first, as plain data. `sizes` are those searched for, by label."""

    boxes: list[list[float]]
    label_indices: list[int]
    scores: list[float]
    probabilities: list[float]
    sizes: list[list[float]]


Outcome = tuple[Picture, Found | InputError]


@dataclass(frozen=True, eq=False)
class Searcher:
    """The recognizers of all labels, with the arguments of their search."""

    recognizers: Sequence["bb.Recognizer"]
    sizes: Sizes | None
    top: int | None

    def here(self, pictures: Iterable[Picture]) -> Generator[Outcome]:
        """Each picture with what is found in it, or with the error that kept it from being searched."""
        from bias_bayes.recognition.several import detect_several

        results = detect_several(self.recognizers, pictures, self.sizes, top=self.top)
        return ((picture, found if isinstance(found, InputError) else _merged(found)) for picture, found in results)

    def on_cluster(self, pictures: Iterable[Picture], address: str, journal: Path | None) -> Generator[Outcome]:
        """As `here`, and in the same order. Results are added to `journal`, and those in it aren't searched again."""
        models = [(own.views.model_dump_json(), own.false_alarms, own.threshold) for own in self.recognizers]
        settings = hashlib.sha256(repr((bb.__version__, models, self.sizes, self.top)).encode()).hexdigest()
        earlier, waiting = _read_journal(journal) if journal else {}, deque[tuple[str, Picture]]()
        keys, fresh = dict[int, list[str]](), dict[str, Found | InputError]()

        def jobs() -> Iterator[tuple[list[Picture]]]:
            for index, batch in enumerate(_batches(pictures)):
                keyed = [(f"{settings[:16]}-{_identity(picture)}", picture) for picture in batch]
                waiting.extend(keyed)
                keys[index] = [key for key, _ in keyed if key not in earlier]
                yield ([picture for key, picture in keyed if key not in earlier],)

        with closing(on_cluster(self._job, jobs(), address)) as finished:
            for index, results in finished:
                done = dict(zip(keys.pop(index), results, strict=True))
                if journal:
                    _add_to_journal(journal, {key: found for key, found in done.items() if isinstance(found, Found)})
                fresh |= done
                while waiting and (found := fresh.get(waiting[0][0], earlier.get(waiting[0][0]))) is not None:
                    yield waiting.popleft()[1], found

    def _job(self, pictures: list[Picture]) -> list[Found | InputError]:
        return [found for _, found in self.here(pictures)]


def _merged(found: Sequence["bb.Detections"]) -> Found:
    order = np.argsort(-np.concatenate([own.scores for own in found]), kind="stable")

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(own, name) for own in found])[order].astype(float)

    labels = np.repeat(range(len(found)), list(map(len, found)))[order]
    sizes = np.array([own.sizes for own in found], float)
    columns: list[Any] = [joined("boxes").round(2), labels, joined("scores"), joined("probabilities"), sizes]
    return Found(*(column.tolist() for column in columns))


def _batches(pictures: Iterable[Picture]) -> Iterator[list[Picture]]:
    batch: list[Picture] = []
    for picture in pictures:
        batch.append(picture)
        if len(batch) == JOB_IMAGES or sum(np.prod(own.size) for own in batch if own.path is None) >= JOB_PIXELS:
            yield batch
            batch = []
    if batch:
        yield batch


def _identity(picture: Picture) -> str:
    """Changes with a frame's pixels, or a file's length or times. Reading every file here would hold the workers up."""
    marks: Any = picture.path or (picture.size, picture.digest)
    if picture.path is not None:
        with suppress(OSError):  # the search will name it
            status = picture.file.stat()
            marks = picture.path, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return hashlib.sha256(repr(marks).encode()).hexdigest()[:32]


def _add_to_journal(path: Path, results: dict[str, Found]) -> None:
    if results:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.write("\n" + json.dumps(results))  # on a new line, also after one that a kill cut short


def _read_journal(path: Path) -> dict[str, Found]:
    results = {}
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            with suppress(ValueError, TypeError, AttributeError):
                results.update({key: Found(*found) for key, found in json.loads(line).items()})
    return results
