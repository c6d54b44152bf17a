"""What similar training images and segments say about a new image, whose caption is unknown."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from bias_bayes.captions.alignment import Pairs
from bias_bayes.captions.segments import rows_by_image
from bias_bayes.captions.settings import FiniteArray, check_shapes
from bias_bayes.data.settings import Settings

RIDGE = 0.1  # of the regression from images to captions, whose kernel has a diagonal of 1
MIN_CHANCE = 0.02  # no word is ruled out of an image
BLOCK = 64  # segments compared at a time


class Memory(Settings):
    """Training images, as the lexicon aligned them.

    Attributes:
        features, shares, image: Each segment's normal scores, its share of its image, and that image's index.
        captions: Each image's words, as indices.
        weights: The alignment, averaged over restarts, in the order of `Pairs`.
    """

    features: FiniteArray
    shares: FiniteArray
    image: tuple[int, ...]
    captions: tuple[tuple[int, ...], ...]
    weights: FiniteArray

    def check(self, words: int, d: int) -> None:
        """Raise unless the arrays suit this many words and `d` features."""
        count = len(self.image)
        check_shapes(features=(self.features, (count, d)), shares=(self.shares, (count,)))
        known = all(0 <= word < words for caption in self.captions for word in caption)
        if not (known and count and set(self.image) == set(range(len(self.captions))) and self.shares.min() > 0):
            raise ValueError("memory: names an image or a word that isn't there")
        check_shapes(weights=(self.weights, (sum(len(self.captions[index]) for index in self.image),)))
        if (self.weights < 0).any():
            raise ValueError("weights: one is negative")

    def mentioned(self, words: int) -> np.ndarray:
        """(images, words): 1 where a caption has the word."""
        table = np.zeros((len(self.captions), words))
        for row, caption in zip(table, self.captions, strict=True):
            row[list(caption)] = 1
        return table

    def predict(
        self, x: np.ndarray, shares: np.ndarray, image: np.ndarray, words: int, relevance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The votes of each segment's neighbours, (segments, words), and each image's chance of each word.

        Distances weigh the features by `relevance`. Neighbours vote under a Student kernel. The chances come from
        kernel ridge regression on the captions, where an image is its segments' mean embedding under a Gaussian kernel.
        """
        metric = np.sqrt((relevance + 1e-9) / (relevance + 1e-9).mean())
        # Nearly all the time goes on the distances, and single precision halves it.
        x, known = ((array * metric).astype(np.float32) for array in (x, self.features))
        owner, mentioned = np.array(self.image), self.mentioned(words)
        aligned = sparse.csr_array(Pairs.of(owner, self.captions, words).dense(self.weights).T.astype(np.float32))
        base_rates = mentioned.mean(axis=0)
        pool = sparse.csr_array(
            (self.shares / _norms(known, self.shares, owner)[owner], (np.arange(len(owner)), owner))
        )
        gram = pool.T @ np.vstack([_gaussian(distance).T @ pool for _, distance in _distances(known, known)])
        slopes = np.linalg.solve(gram + RIDGE * np.eye(len(gram)), mentioned - base_rates)

        pool = pool.T.tocsr().astype(np.float32)
        votes, excess = np.empty((len(x), words)), np.zeros((image.max() + 1, words))
        for rows, distance in _distances(x, known):
            np.add.at(excess, image[rows], shares[rows, None] * ((pool @ _gaussian(distance)).T @ slopes))
            near = 1 / (1 + 8 * distance)
            near *= near * near
            votes[rows] = (aligned @ (near * near)).T
        votes += 1e-300
        chances = base_rates + excess / _norms(x, shares, image)[:, None]
        votes /= votes.sum(axis=1, keepdims=True)
        return votes, chances.clip(MIN_CHANCE, 1)


def _distances(x: np.ndarray, others: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Mean squared differences, (others, block), for each block of x's rows."""
    lengths, scaled = (others**2).mean(axis=1, keepdims=True), -2 / x.shape[1] * others
    for start in range(0, len(x), BLOCK):
        block = x[start : start + BLOCK]
        distance = scaled @ block.T
        distance += lengths
        distance += (block**2).mean(axis=1)
        yield slice(start, start + BLOCK), distance


def _gaussian(distance: np.ndarray) -> np.ndarray:
    return np.exp(-2 * np.minimum(distance, 30))  # smaller numbers would be subnormal, and slow


def _norms(x: np.ndarray, shares: np.ndarray, image: np.ndarray) -> np.ndarray:
    """(images,): the length of each image's embedding."""
    return np.sqrt(
        [
            sum(shares[own] @ _gaussian(distance) @ shares[own][rows] for rows, distance in _distances(x[own], x[own]))
            for own in rows_by_image(image)
        ]
    )
