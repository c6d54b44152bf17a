"""From pixels to the features of fixations."""

from bias_bayes.retina.background import Background
from bias_bayes.retina.banks.bank import Bank
from bias_bayes.retina.banks.dinov2 import Dinov2Bank
from bias_bayes.retina.banks.filtering import brightness, field_maximum, filtered
from bias_bayes.retina.banks.gabor import GaborBank
from bias_bayes.retina.banks.owlvit import OwlVitBank
from bias_bayes.retina.banks.pca import PcaGradientBank, PcaIntensityBank
from bias_bayes.retina.frame import Frame, Pose
from bias_bayes.retina.layout import Retina, Ring
from bias_bayes.retina.maps import field_maps

__all__ = [
    "Background",
    "Bank",
    "Dinov2Bank",
    "Frame",
    "GaborBank",
    "OwlVitBank",
    "PcaGradientBank",
    "PcaIntensityBank",
    "Pose",
    "Retina",
    "Ring",
    "brightness",
    "field_maps",
    "field_maximum",
    "filtered",
]
