from types import SimpleNamespace

import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageOps

from bias_bayes.sites.discovery import find_boxes, unboxed


@pytest.fixture(scope="session")
def pasted(tmp_path_factory):
    """`folder` has six scenes of 160 × 120. The first five have the astronaut's head at `boxes`, the third mirrored."""
    folder, generator = tmp_path_factory.mktemp("pasted"), np.random.default_rng(0)
    head, boxes = Image.fromarray(skimage.data.astronaut()[20:200, 145:305]), []
    for index, name in enumerate(("coffee", "rocket", "brick", "chelsea", "grass", "immunohistochemistry")):
        scene = Image.fromarray(getattr(skimage.data, name)()).convert("RGB").resize((160, 120))
        if index < 5:
            copy = ImageOps.scale(ImageOps.mirror(head) if index == 2 else head, generator.uniform(0.27, 0.4))
            x, y = generator.integers(0, np.subtract(scene.size, copy.size)).tolist()
            scene.paste(copy, (x, y))
            boxes.append((x, y, x + copy.width, y + copy.height))
        scene.save(folder / f"{index}.png")
    return SimpleNamespace(folder=folder, boxes=np.array(boxes, dtype=float))


@pytest.fixture(scope="session")
def found(pasted):
    return find_boxes(unboxed(pasted.folder), None)
