import base64
import contextlib
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image
from skimage.transform import EuclideanTransform

from bias_bayes.data import Examples, Picture, as_picture, read_examples
from bias_bayes.data.labels.shapes import rotated_box
from bias_bayes.errors import InputError, InputWarning
from bias_bayes.export import write_coco, write_voc


def voc(x0, y0, x1, y1, name="a.png", size=(100, 80), extra=""):
    return (
        f"<annotation><filename>{name}</filename><path>C:\\me\\{name}</path>"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size><object><name>cat</name>{extra}"
        f"<bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin><xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object></annotation>"
    )


def cvat(tag, inner="", **attributes):
    listed = " ".join(f'{key}="{value}"' for key, value in attributes.items())
    shape = f'<{tag} label="cat" {listed}>{inner}</{tag}>'
    return f'<annotations><image name="a.png"><tag label="day"/>{shape}</image></annotations>'


def coco(**annotation):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": "a.png", "width": 100, "height": 80}],
            "categories": [{"id": 3, "name": "cat"}],
            "annotations": [{"image_id": 7, "category_id": 3, **annotation}],
        }
    )


def labelme(kind, points, **fields):
    shape = {"label": "cat", "shape_type": kind, "points": points, **fields}
    return json.dumps({"imagePath": "..\\x\\a.png", "shapes": [shape]})


def via(attributes=None, **shape):
    region = {"shape_attributes": shape, "region_attributes": attributes or {"animal": "cat"}}
    return json.dumps({"a.png1": {"filename": "a.png", "regions": [region]}})


def dlib(flags=""):
    box = f"<box top='20' left='10' width='40' height='40' {flags}><label>cat</label><part x='1' y='1'/></box>"
    return f"<dataset><images><image file='a.png'>{box}</image></images></dataset>"


def studio_task(*values, image="/data/upload/3/9f8e7d6c-a.png", **annotation):
    results = [{"id": "r", "original_width": 100, "original_height": 80, "value": value} for value in values]
    results.append({"type": "choices", "value": {"choices": ["day"]}})
    results.append({"type": "rating", "original_width": 100, "original_height": 80, "value": {"rating": 3}})
    return {"data": {"image": image}, "annotations": [{"result": results, **annotation}]}


def studio(*values, **options):
    return json.dumps([studio_task(*values, **options)])


def createml(image="image", boxes="annotations"):
    box = {"label": "cat", "coordinates": {"x": 30, "y": 40, "width": 40, "height": 40}}
    return json.dumps([{image: "a.png", boxes: [box]}])


def voc_attribute(name, value):
    return f"<attributes><attribute><name>{name}</name><value>{value}</value></attribute></attributes>"


def encode_bitmask(box):
    mask = Image.new("RGBA", (100, 80))
    mask.paste("black", box)
    stream = io.BytesIO()
    mask.save(stream, "PNG")
    return f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"


