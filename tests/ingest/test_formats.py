"""A format is one entry in one table, and reading shares no setting with the rest of a program."""

import csv
from types import SimpleNamespace

import pyarrow as pa

from lineage.ingest.file_formats import FORMATS
from lineage.ingest.text_records import Records
from tests.ingest.reading_support import rows, table, zipped


def test_a_new_entry_is_found_in_an_archive_and_typed(tmp_path, monkeypatch):
    def size_only(file, loading, expected):
        only = Records([pa.array([str(file.size)])], pa.array([1]), file.size)
        facts = {"header_line": 0, "encoding": "utf-8", "delimiter": "", "kinds": {}}
        return SimpleNamespace(names=["a"], records=lambda types: iter([only]), **facts)

    monkeypatch.setitem(FORMATS, ".size", size_only)
    assert rows(tmp_path, zipped({"x.size": b"four"}), table("a int"), "t.zip") == [(4, 1)]


def test_a_long_field_neither_needs_nor_changes_the_limit_of_the_csv_module(tmp_path):
    long, before = "x" * 200_000, csv.field_size_limit(10)
    try:
        # The spaces keep Arrow from parsing it.
        assert rows(tmp_path, f'a, b\n"{long}", 1\n', table("a text; b int")) == [(long, 1, 2)]
        assert csv.field_size_limit() == 10
    finally:
        csv.field_size_limit(before)
