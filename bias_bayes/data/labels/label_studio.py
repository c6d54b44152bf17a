"""Label Studio's JSON and JSON-MIN exports: a list of tasks, whose shapes are in per cent of the image's size."""

import base64
import io
import math
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from PIL import Image

from bias_bayes.data.labels.locating import is_image
from bias_bayes.data.labels.records import Mark, Node, Record, is_flag, parsing, summarize_names, warn
from bias_bayes.data.labels.shapes import ellipse_box, points_box, rotated_box
from bias_bayes.data.limits import check_pixels
from bias_bayes.data.orientation import Box
from bias_bayes.errors import InputError

_SHAPE_KEYS = {"x", "points", "vertices", "imageDataURL", "rle"}
_TAG_TYPES = ("choices", "taxonomy", "textarea", "rating", "number")  # of the image, if they have no shape


def read(root: Any, path: Path) -> list[Record] | None:
    """One record for each task that someone has annotated. A model's predictions aren't read."""
    tasks = root if isinstance(root, list) else [root]
    if not tasks or not all(isinstance(task, dict) for task in tasks):
        return None
    if all(isinstance(task.get("data"), dict) and task.keys() & {"annotations", "completions"} for task in tasks):
        annotated = [(task["data"], _annotations(task)) for task in tasks]
        if repeated := sum(len(annotations) > 1 for _, annotations in annotated):
            warn(f"{path}: tasks with several annotations ({repeated}) were read from their ground truth or the last")
        results = [(data, annotations[-1]["result"]) for data, annotations in annotated if annotations]
        return _build_records([(data, _merge_results(nodes)) for data, nodes in results], path)
    if any("annotation_id" in task or _get_minimal_results(task) for task in tasks):
        done = [task for task in tasks if task.get("annotation_id") or _get_minimal_results(task)]
        return _build_records([(task, _merge_minimal_results(task, path)) for task in done], path)
    return None


def _annotations(task: Node) -> list[Node]:
    """Those that weren't skipped, with any ground truth last."""
    kept = (node for node in task.get("annotations") or task.get("completions") or [] if not node.get("was_cancelled"))
    return sorted(kept, key=lambda node: bool(node.get("ground_truth")))


def _merge_results(results: list[Node]) -> list[Node]:
    """Join the results that share an id into one region. Those without a size are of the image."""
    regions: dict[object, Node] = {}
    for index, result in enumerate(results):
        if "original_width" in result:
            region = regions.setdefault(result.get("id", index), dict(result))
            for key, value in result["value"].items():
                region[key] = region.get(key, []) + value if _is_class_key(key) else value
    return [node for node in regions.values() if node.keys() & _SHAPE_KEYS or node.get("type") not in _TAG_TYPES]


def _is_class_key(key: str) -> bool:
    return key.endswith("labels") or key in ("choices", "taxonomy")


def _get_minimal_results(task: Node) -> list[Node]:
    nodes = (node for value in task.values() if isinstance(value, list) for node in value)
    return [node for node in nodes if isinstance(node, dict) and "original_width" in node]


def _merge_minimal_results(task: Node, path: Path) -> list[Node]:
    """JSON-MIN has no ids, so equal shapes are one region. It lists single choices without their shapes."""
    results = []
    for node in _get_minimal_results(task):
        shape = sorted((key, str(value)) for key, value in node.items() if not _is_class_key(key))
        results.append({"id": str(shape), "original_width": node["original_width"], "value": node})
    regions = _merge_results(results)
    for key, value in task.items():
        if isinstance(value, list) and len(value) == len(regions) > 1 and all(isinstance(item, str) for item in value):
            message = f"{path}: JSON-MIN doesn't tie {key!r} to its regions; if it is their class, export as JSON"
            if not all(any(_get_classes(region)) for region in regions):
                raise InputError(message)
            warn(message)
    return regions


