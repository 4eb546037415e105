"""Blocks, branches, loops, handlers and jumps."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext

from sqlglot import TokenType, exp

from lineage.readers.sql.cursor import Cursor
from lineage.readers.sql.procedural.assignments import read_assignees, store, value_of
from lineage.readers.sql.procedural.blocks import Begin, Block, Branches, Handler, Loop
from lineage.readers.sql.procedural.code_state import Moment, Session, Target, may_be_set
from lineage.readers.sql.procedural.constant_text import any_of, outcome
from lineage.readers.sql.procedural.declarations import new_cursor
from lineage.readers.sql.procedural.stored_code import NOTICE_LEVELS, variable_name
from lineage.readers.sql.procedural.variable_values import in_order
from lineage.readers.sql.script_table import ScriptTable
from lineage.readers.sql.step_tables import assign, guard
from lineage.readers.sql.variables import Variable
from lineage.sql import trees
from lineage.sql.names import name_of
from lineage.sql.parse.tokens import on_this_level, places, written

_SEVEREST_NOTICE = 10
_OF_EARLIER_ROUNDS = ("CONFLICT", "DUPLICATE", "IGNORE", "NEXTVAL", "RETURNING", "SELECT")
_NO_ROWS = re.compile("FOUND|02000", re.IGNORECASE)
CATALOG = re.compile(
    r"pg_\w+|(pg_catalog|information_schema|sys|tempdb\.\w+)\..+|(dbo\.)?sys(objects|columns|indexes)"
    r"|(user|all|dba)_(objects|tables|tab_columns|views|indexes|constraints|sequences|synonyms)"
)
"""A test of whether an object exists says nothing of the data."""


def follow_begin(block: Begin, session: Session) -> None:
    frame, outside = session.frames[-1], session.frames[-1].without_rows
    declared = [one for one in block.body if isinstance(one, Handler)]
    of_rows = [one for one in declared if one.continues and _NO_ROWS.search(one.condition.text)]
    handlers = [*block.handlers, *([one.body] for one in declared if one not in of_rows)]
    frame.without_rows = [*outside, *of_rows]
    scope = session.scope(block.label) if session.language.needs_semicolons else nullcontext()
    with scope, session.target("block", block.label):
        if handlers:
            _follow_handled(block, handlers, session)
        else:
            session.follow_all(block.body)
    frame.without_rows = outside


def _follow_handled(block: Begin, handlers: Sequence[Sequence[Block]], session: Session) -> None:
    """A handler finds the tables as they were before or after the block.

    One that may read a table finds them as they were at any moment, as each finds the variables.
    """
    start, first, jumps = session.here(), len(session.assigned), len(session.jumps)
    with session.target("handled") as handled, session.guarded(None):
        handled.catches_no_rows = "NO_DATA_FOUND" in block.code.words()
        session.follow_all(block.body)
        ends, raised, handled.exits = session.here(), handled.exits, []
        unraised = session.no_jump_since(jumps)
    script, code, variables = session.script, block.code, session.variables
    last = Moment(session.order.now, dict(variables.known))
    words = {word for handler in handlers for one in handler for word in one.code.words()}
    reads_tables = not words.isdisjoint(("CALL", "EXEC", "FROM", "PERFORM"))
    counts = Counter(session.assigned[first:])
    steps = [
        v.step for v in counts if counts[v] > 1 and not v.is_record and variables.get(v.name) is v
    ]
    if reads_tables or steps:
        session.order.join(*range(start[0].number, last.number + 1))
    if reads_tables:
        last, steps = last._replace(number=session.order.now), []
    kept = {s: assign(session.new_step("a value", code), _all_of(s), code, script) for s in steps}
    session.join([*start, *raised, last])
    for name, copy in kept.items():
        assign(session.steps[name], _all_of(copy.name.relation), code, script)
    causes = [*([exp.Not(this=unraised)] if unraised else ()), *_values_tried(session)]
    step = guard(trees.any_of(causes), code, script) if causes else None
    failed = session.here()
    for handler in handlers:
        session.join(failed)
        with session.guarded(step):
            session.follow_all(handler)
        ends += session.here()
    session.join(ends)


def _values_tried(session: Session) -> list[exp.Expr]:
    """A function that only reads has handlers to test its arguments, as in `is_number(text)`."""
    routine, variables = session.frames[-1].routine, session.variables
    if not routine or routine.kind != "FUNCTION" or routine.has_effects(session.routines):
        return []
    return [
        trees.is_set(exp.Subquery(this=variables.rows_of(one)))
        for one in session.frames[-1].parameters
        if not one.is_record
    ]


def _all_of(step: str) -> exp.Query:
    return trees.select_from(trees.table(step))


def condition(code: Cursor, session: Session, subject: Cursor | None = None) -> exp.Expr | None:
    """TRUE or FALSE if literals decide it, and None if other things do that are no data."""
    code = session.prepared(code.restarted())
    for at in places(code.tokens, TokenType.UPDATE):  # in a trigger: is the column set?
        code.tokens[at : at + 4] = written("random() > 0", code.tokens[at])
    if not code:
        return None
    unknown = Variable("a condition")
    with session.attempt(code, unknown):
        if subject:
            compared = exp.Paren(this=value_of(session.prepared(subject.restarted()), session))
            test = trees.is_in(compared, [value_of(item, session) for item in code.items()])
        else:
            test = value_of(code, session)
        if (holds := outcome(session.with_constants(test))) is not None:
            return exp.Boolean(this=holds)
        tables = [name_of(table).lower() for table in test.find_all(exp.Table)]
        if subject or session.variables.named_in(code) or not all(map(CATALOG.fullmatch, tables)):
            return test
        return test if not tables and test.find(exp.Column, exp.Anonymous) else None
    return exp.Subquery(this=session.variables.rows_of(unknown))


def follow_branches(block: Branches, session: Session) -> None:
    ends: list[Moment] = []
    with ExitStack() as otherwise:
        for at, (written_test, body) in enumerate(block.branches):
            test = condition(written_test, session, block.subject) if written_test else None
            code = written_test or block.code
            if test == exp.false():
                session.pass_over(body)
                continue
            if test == exp.true():
                session.pass_over(one for _, later in block.branches[at + 1 :] for one in later)
                test = written_test = None
            step = guard(test.copy(), code, session.script) if test else None
            start = session.here()
            with session.guarded(step):
                session.follow_all(body)
            ends += session.here()
            if written_test is None:
                break
            session.join(start)
            if test and block.branches[at + 1 :]:
                failed = exp.Not(this=exp.Is(this=exp.Paren(this=test), expression=exp.true()))
                otherwise.enter_context(session.guarded(guard(failed, code, session.script)))
        else:
            ends += session.here()
    session.join(ends)


def follow_loop(block: Loop, session: Session) -> None:
    script, head, code = session.script, session.prepared(block.head.restarted()), block.head
    word = head.take("WHILE", "FOREACH", "FOR")
    with session.scope(block.label) if word[:1] == "F" else nullcontext():
        rows, fetch = _loop_rows(word, head, block, session) if word[:1] == "F" else (None, None)
        changing = may_be_set(block.code.part(len(head.tokens), len(block.code.tokens)))
        for variable in filter(None, map(session.variables.get, changing)):
            session.forget(variable)
        for variable in session.variables.named_in(block.code):
            variable.constant = None
        goes_on = guard(exp.true(), code, script)
        jumps, start = len(session.jumps), session.join(session.here())
        with session.target("loop", block.label) as loop:
            test = condition(head.rest(), session) if word == "WHILE" else None
            first, *others = (trees.table(name) for name in (goes_on.name.relation, *(rows or ())))
            query = trees.select({"holds": trees.literal(1)}, first, test)
            query.set("joins", [exp.Join(this=other) for other in others])
            step = assign(session.new_step("a round", code, ["holds"]), query, code, script, "LOOP")
            loop.exits += session.here() if word else []
            with session.guarded(step):
                if fetch:
                    with session.attempt(head):
                        fetch()
                session.follow_all(block.body)
                _end_round(block, loop, goes_on, jumps, session)
            start.moments.extend(moment.number for moment in session.here())
            loop.exits = loop.exits or session.here()
            session.is_reached &= bool(word)


def _end_round(
    block: Loop, loop: Target, goes_on: ScriptTable, jumps: int, session: Session
) -> None:
    """What may leave the loop steers all of its later rounds."""
    if loop.repeats:
        session.join([*session.here(), *loop.repeats])
    if block.until and session.is_reached:
        jump_if(condition(block.until, session), loop, loop.exits, block.until, session)
    if session.is_reached and (test := session.no_jump_since(jumps)):
        query = trees.select({"holds": trees.literal(1)}, where=test)
        assign(goes_on, query, block.head, session.script, "IF")


def _loop_rows(
    word: str, head: Cursor, block: Loop, session: Session
) -> tuple[list[str], Callable[[], None] | None]:
    """The steps whose rows a loop runs over, and what sets its variables in each round."""
    names = head.until(("IN", "AS", "SLICE", "SELECT", "WITH"))
    head.at += 2 * (head.peek() == "SLICE")
    rows, own = new_cursor("the rows of a loop", head, session), session.variables.scopes[-1].names
    name = names.tokens[0].text.lower() if names else ""
    is_declared = session.language.execute_takes_text and session.variables.get(name)
    shows_columns = head.take("IN", "AS") != "IN"
    with session.attempt(head, rows):
        if bounds := read_bounds(head):
            low, high = (exp.Paren(this=value_of(bound, session)) for bound in bounds)
            rows, is_declared = session.new_variable(name, head), None
            query = trees.select({name: low}, where=exp.LTE(this=low.copy(), expression=high))
            assign(session.steps[rows.step], query, head, session.script, "FOR")
        elif word == "FOREACH" and head.take("ARRAY"):
            array, rows = exp.Paren(this=value_of(head, session)), session.new_variable(name, head)
            element = exp.Bracket(this=array.copy(), expressions=[trees.literal(1)])
            query = trees.select({name: element}, where=trees.is_set(array.copy()))
            assign(session.steps[rows.step], query, head, session.script, "FOR")
            if listed := isinstance(array.this, exp.Array) and array.this.expressions:
                texts = (text for one in listed for text in session.texts(one, head))
                session.variables.known[rows] = any_of(texts)
        else:
            found = session.rows_from(head)
            session.set_rows(
                rows, in_order(found) if _keeps_state(block.body) else found, head, "FOR"
            )
    rows.is_list = False
    for field in session.variables.fields.get(rows.step, ()) if shows_columns else ():
        session.declare(column := session.new_variable(field, head))
        session.set_rows(column, trees.select({field: trees.column(field)}, rows.step), head, "FOR")
    if not is_declared:
        own.update(dict.fromkeys((name, f":{name}"), rows))
        return session.variables.steps(rows), None

    def fetch() -> None:
        targets = read_assignees(names, session)
        store(targets, session.variables.rows_of(rows), head, session, "FOR")

    return session.variables.steps(rows), fetch


def _keeps_state(body: Sequence[Block]) -> bool:
    """Whether a round may depend on those before it, unlike a plain INSERT ... VALUES."""
    return any(
        not one.code.restarted().words().isdisjoint(_OF_EARLIER_ROUNDS)
        or (
            any(_keeps_state(inner) for _, inner in one.branches)
            if isinstance(one, Branches)
            else one.code.restarted().peek() != "INSERT"
        )
        for one in body
    )


def read_bounds(head: Cursor) -> tuple[Cursor, Cursor] | None:
    """The bounds of `1..n` or `1 TO n`. The first dot may be the end of a number."""
    head.take("REVERSE")
    for at in on_this_level(head.tokens, head.at):
        word, before = head.peek(at - head.at), head.peek(at - head.at - 1)
        if word == "TO" or (word == "." and before.endswith(".")):
            high = head.part(at + 1, len(head.tokens)).until(("BY",))
            return head.part(head.at, at - (before == ".")), high
    return None


def jump_if(
    test: exp.Expr | None, target: Target, arrivals: list[Moment], code: Cursor, session: Session
) -> None:
    if not (session.script.purpose and isinstance(test, exp.Boolean)):
        with session.maybe(guard(test, code, session.script) if test else None):
            session.jump(target, arrivals)
    elif test.this:
        session.jump(target, arrivals)


def read_exit(code: Cursor, session: Session) -> None:
    """What follows EXIT, LEAVE, BREAK, CONTINUE or ITERATE."""
    repeats = code.peek(-1) in ("CONTINUE", "ITERATE")
    label = code.identifier().lower() if code and code.peek() != "WHEN" else ""
    fitting = (
        t
        for t in reversed(session.targets)
        if (t.label.lower() == label if label else t.kind == "loop")
    )
    if target := next(fitting, None):
        arrivals = target.repeats if repeats else target.exits
        if code.take("WHEN"):
            jump_if(condition(code.rest(), session), target, arrivals, code, session)
        else:
            session.jump(target, arrivals)


def read_raise(code: Cursor, session: Session) -> None:
    """What follows RAISE, THROW or SIGNAL. Without a handler, it ends the outermost routine."""
    if code.peek() in NOTICE_LEVELS:
        return
    handled = [target for target in session.targets if target.kind == "handled"]
    for target in handled[-1:] or [t for t in session.targets if t.kind == "routine"][:1]:
        session.jump(target, target.exits)


def read_raiserror(code: Cursor, session: Session) -> None:
    """It only leaves a block with a handler, and only if it is severe."""
    severity = code.bracketed_items()[1:2]
    is_notice = any(one.text.isdigit() and int(one.text) <= _SEVEREST_NOTICE for one in severity)
    if not is_notice and any(target.kind == "handled" for target in session.targets):
        with session.maybe():
            read_raise(code, session)


def leave_routine(session: Session) -> None:
    for target in [t for t in session.targets if t.kind in ("routine", "script")][-1:]:
        session.jump(target, target.exits)


def read_goto(code: Cursor, session: Session) -> None:
    frame, label = session.frames[-1], variable_name(code).lower()
    arrivals: list[Moment] = []
    for target in [t for t in session.targets if t.kind in ("routine", "script")][-1:]:
        session.jump(target, arrivals)
    if label in frame.labels:
        frame.labels[label].moments.extend(moment.number for moment in arrivals)
    else:
        frame.gotos.setdefault(label, []).extend(arrivals)


def pass_label(label: str, session: Session, *, is_alone: bool) -> None:
    """GOTO may also come back to it, with any values."""
    frame = session.frames[-1]
    frame.labels[label] = session.join([*session.here(), *frame.gotos.pop(label, ())])
    for variable in list(session.variables.known) if is_alone else ():
        session.forget(variable)
