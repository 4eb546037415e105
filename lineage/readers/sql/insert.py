"""INSERT, with its overwriting and its forms that fill several tables."""

from dataclasses import replace
from functools import cache

from sqlglot import exp

from lineage.model.versions import Effect
from lineage.readers.sql.add_writes import (
    add_change,
    add_write,
    empty,
    has_rows,
    known_columns,
    stored_behind,
    tell_triggers,
)
from lineage.readers.sql.change_rows import (
    HINTS,
    OPTIONS,
    RETURNS,
    Returned,
    as_changed,
    read_assignments,
    read_returning,
    read_top,
    returned,
    returned_in_run,
    values_or_null,
)
from lineage.readers.sql.cursor import Cursor, Name, phrases
from lineage.readers.sql.load_files import write_to_file
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import CopiedColumns, Reference, ScriptTable, Write
from lineage.readers.sql.splice_clauses import Part, clause, listed, spliced
from lineage.readers.sql.step_tables import assign, new_step
from lineage.readers.sql.table_lifetime import without_query
from lineage.readers.sql.table_queries import all_rows, rows_where
from lineage.readers.sql.unfollowed import not_followed
from lineage.readers.sql.upsert import keep_one_of_each, read_conflict, read_upsert, update_existing
from lineage.sql import trees
from lineage.sql.parse.tokens import written

_QUERY_STARTS = ("SELECT", "WITH", "VALUES", "FROM", "TABLE", "(")
_AFTER_OUTPUTS = phrases("WHERE GROUP+BY HAVING ORDER+BY SORT+BY DISTRIBUTE+BY LIMIT LATERAL")
_AFTER_SOURCE = RETURNS | OPTIONS | {"ON"}


