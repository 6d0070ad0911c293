import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperinr.data.label_table import read_label_table
from hyperinr.errors import HyperinrError
from tests.data.folders import noise, prepare_folder, save

NAMES = ["000002.jpg", "170000.jpg", "202599.jpg"]  # the last is also the number on the count line
HEADINGS = ["5_o_Clock_Shadow", "Smiling", "Young"]
VALUES = dict(zip(NAMES, [[0, 1, 1], [1, 0, 1], [0, 0, 0]], strict=True))
OFFICIAL = (
    "202599\r\n5_o_Clock_Shadow Smiling Young \r\n000001.jpg  1  1 -1\r\n"
    "000002.jpg -1  1  1\r\n170000.jpg  1 -1  1\r\n202599.jpg -1 -1 -1\r\n"
)
COMMAS = "\n".join(",".join(line.split()) for line in OFFICIAL.splitlines())
CSV = COMMAS.replace("202599\n", "image_id,")
FORMS = {
    "official": OFFICIAL,
    "no count line": OFFICIAL.partition("\n")[2],
    "through a spreadsheet": COMMAS.replace("202599\n", "202599,,,\n").replace("Young", "Young,"),
    "csv": CSV,
    "zeros and semicolons": CSV.replace("-1", "0").replace(",", ";"),
    "words": CSV.replace(",-1", ",FALSE").replace(",1", ",TRUE"),
    "formatted numbers": CSV.replace(",-1", ",\N{MINUS SIGN}1").replace(",1", ",1.00E+00"),
    "a row of units": CSV.replace("Young", "Young\n,-,-,-"),
    "bare numbers": CSV.replace(".jpg", "").replace("00000", ""),
    "a data frame": "\n".join(f"{n - 1 if n else ''},{line}" for n, line in enumerate(CSV.splitlines())),
}


def read(folder, text, column=None):
    (folder / "table.txt").write_bytes(text.encode())
    return read_label_table(folder / "table.txt", NAMES, column).labels


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_every_form_of_the_table_gives_the_same_attributes(tmp_path, text):
    table = read(tmp_path, text)
    assert table.names == HEADINGS
    assert {name: row.tolist() for name, row in table.values.items()} == VALUES


def test_one_attribute_can_be_the_class(tmp_path):
    assert read(tmp_path, OFFICIAL, "smiling") == dict(zip(NAMES, ["1", "-1", "-1"], strict=True))


def test_other_columns_are_named_and_an_empty_cell_is_unknown(tmp_path):
    table = read(
        tmp_path, "file,age,a,b,c,d\n000002.jpg,31,1,0,0,1\n170000.jpg,45,,1,0,0\n202599.jpg,28,0,0,1,1"
    )
    assert (table.names, table.other_columns, table.values["170000.jpg"].tolist()) == (
        ["a", "b", "c", "d"],
        ["age"],
        [-1, 1, 0, 0],
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (OFFICIAL.replace("1 -1  1", "1 -l  1"), "row 5: Smiling is '-l'"),
        (OFFICIAL.replace("1 -1  1", "1  0  1"), "row 5: Smiling is '0'"),
        (OFFICIAL + "170000.jpg 1 1 1", "row 7: an earlier row gives 170000.jpg other attributes"),
        (OFFICIAL.split("\n", 2)[2], "a heading over each column"),
        ("file,species,is_valid,is_test\n000002.jpg,cat,1,0\n170000.jpg,dog,0,1", "set data.label_column"),
        (CSV.replace("-1", ""), "5_o_Clock_Shadow is only yes or empty"),
        (CSV.replace(",Young", ""), "a heading over each column"),
    ],
)
def test_a_faulty_table_names_the_cause(tmp_path, text, message):
    with pytest.raises(HyperinrError, match=message):
        read(tmp_path, text)


@given(st.integers(2, 40), st.integers(0, 99), st.sampled_from(" ,;\t"), st.sampled_from(["", "file"]))
def test_any_attributes_survive(tmp_path_factory, count, seed, separator, corner):
    values = np.random.default_rng(seed).integers(2, size=(3, count))
    rows = [[*filter(None, [corner]), *(f"a{i}" for i in range(count))]]
    rows += [[name, *map(str, 2 * row - 1)] for name, row in zip(NAMES, values, strict=True)]
    table = read(tmp_path_factory.getbasetemp(), "\n".join(map(separator.join, rows)))
    assert table.names == rows[0][-count:]
    np.testing.assert_array_equal([table.values[name] for name in NAMES], values)


@pytest.mark.parametrize(
    ("images", "table", "named"),
    [
        ("celeba/img_align_celeba", "celeba/list_attr_celeba.txt", False),
        ("img_align_celeba/img_align_celeba", "list_attr_celeba.csv", False),
        ("faces", "../mine.txt", True),
    ],
)
def test_celeba_takes_its_attribute_table(tmp_path, images, table, named):
    files = ["7_000002.png", "170000.png", "202599.png", "000003.png"]
    for seed, name in enumerate(files):
        save(tmp_path / "root" / images / name, noise(seed, 20, 16))
    path = tmp_path / "root" / table
    path.write_text(CSV if path.suffix == ".csv" else OFFICIAL)
    data = prepare_folder(tmp_path / "root", source="celeba", size=16, labels=str(path) if named else None)
    found = {
        name.rpartition("/")[2]: row.tolist()
        for split in data.manifest.counts
        for name, row in zip(data.names(split), data.labels(split), strict=True)
    }
    assert found == dict(zip(files, [*VALUES.values(), [-1] * 3], strict=True))
    assert (data.manifest.attributes, data.manifest.classes) == (HEADINGS, [])
    assert "Files without a label, which the probe leaves out: 1." in data.manifest.notes
