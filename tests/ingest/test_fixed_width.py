"""Fields of fixed width, and CMS's File Transfer Summaries."""

import gzip
from datetime import date
from decimal import Decimal

import pytest

from lineage import LineageError, load_project, run, trace
from lineage.ingest import data_file, find_files
from lineage.ingest.introspection import introspect
from lineage.model import Loading
from lineage.model.loading import Doubt, Field
from lineage.readers.domain.loaded_tables import write_loaded_tables
from tests.ingest.reading_support import rows, table, write, zipped

LAYOUT = (Field("id", 1, 3), Field("paid", 4, 8, 2), Field("name", 9, 12))
DECLARED = table("id int; paid numeric(6,2); name text", layout=LAYOUT)
LINES = ["  1  105Zoë ", "002 -1.5    ", "  3    7Anna"]
VALUES = [(1, Decimal("1.05"), "Zoë"), (2, Decimal("-1.5"), None), (3, Decimal("0.07"), "Anna")]


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(LINES),
        "\ufeff" + "\r\n".join(LINES) + "\r\n\r\n\x1a",
        "".join(LINES),
        "\n".join(line.rstrip() for line in LINES),
        "\n".join(line + "  " for line in LINES),
        "\n".join(LINES).replace("ë ", "ë"),
        "\n".join(LINES).encode("utf-16"),
    ],
    ids=range(7),
)
def test_a_declared_layout_reads_files_as_they_are_saved(tmp_path, content):
    expected = [(*row, line) for line, row in enumerate(VALUES, 1)]
    assert rows(tmp_path, content, DECLARED, "t.dat") == expected


def test_positions_count_bytes_where_the_lines_show_it(tmp_path):
    model = table("name text; id int", layout=(Field("name", 1, 5), Field("id", 6, 7)))
    assert rows(tmp_path, "Zoë 12\nAnna 34\n", model) == [("Zoë", 12, 1), ("Anna", 34, 2)]


@pytest.mark.parametrize("last", ["  2  105Annas", "  2  10", "  2  10\n  3  105A   "])
def test_a_cut_or_a_shifted_line_is_refused(tmp_path, last):
    with pytest.raises(LineageError, match=r"t.csv:2: .*but the layout gives 12"):
        rows(tmp_path, f"  1  105Anna\n{last}\n", DECLARED)


@pytest.mark.parametrize("layout", ["{a: 2-1}", "{a: [1, 2]}", "[{a: 2}]", "t.fts"])
def test_a_layout_in_another_form_is_shown_the_right_one(layout):
    model = f"d: {{tables: {{t: {{layout: {layout}, columns: [a]}}}}}}"
    with pytest.raises(LineageError, match="first and last position"):
        load_project({"m.yaml": model})


FTS = """Extract

File Description: STAYS

Format: Fixed Column ASCII

Columns in File: 4

Exact File Quantity (Rows): 3

Exact File Record Length (Bytes in Variable Block): 21

No.  Long name       Short name Format Start w.d  Description
---- --------------- ---------- ------ ----- ---- -----------
   1 BENE_ID         BENE_ID    CHAR       1    4 Who: the member
   2 BENE_REF_YR     RFRNC_YR   NUM        5    4 Year
   3 ADMISSION_DATE  ADMSNDT    DATE       9    8 First day
   4 WEIGHT_PCT      WEIGHT     NUM       17  5.2 Weight

Note: All DATE fields are written out in CCYYMMDD format.
"""
RECORDS = ["0001202120210304 1.50", "000220210000000000250", "00032021             "]
STAYS = [("0001", date(2021, 3, 4), Decimal("1.5")), ("0002", None, Decimal("2.5"))]
STAYS += [("0003", None, None)]
MODEL = table("bene_id text; admission_date date; weight numeric(5,2)")
CSV_FTS = FTS.replace("Fixed Column ASCII", "Comma Separated")
CSV = "0001,2021,20210304,1.5\n0002,2021,,2.5\n0003,2021,,\n"
BY_STATE = """Data File: t_ak.csv  Rows:  3

No. Name           Type Format     Len Label
--- -------------- ---- ---------- --- -----
  1 BENE_ID        Char $4.          4 Who
  2 YR             Num  4.           8 Year
  3 ADMISSION_DATE Num  YYMMDDN8.    8 First day
  4 WEIGHT         Num  5.2          8 Weight
"""
LISTED = FTS.replace("Format: F", "a.dat (2 Rows)\nData File: b.dat  Rows:  1\nFormat: F")


