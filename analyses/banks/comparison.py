"""Does the held-out search pick the bank with the lower test error?

    python -m analyses.banks.comparison DATA [--bank NAME] [--tasks NAME ...] [--draws N]

Gabor is compared with one other bank, on each task's first draws of 5 and of 10 images, by the score that `--bank auto`
uses. The banks `differ` where the 95% bootstrap interval, over test images, of their difference in error excludes 0.
"""

import json
from itertools import product

import numpy as np
import pandas as pd

import bias_bayes as bb
from analyses.common import Task, parser, publish

RESAMPLES = 300


def measured(task: Task, bank: str, images: int, draw: int) -> tuple[float, np.ndarray]:
    """The held-out score; and the test error in percent, on all test images and then on each resample of them."""
    fit = bb.fit(task.draws(images)[draw], background=task.background, bank=bank, quick=True, progress=False)
    recognizer = bb.Recognizer(fit.views_of(fit.design(), threshold=False))
    record = task.judge(list(recognizer.detect_all(task.test.pictures, task.sizes, top=task.top)))
    resamples = np.random.default_rng(0).integers(len(task.test), size=(RESAMPLES, len(task.test)))
    errors = [100 * task.errors(*record, rows)[0] for rows in (slice(None), *resamples)]
    return float(fit.held_out(progress=False)["log_probability"].sum()), np.array(errors)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--bank", default="pca-gradient")
    options.add_argument("--tasks", nargs="+")
    options.add_argument("--draws", type=int, default=1)
    arguments, rows = options.parse_args(), []
    names = arguments.tasks or json.loads((arguments.data / "tasks.json").read_bytes())
    for task in (Task.load(arguments.data, name) for name in names):
        cells = [
            (images, draw) for images, draw in product((5, 10), range(arguments.draws)) if task.draws(images)[draw:]
        ]
        # By bank, since only the last background's statistics are kept.
        results = ([measured(task, bank, *cell) for cell in cells] for bank in ("gabor", arguments.bank))
        for (images, draw), (score, errors), (other_score, other_errors) in zip(cells, *results, strict=True):
            low, high = np.quantile((errors - other_errors)[1:], [0.025, 0.975])
            rows.append(
                {"task": task.name, "images": images, "draw": draw, "gabor_score": score, "other_score": other_score}
                | {"gabor_error": errors[0], "other_error": other_errors[0], "differ": low > 0 or high < 0}
                | {"right": (score >= other_score) == (errors[0] <= other_errors[0])}
            )
            print(*rows[-1].values(), flush=True)
    table = pd.DataFrame(rows)
    publish(f"banks/comparison_{arguments.bank}", table)
    print(f"Right in {table.right[table.differ].sum()} of the {table.differ.sum()} cells where the banks differ.")


if __name__ == "__main__":
    main()
