"""The statements that move data in a way that we do not follow.

Each is noted as it is read. Once all tables and routines are known, `finish_gaps` makes it a gap.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from lineage.graph_search import reachable
from lineage.model import Diagnostic, Function, Gap, Location
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.names_in_code import Mentions, every_name, mentions_in, mentions_in_text
from lineage.readers.sql.script import Code, Script, Unfollowed
from lineage.readers.sql.sql_in_strings import passes_sql_text
from lineage.sql.dialects import traits_of
from lineage.sql.parse.tokens import word_of

_AFTER_SUBJECT = {"(", "AS", "SET", "USING", "WHERE", "WHEN", "BEFORE", "AFTER", "INSTEAD", "BEGIN"}
_AFTER_SUBJECT |= {"THEN", "DO", "IN"}
_LONGEST = 12
AS_ONE_QUERY = "write it as INSERT ... SELECT, CREATE TABLE AS or a view"


def add_code(unfollowed: Unfollowed, code: Code, script: Script) -> None:
    """Look the code's names up, at this point of the script."""
    called = routines_called([code], script)
    unfollowed.codes.append(code)
    unfollowed.earlier_routines += called
    found = [one.mentions for one in (code, *called)] if not code.routine else []
    for name in {n for m in found for n in (*m.reads, *m.writes, *m.defines, *m.possible)}:
        unfollowed.tables.setdefault(name, []).append(script.refer(name, unfollowed.gap.location))


def code_of(cursor: Cursor, script: Script) -> Code:
    mentions = mentions_in(cursor)
    mentions.reads += script.variables.tables_behind(cursor)
    return Code(mentions, script.search_path, _checksum(cursor))


def not_followed(
    cursor: Cursor,
    script: Script,
    what: str = "",
    writes: Name | None = None,
    fix: str = AS_ONE_QUERY,
    *,
    changes_rows: bool = True,
    writes_any: bool = False,
) -> Unfollowed:
    """Note a statement. `writes` is its table, where the cursor holds only a part of it."""
    code = code_of(cursor, script)
    if writes:
        code.mentions.writes.append(writes)
        code.mentions.reads.append(writes)
    code.mentions.writes_any |= writes_any
    gap = unfollowed_gap(what or statement_head(cursor), cursor.start, fix, changes_rows)
    return note(gap, code, script)


def unfollowed_gap(
    what: str, at: Location, fix: str = AS_ONE_QUERY, changes_rows: bool = True
) -> Gap:
    reason = f"{what} is not followed, so the data that it moves has no lineage"
    return Gap(at, reason, fix, changes_rows=changes_rows)


def note(gap: Gap, code: Code, script: Script) -> Unfollowed:
    unfollowed = Unfollowed(gap)
    add_code(unfollowed, code, script)
    script.unfollowed.append(unfollowed)
    return unfollowed


def note_routine(cursor: Cursor, script: Script, *, is_task: bool = False) -> None:
    """The cursor is at the name of a procedure or a task. A procedure only acts when called."""
    code = code_of(cursor, script)
    name = script.placed(cursor.name())._replace(database="")
    code.routine = str(name)
    script.routines.setdefault(name.relation.lower(), {})[code] = code
    cursor.until(("SEARCH_PATH", "BEGIN"))
    if cursor.take("SEARCH_PATH TO", "SEARCH_PATH ="):
        code.search_path = read_search_path(cursor)
    note(unfollowed_gap(statement_head(cursor), cursor.start, changes_rows=is_task), code, script)


def note_trigger(cursor: Cursor, script: Script) -> None:
    """What follows CREATE TRIGGER or RULE. Of all events, a run only inserts and selects."""
    code, is_rule = code_of(cursor, script), cursor.peek(-1) == "RULE"
    words = cursor.until(("TO",) if is_rule else ("ON",)).words()
    cursor.expect("TO", "ON")
    table = cursor.name()
    cursor.until(("DO",) if is_rule else ("EXECUTE",))
    if words & {"BEFORE", "INSTEAD"} or cursor.take("DO INSTEAD"):
        code.mentions.defines.append(table)
    code.mentions.reads.append(table)
    fires = bool(words & {"INSERT", "SELECT"}) and "INSTEAD" not in words
    gap = unfollowed_gap(statement_head(cursor), cursor.start, changes_rows=fires)
    noted = note(gap, code, script)
    noted.fired_by, noted.events = table, frozenset(words)
    noted.place = script.order.here._replace(number=script.order.now)


