import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limbscope.core.errors import InputError
from limbscope.io import tables
from limbscope.io.signals import read_signal
from limbscope.io.tables import read_table, write_table

CLEAN = "person,x_mm\n007,1.5\nNA,-1234.25\nZoë Müller,\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN.encode(),
    "semicolons": SEMICOLONS.encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "mark": CLEAN.encode("utf-8-sig"),
    "utf16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows": SEMICOLONS.encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "headers": CLEAN.replace("person,x_mm", " Person , X (mm) ").encode(),
    "title": f"Pilot study, person by person\n,\n\n{CLEAN}".encode(),
    "hint": f"sep=;\n{SEMICOLONS}".encode(),
    "empty rows": CLEAN.replace("\n", ",,\n\n,,,\n").encode(),
    "quoted": '"person","x_mm"\n"007","1,5"\n"NA","-1.234,25"\n"Zoë Müller",""'.encode(),
    "grouped": CLEAN.replace("-1234.25", '"−1,234.25"').encode(),
}


def assert_is_clean(path):
    table = read_table(path, ["person", "x_mm"])
    assert table.text("person") == ["007", "NA", "Zoë Müller"]
    assert table.numbers("x_mm") == pytest.approx([1.5, -1234.25, np.nan], nan_ok=True)


@pytest.fixture
def saved(tmp_path):
    def save(text, name="a.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize("way", SAVED)
def test_a_table_is_the_same_however_it_was_saved(way, saved):
    assert_is_clean(saved(SAVED[way]))


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet("Data")
    for row in (["Title"], [], ["Person", "x mm"], ["007", 1.5], ["NA", -1234.25], ["Zoë Müller"]):
        sheet.append(row)
    workbook.save(tmp_path / "a.xlsx")
    assert_is_clean(tmp_path / "a.xlsx")
    workbook.copy_worksheet(sheet)
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="sheets Data and Data Copy"):
        read_table(tmp_path / "a.xlsx", ["person"])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a,b\n1.234,2", 1.234),
        ("a;b\n1,234;2", 1.234),
        ("a;b\n1.234;2,5", 1234),
        ("a;b\n1\N{NO-BREAK SPACE}103,125;2", 1103.125),
        ('a,b\n"1,234",2.5', 1234),
        ("a\tb\n1,234\t0,5", 1.234),
    ],
)
def test_other_cells_settle_what_a_mark_means(text, value, saved):
    assert read_table(saved(text), ["a"]).numbers("a") == pytest.approx([value])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a\tb\n1,234\t2", "line 2: a '1,234' could have a decimal mark or a thousands"),
        ("a,b\n1,5,2,5", "line 2 has 4 cells under a header of 2"),
        ("a,b\n\n1,2\n12 mm,3", "line 4: a '12 mm' is not a number"),
        ("a,b\ninf,2", "'inf' is not a number"),
        ("a,b\n1_0,2", "'1_0' is not a number"),
        ("a,b\n,2", "line 2: a has no value"),
        ("a,a\n1,2", "two columns are called 'a'"),
        ("x,b\n1,2", "no column a. The row most like a header holds: x, b"),
        ('a,b\n1,"open\n2,3\n', "quot"),
    ],
)
def test_doubt_gets_a_message(text, words, saved):
    with pytest.raises(InputError, match=f"a.csv: .*{words}"):
        read_table(saved(text), ["a"]).numbers("a", required=True)


def test_too_many_rows_are_refused(saved, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="over the limit of 2"):
        read_table(saved(CLEAN), ["person"])


def test_a_path_tells_two_files_of_one_name_apart(tmp_path, saved):
    for person in ("p1", "p2", "p3"):
        (tmp_path / person).mkdir()
        (tmp_path / person / "Gehen ä.mp4").touch()
    table = read_table(saved("file,n\np1\\Gehen ä.mp4,1\nC:\\x\\p2\\gehen a\u0308.MP4,2"), ["file"])
    found = [table.rows_for(tmp_path / p / "Gehen ä.mp4").text("n") for p in ("p1", "p2", "p3")]
    assert found == [["1"], ["2"], []]


def test_a_formula_is_written_as_text(tmp_path):
    write_table(tmp_path / "a.csv", pd.DataFrame({"=name": ["=1+1", "@x", None], "n": [-1, 2, 3]}))
    assert (tmp_path / "a.csv").read_text() == "'=name,n\n'=1+1,-1\n'@x,2\n,3\n"


names = st.text(st.sampled_from("=+-@'\",;ab é007<>"), min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.tuples(names, st.floats(-1e12, 1e12) | st.just(np.nan)), min_size=1))
def test_what_is_written_is_read_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round.csv"
    words, values = zip(*rows, strict=True)
    write_table(path, {"name": words, "value": values})
    table = read_table(path, ["name", "value"])
    assert table.text("name") == list(words)
    assert table.numbers("value") == pytest.approx(values, rel=1e-9, nan_ok=True)


@pytest.mark.parametrize("gap", ["\t", "   "])
def test_a_signal_from_opensim(gap, saved):
    lines = [
        "time series",
        "nRows=2",
        "endheader\t\t",
        "time soleus_r gas_r",
        " 1 .3 .4",
        " 2 .5 nan",
    ]
    path = saved("\r\n".join(lines[:3] + [line.replace(" ", gap) for line in lines[3:]]), "a.sto")
    at = read_signal(path, "Soleus_r").at(np.array([0.9, 1.5]))
    assert at == pytest.approx([np.nan, 0.4], nan_ok=True)
    with pytest.raises(InputError, match="Did you mean 'soleus_r'"):
        read_signal(path, "soleus")
    with pytest.raises(InputError, match="Name one of: soleus_r, gas_r"):
        read_signal(path)


def test_a_signal_must_run_forwards(saved):
    assert read_signal(saved("Time (s);Fz\n0;1,5\n0,1;2")).values == pytest.approx([1.5, 2])
    with pytest.raises(InputError, match="line 4: time runs backwards"):
        read_signal(saved("time_s,fz\n0,1\n2,1\n1,1"))


def test_a_workbooks_number_is_not_taken_for_thousands(tmp_path):
    workbook = openpyxl.Workbook()
    for value in ("x", 1.234, "2,5"):
        workbook.active.append([value])
    workbook.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx", ["x"]).numbers("x") == pytest.approx([1.234, 2.5])


def test_empty_cells_and_rows_count_towards_the_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_CELLS", 5000)
    monkeypatch.setattr(tables, "MAX_ROWS", 500)
    (path := tmp_path / "wide.csv").write_text("a,b" + "," * 1000 + "\n" + "1,2\n" * 10)
    with pytest.raises(InputError, match="cells or more, over the limit of 5,000"):
        read_table(path, ["a"])
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A1000000"] = "a", 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="501 rows or more"):
        read_table(tmp_path / "far.xlsx", ["a"])
