import re
import socket

import numpy as np
import pytest
from PIL import Image

import bias_bayes as bb
from bias_bayes.commands import demo
from bias_bayes.data.geometry import iou


def test_the_demo_learns_faces_without_a_network(tmp_path, run, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("the demo opened a connection"))
    monkeypatch.chdir(tmp_path)
    result = run("demo --quick")
    assert result.status == 0
    assert "from 10 examples" in result.out
    assert "probability" in result.out
    assert "24 coins, it finds 24." in result.out
    assert float(re.search(r"90 faces and 100 other patches. Equal error rate ([\d.]+)%", result.out)[1]) < 10
    for name in demo.PICTURES:
        with Image.open(tmp_path / "demo" / name) as picture:
            assert np.std(picture) > 20
    pixels, truths = demo.scene()
    found = bb.Recognizer(bb.Views.load("demo")).detect(pixels, demo.SCENE_SIZES, top=len(truths))
    assert sum(iou(box, found.boxes).max() > 0.5 for box in truths) > len(truths) / 2

    assert "already exists" in run("demo --quick").err
    Image.new("RGB", (9, 9)).save("demo/regions.png")
    assert run("demo --quick --overwrite").status == 0
    with Image.open("demo/regions.png") as picture:
        assert picture.width > 9
