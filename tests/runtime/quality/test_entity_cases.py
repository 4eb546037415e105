"""The acceptance cases: their recorded answers on DuckDB, and the same rows on PostgreSQL."""

import json
from pathlib import Path

import pytest

from lineage.ingest import find_files
from lineage.readers import load_project
from lineage.targets import Target, compile_project
from tests.runtime.warehouse import ask, connect, contents
from tests.support import MODELS

CASES = Path(__file__).parents[2] / "readers/entities/cases"


def run_case(cli, name, db):
    return cli("run", "-m", CASES / name / "specs", "--data", CASES / name / "data", "--db", db)


def rows_of(db):
    """The model's tables, with JSON decoded: one driver does that by itself."""

    def decoded(value):
        return json.loads(value) if isinstance(value, str) and value[:1] == "{" else value

    return {
        table: sorted(([decoded(value) for value in row] for row in rows), key=repr)
        for table, rows in contents(db).items()
        if table.startswith(("silver.", "gold."))
    }


@pytest.mark.parametrize("name", ["inventory", "orders"])
def test_answers(name, cli, tmp_path, postgres):
    duck = str(tmp_path / "warehouse.duckdb")
    for db in (duck, postgres):
        assert run_case(cli, name, db).exit_code == 0
        before = contents(db)
        assert "no rows changed" in run_case(cli, name, db).stdout
        assert contents(db) == before
        assert "PRIVATE" not in repr(before)
    for query in json.loads((CASES / name / "expected.json").read_text())["queries"]:
        assert list(map(list, ask(duck, query["sql"]))) == query["rows"], query["name"]
    assert rows_of(duck) == rows_of(postgres)


def test_a_fail_rule_names_its_line_and_leaves_nothing(cli, db):
    done = run_case(cli, "inventory_stops", db)
    assert done.exit_code == 1
    assert done.stderr.startswith("wms__stock_levels.csv:10: error:")
    assert "stock_level_not_null" in done.stderr
    assert "PRIVATE" not in done.stderr
    assert contents(db) == {}


@pytest.mark.parametrize("name", ["orders", "inventory_stops"])
def test_the_compiled_script_does_what_a_run_does(name, cli, db, tmp_path):
    project = load_project(CASES / name / "specs")
    (script,) = compile_project(project, Target.SQL, "postgres" if "://" in db else "duckdb")
    loads = {}
    for table, (file,) in find_files(project.tables.values(), CASES / name / "data").files.items():
        with connect(":memory:") as reader:
            names = ", ".join(f'"{c.name}"' for c in project.tables[table].columns if not c.hidden)
            rows = reader.execute(f"SELECT {names} FROM read_csv('{file.path}', all_varchar=1)")
            loads[table] = [(*row, file.name, at) for at, row in enumerate(rows.fetchall(), 2)]
    text = script.content
    for table, rows in loads.items():
        values = ", ".join(repr(row).replace("None", "NULL") for row in rows)
        end = text.index(";\n", text.index(f"CREATE TABLE {table} "))
        text = f"{text[:end]}; INSERT INTO {table} VALUES {values}{text[end:]}"
    if name == "inventory_stops":
        with pytest.raises(Exception, match="inventory_level_stock_level_not_null fails"):
            ask(db, text)
        return
    ask(db, text)
    run_case(cli, name, other := str(tmp_path / "run.duckdb"))
    built, ran = rows_of(db), rows_of(other)
    assert {t: built[t] for t in built if "silver" in t} == {
        t: ran[t] for t in ran if "silver" in t
    }
    assert len(built["gold.mart_data_quality_history"]) == len(ran["gold.mart_data_quality"])


def test_the_example_runs_with_the_others(cli, db):
    assert cli("run", "-m", MODELS, "--table", "mart_stock", "--db", db).exit_code == 0
    latch = "SELECT on_hand FROM gold.mart_stock WHERE (warehouse_id, sku) = ('RTM', 'LATCH')"
    assert ask(db, latch) == [(60,), (60,)]  # the 6 of the first night was corrected
    assert ask(db, "SELECT count(*) FROM silver.stock_level__reject") == [(5,)]
