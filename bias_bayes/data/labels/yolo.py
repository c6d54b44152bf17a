"""YOLO: one text file an image, with a class number and shares of the image's size on each line.

The class names and the splits are in a list or a YAML file nearby.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bias_bayes.data.labels.locating import LABEL_FOLDERS, entries, images_in
from bias_bayes.data.labels.records import Mark, Record, parsing, read_bytes, read_text
from bias_bayes.data.labels.shapes import centred_box, points_box
from bias_bayes.data.labels.splits import SPLIT_NAMES, Split, names_a_split
from bias_bayes.data.orientation import Box
from bias_bayes.errors import InputError

NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "labels.txt", "_darknet.labels")
YAML_SUFFIXES = (".yaml", ".yml")
_USUAL_YAMLS = ("data.yaml", "data.yml", "dataset.yaml")
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_LINE = re.compile(r"\s*\d+(\.0*)?([ \t]+[-+.,\deE]+){4,}\s*$", re.MULTILINE)


class Dataset(NamedTuple):
    """What a data set says of its label files."""

    names: dict[int, str]
    settings: dict[str, Any]  # those of its YAML file, if it has one
    path: Path | None = None  # that file's


def starts_as_yolo(path: Path) -> bool:
    """Whether a file has a line of a class number and four or more numbers, below nothing but comments."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return bool(_LINE.match(re.sub(r"#.*", "", file.read(1000))))


def read(text: str, path: Path, dataset: Dataset) -> list[Record]:
    """The record of the image that the file is named after."""
    record = Record(path.stem, str(path), in_shares=True)
    for number, line in enumerate(text.splitlines(), start=1):
        where = f"{path}, line {number}"
        cells = line.partition("#")[0].replace(",", ".").split()
        if not cells:
            continue
        kind, *values = map(float, cells) if all(map(_NUMBER.fullmatch, cells)) else [0.0]
        if not kind.is_integer() or len(values) < 4:
            raise InputError(f"{where}: not recognized as YOLO, whose lines are: class, centre x and y, width, height")
        if dataset.names and kind not in dataset.names:
            raise InputError(f"{where}: class {kind:g} isn't among the {len(dataset.names)} class names")
        label = dataset.names.get(int(kind), str(int(kind)))
        record.marks.append(Mark(_box(values, dataset, where), label, where))
    return [record]


def _box(values: list[float], dataset: Dataset, where: str) -> Box:
    """A line holds a box, a box and keypoints, or an outline. A confidence and a track's number may follow."""
    if len(values) == 6 and _ends_in_track(values[:4] + values[:3:-1]):  # some trackers put their number first
        values = values[:4]
    if len(values) > 5 and _ends_in_track(values):
        values = values[:-1]
    if len(values) == 5 and not (0 <= values[4] <= 1 or values[4].is_integer()):
        raise InputError(f"{where}: {values[4]:g} is neither a confidence nor a track; give a turned box as 4 corners")
    is_box = len(values) <= 5 or "kpt_shape" in dataset.settings or _has_flagged_keypoints(values)
    shares = values[:4] if is_box else values[: len(values) // 2 * 2]
    if not all(abs(share) <= 2 for share in shares):
        raise InputError(f"{where}: YOLO coordinates are shares of the image's size, from 0 to 1")
    if is_box:
        return centred_box(*shares)
    # Where a data set's YAML has no kpt_shape, an even number of values is an outline.
    if (len(values) % 2 or not dataset.settings) and any(_may_be_pose(values, step) for step in (2, 3)):
        raise InputError(
            f"{where}: may be a box with keypoints, or an outline; put a data.yaml beside the labels, "
            "with the class names and, for keypoints, kpt_shape"
        )
    return points_box(shares[::2], shares[1::2])


def _ends_in_track(values: list[float]) -> bool:
    """Whether the last number is a track's. A 1 may also be a corner on the image's edge, and a 2 a keypoint's flag."""
    x, y, width, height, *_, last = values
    if last == 1:
        return len(values) == 6 and max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) < 0.501
    return last > 1 and last.is_integer() and not _has_flagged_keypoints(values)


def _has_flagged_keypoints(values: list[float]) -> bool:
    """Whether a box is followed by triples of x, y and a visibility of 0, 1 or 2."""
    flags = set(values[6::3])
    return bool(flags) and flags <= {0, 1, 2} and (2 in flags or (len(values) % 3 == 1 and _may_be_pose(values, 3)))


def _may_be_pose(values: list[float], step: int) -> bool:
    """Whether the points after a box lie on it, while its size, read as an outline's second corner, lies off it."""
    if len(values) == 8 and np.allclose(np.add(values[:2], values[4:6]), np.add(values[2:4], values[6:]), atol=1e-3):
        return False  # the corners of a turned rectangle
    centre, size = np.array(values[:2]), np.array(values[2:4])
    points = np.array([values[start : start + 2] for start in range(4, len(values) - step + 1, step)]).reshape(-1, 2)
    on_box = (np.abs(np.vstack([size, points[points.any(axis=1)]]) - centre) <= 0.55 * size).all(axis=1)
    return len(points) > 0 and not on_box[0] and bool(on_box[1:].all())


