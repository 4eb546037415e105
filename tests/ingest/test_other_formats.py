"""Compression, JSON arrays, R's tables, workbooks and SAS files, written by other libraries."""

import bz2
import io
import json
import lzma
import re
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from importlib import import_module

import pytest

from lineage import LineageError, load_project
from lineage.ingest import data_file, find_files, sas
from lineage.ingest.introspection import introspect
from lineage.model import Loading
from lineage.readers.domain.loaded_tables import write_loaded_tables
from tests.ingest.reading_support import readings, rows, table, tarred, write, zipped

ZSTD = import_module(data_file.COMPRESSIONS[".zst"])
CODECS = pytest.mark.parametrize(("end", "codec"), [("bz2", bz2), ("xz", lzma), ("zst", ZSTD)])
PEOPLE = "id int; name text"


def introspected(*paths):
    found = introspect(paths, Loading(has_settings=True))
    return load_project({"m.yaml": write_loaded_tables(None, found.tables)}).tables


@CODECS
def test_every_frame_of_a_compressed_file_is_read(tmp_path, end, codec):
    content = codec.compress(b"id,name\n1,A") + codec.compress(b"nn\n2,Bo\n")
    assert rows(tmp_path, content, table(PEOPLE), f"t.csv.{end}") == [(1, "Ann", 2), (2, "Bo", 3)]


@CODECS
@pytest.mark.parametrize("damage", [lambda frame: frame[:-5], lambda frame: b"xx" + frame[2:]])
def test_a_damaged_last_frame_is_refused(tmp_path, end, codec, damage):
    content = codec.compress(b"id,name\n1,Ann\n") + damage(codec.compress(b"2,Bo\n"))
    with pytest.raises(LineageError, match="truncated or damaged"):
        rows(tmp_path, content, table(PEOPLE), f"t.csv.{end}")


def test_a_tar_may_be_compressed_with_zstd(tmp_path):
    content = ZSTD.compress(tarred({"b.csv": b"a\ny\n", "a.csv": b"a\nx\n"}))
    assert rows(tmp_path, content, table(), "t.tar.zst") == [("x", 2), ("y", 2)]
    for damaged in (content[:-5], b"xx" + content[2:]):
        with pytest.raises(LineageError, match="truncated or damaged"):
            rows(tmp_path, damaged, table(), "t.tar.zst")


OBJECTS = [{"id": 1, "name": 'a "},{" \n]'}, {"name": "é", "id": 2}, {"id": 3}]


@pytest.mark.parametrize("chunk", [7, data_file.CHUNK_BYTES])
@pytest.mark.parametrize(
    ("content", "records"),
    [
        (json.dumps(OBJECTS), [1, 2, 3]),
        (json.dumps(OBJECTS, indent=2), [2, 6, 10]),
        ("\ufeff" + json.dumps(OBJECTS, indent=2).replace("\n", "\r\n"), [2, 6, 10]),
        ("\n[" + ",\n\n".join(map(json.dumps, OBJECTS)) + "]\n", [2, 4, 6]),
        ("[\n{},\n{},{}]".format(*map(json.dumps, OBJECTS)), [1, 2, 3]),
        (json.dumps(OBJECTS, ensure_ascii=False).encode("utf-16"), [1, 2, 3]),
    ],
    ids=range(6),
)
def test_a_json_array_tells_its_records_apart(tmp_path, monkeypatch, content, records, chunk):
    monkeypatch.setattr(data_file, "CHUNK_BYTES", chunk)
    expected = [(o["id"], o.get("name"), n) for o, n in zip(OBJECTS, records, strict=True)]
    assert rows(tmp_path, content, table(PEOPLE), "t.json") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"id": 1},\n{"id": 2}', ":2: .*ends before its closing bracket"),
        ('[{"id": 1},\n{"id": "2', ":2: .*ends before its closing bracket"),
        ('[{"id": 1}\n{"id": 2}]', ":2: .*comma is missing"),
        ('[{"id": 1}]\n[{"id": 2}]', "more follows"),
        ('[{"id": 1},\n{\n"id" 2}]', ":3: .*expecting ':'"),
        ('[{"id": 1},\n2]', ":2: .*not a JSON object"),
    ],
)
def test_a_bad_json_array_names_its_line(tmp_path, content, message):
    with pytest.raises(LineageError, match=message):
        rows(tmp_path, content, table("id int"), "t.json")


