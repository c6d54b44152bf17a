"""Regions from words: learn which word of a caption goes with which segment of its image.

This is recognition as translation (Duygulu, Barnard, de Freitas and Forsyth 2002), with the shrinkage prior of
Carbonetto, de Freitas, Gustafson and Thompson (2003).
"""

from bias_bayes.captions.cutting import Segmenter
from bias_bayes.captions.fitting import fit_captions
from bias_bayes.captions.labelling import Labelling
from bias_bayes.captions.model import CaptionModel
from bias_bayes.captions.reading import read_captions
from bias_bayes.captions.segments import Segments
from bias_bayes.captions.settings import CaptionSettings

__all__ = ["CaptionModel", "CaptionSettings", "Labelling", "Segmenter", "Segments", "fit_captions", "read_captions"]
