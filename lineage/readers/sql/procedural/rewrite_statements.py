"""Statements that only procedural code has, written as plain ones."""

from lineage.readers.sql.cursor import Cursor
from lineage.readers.sql.names_in_code import mentions_in
from lineage.readers.sql.procedural.code_state import NotFollowedError, Session
from lineage.readers.sql.splice_clauses import Part, clause, listed, spliced
from lineage.readers.sql.variables import Variable
from lineage.sql.parse.tokens import closing


def split_update(code: Cursor, session: Session) -> list[Cursor]:
    """What `SET @v = ...` or `SET ROW = record` amounts to. Empty for any other UPDATE."""
    size = len(code.tokens)
    inner = [at for at in range(size) if code.peek(at)[:1] == "@" and code.peek(at + 1) == ":="]
    if not (session.language.select_assigns or inner or "ROW" in code.words()):
        return []
    rest = code.part(1, size)
    target = rest.until(("SET",))
    if inner:  # MySQL's `SET a = (@v := b)`
        ends = (")", ",", "WHERE", "ORDER", "LIMIT")
        assigned = listed(",", [[code.part(at, size).until(ends)] for at in inner])
        rest.until(ends[2:])
        bounds = zip([0, *(at + 2 for at in inner)], [*inner, size], strict=True)
        select = spliced(code, "SELECT", *assigned, "FROM", target, rest)
        update = spliced(code, *(code.part(start, end) for start, end in bounds))
        return [session.prepared(select, is_kept=True), update]
    if rest.take("SET ROW ="):
        record = clause(rest, ("WHERE", "RETURNING"))
        table = session.script.refer(target.ahead().name(), code.start).table
        names = [f'"{c.name}"' for c in table.own_columns] if table else []
        if not names:
            raise NotFollowedError("SET ROW", "declare the table's columns", mentions_in(code))
        values = listed(",", [[name, "=", record, ".", name] for name in names])
        return [spliced(code, "UPDATE", target, "SET", *values, rest)]
    rest.take("SET")
    items = clause(rest, ("FROM", "OUTPUT", "WHERE")).items()
    if not any(item.peek().startswith("@") for item in items):
        return []
    variables: list[list[Part]] = []
    columns: list[list[Part]] = []
    for item in items:
        if not item.peek().startswith("@"):
            columns.append([item])
            continue
        name, *column, value = item.items("=") if item.peek(3) == "=" else [item, item]
        variables.append([name, "=", value] if column else [item])
        columns += [[*column, "=", value]] if column else []
    source: list[Part] = ["FROM", target] if rest.peek() != "FROM" else []
    select = spliced(code, "SELECT", *listed(",", variables), *source, rest)
    update = spliced(code, "UPDATE", target, "SET", *listed(",", columns), rest)
    return [session.prepared(select, is_kept=True), *[update] * bool(columns)]


def without_result_scan(code: Cursor, session: Session) -> Cursor:
    """Snowflake's `TABLE(RESULT_SCAN(LAST_QUERY_ID()))` has the rows of the statement before."""
    if session.language.bare_names != "outside queries" or "RESULT_SCAN" not in code.words():
        return code
    at = [code.peek(at) for at in range(len(code.tokens))].index("RESULT_SCAN")
    before = session.previous
    is_last = code.part(at, len(code.tokens)).take("RESULT_SCAN ( LAST_QUERY_ID ( )")
    rows: list[Part]
    if is_last and isinstance(before, Variable):
        rows = [f"(SELECT * FROM {session.variables.steps(before)[-1]})"]
    elif is_last and isinstance(before, Cursor) and before.restarted().take("SELECT", "WITH"):
        rows = ["(", session.prepared(before.restarted(), is_kept=True), ")"]
    elif isinstance(before, Cursor) and before.restarted().take("DESC", "DESCRIBE", "LIST", "SHOW"):
        return code
    else:
        found = mentions_in(code)
        found.reads_any = True
        raise NotFollowedError("RESULT_SCAN", "put the query itself in its place", found)
    after = code.part(closing(code.tokens, at) + 1, len(code.tokens))
    return spliced(code, code.part(0, at - 2), *rows, after)
