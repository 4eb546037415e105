from pathlib import Path

import pytest

from lineage.model import Loading
from lineage.model.loading import (
    ColumnPerValue,
    Computed,
    EachValue,
    FileColumn,
    FileColumns,
    FileName,
    RecordNumber,
)
from lineage.readers import load_project
from tests.readers.domain.support import load


@pytest.mark.parametrize(
    ("column", "datatype", "source"),
    [
        ("Code", "varchar", FileColumn("code")),
        ("code: CHAR(1)[12]", "char(1)[]", FileColumn("code")),
        ("code: {source: Site Code, type: float}", "double precision", FileColumn("site code")),
        ("code: {source: {name: X}}", "varchar", FileColumn("x")),
        ("code: {source: {type: column, column: X}}", "varchar", FileColumn("x")),
        ("code: {source: 1}", "varchar", FileColumn("b")),
        ("code: {source: DX_*}", "varchar[]", FileColumns("dx_*")),
        ("code: {source: {type: file}}", "varchar", FileName()),
        ("line: {source: {type: record}}", "bigint", RecordNumber()),
        ("RECORD: BIGSERIAL", "bigint", RecordNumber()),
        ("RECORD: SERIAL", "integer", RecordNumber()),
        ("record: INT", "integer", FileColumn("record")),
        (
            "code: {source: {type: compute, parameters: [ID], columns: [B], code: '{1} + {2}'}}",
            "varchar",
            Computed("{1} + {2}", ("id",), ("b",)),
        ),
        ("code: {source: {type: generated, code: generated always as (id)}}", "varchar", None),
    ],
)
def test_source(column, datatype, source):
    table = load(f"t:\n  source_columns: [A, B]\n  columns:\n  - id\n  - {column}").tables["d.t"]
    assert (str(table.columns[1].type), table.columns[1].source) == (datatype, source)


@pytest.mark.parametrize(
    ("pattern", "values"),
    [("M_{}", ("1", "10")), ("M_{:d}", ("1", "10")), ("M_{:02d}", ("01", "10"))],
)
def test_transposed(pattern, values):
    table = load(f"""
        t:
          columns:
            - month: {{type: INT, source: {{type: range, values: [1, 10]}}}}
            - amount: {{source: {{type: multi_column, pattern: "{pattern}"}}}}
    """).tables["d.t"]
    assert [c.source for c in table.columns[:2]] == [EachValue(values), ColumnPerValue("m_{}")]


def test_a_table_overrides_its_domain():
    settings = 'header: no\nquoting: 3\ndelimiter: ";"\nfiles: "{table}-*.txt"\nencoding: cp1252\n'
    own = "quoting: QUOTE_ALL, delimiter: tab, date_format: '%d/%m/%Y', decimal_mark: ','"
    tables = load(f"a: {{columns: [id]}}\nb: {{columns: [id], {own}}}", settings).tables
    common = {"has_settings": True, "header": False, "encoding": "cp1252"}
    assert tables["d.a"].loading == Loading(("a-*.txt",), quoting="none", delimiter=";", **common)
    assert tables["d.b"].loading == Loading(
        ("b-*.txt",),
        quoting="all",
        delimiter="\t",
        date_format="%d/%m/%Y",
        decimal_mark=",",
        **common,
    )


def test_data_is_beside_the_model(tmp_path):
    (tmp_path / "m.yaml").write_text("d: {tables: {t: {columns: [id]}}}")
    assert load_project(tmp_path).tables["t"].loading.data_folder == Path(tmp_path, "data")


def test_a_hard_linked_child_reads_its_parents_files_and_key():
    child = load("""
        p:
          header: false
          columns: [id: {type: INT, source: No}, a]
          primary_key: [id]
          children:
            c: {hard_linked: true, columns: [a]}
    """).tables["d.c"]
    assert child.loading == Loading(
        files_of="d.p", header=False, file_columns=("no", "a"), has_settings=True
    )
    assert (str(child.by_name["id"].type), child.by_name["id"].source) == (
        "integer",
        FileColumn("no"),
    )
    assert (child.parent.table, child.parent.columns) == ("d.p", ("id",))


def test_a_loaded_child_of_a_derived_parent_takes_the_keys_type():
    child = load("""
        p:
          create: {select: "*", from: raw.visits_1}
          primary_key: [id]
          children:
            c: {columns: [a]}
    """).tables["d.c"]
    key = child.by_name["id"]
    assert (str(key.type), key.source, key.reads) == ("integer", FileColumn("id"), ())


def test_descriptions():
    table = load("""
        t:
          layer: Gold
          tags: core
          owner: Ann
          columns:
            - a: {description: {text: One, width: 2.0, unit: null}, reference: r, tags: [pii]}
            - b[$n=7:7]: {doc: Number $n}
    """).tables["d.t"]
    a, b = table.columns[:2]
    assert (table.layer, table.tags, table.owner) == ("gold", ("core",), "Ann")
    assert (a.description, a.facts, a.reference, a.tags) == (
        "One",
        (("width", "2.0"),),
        "r",
        ("pii",),
    )
    assert (b.name, b.description, b.location.line) == ("b7", "Number 7", 10)
