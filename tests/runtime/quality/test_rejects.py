"""The life of a reject, with files that have no ingestion columns of their own."""

from datetime import UTC, datetime, timedelta

import pytest

import lineage
from tests.readers.entities.specs import DEDUPE, entity, mapping, model, rules
from tests.runtime.warehouse import contents

LATER = datetime.now(UTC) + timedelta(days=31)
ACCOUNT = "rows_evaluated, rows_quarantined, rows_deduped"
WHOLE = "gold.mart_data_quality WHERE rule = '(entity)'"


def meters(**more):
    given = {"dedupe": DEDUPE, "quarantine": {"retention": "30d", "redact": ["$.note"]}} | more
    fields = {"x": rules("range, min: 0")}
    return model({"m": entity({"x": "int"}, **given)}, mapping("m", fields, unmapped=["$.note"]))


def start(feed, *lines, **more):
    feed.model(meters(**more))
    deliver(feed, "b", *lines)


def deliver(feed, name, *lines):
    feed.file(f"ms/{name}.csv", "id,x,note\n" + "".join(f"{line},SECRET\n" for line in lines))
    feed.run("--replace")


def purge(feed, **options):
    return lineage.purge(lineage.load_project(feed.folder), feed.db, now=LATER, **options)["m"]


def records(feed, cell, where, part="records"):
    found = feed.json("trace", cell, "--where", where)[part]
    return [f"{one['file']}:{one['record']}" for one in found]


def test_supplied_columns_order_by_load_and_line_and_outlast_a_reset(feed):
    start(feed, *(f"p,{n}" for n in range(11)), "q,1", "r,-1")
    deliver(feed, "a", "q,2")  # loaded later, although its name comes first
    assert feed.rows("silver.m", "id, x") == [("p", 10), ("q", 2)]
    deliver(feed, "b", *(f"p,{n}" for n in range(11)), "q,3", "r,-1")  # in the place of the old
    before = [feed.rows(name) for name in ("bronze.ms", "silver.m", "silver.m__reject")]
    feed.run("--reset")
    assert [feed.rows(name) for name in ("bronze.ms", "silver.m", "silver.m__reject")] == before
    assert feed.rows("silver.m", "id, x") == [("p", 10), ("q", 2)]
    assert feed.rows("gold.mart_data_quality_history", "DISTINCT run_id") == [(n,) for n in "1234"]
    assert "SECRET" not in repr(contents(feed.db))


def test_a_reject_follows_its_record_through_a_replaced_file(feed):
    start(feed, "p,-1", "q,-2")
    purge(feed)
    deliver(feed, "c", "r,-3", "s,-4")
    deliver(feed, "b", "new,1", "q,-2", "p,-1")
    deliver(feed, "c", "other,1", "more,2", "r,-3")
    assert feed.rows("silver.m__reject", "raw ->> 'id', _record") == [("r", 4), ("s", 3)]
    assert feed.rows(WHOLE, ACCOUNT) == [(7, 4, 0)]
    assert feed.json("record", "c.csv:3")["stopped"] == []  # that line is now another record


def test_a_replayed_row_outlasts_its_bronze_row_and_still_traces(feed):
    start(feed, "p,1", "q,-9", "r,-2")
    deliver(feed, "b", "p,1")
    feed.edit("min: 0", "min: -5")
    assert feed.ok("replay").splitlines()[1].split() == ["m", "1", "0", "1"]
    feed.run("--reset")
    assert (purge(feed).held, feed.rows("silver.m", "id, x")) == (1, [("p", 1), ("r", -2)])
    assert records(feed, "m.x", "id = 'r'") == ["ms/b.csv:4"]
    assert {"table": "silver.m", "rows": 1}.items() <= feed.json("record", "b.csv:4")["reached"][
        1
    ].items()
    deliver(feed, "c", "r,5")
    assert records(feed, "m.x", "id = 'r'", "beaten") == ["ms/b.csv:4"]


@pytest.mark.parametrize("dedupe", [DEDUPE, None])
def test_a_passer_that_lost_its_key_is_superseded(feed, dedupe):
    start(feed, "o,0", "p,-1", dedupe=dedupe)
    deliver(feed, "b", "p,7")
    feed.edit("min: 0", "min: -5")
    feed.ok("replay", "m")
    assert feed.rows("silver.m", "x") == [(7,)]
    assert feed.rows("silver.m__reject", "failed_rules, resolved_at") == [(["(superseded)"], None)]
    (stop,) = feed.json("record", "b.csv:3")["stopped"]
    assert (stop["reason"], stop["kept"]["RECORD"]) == ("superseded", "2")


def test_a_purged_reject_stays_away_and_lets_no_older_row_in(feed):
    start(feed, "p,1", "p,-1", "q,2")
    (beaten,) = feed.json("record", "b.csv:2")["stopped"]
    assert (beaten["kept"], beaten["detail"].endswith("and is rejected")) == (None, True)
    before = contents(feed.db)
    assert "Would delete 0 rejects" in feed.ok("purge", "--dry-run")
    assert purge(feed, dry_run=True).deleted == 1
    assert contents(feed.db) == before
    assert purge(feed).deleted == 1
    feed.run("--reset")
    assert (feed.rows("silver.m", "id"), feed.rows("silver.m__reject")) == ([("q",)], [])
    assert feed.rows(WHOLE, ACCOUNT) == [(2, 1, 1)]
    (stop,) = feed.json("record", "b.csv:3")["stopped"]
    assert (stop["reason"], "purged" in stop["detail"]) == ("x_range_min", True)


