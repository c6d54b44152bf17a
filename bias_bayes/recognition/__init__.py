"""From views and an image to objects. Nothing here imports NumPyro or ArviZ."""

from bias_bayes.recognition.calibration import calibrate
from bias_bayes.recognition.detections import Detections
from bias_bayes.recognition.recognizer import Recognizer, detect_together

__all__ = ["Detections", "Recognizer", "calibrate", "detect_together"]
