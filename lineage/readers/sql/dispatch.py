"""Each kind of statement, and what reads it."""

from collections.abc import Callable, Collection
from contextlib import suppress

from sqlglot import TokenType

from lineage.model import LineageError, did_you_mean, fault
from lineage.readers.sql import other_objects
from lineage.readers.sql.alter_table import RELATIONS, alter_relation, comment_on
from lineage.readers.sql.create_function import alter_function, create_function, quoted_code
from lineage.readers.sql.create_table import create_relation, drop_relations
from lineage.readers.sql.create_type import alter_type, create_type
from lineage.readers.sql.cursor import Cursor, phrases
from lineage.readers.sql.insert import empty, insert, query_statement, truncate
from lineage.readers.sql.psql_commands import RUN_RESULT
from lineage.readers.sql.script import Script, Unfollowed
from lineage.readers.sql.statement_words import (
    MODIFIERS,
    MOVES_NO_DATA,
    OBJECTS_WITHOUT_DATA,
    read_modifiers,
)
from lineage.readers.sql.table_constraints import alter_index, create_index, drop_indexes
from lineage.readers.sql.time_settings import change_setting, read_setting
from lineage.readers.sql.unfollowed import (
    CATALOG,
    add_code,
    code_of,
    not_followed,
    note_routine,
    note_trigger,
    read_search_path,
)
from lineage.readers.sql.variables import read_assignment, read_declaration
from lineage.sql.parse.tokens import like, places, word_at

_CREATORS: dict[str, Callable[[Cursor, Script, Collection[str]], None]] = {
    "TABLE FUNCTION": create_function,
    "AGGREGATE FUNCTION": create_function,
    "AGGREGATE": create_function,
    "FUNCTION": create_function,
    "MACRO": create_function,
    "TABLE": create_relation,
    "VIEW": create_relation,
    "TYPE": create_type,
    "DOMAIN": create_type,
    "INDEX": create_index,
    **other_objects.CREATORS,
}
_MOVES_DATA = phrases("""
    CACHE CALL CASE COPY ELSE ELSEIF EXCEPTION EXEC EXECUTE EXPORT FOR GET IF IMPORT LOAD LOOP
    MERGE PUT REPEAT REPLACE RESTORE UNLOAD UPDATE WHILE
""")
_ANALYZE = ("ANALYZE", "ANALYSE")


def read_statement(cursor: Cursor, script: Script) -> None:
    """Raises LineageError."""
    script.variables.write_into(cursor.tokens)
    try:
        _dispatch(cursor, script)
    except LineageError:
        if not any(mark in cursor.text for mark in ("{{", "{%", "{#")):
            raise
        fix = "give its variables with --var; for a dbt project, give -m its folder"
        raise fault("this is a template, not SQL", cursor.start, fix) from None


def _dispatch(cursor: Cursor, script: Script) -> None:
    if cursor.peek(len(cursor.tokens) - 1) == RUN_RESULT:
        head = (like(cursor.tokens[0], TokenType.VAR, word) for word in ("EXECUTE", "IMMEDIATE"))
        cursor.tokens = [*head, *cursor.tokens[1:-1]]
        not_followed(cursor, script, "the SQL that \\gexec runs")
    elif verb := cursor.take(*_READERS):
        if verb not in ("BEGIN", "CREATE", "DECLARE"):
            _check_semicolons(cursor)
        _READERS[verb](cursor, script)
    elif cursor.take("EXEC", "EXECUTE"):
        if not other_objects.read_system_call(cursor, script):
            not_followed(cursor, script)
    elif cursor.peek() == "LOAD" and cursor.peek(1) != "DATA":
        return
    elif cursor.take("IMPORT DATABASE"):
        not_followed(cursor, script).codes[0].mentions.writes_any = True
    elif cursor.take(*_MOVES_DATA):
        not_followed(cursor, script)
    elif cursor.peek() == "EXPLAIN" and any(cursor.peek(at) in _ANALYZE for at in range(1, 8)):
        not_followed(cursor, script, "a statement that EXPLAIN ANALYZE runs").needs_writes = True
    elif not cursor.take(*MOVES_NO_DATA):
        raise _unknown_word(cursor, [*_READERS, *_MOVES_DATA, *MOVES_NO_DATA], "a statement")
    elif cursor.peek(-1) not in ("EXPLAIN", "GRANT", "REVOKE", "SHOW"):
        _check_semicolons(cursor)


