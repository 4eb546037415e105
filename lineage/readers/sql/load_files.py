"""Statements that load a table from files, or write a query to one."""

from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from sqlglot import exp

from lineage.model import LineageError
from lineage.model.masking import masked_address
from lineage.model.versions import Effect
from lineage.readers.sql.add_writes import add_write, empty
from lineage.readers.sql.change_rows import change_rows
from lineage.readers.sql.copy_options import read_copy
from lineage.readers.sql.create_table import new_table
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import Write
from lineage.readers.sql.splice_clauses import Part, spliced
from lineage.readers.sql.step_tables import with_named_outputs
from lineage.readers.sql.table_lifetime import register, without_query
from lineage.readers.sql.table_queries import all_rows
from lineage.readers.sql.unfollowed import not_followed
from lineage.sql.parse.parser import parse_query
from lineage.sql.parse.tokens import STRINGS


def copy(cursor: Cursor, script: Script) -> None:
    is_into = cursor.take("INTO")
    cursor.take("BINARY")
    if cursor.peek() in ("FROM", "FILES"):
        not_followed(cursor, script)
    elif is_into and (path := _path(cursor)):
        cursor.until(("FROM",))
        cursor.expect("FROM")
        query = cursor.group().query() if cursor.peek() == "(" else all_rows(cursor.name())
        write_to_file(path, query, cursor, script)
    elif cursor.peek() == "(":
        query = cursor.group().query()
        cursor.expect("TO")
        write_to_file(_path(cursor), query, cursor, script)
    else:
        _copy_table(cursor, script)


def _copy_table(cursor: Cursor, script: Script) -> None:
    name = cursor.name()
    columns = cursor.names() if cursor.peek() == "(" else ()
    cursor.until(("FROM", "TO"))
    if cursor.expect("FROM", "TO") == "TO":
        query = all_rows(name, (exp.column(column, quoted=True) for column in columns))
        write_to_file(_path(cursor), query, cursor, script)
    elif cursor.peek() == "(":
        with script.order.together():
            write = script.new_write(cursor.group().query(), cursor.start, columns)
            write.verb, write.by_name = "COPY INTO", not columns and "FILEFORMAT" in cursor.words()
            add_write(name, write, cursor, script)
    else:
        rest = cursor.ahead()
        load = _load(name, columns, _path(cursor), "COPY", cursor, script)
        try:
            load.copy = read_copy(rest, columns) if script.traits.tool_connection else None
        except LineageError as error:
            load.refusal = error.diagnostics[0].message


def _path(cursor: Cursor) -> str:
    """The file or the stage that comes next, if one does."""
    if cursor.at_string():
        return cursor.string()
    return cursor.ahead().text.split()[0] if cursor.peek().startswith("@") else ""


def _first_string(cursor: Cursor) -> str:
    return next((one.text for one in cursor.tokens[cursor.at :] if one.token_type in STRINGS), "")


def bulk_insert(cursor: Cursor, script: Script) -> None:
    _load(cursor.name(), (), _first_string(cursor), "BULK INSERT", cursor, script)


def load_data(cursor: Cursor, script: Script) -> None:
    """MySQL and Hive name the file first, and BigQuery the table."""
    path = _first_string(cursor) if "FILES" not in cursor.words() else ""
    cursor.until(("INTO", "OVERWRITE"))
    overwrites = cursor.take("OVERWRITE")
    cursor.take("INTO")
    cursor.take("TABLE", "TEMP TABLE")
    first, name = cursor.at, cursor.name()
    target = cursor.part(first, cursor.at)
    if overwrites and cursor.peek() not in ("PARTITION", "PARTITIONS"):
        empty(name, "LOAD DATA", cursor, script)
    while cursor.until(("SET", "FILES")) and cursor.peek(-1) == "CHARACTER":
        cursor.skip()
    if cursor.take("FILES"):
        options = cursor.group().items()
        path = next((_first_string(one) for one in options if one.take("URIS")), "")
    _load(name, (), path, "LOAD DATA", cursor, script)
    if cursor.peek() == "SET":
        parts: list[Part] = [target, cursor, "WHERE NULL"]
        change_rows(spliced(cursor, *parts), script, None, Effect.UPDATE)


def _load(
    name: Name, columns: tuple[str, ...], path: str, verb: str, cursor: Cursor, script: Script
) -> Write:
    """The rows are raw, unless some script writes that file."""
    load, path = without_query(verb, Effect.LOAD, cursor, script), masked_address(path)
    add_write(name, load, cursor, script)

    def connect() -> None:
        for file in (table for table in script.tables if table.is_file and path):
            if _covers(path, file.name.relation) or _covers(file.name.relation, path):
                load.query = all_rows(file.name)
                load.references = script.new_write(load.query, load.location).references
                load.effect, load.columns, load.copy = Effect.INSERT, columns, None

    script.last_steps.append(connect)
    return load


def _covers(path: str, other: str) -> bool:
    """A path without a suffix is a folder, or in a bucket the start of the files' names."""
    if "*" in path:
        return fnmatchcase(other, path) or other.partition("*")[0] == path.partition("*")[0]
    return other == path or (not PurePosixPath(path).suffix and other.startswith(path))


def unload(cursor: Cursor, script: Script) -> None:
    """Redshift has the query in a string, and Athena does not."""
    given = cursor.group()
    if given.at_string():
        query = parse_query(given.string(), cursor.start, script.dialect)
    else:
        query = given.query()
    cursor.expect("TO")
    write_to_file(_path(cursor), query, cursor, script)


def export_data(cursor: Cursor, script: Script) -> None:
    cursor.until(("OPTIONS",))
    cursor.expect("OPTIONS")
    paths = [_first_string(one) for one in cursor.group().items() if one.take("URI")]
    cursor.expect("AS")
    write_to_file("".join(paths) or "an export", cursor.query(), cursor, script)


def write_to_file(path: str, query: exp.Query, cursor: Cursor, script: Script) -> None:
    """The file is a table, named by its path. Rows that go to the client are stored nowhere."""
    if path:
        with script.order.together():
            table = new_table(Name("", "public", masked_address(path)), cursor, script)
            table.definition = script.new_write(with_named_outputs(query), cursor.start)
            table.is_file = True
            register(table, cursor, script, replaces=True)
