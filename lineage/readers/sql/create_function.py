"""CREATE FUNCTION, AGGREGATE and MACRO."""

from collections.abc import Collection
from dataclasses import replace
from operator import ne

from sqlglot import exp

from lineage.model import DataType, Function, LineageError, Parameter, Project, TableKind
from lineage.readers.sql.create_type import record_of
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.names_in_code import Mentions
from lineage.readers.sql.procedural.languages import language_of
from lineage.readers.sql.procedural.stored_code import AFTER_RETURNS, read_parameters
from lineage.readers.sql.script import Code, Script
from lineage.readers.sql.split_script import quoted_code
from lineage.readers.sql.sql_in_strings import passes_sql_text
from lineage.readers.sql.time_settings import read_setting
from lineage.readers.sql.unfollowed import (
    function_code,
    note,
    read_search_path,
    routines_called,
    unfollowed_gap,
)
from lineage.sql.names import call_name, qualify_tables

_QUERY_STARTS = ("SELECT", "WITH", "VALUES", "TABLE", "FROM")


def create_function(
    cursor: Cursor, script: Script, modifiers: Collection[str]
) -> set[tuple[str, ...]]:
    """Gives the keys of its overloads in `script.functions`."""
    cursor.take("IF NOT EXISTS")
    place = script.placed(Name.of(cursor.parts()))
    name, in_own_schema = place.without_database, script.traits.views_read_own_schema
    blank = Function(
        name,
        cursor.start,
        aggregate="AGGREGATE" in modifiers,
        returns_set="TABLE" in modifiers,
        dialect=script.dialect,
        search_path=(place.schema,) if in_own_schema else script.search_path,
        definition=cursor.text,
    )
    keys = set()
    has_several = script.traits.overloads_in_one_statement and not _has_bare_query(cursor)
    for overload in cursor.items() if has_several else [cursor]:
        function = _read_signature(overload, blank, script)
        function = _read_clauses(overload, function, script)
        _register(function, cursor, script)
        keys.add(_key(function))
        if function.body and in_own_schema:
            qualify_tables(function.body, place.database, place.schema, script.dialect)
    return keys


def _has_bare_query(cursor: Cursor) -> bool:
    """Whether a table macro's query has no brackets around it, so that its commas are its own."""
    first = cursor.ahead().until((",",))
    first.until(("AS",))
    if not first.take("AS TABLE"):
        return False
    first.skip()
    return bool(first)


def alter_function(cursor: Cursor, script: Script) -> None:
    cursor.take("IF EXISTS")
    written = Name.of(cursor.parts())._replace(database="")
    has_types = cursor.peek() == "("
    types = _key(_read_signature(cursor, Function("", cursor.start), script))[1:]
    namesakes = script.routines.get(written.relation.lower(), {}).values()
    found = (
        (place, function)
        for schema in written.schemas(script.search_path)
        for function in namesakes
        if isinstance(function, Function)
        and function.name == str(place := written._replace(schema=schema))
        and (not has_types or _key(function)[1:] == types)
    )
    place, old = next(found, (written, None))
    if not old:
        return
    if renamed := cursor.new_name(place):
        _register(replace(old, name=str(renamed)), cursor, script)
        script.retired_functions.add(old)
    elif cursor.peek() != "OWNER":
        clauses = cursor.rest()
        new = _read_clauses(clauses, old, script)
        uses_path = any(not name.schema for name in function_code(old).mentions.reads)
        paths = ({*one.search_path} - {"public", "pg_catalog"} for one in (old, new))
        if (new.strict, new.body) != (old.strict, old.body) or (uses_path and ne(*paths)):
            _register(replace(new, definition=f"{old.definition}\n{clauses.text}"), cursor, script)


def _key(function: Function) -> tuple[str, ...]:
    return function.name, *(str(p.type and replace(p.type, sizes=())) for p in function.parameters)


def _register(function: Function, statement: Cursor, script: Script) -> None:
    key = _key(function)
    old = script.functions.get(key)
    if old and _meaning(old) != _meaning(function):
        _note_earlier_calls(old, statement, script)
    script.functions[key] = function
    script.routines.setdefault(function.name.rpartition(".")[2].lower(), {})[key] = function


def _meaning(function: Function) -> tuple[object, ...]:
    code = function.body or function.definition.partition("(")[2].split()
    return code, function.strict, function.search_path


def _note_earlier_calls(old: Function, statement: Cursor, script: Script) -> None:
    """The model keeps the last one. A view takes the new one, unless the old was renamed."""
    for table in script.tables:
        keeps_old = table.kind is TableKind.TABLE or old in script.retired_functions
        writes = (f for f in table.writes if keeps_old and f.location.file == statement.file.name)
        calls = (call_name(c) or "" for f in writes for c in f.query.find_all(exp.Anonymous))
        named = Mentions(calls=[Name.of(call.split(".")) for call in calls])
        called = routines_called([Code(named, (), "")], script)
        if table.is_there and any(code.routine == old.name for code in called):
            what = f"the earlier version of {old.name}, which {table.name} calls,"
            gap = unfollowed_gap(what, statement.start, "give each version a name of its own")
            note(gap, Code(Mentions(defines=[table.name]), (), old.name), script)


def _read_type(kind: Cursor, script: Script) -> DataType | None:
    if not (script.traits.native and "%" in kind.words()):
        return kind.datatype()
    *names, name = kind.parts()
    table = script.refer(Name.of(names), kind.start).table if names else None
    return table.type_of(name) if table else None