def test_a_redelivered_reject_is_one_reject(feed):
    feed.model(meters())
    for day, value in ((1, -1), (2, -2)):
        feed.file(
            "ms.csv", f"id,x,_load_id,_ingested_at,_source_row_id\np,{value},L,2025-01-0{day},r"
        )
        feed.run("--replace")
    seen = feed.rows("silver.m__reject", "raw ->> 'x', first_seen, last_seen")
    assert seen == [("-2", datetime(2025, 1, 1), datetime(2025, 1, 2))]


def test_trace_and_record_name_the_winner_the_beaten_and_the_rules(feed):
    start(feed, "p,1", "p,2", "q,-1")
    assert records(feed, "m.x", "id = 'p'") == ["ms/b.csv:3"]
    assert records(feed, "m.x", "id = 'p'", "beaten") == ["ms/b.csv:2"]
    assert records(feed, "mart_data_quality.rows_failed", "rule = 'x_range_min'") == ["ms/b.csv:4"]
    deliver(feed, "c", "q,1")
    journeys = [feed.json("record", f"b.csv:{line}") for line in (2, 3, 4)]
    assert [[(s["reason"], s["kept"]) for s in one["stopped"]] for one in journeys] == [
        [("superseded", {"id": "p", "FILE": "ms/b.csv", "RECORD": "3"})],
        [],
        [("x_range_min", {"id": "q", "FILE": "ms/c.csv", "RECORD": "2"})],
    ]
    assert "SECRET" not in repr(journeys) + feed.ok("trace", "m__reject.raw", "--where", "true")
    assert "earlier runs" in feed.refused(
        "trace", "mart_data_quality_history.rule", "--where", "true"
    )


def test_redacting_later_clears_the_rejects_that_bronze_lacks_too(feed):
    start(feed, "p,-1", quarantine={"retention": "30d"})
    deliver(feed, "b", "q,-1")
    assert "SECRET" in repr(feed.rows("silver.m__reject"))
    feed.model(meters())
    assert "--reset" in feed.refusal()
    feed.run("--reset")
    assert feed.rows("silver.m__reject", "raw ->> 'id'") == [("p",), ("q",)]
    assert "SECRET" not in repr(contents(feed.db))


def test_a_redacted_column_is_in_bronze_only_for_a_mapping_that_reads_it(feed):
    reader = model({"n": entity({"note": "string"})}, mapping("n", {"note": {}}, source="ms"))
    feed.model(reader, "other.yaml")
    start(feed, "p,-1")
    assert feed.rows("silver.n", "note") == [("SECRET",)]
    assert "SECRET" not in repr(feed.rows("silver.m__reject"))
    feed.file("ms/c.csv", "id,x,note\np,1,SECRET,SECRET\n")
    assert "SECRET" not in feed.refusal()


def test_rejects_outlast_their_entity(feed):
    start(feed, "p,-1", "q,1")
    feed.model(model({"n": entity({})}, mapping("n", {}, source="ms", unmapped=["$.x"])))
    feed.run("--reset")
    assert feed.rows("silver.m__reject", "raw ->> 'id'") == [("p",)]


def test_replay_copes_with_bronze_rows_deleted_by_hand_but_loses_no_kept_row(feed):
    start(feed, "p,1", "q,-1")
    feed.edit("min: 0", "min: -5")
    feed.ask("DELETE FROM bronze.ms WHERE id = 'q'")
    assert "lacks 1 of the rows" in feed.refusal()
    feed.ok("replay")
    feed.file("ms/later.csv", "id,x\np,2\n")
    feed.run()
    assert feed.rows("silver.m", "id, x") == [("p", 2), ("q", -1)]
    feed.ask("DELETE FROM bronze.ms")
    assert "has lost 1 of the rows" in feed.refusal()
    feed.file("ms/later.csv", "id,x\np,3\n")
    assert "has lost 1 of the rows" in feed.refused("replay")
    feed.file("ms/later.csv", "id,x\np,2\n")
    assert "Bronze had lost 1 row of m" in feed.ok("replay")
    assert feed.rows("silver.m", "id, x") == [("p", 2), ("q", -1)]
    assert feed.rows("bronze.ms", "x") == [("2",)]  # the row that it beat stays deleted
    assert records(feed, "m.x", "id = 'p'") == ["ms/later.csv:2"]


def test_a_replay_that_an_audit_stops_changes_nothing(feed):
    start(feed, "p,1", "q,-1")
    feed.edit("type: int", "type: int\n        assert: {min: 0}")
    feed.edit("  min: 0\n", "  min: -5\n")
    before = contents(feed.db)
    assert "ms/b.csv:3: error: the audit m_x_min" in feed.refused("replay")
    assert "different model" in feed.refused("purge")
    assert contents(feed.db) == before


def test_mapping_a_column_that_bronze_has_needs_no_reload(feed):
    fields = {"x": {}}
    feed.model(model({"m": entity({"x": "int"})}, mapping("m", fields, unmapped=["$.y"])))
    feed.file("ms.jsonl", '{"id": "p", "x": 1, "y": {"z": 2}}')
    feed.run()
    fields["y"] = {"from": "$.y.z"}
    feed.model(model({"m": entity({"x": "int", "y": "int"})}, mapping("m", fields)))
    feed.run()
    assert feed.rows("silver.m", "x, y") == [(1, 2)]
