"""Which background images hold the object after all: a mixture of their best scores."""

import numpy as np
import scipy
from jaxtyping import Bool, Float

OBJECT_GAIN = 1.6  # an object's median best score over its expected score: a search finds the best pose
OBJECT_SPREAD = 0.5  # the standard deviation of that score's logarithm
CLUTTER_SPREAD = 20.0  # nats: the prior's scale for how far above 0 the background's usual best score lies
GIVEN_SHARE = 0.5, 4.0  # the Beta prior on the share with the object, of images that were given as background,
AROUND_SHARE = 1.0, 1.0  # and of crops from around the boxes, which come with the stock scenes
MIN_SCORE = 12.0  # nats: a lesser ratio is no evidence of an object, being the best of some 10,000 windows
STOCK_SHARE = 0.02  # the chance that a stock scene does


def object_probabilities(
    best: Float[np.ndarray, " images"], is_stock: Bool[np.ndarray, " images"], expected: float
) -> Float[np.ndarray, " images"]:
    """The posterior probability that each image holds the object, from its `best` score in nats.

    Without the object that score is Gumbel, and with it log-normal near the `expected` score. The Gumbel's location and
    scale and the share of images with the object are summed out on a grid. Views that can't tell the object from
    clutter leave every image near its prior, so that their highest false alarms stay in the background.
    """
    expected = max(expected, 1.0)
    unit = best.std() + expected / 4
    location = np.linspace(min(best.min(), 0) - unit, best.max(), 48)[:, None, None, None]
    scale = unit * np.geomspace(0.05, 1.5, 16)[:, None, None]
    edges = np.linspace(0, 1, 21) ** 2
    share = np.where(is_stock, STOCK_SHARE, (edges[1:, None] + edges[:-1, None]) / 2)

    # Blank images score far below any Gumbel, so low scores count only as being low.
    low = min(float(np.median(best)), expected / 2)
    standard = np.maximum((np.maximum(best, low) - location) / scale, -30)
    without = np.log1p(-share) - np.exp(-standard) - (best > low) * (standard + np.log(scale))
    positive = np.maximum(best, 1e-3)
    distance = np.log(positive / (OBJECT_GAIN * expected)) / OBJECT_SPREAD
    holding = np.log(share / (np.sqrt(2 * np.pi) * OBJECT_SPREAD * positive)) - distance**2 / 2
    holding = np.where(best > MIN_SCORE, holding, -np.inf)
    either = np.logaddexp(without, holding)

    shape = AROUND_SHARE if is_stock.any() else GIVEN_SHARE
    log_prior = np.log(np.diff(scipy.special.betainc(*shape, edges)))[:, None]
    log_prior = log_prior - (np.maximum(location, 0) / CLUTTER_SPREAD) ** 2 / 2
    weights = scipy.special.softmax(log_prior + either.sum(axis=-1, keepdims=True))
    return (weights * np.exp(holding - either)).sum(axis=(0, 1, 2))
