"""From captioned segments to a caption model."""

from typing import Literal

import numpy as np

from bias_bayes.captions.context import Memory
from bias_bayes.captions.limits import MAX_COVARIANCES, MAX_PROBABILITIES, MAX_WORDS, check_count
from bias_bayes.captions.model import CaptionModel, caption_pairs
from bias_bayes.captions.reading import Source, opened
from bias_bayes.captions.scaling import Scale, normal_scores
from bias_bayes.captions.segments import Segments
from bias_bayes.captions.settings import CaptionSettings
from bias_bayes.errors import InputError
from bias_bayes.runtime.progress import progress_bar

MAX_RESTARTS = 1000


def fit_captions(
    segments: Source,
    *,
    lexicon: Literal["map", "ml", "discrete"] = "map",
    restarts: int = 8,
    seed: int = 0,
    settings: CaptionSettings | None = None,
    progress: bool = True,
) -> CaptionModel:
    """Learn which word goes with which segment, from the images' captions alone.

    Args:
        segments: `Segments`, or a table that `read_captions` takes.
        lexicon: Gaussians with inverse-Wishart covariances and shrunk means ("map"), Gaussians by maximum likelihood
            ("ml"), or quantized segments and a translation table ("discrete").
        restarts: How many runs of EM to keep the best of.
        seed: One seed gives one result.
        settings: The model's constants.
        progress: Show bars on long work, at a terminal or in a notebook.

    Returns:
        The model of the restart with the highest objective.

    Examples:
        >>> model = fit_captions("train.csv")
        >>> model.predict("photo.png").words
    """
    from bias_bayes.captions.estimation import MAXIMIZERS, run_em  # it loads JAX, which predicting doesn't need

    if lexicon not in MAXIMIZERS:
        raise InputError(f"no lexicon is named {lexicon!r}; there are {', '.join(MAXIMIZERS)}")
    for name, value, least, most in (("seed", seed, 0, 2**31 - 1), ("restarts", restarts, 1, MAX_RESTARTS)):
        if not (isinstance(value, int | np.integer) and least <= value <= most):
            raise InputError(f"{name} must be a whole number from {least} to {most}, not {value!r}")
    settings, segments = settings or CaptionSettings(), captioned_segments(segments, progress=progress)
    words = tuple(sorted(set().union(*segments.captions)))
    check_count(segments.source, len(segments) * len(words), MAX_PROBABILITIES, "segments × words")
    check_count(segments.source, len(words) * len(segments.feature_names) ** 2, MAX_COVARIANCES, "words × features²")
    pairs, captions = caption_pairs(segments, words)
    columns = zip(segments.feature_names, segments.features.T, strict=True)
    scales = tuple(Scale.of(name, column) for name, column in columns if np.ptp(column) > 0)
    if not scales:
        raise InputError(f"{segments.source}: all segments have the same features, so no word can be told from another")
    x, shares = normal_scores(scales, segments.columns([scale.name for scale in scales])), segments.shares

    chooser, *starts = np.random.default_rng(seed).spawn(restarts + 1)
    best, objectives, mean = None, [], np.zeros(len(pairs.word))
    for rng in progress_bar(starts, "restarts", progress):
        run = run_em(lexicon, x, shares, pairs, settings, rng)
        objectives.append(tuple(run.objective))
        mean += run.weights / restarts
        best = run if best is None or run.objective[-1] > best.objective[-1] else best
    assert best is not None
    kept = _remembered(segments, settings.memory, chooser)
    rows = kept[segments.image]
    memory = Memory(
        features=x[rows].round(4),
        shares=shares[rows],
        image=tuple((np.cumsum(kept) - 1)[segments.image[rows]].tolist()),
        captions=tuple(captions[index] for index in np.flatnonzero(kept)),
        weights=mean[rows[pairs.segment]].round(4),
    )
    return CaptionModel(
        words=words,
        mentions=np.bincount([word for caption in captions for word in caption]),
        counts=np.bincount(pairs.word, best.weights) + 1e-6,
        settings=settings,
        segmenter=segments.segmenter,
        scales=scales,
        lexicon=best.lexicon,
        memory=memory,
        objectives=tuple(objectives),
    )


def captioned_segments(source: Source, *, progress: bool = True) -> Segments:
    """The segments to learn from. A table without captions is refused before its images are cut."""
    source = opened(source)
    if not any(source.captions):
        raise InputError(f"{source.source}: no captions; expected a table with the columns image,caption")
    check_count(source.source, len(set().union(*source.captions)), MAX_WORDS, "distinct words")
    return source if isinstance(source, Segments) else source.segments(progress=progress)


def _remembered(segments: Segments, most: int, rng: np.random.Generator) -> np.ndarray:
    """(images,): a random choice of captioned images with at most `most` segments, or else one."""
    order = rng.permutation(np.flatnonzero(list(map(len, segments.captions))))
    count = np.searchsorted(np.cumsum(np.bincount(segments.image)[order]), most, "right")
    return np.isin(np.arange(len(segments.names)), order[: max(count, 1)])
