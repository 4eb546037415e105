"""Statements that make or drop a table or a view."""

from collections.abc import Collection

from sqlglot import exp

from lineage.model import Column, TableKind
from lineage.readers.sql.columns import read_description, read_element, read_like
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.partitions import note_lost_rows, read_partition, read_partition_keys
from lineage.readers.sql.script import Borrowed, Draft, Script
from lineage.sql.names import OWN_SCHEMA_DIALECTS, qualify_tables
from lineage.sql.tokens.editing import word_of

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
    is_global = script.dialect == "spark" and "GLOBAL" in modifiers
    place = script.placed(name._replace(schema="global_temp") if is_global else name)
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
            draft.edits[:0] = old.edits if script.dialect == "postgres" else []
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
        if cursor.take("AS") or _at_query(cursor):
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
        elif script.dialect == "postgres" and cursor.take("PARTITION BY"):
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
    if not (draft.definition or draft.columns or has_list or script.dialect != "postgres"):
        raise cursor.unexpected("a list of columns, or AS and a query")


def _at_query(cursor: Cursor) -> bool:
    """Spark may leave out the AS."""
    return cursor.dialect == "spark" and cursor.peek() == "SELECT"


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
    if script.dialect in OWN_SCHEMA_DIALECTS and is_kept_current:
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
