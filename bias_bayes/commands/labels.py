"""The commands that show and write boxes: inspect and export."""

import operator
import sys
from dataclasses import replace
from enum import StrEnum
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bias_bayes.commands.console import (
    Draw,
    ExamplesPath,
    ImageDir,
    Labels,
    Overwrite,
    ViewsPath,
    distinct_labels,
    read_by_label,
    read_protected,
)
from bias_bayes.data import Examples
from bias_bayes.data.atomic import is_stream
from bias_bayes.data.drawing import Album
from bias_bayes.data.overwrite import OverwritePolicy
from bias_bayes.errors import InputError
from bias_bayes.export import CocoWriter, VocWriter, classes_of, labelled
from bias_bayes.runtime.progress import progress_bar

if TYPE_CHECKING:
    from bias_bayes.views import Views


class Format(StrEnum):
    COCO = "coco"
    VOC = "voc"


def inspect(
    examples: ExamplesPath,
    label: Labels = None,
    image_dir: ImageDir = None,
    draw: Draw = None,
    overwrite: Overwrite = False,
) -> None:
    """Print the boxes as they are read, as a table."""
    policy = OverwritePolicy(overwrite=overwrite)
    names = distinct_labels(label) if label else [None]
    sets = [read_protected(examples, policy, label=name, all_labels=not label, image_dir=image_dir) for name in names]
    read = reduce(operator.add, sets)
    if draw is not None:
        album = Album(draw, read.pictures, policy)
        for entry in progress_bar(zip(read.pictures, read.boxes, read.labels, strict=True), "images", True, len(read)):
            album.add(*entry)
    read.to_csv(sys.stdout)


def export(
    views: ViewsPath,
    examples: ExamplesPath,
    out: Annotated[Path, typer.Option(metavar="PATH", description="A .json file or - for COCO, or a folder for VOC.")],
    format: Annotated[
        Format | None, typer.Option(description="By default COCO if --out ends in .json, else VOC.")
    ] = None,
    label: Labels = None,
    image_dir: ImageDir = None,
    draw: Draw = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the views as boxes on each object, for a labelling tool.

    Correct them there, and bring them back with fit --regions. The views of several labels are named LABEL/VIEW.
    """
    coco = out.suffix.lower() == ".json" or is_stream(out) if format is None else format is Format.COCO
    policy = OverwritePolicy(overwrite=overwrite)
    pairs = read_by_label(views, examples, label, policy, image_dir=image_dir)
    if not any(read.objects() for _, read in pairs):
        raise InputError(f"{examples}: no boxes, so no objects to put the views on")
    sets = [_prefixed(_placed(model, read), f"{model.label}/" * (len(pairs) > 1)) for model, read in pairs]
    placed = reduce(operator.add, sets)
    classes = classes_of(placed)
    writer = CocoWriter(out, classes, policy) if coco else VocWriter(out, classes, policy, placed.pictures)
    album = None if draw is None else Album(draw, placed.pictures, policy)
    writer.write(labelled(placed))
    if album is not None:
        for picture, boxes in zip(placed.pictures, placed.boxes, strict=True):
            album.add(picture, boxes)
    typer.echo(f"Wrote {len(placed.objects())} boxes to {out}", err=is_stream(out))


def _placed(views: "Views", examples: Examples) -> Examples:
    """The views on each object, and if they are of a turned object, at the turn that fits it best."""
    if not views.turned:
        return views.on(examples)
    from bias_bayes.recognition.poses import poses_of

    return views.on(examples, poses=poses_of(views, examples))


def _prefixed(examples: Examples, prefix: str) -> Examples:
    return replace(examples, labels=tuple(tuple(prefix + name for name in names) for names in examples.labels))