SIZED = {"original_width": 100, "original_height": 80}
VERTICES = [{"x": 10, "y": 50}, {"x": 50, "y": 25}, {"x": 30, "y": 75}]
PERCENT = {"x": 10, "y": 25, "width": 40, "height": 50}
STUDIO_CAT = {**PERCENT, "rectanglelabels": ["cat"]}
TURNED = f"<cx>30</cx><cy>40</cy><w>20</w><h>10</h><angle>{np.pi / 2}</angle>"
SKELETON = '<points points="10,20" outside="0"/><points points="50,60"/><points points="0,0" outside="1"/>'
OPEN_IMAGES = "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsGroupOf\na,xclick,{},1,0.1,0.5,0.25,0.75,{}\n"
MAKESENSE = "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.xml", voc(11, 21, 50, 60)),
        ("a.XML", voc(50.0, 60.0, 11, 21, name="a", size=(0, 0))),
        ("l.xml", cvat("box", xtl=50, ytl=60, xbr=10, ybr=20)),
        ("l.xml", cvat("polygon", points="10,30;50,20;30,60")),
        ("l.xml", cvat("ellipse", cx=30, cy=40, rx=20, ry=20, rotation=30)),
        ("l.xml", cvat("mask", left=10, top=20, width=40, height=40)),
        ("l.json", "\ufeff" + coco(bbox=[10, 20, 40, 40])),
        ("l.json", coco(bbox=[10, 20, 40, 40], iscrowd=1, segmentation={"counts": []}, attributes={"occluded": False})),
        ("l.json", coco(bbox=[50, 60, -40, -40])),
        ("l.json", coco(segmentation=[[10, 30, 50, 20, 30, 60]])),
        ("a.json", labelme("rectangle", [[50, 60], [10, 20]])),
        ("a.json", labelme("polygon", [[10, 30], [50, 20], [30, 60]])),
        ("a.json", labelme("circle", [[30, 40], [42, 56]])),
        ("l.json", via(name="rect", x=10, y=20, width=40, height=40)),
        ("l.json", via({"Class": {"cat": True}, "note": "x"}, name="circle", cx=30, cy=40, r=20)),
        ("l.json", via(name="polyline", all_points_x=[10, 50, 30], all_points_y=[30, 20, 60])),
        ("a.txt", "\n1 0.3 0.5 0.4 0.5\r\n\n"),
        ("a.txt", "1 0.3 0.5 0.4 0.5 0.93"),
        ("a.txt", "1 0.1 0.375 0.5 0.25 0.3 0.75"),
        ("a.txt", "1 0.1 0.375 0.5 0.25 0.3 0.75 0.93"),
        ("a.txt", "1 0.1 0.375 0.5 0.25 0.3 0.75 0.93 4"),
        ("a.txt", "1 0.3 0.25 0.5 0.5 0.3 0.75 0.1 0.5"),
        ("a.txt", "1 0.3 0.5 0.4 0.5 17"),
        ("a.txt", "1 0.3 0.5 0.4 0.5 1 0.93"),
        ("a.txt", "1 0.3 0.5 0.4 0.5 0.93 1"),
        ("a.txt", "1 0.3 0.5 0.4 0.5 0.93 2"),
        ("a.txt", "1 0.3 0.5 0.4 0.5 0.2 0.3 2 0 0 0"),
        ("a.txt", "1 0.3 0.5 0.4 0.5 0.2 0.3 2 0.4 0.6 2"),
        ("l.xml", cvat("skeleton", SKELETON)),
        ("l.xml", dlib()),
        ("l.json", createml()),
        ("a.json", createml("imagefilename", "annotation")),
        ("l.json", studio(STUDIO_CAT)),
        ("l.json", studio(STUDIO_CAT, image="/data/local-files/?d=my%20photos/a.png")),
        ("l.json", studio(STUDIO_CAT, image="s3://bucket/photos/a.png")),
        ("l.json", studio(PERCENT, {**PERCENT, "labels": ["cat"]})),
        ("l.json", studio({"points": [[10, 50], [50, 25], [30, 75]], "polygonlabels": ["cat"]})),
        ("l.json", studio({"x": 30, "y": 50, "radiusX": 20, "radiusY": 25, "ellipselabels": ["cat"]})),
        ("l.json", json.dumps([studio_task(image="b.png", was_cancelled=True), studio_task(STUDIO_CAT)])),
        (
            "l.json",
            json.dumps([{"image": "a.png", "label": [{**STUDIO_CAT, "original_width": 100, "original_height": 80}]}]),
        ),
        ("l.csv", OPEN_IMAGES.format("cat", 0)),
        ("l.csv", OPEN_IMAGES.format("cat", -1)),
        ("l.json", studio({"vertices": VERTICES, "closed": True, "vectorlabels": ["cat"]})),
        ("l.json", studio({"imageDataURL": encode_bitmask((10, 20, 50, 60)), "bitmasklabels": ["cat"]})),
        ("l.json", studio(PERCENT, {**PERCENT, "taxonomy": [["cat"]]})),
        ("l.json", studio(PERCENT, {**PERCENT, "choices": [" cat "]})),
        (
            "l.json",
            json.dumps(
                [{"image": "a.png", "box": [PERCENT | SIZED], "kind": [PERCENT | SIZED | {"taxonomy": [["cat"]]}]}]
            ),
        ),
        ("l.json", coco(bbox=[0, 0, 0, 0], segmentation=[[10, 30, 50, 20, 30, 60]])),
        ("l.csv", "image,x1,y1,x2,y2,x3,y3,x4,y4,label\na.png,30,20,50,40,30,60,10,40,cat"),
        ("l.csv", "image,x0,y0,x1,y1,x2,y2,x3,y3,label\na.png,30,20,50,60,10,40,,,cat"),
        ("l.csv", "image,left,top,width,height,x1,y1,x2,y2,x3,y3,label\na.png,10,20,40,40,15,25,30,25,20,40,cat"),
        ("l.csv", "image,x0 (%),y0 (%),x1 (%),y1 (%),label\na.png,10,25,50,75,cat"),
        ("l.csv", "image;left;top;width;height;label\na.png;10,0 %;25 %;40 %;50 %;cat"),
        ("l.csv", MAKESENSE + "cat,10,20,40,40,a.png,100,80"),
        ("l.csv", "cat,10,20,40,40,a.png,100,80"),
        ("l.csv", "a.png,10,20,50,60,cat"),
        ("l.csv", "sep=;\na.png;10,0;20;50;60;cat;"),
        ("l.json", studio({**STUDIO_CAT, "x": "10", "rotation": "0"})),
        ("l.csv", " ,Label,Area,BX,BY,Width,Height,Angle,Class\n1,a.png:0040-0030,1600,10,20,40,40,35,cat"),
    ],
)
def test_one_box_in_every_format(name, text, folder, write):
    write("classes.txt", "dog\ncat\n")
    for path in (write(name, text), folder):
        examples = read_examples(path)
        assert (examples.pictures[0].path, examples.label) == (folder / "a.png", "cat")
        assert examples.boxes[0].tolist() == [[10, 20, 50, 60]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("l.xml", cvat("box", xtl=20, ytl=35, xbr=40, ybr=45, rotation=90)),
        ("l.xml", cvat("ellipse", cx=30, cy=40, rx=10, ry=5, rotation=90)),
        ("l.json", via(name="ellipse", cx=30, cy=40, rx=10, ry=5, theta=np.pi / 2)),
        ("l.json", coco(bbox=[20, 35, 20, 10], attributes={"occluded": False, "rotation": 270.0})),
        ("a.xml", voc(21, 36, 40, 45, extra=voc_attribute("rotation", 90.0))),
        ("a.xml", voc(0, 0, 0, 0, extra=f"<robndbox>{TURNED}</robndbox>")),
        ("l.json", studio({"x": 35, "y": 37.5, "width": 20, "height": 12.5, "rotation": 90})),
        ("l.json", studio({"x": 30, "y": 50, "radiusX": 10, "radiusY": 6.25, "rotation": 90})),
    ],
)
def test_turned_shapes(name, text, write):
    assert read_examples(write(name, text)).boxes[0].tolist() == [[25, 30, 35, 50]]


