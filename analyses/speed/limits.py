"""What large inputs cost, each measured on the `bias-bayes` command in a process of its own.

Inputs over a limit run with their memory capped at 1 GB. All inputs are made from scikit-image's photographs, in a
temporary folder. CPU seconds are reported, since they depend little on what else the machine is doing. Linux only.

    python -m analyses.speed.limits
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import skimage.data
from PIL import Image

from analyses.common import publish
from bias_bayes.data import limits
from bias_bayes.sites.observing import MAX_OBJECTS

CAP = 10**9
HEADER = "image,x0,y0,x1,y1"
Row = dict[str, object]


def measure(case: str, line: str, *, refused: bool = False) -> Row:
    cap = partial(resource.setrlimit, resource.RLIMIT_DATA, (CAP, CAP)) if refused else None
    # The kernel's own peak for the process would include that of this one, which started it.
    code = """
import atexit, pathlib, bias_bayes.cli
atexit.register(lambda: pathlib.Path("status").write_text(pathlib.Path("/proc/self/status").read_text()))
bias_bayes.cli.main()
"""
    before = os.times()
    run = subprocess.run([sys.executable, "-c", code, *line.split()], capture_output=True, text=True, preexec_fn=cap)
    after = os.times()
    if run.returncode != refused or (refused and "over the limit" not in run.stderr):
        raise SystemExit(f"{line}: exit status {run.returncode}\n{run.stderr}")
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    peak = int(Path("status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return {"case": case, "command": line, "cpu_seconds": round(seconds, 1), "peak_mb": round(peak / 1e6)}


def table(name: str, rows: list[str]) -> None:
    Path(name).write_text("\n".join([HEADER, *rows]) + "\n")


def refusals() -> Iterator[Row]:
    Image.new("1", (12_500, 12_500)).save("huge.png")
    Image.new("L", (2000, 100)).save("strip.png")
    for name, size in (("long.png", limits.MAX_IMAGE_BYTES), ("long.json", limits.MAX_LABEL_BYTES)):
        with Path(name).open("wb") as file:
            file.truncate(size + 1)
    table("pixels.csv", ["huge.png,0,0,50,50"])
    table("bytes.csv", ["long.png,0,0,50,50"])
    table("rows.csv", ["strip.png,0,0,50,50"] * (limits.MAX_BOXES + 1))
    table("objects.csv", [f"strip.png,{x},0,{x + 50},50" for x in range(MAX_OBJECTS + 1)])
    boxes = [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 50, 50]}] * (limits.MAX_BOXES + 1)
    coco = {"images": [{"id": 1, "file_name": "strip.png"}], "categories": [{"id": 1, "name": "a"}]}
    Path("boxes.json").write_text(json.dumps({**coco, "annotations": boxes}))
    for case, line in {
        "an image of 156 megapixels": "inspect pixels.csv",
        "an image file over 1,000 MB": "inspect bytes.csv",
        "a label file over 100 MB": "inspect long.json",
        "a table of 500,001 rows": "inspect rows.csv",
        "a COCO file of 500,001 boxes": "inspect boxes.json",
        "a fit of 1,001 boxes": "fit objects.csv --out none",
    }.items():
        yield measure(f"refuse {case}", line, refused=True)


def growth() -> Iterator[Row]:
    patches = np.rint(skimage.data.lfw_subset() * 255).astype(np.uint8)
    for index in range(4000):
        Image.fromarray(patches[index % len(patches)]).save(f"{index}.png")
    for count in (10, 100):
        table(f"train{count}.csv", [f"{index}.png,0,0,25,25" for index in range(count)])
        if count == 10:
            measure("fill the compilation cache", "fit train10.csv --quick --out warm")
        yield measure(f"fit {count} images of 25 px", f"fit train{count}.csv --quick --out fit{count}")
    for count in (400, 4000):
        table(f"test{count}.csv", [f"{index}.png,,,," for index in range(count)])
        yield measure(f"search {count} images of 25 px", f"detect fit10 test{count}.csv --out found.csv --overwrite")


def large_photos() -> Iterator[Row]:
    astronaut = Image.fromarray(skimage.data.astronaut())
    for index in range(10):
        astronaut.resize((8000, 6000), Image.Resampling.BILINEAR, (0, index, 512, 384 + index)).save(f"{index}.jpg")
    table("large.csv", [f"{index}.jpg,2700,{1050 - 16 * index},4300,{2750 - 16 * index}" for index in range(10)])
    yield measure("fit 10 JPEGs of 48 megapixels", "fit large.csv --quick --out large")
    yield measure("search 4 JPEGs of 48 megapixels", "detect large 0.jpg 1.jpg 2.jpg 3.jpg --out found.csv --overwrite")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        rows = [row for part in (refusals, growth, large_photos) for row in part()]
    publish("speed/limits", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
