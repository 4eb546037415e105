"""The key checks once more, row by row in PL/pgSQL, for rows that other clients insert."""

from collections.abc import Iterator

from sqlglot import exp

from lineage.compiler import keys, trees
from lineage.compiler.statements import Statements
from lineage.model import ForeignKey
from lineage.model.quality import DUPLICATE, FOREIGN_KEY, PRIMARY_KEY


def trigger_function(sql: Statements, name: str) -> str:
    lines = [
        "#variable_conflict use_variable",
        "DECLARE",
        f"  kept {sql.name}%ROWTYPE;",
        "  failure text;",
        "BEGIN",
        *(f"  {line}" for line in _body(sql)),
        "END",
    ]
    body, quote = "\n".join(lines), "$validation$"
    while quote in body:
        quote = f"{quote[:-1]}_$"
    return (
        f"CREATE FUNCTION {name}() RETURNS trigger\n"
        f"LANGUAGE plpgsql SET search_path FROM CURRENT AS {quote}\n{body}\n{quote}"
    )


def _body(sql: Statements) -> Iterator[str]:
    incoming, table = sql.incoming, sql.table
    new = incoming.columns("new", table.by_name)
    # PostgreSQL computes generated columns after this trigger, but keys and the journal need them.
    for name, value in incoming.generated.items():
        yield f"{sql.sql(new[name])} := {sql.sql(trees.substitute(value, new))};"
    failures = [(_lacks_parent(sql, key), FOREIGN_KEY) for key in table.foreign_keys]
    if table.primary_key:
        has_null = trees.any_of(trees.is_null(new[name].copy()) for name in table.primary_key)
        failures.insert(0, (has_null, PRIMARY_KEY))
    verdict = trees.case(*((test, trees.text(reason)) for test, reason in failures))
    yield f"failure := ({sql.sql(verdict)});"
    if table.primary_key:
        yield "IF failure IS NULL THEN"
        yield from (f"  {line}" for line in _duplicate_check(sql))
        yield "END IF;"
    yield "IF failure IS NULL THEN"
    yield "  RETURN new;"
    yield "END IF;"
    if sql.journal:
        kept = [
            incoming.columns("kept", [name])[name] if name in table.by_name else exp.null()
            for name in map(str, incoming.origin)
        ]
        values = keys.journal_values(incoming, new, [trees.column("failure"), *kept])
        yield f"INSERT INTO {sql.journal.name} ({sql.names_sql(values)})"
        yield f"VALUES ({', '.join(map(sql.sql, values.values()))});"
    yield "RETURN NULL;"


def _lacks_parent(sql: Statements, key: ForeignKey) -> exp.Expr:
    ours = list(sql.incoming.columns("new", key.columns).values())
    theirs = [trees.column(name, "parent") for name in key.referenced]
    parent = trees.aliased(trees.stored(sql.dialect.project.tables[key.table]), "parent")
    match = exp.select("1").from_(parent, copy=False)
    match.where(trees.all_of(map(trees.equals, theirs, ours)), copy=False)
    complete = [] if key.is_parent else [trees.is_set(value.copy()) for value in ours]
    return trees.all_of([*complete, exp.Not(this=exp.Exists(this=match))])


def _duplicate_check(sql: Statements) -> Iterator[str]:
    held, new = (sql.incoming.columns(of, sql.table.primary_key).values() for of in ("held", "new"))
    same_key = trees.all_of(map(trees.equals, held, new))
    yield "-- One inserting transaction at a time, so that each sees the keys of those before it."
    yield "PERFORM pg_advisory_xact_lock(tg_relid::bigint);"
    yield f"SELECT held.* INTO kept FROM {sql.name} AS held WHERE {sql.sql(same_key)};"
    yield "IF found THEN"
    yield f"  failure := '{DUPLICATE}';"
    yield from (f"  {update};" for update in sql.flag(same_key))
    yield "END IF;"
