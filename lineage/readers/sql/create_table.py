"""Statements that make or drop a table or a view."""

from collections.abc import Collection
from dataclasses import replace

from sqlglot import Parser, TokenType, exp

from lineage.model import Column, DataType, TableKind, array_of, table_name
from lineage.model.constraints import Constraint, ConstraintKind
from lineage.model.loading import FileColumn
from lineage.readers.sql.cursor import Cursor, Name, phrases
from lineage.readers.sql.partitions import note_lost_rows, read_partition, read_partition_keys
from lineage.readers.sql.script import Borrowed, Draft, DraftKey, Script
from lineage.readers.sql.table_constraints import (
    chosen_name,
    read_check,
    read_exclusion,
    read_key_columns,
    read_not_null,
    read_unique,
)
from lineage.sql.names import qualify_tables
from lineage.sql.parse.tokens import word_of

_QUERY_TAILS = (
    "WITH NO DATA",
    "WITH DATA",
    "WITH CHECK OPTION",
    "WITH CASCADED CHECK OPTION",
    "WITH LOCAL CHECK OPTION",
    "WITH NO SCHEMA BINDING",
)
_INHERITED = frozenset({"DEFAULTS", "GENERATED"})


def create_relation(cursor: Cursor, script: Script, modifiers: Collection[str]) -> None:
    """What follows CREATE ... TABLE or VIEW."""
    kind = TableKind.TABLE
    if "VIEW" in modifiers:
        kind = TableKind.MATERIALIZED_VIEW if "MATERIALIZED" in modifiers else TableKind.VIEW
    if_missing = cursor.take("IF NOT EXISTS")
    draft = new_draft(cursor.name(), cursor, script, modifiers)
    draft.kind, draft.broken = kind, True
    try:
        _read_clauses(cursor, draft, script, modifiers)
        draft.broken = False
    finally:
        old = script.find(draft.name)
        if not (if_missing and old and not old.dropped_in and not old.temporary):
            register(draft, script, "OR REPLACE" in modifiers)


def new_draft(name: Name, cursor: Cursor, script: Script, modifiers: Collection[str] = ()) -> Draft:
    temporary = any(word in modifiers for word in ("TEMP", "TEMPORARY", "VOLATILE"))
    schema = script.traits.global_temporary_schema if "GLOBAL" in modifiers else ""
    place = script.placed(name._replace(schema=schema or name.schema))
    return Draft(place, cursor.start, cursor.file, script.search_path, temporary=temporary)


def register(draft: Draft, script: Script, replaces: bool = False) -> None:
    """Add a table. Linking reports it if it merely repeats another."""
    old = script.find(draft.name)
    if old and old.temporary and old.file.name != draft.file.name:
        old.replaced = True
    elif old and (replaces or old.dropped_in):
        old.replaced = True
        if draft.kind is TableKind.VIEW and not old.dropped_in:
            draft.description = draft.description or old.description
            draft.edits[:0] = old.edits if script.traits.replaced_views_keep_comments else []
        if old.file.name != draft.file.name:
            script.diagnostics.warn(
                f"{draft.name} replaces the one at {old.location}, whose file sorts earlier",
                draft.location,
                "if that is not the order in which they run, keep only one",
            )
    script.add(draft)


def _read_clauses(cursor: Cursor, draft: Draft, script: Script, modifiers: Collection[str]) -> None:
    parent = script.refer(cursor.name(), cursor.location) if cursor.take("PARTITION OF") else None
    if parent:
        draft.columns.append(Borrowed(parent, _INHERITED))
    elif cursor.take("OF"):
        draft.columns.append(Borrowed(script.refer(cursor.name(), cursor.location)))
    has_list = cursor.peek() == "(" and cursor.peek(1) not in ("SELECT", "WITH", "(")
    if has_list:
        for item in cursor.group().items():
            read_element(item, draft, script)
    if parent:
        draft.partition = read_partition(cursor, parent)
    while cursor and not draft.definition:
        if cursor.take("AS") or (cursor.peek() == "SELECT" and not script.traits.query_needs_as):
            _read_definition(cursor, draft, script, modifiers)
        elif cursor.take("INHERITS"):
            parents = [script.refer(item.name(), item.start) for item in cursor.group().items()]
            draft.parents = tuple(parents)
            draft.columns[:0] = [Borrowed(one, _INHERITED) for one in parents]
        elif cursor.take("LIKE"):
            draft.columns.append(read_like(cursor, script))
        elif cursor.take("COPY GRANTS", "STORED AS"):
            continue
        elif cursor.take("CLONE", "COPY"):
            _define_as_copy(cursor, draft, script)
        elif script.traits.partitions_are_tables and cursor.take("PARTITION BY"):
            cursor.expect("RANGE", "LIST", "HASH")
            draft.partition_keys = read_partition_keys(cursor)
        elif cursor.take("PARTITIONED BY") and cursor.peek() == "(":
            for item in cursor.group().items():
                if has_list and item.peek(1)[:1].isalpha():  # with a type, it is a further column
                    read_element(item, draft, script)
        elif (description := read_description(cursor)) is not None:
            draft.description = description
        elif cursor.peek() == "CREATE":
            raise cursor.unexpected("a semicolon before it")
        else:
            cursor.skip()
    if not draft.definition and draft.kind is not TableKind.TABLE:
        raise cursor.unexpected("AS and a query")
    if script.traits.tables_need_columns and not (draft.definition or draft.columns or has_list):
        raise cursor.unexpected("a list of columns, or AS and a query")