def _check_semicolons(cursor: Cursor) -> None:
    """We pass over the rest of many statements, and must not pass over a definition in it."""
    for at in places(cursor.tokens, TokenType.CREATE):
        starts_line = at > 0 and cursor.tokens[at].line > cursor.tokens[at - 1].line
        if starts_line and word_at(cursor.tokens, at + 1) in {*_CREATORS, *MODIFIERS, "OR"}:
            cursor.at = at
            raise cursor.unexpected("a semicolon before it")


def _unknown_word(cursor: Cursor, known: list[str], wanted: str) -> LineageError:
    found = cursor.unexpected(wanted).diagnostics[0]
    return fault(found.message, found.location, did_you_mean(cursor.peek(), known, found.fix))


def _create(cursor: Cursor, script: Script) -> None:
    modifiers = read_modifiers(cursor)
    if subject := cursor.take(*_CREATORS):
        if subject in ("DOMAIN", "INDEX", "TYPE"):
            _check_semicolons(cursor)
        _CREATORS[subject](cursor, script, [*modifiers, *subject.split()])
    elif subject := cursor.take(*_OBJECTS_WITH_CODE):
        _OBJECTS_WITH_CODE[subject](cursor, script)
    elif script.traits.schema_holds_statements and cursor.take("SCHEMA"):
        _create_schema(cursor, script)
    elif cursor.peek() in ("DATABASE", "SCHEMA") and (
        script.traits.session_follows_create or script.traits.table_names_keep_case
    ):
        _create_namespace(cursor, script)
    elif not cursor.take(*OBJECTS_WITHOUT_DATA):
        known = [*_CREATORS, *MODIFIERS, *_OBJECTS_WITH_CODE, *OBJECTS_WITHOUT_DATA]
        raise _unknown_word(cursor, known, "TABLE, VIEW or another kind of object")
    else:
        _check_semicolons(cursor)


def _create_schema(cursor: Cursor, script: Script) -> None:
    """The statement may go on, without semicolons, to create what is in the schema."""
    cursor.take("IF NOT EXISTS")
    cursor.take("AUTHORIZATION")
    outside = script.search_path
    script.search_path = (cursor.identifier(), *outside)
    cursor.until(("CREATE",))
    while cursor:
        with script.diagnostics.collecting():
            read_statement(cursor.until(("CREATE", "GRANT"), at_least_one=True), script)
    script.search_path = outside


def _create_namespace(cursor: Cursor, script: Script) -> None:
    """Snowflake goes on to use it. BigQuery may be told to ignore the case of its names."""
    subject = cursor.take("DATABASE ROLE", "DATABASE", "SCHEMA")
    _check_semicolons(cursor)
    cursor.take("IF NOT EXISTS")
    if subject == "DATABASE ROLE" or cursor.take("IDENTIFIER ("):
        return
    *database, name = cursor.parts()
    if script.traits.session_follows_create and subject == "DATABASE":
        script.database, script.search_path = name, ()
    elif script.traits.session_follows_create:
        script.database, script.search_path = "".join(database) or script.database, (name,)
    cursor.until(("OPTIONS",))
    options = cursor.group().items() if cursor.take("OPTIONS") else []
    if any(option.take("IS_CASE_INSENSITIVE = TRUE") for option in options):
        script.caseless_schemas.add(name.lower())


