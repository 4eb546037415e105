"""Fingerprints of tables and functions: the one definition of "changed".

`plan` compares their parts. A run stores them, and `run` and `trace` compare them whole. Raise
VERSION, and add a migration, with any change to what a loaded table's fingerprint is made of.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, replace
from functools import lru_cache
from typing import NamedTuple

from sqlglot import Dialect, TokenType, exp
from sqlglot.errors import TokenError

from lineage.compiler.rule_queries import RuleQueries
from lineage.model import Column, DataType, Function, Project, Table, loading
from lineage.sql.dependencies import functions_called
from lineage.sql.explicit import explicit_body, explicit_expression, explicit_query
from lineage.sql.fingerprints import (
    Fingerprint,
    checksum,
    combine,
    fingerprint_of,
    shape_of,
    signature,
)
from lineage.transpile.prepare import target_of, underlying

VERSION = 2

_WITHOUT_EFFECT_ON_ROWS = ("files", "data_folder", "optional", "redacted", "raw_of")
_SOURCES = {
    loading.FileColumn: "column",
    loading.Stamp: "stamp",
    loading.FileColumns: "columns",
    loading.FileName: "file",
    loading.RecordNumber: "record",
    loading.Computed: "computed",
    loading.EachValue: "each value",
    loading.ColumnPerValue: "column per value",
}
"""Names that stay when a class is renamed."""


class Parts(NamedTuple):
    """The fingerprints of what a table's SQL computes."""

    rows: Fingerprint
    columns: Mapping[str, Fingerprint]
    row_order: Fingerprint


class Stored(NamedTuple):
    """The digests that a run keeps of a table."""

    declared: str
    """Its kind, keys, reading of files, and its columns' names and types. Free of sqlglot."""
    computed: str
    """Its query, defaults, generated columns, rules and audits, and the functions that it calls."""
    layout: str
    """What changes no value, but is fixed in a database: the order of its columns, its final
    ORDER BY, and the names of its functions' parameters."""

    def __str__(self) -> str:
        return ":".join((str(VERSION), *self))


def stored_fingerprint(table: Table, project: Project) -> Stored:
    """That of a script's table includes the statements that shape it."""
    steps, shaping = _of_steps(project) if project.script_steps else ({}, {})
    return steps.get(table) or _stored(table, project, shaping)


@lru_cache(maxsize=2)
def _of_steps(project: Project) -> tuple[dict[Table, Stored], dict[str, str]]:
    """Those of all steps; and by name, of those that are more than a temporary table's query."""
    steps, shaping = dict[Table, Stored](), dict[str, str]()
    for name, step in project.script_steps.items():
        table = project.tables[name]
        steps[table] = _stored(table, project, shaping)
        if step.of != name or not shaping.keys().isdisjoint(table.inputs):
            shaping[name] = str(steps[table])
    return steps, shaping


def _stored(table: Table, project: Project, shaping: Mapping[str, str]) -> Stored:
    parts = table_parts(_own_formulas(table), project)
    called = sorted(functions_called(table, project), key=signature)
    computed = combine(
        parts.rows,
        *_by_name(parts.columns.items()),
        *(combine(signature(f), str(_type(f.returns)), f.returns_set) for f in called),
        *(function_fingerprint(function, project) for function in called),
        *_rules_and_audits(table, project),
        *(shaping[name] for name in table.inputs if name in shaping),
    )
    parameters = [[parameter.name for parameter in function.parameters] for function in called]
    layout = checksum(list(table.by_name), parts.row_order.digest, parameters)
    return Stored(_declared(table)[:32], computed.digest.hex(), layout[:32])


Rewrite = Callable[[exp.Query], None]
"""Changes an explicit tree before it is hashed."""


def table_parts(table: Table, project: Project, rewrite: Rewrite | None = None) -> Parts:
    rows = row_order = combine("no query")
    outputs = {}
    if table.query:
        query = _as_meant(explicit_query(table, project), project, rewrite)
        shape = shape_of(query)
        rows, found = combine(shape.rows, table.dialect), [output for _, output in shape.outputs]
        if len(found) != len(table.outputs):  # one expression with several outputs
            found = [shape.whole()] * len(table.outputs)
        outputs = dict(zip(table.outputs, found, strict=True))
        if any(_sorts_rows(order) for order in query.find_all(exp.Order)):
            row_order = shape_of(query, is_final=False).rows
    columns = {
        column.name: combine(outputs.get(column.name, ""), *_own_value(column, table, project))
        for column in table.columns
    }
    return Parts(rows, columns, row_order)


