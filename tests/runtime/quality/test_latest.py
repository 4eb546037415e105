"""Which row is the latest: the one with the greater number, however many digits it has."""

import pytest

from tests.readers.entities.specs import DEDUPE, entity, mapping, model, rules
from tests.runtime.quality.conftest import Feed
from tests.runtime.released.as_format_1 import store_as_format_1

PAIRS = [
    ("9", "10"),
    ("load_9", "load_10"),
    ("2024-9-b", "2024-10-a"),
    ("1.9", "1.10"),
    ("009", "10"),
    ("9" * 19, "1" + "0" * 19),
    ("2024-01-01T10:00:00.25", "2024-01-01T10:00:00.5"),
    ("01HQ10AAAAAAAAAAAAAAAAAAAA", "01HQ9ZAAAAAAAAAAAAAAAAAAAA"),
    ("018e10aa-0000-7000-8000-000000000000", "018e9faa-0000-7000-8000-000000000000"),
]


@pytest.fixture
def meters(tmp_path, db, cli):
    feed, quarantine = Feed(tmp_path, db, cli), {"retention": "30d"}
    meter = entity({"x": "int"}, dedupe=DEDUPE, quarantine=quarantine)
    feed.model(model({"m": meter}, mapping("m", {"x": rules("range, min: 0")})))
    return feed


def test_the_file_with_the_greater_number_is_later(meters):
    meters.file("ms/day9.csv", "id,x\np,9\n")
    meters.file("ms/day10.csv", "id,x\np,10\n")
    meters.run()
    assert meters.rows("silver.m", "x") == [(10,)]


@pytest.mark.parametrize("line", ["{key},{x},{at},{key}{x}", "{key},{x},1,{at}"])
def test_a_files_own_ids_are_in_natural_order(meters, line):
    pairs = PAIRS if line.endswith("{x}") else PAIRS[:3]
    lines = [
        line.format(key=f"k{n}", x=x, at=pair[x]) for n, pair in enumerate(pairs) for x in (1, 0)
    ]
    meters.file("ms.csv", "\n".join(["id,x,_load_id,_source_row_id", *lines]))
    meters.run()
    assert meters.rows("silver.m", "x") == [(1,)] * len(pairs)
    traced = meters.json("trace", "silver.m.x", "--where", "id = 'k0'")
    assert [one["record"] for one in traced["records"]] == [2]


def test_a_correction_takes_the_place_and_the_rejects_of_its_file(meters):
    meters.file("ms/1.csv", "id,x\np,1\nq,2\nr,-1\n")
    meters.file("ms/2.csv", "id,x\np,5\n")
    meters.run()
    meters.file("ms/1.csv", None)
    meters.file("ms/fixed.csv", "id,x\nr,-1\np,1\nq,3\n")
    meters.run("--replace")
    assert meters.rows("silver.m", "id, x") == [("p", 5), ("q", 3)]
    assert meters.rows("silver.m__reject", "_file, _record") == [("ms/fixed.csv", 2)]


def test_a_table_that_was_filled_in_byte_order_is_traced_so(meters, monkeypatch):
    meters.file("ms.csv", "id,x,_load_id\np,9,9\np,10,10\n")
    with monkeypatch.context() as released:
        released.setattr("lineage.readers.entities.entity_queries.natural_key", lambda text: text)
        meters.run()
    store_as_format_1(meters.db, meters.folder)
    for value, line in ((9, 2), (10, 3)):
        traced = meters.json("trace", "silver.m.x", "--where", f"x = {value}")
        assert [one["record"] for one in traced["records"]] == [line]
        meters.run()
