"""Which label files a path stands for."""

import re
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bias_bayes.data.labels import masks, table, yolo
from bias_bayes.data.labels.formats import FORMATS, SUFFIXES, TABLE, YOLO, Format, read_file
from bias_bayes.data.labels.locating import (
    LABEL_FOLDERS,
    MASK_FOLDER,
    Locator,
    entries,
    is_image,
    list_files,
    may_hold_data,
    select_images,
)
from bias_bayes.data.labels.records import Record, UnknownFormatError, read_text, summarize_names, warn
from bias_bayes.data.labels.splits import SPLIT_NAMES, Split, in_split, names_a_split
from bias_bayes.data.picture import Picture
from bias_bayes.data.video import is_video
from bias_bayes.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_COMPANIONS = (*yolo.NAME_LISTS, *table.CLASS_LISTS, "notes.json", "_classes.csv")  # tools export them beside labels
_KNOWN = f"masks, or one of these: {', '.join(kind.name for kind in (YOLO, *FORMATS))}"
_DEPTH = 3  # how many folders down labels are looked for, as in VOCdevkit/VOC2007/Annotations


class Source(NamedTuple):
    """One set of labels, and the way to its images."""

    records: list[Record]
    locator: Locator


def is_label_file(path: Path) -> bool:
    """Whether a path has the extension of a label file or of a YOLO data set."""
    return path.suffix.lower() in (*SUFFIXES, *yolo.YAML_SUFFIXES)


def read_source(path: Path, image_dir: Path | None, split: Split = "train", *, boxes: bool = True) -> Source:
    """The records of a label file, of a folder that holds labels, or of images that have none.

    With `boxes=False`, only a table's image column is looked at.
    """
    if path.is_dir():
        return _search(path, image_dir, split, _DEPTH) or _read_unlabelled_directory(path)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if is_image(path):
        return _unlabelled(path.parent, [path])
    if not is_label_file(path):
        raise InputError(f"{path}: not a kind of label file that is recognized; give {_KNOWN}")
    if path.suffix.lower() in yolo.YAML_SUFFIXES:
        return _read_yaml(path, image_dir, split)
    reader = _Reader(path.parent, image_dir)
    kind, records = reader.read(path, boxes=boxes)
    return reader.source(kind, {path: records})


def read_data_frame(data_frame: "pd.DataFrame", image_dir: Path | None) -> Source:
    """The records of a table in memory, whose paths start from the working directory."""
    text = data_frame.convert_dtypes().to_csv(index=any(data_frame.index.names))
    path = Path("DataFrame")
    return _Reader(Path(), image_dir).source(TABLE, {path: table.read(text, path)})


def photographs_in(folder: Path) -> list[Path]:
    """The images in a folder and all its subfolders. A warning names the masks and other data left out."""
    files = list_files(folder)
    if videos := list(filter(is_video, files)):
        warn(f"{folder}: passed over the videos {_some(videos, folder)}; name them to search them")
    others = [path for path in files if may_hold_data(path) and not (is_video(path) or is_label_file(path))]
    if others:
        warn(f"{folder}: passed over {_some(others, folder)}, not in a supported image format")
    return _without_masks(select_images(files), folder)


def _read_unlabelled_directory(directory: Path) -> Source:
    """Images without boxes, unless some file may hold their labels in an unsupported format."""
    files = list_files(directory)
    if unknown := list(filter(_may_be_labels, files)):
        raise InputError(f"{directory}: the label files ({_some(unknown, directory)}) aren't recognized; give {_KNOWN}")
    return _unlabelled(directory, _without_masks(select_images(files), directory))


def _may_be_labels(path: Path) -> bool:
    """Whether a file is other than an image, a video, a document, or text without a box's four numbers."""
    if not (path.is_file() and may_hold_data(path)) or is_video(path):
        return False
    if path.suffix.lower() != ".txt":
        return True
    with path.open("rb") as file:
        return len(re.findall(rb"\d+", file.read(10_000))) >= 4


def _without_masks(images: list[Path], folder: Path) -> list[Path]:
    pairs = {mask: photo for home in {image.parent for image in images} for mask, photo in masks.masks_in(home).items()}
    photographs = [image for image in images if image not in pairs]
    if pairs and photographs:
        warn(f"{folder}: passed over {_some(sorted(pairs), folder)}, taken for masks of other images")
    return photographs or images


