"""PostgreSQL, asked the SQL as it is written, judges what we write for both engines."""

import os
import re
from pathlib import Path

import pytest

from lineage.model import LineageError
from lineage.transpile.functions import date_functions
from tests.transpile import generator, limits, overloads
from tests.transpile.inputs import INPUTS
from tests.transpile.samples import SAMPLES

HERE = Path(__file__).parent


def lines_of(name):
    return re.findall(r"(?m)^[^#\n].*", (HERE / name).read_text(encoding="utf-8"))


EXPRESSIONS = lines_of("expressions.txt") + lines_of("expressions_json.txt")
NUMERICS = lines_of("numerics.txt")
QUERIES = (HERE / "queries.sql").read_text(encoding="utf-8").split("\n\n")[1:]
SEEDS = int(os.environ.get("LINEAGE_RANDOM_EXPRESSIONS", 60))

UNORDERED = ("array_agg", "json_agg", "jsonb_agg", "json_object_agg", "jsonb_object_agg", "count()")
REFUSED_CASTS = {"u1::text", "u1::varchar(20)", "u1::char(4)", "p1::time"}


@pytest.mark.parametrize("line", EXPRESSIONS)
def test_expression(judge, line):
    assert judge.faults(line.removeprefix("~"), exact=not line.startswith("~")) == []


@pytest.mark.parametrize("line", NUMERICS)
def test_numerics_floats_and_the_calendar(judge, line):
    faults = judge.faults(line.removeprefix("!"))
    stops = [fault for fault in faults if re.match("stops .*(DECIMAL|its year).* on duckdb", fault)]
    assert faults == (stops if line.startswith("!") else [])
    assert bool(stops) == line.startswith("!")


@pytest.mark.parametrize("block", QUERIES, ids=lambda block: block[:40])
def test_query(judge, block):
    judge.postgres.execute("CREATE EXTENSION IF NOT EXISTS hll")
    *model, query = block.strip().rstrip(";").split(";\n")
    assert judge.query_faults(query, ";\n".join(model)) == []


@pytest.mark.parametrize(("call", "is_aggregate", "exact"), list(overloads.expressions()))
def test_every_overload_with_a_rule(judge, call, is_aggregate, exact):
    stops = limits.rows_beyond(judge, limits.DUCKDB, [overloads.parts()[call]])
    assert bool(stops) == (call in limits.STOPPING_ON_DUCKDB)
    if overloads.is_estimate(call):
        assert "round(ln(x), 6)" in judge.refusal(f"SELECT {call} FROM t").fix
        call = f"round({call}, 5)"
    if not is_aggregate:
        assert judge.faults(call, exact, stops=stops) == []
    elif not call.startswith(UNORDERED):
        value = f"{call}::text" if judge.type_name(call) == "interval" else call
        rows = "WHERE abs(g1) < 10000" if "g1" in call and not exact else ""
        query = f"SELECT id % 3, {value} FROM t {rows} GROUP BY 1 ORDER BY 1"
        assert judge.query_faults(query, exact=exact) == []


@pytest.mark.parametrize("prefix", SAMPLES)
def test_casts(judge, prefix):
    casts = {f"{prefix}1::{datatype}" for datatype, _ in SAMPLES.values()} - REFUSED_CASTS
    assert [f for cast in sorted(filter(judge.type_name, casts)) for f in judge.faults(cast)] == []


@pytest.mark.parametrize("datatype", INPUTS)
def test_text_input(judge, datatype):
    texts = ", ".join(f"'{text}'" for text in INPUTS[datatype].split("|"))
    assert judge.faults(f"(ARRAY[{texts}])[id]::{datatype}", errors=30) == []


@pytest.mark.parametrize("prefix", "dpkmz")
def test_fields_of_dates(judge, prefix):
    fields = date_functions.FIELDS[generator.NAMES[prefix]]
    calls = [f"extract({field} FROM {prefix}1)" for field in fields]
    parts = [f"date_part('{field}', {prefix}1)" for field in fields]
    if prefix in "mz":
        parts += [f"date_trunc('{field}', {prefix}1)::text" for field in date_functions.TRUNCATED]
    assert judge.query_faults(f"SELECT {', '.join(calls + parts)} FROM t ORDER BY id") == []


def test_random_expressions(judge):
    """Half of them are written with the macros in place, as for a read-only database."""
    faults, tried = [], 0
    for seed in range(SEEDS):
        expression, calls = generator.expression(seed)
        try:
            if judge.type_name(expression):
                stops = limits.rows_beyond(judge, limits.DUCKDB, calls)
                found = judge.faults(
                    expression, exact=False, standalone=seed % 2 == 0, stops=stops, may_go_on=True
                )
                # DuckDB skips an operand that would fail when the result is NULL anyway.
                found = [f for f in found if not f.startswith("gives [None], not an")]
                faults += [(seed, expression, fault) for fault in found[:1]]
                tried += 1
        except LineageError as refusal:
            assert refusal.diagnostics[0].code == "UnsupportedByTarget"
    assert faults == []
    assert tried > 0.9 * SEEDS


def test_case_changes_one_letter_into_one(judge):
    """As PostgreSQL does in a locale that knows these letters, which the judge's does not."""
    text = judge.compile("SELECT upper('straße ﬁé'), lower('İ ΟΔΟΣ')", "duckdb")[0]
    assert judge.rows("duckdb", text) == [("STRAßE ﬁÉ", "i οδοσ")]
