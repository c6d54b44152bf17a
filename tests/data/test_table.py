import csv
import io
import shutil

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_bayes.data import csv_text, limits, read_examples, read_pictures, reading
from bias_bayes.data.cells import cell_text
from bias_bayes.data.naming import match_labels
from bias_bayes.errors import InputError, InputWarning

HEADER = "image,x0,y0,x1,y1\n"
CLEAN = HEADER + "a.png,10.5,20,30,40\nb.png,,,,\n"


def as_text(examples):
    stream = io.StringIO()
    examples.to_csv(stream)
    return stream.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",", " "),
        CLEAN.replace(",", ";").replace("10.5", "10,5"),
        "Image\nBoxes of each image, March\n\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
        "sep=,\n" + CLEAN + "# end of file\n",
        CLEAN + CLEAN,
        " File Name ,X min (px),Y_MIN,xmax,ymax,note\na.png, 10.5,20,30,40,x\nb.png,NA,NA,NA,NA\n",
        ',y1,x1,y2,x2,image\n0,20,10.5,40,30,"a.png"\n1,,,,,b.png\n',
        HEADER + "a.png,30,40,10.5,20\nb.png\n",
    ],
)
def test_tables_as_people_save_them(text, write):
    assert as_text(read_examples(write("t.csv", text))) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "\na.png,10,38,26,38", "row 3: the box 10,38,26,38 has no height"),
        (HEADER + "a.png,0.1,0.2,0.5,0.6", "row 2: .*not fractions"),
        (HEADER + "a.png,1,2,,4", "row 2: a corner is empty"),
        (HEADER + "a.png,1,2,x,4", "row 2: 'x' is not a number"),
        (HEADER + "a.png,1,2,inf,4", "row 2: .*finite"),
        (HEADER + "a.png,1,5,2,5,30,40", "row 2: 7 cells under 5 columns"),
        (HEADER + 'a.png,1,2,"1,234",4', "row 2: .*decimals or thousands"),
        (HEADER + 'a.png,"1,5",2,1.234,4', "row 2: .*decimals or thousands"),
        (HEADER + "a.png,200,2,300,40", "row 2: .*lies outside the 100×80"),
        (HEADER + "a.png,50,2,150,40", "row 2: .*far outside"),
        (HEADER + "z.png,1,2,3,4", "row 2: the image z.png isn't in"),
        (HEADER + "sub/a.png,1,2,3,4", "row 2: the image sub/a.png isn't in"),
        (HEADER + ",1,2,3,4", "row 2: the image's name is empty"),
        (HEADER, "lists no images"),
        ("", "no header"),
        ("image,x0,y0,x1,y1,angle\na.png,1,1,9,9,30", "angle may rotate the boxes"),
        ("image,x0 (%),y0 (%),x1,y1\na.png,1,1,9,9", "row 2: only some coordinates are in percent"),
        ("image,x,y,w,h,label\na.png,1,2,30,40,cat", "row 1: no box columns"),
        ("Bild,x,y,b,h,Art\na.png,1,2,30,40,cat", "no header"),
        (" ,Label,Area,Mean\n1,a.png,40,7", "tick 'Display label' and 'Bounding rectangle'"),
        ("a.png,1,x,9,9,cat\nb.png,1,1,9,9,cat", "no header"),
        ("image,x,y,w,h\na.png,1,2,3,4", "row 1: no box columns"),
        ("image,x0,y0,x1,y1,x1\na.png,1,2,3,4,5", "x1 appears twice"),
        ("filename,width,height,class,xmin,ymin,xmax,ymax\na.png,200,160,cat,1,2,9,9", "as 200×160, but it is 100×80"),
    ],
)
def test_a_fault_names_its_file_and_row(text, message, write):
    with pytest.raises(InputError, match=rf"t\.csv.*{message}"):
        read_examples(write("t.csv", text))


