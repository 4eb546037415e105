"""`NA` and the like are NULL where they can be nothing else."""

import pytest

from lineage.ingest import data_file
from lineage.ingest.introspection import introspect
from lineage.model import LineageError, Loading
from lineage.model.loading import FileColumn
from tests.ingest.reading_support import column, readings, rows, table, write

USUAL = ["NA", "NULL", "\\N", ".", " . "]


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("int", "1"),
        ("numeric", "1.5"),
        ("float", '"1,5"'),
        ("date", "25/03/2021"),
        ("timestamp", "2021-03-25 10:00:00"),
        ("boolean", "true"),
    ],
)
def test_they_are_null_and_counted_but_for_text(tmp_path, written, value):
    content = "a,b\n" + "".join(f"{text},{text}\n" for text in [*USUAL, value]) + ",x\n"
    model = table(f"a {written}; b text")
    found = rows(tmp_path, content, model)
    assert [row[:2] for row in found[:5]] == [(None, text) for text in USUAL]
    assert found[5][0] is not None
    (reading,) = readings(tmp_path, model)
    list(reading)
    assert reading.summary.nulls == {"a": 5}


def test_one_field_is_null_as_a_number_and_stays_as_text(tmp_path):
    model = table([column("a", "int"), column("raw", "text", FileColumn("a")), column("b")])
    assert rows(tmp_path, "a,b\nNA,x\n", model) == [(None, "NA", "x", 2)]


@pytest.mark.parametrize("written", ["citext", "xml", "ltree"])
def test_they_stay_in_a_type_of_which_they_may_be_values(tmp_path, written):
    assert rows(tmp_path, "a,b\nNA,.\t\n", table(f"a {written}; b float")) == [("NA", None, 2)]


def test_the_setting_names_more_or_none(tmp_path):
    content = "a,b\n-999,-999\nNA,NA\n"
    found = rows(tmp_path, content, table("a int; b text", null=("-999",)))
    assert found == [(None, None, 2), (None, "NA", 3)]
    with pytest.raises(LineageError, match=r't.csv:3: .*"NA" is not a number'):
        rows(tmp_path, content, table("a int; b text", null=()))


def test_a_point_that_is_null_is_no_decimal_mark(tmp_path, monkeypatch):
    monkeypatch.setattr(data_file, "CHUNK_BYTES", 20)
    content = "a;b\n" + ".;x\n" * 20 + "1,5;y\n"
    assert rows(tmp_path, content, table("a float; b text"))[-1] == (1.5, "y", 22)


def test_introspect_looks_past_them(tmp_path):
    lines = ["n,x,day,yes,country,none", "NA,.,\\N,NULL,NA,NA", "1,1.5,2021-03-25,TRUE,DE,NA"]
    write(tmp_path, {"t.csv": "\n".join(lines)})
    found = introspect([tmp_path / "t.csv"], Loading())
    types = [str(each.type) for each in found.tables[0].columns[:6]]
    assert types == ["integer", "numeric", "date", "boolean", "varchar", "varchar"]
    assert not found.warnings
