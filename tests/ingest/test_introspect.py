from datetime import date
from decimal import Decimal

import pytest
from click.testing import CliRunner

from lineage import load_project
from lineage.cli import main
from lineage.ingest import Reading, data_file, find_files
from tests.ingest.reading_support import parquet, write, zipped


def introspected(folder, files, *options):
    """Each table of the printed model with the rows that it loads, and the messages."""
    write(folder, files)
    result = CliRunner().invoke(main, ["introspect", *options, *(str(folder / f) for f in files)])
    assert result.exit_code == 0, result.output
    project = load_project({"model.yaml": result.stdout})
    assert not project.warnings
    tables = list(project.tables.values())
    found = find_files(tables, folder)
    loaded = {
        table: [
            row
            for file in found.files[table.name]
            for batch in Reading(file, table)
            for row in batch.to_pylist()
        ]
        for table in tables
    }
    return loaded, result.stderr


TYPES = [
    (["1", "-2", ""], "integer"),
    (["1", "3000000000"], "bigint"),
    (["1", "2.50"], "numeric"),
    (["1,234.5", "1,234"], "numeric"),
    (["1.5", "2e-30", "NaN"], "double precision"),
    (["2.5", "(1,200.50)"], "numeric"),
    (["10001", "02138"], "varchar"),
    (["+4930123", "1"], "varchar"),
    (["1E5", "12"], "varchar"),
    (["1" * 25], "varchar"),
    (["1,2", "3,4"], "varchar"),
    (["192.168.100.200"], "varchar"),
    (["F", "T"], "varchar"),
    (["NaN"], "varchar"),
    (["", ""], "varchar"),
    (["true", "FALSE"], "boolean"),
    (["2021-03-04"], "date"),
    (["03/04/2021", "25/04/2021"], "date"),
    (["2021-03-04", "2021-03-04 05:06:07"], "timestamp"),
    (["2021-03-04T05:06:07+02:00"], "timestamptz"),
    (["2021-03-04T05:06:07Z"], "timestamptz"),
    (["05:06:07"], "time"),
]


@pytest.mark.parametrize(("values", "expected"), TYPES)
def test_types_come_from_the_whole_file(tmp_path, monkeypatch, values, expected):
    monkeypatch.setattr(data_file, "CHUNK_BYTES", 64)
    values = [values[0]] * 30 + values
    content = "id,v\n" + "".join(f'1,"{value}"\n' for value in values)
    ((table, rows),) = introspected(tmp_path, {"t.csv": content})[0].items()
    assert (str(table.by_name["v"].type), len(rows)) == (expected, len(values))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "Zip Code,Größe (m²),order,2020 *\nw,x,y,z\n",
            ["zip_code", "grosse_m2", "order_", "column_2020"],
        ),
        ("File,record,None,#: {x}\nw,x,y,z\n", ["file_2", "record_2", "none", "x"]),
        (",a,A,b,\nw,x,y,z,\n", ["column_1", "a", "a_2", "b"]),
        ("Report;;;\n\nyes;on;null;d\nw;x;y;z\n", ["yes", "on_", "null_", "d"]),
    ],
)
def test_odd_headers_become_usable_names(tmp_path, content, expected):
    ((row,),) = introspected(tmp_path, {"t.csv": content})[0].values()
    provenance = {"file": "t.csv", "record": content.count("\n")}
    assert row == dict(zip(expected, "wxyz", strict=True)) | provenance


def test_every_file_gets_a_table_that_loads_it(tmp_path):
    files = {
        "My Data [1].csv": "a;b\n1,5;x\n",
        "a.csv": "7,x\n8,y\n",
        "a.jsonl": '{"n": 1, "zip": "10001", "on": "2021-03-04", "doc": {"a": 1}}\n',
        "sub/p.parquet": parquet({"n": [1.5], "tags": [["x"]], "zip": ["10001"]}),
        "z.zip": zipped({"2011.csv": b"a\n1\n", "README.md": b"x"}),
    }
    loaded, _ = introspected(tmp_path, files)
    assert {table.name: tuple(rows[0].values()) for table, rows in loaded.items()} == {
        "my_data_1": (Decimal("1.5"), "x", "My Data [1].csv", 2),
        "a": (7, "x", "a.csv", 1),
        "a_2": (1, "10001", date(2021, 3, 4), '{"a":1}', "a.jsonl", 1),
        "p": (1.5, ["x"], "10001", "sub/p.parquet", 1),
        "table_2011": (1, "z.zip/2011.csv", 2),
    }


