"""The caption model's constants, and the arrays of its file."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator

from bias_bayes.data.settings import Settings


class CaptionSettings(Settings):
    """The caption model's constants. Variances are in normal scores, where each feature has variance 1.

    Attributes:
        odds: A caption word's prior odds against no word, for a segment that fills the image.
        coverage: The cost in nats of a caption word that gets no segment.
        variance: The first guess at a word's variance in each feature.
        variance_strength: That guess's weight, in words.
        pooling: The variances that the words share weigh as much as this many segments, plus two a feature.
        relevance: The hyperprior's mode for the variance of the words' means.
        relevance_strength: That mode's weight, in words.
        floor: The least variance of a maximum-likelihood Gaussian, in any direction.
        clusters: The discrete lexicon's number of clusters.
        smoothing: Each word's pseudo-count over those clusters.
        jitter: The standard deviation of the random log odds that a restart begins with.
        iterations: The most steps of EM.
        tolerance: EM stops at a gain under this many nats an image.
        neighbours: The weight of similar training segments' words in a prediction, against the lexicon's.
        scene: The power to which a prediction is weighted by similar training images' captions.
        memory: The most training segments kept for those two.
        temper: The power to which a Gaussian lexicon's predictions are raised. It changes no word. Real segments aren't
            Gaussian, so at 1 the probabilities are far too sure.
        temper_alone: The same for predictions without context.
    """

    odds: float = Field(default=1.0, gt=0)
    coverage: float = Field(default=100.0, ge=0)
    variance: float = Field(default=0.65, gt=0)
    variance_strength: float = Field(default=3.0, gt=0)
    pooling: float = Field(default=5.0, gt=0)
    relevance: float = Field(default=0.2, gt=0)
    relevance_strength: float = Field(default=1.0, gt=0)
    floor: float = Field(default=0.5, ge=1e-6)
    clusters: int = Field(default=25, ge=1, le=5000)
    smoothing: float = Field(default=1.0, gt=0)
    jitter: float = Field(default=0.3, ge=0)
    iterations: int = Field(default=200, ge=1)
    tolerance: float = Field(default=1e-3, ge=0)
    neighbours: float = Field(default=0.7, ge=0, le=1)
    scene: float = Field(default=2.0, ge=0, le=10)
    memory: int = Field(default=5000, ge=1, le=10_000)
    temper: float = Field(default=0.45, gt=0, le=1)
    temper_alone: float = Field(default=0.3, gt=0, le=1)


def _finite(values: Any) -> np.ndarray:
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError("not a rectangular array of numbers") from error
    if not np.isfinite(array).all():
        raise ValueError("holds a number that is missing or infinite")
    array.flags.writeable = False
    return array


FiniteArray = Annotated[np.ndarray, PlainValidator(_finite), PlainSerializer(np.ndarray.tolist)]


def check_shapes(**arrays: tuple[np.ndarray, tuple[int, ...]]) -> None:
    """For validators: each array beside the shape that it needs."""
    for name, (array, shape) in arrays.items():
        if array.shape != shape:
            raise ValueError(f"{name}: needs the shape {shape}, not {array.shape}")