@given(st.floats(-7, 7), st.floats(-50, 50), st.floats(-50, 50))
def test_a_turned_box_equals_scikit_images(angle, x, y):
    corners = np.array([[10, 20], [50, 20], [50, 30], [10, 30]])
    pivot = np.array([x, y])
    turned = EuclideanTransform(rotation=angle)(corners - pivot) + pivot
    assert_allclose(rotated_box((10, 20, 50, 30), angle, (x, y)), [*turned.min(0), *turned.max(0)], atol=1e-9)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("l.json", coco(bbox=[10, 20, 40, 40], iscrowd=1, segmentation={"counts": "abc"})),
        ("l.json", coco(bbox=[10, 20, 40, 40], iscrowd=0, ignore=True)),
        ("l.json", coco(bbox=[10, 20, 40, 40], attributes={"difficult": True})),
        ("a.xml", voc(11, 21, 50, 60, extra="<difficult>1</difficult>")),
        ("a.xml", voc(11, 21, 50, 60, extra=voc_attribute("ignore", "True"))),
        ("l.xml", cvat("box", '<attribute name="is_crowd">true</attribute>', xtl=10, ytl=20, xbr=50, ybr=60)),
        ("l.xml", dlib("ignore='1'")),
        ("a.json", labelme("rectangle", [[10, 20], [50, 60]], difficult=True)),
        ("a.json", labelme("rectangle", [[10, 20], [50, 60]], flags={"ignore": True})),
        ("l.json", via({"animal": "cat", "difficult": "yes"}, name="circle", cx=30, cy=40, r=20)),
        ("l.json", via({"animal": "cat", "is_crowd": "1"}, name="circle", cx=30, cy=40, r=20)),
        ("l.json", studio(STUDIO_CAT, {**PERCENT, "choices": ["Difficult"]})),
        ("l.csv", OPEN_IMAGES.format("cat", 1)),
        ("l.csv", "image,x0,y0,x1,y1,Difficult\na.png,10,20,50,60,TRUE"),
    ],
)
def test_a_flagged_box_is_ignored(name, text, write):
    with pytest.warns(InputWarning, match="none is an example"):
        examples = read_examples(write(name, text))
    assert (examples.objects(), examples.without_object()) == ([], [])
    assert examples.ignored[0].tolist() == [[10, 20, 50, 60]]


