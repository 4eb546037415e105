"""Triggers. Each is followed wherever a write fires it, with the changed rows as NEW and OLD."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import dropwhile, takewhile

from sqlglot import TokenType, exp

from lineage.model.versions import Effect
from lineage.readers.sql.add_writes import Rows
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.dispatch import read_statement
from lineage.readers.sql.names_in_code import Mentions, mentions_in
from lineage.readers.sql.procedural.blocks import Block
from lineage.readers.sql.procedural.code_state import Frame, NotFollowedError, Session
from lineage.readers.sql.procedural.control_flow import condition
from lineage.readers.sql.procedural.routine_calls import follow_frame, placed
from lineage.readers.sql.procedural.stored_code import StoredCode
from lineage.readers.sql.run_order import Place
from lineage.readers.sql.script import Code, Script
from lineage.readers.sql.script_table import Reference, ScriptTable, Write
from lineage.readers.sql.splice_clauses import Part, listed, spliced
from lineage.readers.sql.step_tables import assign, guard, has_row
from lineage.readers.sql.table_queries import all_rows
from lineage.readers.sql.unfollowed import add_code
from lineage.readers.sql.variables import Variable
from lineage.sql import trees
from lineage.sql.parse.tokens import like

_EVENTS = frozenset({"DELETE", "INSERT", "UPDATE"})


@dataclass(frozen=True)
class Trigger:
    routine: StoredCode
    table: Cursor
    """Its name, as written."""
    target: Reference
    events: frozenset[str]
    columns: frozenset[str]
    """The columns that UPDATE OF lists."""
    comes_first: bool
    """It runs before the write, and may change the new rows."""
    replaces_write: bool
    names: Mapping[str, tuple[str, bool]]
    """What the code calls the "new" or the "old" rows, and whether it reads them as a table."""
    test: Cursor | None
    function: Name | None
    place: Place
    """Where it was created."""
    fired: set[str] = field(default_factory=set)
    """The events for which it was followed."""
    seen: set[int] = field(default_factory=set)
    """The numbers of the writes that fired it, and of its own."""


def read_trigger(routine: StoredCode, session: Session) -> Trigger | None:
    """None if no write of rows fires it."""
    head, language = routine.after_name.restarted(), session.language
    events = _EVENTS & head.ahead().until(("WHEN", "EXECUTE")).words()
    words = head.words() | (
        routine.definition.code.words() if "COMPOUND" in head.words() else set()
    )
    comes_first, replaces, timing = "BEFORE" in words, "INSTEAD" in words, head.until(("ON",))
    timing.until(("UPDATE",))
    items = timing.until(("OR",)).items() if timing.take("UPDATE OF") else ()
    columns = frozenset(item.identifier().lower() for item in items)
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
            test = head.until(("COMPOUND", "EXECUTE"))
        elif head.take("EXECUTE FUNCTION", "EXECUTE PROCEDURE", "CALL"):
            function = Name.of(head.parts())
        else:
            head.skip()
    place = session.order.next_place()
    return Trigger(
        routine, table, target, events, columns, comes_first, replaces, names, test, function, place
    )


def fire_all(
    triggers: list[Trigger], event: str, written: Reference, rows: Rows, session: Session
) -> None:
    script, active = session.script, session.firing
    due = [
        one
        for one in triggers
        if event in one.events and one.target.name.relation.lower() == written.name.relation.lower()
        if script.target(one.target) is script.target(written)
        if not (one.routine in active or one.routine.is_disabled)
    ]
    shared = cache(rows)  # a later trigger sees what an earlier one has set
    start = session.statement_start
    writes = _writes_since(start, written, event, script) if due else {}
    changed = {name.lower() for write in writes for name in write.columns}
    is_own = all(table is written.table for table in writes.values())  # a view renames columns
    for trigger in sorted(due, key=lambda one: not one.comes_first):
        trigger.seen.update(write.place.number for write in writes)
        first = session.order.now
        is_listed = event == "UPDATE" and is_own and changed and trigger.columns
        if is_listed and trigger.columns.isdisjoint(changed):
            continue
        trigger.fired.add(event)
        if trigger.replaces_write:
            _take_back(writes)
        fields = _fire(trigger, event, shared, session)
        if fields and event == "INSERT" and writes:
            columns = [*next(iter(writes)).columns] or _without_generated(written)
            columns += (f for f in fields if columns and f.lower() not in map(str.lower, columns))
            _take_back(writes)
            names = listed(",", [[_name(column, trigger.table)] for column in columns])
            into, before = ["(", *names, ")"] if names else [], session.order.now
            rows_from = ["SELECT", *(names or "*"), f"FROM {shared('new').name.relation}"]
            _write(trigger, ["INSERT INTO", trigger.table, *into, *rows_from], session)
            writes = _writes_since(before, written, event, script)
        elif fields:
            _set_fields(trigger, shared("new"), fields, session)
        for one in triggers:
            is_own_write = one.target.table is trigger.target.table
            one.seen.update(range(first + 1, session.order.now + 1) if is_own_write else ())
        session.statement_start = session.order.now  # a WITH may hold further writes


def _without_generated(written: Reference) -> list[str]:
    """The table's other columns if some are generated, and else none."""
    table = written.table
    return table.stored_names if table and any(c.generated for c in table.own_columns) else []


