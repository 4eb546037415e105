"""The output of `lineage compile`, run by each engine's own client."""

import hashlib
import subprocess

import duckdb
import pytest

from lineage import load_project
from lineage.targets import Target, compile_project
from tests.runtime.warehouse import ask
from tests.support import MODELS, postgres_program, shared

MODEL = """
d:
  schema: s
  schema.audit: audit
  tables:
    people:
      description: "It's $$ a \\\\ test;\\n-- of text"
      create: {select: "id, name", from: given}
      columns:
        - name: {source: None, description: Who, index: true}
        - loud:
            type: text
            source: {type: generated, code: GENERATED ALWAYS AS (upper(name)) STORED}
      primary_key: [id]
      invalid.records: {action: INSERT, target: {schema: $schema.audit}}
      children:
        pets:
          create: {select: "OWNER AS id", from: people}
    counts:
      create: {type: materialized view, from: people, group by: [loud]}
      columns: [loud, {n: {source: COUNT(*)}}]
"""
GIVEN = "CREATE VIEW given (id, name) AS SELECT * FROM (VALUES (1, 'b'), (1, 'a'), (2, 'a')) AS v;"


def project(owner="id"):
    return load_project({"m.yaml": MODEL.replace("OWNER", owner), "given.sql": GIVEN})


def execute(db, script):
    if not db.startswith("postgresql://"):
        with duckdb.connect(db) as connection:
            return connection.execute(script).fetchall()
    command = [postgres_program("psql"), "-X", "-q", "-v", "ON_ERROR_STOP=1", db]
    done = subprocess.run(command, input=script, text=True, capture_output=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def dialect_of(db):
    return "postgres" if db.startswith("postgresql://") else "duckdb"


def test_the_script_builds_and_journals(db):
    (script,) = compile_project(project(), Target.SQL, dialect_of(db))
    execute(db, script.content)
    assert ask(db, "SELECT * FROM s.counts") == [("A", 2)]
    assert ask(db, "SELECT id, loud, reason FROM audit.people") == [(1, "B", "DUPLICATE")]


def test_the_script_stops_at_a_row_without_a_parent(db):
    (script,) = compile_project(project("id + 1"), Target.SQL, dialect_of(db))
    with pytest.raises(Exception, match=r"(?i)foreign key"):
        execute(db, script.content)


def test_postgres_gets_its_own_kinds_of_object(postgres):
    execute(postgres, compile_project(project(), Target.SQL, "postgres")[0].content)
    for sql, expected in {
        "matviewname FROM pg_matviews": ["counts"],
        "attname FROM pg_attribute WHERE attgenerated = 's'": ["loud"],
        "contype FROM pg_constraint WHERE connamespace = 's'::regnamespace": ["f", "p"],
        "indexname FROM pg_indexes WHERE schemaname = 's'": [
            *("counts_pkey", "people_name_idx", "people_pkey")
        ],
        "obj_description('s.people'::regclass)": ["It's $$ a \\ test;\n-- of text"],
        "col_description('s.people'::regclass, 2)": ["Who"],
    }.items():
        assert [value for (value,) in ask(postgres, f"SELECT {sql} ORDER BY 1")] == expected


@pytest.mark.parametrize("model", ["claims", "climate", "medicare"])
def test_whole_models_run(cli, db, model):
    folder = shared("cases/medicare") if model == "medicare" else MODELS / model
    done = cli("compile", "-m", folder, "--dialect", dialect_of(db))
    assert done.exit_code == 0, done.stderr
    execute(db, done.stdout)


def test_out_writes_what_the_function_returns(cli, tmp_path):
    assert cli("compile", "-m", MODELS / "climate", "--out", tmp_path / "sql").exit_code == 0
    (artifact,) = compile_project(load_project(MODELS / "climate"), Target.SQL)
    written = (tmp_path / "sql" / artifact.path).read_bytes()
    assert hashlib.sha256(written).hexdigest() == artifact.checksum


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("CREATE TABLE lineage.t (a int);", "holds our own objects"),
        (f"CREATE TABLE t ({'a' * 64} int);", "longer than the 63 bytes"),
        ("CREATE TABLE t AS SELECT * FROM unknown;", "columns are not known"),
    ],
)
def test_refusals(cli, tmp_path, script, said):
    (tmp_path / "m.sql").write_text(script)
    done = cli("compile", "-m", tmp_path, "--model-dialect", "duckdb", "--dialect", "postgres")
    assert (done.exit_code, done.stdout) == (1, "")
    assert "m.sql:1: error" in done.stderr and said in done.stderr