def test_only_the_chosen_labels_crowds_are_kept(write):
    rows = ["a.png,1,1,9,9,cat,0", "a.png,2,2,500,9,cat,1", "a.png,3,3,3,3,cat,1", "a.png,4,4,9,9,,1"]
    path = write("l.csv", "\n".join(["image,x0,y0,x1,y1,label,iscrowd", *rows, "b.png,1,1,9,9,dog,1"]))
    examples = read_examples(path)
    assert examples.labels == (("cat",), ())
    assert [boxes.tolist() for boxes in examples.ignored] == [[[2, 2, 500, 9], [4, 4, 9, 9]], []]


def test_a_cvat_shape_marked_outside_is_absent(write):
    examples = read_examples(write("l.xml", cvat("points", points="1,1;30,30", outside=1)))
    assert len(examples.without_object()) == 1


@pytest.mark.parametrize("keypoints", ["0.15 0.3 0.45 0.7", "0.15 0.3 0.98 0.45 0.7 0.6", "0.15 0.3 0.45 0.7 0.9 3"])
def test_yolo_keypoints_are_no_outline(keypoints, write):
    path = write("labels/a.txt", f"0 0.75 0.5 0.1 0.1 0.72 0.48 0.78 0.52\n0 0.3 0.5 0.4 0.5 {keypoints}")
    with pytest.raises(InputError, match=r"line 1: may be a box with keypoints, or an outline"):
        read_examples(path)
    write("pose.yml", "kpt_shape: [2, 2]\nnames: [cat]")
    assert read_examples(path).boxes[0].tolist() == [[70, 36, 80, 44], [10, 20, 50, 60]]


def test_an_oriented_yolo_box_is_no_pose(write):
    path = write("a.txt", "0 0.5 0.5 0.3 0.6 0.4 0.8 0.6 0.7")
    assert read_examples(path).boxes[0].tolist() == [[30, 40, 60, 64]]


def test_open_images_classes_get_their_names(folder, write):
    write("class-descriptions-boxable.csv", "/m/01yrx,Cat\n/m/0bt9lr,Dog\n")
    write("boxes.csv", OPEN_IMAGES.format("/m/01yrx", 0))
    examples = read_examples(folder)
    assert (examples.pictures[0].name, examples.label) == ("a.png", "Cat")


