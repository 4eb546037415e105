"""Each kind of statement that holds no others. What is plain SQL goes on to `dispatch`."""

import re
from collections.abc import Callable

from sqlglot import TokenType, exp

from lineage.model.versions import Purpose
from lineage.readers.sql.cursor import Cursor, Name, phrases
from lineage.readers.sql.dispatch import is_statement, read_statement
from lineage.readers.sql.names_in_code import mentions_in
from lineage.readers.sql.other_objects import read_system_call
from lineage.readers.sql.procedural import assignments, control_flow, dynamic_sql
from lineage.readers.sql.procedural.assignments import WRITES, read_assignees, store, value_of
from lineage.readers.sql.procedural.calls_in_queries import note_calls
from lineage.readers.sql.procedural.code_state import Frame, NotFollowedError, Session, Transaction
from lineage.readers.sql.procedural.declarations import declare_constants, read_declare
from lineage.readers.sql.procedural.open_cursors import open_declared, read_open
from lineage.readers.sql.procedural.rewrite_statements import split_update, without_result_scan
from lineage.readers.sql.procedural.routine_calls import (
    call_named,
    follow_frame,
    read_arguments,
    return_outputs,
)
from lineage.readers.sql.procedural.stored_code import quoted_blocks
from lineage.readers.sql.script_table import Reference, ScriptTable
from lineage.readers.sql.step_tables import assign
from lineage.readers.sql.unfollowed import add_code, code_of, not_followed
from lineage.readers.sql.write_statements import returned_rows
from lineage.sql import trees
from lineage.sql.parse.tokens import like, places, written

_QUERY_STARTS = phrases("( SELECT TABLE VALUES WITH")
_MOVES_NO_DATA = re.compile(
    r"(sys\.)?(dbms_(?!sql\b|job|scheduler|utility\.exec|parallel|redef)\w+\.\w+|utl_\w+\.\w+)"
    r"|(\w+\.)?(sys|msdb\.\w+)\.sp_(?!msforeach|exec|start_job)\w+"
    r"|(\w+\.)*sp_((add|drop)(role|srvrole|user|login|type|message|extended|linked)\w*|help\w*"
    r"|(get|release)applock|changedbowner|configure|fulltext_\w+|recompile|refresh(view|sqlmodule)"
    r"|send_dbmail|set_session_context|spaceused|tableoption|updatestats|who2?|xml_\w+)"
    r"|bq\.\w+|system\$\w+"
)
"""The engines' own procedures. Those of the model come first."""
_LARGEST = 20_000
"""In tokens. Each `SET n = $n + $n` doubles a value."""


def follow_plain(code: Cursor, session: Session) -> None:
    """Raises LineageError and NotFollowedError."""
    is_procedural = session.language.blocks_in_scripts or not session.is_script
    if is_procedural and assignments.is_assignment(code, session):
        assignments.read_assignment(code, session)
    elif word := code.take(*(_IN_BLOCKS if is_procedural else ()), *_ANYWHERE):
        (_ANYWHERE.get(word) or _IN_BLOCKS[word])(code, session)
    elif session.language.bare_calls and (
        code.peek().lower() in session.routines or not is_statement(code)
    ):
        _call(code, session)
    else:
        _sql(code, session)


def _sql(code: Cursor, session: Session) -> None:
    code.at = 0
    for at in places(code.tokens, TokenType.L_PAREN) if session.language.mark == ":" else ():
        is_name = code.peek(at - 1) == "IDENTIFIER" and code.peek(at + 1)
        if is_name and session.variables.starting(code.part(at + 1, at + 2)):
            fix, found = "give the variable a constant", mentions_in(code)
            raise NotFollowedError(
                "this statement, which takes a name from a variable,", fix, found
            )
    code = without_result_scan(code, session)
    if code.peek() == "UPDATE" and (parts := split_update(code, session)):
        for part in parts:
            _sql(part, session)
        return
    if code.peek() not in _QUERY_STARTS | WRITES:
        _dispatch(code, session)
        return
    targets, words = assignments.take_into(code, session), code.words()
    verbs = (at for at in range(len(code.tokens)) if code.peek(at) in WRITES)
    is_write = any(code.peek(at - 1) in ("", "(", ")") and code.peek(at + 1) != "(" for at in verbs)
    if code.peek() == "INSERT" and words & {"EXEC", "EXECUTE"} and session.language.select_assigns:
        _insert_from_call(code, session)
    elif not (is_write or "INTO" in words):
        _query(code, targets, session)
    elif not (targets or (session.collector and "RETURNING" in words)):
        _dispatch(code, session)
    elif step := _written_rows(code, len(targets), session):
        note_calls(code, session)
        rows = trees.select_from(trees.table(step.name.relation))
        if targets:
            store(targets, rows, code, session, "RETURNING")
        elif session.collector:
            session.add_rows(session.collector, rows, code, "RETURN")
    elif targets:
        raise code.restarted().unexpected("RETURNING before INTO")


