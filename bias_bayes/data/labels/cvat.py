"""CVAT for images: one XML file."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

from bias_bayes.data.labels.records import Mark, Record, declared_size, is_ignored, parse_flag, parsing
from bias_bayes.data.labels.shapes import corner_box, ellipse_box, points_box, rotated_box
from bias_bayes.data.orientation import Box
from bias_bayes.errors import InputError


def read(root: Element, path: Path) -> list[Record] | None:
    """One record for each listed image."""
    if root.tag != "annotations":
        return None
    if root.find("track") is not None:
        raise InputError(f"{path}: holds CVAT video tracks; export it as 'CVAT for images'")
    return [_record(image, path) for image in root.findall("image")] or None


def _record(image: Element, path: Path) -> Record:
    record = Record(image.attrib["name"], str(path), size=declared_size(image.get("width"), image.get("height")))
    for number, shape in enumerate(image, start=1):
        where = f"{path}, {record.image}, shape {number}"
        if shape.tag != "tag" and _visible_parts(shape, where):  # a tag labels the whole image
            attributes = {node.get("name", ""): node.text for node in shape.findall("attribute")}
            with parsing(where):
                record.marks.append(
                    Mark(_box(shape, where), shape.get("label", "").strip(), where, is_ignored(attributes, where))
                )
    return record


def _visible_parts(shape: Element, where: str) -> list[Element]:
    """A skeleton's points, or any other shape itself. One marked as outside keeps coordinates that mean nothing."""
    parts = shape.findall("points") if shape.tag == "skeleton" else [shape]
    if parse_flag("outside", shape.get("outside"), where):
        return []
    return [part for part in parts if not parse_flag("outside", part.get("outside"), where)]


def _box(shape: Element, where: str) -> Box:
    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    angle = math.radians(float(shape.get("rotation", 0)))
    if shape.tag == "box":
        x0, y0, x1, y1 = numbers("xtl", "ytl", "xbr", "ybr")
        return rotated_box((x0, y0, x1, y1), angle)
    if shape.tag == "ellipse":
        cx, cy, rx, ry = numbers("cx", "cy", "rx", "ry")
        return ellipse_box(cx, cy, rx, ry, angle)
    if shape.tag == "mask":
        return corner_box(*numbers("left", "top", "width", "height"))
    if shape.tag == "cuboid":
        xs = [name for name in shape.attrib if name.startswith("x")]
        return points_box(numbers(*xs), numbers(*(f"y{name[1:]}" for name in xs)))
    points = [point.split(",") for part in _visible_parts(shape, where) for point in part.attrib["points"].split(";")]
    return points_box(*zip(*points, strict=True))
