import pytest

from lineage import LineageError, load_project

MODELS = {
    "m.yaml": "d:\n  tables:\n    t:\n      description: é\n      columns: [a]\n",
    "m.sql": "\n\nCREATE TABLE t (a int);\nCOMMENT ON TABLE t IS 'é';\n",
}


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_as_people_save_it(tmp_path, name, encoding, line_end):
    (tmp_path / name).write_text(MODELS[name], encoding, newline=line_end)
    (table,) = load_project([tmp_path]).tables.values()
    assert (table.description, table.location.line) == ("é", 3)


def test_files_that_were_joined(tmp_path):
    parts = (f"CREATE TABLE {name} (a int);\n".encode("utf-8-sig") for name in "tu")
    (tmp_path / "m.sql").write_bytes(b"".join(parts))
    assert set(load_project([tmp_path]).tables) == {"t", "u"}


@pytest.mark.parametrize("content", [b"--\n-- \x81\n", "-- é\n".encode() + b"-- \xe9\n"])
def test_bytes_that_are_no_text(tmp_path, content):
    (tmp_path / "m.sql").write_bytes(content)
    with pytest.raises(LineageError, match=r"m\.sql:2: error: this line is not valid text"):
        load_project([tmp_path])