def _written_rows(code: Cursor, width: int, session: Session) -> ScriptTable | None:
    """The step with the rows of its RETURNING, or of the SELECT after a WITH that writes."""
    rest = code.restarted()
    rest.until(("SELECT", *WRITES))
    if rest.peek() != "SELECT" or not width:
        return returned_rows(code, session.script)
    step = session.new_step("a row", code, [f"column{at + 1}" for at in range(width)])
    code.tokens[rest.at : rest.at] = written(f"INSERT INTO {step.name.relation}", code.tokens[0])
    returned_rows(code, session.script)
    return step


def _dispatch(code: Cursor, session: Session) -> None:
    verb = code.peek() if session.is_scheduled else ""
    if verb in ("DROP", "TRUNCATE") or (
        verb in ("DELETE", "UPDATE") and "WHERE" not in code.words()
    ):
        session.emptied.update(code.all_texts())
    is_sure = session.script.purpose is Purpose.RUN_IN_ORDER and not session.guards
    if session.is_script or is_sure or not _changes_no_rows(code, session):
        first = len(session.script.uses)
        read_statement(code, session.script)
        note_calls(code, session)
        _outdate_values(session.script.uses[first:], session)


def _outdate_values(uses: list[tuple[int, Reference, bool]], session: Session) -> None:
    """A run puts a variable's query in its place, which is right until its tables change."""
    inlined = session.variables.inlined
    changed = {one.name.relation.lower() for _, one, is_written in uses if is_written}
    for name in session.outdated.keys() & inlined.keys():
        if any(token.text.lower() in changed for token in inlined[name]):
            inlined[name] = session.outdated[name]


def _changes_no_rows(code: Cursor, session: Session) -> bool:
    """Code that may not run leaves indexes and constraints as the files declare them."""
    head = {code.peek(at) for at in range(5)}
    if code.peek() not in ("ALTER", "CREATE", "DROP"):
        return False
    if code.peek() == "CREATE" and code.peek(1) in ("TYPE", "DOMAIN"):
        name = session.script.placed(code.part(2, len(code.tokens)).name())
        is_for_run = code.traits.native and session.is_scheduled
        return is_for_run or str(name) in session.script.definitions.types
    if "INDEX" not in head and (code.peek(), code.peek(1)) != ("ALTER", "TABLE"):
        return False
    found, may_run = mentions_in(code), code.traits.native and not session.is_scheduled
    if may_run and found.defines:
        not_followed(code, session.script).is_followed = True
    elif may_run and found.adds_constraints:
        what = "this constraint, which a run leaves out,"
        not_followed(code, session.script, what, changes_rows=False)
    return not found.defines


def _query(code: Cursor, targets: list[assignments.Assignee], session: Session) -> None:
    """In a script, a query that neither sets nor calls anything is read as plain SQL."""
    called = (text in session.routines for text in code.all_texts())
    sets = session.language.mark == "@" and session.variables.named_in(code)
    if session.is_script and not (targets or sets or any(called)):
        _dispatch(code, session)
        return
    count = session.statement_count
    query = session.with_calls_made(code.ahead().query(), code)
    if targets := targets or assignments.assigning_outputs(query, session):
        assignments.select_into(targets, query, code, session)
    elif session.collector is session.frames[-1].result:  # the last query is the function's result
        session.set_rows(session.frames[-1].result, query, code, "RETURN")
    elif session.collector:
        session.add_rows(session.collector, query, code, "RETURN")
    elif not query.find(exp.Table):
        if count == session.statement_count and code.traits.native:
            _dispatch(code, session)  # it may call what the model lacks
    else:
        step = assign(session.new_step("a query", code), query, code, session.script, "SELECT")
        assignments.note_rows(step.name.relation, code, session)


def _insert_from_call(code: Cursor, session: Session) -> None:
    head = code.until(("EXEC", "EXECUTE"))
    with session.collecting(code) as rows:
        follow_plain(code.rest(), session)
    step = session.new_step("a result", code)
    assign(step, session.variables.rows_of(rows), code, session.script, "EXECUTE")
    head.tokens += written(f"SELECT * FROM {step.name.relation}", head.tokens[-1])
    read_statement(head, session.script)


