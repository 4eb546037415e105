"""The real dbt compiles one project for production and for a pull request, and judges the edits."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import duckdb
import pytest

from lineage import load_project, plan
from tests.targets.tools import QUIET, program

pytestmark = pytest.mark.heavy

ORDERS = "{{ ref('stg_orders') }}"
FILES = {
    "dbt_project.yml": """
name: shop
profile: shop
vars: {stamp: '{{ run_started_at }}', since: '2020-01-01'}
models: {shop: {granted: {+grants: {select: []}}}}
""",
    "profiles.yml": """
shop:
  target: prod
  outputs:
    prod: {type: duckdb, path: shop.duckdb, schema: analytics}
    ci: {type: duckdb, path: shop.duckdb, schema: pr_17}
""",
    "seeds/rates.csv": "code,rate\nEUR,1\n",
    "macros/cents.sql": "{% macro cents(x) %}{{ x }} / 100{% endmacro %}",
    "models/properties.yml": """
sources:
  - {name: raw, tables: [{name: orders}, {name: refunds, identifier: refunds_v1}]}
models:
  - name: stg_orders
    columns: [{name: id, data_tests: [unique, {not_null: {config: {severity: error}}}]}]
  - {name: described, description: Before.}
  - {name: promised, config: {contract: {enforced: true}}, columns: [{name: id, data_type: int}]}
exposures:
  - {name: board, type: dashboard, owner: {name: Sales}, depends_on: ["ref('priced')"]}
  - {name: mail, type: analysis, owner: {name: Sales}, depends_on: ["ref('stamped')"]}
""",
    "models/stg_orders.sql": "select id, cents, placed from {{ source('raw', 'orders') }}",
    "models/stg_refunds.sql": "select * from {{ source('raw', 'refunds') }}",
    "models/stamped.sql": f"""
select id, cents + 1 as bumped, '{{{{ var("stamp") }}}}' as loaded, '{{{{ this }}}}' as whence,
    'run {{{{ invocation_id }}}}' as run,
    '{{{{ run_started_at.strftime("%d/%m/%Y %H:%M:%S") }}}}' as day,
    '{{{{ run_started_at - modules.datetime.timedelta(days=3) }}}}' as lookback
from {ORDERS}""",
    "models/sampled.sql": f"""
{{{{ config(materialized='table' if target.name == 'prod' else 'view') }}}}
select id from {ORDERS} {{% if target.name == 'ci' %}} limit 10 {{% endif %}}""",
    "models/inlined.sql": "{{ config(materialized='ephemeral') }} select * from " + ORDERS,
    "models/priced.sql": "select id, {{ cents('cents') }} as price from {{ ref('inlined') }}",
    "models/converted.sql": "select rate from {{ ref('rates') }}",
    "models/recent.sql": f"select id from {ORDERS} where placed > '{{{{ var('since') }}}}'",
    "models/keyed.sql": f"""
{{{{ config(materialized='incremental', unique_key='id') }}}}
select id, placed from {ORDERS}
{{% if is_incremental() %}}
where placed > (select max(placed) from {{{{ this }}}}) {{% endif %}}""",
    "models/branched.sql": f"""
{{{{ config(materialized='incremental') }}}}
select id from {ORDERS}
{{% if is_incremental() %}} where id > 0 {{% else %}} where cents > 10 {{% endif %}}""",
    "models/scored.py": "def model(dbt, session):\n    return dbt.ref('stg_orders').limit(5)\n",
    "models/aliased.sql": "{{ config(alias='first') }} select id from " + ORDERS,
    "models/after_aliased.sql": "select * from {{ ref('aliased') }}",
    "models/granted.sql": "select id from " + ORDERS,
    "models/commented.sql": "select o.id from " + ORDERS + " as o",
    "models/described.sql": "select id from " + ORDERS,
    "models/promised.sql": "select id from " + ORDERS,
    "models/narrowed.sql": "select id, cents from " + ORDERS,
}
EDITS = [
    ("seeds/rates.csv", "EUR,1", "EUR,2", "restating rows:rates"),
    ("macros/cents.sql", "100", "1000", "restating column:priced.price"),
    ("models/stamped.sql", "+ 1", "+ 2", "restating column:stamped.bumped"),
    ("models/keyed.sql", "unique_key='id'", "unique_key='placed'", "restating config:keyed"),
    ("models/branched.sql", "cents > 10", "cents > 20", "restating rows:branched"),
    ("models/scored.py", "limit(5)", "limit(6)", "restating rows:scored"),
    ("models/aliased.sql", "first", "second", "breaking table:second"),
    ("models/narrowed.sql", "id, cents", "id", "breaking column:narrowed.cents"),
    ("models/properties.yml", "refunds_v1", "refunds_v2", "restating table:raw.refunds_v2"),
    ("models/properties.yml", "error", "warn", "additive test:not_null_stg_orders_id"),
    ("models/properties.yml", "unique, ", "", "widening test:unique_stg_orders_id"),
    ("models/properties.yml", "analysis", "ml", "additive exposure:mail"),
    ("models/properties.yml", "enforced: true", "enforced: false", "breaking config:promised"),
    ("dbt_project.yml", "select: []", "select: [clerk]", "additive config:granted"),
    ("dbt_project.yml", "2020-01-01", "2020-01-02", "restating rows:recent"),
    ("models/commented.sql", "o.id from", "o.id -- the key\nfrom", None),
    ("models/properties.yml", "Before.", "After.", None),
]
RUNNER = """
import json, sys
from dbt.cli.main import dbtRunner
for arguments in json.loads(sys.argv[1]):
    done = dbtRunner().invoke([*arguments, "--quiet"])
    assert done.success, done