def _read_definition(
    cursor: Cursor, draft: Draft, script: Script, modifiers: Collection[str]
) -> None:
    rest = cursor.rest()
    words = " ".join(word_of(token) for token in rest.tokens[-5:])
    tail = next((tail for tail in _QUERY_TAILS if words.endswith(f" {tail}")), "")
    query = rest.part(0, len(rest.tokens) - len(tail.split())).query()
    names = tuple(column.name for column in draft.columns if isinstance(column, Column))
    if "RECURSIVE" in modifiers:
        name = exp.to_identifier(draft.name.relation, quoted=True)
        alias = exp.TableAlias(this=name, columns=[exp.to_identifier(n, True) for n in names])
        with_ = exp.With(expressions=[exp.CTE(this=query, alias=alias)], recursive=True)
        query = exp.select("*").from_(exp.Table(this=name.copy()))
        query.set("with_", with_)
    is_empty = tail == "WITH NO DATA" and draft.kind is TableKind.TABLE
    if is_empty:
        query = exp.select("*").from_(query.subquery("shape", copy=False), copy=False)
        query.where(exp.false(), copy=False)
    is_kept_current = draft.kind is not TableKind.TABLE or "DYNAMIC" in modifiers
    if script.traits.views_read_own_schema and is_kept_current:
        qualify_tables(query, draft.name.database, draft.name.schema, script.dialect)
        draft.search_path = (draft.name.schema,)
    draft.definition = script.fill(query, draft.location, names)
    draft.definition.is_empty = is_empty


def _define_as_copy(cursor: Cursor, draft: Draft, script: Script) -> None:
    database, schema, relation = (part or None for part in cursor.name())
    source = exp.table_(relation or "", schema, database, quoted=True)
    draft.definition = script.fill(exp.select("*").from_(source), draft.location)


def drop_relations(cursor: Cursor, script: Script) -> None:
    cursor.take("IF EXISTS")
    dropped = [script.find(item.name(), script.search_path) for item in cursor.items()]
    for draft in filter(None, dropped):
        note_lost_rows(draft, "DROP", cursor, script)
        for dropped_too in (draft, *draft.descendants()):
            dropped_too.dropped_in = cursor.file.name


AFTER_TYPE = phrases("""
    AFTER AS AUTOINCREMENT AUTO_INCREMENT CHECK COLLATE COMMENT COMPRESSION CONSTRAINT DEFAULT
    FIRST FOREIGN+KEY GENERATED IDENTITY MASK MASKING NOT NULL OPTIONS PRIMARY+KEY REFERENCES
    STORAGE TAG UNIQUE USING
""")
AFTER_DEFAULT = AFTER_TYPE - {"AS", "NULL"}
_NOT_NAMES = phrases("COLUMN ENCODE POLICY STORAGE TAG TO WITHOUT")
_TYPES = Parser.TYPE_TOKENS - {TokenType.ARRAY, TokenType.NULL, TokenType.YEAR}
_SERIALS = phrases("SERIAL SERIAL2 SERIAL4 SERIAL8 SMALLSERIAL BIGSERIAL")
_LIKE_OPTIONS = frozenset({"COMMENTS", "CONSTRAINTS", "DEFAULTS", "GENERATED", "INDEXES"})


def read_element(item: Cursor, draft: Draft, script: Script) -> None:
    """One entry between the parentheses of CREATE TABLE."""
    if item.take("LIKE"):
        draft.columns.append(read_like(item, script))
    elif not read_constraint(item, draft, script):
        draft.columns.append(read_column(item, draft, script))


def read_like(item: Cursor, script: Script) -> Borrowed:
    source = script.refer(item.name(), item.location)
    keeps: frozenset[str] = frozenset()
    while verb := item.take("INCLUDING", "EXCLUDING"):
        option = item.identifier().upper()
        options = _LIKE_OPTIONS if option == "ALL" else {option}
        keeps = keeps | options if verb == "INCLUDING" else keeps - options
    return Borrowed(source, keeps)


