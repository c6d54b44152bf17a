"""Cross-validates the caption model's settings on Robomedia's training images: the defaults, and one change at a time.

Each figure is the error on held-out images, over three random splits into six folds, with two restarts a fit.
"""

from typing import Any

import numpy as np
import pandas as pd

from analyses.common import parser, publish
from bias_bayes.captions import CaptionSettings, Segments, fit_captions, read_captions

CHANGES: dict[str, dict[str, tuple[float, ...]]] = {
    "map": {
        "coverage": (0, 10),
        "odds": (0.3, 3),
        "variance": (0.45, 0.85),
        "variance_strength": (1000,),
        "pooling": (50,),
        "relevance_strength": (1000,),
        "neighbours": (0,),
        "scene": (0,),
    },
    "ml": {"floor": (0.001, 0.1, 0.3, 0.5, 0.7)},
    "discrete": {"clusters": (12, 25, 50, 100), "smoothing": (0.1, 1, 10)},
}


def cross_validate(segments: Segments, lexicon: Any, **settings: Any) -> dict[str, float]:
    errors = []
    for split in range(3):
        folds = np.random.default_rng(split).permutation(len(segments.names)) % 6
        for fold in range(6):
            training, held = segments.select(folds != fold), segments.select(folds == fold)
            model = fit_captions(training, lexicon=lexicon, restarts=2, seed=fold, settings=CaptionSettings(**settings))
            errors.append([model.predict(held, context=context).error() for context in (False, True)])
    return dict(zip(("lexicon_alone", "with_context"), 100 * np.mean(errors, axis=0), strict=True))


def main() -> None:
    segments = read_captions(parser(__doc__).parse_args().data / "robomedia/blobs-train.csv")
    rows = []
    for lexicon, changes in CHANGES.items():
        rows.append({"lexicon": lexicon, "change": "defaults", **cross_validate(segments, lexicon)})
        rows += [
            {"lexicon": lexicon, "change": f"{name}={value:g}", **cross_validate(segments, lexicon, **{name: value})}
            for name, values in changes.items()
            for value in values
            if value != getattr(CaptionSettings(), name)
        ]
    publish("captions/settings", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
