"""Declaring variables, records, lists, table variables and cursors."""

from dataclasses import replace

from lineage.model import Column, DataType
from lineage.readers.sql.create_table import read_element
from lineage.readers.sql.cursor import Cursor, Name, phrases
from lineage.readers.sql.procedural.assignments import set_from_code, value_of
from lineage.readers.sql.procedural.code_state import FETCHED, ROW_COUNT, Session
from lineage.readers.sql.procedural.stored_code import BEFORE_VALUE, variable_name
from lineage.readers.sql.script_table import CopiedColumns
from lineage.readers.sql.variables import VALUE, Variable
from lineage.sql import trees
from lineage.sql.resolve.relation import BUILT_IN_TYPES

_CURSORS = phrases("CURSOR REF REFCURSOR RESULTSET SYS_REFCURSOR")
_WITHOUT_VALUES = phrases("CONDITION EXCEPTION")


def read_declare(code: Cursor, session: Session) -> None:
    """What follows DECLARE or LET: `a, b type DEFAULT value`, or `@a type = value, @b type`."""
    code.take("OR REPLACE")
    code.take("VARIABLE", "VAR")
    has_own_types = code.peek().startswith("@") and not code.words() & {"CURSOR"}
    for item in code.items() if has_own_types else [code]:
        read_declaration(item, session)


def read_declaration(code: Cursor, session: Session) -> None:
    names = session.variables.scopes[-1].names
    if code.take("PRAGMA") or code.peek(1) in _WITHOUT_VALUES:
        return
    code.take("CURSOR")
    is_type = code.peek(2) == "IS" and code.take("TYPE", "SUBTYPE")
    listed = [variable_name(code)]
    while code.take(","):
        listed.append(variable_name(code))
    if code.take("ALIAS FOR"):
        names[listed[0]] = session.variables.get(variable_name(code)) or Variable(listed[0])
        return
    code.take("AS", "CONSTANT", *["IS"] * bool(is_type))
    kind = code.until((*BEFORE_VALUE, "FOR", "IS"))
    if code.take("FOR", "IS"):
        kind.until(("(", "RETURN"))
        session.declare(variable := new_cursor(listed[0], code, session))
        variable.cursor = kind.rest(), code.rest(), session.variables.scopes
        return
    has_value = code.take(*BEFORE_VALUE)
    for name in listed:
        variable = typed_variable(name, kind.restarted(), code, session)
        with session.attempt(code, variable):
            if has_value and not kind and "STRUCT" in code.words():  # its value gives its fields
                value = trees.select({VALUE: value_of(code.ahead(), session)})
                session.steps[variable.step].columns = []
                session.set_rows(variable, value, code, "SET")
            elif has_value:
                set_from_code(variable, code.ahead(), session)
            elif not variable.is_record:
                session.variables.known[variable] = ("",)
        session.declare(variable)


def new_cursor(name: str, code: Cursor, session: Session) -> Variable:
    variable = session.new_variable(name, code, is_record=True)
    variable.is_list = True
    return variable


def typed_variable(
    name: str, kind: Cursor, code: Cursor, session: Session, has_sizes: bool = True
) -> Variable:
    """PostgreSQL takes no notice of the sizes in a parameter's type."""
    written, variable = kind.ahead(), _shaped_variable(name, kind, code, session)
    if session.script.purpose and not variable.is_record:
        datatype = _declared_type(written, session)
        datatype = replace(datatype, sizes=()) if datatype and not has_sizes else datatype
        session.steps[variable.step].columns = [Column(VALUE, code.start, datatype)]
    return variable


def _declared_type(kind: Cursor, session: Session) -> DataType | None:
    if kind.peek(len(kind.tokens) - kind.at - 2) != "%":
        return kind.until(("NOT", "COLLATE")).datatype()
    *owner, name = kind.parts()
    variable = None if owner else session.variables.get(name)
    table = session.script.refer(Name.of(owner), kind.start).table if owner else None
    table, name = (session.steps.get(variable.step), VALUE) if variable else (table, name)
    return table.type_of(name) if table else None


def _shaped_variable(name: str, kind: Cursor, code: Cursor, session: Session) -> Variable:
    """To the graph, a type matters only where it has fields, or many values."""
    if kind.peek() in _CURSORS:
        return new_cursor(name, code, session)
    if kind.peek() in ("TABLE", "VARRAY", "VARYING") and "OF" in kind.words():
        kind.until(("OF",))
        kind.take("OF")
        variable = typed_variable(name, kind.until(("INDEX",)), code, session)
        variable.is_list = True
        return variable
    if word := kind.take("TABLE", "RECORD"):
        variable = session.new_variable(name, code, is_record=True)
        step = session.steps[variable.step]
        for item in kind.bracketed_items():
            if word == "TABLE":
                read_element(item, step, session.script)
            else:
                step.columns.append(Column(item.identifier(), item.start))
        return _with_fields(variable, session)
    if session.language.has_structs and "STRUCT" in kind.words():
        variable = session.new_variable(name, code)
        session.steps[variable.step].columns = [Column(VALUE, code.start, kind.datatype())]
        return variable
    is_name = kind.peek()[:1].isalpha() or (bool(kind) and not kind.peek())
    return (
        _of_named_type(name, kind, code, session) if is_name else session.new_variable(name, code)
    )


def _of_named_type(name: str, kind: Cursor, code: Cursor, session: Session) -> Variable:
    script, parts = session.script, kind.parts()
    found, written = session.variables.find(parts), Name.of(parts)
    model = found[0] if found and found[1] == len(parts) else None
    is_row = bool(kind.take("% ROWTYPE"))
    columns: list[Column | CopiedColumns] = []
    if model and model.is_typed:
        columns += session.steps[model.step].columns
    elif not (model or kind):
        reference = script.refer(written, code.start)
        schemas = (written.schema, *script.search_path, "", script.traits.default_schema)
        spellings = (written._replace(schema=schema).without_database for schema in schemas)
        declared = next(filter(None, map(script.definitions.types.get, spellings)), None)
        if declared and declared.fields:
            columns += (Column(field, code.start, datatype) for field, datatype in declared.fields)
        elif reference.table and (
            is_row or (script.traits.native and parts[-1] not in BUILT_IN_TYPES)
        ):
            columns.append(CopiedColumns(reference))
    is_record = is_row or bool(columns) or bool(model and model.is_record)
    variable = session.new_variable(name, code, is_record=is_record)
    variable.is_list = bool(model and model.is_list and not is_row)
    session.steps[variable.step].columns += columns
    return _with_fields(variable, session) if columns else variable


def _with_fields(variable: Variable, session: Session) -> Variable:
    variable.is_typed = bool(session.steps[variable.step].columns)
    if variable.is_typed and variable.name.startswith("@"):
        variable.is_table = True
        session.variables.of_session[variable.step] = variable
    return variable


def declare_row_count(words: set[str], code: Cursor, session: Session) -> None:
    """Only where the code asks for it, since each statement must then set it."""
    for key, names in ((ROW_COUNT, session.language.row_counts), (FETCHED, (FETCHED,))):
        if any(name.lstrip("@") in words for name in names):
            variable = session.new_variable(names[0], code)
            variable.is_list = True
            session.variables.scopes[-1].names.update(dict.fromkeys((*names, key), variable))


def declare_constants(names: str, code: Cursor, session: Session) -> None:
    """What the engine sets, from no table."""
    if names:
        variable = session.new_variable(names.split()[0], code)
        session.variables.scopes[-1].names.update(dict.fromkeys(names.split(), variable))
