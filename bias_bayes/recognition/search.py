"""Exhaustive search over place, size and warp: from pictures to the peaks of the views' score."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from bias_bayes.data import Picture
from bias_bayes.data.geometry import Sizes
from bias_bayes.errors import InputError
from bias_bayes.recognition.hypotheses import scan_hypotheses
from bias_bayes.recognition.outline import Outliner
from bias_bayes.recognition.peaks import Finding, Scan, Tile, TiledSheet
from bias_bayes.recognition.rigid import Spectrum
from bias_bayes.recognition.scorer import MAX_OVERHANG, Scorer
from bias_bayes.recognition.star import MAX_PART_SHIFT
from bias_bayes.retina.canvas import Canvas, Cells
from bias_bayes.retina.maps import centred_sheet
from bias_bayes.retina.planes import canvas_planes
from bias_bayes.retina.sheets import SHEET, Sheet, pack, tiles
from bias_bayes.runtime.threads import in_threads
from bias_bayes.views import Views

SCALES_PER_OCTAVE = 3  # views are learned from fixations that differ more in scale than these steps do
DENSE_SCALES_PER_OCTAVE = 6
MAX_LEVEL_PIXELS = 200_000_000  # pixels of the image at the finest scale
GROUP_PICTURES, GROUP_PIXELS = 32, 3_000_000  # the most pictures that share sheets, and pixels that they hold
LOOKAHEAD = 200  # tiles that the packing chooses from

Job = tuple[Picture, Sizes | None]
Places = list[tuple[Tile, Cells]]


def scales(views: Views, picture: Picture, sizes: Sizes | None) -> np.ndarray:
    """The object sizes to try, in pixels. Where the object fits at none of `sizes`, just the least of them."""
    frame = views.frame
    room, sides = np.array(picture.size), np.array([frame.width, frame.height])
    fitting = np.sort(room) / np.sort(sides) if views.turned else room / sides
    largest = frame.size * min(fitting) / (1 - 2 * MAX_OVERHANG)
    extent = float(np.sqrt(np.prod(picture.size, dtype=float)))
    per_octave = DENSE_SCALES_PER_OCTAVE if views.dense_scales else SCALES_PER_OCTAVE
    if sizes is None and views.sizes is not None:
        # The zooms don't depend on the views, so that categories can share them.
        ends = per_octave * np.log2(views.sizes.searched(extent) / frame.size)
        # The least sizes are unlikely and cost the most, so the finest level serves a whole step below it.
        ends = np.c_[np.minimum(np.ceil(ends[:, 0]), np.rint(ends.mean(axis=1))), np.rint(ends[:, 1])]
        steps = frame.size * 2 ** (np.union1d(*(np.arange(first, last + 1) for first, last in ends)) / per_octave)
    else:
        least = min(max(0.6 * frame.size, extent / views.retina.bank.across), 0.85 * views.smallest * extent)
        low, high = sizes or (min(least, largest), largest)
        count = per_octave * np.log2(high / low)
        steps = np.geomspace(low, high, 1 + (round(count) if views.dense_scales else math.ceil(count - 0.2)))
    low = steps[0]
    if (extent * frame.size / low) ** 2 > MAX_LEVEL_PIXELS:
        raise InputError(
            f"{picture.name}: objects of {low:.3g} px would need this image at over {MAX_LEVEL_PIXELS // 10**6} "
            "megapixels; search for larger sizes"
        )
    return steps[steps <= max(largest, low) * (1 + 1e-9)]


def search(
    models: Sequence[Scorer], jobs: Iterable[Job], max_peaks: int
) -> Iterator[tuple[Picture, list[Scan]] | InputError]:
    """For each picture in order, one scan per model, with at most `max_peaks` peaks a tile; or its error.

    The models share the rescaled pictures, which share sheets. Those with one retina and one mean of the background
    also share the retina's pass. Every core decodes pictures and scores sheets, so that one large picture keeps them as
    busy as many small ones do.
    """
    plan = _Plan(models, max_peaks)

    def steps() -> Iterator[tuple[Places, list[_Opened | InputError]]]:
        """Each group's sheets, and then the group itself."""
        for group in _groups(in_threads(plan.open, jobs, ahead=1)):
            cut = (tile for opened in group if isinstance(opened, _Opened) for tile in opened.tiles)
            yield from ((places, []) for places in pack(cut, margin=plan.margin, gaps=plan.gaps, ahead=LOOKAHEAD))
            yield [], group

    for findings, finished in in_threads(lambda step: (plan.score(step[0]), step[1]), steps()):
        for scan, peaks, moments in findings:
            scan.parts.append(peaks)
            scan.moments += moments
        yield from (opened if isinstance(opened, InputError) else (opened.picture, opened.scans) for opened in finished)


