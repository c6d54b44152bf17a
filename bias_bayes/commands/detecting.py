"""The command that searches images: detect."""

import signal
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from enum import StrEnum
from functools import partial
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
import typer

import bias_bayes as bb
from bias_bayes.commands.console import (
    FAILED,
    Draw,
    ImageDir,
    Labels,
    Overwrite,
    Sizes,
    ViewsPath,
    complain,
    counted,
    files_of,
    load_views,
)
from bias_bayes.commands.searching import Outcome, Searcher
from bias_bayes.data import Picture, frames_of, is_video
from bias_bayes.data.atomic import folder_of, is_stream
from bias_bayes.data.drawing import Album
from bias_bayes.data.naming import listed_name
from bias_bayes.data.overwrite import OverwritePolicy
from bias_bayes.errors import InputError, OutputExistsError
from bias_bayes.export import CocoIds, CocoWriter, Labelled, TableWriter, VocWriter, YoloWriter, save_pixels
from bias_bayes.export.common import get_image_path
from bias_bayes.runtime.progress import progress_bar

UNNAMED = "object"  # the class of views that have no label

Writer = TableWriter | CocoWriter | VocWriter | YoloWriter


class Threshold(StrEnum):
    GLOBAL = "global"
    PER_IMAGE = "per-image"


class Format(StrEnum):
    CSV = "csv"
    COCO = "coco"
    COCO_RESULTS = "coco-results"
    YOLO = "yolo"
    YOLO_RESULTS = "yolo-results"
    VOC = "voc"


