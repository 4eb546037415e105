"""Tags and dependencies that the compiled SQL alone does not show, and tables of one name."""

import json
import os
import shutil
import subprocess

import duckdb
import pytest

from lineage import load_project
from tests.sql.resolve.notation import lineage_of
from tests.support import ROOT, unavailable

PII = {"tags": ["pii"]}
GOLD = {"meta": {"layer": "gold"}}


def source(name="people", held="id email", **more):
    entry = {"resource_type": "source", "source_name": "raw", "name": name, "schema": "raw"}
    return entry | {"held": held.split(), "columns": {"email": PII}} | more


def model(name, code, *parents, **more):
    entry = {"resource_type": "model", "name": name, "schema": "app", "compiled_code": code}
    return entry | {"raw_code": code, "depends_on": {"nodes": list(parents)}} | more


def written(folder, nodes, adapter="duckdb", **more):
    """Each node's key is its name. `held` lists its columns in the catalog."""
    entries = {node.get("key", node["name"]): {"database": "shop"} | node for node in nodes}
    catalog = {
        key: {"columns": {n: {"name": n, "type": "", "index": i} for i, n in enumerate(held)}}
        for key, node in entries.items()
        if (held := node.get("held"))
    }
    for kind, content in (("manifest", {"nodes": entries} | more), ("catalog", {"nodes": catalog})):
        metadata = {"dbt_schema_version": f"/{kind}/", "adapter_type": adapter}
        (folder / f"{kind}.json").write_text(json.dumps({"metadata": metadata} | content))
    return folder / "manifest.json"


def reads(column, adapter="duckdb", **entry):
    code = f"select {column} as out from raw.people"
    return adapter, [source(**entry), model("mart", code, "people", **GOLD)], {}


def hooked(hook, **more):
    mart = model("mart", "select 1 as out", config={"post-hook": [{"sql": hook}]}, **GOLD)
    return "duckdb", [source(), mart], more


def macro(name, code, *called):
    text = f"{{% macro {name}(t) %}}{code}{{% endmacro %}}"
    return {name: {"name": name, "macro_sql": text, "depends_on": {"macros": list(called)}}}


def incremental(first_time):
    adapter, (people, mart), more = reads("id")
    branch = f"{{% if not is_incremental() %}} union all {first_time} {{% endif %}}"
    return adapter, [people, mart | {"raw_code": mart["raw_code"] + branch}], more


def through_macro(code, call="{{ m(source('raw', 'people')) }}"):
    mart = model("mart", "select 1 as out", "people", raw_code=f"select 1 as out {call}", **GOLD)
    return "duckdb", [source(), mart], {"macros": macro("m", code)}


