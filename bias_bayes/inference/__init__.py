"""The posterior over designs. Everything here works on arrays, and knows no files or pixels."""

from bias_bayes.inference.density import (
    LatentDesign,
    hyperprior,
    log_features,
    log_partition,
    log_placement,
    region_model,
)
from bias_bayes.inference.diagnostics import Diagnostics
from bias_bayes.inference.priors import Priors

__all__ = [
    "Diagnostics",
    "LatentDesign",
    "Priors",
    "hyperprior",
    "log_features",
    "log_partition",
    "log_placement",
    "region_model",
]