def rows_from(code: Cursor, session: Session) -> exp.Query:
    """The rows of a query, of a write, of a cursor or of dynamic SQL."""
    variables = session.variables
    found = variables.starting(code)
    if found and found[0].is_list:
        code.at += 2 * found[1] - 1
        open_declared(found[0], code, session)
        return variables.rows_of(found[0])
    if code.peek() in _QUERY_STARTS and not code.words() & {"RETURNING"}:
        return session.with_calls_made(code.query(), code)
    with session.collecting(code) as rows:
        if code.peek() in (*WRITES, "CALL", "EXECUTE", "WITH"):
            follow_plain(code.rest(), session)
        else:
            dynamic_sql.read_execute(code, session)
    return variables.rows_of(rows)


def _return(code: Cursor, session: Session) -> None:
    frame, word = session.frames[-1], code.take("NEXT", "QUERY")
    if frame.skip_row and code.peek() == "NULL":
        frame.skip_row()
    result = frame.result if frame.result.step and (code or word) else None
    if result and (word == "QUERY" or (code.peek(1) == "(" and code.take("TABLE"))):
        rows = code.group() if code.peek(-1) == "TABLE" else code
        session.add_rows(result, rows_from(rows, session), code, "RETURN")
    elif result and not code:
        return_outputs(frame, code, session)
    elif result:
        before = session.here() if word else []
        with session.attempt(code):
            session.set_value(result, value_of(code, session), code, "RETURN")
        session.join([*before, *session.here()])
    if not word:
        control_flow.leave_routine(session)


def _pipe_row(code: Cursor, session: Session) -> None:
    row = code.group()
    row.tokens[:0] = written("NEXT", code.tokens[0])
    _return(row, session)


def _call(
    code: Cursor, session: Session, targets: list[assignments.Assignee] | None = None
) -> None:
    """What follows CALL, or a call without it."""
    name = Name.of(code.parts())
    owner = session.variables.get(name.schema.lower())
    if name.relation.lower() == "raise_application_error":
        control_flow.read_raise(code, session)
    elif name.relation.lower() == "sp_executesql":
        dynamic_sql.read_executesql(code, session)
    elif session.routines_named(name) or not (owner or _MOVES_NO_DATA.fullmatch(str(name).lower())):
        listed = code.group() if code.peek() == "(" else code.until(("WITH", "INTO"))
        result = session.previous = call_named(name, read_arguments(listed, session), code, session)
        is_wanted = result.is_record or session.language.bare_names == "outside queries"
        if targets := read_assignees(code, session) if code.take("INTO") else targets:
            store(targets, session.variables.rows_of(result), code, session, "CALL")
        elif session.collector and is_wanted:
            session.add_rows(session.collector, session.variables.rows_of(result), code, "RETURN")


def _execute(code: Cursor, session: Session) -> None:
    """A procedure, a task, a prepared statement or a text."""
    language = session.language
    is_text = code.peek() == "(" or (language.execute_takes_text and not session.is_script)
    if code.peek() == "AS":  # whose rights the rest has
        return
    if (
        code.take("IMMEDIATE")
        or is_text
        or session.variables.get(f"prepared {code.peek().lower()}")
    ):
        dynamic_sql.read_execute(code, session)
    elif not read_system_call(code, session.script):
        code.take("TASK")
        targets = read_assignees(code.until(("=",)), session) if code.peek(1) == "=" else None
        code.take("=")
        if code.peek().startswith("@"):
            name, rest = trees.column(code.peek().lower()), code.part(code.at + 1, len(code.tokens))
            text = trees.call(
                "concat", trees.literal("EXEC "), name, trees.literal(f" {rest.text}")
            )
            shared = [(v.name, trees.column(v.name)) for v in session.variables.named_in(rest)]
            dynamic_sql.follow_text(text, shared, code, session)
        else:
            _call(code, session, targets)


def _set(code: Cursor, session: Session) -> None:
    """A variable, or a setting."""
    traits, variables = code.traits, session.variables
    is_marked = bool(code.take(*traits.set_variable_words))
    if traits.variables == "marked" and (is_marked or not traits.set_variable_words):
        _set_inlined(code, session)
        return
    has_list = session.language.mark == "@" and "CURSOR" not in code.words()
    takes_any = is_marked or (traits.variables == "bare" and not traits.set_variable_words)
    for item in code.items() if has_list else [code.rest()]:
        if variables.starting(item) or item.peek() == "(" or (takes_any and item.peek() != "@"):
            assignments.read_assignment(item, session)
        elif not has_list:
            _dispatch(code.restarted(), session)