NAMES = "{% set found = adapter.get_columns_in_relation(t) %}"
ASKS = "select {{ run_query('select max(email) from raw.people')[0][0] }} as out"
COPY = "update {{ this }} set out = (select max(email) from raw.people)"
OPERATION = {"resource_type": "operation", "name": "shop-on-run-end-0"}
STRUCT = {"held": "id user user.email"}
LEAKS = {
    "a hook's SELECT INTO": hooked("select email as out into {{ this }} from raw.people"),
    "a ref after depends_on": through_macro("", "-- depends_on: {{ source('raw', 'people') }}"),
    "a field": reads("user.email", "bigquery", **STRUCT, columns={"user.email": PII}),
    "a field's config": reads(
        "user", "bigquery", **STRUCT, columns={"User.Email": {"config": PII}}
    ),
    "a field without a catalog": reads("user.a.b", "bigquery", held="", columns={"user.a.b": PII}),
    "a quoted field": reads("user.email", "spark", held="user", columns={"`user`.`email`": PII}),
    "a variant's path": reads("v:email", "snowflake", held="V", columns={"v:email": PII}),
    "a name with a dot": reads('"a.b"', "postgres", held="a a.b", columns={"a.b": PII}),
    "a quoted name": reads('"Email"', "postgres", held="Email", columns={'"Email"': PII}),
    "another case": reads('"Email"', "postgres", held=""),
    "two entries": reads("email", columns={"EMAIL": PII, "email": {"description": "Theirs"}}),
    "a misspelt name": reads("email", columns={"emial": PII}),
    "a second source": (
        "duckdb",
        [source(columns={}), source(key="again"), *reads("email")[1][1:]],
        {},
    ),
    "a source that is a model": (
        "duckdb",
        [model("people", "select 'a' as email", schema="raw", key="m"), *reads("email")[1]],
        {},
    ),
    "a Python model": (
        "duckdb",
        [
            source(),
            model("scored", "def model(): ...", "people", language="python"),
            model("mart", "select score from app.scored", "scored", **GOLD),
        ],
        {},
    ),
    "a name in Python": (
        "snowflake",
        [source(), model("mart", 'session.table("RAW.PEOPLE")', language="python", **GOLD)],
        {},
    ),
    "a name in run_query": (
        "duckdb",
        [source(), model("mart", "select 1 as out", raw_code=ASKS, **GOLD)],
        {},
    ),
    "a ref outside the SQL": (
        "duckdb",
        [source(), model("mart", "select 1 as out", "people", **GOLD)],
        {},
    ),
    "a column in the other branch": incremental("select email from {{ source('raw', 'people') }}"),
    "a star in the other branch": incremental("select * from {{ source('raw', 'people') }}"),
    "a function": (
        "postgres",
        [source(), model("mart", "select app.f(1) as out", "f", **GOLD)],
        {"functions": {"f": {"depends_on": {"nodes": ["people"]}}}},
    ),
    "a macro that queries": through_macro(NAMES + "{{ run_query('select * from ' ~ t) }}"),
    "a macro in the other branch": through_macro(
        NAMES, "{% if is_incremental() %}{{ m(source('raw', 'people')) }}{% endif %}"
    ),
    "a hook": hooked(COPY),
    "a hook's swap": hooked("alter table {{ this }} swap with raw.people"),
    "a hook's REPLACE TABLE": hooked("replace table {{ this }} as select email from raw.people"),
    "a hook with a source": hooked(COPY.replace("raw.people", "{{ source('raw', 'people') }}")),
    "a hook's macro": hooked(
        "{{ outer(this) }}",
        macros=macro("outer", "{{ inner(t) }}", "inner")
        | macro("inner", COPY.replace("this", "t")),
    ),
    "a hook's run_query": hooked(
        """{% do run_query("insert into " ~ this ~ " select email from raw.people") %}"""
    ),
    "on-run-end": (
        "duckdb",
        [*hooked("")[1], OPERATION | {"raw_code": COPY.replace("this", "ref('mart')")}],
        {},
    ),
}
SAFE = {
    "another column": reads("id"),
    "beside a struct": reads("id", "bigquery", **STRUCT, columns={"user.email": PII}),
    "beside a name with a dot": reads("a", "postgres", held="a a.b", columns={"a.b": PII}),
    "the other branch": incremental("select count(*) from {{ source('raw', 'people') }}"),
    "the names of columns": through_macro(NAMES),
    "a ref in a comment": through_macro("", "-- from {{ source('raw', 'people') }}"),
    "a procedure's definition": hooked("create procedure p() as $$ delete from x $$"),
    "a grant": hooked("grant select, update on {{ this }} to bi"),
    "a grant with words": hooked(
        "{# 'delete from' it #}{{ log('update grants on ' ~ this) }} grant all on x to bi"
    ),
    "a key": hooked("alter table {{ this }} add primary key (out)"),
    "an index": hooked("create index if not exists {{ this.name }}_i on {{ this }} (out)"),
    "a foreign key": (
        "duckdb",
        [
            source(),
            model("mart", "select 1 as id", "people", **GOLD)
            | {"sources": [["raw", "people"]]}
            | {
                "constraints": [
                    {"type": "foreign_key", "columns": ["id"], "to_columns": ["id"]}
                    | {"to": "source('raw', 'people')"}
                ]
            },
        ],
        {},
    ),
}


def gate(cli, manifest):
    return cli("check", "-m", manifest, "--forbid-tag", "pii:gold")


