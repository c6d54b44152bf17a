"""Runs docs/tutorial.ipynb."""

import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

from bias_bayes.data.geometry import iou

CELLS = json.loads((Path(__file__).parents[1] / "docs/tutorial.ipynb").read_bytes())["cells"]


# ArviZ rightly warns of so few draws.
@pytest.mark.filterwarnings("ignore:::arviz.*")
def test_the_tutorial_runs_and_finds_the_astronauts_face(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: plt.close("all"))
    namespace = {}
    for cell in CELLS:
        if cell["cell_type"] == "code":
            assert not cell["outputs"]
            exec(compile("".join(cell["source"]), cell["id"], "exec"), namespace)
    assert "slope" in namespace["own"].posterior
    assert iou(namespace["found"].boxes[0], np.array([[177, 70, 272, 165]]))[0] > 0.4