def insert(cursor: Cursor, script: Script, prefix: Cursor | None = None) -> Returned | None:
    """What follows INSERT or REPLACE. The prefix is a WITH clause that came before it."""
    verb = "REPLACE" if cursor.peek(-1) == "REPLACE" else "INSERT"
    cursor.take(*HINTS)
    keeps_keys = cursor.take("OR REPLACE", "OR IGNORE", "OR UPDATE", "IGNORE") or verb == "REPLACE"
    top, overwrites = read_top(cursor), cursor.take("OVERWRITE")
    if cursor.peek(1) in ("INTO", "WHEN") and (order := cursor.take("ALL", "FIRST")):
        _insert_into_several(cursor, script, order == "FIRST", overwrites)
        return None
    if cursor.take("DIRECTORY", "LOCAL DIRECTORY"):
        path = cursor.string() if cursor.at_string() else "a directory"
        cursor.until(_QUERY_STARTS[:4])
        write_to_file(path, _source(cursor, prefix), cursor, script)
        return None
    cursor.take("INTO")
    cursor.take("TABLE")
    name, listed_columns = _read_target(cursor)
    alias = cursor.identifier() if cursor.take("AS") or _is_alias(cursor) else name.relation
    if cursor.peek(1) == "(" and cursor.take("WITH"):
        cursor.skip()
    partition = cursor.group().items() if cursor.take("PARTITION") else []
    cursor.take("IF NOT EXISTS")
    by_name = cursor.take("BY NAME", "BY POSITION") == "BY NAME"
    is_list = cursor.peek() == "(" and (
        cursor.peek(1) not in _QUERY_STARTS or cursor.peek(2) in (",", ")")
    )
    columns = _read_columns(cursor.group(), name, script) if is_list else listed_columns
    if script.traits.table_engines and cursor.peek() == "SETTINGS":
        cursor.until((*_QUERY_STARTS, "FORMAT"))
    if cursor.take("REPLACE USING", "REPLACE ON"):
        clause(cursor, _QUERY_STARTS[:5])
        add_change(name, rows_where(name, None), (), "INSERT", cursor, script)
    cursor.take("OVERRIDING SYSTEM VALUE", "OVERRIDING USER VALUE")
    replaced = clause(cursor, _QUERY_STARTS[:5]) if cursor.take("REPLACE WHERE") else None
    outputs = clause(cursor, ("SELECT", "VALUES", "DEFAULT")) if cursor.take("OUTPUT") else None
    first = len(script.written)
    if cursor.take("DEFAULT VALUES"):
        write = without_query(verb, Effect.INSERT, cursor, script)
        write.place = write.place._replace(is_plain=False)
        write.refusal = "DEFAULT VALUES with ON CONFLICT" * (cursor.peek() == "ON")
        add_write(name, write, cursor, script)
        outputs = read_returning(cursor) if script.purpose else None
        return returned_in_run(first, alias, outputs, cursor, script) if outputs else None
    if cursor.peek() in ("EXEC", "EXECUTE", "FORMAT"):
        not_followed(cursor, script, f"INSERT INTO {name} {cursor.peek()} ...", writes=name)
        return None
    if cursor.take("SET"):
        assignments = read_assignments(cursor.until(("ON", "AS")))
        cursor.until(("ON",))
        columns = tuple(one.paths[0][-1] for one in assignments)
        query = spliced(cursor, "SELECT", *listed(",", [one.value for one in assignments])).query()
    else:
        query = _source(cursor, prefix)
    needs_copy = cursor or outputs or script.after_write
    source = query.copy() if needs_copy else query
    write = script.new_write(query, cursor.start, columns)
    write.verb, write.by_name = verb, by_name
    write.constants = {i.identifier(): i.expression() for i in partition if _take_key(i)}
    write.place = write.place._replace(is_plain=write.place.is_plain and not (top or replaced))
    if overwrites and not partition:
        empty(name, "INSERT OVERWRITE", cursor, script)
    elif replaced or overwrites:
        _overwrite_some(name, write, len(partition), replaced, cursor, script)
    if replaced or overwrites:  # the rows come after that
        write.place = write.place._replace(number=script.order.next_place().number)
    target = add_write(name, write, cursor, script)

    @cache
    def new_rows(_: str) -> ScriptTable:
        with script.order.together(write.place.moment):
            return _inserted_rows(source, write, target, cursor, script)

    if script.purpose and (keeps_keys or cursor.peek(1) == "CONFLICT"):
        read_upsert(write, rows_where(name, None, alias), keeps_keys, cursor, script)
        keeps_keys = False
    while keeps_keys or cursor.peek(1) in ("CONFLICT", "DUPLICATE"):  # SQLite allows several
        keeps_keys = False
        keys = read_conflict(cursor, target.table)
        keep_one_of_each(name, keys, verb, cursor, script)
        if cursor.take("DO UPDATE SET", "UPDATE"):
            update_existing(name, alias, keys, columns, source, new_rows, cursor, script)
    tell_triggers("INSERT", target, new_rows, script)
    if not (outputs := read_returning(cursor) or outputs):
        return None
    if script.purpose:
        return returned_in_run(first, alias, outputs, cursor, script)
    query = spliced(cursor, "SELECT", outputs.until(("INTO",))).query()
    rows = trees.table(new_rows("new").name.relation, alias)
    query.set("from_", exp.From(this=rows))
    return returned(as_changed(query, rows, {}), outputs, cursor, script)


def _read_target(cursor: Cursor) -> tuple[Name, tuple[str, ...]]:
    """Oracle's may be a query, which also lists the columns."""
    if cursor.peek() != "(":
        return cursor.name(), ()
    query = cursor.group().query()
    node, columns = stored_behind(query, [] if query.is_star else query.named_selects)
    if not node:
        raise cursor.unexpected("a table, or a query of one table's columns")
    return Name.of_node(node), columns


def _read_columns(listed: Cursor, name: Name, script: Script) -> tuple[str, ...]:
    if not listed.take("*"):
        return tuple(item.parts()[-1] for item in listed.items())
    left_out = listed.names() if listed.take("EXCEPT") else ()
    return tuple(c for c in known_columns(all_rows(name), script) if c not in left_out)


def _is_alias(cursor: Cursor) -> bool:
    """Oracle's needs no AS."""
    words = (*_QUERY_STARTS, "PARTITION", "SET", "OUTPUT", "DEFAULT", "VALUE", "FORMAT")
    return cursor.peek() not in words and cursor.peek(1) in ("(", "SELECT", "VALUES")


def _inserted_rows(
    source: exp.Query, write: Write, target: Reference, cursor: Cursor, script: Script
) -> ScriptTable:
    """A step with the table's columns, and only the rows of this write."""
    step = new_step("the new rows", cursor, script)
    if target.table:
        step.columns = [CopiedColumns(replace(target), frozenset({"DEFAULTS", "GENERATED"}))]
    else:
        step.declared = False
    own = script.new_write(source.copy(), cursor.start, write.columns)
    own.by_name, own.effect = write.by_name, Effect.REPLACE
    own.constants = {name: value.copy() for name, value in write.constants.items()}
    step.changes.append(own)
    return step


