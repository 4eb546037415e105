"""Type-2 entities: the versions follow from the deliveries that Bronze holds."""

from datetime import datetime

import pytest

from tests.readers.entities.specs import entity, mapping, model, rules

EPOCH, FEB, MAR, APR = (datetime(1970, 1, 1), *(datetime(2025, m, 1) for m in (2, 3, 4)))
VERSIONS = "id, ward, valid_from, valid_to"
STAYS = {"name": "stay_of", "from": "stay", "to": "bed", "via": {"bed": "id"}}


def beds(*documents, ward=None, **more):
    entities = {
        "bed": entity({"ward": "string", "seq": "int"}, **{"scd": "type2", **more}),
        "stay": entity({"bed": "string", "day": "date"}, quarantine=None),
    }
    mappings = (
        mapping("bed", {"ward": ward or {}, "seq": {}}),
        mapping("stay", {"bed": {}, "day": {}}),
    )
    related = [STAYS | {"cardinality": "many_to_one"}]
    return model(entities, *mappings, *documents, relationships=related)


def deliver(feed, month, *rows):
    lines = (f"{row},2025-{month:02}-01 00:00\n" for row in rows)
    feed.file(f"beds/{month}.csv", "id,ward,seq,_ingested_at\n" + "".join(lines))


@pytest.fixture
def stays(feed):
    feed.file("stays.csv", "id,bed,day\ns1,a,2024-12-01\ns2,a,2025-03-01\ns3,a,2025-05-01\n")
    return feed


def test_a_change_makes_a_version_and_a_mart_reads_the_one_of_its_day(stays):
    joins = [
        {"via": "stay_of", "prefix": "then_", "as_of": "day"},
        {"via": "stay_of", "prefix": "now_", "reading": "current"},
    ]
    marts = {
        "marts_version": 1,
        "marts": {"m": {"grain": "stay", "base": "stay", "flatten": joins}},
    }
    counted = {"n": {"grain": "bed", "additivity": "additive", "agg": "count"}}
    checked = rules("unique", "length, max: 5")
    stays.model(beds(marts, {"metrics_version": 1, "metrics": counted}, ward=checked))
    deliver(stays, 1, "a,east,", "b,,")
    deliver(stays, 2, "a,east,", "b,too long,")
    stays.run()
    deliver(stays, 3, "a,west,", "b,,")
    deliver(stays, 4, "a,east,")
    stays.run()
    wanted = {("a", "east", EPOCH, MAR), ("a", "west", MAR, APR), ("a", "east", APR, None)}
    assert {*stays.rows("silver.bed", VERSIONS)} == wanted | {("b", None, EPOCH, None)}
    assert stays.rows("gold.mart_m", "id, then_ward, now_ward") == [
        ("s1", "east", "east"),
        ("s2", "west", "east"),
        ("s3", "east", "east"),
    ]
    assert stays.json("metrics", "n") == [{"n": 2}]
    traced = stays.json("trace", "gold.mart_m.then_ward", "--where", "id = 's2'")
    assert "beds/3.csv" in str(traced) and traced["exact"]
    assert "beds/1.csv:2 wins its key" in stays.ok("record", "beds/2.csv:2")

    stays.edit("max: 5", "max: 9")
    stays.ok("replay")
    assert ("b", "too long", FEB, MAR) in stays.rows("silver.bed", VERSIONS)


def test_a_late_row_that_dedupe_ranks_lower_is_no_version(stays):
    stays.model(beds(dedupe={"keep": "latest_by", "field": "seq", "tie_break": ["_load_id"]}))
    deliver(stays, 1, "a,one,1", "a,two,2")
    deliver(stays, 2, "a,five,5")
    deliver(stays, 3, "a,three,3")
    stays.run()
    assert stays.rows("silver.bed", VERSIONS) == [
        ("a", "five", FEB, None),
        ("a", "two", EPOCH, FEB),
    ]


def test_a_delivery_has_a_key_once(stays):
    stays.model(beds(quarantine=None))
    deliver(stays, 1, "a,east,")
    deliver(stays, 2, "a,east,", "a,west,")
    assert "beds/2.csv:3: error: the audit bed_key_unique" in stays.refusal()


@pytest.mark.slow
def test_an_overwritten_file_is_the_next_delivery(stays):
    stays.model(beds())
    for ward, options in (("east", ()), ("west", ()), ("east", ["--replace"])):
        stays.file("beds.csv", f"id,ward,seq\na,{ward},\nb,north,\n")
        stays.run(*options)
    assert stays.rows("silver.bed WHERE id = 'a'", "_file, ward") == [
        ("beds.csv", "east"),
        ("beds.csv@2", "west"),
        ("beds.csv@3", "east"),
    ]
    current = "id = 'a' AND valid_to IS NULL"
    assert "a,east," in stays.ok("trace", "silver.bed.ward", "--where", current)
    assert "are gone: beds.csv, beds.csv@2" in stays.refusal("--reset")


@pytest.mark.slow
def test_a_file_that_repeats_its_own_time_is_a_correction(stays):
    stays.model(beds())
    for ward, month in (("east", 1), ("wets", 2), ("west", 2)):
        stays.file("beds.csv", f"id,ward,seq,_ingested_at\na,{ward},,2025-0{month}-01 00:00\n")
        stays.run("--replace")
    wanted = [("a", "east", EPOCH, FEB), ("a", "west", FEB, None)]
    assert stays.rows("silver.bed", VERSIONS) == wanted


@pytest.mark.slow
def test_an_extract_does_not_replace_the_archived_one_that_it_repeats(stays):
    stays.model(beds())
    for day, ward in ((1, "east"), (2, "west")):
        stays.file(f"beds/{day}.csv", f"id,ward,seq\na,{ward},\nb,north,\nc,south,\nd,roof,\n")
        stays.run("--replace")
        stays.file(f"beds/{day}.csv", None)
    assert stays.rows("silver.bed WHERE id = 'a'", "ward") == [("east",), ("west",)]