class _Reader:
    """Reads the label files of one folder."""

    def __init__(self, folder: Path, image_dir: Path | None, dataset: yolo.Dataset | None = None) -> None:
        self._folder, self._image_dir, self._dataset = folder, image_dir, dataset
        self._locator = Locator(folder, image_dir, is_table=False)

    @cached_property
    def _yolo_dataset(self) -> yolo.Dataset:
        return yolo.find_dataset(self._folder, self._dataset)

    def is_yolo(self, path: Path) -> bool:
        """Whether a file starts like YOLO's, or is a text file named after an image, as an empty one is."""
        return path.suffix.lower() == ".txt" and (yolo.starts_as_yolo(path) or self._namesake(path) is not None)

    def read(self, path: Path, *, boxes: bool = True) -> tuple[Format, list[Record]]:
        if self.is_yolo(path):
            return YOLO, yolo.read(read_text(path), path, self._yolo_dataset)
        if not boxes and path.suffix.lower() in TABLE.suffixes:
            return TABLE, table.read(read_text(path), path, boxes=False)
        return read_file(path)

    def source(self, kind: Format, files: dict[Path, list[Record]]) -> Source:
        records = [record for found in files.values() for record in found]
        if _is_per_image(kind, files):
            if stale := [path for path, (record,) in files.items() if self._mend_name(path, record)]:
                warn(
                    f"{self._folder}: the image named inside {_some(stale)} isn't the one that the file is named "
                    "after; the file's own name was followed"
                )
            return Source(records, self._locator)
        # A person's table gives exact paths. A tool's, which knows the images' sizes, gives bare names.
        is_table = kind is TABLE and not any(record.size or record.in_shares for record in records)
        return Source(records, Locator(self._folder, self._image_dir, is_table=is_table, stem=next(iter(files)).stem))

    def _namesake(self, path: Path) -> Path | None:
        return self._locator.find(Record(path.stem, str(path)))

    def _mend_name(self, path: Path, record: Record) -> bool:
        """Renaming an image and its label file leaves the old name inside. Returns whether another image has it."""
        named = self._locator.find(record)
        if named and Path(record.image.replace("\\", "/")).stem.casefold() == path.stem.casefold():
            return False
        namesake = self._namesake(path)
        if namesake is None or (named and (named.samefile(namesake) or _only_fits(record, named, namesake))):
            return False
        record.image, record.hint = namesake.name, None
        return named is not None


def _only_fits(record: Record, image: Path, rival: Path) -> bool:
    return Picture.open(image).size == record.size != Picture.open(rival).size


def _is_per_image(kind: Format, files: dict[Path, list[Record]]) -> bool:
    return kind.file_per_image and all(len(records) == 1 for records in files.values())


def _search(
    folder: Path, image_dir: Path | None, split: Split, depth: int, dataset: yolo.Dataset | None = None
) -> Source | None:
    """The labels that a folder stands for: a YOLO data set's, its own files, or those of one subfolder."""
    dataset = dataset or (yolo.dataset_in(folder) if depth else None)
    if dataset and dataset.path and dataset.path.parent == folder and image_dir is None:
        name, files = yolo.split_files(dataset, split)
        if files:
            warn(f"{dataset.path}: read the split '{name}'; name another split's folder to read that")
            records = []
            find_dataset = cache(lambda directory: yolo.find_dataset(directory, dataset))
            for image, file in files.items():
                (record,) = yolo.read(read_text(file), file, find_dataset(file.parent))
                record.image = (
                    image.relative_to(folder) if image.is_relative_to(folder) else image.absolute()
                ).as_posix()
                records.append(record)
            return Source(records, Locator(folder, None, is_table=True))
    source, unknown = _read_files(folder, _Reader(folder, image_dir, dataset), split)
    source = source or _search_subfolders(folder, image_dir, split, depth, dataset)
    if unknown and not source:
        raise InputError(f"{folder}: the label files ({_some(unknown)}) aren't recognized; give {_KNOWN}")
    if unknown:
        warn(f"{folder}: passed over {_some(unknown)}, not recognized as labels")
    return source


def _read_yaml(path: Path, image_dir: Path | None, split: Split) -> Source:
    dataset = yolo.read_dataset(path)
    if dataset is None:
        raise InputError(f"{path}: YAML, but not a YOLO data set's, which lists its class names under 'names'")
    if source := _search(path.parent, image_dir, split, _DEPTH, dataset):
        return source
    raise InputError(f"{path}: no labelled images are where its '{split}' says, or in a folder 'labels' beside it")