def read_constraint(item: Cursor, draft: Draft, script: Script) -> bool:
    """Read a table's constraint, and say whether it was one."""
    name = item.identifier() if item.take("CONSTRAINT") else ""
    if item.take("PRIMARY KEY"):
        if item.peek() == "(":
            _set_primary_key(read_key_columns(item, name, draft, "pkey"), name, draft)
    elif item.take("FOREIGN KEY"):
        _read_foreign_key(item, name, draft, script)
    elif item.take("UNIQUE"):
        read_unique(item, name, draft)
    elif item.peek(1) == "(" and item.take("CHECK"):
        read_check(item, name, draft, script)
    elif item.peek(1) in ("(", "USING") and item.take("EXCLUDE"):
        read_exclusion(item, name, draft)
    elif item.take("NOT NULL"):
        read_not_null(item, name, item.identifier(), draft, script)
    else:
        return bool(name)
    return True


def _set_primary_key(columns: tuple[str, ...], name: str, draft: Draft) -> None:
    draft.primary_key = columns
    draft.primary_key_name = name or chosen_name([draft.name.relation], "pkey", ())


def _read_foreign_key(item: Cursor, name: str, draft: Draft, script: Script) -> None:
    parts = item.group().items()
    item.expect("REFERENCES")
    if parts and parts[-1].tokens[1:] and parts[-1].take("PERIOD"):
        name = name or f"{draft.name.relation}_fkey"
        text = " ".join(item.text.split())
        draft.constraints += (Constraint(ConstraintKind.PERIOD, name, item.start, unread=text),)
    else:
        _read_reference(item, name, tuple(part.identifier() for part in parts), draft, script)


def read_column(item: Cursor, draft: Draft, script: Script) -> Column:
    first = item.at
    name, datatype = item.identifier(), None
    # A data file has the whole of a name that PostgreSQL cuts short.
    header = item.part(first, item.at).text.strip('"').replace('""', '"')
    is_cut = len(header) > len(name) and header.lower().startswith(name.lower())
    is_serial = item.peek() in _SERIALS
    if not item.take("WITH OPTIONS"):
        declared = item.until(AFTER_TYPE)
        if declared.peek(len(declared.tokens) - 1) == "WITH":  # WITH MASKING POLICY
            declared.tokens.pop()
        declared.skip()
        while declared:
            _skip_word(declared)
        declared.at = 0
        datatype = read_type(declared, script)
    column = Column(name, item.start, datatype, source=FileColumn(header) if is_cut else None)
    if is_serial:
        column = replace(column, default=next_number(draft, name))
    while item:
        constraint = item.identifier() if item.take("CONSTRAINT") else ""
        if item.take("NOT NULL"):
            column = replace(column, not_null=True)
        elif item.peek(1) == "(" and item.take("CHECK"):
            read_check(item, constraint, draft, script)
        elif item.take("BY DEFAULT", "SET DEFAULT"):
            continue
        elif item.take("AS IDENTITY"):
            column = replace(column, default=next_number(draft, name))
        elif item.take("DEFAULT"):
            column = replace(column, default=item.until(AFTER_DEFAULT, True).expression())
        elif item.take("AS"):
            value = item.group() if item.peek() == "(" else item.until(AFTER_DEFAULT, True)
            column = replace(column, generated=value.expression())
        elif item.take("PRIMARY KEY"):
            _set_primary_key((column.name,), constraint, draft)
        elif item.take("UNIQUE"):
            read_unique(item, constraint, draft, column.name)
        elif item.take("REFERENCES"):
            _read_reference(item, constraint, (column.name,), draft, script)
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


def next_number(draft: Draft, column: str) -> exp.Expr:
    """The default that PostgreSQL gives a serial or an identity column."""
    sequence = exp.Literal.string(f"{draft.name.relation}_{column}_seq")
    return exp.Anonymous(this="nextval", expressions=[sequence])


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
        return cursor.string() if cursor.at_string() else None
    if cursor.peek(1) == "(" and cursor.take("OPTIONS"):
        options = cursor.group().items()
        described = [item for item in options if item.take("DESCRIPTION =") and item.at_string()]
        return described[0].string() if described else ""
    return None


def _read_reference(
    item: Cursor, name: str, columns: tuple[str, ...], draft: Draft, script: Script
) -> None:
    other = script.refer(item.name(), item.location)
    referenced = item.names() if item.peek() == "(" else ()
    after = item.part(item.at, len(item.tokens))
    after.until(("CHECK", "REFERENCES", "ENFORCED"))
    holds = script.traits.keys_are_hints or (after.peek(-1), after.peek()) != ("NOT", "ENFORCED")
    taken = [key.name for key in draft.foreign_keys]
    name = name or chosen_name([draft.name.relation, *columns], "fkey", taken)
    draft.foreign_keys.append(DraftKey(name, columns, other, referenced, holds))
