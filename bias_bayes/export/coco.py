"""COCO files, and COCO's lists of results."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import count, takewhile, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from bias_bayes.data.atomic import atomic_write, folder_of, is_stream
from bias_bayes.data.examples import Examples
from bias_bayes.data.labels.records import read_bytes
from bias_bayes.data.naming import UniqueNames, match_labels, relative_path
from bias_bayes.data.overwrite import OverwritePolicy
from bias_bayes.export.common import Labelled, classes_of, create_policy, labelled, plain_number, save_image


def write_coco(examples: Examples, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write examples as one COCO file, which `read_examples` reads back from any working folder.

    Args:
        examples: The images and their boxes. Pictures that have no file are saved as PNGs in `NAME-images`.
        path: The file, `NAME.json`.
        overwrite: Replace existing files of those names, except the images and the examples' source.
    """
    policy = create_policy(examples, overwrite)
    CocoWriter(Path(path), classes_of(examples), policy).write(labelled(examples))


class CocoIds(NamedTuple):
    """The ids that a COCO file gives to its images, by file name, and to its categories, by name."""

    images: Mapping[str, Any] = {}
    categories: Mapping[str, Any] = {}

    @classmethod
    def load(cls, path: Path) -> "CocoIds":
        """The ids in a file; none unless it is COCO."""
        if path.suffix.lower() == ".json":
            with suppress(ValueError, KeyError, TypeError, AttributeError):
                root = json.loads(read_bytes(path))
                images = {image["file_name"].strip(): image["id"] for image in root["images"]}
                return cls(images, {str(node["name"]).strip(): node["id"] for node in root.get("categories") or []})
        return cls()


class CocoWriter:
    """Writes a COCO file, or with `results` COCO's bare list of detections. Making it checks that it may.

    Args:
        path: A file or a stream.
        classes: Every label, also those without a box.
        policy: Says what may be replaced.
        ids: Those to keep, so that results can be scored against the file that they came from.
        results: Whether to write the list.
    """

    def __init__(
        self,
        path: Path,
        classes: Sequence[str],
        policy: OverwritePolicy,
        *,
        ids: CocoIds | None = None,
        results: bool = False,
    ) -> None:
        self._path = path
        self._classes = classes
        self._policy = policy
        self._results = results
        self._ids = ids or CocoIds()
        self.saves_pixels = not (results or is_stream(path))
        policy.check_file(path)

    def write(self, images: Sequence[Labelled]) -> None:
        """Write the file, together with the images that have none yet."""
        home = folder_of(self._path) or Path()
        unsaved = self._names_for_unsaved(images) if self.saves_pixels else {}
        places = [
            relative_path(image.path, home) if image.path else unsaved.get(index, image.name)
            for index, image in enumerate(images)
        ]
        content = json.dumps(self._content(images, places), indent=1) + "\n"
        if not unsaved:
            with atomic_write(self._path, overwrite=self._policy.overwrite) as path:
                path.write_text(content, encoding="ascii")
            return
        with self._policy.stage_files(home) as folder:
            (folder / self._path.name).write_text(content, encoding="ascii")
            for index, name in unsaved.items():
                save_image(images[index], folder / name)

    def _names_for_unsaved(self, images: Sequence[Labelled]) -> dict[int, str]:
        """Return paths from the COCO file's directory, which avoid the images that it lists."""
        directory = f"{self._path.stem}-images"
        names = UniqueNames(image.path.stem for image in images if image.path)
        return {
            index: f"{directory}/{names.safe(Path(image.name).name)}.png"
            for index, image in enumerate(images)
            if not image.path
        }

    def _content(self, images: Sequence[Labelled], places: list[str]) -> Any:
        matches = match_labels(self._classes, self._ids.categories)
        names = (matches.get(label, label) for label in self._classes)
        categories = dict(zip(self._classes, _numbered(names, self._ids.categories), strict=True))
        image_ids = _numbered((image.name for image in images), self._ids.images)
        # Tools join a file name to the images' folder, so the part of the paths that all share is left off.
        steps = zip(*(place.split("/")[:-1] for place in places), strict=False)
        shared = len(list(takewhile(lambda names: len(set(names)) == 1, steps)))
        nodes, annotations = [], list[dict[str, Any]]()
        for image, number, place in zip(images, image_ids, places, strict=True):
            name = image.name if image.name in self._ids.images else "/".join(place.split("/")[shared:])
            width, height = image.size
            nodes.append({"id": number, "file_name": name, "width": width, "height": height, "path": place})
            entries = zip_longest(image.entries(self._classes), image.confidences)
            for ((x0, y0, x1, y1), label, score, ignored), probability in entries:
                box = [plain_number(value) for value in (x0, y0, x1 - x0, y1 - y0)]
                node = {"image_id": number, "category_id": categories[label], "bbox": box}
                node |= {} if score is None else {"score": score}
                node |= {} if probability is None else {"probability": probability}
                if self._results:
                    node |= {"category_name": label, "file_name": place}
                else:  # COCO's own tools take the id 0 for "no annotation"
                    area = plain_number(box[2] * box[3])
                    node |= {"id": len(annotations) + 1, "area": area, "iscrowd": int(ignored), "segmentation": []}
                annotations.append(node)
        if self._results:
            return annotations
        named = [{"id": number, "name": label, "supercategory": "none"} for label, number in categories.items()]
        # pycocotools needs the key "info" to score results against the file.
        return {"info": {}, "images": nodes, "annotations": annotations, "categories": named}


def _numbered(names: Iterable[str], known: Mapping[str, Any]) -> list[Any]:
    """Each name's known id, or else the next number from 1 that is free."""
    taken = set(map(str, known.values()))
    free = (number for number in count(1) if str(number) not in taken)
    return [known[name] if name in known else next(free) for name in names]
