"""Tracing in warehouses that the real dbt and SQLMesh built."""

import os
import shutil
import subprocess
from urllib.parse import urlsplit

import pytest
import yaml

from lineage import LineageError, follow_record, follow_row, load_project, trace
from lineage.runtime.bookkeeping.accounts import read_counts
from tests.targets.tools import QUIET, execute, program

pytestmark = pytest.mark.heavy

RATES = """\
zip;note;rate;is_open;since
02138;"two
lines";1.50;TRUE;2020-01-05
10001;;2;False;2021-02-03
10001;;2;False;2021-02-03
"""
PROJECT = {
    "dbt_project.yml": "name: shop\nprofile: shop\nseeds: {shop: {rates: {+delimiter: ';'}}}",
    "seeds/rates.csv": RATES,
    "models/shop.yml": """
sources:
  - name: raw
    tables:
      - {name: events, columns: [{name: id, data_tests: [unique]}]}
      - {name: people, config: {event_time: seen}}
models:
  - name: thirds
    config: {materialized: table, contract: {enforced: true}}
    columns: [{name: id, data_type: int}, {name: third, data_type: "numeric(8,2)"}]
snapshots:
  - name: by_time
    relation: source('raw', 'people')
    config: {unique_key: id, strategy: timestamp, updated_at: seen}
  - name: by_check
    relation: source('raw', 'people')
    config: {unique_key: id, strategy: check, check_cols: [city]}
""",
    "models/paid.sql": "{{ config(materialized='ephemeral') }}"
    "select * from {{ source('raw', 'events') }} where amount > 0",
    "models/thirds.sql": "select id, cast(amount / 3.0 as numeric(8,2)) as third "
    "from {{ ref('paid') }}",
    "models/facts.sql": """{{ config(materialized='incremental', unique_key='id') }}
        select id, zip, amount * 2 as twice, day, now() as loaded_at from {{ ref('paid') }}
        {% if is_incremental() %} where day > (select max(day) from {{ this }}) {% endif %}""",
    "models/marked.sql": """{{ config(materialized='incremental') }}
        select id, amount from {{ ref('paid') }} where id < 100
        {% if is_incremental() %} and day > {{ var('mark', 2) }} {% endif %}""",
    "models/unseen.sql": """{{ config(materialized='incremental') }}
        select p.id, p.amount from {{ ref('paid') }} as p {% if is_incremental() %}
        left join {{ this }} as old on old.id = p.id where old.id is null {% endif %}""",
    "models/twice_filtered.sql": """{{ config(materialized='incremental') }}
        select id, amount from {{ source('raw', 'events') }} {% if is_incremental() %}
        where amount < 15 and {{ newer() }} {% else %} where amount < 15 {% endif %}""",
    "macros/newer.sql": "{% macro newer() %}"
    "{% if is_incremental() %} day > 2 {% else %} true {% endif %}{% endmacro %}",
    "models/low.sql": "select min(amount) as least, count(*) from {{ ref('twice_filtered') }}",
    "models/running.sql": """{{ config(materialized='incremental', unique_key='zip') }}
        select e.zip, max(e.id) as id, sum(e.amount)
        {% if is_incremental() %} + coalesce(max(old.total), 0) {% endif %} as total
        from {{ ref('paid') }} as e {% if is_incremental() %} left join {{ this }} as old
        using (zip) where e.id > (select max(id) from {{ this }}) {% endif %} group by 1""",
    "models/batched.sql": """{{ config(materialized='incremental', batch_size='year',
        incremental_strategy='microbatch', event_time='seen', begin='2020-01-01',
        unique_key='id' if target.type == 'postgres' else none) }}
        select * from {{ source('raw', 'people') }}""",
    "models/bills.sql": """select zip, sum(twice * rate) as bill
        from {{ ref('facts') }} join {{ ref('rates') }} using (zip) group by zip""",
}
FROM_A_FILE = {
    "tax.csv": "id,tax\n1,7\n2,8\n",
    "models/files.yml": "sources: [{name: f, tables: "
    "[{name: tax, config: {external_location: tax.csv}}]}]",
    "models/taxed.sql": "select id, tax + 1 as due from {{ source('f', 'tax') }}",
}
FIRST = """
CREATE SCHEMA raw;
CREATE TABLE raw.events (id int, zip int, amount int, day int);
CREATE TABLE raw.people (id int PRIMARY KEY, city text, seen timestamp);
INSERT INTO raw.events VALUES (1, 2138, 10, 1), (2, 10001, 20, 2), (3, 5, 30, 2),
    (4, 5, 40, 2), (9, 5, -1, 2);
INSERT INTO raw.people VALUES (1, 'Oslo', '2020-01-01'), (2, 'Rome', '2020-01-01')"""
SECOND = """
INSERT INTO raw.events VALUES (5, 2138, 50, 3);
UPDATE raw.people SET city = 'Bern', seen = '2021-01-01' WHERE id = 1"""
SINCE = "UPDATE raw.events SET amount = 31 WHERE id = 3; DELETE FROM raw.events WHERE id = 4"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def call(folder, name, *words):
    done = subprocess.run(
        [program(name), *words],
        cwd=folder,
        env=os.environ | QUIET | {"SQLMESH_HOME": str(folder / "home"), "MAX_FORK_WORKERS": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert not done.returncode, done.stdout + done.stderr


@pytest.fixture(scope="module", params=["duckdb", "postgres"])
def shop(request, tmp_path_factory):
    """Built twice, with its source changed in between and afterwards. It has no catalog."""
    folder = tmp_path_factory.mktemp("shop")
    if request.param == "duckdb":
        db = folder / "shop.duckdb"
        output = {"type": "duckdb", "path": str(db)}
        write(folder, FROM_A_FILE)
    else:
        db = request.getfixturevalue("new_postgres")()
        url = urlsplit(db)
        output = {
            "type": "postgres",
            "host": url.hostname,
            "port": url.port,
            "dbname": url.path[1:],
        }
        output |= {"user": "postgres", "password": "", "schema": "shop"}
    profile = {"shop": {"target": "dev", "outputs": {"dev": output}}}
    write(folder, PROJECT | {"profiles.yml": yaml.safe_dump(profile)})
    for script in (FIRST, SECOND):
        execute(db, script)
        call(folder, "dbt", "build", "--profiles-dir", ".")
    execute(db, SINCE)
    if request.param == "duckdb":  # the manifest now names another database
        db = shutil.move(db, folder / "copy.duckdb")
    return folder, load_project(folder), db


EVENT, PERSON = "raw.events (id={})".format, "raw.people (id={})".format
# The value, its suppliers, and the start of its first gap after the table's name.
CELLS = {
    ("bills.bill", "zip = 2138"): (180, [EVENT(1), EVENT(5), "seeds/rates.csv:2"], ""),
    ("bills.bill", "zip = 10001"): (160, [EVENT(2), "seeds/rates.csv:4", "seeds/rates.csv:5"], ""),
    ("paid.amount", "id = 1"): (10, [EVENT(1)], ""),
    ("thirds.third", "id = 1"): (3.33, [EVENT(1)], ""),
    ("facts.twice", "id = 1"): (20, [EVENT(1)], ""),
    ("facts.twice", "id = 5 AND loaded_at IS NOT NULL"): (100, [EVENT(5)], ""),
    ("marked.amount", "id = 1"): (10, [EVENT(1)], ""),
    ("unseen.amount", "id = 1"): (10, [EVENT(1)], ""),
    ("batched.city", "id = 2"): ("Rome", [PERSON(2)], ""),
    ("low.least", "true"): (-1, [EVENT(9)], ""),
    ("running.total", "zip = 2138"): (60, [EVENT(1), EVENT(5)], ""),
    ("facts.twice", "id = 3"): (60, [], "(id=3) holds twice = 60, but its query now gives 62"),
    ("facts.twice", "id = 4"): (80, [], "(id=4) is a row that its query no longer gives"),
    ("marked.amount", "id = 3"): (30, [], "(id=3) holds amount = 30, but its query now gives 31"),
    ("facts.loaded_at", "id = 1"): (None, [], "cannot be checked"),
    **{
        (f"{snapshot}.city", where): answer
        for snapshot in ("by_time", "by_check")
        for where, answer in {
            "id = 1 AND dbt_valid_to IS NULL": ("Bern", [PERSON(1)], ""),
            "id = 2": ("Rome", [PERSON(2)], ""),
            "dbt_valid_to IS NOT NULL": (
                "Oslo",
                [],
                "holds city = Oslo, but its query now gives Bern",
            ),
        }.items()
    },
}


@pytest.mark.parametrize(("cell", "where"), CELLS)
def test_cells(shop, cell, where):
    _, project, db = shop
    value, suppliers, gap = CELLS[cell, where]
    found = trace(project, cell, where, db)
    assert value is None or (found.value if isinstance(value, str) else float(found.value)) == value
    assert sorted(one.place for one in found.suppliers) == suppliers
    assert gap in found.gaps[0] if gap else found.doubts == ()


def test_a_seeds_line_is_known_while_its_file_holds_the_row(shop):
    folder, project, db = shop
    (record,) = trace(project, "rates.zip", "zip = 2138", db).records
    assert record.raw.text == '02138;"two\nlines";1.50;TRUE;2020-01-05'
    journey = follow_record(project, "rates.csv", 5, db)
    assert [one.sample[0]["zip"] for one in journey.reached] == ["10001", "10001"]
    write(folder, {"seeds/rates.csv": RATES.replace("1.50", "1.51")})
    try:
        assert trace(project, "rates.zip", "zip = 2138", db).records[0].file is None
        with pytest.raises(LineageError, match="has no row that is on this line"):
            follow_record(project, "rates.csv", 2, db)
    finally:
        write(folder, {"seeds/rates.csv": RATES})


def test_a_row_is_followed_into_incremental_models(shop):
    _, project, db = shop
    journey = follow_row(project, "raw.events", "id = 1", db)
    reached = {one.table.partition(".")[2] for one in journey.reached}
    incremental = {"facts", "marked", "unseen", "twice_filtered", "running"}
    assert reached == {"events", "paid", "thirds", "bills", "low", *incremental}
    assert journey.exact
    assert [one.reason for one in follow_row(project, "events", "id = 9", db).stopped] == ["filter"]
    assert ("60", "62") in {
        (s.stored, s.computed) for s in follow_row(project, "events", "id = 3", db).stale
    }


@pytest.mark.parametrize("shop", ["postgres"], indirect=True)
def test_what_dbt_has_built_has_not_drifted(shop, cli):
    done = cli("plan", shop[0], shop[2])
    assert (done.exit_code, "No changes" in done.stdout) == (0, True)


def test_rows_are_counted(shop):
    _, project, db = shop
    counts = {n.partition(".")[2]: one.kept for n, one in read_counts(db, project).accounts.items()}
    assert (counts["facts"], counts["by_time"], counts["bills"], counts.get("paid")) == (
        5,
        3,
        2,
        None,
    )


@pytest.mark.parametrize("shop", ["duckdb"], indirect=True)
def test_a_source_that_is_a_file(shop):
    found = trace(shop[1], "taxed.due", "id = 2", shop[2])
    assert (found.value, found.exact) == ("9", True)
    assert [one.values for one in found.suppliers] == [{"id": "2", "tax": "8"}]


def test_sqlmesh_views_over_physical_tables(tmp_path):
    db = tmp_path / "mesh.duckdb"
    queries = {
        "VIEW": ("mart.paid", "SELECT id, zip, amount FROM raw.events WHERE amount > 0"),
        "FULL": ("mart.totals", "SELECT zip, sum(amount) AS total FROM mart.paid GROUP BY zip"),
    }
    files = {f"models/{k}.sql": f"MODEL (name {n}, kind {k}); {q}" for k, (n, q) in queries.items()}
    config = {
        "gateways": {"local": {"connection": {"type": "duckdb", "database": str(db)}}},
        "model_defaults": {"dialect": "duckdb"},
    }
    write(tmp_path, files | {"config.yaml": yaml.safe_dump(config)})
    execute(":memory:", f"ATTACH '{db}' AS mesh (STORAGE_VERSION 'v1.0.0'); USE mesh; {FIRST}")
    call(tmp_path, "sqlmesh", "plan", "--auto-apply", "--no-prompts")
    project = load_project(tmp_path)
    found = trace(project, "totals.total", "zip = 5", db)
    assert ([one.values["id"] for one in found.suppliers], found.exact) == (["3", "4"], True)
    execute(db, SINCE)
    (stale,) = trace(project, "totals.total", "zip = 5", db).stale
    assert (stale.table, stale.stored, stale.computed) == ("mart.totals", "70", "31")
