"""LabelMe and the tools built on it: one JSON file an image."""

import math
from pathlib import Path
from typing import Any

from bias_bayes.data.labels.records import Mark, Record, declared_size, is_ignored, parsing
from bias_bayes.data.labels.shapes import ellipse_box, points_box
from bias_bayes.errors import InputError


def read(root: Any, path: Path) -> list[Record] | None:
    """The record of the file's image."""
    if not (isinstance(root, dict) and "shapes" in root):
        return None
    name = str(root.get("imagePath") or path.stem).strip()
    record = Record(name, str(path), size=declared_size(root.get("imageWidth"), root.get("imageHeight")))
    for number, shape in enumerate(root["shapes"], start=1):
        where = f"{path}, shape {number}"
        with parsing(where):
            points = [(float(x), float(y)) for x, y in shape["points"]]
            if not points or not all(math.isfinite(x + y) for x, y in points):
                raise InputError(f"{where}: its points are missing or not finite")
            if shape.get("shape_type") == "circle":  # its centre, and a point on its rim
                radius = math.dist(points[0], points[1])
                box = ellipse_box(*points[0], radius, radius)
            else:
                box = points_box(*zip(*points, strict=True))
            ignored = is_ignored(shape, where) or is_ignored(shape.get("flags") or {}, where)
            record.marks.append(Mark(box, str(shape.get("label") or "").strip(), where, ignored))
    return [record]
