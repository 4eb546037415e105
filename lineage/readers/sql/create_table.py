"""Statements that make or drop a table or a view."""

from collections.abc import Collection
from dataclasses import replace

from sqlglot import Parser, TokenType, exp

from lineage.model import Column, DataType, TableKind, array_of, table_name
from lineage.model.loading import FileColumn
from lineage.model.table import Constraint, ConstraintKind
from lineage.readers.sql.child_tables import note_lost_rows, read_key, read_partition
from lineage.readers.sql.cursor import Cursor, Name, phrases
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import CopiedColumns, Counter, ScriptForeignKey, ScriptTable
from lineage.readers.sql.table_constraints import (
    chosen_name,
    read_check,
    read_exclusion,
    read_key_columns,
    read_not_null,
    read_unique,
)
from lineage.readers.sql.table_engines import read_engine_clause
from lineage.readers.sql.table_lifetime import drop, register
from lineage.readers.sql.table_queries import all_rows, read_definition
from lineage.sql.parse.tokens import closing
from lineage.sql.trees import call, literal

COUNTER = "counter"
"""In the `meta` of the default of a serial or an identity column."""
_INHERITED = frozenset({"DEFAULTS", "GENERATED"})
_QUERY_STARTS = ("SELECT", "WITH", "(")
_IN_PLACE = ("", "delta", "iceberg")
"""The formats that do not move partition columns to the end."""


def create_relation(cursor: Cursor, script: Script, modifiers: Collection[str]) -> None:
    """What follows CREATE ... TABLE or VIEW."""
    kind = TableKind.TABLE
    if "VIEW" in modifiers:
        kind = TableKind.MATERIALIZED_VIEW if "MATERIALIZED" in modifiers else TableKind.VIEW
    if_missing = cursor.take("IF NOT EXISTS")
    table = new_table(cursor.name(), cursor, script, modifiers)
    table.kind, table.broken = kind, True
    try:
        _read_clauses(cursor, table, script, modifiers)
        table.broken = False
    finally:
        old = script.find(table.name)
        if not (if_missing and old and not old.dropped_in and not old.temporary):
            register(table, cursor, script, "OR REPLACE" in modifiers)


def new_table(
    name: Name, cursor: Cursor, script: Script, modifiers: Collection[str] = ()
) -> ScriptTable:
    temporary = any(word in modifiers for word in ("TEMP", "TEMPORARY", "VOLATILE"))
    temporary &= "LIVE" not in modifiers and "STREAMING" not in modifiers  # a pipeline shares it
    temporary |= script.traits.hash_marks_temporary and name.relation.startswith("#")
    schema = script.traits.global_temporary_schema if "GLOBAL" in modifiers else ""
    place = script.placed(name._replace(schema=schema or name.schema))
    table = ScriptTable(place, cursor.start, cursor.file, script.search_path, temporary=temporary)
    table.time_settings = script.time_settings
    return table


