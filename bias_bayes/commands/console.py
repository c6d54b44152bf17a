"""What the commands have in common: arguments, exit statuses and messages."""

import sys
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

import bias_bayes as bb
from bias_bayes.data import Examples, Picture
from bias_bayes.data.labels.sources import read_source
from bias_bayes.data.labels.splits import Split
from bias_bayes.data.naming import match_labels, normalize_label
from bias_bayes.data.overwrite import OverwritePolicy
from bias_bayes.errors import InputError, InputWarning
from bias_bayes.fitting.outputs import BOXES, INDEX, NAMES, VIEWS, fit_folders

if TYPE_CHECKING:
    from bias_bayes.views import Views

FAILED = 1  # 2 is a malformed command line
NOT_CONVERGED = 3

ExamplesPath = Annotated[
    Path,
    typer.Argument(
        metavar="EXAMPLES",
        description="A table image,x0,y0,x1,y1[,label], or a file or folder of labels: VOC, COCO, YOLO, LabelMe, "
        "VIA, CVAT, "
        "Label Studio, CreateML, dlib, or masks.",
    ),
]
ViewsPath = Annotated[Path, typer.Argument(metavar="VIEWS", description="A views.json, or the folder of a fit.")]
Label = Annotated[
    str | None, typer.Option(metavar="NAME", description="Whose boxes to use, if there are several labels.")
]
Labels = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", description="Use only this label. It may be repeated. By default, all."),
]
ImageDir = Annotated[
    Path | None, typer.Option(metavar="DIR", description="The images' folder, if they aren't where the labels say.")
]
Sizes = Annotated[
    tuple[float, float] | None,
    typer.Option(
        metavar="MIN MAX", description="The object's least and greatest size: the root of its box's area, in pixels."
    ),
]
Background = Annotated[
    Path | None,
    typer.Option(metavar="PATH", description="A folder or table of scenes without the object. By default, stock ones."),
]
Seed = Annotated[int, typer.Option(metavar="S", description="One seed gives one result.")]
Draw = Annotated[
    Path | None, typer.Option(metavar="DIR", description="Write a JPEG of each image with its boxes here.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", description="Replace existing files that this run writes, but never an input.")
]


def complain(message: object, kind: str = "error") -> None:
    """Print one line on standard error."""
    line = f"{kind}: {' '.join(str(message).splitlines())}"
    print(line.encode(errors="backslashreplace").decode(), file=sys.stderr)


def files_of(pictures: Iterable[Picture]) -> list[Path]:
    """The files of those pictures that have one."""
    return [picture.file for picture in pictures if picture.path is not None]


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 image" and "2 images"."""
    return f"{count} {noun}{'s' * (count != 1)}"


def read_protected(path: Path, policy: OverwritePolicy, **options: Any) -> Examples:
    """`read_examples`, with its label files and images protected by `policy`."""
    with policy.track_inputs():
        examples = bb.read_examples(path, **options)
    policy.protect_inputs(files_of(examples.pictures))
    return examples


def protect_background(path: Path | None, policy: OverwritePolicy) -> None:
    """Protect the images and label files behind `--background`."""
    if path is not None:
        with (
            policy.track_inputs(),
            warnings.catch_warnings(action="ignore", category=InputWarning),
        ):  # the fit will warn
            policy.protect_inputs(files_of(bb.read_pictures(path)))


def labels_in(path: Path, image_dir: Path | None, split: Split = "train") -> list[str]:
    """The distinct labels of a set of examples, in order of appearance. Boxes without one count as the label ""."""
    with warnings.catch_warnings(action="ignore", category=InputWarning):  # reading each label's boxes will warn
        records, _ = read_source(path, image_dir, split)
    return distinct_labels(mark.label for record in records for mark in record.marks if not mark.ignored)


def distinct_labels(labels: Iterable[str]) -> list[str]:
    """Each label once, in order of appearance."""
    return list(dict.fromkeys(map(normalize_label, labels)))


def load_views(path: Path, policy: OverwritePolicy, labels: Sequence[str] | None) -> list["Views"]:
    """The views of a file, or of each label in a fit's folder, whose files `policy` then protects.

    With `labels`, only the views of those.
    """
    folders = fit_folders(path) if path.is_dir() else []
    policy.protect_inputs([path, path / INDEX])
    policy.protect_inputs(folder / name for folder in folders for name in (*NAMES, BOXES))
    loaded = [bb.Views.load(file) for file in [folder / VIEWS for folder in folders] or [path]]
    if not labels:
        return loaded
    by_label = {views.label or "": views for views in loaded}
    return [by_label[label] for label in select_labels(labels, list(by_label), f"{path}: has no fit of")]


def select_labels(requested: Sequence[str], available: Sequence[str], error_prefix: str) -> list[str]:
    """Return the distinct labels of `available` that the values of --label name."""
    matches = [match_labels([label], available).get(label) for label in requested]
    if None in matches:
        listed = ", ".join(label or "no label" for label in available[:100]) or "no boxes"
        missing = requested[matches.index(None)]
        raise InputError(f"{error_prefix} the label {missing!r}; it has {listed}")
    return list(dict.fromkeys(match for match in matches if match is not None))


def read_by_label(
    views: Path, examples: Path, labels: Sequence[str] | None, policy: OverwritePolicy, **options: Any
) -> list[tuple["Views", Examples]]:
    """The views of each label, with the examples of that label: all the images, and only its boxes.

    The views of a single label go with the label that is given, or else with their own, or else with the only one.
    The options are those of `read_examples`.
    """
    read = partial(read_protected, examples, policy, **options)
    present = labels_in(examples, options["image_dir"], options.get("split", "train"))
    alone = not views.is_dir() or len(fit_folders(views)) == 1
    models = load_views(views, policy, None if alone else labels)
    matches = match_labels((model.label or "" for model in models), present)
    if len(models) == 1:
        if labels and len(distinct_labels(labels)) > 1:
            raise InputError(f"{views}: holds the views of one label, so give one --label")
        own = matches.get(models[0].label or "") if len(present) > 1 else None
        return [(models[0], read(label=labels[0] if labels else own))]
    found = {label: read(label=match) for label, match in matches.items()}
    if not found:
        raise InputError(f"{examples}: no box has any of the labels {', '.join(str(model.label) for model in models)}")
    first = next(iter(found.values()))
    empty = replace(first, boxes=(np.empty((0, 4)),) * len(first), labels=((),) * len(first), ignored=())
    return [(model, found.get(model.label or "", empty)) for model in models]
