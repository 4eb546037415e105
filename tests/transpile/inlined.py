"""The tests that Spark and Trino share. A module imports them, and has a fixture `batches`."""

import os
import re
from pathlib import Path

import pytest

from tests.transpile import correlated, generator, overloads
from tests.transpile.documents import JSON_QUERIES, PATTERN_QUERIES
from tests.transpile.inputs import INPUTS
from tests.transpile.samples import SAMPLES
from tests.transpile.test_same_answers import EXPRESSIONS, QUERIES, UNORDERED

OWN_QUERIES, CORRELATED = (
    (Path(__file__).parent / f"queries_{name}.sql").read_text("utf-8").split("\n\n")[1:]
    for name in ("inlined", "correlated")
)
SEEDS = int(os.environ.get("LINEAGE_RANDOM_EXPRESSIONS", 100))
KNOWN_STOPS = re.compile(
    " stops .*(text of a JSON object|year before 1|a power is|DECIMAL.38|38 digits)"
    "|more than 20 places|only 14 digits"
)
FAILING = ["7 / i1", "f1 / f2", "n1 % n2", "x1::int", "x1::date", "s1 * s1", "g1::int", "f1::int"]
FAILING += ["f1 * 1e300", "d1 - 3000000", "round(n1 / n2, 20)"]


def query_faults(batches, blocks):
    batches.judge.postgres.execute("CREATE EXTENSION IF NOT EXISTS hll")
    parts = (block.strip().rstrip(";").rpartition(";\n") for block in blocks)
    return [fault for model, _, query in parts for fault in batches.query_faults(query, model)]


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
        assert [f for f in query_faults(batches, QUERIES) if not KNOWN_STOPS.search(f)] == []
        assert len(batches.refused) <= len(QUERIES) // 3

    @pytest.mark.opt_in
    def test_every_overload(self, batches):
        calls = [
            (c, exact) for c, is_aggregate, exact in overloads.expressions() if not is_aggregate
        ]
        assert [f for f in batches.faults(calls) if not KNOWN_STOPS.search(f)] == []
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
        casts = [f"{prefix}1::{datatype}" for prefix in SAMPLES for datatype, _ in SAMPLES.values()]
        faults = batches.faults((cast, True) for cast in filter(batches.judge.type_name, casts))
        assert [f for f in faults if "cannot read as an interval" not in f] == []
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
        nests = filter(batches.judge.type_name, map(generator.expression, range(SEEDS)))
        faults = batches.faults((nest, False) for nest in nests)
        assert [fault for fault in faults if " stops (" not in fault] == []
        assert len(batches.refused) + len(faults) <= SEEDS // 4