def _alter(cursor: Cursor, script: Script) -> None:
    if cursor.take(*RELATIONS):
        alter_relation(cursor, script)
    elif cursor.take("DOMAIN", "TYPE"):
        alter_type(cursor, script)
    elif cursor.take("INDEX"):
        alter_index(cursor, script)
    elif cursor.take("FUNCTION", "ROUTINE"):
        alter_function(cursor, script)
    elif cursor.take("SESSION SET", "SESSION UNSET"):
        for item in cursor.items():
            change_setting(read_setting(item), script)


def _drop(cursor: Cursor, script: Script) -> None:
    if cursor.take(*RELATIONS):
        drop_relations(cursor, script)
    elif cursor.take("INDEX"):
        drop_indexes(cursor, script)


def _delete(cursor: Cursor, script: Script) -> None:
    cursor.take("FROM")
    only = cursor.take("ONLY")
    name = cursor.name()
    cursor.take("WHERE TRUE", "WHERE 1 = 1")
    if not cursor:
        empty(name, cursor, script, only=bool(only))
    else:
        not_followed(cursor, script)


def _set(cursor: Cursor, script: Script) -> None:
    scope, traits = cursor.take("SESSION", "LOCAL", "GLOBAL"), script.traits
    has_bare_assignments = traits.variables != "none" and not traits.set_variable_words
    if cursor.take("SEARCH_PATH", "SCHEMA"):
        cursor.take("TO", "=")
        path = read_search_path(cursor)
        is_one_string = traits.search_path_is_one_string
        script.search_path = tuple(",".join(path).split(",")) if is_one_string else path
    elif cursor.take(*traits.set_variable_words) or (
        has_bare_assignments and not cursor.peek().startswith("@")
    ):
        _assign(read_assignment(cursor), script)
    else:
        change_setting(read_setting(cursor), script, scope == "LOCAL")


def _assign(values: list[tuple[str, Cursor]], script: Script) -> None:
    for name, value in values:
        if not script.variables.assign(name, value):
            noted = not_followed(value, script, f"the very large value of {name}")
            noted.codes[0].mentions.writes_any = True  # any later query may use it


def _declare(cursor: Cursor, script: Script) -> None:
    """PostgreSQL declares a cursor, Snowflake starts a block, and the others make variables."""
    if script.traits.declare_starts_block:
        not_followed(cursor, script, "a block that starts with DECLARE")
    elif script.traits.variables != "none":
        _assign(read_declaration(cursor), script)


def _reset(cursor: Cursor, script: Script) -> None:
    if cursor.take("ALL"):
        script.search_path, script.time_settings = (), ()
    elif cursor.take("SEARCH_PATH"):
        script.search_path = ()
    else:
        change_setting(read_setting(cursor), script)


def _use(cursor: Cursor, script: Script) -> None:
    subject = cursor.take("CATALOG", "DATABASE", "SCHEMA", "ROLE", "SECONDARY", "WAREHOUSE")
    if subject in ("ROLE", "SECONDARY", "WAREHOUSE"):
        return
    parts = cursor.parts()
    is_database = script.traits.session_follows_create and subject != "SCHEMA"
    if len(parts) > 1 or subject == "CATALOG" or is_database:
        script.database = parts.pop(0)
    script.search_path = tuple(parts)


def _begin(cursor: Cursor, script: Script) -> None:
    """A transaction, or a block whose first statement follows without a semicolon."""
    while cursor.take("BEGIN"):
        pass
    if cursor.peek() in _READERS or cursor.peek() in _MOVES_DATA:
        not_followed(cursor, script)


def _create_stream(cursor: Cursor, script: Script) -> None:
    """Queries read it as a table."""
    cursor.take("IF NOT EXISTS")
    not_followed(cursor, script, writes=cursor.name())


def _create_subscription(cursor: Cursor, script: Script) -> None:
    """Which tables it fills is set on another server."""
    not_followed(cursor, script, "CREATE SUBSCRIPTION").codes[0].mentions.writes_any = True


