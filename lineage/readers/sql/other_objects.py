"""Objects that only some engines have, and that stand for a table, fill one or describe one."""

from collections.abc import Callable, Collection

from sqlglot import TokenType, exp

from lineage.model import TableKind
from lineage.readers.sql.alter_table import alter_relation
from lineage.readers.sql.create_table import create_relation, new_table
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.insert import insert
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import ColumnEdit, ScriptTable
from lineage.readers.sql.table_lifetime import register
from lineage.readers.sql.table_queries import add_flow, all_rows, define_as_synonym
from lineage.readers.sql.unfollowed import not_followed
from lineage.sql.names import written_parts
from lineage.sql.parse.dialect_tokens import PROGRAM_CELL
from lineage.sql.parse.tokens import Tokens, like, written

_CHANGE_CLAUSES = ("KEYS", "IGNORE", "WHERE", "APPLY", "SEQUENCE", "COLUMNS", "STORED", "TRACK")
_LEVELS = tuple(f"level{number}{word}" for number in "012" for word in ("type", "name"))


def _create_table(cursor: Cursor, script: Script, modifiers: Collection[str]) -> None:
    """Its statement may also fill a table: ClickHouse's view with TO, or Databricks' with FLOW."""
    head, traits = cursor.ahead(), script.traits
    has_target = traits.table_engines and "MATERIALIZED" in modifiers
    if cursor.take("LOG ON"):  # Oracle's log of a table's changes
        return None
    if not (has_target or (traits.pipelines and "STREAMING" in modifiers)):
        return create_relation(cursor, script, modifiers)
    head.take("IF NOT EXISTS")
    own = _name_tokens(head)
    head.until(("TO", "FLOW", "AS", "ENGINE"))
    end = cursor.at + head.at
    has_flow = head.take("FLOW")
    create_relation(cursor.part(cursor.at, end) if has_flow else cursor, script, modifiers)
    if has_flow:
        _flow(head, script, own)
    elif head.take("TO"):
        target = _name_tokens(head)
        name = _statement(head, target).name()
        script.change(name, head.start, lambda table: setattr(table, "is_kept_current", True))
        insert(_statement(head, "INTO", target, "BY NAME SELECT * FROM", own), script)
    return None


def _name_tokens(cursor: Cursor) -> Tokens:
    cursor.take("LIVE .")
    first = cursor.at
    cursor.name()
    return cursor.tokens[first : cursor.at]


def _statement(place: Cursor, *parts: str | Tokens) -> Cursor:
    """One of our words and the user's tokens."""
    pieces = (written(part, place.tokens[0]) if isinstance(part, str) else part for part in parts)
    tokens = [token for piece in pieces for token in piece]
    return Cursor(tokens, place.file, place.dialect)


def _fill(target: Tokens, place: Cursor, script: Script, *query: str | Tokens) -> None:
    flow = script.new_write(_statement(place, *query).query(), place.start)
    flow.verb, name = "FLOW", _statement(place, target).name()
    script.change(name, place.start, lambda t: add_flow(t, flow, script.dialect), "this flow")


def _create_flow(cursor: Cursor, script: Script, _: Collection[str]) -> None:
    cursor.until(("AS",))
    cursor.expect("AS")
    _flow(cursor, script)


def _flow(cursor: Cursor, script: Script, target: Tokens | None = None) -> None:
    is_insert = cursor.expect("INSERT", "AUTO CDC", "APPLY CHANGES") == "INSERT"
    cursor.take("ONCE")
    if not target:
        cursor.expect("INTO")
        cursor.take("ONCE")
        target = _name_tokens(cursor)
    if is_insert:
        cursor.take("BY NAME")
        _fill(target, cursor, script, cursor.rest().tokens)
    else:
        _apply_changes(cursor, script, target)


def _apply_changes(cursor: Cursor, script: Script, target: Tokens | None = None) -> None:
    """The latest change of each key is its row. With SCD TYPE 2, each lasts until the next."""
    if not target:
        cursor.expect("INTO")
        target = _name_tokens(cursor)
    source = cursor.until(_CHANGE_CLAUSES).tokens
    clauses: dict[str, Tokens] = {"COLUMNS": written("*", cursor.tokens[0])}
    kept: list[str | Tokens] = []
    while word := cursor.take(*_CHANGE_CLAUSES):
        deletes = cursor.take("AS DELETE WHEN", "AS TRUNCATE WHEN")
        cursor.take("BY", "AS SCD TYPE")
        clauses[word] = cursor.until(_CHANGE_CLAUSES, at_least_one=True).tokens
        kept += ["AND NOT (", clauses[word], ")"] if deletes else []
    if not {"KEYS", "SEQUENCE"} <= clauses.keys():
        raise cursor.unexpected("KEYS and SEQUENCE BY")
    order, outputs = clauses["SEQUENCE"], clauses["COLUMNS"]
    outputs = outputs[1:-1] if outputs[0].token_type is TokenType.L_PAREN else outputs
    window = ("OVER (PARTITION BY", clauses["KEYS"][1:-1], "ORDER BY", order)
    where = ("WHERE", clauses["WHERE"]) if "WHERE" in clauses else ()
    if [token.text for token in clauses.get("STORED", ())] == ["2"]:
        period = (",", order, "AS __start_at, lead(", order, ")", *window, ") AS __end_at")
        rest = (*period, source, *where, *(("QUALIFY TRUE", *kept) if kept else ()))
    else:
        rest = (source, *where, "QUALIFY row_number()", *window, "DESC) = 1", *kept)
    _fill(target, cursor, script, "SELECT", outputs, *rest)


