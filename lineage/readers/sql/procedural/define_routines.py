"""CREATE and DROP of procedures, functions, packages, triggers and tasks, and the list of them."""

import hashlib
from functools import cache
from itertools import pairwise

from lineage.graph_search import reachable
from lineage.model import Gap
from lineage.model.routine import Routine
from lineage.readers.sql.create_function import create_function
from lineage.readers.sql.create_table import read_description
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.finish_gaps import GapBuilder
from lineage.readers.sql.procedural.blocks import Begin, Declaration, Definition, Plain
from lineage.readers.sql.procedural.code_state import Session
from lineage.readers.sql.procedural.stored_code import StoredCode
from lineage.readers.sql.script import Unfollowed
from lineage.readers.sql.unfollowed import function_code, note_routine, note_trigger
from lineage.readers.sql.variables import Scope, Variable
from lineage.sql.parse.tokens import word_of, written

_KINDS = ("PROCEDURE", "PROC", "FUNCTION", "ROUTINE", "TRIGGER", "TASK", "EVENT")


def register(block: Definition, session: Session, *, is_early: bool = False) -> StoredCode:
    """It replaces any with its signature, unless it is noted early, before its file is read."""
    script, head, scopes = session.script, block.head.restarted(), session.variables.scopes
    name = Name.of(head.parts())
    namesakes = session.routines.setdefault(name.relation.lower(), [])
    routine = next((one for one in namesakes if one.definition is block), None)
    routine = routine or StoredCode(name, block, head.rest(), ())
    if is_early:
        namesakes += [routine] * all(one.signature != routine.signature for one in namesakes)
        return routine
    is_inner = block.code.peek() not in ("ALTER", "CREATE", "PREPARE")
    in_package = is_inner and scopes[-1] in session.variables.packages.values()
    routine.name = Name("", scopes[-1].label, name.relation) if in_package else script.placed(name)
    routine.search_path, routine.scopes = script.search_path, scopes if is_inner else []
    routine.is_local, routine.is_early = is_inner and not in_package, False
    stays = routine.is_local or session.is_scheduled  # that code may never run
    namesakes[:] = [
        one
        for one in namesakes
        if one is not routine and (stays or one.is_local or one.signature != routine.signature)
    ]
    namesakes.append(routine)
    return routine


def define(block: Definition, session: Session) -> StoredCode | None:
    script, statement = session.script, block.code.restarted()
    is_inner = statement.peek() not in ("ALTER", "CREATE")
    if block.kind == "PACKAGE":
        _define_package(block, session)
        return None
    if is_inner and not block.body:  # it is only announced
        return None
    routine = register(block, session)
    first = statement.tokens.index(block.head.tokens[0])
    statement.at, noted = first, len(script.unfollowed)
    if block.kind == "FUNCTION" and not routine.is_local:
        modifiers = statement.part(0, first).words()
        if is_inner:
            package = written(f'"{routine.name.schema}".', statement.tokens[first])
            statement.tokens[first:first] = package
        routine.function_keys = create_function(statement, script, modifiers)
        if session.language.bare_calls:
            names = session.variables.scopes[-1].names if is_inner else session.variables.of_session
            names[routine.name.relation] = Variable(routine.name.relation, function=routine.name)
    elif block.kind == "TRIGGER" and script.traits.native:
        note_trigger(statement, script)
        script.unfollowed[-1].is_followed = True
    elif (
        block.kind != "TRIGGER"
        and not routine.is_local
        and (script.traits.native or routine.body is None)
    ):
        note_routine(statement, script, is_task=block.kind == "TASK")
        routine.gaps += script.unfollowed[noted:] if routine.body is None else ()
        script.unfollowed[-1].is_followed = routine.body is not None
    return routine


def _define_package(block: Definition, session: Session) -> None:
    """Its specification and its body share their variables."""
    name, variables = block.head.restarted().parts()[-1].lower(), session.variables
    scope = variables.packages.setdefault(name, Scope(name, {}))
    parts = block.body.body if isinstance(block.body, Begin) else []
    outside, variables.scopes = variables.scopes, [scope]
    try:
        with session.order.inside(name):
            session.follow_all(one for one in parts if isinstance(one, (Declaration, Definition)))
    finally:
        variables.scopes = outside
    for token, after in pairwise(block.code.tokens):
        if after.text == ":=" and (variable := scope.names.get(token.text.lower())):
            session.forget(variable)
    if first_use := [one for one in parts if not isinstance(one, (Declaration, Definition))]:
        start = Definition(
            block.code, "PROCEDURE", block.head.part(0, 0), Begin(block.code, [*first_use], [])
        )
        routine = StoredCode(
            Name("", "", name), start, start.head, session.script.search_path, [scope]
        )
        session.routines.setdefault(name, []).append(routine)


