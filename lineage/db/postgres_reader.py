"""For a role that may only read PostgreSQL: a place for rows, and the right that it lacks."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import Format

from lineage.db.engine import Engine


class RememberedRows(NamedTuple):
    """A query's rows on our side of the connection, as the server's own text for them."""

    name: str
    outputs: dict[str, str]
    """For each column, the SQL that gives it its type and collation back."""
    columns: dict[str, str]
    """The values of each, as one array."""
    query: str = ""
    """In the place of those, for many rows that the same snapshot gives again."""

    def as_cte(self, first_parameter: int) -> str:
        if self.query:
            return f"{self.name} AS MATERIALIZED ({self.query})"
        arrays = (f"unnest(${n}::text[])" for n, _ in enumerate(self.columns, first_parameter))
        rows = f"ROWS FROM ({', '.join(arrays)}) AS sent ({', '.join(self.columns)})"
        outputs = ", ".join(self.outputs.values())
        return f"{self.name} AS MATERIALIZED (SELECT {outputs} FROM {rows})"


def elements(array: str) -> list[str]:
    loader = Transformer().get_loader(psycopg.postgres.types["text"].array_oid, Format.TEXT)
    return list(loader.load(array.encode()))


MOST_SENT = 100_000
_VALUES = """
    coalesce((array_agg(CASE num_nulls({0}) WHEN 0 THEN concat({0}) END) {1})::text, '{{}}'),
    count({0})"""
_OUTPUT = """
    format('CAST({0} AS %s) %s AS {0}', format_type(pg_typeof(one.{0}), -1),
        'COLLATE ' || nullif(pg_collation_for(one.{0}::text), '"default"'))"""


def fetch_rows(name: str, query: str, columns: Sequence[str], only_few: bool = False) -> str:
    """A query of one row: the count, each column's array and count, and then their outputs."""
    few = f"FILTER (WHERE (SELECT count(*) FROM found) <= {MOST_SENT})" * only_few
    values, outputs = (", ".join(p.format(c, few) for c in columns) for p in (_VALUES, _OUTPUT))
    found = f"""
        WITH found AS MATERIALIZED ({query})
        SELECT totals.*, {outputs} FROM (SELECT count(*), {values} FROM found) AS totals
        LEFT JOIN (SELECT * FROM found LIMIT 1) AS one ON true"""
    return f"SELECT * FROM ({found}) AS {name}"


def sending(sql: str, remembered: Mapping[str, RememberedRows]) -> tuple[str, list[str]]:
    """A SELECT with the rows that it names as CTEs, and its parameters."""
    ctes, arrays = dict[str, str](), list[str]()

    def add_named(query: str) -> None:
        for rows in filter(None, map(remembered.get, re.findall(r"\w+", query))):
            if rows.name not in ctes:
                add_named(rows.query)
                ctes[rows.name] = rows.as_cte(len(arrays) + 1)
                arrays.extend(rows.columns.values())

    add_named(sql if remembered else "")
    return f"WITH {', '.join(ctes.values())} {sql}" if ctes else sql, arrays


# The server's message ends in a name, without its schema. It says the same of a table's columns.
_GRANTS = """
    SELECT format('GRANT %s TO %I', what, current_user) FROM (
        SELECT nspname, format('USAGE ON SCHEMA %I', nspname), true FROM pg_namespace
        WHERE NOT has_schema_privilege(oid, 'USAGE')
        UNION ALL
        SELECT relname, format('SELECT %sON %s.%I', '(' || (
                SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
                WHERE attrelid = c.oid AND NOT attisdropped AND (attnum > 0 OR attname = 'xmin')
                AND has_any_column_privilege(c.oid, 'SELECT')
                AND NOT has_column_privilege(c.oid, attnum, 'SELECT') AND strpos($2, attname) > 0
            ) || ') ', relnamespace::regnamespace, relname),
            strpos(translate($2, '"', ''), CASE WHEN pg_table_is_visible(oid) THEN relname
                ELSE translate(relnamespace::regnamespace::text, '"', '') || '.' || relname END) > 0
        FROM pg_class AS c
        WHERE relkind IN ('r', 'p', 'f', 'v', 'm') AND NOT has_table_privilege(oid, 'SELECT')
        UNION ALL
        SELECT proname, format('EXECUTE ON FUNCTION %s.%I(%s)', pronamespace::regnamespace, proname,
            pg_get_function_identity_arguments(oid)), true
        FROM pg_proc WHERE NOT has_function_privilege(oid, 'EXECUTE')
    ) AS lacking (name, what, is_read_by_us)
    WHERE right($1, length(name) + 1) = ' ' || name AND is_read_by_us ORDER BY 1"""


def missing_right(engine: Engine, message: str, sql: str) -> str:
    """The fix for a query that was refused. The transaction must have been rolled back."""
    if grants := [grant for (grant,) in engine.rows(_GRANTS, [message, sql])]:
        return f"have its owner run: {'; '.join(grants)}"
    return "a view or a function reads it: grant SELECT on it to this role, and to the view's owner"
