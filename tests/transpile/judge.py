"""Asks PostgreSQL a model's SQL as it is written, and each engine what we make of it."""

import json
import math
import re
from dataclasses import replace
from decimal import Decimal

import duckdb
import psycopg

from lineage.model import LineageError
from lineage.readers import load_project
from lineage.sql.explicit import explicit_query
from lineage.transpile import get_dialect
from tests.transpile import samples

# Python's types cannot hold these values exactly.
AS_TEXT = {"interval", "timestamptz", "date", "timestamp", "time"}
FAILING_ROWS = """
CREATE FUNCTION failing_rows(query text) RETURNS SETOF integer LANGUAGE plpgsql AS $$
DECLARE row_id integer;
BEGIN
  FOR row_id IN SELECT id FROM t LOOP
    BEGIN EXECUTE query || ' WHERE id = ' || row_id;
    EXCEPTION WHEN others THEN RETURN NEXT row_id; END;
  END LOOP;
END $$"""


class Judge:
    def __init__(self, url, rows=30):
        self.postgres = psycopg.connect(url, autocommit=True, prepare_threshold=None)
        self.duckdb = duckdb.connect(config={"threads": 1})
        self.engines = {"postgres": self.postgres, "duckdb": self.duckdb}
        self.created = set()
        self.ids = range(1, rows + 1)
        for connection in self.engines.values():
            connection.execute("CREATE SCHEMA lineage; SET TimeZone = 'America/New_York'")
        self.postgres.execute(
            f"{FAILING_ROWS}; {samples.CREATE}; INSERT INTO t {samples.fill(rows)}"
        )
        self.duckdb.execute(
            f"CREATE TABLE t AS {self.compile(samples.fill(rows), 'duckdb', width=0)[0]}"
        )

    def written(self, query, engine, model="", standalone=False, width=2):
        """The engine's text of a query, its columns' types, and the dialect that wrote it."""
        named = [line for line in samples.COLUMNS if re.search(rf"\b{line}\b", query + model)]
        columns = "".join(f", {name} {samples.COLUMNS[name][0]}" for name in named)
        names = f"({', '.join(f'column{n}' for n in range(width))})" if width else ""
        script = (
            f"CREATE TABLE t (id integer{columns});\n{model};\nCREATE VIEW v {names} AS {query};"
        )
        project = load_project({"model.sql": script})
        view, dialect = project.tables["v"], get_dialect(engine, project, standalone=standalone)
        text = dialect.sql(explicit_query(view, project), view)
        return text, [column.stored_type for column in view.columns], dialect

    def compile(self, query, engine, model="", standalone=False, width=2):
        """As `written`, and creates what that text needs."""
        text, types, dialect = self.written(query, engine, model, standalone, width)
        for support in dialect.support():
            if (engine, support.create) not in self.created or support.schema != "lineage":
                self.engines[engine].execute(support.create)
                self.created.add((engine, support.create))
        return text, types, dialect

    def rows(self, engine, query):
        """The rows, or the error."""
        try:
            return self.engines[engine].execute(query).fetchall()
        except (psycopg.Error, duckdb.Error) as error:
            return error

    def type_name(self, expression):
        """PostgreSQL's type for an expression, or None if it refuses the expression."""
        try:
            cursor = self.postgres.execute(f"SELECT {expression} FROM t WHERE false")
        except psycopg.Error:
            return None
        oid = cursor.description[0].type_code
        return self.postgres.execute("SELECT %s::oid::regtype::text", [oid]).fetchone()[0]

    def query_faults(self, query, model="", exact=True):
        """How our answers differ from PostgreSQL's. The query must order its rows."""
        if model:  # our own statements replace these
            self.postgres.execute(model)
        cursor = self.postgres.execute(query)
        wanted, width = cursor.fetchall(), len(cursor.description)
        faults = []
        for engine in self.engines:
            text, types, _ = self.compile(query, engine, model, width=width)
            got = self.rows(engine, text)
            if isinstance(got, Exception) or len(got) != len(wanted):
                faults.append(f"{engine}: {str(got)[:300]}, not {str(wanted)[:200]}\n{text}")
                continue
            for ours, theirs in zip(got, wanted, strict=True):
                same = all(map(is_same, ours, theirs, types, [exact] * len(types)))
                if not (same and all(map(_has_every_digit, ours, theirs))):
                    faults.append(f"{engine}: {ours}, not {theirs}")
        return faults[:3]

    def faults(self, expression, exact=True, standalone=False, errors=3, stops=(), may_go_on=False):
        """How an expression over t differs, row by row. An error must be an error everywhere.

        A fault starts with `stops` when DuckDB raises an error where PostgreSQL gives a value.
        On the rows in `stops` it must raise one with that message, unless it `may_go_on`.
        """
        theirs = self.type_name(expression)
        assert theirs, f"PostgreSQL refuses {expression}"
        text, [_, ours], dialect = self.compile(f"SELECT id, {expression} AS x FROM t", "duckdb")
        faults = self._type_faults(text, ours, theirs, dialect)
        if ours and ours.name in AS_TEXT:
            expression, ours = f"({expression})::text", replace(ours, name="text")
        query = f"SELECT id, {expression} AS x FROM t"
        failing = [n for (n,) in self.postgres.execute("SELECT failing_rows(%s)", [query])]
        passing = [n for n in self.ids if n not in failing]
        wanted = self._by_row("postgres", query, passing)
        for engine in self.engines:
            text = self.compile(query, engine, standalone=standalone)[0]
            got = self._by_row(engine, text, passing)
            got |= {n: self._by_row(engine, text, [n])[n] for n in failing[:errors]}
            for n, value in got.items():
                fault = _difference(value, wanted.get(n), ours, exact)
                if engine == "duckdb" and n in stops and n in wanted:
                    if is_stop(value, stops[n]):
                        continue
                    fault = fault or (not may_go_on and "no longer stops")
                if fault:
                    faults.append(f"{fault} on {engine} for {self.inputs(expression, n)}")
        return faults

    def rows_where(self, test):
        """The rows of t on which PostgreSQL finds it true, and does not fail."""
        if not self.type_name(test):
            return []
        found = self._by_row("postgres", f"SELECT id, {test} FROM t", list(self.ids))
        return [n for n, values in found.items() if values == [True]]

    def _type_faults(self, text, ours, theirs, dialect):
        plain = get_dialect("postgres", dialect.project).type_sql(ours) if ours else "unknown"
        if self.postgres.execute("SELECT %s::regtype::text", [plain]).fetchone()[0] != theirs:
            return [f"typed as {ours}, not {theirs}"]
        held = self.rows("duckdb", f"DESCRIBE {text}")
        if isinstance(held, Exception):
            return [f"does not bind: {str(held)[:200]}"]
        declared = self.duckdb.execute(f"DESCRIBE SELECT NULL::{dialect.type_sql(ours)}").fetchone()
        shapes = {re.sub(r"DECIMAL\(\d+", "", row[1]) for row in (held[1], declared)}
        return [f"held as {held[1][1]}, not {declared[1]}"] if len(shapes) > 1 else []

    def _by_row(self, engine, query, ids):
        """For each row, its values or its error."""
        chosen = f"(SELECT * FROM t WHERE id IN ({', '.join(map(str, [0, *ids]))}) OFFSET 0)"
        found = self.rows(engine, f"{query[: query.rindex('FROM t')]} FROM {chosen} AS t")
        if not isinstance(found, Exception):
            return {n: [value for key, value in found if key == n] for n in ids}
        if len(ids) <= 1:
            return dict.fromkeys(ids, found)
        half = len(ids) // 2
        return self._by_row(engine, query, ids[:half]) | self._by_row(engine, query, ids[half:])

    def inputs(self, expression, n):
        names = [name for name in samples.COLUMNS if re.search(rf"\b{name}\b", expression)]
        listed = "".join(f", {name}::text" for name in names)
        values = self.postgres.execute(f"SELECT id{listed} FROM t WHERE id = {n}").fetchone()[1:]
        return dict(zip(names, values, strict=True))

    def refusal(self, query, model=""):
        try:
            self.compile(query, "duckdb", model, width=0)
        except LineageError as error:
            return error.diagnostics[0]
        return None


