"""How well views recognize."""

from bias_bayes.evaluation.scoring import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]
