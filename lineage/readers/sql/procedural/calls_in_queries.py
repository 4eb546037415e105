"""Procedural functions that a query or an expression calls."""

from sqlglot import exp

from lineage.model.versions import Effect
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.procedural.code_state import Session
from lineage.readers.sql.procedural.routine_calls import Arguments, call_named
from lineage.readers.sql.script_table import ScriptTable
from lineage.readers.sql.step_tables import assign
from lineage.readers.sql.unfollowed import not_followed, unfollowed_gap
from lineage.readers.sql.variables import Variable
from lineage.sql import trees
from lineage.sql.calls import named_arguments
from lineage.sql.names import call_name

_WITH_QUERIES = {"DELETE", "INSERT", "MERGE", "SELECT", "UPDATE"}


def with_calls_made(query: exp.Query, code: Cursor, session: Session) -> exp.Query:
    """A function that only reads is left to the resolver where it is called for each row."""
    for node in list(query.find_all(exp.Anonymous))[::-1] if session.routines else ():
        name = Name.of((call_name(node) or "").split("."))
        routines = [one for one in session.routines_named(name) if not one.is_query]
        select, parent = node.parent_select, node.parent
        has_schema = isinstance(parent, exp.Dot) and node.arg_key == "expression"
        place = parent if parent and (isinstance(parent, exp.Table) or has_schema) else node
        source = query.args.get("from_")
        is_once = not source or source.this is place or source.this.name == "dual"
        has_effects = any(one.has_effects(session.routines) for one in routines)
        if session.script.purpose:  # there, a function that cannot fail stays a call
            is_once &= has_effects or any("raise" in one.words for one in routines)
        if select is not query or not routines or not (is_once or has_effects):
            continue
        if any(one.body is None for one in routines):
            continue
        arguments = named_arguments(node)
        if is_once:
            result = call_named(name, arguments, code, session)
        else:
            result = _call_for_each_row(name, arguments, query, code, session)
        session.variables.of_session[result.step] = result
        if isinstance(place, exp.Table):
            rows = session.variables.rows_of(result)
            alias = place.args.get("alias") or exp.TableAlias(this=trees.identifier(name.relation))
            if not (result.is_record or alias.columns):
                alias.set("columns", [alias.this.copy()])
            place.replace(exp.Subquery(this=rows, alias=alias))
        else:
            place.replace(trees.column(result.step))
    return query


def _call_for_each_row(
    name: Name, arguments: Arguments, query: exp.Query, code: Cursor, session: Session
) -> Variable:
    rows, names = query.copy(), [f"argument_{at}" for at in range(len(arguments) + 1)]
    rows.set("expressions", [*(value.copy() for _, value in arguments), trees.literal(1)])
    step = assign(session.new_step("a row", code, names), rows, code, session.script, "CALL")
    values = (trees.select({n: trees.column(n)}, step.name.relation).subquery() for n in names)
    given = [(keyword, value) for (keyword, _), value in zip(arguments, values, strict=False)]
    with session.maybe(step):
        head = session.join(session.here())
        result = call_named(name, given, code, session)
        head.moments.append(session.order.now)
    return result


def note_calls(code: Cursor, session: Session) -> None:
    """Note a gap for each function that a write calls. `settle_calls` drops the harmless ones."""
    if session.script.purpose:
        return
    if not session.routines or (code := code.restarted()).words().isdisjoint(_WITH_QUERIES):
        return
    called = (
        t.text.lower()
        for at, t in enumerate(code.tokens)
        if code.peek(at + 1) == "(" and code.peek(at - 1) != "INTO"
    )
    is_view = "VIEW" in code.part(0, 6).words()
    for routine in {one: None for name in called for one in session.routines.get(name, ())}:
        if routine.kind != "FUNCTION" or routine.is_query or routine.body is None:
            continue
        what = f"what {routine.name} reads here, which changes later,"
        fix = "write the function as one query"  # its own gap says whether it changes rows
        noted = not_followed(code, session.script, what, fix=fix, changes_rows=False)
        session.calls_in_queries.append(
            (routine, None if is_view else session.order.next_place(), noted)
        )


def settle_calls(session: Session) -> None:
    """Keep a call's gap only if the function writes, or if its tables change after the call."""
    script, harmless = session.script, set()
    tables: dict[str, list[ScriptTable]] = {}
    for table in script.tables if session.calls_in_queries else ():
        tables.setdefault(table.name.relation.lower(), []).append(table)
    for routine, place, noted in session.calls_in_queries:
        if session.has_written(routine):
            what, fix = f"what {routine.name} writes here", "call it in a statement of its own"
            noted.gap = unfollowed_gap(what, noted.gap.location, fix, changes_rows=False)
            continue
        if not place or routine.is_unread:
            harmless.add(noted)
            continue
        words = {word for one in routine.with_named(session.routines) for word in one.words}
        named = [table for word in words & tables.keys() for table in tables[word]]
        ends = (
            w.place
            for t in named
            for w in t.changes
            if w.effect in (Effect.REPLACE, Effect.UPDATE) and not w.partial
        )
        is_gone = any(t.is_step and t.place.session == place.session for t in named)
        if not (
            is_gone or any(p.session == place.session and p.number > place.number for p in ends)
        ):
            harmless.add(noted)
    script.unfollowed[:] = [one for one in script.unfollowed if one not in harmless]
