"""Entities that release 0.1.0 read otherwise are still known by the fingerprints that it stored."""

import lineage
from lineage.runtime.bookkeeping import format_1

ENTITY = """
spec_version: 1
entities:
  v:
    grain: a visit
    key: [id]
    fields: {id: {type: string}, at: {type: timestamp}, kind: {type: string}}
    quarantine: {retention: 90d}
"""
MAPPING = """
mapping_version: 1
source: %s
target: v
key: {id: {from: $.id}}
fields:
  at: {from: $.at, transform: [{parse_ts: ISO8601}]}
  kind: {from: $.kind, transform: [{enum_map: %s}], quality: [{rule: in_enum, on_fail: quarantine}]}
unmapped: [$._load_id, $._ingested_at, $._source_row_id]
"""
STORED = {
    "silver.v": "d0ee78223f225577b9cc1ff620189bcbe4629df19ea8bd560360997ec96010b0",
    "gold.mart_data_quality": "88877f6d2d6887848bbb8336bca5b9670eda4097c1fc1fb25a365584686a7358",
}
"""From `lineage.tables`, after a run of the release."""


def test_a_z_and_a_shared_enum_keep_the_released_fingerprints():
    text = "---".join((ENTITY, MAPPING % ("a", "[I, in]"), MAPPING % ("b", "[O, out]")))
    project = lineage.load_project({"model.yaml": text})
    enums = [rule.name for rule in project.entities["v"].rules if rule.kind == "in_enum"]
    assert enums == ["kind_in_enum"]
    assert {name: format_1.fingerprint(project.tables[name], project) for name in STORED} == STORED
