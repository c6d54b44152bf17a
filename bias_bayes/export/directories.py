"""Pascal VOC and YOLO: directories with one label file an image."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from bias_bayes.data.examples import Examples
from bias_bayes.data.labels.yolo import find_dataset
from bias_bayes.data.naming import UniqueNames, fold_case, get_first_frame_stem, match_labels, relative_path
from bias_bayes.data.overwrite import OverwritePolicy
from bias_bayes.data.picture import Picture
from bias_bayes.errors import InputError
from bias_bayes.export.common import (
    Labelled,
    classes_of,
    create_policy,
    get_image_path,
    labelled,
    plain_number,
    save_image,
)

CLASSES = "classes.txt"
_UNWRITABLE = re.compile(r"[\x00-\x1f\x85\u2028\u2029\ud800-\udfff\ufffe\uffff]")  # in XML, or in one line of text


def write_voc(examples: Examples, directory: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write examples as one Pascal VOC file a picture, which `read_examples` reads back from any working folder.

    Args:
        examples: The images and their boxes. Pictures that have no file are saved among the labels, as PNGs.
        directory: Where the files go. Its other files stay.
        overwrite: Replace existing files of the same names, except the images and the examples' source.
    """
    policy = create_policy(examples, overwrite)
    VocWriter(Path(directory), classes_of(examples), policy, examples.pictures).write(labelled(examples))


class _DirectoryWriter:
    """Writes one label file an image. The constructor checks that it may.

    Args:
        directory: Where the files go.
        classes: Every label, also those without a box.
        policy: Says what may be replaced.
        pictures: The images to come, apart from frames.
    """

    suffix: str
    saves_pixels = True

    def __init__(
        self, directory: Path, classes: Sequence[str], policy: OverwritePolicy, pictures: Iterable[Picture]
    ) -> None:
        policy.check_directory(directory)
        for label in filter(_UNWRITABLE.search, classes):
            raise InputError(f"{directory}: this format can't hold the label {label!r}; use COCO or CSV")
        self._directory = directory
        self._classes = list(classes)
        self._policy = policy
        self._extra_files: dict[str, bytes] = {}
        names = {file: picture.name for picture in pictures if (file := get_image_path(picture))}
        # Readers take classes.txt and labels.txt for lists of class names, and skip hidden files.
        stem_counts = Counter(["classes", "labels", *(fold_case(file.stem) for file in names)])
        self._unique_names = UniqueNames(stem_counts)
        self._stems: dict[Path, str] = {}
        for file, name in names.items():
            is_unique = stem_counts[fold_case(file.stem)] == 1
            is_usable = is_unique and not re.search(rf"^[.\s]|\\|{_UNWRITABLE.pattern}", file.stem)
            stem = file.stem if is_usable else self._unique_names.safe(name.removesuffix(file.suffix))
            self._stems[file] = stem
            policy.check_file(directory / f"{stem}{self.suffix}")
            policy.check_replaceable(directory / f"{get_first_frame_stem(file)}{self.suffix}")

    def write(self, images: Sequence[Labelled]) -> None:
        """Write the label files, and beside them each image that they can't otherwise refer to."""
        with self._policy.stage_files(self._directory) as staging:
            for image in images:
                stem = self._stems[image.path] if image.path else self._unique_names.safe(Path(image.name).name)
                image_path = relative_path(image.path, self._directory) if image.path else None
                if not image_path or not self._can_refer_to(image_path, stem):
                    image_path = stem + (image.path.suffix if image.path else ".png")
                    save_image(image, staging / image_path)
                (staging / f"{stem}{self.suffix}").write_bytes(self._format_labels(image, image_path))
            for name, content in self._extra_files.items():
                (staging / name).write_bytes(content)

    def _can_refer_to(self, image_path: str, stem: str) -> bool:
        raise NotImplementedError

    def _format_labels(self, image: Labelled, image_path: str) -> bytes:
        raise NotImplementedError


class VocWriter(_DirectoryWriter):
    """Pascal VOC. Detections are cut to the image and rounded to whole pixels, which is all that many tools read."""

    suffix = ".xml"

    def _can_refer_to(self, image_path: str, stem: str) -> bool:
        return not _UNWRITABLE.search(image_path) and image_path == image_path.strip()

    def _format_labels(self, image: Labelled, image_path: str) -> bytes:
        root = _element("annotation", filename=Path(image_path).name, path=image_path)
        root.append(_element("size", width=image.size[0], height=image.size[1], depth=3))
        for box, label, score, ignored in image.entries(self._classes):
            corners = box if score is None else np.clip(box, 0, np.tile(image.size, 2)).round().tolist()
            x0, y0, x1, y1 = map(plain_number, corners)
            if score is None and min(x1 - x0, y1 - y0) <= 1:
                raise InputError(f"{image.name}: Pascal VOC can't hold a box of one pixel or less across; use COCO")
            node = _element("object", name=label, difficult=int(ignored), **({} if score is None else {"score": score}))
            node.append(_element("bndbox", xmin=plain_number(x0 + 1), ymin=plain_number(y0 + 1), xmax=x1, ymax=y1))
            root.append(node)
        ElementTree.indent(root)
        return ElementTree.tostring(root, encoding="utf-8")


class YoloWriter(_DirectoryWriter):
    """YOLO, with `classes.txt`. Boxes are cut to the image. `with_confidence` adds a sixth column."""

    suffix = ".txt"

    def __init__(
        self,
        directory: Path,
        classes: Sequence[str],
        policy: OverwritePolicy,
        pictures: Iterable[Picture],
        *,
        with_confidence: bool = False,
    ) -> None:
        super().__init__(directory, classes, policy, pictures)
        self._with_confidence = with_confidence
        # Label files that are already in the directory keep the meaning of their class indices.
        existing = find_dataset(directory).names if any(directory.glob("*.txt")) else {}
        names = [existing.get(index, str(index)) for index in range(max(existing, default=-1) + 1)]
        matches = match_labels(classes, names)
        added_names = [label for label in classes if label not in matches]
        names += added_names
        self._class_indices = {label: names.index(matches.get(label, label)) for label in classes}
        if added_names or not (directory / CLASSES).exists():
            policy.check_file(directory / CLASSES)
            self._extra_files[CLASSES] = "".join(f"{name}\n" for name in names).encode()

    def _can_refer_to(self, image_path: str, stem: str) -> bool:
        return Path(image_path).stem == stem

    def _format_labels(self, image: Labelled, image_path: str) -> bytes:
        lines = []
        for box, label, probability in zip(image.boxes, image.labels, image.confidences, strict=True):
            start, stop = np.clip(np.reshape(box, (2, 2)) / image.size, 0, 1)
            values = [*(start + stop) / 2, *(stop - start)]
            if self._with_confidence and probability is not None:
                values.append(probability)
            numbers = " ".join(f"{value:.7f}" for value in values)
            lines.append(f"{self._class_indices[label]} {numbers}\n")
        return "".join(lines).encode()


def _element(tag: str, **children: object) -> ElementTree.Element:
    node = ElementTree.Element(tag)
    for name, value in children.items():
        ElementTree.SubElement(node, name).text = str(value)
    return node