class _Opened(NamedTuple):
    picture: Picture
    scans: list[Scan]
    tiles: list[Tile]


def _groups(pictures: Iterable[_Opened | InputError]) -> Iterator[list[_Opened | InputError]]:
    """Pictures that share sheets. Each holds its canvas or its array, so few large ones wait at a time."""
    group, held = list[_Opened | InputError](), 0
    for opened in pictures:
        group.append(opened)
        if isinstance(opened, _Opened):
            is_reduced = opened.tiles and opened.picture.path
            held += math.prod(opened.tiles[0].canvas.image.size if is_reduced else opened.picture.size)
        if len(group) == GROUP_PICTURES or held > GROUP_PIXELS:
            yield group
            group, held = [], 0
    yield group


class _Plan:
    """How the models' pictures are cut into tiles, and the sheets of those scored."""

    def __init__(self, models: Sequence[Scorer], max_peaks: int) -> None:
        self.models, self.max_peaks, self.passes = models, max_peaks, defaultdict(list)
        for index, model in enumerate(models):
            retina, mean = model.views.retina, model.views.background_mean
            self.passes[retina.bank, retina.sizes, mean.tobytes()].append(index)
        support = max(model.views.retina.support for model in models)
        # One cell more for the neighbour that places a peak.
        halves = np.array([model.shapes.max(axis=0) // 2 + 1 for model in models])
        boxes = np.array([model.box_shape for model in models])
        self.margin = max(support, MAX_PART_SHIFT, *(model.views.reach for model in models))
        self.overlap = tuple((halves.max(axis=0) + support).tolist())
        beyond = (halves - boxes // 2 + np.ceil(MAX_OVERHANG * boxes).astype(int)).max(axis=0)
        self.gaps = tuple(np.maximum(beyond, 2 * self.margin).tolist())

    def open(self, job: Job) -> _Opened | InputError:
        picture, sizes = job
        try:
            scans, wanted = list[Scan](), {}
            for index, model in enumerate(self.models):
                if model.views.retina.bank.has_hypotheses:
                    scans.append(scan_hypotheses(model, picture, sizes))
                else:
                    wanted[index] = steps = scales(model.views, picture, sizes)
                    scans.append(Scan((float(steps[0]), float(steps[-1]))))
            if not wanted:
                return _Opened(picture, scans, [])
            # Models with planes have a canvas of their own, whose zoom sets the planes' resolution.
            levels = defaultdict[tuple[bool, float], list[int]](list)
            for index, steps in wanted.items():
                views = self.models[index].views
                for zoom in (views.frame.size / steps).round(9).tolist():
                    levels[views.retina.bank.has_planes, zoom].append(index)
            canvas = Canvas.of(picture, max(zoom for _, zoom in levels))
            canvases = {has_planes: replace(canvas, zoom=zoom) for has_planes, zoom in sorted(levels)}
            # Here, so that a picture that the bank refuses fails alone, and no two sheets compute the same planes.
            for (has_planes, zoom), indices in levels.items():
                for index in indices * has_planes:
                    canvas_planes(canvases[True], zoom, self.models[index].views.retina.bank)
        except InputError as error:
            return error
        cut = []
        for model, scan in zip(self.models, scans, strict=True):
            if model.views.outline is not None:
                scan.outliner = Outliner(model.views, canvases[model.views.retina.bank.has_planes], scan.sizes)
        for ((has_planes, zoom), indices), mirrored in product(levels.items(), (False, True)):
            users = {index: scans[index] for index in indices if self.models[index].needs_mirrored_pictures >= mirrored}
            level = canvas.level_shape(zoom)
            parts = tiles(level, SHEET - max(self.gaps), self.overlap) if users else []
            cut += [Tile(users, canvases[has_planes], zoom, mirrored, level, whole, core) for whole, _, core in parts]
        return _Opened(picture, scans, cut)

    def score(self, places: Places) -> list[Finding]:
        if not places:
            return []
        sheet = Sheet.of([(tile.patch(), where) for tile, where in places], self.margin)
        tiled = TiledSheet(sheet, [tile for tile, _ in places])
        needed = {index for tile in tiled.tiles for index in tile.scans}
        passes = ([index for index in shared if index in needed] for shared in self.passes.values())
        return [finding for indices in passes if indices for finding in self._pass(tiled, indices)]

    def _pass(self, tiled: TiledSheet, indices: list[int]) -> Iterator[Finding]:
        """One pass of the retina over a sheet, for models that share it and a background."""
        first = self.models[indices[0]].views
        inside, maps = tiled.sheet.masks[0], centred_sheet(tiled.sheet, first.background_mean, first.retina)
        spectrum = Spectrum(np.asarray(maps).reshape(-1, *inside.shape), inside)
        for index in indices:
            yield from tiled.findings(index, self.models[index], self.models[index].score(spectrum), self.max_peaks)
