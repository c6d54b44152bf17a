"""The VGG Image Annotator, versions 1 and 2: one JSON file, an export or a project."""

from pathlib import Path
from typing import Any

from bias_bayes.data.labels.records import Mark, Node, Record, is_flag, is_ignored, parsing
from bias_bayes.data.labels.shapes import corner_box, ellipse_box, points_box
from bias_bayes.data.orientation import Box
from bias_bayes.errors import InputError

_LABEL_KEYS = ("label", "labels", "label_id", "class", "category", "name", "type")


def read(root: Any, path: Path) -> list[Record] | None:
    """One record for each listed image."""
    images = list(root.get("_via_img_metadata", root).values()) if isinstance(root, dict) else []
    if not images or not all(isinstance(image, dict) and "regions" in image for image in images):
        return None
    return [_record(image, path) for image in images]


def _record(image: Node, path: Path) -> Record:
    record = Record(image["filename"].strip(), str(path))
    regions = image["regions"]
    for number, region in enumerate(regions.values() if isinstance(regions, dict) else regions, start=1):
        where = f"{path}, {record.image}, region {number}"
        with parsing(where):
            attributes = {key.lower(): _text(value) for key, value in (region.get("region_attributes") or {}).items()}
            box = _box(region["shape_attributes"])
            record.marks.append(Mark(box, _label(attributes, where), where, is_ignored(attributes, where)))
    return record


def _box(shape: Node) -> Box:
    if shape["name"] == "rect":
        return corner_box(shape["x"], shape["y"], shape["width"], shape["height"])
    if shape["name"] in ("polygon", "polyline"):
        return points_box(shape["all_points_x"], shape["all_points_y"])
    if shape["name"] not in ("point", "circle", "ellipse"):
        raise ValueError(f"VIA has no shape {shape['name']!r}")
    radius = 0 if shape["name"] == "point" else shape.get("r")
    rx, ry = (shape["rx"], shape["ry"]) if radius is None else (radius, radius)
    return ellipse_box(*map(float, (shape["cx"], shape["cy"], rx, ry, shape.get("theta", 0))))


def _text(value: Any) -> str:
    if isinstance(value, dict):  # checkboxes
        return "+".join(sorted(option for option, ticked in value.items() if ticked))
    return str(value).strip()


def _label(attributes: dict[str, str], where: str) -> str:
    """VIA has no label field: each project names its own attributes."""
    keys = [key for key in _LABEL_KEYS if key in attributes][:1]
    keys = keys or [key for key in attributes if not is_flag(key)]
    if len(keys) > 1:
        raise InputError(f"{where}: which of the attributes {', '.join(keys)} is the label? Rename it to 'label'")
    return attributes[keys[0]] if keys else ""
