"""The lexicons side by side on Robomedia's given segments, and the relevance of their 16 features.

Each is fitted on the training images' captions and scored on the test images' true words: with one restart under 20
seeds, and with the default of eight under 10. The interval resamples test images.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import bootstrap

from analyses.common import parser, publish
from bias_bayes.captions import CaptionModel, CaptionSettings, Labelling, fit_captions, read_captions

METHODS: dict[str, dict[str, Any]] = {
    "discrete": {"lexicon": "discrete"},
    "ml, floor 0.001": {"lexicon": "ml", "settings": CaptionSettings(floor=0.001)},
    "ml": {"lexicon": "ml"},
    "map": {"lexicon": "map"},
}


def summary(labellings: list[Labelling]) -> dict[str, float]:
    errors = 100 * np.array([labelling.errors() for labelling in labellings])  # (seeds, images)
    runs, labelled = errors.mean(axis=1), list(map(bool, labellings[0].segments.truth))
    low, high = bootstrap([errors.mean(axis=0)], np.mean, method="percentile", rng=0).confidence_interval
    confidence = 100 * np.mean([labelling.confidence[labelled] for labelling in labellings])
    spread = {"sd": runs.std(), "least": runs.min(), "most": runs.max()}
    return {"error": runs.mean(), "low": low, "high": high, **spread, "seed_0": runs[0], "confidence": confidence}


def relevance(models: list[CaptionModel]) -> pd.DataFrame:
    table = pd.DataFrame([model.relevance for model in models]).agg(["mean", "std"]).T
    return table.sort_values("mean", ascending=False).rename_axis("feature").reset_index()


def main() -> None:
    folder = parser(__doc__).parse_args().data / "robomedia"
    training = replace(read_captions(folder / "blobs-train.csv"), truth=None)
    test = read_captions(folder / "blobs-test.csv")
    test = replace(test, captions=((),) * len(test.names))
    usual = pd.Series(training.captions).explode().mode()[0]
    rows = [
        {"method": f"most frequent word ({usual})", **summary([Labelling(test, (usual,), np.ones((len(test), 1)))])}
    ]
    for method, options in METHODS.items():
        for restarts, seeds in ((1, 20), (8, 10)):
            models = [fit_captions(training, restarts=restarts, seed=seed, **options) for seed in range(seeds)]
            step = min(np.diff(objective).min() for model in models for objective in model.objectives)
            for context in (False, True):
                figures = summary([model.predict(test, context=context) for model in models])
                rows.append({"method": method, "restarts": restarts, "context": context, **figures, "least_step": step})
    publish("captions/accuracy", pd.DataFrame(rows))
    publish("captions/relevance", relevance(models))


if __name__ == "__main__":
    main()
