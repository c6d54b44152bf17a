"""dlib's imglab: one XML file."""

from pathlib import Path
from xml.etree.ElementTree import Element

from bias_bayes.data.labels.records import Mark, Record, declared_size, is_ignored, parsing
from bias_bayes.data.labels.shapes import corner_box


def read(root: Element, path: Path) -> list[Record] | None:
    """One record for each listed image. A box's `angle` is its object's: the box itself isn't turned."""
    if root.tag != "dataset" or root.find("images") is None:
        return None
    records = []
    for image in root.findall("images/image"):
        record = Record(image.attrib["file"], str(path), size=declared_size(image.get("width"), image.get("height")))
        for number, node in enumerate(image.findall("box"), start=1):
            where = f"{path}, {record.image}, box {number}"
            with parsing(where):
                box = corner_box(*(node.attrib[name] for name in ("left", "top", "width", "height")))
            record.marks.append(Mark(box, node.findtext("label", "").strip(), where, is_ignored(node.attrib, where)))
        records.append(record)
    return records
