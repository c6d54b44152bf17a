"""Views on their background images: which of those hold the object, and how high the others score."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from jaxtyping import Bool

from bias_bayes.data import Picture
from bias_bayes.recognition.detections import Detections
from bias_bayes.recognition.mixture import object_probabilities
from bias_bayes.recognition.recognizer import Recognizer, search_scenes
from bias_bayes.retina.scenes import has_stock, stock_scenes, thinned
from bias_bayes.runtime.progress import progress_bar
from bias_bayes.views import Tail, Views
from bias_bayes.views.tail import FALSE_ALARMS

CROWD_FLOOR = 0.8  # of an object's expected score: what scores less makes no crowd
CEILING_MARGIN = 6.0  # nats above that score, without which weak views would pass much of any clutter
PROPOSED_SCENES = 16  # a bank with hypotheses takes as long for each as for a whole photograph
TAIL_DOF = 8  # the highest scores come in clusters, from a few of the images


def calibrate(views: Views, scenes: Sequence[Picture], *, capped: bool = True, progress: bool = False) -> Views:
    """Set the views' thresholds, from a tail fitted to their highest scores on the background.

    Args:
        views: Any thresholds that they have are replaced.
        scenes: Images without the object. Any that turn out to hold it are left out. If they are the default
            background, only the stock scenes are searched, and the threshold gets a `Tail.ceiling`.
        capped: Allow that ceiling. It is what an object is expected to score, which one example can't show.
        progress: Show a progress bar.

    Returns:
        A copy of the views with the tails of their raw and standardized scores.
    """
    if stock := has_stock(scenes):
        scenes = stock_scenes()
    scenes = thinned(scenes, PROPOSED_SCENES) if views.retina.bank.has_hypotheses else thinned(scenes)
    recognizers = [Recognizer(views, rigid=not views.deformable), *([] if stock else [_by_layout(views)])]
    stream = progress_bar(search_scenes(recognizers, scenes, top=8), "threshold", progress, len(scenes))
    found, *layouts = map(list, zip(*stream, strict=True))
    if not stock and not (found := list(compress(found, ~_holding(views, scenes, layouts[0])))):
        return calibrate(views, stock_scenes(), capped=capped, progress=progress)
    positions = sum(detections.positions for detections in found)

    def tail(scores: list[np.ndarray]) -> Tail:
        highest = np.sort(np.concatenate(scores))[-max(len(found) // 2, 12) - 1 :]
        scale = max(float(np.mean(highest[1:] - highest[0])), 1e-3) if len(highest) > 1 else 1.0
        return Tail(start=highest[0], rate=len(highest) / positions, scale=scale, dof=TAIL_DOF)

    raw = tail([detections.scores for detections in found])
    standard = tail([detections.standard_scores for detections in found])
    expected = float(views.separations.sum()) / 2
    # Other scenes reach a log ratio of 0, whatever these do. Tuned detectors were made to be silent on these very ones.
    raw = raw.model_copy(update={"start": max(raw.start, 0.0)})
    floor = max(CROWD_FLOOR * expected, raw.threshold(positions // len(found), FALSE_ALARMS))
    raw = raw.model_copy(
        update={"crowd_floor": floor, "ceiling": expected + CEILING_MARGIN if stock and capped else None}
    )
    return views.model_copy(update={"raw_tail": raw, "standard_tail": standard})


def holding_object(views: Views, scenes: Sequence[Picture]) -> Bool[np.ndarray, " scenes"]:
    """Which images more probably hold the object than not."""
    return _holding(views, scenes, [found for (found,) in search_scenes([_by_layout(views)], scenes, top=1)])


def _by_layout(views: Views) -> Recognizer:
    """Without the texture, which a wide stretch of the object's colour matches as well as the object does.

    It also tries no stretches, which saves time.
    """
    plain = {"texture": 0 * views.texture, "texture_offset": 0.0, "stretch": 0.0, "raw_tail": None}
    return Recognizer(views.model_copy(update=plain), rigid=True)


def _holding(views: Views, scenes: Sequence[Picture], found: Sequence[Detections]) -> Bool[np.ndarray, " scenes"]:
    best = np.array([detections.scores[0] for detections in found])
    is_stock = np.array([scene.path is None and scene in stock_scenes() for scene in scenes])
    return object_probabilities(best, is_stock, float(views.separations.sum()) / 2) > 0.5