def _read_clauses(
    cursor: Cursor, table: ScriptTable, script: Script, modifiers: Collection[str]
) -> None:
    parent = script.refer(cursor.name(), cursor.location) if cursor.take("PARTITION OF") else None
    if parent:
        table.columns.append(CopiedColumns(parent, _INHERITED))
    elif cursor.take("OF"):
        table.columns.append(CopiedColumns(script.refer(cursor.name(), cursor.location)))
    traits = script.traits
    while traits.table_engines and cursor.take("UUID", "ON CLUSTER", "TO"):
        cursor.parts()
    if "VIRTUAL" in modifiers and cursor.take("USING"):
        cursor.skip()
        listed = cursor.group().items() if cursor else []
        table.columns += [Column(i.identifier(), i.start) for i in listed if i.peek(1) != "="]
        return
    has_list = cursor.peek() == "(" and cursor.peek(1) not in _QUERY_STARTS
    conditions = _read_list(cursor, table, script) if has_list else []
    if parent:
        table.partition = read_partition(cursor, parent)
    file_format, partitioning = traits.default_format, list[str]()
    while cursor:
        last = partitioning if file_format not in _IN_PLACE else []
        starts_query = cursor.peek(cursor.peek() == "(") == "SELECT" or (
            cursor.peek() == "WITH" and cursor.peek(2) == "AS"
        )
        if cursor.take("COPY GRANTS", "STORED AS", "STORE AS", "AS OF"):
            continue
        if traits.table_engines and read_engine_clause(cursor, table, script):
            continue
        if cursor.take("AS CLONE OF", "CLONE", "COPY"):
            table.definition = script.new_write(all_rows(cursor.name()), table.location)
        elif cursor.take("AS") or (starts_query and not traits.query_needs_as):
            read_definition(cursor, table, script, modifiers, conditions, last)
        elif file_format and cursor.take("USING"):
            file_format = cursor.parts()[-1]
        elif cursor.take("ON COMMIT DROP"):
            table.may_be_dropped = True
        elif cursor.take("INHERITS"):
            parents = [script.refer(item.name(), item.start) for item in cursor.group().items()]
            table.parents = tuple(parents)
            table.columns[:0] = [CopiedColumns(one, _INHERITED) for one in parents]
        elif cursor.take("LIKE"):
            table.columns.append(read_like(cursor, script))
        elif script.traits.partitions_are_tables and cursor.take("PARTITION BY"):
            cursor.expect("RANGE", "LIST", "HASH")
            table.partition_keys = [read_key(item) for item in cursor.group().items()]
        elif cursor.take("PARTITIONED BY") and cursor.peek() == "(":
            partitioning = _read_partitioning(cursor, table, script)
        elif (description := read_description(cursor)) is not None:
            table.description = description
        elif cursor.peek() == "CREATE" or (cursor.peek(), cursor.peek(1)) == ("INSERT", "INTO"):
            raise cursor.unexpected("a semicolon before it")
        else:
            cursor.skip()
    for name in partitioning if not table.definition and file_format not in _IN_PLACE else ():
        table.columns.sort(key=lambda c: isinstance(c, Column) and c.name.lower() == name.lower())
    if traits.pipelines and not (table.definition or table.columns):
        table.declared = "STREAMING" not in modifiers and "LIVE" not in modifiers
    if not table.definition and table.kind is not TableKind.TABLE:
        raise cursor.unexpected("AS and a query")
    if script.traits.tables_need_columns and not (table.definition or table.columns or has_list):
        raise cursor.unexpected("a list of columns, or AS and a query")


def _read_list(cursor: Cursor, table: ScriptTable, script: Script) -> list[exp.Expr]:
    """Returns the conditions of the expectations that drop rows."""
    conditions = []
    for item in cursor.group().items():
        if item.peek(2) == "EXPECT" and item.words() >= {"VIOLATION", "DROP"}:
            item.at = 3
            conditions.append(item.group().expression())
        else:
            read_element(item, table, script)
    return conditions


def _read_partitioning(cursor: Cursor, table: ScriptTable, script: Script) -> list[str]:
    """Adds the columns that come with a type, and returns the names of the others."""
    names = []
    for item in cursor.group().items():
        if len(item.tokens) == 1:
            names.append(item.identifier())
        elif table.columns and item.peek(1)[:1].isalpha():
            read_element(item, table, script)
    return names


def drop_relations(cursor: Cursor, script: Script) -> None:
    cursor.take("IF EXISTS")
    dropped = [script.find(item.name(), script.search_path) for item in cursor.items()]
    for table in filter(None, dropped):
        note_lost_rows(table, "DROP", cursor, script)
        drop(table, cursor, script)


AFTER_TYPE = phrases("""
    AFTER AS AUTOINCREMENT AUTO_INCREMENT CHECK COLLATE COMMENT COMPRESSION CONSTRAINT DEFAULT
    FIRST FOREIGN+KEY GENERATED IDENTITY MASK MASKING NOT NULL OPTIONS PRIMARY+KEY REFERENCES
    STORAGE TAG UNIQUE USING
""")
AFTER_DEFAULT = AFTER_TYPE - {"AS", "NULL"}
_KINDS_OF_CONSTRAINT = phrases("CHECK FOREIGN+KEY PRIMARY+KEY UNIQUE")
_NOT_NAMES = phrases("COLUMN LOCAL POLICY STORAGE TAG TO WITHOUT")
_TYPES = Parser.TYPE_TOKENS - {TokenType.ARRAY, TokenType.NULL, TokenType.YEAR}
_SERIALS = phrases("SERIAL SERIAL2 SERIAL4 SERIAL8 SMALLSERIAL BIGSERIAL")
_LIKE_OPTIONS = frozenset({"COMMENTS", "CONSTRAINTS", "DEFAULTS", "GENERATED", "INDEXES"})


def read_element(item: Cursor, table: ScriptTable, script: Script) -> None:
    """One entry between the parentheses of CREATE TABLE."""
    if item.take("LIKE"):
        table.columns.append(read_like(item, script))
    elif not read_constraint(item, table, script):
        table.columns.append(read_column(item, table, script))


