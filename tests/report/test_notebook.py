import base64
import inspect
import io
import re
from dataclasses import replace
from html import escape

import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image

import bias_bayes as bb
from bias_bayes import report

MARKUP = '"><script>alert(1)</script>'


def pictures(html):
    return [np.array(Image.open(io.BytesIO(base64.b64decode(data)))) for data in re.findall(r'base64,([^"]+)', html)]


def test_results_show_a_picture_and_keep_users_text_as_text(face_fit, photos):
    photo, views = bb.Picture.open(photos / "photo.png", MARKUP + "\udcff"), face_fit.views()
    results = [
        replace(face_fit, observations=replace(face_fit.observations, label=MARKUP)),
        views.model_copy(update={"label": MARKUP}),
        replace(bb.read_examples(photos / "test.csv"), source=MARKUP),
        bb.Recognizer(views).detect(photo, (25, 25), top=12),
    ]
    for result in results:
        html = result._repr_html_()
        assert escape(MARKUP) in html
        assert "<script" not in html
        assert len(html.encode()) < 150_000
        assert max(picture.std() for picture in pictures(html)) > 5
    assert escape(face_fit.diagnostics.verdict) in results[0]._repr_html_()


def test_an_arrays_boxes_are_drawn_in_place_and_a_stream_keeps_no_frames(face_fit):
    recognizer, image = bb.Recognizer(face_fit.views()), np.zeros((300, 600), np.uint8)
    found = replace(recognizer.detect(image, (200, 200), top=1), boxes=np.array([[300.0, 150, 450, 240]]))
    (drawn,) = pictures(found._repr_html_())
    rows, columns = np.nonzero(drawn[..., 0] > 128)
    extent = np.array([columns.min(), rows.min(), columns.max(), rows.max()]) * 600 / drawn.shape[1]
    np.testing.assert_allclose(extent, found.boxes[0], atol=4)
    assert next(recognizer.detect_all([image], (200, 200))).backdrop is None


def test_examples_whose_file_has_gone_say_so(home):
    examples = bb.read_examples("train.csv")
    (home / "images/1.png").unlink()
    html = examples._repr_html_()
    assert (len(pictures(html)), "1.png" in html) == (2, True)


def test_a_plot_takes_its_axes_last_first_or_not_at_all(face_fit):
    plt.switch_backend("agg")
    plt.close("all")
    _, (first, last) = plt.subplots(2)
    drawn = [
        report.plot_trace(first, face_fit, "region_size"),
        report.plot_trace(face_fit, "region_size", axes=last),
        report.plot_trace(face_fit, name="region_size"),
        report.figure(report.plot_trace, face_fit, "region_size").axes[0],
    ]
    figures = len(plt.get_fignums())
    plt.close("all")
    assert (drawn[:2], figures) == ([first, last], 2)
    for axes in drawn:
        np.testing.assert_array_equal(axes.lines[1].get_ydata(), face_fit.posterior["region_size"][1])


@pytest.mark.parametrize("name", [name for name in report.__all__ if name.startswith("plot_")])
def test_a_plot_documents_its_arguments_in_order(name):
    plot = getattr(report, name)
    assert re.findall(r"^    (\w+): ", inspect.getdoc(plot), re.M) == list(inspect.signature(plot).parameters)
