"""Segments with their words, as tables and word lists."""

import os
from dataclasses import dataclass
from typing import TextIO

import numpy as np

from bias_bayes.captions.segments import Segments, rows_by_image
from bias_bayes.data.cells import csv_text, table_folder, write_rows
from bias_bayes.data.naming import listed_name
from bias_bayes.errors import InputError

WORD_COLUMNS = ("image", "word", "probability")
CAPTION_COLUMNS = ("image", "caption")


@dataclass(frozen=True, eq=False, repr=False)
class Labelling:
    """Segments with their words.

    Attributes:
        segments: What was labelled.
        vocabulary: The model's words.
        probabilities: (segments, vocabulary): the chance that each segment shows each word.
    """

    segments: Segments
    vocabulary: tuple[str, ...]
    probabilities: np.ndarray

    @property
    def words(self) -> list[str]:
        """Each segment's most probable word; "" where it more likely has none."""
        best = zip(self.probabilities.argmax(axis=1), self.probabilities.sum(axis=1), strict=True)
        return [self.vocabulary[index] if total >= 0.5 else "" for index, total in best]

    @property
    def confidence(self) -> np.ndarray:
        """(segments,): that word's probability."""
        return self.probabilities.max(axis=1)

    def image_words(self) -> dict[str, list[str]]:
        """Collect the words of each image's segments.

        Returns:
            Each image's distinct words by its name, in falling order of area times probability.
        """
        words, mass = np.array(self.words, dtype=object), self.confidence * self.segments.shares
        listed = {}
        for name, rows in zip(self.segments.names, rows_by_image(self.segments.image), strict=True):
            own, index = np.unique(words[rows], return_inverse=True)
            listed[name] = [word for word in own[np.argsort(-np.bincount(index, mass[rows]), kind="stable")] if word]
        return listed

    def error(self) -> float:
        """The mean of `errors` over the images, from 0 to 1."""
        return float(self.errors().mean())

    def errors(self) -> np.ndarray:
        """Score the words against the segments' `truth`.

        Returns:
            For each image with true words, the share of its labelled segments whose word isn't among theirs.
        """
        truth, image = self.segments.truth, self.segments.image
        if truth is None or not any(truth):
            raise InputError(f"{self.segments.source}: no segment has true words; give them in a column named truth")
        wrong = [bool(true) and word not in true for word, true in zip(self.words, truth, strict=True)]
        labelled = np.bincount(image, list(map(bool, truth)))
        return np.bincount(image, wrong)[labelled > 0] / labelled[labelled > 0]

    def to_csv(self, stream: TextIO, folder: str | os.PathLike[str] | None = None) -> None:
        """Write the table `image,word,probability`, one row a segment.

        Args:
            stream: An open text file.
            folder: What the paths of image files start from. By default the folder of the stream's file, if it has one.
        """
        names = self._cells(stream, folder)
        rows = zip(self.segments.image, self.words, self.confidence, strict=True)
        write_rows(stream, [WORD_COLUMNS])
        write_rows(stream, ([names[index], csv_text(word), f"{chance:.4f}"] for index, word, chance in rows))

    def words_to_csv(self, stream: TextIO, folder: str | os.PathLike[str] | None = None) -> None:
        """Write `image_words` as the table `image,caption`.

        Args:
            stream: An open text file.
            folder: As for `to_csv`.
        """
        names, words = self._cells(stream, folder), self.image_words()
        captions = (csv_text(" ".join(words[name])) for name in self.segments.names)
        write_rows(stream, [CAPTION_COLUMNS, *zip(names, captions, strict=True)])

    def _cells(self, stream: TextIO, folder: str | os.PathLike[str] | None) -> list[str]:
        """Each image's name as the table lists it."""
        folder = table_folder(stream) if folder is None else folder
        paths = [picture.path for picture in self.segments.pictures] or [None] * len(self.segments.names)
        return [csv_text(listed_name(*named, folder)) for named in zip(self.segments.names, paths, strict=True)]

    def __repr__(self) -> str:
        return f"<Labelling: {len(self.segments)} segments in {len(self.segments.names)} images>"