def note_include(cursor: Cursor, script: Script) -> None:
    what = "the file that psql includes here, which the model lacks,"
    gap = unfollowed_gap(what, cursor.start, "add that file to the model with -m")
    note(gap, Code(_anything(), (), _checksum(cursor)), script)


def note_sql_in_text(cursor: Cursor, script: Script) -> None:
    """A table's query may hand SQL to a function, as in `crosstab('SELECT ...')`."""
    if passes_sql_text(cursor):
        code = code_of(cursor, script)
        call = code.mentions.given_sql
        if call and (code.mentions.writes or code.mentions.defines):
            what, fix = f"the SQL that {call} is given", "write it as a subquery"
            note(unfollowed_gap(what, cursor.start, fix), code, script)


def _anything() -> Mentions:
    return Mentions(reads_any=True, writes_any=True)


def note_error(error: Diagnostic, cursor: Cursor | None, script: Script) -> None:
    """Without a cursor, not even the statements can be told apart."""
    if cursor is None:
        note(Gap.of_error(error, Location("")), Code(_anything(), (), error.message), script)
        return
    code = code_of(cursor, script)
    found, head = code.mentions, [cursor.part(0, 4).peek(at) for at in range(4)]
    found.runs.clear()
    is_function = head[0] == "CREATE" and "FUNCTION" in head and found.calls
    function = script.placed(found.calls[0]).without_database if is_function else ""
    if not (found.writes or found.defines or function):
        found.possible += every_name(cursor)
    gap = Gap.of_error(error, cursor.start, function=function)
    note(replace(gap, is_error=error.severity == "error"), code, script)


def read_search_path(cursor: Cursor) -> tuple[str, ...]:
    schemas = [cursor.identifier()]
    while cursor.take(","):
        schemas.append(cursor.identifier())
    return tuple(s for s in schemas if s not in ("", "$user", "default", "pg_temp"))


def routines_called(codes: Iterable[Code], script: Script) -> list[Code]:
    """The routines that the codes call, directly or not."""
    first = routines_named((name for code in codes for name in code.mentions.calls), script)
    return list(reachable(first, lambda code: routines_named(code.mentions.calls, script)))


def routines_named(names: Iterable[Name], script: Script) -> Iterator[Code]:
    """A name without a schema may mean that of any schema, since the caller's path decides."""
    for name in dict.fromkeys(names):
        for routine in script.routines.get(name.relation.lower(), {}).values():
            code = routine if isinstance(routine, Code) else function_code(routine)
            if not name.schema or code.routine.lower() == name.without_database.lower():
                yield code


@lru_cache(maxsize=4096)
def function_code(function: Function) -> Code:
    found = mentions_in_text(function.definition, function.dialect)
    for names in (found.writes, found.defines):
        names[:] = [name for name in names if name not in found.temporary]
    traits = traits_of(function.dialect)
    if function.volatility != "volatile" and traits.only_volatile_functions_write:
        found.writes_any = False
        found.runs.clear()
    checksum = hashlib.sha256(" ".join(function.definition.split()).encode()).hexdigest()
    return Code(found, function.search_path, checksum, function.name)


def _checksum(cursor: Cursor) -> str:
    words = [word_of(token) or token.text for token in cursor.tokens]
    return hashlib.sha256(repr(words).encode()).hexdigest()


def statement_head(cursor: Cursor) -> str:
    """The statement's verb and subject, and none of its values."""
    head = cursor.part(0, _LONGEST)
    head.at = 1
    while head and not head.at_string() and head.peek() not in _AFTER_SUBJECT:
        if head.peek(1) == "=" or head.peek()[:1].isdigit():  # an option, or a value
            break
        head.at += 1
    return " ".join(head.part(0, head.at).text.split())