def _read_signature(cursor: Cursor, function: Function, script: Script) -> Function:
    inputs: list[Parameter] = []
    outputs: list[tuple[str, DataType | None]] = []
    for name, mode, kind, default in read_parameters(cursor):
        datatype = None if kind.take("ANY TYPE") else _read_type(kind, script)
        parameter = Parameter(
            name, datatype, default.expression() if default else None, mode == "VARIADIC"
        )
        if mode != "OUT" or language_of(cursor.dialect).bare_calls:
            inputs.append(parameter)
        if mode.endswith("OUT") and not language_of(cursor.dialect).bare_calls:
            outputs.append((parameter.name or f"column{len(outputs) + 1}", parameter.type))
    returns = DataType("record", fields=tuple(outputs)) if outputs else None
    return replace(function, parameters=tuple(inputs), returns=returns)


def _read_clauses(cursor: Cursor, function: Function, script: Script) -> Function:
    body: Cursor | None = None
    quoted = sets_time = False
    language = language_of(cursor.dialect)
    while cursor:
        if cursor.take("RETURNS NULL ON NULL INPUT", "STRICT"):
            function = replace(function, strict=True)
        elif cursor.take("CALLED ON NULL INPUT"):
            function = replace(function, strict=False)
        elif cursor.take("RETURNS", *["RETURN"] * language.bare_calls):
            function = _read_returns(cursor, function, script)
        elif cursor.take("LANGUAGE"):
            function = replace(function, language=cursor.identifier().lower())
        elif volatility := cursor.take("IMMUTABLE", "STABLE", "VOLATILE"):
            function = replace(function, volatility=volatility.lower())
        elif cursor.take("SET SEARCH_PATH TO", "SET SEARCH_PATH ="):
            function = replace(function, search_path=read_search_path(cursor))
        elif cursor.take("PIPELINED"):
            function = replace(function, returns_set=True)
        elif cursor.take("SET"):
            setting = read_setting(cursor.until(AFTER_RETURNS, at_least_one=True))
            sets_time |= bool(setting and setting.value)
        elif cursor.take("BEGIN ATOMIC"):
            body = cursor.part(cursor.at, len(cursor.tokens) - 1)
            break
        elif cursor.take("BEGIN", "AS BEGIN", "AS DECLARE") or (
            language.bare_calls and cursor.take("AS", "IS")
        ):
            return replace(function, language="procedural sql")
        elif word := cursor.take("AS", "RETURN"):
            quoted = word == "AS" and cursor.at_string() and script.traits.quoted_body != "text"
            if quoted:
                body = cursor.part(cursor.at, cursor.at + 1)
                continue
            if cursor.take("TABLE"):
                function = replace(function, returns_set=True)
            body = cursor.until(("OPTIONS",) if script.traits.options_follow_body else ())
        else:
            cursor.skip()
    if sets_time:  # its body would not mean the same in the place of a call
        return replace(function, body=None, lowering=None)
    if function.language == "plpgsql" and quoted and cursor.traits.native:
        return replace(function, lowering=_lower)
    if function.aggregate and body is None:
        return replace(function, language="internal")
    names_class = quoted and script.traits.quoted_body == "class"
    if body is None or function.language != "sql" or names_class:
        return function
    return replace(function, body=_read_body(body, quoted, function))


def _lower(function: Function, project: Project) -> exp.Query:
    from lineage.readers.sql.procedural.function_query import function_query

    return function_query(function, project)


def _read_returns(cursor: Cursor, function: Function, script: Script) -> Function:
    cursor.at += cursor.peek().startswith("@")
    if cursor.peek() == "TABLE" and cursor.peek(1) == "<":
        first = cursor.at + 2
        cursor.skip()
        fields = cursor.part(first, cursor.at - 1)
        return replace(function, returns=record_of(fields), returns_set=True)
    if cursor.take("TABLE"):
        returns = record_of(cursor.group()) if cursor.peek() == "(" else None
        return replace(function, returns=returns, returns_set=True)
    returns_set = bool(cursor.take("SETOF"))
    declared = _read_type(cursor.until(AFTER_RETURNS | {"IS", "PIPELINED"}, True), script)
    # With one OUT parameter, SETOF int is TABLE (name int).
    is_row = declared is None or declared.name == "record" or returns_set
    returns = function.returns if is_row and function.returns else declared
    return replace(function, returns=returns, returns_set=returns_set)


def _read_body(body: Cursor, quoted: bool, function: Function) -> exp.Query | None:
    """The body, if it is one query that only reads."""
    try:
        steps = list(filter(None, (quoted_code(body) if quoted else body).items(";")))
        if len(steps) != 1 or steps[0].peek() in ("INSERT", "UPDATE", "DELETE", "MERGE"):
            return None
        step = steps[0]
        after_brackets = step.ahead()
        after_brackets.skip()
        is_union = step.peek() == "(" and after_brackets.peek() in ("UNION", "INTERSECT", "EXCEPT")
        is_statement = quoted and body.traits.quoted_body == "statement"
        if step.peek() in _QUERY_STARTS or is_union or is_statement:
            query = step.query()
        else:
            step.take("RETURN")
            value = (
                step.query().subquery() if step.peek() in ("SELECT", "WITH") else step.expression()
            )
            is_query = isinstance(value, exp.Subquery) and function.returns_set
            query = value.this.pop() if is_query else exp.Select(expressions=[value])
    except LineageError:
        return None
    writes = query.find(exp.Insert, exp.Update, exp.Delete, exp.Merge)
    return None if writes or passes_sql_text(step) else query