@pytest.mark.parametrize(
    "content",
    [
        '"id" "name"\n"1" 7 "A \\"B\\" c"\n"2" 8 "d\\e"\n',
        '"id" "name"\n7 "A \\"B\\" c"\n8 "d\\e"\n',
        '"id"\t"name"\n"x"\t7\t"A \\"B\\" c"\n"y"\t8\t"d\\e"\n',
        '"id","name"\n"1",7,"A \\"B\\" c"\n"2",8,"d\\e"\n',
        '"","id","name"\n"1",7,"A ""B"" c"\n"2",8,"d\\e"\n',
        'id,name\n7,"A \\"B\\" c"\n8,"d\\\\e"\n',
    ],
)
def test_r_and_backslashes_read_like_the_clean_file(tmp_path, content):
    expected = [(7, 'A "B" c', 2), (8, "d\\e", 3)]
    assert rows(tmp_path, content, table(PEOPLE), "t.txt") == expected
    [found] = introspected(tmp_path / "t.txt").values()
    assert [row[-4:-2] for row in rows(tmp_path, content, found, "t.txt")] == [
        row[:2] for row in expected
    ]


@pytest.mark.parametrize(
    "content", ["id\tname\n1\t7\ta\n2\t8\tb\n", "id name\n1 7 a\n2 8 b\n", "id name\n7 a\n8 b\n"]
)
def test_r_may_write_no_quotes(tmp_path, content):
    assert rows(tmp_path, content, table(PEOPLE), "t.txt") == [(7, "a", 2), (8, "b", 3)]
    [found] = introspected(tmp_path / "t.txt").values()
    assert [row[-4:-2] for row in rows(tmp_path, content, found, "t.txt")] == [(7, "a"), (8, "b")]


@pytest.mark.parametrize("body", ["1\tAnn\tx\n2\tBo\ty\n", "4\t7\ta\n9\t8\tb\n"])
def test_a_header_that_may_lack_its_last_name_shifts_no_column(tmp_path, body):
    with pytest.raises(LineageError, match=r"(?s)t.txt:2: .*3 fields.*R's row names"):
        rows(tmp_path, f"id\tname\n{body}", table("id text; name text"), "t.txt")


def test_r_writes_one_column_with_its_row_names(tmp_path):
    assert rows(tmp_path, '"a"\n"1" "x y"\n"2" "z"\n', table(), "t.txt") == [("x y", 2), ("z", 3)]


def test_a_backslash_before_a_closing_quote_stays(tmp_path):
    assert rows(tmp_path, 'id,name\n1,"C:\\"\n', table(PEOPLE)) == [(1, "C:\\", 2)]


def workbook(formats=(), **sheets):
    from openpyxl import Workbook

    book, buffer = Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, lines in sheets.items():
        sheet = book.create_sheet(name)
        for line in lines:
            sheet.append(line)
        for cell, pattern in formats:
            sheet[cell].number_format = pattern
    book.save(buffer)
    return buffer.getvalue()


def test_a_sheet_keeps_its_row_numbers_and_its_values(tmp_path):
    lines = [
        ["Visits, 2021"],
        [],
        [None, "ID", "Paid", "Seen", "Took", "Done"],
        [None, 123456789012, 0.1 + 0.2, date(2021, 3, 4), timedelta(hours=30), True],
        [],
        [None, "007\nb", 1.234, datetime(2021, 3, 5, 6, 7), time(1, 2), None],
    ]
    model = table("id text; paid numeric(6,3); seen timestamp; took text; done boolean")
    assert rows(tmp_path, workbook(Notes=[["About"]], One=lines, Empty=[]), model, "t.xlsx") == [
        ("123456789012", Decimal("0.3"), datetime(2021, 3, 4), "30:00:00", True, 4),
        ("007\nb", Decimal("1.234"), datetime(2021, 3, 5, 6, 7), "01:02:00", None, 6),
    ]


@pytest.mark.parametrize(
    ("cell", "message"), [("#DIV/0!", '"#DIV/0!" is not'), ("=1+1", "A3 was never calculated")]
)
def test_a_cell_without_a_value_is_no_null(tmp_path, cell, message):
    content = workbook(S=[["id", "name"], [1, "a"], [cell, "b"]])
    with pytest.raises(LineageError, match=f"t.xlsx/S:3: .*{message}"):
        rows(tmp_path, content, table(PEOPLE), "t.xlsx")


