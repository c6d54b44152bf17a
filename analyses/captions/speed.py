"""What `captions fit` and `captions predict` cost in CPU seconds, on small and large inputs. Linux only.

Cold is the command in a process of its own. Warm is the same work in a process that has done it before.
"""

import tempfile
import time
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import skimage.data
from PIL import Image

from analyses.common import parser, publish
from analyses.speed.limits import measure
from bias_bayes import cli


def many_segments(images: int = 10_000, words: int = 200) -> None:
    """Eight segments an image, two for each of four words, with 16 features."""
    rng = np.random.default_rng(0)
    mentioned = np.array([rng.choice(words, 4, replace=False) for _ in range(images)])
    table = pd.DataFrame(rng.normal(rng.normal(size=(words, 16))[mentioned.repeat(2)], 0.7)).add_prefix("f")
    table["image"] = np.arange(images).repeat(8)
    table["caption"] = np.repeat([" ".join(f"w{word}" for word in row) for row in mentioned], 8)
    table.to_csv("many.csv", index=False, float_format="%.5g")


def large_photographs() -> None:
    names = ("astronaut", "coffee", "rocket", "chelsea")
    for name in names:
        Image.fromarray(getattr(skimage.data, name)()).resize((4000, 3000)).save(f"{name}.jpg")
    Path("large.csv").write_text("image,caption\n" + "".join(f"{name}.jpg,{name}\n" for name in names))


def warm(line: str) -> float:
    start = time.process_time()
    with suppress(SystemExit):
        cli.main(line.split())
    return round(time.process_time() - start, 2)


def main() -> None:
    data, rows = parser(__doc__).parse_args().data.resolve(), []
    cases = {
        "654 segments, 21 words": "robomedia/blobs-train.csv",
        "107 images of 160×120": "robomedia/captions-train.csv",
        "4 images of 12 megapixels": "large.csv",
        "80,000 segments, 200 words": "many.csv",
    }
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("robomedia").symlink_to(data / "robomedia")
        many_segments()
        large_photographs()
        warm("captions fit large.csv --out model")
        for case, table in cases.items():
            for line in (
                f"captions fit {table} --out model --overwrite",
                f"captions predict model {table} --out a.csv --overwrite",
            ):
                rows.append({**measure(case, line), "warm_seconds": warm(line)})
    publish("captions/speed", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
