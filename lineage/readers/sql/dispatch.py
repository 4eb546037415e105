"""Each kind of statement, and what reads it."""

from collections.abc import Callable, Collection
from importlib import import_module

from sqlglot import TokenType

from lineage.model import LineageError, TableKind, did_you_mean, fault
from lineage.readers.sql import other_objects
from lineage.readers.sql.alter_table import RELATIONS, alter_relation, comment_on
from lineage.readers.sql.create_table import create_relation, drop_relations, new_table
from lineage.readers.sql.create_type import alter_type, create_type
from lineage.readers.sql.cursor import Cursor, phrases
from lineage.readers.sql.move_rows import rename_table
from lineage.readers.sql.psql_commands import RUN_RESULT
from lineage.readers.sql.script import Script
from lineage.readers.sql.statement_words import (
    MODIFIERS,
    MOVES_NO_DATA,
    OBJECTS_WITHOUT_DATA,
    read_modifiers,
)
from lineage.readers.sql.table_constraints import alter_index, create_index, drop_indexes
from lineage.readers.sql.table_lifetime import register
from lineage.readers.sql.table_queries import all_rows
from lineage.readers.sql.time_settings import change_setting, read_setting
from lineage.readers.sql.unfollowed import (
    not_followed,
    note_sql_in_text,
    note_trigger,
    read_search_path,
)
from lineage.readers.sql.write_statements import WRITE_READERS
from lineage.sql.parse.tokens import like, places, word_at


def _create_function(cursor: Cursor, script: Script, modifiers: Collection[str]) -> None:
    import_module("lineage.readers.sql.create_function").create_function(cursor, script, modifiers)


_CREATORS: dict[str, Callable[[Cursor, Script, Collection[str]], object]] = {
    **dict.fromkeys(("AGGREGATE", "MACRO"), _create_function),
    "TABLE": create_relation,
    "VIEW": create_relation,
    "TYPE": create_type,
    "DOMAIN": create_type,
    "INDEX": create_index,
    **other_objects.CREATORS,
}
_AFTER_CREATE = (*_CREATORS, *MODIFIERS, "FUNCTION")
_MOVES_DATA = phrases("CACHE EXPORT GET IMPORT LOAD PUT RESTORE")
_ANALYZE = ("ANALYZE", "ANALYSE")


def read_statement(cursor: Cursor, script: Script) -> None:
    """Raises LineageError."""
    noted = len(script.unfollowed)
    try:
        _dispatch(cursor, script)
        if noted == len(script.unfollowed):
            note_sql_in_text(cursor, script)
    except LineageError:
        if not any(mark in cursor.text for mark in ("{{", "{%", "{#")):
            raise
        fix = "give its variables with --var; for a dbt project, give -m its folder"
        raise fault("this is a template, not SQL", cursor.start, fix) from None


def is_statement(cursor: Cursor) -> bool:
    """Whether it starts with the words of one."""
    return cursor.peek(1) != "." and bool(
        cursor.restarted().take(*_READERS, *_MOVES_DATA, *MOVES_NO_DATA)
    )


def _dispatch(cursor: Cursor, script: Script) -> None:
    if cursor.peek(len(cursor.tokens) - 1) == RUN_RESULT:
        head = (like(cursor.tokens[0], TokenType.VAR, word) for word in ("EXECUTE", "IMMEDIATE"))
        cursor.tokens = [*head, *cursor.tokens[1:-1]]
        not_followed(cursor, script, "the SQL that \\gexec runs")
    elif verb := cursor.take(*_READERS):
        if verb != "CREATE":
            _check_semicolons(cursor)
        _READERS[verb](cursor, script)
    elif cursor.peek() == "LOAD" and cursor.peek(1) != "DATA":
        return
    elif cursor.take("IMPORT DATABASE"):
        not_followed(cursor, script, writes_any=True)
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
        if starts_line and word_at(cursor.tokens, at + 1) in (*_AFTER_CREATE, "OR"):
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
        with_code = ("PROCEDURE", "TASK", "TRIGGER", *_OBJECTS_WITH_CODE)
        known = [*_AFTER_CREATE, *with_code, *OBJECTS_WITHOUT_DATA]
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
        import_module("lineage.readers.sql.create_function").alter_function(cursor, script)
    elif cursor.peek(2) == "TRANSFER" and cursor.take("SCHEMA"):
        schema = cursor.identifier()
        cursor.take("TRANSFER OBJECT ::", "TRANSFER")
        if cursor.peek(1) != "::":  # a type or the like
            name = cursor.name()
            rename_table(name, name._replace(schema=schema), cursor, script)
    elif cursor.take("SESSION SET CURRENT_SCHEMA ="):
        script.search_path = (cursor.identifier(),)
    elif cursor.take("SESSION SET", "SESSION UNSET"):
        for item in cursor.items():
            change_setting(read_setting(item), script)


def _drop(cursor: Cursor, script: Script) -> None:
    if cursor.take(*RELATIONS):
        drop_relations(cursor, script)
    elif cursor.take("INDEX"):
        drop_indexes(cursor, script)


def _set(cursor: Cursor, script: Script) -> None:
    scope, traits = cursor.take("SESSION", "LOCAL", "GLOBAL"), script.traits
    if cursor.take("SEARCH_PATH", "SCHEMA"):
        cursor.take("TO", "=")
        path = read_search_path(cursor)
        is_one_string = traits.search_path_is_one_string
        script.search_path = tuple(",".join(path).split(",")) if is_one_string else path
    else:
        change_setting(read_setting(cursor), script, scope == "LOCAL")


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
    is_database = script.traits.use_names_database and subject != "SCHEMA"
    if len(parts) > 1 or subject == "CATALOG" or is_database:
        script.database = parts.pop(0)
    script.search_path = tuple(parts)


def _create_stream(cursor: Cursor, script: Script) -> None:
    """Queries read it as a view of its table."""
    cursor.take("IF NOT EXISTS")
    stream = new_table(cursor.name(), cursor, script)
    cursor.until(("ON", "CLONE"))
    if cursor.take("CLONE") or (cursor.take("ON") and cursor.take(*RELATIONS, "EVENT TABLE")):
        stream.kind = TableKind.VIEW
        stream.definition = script.new_write(all_rows(cursor.name()), cursor.start)
        register(stream, cursor, script, replaces=True)


def _create_subscription(cursor: Cursor, script: Script) -> None:
    """Which tables it fills is set on another server."""
    not_followed(cursor, script, "CREATE SUBSCRIPTION", writes_any=True)


_OBJECTS_WITH_CODE: dict[str, Callable[[Cursor, Script], object]] = {
    "ALERT": not_followed,
    "PIPE": not_followed,
    "RULE": note_trigger,
    "STREAM": _create_stream,
    "SUBSCRIPTION": _create_subscription,
}
_READERS: dict[str, Callable[[Cursor, Script], object]] = {
    "CREATE": _create,
    "ALTER": _alter,
    "COMMENT": comment_on,
    "DROP": _drop,
    "SET": _set,
    "RESET": _reset,
    **dict.fromkeys(("DECLARE", "PREPARE"), lambda cursor, script: None),
    "USE": _use,
    **other_objects.READERS,
    **WRITE_READERS,
}