def test_label_studio_prefers_the_ground_truth(write):
    task = studio_task(STUDIO_CAT, ground_truth=True)
    task["annotations"] += studio_task({**STUDIO_CAT, "x": 30})["annotations"]
    with pytest.warns(InputWarning, match="several annotations"):
        assert read_examples(write("l.json", json.dumps([task]))).boxes[0].tolist() == [[10, 20, 50, 60]]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"taxonomy": [["pet", "cat"]]}, {"taxonomy": [["pet", "dog"]]}, ("animal+pet/cat", "animal+pet/dog")),
        ({"choices": ["cat"]}, {"choices": ["dog"]}, ("animal+cat", "animal+dog")),
        ({"choices": ["occluded"]}, {}, ("animal", "animal")),
    ],
)
def test_label_studio_region_classifications_extend_the_label(first, second, expected, write):
    results = [
        {"id": index, **SIZED, "value": PERCENT | {"x": index} | value}
        for index, classification in enumerate((first, second))
        for value in ({"rectanglelabels": ["animal"]}, classification)
    ]
    path = write("l.json", json.dumps([{"data": {"image": "a.png"}, "annotations": [{"result": results}]}]))
    with contextlib.nullcontext() if second else pytest.warns(InputWarning, match="not read as classes.*occluded"):
        assert read_examples(path, all_labels=True).labels == (expected,)


def test_label_studio_json_min_with_region_choices_is_refused(write):
    task = {"image": "a.png", "box": [PERCENT | SIZED, PERCENT | SIZED | {"x": 5}], "kind": ["cat", "dog"]}
    with pytest.raises(InputError, match="export as JSON"):
        read_examples(write("l.json", json.dumps([task])))
    task["box"] = [region | {"labels": ["pet"]} for region in task["box"]]
    with pytest.warns(InputWarning, match="export as JSON"):
        assert read_examples(write("l.json", json.dumps([task]))).labels == (("pet", "pet"),)


@pytest.mark.parametrize("empty", [{}, {"bbox": [], "segmentation": []}, {"bbox": [0, 0, 0, 0]}])
def test_empty_coco_annotation_is_skipped_and_named_by_id(empty, write):
    content = json.loads(coco(id=5, bbox=[10, 20, 40, 40]))
    content["annotations"].append({"id": 17, "image_id": 7, "category_id": 3, **empty})
    with pytest.warns(InputWarning, match="annotation with id 17"):
        assert read_examples(write("l.json", json.dumps(content))).boxes[0].tolist() == [[10, 20, 50, 60]]


@pytest.mark.parametrize(
    ("name", "text"), [("a.json", '{"shapes": [{"label": "硬币"}]}'), ("a.xml", voc(1, 1, 9, 9, name="硬币"))]
)
def test_gbk_file_is_refused_as_not_utf8(name, text, folder):
    (folder / name).write_bytes(text.encode("gbk"))
    with pytest.raises(InputError, match=f"{name}: not UTF-8 text; save it as UTF-8"):
        read_examples(folder)


def test_a_stale_name_inside_a_voc_file(folder, write):
    with pytest.warns(InputWarning, match=r"named inside b\.xml isn't the one"):
        assert read_examples(write("b.xml", voc(1, 1, 9, 9))).pictures[0].path == folder / "b.png"
    assert read_examples(write("c.xml", voc(1, 1, 9, 9, name="IMG_7.JPG"))).pictures[0].path == folder / "c.png"
    assert read_examples(write("first.xml", voc(1, 1, 9, 9))).pictures[0].path == folder / "a.png"
    Image.new("L", (30, 30)).save(folder / "b.png")  # now only the image named inside has the declared size
    assert read_examples(folder / "b.xml").pictures[0].path == folder / "a.png"


