"""Apple's CreateML: a JSON list of images, whose boxes are given by centre and size."""

from pathlib import Path
from typing import Any

from bias_bayes.data.labels.records import Mark, Node, Record, is_ignored, parsing
from bias_bayes.data.labels.shapes import centred_box

_IMAGE_KEYS = ("image", "imagefilename", "imageFilename", "imageURL")


def read(root: Any, path: Path) -> list[Record] | None:
    """One record for each listed image."""
    if not (isinstance(root, list) and root and all(map(_is_entry, root))):
        return None
    records = []
    for entry in root:
        record = Record(next(entry[key] for key in _IMAGE_KEYS if key in entry).strip(), str(path))
        for number, node in enumerate(entry.get("annotations") or entry.get("annotation") or [], start=1):
            where = f"{path}, {record.image}, box {number}"
            with parsing(where):
                box = centred_box(*(node["coordinates"][key] for key in ("x", "y", "width", "height")))
                record.marks.append(Mark(box, str(node.get("label") or "").strip(), where, is_ignored(node, where)))
        records.append(record)
    return records


def _is_entry(entry: Node) -> bool:
    return isinstance(entry, dict) and all(entry.keys() & keys for keys in (_IMAGE_KEYS, ("annotations", "annotation")))
