# ruff: noqa: E501
"""What stops a run: it names the audit and the first line, and changes nothing."""

import pytest

from tests.readers.entities.specs import DEDUPE, entity, mapping, model, rules
from tests.runtime.warehouse import Warehouse

HEADER = "id,x,_load_id,_ingested_at,_source_row_id\n"
CHECK = {"name": "even", "left": "sum(m.x) by id", "right": "count(m.x) by id", "tolerance": 1}


def meters(given=None, kind="int", top=None, **more):
    return model(
        {"m": entity({"x": kind}, **more)}, mapping("m", {"x": given or {}}), **(top or {})
    )


STOPS = [
    (meters(), "b,1,,2025-01-01,r2", "m_ingestion_metadata", "_load_id is empty"),
    (meters(), "b,bad,L,soon,r2", "m_ingestion_metadata", "not a timestamp"),
    (meters(dedupe=DEDUPE), "a,1,A,2025-01-01,r1", "m_ingestion_metadata", "an earlier row"),
    (meters(), "a,2,L,2025-01-01,r2", "m_key_unique", "id: a"),
    (meters(rules("not_null", on_fail="fail")), "b,bad,L,2025-01-01,r2", "m_x_not_null", "NULL"),
    (meters(dedupe=DEDUPE | {"field": "x"}), "b,1.5,L,2025-01-01,r2", "m_x_coercible", "convert"),
    (meters(dedupe=DEDUPE, quarantine=None), "a,bad,A,2025-01-01,r2", "m_x_coercible", "convert"),
    (meters(kind={"type": "int", "assert": {"enum": [1]}}), "b,2,L,2025-01-01,r2", "m_x_enum", "1"),
    (meters(top={"reconcile": [CHECK | {"on_fail": "fail"}]}), "b,3,L,2025-01-01,r2", "even_reconcile", "left_value: 3"),
]  # fmt: skip


@pytest.mark.parametrize(("text", "line", "audit", "words"), STOPS, ids=[case[2] for case in STOPS])
def test_stops(feed, text, line, audit, words):
    feed.model(text)
    feed.file("ms/a.csv", f"{HEADER}a,1,L,2025-01-01,r1\n")
    feed.run()
    feed.file("ms/b.csv", f"{HEADER}z,1,L,2025-01-01,r9\n{line}\n")
    message = feed.refusal()
    assert message.startswith(f"ms/b.csv:3: error: the audit {audit} stops the run")
    assert words in message


def test_conservation_notices_a_row_that_the_server_swallows(postgres, tmp_path, cli):
    house = Warehouse(tmp_path, postgres, cli)
    house.model(meters())
    house.file("ms/a.csv", "id,x\na,1\n")
    house.run()
    house.ask("CREATE RULE swallow AS ON INSERT TO silver.m__reject DO INSTEAD NOTHING")
    house.file("ms/b.csv", "id,x\nb,1\nc,bad\n")
    assert house.refusal().startswith("ms/b.csv:3: error: the audit m_conservation")


def test_several_mappings_keep_their_own_rules_and_share_no_key(feed):
    strict, lax = mapping("m", {"x": rules("range, min: 0")}, "a"), mapping("m", {"x": {}}, "b")
    feed.model(
        model({"m": entity({"x": "int"}, dedupe=DEDUPE)}, strict, lax, mapping("m", {}, "c"))
    )
    for name, lines in {"a": "id,x\np,-1\n,1", "b": "id,x\nq,-1\n,2", "c": "id\nr"}.items():
        feed.file(f"{name}.csv", lines)
    feed.run()
    kept = [("a", None, 1), ("b", "q", -1), ("b", None, 2), ("c", "r", None)]
    assert feed.rows("silver.m", "_source, id, x") == kept
    assert feed.rows("silver.m__reject", "mapping") == [("a->m",)]
    assert feed.rows("gold.mart_data_quality", "DISTINCT mapping") == [("a+b+c->m",)]
    feed.file("c/more.csv", "id\nq\n")
    assert feed.refusal().startswith("c/more.csv:2: error: the audit m_source_collision")


def test_reconcile_matches_null_keys_and_lists_keys_of_one_side(feed):
    check = {"name": "c", "left": "avg(m.x) by g", "right": "max(n.x) by g", "tolerance": "0.5"}
    fields, mapped = {"x": "int", "g": "string"}, {"x": {}, "g": {}}
    entities = {name: entity(fields, quarantine=None) for name in "mn"}
    documents = (mapping(name, mapped) for name in "mn")
    feed.model(model(entities, *documents, reconcile=[check | {"on_fail": "flag"}]))
    feed.file("ms.csv", "id,x,g\n1,1,\n2,2,\n3,5,left\n4,1,both\n")
    feed.file("ns.csv", "id,x,g\n1,2,\n2,2,both\n")
    feed.run()
    assert feed.rows("silver.c__reconcile", "g, difference, within_tolerance") == [
        ("both", 1, False),
        ("left", None, False),
        (None, 0.5, True),
    ]
    assert feed.rows("gold.mart_data_quality", "entity, rule, rows_failed") == [("m", "c", 2)]


def test_a_lookup_by_other_columns_multiplies_no_row_but_stops_a_mart(feed):
    link = {"name": "r", "from": "m", "to": "n", "via": {"g": "g"}, "cardinality": "many_to_one"}
    orphans = [{"rule": "referential", "via": "r", "on_missing": "flag"}]
    entities = {"m": entity({"g": "string"}, quality=orphans), "n": entity({"g": "string"})}
    feed.model(model(entities, *(mapping(name, {"g": {}}) for name in "mn"), relationships=[link]))
    feed.file("ms.csv", "id,g\n1,a\n2,b\n")
    feed.file("ns.csv", "id,g\n1,a\n2,a\n")
    feed.run()
    assert feed.rows("silver.m", "id, _quality_ok") == [("1", True), ("2", False)]
    wide = "{grain: m, base: m, flatten: [{via: r, prefix: n_}]}"
    feed.model(f"marts_version: 1\nmarts: {{wide: {wide}}}", "marts.yaml")
    assert feed.refusal().startswith("ns.csv:2: error: the audit mart_wide_r_to_one")


def test_a_latent_rule_is_in_the_mart_once_it_has_fired(feed):
    feed.model(meters({"transform": [{"nullif": "-"}, "to_int"]}))
    for lines, listed in (("a,-", []), ("b,junk", [(1,)])):
        feed.file(f"ms/{lines[0]}.csv", f"id,x\n{lines}\n")
        feed.run()
        assert (
            feed.rows("gold.mart_data_quality WHERE rule = 'x_coercible'", "rows_failed") == listed
        )
