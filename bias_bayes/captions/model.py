"""A fitted caption model, and its versioned JSON file."""

import os
from pathlib import Path
from textwrap import shorten
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import softmax

from bias_bayes.captions.alignment import Pairs, align
from bias_bayes.captions.context import Memory
from bias_bayes.captions.cutting import Segmenter
from bias_bayes.captions.examples import word_examples
from bias_bayes.captions.labelling import Labelling
from bias_bayes.captions.lexicons import GaussianLexicon, Lexicon
from bias_bayes.captions.limits import MAX_MODEL_BYTES, MAX_PAIRS, MAX_PROBABILITIES, MAX_WORDS, check_count
from bias_bayes.captions.reading import CaptionTable, Source, opened
from bias_bayes.captions.scaling import Scale, normal_scores
from bias_bayes.captions.segments import Segments, words_of
from bias_bayes.captions.settings import CaptionSettings, FiniteArray, check_shapes
from bias_bayes.data import Examples
from bias_bayes.data.overwrite import write_text
from bias_bayes.data.settings import Settings, read_versioned
from bias_bayes.errors import InputError

FORMAT_VERSION = 1
FILE = "captions.json"


def caption_pairs(segments: Segments, words: tuple[str, ...]) -> tuple[Pairs, tuple[tuple[int, ...], ...]]:
    """The pairs of segments and known words, and the captions as indices into `words`."""
    index = {word: number for number, word in enumerate(words)}
    captions = tuple(tuple(index[word] for word in caption if word in index) for caption in segments.captions)
    count = int(np.bincount(segments.image) @ list(map(len, captions)))
    check_count(segments.source, count, MAX_PAIRS, "pairs of a segment and a word of its caption")
    return Pairs.of(segments.image, captions, len(words)), captions


