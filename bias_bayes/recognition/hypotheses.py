"""The search of a bank that proposes boxes: each is resampled to the frame, and scored by the views."""

import numpy as np
from jaxtyping import Float

from bias_bayes.data import Picture
from bias_bayes.data.geometry import Sizes, area
from bias_bayes.maths.fields import field_weights
from bias_bayes.maths.student import Student
from bias_bayes.recognition.peaks import Peaks, Scan
from bias_bayes.recognition.scorer import Scorer
from bias_bayes.retina.banks.bank import GEOMETRY_RATE
from bias_bayes.retina.canvas import CELL
from bias_bayes.views import Views
from bias_bayes.views.sizes import SIZE_DOF, SIZE_SLACK

BATCH = 256  # boxes that are resampled at once


def scan_hypotheses(scorer: Scorer, picture: Picture, sizes: Sizes | None) -> Scan:
    """Score every box that the bank proposes, at its better facing.

    The score is the views' log ratio, plus the box's log prior times `Views.prior_weight`.
    """
    views, bank = scorer.views, scorer.views.retina.bank
    boxes, log_priors = bank.hypotheses(picture)
    planes = bank.planes(picture, np.array([0.0, 0, *picture.size]), 1.0)
    filters = np.stack([scorer.filters, scorer.filters[..., ::-1]][: 1 + views.both_ways])
    batches = np.split(boxes, range(BATCH, len(boxes), BATCH))
    responses = np.concatenate([_compute_responses(views, filters, planes, picture, batch) for batch in batches])
    mirrored = responses.sum(axis=2).argmax(axis=1) > 0
    view_scores = np.where(mirrored[:, None], responses[:, -1], responses[:, 0]) - views.separations / 2

    own_sizes = np.sqrt(area(boxes))
    log_priors = log_priors + _log_size_prior(views, picture, own_sizes, sizes)
    scores = view_scores.sum(axis=1) + (views.prior_weight or 1) * log_priors
    places = views.centres * views.frame.size / [views.frame.width, views.frame.height]
    places = places * np.where(mirrored[:, None], [-1, 1], 1)[:, None]
    centres = boxes[:, None, :2] + (places + 0.5) * (boxes[:, None, 2:] - boxes[:, None, :2])
    peaks = Peaks(scores, boxes, mirrored, np.zeros(len(boxes)), view_scores, centres)
    moments = np.array([len(scores), scores.sum(), scores @ scores])
    return Scan(sizes or (float(own_sizes.min()), float(own_sizes.max())), [peaks], moments)


def _compute_responses(
    views: Views,
    filters: Float[np.ndarray, "facings views channels height width"],
    planes: Float[np.ndarray, "rows columns detectors"],
    picture: Picture,
    boxes: Float[np.ndarray, "boxes 4"],
) -> Float[np.ndarray, "boxes facings views"]:
    """Each view's response, with the frame stretched over each box. A cell outside the picture adds nothing."""
    shares, frame = boxes.reshape(-1, 2, 2) / picture.size, views.frame
    pitches = (shares[:, 1] - shares[:, 0]) * CELL / [frame.width, frame.height]
    xs, ys = (
        shares.mean(axis=1)[:, [axis]] + pitches[:, [axis]] * (np.arange(cells) - (cells - 1) / 2)
        for axis, cells in enumerate(filters.shape[:2:-1])
    )
    total = np.zeros((len(boxes), *filters.shape[:2]), np.float32)
    by_size = np.split(filters, len(views.retina.sizes), axis=2)
    for size, mean, weights in zip(views.retina.sizes, views.background_mean, by_size, strict=True):
        across, columns = field_weights(xs, pitches[:, [0]] * size / CELL, planes.shape[1])
        down, rows = field_weights(ys, pitches[:, [1]] * size / CELL, planes.shape[0])
        centred = planes[rows, columns] - mean.astype(np.float32)
        strips = np.tensordot(down * ((ys > 0) & (ys < 1))[..., None], centred, 1)
        cells = (across * ((xs > 0) & (xs < 1))[..., None])[:, None] @ strips
        total += np.tensordot(cells, weights, ((1, 2, 3), (3, 4, 2)))
    return total


def _log_size_prior(views: Views, picture: Picture, sizes: np.ndarray, wanted: Sizes | None) -> np.ndarray:
    """Up to 0, which the sizes that were asked for have, or else the middle of those that the examples make likely."""
    if wanted is not None:
        return Student(0, SIZE_SLACK, SIZE_DOF).log_ratio(np.log(sizes / sizes.clip(*wanted)))
    return GEOMETRY_RATE * views.sizes.log_prior(sizes, picture.size) if views.sizes else np.zeros(len(sizes))
