"""Letting rows into a table: each is kept, journaled or dropped, or it stops the run."""

from collections import Counter
from collections.abc import Callable, Sequence

from sqlglot import exp

from lineage.compiler import key_queries
from lineage.compiler.incoming_rows import stored_kind
from lineage.compiler.statements import JUDGED, Statements
from lineage.db import Engine
from lineage.db.changes import Change, CreateAs, Drop, Insert
from lineage.model import ForeignKey, LineageError, Location, Table, TableKind, fault
from lineage.model.quality import DUPLICATE, FOREIGN_KEY, PRIMARY_KEY
from lineage.runtime.constraint_checks import enforced, require_incoming, require_stored
from lineage.runtime.explain_failure import shown_place, shown_value
from lineage.sql import trees
from lineage.sql.trees import table_node

Rejections = Counter[tuple[str, str]]
"""Rows by FILE, which is empty unless the table is loaded from files, and by reason."""

_STAGED = "_lineage_staged"


def admit(
    engine: Engine, sql: Statements, deliver: Callable[[Change], object], *, is_empty: bool
) -> Rejections:
    """Add the incoming rows to a real table. `deliver` must make the change that reads them."""
    table, incoming = sql.table, sql.incoming
    stops = table.validation.action == "stop"
    is_checked = table.primary_key or key_queries.checked_foreign_keys(table, incoming.project)
    # A declared constraint would refuse a row without saying where it came from.
    is_screened = table.loading and (
        (table.constraints and sql.abilities.checks) if is_empty else enforced(table)
    )
    if not is_screened and (not is_checked or (stops and is_empty and not sql.declares_key)):
        deliver(sql.insert_unchecked)
        _require_keys(engine, sql)
        _require_constraints(engine, sql)
        return Rejections()

    staged = table_node(None, _STAGED)
    if table.loading:
        engine.apply(CreateAs(_STAGED, f"SELECT * FROM {sql.name} LIMIT 0", temporary=True))
        deliver(Insert(_STAGED, sql.rows_sql))
    else:
        deliver(CreateAs(_STAGED, sql.rows_sql, temporary=True))
    if is_screened:
        require_incoming(engine, sql, staged, is_empty=is_empty)
    rejections = Rejections()
    if not _any_fails(engine, sql, staged, beside_stored=not is_empty):
        values = incoming.columns("staged", table.by_name)
        engine.apply(sql.insert(trees.typed_select(values, trees.aliased(staged, "staged"))))
    elif stops:
        raise _violation(engine, sql, staged, beside_stored=not is_empty)
    else:
        rejections = _route(engine, sql, staged, beside_stored=not is_empty)
    engine.apply(Drop(_STAGED))
    if not is_screened:
        _require_constraints(engine, sql)
    return rejections


def _require_constraints(engine: Engine, sql: Statements) -> None:
    """Of a table that was empty. Rows from files are never spared by NOT VALID."""
    if sql.table.loading:
        require_incoming(engine, sql, trees.stored(sql.table), is_empty=True)
    else:
        require_stored(engine, sql)


def rejected_as(table: Table) -> str:
    """The outcome of a row that fails a check, in the table's account."""
    return "journaled" if table.validation.journal else "dropped"


def require_valid(engine: Engine, sql: Statements) -> None:
    """Stop at the first row of a filled table, or of a view, that fails a key or a constraint."""
    _require_keys(engine, sql)
    require_stored(engine, sql)


def _require_keys(engine: Engine, sql: Statements) -> None:
    if _any_fails(engine, sql, trees.stored(sql.table), beside_stored=False):
        raise _violation(engine, sql, _placed_rows(sql)[0], beside_stored=False)


def require_parents(engine: Engine, sql: Statements, references: Sequence[ForeignKey]) -> None:
    """Stop at the first stored row that one of these foreign keys leaves without a parent."""
    for key in references:
        if stored := _first_orphan(engine, sql, trees.stored(sql.table), key, key.columns):
            rows, origin = _placed_rows(sql)
            row = _first_orphan(engine, sql, rows, key, [*origin, *key.columns]) or stored
            is_judged = sql.table.validation.action != "stop"
            fix = "judge the table's files again with --replace" if is_judged else ""
            raise _stop(sql, row, _no_parent(key, row), fix)


def _placed_rows(sql: Statements) -> tuple[key_queries.Rows, list[str]]:
    """The table's rows, and their columns for FILE and RECORD, which only its query may have."""
    incoming = sql.incoming
    if incoming.borrowed and sql.table.validation.action == "stop":
        return incoming.complete(sql.source()), list(incoming.borrowed)
    origin = [name for name in incoming.origin if name and name in sql.table.by_name]
    return trees.stored(sql.table), origin


