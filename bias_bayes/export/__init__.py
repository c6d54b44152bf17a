"""Boxes as a table, or as COCO, Pascal VOC and YOLO files for a labelling tool.

globox's writers aren't used: they refuse a score outside 0 to 1, and know neither crowds nor where an image lies.
"""

from bias_bayes.export.coco import CocoIds, CocoWriter, write_coco
from bias_bayes.export.common import Labelled, classes_of, labelled, save_pixels
from bias_bayes.export.directories import VocWriter, YoloWriter, write_voc
from bias_bayes.export.table import TableWriter

__all__ = [
    "CocoIds",
    "CocoWriter",
    "Labelled",
    "TableWriter",
    "VocWriter",
    "YoloWriter",
    "classes_of",
    "labelled",
    "save_pixels",
    "write_coco",
    "write_voc",
]