def _do(cursor: Cursor, script: Script) -> None:
    """Scripts create their types in one, since CREATE TYPE has no IF NOT EXISTS."""
    noted = not_followed(cursor, script)
    found = noted.codes[0].mentions
    reads = [name for name in found.reads if not CATALOG.match(str(name))]
    noted.needs_writes = not (reads or found.adds_constraints)
    with suppress(LineageError):  # the body may be in any language
        for step in quoted_code(cursor.part(1, 2)).items(";") if cursor.at_string() else ():
            step.until(("CREATE",))
            if subject := step.take("CREATE TYPE", "CREATE DOMAIN"):
                name = script.placed(step.ahead().name())
                if str(name) not in script.definitions.types:
                    create_type(step, script, subject.split())


def _prepare(cursor: Cursor, script: Script) -> None:
    if not cursor.take("TRANSACTION"):
        note_routine(cursor, script)


_OBJECTS_WITH_CODE: dict[str, Callable[[Cursor, Script], object]] = {
    "ALERT": not_followed,
    "PIPE": not_followed,
    "PROC": note_routine,
    "PROCEDURE": note_routine,
    "RULE": note_trigger,
    "STREAM": _create_stream,
    "SUBSCRIPTION": _create_subscription,
    "TASK": note_routine,
    "TRIGGER": note_trigger,
}
_READERS: dict[str, Callable[[Cursor, Script], None]] = {
    "CREATE": _create,
    "ALTER": _alter,
    "COMMENT": comment_on,
    "INSERT": insert,
    "DO": _do,
    "DROP": _drop,
    "DELETE": _delete,
    "TRUNCATE": truncate,
    "SET": _set,
    "DECLARE": _declare,
    "RESET": _reset,
    "PREPARE": _prepare,
    "USE": _use,
    "BEGIN": _begin,
    **other_objects.READERS,
    **dict.fromkeys(["SELECT", "WITH", "FROM", "VALUES", "TABLE", "PIVOT", "("], query_statement),
}


_BLOCKS = ("CASE", "FOR", "IF", "LOOP", "REPEAT", "WHILE")


class Blocks:
    """The control flow and the transactions of one file."""

    def __init__(self, script: Script) -> None:
        self._script = script
        self._statements: list[Cursor] = []
        self._open: list[tuple[str, Unfollowed, int]] = []
        self._last_closed: tuple[str, Unfollowed, int] | None = None
        self._transaction: int | None = None

    def add(self, statement: Cursor) -> None:
        """Call it once the statement has been read."""
        cursor, script = statement.restarted(), self._script
        self._statements.append(statement)
        while cursor.take("BEGIN TRANSACTION", "BEGIN", "START"):
            self._transaction = len(self._statements) - 1
        word, after = cursor.peek(), cursor.peek(1)
        in_handler = self._open and self._open[-1][0] == "EXCEPTION"
        if word in ("EXCEPTION",) and script.unfollowed:
            self._open.append((word, script.unfollowed[-1], len(self._statements)))
        elif word == "END" and (after in _BLOCKS or in_handler):
            self._close()
        elif word in ("ROLLBACK", "ABORT") and self._transaction is not None and not self._open:
            fix = "take out the statements that it undoes"
            undone = not_followed(statement, script, word, fix=fix)
            undone.needs_writes = True
            self._include(undone, self._transaction)
        if word in ("ABORT", "COMMIT", "END", "ROLLBACK") and after != "TO":
            self._transaction = None

    def _close(self) -> None:
        """One statement may open several blocks, as in `IF a THEN IF b THEN`."""
        self._last_closed = self._open.pop() if self._open else self._last_closed
        if self._last_closed:
            self._include(*self._last_closed[1:])

    def _include(self, unfollowed: Unfollowed, first: int) -> None:
        for statement in self._statements[first:]:
            add_code(unfollowed, code_of(statement, self._script), self._script)