def _writes_since(
    start: int, written: Reference, event: str, script: Script
) -> dict[Write, ScriptTable]:
    """The writes that fire the triggers. MERGE reads its changed rows back from its table."""
    uses = script.uses_between(start, script.order.now)
    tables = [reference.table for _, reference, is_written in uses if is_written]
    return {
        write: table
        for table in filter(None, dropwhile(lambda one: one is not written.table, tables))
        for own in (table.inserts, table.changes)
        for write in takewhile(lambda one: one.place.number > start, reversed(own))
        if (write.effect.upper() == event and write.verb != "MERGE")
        or write.verb == event == "DELETE"
    }


def _take_back(writes: dict[Write, ScriptTable]) -> None:
    while writes:
        write, table = writes.popitem()
        (table.inserts if write in table.inserts else table.changes).remove(write)


def fire_from_outside(trigger: Trigger, session: Session) -> None:
    """For programs that the model lacks, and for writes that did not fire it where they stand.

    Those are the writes of other files, of gaps, through views, and of an upsert's second half.
    """
    code, table = trigger.routine.definition.code, session.script.target(trigger.target)
    is_missed = any(
        _event_of(write) in trigger.events
        and write.place.number not in trigger.seen
        and (write.place.session != trigger.place.session or write.place > trigger.place)
        for write in ((*table.inserts, *table.changes) if table else ())
    )
    in_gaps = (code.mentions.writes for one in session.script.unfollowed for code in one.codes)
    relation = trigger.target.name.relation
    is_missed |= any(name.relation == relation for names in in_gaps for name in names)

    @cache
    def rows(side: str) -> ScriptTable:
        step = session.new_step(side, code)
        return assign(step, all_rows(trigger.target.name), code, session.script)

    if is_missed or trigger.events - trigger.fired:
        with session.scheduled(trigger.routine), placed(trigger.routine, session):
            if fields := _fire(trigger, "UPDATE", rows, session):
                _set_fields(trigger, rows("new"), fields, session)


def _event_of(write: Write) -> str:
    """An upsert that sets what it would insert has only its key's rule beside the INSERT."""
    is_upsert = write.verb == "INSERT" and write.effect is Effect.DELETE
    return "UPDATE" if is_upsert else write.effect.upper()


def _fire(trigger: Trigger, event: str, rows: Rows, session: Session) -> Collection[str]:
    """Gives the fields of NEW that it may have set."""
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
        return _follow(trigger, runs.body, runs, event, rows, session)
    return ()


def _follow(
    trigger: Trigger, body: list[Block], runs: StoredCode, event: str, rows: Rows, session: Session
) -> Collection[str]:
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
        exists = has_row(steps[sides[0]].name.relation)
        test = condition(trigger.test, session) if trigger.test else None
        for caller in (trigger.routine, session.frames[-1].routine):
            if caller and runs is not trigger.routine:
                caller.calls[runs] = None
        branch = session.guarded if trigger.comes_first and not trigger.test else session.maybe
        with branch(guard(trees.all_of([exists, *filter(None, [test])]), code, script)):
            collector, session.collector = session.collector, None
            first, count, frame = session.order.now, len(session.assigned), Frame(runs)
            if trigger.comes_first and "new" in steps:
                frame.skip_row = partial(_skip_row, trigger, steps["new"], session)
            session.firing.add(trigger.routine)
            gaps = len(script.unfollowed)
            follow_frame(frame, body, runs.words, code, session)
            session.firing.discard(trigger.routine)
            session.collector = collector
            new = records.get("new") if frame.skip_row else None
            for noted in script.unfollowed[gaps:] if new else ():
                if any(steps["new"].name in one.mentions.writes for one in noted.codes):
                    add_code(noted, Code(Mentions(writes=[trigger.target.name]), (), ""), script)
            for one in (runs, trigger.routine):
                one.stretches.append((first, session.order.now))
    if new and new in session.assigned[count:] and not new.changed:
        found = Mentions([trigger.target.name, steps["new"].name], [trigger.target.name])
        raise NotFollowedError("the new value of all of NEW", "set its fields one by one", found)
    return new.changed if new else ()


def _name(text: str, place: Cursor) -> Cursor:
    return Cursor([like(place.tokens[0], TokenType.IDENTIFIER, text)], place.file, place.dialect)


def _set_fields(
    trigger: Trigger, new: ScriptTable, fields: Iterable[str], session: Session
) -> None:
    """They go to the table as an UPDATE, so its columns also keep their earlier sources."""
    rows, names = f"FROM {new.name.relation})", [_name(one, trigger.table) for one in fields]
    values = listed(",", [[name, "= (SELECT", name, rows] for name in names])
    parts = ["UPDATE", trigger.table, "SET", *values, "WHERE EXISTS (SELECT 1", rows]
    _write(trigger, parts, session)


def _skip_row(trigger: Trigger, new: ScriptTable, session: Session) -> None:
    some = f"WHERE EXISTS (SELECT 1 FROM {new.name.relation})"
    _write(trigger, ["DELETE FROM", trigger.table, some], session)
    assign(new, trees.select({"nothing": exp.null()}), trigger.table, session.script, "RETURN")


def _write(trigger: Trigger, parts: list[Part], session: Session) -> None:
    """A statement of ours, which stands for what the trigger does to its table."""
    script, routine, first = session.script, trigger.routine, session.order.now
    hooks, script.after_write = script.after_write, []
    try:
        with session.attempt(routine.definition.code), session.order.inside(routine.listed_name):
            read_statement(spliced(trigger.table, *parts), script)
    finally:
        script.after_write = hooks
    routine.stretches.append((first, session.order.now))