class CaptionModel(Settings):
    """Which word goes with which kind of segment.

    Attributes:
        words: The vocabulary.
        mentions: (words,): how many training captions had each word.
        counts: (words,): how many training segments each got, in expectation.
        settings: The constants that it was fitted with.
        segmenter: How the training images were cut; None if their segments were given.
        scales: Each feature's name, and its map to normal scores. A feature that never varied is left out.
        lexicon: What each word looks like.
        memory: The training segments that predictions take their context from.
        objectives: For each restart, EM's objective in nats after each step. The lexicon is that of the highest.
    """

    format_version: Literal[1] = 1
    words: tuple[str, ...] = Field(min_length=1, max_length=MAX_WORDS)
    mentions: FiniteArray
    counts: FiniteArray
    settings: CaptionSettings
    segmenter: Segmenter | None
    scales: tuple[Scale, ...] = Field(min_length=1)
    lexicon: Lexicon = Field(discriminator="kind")
    memory: Memory
    objectives: tuple[tuple[float, ...], ...]

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_shapes(counts=(self.counts, (len(self.words),)), mentions=(self.mentions, (len(self.words),)))
        if min(self.counts.min(), self.mentions.min()) <= 0:
            raise ValueError("counts and mentions: one isn't positive")
        for part in (self.lexicon, self.memory):
            part.check(len(self.words), len(self.scales))
        return self

    @property
    def relevance(self) -> dict[str, float]:
        """Each feature's variance between words, as a share of that between segments. A discrete lexicon has none."""
        values = self.lexicon.relevance.tolist() if isinstance(self.lexicon, GaussianLexicon) else []
        return dict(zip((scale.name for scale in self.scales), values, strict=False))

    def predict(self, segments: Source, *, context: bool = True) -> Labelling:
        """Label segments, without reading their captions.

        Args:
            segments: `Segments`, or a table, image or folder that `read_captions` takes.
            context: Consult similar training segments and images, as well as the lexicon.

        Returns:
            Each segment's probability of each word.
        """
        segments, x = self._prepared(segments)
        if not context:
            return self._tempered(segments, self._posterior(x, self.counts), self.settings.temper_alone)
        # The scene's chances take the place of how often captions have the word.
        mixed = (1 - self.settings.neighbours) * self._posterior(x, self.counts / self.mentions)
        relevance = np.array(list(self.relevance.values()) or [1.0])
        votes, chances = self.memory.predict(x, segments.shares, segments.image, len(self.words), relevance)
        mixed += self.settings.neighbours * votes
        mixed *= (chances**self.settings.scene)[segments.image]
        return self._tempered(segments, mixed, self.settings.temper)

    def _tempered(self, segments: Segments, weights: np.ndarray, power: float) -> Labelling:
        if isinstance(self.lexicon, GaussianLexicon):
            weights **= power
        weights /= weights.sum(axis=1, keepdims=True)
        return Labelling(segments, self.words, weights)

    def _posterior(self, x: np.ndarray, prior: np.ndarray) -> np.ndarray:
        """(segments, words): by the lexicon alone, with each word's prior weight."""
        log_odds = np.column_stack(self.lexicon.log_ratios(x, [slice(None)] * len(self.words)))
        log_odds += np.log(prior)
        return softmax(log_odds, axis=1)

    def align(self, segments: Source) -> Labelling:
        """Label each segment with a word of its own image's caption.

        Args:
            segments: `Segments` with captions, or a table of them.

        Returns:
            Each segment's probability of each word. What a row lacks of 1 is the chance that it shows none.
        """
        segments, x = self._prepared(segments)
        pairs, _ = caption_pairs(segments, self.words)
        if not len(pairs.word):
            raise InputError(f"{segments.source}: no caption has a word that the model knows")
        log_odds = np.concatenate(self.lexicon.log_ratios(x, [pairs.segment[own] for own in pairs.by_word()]))
        log_odds += np.log(self.settings.odds * segments.shares)[pairs.segment]
        return Labelling(segments, self.words, pairs.dense(align(pairs, log_odds, self.settings, sweeps=100).weights))

    def examples(self, images: Source, word: str, *, most: int = 10) -> Examples:
        """Turn a word's segments into examples. Only the images with the word are cut.

        Args:
            images: A table `image,caption`, or `Segments` that were cut from images.
            word: One of `words`.
            most: How many segments to take at most, each from another image.

        Returns:
            Boxes in pixels around the best segments and, without boxes, images whose captions lack the word. Give them
            to `fit` as both its examples and its background.
        """
        source, (word, *_) = self._opened(images), words_of([word.strip()]) or ("",)
        if not source.pictures:
            raise InputError(f"{source.source}: a table of segments has no pixels; examples need a table of images")
        if word not in self.words:
            raise InputError(f"the model has no word {word!r}; its words are {shorten(' '.join(self.words), 300)}")
        if most < 1:
            raise InputError(f"most must be 1 or more, not {most}")
        mentioned = [index for index, caption in enumerate(source.captions) if word in caption]
        if not mentioned:
            raise InputError(f"{source.source}: no caption has the word {word!r}")
        # An image without any caption may well show the word.
        without = [
            picture
            for picture, words in zip(source.pictures, source.captions, strict=True)
            if words and word not in words
        ]
        return word_examples(self.align(source.select(mentioned)), word, most, without)

    def _opened(self, source: Source) -> Segments | CaptionTable:
        source = opened(source)
        if source.pictures and self.segmenter is None:
            raise InputError(f"{source.source}: has images, but the model was fitted on a table of segments; give one")
        return source

    def _prepared(self, source: Source) -> tuple[Segments, np.ndarray]:
        source = self._opened(source)
        segments = source if isinstance(source, Segments) else source.segments(self.segmenter)
        if segments.segmenter not in (None, self.segmenter):
            raise InputError(f"{segments.source}: was cut unlike the model's images; use segmenter=model.segmenter")
        check_count(segments.source, len(segments) * len(self.words), MAX_PROBABILITIES, "segments × words")
        return segments, normal_scores(self.scales, segments.columns([scale.name for scale in self.scales]))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model as JSON.

        Args:
            path: A `.json` file, or a folder for `captions.json`.
            overwrite: Replace an existing file.
        """
        write_text(model_file(path), self.model_dump_json(), overwrite=overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote.

        Args:
            path: The file, or the folder that holds `captions.json`.

        Returns:
            The model.
        """
        path = model_file(path)
        return read_versioned(cls, path, kind="a caption model", newest=FORMAT_VERSION, most_bytes=MAX_MODEL_BYTES)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CaptionModel) and self.model_dump() == other.model_dump()

    def __repr__(self) -> str:
        return f"<CaptionModel: {self.lexicon.kind}, {len(self.words)} words, {len(self.scales)} features>"

    __str__ = __repr__


def model_file(path: str | os.PathLike[str]) -> Path:
    """The JSON file that a path to a file or folder stands for."""
    path = Path(path)
    return path if path.is_file() or (path.suffix.lower() == ".json" and not path.is_dir()) else path / FILE
