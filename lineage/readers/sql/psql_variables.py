"""The variables that a psql script sets, written into the places that use them."""

import re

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
        parts.append(session.meet(match))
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

    def meet(self, match: re.Match[str]) -> str:
        if match["name"]:
            is_table = _BEFORE_TABLE.search(self._statement[-1]) or match["quote"] == '"'
            query = None if is_table else self._queries.get(match["name"])
            return self.read(query or self._value(match))
        if match["command"]:
            self._obey(*(*match["command"].split(maxsplit=2), "", "")[:3])
        if match["command"] or match[0] == ";":
            self._statement = []
        elif not match[0].startswith(("--", "/*")):
            self.read(match[0])
        return match[0]

    def _obey(self, command: str, name: str, rest: str) -> None:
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