def test_voc_from_zero_to_the_full_width(write):
    assert read_examples(write("a.xml", voc(0, 0, 100, 81))).boxes[0].tolist() == [[0, 0, 100, 80]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.xml", voc(10, 38, 26, 38), "a.xml, object 1: the box 10,38,26,38 has no height"),
        ("a.xml", voc(1, 1, "x", 9), "a.xml, object 1: a value is malformed"),
        ("a.xml", voc(1, 1, 9, 9)[:-9], "a.xml: not valid XML"),
        ("a.xml", voc(1, 1, 9, 9, size=(80, 100)), "as 80×100, but it is 100×80"),
        ("l.xml", "<annotations><track/></annotations>", "video tracks"),
        ("l.json", coco(), "no annotation has a bbox"),
        ("l.json", coco(bbox=[1, 1, 9, 9], image_id=8, id=17), "annotation with id 17: no image has the id 8"),
        ("l.json", coco(bbox=[1, 1, 9, 9])[:-9], "l.json: not valid JSON"),
        ("l.json", via(name="point", cx=3, cy=4), "region 1: the box 3,4,3,4 has no width"),
        ("l.json", via({"a": "x", "b": "y"}, name="point", cx=3, cy=4), "which of the attributes a, b"),
        ("a.txt", "0 10 20 30 40", "a.txt, line 1: .*shares"),
        ("a.txt", "Car 0.0 0 1.5 10 20 30 40", "a.txt, line 1: not recognized"),
        ("a.txt", "0 0.5 0.5 0.2 0.2 -0.7", "a.txt, line 1: -0.7 is neither a confidence nor a track"),
        ("z.txt", "0 0.5 0.5 0.2 0.2", "the image z isn't in"),
        ("l.json", '[{"boxes": []}]', r"label files \(l.json\) aren't recognized"),
        ("l.json", studio({"rle": [0, 1], "brushlabels": ["cat"]}), "region 1: brush strokes"),
        ("l.csv", MAKESENSE + "cat,10,20,40,40,a.png,200,160", "as 200×160, but it is 100×80"),
        ("l.csv", " ,BX,BY,Width,Height\n1,10,20,40,40", "no column among .* names the image"),
        ("l.csv", " ,Label,BX,BY,Width,Height\n1,a.png,6.5,13,26,26", "row 2: .*units of a scale"),
        ("labelTxt/a.txt", "1 1 9 1 9 9 1 9 cat 0", "a.txt, line 1: not recognized as YOLO"),
        ("boxes.txt", "a.png 1 10 20 40 40", r"label files \(boxes.txt\) aren't recognized"),
        ("RoiSet.zip", "", r"label files \(RoiSet.zip\) aren't recognized"),
        ("boxes.yaml", "- {path: a.png, x: 1}", r"label files \(boxes.yaml\) aren't recognized"),
        ("ann/a.geojson", "{}", r"label files \(ann/a.geojson\) aren't recognized"),
        ("l.json", studio({"spline": [1, 2], "labels": ["cat"]}), "region 1: shapes of this type"),
        ("l.json", studio({"vertices": [{"x": 1, "y": 1, "isBezier": True}]}), "region 1: Bezier curves"),
        ("l.json", studio({"imageDataURL": "data:image/png;base64,AAAA"}), "bitmask isn't a readable PNG"),
        ("l.csv", "image,x0,y0,x1,y1,ignore\na.png,1,1,9,9,x", "row 2: ignore is 'x'"),
        ("a.xml", voc(1, 1, 9, 9, extra="<difficult>maybe</difficult>"), "object 1: difficult is 'maybe'"),
        ("l.json", coco(bbox=[1, 1, 9, 9], iscrowd=2), "iscrowd is '2'"),
        ("a.mat", "", r"label files \(a.mat\) aren't recognized"),
        ("labels/a.dat", "", r"label files \(a.dat\) aren't recognized"),
    ],
)
def test_a_fault_names_its_place(name, text, message, folder, write):
    write(name, text)
    with pytest.raises(InputError, match=message):
        read_examples(folder)


