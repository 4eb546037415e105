"""A damaged file or value gives rows or a diagnostic, never a traceback."""

import gzip
from contextlib import suppress
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from lineage.ingest import data_file, jsonlines
from lineage.ingest.ambiguous_values import ColumnConventions
from lineage.ingest.introspection import introspect
from lineage.ingest.parse_values import convert
from lineage.ingest.text_records import BadValue
from lineage.model import LineageError, Loading
from tests.fuzzing import fuzz, mutate_bytes, mutate_text
from tests.ingest.reading_support import column, parquet, readings, rows, table, tarred, zipped

MODEL = table("a int; b text; c date; d numeric")
TEXT = 'a,b,c,d\n1,"x\né",2021-03-04,1.5\n2,,25/03/2021,"1,000.5"\nTotal,,,1002\n'.encode()
SHEET = "Title;;;\r\n\r\nA;B;C;D\r\n1;é;25.03.2021;1,5\r\n"
JSON = '{"a": 1, "b": "x\\u00e9", "c": "2021-03-04", "d": 1.50, "e": true}\n'
COLUMNS = {"a": [1], "b": [["x"]], "c": [datetime(2021, 3, 4)], "d": [Decimal("1.5")]}
FILES = {
    "t.csv": [TEXT, SHEET.encode("cp1252"), SHEET.encode("utf-16")],
    "t.csv.gz": [gzip.compress(TEXT, mtime=0)],
    "t.jsonl": [(JSON * 3).encode(), (JSON + '{"A": "2", "b": {"c": [1]}}').encode()],
    "t.parquet": [parquet(COLUMNS)],
    "t.zip": [zipped({"é.csv": TEXT, "b.parquet": parquet(COLUMNS)})],
    "t.tar": [tarred({"é.csv": TEXT})[:3072]],
    "t.tgz": [gzip.compress(tarred({"a.csv": TEXT}), mtime=0)],
}
VALUES = {
    "int; real; float; numeric; numeric(4,2); numeric(50,2)": ["-1,234.5e2", "(1 000,5)", "12"],
    "date; timestamp(3); timestamptz": ["2021-03-04T05:06:07.5+02", "4 Mar 2021 1:05 PM", "3/4/21"],
    "time; interval": ["13:05:00.25", "1 day 02:03:04", "P1Y2M3DT4H"],
    "int[]; text[]; jsonb[]; jsonb": ['{1,"a\\"b",NULL}', '[1, "\\u00e9", {"a": null}]'],
    "uuid; bytea; bool; char(3)": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "\\x00ff", "yes"],
}


@pytest.mark.parametrize("name", FILES)
def test_files(tmp_path, name):
    def check(content):
        with suppress(LineageError):
            rows(tmp_path, content, MODEL, name)
        with suppress(LineageError):
            introspect([tmp_path / name], Loading())

    fuzz(check, FILES[name], mutate_bytes, rounds=60, tokens=["sep=", "Total", "\\ud800"])


@pytest.mark.parametrize("types", VALUES)
def test_values(types):
    datatypes = [column("c", written).type for written in types.split("; ")]

    def check(text):
        for datatype in datatypes:
            with suppress(BadValue):
                convert(pa.array([text]), datatype, ColumnConventions()).to_pylist()

    fuzz(check, VALUES[types], mutate_text, rounds=200, tokens=["0001", "9999", "e999", "+23:59"])


def test_date_formats():
    def check(date_format):
        spelling = ColumnConventions(Loading(date_format=date_format))
        for text in ("25/03/2021", "20210325", "25/03/2021 13:05 +0200"):
            with suppress(BadValue):
                convert(pa.array([text]), column("c", "timestamptz").type, spelling)

    fuzz(check, ["%d/%m/%Y %H:%M %z", "%Y%m%d"], mutate_text, rounds=100, tokens=["%j", "%Z", "%V"])


def test_quick_readers_read_json_lines_as_python_does(tmp_path, monkeypatch):
    monkeypatch.setattr(data_file, "CHUNK_BYTES", 100)

    def outcome(content):
        try:
            model = table("a text; b text; d text; e jsonb")
            found = rows(tmp_path, content, model, "t.jsonl")
            (reading,) = readings(tmp_path, model)
            list(reading)
            return found, reading.summary
        except LineageError as error:
            return str(error)

    plain = JSON.replace("\\u00e9", "é")

    def check(line):
        content = plain * 2 + line + plain
        with monkeypatch.context() as patch:
            patch.setattr(jsonlines.JsonLines, "_quick_reader", lambda *_: None)
            expected = outcome(content)
        assert outcome(content) == expected

    tokens = ['\\": 1', '"a": null, ', "\\u0000", "\\udc00", "}\n{", "}{", "Inf", "-0", "1e400"]
    nested = '{"b": ["x\\"", {"k": 1.0, "l": null}], "a": "é", "e": {"k": [1E2, " "]}}\n'
    fuzz(
        check,
        [JSON, plain, plain.replace("1.50", "null"), nested],
        mutate_text,
        rounds=150,
        tokens=tokens,
    )
