import base64
import io
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import bias_bayes as bb
from bias_bayes import report

MARKUP = '"><script>alert(1)</script>$\\frac$ {{7*7}} 苺'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += text

    def values(self, name):
        return [attributes[name] for _, attributes in self.tags if name in attributes]


@pytest.fixture
def axes():
    return Figure().add_subplot()


def test_the_page_is_complete_and_needs_no_other_file(saved_fit, face_fit):
    page = Page((saved_fit / "report.html").read_text(encoding="utf-8"))
    assert {"regions", "count", "evidence", "waic", "sensitivity", "diagnostics"} <= set(page.values("id"))
    assert face_fit.diagnostics.verdict in page.text
    assert all(address.startswith("data:") for address in page.values("src") + page.values("href"))
    assert len(page.values("src")) == len(page.values("alt")) > 10
    for source in page.values("src"):
        assert np.std(Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2])))) > 5


def test_markup_stays_text_beside_a_teachers_design(face_fit):
    seen = replace(face_fit.observations, label=MARKUP, names=tuple(f"{index}{MARKUP}" for index in range(3)))
    groups = {**face_fit.groups, "log_likelihood": face_fit.groups["log_likelihood"].assign_coords(image=[*seen.names])}
    given = bb.Design.lattice(seen.frame, 4)
    page = Page(report.report_html(replace(face_fit, observations=seen, groups=groups, given=given)))
    assert "script" not in dict(page.tags)
    assert page.text.count(MARKUP) == 5  # the title, the heading and a row for each example
    assert f"The regions on 0{MARKUP}" in page.values("alt")
    assert "The views are the 4 regions that were given" in page.text


def test_the_page_says_what_one_image_and_a_fixed_count_leave_out(face_fit):
    seen = face_fit.observations
    one = replace(
        seen, **{name: getattr(seen, name)[:1] for name in ("names", "poses", "maps", "moments", "thumbnails")}
    )
    groups = {name: group for name, group in face_fit.groups.items() if name != "log_likelihood"}
    page = Page(report.report_html(replace(face_fit, observations=one, groups=groups, count=5, recipe=None)))
    assert "undefined for one image" in page.text
    assert "The count was fixed at 5" in page.text


def test_the_count_is_drawn_as_sampled(axes, face_fit):
    report.plot_count(axes, face_fit)
    for bar in axes.patches:
        count = round(bar.get_center()[0])
        assert bar.get_height() == pytest.approx(float((face_fit.posterior["count"] == count).mean()))
    assert sum(bar.get_height() for bar in axes.patches) == pytest.approx(1)


def test_the_drawn_evidence_is_fit_less_cost(axes, face_fit):
    report.plot_evidence_split(axes, face_fit)
    lines = {line.get_label(): np.asarray(line.get_ydata()) for line in axes.lines}
    assert lines["fit"] - lines["Occam cost"] - lines["hypothesis cost"] == pytest.approx(lines["evidence"])
    assert lines["evidence"] == pytest.approx(face_fit.evidence["log_evidence"].values)


def test_a_region_is_outlined_where_it_lies(axes, face_fit):
    members = np.zeros(face_fit.observations.frame.shape, bool)
    members[1:3, 4:7] = True
    report.plot_design(axes, face_fit, bb.Design(members.reshape(1, -1)))
    sides = np.array(axes.collections[-1].get_segments())
    assert (len(sides), *sides.min(axis=(0, 1)), *sides.max(axis=(0, 1))) == (10, 4, 1, 7, 3)


def test_detections_are_drawn_in_the_images_own_pixels(axes, face_fit, photos):
    found = bb.Recognizer(face_fit.views()).detect(photos / "photo.png", (25, 25), top=2)
    report.plot_detections(axes, photos / "photo.png", found, views=True)
    assert np.array([patch.get_bbox().extents for patch in axes.patches]) == pytest.approx(found.boxes)
    assert (axes.get_xlim(), axes.get_ylim()) == ((0, 128), (128, 0))


@pytest.mark.parametrize(
    ("plot", "argument", "message"),
    [
        (report.plot_regions, 3, "examples 0 to 2"),
        (report.plot_trace, "relevance", "it has count"),
        (report.plot_coassignment, (99, 0), "outside the frame"),
    ],
)
def test_a_plot_names_what_it_takes(plot, argument, message, axes, face_fit):
    with pytest.raises(bb.InputError, match=message):
        plot(axes, face_fit, argument)
