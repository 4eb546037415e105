"""Following a call into its routine, with its arguments in and its results out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial

from sqlglot import exp

from lineage.model import Column
from lineage.model.versions import Effect
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.names_in_code import Mentions
from lineage.readers.sql.procedural.assignments import Assignee, store, value_of
from lineage.readers.sql.procedural.blocks import Block
from lineage.readers.sql.procedural.code_state import Frame, NotFollowedError, Session
from lineage.readers.sql.procedural.constant_text import LITERALS
from lineage.readers.sql.procedural.declarations import (
    declare_constants,
    declare_row_count,
    typed_variable,
)
from lineage.readers.sql.procedural.stored_code import StoredCode, variable_name
from lineage.readers.sql.procedural.variable_values import one_row
from lineage.readers.sql.script import Code
from lineage.readers.sql.script_table import Reference, ScriptTable
from lineage.readers.sql.sql_in_strings import HOLE
from lineage.readers.sql.step_tables import assign
from lineage.readers.sql.unfollowed import note, unfollowed_gap
from lineage.readers.sql.variables import Scope, Variable
from lineage.sql import trees

Arguments = Sequence[tuple[str, exp.Expr]]
"""Each value, after its parameter's name if the call gives that."""

_ONLY_IN = "only in"
"""In the `meta` of a T-SQL argument without OUTPUT."""
_OFTEN, _LONG = 12, 60
"""A routine that was followed so many times, and took so many writes, is not followed anew."""
_DEEPEST, _MOST_STATEMENTS = 40, 200_000


def read_arguments(code: Cursor, session: Session) -> Arguments:
    found: list[tuple[str, exp.Expr]] = []
    for item in code.items():
        is_named = item.peek(1) in ("=>", ":=") or (item.peek(1) == "=" and item.peek()[:1] == "@")
        name = variable_name(item).lower() if is_named else ""
        item.at += is_named
        value = item.until(("OUT", "OUTPUT"), at_least_one=True)
        is_word = len(value.tokens) == 1 and value.peek().isidentifier() and value.peek() != "NULL"
        if value.peek() == "DEFAULT":
            found.append((name, exp.Var(this="DEFAULT")))
        elif is_word and session.language.select_assigns and not session.variables.named_in(value):
            found.append((name, trees.literal(value.text)))
        else:
            found.append((name, value_of(value, session)))
            found[-1][1].meta[_ONLY_IN] = session.language.select_assigns and not item
    return found


def call_named(name: Name, arguments: Arguments, code: Cursor, session: Session) -> Variable:
    """Gives what it returns. Of overloads that differ only in types, any may be meant."""
    names = [name for name, _ in arguments]
    fitting = [one for one in session.routines_named(name) if one.places_of(names) is not None]
    if not fitting or any(one.body is None for one in fitting):
        fix = "write it in SQL, and give it the arguments that it declares"
        raise _not_followed(name, f"the call of {name}", fix)
    if len(fitting) == 1:
        return call(fitting[0], arguments, code, session).result
    result = session.new_variable(str(name), code)

    def call_one(routine: StoredCode) -> None:
        _copy(call(routine, arguments, code, session).result, Assignee(result), code, session)

    session.each_of([partial(call_one, routine) for routine in fitting])
    return result


def _not_followed(routine: Name, what: str, fix: str) -> NotFollowedError:
    return NotFollowedError(what, fix, Mentions(calls=[routine], runs=[routine]))


