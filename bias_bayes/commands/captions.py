"""The commands that learn from captions: captions fit, predict and examples."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bias_bayes.commands.console import ImageDir, Overwrite, Seed, files_of
from bias_bayes.data.atomic import folder_of
from bias_bayes.data.cells import open_table
from bias_bayes.data.drawing import Album
from bias_bayes.data.overwrite import OverwritePolicy
from bias_bayes.errors import InputError

if TYPE_CHECKING:
    from bias_bayes.captions import CaptionModel, Labelling
    from bias_bayes.captions.reading import CaptionTable

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    description="Learn which word of a caption goes with which part of an image.",
)
Model = Annotated[Path, typer.Argument(metavar="DIR", description="The folder that captions fit wrote.")]
Table = Annotated[
    Path,
    typer.Argument(
        metavar="TABLE", description="A table image,caption; or image,caption,FEATURE,... with one row a segment."
    ),
]
Draw = Annotated[
    Path | None, typer.Option(metavar="DIR", description="Write a JPEG of each image's labelled segments here.")
]


class Kind(StrEnum):
    MAP = "map"
    ML = "ml"
    DISCRETE = "discrete"


@app.command()
def fit(
    table: Table,
    out: Annotated[Path, typer.Option(metavar="DIR", description="The folder for captions.json.")],
    lexicon: Annotated[
        Kind, typer.Option(description="Gaussians with priors, Gaussians by maximum likelihood, or quantized segments.")
    ] = Kind.MAP,
    restarts: Annotated[
        int, typer.Option(metavar="N", ge=1, le=1000, description="Keep the best of N runs of EM.")
    ] = 8,
    seed: Seed = 0,
    image_dir: ImageDir = None,
    draw: Draw = None,
    overwrite: Overwrite = False,
) -> None:
    """Learn each word's look from captioned images."""
    from bias_bayes.captions.fitting import captioned_segments, fit_captions
    from bias_bayes.captions.model import FILE

    policy, stored = OverwritePolicy(overwrite=overwrite), out / FILE
    opened = _open(table, image_dir, policy)
    policy.check_file(stored)
    album = _album(draw, opened, policy)
    segments = captioned_segments(opened)
    model = fit_captions(segments, lexicon=lexicon.value, restarts=restarts, seed=seed)
    model.save(stored, overwrite=overwrite)
    print(f"Learned {len(model.words)} words from {len(segments)} segments of {len(segments.names)} images.")
    _summarize(model)
    print("Wrote", stored)
    if album is not None:
        _draw(album, model.align(segments))


@app.command()
def predict(
    model: Model,
    table: Table,
    out: Annotated[Path, typer.Option(metavar="CSV", description="For the table image,word,probability.")],
    words: Annotated[Path | None, typer.Option(metavar="CSV", description="List each image's words here.")] = None,
    context: Annotated[
        bool, typer.Option(description="Consult similar training images as well as the lexicon.")
    ] = True,
    image_dir: ImageDir = None,
    draw: Draw = None,
    overwrite: Overwrite = False,
) -> None:
    """Give each segment a word, without reading the captions.

    TABLE may also be an image, or a folder of images.
    """
    policy = OverwritePolicy(overwrite=overwrite)
    fitted, opened = _load(model, policy), _open(table, image_dir, policy)
    policy.check_file(out)
    if words is not None:
        policy.check_file(words)
    album = _album(draw, opened, policy)
    labelling = fitted.predict(opened, context=context)
    with open_table(out, overwrite=overwrite) as stream:
        labelling.to_csv(stream, folder_of(out) or Path())
        if words is not None:
            with open_table(words, overwrite=overwrite) as word_stream:
                labelling.words_to_csv(word_stream, folder_of(words) or Path())
    segments = labelling.segments
    # The table itself may be on standard output.
    typer.echo(f"Wrote the words of {len(segments)} segments in {len(segments.names)} images to {out}", err=True)
    if any(segments.truth or ()):
        typer.echo(f"Error against the truth column: {labelling.error():.1%}", err=True)
    if album is not None:
        _draw(album, labelling)


@app.command()
def examples(
    model: Model,
    table: Annotated[Path, typer.Argument(metavar="TABLE", description="A table image,caption.")],
    word: Annotated[str, typer.Option("--word", metavar="WORD", description="Whose segments to box.")],
    out: Annotated[Path, typer.Option(metavar="CSV", description="For the table image,x0,y0,x1,y1,label.")],
    most: Annotated[int, typer.Option(metavar="N", ge=1, description="Box the N best segments, one an image.")] = 10,
    image_dir: ImageDir = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn a word's segments into examples, for: bias-bayes fit CSV --background CSV.

    Images whose captions lack the word are listed without a box, and so serve as the background.
    """
    policy = OverwritePolicy(overwrite=overwrite)
    fitted, opened = _load(model, policy), _open(table, image_dir, policy)
    policy.check_file(out)
    found = fitted.examples(opened, word, most=most)
    with open_table(out, overwrite=overwrite) as stream:
        found.to_csv(stream, folder_of(out) or Path())
    boxes = len(found.objects())
    typer.echo(f"Wrote {boxes} boxes of {found.label}, and {len(found) - boxes} images without it, to {out}", err=True)


def _load(path: Path, policy: OverwritePolicy) -> "CaptionModel":
    from bias_bayes.captions.model import CaptionModel

    with policy.track_inputs():
        return CaptionModel.load(path)


def _open(path: Path, image_dir: Path | None, policy: OverwritePolicy) -> "CaptionTable":
    from bias_bayes.captions.reading import CaptionTable

    table = CaptionTable(path, image_dir)
    policy.protect_inputs([path, *files_of(table.pictures)])
    return table


def _album(folder: Path | None, table: "CaptionTable", policy: OverwritePolicy) -> Album | None:
    if folder is None:
        return None
    if not table.pictures:
        raise InputError(f"{table.source}: a table of segments has no pixels; --draw needs a table of images")
    return Album(folder, table.pictures, policy)


def _draw(album: Album, labelling: "Labelling") -> None:
    from bias_bayes.captions.drawing import drawings

    for picture, drawing in zip(labelling.segments.pictures, drawings(labelling), strict=True):
        album.put(picture, drawing)


def _summarize(model: "CaptionModel") -> None:
    ends = [objective[-1] for objective in model.objectives]
    print(f"EM's objective ended between {min(ends):.1f} and {max(ends):.1f}; the highest is kept.")
    if ranked := sorted(model.relevance.items(), key=lambda item: -item[1]):
        print("The most relevant features:", ", ".join(f"{name} {value:.2f}" for name, value in ranked[:6]))