def function_fingerprint(
    function: Function, project: Project, rewrite: Rewrite | None = None
) -> Fingerprint:
    """Of what it computes. Its signature and its result's type are compared apart."""
    if function.body is None:
        tokens = list(_tokens(function.definition, function))
        return combine(*tokens[tokens.index("(") if "(" in tokens else 0 :])
    query = _as_meant(explicit_body(function, project), project, rewrite)
    body = shape_of(query, is_final=False).whole()
    defaults = (fingerprint_of(p.default) if p.default else "" for p in function.parameters)
    return combine(body, function.dialect, function.strict, *defaults)


def reading_settings(table: Table) -> dict[str, object]:
    """Only those that are set, so that a new kind of setting leaves stored fingerprints valid."""
    if not (reading := table.loading):
        return {}
    settings = {
        field.name: value
        for field in fields(reading)
        if (value := getattr(reading, field.name)) != field.default
    }
    if reading.header is False and not reading.file_columns:  # then they go by position
        read = (c.name for c in table.columns if not (c.generated or c.hidden))
        settings["columns"] = tuple(read)
    if reading.copies:  # a further COPY of next month's file is no change
        settings["copies"] = tuple(sorted({copy.options for copy in reading.copies}))
    return settings


def _declared(table: Table) -> str:
    settings = reading_settings(table).items()
    return checksum(
        str(table.kind),
        sorted(
            (c.name, _type(c.stored_type or c.declared_type), c.not_null, _source(c))
            for c in table.columns
        ),
        (table.journal_of, bool(table.loading)),
        sorted(setting for setting in settings if setting[0] not in _WITHOUT_EFFECT_ON_ROWS),
        table.primary_key,
        sorted((k.columns, k.table, k.referenced, k.is_parent) for k in table.foreign_keys),
        (table.validation.action, table.validation.journal, table.validation.duplicate_flag),
    )


def _own_formulas(table: Table) -> Table:
    """Without the SQL that does not decide its stored rows.

    A journal copies judged rows. A domain's default may change while loaded rows keep theirs.
    """
    if table.journal_of:
        columns = tuple(replace(column, default=None, generated=None) for column in table.columns)
        return replace(table, query=None, columns=columns)
    if table.loading:
        kept = (replace(c, default=None) if c.has_domain_default else c for c in table.columns)
        return replace(table, columns=tuple(kept))
    return table


def _as_meant(query: exp.Query, project: Project, rewrite: Rewrite | None) -> exp.Query:
    """A cast to a domain or a composite type changes with that type's definition."""
    for cast in query.find_all(exp.Cast) if project.types else ():
        if (meant := underlying(target_of(cast), project.types)) != target_of(cast):
            cast.set("meant", str(_type(meant)))
    if rewrite:
        rewrite(query)
    return query


def _sorts_rows(order: exp.Order) -> bool:
    """False for the order of a window or of an aggregate."""
    return isinstance(order.parent, exp.Query)


def _own_value(column: Column, table: Table, project: Project) -> Iterator[Fingerprint | str]:
    yield str(_source(column))
    yield from sorted(column.decided_by)
    for expression in (column.generated, column.default):
        explicit = expression and explicit_expression(expression, table, project)
        yield combine(fingerprint_of(explicit), table.dialect) if explicit else ""


def _source(column: Column) -> tuple[object, ...]:
    if not (source := column.source):
        return ()
    return _SOURCES[type(source)], *(getattr(source, name) for name in source.__match_args__)


def _type(datatype: DataType | None) -> object:
    members = (datatype.element or datatype).fields if datatype else ()
    return str(datatype), [(name, _type(member)) for name, member in members]


def _rules_and_audits(table: Table, project: Project) -> Iterator[Fingerprint]:
    queries = RuleQueries(table, project)
    if rules := table.ruleset:
        yield _of_query(queries.verdicts)
        if rules.entries:
            yield _of_query(queries.explicit(rules.entries))
        yield from (fingerprint_of(tree) for pair in rules.redaction for tree in pair)
    for audit in sorted(table.audits, key=lambda audit: audit.name):
        yield combine(audit.name, audit.blocking, _of_query(queries.explicit(audit.query)))


def _of_query(query: exp.Query) -> Fingerprint:
    shape = shape_of(query, is_final=False)
    return combine(shape.rows, *_by_name(shape.outputs))


def _by_name(columns: Iterable[tuple[str, Fingerprint]]) -> Iterator[Fingerprint]:
    return (combine(name, column) for name, column in sorted(columns))


def _tokens(text: str, function: Function) -> Iterator[str]:
    """Those of a definition, and of its body if that is in a language like SQL."""
    try:
        tokens = Dialect.get_or_raise(function.dialect).tokenize(text)
    except TokenError:
        yield text
        return
    for token in tokens:
        if token.token_type is TokenType.HEREDOC_STRING and function.language.endswith("sql"):
            yield from _tokens(token.text, function)
        elif token.token_type.name.endswith(("STRING", "IDENTIFIER")):
            yield f"'{token.text}"
        else:
            yield token.text.lower()
