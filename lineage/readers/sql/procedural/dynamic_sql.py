"""SQL that is built as the code runs. It is followed where its text turns out to be constant."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from sqlglot import TokenType, exp

from lineage.model import LineageError, fault
from lineage.readers.sql.cursor import Cursor
from lineage.readers.sql.names_in_code import mentions_in_built
from lineage.readers.sql.procedural.assignments import (
    INTO,
    Assignee,
    read_assignees,
    store,
    value_of,
)
from lineage.readers.sql.procedural.block_grammar import parse_blocks
from lineage.readers.sql.procedural.code_state import NotFollowedError, Session
from lineage.readers.sql.procedural.routine_calls import Arguments, read_arguments
from lineage.readers.sql.split_script import script_tokens
from lineage.readers.sql.sql_in_strings import HOLE
from lineage.readers.sql.step_tables import guard
from lineage.readers.sql.variables import Variable
from lineage.sql import trees
from lineage.sql.parse.tokens import ENDS_OPERAND, Tokens, like, word_at

_DEEPEST = 8
_FIX = "build its text from constants, and pass values as parameters"


def read_execute(code: Cursor, session: Session) -> None:
    """What follows EXECUTE IMMEDIATE: the text, and INTO and USING in either order."""
    written = code.until((*INTO, "USING", "AT", "RETURNING"))
    is_quoted = len(written.tokens) == 1 and written.at_string()
    line = written.tokens[0].line - written.text.count("\n") if is_quoted else 0
    prepared = session.variables.get(f"prepared {written.text.lower()}")
    text = trees.column(prepared.name) if prepared else value_of(written, session)
    targets: Sequence[Assignee] = ()
    arguments: list[tuple[str, exp.Expr]] = []
    while word := code.take(*INTO, "USING"):
        if word == "USING":
            arguments += _using(code.until((*INTO, "RETURNING")), session)
        else:
            targets = read_assignees(code, session)
    if code:  # on another server, or with binds that come back
        raise NotFollowedError(
            "this dynamic SQL", _FIX, mentions_in_built(session.texts(text, code), code)
        )
    if not targets:
        follow_text(text, arguments, code, session, line)
        return
    with session.collecting(code) as rows:
        follow_text(text, arguments, code, session, line)
    store(targets, session.variables.rows_of(rows), code, session, "EXECUTE")


def _using(code: Cursor, session: Session) -> Arguments:
    is_group = code.peek() == "(" and session.language.bare_names == "outside queries"
    found = []
    for item in (code.group() if is_group else code).items():
        item.take("IN OUT", "IN", "OUT")
        value = value_of(item.until(("AS",)), session)
        found.append((f"@{item.identifier()}" if item.take("AS") else "", value))
    return found


def read_prepare(code: Cursor, session: Session) -> None:
    """What follows PREPARE in `PREPARE name FROM text`."""
    name = f"prepared {code.identifier().lower()}"
    code.expect("FROM")
    variable = session.variables.of_session[name] = session.new_variable(name, code)
    session.set_value(variable, value_of(code, session), code)


def read_executesql(code: Cursor, session: Session) -> None:
    """What follows sp_executesql: the text, one that declares its parameters, and their values."""
    (_, text), *rest = read_arguments(code, session) or [("", exp.Placeholder())]
    declared = session.texts(rest[0][1], code)[0] if rest else ""
    listed = _code(declared, code).items()
    names = [f"@{item.tokens[1].text.lower()}" for item in listed if item.peek() == "@"]
    pairs = zip(rest[1:], (*names, *[""] * len(rest)), strict=False)
    arguments = [(keyword or name, value) for (keyword, value), name in pairs]
    follow_text(text, arguments, code, session)


def follow_text(
    value: exp.Expr, arguments: Arguments, code: Cursor, session: Session, line: int = 0
) -> None:
    """`line` is where the text starts, if it stands in the file as it runs."""
    texts = session.texts(value, code)
    is_too_deep = sum(frame is session.frames[-1] for frame in session.frames) > _DEEPEST
    known = [text for text in texts if HOLE not in text and not is_too_deep]
    for routine in filter(None, (frame.routine for frame in session.frames)):
        routine.needs_caller = True
    values: list[tuple[str, Variable]] = []
    for name, argument in arguments:
        variable = session.variables.whole(argument)
        if not variable:  # otherwise it is shared, so that OUTPUT reaches it
            variable = session.new_variable(name or "a parameter", code)
            session.set_value(variable, argument, code, "EXECUTE")
        values.append((name, variable))

    def follow(text: str) -> None:
        place = code if line else session.text_places.get(text, code)
        inner, was_script = _code(text, place, line), session.is_script
        outer = session.variables.scopes[:1] * (not session.language.select_assigns)
        with (
            session.scope(outer=outer) as scope,
            session.order.inside(""),
            session.target("routine"),
        ):
            scope.names.update(bind_marks(inner.tokens, values))
            session.frames.append(session.frames[-1])
            session.is_script = False
            try:
                session.follow_all(
                    list(parse_blocks(inner, in_body=session.language.blocks_in_scripts))
                )
            finally:
                session.frames.pop()
                session.is_script = was_script

    others = [text for text in texts if text not in known]
    choices: list[Callable[[], object]] = [partial(follow, text) for text in known]
    choices += [lambda: None] * bool(others)
    # Whatever chose among the texts steers what they write.
    parts = value.find_all(exp.Case, exp.Column) if known[1:] else ()
    tests = [trees.is_set(part.copy()) for part in parts if session.texts(part, code)[1:]]
    chosen = guard(trees.all_of(tests), code, session.script) if tests else None
    with session.guarded(chosen) if chosen else nullcontext():
        session.each_of(choices)
    if others:
        raise NotFollowedError("this dynamic SQL", _FIX, mentions_in_built(others, code))


def _code(text: str, statement: Cursor, line: int = 0) -> Cursor:
    file = replace(statement.file, text=text)
    try:
        tokens = script_tokens(file, line or statement.start.line, statement.dialect)
    except LineageError as error:
        raise fault(error.diagnostics[0].message, statement.start, "close it") from None
    for token in () if line else tokens:
        token.line = statement.start.line
    return Cursor(tokens, file, statement.dialect, statement.start.line)


def bind_marks(tokens: Tokens, values: Sequence[tuple[str, Variable]]) -> dict[str, Variable]:
    """`$1` and `@name` are names already. `?` and `:name` take the values in turn."""
    names = {name or f"${at}": variable for at, (name, variable) in enumerate(values, 1)}
    names |= {f":{name[1:]}": variable for name, variable in values if name}
    is_block, turns = word_at(tokens, 0) in ("BEGIN", "DECLARE"), list[str]()
    for at, token in enumerate(tokens if values else ()):
        is_mark = token.token_type is TokenType.COLON and at + 1 < len(tokens)
        is_inside = (
            tokens[at - 1].end + 1 == token.start and tokens[at - 1].token_type in ENDS_OPERAND
        )
        written = f":{tokens[at + 1].text.lower()}" if is_mark and not is_inside else token.text
        if (word_at(tokens, at) == "?" or written != token.text) and written not in names:
            turns += [] if is_block and written in turns else [written]
            number = turns.index(written) + 1 if is_block else len(turns)
            name = f":parameter{number}"
            tokens[at + is_mark] = like(tokens[at + is_mark], TokenType.VAR, name[is_mark:])
            names.update((name, variable) for _, variable in values[number - 1 : number])
    return names
