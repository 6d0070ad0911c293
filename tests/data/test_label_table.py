import csv
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperinr.data.label_table import default_table, read_label_table
from hyperinr.errors import HyperinrError

NAMES = ["a/007.png", "a/cafe\u0301 1.JPG", "b/8.png"]
LABELS = dict(zip(NAMES, ["cat", "crème", "cat"], strict=True))
PLAIN = "file,label\na/007.png,cat\na/café 1.JPG,crème\nb/8.png,cat\n"
FORMS = {
    "plain": PLAIN.encode(),
    "Excel's UTF-8": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Western European": PLAIN.replace(",", ";").encode("cp1252"),
    "Unicode text": PLAIN.replace(",", "\t").encode("utf-16"),
    "title and gaps": ("My pets,\n,\n" + PLAIN.replace("\n", ",,\n\n") + "Total,3\n").encode(),
    "no headings": PLAIN.partition("\n")[2].encode(),
    "typed": "cat , 007.PNG\ncrème, CAFÉ 1.jpg \ncat,./b/8.png\ncat,gone.png".encode(),
    "Windows paths": "C:\\me\\a\\007.png,cat\nC:\\me\\a\\café 1.JPG,crème\nb\\8.png,cat".encode(),
    "bare numbers": ",id,age,Class\n6,7.0,1,cat\n7,café 1,2,crème\n8,8,3,cat".encode(),
}


def read(tmp_path, content, names=NAMES, column=None):
    (tmp_path / "t.csv").write_bytes(content)
    return read_label_table(tmp_path / "t.csv", names, column).labels


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_every_way_of_saving_gives_the_same_labels(tmp_path, content):
    assert read(tmp_path, content) == LABELS


def test_a_workbook_is_read(tmp_path):
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'.format
    rows = "".join(
        f"<table:table-row>{cell(name)}{cell(label)}</table:table-row>" for name, label in [(7, 1), (8, 2)]
    )
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="Sheet">{rows}</table:table>')
    assert read_label_table(tmp_path / "t.ods", NAMES).labels == {"a/007.png": "1", "b/8.png": "2"}


def test_a_column_can_be_chosen_and_empty_cells_give_no_label(tmp_path):
    content = b"file,label,Coat colour\n007.png,cat,grey\n8.png,cat,#N/A\n"
    assert read(tmp_path, content, column="coat_colour") == {"a/007.png": "grey"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "No column"),
        (b"file,label\nz.png,cat\n", "No column"),
        (b"file\n2.png\n", "no labels beside them"),
        (b"file,kind,age\n2.png,cat,3\n", r"set data.label_column .*\(file, kind, age\)"),
        (b"file,label\n2.png,cat\n2.png,dog\n", "row 3: 2.png is 'dog' here, but 'cat'"),
        (b"file,label\n1.png,cat\n", "row 2: several images are called 1.png"),
        (b"file,label\n2.png,cat, tabby\n", "more cells than headings"),
        (b'file,label\n2.png,"cat\na/1.png,dog\n', "quotation mark"),
    ],
)
def test_an_ambiguous_table_names_the_cause(tmp_path, content, message):
    with pytest.raises(HyperinrError, match=message):
        read(tmp_path, content, ["2.png", "a/1.png", "b/1.png"])


def test_two_default_tables_are_refused():
    assert default_table(["a.png", "LABELS.CSV", "old/labels.csv"]) == "LABELS.CSV"
    with pytest.raises(HyperinrError, match="choose one"):
        default_table(["labels.csv", "labels.xlsx"])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.text('ab,;"=é猫 ', min_size=1).map("x{}y".format), min_size=3, max_size=3),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_text_survives_as_a_label(tmp_path_factory, labels, separator, encoding):
    path = tmp_path_factory.getbasetemp() / "any-labels.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("file", "label"), *zip(NAMES, labels, strict=True)])
    assert read_label_table(path, NAMES).labels == dict(zip(NAMES, labels, strict=True))