@pytest.mark.parametrize("row", ["1.125;2;1,100.5;9", "1,125;2;1.100,5;9", "1,125;2;1\xa0100,5;9"])
def test_a_table_settles_its_own_number_format(row, write):
    path = write("t.csv", f"image;x0;y0;x1;y1\na.png;{row}")
    assert read_examples(path, clip=False).boxes[0].tolist() == [[1.125, 2, 1100.5, 9]]


def test_overshoot_is_clipped_unless_asked(write):
    path = write("t.csv", HEADER + "a.png,-2,10,103,40")
    assert read_examples(path).boxes[0].tolist() == [[0, 10, 100, 40]]
    assert read_examples(write("t.csv", HEADER + "a.png,-40,9,30,40"), clip=False).boxes[0].tolist() == [
        [-40, 9, 30, 40]
    ]


def test_choosing_a_label(write):
    path = write("t.csv", "image,x0,y0,x1,y1,class\na.png,1,1,9,9,cat\nb.png,1,1,9,9,dog\nc.png,2,2,9,9,cat\n")
    with pytest.raises(InputError, match=r"--label: cat \(2\), dog \(1\)"):
        read_examples(path)
    with pytest.raises(InputError, match="no box has the label 'cow'"):
        read_examples(path, label="cow")
    cats = read_examples(path, label="CAT")
    assert (cats.label, cats.labels) == ("cat", (("cat",), (), ("cat",)))


def test_labels_that_differ_in_case_are_separate_classes(write):
    path = write("t.csv", "image,x0,y0,x1,y1,label\na.png,1,1,9,9,K\nb.png,1,1,9,9,k\n")
    with pytest.raises(InputError, match="several labels"):
        read_examples(path)
    with pytest.warns(InputWarning, match="separate classes: K, k"):
        assert read_examples(path, label="k").labels == ((), ("k",))
    assert match_labels(["K", "k", "Q"], ["k", "q"]) == {"k": "k", "Q": "q"}


@pytest.mark.parametrize("column", ["cls", "cls_id", "class_idx", "Label No", "cat_id"])
def test_numeric_class_column_gives_the_labels(column, write):
    path = write("t.csv", f"image,x0,y0,x1,y1,{column}\na.png,1,1,9,9,0\na.png,2,2,9,9,1.0")
    assert read_examples(path, all_labels=True).labels == (("0", "1"),)


def test_data_frame_reads_as_its_table_file(folder, write, monkeypatch):
    path = write("t.csv", "filename,xmin,ymin,xmax,ymax,cls\na.png,10.5,20,30,40,1\nb.png,,,,,\n")
    data_frame = pd.read_csv(path)
    expected = as_text(read_examples(path))
    assert as_text(read_examples(data_frame, image_dir=folder)) == expected
    monkeypatch.chdir(folder)
    assert as_text(read_examples(data_frame.set_index("filename"))) == expected
    with pytest.raises(InputError, match="DataFrame, row 1: no box columns"):
        read_examples(data_frame.drop(columns="xmax"))


@pytest.mark.parametrize("column", ["label_name", "Category Name", "species", "object_class", "class_id", "name"])
def test_other_names_for_the_label(column, write):
    path = write("t.csv", f"image,{column},x0,y0,x1,y1\na.png,cat,1,1,9,9\na.png,dog,2,2,9,9")
    assert read_examples(path, all_labels=True).labels == (("cat", "dog"),)


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("Tier", ("Hund", "Katze"), r"Tier \(hund, katze\) wasn't read"),
        ("Klasse", (0, 1, 1), r"Klasse \(0, 1\) wasn't read"),
    ],
)
def test_a_column_that_may_matter_is_named(column, values, message, write):
    rows = [f"a.png,{index},1,9,9,{value},1e-{index}" for index, value in enumerate(values)]
    with pytest.warns(InputWarning, match=message) as caught:
        read_examples(write("t.csv", "\n".join([f"image,x0,y0,x1,y1,{column},score", *rows])))
    assert len(caught) == 1


