"""The tests that Spark and Trino share. A module imports them, and has a fixture `batches`."""

import os
from pathlib import Path

import pytest

from tests.transpile import correlated, generator, limits, overloads
from tests.transpile.documents import JSON_QUERIES, PATTERN_QUERIES
from tests.transpile.inputs import INPUTS
from tests.transpile.samples import SAMPLES
from tests.transpile.test_same_answers import EXPRESSIONS, QUERIES, UNORDERED

OWN_QUERIES, CORRELATED = (
    (Path(__file__).parent / f"queries_{name}.sql").read_text("utf-8").split("\n\n")[1:]
    for name in ("inlined", "correlated")
)
SEEDS = int(os.environ.get("LINEAGE_RANDOM_EXPRESSIONS", 100))
# In the queries with these parts, a quotient shows more than 12 places or is divided again.
LONG_QUOTIENTS = ("round(min(n1 / 70000), 20)", "size / 0.0007")
FAILING = ["7 / i1", "f1 / f2", "n1 % n2", "x1::int", "x1::date", "s1 * s1", "g1::int", "f1::int"]
FAILING += ["f1 * 1e300", "d1 - 3000000", "round(n1 / n2, 20)"]


def query_faults(batches, blocks):
    batches.judge.postgres.execute("CREATE EXTENSION IF NOT EXISTS hll")
    parts = (block.strip().rstrip(";").rpartition(";\n") for block in blocks)
    return [fault for model, _, query in parts for fault in batches.query_faults(query, model)]


def rows_beyond(batches, *calls):
    return limits.rows_beyond(batches.judge, limits.INLINED, calls)


class SameAnswers:
    """Each test also bounds the refusals, so that refusing everything cannot pass."""

    def test_expressions(self, batches):
        assert batches.faults((e.removeprefix("~"), e[0] != "~") for e in EXPRESSIONS) == []
        assert len(batches.refused) <= 12

    def test_errors(self, batches):
        assert batches.faults(((e, True) for e in FAILING), errors=True) == []
        assert not batches.refused

    def test_json(self, batches):
        assert query_faults(batches, JSON_QUERIES) == []
        assert len(batches.refused) <= 3

    def test_patterns(self, batches):
        assert query_faults(batches, PATTERN_QUERIES) == []
        assert len(batches.refused) <= 1

    def test_the_digits_of_a_float_as_a_numeric(self, batches):
        floats = "ARRAY[n / 7e0::float, n * 1.1::float, 1e15::float + n, n * 1e17::float / 997]"
        rows = f"generate_series(-300, 300) AS n, unnest({floats}) AS f"
        query = f"SELECT f::numeric, (1000 + n / 8.0)::real::numeric FROM {rows} ORDER BY n, f"
        assert batches.query_faults(query) == []
        assert not batches.refused

    @pytest.mark.parametrize(
        "value",
        [
            "id / 7e7",
            "id / 2.0 / 0.0007",
            "(id / 7.0) * (id / 3.0)",
            "(id || 'e-25')::numeric",
            "ln(id + 0.5)",
        ],
    )
    def test_a_numeric_loses_no_digits_unless_it_is_rounded(self, batches, value):
        assert batches.query_faults(f"SELECT id, round({value} * 100, 9) FROM t ORDER BY id") == []
        assert not batches.refused
        faults = batches.query_faults(f"SELECT id, {value} FROM t ORDER BY id")
        assert batches.refused or "more than 20 places" in faults[0]

    def test_reshaped_queries(self, batches):
        assert query_faults(batches, OWN_QUERIES) == []
        assert not batches.refused

    def test_case_changes_one_letter_into_one(self, batches):
        text = batches.compile("SELECT upper('straße ﬁé'), lower('İ ΟΔΟΣ')")[0]
        assert batches.rows(text) == [("STRAßE ﬁÉ", "i οδοσ")]

    def test_the_first_row_of_a_correlated_subquery(self, batches):
        assert query_faults(batches, [CORRELATED[0], correlated.over_sources()[0]]) == []
        assert not batches.refused

    @pytest.mark.opt_in
    def test_correlated_subqueries(self, batches):
        assert query_faults(batches, [*CORRELATED, *correlated.queries()]) == []
        assert not batches.refused

    @pytest.mark.opt_in
    def test_correlated_subqueries_in_and_around_any_rows(self, batches):
        assert query_faults(batches, correlated.over_sources()) == []
        assert not batches.refused

    @pytest.mark.opt_in
    def test_queries(self, batches):
        faults = query_faults(batches, QUERIES)
        assert len(faults) == len(LONG_QUOTIENTS), faults
        for part, fault in zip(LONG_QUOTIENTS, faults, strict=True):
            assert part in fault
            assert "a quotient may have more than 20 places" in fault
        assert len(batches.refused) <= len(QUERIES) // 3

    @pytest.mark.opt_in
    def test_every_overload(self, batches):
        calls = [
            (call, exact, rows_beyond(batches, overloads.parts()[call]))
            for call, is_aggregate, exact in overloads.expressions()
            if not is_aggregate
        ]
        assert {call for call, _, stops in calls if stops} == limits.STOPPING_INLINED
        assert batches.faults_within_limits(calls) == []
        assert len(batches.refused) <= len(calls) // 5

    @pytest.mark.opt_in
    def test_every_aggregate(self, batches):
        faults, calls = (
            [],
            [(c, exact) for c, is_aggregate, exact in overloads.expressions() if is_aggregate],
        )
        for call, exact in (pair for pair in calls if not pair[0].startswith(UNORDERED)):
            value = (
                f"{call}::text"
                if batches.judge.type_name(call).startswith(("interval", "timestamp"))
                else call
            )
            rows = "WHERE abs(g1) < 10000" if "g1" in call and not exact else ""
            query = f"SELECT id % 3, {value} FROM t {rows} GROUP BY 1 ORDER BY 1"
            faults += batches.query_faults(query, exact=exact)
        assert faults == []
        assert len(batches.refused) <= len(calls) // 3

    @pytest.mark.opt_in
    def test_casts(self, batches):
        casts = [
            (cast, True, rows_beyond(batches, (f"{{}}::{datatype}", [f"{prefix}1"])))
            for prefix in SAMPLES
            for datatype, _ in SAMPLES.values()
            if batches.judge.type_name(cast := f"{prefix}1::{datatype}")
        ]
        assert {cast for cast, _, stops in casts if stops} == {f"{p}1::interval" for p in "xvc"}
        assert batches.faults_within_limits(casts) == []
        assert len(batches.refused) <= 20

    @pytest.mark.opt_in
    @pytest.mark.parametrize(
        "datatype", [name for name in INPUTS if name != "time" and "[" not in name]
    )
    def test_text_input(self, batches, datatype):
        """A rare spelling may be refused, but none may be misread."""
        assert batches.misread(INPUTS[datatype].split("|"), datatype) == []

    @pytest.mark.opt_in
    def test_random_expressions(self, batches):
        nests = [
            (nest, False, rows_beyond(batches, *calls))
            for nest, calls in map(generator.expression, range(SEEDS))
            if batches.judge.type_name(nest)
        ]
        assert batches.faults_within_limits(nests, may_go_on=True) == []
        assert len(batches.refused) + sum(bool(stops) for *_, stops in nests) <= SEEDS // 4