def test_a_folder_of_images_then_of_several_sets(folder, write):
    write("README.txt", "Photos from the field")
    assert [len(boxes) for boxes in read_examples(folder).boxes] == [0, 0, 0]
    write("a.xml", voc(1, 1, 9, 9))
    write("meta.json", "{}")
    with pytest.warns(InputWarning, match=r"passed over meta\.json"):
        assert len(read_examples(folder)) == 1
    write("l.json", coco(bbox=[1, 1, 9, 9]))
    with pytest.raises(InputError, match="several sets"):
        read_examples(folder)


def test_a_yolo_data_set_with_an_empty_file(folder, write):
    (folder / "images/train").mkdir(parents=True)
    for name in ("a.png", "b.png"):
        (folder / name).rename(folder / "images/train" / name)
    write("data.yaml", "names:\n  0: no\n  1: cat\n")
    write("labels/train/a.txt", "0 0.3 0.5 0.4 0.5")
    write("labels/train/b.txt", "")
    assert read_examples(folder / "labels/train").labels == (("no",), ())


@pytest.mark.parametrize(
    ("box", "size", "note"),
    [((11, 21, 30, 30), (100, 40), "were turned"), ((11, 11, 20, 30), (40, 100), None)],
)
def test_boxes_land_on_a_rotated_photo(box, size, note, folder, write):
    stored = np.zeros((40, 100), np.uint8)
    stored[20:30, 10:30] = 255
    tags = Image.Exif()
    tags[274] = 6
    Image.fromarray(stored).save(folder / "a.png", exif=tags)
    path = write("a.xml", voc(*box, size=size))
    if note:
        with pytest.warns(InputWarning, match=f"before the EXIF rotation.*{note}"):
            examples = read_examples(path)
    else:
        examples = read_examples(path)
    ((picture, found),) = examples.objects()
    assert picture.read(found).shape == (20, 10, 3)
    assert picture.read(found).min() == 1
    with pytest.warns(InputWarning, match="fit only the upright image"):
        assert read_examples(write("a.xml", voc(1, 61, 9, 90, size=(100, 40)))).boxes[0].tolist() == [[0, 60, 9, 90]]


@pytest.mark.parametrize(("writer", "name"), [(write_coco, "out/views.json"), (write_voc, "out")])
def test_exports_read_back(writer, name, folder, tmp_path):
    (folder / "other").mkdir()
    namesake = (folder / "b.png").rename(folder / "other/a.png")
    examples = Examples(
        (
            Picture.open(folder / "a.png"),
            Picture.open(namesake),
            as_picture(np.eye(30)),
            Picture.open(folder / "c.png"),
        ),
        (np.array([[0, 0, 100, 80], [0.1, 2.7, 30.3, 9]]), np.array([[5, 5, 9, 9]]), np.array([[1, 2, 3, 4]]), []),
        (("<b>é & 眼</b>", "=1"), ("view 2",), ("view 2",), ()),
    )
    writer(examples, tmp_path / name)
    back = read_examples(tmp_path / name, all_labels=True)

    def content(examples):
        parts = zip(examples.pictures, examples.boxes, examples.labels, strict=True)
        return {picture.read().tobytes(): (boxes.tolist(), labels) for picture, boxes, labels in parts}

    assert content(back) == content(examples)


def test_coco_export_is_read_by_globox(folder, tmp_path):
    from globox import AnnotationSet

    write_coco(Examples.from_arrays([folder / "a.png"], [(1, 2, 30, 40)]), tmp_path / "l.json")
    assert_allclose(AnnotationSet.from_coco(tmp_path / "l.json")["a.png"].boxes[0].ltrb, (1, 2, 30, 40))


def test_labels_in_subfolders_are_pointed_to(folder, write):
    write("notes/readme.txt", "Taken in May.")
    assert len(read_examples(folder)) == 3
    write("may/a.txt", "0 0.5 0.5 0.2 0.2")
    write("june/boxes.csv", "image,x0,y0,x1,y1")
    with pytest.raises(InputError, match=r"name one of its subfolders \(june, may\)"):
        read_examples(folder)
