"""Captioned segments from a known lexicon of eight words in four features."""

import numpy as np

from bias_bayes.captions import Segments

WORDS, USEFUL = 8, 4


def planted_means() -> np.ndarray:
    """(words, useful): the corners of a cube, and the product of their coordinates."""
    corners = np.array(list(np.ndindex(2, 2, 2))) * 2 - 1
    return np.c_[corners, corners.prod(axis=1)]


def planted(images: int, useless: int, seed: int, noise: float = 0.6) -> Segments:
    """Each image has three words with a segment each, a second segment of one of them, and one of clutter."""
    rng, means = np.random.default_rng(seed), planted_means()
    features, truth, captions = [], [], []
    for _ in range(images):
        words = rng.choice(WORDS, 3, replace=False)
        shown = [*words, words[0]]
        features += [*rng.normal(means[shown], noise), rng.normal(0, np.hypot(1, noise), USEFUL)]
        truth += [*(f"w{word}" for word in shown), ""]
        captions += [[f"w{word}" for word in words]] * 5
    table = np.c_[features, rng.normal(size=(len(features), useless))]
    return Segments.from_arrays(table, np.repeat(np.arange(images), 5).tolist(), captions, truth=truth)