@pytest.mark.parametrize(
    ("value", "setting", "given", "expected"),
    [
        ("03/04/2021", "date_format", "%d/%m/%Y", date(2021, 4, 3)),
        ("1,234", "decimal_mark", ".", 1234),
    ],
)
def test_an_ambiguous_column_stays_text_until_settled(tmp_path, value, setting, given, expected):
    files = {"t.csv": f"a;b\n{value};x\n"}
    loaded, messages = introspected(tmp_path, files)
    assert [rows[0]["a"] for rows in loaded.values()] == [value]
    assert "t.csv:2: warning" in messages
    assert setting in messages
    loaded, messages = introspected(tmp_path, files, f"--{setting.replace('_', '-')}", given)
    assert [rows[0]["a"] for rows in loaded.values()] == [expected]
    assert "warning" not in messages


@pytest.mark.parametrize(
    "title", ["Report,2021-03-01,\nRun by,me,\n", "Rows:,1,\n\n", "On:,1,x\n\n"]
)
def test_a_title_with_values_is_no_record(tmp_path, title):
    loaded, _ = introspected(tmp_path, {"t.csv": f"{title}id,name,town\n1,a,b\n"})
    assert [list(row.values()) for row in next(iter(loaded.values()))] == [
        [1, "a", "b", "t.csv", 4]
    ]


def test_a_header_without_its_last_name_is_no_title(tmp_path):
    loaded, _ = introspected(tmp_path, {"t.csv": "name,age,\nAnn,NA,x\nBob,3,y\n"})
    assert [row["name"] for row in next(iter(loaded.values()))] == ["Ann", "Bob"]


def test_points_between_semicolons_may_part_thousands(tmp_path):
    loaded, messages = introspected(tmp_path, {"t.csv": "a;b\n1.234;x\n17;y\n"})
    assert [rows[0]["a"] for rows in loaded.values()] == ["1.234"]
    assert "decimal_mark" in messages
    loaded, messages = introspected(tmp_path, {"t.csv": "a;b\n1.234;2.5\n"})
    assert [rows[0]["a"] for rows in loaded.values()] == [Decimal("1.234")]


def test_a_row_of_units_is_pointed_out(tmp_path):
    _, messages = introspected(tmp_path, {"t.csv": "name,weight\n,kg\na,1.5\nb,2\n"})
    assert 't.csv:2: warning: column "weight" is left as text: "kg"' in messages


@pytest.mark.parametrize(
    "content",
    [
        "000123SMITH     JOHN  19450302M\n000124JONES     MARY  19510711F\n",
        "000123SMITHJOHN19450302M\n000124JONESMARY19510711F\n",
        "SMITH     JOHN\nJONES     MARY\n",
        "SMITH, JOHN     19450302  M\nJONES, MARY     19510711  F\n",
        "Smith,John,Kansas City\nJones,Mary,Salem\n",
        "Smith\nJones\n",
        "Smith,John,M\nJones,Mary,M\n",
        "P001,Smith,asthma\nP002,Jones,gout\n",
        "Smith,NA\nJones,3\n",
        "Smith,V45\nJones,250\nLee,401\n",
        "smith,smith@example.org\njones,jones@example.org\n",
        "Smith,03/04/1945\nJones,05/06/1951\n",
        "Smith,1\nJones,2,Smith\n",
    ],
)
def test_no_record_shows_in_a_model_or_a_message(tmp_path, content):
    write(tmp_path, {"t.txt": content})
    result = CliRunner().invoke(main, ["introspect", str(tmp_path / "t.txt")])
    assert "smith" not in result.output.lower()
    assert "1945" not in result.output.replace(str(tmp_path), "")
    if result.exit_code:
        assert "--no-header" in result.stderr or "fields" in result.stderr
    else:
        (rows,) = introspected(tmp_path, {"t.txt": content})[0].values()
        assert len(rows) == content.count("\n")


@pytest.mark.parametrize(
    ("content", "options", "first"),
    [
        ("Name,City\nAnn,Salem\n", [], "name"),
        ("drug,maker\nAspirin,Bayer\n", [], "drug"),
        ("drug,route\naspirin,oral\n", [], "drug"),
        ("Drug,ATC\nAspirin,B01AC06\n", [], "drug"),
        ("Drug,Maker\nAspirin,Bayer\n", ["--header"], "drug"),
        ("Aspirin,Bayer\n", ["--no-header"], "column_1"),
        ("name,age,,\nAnn,3,x,y\n", [], "name"),
        ("name,town,,\nAnn,Ely,x,y\n", [], "name"),
    ],
)
def test_a_header_of_text_above_text(tmp_path, content, options, first):
    ((row,),) = introspected(tmp_path, {"t.csv": content}, *options)[0].values()
    assert next(iter(row)) == first
