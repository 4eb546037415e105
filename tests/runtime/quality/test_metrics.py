import json
from datetime import date

import pytest

import lineage
from lineage import MetricRequest, Predicate
from tests.readers.entities.specs import entity, mapping, model
from tests.runtime.warehouse import ask
from tests.support import MODELS

EXAMPLE = MODELS / "inventory"


@pytest.fixture(scope="module")
def project():
    return lineage.load_project(EXAMPLE)


@pytest.fixture(scope="module", params=["duckdb", "postgres"])
def built(request, project, tmp_path_factory):
    db = str(tmp_path_factory.mktemp("metrics") / "warehouse.duckdb")
    db = request.getfixturevalue("new_postgres")() if request.param == "postgres" else db
    lineage.run(project, db)
    return db


FILTERS = [
    (Predicate("sku", "eq", ["LATCH"]), "sku = 'LATCH'"),
    (Predicate("sku", "ne", ["x' OR '1'='1"]), "true"),
    (Predicate("on_hand", "gt", [59.5]), "on_hand >= 60"),
    (Predicate("on_hand", "lte", [60]), "on_hand <= 60"),
    (Predicate("counted_day", "gte", [date(2026, 3, 3)]), "stock_date = '2026-03-03'"),
    (Predicate("metric_time", "lt", ["2026-03-03"]), "stock_date = '2026-03-02'"),
    (Predicate("warehouse_id", "in", ["RTM", "GDN"]), "warehouse_id <> 'LYS'"),
    (Predicate("has_quality_flags", "not_in", [True]), "_quality_ok"),
    (Predicate("unit_cost", "is_null"), "unit_cost IS NULL"),
    (Predicate("sku", "like", ["B%"]), "sku = 'BOLT8'"),
    (Predicate("site_city", "ilike", ["ly%"]), "warehouse_id = 'LYS'"),
]


def test_answers_agree_with_plain_sql(project, built):
    for predicate, where in FILTERS:
        request = MetricRequest(("stock_value", "reserved_share"), ("sku",), (predicate,))
        wanted = ask(
            built,
            "SELECT sku, sum(on_hand * unit_cost), sum(reserved)::float8 / sum(on_hand)::float8 "
            f"FROM silver.stock_level WHERE {where} GROUP BY 1 ORDER BY 1",
        )
        assert lineage.query_metrics(project, request, built).rows == wanted != [], where


def test_a_total_needs_no_dimension(project, built):
    wanted = ask(built, "SELECT sum(on_hand) FROM silver.stock_level")
    assert lineage.query_metrics(project, MetricRequest(["units_on_hand"]), built).rows == wanted


def test_grain_order_and_limit(project, built):
    request = MetricRequest(
        ("units_on_hand",), ("site_region", "counted_day"), (), "month", ("-units_on_hand",), 1
    )
    answer = lineage.query_metrics(project, request, built)
    assert answer == (
        ("site_region", "counted_month", "units_on_hand"),
        [("west", date(2026, 3, 1), 1745)],
    )


def test_the_command_answers_the_reserved_metrics(cli, built):
    names = [f"quality_rows_{n}" for n in ("evaluated", "failed", "quarantined", "deduped")]
    words = ("metrics", "-m", EXAMPLE, "--db", built)
    done = cli(
        *words, *names, "quality_quarantine_rate", "--by", "entity", "run_id", "--format", "json"
    )
    assert [list(row.values()) for row in json.loads(done.stdout)] == [
        ["stock_level", "1", 17, 9, 5, 4, 5 / 17]
    ]
    done = cli(
        *words,
        names[1],
        "--by",
        "rule",
        "--where",
        "rule in (sku_coercible, 'x')",
        "--format",
        "csv",
    )
    assert done.stdout == "rule,quality_rows_failed\nsku_coercible,0\n"
    assert "reserved_share" in cli(*words).stdout
    assert "suit its dimension" in cli(*words, names[0], "--where", "run_day > soon").stderr


def test_a_request_is_planned_without_a_database(project):
    query = lineage.plan_metrics(project, MetricRequest(("quality_quarantine_rate",), ("rule",)))
    assert (query.mart, [c.name for c in query.columns]) == (
        "data_quality",
        ["rule", "quality_quarantine_rate"],
    )
    for request in (MetricRequest(("stock_valu",)), MetricRequest(("stock_value",), ("skus",))):
        with pytest.raises(lineage.UnknownMember, match="did you mean"):
            lineage.plan_metrics(project, request)
    with pytest.raises(lineage.UnknownMember, match='no dimension "sku"'):
        lineage.plan_metrics(
            project, MetricRequest(("stock_value", "quality_rows_failed"), ["sku"])
        )


def test_an_entity_answers_for_a_metric_that_is_in_no_mart(feed):
    counted = {"metrics": {"n": {"grain": "m", "additivity": "additive", "agg": "count"}}}
    feed.model(
        model(
            {"m": entity({"g": "int"})}, mapping("m", {"g": {}}), {"metrics_version": 1} | counted
        )
    )
    feed.file("ms.csv", "id,g\n1,5\n2,5\n3,\n")
    feed.run()
    assert feed.json("metrics", "n", "--by", "g") == [{"g": 5, "n": 2}, {"g": None, "n": 1}]
