"""The E step: which word of its caption, if any, each segment shows.

A segment takes a word with prior odds in proportion to its area, against taking none. A caption names what is there,
so each of its words should get a segment: a word that gets c < 1 in expectation costs τ (c log c − c + 1). That
is posterior regularization (Ganchev, Graça, Gillenwater and Taskar 2010). Its optimum is found by Sinkhorn's scaling,
as in unbalanced optimal transport (Chizat, Peyré, Schmitzer and Vialard 2018).
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.special import entr

from bias_bayes.captions.settings import CaptionSettings

_TINY = 1e-300
_MAX_BONUS = 200.0  # nats, so that its exponential is finite


class Pairs(NamedTuple):
    """Each segment with each word of its image's caption, sorted by word. A mention is one word of one caption."""

    segment: np.ndarray  # (pairs,)
    word: np.ndarray  # (pairs,)
    mention: np.ndarray  # (pairs,)
    segment_image: np.ndarray  # (segments,)
    mention_image: np.ndarray  # (mentions,)
    starts: np.ndarray  # (words + 1,): where each word's pairs begin

    @classmethod
    def of(cls, image: np.ndarray, captions: Sequence[Sequence[int]], words: int) -> Self:
        """From each segment's image, and each image's words as indices."""
        mentions = sorted((word, index) for index, caption in enumerate(captions) for word in caption)
        word, owner = np.array(mentions, dtype=int).reshape(-1, 2).T
        sizes = np.bincount(image, minlength=len(captions))
        mention = np.repeat(np.arange(len(word)), sizes[owner])
        within = np.arange(len(mention)) - np.searchsorted(mention, mention)
        segment = np.argsort(image, kind="stable")[(np.cumsum(sizes) - sizes)[owner[mention]] + within]
        return cls(segment, word[mention], mention, image, owner, np.searchsorted(word[mention], np.arange(words + 1)))

    def by_word(self) -> list[slice]:
        """Where each word's pairs lie."""
        return list(map(slice, self.starts[:-1], self.starts[1:], strict=True))

    def dense(self, weights: np.ndarray) -> np.ndarray:
        """(segments, words), from one value a pair."""
        table = np.zeros((len(self.segment_image), len(self.starts) - 1))
        table[self.segment, self.word] = weights
        return table


class Alignment(NamedTuple):
    weights: np.ndarray  # (pairs,): the chance that the segment shows the word; the rest of a segment shows none
    bonus: np.ndarray  # (mentions,): the log odds added to meet the caption


def align(
    pairs: Pairs, log_odds: np.ndarray, settings: CaptionSettings, bonus: np.ndarray | None = None, sweeps: int = 8
) -> Alignment:
    """Approach the weights that maximize `free_energy`, from an earlier `bonus`. `log_odds` has one value a pair."""
    segments, mentions = len(pairs.segment_image), len(pairs.mention_image)
    peak = np.zeros(segments)
    np.maximum.at(peak, pairs.segment, log_odds)
    odds, none = np.exp(log_odds - peak[pairs.segment]), np.exp(-peak)

    def weights(bonus: np.ndarray) -> np.ndarray:
        raised = odds * np.exp(bonus)[pairs.mention]
        return raised / (none + np.bincount(pairs.segment, raised, segments))[pairs.segment]

    bonus = np.zeros(mentions) if bonus is None else bonus
    for _ in range(sweeps):
        needed = bonus - np.log(np.bincount(pairs.mention, weights(bonus), mentions) + _TINY)
        bonus = np.clip(needed * settings.coverage / (settings.coverage + 1), 0, _MAX_BONUS)
    return Alignment(weights(bonus), bonus)


def free_energy(pairs: Pairs, log_odds: np.ndarray, weights: np.ndarray, settings: CaptionSettings) -> np.ndarray:
    """(images,): the expected log odds, plus the entropy, less the cost of the words' counts."""
    segments = len(pairs.segment_image)
    none = np.maximum(1 - np.bincount(pairs.segment, weights, segments), 0)
    fit = entr(none) + np.bincount(pairs.segment, weights * log_odds + entr(weights), segments)
    counts = np.minimum(np.bincount(pairs.mention, weights, len(pairs.mention_image)), 1)
    cost = settings.coverage * (1 - counts - entr(counts))
    total = np.bincount(pairs.segment_image, fit)
    return total - np.bincount(pairs.mention_image, cost, len(total))