def read_like(item: Cursor, script: Script) -> CopiedColumns:
    source = script.refer(item.name(), item.location)
    keeps: frozenset[str] = frozenset()
    while verb := item.take("INCLUDING", "EXCLUDING"):
        option = item.identifier().upper()
        options = _LIKE_OPTIONS if option == "ALL" else {option}
        keeps = keeps | options if verb == "INCLUDING" else keeps - options
    return CopiedColumns(source, keeps)


def read_constraint(item: Cursor, table: ScriptTable, script: Script) -> bool:
    """Read a table's constraint, and say whether it was one."""
    is_named = item.take("CONSTRAINT") and item.peek() not in _KINDS_OF_CONSTRAINT
    name = item.identifier() if is_named else ""
    if _is_index(item):
        return True
    if item.take("PRIMARY KEY"):
        item.until(("(",))
        if item and not script.traits.table_engines:  # which only sort by it
            _set_primary_key(read_key_columns(item, name, table, "pkey"), name, table)
    elif item.take("FOREIGN KEY"):
        item.until(("(",))
        _read_foreign_key(item, name, table, script)
    elif item.take("UNIQUE"):
        read_unique(item, name, table)
    elif item.peek(1) == "(" and item.take("CHECK"):
        read_check(item, name, table, script)
    elif item.peek(1) in ("(", "USING") and item.take("EXCLUDE"):
        read_exclusion(item, name, table)
    elif item.take("NOT NULL"):
        read_not_null(item, name, item.identifier(), table, script)
    else:
        return bool(name)
    return True


def _is_index(item: Cursor) -> bool:
    """Or another entry that is neither a column nor a constraint that we keep."""
    if item.traits.table_engines and item.peek() in ("INDEX", "PROJECTION"):
        return item.peek(3) == "SELECT" or "TYPE" in item.ahead().until(("COMMENT",)).words()
    return bool(item.take("PERIOD FOR", "SUPPLEMENTAL LOG", *item.traits.index_words))


def _set_primary_key(columns: tuple[str, ...], name: str, table: ScriptTable) -> None:
    table.primary_key = columns
    table.primary_key_name = name or chosen_name([table.name.relation], "pkey", ())


def _read_foreign_key(item: Cursor, name: str, table: ScriptTable, script: Script) -> None:
    parts = item.group().items()
    item.expect("REFERENCES")
    if parts and parts[-1].tokens[1:] and parts[-1].take("PERIOD"):
        name = name or f"{table.name.relation}_fkey"
        text = " ".join(item.text.split())
        table.constraints += (Constraint(ConstraintKind.PERIOD, name, item.start, unread=text),)
    else:
        _read_reference(item, name, tuple(part.identifier() for part in parts), table, script)


def read_column(item: Cursor, table: ScriptTable, script: Script) -> Column:
    first = item.at
    name, datatype = item.identifier(), None
    # A data file has the whole of a name that PostgreSQL cuts short.
    header = item.part(first, item.at).text.strip('"').replace('""', '"')
    is_cut = len(header) > len(name) and header.lower().startswith(name.lower())
    is_serial = item.peek() in _SERIALS
    traits = script.traits
    after_default = AFTER_DEFAULT.union(traits.column_options)
    if not item.take("WITH OPTIONS"):
        declared = item.until(AFTER_TYPE.union(traits.column_options))
        if declared.peek(len(declared.tokens) - 1) == "WITH":  # WITH MASKING POLICY
            declared.tokens.pop()
        declared.skip()
        while declared and not traits.any_words_are_a_type:
            _skip_word(declared)
        declared.at = 0
        datatype = read_type(declared, script)
    column = Column(name, item.start, datatype, source=FileColumn(header) if is_cut else None)
    if is_serial:
        column = replace(column, default=next_number(table, name))
    while item:
        constraint = item.identifier() if item.take("CONSTRAINT") else ""
        if item.take("NOT NULL"):
            column = replace(column, not_null=True)
        elif item.peek(1) == "(" and item.take("CHECK"):
            read_check(item, constraint, table, script)
        elif item.take("BY DEFAULT", "SET DEFAULT", "AS ROW START", "AS ROW END", "HIDDEN"):
            continue
        elif item.take("ENCODE", "CHARACTER SET", "CHARSET", "COLLATE"):
            item.skip()
        elif item.take("AS IDENTITY", *(["IDENTITY"] if traits.inserts_skip_identity else [])):
            column = replace(column, default=next_number(table, name, item))
        elif item.take("DEFAULT ON NULL", "DEFAULT"):
            column = replace(column, default=item.until(after_default, True).expression())
        elif item.take("AS", "MATERIALIZED", "ALIAS", "EXPRESSION"):
            value = item.until(after_default | {"STORED", "VIRTUAL"}, True)
            is_enclosed = value.peek() == "(" and closing(value.tokens, 1) == len(value.tokens) - 1
            value = value.group() if is_enclosed else value
            column = replace(column, generated=value.expression())
        elif item.take("PRIMARY KEY"):
            _set_primary_key((column.name,), constraint, table)
        elif item.take("UNIQUE"):
            read_unique(item, constraint, table, column.name)
        elif item.take("REFERENCES"):
            _read_reference(item, constraint, (column.name,), table, script)
        elif (description := read_description(item)) is not None:
            column = replace(column, description=description)
        elif item:
            _skip_word(item)
    return column