def test_two_tables_that_list_one_name(folder, write, monkeypatch):
    monkeypatch.chdir(folder)
    tables = [write(f"{day}/t.csv", HEADER + "1.png,1,1,9,9") for day in ("may", "june")]
    for table, name in zip(tables, ("a.png", "b.png"), strict=True):
        shutil.copy(name, table.with_name("1.png"))
    joined = read_examples(tables[0]) + read_examples(tables[1])
    for pictures in (read_pictures(*tables), joined.pictures):
        assert [picture.name for picture in pictures] == ["may/1.png", "june/1.png"]


def test_copies_are_one_picture_and_repeats_one_box(folder, write):
    shutil.copy(folder / "a.png", folder / "copy.png")
    path = write("t.csv", HEADER + "a.png,1,1,9,9\nb.png,1,1,9,9\n./A.PNG,9,9,1,1\ncopy.png,2,2,9,9\n")
    assert as_text(read_examples(path)) == HEADER + "a.png,1,1,9,9\na.png,2,2,9,9\nb.png,1,1,9,9\n"


def test_two_paths_never_fall_back_to_one_image(folder, write):
    assert len(read_examples(write("t.csv", HEADER + "C:\\photos\\a.png,1,1,9,9"))) == 1
    with pytest.raises(InputError, match="would both be"):
        read_examples(write("t.csv", HEADER + "x/a.png,1,1,9,9\ny/a.png,1,1,9,9"), image_dir=folder)


@given(st.text("'=+-@ \t\n\",;a", max_size=6))
def test_guarded_text_is_no_formula_and_reads_back(text):
    stream = io.StringIO()
    csv.writer(stream).writerow([csv_text(text), "end"])
    stream.seek(0)
    cell, _ = next(csv.reader(stream, skipinitialspace=True))
    assert not cell.lstrip().startswith(tuple("=+-@"))
    assert cell_text(cell) == text


def test_a_printed_table_reads_back(folder, write):
    (folder / "a.png").rename(folder / "=a,1.png")
    first = read_examples(write("t.csv", 'image,x0,y0,x1,y1,label\n"=a,1.png",1,2,3.25,4,@cat\nb.png\n'))
    assert "\"'=a,1.png\",1,2,3.25,4,'@cat" in as_text(first)
    second = read_examples(write("u.csv", as_text(first)))
    assert (second.pictures[0].name, second.labels) == ("=a,1.png", (("@cat",), ()))


def test_pictures_are_listed_without_failing_on_one(folder, write):
    (folder / "c.png").rename(folder / "C.PNG")
    for name in ("broken.jpg", "notes.txt", "._a.png"):
        write(name, "text")
    assert [p.path.name for p in read_pictures(folder, folder / "a.png")] == ["C.PNG", "a.png", "b.png", "broken.jpg"]
    listed = read_pictures(write("t.csv", HEADER + "a.png,1,1,1,1\ngone.png\na.png,2,2,9,9"))
    assert [picture.name for picture in listed] == ["a.png", "gone.png"]
    with pytest.raises(InputError, match=r"gone\.png: no such file"):
        listed[1].read()


def test_limits_on_files_and_boxes(write, monkeypatch):
    path = write("t.csv", HEADER + "a.png,1,1,9,9\n" * 3)
    monkeypatch.setattr(reading, "MAX_BOXES", 2)
    with pytest.raises(InputError, match="limit of 2 boxes"):
        read_examples(path)
    with pytest.raises(InputError, match="limit of 500,000 rows"):
        read_examples(write("t.csv", HEADER + "a\n" * (limits.MAX_BOXES + 1)))
    with path.open("r+b") as file:
        file.truncate(limits.MAX_LABEL_BYTES + 1)
    with pytest.raises(InputError, match="limit of 100 MB"):
        read_examples(path)


def test_one_label_in_two_encodings_of_its_accent(write):
    path = write("t.csv", "image,x0,y0,x1,y1,label\na.png,0,0,9,9,caf\u00e9\nb.png,0,0,9,9,cafe\u0301\n")
    assert len(read_examples(path).objects()) == len(read_examples(path, label="CAFE\u0301").objects()) == 2
