"""The files that COPY names, and their options. psql and DuckDB are the judges."""

import gzip
import subprocess

import duckdb
import pytest

from lineage import LineageError, load_project
from lineage.ingest import Reading, find_files
from tests.ingest.reading_support import parquet, write
from tests.support import postgres_program

COLUMNS = "(id int, a text, b text DEFAULT 'none')"
QUOTED = '1,"",\n2,"x,""y""\nz",NA\n3,"NA", b \n,,\n'
PSQL = {
    "CSV": QUOTED,
    "WITH (FORMAT csv, NULL 'NA')": QUOTED.replace(",,\n", "NA,,\n"),
    "(FORMAT csv, FORCE_NULL (a), FORCE_NOT_NULL (b))": QUOTED,
    "CSV HEADER FORCE NOT NULL a, b": "b,a,id\n" + QUOTED,
    "(FORMAT 'csv', HEADER match)": "id,a,b\r\n1,Total,x\r\n",
    "(FORMAT csv, HEADER false)": '1,a"b,c"d,"e" f\n2,id,b\n',
    "WITH DELIMITER AS ';' NULL AS '-' CSV QUOTE '''' ESCAPE '\\'": "1;'a\\'b;\\\\c\\d';-\n",
    "(FORMAT csv, DELIMITER E'\\t', QUOTE E'\\b')": '1\t"a\tb"\n',
    "(FORMAT csv, ENCODING 'WIN1251')": "1,Я,\n".encode("cp1251"),
    "": '1\t\\N\t\n2\t"a\tb,c\n\\.\n3\tx\ty\n',
    "DELIMITER '|' NULL ''": "1|a\\|b\\tc\\\\N|\n2|\\303\\251\\x41\\N|x\\\ny\n",
}


def loaded(folder, name="t", data=None, **options):
    table = load_project(folder, **options).as_run.tables[name]
    found = find_files([table], data)
    found.refuse_missing({})
    batches = (batch for file in found.files[name] for batch in Reading(file, table))
    return [tuple(row.values()) for batch in batches for row in batch.to_pylist()]


def test_a_table_gets_the_rows_that_psql_gives_it(tmp_path, postgres):
    import psycopg

    script = ["\\cd data"]
    for at, (options, content) in enumerate(PSQL.items()):
        write(tmp_path, {f"data/{at}.csv": content})
        script += [f"CREATE TABLE t{at} {COLUMNS};", f"\\copy t{at} FROM {at}.csv {options}"]
    write(tmp_path, {"data/more/x.csv": "q,7\n", "data/y.csv": "8,r,s\n"})
    script += [
        f"CREATE TABLE t{len(PSQL)} {COLUMNS};",
        f"\\copy t{len(PSQL)} FROM 'y.csv' CSV",
        "\\cd more",
        f"\\COPY t{len(PSQL)} (a, id) from 'x.csv' with csv;",
        f"COPY t{len(PSQL)} (id, b) FROM stdin;\n9\ta;'b\n10\t\\N\n\\.\n",
    ]
    write(tmp_path, {"m.sql": "\n".join(script)})
    command = [postgres_program("psql"), "-Xq", "-v", "ON_ERROR_STOP=1", "-f", "m.sql", postgres]
    subprocess.run(command, cwd=tmp_path, check=True)
    with psycopg.connect(postgres) as theirs:
        for name in (f"t{at}" for at in range(len(PSQL) + 1)):
            ours = loaded(tmp_path, name)
            assert [row[:3] for row in ours] == theirs.execute(f"TABLE {name}").fetchall(), name
    lines = "\n".join(script).split("\n")
    assert ours[-1][3] == "m.sql" and lines[ours[-1][4] - 1] == "10\t\\N"