def read_type(declared: Cursor, script: Script) -> DataType | None:
    """A parsed type has no schema. An enum or a domain needs its own, to be told from namesakes."""
    datatype, written = declared.datatype(), declared.part(0, 2)
    if not (datatype and script.type_rules):
        return datatype
    own = datatype.element or datatype
    for schema in [written.identifier()] if written.peek(1) == "." else script.search_path:
        if (name := table_name(schema, own.name)) in script.type_rules:
            return array_of(DataType(name)) if datatype.element else DataType(name)
    return datatype


def next_number(table: ScriptTable, column: str, rest: Cursor | None = None) -> exp.Expr:
    """The default that PostgreSQL gives a serial or an identity column."""
    name = f"{table.name.relation}_{column}_seq"
    options = rest.ahead().group() if rest and rest.peek() == "(" else None
    value = call("nextval", literal(name))
    value.meta[COUNTER] = read_counter(name, options)
    return value


def read_counter(name: str, options: Cursor | None) -> Counter | None:
    """None if its numbers come round again."""
    given: dict[str, int] = {}
    while options:
        word = options.take("NO CYCLE", "CYCLE", "START", "INCREMENT", "MINVALUE", "MAXVALUE")
        options.take("WITH", "BY")
        sign = options.take("-")
        if word == "CYCLE":
            return None
        if word and options.peek().isdigit():
            given[word] = int(sign + options.peek())
        options.at += not word
    increment = given.get("INCREMENT", 1)
    end = given.get("MINVALUE", 1) if increment > 0 else given.get("MAXVALUE", -1)
    return Counter(name, given.get("START", end), increment)


def _skip_word(item: Cursor) -> None:
    """Pass what we have no use for, unless it is a further name with a type: the next column."""
    kinds = [token.token_type for token in item.tokens[item.at : item.at + 2]]
    is_name = kinds[0] in (TokenType.VAR, TokenType.IDENTIFIER) and item.peek() not in _NOT_NAMES
    if is_name and kinds[-1] in _TYPES:
        raise item.unexpected("a comma before it")
    item.skip()


def read_description(cursor: Cursor) -> str | None:
    """COMMENT 'text' or OPTIONS (description = 'text'), if one comes next."""
    if cursor.take("COMMENT"):
        cursor.take("=")
        if cursor.traits.hive_ddl and cursor and not cursor.peek():  # in either kind of quotes
            cursor.tokens[cursor.at].token_type = TokenType.STRING
        return cursor.string() if cursor.at_string() else None
    if cursor.peek(1) == "(" and cursor.take("OPTIONS"):
        options = cursor.group().items()
        described = [item for item in options if item.take("DESCRIPTION =") and item.at_string()]
        return described[0].string() if described else ""
    return None


def _read_reference(
    item: Cursor, name: str, columns: tuple[str, ...], table: ScriptTable, script: Script
) -> None:
    other = script.refer(item.name(), item.location)
    referenced = item.names() if item.peek() == "(" else ()
    after = item.ahead()
    after.until(("CHECK", "REFERENCES", "ENFORCED"))
    holds = script.traits.keys_are_hints or (after.peek(-1), after.peek()) != ("NOT", "ENFORCED")
    taken = [key.name for key in table.foreign_keys]
    name = name or chosen_name([table.name.relation, *columns], "fkey", taken)
    actions = [_action(item.ahead(), event) for event in ("DELETE", "UPDATE")]
    key = ScriptForeignKey(name, columns, other, referenced, holds, actions[0], actions[1])
    is_deferrable = "DEFERRABLE" in item.words() or not other.table
    table.foreign_keys.append(key if is_deferrable else key._replace(since=script.order.now))
    script.with_cascades.update({table: None} if any(actions) else {})


def _action(key: Cursor, event: str) -> str:
    key.until((event,))
    actions = (f"{event} {action}" for action in ("CASCADE", "SET NULL", "SET DEFAULT"))
    return key.take(*actions).removeprefix(f"{event} ")
