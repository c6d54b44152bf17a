"""Segments with their images' captions: what the caption model learns from and labels."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from bias_bayes.captions.cutting import Segmenter
from bias_bayes.captions.features import FEATURES, describe
from bias_bayes.captions.limits import MAX_FEATURES, MAX_IMAGE_SEGMENTS, MAX_IMAGES, check_count
from bias_bayes.data import Picture, PictureLike, as_picture
from bias_bayes.data.labels.sheets import column_key
from bias_bayes.errors import InputError
from bias_bayes.runtime.progress import progress_bar

Caption = str | Iterable[str]
MAX_FEATURE_VALUE = 1e100  # of a feature, so that its square is finite


def words_of(caption: Caption) -> tuple[str, ...]:
    """A caption's distinct words in lower case, sorted. Text is split at spaces, commas, semicolons and bars."""
    if isinstance(caption, str):
        return _split(caption)
    return tuple(sorted({unicodedata.normalize("NFKC", word).lower() for word in caption} - {""}))


@lru_cache(maxsize=256)  # a table repeats an image's caption on each of its rows
def _split(text: str) -> tuple[str, ...]:
    return words_of(word.strip(".!?:\"'()[]“”‘’") for word in re.split(r"[\s,;|，、；]+", text))


def rows_by_image(image: np.ndarray) -> list[np.ndarray]:
    """For each image, the indices of its segments, from each segment's image."""
    return np.split(np.argsort(image, kind="stable"), np.cumsum(np.bincount(image))[:-1])