@pytest.mark.parametrize("case", LEAKS)
def test_the_gate_fails(case, tmp_path, cli):
    adapter, nodes, more = LEAKS[case]
    result = gate(cli, written(tmp_path, nodes, adapter, **more))
    assert result.exit_code == 1
    assert "app.mart" in result.output.partition('error: the tag "pii"')[2].partition("\n")[0]


@pytest.mark.parametrize("case", SAFE)
def test_the_gate_passes(case, tmp_path, cli):
    adapter, nodes, more = SAFE[case]
    manifest = written(tmp_path, nodes, adapter, **more)
    assert (gate(cli, manifest).exit_code, load_project(manifest).gaps) == (0, ())


def test_a_hook_that_selects_a_function_of_the_warehouse_is_a_gap(tmp_path):
    (gap,) = load_project(written(tmp_path, hooked("select app.scrub()")[1])).gaps
    assert gap.writes == ("app.mart",)


def test_a_ref_outside_the_sql_is_an_edge_and_a_reader(tmp_path, cli):
    manifest = written(tmp_path, LEAKS["a ref outside the SQL"][1])
    (read,) = load_project(manifest).tables["app.mart"].row_reads
    assert (read.table, read.column, read.uncertain) == ("raw.people", None, True)
    assert cli("check", "-m", manifest, "--unread").stdout == ""


@pytest.mark.parametrize("case", ["a Python model", "a ref outside the SQL", "a hook"])
def test_run_refuses(case, tmp_path, cli):
    result = cli("run", "-m", written(tmp_path, LEAKS[case][1]), "--db", tmp_path / "w.duckdb")
    assert (result.exit_code, isinstance(result.exception, SystemExit)) == (1, True)
    assert not (tmp_path / "w.duckdb").exists()


def test_a_faulty_model_keeps_its_tags_and_its_parents(tmp_path):
    nodes = [source(), model("mart", "select (", "people", columns={"out": PII}, **GOLD)]
    project = load_project(written(tmp_path, nodes), allow_gaps=True)
    mart, (gap,) = project.tables["app.mart"], project.gaps
    assert (mart.layer, mart.by_name["out"].tags) == ("gold", ("pii",))
    assert (gap.reads, gap.writes, gap.is_error) == (("raw.people",), ("app.mart",), True)


ORDERS = source("orders", "id", schema="sales", columns={})
TWO = "select a.id as a, b.id as b from {} a, {} b"
VIEW = {"config": {"materialized": "view", "schema": "mart"}, "schema": "mart"}


@pytest.mark.parametrize(
    ("adapter", "others", "names", "setting", "expected"),
    [
        ("duckdb", [], "eu.sales.orders us.sales.orders", {}, '"eu.sales" "us.sales"'),
        ("duckdb", [], "eu.sales.orders sales.orders", {}, '"eu.sales" "shop.sales"'),
        ("duckdb", [], "shop.sales.orders sales.orders", {}, "sales sales"),
        ("duckdb", [ORDERS], "eu.sales.orders sales.orders", {}, '"eu.sales" sales'),
        (
            "duckdb",
            [ORDERS | {"database": "eu"}],
            "eu.sales.orders sales.orders",
            {},
            'sales "shop.sales"',
        ),
        (
            "duckdb",
            [model("other", "select * from us.sales.orders")],
            "eu.sales.orders eu.sales.orders",
            {},
            '"eu.sales" "eu.sales"',
        ),
        (
            "spark",
            [ORDERS | {"database": ""}],
            "eu.sales.orders sales.orders",
            {"database": ""},
            '"eu.sales" sales',
        ),
        ("duckdb", [ORDERS | {"schema": "main"}], "orders main.orders", {}, "main main"),
        ("snowflake", [ORDERS], "orders sales.orders", VIEW, "mart sales"),
        ("snowflake", [], "eu..orders us..orders", {}, '"eu.public" "us.public"'),
        (
            "snowflake",
            [model("orders", "select 1 as id")],
            "orders app.orders",
            {"schema": "mart", "config": {"schema": "mart"}},
            "app app",
        ),
        (
            "bigquery",
            [ORDERS, ORDERS | {"schema": "Sales", "key": "other"}],
            "Sales.orders `shop`.`sales`.`orders`",
            {},
            "Sales sales",
        ),
    ],
)
def test_names_written_by_hand(adapter, others, names, setting, expected, tmp_path):
    nodes = [*others, model("both", TWO.format(*names.split()), **setting)]
    tables = load_project(written(tmp_path, nodes, adapter)).tables
    both = next(table for table in tables.values() if table.relation == "both")
    assert lineage_of(both) == "a: {}.orders.id; b: {}.orders.id".format(*expected.split())