@pytest.mark.parametrize(
    ("name", "options", "content"),
    [
        ("t.csv", "", 'id,a,b\n1,"",x\n2,"y,""z",\n'),
        ("t.csv", "", "1|a|b\n2|c|d\n"),
        ("t.csv", "(HEADER)", 'id,a,b\n1,"x, \\"y\\"",z\n'),
        ("t.csv", "", "key;b;a\n1;x;y\n"),
        ("t.csv", "(SEP '\\t', HEADER, SKIP 1, NULLSTR ['-', '?'])", "x\na\tb\tc\n1\t-\t?\n"),
        ("t.parquet", "", parquet({"x": [1], "b": ["p"], "a": ["q"]})),
        ("t.json", "(FORMAT json, ARRAY true)", '[{"b": "p", "id": 1, "a": null}]'),
    ],
    ids=range(7),
)
def test_a_table_gets_the_rows_that_duckdb_gives_it(tmp_path, name, options, content):
    script = f"CREATE TABLE t {COLUMNS}; COPY t FROM '{tmp_path / 'in' / name}' {options};"
    write(tmp_path, {f"in/{name}": content, "m.sql": script})
    theirs = duckdb.connect().execute(script).execute("FROM t").fetchall()
    assert [row[:3] for row in loaded(tmp_path / "m.sql", dialect="duckdb")] == theirs


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("'/mnt/other/hosp/t.csv'", "hosp/t.csv.gz"),
        ("'C:\\export\\icu\\T.CSV'", "icu/t.csv"),
        (":dir/icu/t.csv", "icu/t.csv"),
        ("only.csv", "deep/only.csv"),
        ("'seeds/own.csv'", "seeds/own.csv"),
        ("PROGRAM 'gzip -dc hosp/t.csv.gz'", "hosp/t.csv.gz"),
        ("t.csv", "could be"),
        ("'2020/only.csv'", "is neither in the data folder"),
        ("'../secret.csv'", "is neither in the data folder"),
        ("'{root}/secret.csv'", "is neither in the data folder"),
        ("PROGRAM 'gzip -dc ../secret.csv.gz'", "is neither in the data folder"),
        ("PROGRAM 'zcat {root}/secret.csv.gz'", "is neither in the data folder"),
        ("link.csv", "link to a place outside"),
        ("out.csv", "is neither in the data folder"),
    ],
)
def test_only_the_data_folder_and_the_models_are_searched(tmp_path, source, expected):
    script = f"CREATE TABLE t (id int);\n\\copy t from {source.format(root=tmp_path)} csv"
    names = "secret.csv", "secret.csv.gz", "in/icu/t.csv", "in/deep/only.csv", "model/seeds/own.csv"
    write(tmp_path, dict.fromkeys(names, "1\n") | {"model/m.sql": script})
    write(tmp_path, {"in/hosp/t.csv.gz": gzip.compress(b"1\n"), "in/old/t.csv": "1\n"})
    for link in ("in/link.csv", "model/out.csv"):
        (tmp_path / link).symlink_to(tmp_path / "secret.csv")
    if " " in expected:
        with pytest.raises(LineageError, match=f"m.sql:2: .*{expected}"):
            loaded(tmp_path / "model", data=tmp_path / "in")
    else:
        assert loaded(tmp_path / "model", data=tmp_path / "in") == [(1, expected, 1)]


def test_a_missing_file_stops_only_a_run_of_its_table(tmp_path, cli):
    script = "".join(f"CREATE TABLE {t} (a int); COPY {t} FROM '{t}.csv' CSV;" for t in "tu")
    write(tmp_path, {"m.sql": script, "data/t.csv": "7\n"})
    run = "run", "-m", tmp_path / "m.sql", "--db", tmp_path / "w.duckdb", "--table"
    assert cli(*run, "t").exit_code == 0
    assert '"u.csv" is neither' in cli(*run, "u").stderr


def test_a_column_that_is_renamed_after_its_copy_keeps_its_values(tmp_path, cli):
    script = "CREATE TABLE t (a int); COPY t FROM 't.csv' CSV; ALTER TABLE t RENAME a TO b;"
    write(tmp_path, {"m.sql": script, "data/t.csv": "7\n\n"})
    assert cli("run", "-m", tmp_path / "m.sql", "--db", tmp_path / "w.duckdb").exit_code == 0
    with duckdb.connect(tmp_path / "w.duckdb") as db:
        assert db.execute("SELECT b FROM t ORDER BY b").fetchall() == [(7,), (None,)]


@pytest.mark.parametrize(
    ("rest", "reason"),
    [
        ("PROGRAM 'touch ran; gzip -dc t.csv.gz'", "a program"),
        ("'s3://bucket/t.csv'", "no local file"),
        ("'t.csv' CSV WHERE id > 1", "WHERE"),
        ("'t.csv' (FORMAT binary)", "FORMAT"),
        ("'t.csv' (FORMAT csv, ON_ERROR ignore)", "ON_ERROR"),
        ("'gone.csv' CSV", "neither in the data folder"),
    ],
)
def test_a_run_refuses_a_copy_that_it_cannot_follow(tmp_path, monkeypatch, cli, rest, reason):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"m.sql": f"CREATE TABLE t (id int); COPY t FROM {rest};", "data/t.csv": "1"})
    result = cli("run", "-m", "m.sql", "--db", "w.duckdb")
    assert result.exit_code == 1 and reason in result.stderr
    assert not (tmp_path / "ran").exists()
