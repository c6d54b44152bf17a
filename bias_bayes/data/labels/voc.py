"""Pascal VOC: one XML file an image."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

from bias_bayes.data.labels.records import Mark, Record, declared_size, is_ignored, parsing
from bias_bayes.data.labels.shapes import centred_box, points_box, rotated_box
from bias_bayes.data.orientation import Box


def read(root: Element, path: Path) -> list[Record] | None:
    """The record of the file's image."""
    if root.tag != "annotation":
        return None
    name = root.findtext("filename", "").strip() or path.stem
    size = declared_size(root.findtext("size/width"), root.findtext("size/height"))
    record = Record(name, str(path), size=size, hint=root.findtext("path", "").strip())
    for number, node in enumerate(root.findall("object"), start=1):
        where = f"{path}, object {number}"
        fields = _children(node, "*")
        attributes = {entry.findtext("name", ""): entry.findtext("value", "") for entry in node.findall("attributes/*")}
        with parsing(where):
            box = _box(node)
            if degrees := float(attributes.get("rotation") or fields.get("rotation") or 0):  # as CVAT writes it
                box = rotated_box(box, math.radians(degrees))
        record.marks.append(
            Mark(box, fields.get("name", ""), where, is_ignored(fields, where) or is_ignored(attributes, where))
        )
    return [record]


def _children(node: Element, pattern: str) -> dict[str, str]:
    return {child.tag: (child.text or "").strip() for child in node.findall(pattern)}


def _box(node: Element) -> Box:
    if turned := _children(node, "robndbox/*"):  # roLabelImg's centre, size and angle in radians
        return rotated_box(centred_box(*(turned[name] for name in ("cx", "cy", "w", "h"))), float(turned["angle"]))
    corners = _children(node, "bndbox/*")
    x0, y0, x1, y1 = points_box([corners["xmin"], corners["xmax"]], [corners["ymin"], corners["ymax"]])
    # VOC counts from 1 and includes both ends. A box drawn flat stays as written, to be refused if it's chosen.
    return (x0 - 1, y0 - 1, x1, y1) if x0 < x1 and y0 < y1 else (x0, y0, x1, y1)
