"""Triggers. Each is followed wherever a write fires it, with the changed rows as NEW and OLD."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from typing import NamedTuple

from sqlglot import TokenType

from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.dispatch import read_statement
from lineage.readers.sql.names_in_code import Mentions, mentions_in
from lineage.readers.sql.procedural.blocks import Block
from lineage.readers.sql.procedural.code_state import Frame, NotFollowedError, Session
from lineage.readers.sql.procedural.control_flow import condition
from lineage.readers.sql.procedural.routine_calls import follow_frame, placed
from lineage.readers.sql.procedural.stored_code import StoredCode
from lineage.readers.sql.script import Reference, ScriptTable
from lineage.readers.sql.step_tables import assign, guard
from lineage.readers.sql.table_queries import all_rows
from lineage.readers.sql.variables import Variable
from lineage.sql import trees
from lineage.sql.parse.tokens import like, written

Rows = Callable[[str], ScriptTable]
"""Gives the step of the "new" or the "old" rows."""

_EVENTS = frozenset({"DELETE", "INSERT", "UPDATE"})


class Trigger(NamedTuple):
    routine: StoredCode
    table: Cursor
    """Its name, as written."""
    target: Reference
    events: frozenset[str]
    comes_first: bool
    """It runs before the write, and may change the new rows."""
    names: Mapping[str, tuple[str, bool]]
    """What the code calls the "new" or the "old" rows, and whether it reads them as a table."""
    test: Cursor | None
    function: Name | None
    fired: set[str]


def read_trigger(routine: StoredCode, session: Session) -> Trigger | None:
    """None if no write of rows fires it."""
    head, language = routine.after_name.restarted(), session.language
    events = _EVENTS & head.ahead().until(("WHEN", "EXECUTE")).words()
    comes_first = "BEFORE" in head.until(("ON",)).words()
    if not (head.take("ON") and events):
        return None
    first = head.at
    target, table = session.script.refer(head.name(), head.start), head.part(first, head.at)
    names = {
        name: (side, language.rows_are_tables)
        for name, side in zip(language.row_names, ("new", "old"), strict=True)
    }
    test = function = None
    while head:
        if head.peek(1) != "." and (side := head.take("NEW", "OLD").lower()):
            is_table = bool(head.take("TABLE"))
            head.take("ROW")
            head.take("AS")
            names[language.row_names[0][:-3] + head.identifier().lower()] = side, is_table
        elif head.take("WHEN"):
            test = head.until(("EXECUTE",))
        elif head.take("EXECUTE FUNCTION", "EXECUTE PROCEDURE", "CALL"):
            function = Name.of(head.parts())
        else:
            head.skip()
    return Trigger(routine, table, target, events, comes_first, names, test, function, set())


def fire_all(
    triggers: list[Trigger], event: str, written: Reference, rows: Rows, session: Session
) -> None:
    script, active = session.script, session.firing
    due = [
        one
        for one in triggers
        if event in one.events and one.target.name.relation.lower() == written.name.relation.lower()
        if script.target(one.target) is script.target(written) and one.routine not in active
    ]
    shared = cache(rows)  # a later trigger sees what an earlier one has set
    for trigger in sorted(due, key=lambda one: not one.comes_first):
        trigger.fired.add(event)
        _fire(trigger, event, shared, session)


def fire_from_outside(trigger: Trigger, session: Session) -> None:
    """Programs that the model lacks may write its table too."""
    code = trigger.routine.definition.code

    def rows(side: str) -> ScriptTable:
        step = session.new_step(side, code)
        return assign(step, all_rows(trigger.target.name), code, session.script)

    if trigger.events - trigger.fired:
        with session.scheduled(trigger.routine), placed(trigger.routine, session):
            _fire(trigger, "UPDATE", rows, session)


def _fire(trigger: Trigger, event: str, rows: Rows, session: Session) -> None:
    routine, code = trigger.routine, trigger.routine.definition.code
    with session.attempt(code):
        runs = (
            next(iter(session.routines_named(trigger.function)), None)
            if trigger.function
            else routine
        )
        if runs is None or runs.body is None:
            found = mentions_in(code)
            found.reads.append(trigger.target.name)
            found.defines += [trigger.target.name] * trigger.comes_first
            raise NotFollowedError(f"the trigger {routine.name}", "write its code in SQL", found)
        runs.is_called = True
        _follow(trigger, runs.body, runs, event, rows, session)


def _follow(
    trigger: Trigger, body: list[Block], runs: StoredCode, event: str, rows: Rows, session: Session
) -> None:
    code, script = trigger.routine.definition.code, session.script
    sides = [side for side in ("new", "old") if event != ("DELETE" if side == "new" else "INSERT")]
    named = {
        side
        for name, (side, _) in trigger.names.items()
        if name.lstrip(":") in runs.words | trigger.routine.words
    }
    steps = {side: rows(side) for side in sides if side in named or side == sides[0]}
    session.steps |= {step.name.relation: step for step in steps.values()}
    records: dict[str, Variable] = {}
    with placed(runs, session) as scope:
        for name, (side, is_table) in trigger.names.items():
            step = steps.get(side) or session.new_step(name, code)
            variable = Variable(name, step.name.relation, is_table, not is_table, is_typed=True)
            scope.names[name] = scope.names[name.lstrip(":")] = variable
            records |= {} if is_table else {side: variable}
        exists = trees.exists(trees.table(steps[sides[0]].name.relation), trees.all_of([]))
        test = condition(trigger.test, session) if trigger.test else None
        trigger.routine.calls |= {} if runs is trigger.routine else {runs: None}
        with session.maybe(guard(trees.all_of([exists, *filter(None, [test])]), code, script)):
            collector, session.collector = session.collector, None
            first, count, frame = session.order.now, len(session.assigned), Frame(runs)
            if trigger.comes_first and "new" in steps:
                frame.skip_row = partial(_change_rows, trigger, steps["new"], (), session)
            session.firing.add(trigger.routine)
            follow_frame(frame, body, runs.words, code, session)
            session.firing.discard(trigger.routine)
            session.collector = collector
            new = records.get("new") if frame.skip_row else None
            if new and new.changed and session.is_reached:
                with session.order.inside(runs.listed_name):
                    _change_rows(trigger, steps["new"], new.changed, session)
            for one in (runs, trigger.routine):
                one.stretches.append((first, session.order.now))
    if new and new in session.assigned[count:] and not new.changed:
        found = Mentions([trigger.target.name, steps["new"].name], [trigger.target.name])
        raise NotFollowedError("the new value of all of NEW", "set its fields one by one", found)


def _change_rows(
    trigger: Trigger, rows: ScriptTable, fields: Iterable[str], session: Session
) -> None:
    """The fields of NEW go to the table, as an UPDATE. Without any, the rows stay out of it."""
    table, step = trigger.table, rows.name.relation
    place = table.tokens[0]
    values = []
    for field in fields:
        name = like(place, TokenType.IDENTIFIER, field)
        values += [
            *written(",", place),
            name,
            *written("= (SELECT", place),
            name,
            *written(f"FROM {step})", place),
        ]
    tokens = [*written("UPDATE" if values else "DELETE FROM", place), *table.tokens]
    tokens += [*written("SET", place), *values[1:]] if values else []
    tokens += written(f"WHERE EXISTS (SELECT 1 FROM {step})", place)
    hooks, session.script.after_write = session.script.after_write, []
    try:
        read_statement(Cursor(tokens, table.file, table.dialect), session.script)
    finally:
        session.script.after_write = hooks
