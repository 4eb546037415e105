"""shop/ is a dbt project, and compiled/ holds the parts that we read of what dbt wrote for it."""

import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import duckdb
import pytest

from lineage import build_graph, load_project
from lineage.model import ForeignKey, LineageError
from lineage.model.dbt_meta import checksum_of
from tests.fuzzing import fuzz, mutate_json
from tests.sql.resolve.notation import lineage_of
from tests.support import ROOT, unavailable

HERE = Path(__file__).parent
LINEAGE = {
    "main.stg_orders": "order_id: raw.shop_orders.id; customer_id: raw.shop_orders.customer_id; "
    "status: raw.shop_orders.status; amount: raw.shop_orders.cents transformation; "
    "placed_at: raw.shop_orders.placedat",
    "main.stg_customers": "id: raw.customers.id; name: raw.customers.name; "
    "country: main.countries.country; "
    "rows: main.countries.code join, raw.customers.country_code join",
    "main.spend": "customer_id: main.paid_orders.customer_id; "
    "total: main.paid_orders.amount aggregation; rows: main.paid_orders.customer_id group_by",
    "main.customers": "customer_id: main.stg_customers.id; name: main.stg_customers.name; "
    "country: main.stg_customers.country; total: main.spend.total; "
    "rows: main.spend.customer_id join, main.stg_customers.id join",
    "main.order_log": "order_id: main.stg_orders.order_id; "
    "customer_id: main.stg_orders.customer_id; placed_at: main.stg_orders.placed_at; "
    "rows: main.order_log.placed_at filter, main.stg_orders.placed_at filter",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The target folder that dbt-duckdb writes for the shop."""
    dbt = shutil.which("dbt", path=f"{ROOT / '.venv-tools/bin'}{os.pathsep}{os.environ['PATH']}")
    if not dbt:
        unavailable("dbt-duckdb is not installed in .venv-tools or on PATH")
    folder = shutil.copytree(HERE / "shop", tmp_path_factory.mktemp("dbt") / "shop")
    with duckdb.connect(folder / "shop.duckdb") as database:
        database.execute((folder / "raw.sql").read_text())
    for command in (["build"], ["docs", "generate"]):
        quiet = {**os.environ, "DO_NOT_TRACK": "1"}
        subprocess.run([dbt, *command], cwd=folder, env=quiet, check=True, capture_output=True)
    return folder / "target"


@pytest.fixture(params=["committed", "built"])
def target(request):
    return HERE / "compiled" if request.param == "committed" else request.getfixturevalue("built")


def test_the_shop(target):
    project = load_project(target / "manifest.json")
    tables = project.tables
    assert project.warnings == ()
    assert {name: lineage_of(tables[name]) for name in LINEAGE} == LINEAGE
    assert [tables[f"main.{n}"].kind for n in ("spend", "stg_orders", "customers")] == [
        "ephemeral",
        "view",
        "table",
    ]
    customers, orders = tables["main.customers"], tables["main.stg_orders"]
    assert (customers.description, customers.tags) == ("What each customer has paid.", ("finance",))
    assert (customers.owner, customers.layer) == ("Finance", "gold")
    total = customers.by_name["total"]
    assert (total.description, total.tags) == ("The sum of paid orders.", ("money",))
    assert str(total.type) == "double precision"
    assert tables["raw.shop_orders"].by_name["cents"].description == "The total in cents."
    assert tables["main.countries"].loading.files == ("seeds/countries.csv",)
    assert (customers.primary_key, orders.primary_key) == (("customer_id",), ("order_id",))
    assert orders.foreign_keys == (ForeignKey(("customer_id",), "main.stg_customers", ("id",)),)
    catalog = json.loads((target / "catalog.json").read_text())
    for entry in catalog["nodes"].values():
        table = tables["{schema}.{name}".format(**entry["metadata"])]
        assert [c.name for c in table.columns if not c.hidden] == list(entry["columns"])


def changed(folder, change=lambda nodes: None, catalog=True):
    manifest = json.loads((HERE / "compiled/manifest.json").read_text())
    change({key.split(".")[2]: node for key, node in manifest["nodes"].items()})
    shutil.copytree(HERE / "shop/seeds", folder / "seeds")
    (folder / "target").mkdir()
    (folder / "target/manifest.json").write_text(json.dumps(manifest))
    if catalog:
        shutil.copy(HERE / "compiled/catalog.json", folder / "target")
    return load_project(folder / "target/manifest.json")


def test_without_a_catalog_the_sources_are_external(tmp_path):
    project = changed(tmp_path, catalog=False)
    assert ["external" in warning.message for warning in project.warnings] == [True, True]
    for name in ("main.stg_orders", "main.spend", "main.order_log"):
        assert lineage_of(project.tables[name]) == LINEAGE[name]
    assert project.tables["main.stg_customers"].by_name["name"].reads[0][:2] == (
        "raw.customers",
        "name",
    )
    assert list(project.tables["main.countries"].by_name)[:2] == ["code", "country"]


def test_a_sql_file_may_declare_the_sources():
    manifest = (HERE / "compiled/manifest.json").read_text()
    sources = "CREATE TABLE raw.customers (id int, name text, country_code text);"
    sources += "CREATE TABLE raw.shop_orders (id int, customer_id int, status text, cents int, "
    tables = load_project({"manifest.json": manifest, "s.sql": sources + "placedat date)"}).tables
    assert lineage_of(tables["main.stg_customers"]) == LINEAGE["main.stg_customers"]
    assert tables["raw.shop_orders"].by_name["cents"].description == "The total in cents."


def test_one_name_in_two_databases_keeps_them(tmp_path):
    def move(nodes):
        nodes["customer_value"].update(database="marts", alias="stg_orders")

    tables = changed(tmp_path, move).tables
    assert tables["main.order_log"].columns[0].reads[0].table == '"shop.main".stg_orders'
    assert '"marts.main".stg_orders' in tables


def test_a_python_model_shows_the_tables_that_it_reads(tmp_path):
    project = changed(tmp_path, lambda nodes: nodes["order_log"].update(language="python"))
    assert "Python model" in project.warnings[0].message
    assert lineage_of(project.tables["main.order_log"]).endswith("rows: main.stg_orders join")


def test_stale_descriptions_and_writing_hooks_are_warnings(tmp_path):
    def spoil(nodes):
        columns = nodes["customer_value"]["columns"]
        columns["totl"] = columns.pop("total")
        nodes["order_log"]["config"]["post-hook"] = [{"sql": "delete from {{ this }} where old"}]

    stale, hook = changed(tmp_path, spoil).warnings
    assert (stale.location.file, stale.fix) == ("models/schema.yml", 'did you mean "total"?')
    assert "DELETE in a post-hook of main.order_log" in hook.message


def test_an_error_quotes_the_compiled_line(tmp_path):
    def spoil(nodes):
        nodes["stg_orders"]["compiled_code"] = nodes["stg_orders"]["compiled_code"].replace(
            "cents", "cent"
        )

    with pytest.raises(LineageError, match=r'(?s)stg_orders.sql:2: .*2 \| select id.*"cents"'):
        changed(tmp_path, spoil)


def test_a_column_that_is_qualified_by_a_ref(tmp_path):
    def qualify(nodes):
        nodes["stg_orders"]["alias"] = "Orders"
        ref = '"shop"."main"."Orders"'
        nodes["order_log"]["compiled_code"] = f"select {ref}.order_id from {ref}"

    table = changed(tmp_path, qualify, catalog=False).tables["main.order_log"]
    assert lineage_of(table) == "order_id: main.orders.order_id"


def with_files(code, *locations):
    """A project of one model, `raw.a`, whose sources `raw.a`, `raw.b` and so on are files."""
    place = {"database": "shop", "schema": "raw"}
    sources = {
        name: {"resource_type": "source", "source_name": "raw", "name": name, **place}
        | {"relation_name": location}
        for name, location in zip("ab", locations, strict=True)
    }
    model = {"resource_type": "model", "name": "a", "compiled_code": code.format(*locations)}
    model |= {"depends_on": {"nodes": [*sources]}, **place}
    metadata = {"dbt_schema_version": "/manifest/", "adapter_type": "duckdb"}
    manifest = {"metadata": metadata, "nodes": {"model": model}, "sources": sources}
    return load_project({"manifest.json": json.dumps(manifest)})


@pytest.mark.parametrize(
    "locations",
    [
        ("read_xlsx('f.xlsx', sheet='a')", "read_xlsx('f.xlsx',\n sheet='b')"),
        ("'f.csv'", "read_csv('f.csv', skip=4)"),
        ("'F.csv'", "'f.csv'"),
        ("read_csv('f.csv')", "(select * from read_csv('f.csv') where n > 1)"),
    ],
)
def test_sources_that_are_files_keep_their_names_and_stay_apart(locations):
    project = with_files("select p.x, q.y, 'f.csv' as origin from {} p, {} q", *locations)
    assert lineage_of(project.tables["raw.a"]).startswith("x: raw.a_file.x; y: raw.b.y")


def test_two_sources_that_read_one_file_alike_are_one_table():
    project = with_files("select p.x, q.y from {} p, {} q", "'f.csv'", "'f.csv'")
    assert lineage_of(project.tables["raw.a"]) == "x: raw.a_file.x; y: raw.a_file.y"
    assert "the sources raw.a and raw.b read the same file" in str(project.warnings)


def test_a_wrong_type_names_its_node_and_key(tmp_path):
    with pytest.raises(LineageError, match=r"model.shop.spend is not as dbt .*\$.depends_on.nodes"):
        changed(tmp_path, lambda nodes: nodes["spend"].update(depends_on={"nodes": 5}))


@pytest.mark.parametrize("name", ["manifest.json", "catalog.json"])
def test_fuzzed_files_give_a_diagnostic_or_a_project(name, tmp_path):
    target = shutil.copytree(HERE / "compiled", tmp_path / "target")
    shutil.copytree(HERE / "shop/seeds", tmp_path / "seeds")
    document = json.loads((target / name).read_text())
    if name == "manifest.json":  # with the parts that the shop does not use
        (target / "catalog.json").unlink()
        nodes, code = document["nodes"], "with q as (select 1 as n) select n, n as m from q"
        ours = {"query": "q", "checksum": checksum_of(code), "borrowed": ["f"], "rows": "All."}
        column = {"generated": "n + 1", "decided_by": ["n"], "holds": "file"}
        key = {"type": "foreign_key", "to": "ref('spend')", "to_columns": ["total"]}
        nodes["ours"] = {
            "resource_type": "model",
            "name": "ours",
            "meta": {"lineage": ours},
            "raw_code": f"\n{code}",
            "compiled_code": code,
            "columns": {"n": {"constraints": [key]}, "m": {"meta": {"lineage": column}}},
            "config": {"post-hook": [{"sql": "delete from {{ this }}"}]},
        }
        nodes["seed.shop.countries"]["config"]["delimiter"] = ","

    def check(text):
        (target / name).write_text(text)
        with suppress(LineageError):
            build_graph(load_project(target / "manifest.json"))

    tokens = ["source", "seed", "snapshot", "python", "all", "*", "snowflake", "bigquery", "'f'"]
    fuzz(check, [json.dumps(document)], mutate_json, rounds=40, tokens=tokens)


def test_the_folder_of_a_project_that_was_never_compiled():
    with pytest.raises(LineageError, match=r"(?s)has no target/manifest.json.*dbt docs generate"):
        load_project(HERE / "shop")


def test_a_manifest_that_was_only_parsed(tmp_path):
    parsed = changed(tmp_path, lambda nodes: [n.pop("compiled_code", 0) for n in nodes.values()])
    assert any("no compiled SQL for spend" in gap.reason for gap in parsed.gaps)
    assert not parsed.errors
    whole = build_graph(load_project(HERE / "compiled/manifest.json"))
    for name, sources in build_graph(parsed).sources.items():
        assert set(sources) - {name} == set(whole.sources[name]) - {name}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        ("[]", "not a dbt manifest"),
        ('{"nodes": {}}', "not a dbt manifest"),
    ],
)
def test_other_json(text, message):
    with pytest.raises(LineageError, match=message):
        load_project({"manifest.json": text})