def _get_classes(region: Node) -> tuple[str, str]:
    """Return a region's class from its labels and taxonomy, and its choices other than ignore flags."""
    names = [name.strip() for key, value in region.items() if key.endswith("labels") for name in value]
    names += ["/".join(map(str.strip, branch)) for branch in region.get("taxonomy", [])]
    choices = [choice.strip() for choice in region.get("choices", []) if not is_flag(choice)]
    return "+".join(names), "+".join(sorted(choices))


def _build_records(tasks: list[tuple[Node, list[Node]]], path: Path) -> list[Record]:
    """Choices name the class, unless some regions of their label have none: then they are attributes."""
    classes = {_get_classes(region) for _, regions in tasks for region in regions}
    plain_labels = {label for label, choices in classes if label and not choices}
    if attributes := sorted({choices for label, choices in classes if choices and label in plain_labels}):
        warn(f"{path}: not read as classes, since only some regions have them: {summarize_names(attributes)}")
    return [_record(data, regions, plain_labels, path) for data, regions in tasks]


def _record(data: Node, regions: list[Node], plain_labels: set[str], path: Path) -> Record:
    names = {key: _file_name(value) for key, value in data.items() if isinstance(value, str)}
    images = [names["image"]] if "image" in names else [name for name in names.values() if is_image(Path(name))]
    if len(images) != 1:
        raise InputError(f"{path}: which of a task's fields {', '.join(data)} is its image? Rename it to 'image'")
    record = Record(images[0], str(path))
    for number, region in enumerate(regions, start=1):
        where = f"{path}, {record.image}, region {number}"
        with parsing(where):
            record.size = round(float(region["original_width"])), round(float(region["original_height"]))
            label, choices = _get_classes(region)
            if label not in plain_labels:
                label = "+".join(filter(None, (label, choices)))
            ignored = any(map(is_flag, region.get("choices", [])))
            record.marks.append(Mark(_box(region, *record.size, where), label, where, ignored))
    return record


def _file_name(address: str) -> str:
    """The path in the address of an upload, of a local file or of one in cloud storage."""
    if not address.startswith("/data/") and "://" not in address:
        return address.strip()
    parts = urlsplit(address)
    return parse_qs(parts.query).get("d", [unquote(parts.path).lstrip("/")])[0]


def _box(region: Node, image_width: int, image_height: int, where: str) -> Box:
    across, down = image_width / 100, image_height / 100
    if "imageDataURL" in region:
        return _decode_bitmask_box(region["imageDataURL"], image_width, image_height, where)
    vertices = region.get("vertices", [])
    is_curved = any(vertex.get("isBezier") for vertex in vertices)
    if is_curved or not region.keys() & {"x", "points", "vertices"}:
        kind = "Bezier curves" if is_curved else "brush strokes" if "rle" in region else "shapes of this type"
        raise InputError(f"{where}: {kind} aren't read; draw rectangles, polygons or ellipses")
    if "x" not in region:
        points = region.get("points") or [(vertex["x"], vertex["y"]) for vertex in vertices]
        return points_box([float(x) * across for x, _ in points], [float(y) * down for _, y in points])
    x, y = float(region["x"]) * across, float(region["y"]) * down
    angle = math.radians(float(region.get("rotation") or 0))
    if "radiusX" in region:
        return ellipse_box(x, y, float(region["radiusX"]) * across, float(region["radiusY"]) * down, angle)
    if "height" not in region:  # a keypoint
        return x, y, x, y
    width, height = float(region["width"]) * across, float(region["height"]) * down
    return rotated_box((x, y, x + width, y + height), angle, about=(x, y))


def _decode_bitmask_box(data_url: str, image_width: int, image_height: int, where: str) -> Box:
    """Return the bounds of the opaque pixels of a PNG that covers the image."""
    try:
        with Image.open(io.BytesIO(base64.b64decode(data_url.partition(",")[2])), formats=["PNG"]) as mask:
            check_pixels(where, *mask.size)
            x0, y0, x1, y1 = mask.convert("RGBA").getbbox() or (0, 0, 0, 0)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{where}: the bitmask isn't a readable PNG") from error
    x_scale = image_width / mask.width
    y_scale = image_height / mask.height
    return x0 * x_scale, y0 * y_scale, x1 * x_scale, y1 * y_scale