PROJECT = {
    "dbt_project.yml": """
name: shop
profile: shop
flags: {send_anonymous_usage_stats: false}
on-run-end: ["{{ note() }}"]
""",
    "profiles.yml": """
shop:
  target: dev
  outputs:
    dev: {type: duckdb, path: shop.duckdb, attach: [{path: eu.duckdb}, {path: us.duckdb}]}
""",
    "macros/note.sql": """{% macro note() %}
insert into raw.log select id from main.noted {% endmacro %}""",
    "models/schema.yml": """
sources:
  - name: raw
    config: {tags: [raw]}
    tables:
      - name: people
        columns:
          - {name: who.email, config: {tags: [pii]}}
      - name: log
models:
  - name: keyed
    columns:
      - name: id
        constraints: [{type: foreign_key, to: "ref('noted')", to_columns: [id]}]
""",
    "models/noted.sql": "select id from {{ source('raw', 'people') }}",
    "models/keyed.sql": "select 1 as id",
    "models/gold_first.sql": """{{ config(materialized='incremental') }}
select 'a' as email {% if not is_incremental() %}
union all select who.email from {{ source('raw', 'people') }} {% endif %}""",
    "models/gold_asked.sql": """
{% set found = run_query('select max(who.email) from ' ~ source('raw', 'people')) %}
select '{{ found.rows[0][0] if execute }}' as email""",
    "models/gold_hooked.sql": """{{ config(materialized='table',
post_hook="update {{ this }} set email = (select max(who.email) from raw.people)") }}
select 'a' as email""",
    "models/gold_python.py": """
def model(dbt, session):
    dbt.config(materialized="table")
    return dbt.source("raw", "people")
""",
    "models/regions.sql": TWO.format("eu.sales.orders", "us.sales.orders"),
}


@pytest.mark.heavy
def test_with_dbt_itself(tmp_path, cli):
    dbt = shutil.which("dbt", path=f"{ROOT / '.venv-tools/bin'}{os.pathsep}{os.environ['PATH']}")
    if not dbt:
        unavailable("dbt-duckdb is not installed in .venv-tools or on PATH")
    for name, text in PROJECT.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    orders = "CREATE SCHEMA sales; CREATE TABLE sales.orders (id int)"
    raw = "CREATE SCHEMA raw; CREATE TABLE raw.log (id int); "
    raw += "CREATE TABLE raw.people AS SELECT 1 AS id, {email: 'a'} AS who"
    for name, statements in (("shop", raw), ("eu", orders), ("us", orders)):
        with duckdb.connect(tmp_path / f"{name}.duckdb") as database:
            database.execute(statements)
    for command in (["run"], ["docs", "generate"]):
        quiet = {**os.environ, "DO_NOT_TRACK": "1"}
        subprocess.run([dbt, *command], cwd=tmp_path, env=quiet, check=True, capture_output=True)
    manifest = tmp_path / "target/manifest.json"
    project, result = load_project(manifest), gate(cli, manifest)
    leaking = [f"main.gold_{name}" for name in ("asked", "first", "hooked", "python")]
    assert sorted(name for gap in project.gaps for name in gap.writes) == [*leaking, "raw.log"]
    errors = [line for line in result.output.splitlines() if 'error: the tag "pii"' in line]
    assert [name for name in leaking if name in "".join(errors)] == leaking
    assert project.tables["raw.people"].tags == ("raw",)
    regions = 'a: "eu.sales".orders.id; b: "us.sales".orders.id'
    assert lineage_of(project.tables["main.regions"]) == regions
