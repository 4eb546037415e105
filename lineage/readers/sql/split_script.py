"""A script, cut into its statements."""

import re
from collections.abc import Iterator
from dataclasses import replace

from sqlglot.tokenizer_core import Token, TokenType

from lineage.model import Location
from lineage.readers.definitions import SourceFile
from lineage.readers.sql.cursor import Cursor
from lineage.sql.dialects import traits_of
from lineage.sql.parse.parser import tokenize
from lineage.sql.parse.repair_tokens import cut_long_names
from lineage.sql.parse.tokens import BRACKETS, closing, on_this_level, word_at, word_of

INCLUDE, RUN_RESULT = "PSQL_INCLUDE", "PSQL_GEXEC"
"""The words that stand for these commands of psql."""

_PSQL = re.compile(
    r"""
      --[^\n]* | /\*(?:/\*.*?(?:\*/|\Z)|.)*?(?:\*/|\Z)
    | \bE'(?:\\.|[^'\\])*' | '[^']*' | "[^"]*"
    | (?<![\w$])(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?:(?P=tag)|\Z)
    | (?P<copy>\bFROM\s+stdin\b[^;]*;)(?P<data>.*?^\\\.$)
    | \\(?P<command>[a-z!?.][^\n]*)
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE | re.IGNORECASE,
)
_SEMICOLON = TokenType.SEMICOLON
_ROUTINES = {"FUNCTION", "PROCEDURE", "TASK", "TRIGGER"}
_ENDS_OF_OTHER_BLOCKS = {"FOR", "IF", "LOOP", "REPEAT", "WHILE"}
_AFTER_NAME = {",", ")", "FROM"}
_STARTS_TRANSACTION = {";", "NAME", "TRANSACTION", "WORK"}


def statements(file: SourceFile, dialect: str) -> Iterator[Cursor]:
    """Raises LineageError if a quote is never closed."""
    if traits_of(dialect).psql_commands and "\\" in file.text:
        file = replace(file, text=_PSQL.sub(_without_psql, with_variables(file.text, _PSQL)))
    tokens = script_tokens(file, 1, dialect)
    start = 0
    while start < len(tokens):
        end = _end(tokens, start, dialect)
        if end > start:
            yield Cursor(tokens[start:end], file, dialect)
        start = end + 1


def script_tokens(file: SourceFile, first_line: int, dialect: str) -> list[Token]:
    """Raises LineageError if a quote is never closed."""
    tokens = tokenize(file.text, Location(file.name, first_line), dialect)
    return cut_long_names(tokens, dialect, file.other_languages)


def _without_psql(match: re.Match[str]) -> str:
    """Take out what psql does not send as SQL, and keep every line's number."""
    if match["copy"]:
        return match["copy"] + "\n" * match["data"].count("\n")
    if command := match["command"]:
        return _as_sql(*(*command.split(maxsplit=1), "")[:2])
    return match[0]


def _as_sql(command: str, rest: str) -> str:
    """The commands that move data, or decide whether statements run."""
    if command in ("i", "ir", "include", "include_relative"):
        path = rest.strip("'; \t\r").replace("'", "''")
        return f";{INCLUDE} '{path}';"
    if command.lower() == "copy" or command.lower().startswith("copy("):
        return f";{command} {rest};"
    return {"gexec": f" {RUN_RESULT};", "if": ";IF;", "endif": ";END IF;"}.get(command, ";")


def _end(tokens: list[Token], start: int, dialect: str) -> int:
    head = [word_of(token) for token in tokens[start : start + 6]]
    if head[0] == "DECLARE" and traits_of(dialect).declare_starts_block:
        return _end_of_routine(tokens, start)
    if head[0] == "CREATE" and not {"TABLE", "VIEW"} & set(head[:4]):
        if "RULE" in head:
            return _end_of_rule(tokens, start)
        if _ROUTINES & set(head):
            return _end_of_routine(tokens, start)
    return _next_semicolon(tokens, start)


def _next_semicolon(tokens: list[Token], start: int) -> int:
    ends = (at for at in range(start, len(tokens)) if tokens[at].token_type is _SEMICOLON)
    return next(ends, len(tokens))


def _end_of_rule(tokens: list[Token], start: int) -> int:
    """A rule may hold several statements in parentheses."""
    ends = (at for at in on_this_level(tokens, start) if word_at(tokens, at) == ";")
    return next(ends, None) or _end_of_last(tokens, start)


def _end_of_last(tokens: list[Token], start: int) -> int:
    """The last statement needs no semicolon, but a stray bracket must not hide those after it."""
    depth = sum(BRACKETS.get(token.token_type, 0) for token in tokens[start:])
    is_whole = not depth and closing(tokens, start) == len(tokens)
    return len(tokens) if is_whole else _next_semicolon(tokens, start)


def _end_of_routine(tokens: list[Token], start: int) -> int:
    """The end of a statement whose body may be a block: `[DECLARE ...] BEGIN ... END`."""
    depth, is_declaring = 0, False
    for at in on_this_level(tokens, start):
        before, word, after = (word_at(tokens, place) for place in (at - 1, at, at + 1))
        if word == ";" and depth <= 0 and not is_declaring:
            return at
        if before == "." or (before == "AS" and after in _AFTER_NAME):
            continue
        if word == "DECLARE" and not depth:
            is_declaring = True
        elif word == "BEGIN" and after not in _STARTS_TRANSACTION:
            depth, is_declaring = depth + 1, False
        elif word == "CASE" and before != "END":
            depth += 1
        elif word == "END" and before != "AS" and after not in _ENDS_OF_OTHER_BLOCKS:
            depth -= 1
    is_open = depth > 0 or is_declaring
    return _next_semicolon(tokens, start) if is_open else _end_of_last(tokens, start)


_USE = r"""(?<!:):(?P<quote>['"]?)(?P<name>\w+)(?P=quote)"""
_ARGUMENT = re.compile(rf"""'(?P<text>(?:''|\\.|[^'\\])*)'|{_USE}|\S""")
_BEFORE_TABLE = re.compile(r"\b(FROM|JOIN|INTO|TABLE|VIEW)\s*$", re.IGNORECASE)
_LONGEST = 100_000
"""Each `\\set a :a:a` doubles a value."""


def with_variables(script: str, passed_over: re.Pattern[str]) -> str:
    r"""`passed_over` finds comments, quotes, data and, as its group `command`, psql's commands.

    >>> commands = re.compile(r"\\(?P<command>.*)")
    >>> with_variables("\\set kept ssn\nSELECT :kept, :'kept', :other", commands).split("\n")[1]
    "SELECT ssn, 'ssn', :other"
    """
    if not re.search(r"\\g?set\b", script):
        return script
    session, parts, end = _Session(), [], 0
    for match in re.finditer(f"{_USE}|;|{passed_over.pattern}", script, passed_over.flags):
        parts.append(session.read(script[end : match.start()]))
        parts.append(session.read_match(match))
        end = match.end()
    return "".join((*parts, script[end:]))


class _Session:
    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        self._queries: dict[str, str] = {}
        """For each name that `\\gset` may have set, a subquery for its value."""
        self._statement: list[str] = []

    def read(self, sql: str) -> str:
        self._statement.append(sql)
        return sql

    def read_match(self, match: re.Match[str]) -> str:
        if match["name"]:
            is_table = _BEFORE_TABLE.search(self._statement[-1]) or match["quote"] == '"'
            query = None if is_table else self._queries.get(match["name"])
            return self.read(query or self._value(match))
        if match["command"]:
            self._run_command(*(*match["command"].split(maxsplit=2), "", "")[:3])
        if match["command"] or match[0] == ";":
            self._statement = []
        elif not match[0].startswith(("--", "/*")):
            self.read(match[0])
        return match[0]

    def _run_command(self, command: str, name: str, rest: str) -> None:
        if command in ("set", "unset"):
            value = "".join(map(self._argument, _ARGUMENT.finditer(rest)))
            self._values.pop(name, None)
            self._queries.pop(name, None)
            if command == "set" and "`" not in rest and len(value) <= _LONGEST:
                self._values[name] = value
        elif command == "gset" and len(query := "".join(self._statement)) <= _LONGEST:
            query = query.replace("\n", " ")  # so that every line keeps its number
            for column in re.findall(r"\w+", query.lower()):
                self._queries[name + column] = f"(SELECT {column} FROM ({query}) AS gset)"

    def _argument(self, match: re.Match[str]) -> str:
        if match["text"] is not None:
            return re.sub(r"''|\\(['\\])", lambda escape: escape[1] or "'", match["text"])
        return self._value(match) if match["name"] else match[0]

    def _value(self, use: re.Match[str]) -> str:
        value, quote = self._values.get(use["name"]), use["quote"]
        return use[0] if value is None else f"{quote}{value.replace(quote, quote * 2)}{quote}"
