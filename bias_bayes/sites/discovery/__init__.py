"""Boxes for images that have none, from what the images have in common."""

from bias_bayes.sites.discovery.boxes import InferredBoxes
from bias_bayes.sites.discovery.finding import find_boxes
from bias_bayes.sites.discovery.sources import unboxed

__all__ = ["InferredBoxes", "find_boxes", "unboxed"]
