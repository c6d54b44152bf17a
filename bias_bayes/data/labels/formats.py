"""The label formats, and which of them a file is in."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from bias_bayes.data.labels import coco, createml, cvat, dlib, label_studio, labelme, table, via, voc, yolo
from bias_bayes.data.labels.records import Record, UnknownFormatError, parsing, read_bytes, read_text
from bias_bayes.errors import InputError


class Format(NamedTuple):
    """One kind of label file.

    Attributes:
        name: What messages call it.
        suffixes: Its files' extensions, in lower case.
        read: Takes the file's content (parsed JSON, an XML root or text) and its path. It returns the records, or
            None if the file is in another format.
        file_per_image: Whether tools write one such file for each image, so that a folder of them is one set.
    """

    name: str
    suffixes: tuple[str, ...]
    read: Callable[..., list[Record] | None]
    file_per_image: bool = False


# A YOLO file means nothing without its data set's class names, so `sources.py` recognizes it and passes those too.
YOLO = Format("YOLO", (".txt",), yolo.read, file_per_image=True)
TABLE = Format("table", (".csv", ".tsv", ".txt"), table.read)

# They are tried in this order.
FORMATS = (
    Format("COCO", (".json",), coco.read),
    Format("COCO results", (".json",), coco.read_results),
    Format("Pascal VOC", (".xml",), voc.read, file_per_image=True),
    Format("LabelMe", (".json",), labelme.read, file_per_image=True),
    Format("Label Studio", (".json",), label_studio.read),
    Format("CreateML", (".json",), createml.read, file_per_image=True),
    Format("VIA", (".json",), via.read),
    Format("CVAT for images", (".xml",), cvat.read),
    Format("dlib", (".xml",), dlib.read),
    TABLE,
)
SUFFIXES = {suffix for kind in FORMATS for suffix in kind.suffixes}


def read_file(path: Path) -> tuple[Format, list[Record]]:
    """A label file's format and records."""
    suffix = path.suffix.lower()
    content = {".json": _parse_json, ".xml": _parse_xml}.get(suffix, read_text)(path)
    candidates = [kind for kind in FORMATS if suffix in kind.suffixes]
    for kind in candidates:
        with parsing(path):
            if (records := kind.read(content, path)) is not None:
                return kind, records
    raise UnknownFormatError(f"{path}: {suffix[1:].upper()}, but none of {', '.join(kind.name for kind in candidates)}")


def _parse_json(path: Path) -> Any:
    content = read_bytes(path)
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        read_text(path)  # raises if the encoding is the cause
        raise InputError(f"{path}: not valid JSON ({error})") from error


def _parse_xml(path: Path) -> ElementTree.Element:
    content = read_bytes(path).lstrip(b" \t\r\n")
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        read_text(path)  # raises if the encoding is the cause
        raise InputError(f"{path}: not valid XML ({error})") from error
    for node in root.iter():
        node.tag = node.tag.rpartition("}")[2]  # without its namespace
    return root
