"""COCO: one JSON file of images, categories and annotations."""

import math
from pathlib import Path
from typing import Any

from bias_bayes.data.labels.records import Mark, Node, Record, declared_size, is_ignored, parsing, summarize_names, warn
from bias_bayes.data.labels.shapes import corner_box, points_box, rotated_box
from bias_bayes.data.orientation import Box
from bias_bayes.errors import InputError


def read(root: Any, path: Path) -> list[Record] | None:
    """One record for each listed image."""
    if not (isinstance(root, dict) and "images" in root and "annotations" in root):
        return None
    if root["annotations"] and all("caption" in node and "bbox" not in node for node in root["annotations"]):
        return None
    categories = _by_id(root.get("categories") or [], "categories", path)
    records = {
        key: Record(
            image["file_name"].strip(),
            str(path),
            size=declared_size(image.get("width"), image.get("height")),
            hint=str(image.get("path") or ""),
        )
        for key, image in _by_id(root["images"], "images", path).items()
    }
    empty_annotations = []
    for index, node in enumerate(root["annotations"]):
        name = f"annotation with id {node['id']}" if "id" in node else f"annotations[{index}]"
        where = f"{path}, {name}"
        with parsing(where):
            image, category = str(node["image_id"]), str(node["category_id"])
            if image not in records:
                raise InputError(f"{where}: no image has the id {image}")
            if categories and category not in categories:
                raise InputError(f"{where}: no category has the id {category}")
            label = str(categories[category]["name"] or "").strip() if categories else category
            attributes = node.get("attributes")
            attributes = attributes if isinstance(attributes, dict) else {}
            # CVAT, known by `occluded`, sets iscrowd on every ellipse and mask, to say that it is run-length coded.
            is_cvat_mask = "occluded" in attributes and isinstance(node.get("segmentation"), dict)
            ignored = is_ignored(attributes, where) or (not is_cvat_mask and is_ignored(node, where))
            if box := _box(node, attributes):
                records[image].marks.append(Mark(box, label, where, ignored))
            else:
                empty_annotations.append(name)
    if empty_annotations:
        listed = summarize_names(empty_annotations)
        if len(empty_annotations) == len(root["annotations"]):
            raise InputError(f"{path}: no annotation has a bbox or a segmentation with an area ({listed})")
        warn(f"{path}: skipped what has no bbox or segmentation with an area: {listed}")
    return list(records.values())


def read_results(root: Any, path: Path) -> list[Record] | None:
    """One record a detection, from a list of results that names its images and categories, as `detect`'s does."""
    needed = {"file_name", "category_name", "bbox"}
    if not (isinstance(root, list) and root and all(isinstance(node, dict) and needed <= node.keys() for node in root)):
        return None
    records = []
    for number, node in enumerate(root, start=1):
        where = f"{path}, result {number}"
        with parsing(where):
            mark = Mark(corner_box(*node["bbox"]), str(node["category_name"]), where)
            records.append(Record(str(node["file_name"]), str(path), [mark], hint=str(node["file_name"])))
    return records


def _by_id(nodes: list[Node], kind: str, path: Path) -> dict[str, Node]:
    found: dict[str, Node] = {}
    for node in nodes:
        if found.setdefault(str(node["id"]), node) != node:
            raise InputError(f"{path}: two {kind} have the id {node['id']}")
    return found


def _box(node: Node, attributes: Node) -> Box | None:
    """Return the `bbox`, or else the segmentation's bounds, or None if neither has an area."""
    box = corner_box(*(node.get("bbox") or (0, 0, 0, 0)))
    if box[0] == box[2] or box[1] == box[3]:
        segmentation = node.get("segmentation") or []
        if isinstance(segmentation, dict):
            raise ValueError("a run-length segmentation needs a bbox")
        outline = [value for polygon in segmentation for value in polygon]
        return points_box(outline[::2], outline[1::2]) if outline else None
    # CVAT writes a turned rectangle as it was before the turn, with the angle in degrees.
    degrees = float(attributes.get("rotation") or node.get("rotation") or 0)
    return rotated_box(box, math.radians(degrees)) if degrees else box
