"""From the names in a label file to image files on this computer."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import product
from pathlib import Path, PurePosixPath, PureWindowsPath

from bias_bayes.data.drawing import is_drawing
from bias_bayes.data.labels.records import Record, warn
from bias_bayes.data.labels.splits import names_a_split
from bias_bayes.data.naming import fold_case
from bias_bayes.data.picture import split_page
from bias_bayes.errors import InputError

_IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif", ".pgm", ".ppm", ".pbm", ".pnm"}
    | {".heic", ".heif", ".avif"}
)
# Documents, code, and the metadata that cameras and file managers leave beside images.
_IRRELEVANT_NAME = re.compile(
    r"(readme|licen[cs]e|copying|citation)\b.*|.*\.(md|rst|pdf|docx?|html?|py|ipynb|sh|log|cache|xmp|aae|ini|db|nc)",
    re.IGNORECASE,
)
LABEL_FOLDERS = ("labels", "annotations", "annots", "labeltxt")
MASK_FOLDER = re.compile(r".*masks?|segmentations?(object|class)?|ground.?truth|gt", re.IGNORECASE)
_IMAGE_FOLDERS = ("images", "Images", "JPEGImages", "PNGImages", "img", "imgs", "data")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # what Label Studio puts before an image's own name


def is_image(path: Path) -> bool:
    """Whether a path has an image's extension."""
    return path.suffix.lower() in _IMAGE_SUFFIXES


def entries(folder: Path) -> list[Path]:
    """What a folder holds, in order of name, without hidden files such as macOS's ._photo.jpg."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error


def list_files(directory: Path) -> list[Path]:
    """Return a directory's own files, then those of its subdirectories. A warning names any that isn't entered."""
    listed = entries(directory)
    files = [path for path in listed if not path.is_dir()]
    for path in filter(Path.is_dir, listed):
        if path.is_symlink():
            warn(f"{path}: passed over this linked directory; name it to read it")
            continue
        try:
            files += list_files(path)
        except InputError as error:
            warn(f"{error}, so it was passed over")
    return files


def images_in(folder: Path) -> list[Path]:
    """A folder's own images and then those of all its subfolders, without the drawings that the commands made."""
    return select_images(list_files(folder))


def select_images(files: list[Path]) -> list[Path]:
    """Return the files that are images, without the drawings that the commands made."""
    return [path for path in files if is_image(path) and not is_drawing(path)]


def may_hold_data(path: Path) -> bool:
    """Whether a file that is no image may hold labels or pixels, unlike a document."""
    return not (is_image(path) or _IRRELEVANT_NAME.fullmatch(path.name))


def holds_labels_by_name(name: str) -> bool:
    """Whether a folder's name is one that tools give to label files or masks."""
    return name.lower() in LABEL_FOLDERS or bool(MASK_FOLDER.fullmatch(name))