def _overwrite_some(
    name: Name, write: Write, count: int, condition: Cursor | None, cursor: Cursor, script: Script
) -> None:
    """REPLACE WHERE, or the partitions, of `count` keys, that an INSERT OVERWRITE fills."""

    def is_apart(other: Write) -> bool:
        pairs = ((value, other.constants.get(key)) for key, value in write.constants.items())
        return any(type(a) is type(b) is exp.Literal and a != b for a, b in pairs)

    table = script.refer(name, write.location).table
    earlier = table.all_writes if table else []
    if condition or (not all(map(is_apart, earlier)) if table else has_rows(name, None, script)):
        tests = [trees.equals(trees.column(key), v.copy()) for key, v in write.constants.items()]
        test = condition.expression() if condition else trees.all_of(tests)
        add_change(name, rows_where(name, test), (), "INSERT", cursor, script)
    if write.constants and len(write.constants) == count:
        same = (one for one in earlier if one.constants == write.constants)
        write.ends = tuple(one.place.number for one in same)


def _take_key(item: Cursor) -> bool:
    """Whether a PARTITION entry is `key = value`. Leaves the key and the value."""
    if item.peek(1) != "=":
        return False
    del item.tokens[1]
    return True


def _source(cursor: Cursor, prefix: Cursor | None) -> exp.Query:
    first = cursor.at
    if cursor.peek() == "VALUE":
        cursor.tokens[first : first + 1] = written("VALUES", cursor.tokens[first])
    while True:
        clause(cursor, _AFTER_SOURCE)
        if cursor.peek() != "ON" or cursor.peek(1) in ("CONFLICT", "DUPLICATE"):
            break
        cursor.skip()
    rows = cursor.part(first, cursor.at)
    has_alias = cursor.peek(1) == "DUPLICATE" and rows.peek() == "VALUES"
    query = (rows.until(("AS",)) if has_alias else rows).query()
    if not prefix:
        return query
    outer = spliced(cursor, prefix, "SELECT *").query()
    if query.args.get("with_") or not isinstance(query, exp.Select):
        outer.set("from_", exp.From(this=query.subquery("inserted", copy=False)))
        return outer
    query.set("with_", outer.args["with_"])
    return query


def _insert_into_several(cursor: Cursor, script: Script, is_first: bool, overwrites: str) -> None:
    """INSERT ALL and INSERT FIRST."""
    intos: list[tuple[list[Part], Cursor, Cursor | None, Cursor | None]] = []
    earlier: list[list[Part]] = []
    tests: list[list[Part]] = []
    while word := cursor.take("WHEN", "ELSE", "INTO"):
        if word == "INTO":
            target = cursor.until(("(", "VALUES", "INTO", "WHEN", "ELSE", "SELECT", "WITH"))
            is_list = cursor.peek() == "(" and cursor.peek(1) not in _QUERY_STARTS
            columns = spliced(cursor, "(", cursor.group(), ")") if is_list else None
            values = values_or_null(cursor.group()) if cursor.take("VALUES") else None
            intos.append(
                (["WHERE", *listed("AND", tests)] if tests else [], target, columns, values)
            )
            continue
        tests = [*earlier] if is_first or word == "ELSE" else []
        if word == "WHEN":
            test = clause(cursor, ("THEN",))
            cursor.expect("THEN")
            tests.append(["(", test, ")"])
            earlier.append(["(", test, ") IS NOT TRUE"])
    with script.order.together():
        step = new_step("the rows to insert", cursor, script)
        rows = assign(step, cursor.query(), cursor, script, "INSERT").name.relation
        for _, target, _, _ in intos if overwrites else ():
            empty(target.ahead().name(), "INSERT OVERWRITE", cursor, script)
        for where, target, columns, values in intos:
            insert(
                spliced(cursor, target, columns, "SELECT", values or "*", f"FROM {rows}", *where),
                script,
            )


def insert_from(cursor: Cursor, script: Script, prefix: Cursor) -> None:
    """Hive's `FROM source INSERT ... SELECT ... INSERT ...`. The prefix may start with a WITH."""
    ctes = prefix.until(("FROM",))
    with script.order.together():
        for part in cursor.items("INSERT"):
            head = spliced(
                part, part.until(("SELECT",)), clause(part, _AFTER_OUTPUTS), prefix, part
            )
            insert(head, script, ctes or None)
