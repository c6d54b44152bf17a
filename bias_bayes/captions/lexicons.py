"""What each word looks like. A lexicon gives log p(segment | word) / p(segment), for segments in normal scores."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from scipy.cluster.vq import vq

from bias_bayes.captions.settings import FiniteArray, check_shapes
from bias_bayes.data.settings import Settings

Rows = Iterable[np.ndarray | slice]


class GaussianLexicon(Settings):
    """One Gaussian a word.

    Attributes:
        means, covariances: (words, features) and (words, features, features).
        background: The covariance of all segments, whose mean is 0.
        relevance: (features,): the variance of the words' means. Under MAP it is their prior's, and so shrinks them.
    """

    kind: Literal["map", "ml"]
    means: FiniteArray
    covariances: FiniteArray
    background: FiniteArray
    relevance: FiniteArray

    def check(self, words: int, d: int) -> None:
        """Raise unless the arrays suit this many words and `d` features."""
        check_shapes(means=(self.means, (words, d)), covariances=(self.covariances, (words, d, d)))
        check_shapes(background=(self.background, (d, d)), relevance=(self.relevance, (d,)))
        if min(np.linalg.eigvalsh(matrix).min() for matrix in (self.covariances, self.background)) <= 0:
            raise ValueError("covariances: one isn't positive definite")
        if self.relevance.min() < 0:
            raise ValueError("relevance: one is negative")

    def log_ratios(self, x: np.ndarray, rows: Rows) -> list[np.ndarray]:
        """For each word, the log ratios of its `rows` of x (segments, features)."""
        roots = np.linalg.cholesky(np.concatenate([self.covariances, self.background[None]]))
        whiten, log_det = np.linalg.inv(roots), np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)

        def log_density(index: int, centred: np.ndarray) -> np.ndarray:
            white = centred @ whiten[index].T
            return -np.einsum("ni,ni->n", white, white) / 2 - log_det[index]

        base = log_density(-1, x)
        return [log_density(word, x[own] - self.means[word]) - base[own] for word, own in enumerate(rows)]


class DiscreteLexicon(Settings):
    """Quantized segments and a translation table.

    Attributes:
        centres: (clusters, features), from k-means.
        table: (words, clusters): p(cluster | word).
        background: (clusters,): p(cluster).
    """

    kind: Literal["discrete"] = "discrete"
    centres: FiniteArray
    table: FiniteArray
    background: FiniteArray

    def check(self, words: int, d: int) -> None:
        """Raise unless the arrays suit this many words and `d` features."""
        count = self.background.size
        check_shapes(centres=(self.centres, (count, d)), table=(self.table, (words, count)))
        check_shapes(background=(self.background, (count,)))
        if min(self.table.min(), self.background.min()) <= 0:
            raise ValueError("table: a probability isn't positive")

    def log_ratios(self, x: np.ndarray, rows: Rows) -> list[np.ndarray]:
        """For each word, the log ratios of its `rows` of x (segments, features)."""
        cluster, table = vq(x, self.centres)[0], np.log(self.table / self.background)
        return [table[word, cluster[own]] for word, own in enumerate(rows)]


Lexicon = GaussianLexicon | DiscreteLexicon