class Locator:
    """Finds images in `image_dir` if given; otherwise relative to the label file, or where tools usually put them.

    Args:
        folder: The label file's folder.
        image_dir: The images' folder, if the user named one.
        is_table: Whether the names are exact paths, as a person's table has them.
        stem: The label file's name without its extension, whose split may be the name of the images' folder.
        beside: Whether the images may lie in `folder` itself.
    """

    def __init__(
        self, folder: Path, image_dir: Path | None, *, is_table: bool, stem: str = "", beside: bool = True
    ) -> None:
        self.is_table = is_table
        self._home = image_dir or folder
        self._follow_hints = image_dir is None
        # A table's paths are exact. A tool's are often bare names, or paths on someone else's computer.
        self._exact = is_table and image_dir is None
        self._folders = [self._home] if image_dir or beside else []
        if not (image_dir or is_table):
            self._folders += _usual_folders(folder.resolve(), stem)
        self._listings: dict[Path, dict[str, list[Path]]] = {}
        self._claims: dict[Path, str] = {}
        self._label_directory = folder

    def find(self, record: Record) -> Path | None:
        """The file of a record's image, if there is one. A page's path ends in `#INDEX`."""
        found = self._find_file(record)
        name, page = split_page(record.image)
        if found is None and page is not None and (file := self._find_file(replace(record, image=name, hint=None))):
            return file.with_name(f"{file.name}#{page}")
        return found

    def _find_file(self, record: Record) -> Path | None:
        for literal in (record.hint if self._follow_hints else None, record.image):
            if literal and "\\" in literal and (self._home / literal).is_file():  # outside Windows, a name may hold one
                return self._home / literal
        written = PurePosixPath(record.image.replace("\\", "/"))
        hint = Path(record.hint.replace("\\", "/") if record.hint and self._follow_hints else "")
        # A relative hint moves with its data set. An absolute one may name a stale original, so it comes last.
        if not hint.is_absolute() and (self._home / hint).is_file():
            return self._home / hint
        for folder in self._folders:
            if found := self._lookup(folder / written, record):
                return self._claim(found, record.hint, record) if record.hint else found
        if self._exact and not (written.is_absolute() or PureWindowsPath(record.image).drive):
            return None
        for name, folder in product(dict.fromkeys([written.name, _UPLOAD_PREFIX.sub("", written.name)]), self._folders):
            if found := self._lookup(folder / name, record):
                return self._claim(found, record.hint or record.image, record)
        if not (self._follow_hints or self.is_table) and written.name == record.image:
            # A bare name may be of an image that `detect` copied beside its labels, or found in a subdirectory.
            path = self._lookup(self._label_directory / written, record) or self._lookup_below(record)
            return path and self._claim(path, record.hint or record.image, record)
        return hint if hint.is_absolute() and hint.is_file() else None

    def _claim(self, file: Path, written_path: str, record: Record) -> Path:
        """Return `file`, unless a record with another path has been matched to it."""
        rival = self._claims.setdefault(file, written_path)
        if rival != written_path:
            raise InputError(f"{record.where}: {written_path} and {rival} would both be the image {file}")
        return file

    @cached_property
    def _images_below(self) -> dict[str, list[Path]]:
        return _index_by_name(images_in(self._home))

    def _lookup_below(self, record: Record) -> Path | None:
        return _select_match(self._images_below.get(fold_case(record.image), []), record)

    def require(self, record: Record) -> Path:
        """The file of a record's image, which must exist."""
        if found := self.find(record):
            return found
        raise InputError(
            f"{record.where}: the image {record.image} isn't in {self._home}; name its folder with --image-dir"
        )

    def expected(self, record: Record) -> Path:
        """Where the image is, or else where it should have been."""
        return self.find(record) or self._home / record.image

    def _lookup(self, path: Path, record: Record) -> Path | None:
        """The file at `path`, or the one image there that has its name in another case, or has it as its stem."""
        if path.is_file():
            return path
        if path.parent not in self._listings:
            listed = entries(path.parent) if path.parent.is_dir() else []
            self._listings[path.parent] = _index_by_name(filter(is_image, listed))
        return _select_match(self._listings[path.parent].get(fold_case(path.name), []), record)


def _index_by_name(images: Iterable[Path]) -> dict[str, list[Path]]:
    """Windows and macOS ignore case, and macOS stores accents decomposed."""
    index: dict[str, list[Path]] = {}
    for image in images:
        for name in (image.name, image.stem):
            index.setdefault(fold_case(name), []).append(image)
    return index


def _select_match(matches: list[Path], record: Record) -> Path | None:
    if len(matches) > 1:
        raise InputError(f"{record.where}: {record.image} could be {matches[0]} or {matches[1]}")
    return matches[0] if matches else None


def _usual_folders(folder: Path, stem: str) -> list[Path]:
    """Where tools put the images of the labels in `folder`, the most particular places first.

    For example `images/train` for `labels/train`, `train2017` for `annotations/instances_train2017.json`,
    `train_images` for `train_masks`, and `JPEGImages` for `Annotations`.
    """
    parent = folder.parent
    homes = [home / name for home in (folder, parent) for name in _IMAGE_FOLDERS]
    splits = [word for word in re.findall(r"[^\W_]+", stem) if names_a_split(word) or word == "default"]
    places = [home / split for split in splits for home in (folder, *homes, parent)]
    if holds_labels_by_name(parent.name):
        places += [parent.parent / name / folder.name for name in _IMAGE_FOLDERS]
    if folder.name.lower() == "labels":
        places.append(parent / "images")
    if named := re.fullmatch(r"(.+)([-_ ])masks?", folder.name):
        places += [parent / f"{named[1]}{named[2]}images", parent / named[1]]
    return [place for place in dict.fromkeys([*places, *homes, parent]) if place != folder and place.is_dir()]
