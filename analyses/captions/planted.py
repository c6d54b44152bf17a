"""Plants a lexicon of eight words in four features, adds useless ones, and measures what each estimator recovers."""

from typing import Any

import numpy as np
import pandas as pd

from analyses.common import publish
from bias_bayes.captions import fit_captions
from tests.support.captions import USEFUL, planted


def measure(lexicon: Any, images: int, useless: int, seed: int) -> dict[str, float]:
    model = fit_captions(planted(images, useless, seed), lexicon=lexicon, restarts=3, seed=seed)
    held, relevance = planted(200, useless, 1000 + seed), list(model.relevance.values())
    return {
        "lexicon_alone": 100 * model.predict(held, context=False).error(),
        "with_context": 100 * model.predict(held).error(),
        "least_useful_relevance": min(relevance[:USEFUL], default=np.nan),
        "most_useless_relevance": max(relevance[USEFUL:], default=np.nan),
        "least_step": min(np.diff(objective).min() for objective in model.objectives),
    }


def main() -> None:
    rows = [
        {"useless": useless, "lexicon": lexicon, **measure(lexicon, 80, useless, seed)}
        for useless in (0, 4, 12, 28)
        for lexicon in ("discrete", "ml", "map")
        for seed in range(5)
    ]
    groups = pd.DataFrame(rows).groupby(["useless", "lexicon"], sort=False)
    publish("captions/planted", groups.mean().assign(least_step=groups["least_step"].min()).reset_index())


if __name__ == "__main__":
    main()
