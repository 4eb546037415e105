"""Opening a cursor, whose step then holds the rows of its query."""

from lineage.readers.sql.cursor import Cursor
from lineage.readers.sql.procedural.assignments import read_assignee
from lineage.readers.sql.procedural.code_state import Session
from lineage.readers.sql.procedural.dynamic_sql import bind_marks
from lineage.readers.sql.procedural.routine_calls import read_arguments
from lineage.readers.sql.procedural.stored_code import variable_name
from lineage.readers.sql.procedural.variable_values import in_order
from lineage.readers.sql.variables import Variable
from lineage.sql.parse.tokens import on_this_level


def read_open(code: Cursor, session: Session) -> None:
    variable = read_assignee(code.until(("FOR", "(", "USING", "NO", "SCROLL")), session).variable
    variable.is_list = True
    code.take("NO SCROLL", "SCROLL")
    if code.take("FOR"):
        _fill(variable, code, session)
    else:
        open_declared(variable, code, session)


def open_declared(variable: Variable, code: Cursor, session: Session) -> None:
    """Its query runs now, with the variables of the place where it is declared."""
    if not variable.cursor:
        return
    declared, query, scopes = variable.cursor
    code.take("USING")
    arguments = read_arguments(code.group(), session) if code.peek() == "(" else ()
    listed = declared.restarted().bracketed_items()
    names = [variable_name(item).lower() for item in listed]
    names += (f"${at}" for at in range(len(names) + 1, len(arguments) + 1))
    own = {name: session.new_variable(name, code) for name in names}
    for name, (keyword, value) in zip(names, arguments, strict=False):
        session.set_value(own.get(keyword) or own[name], value, code, "OPEN")
    with session.scope(outer=scopes) as scope:
        scope.names.update(own)
        text = session.prepared(query.restarted(), is_kept=True)
        scope.names.update(bind_marks(text.tokens, [("", one) for one in own.values()]))
        with session.attempt(text, variable):
            _fill(variable, text, session)


def _fill(variable: Variable, code: Cursor, session: Session) -> None:
    query = code.rest()
    locks = (at for at in on_this_level(query.tokens, 0) if query.peek(at) == "FOR")
    end = next((at for at in locks if query.peek(at + 1) in ("READ", "UPDATE")), len(query.tokens))
    rows = in_order(session.rows_from(query.part(0, end)))
    session.set_rows(variable, rows, code, "OPEN", as_record=True)