"""


def dbt(folder, *commands):
    """One process for all, since dbt takes seconds to start."""
    python = Path(program("dbt")).with_name("python")
    arguments = [python, "-c", RUNNER, json.dumps([command.split() for command in commands])]
    done = subprocess.run(
        arguments, cwd=folder, env=os.environ | QUIET, text=True, capture_output=True
    )
    assert not done.returncode, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    with duckdb.connect(folder / "shop.duckdb") as database:
        database.execute(
            "CREATE SCHEMA raw; CREATE TABLE raw.orders (id int, cents int, placed date);"
            "CREATE TABLE raw.refunds_v1 (id int); CREATE TABLE raw.refunds_v2 (id int)"
        )
    dbt(
        folder,
        "build --exclude scored --target-path prod",
        "docs generate --target-path prod",
        "compile --target-path again",
        "compile --target ci --target-path ci",
        "compile --target ci --target-path partial --select keyed",
    )
    for name, before, after, _ in EDITS:
        text = (folder / name).read_text()
        assert before in text
        (folder / name).write_text(text.replace(before, after))
    listed = dbt(
        folder,
        "compile --target-path edited",
        "compile --target ci --target-path edited_ci",
        "ls --select state:modified --state prod --output json --indirect-selection empty",
    )
    (folder / "modified.jsonl").write_text(listed)
    shutil.copy(folder / "prod/catalog.json", folder / "edited")
    return folder


def planned(shop, old, new):
    return plan(*(load_project(shop / side / "manifest.json") for side in (old, new)))


def told(result):
    subjects = (f"{change.change_class} {change.subject}" for change in result.changes)
    return {one.replace("analytics.", "").replace("pr_17.", "") for one in subjects}


@pytest.mark.parametrize("other", ["again", "ci", "partial"])
def test_the_same_code_gives_no_change(shop, other):
    for result in (planned(shop, "prod", other), planned(shop, other, "prod")):
        assert (told(result), result.modified) == (set(), ())


@pytest.mark.parametrize("side", ["edited", "edited_ci"])
def test_each_edit_is_one_change(shop, side):
    expected = {change for *_, change in EDITS if change}
    # A `unique` and a `not_null` test together made its primary key.
    assert told(planned(shop, "prod", side)) == expected | {"breaking key:stg_orders"}


def test_an_edited_seed_is_not_dropped_where_its_columns_are_unknown(shop, tmp_path):
    alone = shutil.copytree(shop / "edited_ci", tmp_path / "target")
    changes = told(planned(shop, "prod", alone))
    assert {one for one in changes if "rates" in one} == {"restating rows:rates"}


def test_all_that_dbt_calls_modified_is_listed(shop):
    lines = (shop / "modified.jsonl").read_text().splitlines()
    of_dbt = {json.loads(line)["unique_id"] for line in lines}
    assert len(of_dbt) > 10
    assert set(planned(shop, "prod", "edited").modified) - of_dbt == {"model.shop.described"}
    assert of_dbt <= set(planned(shop, "prod", "edited_ci").modified)


def test_impact_names_the_exposures_that_it_reaches(shop, cli):
    changes = {change.subject: change for change in planned(shop, "prod", "edited_ci").changes}
    assert changes["column:pr_17.priced.price"].consumers == ("exposure:board",)
    assert changes["rows:pr_17.rates"].consumers == ()
    assert "pr_17.converted.rate" in changes["rows:pr_17.rates"].affects
    sides = [shop / side / "manifest.json" for side in ("prod", "edited_ci")]
    for output in ("text", "markdown", "json", "csv"):
        assert "exposure:board" in cli("plan", *sides, "--format", output).stdout
