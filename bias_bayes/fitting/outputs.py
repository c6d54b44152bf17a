"""The files of a fit's folder, which holds one label's fit, or an index and a subfolder for each of several."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from bias_bayes.data.naming import UniqueNames
from bias_bayes.data.overwrite import OverwritePolicy
from bias_bayes.data.settings import Settings, read_versioned
from bias_bayes.errors import InputError

VIEWS = "views.json"
NAMES = (VIEWS, "posterior.nc", "report.html")
BOXES = "inferred-boxes.csv"
INDEX = "fits.json"


class _Index(Settings):
    """Each label's subfolder. Other subfolders are the user's, even if they hold fits."""

    format_version: Literal[1] = 1
    folders: dict[str, Annotated[str, Field(pattern=r"^[^./\\:][^/\\:]*$")]] = Field(min_length=1)


def fit_names(*, quick: bool, no_boxes: bool = False) -> list[str]:
    """The files that one label's fit writes."""
    return [*([VIEWS] if quick else NAMES), *[BOXES] * no_boxes]


def label_folders(labels: Sequence[str]) -> dict[str, str]:
    """A distinct subfolder name for each label, safe on any file system."""
    names = UniqueNames(taken=(*NAMES, BOXES, INDEX))
    return {label: names.safe(label) for label in labels}


def write_index(directory: Path, folders: dict[str, str]) -> None:
    """Record each label's subfolder."""
    (directory / INDEX).write_text(_Index(folders=folders).model_dump_json(indent=1), encoding="utf-8")


def fit_folders(directory: Path) -> list[Path]:
    """The folder of each label's fit: the subfolders that the index lists, or else `directory` itself."""
    if not (directory / INDEX).is_file():
        return [directory]
    index = read_versioned(_Index, directory / INDEX, kind="an index of fits", newest=1, most_bytes=10**7)
    return [directory / name for name in index.folders.values()]


def check_fit_outputs(directory: Path, names: Sequence[str], policy: OverwritePolicy) -> None:
    """Raise `InputError` unless a fit's files `names` may be written in `directory`.

    Another fit's files that `names` wouldn't replace are an error too: they would be loaded with
    the new ones, or instead of them.
    """
    targets = [directory / name for name in names]
    for target in targets:
        policy.check_directory(target.parent)
        policy.check_replaceable(target)
    for parent in sorted({target.parent for target in targets}):
        existing = [parent / name for name in (INDEX, *NAMES) if (parent / name).exists()]
        stale_names = [path.name for path in existing if path not in targets]
        if stale_names and existing != [parent / "report.html"]:
            raise InputError(
                f"{parent}: holds {', '.join(stale_names)} of another fit, which this fit wouldn't "
                "replace; delete those files, or choose another directory"
            )