def is_stop(answer, message):
    return isinstance(answer, Exception) and bool(re.search(message, str(answer)))


def _difference(got, wanted, datatype, exact):
    if isinstance(wanted, Exception):  # a value that Python cannot hold
        return None
    if wanted is None:
        return None if isinstance(got, Exception) else f"gives {got}, not an error"
    if isinstance(got, Exception):
        return f"stops ({str(got).splitlines()[0][:140]}), not {wanted}"
    same = len(got) == len(wanted) and all(
        is_same(*pair, datatype, exact) and _has_every_digit(*pair)
        for pair in zip(got, wanted, strict=True)
    )
    return None if same else f"gives {got}, not {wanted}"


def _has_every_digit(got, wanted):
    return got == wanted or not isinstance(wanted, Decimal)


def is_same(got, wanted, datatype, exact):
    name = datatype.name if datatype else ""
    if got is None or wanted is None:
        return got is wanted or (name.startswith("json") and got == "null")
    if name == "array":
        pairs = zip(got, wanted, strict=False)
        return len(got) == len(wanted) and all(is_same(*p, datatype.element, exact) for p in pairs)
    if name.startswith("json"):
        return got == wanted or (isinstance(got, str) and json.loads(got) == wanted)
    if name == "char":
        return got.rstrip(" ") == wanted.rstrip(" ")
    if isinstance(wanted, float) or (isinstance(wanted, Decimal) and not exact):
        tolerance = 1e-6 if name == "real" else 1e-15 if exact else 1e-11
        is_close = math.isclose(got, wanted, rel_tol=tolerance, abs_tol=0 if exact else 1e-11)
        return is_close or (math.isnan(got) and math.isnan(wanted))
    if isinstance(wanted, Decimal):
        return got == wanted or abs(got - wanted) <= Decimal("1e-20")
    return got == wanted and isinstance(got, bool) == isinstance(wanted, bool)