def _read_files(folder: Path, reader: _Reader, split: Split) -> tuple[Source | None, list[Path]]:
    """The set of labels in a folder's own files, and the files that may be labels in an unknown format."""
    listed = entries(folder)
    unknown = []
    sets: dict[Format, dict[Path, list[Record]]] = {}
    for path in listed:
        if _is_candidate(path) and (path.suffix.lower() != ".txt" or reader.is_yolo(path)):  # not notes or licences
            try:
                kind, records = reader.read(path)
            except UnknownFormatError:
                unknown.append(path)
            else:
                sets.setdefault(kind, {})[path] = records
        elif path.name not in _COMPANIONS and path.suffix.lower() not in yolo.YAML_SUFFIXES and _may_be_labels(path):
            unknown.append(path)
    if not sets:
        return None, unknown
    (kind, files), *others = sets.items()
    if not others and len(files) > 1 and not _is_per_image(kind, files):
        chosen = in_split(list(files), split)
        chosen = [path for path in chosen if path.name.startswith("instances")] or chosen  # not COCO's keypoints
        if len(chosen) == 1:
            warn(f"{folder}: read the split in {chosen[0].name}; name another file to read that")
            files = {chosen[0]: files[chosen[0]]}
    if others or (len(files) > 1 and not _is_per_image(kind, files)):
        found = "; ".join(f"{kind.name}: {_some(list(files))}" for kind, files in sets.items())
        raise InputError(f"{folder}: holds several sets of labels ({found}); name one file, or keep one set a folder")
    return reader.source(kind, files), unknown


def _search_subfolders(
    folder: Path, image_dir: Path | None, split: Split, depth: int, dataset: yolo.Dataset | None
) -> Source | None:
    subfolders = [path for path in entries(folder) if path.is_dir() and entries(path)] if depth else []
    named = [path for path in subfolders if path.name.lower() in LABEL_FOLDERS]
    # Masks of objects come before masks of classes, in which neighbours merge.
    for path in named + sorted(filter(_is_mask_folder, subfolders), key=lambda path: "class" in path.name.lower()):
        if source := _search(path, image_dir, split, depth - 1, dataset):
            return _image_set(folder, source, split)
        if path in named or any(sibling.name.lower() == "images" for sibling in subfolders):
            raise InputError(
                f"{path}: no label files are recognized among {_some(entries(path))}; a mask needs its image's name"
            )
    if pairs := masks.masks_in(folder, image_dir):
        return Source(masks.read(pairs), masks.locator_for(folder, image_dir))
    holders = [path for path in subfolders if _may_hold_labels(path, image_dir, depth - 1)]
    if not holders:
        return None
    if len(chosen := in_split(holders, split)) == 1:
        warn(f"{folder}: read the split in {chosen[0].name}; name another folder to read that")
    elif len(subfolders) == 1 and not names_a_split(holders[0].name) and not any(map(is_image, entries(folder))):
        chosen = holders  # an archive's outer folder
    else:
        raise InputError(f"{folder}: has no label files of its own; name one of its subfolders ({_some(holders)})")
    return _search(chosen[0], image_dir, split, depth - 1, dataset)


def _image_set(folder: Path, source: Source, split: Split) -> Source:
    """Only the images of a split, where a folder lists it as Pascal VOC does."""
    for path in (folder / "ImageSets" / "Main" / f"{name}.txt" for name in SPLIT_NAMES[split]):
        stems = {line.strip() for line in read_text(path).splitlines()} if path.is_file() else set()
        if records := [record for record in source.records if Path(record.where).stem in stems]:
            warn(f"{folder}: read the split in {path.relative_to(folder)}; name the labels' own folder to read all")
            return source._replace(records=records)
    return source


def _unlabelled(folder: Path, images: list[Path]) -> Source:
    if not images:
        raise InputError(f"{folder}: holds no images, and no label files that are recognized; give {_KNOWN}")
    records = [Record(image.relative_to(folder).as_posix(), str(folder)) for image in images]
    return Source(records, Locator(folder, None, is_table=True))


def _is_mask_folder(path: Path) -> bool:
    return bool(MASK_FOLDER.fullmatch(path.name))


def _is_candidate(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and path.name not in _COMPANIONS and path.is_file()


def _may_hold_labels(folder: Path, image_dir: Path | None, depth: int) -> bool:
    listed = entries(folder)
    return (
        any(_is_candidate(path) and (path.suffix.lower() != ".txt" or yolo.starts_as_yolo(path)) for path in listed)
        or bool(masks.masks_in(folder, image_dir))
        or (depth > 0 and any(path.is_dir() and _may_hold_labels(path, image_dir, depth - 1) for path in listed))
    )


def _some(paths: list[Path], within: Path | None = None) -> str:
    return summarize_names(path.name if within is None else path.relative_to(within).as_posix() for path in paths)