@pytest.mark.parametrize(
    "files",
    [
        {"t.fts": FTS, "t.dat": "\r\n".join(RECORDS)},
        {"T.FTS": FTS.replace("\n", "\r\n"), "T.DAT.gz": gzip.compress("".join(RECORDS).encode())},
        {"x/t.fts": FTS, "x/t_001.dat": "\n".join(RECORDS[:2]), "x/t_002.dat": RECORDS[2]},
        {"t.fts": LISTED, "a.dat": "\n".join(RECORDS[:2]), "b.dat": RECORDS[2]},
        {"t.zip": zipped({"a/s.fts": FTS, "a/s.dat": "\n".join(RECORDS)})},
        {"t.fts": FTS.replace("): 3", "): 1000000,482"), "t.dat": "\n".join(RECORDS)},
        {"t.fts": CSV_FTS, "t.csv": CSV},
        {"t.fts": BY_STATE, "t_ak.csv": CSV},
        {"t.fts": CSV_FTS, "t.csv": "BENE_ID,RFRNC_YR,ADMSNDT,WEIGHT\n" + CSV},
    ],
    ids=range(9),
)
def test_an_fts_describes_the_files_beside_it(tmp_path, monkeypatch, files):
    monkeypatch.setattr(data_file, "CHUNK_BYTES", 50)
    write(tmp_path, files)
    assert [row[:-1] for row in rows(tmp_path, "", MODEL, ".hidden")] == STAYS
    assert find_files([MODEL], tmp_path).unclaimed == ()
    found = introspect([tmp_path], Loading(has_settings=True))
    [own] = load_project({"m.yaml": write_loaded_tables(None, found.tables)}).tables.values()
    assert [(row[0], *row[2:4]) for row in rows(tmp_path, "", own, ".hidden")] == STAYS


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"t.dat": "\n".join(RECORDS[:2])}, "this file has 2 records, but t.fts gives 3"),
        ({"t_1.dat": RECORDS[0], "t_3.dat": RECORDS[2]}, "t_3.dat.* before it have 2 records"),
        ({"t.fts": LISTED, "a.dat": RECORDS[0]}, "has 1 record, but t.fts gives 2"),
        ({"t.fts": LISTED, "a.dat": "\n".join(RECORDS[:2])}, "has 2 records, but t.fts gives 3"),
        ({"t.fts": "Data File: total  Rows:  1,003\n" + BY_STATE, "t_ak.csv": CSV}, "gives 1,003"),
        ({"t.fts": FTS.replace(": 3", ":\t2,000,003 "), "t.dat": RECORDS[0]}, "gives 2,000,003"),
        ({"t.dat": "".join(RECORDS)[:-2]}, "t.dat:3: .*19 characters, but t.fts gives 21"),
        ({"t.dat": "", "t.fts": FTS.replace("  5.2", "     ")}, "t.fts:18: .*width is missing"),
        ({"t.dat": "", "t.fts": FTS[: FTS.index("   4 WEI")]}, "describes 3 fields"),
    ],
)
def test_what_an_fts_says_is_checked(tmp_path, files, message):
    write(tmp_path, {"t.fts": FTS} | files)
    with pytest.raises(LineageError, match=message):
        rows(tmp_path, "", MODEL, ".hidden")


@pytest.mark.parametrize("files", [(), ("t.fts",)])
def test_a_csv_made_from_a_dat_file_adds_no_rows(tmp_path, files):
    write(tmp_path, {"t.fts": FTS, "t.dat": "\n".join(RECORDS), "t.csv": CSV})
    found = find_files([table("bene_id text", files=files)], tmp_path)
    assert ([file.name for file in found.files["t"]], found.unclaimed) == (["t.dat"], ("t.csv",))


def test_a_sample_can_be_accepted(tmp_path):
    write(tmp_path, {"t.fts": FTS})
    assert len(rows(tmp_path, RECORDS[0], MODEL, "t.dat", accept=[Doubt.COUNTS])) == 1


def test_a_corrected_layout_changes_its_files_and_a_label_does_not(tmp_path):
    model = "d: {tables: {t: {columns: [bene_id, {weight: {type: 'numeric(6,2)'}}]}}}"
    project, db, data = load_project({"m.yaml": model}), tmp_path / "w.duckdb", tmp_path / "data"
    write(data, {"t.fts": FTS, "t.dat": "\n".join(RECORDS)})
    run(project, db, data)
    write(data, {"t.fts": FTS.replace("First day", "Admitted")})
    assert not run(project, db, data).changed
    write(data, {"t.fts": FTS.replace(" 5.2 ", " 5.1 ")})
    with pytest.raises(LineageError, match=r"t\.dat.*changed"):
        run(project, db, data)
    run(project, db, data, replace=True)
    found = trace(project, "t.weight", "bene_id = '0002'", db, data)
    assert (found.value, found.records[0].raw.text) == ("25.00", RECORDS[1])


def test_introspect_names_tables_by_kind_and_year(tmp_path):
    name = "1/2021/medpar_all_file_res1_req2_2021"
    write(tmp_path, {f"{name}.fts": FTS, f"{name}.dat": "\n".join(RECORDS)})
    found = introspect([tmp_path], Loading(has_settings=True))
    [stays] = load_project({"m.yaml": write_loaded_tables(None, found.tables)}).tables.values()
    assert (stays.name, stays.primary_key) == ("cms.medpar_2021", ("file", "record"))
    assert stays.by_name["bene_id"].description == "Who: the member"
    assert stays.by_name["year"].generated.name == "rfrnc_yr"
    assert [index.columns for index in stays.indexes][-1] == ("bene_id", "year")
    assert rows(tmp_path, "", stays, ".hidden")[0][:3] == ("0001", 2021, date(2021, 3, 4))