def _set_inlined(code: Cursor, session: Session) -> None:
    """`SET a = value` or `SET (a, b) = (...)`, where a value may be a table's name, or must run."""
    names = code.names() if code.peek() == "(" else (code.name().relation,)
    if not names:
        raise code.unexpected("the name of a variable")
    code.expect("=", "TO")
    values = code.group() if names[1:] else code.rest()
    inlined, place = session.variables.inlined, code.tokens[0]
    if "SELECT" in values.words():
        query = session.prepared(values, is_kept=True)
        is_list = query.take("SELECT")
        targets = [assignments.Assignee(session.new_variable(f"${name}", code)) for name in names]
        with session.attempt(code, *(target.variable for target in targets)):
            store(targets, assignments.select_of(query, session), code, session, "SET")
        for name, target in zip(names, targets, strict=True):
            step = written(f"SELECT value FROM {target.variable.step}", place)
            inlined[name.lower()] = session.outdated[name.lower()] = step
        if is_list or not code.traits.is_engine:
            return
    else:
        session.outdated = {
            k: v for k, v in session.outdated.items() if k not in map(str.lower, names)
        }
    for name, value in zip(names, values.items() if names[1:] else [values], strict=False):
        fits = len(value.tokens) <= _LARGEST
        inlined[name.lower()] = value.tokens if fits else written("NULL", place)
        if not fits:  # any later query may use it
            not_followed(value, session.script, f"the very large value of {name}", writes_any=True)


def _do(code: Cursor, session: Session) -> None:
    if session.language.blocks_in_scripts:  # MySQL's, which takes an expression
        _perform(code, session)
    elif (body := quoted_blocks(code, "DO", "PLPGSQL")) is None:
        raise NotFollowedError("DO in another language", "write it in PL/pgSQL", mentions_in(code))
    else:
        words = {text for block in body for text in block.code.all_texts()}
        with session.scope(outer=()):
            follow_frame(Frame(), body, words, code, session)


def _perform(code: Cursor, session: Session) -> None:
    code.tokens[0] = like(code.tokens[0], TokenType.SELECT, "SELECT")
    collector, session.collector = session.collector, None
    try:
        _sql(code, session)
    finally:
        session.collector = collector


def _for_all(code: Cursor, session: Session) -> None:
    with session.scope(), session.maybe():
        declare_constants(code.identifier(), code, session)
        code.until({*WRITES, "EXECUTE"})
        follow_plain(code.rest(), session)


def _rollback(code: Cursor, session: Session) -> None:
    """In a block, the tables may be as they were when the routine was called."""
    begun = session.transaction
    if not session.order.is_plain:
        starts = [frame.start.number for frame in session.frames if frame.start]
        session.order.join(session.order.now, *([begun.start] if begun else starts[:1]))
    elif begun:
        fix = "take out the statements that it undoes"
        undone = not_followed(code, session.script, code.peek(-1), fix=fix)
        undone.needs_writes = True
        for statement in begun.statements:
            add_code(undone, code_of(statement, session.script), session.script)
        session.transaction = begun if code.peek() == "TO" else None


def _begin(code: Cursor, session: Session) -> None:
    session.transaction = Transaction(session.order.now, [])


def _commit(code: Cursor, session: Session) -> None:
    session.transaction = None if session.order.is_plain else session.transaction
    _dispatch(code.restarted(), session)


def _nothing(code: Cursor, session: Session) -> None:
    pass


_Reader = Callable[[Cursor, Session], None]
_ANYWHERE: dict[str, _Reader] = {
    **dict.fromkeys(("EXEC", "EXECUTE"), _execute),
    **dict.fromkeys(("ABORT", "ROLLBACK"), _rollback),
    **dict.fromkeys(("BEGIN TRANSACTION", "BEGIN", "START TRANSACTION"), _begin),
    **dict.fromkeys(("COMMIT", "END"), _commit),
    "CALL": _call,
    "DO": _do,
    "SET": _set,
}
_IN_BLOCKS: dict[str, _Reader] = {
    **dict.fromkeys(("DECLARE", "LET"), read_declare),
    **dict.fromkeys(("BREAK", "CONTINUE", "EXIT", "ITERATE", "LEAVE"), control_flow.read_exit),
    **dict.fromkeys(("RAISE", "RESIGNAL", "SIGNAL", "THROW"), control_flow.read_raise),
    **dict.fromkeys(("MOVE", "NULL", "REVERT", "SAVE", "WAITFOR"), _nothing),
    "FETCH": assignments.read_fetch,
    "FORALL": _for_all,
    "GET": assignments.read_diagnostics,
    "GOTO": control_flow.read_goto,
    "OPEN": read_open,
    "PERFORM": _perform,
    "PIPE ROW": _pipe_row,
    "PREPARE": dynamic_sql.read_prepare,
    "RAISERROR": control_flow.read_raiserror,
    "RETURN": _return,
}
