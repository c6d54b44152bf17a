"""Which candidate to believe, if any."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from bias_bayes.sites.discovery.model import PRESENCE_PRIOR, Candidate
from bias_bayes.sites.discovery.pyramid import Pyramid

# The best of many candidates has some evidence even in unrelated images. A small window has more, since it has more
# positions to choose from and fits any corner or arc.
CHANCE_EVIDENCE = 1.5  # nats in all
CHANCE_EVIDENCE_PER_POSITION = 0.4  # nats an image, for each time that the window fits in it
MAX_POSITIONS = 16
TRIM_QUANTILE = 0.75  # evidence is cut to it, so that two shots of one scene don't outvote the other images
EVIDENCE_SCALE = 2.0  # nats an image, beyond which evidence counts by its logarithm
SIZE_BONUS = 0.8  # the preference for a whole object over its clearest part, for each unit of log size


def excess_evidence(pyramids: Sequence[Pyramid], candidate: Candidate) -> float:
    """The mean log evidence of an image, which may lack the object, above what chance would give."""
    mixed = np.logaddexp(candidate.evidence + np.log(PRESENCE_PRIOR), np.log1p(-PRESENCE_PRIOR))
    positions = min(np.exp(-2 * _log_share(pyramids, candidate)), MAX_POSITIONS)
    trimmed = np.minimum(mixed, np.quantile(mixed, TRIM_QUANTILE)).mean()
    return float(trimmed - CHANCE_EVIDENCE / len(mixed) - CHANCE_EVIDENCE_PER_POSITION * positions)


def score(pyramids: Sequence[Pyramid], candidate: Candidate) -> float:
    """What candidates are ranked by: their evidence, with diminishing returns, and their size."""
    evidence = np.arcsinh(excess_evidence(pyramids, candidate) / EVIDENCE_SCALE)
    return float(evidence + SIZE_BONUS * _log_share(pyramids, candidate))


def probability(pyramids: Sequence[Pyramid], candidate: Candidate) -> float:
    """The probability that the images really share the candidate."""
    return float(expit(np.sqrt(len(pyramids)) * excess_evidence(pyramids, candidate)))


def _log_share(pyramids: Sequence[Pyramid], candidate: Candidate) -> float:
    """Of the window's size in its picture's."""
    shares = [pose.size / pyramid.extent for pyramid, pose in zip(pyramids, candidate.poses, strict=True)]
    return float(np.log(shares).mean())
