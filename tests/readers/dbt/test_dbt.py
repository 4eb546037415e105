"""shop/ is a dbt project, and compiled/ holds the parts that we read of what dbt wrote for it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import duckdb
import pytest

from lineage import load_project
from lineage.model import ForeignKey, LineageError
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
        nodes["customer_value"]["columns"]["totl"] = {"description": "Old"}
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

    table = changed(tmp_path, qualify).tables["main.order_log"]
    assert lineage_of(table) == "order_id: main.orders.order_id"


def test_a_source_that_is_a_file(tmp_path):
    manifest = json.loads((HERE / "compiled/manifest.json").read_text())
    source = next(s for s in manifest["sources"].values() if s["name"] == "customers")
    written, source["relation_name"] = source["relation_name"], "read_csv('data/customers.csv')"
    for node in manifest["nodes"].values():
        if code := node.get("compiled_code"):
            node["compiled_code"] = code.replace(written, source["relation_name"])
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    shutil.copy(HERE / "compiled/catalog.json", tmp_path)
    table = load_project(tmp_path / "manifest.json").tables["main.stg_customers"]
    assert "data/customers.csv" in json.dumps(manifest["nodes"])
    assert lineage_of(table) == LINEAGE["main.stg_customers"]


def test_the_folder_of_a_project_points_to_its_manifest():
    with pytest.raises(LineageError, match=r"(?s)is a dbt project.*shop/target/manifest.json"):
        load_project(HERE / "shop")


def test_a_manifest_that_was_only_parsed(tmp_path):
    with pytest.raises(LineageError, match=r"(?s)no compiled SQL for spend.*dbt docs generate"):
        changed(tmp_path, lambda nodes: nodes["spend"].pop("compiled_code"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "not a dbt manifest"),
        ('{"nodes": {}}', "not a dbt manifest"),
    ],
)
def test_other_json(text, message):
    with pytest.raises(LineageError, match=message):
        load_project({"manifest.json": text})