def read_names(path: Path) -> list[str]:
    """A list of class names, in which empty lines take no number."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def find_dataset(directory: Path, dataset: Dataset | None = None) -> Dataset:
    """Return the class names and settings of the label files in `directory`.

    They lie there or up to two directories above, as for `set/labels/train`, unless `dataset` gives
    the YAML file. A list of names within the data set must agree with it.
    """
    directory = directory.resolve()
    list_paths: list[Path] = []
    is_inside = True  # Above the data set's own directories, files may belong to something else.
    for parent in (directory, *directory.parents[:2]):
        dataset = dataset or dataset_in(parent, any_name=is_inside, keys=("kpt_shape",))
        is_root = dataset is not None and dataset.path is not None and dataset.path.parent.samefile(parent)
        if dataset and is_root and list_paths and not is_inside:
            dataset = dataset._replace(names={})
        elif is_inside or is_root or not list_paths:
            list_paths += [parent / name for name in NAME_LISTS if (parent / name).is_file()][:1]
        if is_root:
            break
        is_inside &= parent.name.lower() in LABEL_FOLDERS or names_a_split(parent.name)
    return _merge_names(dataset or Dataset({}, {}), list_paths)


def _merge_names(dataset: Dataset, list_paths: list[Path]) -> Dataset:
    entries_by_index = {index: (name, dataset.path) for index, name in dataset.names.items()}
    for path in list_paths:
        for index, name in enumerate(read_names(path)):
            other_name, other_path = entries_by_index.setdefault(index, (name, path))
            if name != other_name:
                raise InputError(
                    f"{path}: class {index} is {name!r}, but {other_name!r} in {other_path}; "
                    "correct or delete the stale file"
                )
    return dataset._replace(names={index: name for index, (name, _) in entries_by_index.items()})


def dataset_in(folder: Path, *, any_name: bool = True, keys: tuple[str, ...] = ("train", "val")) -> Dataset | None:
    """The data set of a folder's YAML file. Several of unusual names must agree on the classes and on `keys`."""
    if usual := next(filter(Path.is_file, (folder / name for name in _USUAL_YAMLS)), None):
        return read_dataset(usual)
    paths = [path for path in (entries(folder) if any_name else []) if path.suffix.lower() in YAML_SUFFIXES]
    described = (path for path in paths if path.is_file() and re.search(rb"\b(names|nc) *:", read_bytes(path)))
    datasets = list(filter(None, map(read_dataset, described)))
    claims = [(dataset.names, *map(dataset.settings.get, keys)) for dataset in datasets]
    if any(claim != claims[0] for claim in claims):
        listed = ", ".join(dataset.path.name for dataset in datasets if dataset.path)
        raise InputError(f"{folder}: holds several YOLO data sets ({listed}); name one of these files")
    return next(iter(datasets), None)


def read_dataset(path: Path) -> Dataset | None:
    """A YOLO data set's YAML file; None if it is the YAML file of something else."""
    import yaml

    try:
        settings = yaml.load(read_text(path), yaml.BaseLoader)  # every value as text: "no" is a name
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML ({error})") from error
    if not isinstance(settings, dict) or not ("names" in settings or {"nc", "train"} <= settings.keys()):
        return None
    names = settings.get("names", [])
    if isinstance(names, str):
        raise InputError(f"{path}: names must be a list of the classes, as in [cat, dog]")
    with parsing(path):
        numbered = names.items() if isinstance(names, dict) else enumerate(names)
        return Dataset({int(number): name.strip() for number, name in numbered}, settings, path)


def split_files(dataset: Dataset, split: Split) -> tuple[str, dict[Path, Path]]:
    """The name under which a data set lists a split, and that split's images with their label files, if any."""
    for name in SPLIT_NAMES[split]:
        with parsing(dataset.path):
            files = {image: _label_file(image) for image in _listed_images(dataset, dataset.settings.get(name) or [])}
        if labelled := {image: file for image, file in files.items() if file.is_file()}:
            return name, labelled
    return split, {}


def _listed_images(dataset: Dataset, listed: str | list[str]) -> Iterator[Path]:
    """A split is one or several folders, or text files that list images."""
    home = dataset.path.parent if dataset.path else Path()
    root = home / dataset.settings.get("path", "").replace("\\", "/")
    for entry in [listed] if isinstance(listed, str) else listed:
        path = _resolve(entry, root, home)
        if path is not None and path.is_dir():
            yield from images_in(path)
        elif path is not None:
            for line in filter(str.strip, read_text(path).splitlines()):
                if image := _resolve(line.strip(), path.parent, home):
                    yield image


def _resolve(entry: str, root: Path, home: Path) -> Path | None:
    """A listed path. Roboflow starts one with a `..` too many, and many still name another computer's folders."""
    written = Path(entry.replace("\\", "/"))
    parts = [part for part in written.parts if part not in ("..", written.anchor)]
    endings = [home.joinpath(*parts[start:]) for start in range(max(len(parts) - 1, 1))]
    candidates = [endings[0], root / written] if root == home else [root / written]
    return next((path for path in (*candidates, *endings) if path.exists()), None)


def _label_file(image: Path) -> Path:
    """The last folder `images` of the path becomes `labels`; failing that, the file lies beside its image."""
    beside = image.with_suffix(".txt")
    images = next((folder for folder in beside.absolute().parents if folder.name.lower() == "images"), None)
    mirrored = beside if images is None else images.with_name("labels") / beside.absolute().relative_to(images)
    return mirrored if mirrored.is_file() else beside
