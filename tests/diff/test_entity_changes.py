# ruff: noqa: E501
import json
from pathlib import Path

import pytest
import yaml

import lineage
from tests.readers.entities.specs import entity, mapping, model, rules
from tests.support import MODELS

RECORDED = yaml.safe_load((Path(__file__).parent / "cases/plans.yaml").read_text())
EXAMPLE = "---\n".join(path.read_text() for path in sorted(MODELS.glob("inventory/*.yaml")))


def planned(old, new):
    return lineage.plan(*(text and lineage.load_project({"m.yaml": text}) for text in (old, new)))


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case["name"])
def test_recorded_plans(case, cli, tmp_path):
    for side in ("old", "new"):
        (tmp_path / side).mkdir()
        for name, text in case[side].items():
            (tmp_path / side / name).write_text(text)
    plan = json.loads(cli("plan", tmp_path / "old", tmp_path / "new", "--format", "json").stdout)
    assert (plan["changes"][0]["class"], plan["replay"]) == (case["change_class"], case["replay"])
    assert plan["backfill"] == ["meter"] * (case["change_class"] != "additive")


# An edit of the example, and then its changes, its backfill and its replay.
EDITS = [
    ("retention: 90d", "retention: 2w", ["additive quarantine:stock_level"], 0, 0),
    (", redact: [$.counted_by]", "", ["additive quarantine:stock_level"], 0, 0),
    ("[$.counted_by]", "[$.counted_by, $.scanner]", ["restating quarantine:stock_level"], 0, 0),
    (", $.scanner]", "]", ["restating quarantine:stock_level"], 0, 0),
    ("assert: {min: 0}", "assert: {min: 1}", ["additive field:units"], 0, 0),
    ("decimal(10,2)", "decimal(12,2)", ["widening field:unit_cost"], 0, 0),
    ("required: true, description: The article", "description: A", ["widening field:sku"], 0, 0),
    ("city: {type: string", "city: {required: true, type: string", ["breaking field:city"], 0, 0),
    ("per warehouse, article", "per site, article", ["breaking entity:stock_level"], 0, 0),
    ("source: wms_stock", "source: wms", ["restating entity:stock_level"], 1, 0),
    ("$.quantity", "$.count", ["restating quarantine:stock_level", "restating field:on_hand", "restating quality:on_hand_coercible", "additive quarantine:stock_level"], 1, 1),
    ("max: 5000", "max: 8000", ["restating quality:on_hand_range_max"], 1, 1),
    ("max: 5000", "max: 4000", ["restating quality:on_hand_range_max"], 1, 0),
    ("max: 5000", 'max: "5000.0"', [], 0, 0),
    ("reserved <= on_hand", "RESERVED<=on_hand", [], 0, 0),
    ("reserved <= on_hand", "reserved < on_hand", ["restating quality:reserved_within_stock"], 1, 0),
    ("on_missing: quarantine", "on_missing: flag", ["restating quality:stocked_at_referential"], 1, 1),
    ("tolerance: 2", "tolerance: 3", ["restating reconcile:stock_matches_ledger"], 0, 0),
    ("on_hand * unit_cost", "unit_cost", ["restating metric:stock_value"], 0, 0),
    ("role: counted", "role: seen", ["breaking mart:stock"], 0, 0),
]  # fmt: skip


@pytest.mark.parametrize(("old", "new", "changes", "backfill", "replay"), EDITS)
def test_edits(old, new, changes, backfill, replay):
    assert old in EXAMPLE
    plan = planned(EXAMPLE, EXAMPLE.replace(old, new))
    assert [f"{change.change_class} {change.subject}" for change in plan.changes] == changes
    assert plan.backfill_scope.entities == ("stock_level",) * backfill
    assert plan.replay_scope.entities == ("stock_level",) * replay


def test_a_rule_affects_what_lies_downstream_of_its_rows():
    plan = planned(EXAMPLE, EXAMPLE.replace("max: 5000", "max: 8000"))
    assert {"gold.mart_stock.on_hand", "silver.stock_level.sku"} <= set(plan.downstream_impact)
    assert "silver.warehouse.city" not in plan.downstream_impact


def test_without_an_old_model_all_is_additive():
    assert {change.change_class for change in planned(None, EXAMPLE).changes} == {"additive"}


def test_a_rename_must_name_a_field_that_is_lost():
    def version(name, **more):
        fields = {name: {"type": "int", **more}}
        return model({"m": entity(fields, quarantine=None)}, mapping("m", {name: {"from": "$.v"}}))

    renamed = version("b", renamed_from="a")
    assert [one.change_class for one in planned(version("a"), renamed).changes] == ["rename"]
    assert not planned(renamed, renamed).has_changes
    with pytest.raises(lineage.RenameTargetMissing, match='renamed from "a"'):
        planned(version("c"), renamed)


@pytest.mark.parametrize(("on_missing", "replay"), [("quarantine", ("z", "a")), ("flag", ("z",))])
def test_children_that_reject_orphans_are_replayed_after_their_parent(on_missing, replay):
    def version(values):
        orphans = [{"rule": "referential", "via": "r", "on_missing": on_missing}]
        link = {
            "name": "r",
            "from": "a",
            "to": "z",
            "via": {"x": "id"},
            "cardinality": "many_to_one",
        }
        return model(
            {"a": entity({"x": "string"}, quality=orphans), "z": entity({"x": "string"})},
            mapping("a", {"x": {}}),
            mapping("z", {"x": rules(f"in_set, values: {values}")}),
            relationships=[link],
        )

    assert planned(version("[p, q]"), version("[p, s]")).replay_scope.entities == replay
    assert planned(version("[p, q]"), version("[p]")).replay_scope.entities == ()


def test_what_no_mapping_fills_is_still_planned():
    old = model({"m": entity({})}, mapping("m", {}))
    new = model({"m": entity({"x": "int"}), "n": entity({})}, mapping("m", {}))
    assert [change.subject for change in planned(old, new).changes] == ["field:x", "entity:n"]
    assert len(planned(new, old).breaking) == 2