def detect(
    views: ViewsPath,
    images: Annotated[
        list[Path], typer.Argument(metavar="IMAGES...", description="Images, folders, tables or videos.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="PATH", description="A file, - for standard output, or a folder for YOLO and VOC.")
    ],
    format: Annotated[
        Format | None,
        typer.Option(
            description="By default COCO if --out ends in .json, else the table image,x0,y0,x1,y1,score[,label]."
        ),
    ] = None,
    sizes: Sizes = None,
    top: Annotated[
        int | None,
        typer.Option(metavar="N", description="Write the N best of each image and label, whatever their scores."),
    ] = None,
    false_alarms: Annotated[
        float | None,
        typer.Option(
            metavar="X", description="Detections of a label allowed in an image without it, on average: 0.05."
        ),
    ] = None,
    threshold: Annotated[
        Threshold | None,
        typer.Option(description="per-image standardizes each image's scores first. By default global."),
    ] = None,
    label: Labels = None,
    image_dir: ImageDir = None,
    draw: Draw = None,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", description="Search on this Dask scheduler's workers. Run it again to resume."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Find the objects in images or video frames.

    An unreadable image, or a drawing that can't be written, is named and sets the exit status to 1. The other results
    are kept, and so are those found before Ctrl-C. Such incomplete results never replace a file.
    """
    given = {"false_alarms": false_alarms, "threshold": threshold and threshold.value}
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if top is not None and options:
        raise InputError("--top uses no threshold, so it takes neither --false-alarms nor --threshold")
    policy = OverwritePolicy(images, overwrite=overwrite)
    with policy.track_inputs():
        sources = bb.read_pictures(*images, image_dir=image_dir)
    policy.protect_inputs(files_of(sources))
    models = load_views(views, policy, label)
    format = format or (Format.COCO if out.suffix.lower() == ".json" else Format.CSV)
    ids = CocoIds.load(images[0]) if len(images) == 1 else CocoIds()
    unnamed = next(iter(ids.categories)) if len(ids.categories) == 1 else UNNAMED
    classes = [model.label or unnamed for model in models]
    writer_for = partial(_writer, format, classes, sources, ids)
    writer = writer_for(out, policy)
    search = _Search(classes, None if draw is None else Album(draw, sources, policy))
    recognizers = [bb.Recognizer(model, **options) for model in models]

    searcher, frames = Searcher(recognizers, sizes, top), search.frames(sources, folder_of(out) or Path())
    journal = None if cluster is None or is_stream(out) else out.resolve().parent / f".{out.resolve().name}.resume"
    results = searcher.here(frames) if cluster is None else searcher.on_cluster(frames, cluster, journal)
    total = None if any(map(is_video, files_of(sources))) else len(sources)
    with TemporaryDirectory() as spool, closing(results), _terminate_as_interrupt():
        found = search.run(progress_bar(results, "images", True, total), Path(spool) if writer.saves_pixels else None)
        if isinstance(writer, TableWriter) and is_stream(out):
            writer.write(found)
        else:
            kept: list[Labelled] = []
            try:
                kept.extend(found)
            except BaseException:
                if kept:
                    # A search that can resume leaves `out` free, so that the same command runs again.
                    target = _write_incomplete(kept, out, writer_for, try_out=journal is None)
                    complain(f"stopped early; what was found in {counted(len(kept), 'image')} is in {target}")
                raise
            if kept and search.failed_images:
                out = _write_incomplete(kept, out, writer_for, try_out=True)
            elif kept:
                writer.write(kept)
    if journal is not None:
        journal.unlink(missing_ok=True)
    if search.images:
        summary = f"Wrote {counted(search.objects, 'detection')} in {counted(search.images, 'image')} to {out}"
        # The table itself may be on standard output.
        for model, name in zip(models, classes, strict=True):
            basis = "as given" if sizes else "from the examples" if model.sizes else "since the examples gave no size"
            low, high = search.sizes[name]
            advice = "" if sizes else "; --sizes sets others"
            typer.echo(f"Searched for {name!r} at {low:.0f} to {high:.0f} px, {basis}{advice}", err=True)
        typer.echo(summary + (f"; {search.failures} failed" if search.failures else ""), err=True)
    elif not search.failures:
        complain(f"{images[0]}: holds no frames")
    if search.failures or not search.images:
        raise typer.Exit(FAILED)


def _writer(
    format: Format, classes: list[str], sources: Sequence[Picture], ids: CocoIds, out: Path, policy: OverwritePolicy
) -> Writer:
    if format is Format.CSV:
        return TableWriter(out, classes, policy)
    if format in (Format.COCO, Format.COCO_RESULTS):
        return CocoWriter(out, classes, policy, ids=ids, results=format is Format.COCO_RESULTS)
    if format is Format.VOC:
        return VocWriter(out, classes, policy, sources)
    return YoloWriter(out, classes, policy, sources, with_confidence=format is Format.YOLO_RESULTS)


def _write_incomplete(
    images: list[Labelled], out: Path, create_writer: Callable[[Path, OverwritePolicy], Writer], *, try_out: bool
) -> Path:
    """Write results that lack some images, replacing no file even under --overwrite.

    Returns:
        `out` if `try_out` and it is free, and otherwise the first free `NAME-unfinished` beside it.
    """
    writer = None
    if try_out:
        with suppress(OutputExistsError):
            writer = create_writer(out, OverwritePolicy())
    if writer is None:
        base = out.resolve() if out.name in ("", "..") else out
        suffixes = chain([""], (f"-{number}" for number in count(2)))
        candidates = (base.with_stem(f"{base.stem}-unfinished{suffix}") for suffix in suffixes)
        out = next(path for path in candidates if not path.exists())
        writer = create_writer(out, OverwritePolicy())
    writer.write(images)
    return out


@contextmanager
def _terminate_as_interrupt() -> Generator[None]:
    """Treat SIGTERM, with which a scheduler ends a job that is out of time, as Ctrl-C."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        yield


class _Search:
    """Counts what is found, and reports each failure without letting it end the search."""

    def __init__(self, classes: list[str], album: Album | None) -> None:
        self._classes, self._album = classes, album
        self.images = self.objects = self.failures = self.failed_images = 0
        self.sizes = dict.fromkeys(classes, (np.inf, 0.0))  # the least and the greatest over all images

    def frames(self, sources: Sequence[Picture], folder: Path) -> Iterator[Picture]:
        """The pictures to search. Frames are named after their file's path from `folder`."""
        for source in sources:
            try:
                for frame in frames_of(source):
                    if get_image_path(frame) is None:
                        page_suffix = frame.name.removeprefix(source.name)
                        frame = replace(frame, name=listed_name(source.name, source.path, folder) + page_suffix)
                    yield frame
            except InputError as error:
                self.failed_images += 1
                self._fail(error)

    def run(self, results: Iterable[Outcome], spool: Path | None) -> Iterator[Labelled]:
        """Each image's detections of all labels, best first. Frames are saved in `spool`, if it is given."""
        for picture, found in results:
            if isinstance(found, InputError):
                self.failed_images += 1
                self._fail(found)
                continue
            for name, (low, high) in zip(self._classes, found.sizes, strict=True):
                self.sizes[name] = min(low, self.sizes[name][0]), max(high, self.sizes[name][1])
            boxes, scores, chances = np.reshape(found.boxes, (-1, 4)), np.array(found.scores), found.probabilities
            labels = [self._classes[index] for index in found.label_indices]
            image = Labelled(picture.name, get_image_path(picture), picture.size, boxes, labels, scores)
            image = image._replace(probabilities=np.array(chances))
            if spool is not None and image.path is None:
                save_pixels(picture, file := spool / f"{self.images}.png")
                image = image._replace(pixels=Picture.open(file))
            self.images, self.objects = self.images + 1, self.objects + len(boxes)
            yield image
            self._draw(picture, boxes, labels, scores)

    def _draw(self, picture: Picture, boxes: np.ndarray, labels: list[str], scores: np.ndarray) -> None:
        if self._album is None:
            return
        several = len(self._classes) > 1
        captions = [f"{label} " * several + f"{score:.0f}" for label, score in zip(labels, scores, strict=True)]
        try:
            self._album.add(picture, boxes, captions)
        except InputError as error:
            self._fail(error)
        except OSError as error:
            self._fail(f"{picture.name}: its drawing can't be written ({error.strerror or error})")

    def _fail(self, error: object) -> None:
        complain(error)
        self.failures += 1
