"""How time and memory grow with the job.

python -m analyses.speed.scaling DATA [SECTION...]
"""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pandas as pd

import bias_bayes as bb
from analyses.common import ANIMALS, RIGID, parser, publish, with_parts
from analyses.speed.peers import Row, seconds


def _quick(task: bb.Task, images: int) -> bb.Fit:
    return bb.fit(task.draws(images)[0], background=task.background, quick=True, progress=False)


def growth(data: Path) -> Iterator[Row]:
    """The sampler against the number of images, and detection against pixels, views and categories."""
    task = bb.Task.load(data, "faces")
    for images in (3, 10, 30):
        fit = _quick(task, images)
        sample_again = partial(fit.with_priors, bb.Priors())
        yield {"work": "quick posterior", "by": "images", "at": images, "ms": 1000 * seconds(sample_again, 3)}

    def detection(recognizers: list[bb.Recognizer], image: np.ndarray) -> float:
        return 1000 / 4 * seconds(lambda: list(bb.detect_together(recognizers, [image] * 4, task.sizes, top=6)), 3)

    fit, tile = _quick(task, 10), np.rint(255 * task.test.pictures[0].read()).astype(np.uint8)
    designs = {count: bb.Recognizer(fit.views_of(fit.design(count=count), threshold=False)) for count in (4, 16, 32)}
    for side in (2, 4, 8):
        image = np.tile(tile, (side, side, 1))
        yield {"work": "detection", "by": "pixels", "at": image.size // 3, "ms": detection([designs[32]], image)}
    image = np.tile(tile, (2, 2, 1))
    for count, recognizer in designs.items():
        yield {"work": "detection", "by": "views", "at": count, "ms": detection([recognizer], image)}
    for count in (1, 2, 4):
        yield {"work": "detection", "by": "categories", "at": count, "ms": detection([designs[32]] * count, image)}


def loop(data: Path) -> Iterator[Row]:
    """100 quick fits in one process, on eight categories and 1 to 5 images: memory held, and code compiled so far."""
    compiled = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, _, **__: compiled.append(event) if event.endswith("backend_compile_duration") else None
    )
    tasks = [bb.Task.load(data, name) for name in (*RIGID, *ANIMALS)]
    for done in range(1, 101):
        task, first = tasks[done % len(tasks)], done % 17
        fit = bb.fit(task.train[first : first + 1 + done % 5], background=task.background, quick=True, progress=False)
        fit.views_of(fit.design(), threshold=False)
        if done in (1, 8, 16, 25, 50, 75, 100):
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            yield {"fits": done, "compiled": len(compiled), "mb": pages * os.sysconf("SC_PAGE_SIZE") >> 20}


SECTIONS = {section.__name__: section for section in (loop, growth)}


def main() -> None:
    given = with_parts(parser(__doc__), SECTIONS)
    for name in given.parts:
        publish(f"speed/{name}", pd.DataFrame(SECTIONS[name](given.data)))


if __name__ == "__main__":
    main()
