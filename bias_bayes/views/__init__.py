"""The exported file, and how a posterior becomes one."""

from bias_bayes.views.file import View, Views
from bias_bayes.views.tail import Tail

__all__ = ["Tail", "View", "Views"]
