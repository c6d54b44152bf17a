"""From Robomedia's raw captioned images to words, views and detections, scored by the test images' captions.

Each word of at least 25 training captions gets a quick fit from its ten best segments: against the training images
whose captions lack it, and against the default background. A caption may leave out what is there, so a false alarm
isn't always false.
"""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

import bias_bayes as bb
from analyses.common import parser, publish
from bias_bayes.captions import Segments, fit_captions, read_captions
from bias_bayes.maths.roc import Roc


def listed(guesses: list[list[str]], test: Segments) -> dict[str, float]:
    right = sum(len(set(guess) & set(caption)) for guess, caption in zip(guesses, test.captions, strict=True))
    return {"precision": 100 * right / sum(map(len, guesses)), "recall": 100 * right / sum(map(len, test.captions))}


def detected(examples: bb.Examples, background: bb.Examples | None, test: Segments) -> dict[str, float]:
    recognizer = bb.Recognizer(bb.fit(examples, background=background, quick=True, progress=False).views())
    found: list[Any] = list(bb.detect_together([recognizer], test.pictures, (40, 120), at_least=1))
    best = np.array([detections.scores[0] for (detections,) in found])
    passed = best >= [detections.threshold for (detections,) in found]
    mentioned = np.array([examples.label in caption for caption in test.captions])
    rates = {"found": 100 * passed[mentioned].mean(), "false_alarms": 100 * passed[~mentioned].mean()}
    return {"auc": Roc.of(best[mentioned], best[~mentioned]).auc, **rates}


def main() -> None:
    folder = parser(__doc__).parse_args().data / "robomedia"
    training, test = (read_captions(folder / f"captions-{half}.csv") for half in ("train", "test"))
    model, counts = fit_captions(training), Counter(word for caption in training.captions for word in caption)
    guesses = list(model.predict(test).image_words().values())
    usual = [[word for word, _ in counts.most_common(len(guess))] for guess in guesses]
    rows = [
        {"words": "predicted", **listed(guesses, test)},
        {"words": "as many of the commonest", **listed(usual, test)},
    ]
    publish("captions/words", pd.DataFrame(rows))
    rows = []
    for word in sorted(word for word, count in counts.items() if count >= 25):
        examples = model.examples(training, word)
        for name, background in (("captions", examples), ("default", None)):
            rows.append({"word": word, "background": name, **detected(examples, background, test)})
    publish("captions/views", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