def note_change(code: Cursor, session: Session) -> None:
    """What a plain statement does to a routine: PREPARE, DROP, COMMENT, DISABLE and ENABLE."""
    if code.peek() in ("ALTER", "DISABLE", "ENABLE", "SET"):
        _switch_triggers(code.all_texts(), session)
    elif code.peek() == "PREPARE" and not session.language.blocks_in_scripts:
        code.at += 1
        head = code.until(("AS",))
        if code.take("AS"):
            prepared = Definition(code.restarted(), "PROCEDURE", head, Plain(code.rest()))
            routine = register(prepared, session)
            routine.is_local, routine.scopes = True, session.variables.scopes[:1]
    elif (verb := code.take("DROP", "COMMENT ON")) and code.take(*_KINDS):
        code.take("IF EXISTS")
        name = Name.of(code.parts())
        count = len(code.group().items()) if code.peek() == "(" else None
        for routine in session.routines_named(
            name, ("TRIGGER",) * (code.restarted().words() >= {"TRIGGER"})
        ):
            is_meant = count is None or count in (len(routine.parameters), len(routine.inputs))
            if is_meant and verb != "DROP" and code.peek() == "IS" and code.peek(1) == "":
                routine.description = code.tokens[-1].text
            elif (
                is_meant
                and not session.is_scheduled
                and verb == "DROP"
                and routine.definition.code.file.name == code.file.name
                and not routine.is_early
            ):
                session.routines[name.relation.lower()].remove(routine)


def _switch_triggers(words: set[str], session: Session) -> None:
    if words.isdisjoint(("disable", "enable", "session_replication_role")):
        return
    for routine in (one for named in session.routines.values() for one in named):
        table = routine.fired_by.name.relation.lower() if routine.fired_by else ""
        is_of_table = table in words and not words.isdisjoint(("all", "user"))
        if is_of_table or words & {routine.name.relation.lower(), "session_replication_role"}:
            routine.is_disabled = not words.isdisjoint(("disable", "replica"))


def list_routines(session: Session, gaps: GapBuilder) -> None:
    """Overloads share one entry."""
    by_name: dict[str, list[StoredCode]] = {}
    for routine in (one for named in session.routines.values() for one in named):
        called = (one for word in routine.called_words for one in session.routines.get(word, ()))
        routine.calls.update((one, None) for one in called if one.kind == "FUNCTION")
        if not (routine.is_local or routine.is_query):
            by_name.setdefault(routine.listed_name, []).append(routine)
    tables_of = cache(lambda routine: _tables(routine, session, gaps))
    for name, overloads in by_name.items():
        first, codes = overloads[0], [one.definition.code for one in overloads]
        found = map(tables_of, reachable(overloads, lambda one: one.calls))
        reads, writes = (
            tuple(sorted(set[str]().union(*part))) for part in zip(*found, strict=True)
        )
        calls = (one.listed_name for routine in overloads for one in routine.calls)
        session.script.definitions.routines[name] = Routine(
            name,
            first.kind.lower(),  # type: ignore[arg-type]
            first.definition.code.start,
            session.script.dialect,
            "\n\n".join(code.text for code in codes),
            hashlib.sha256(repr([_words(one) for one in overloads]).encode()).hexdigest(),
            tuple(one.name or f"${at}" for at, one in enumerate(first.parameters, 1)),
            first.description or _description(first.after_name.restarted()),
            reads,
            writes,
            tuple(sorted(by_name.keys() & calls)),
            tuple((code.start, code.tokens[-1].line) for code in codes),
            tuple(gaps.final_names.of_reference(one.fired_by) for one in overloads if one.fired_by),
        )


def _tables(routine: StoredCode, session: Session, gaps: GapBuilder) -> list[set[str]]:
    """The tables that it reads, and those that it writes."""
    found, script = [set[str](), set[str]()], session.script
    for first, last in routine.stretches:
        for names, references in zip(found, script.tables_between(first, last), strict=True):
            names.update(map(gaps.final_names.of_reference, references))
    queries = (script.functions.get(key) for key in routine.function_keys if routine.is_query)
    named = [Unfollowed(Gap(f.location, ""), [function_code(f)]) for f in queries if f]
    for gap in map(gaps.gap_of, (*routine.gaps, *named)):
        found[0].update(gap.reads)
        found[1].update(gap.writes)
    return [{name for name in names if not gaps.is_step(name)} for names in found]


def _words(routine: StoredCode) -> list[str]:
    """Its code without layout, comments, semicolons, and the words before its name."""
    own = routine.after_name.tokens
    is_quoted = bool(routine.body) and not routine.definition.body
    longest = max(own, key=lambda token: len(token.text), default=None) if is_quoted else None
    tokens = [
        *(t for t in own if t is not longest),
        *(t for b in routine.body or () for t in b.code.tokens),
    ]
    return [word_of(token) or token.text for token in tokens if word_of(token) != ";"]


def _description(head: Cursor) -> str:
    head.until(("COMMENT", "OPTIONS"))
    return read_description(head) or ""