def test_a_formula_without_a_value_stops_only_its_own_sheet(tmp_path):
    book = workbook(t=[["id", "name"], [1], [2, "b"]], u=[["id", "name"], [1, "=1+1"]])
    assert rows(tmp_path, book, table(PEOPLE), "t.xlsx") == [(1, None, 2), (2, "b", 3)]
    with zipfile.ZipFile(io.BytesIO(book)) as parts:  # as XlsxWriter saves it
        zero = {n: re.sub(rb"<v ?/>|<v></v>", b"<v>0</v>", parts.read(n)) for n in parts.namelist()}
    with pytest.raises(LineageError, match="B2 was never calculated"):
        rows(tmp_path, zipped(zero), table(PEOPLE, name="u"), "u.xlsx")


def test_a_code_keeps_the_zeros_that_its_format_shows(tmp_path, monkeypatch):
    monkeypatch.setattr(data_file, "CHUNK_BYTES", 50)
    formats = {"B3": "00000", "B4": r"00000\-0000", "C3": "0.00", "B9": "00000"}
    lines = [[], [None, "zip", "id"], [None, 1602, 1], [None, 16021234, 2], [None, 7, 3]]
    book = workbook(formats.items(), S=lines)
    assert rows(tmp_path, book, table("zip int"), "t.xlsx") == [(1602, 3), (16021234, 4), (7, 5)]
    [found] = introspected(tmp_path / "t.xlsx").values()
    codes = [row[:2] for row in rows(tmp_path, book, found, "t.xlsx")]
    assert codes == [("01602", 1), ("01602-1234", 2), ("7", 3)]


def test_a_glob_of_workbooks_passes_over_their_notes(tmp_path):
    book = workbook(About=[["Made by us"]], Data=[["id", "name"], [1, "a"]])
    assert rows(tmp_path, book, table(PEOPLE, files=("*.xlsx",)), "x.xlsx") == [(1, "a", 2)]


def test_sheets_are_members(tmp_path):
    lines = [["id", "name"], [1, "a"]]
    book = workbook(t=lines, Wards=lines, Sheet1=lines)
    write(tmp_path, {"t.xlsx": book, "u.zip": zipped({"b.xlsx": book})})
    models = table(), table(PEOPLE, name="u"), table(name="v", files=("t.xlsx/w*",))
    found = find_files(models, tmp_path).files
    assert {name: [file.name for file in files] for name, files in found.items()} == {
        "t": ["t.xlsx/t"],
        "u": ["u.zip/b.xlsx/Sheet1", "u.zip/b.xlsx/t", "u.zip/b.xlsx/Wards"],
        "v": ["t.xlsx/Wards"],
    }
    assert [r.file.name for r in readings(tmp_path, table(name="wards"))] == ["t.xlsx/Wards"]
    assert len(set(map(data_file.content_hash, found["u"]))) == 3


@pytest.fixture(scope="module")
def transport(tmp_path_factory):
    pandas, pyreadstat = map(import_module, ("pandas", "pyreadstat"))
    path = tmp_path_factory.mktemp("sas") / "t.xpt"
    columns = {
        "ID": [1e11, 2, 3],
        "NAME": ["Zoë", "", "007"],
        "BORN": [-1, None, 21310],
        "SEEN": [86400.5, 0, None],
        "TIME": [3661, None, 0],
    }
    pyreadstat.write_xport(
        pandas.DataFrame(columns),
        path,
        file_label="People",
        column_labels={"BORN": "Date of birth"},
        variable_format={"BORN": "MMDDYY10.", "SEEN": "DATETIME20.", "TIME": "TIME8."},
    )
    return path.read_bytes()


@pytest.mark.parametrize("is_western", [False, True])
def test_sas_gives_labels_dates_and_missing_values(tmp_path, monkeypatch, transport, is_western):
    monkeypatch.setattr(sas, "READ_CELLS", 10)
    content = transport.replace(b".\0\0\0\0\0\0\0", b"A\0\0\0\0\0\0\0", 1)  # .A
    content = content.replace("ë".encode(), b"\xeb ") if is_western else content
    write(tmp_path, {"t.xpt": content})
    [found] = introspected(tmp_path / "t.xpt").values()
    assert (found.description, found.by_name["born"].description) == ("People", "Date of birth")
    assert [row[:5] + row[-1:] for row in rows(tmp_path, content, found, "t.xpt")] == [
        (
            10**11,
            "Zoë",
            date(1959, 12, 31),
            datetime(1960, 1, 2, 0, 0, 0, 500000),
            time(1, 1, 1),
            1,
        ),
        (2, None, None, datetime(1960, 1, 1), None, 2),
        (3, "007", date(2018, 5, 6), None, time(0), 3),
    ]


