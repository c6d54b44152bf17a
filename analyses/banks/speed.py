"""How long each bank takes to fit and to detect. Run it on an idle machine.

    python -m analyses.banks.speed DATA [BANK...]

In a new process, each makes two quick fits of 3 faces, with their threshold. It then searches test images of faces one
at a time, those of each photograph task as a stream at that task's sizes, and two enlarged to 4000 × 3200 at the
default sizes. Decoding counts, and no image is seen twice. A first call includes compiling, unless
JAX_COMPILATION_CACHE_DIR names a cache that holds the code.
"""

import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from time import perf_counter

import pandas as pd
from PIL import Image

import bias_bayes as bb
from analyses.banks.accuracy import BANKS
from analyses.common import ANIMALS, RIGID, Task, parser, publish

STREAM = 24  # images of each task


def seconds(work: Callable[[], object]) -> float:
    start = perf_counter()
    work()
    return perf_counter() - start


def timings(tasks: list[Task], bank: str, large: list[Path]) -> dict[str, object]:
    task, fitted = tasks[0], []
    pictures = task.test.pictures

    def fit() -> None:
        examples = task.draws(3)[len(fitted)]
        fitted.append(bb.fit(examples, background=task.background, bank=bank, quick=True, progress=False).views())

    def streams() -> None:
        for index, timed in enumerate(tasks):
            start = index % 2 * STREAM  # the first two tasks share their test images
            list(recognizer.detect_all(timed.test.pictures[10 + start :][:STREAM], timed.sizes))

    row = {"bank": bank, "first_fit_s": seconds(fit), "next_fit_s": seconds(fit)}
    recognizer = bb.Recognizer(fitted[0])
    return row | {
        "first_small_ms": 1e3 * seconds(lambda: recognizer.detect(pictures[0], task.sizes)),
        "small_ms": 1e3 * seconds(lambda: [recognizer.detect(picture, task.sizes) for picture in pictures[1:6]]) / 5,
        "stream_ms": 1e3 * seconds(streams) / STREAM / len(tasks),
        "first_large_s": seconds(lambda: recognizer.detect(large[0])),
        "large_s": seconds(lambda: recognizer.detect(large[1])),
    }


def main() -> None:
    made = parser(__doc__)
    made.add_argument("banks", nargs="*", default=BANKS, metavar="BANK")
    arguments = made.parse_args()
    tasks = [Task.load(arguments.data, name) for name in RIGID + ANIMALS]
    with tempfile.TemporaryDirectory() as folder:
        large = [Path(folder, f"{index}.jpg") for index in range(2)]
        for path, picture in zip(large, tasks[0].test.pictures[6:], strict=False):
            Image.open(picture.path).resize((4000, 3200)).save(path)
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
            rows = list(fresh.map(partial(timings, tasks, large=large), arguments.banks))
    publish("banks/speed", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
