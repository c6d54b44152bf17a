"""First candidates, by matching windows of a few images against every window of the others, at a low resolution."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bias_bayes.data.geometry import iou
from bias_bayes.maths.logspace import log_mean_exp
from bias_bayes.runtime.threads import in_threads
from bias_bayes.sites.discovery.model import SCENE_GROUPS, Candidate, template_of
from bias_bayes.sites.discovery.pyramid import Level, Pyramid
from bias_bayes.sites.discovery.whitening import Shape, normalized, unfolded, without_lines

COARSE_SIDE = 8  # the root of a window's area, in cells
SHAPES = (8, 8), (5, 12), (12, 5)
CHANNELS = 10
SEED_IMAGES = 4  # images that seeds come from
SEED_RANGE = 100, 300  # the least and the most from each, for each shape
BEAM_WIDTH = 40  # candidates of each shape that are set against the background
LOG_PRIOR_MIRRORED = -2.0
WINDOW_BLOCK = 4096  # windows unfolded at a time


class _Windows(NamedTuple):
    """`where` is each one's level, facing, top and left."""

    cells: Float[np.ndarray, "windows features"]
    where: np.ndarray
    log_prior: np.ndarray

    def take(self, index: np.ndarray) -> "_Windows":
        return _Windows(*(array[index] for array in self))


def proposals(pyramids: Sequence[Pyramid], scenes: Sequence[Pyramid], most: int) -> list[Candidate]:
    """The best few that differ from each other. They depend on no random seed."""
    scored = chain.from_iterable(in_threads(partial(_of_shape, pyramids, scenes), SHAPES))
    kept: list[Candidate] = []
    for _, candidate in sorted(scored, key=lambda pair: -pair[0]):
        if len(kept) < most and not any(_alike(candidate, other) for other in kept):
            kept.append(candidate)
    return kept


def _of_shape(pyramids: Sequence[Pyramid], scenes: Sequence[Pyramid], shape: Shape) -> list[tuple[float, Candidate]]:
    levels = [pyramid.fitting(shape) for pyramid in pyramids]
    if not all(levels):
        return []
    sources = np.unique(np.linspace(0, len(pyramids) - 1, SEED_IMAGES).round().astype(int))
    seeds = template_of(np.concatenate([_seeds(levels[source], shape) for source in sources]), 1)
    # From here on an image offers only the windows that were some seed's best, and each seed is one candidate.
    shortlists = [_best_windows(seeds, own, shape) for own in levels]
    patterns = [_without_lines(shortlist.cells, shape) for shortlist in shortlists]
    chosen = np.tile(np.arange(len(seeds)), (len(pyramids), 1))
    total, scores = np.sum(patterns, axis=0), np.zeros(chosen.shape)
    for _ in range(2):
        for image, shortlist in enumerate(shortlists):
            total -= patterns[image][chosen[image]]
            found = template_of(total, len(shortlists) - 1) @ shortlist.cells.T + shortlist.log_prior
            chosen[image], scores[image] = found.argmax(axis=1), found.max(axis=1)
            total += patterns[image][chosen[image]]
    templates = template_of(total * (1 - 1 / len(shortlists)), len(shortlists) - 1)
    normalizers = [
        log_mean_exp(np.hstack([templates @ block.cells.T for block in _windows(group, shape)]), axis=1)
        for start in range(SCENE_GROUPS)
        if (group := [level for scene in scenes[start::SCENE_GROUPS] for level in scene.fitting(shape, any_size=True)])
    ]
    evidence = scores.mean(axis=0) - (np.mean(normalizers, axis=0) if normalizers else 0)
    candidates = []
    for index in np.argsort(-evidence)[:BEAM_WIDTH]:
        places = [shortlist.where[row] for shortlist, row in zip(shortlists, chosen[:, index], strict=True)]
        poses = [
            pyramid.pose(own[at[0]], shape, *at[1:]) for pyramid, own, at in zip(pyramids, levels, places, strict=True)
        ]
        candidates.append((float(evidence[index]), Candidate.of(shape, poses)))
    return candidates


def _windows(levels: Sequence[Level], shape: Shape, *, sparse: bool = False) -> Iterator[_Windows]:
    """Every window, in blocks. If `sparse`, every second one each way, as drawn. Each level is equally likely."""
    step = 1 + sparse
    for index, level in enumerate(levels):
        every = unfolded(np.ascontiguousarray(level.cells[: 1 if sparse else 2, ..., -CHANNELS:]), shape)
        facings, tops, lefts = every.shape[:3]
        height = step * max(WINDOW_BLOCK // (facings * lefts), 1)
        for top in range(0, tops, height):
            block = every[:, top : top + height : step, ::step]
            facing, row, column = np.indices(block.shape[:3]).reshape(3, -1)
            where = np.column_stack([np.full(len(row), index), facing, top + step * row, step * column])
            log_prior = (LOG_PRIOR_MIRRORED * facing - np.log(tops * lefts)).astype(np.float32)
            yield _Windows(normalized(block).reshape(len(row), -1), where, log_prior)


def _joined(parts: Sequence[_Windows]) -> _Windows:
    return _Windows(*map(np.concatenate, zip(*parts, strict=True)))


def _seeds(levels: Sequence[Level], shape: Shape) -> Float[np.ndarray, "seeds features"]:
    """Windows with much structure, and large ones first. Fixed noise spreads them over the picture."""
    windows = _joined(list(_windows(levels, shape, sparse=True)))
    patterns = _without_lines(windows.cells, shape)
    noise = np.random.default_rng(0).gumbel(size=len(patterns))
    interest = 20 * np.linalg.norm(patterns, axis=1) + windows.log_prior / 2 + noise
    return patterns[np.argsort(-interest)[: np.clip(len(patterns) // 8, *SEED_RANGE)]]


def _best_windows(templates: Float[np.ndarray, "seeds features"], levels: Sequence[Level], shape: Shape) -> _Windows:
    best = _Windows(np.zeros_like(templates), np.zeros((len(templates), 4), int), np.zeros(len(templates), np.float32))
    highest = np.full(len(templates), -np.inf)
    for block in _windows(levels, shape):
        scores = templates @ block.cells.T
        scores += block.log_prior
        rows = scores.argmax(axis=1)
        peaks = scores[np.arange(len(rows)), rows]
        better = peaks > highest
        highest[better] = peaks[better]
        for old, new in zip(best, block.take(rows[better]), strict=True):
            old[better] = new
    return best


def _without_lines(cells: Float[np.ndarray, "windows features"], shape: Shape) -> Float[np.ndarray, "windows features"]:
    return without_lines(cells.reshape(len(cells), *shape, -1)).reshape(cells.shape)


def _alike(first: Candidate, second: Candidate) -> bool:
    return bool(np.mean(iou(first.boxes, second.boxes) > 0.35) >= 0.6)
