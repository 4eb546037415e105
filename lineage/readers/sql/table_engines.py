"""The clauses of ClickHouse's CREATE that take a table's columns or rows from another."""

from itertools import pairwise

from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import CopiedColumns, ScriptTable
from lineage.readers.sql.table_queries import all_rows, define_as_synonym, read_definition
from lineage.sql import trees
from lineage.sql.parse.parser import parse_query
from lineage.sql.parse.table_shorthands import named_table
from lineage.sql.parse.tokens import written

_COPIED = frozenset({"COMMENTS", "DEFAULTS", "GENERATED"})


def read_engine_clause(cursor: Cursor, table: ScriptTable, script: Script) -> bool:
    """Read one, if it comes next."""
    if cursor.take("ENGINE = DISTRIBUTED", "ENGINE DISTRIBUTED"):
        arguments = [item.expression() for item in cursor.group().items()[1:3]]
        other = named_table(arguments, script.dialect)
        if other and script.placed(Name.of_node(other)) != table.name:
            define_as_synonym(table, Name.of_node(other), script)
    elif cursor.peek(1) == "(" and cursor.take("SOURCE"):
        _read_dictionary_source(cursor.group(), table, script)
    elif cursor.peek(1) in ("SELECT", "WITH", "(") or not cursor.take("AS"):
        return False
    elif cursor.peek(1) == "(":  # a table function
        cursor.tokens[cursor.at : cursor.at] = written("SELECT * FROM", cursor.tokens[0])
        read_definition(cursor, table, script, ())
    else:
        table.columns.append(CopiedColumns(script.refer(cursor.name(), cursor.start), _COPIED))
    return True


def _read_dictionary_source(source: Cursor, table: ScriptTable, script: Script) -> None:
    words = source.group().tokens if source.take("CLICKHOUSE") else []
    given = {key.text.upper(): value.text for key, value in pairwise(words)}
    names = tuple(table.stored_names)
    if "QUERY" in given:
        query = parse_query(given["QUERY"], source.start, script.dialect)
        table.definition = script.new_write(query, table.location, names)
    elif "TABLE" in given:
        query = all_rows(Name.of([*given.get("DB", "").split(), *given["TABLE"].split(".")]))
        query.set("expressions", list(map(trees.column, names)))
        table.definition = script.new_write(query, table.location)
    table.is_kept_current = True
