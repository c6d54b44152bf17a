"""The features that no other analysis times, each on a small and a large input: at first use, and again.

    python -m analyses.speed.features DATA [readers] [fits]

Nothing was tuned on these inputs: made-up labels, and kangaroos.
"""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import bias_bayes as bb
from analyses.common import parser, publish, with_parts
from analyses.speed.peers import Row, seconds
from bias_bayes.report import report_html

BOXES = 10  # an image


def timed(work: dict[str, Callable[[], object]], size: str) -> Iterator[Row]:
    for name, run in work.items():
        yield {"work": name, "input": size, "first_s": seconds(run), "again_s": seconds(run)}


def readers(_: Path) -> Iterator[Row]:
    for images in (10, 5000):
        with tempfile.TemporaryDirectory() as scratch:
            folder, generator = Path(scratch), np.random.default_rng(0)
            names = [f"{index}.png" for index in range(images)]
            for name in names:
                Image.fromarray(generator.integers(256, size=(48, 64), dtype=np.uint8)).save(folder / name)
            corners = generator.integers(0, 30, (images * BOXES, 2))
            table = pd.DataFrame(np.c_[corners, corners + 16], columns=["x0", "y0", "x1", "y1"])
            table.assign(image=np.repeat(names, BOXES), label="thing").to_csv(folder / "boxes.csv", index=False)
            examples = bb.read_examples(folder / "boxes.csv")
            work = {
                "write COCO": partial(bb.write_coco, examples, folder / "coco" / "boxes.json"),
                "write VOC": partial(bb.write_voc, examples, folder / "voc"),
                "read a table": partial(bb.read_examples, folder / "boxes.csv"),
                "read COCO": partial(bb.read_examples, folder / "coco" / "boxes.json"),
                "read VOC": partial(bb.read_examples, folder / "voc"),
            }
            yield from timed(work, f"{images} images")


def fits(data: Path) -> Iterator[Row]:
    """The sweeps have that many designs, on a tenth of the test images."""
    task = bb.Task.load(data, "kangaroo")
    tenth = replace(task, test=task.test[::10])
    for images in (2, 20):
        fit = bb.fit(task.train[:images], background=task.background, progress=False)
        scanner, methods = (
            bb.Scanner(fit.views()),
            [bb.Method(regions="lattice", count=4 * k + 4) for k in range(images)],
        )
        with tempfile.TemporaryDirectory() as folder:
            work = {
                "report": partial(report_html, fit),
                "save": partial(fit.save, folder, overwrite=True),
                "load": partial(bb.load, folder),
                "tradeoff": partial(bb.tradeoff, fit),
                "evidence_surface": fit.evidence_surface,
                "checks": fit.checks,
                "loo": partial(fit.loo, progress=False),
                "scan": partial(scanner.scan, task.test.pictures[0], task.sizes, fixations=5 * images),
                "sweep": partial(
                    bb.sweep, [tenth], {str(method.count): method for method in methods}, draws=1, progress=False
                ),
            }
            yield from timed(work, f"{images} images")


def main() -> None:
    parts = {"readers": readers, "fits": fits}
    given = with_parts(parser(__doc__), parts)
    for name in given.parts:
        publish(f"speed/{name}", pd.DataFrame(parts[name](given.data)))


if __name__ == "__main__":
    main()