@dataclass(frozen=True, eq=False, repr=False)
class Segments:
    """One row a segment.

    Attributes:
        names: Each image's name.
        captions: Each image's words.
        image: (segments,): the index of each segment's image.
        features: (segments, features), in any units.
        feature_names: The names of those columns.
        truth: Each segment's true words, if they are known. They are for scoring, and fitting never reads them.
        pictures: The images, if they were cut here.
        maps: For each of those, its pixels' segments, numbered in the rows' order.
        segmenter: How they were cut.
        source: Where they came from, for messages.
    """

    names: tuple[str, ...]
    captions: tuple[tuple[str, ...], ...]
    image: np.ndarray
    features: np.ndarray
    feature_names: tuple[str, ...]
    truth: tuple[tuple[str, ...], ...] | None = None
    pictures: tuple[Picture, ...] = ()
    maps: tuple[np.ndarray, ...] = ()
    segmenter: Segmenter | None = None
    source: str = "segments"

    @classmethod
    def from_arrays(
        cls,
        features: ArrayLike,
        images: Sequence[object],
        captions: Sequence[Caption] | None = None,
        *,
        feature_names: Sequence[str] | None = None,
        truth: Sequence[Caption] | None = None,
        source: str = "arrays",
    ) -> "Segments":
        """Take segments that are described already, one a row as in a table.

        Args:
            features: (segments, features), in any units.
            images: The name of each segment's image.
            captions: For each segment, text or a list of words that may hold spaces. An image has all its rows' words.
            feature_names: The columns' names. A column named `area` also weighs the segments.
            truth: Each segment's true words, for scoring.
            source: What messages call these segments.

        Returns:
            The segments, without pixels.
        """
        try:
            values = np.array(features, dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"{source}: features must be numbers of shape (segments, features)") from error
        if values.ndim != 2 or not values.size or not (np.abs(values) < MAX_FEATURE_VALUE).all():
            raise InputError(f"{source}: features must be finite, and of shape (segments, features)")
        check_count(source, values.shape[1], MAX_FEATURES, "features")
        columns = tuple(f"f{n}" for n in range(values.shape[1])) if feature_names is None else tuple(feature_names)
        if not len(columns) == len(set(map(column_key, columns))) == values.shape[1]:
            raise InputError(f"{source}: {values.shape[1]} features need as many distinct names")
        for name, given in (("image names", images), ("captions", captions), ("sets of true words", truth)):
            if given is not None and len(given) != len(values):
                raise InputError(f"{source}: {len(values)} segments but {len(given)} {name}; give one a segment")
        index: dict[str, int] = {}
        image = np.array([index.setdefault(str(name), len(index)) for name in images])
        check_count(source, int(np.bincount(image).max()), MAX_IMAGE_SEGMENTS, "segments of one image")
        words: list[set[str]] = [set() for _ in index]
        for row, caption in zip(image, () if captions is None else captions, strict=False):
            words[row].update(words_of(caption))
        known = None if truth is None else tuple(map(words_of, truth))
        return cls(tuple(index), tuple(map(words_of, words)), image, values, columns, known, source=source)

    @classmethod
    def from_images(
        cls,
        images: Iterable[PictureLike],
        captions: Sequence[Caption] | None = None,
        *,
        segmenter: Segmenter | None = None,
        progress: bool = True,
        source: str = "images",
    ) -> "Segments":
        """Cut images into segments, and describe each by position, shape, colour and texture.

        Args:
            images: Arrays, Pillow images or paths.
            captions: For each image, text or a list of words.
            segmenter: How to cut them. By default `Segmenter()`.
            progress: Show a bar on long work.
            source: What messages call these images.

        Returns:
            The segments, with their pixels.
        """
        pictures = tuple(as_picture(image, f"image {index}") for index, image in enumerate(images))
        words = ((),) * len(pictures) if captions is None else tuple(map(words_of, captions))
        if not pictures or len(words) != len(pictures):
            raise InputError(f"{source}: {len(pictures)} images and {len(words)} captions; give one caption an image")
        check_count(source, len(pictures), MAX_IMAGES, "images")
        for picture in pictures:
            picture.size  # noqa: B018  # a missing or foreign file fails before the long work
        segmenter = segmenter or Segmenter()
        maps, features = [], []
        for picture in progress_bar(pictures, "images", progress):
            lab = segmenter.read(picture)
            maps.append(segmenter.cut(lab))
            features.append(describe(lab, maps[-1]))
        image = np.repeat(np.arange(len(pictures)), list(map(len, features)))
        names = tuple(picture.name for picture in pictures)
        return cls(names, words, image, np.vstack(features), FEATURES, None, pictures, tuple(maps), segmenter, source)

    def columns(self, names: Sequence[str]) -> np.ndarray:
        """Pick features by name.

        Args:
            names: Their names, in any letter case or punctuation.

        Returns:
            Their values, of shape (segments, names).
        """
        own = [column_key(name) for name in self.feature_names]
        if missing := [name for name in names if column_key(name) not in own]:
            raise InputError(f"{self.source}: lacks features that the model was fitted on: {', '.join(missing)}")
        return self.features[:, [own.index(column_key(name)) for name in names]]

    @property
    def shares(self) -> np.ndarray:
        """(segments,): each one's share of its image's segments, by the feature `area` if there is one."""
        known = "area" in map(column_key, self.feature_names)
        area = self.columns(["area"])[:, 0] if known else np.ones(len(self))
        if area.min() <= 0:
            raise InputError(
                f"{self.source}: a segment of {self.names[self.image[area.argmin()]]} has no positive area"
            )
        return area / np.bincount(self.image, area)[self.image]

    def select(self, images: ArrayLike) -> "Segments":
        """Keep some images.

        Args:
            images: A mask over `names`, or indices into it.

        Returns:
            Those images' segments, in their present order.
        """
        kept = np.unique(np.arange(len(self.names))[np.asarray(images)])
        rows = np.flatnonzero(np.isin(self.image, kept))
        by_image = {
            name: tuple(values[index] for index in kept)
            for name in ("names", "captions", "pictures", "maps")
            if (values := getattr(self, name))
        }
        truth = self.truth and tuple(self.truth[row] for row in rows)
        image = np.searchsorted(kept, self.image[rows])
        return replace(self, image=image, features=self.features[rows], truth=truth, **by_image)

    def __len__(self) -> int:
        return len(self.image)

    def __repr__(self) -> str:
        return f"<Segments: {len(self)} in {len(self.names)} images, with {len(self.feature_names)} features>"
