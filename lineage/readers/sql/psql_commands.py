"""The backslash commands and the variables of psql, which the server never sees."""

import re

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


def without_commands(text: str) -> str:
    """The SQL that psql sends. Every line keeps its number."""
    return _PSQL.sub(_without_psql, with_variables(text, _PSQL)) if "\\" in text else text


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