def _any_fails(engine: Engine, sql: Statements, rows: exp.Table, *, beside_stored: bool) -> bool:
    probes = key_queries.failure_probes(sql.incoming, rows, beside_stored)
    return any(engine.rows(sql.sql(probe)) for probe in probes)


def _route(
    engine: Engine, sql: Statements, staged: exp.Table, *, beside_stored: bool
) -> Rejections:
    engine.apply(sql.judge(staged, beside_stored=beside_stored))
    if beside_stored and sql.table.primary_key:
        engine.apply(*sql.flag(key_queries.lost_to_held(sql.incoming, table_node(None, JUDGED))))
    engine.apply(*sql.route())
    file = sql.names_sql([sql.incoming.origin[0] or ""]) if sql.table.loading else "''"
    counts = engine.rows(
        f"SELECT {file}, {key_queries.REASON}, COUNT(*) FROM {JUDGED} "
        f"WHERE {key_queries.REASON} IS NOT NULL GROUP BY 1, 2"
    )
    engine.apply(Drop(JUDGED))
    return Rejections({(file, reason): count for file, reason, count in counts})


def _violation(
    engine: Engine, sql: Statements, rows: key_queries.Rows, *, beside_stored: bool
) -> LineageError:
    table, incoming = sql.table, sql.incoming
    references = key_queries.checked_foreign_keys(table, incoming.project)
    names = [*filter(None, incoming.origin), *table.primary_key]
    names += [name for key in references for name in key.columns]
    judged = key_queries.judged_rows(incoming, rows.copy(), beside_stored=beside_stored)
    values = incoming.columns("judged", (*names, key_queries.REASON, *key_queries.KEPT))
    failed = trees.typed_select(values, trees.aliased(judged, "judged"))
    failed.where(trees.is_set(trees.column(key_queries.REASON, "judged")), copy=False)
    order = key_queries.arrival_order(incoming, "judged", names)
    row = _first(engine, sql, failed.order_by(*order, copy=False))
    own_key = f"the primary key {_key_text(table.primary_key, row)}"
    if row[key_queries.REASON] == PRIMARY_KEY:
        return _stop(sql, row, f"{PRIMARY_KEY}: {own_key} has a NULL")
    if row[key_queries.REASON] == DUPLICATE:
        holder = shown_place(*(row[name] for name in key_queries.KEPT)) or "another row"
        return _stop(sql, row, f"{DUPLICATE}: {own_key} is already taken by {holder}")
    for key in references:  # the row is the first to fail any, so it is the first to fail its own
        orphan = _first_orphan(engine, sql, rows.copy(), key, names)
        if orphan and orphan.items() <= row.items():
            break
    return _stop(sql, row, _no_parent(key, row))


def _first_orphan(
    engine: Engine, sql: Statements, rows: key_queries.Rows, key: ForeignKey, names: Sequence[str]
) -> dict[str, object]:
    orphans = key_queries.orphans(sql.incoming, rows, key, names)
    order = key_queries.arrival_order(sql.incoming, "candidate", names)
    return _first(engine, sql, orphans.order_by(*order, copy=False))


def _first(engine: Engine, sql: Statements, query: exp.Select) -> dict[str, object]:
    """Empty if the query has no rows."""
    rows = engine.rows(sql.sql(query.limit(1, copy=False)))
    return dict(zip(query.named_selects, rows[0], strict=True)) if rows else {}


def _no_parent(key: ForeignKey, row: dict[str, object]) -> str:
    return f"{FOREIGN_KEY}: {key.table} has no row for {_key_text(key.columns, row)}"


def _key_text(names: Sequence[str], row: dict[str, object]) -> str:
    values = (shown_value(row[name]) for name in names)
    return f"({', '.join(names)}) = ({', '.join(values)})"


def _stop(sql: Statements, row: dict[str, object], problem: str, fix: str = "") -> LineageError:
    table = sql.table
    file, record = (row.get(name or "") for name in sql.incoming.origin)
    is_table = stored_kind(table) == TableKind.TABLE
    remedy = f"give {table.name}" if is_table else f"make {table.name} a table with"
    fix = fix or f"correct the data, or {remedy} a policy for invalid records"
    if table.loading and isinstance(record, int) and file:
        return fault(f"{table.name}: {problem}", Location(str(file), record), fix)
    place = shown_place(file, record)
    subject = f"{table.name}, in the row from {place}" if place else table.name
    return fault(f"{subject}: {problem}", table.location, fix)
