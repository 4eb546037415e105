"""A supplier's line, as its file has it."""

import gzip
import shutil
import zipfile

import pyarrow as pa
import pytest
from pyarrow import parquet

from lineage import load_project, run, trace
from lineage.ingest import data_file
from lineage.tracer import raw_lines
from lineage.tracer.raw_lines import MOST_LINES
from lineage.tracer.results import trace_document
from tests.support import MODELS

MODEL = "CREATE TABLE t (zip int, note text); CREATE VIEW v AS SELECT min(zip) AS x FROM t;"
LINE = '02138,"Zoë\nsaid ""hi"""'
CSV = f'zip,note\n99999,"a\nb"\n\n{LINE}\n88888,c\n'
JSON = '{"zip": "02138",  "note": "Zoë", "more": [1.50]}'


def zipped(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("inner.csv", CSV)


FILES = {
    "t.csv": (CSV.encode(), LINE),
    "t.txt": (CSV.replace("\n", "\r\n").encode("utf-16"), LINE),
    "t.dat": (CSV.replace(",", ";").encode("windows-1252"), LINE.replace(",", ";")),
    "t.csv.gz": (gzip.compress(CSV.encode()), LINE),
    "t.zip": (zipped, LINE),
    "t.jsonl": (f'{{"zip": "99999"}}\n\n{JSON}'.encode(), JSON),
    "t.parquet": (
        lambda path: parquet.write_table(
            pa.table({"zip": ["9999", "02138"], "note": ["a", "b"]}), path
        ),
        None,
    ),
}


def built(folder, name):
    (folder / "data").mkdir()
    content, path = FILES[name][0], folder / "data" / name
    content(path) if callable(content) else path.write_bytes(content)
    (folder / "model.sql").write_text(MODEL)
    run(load_project(folder), folder / "w.duckdb")
    return "v.x", "--where", "true", "-m", folder, "--db", folder / "w.duckdb"


@pytest.mark.parametrize("name", FILES)
def test_the_line_is_as_the_file_has_it(tmp_path, name):
    built(tmp_path, name)
    (record,) = trace(load_project(tmp_path), "v.x", "true", tmp_path / "w.duckdb").suppliers
    assert record.values == {"zip": "2138"}
    assert (record.raw.text, record.raw.fields["zip"]) == (FILES[name][1], "02138")
    assert not record.raw.note
    fields = {name: record.raw.text[start:end] for name, start, end in record.raw.spans}
    assert fields.get("zip", "02138").strip('"') == "02138"
    assert ("note" in fields) == bool(FILES[name][1])
    assert record.raw.columns_of["zip"] == {("t", "zip")}


def test_any_line_of_a_long_file_has_its_fields_in_any_order(tmp_path, monkeypatch):
    monkeypatch.setattr(raw_lines, "_STRIDE", 7)
    rows = [(f"{n}", f'"{n},""{n}"",\n{n}"' if n % 3 else "", f"{n}") for n in range(30)]
    text = "\ufeff" + "\r\n".join(map(",".join, [("a", "b", "c"), *rows]))
    (tmp_path / "t.csv").write_bytes(text.encode())
    project = load_project({"model.sql": "CREATE TABLE t (a int, b text, c int)"})
    run(project, tmp_path / "w.duckdb", tmp_path)
    for n in (20, 4, 29, 0, 21):
        (record,) = trace(project, "t.c", f"a = {n}", tmp_path / "w.duckdb", tmp_path).records
        assert tuple(record.raw.text[start:end] for _, start, end in record.raw.spans) == rows[n]


def test_a_record_may_span_blocks(tmp_path, monkeypatch):
    built(tmp_path, "t.csv")
    monkeypatch.setattr(data_file, "CHUNK_BYTES", CSV.index("Zoë"))
    monkeypatch.setattr(raw_lines, "_STRIDE", CSV.index("Zoë"))
    (record,) = trace(load_project(tmp_path), "v.x", "true", tmp_path / "w.duckdb").suppliers
    assert record.raw.text == LINE


@pytest.mark.parametrize("kind", ["tree", "json", "html"])
def test_a_file_that_has_changed_or_moved_is_not_quoted(cli, tmp_path, kind):
    command = "trace", *built(tmp_path, "t.csv"), "--format", kind
    shutil.copytree(tmp_path / "data", tmp_path / "old")
    (tmp_path / "data/t.csv").write_text(CSV.replace("Zoë", "Eve"))
    shown = cli(*command).stdout
    assert "has changed since it was loaded" in shown
    assert "Eve" not in shown
    (tmp_path / "data/t.csv").unlink()
    assert "is gone" in cli(*command).stdout
    assert "02138" in cli(*command, "--data", tmp_path / "old").stdout


def test_an_entity_shows_its_winner_without_redacted_values(tmp_path):
    model, db = MODELS / "inventory", tmp_path / "w.duckdb"
    run(load_project(model), db)
    where = "warehouse_id = 'LYS' AND sku = 'HINGE' AND stock_date = '2026-03-03'"
    (record,) = trace(load_project(model), "mart_stock.unit_cost", where, db).suppliers
    lines = (model / "data" / record.file).read_text().splitlines()
    fields = dict(zip(lines[0].split(","), lines[record.record - 1].split(","), strict=True))
    assert (record.supplying, record.raw.text) == (("cost_cents",), None)
    assert record.raw.fields == fields | {"counted_by": "***"}


def test_each_table_has_its_share_of_lines_and_the_rest_are_counted(tmp_path):
    (tmp_path / "a.csv").write_text("n\n" + "1\n" * (MOST_LINES + 2))
    (tmp_path / "b.csv").write_text("n\n07\n")
    model = """
        CREATE TABLE a (n int); CREATE TABLE b (n int);
        CREATE VIEW v AS SELECT sum(a.n + b.n) AS x FROM a, b;"""
    project, db = load_project({"model.sql": model}), tmp_path / "w.duckdb"
    run(project, db, tmp_path)
    document = trace_document(trace(project, "v.x", "true", db, tmp_path))
    assert document["lines_not_read"] == 2
    assert document["records"][-1]["raw"]["text"] == "07"
