import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_bayes import InputError
from bias_bayes.captions import read_captions
from bias_bayes.captions.reading import CaptionTable
from bias_bayes.captions.segments import words_of
from bias_bayes.errors import InputWarning

PLAIN = "image,caption,truth,area,hue\n007,sky sea,sky,0.25,-1.5\nb,,,1,2\n007,sky sea,,0.75,3\n"
FORMS = {
    "plain": PLAIN,
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "decimal comma": PLAIN.replace(",", ";").replace(".", ","),
    "tabs": PLAIN.replace(",", "\t"),
    "capitals": PLAIN.upper().replace("\nB", "\nb"),
    "title and empty rows": "Segments of May\n\n" + PLAIN.replace("\n", "\n,,,,\n"),
    "pandas": "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(PLAIN.splitlines())),
    "r": PLAIN.replace(",,,", ",NA,NA,").replace(",,", ",NA,"),
    "lists": PLAIN.replace("sky sea", "\"['sky', 'sea']\""),
    "a word a row": PLAIN.replace("sky sea", "sky", 1).replace("sky sea", "sea"),
}


def read(folder, text):
    (folder / "table.csv").write_bytes(text.encode())
    return read_captions(folder / "table.csv")


@pytest.mark.parametrize("form", FORMS)
def test_segments_as_people_save_them(form, tmp_path):
    segments = read(tmp_path, FORMS[form])
    assert (segments.names, segments.image.tolist()) == (("007", "b"), [0, 1, 0])
    assert (segments.captions, segments.truth) == ((("sea", "sky"), ()), (("sky",), (), ()))
    assert segments.features.tolist() == [[0.25, -1.5], [1, 2], [0.75, 3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ": no header"),
        ("image,caption\n", ": lists no images"),
        ("image,caption\nlost.png,sky\n", ", row 2: the image lost.png"),
        (PLAIN.replace("-1.5", "dark"), ", row 2, hue: 'dark' is not a number"),
        (PLAIN.replace("-1.5", "nan"), ", row 2, hue: 'nan' is not a finite"),
        (PLAIN.replace("\nb", "\n"), ", row 3: the image's name is empty"),
        (PLAIN.replace("hue", "Area"), ", row 1: the column area appears twice"),
        (PLAIN + "Total,,,2,3.5\n", ", row 5: looks like a row of totals"),
        ("image,caption\n" + "".join(f"{n}.png,sky\n" for n in range(20_001)), ": 20,001 images are over the limit"),
    ],
    ids=range(9),
)
def test_a_fault_is_named_with_its_place(text, message, tmp_path):
    with pytest.raises(InputError, match=re.escape(f"table.csv{message}")):
        read(tmp_path, text)


def test_a_column_of_notes_is_left_out_aloud(tmp_path):
    with pytest.warns(InputWarning, match="not used as features: note"):
        assert read(tmp_path, "image,caption,note,hue\na,sky,dark,1\na,sky,,2\n").feature_names == ("hue",)


def test_an_images_rows_are_merged_and_a_width_is_no_feature(studio):
    (studio / "two.csv").write_text("image,caption\nimages/sky-sand.png,Sky\n./images/sky-sand.png,sand\n")
    (studio / "wide.csv").write_text("image,tags,width\nimages/sky-sand.png,sand;sky,96\n")
    for table in map(CaptionTable, ("two.csv", "wide.csv")):
        assert (len(table.pictures), table.captions) == (1, [("sand", "sky")])


@given(st.lists(st.text("abéßж空-", min_size=1)), st.sampled_from([" ", ", ", ";", "|", "\n", "、"]))
def test_words_survive_any_separator(words, separator):
    assert words_of(separator.join(words)) == tuple(sorted(set(words)))