def call(routine: StoredCode, arguments: Arguments | None, code: Cursor, session: Session) -> Frame:
    """Without `arguments`, nothing is known of them."""
    if len(session.frames) > _DEEPEST or session.statement_count > _MOST_STATEMENTS:
        what, fix = f"this call of {routine.name}, among so many,", "make fewer nested calls"
        raise _not_followed(routine.name, what, fix)
    session.statement_count += 1
    if caller := session.frames[-1].routine:
        caller.calls[routine] = None
    given: dict[int, exp.Expr] = {}
    places = routine.places_of([name for name, _ in arguments or ()])
    for at, (_, value) in zip(places or (), arguments or (), strict=False):
        if not isinstance(value, exp.Var):  # DEFAULT
            given[at] = exp.Array(expressions=[given[at], value]) if at in given else value
    active = next((frame for frame in session.frames if frame.routine is routine), None)
    if active and session.script.purpose:
        what, fix = f"this call of {routine.name} by itself", "write it as a recursive query"
        raise _not_followed(routine.name, what, fix)
    if not active and arguments is not None and (shared := _shared(routine, session)):
        _add_call(shared, given, code, session)
        return shared[0]
    is_anew = active or session.script.purpose
    reused, calls = (None, None) if is_anew else _reused(routine, session)
    variables, frame = session.variables, active or reused or _new_frame(routine, session)
    outside = set(variables.known)
    for at, value in given.items():
        passed = variables.whole(value)
        if passed and passed.is_table:
            frame.parameters[at] = passed
        elif routine.parameters[at].mode != "OUT":
            _pass(value, frame.parameters[at], code, session)
            if calls:
                session.forget(frame.parameters[at])
    if calls:
        assign(calls, one_row([trees.literal(1)]), code, session.script, "CALL")
    if frame.start:
        frame.start.moments.append(session.order.now)
        frame.returns.append(after := session.join(session.here()))
        after.moments.extend(filter(None, [frame.end]))
    else:
        left_out = set(range(len(frame.parameters))) - given.keys()
        with session.guarded(calls) if calls else nullcontext():
            _follow_body(frame, routine, set() if arguments is None or calls else left_out, session)
    for at, value in given.items():
        passed, field = variables.meant_by(value)
        if passed and "OUT" in routine.parameters[at].mode and not value.meta_get(_ONLY_IN):
            _copy(frame.parameters[at], Assignee(passed, field), code, session)
    # What is known is copied at each branch, so that of the routine's variables must not pile up.
    for variable in variables.known.keys() - outside - {frame.result}:
        if variables.get(variable.name) is not variable:
            session.forget(variable)
    return frame


def _pass(value: exp.Expr, parameter: Variable, code: Cursor, session: Session) -> None:
    literal = session.with_constants(value)
    session.set_value(parameter, value.copy(), code, "CALL")
    parameter.constant = literal if isinstance(literal, LITERALS) else None


def _reused(routine: StoredCode, session: Session) -> tuple[Frame | None, ScriptTable | None]:
    """Routines that each call the next one twice would never end, if each call were followed."""
    key, often = (routine, session.order.here.session), routine.stretches[-_OFTEN:]
    if key not in session.reused and len(often) == _OFTEN and not routine.needs_caller:
        is_long = all(last - first > _LONG for first, last in often)
        if is_long and routine.calls and often[0][0] >= session.session_start:
            frame = _new_frame(routine, session)
            if not (session.collector or any(one.is_record for one in frame.parameters)):
                calls = session.new_step("a call", routine.after_name, ["made"])
                session.reused[key] = frame, calls
    return session.reused.get(key, (None, None))


def _shared(routine: StoredCode, session: Session) -> tuple[Frame, ScriptTable] | None:
    """A log is written from thousands of places. Its routine is then followed once for them all.

    Uncalled routines run in any order, so that loses nothing while no statement empties its tables.
    """
    gives_rows = session.collector and session.language.select_assigns
    if not session.is_scheduled or len(routine.stretches) < _OFTEN or gives_rows:
        return None
    if routine not in session.shared:
        frame, tables = _new_frame(routine, session), _tables_of(routine, session)
        is_tied = routine.needs_caller or any("OUT" in one.mode for one in routine.parameters)
        is_tied |= any(one.is_record for one in frame.parameters)
        is_tied |= any(
            r.name.relation in session.emptied or (r.table and r.table.is_step) for r in tables
        )
        calls = session.new_step("a call", routine.definition.code, ["made"])
        session.shared[routine] = None if is_tied else (frame, calls)
    return session.shared[routine]


def _tables_of(routine: StoredCode, session: Session) -> list[Reference]:
    """The tables that its first call read or wrote, also temporary ones."""
    uses = session.script.uses_between(*routine.stretches[0])
    return [one for _, one, _ in uses if not (one.table and one.table.label)]


def _add_call(
    shared: tuple[Frame, ScriptTable],
    given: dict[int, exp.Expr],
    code: Cursor,
    session: Session,
) -> None:
    steps = [session.steps[one.step] for one in shared[0].parameters]
    values = [(steps[at], one) for at, one in given.items() if one.find(exp.Column, exp.Table)]
    for step, value in (*values, (shared[1], trees.literal(1))):
        variable = session.variables.whole(value)
        source = session.steps.get(variable.step) if variable and not variable.is_record else None
        key = step, session.order.here, source, source and len(source.changes)
        if not (source or step is shared[1]) or key not in session.passed:
            session.passed.add(key)
            assign(step, one_row([value.copy()]), code, session.script, "CALL")
            step.changes[-1].effect = Effect.INSERT


