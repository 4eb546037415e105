import gzip
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from lineage.ingest import data_file, find_files
from lineage.model import LineageError
from lineage.model.loading import ColumnPerValue, Computed, EachValue, FileColumns
from tests.ingest.reading_support import (
    column,
    parquet,
    readings,
    rows,
    table,
    tarred,
    write,
    zipped,
)


def test_json_lines(tmp_path):
    content = (
        '{"id": 1, "n": 0.10, "doc": {"a": [1.50, "é"]}, "tags": ["x"], "j": "5"}\n\n'
        '{"ID": "2", "n": 12345678901234567.891, "doc": "", "late": true}\n'
    )
    model = table("id int; n numeric; doc text; tags text[]; j jsonb; late bool", decimal_mark=",")
    assert rows(tmp_path, content, model, "t.jsonl") == [
        (1, Decimal("0.1"), '{"a":[1.50,"é"]}', ["x"], '"5"', None, 1),
        (2, Decimal("12345678901234567.891"), "", None, None, True, 3),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"a": 1', "not JSON"),
        ("[", "not JSON"),
        ("[1]", "not a JSON object"),
        ('{"a": 1, "a": 2}', '"a" twice'),
        ('{"a": 2.5}', "not a whole number"),
        (r'{"a": 1, "b": "\ud800"}', "surrogate"),
        ('{"a": ' + "[" * 20_000 + "]" * 20_000 + "}", "nested too deeply"),
    ],
)
def test_bad_json_lines(tmp_path, line, message):
    with pytest.raises(LineageError, match=f"t.jsonl:2: .*{message}"):
        rows(tmp_path, '{"a": 1}\n' + line, table("a int"), "t.jsonl")


def test_parquet(tmp_path):
    moment = datetime(2021, 3, 4, tzinfo=UTC)
    content = parquet(
        {
            "N": [1.0, None],
            "at": pa.array([moment, None], pa.timestamp("ns", "Europe/Paris")),
            "day": pa.array([datetime(2021, 3, 4), None], pa.timestamp("ms")),
            "tags": [[1, None], []],
            "doc": [{"a": Decimal("1.50")}, None],
            "s": pa.array(["x", ""]).dictionary_encode(),
            "b": [b"\xff", None],
        }
    )
    model = table("n int; at timestamptz; day date; tags int[]; doc jsonb; s text; b bytea")
    assert rows(tmp_path, content, model, "t.parquet") == [
        (1, moment, date(2021, 3, 4), [1, None], '{"a":1.50}', "x", b"\xff", 1),
        (None, None, None, [], None, "", None, 2),
    ]
    with pytest.raises(LineageError, match=r't.parquet:2: .*"2.5" is not a whole number'):
        rows(tmp_path, parquet({"n": [1, 2.5]}), table("n int"), "t.parquet")


def test_a_glob_gathers_columns_in_natural_order(tmp_path):
    model = table([column("d", "int[]", FileColumns("d_*"))])
    assert rows(tmp_path, "D_10,x,d_2,d_1\n10,x,,1\n3,x,2,1\n", model) == [
        ([1, None, 10], 2),
        ([1, 2, 3], 3),
    ]


def test_a_record_becomes_a_row_for_each_value(tmp_path):
    month = column("month", "int", EachValue(("01", "02")))
    model = table([column("id"), month, column("n", "int", ColumnPerValue("n_{}"))])
    assert rows(tmp_path, "id,n_01,n_02\nx,5,6\n", model) == [("x", 1, 5, 2), ("x", 2, 6, 2)]


def test_not_null(tmp_path):
    with pytest.raises(LineageError, match=r't.csv:3: .*"b" is empty, but it is NOT NULL'):
        rows(tmp_path, "a,b\n1,2\n3,\n", table("a int; b int NOT NULL"))


def computed(folder, written, code, record="MA,20210304"):
    model = table([column("c", written, Computed(code, ("state",), ("day",))), column("state")])
    return rows(folder, f"state,day\n{record}\n", model)[0][0]


@pytest.mark.parametrize(
    ("written", "code", "record", "expected"),
    [
        ("date", "datetime.strptime({2}, '%Y%m%d').date()", "MA,20210304", date(2021, 3, 4)),
        ("date", "datetime.strptime({2}, '%Y%m%d').date()", "MA,", None),
        ("int", "fips_dict[{1}] * 1000 + int({2})", "MA,017", 25017),
        ("int", "fips_dict[{1}]", "WY,", 56),
        ("text", "{1}.lower() + {2}[:4].zfill(5)", "MA,20210304", "ma02021"),
        ("text", "str({2})", "MA,", None),
        ("text", "{2}.strip()", "MA,", None),
        ("text", "{2} or 'none'", "MA,", "none"),
        ("bool", "{1} in ('MA', 'CT')", "MA,", True),
    ],
)
def test_compute(tmp_path, written, code, record, expected):
    assert computed(tmp_path, written, code, record) == expected


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("int({1})", 't.csv:2: .*"MA", "20210304" makes the code fail with ValueError'),
        ("5 / 2", "t.csv:2: .*not a whole number"),
        ("__import__('os')", "model.yaml:1: .*cannot run"),
        ("open('x')", "model.yaml:1: .*cannot run"),
        ("{1}.__class__", "model.yaml:1: .*cannot run"),
        ("'{0.real}'.format(1)", "model.yaml:1: .*cannot run"),
        ("9 ** 9 ** 9", "model.yaml:1: .*cannot run"),
        ("{3}", "model.yaml:1: .*no input"),
        ("1 +", "model.yaml:1: .*not a Python expression"),
    ],
)
def test_compute_refuses(tmp_path, code, message):
    with pytest.raises(LineageError, match=message):
        computed(tmp_path, "int", code)


TEXT = b"a,b\n1,x\n2,\n"
SAME_RECORDS = {
    "t/plain.csv": TEXT,
    "t/packed.csv.gz": gzip.compress(TEXT),
    "t/excel.csv": "Title\r\nB;A\r\nx;1\r\n\r\n;2".encode("utf-16"),
    "t/z.zip": zipped({"in.csv": TEXT}),
    "t/t.tar.gz": tarred({"in.csv": TEXT}, "w:gz"),
    "t/j.jsonl": b'{"a": 1, "b": "x"}\n{"a": 2}\n',
    "t/p.parquet": parquet({"a": [1, 2], "b": ["x", None]}),
}


def digests(folder, files):
    write(folder, files)
    found = readings(folder, table("a int"))
    for reading in found:
        list(reading)
    return [reading.summary.digest for reading in found]


def test_the_digest_follows_the_records(tmp_path, monkeypatch):
    (same,) = set(digests(tmp_path / "same", SAME_RECORDS))
    others = {"t/1.csv": "a,b\n1,\n2,x\n", "t/2.csv": "a,b\n12,x\n", "t/3.csv": "a,b\n"}
    assert len({same, *digests(tmp_path / "others", others)}) == 4
    assert digests(tmp_path / "others", {})[-1] is None
    monkeypatch.setattr(data_file, "CHUNK_BYTES", 4)
    assert set(digests(tmp_path / "same", {})) == {same}


def test_progress_adds_up_to_the_size(tmp_path):
    write(tmp_path, SAME_RECORDS)
    steps = []
    for reading in readings(tmp_path, table("a int"), progress=steps.append):
        assert sum(map(len, reading)) == reading.summary.rows == 2
    assert sum(steps) == sum(file.size for file in find_files([table()], tmp_path).files["t"])
    assert min(steps) >= 0