@pytest.mark.parametrize("version", [5, 8])
@pytest.mark.parametrize("count", [158, 161])
def test_a_transport_file_is_read_in_parts(tmp_path, monkeypatch, version, count):
    pandas, pyreadstat = map(import_module, ("pandas", "pyreadstat"))
    monkeypatch.setattr(sas, "READ_CELLS", 1)
    texts = ["" if 70 < n < 90 else str(n) for n in range(count)]
    path = tmp_path / "t.xpt"
    pyreadstat.write_xport(pandas.DataFrame({"A": texts}), path, file_format_version=version)
    expected = [(text or None, n) for n, text in enumerate(texts, 1)]
    assert rows(tmp_path, path.read_bytes(), table(), "t.xpt") == expected
    if version == 8:  # only its count shows a cut between two rows
        with pytest.raises(LineageError, match="before its last row"):
            rows(tmp_path, path.read_bytes()[: -240 - 80 * (count > 160)], table(), "t.xpt")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-80], "truncated"),
        (lambda data: data[:-7], "truncated"),
        (lambda data: data[:300], "truncated"),
        (lambda data: data + data[240:], "several data sets"),
        (lambda data: b"**COMPRESSED** " * 9, "PROC CPORT"),
    ],
)
def test_a_transport_file_that_would_lose_rows_is_refused(tmp_path, transport, change, message):
    with pytest.raises(LineageError, match=message):
        rows(tmp_path, change(transport), table("id bigint"), "t.xpt")


@pytest.mark.parametrize(
    ("present", "expected"),
    [
        (["hosp/t.csv.gz", "icu/u.csv"], ["hosp/t.csv.gz"]),
        (["a/b/t/1.csv", "a/b/t/t.csv"], ["a/b/t/1.csv", "a/b/t/t.csv"]),
        (["t.csv", "old/t.csv"], ["t.csv"]),
        (["u/t.csv"], []),
        (["icu/t.csv", "x/t.csv"], ["x/t.csv"]),
        (["a/t.csv", "b/t.csv"], "from a/t.csv or b/t.csv"),
    ],
)
def test_files_are_found_in_nested_folders(tmp_path, present, expected):
    write(tmp_path, dict.fromkeys(present, "a\n"))
    models = [table(), table(name="u"), table(schema="icu", files=("none",))]
    if isinstance(expected, str):
        with pytest.raises(LineageError, match=expected):
            find_files(models, tmp_path)
    else:
        assert [file.name for file in find_files(models, tmp_path).files["t"]] == expected


def test_lineage_toml_has_the_settings_of_sql_tables(tmp_path):
    settings = """
    [tables]
    encoding = "cp1251"
    [tables.hosp.t]
    files = "{table}_*.txt"
    null = ["?"]
    layout = {id = "1-2", name = "3-6"}
    """
    sql = "CREATE TABLE hosp.t (id int, name text); CREATE TABLE u (id int);"
    write(tmp_path, {"lineage.toml": settings, "m.sql": sql})
    tables = load_project(tmp_path).tables
    content = " 1Иван\n 2?   \n".encode("cp1251")
    assert rows(tmp_path, content, tables["hosp.t"], "t_1.txt") == [(1, "Иван", 1), (2, None, 2)]
    assert (tables["u"].loading.encoding, tables["u"].loading.layout) == ("cp1251", ())
    write(tmp_path, {"lineage.toml": '\n[tables.u]\ndelimter = ";"'})
    with pytest.raises(LineageError, match=r'(?s)lineage.toml:2: .*did you mean "delimiter"'):
        load_project(tmp_path)


def test_yaml_takes_null_as_a_key_and_a_number_as_a_position(tmp_path):
    model = """
    d:
      header: true
      tables:
        t:
          null: [NULL, "?"]
          columns: [{first: {source: 0}}, name]
    """
    found = load_project({"m.yaml": model}).tables["t"]
    assert rows(tmp_path, ",name\n1,NULL\n?,b\n", found) == [("1", None, 2), (None, "b", 3)]
