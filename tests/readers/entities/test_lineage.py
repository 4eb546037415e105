from pathlib import Path

from lineage import load_project
from lineage.graph import expressions

PROJECT = load_project(Path(__file__).parent / "cases/orders/specs")


def reads(table, column=None):
    found = PROJECT.tables[table]
    listed = found.by_name[column].reads if column else found.row_reads
    return {(read.table.rpartition(".")[2], read.column, read.kind.flows) for read in listed}


def test_a_value_flows_only_from_its_source_path():
    assert reads("silver.order", "status") - {("shop__orders", "state", False)} == {
        ("shop__orders", "state", True)
    }
    assert {read for read in reads("silver.order_item", "order_id") if read[2]} == {
        ("shop__order_items", "order_ref", True)
    }
    assert ("order", "order_id", False) in reads("silver.order_item", "order_id")


def test_rules_that_reject_and_the_dedupe_order_decide_the_rows():
    deciding = {column for _, column, _ in reads("silver.order")}
    assert deciding >= {"ref", "_ingested_at", "_load_id", "state", "grand_total", "placed"}
    assert not deciding & {"coupon", "gift", "invoice"}


def test_rules_that_flag_steer_the_flags():
    steering = {column for _, column, _ in reads("silver.order", "_quality_flags")}
    assert steering == {
        "state",
        "buyer",
        "country",
        "invoice",
        "gift",
        "placed",
        "ship_by",
        "grand_total",
    }


def test_a_journal_has_lineage_and_reading_it_back_is_no_edge():
    assert ("shop__orders", "coupon", True) in reads("silver.order__reject", "raw")
    order = PROJECT.tables["silver.order"]
    assert {table for name in order.by_name for table, *_ in reads(order.name, name)} == {
        "shop__orders"
    }
    assert "card_holder" not in PROJECT.tables["bronze.shop__orders"].by_name


def test_a_formula_shows_that_its_cast_cannot_fail():
    table = PROJECT.tables["silver.order_item"]
    (way,) = expressions(table, table.by_name["amount"])
    assert "THEN TRY_CAST(amount AS DECIMAL(12, 2)) END" in way.sql