def follow_shared(session: Session) -> None:
    done: set[StoredCode] = set()
    while routine := next((one for one in session.shared if one not in done), None):
        done.add(routine)
        if shared := session.shared[routine]:
            with session.scheduled(routine), session.guarded(shared[1]):
                _follow_body(shared[0], routine, set(), session)
    for routine in (one for one in done if session.shared[one]):
        names = [reference.name for reference in _tables_of(routine, session)]
        if any(name.relation in session.emptied for name in names):
            what = f"the order of the many calls of {routine.name}"
            at = routine.definition.code.start
            gap = unfollowed_gap(what, at, "call it from fewer places", changes_rows=False)
            note(gap, Code(Mentions(names, names), routine.search_path, ""), session.script)


def _copy(source: Variable, target: Assignee, code: Cursor, session: Session) -> None:
    variables = session.variables
    if source.is_record:
        session.set_rows(target.variable, variables.rows_of(source), code, "CALL", as_record=True)
    elif session.is_reached:
        store([target], variables.rows_of(source), code, session, "CALL")


def _new_frame(routine: StoredCode, session: Session) -> Frame:
    code, returns = routine.definition.code, routine.returns
    with placed(routine, session):
        parameters = [
            typed_variable(one.name or f"${at}", one.type.restarted(), code, session, False)
            for at, one in enumerate(routine.parameters, 1)
        ]
        has_name = returns.peek()[:1] == "@"
        name = variable_name(returns) if has_name else f"the result of {routine.listed_name}"
        result = typed_variable(name, returns, code, session)
    frame, step = Frame(routine, parameters, result), session.steps[result.step]
    if routine.kind != "FUNCTION" or not code.traits.unnamed_parameters:
        return frame
    pairs = zip(parameters, routine.parameters, strict=True)
    frame.outputs = [variable for variable, one in pairs if "OUT" in one.mode]
    if frame.outputs[1:] or (frame.outputs and result.is_record):
        step.columns = [Column(one.name, code.start) for one in frame.outputs]
        result.is_record = result.is_typed = True
    elif routine.returns.peek() == "TABLE":
        frame.outputs = [session.new_variable(column.name, code) for column in step.own_columns]
    return frame


@contextmanager
def placed(routine: StoredCode, session: Session) -> Iterator[Scope]:
    """Names mean what they do where the routine is defined."""
    script = session.script
    outside = script.database, script.search_path, script.own_schema, script.time_settings
    script.database = routine.name.database or script.database
    script.search_path = routine.path_from(script.search_path)
    script.own_schema = routine.own_schema
    try:
        with session.scope(routine.name.relation, routine.scopes) as scope:
            yield scope
    finally:
        script.database, script.search_path, script.own_schema, script.time_settings = outside


def _follow_body(frame: Frame, routine: StoredCode, defaults: set[int], session: Session) -> None:
    code, result = routine.definition.code, frame.result
    with placed(routine, session) as scope:
        scope.names.update((one.name, one) for one in (*frame.outputs, *[result] * result.is_table))
        for at, written in enumerate(routine.parameters):
            variable = scope.names[f"${at + 1}"] = frame.parameters[at]
            session.declare(variable, written.name.lower())
            if at in defaults and written.default:
                default = value_of(session.prepared(written.default.restarted()), session)
                _pass(default, variable, code, session)
        for variable in frame.parameters if routine.may_recurse(session.routines) else ():
            session.forget(variable)
        collector = session.collector
        session.variables.known |= {} if result.is_record else {result: ("",)}
        session.collector = result if routine.kind == "FUNCTION" else collector
        try:
            follow_frame(frame, routine.body or [], routine.words, code, session)
            held = session.variables.known.get(result, ())
            routine.needs_caller |= result.is_record or HOLE in "".join(held)
        finally:
            session.collector = collector


def follow_frame(
    frame: Frame, body: Sequence[Block], words: set[str], code: Cursor, session: Session
) -> None:
    """The body of a routine, of a trigger or of DO."""
    routine, order, was_script = frame.routine, session.order, session.is_script
    declare_row_count(words, code, session)
    named = (name for name in session.language.engine_values.split() if name.lstrip(":") in words)
    declare_constants(" ".join(named), code, session)
    session.frames.append(frame)
    first, session.is_script = order.now, False
    try:
        with order.inside(routine.listed_name if routine else ""), session.target("routine"):
            frame.start = session.join(session.here())
            session.follow_all(body)
        if frame.outputs and session.is_reached and not (routine and routine.returns_rows):
            return_outputs(frame, code, session)
    finally:
        session.frames.pop()
        session.is_script = was_script
    frame.end = order.now
    for after_call in frame.returns:
        after_call.moments.append(order.now)
    if routine:
        routine.is_called = True
        routine.stretches.append((first, order.now))


def return_outputs(frame: Frame, code: Cursor, session: Session) -> None:
    values = (exp.Subquery(this=session.variables.rows_of(one)) for one in frame.outputs)
    session.add_rows(frame.result, one_row(values), code, "RETURN")