def _create_synonym(cursor: Cursor, script: Script, _: Collection[str]) -> None:
    cursor.take("IF NOT EXISTS")
    table = new_table(cursor.name(), cursor, script)
    cursor.until(("FOR",))
    cursor.expect("FOR")
    other = cursor.name()
    # In `CREATE SYNONYM t FOR hr.t`, a script that runs as hr has created t without its schema.
    if not script.find(table.name) and script.placed(other) != table.name:
        define_as_synonym(table, other, script)
        register(table, cursor, script)


def define_wildcards(script: Script) -> None:
    """BigQuery's `logs.hits_*` is a view of all tables whose names start so."""
    tables = list(script.tables)
    for _, reference, _ in list(script.uses) if script.traits.table_names_are_paths else ():
        name = reference.name
        if not name.relation.endswith("*") or script.target(reference):
            continue
        script.database, script.search_path = name.database, reference.search_path
        matches = [
            table
            for table in tables
            if table.name.relation.startswith(name.relation[:-1]) and table.kind is TableKind.TABLE
            if table is script.find(name._replace(relation=table.name.relation), script.search_path)
            if table.is_there and reference not in table.references()
        ]
        if matches:
            query: exp.Query = all_rows(matches[0].name)
            for table in matches[1:]:
                query = exp.Union(this=query, expression=all_rows(table.name), by_name=True)
            at, file = matches[0].location, matches[0].file
            view = ScriptTable(script.placed(name), at, file, (), TableKind.VIEW)
            view.is_kept_current = True
            view.definition = script.new_write(query, at)
            script.add(view)


def read_system_call(cursor: Cursor, script: Script) -> bool:
    """What follows EXEC, if it is a built-in procedure that we read. Otherwise passes nothing."""
    call = cursor.ahead()
    while call.peek(1) == "." or call.peek() == ".":
        call.skip()
    name = call.tokens[call.at].text.lower() if call else ""
    if name not in _SYSTEM_CALLS:
        return False
    call.skip()
    read, parameters = _SYSTEM_CALLS[name]
    given = {}
    for parameter, item in zip(parameters, call.items(), strict=False):
        if "=" in item.words():
            parameter = item.until(("=",)).text.strip("@").lower()
            item.take("=")
        if item.peek().startswith("@") and read is _rename:
            return False
        given[parameter] = "" if item.peek() in ("NULL", "DEFAULT", "@") else item.tokens[-1].text
    read(given, cursor, script)
    cursor.rest()
    return True


def _describe(given: dict[str, str], cursor: Cursor, script: Script) -> None:
    _, schema, kind, relation, part, column = (given.get(level, "") for level in _LEVELS)
    is_description = given.get("name", "").lower() in ("ms_description", "description")
    if not is_description or kind.upper() not in ("TABLE", "VIEW"):
        return
    text = given.get("value", "")

    def describe(table: ScriptTable) -> None:
        if part.upper() == "COLUMN":
            name = column.strip("[]").lower()
            table.edits.append(ColumnEdit(name, cursor.start, {"description": text}))
        elif not part:
            table.description = text

    name = Name("", schema.strip("[]").lower(), relation.strip("[]").lower())
    script.change(name, cursor.start, describe)


def _rename(given: dict[str, str], cursor: Cursor, script: Script) -> None:
    def names(text: str) -> Tokens:
        dot, parts = written(".", cursor.tokens[0]), written_parts(text, script.dialect)
        return [t for p in parts for t in (*dot, like(dot[0], TokenType.IDENTIFIER, p.name))][1:]

    old, new = names(given.get("objname", "")), names(given.get("newname", ""))[-1:]
    kind = given.get("objtype", "").upper()
    if kind == "COLUMN" or (not kind and old[4:]):
        alter_relation(
            _statement(cursor, old[:-2], "RENAME", "COLUMN", old[-1:], "TO", new), script
        )
    elif kind in ("", "OBJECT"):
        alter_relation(_statement(cursor, old, "RENAME", "TO", new), script)


def _program_cell(cursor: Cursor, script: Script) -> None:
    not_followed(cursor, script, "a notebook's cell in Python or Scala")


_SYSTEM_CALLS = {
    "sp_addextendedproperty": (_describe, ("name", "value", *_LEVELS)),
    "sp_updateextendedproperty": (_describe, ("name", "value", *_LEVELS)),
    "sp_rename": (_rename, ("objname", "newname", "objtype")),
}
CREATORS: dict[str, Callable[[Cursor, Script, Collection[str]], None]] = {
    "DICTIONARY": create_relation,
    "FLOW": _create_flow,
    "SYNONYM": _create_synonym,
    "TABLE": _create_table,
    "VIEW": _create_table,
}
READERS: dict[str, Callable[[Cursor, Script], None]] = {
    "APPLY CHANGES": _apply_changes,
    PROGRAM_CELL: _program_cell,
}
