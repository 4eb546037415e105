"""The backslash commands and the variables of psql, which the server never sees."""

import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from lineage.readers.definitions import SourceFile
from lineage.readers.sql.fill_variables import SLICE, spelt

INCLUDE, RUN_RESULT, FOLDER = "PSQL_INCLUDE", "PSQL_GEXEC", "PSQL_CD"
"""The words that stand for these commands of psql."""

_USE = r"""(?<!:):(?P<quote>['"]?)(?P<name>\w+)(?P=quote)"""
_COMMENT = r"--[^\n]*|/\*(?:/\*.*?(?:\*/|\Z)|.)*?(?:\*/|\Z)"
_QUOTED = r"""\bE'(?:\\.|[^'\\])*'|'[^']*'|"[^"]*" """
_FLAGS = re.VERBOSE | re.DOTALL | re.MULTILINE | re.IGNORECASE
_PSQL = re.compile(
    rf"""
      (?P<comment>{_COMMENT}) | {_QUOTED} | {SLICE} | {_USE} | ;
    | (?<![\w$])(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?:(?P=tag)|\Z)
    | (?P<copy>\bFROM\s+stdin\b[^;]*;)(?P<data>.*?^\\\.$)
    | \\(?P<command>copy\b|![^\n]*|[a-z?.][\w+]*)
    """,
    _FLAGS,
)
_ARGUMENTS = re.compile(
    r"""(?:'(?:\\.|[^'\\\n])*'|"[^"\n]*"|`[^`\n]*`|\\(?<!\s\\)|[^\\\n])*(?:\\\\)?"""
)
_ARGUMENT = re.compile(rf"""'(?P<text>(?:''|\\.|[^'\\])*)'|:\{{\?(?P<asked>\w+)\}}|{_USE}|\S""")
_IN_COPY = re.compile(
    rf"(?P<comment>{_COMMENT})|{_QUOTED}|{_USE}|[()\n;]|\b(?:FROM|TO)\b|\Z", _FLAGS
)
_MORE_OPTIONS = re.compile(
    r"""(?ix)\s*(WITH\s*\(|(WITH\s+|\(\s*)?(CSV|DELIMITER|ENCODING|ESCAPE|FORMAT|HEADER|NULL|QUOTE)\b
    (?!\s+AS\s*\()|PROGRAM\b|')"""
)
_BARE_FILE = re.compile(r"""(?i)[ \t]+(?!(?:p?std(?:in|out)|program)\b|:?')("[^"]*"|[^\s;(]+)""")
_BEFORE_TABLE = re.compile(r"\b(FROM|JOIN|INTO|TABLE|VIEW)\s*$", re.IGNORECASE)
_TRUTH = dict.fromkeys(("true", "t", "on", "yes", "1"), True)
_TRUTH |= dict.fromkeys(("false", "f", "off", "no", "0"), False)
_LONGEST = 100_000
"""Each `\\set a :a:a` doubles a value."""
_DEEPEST, _MOST_INCLUDES = 30, 5_000

Finder = Callable[[str, SourceFile, bool], SourceFile | None]
"""Given a path, the script that names it and whether that is `\\ir`, gives the file."""


class PsqlSession:
    r"""One run of psql.

    >>> script = SourceFile("a.sql", "\\set kept ssn\nSELECT :kept, :'kept', :other")
    >>> PsqlSession({}, lambda *_: None).run(script).text.split("\n")[1]
    "SELECT ssn, 'ssn', :other"
    """

    def __init__(self, values: Mapping[str, str], find: Finder) -> None:
        self._values, self._find = dict(values), find
        self._queries: dict[str, str] = {}
        """For each name that `\\gset` may have set, a subquery for its value."""
        self._statement: list[str] = []
        self._branches: list[str] = []
        """For each open `\\if`: "runs", "waits" for a true branch, is "done", or is "unknown"."""
        self._open: list[SourceFile] = []
        self._folder = ""
        """Where `\\cd` has led."""
        self.included: list[SourceFile] = []

    def run(self, file: SourceFile) -> SourceFile:
        """The SQL that psql sends, with the scripts that it includes. Lines keep their numbers."""
        text, parts, at, included = file.text, list[str](), 0, {}
        if "\\" not in text and not (self._values or self._queries):
            return file
        self._open.append(file)
        depth = len(self._branches)
        while match := _PSQL.search(text, at):
            parts.append(self._sent(text[at : match.start()]))
            at, command = match.end(), match["command"]
            if not command:
                parts.append(self._read(match))
            elif command.lower() == "copy":
                sql, at = self._copy(text, at)
                parts.append(self._sent(f";{command} {sql};"))
                self._statement = []
            else:
                rest = (_ARGUMENTS.match(text, at) or match)[0]
                at, rest = at + len(rest), rest.removesuffix("\\\\").strip()
                if command in ("q", "quit") and not self._branches:
                    at = len(text)
                elif command in ("i", "ir", "include", "include_relative") and self._is_running:
                    path, self._statement = self._joined(rest).rstrip(";"), []
                    if other := self._included(path, "r" in command):
                        included[text.count("\n", 0, at) + 1] = other
                    parts.append(f";{INCLUDE} " + spelt(path, "'") + ";")
                else:
                    parts.append(self._command(command, rest))
        parts.append(self._sent(text[at:]))
        self._open.pop()
        del self._branches[depth:]
        return replace(file, text="".join(parts), included=included)

    @property
    def _is_running(self) -> bool:
        return all(branch in ("runs", "unknown") for branch in self._branches)

    def _sent(self, sql: str) -> str:
        if not self._is_running:
            return "\n" * sql.count("\n")
        self._statement.append(sql)
        return sql

    def _read(self, match: re.Match[str]) -> str:
        if match["name"]:
            before = "".join(self._statement[-1:])
            is_table = _BEFORE_TABLE.search(before) or match["quote"] == '"'
            query = None if is_table else self._queries.get(match["name"])
            return self._sent(query or self._value(match))
        if match["comment"]:
            return match[0]
        sql = self._sent(match["copy"] or match[0]) + "\n" * (match["data"] or "").count("\n")
        if match["copy"] or sql == ";":
            self._statement = []
        return sql

    def _copy(self, text: str, start: int) -> tuple[str, int]:
        """The rest of a `\\copy`, and where it ends. People write it over several lines."""
        parts, at, depth, has_end = [], start, 0, False
        is_load = False
        while match := _IN_COPY.search(text, at):
            parts.append(text[at : match.start()])
            at, word = match.start(), match[0].upper()
            depth += (word == "(") - (word == ")")
            is_direction = not (depth or has_end) and word in ("FROM", "TO")
            has_end, is_load = has_end or is_direction, is_load or (is_direction and word == "FROM")
            is_whole = has_end and depth <= 0 and not _MORE_OPTIONS.match(text, at)
            if word in ("", ";") or (word == "\n" and is_whole):
                break
            kept = "\n" * word.count("\n") if match["comment"] else match[0]
            parts.append(self._value(match) if match["name"] else kept)
            at = match.end()
            if is_direction and (bare := _BARE_FILE.match(text, at)):
                parts.append(" " + spelt(self._joined(bare[1].strip('"')), "'"))
                at = bare.end()
        sql = "".join(parts)
        if is_load and self._folder:
            sql += f" {FOLDER} " + spelt(self._folder, "'")
        if re.search(r"(?i)\bFROM\s+stdin\b", sql):
            end = re.compile(r"(?m)^\\\.$|\Z").search(text, at)
            assert end
            return sql + "\n" * text.count("\n", at, end.end()), end.end()
        return sql, at

    def _included(self, path: str, is_relative: bool) -> SourceFile | None:
        has_room = len(self._open) < _DEEPEST and len(self.included) < _MOST_INCLUDES
        other = self._find(path, self._open[-1], is_relative) if has_room else None
        if not other or any(other.name == file.name for file in self._open):
            return None
        self.included.append(other := self.run(other))
        return other

    def _command(self, command: str, rest: str) -> str:
        if command in ("if", "elif", "else", "endif"):
            self._statement = []
            return self._branch(command, _TRUTH.get(self._joined(rest).lower()))
        if not self._is_running:
            return ""
        if command == "cd":
            self._folder = posixpath.join(self._folder, self._joined(rest))
        name, rest = (*rest.split(maxsplit=1), "", "")[:2]
        query, self._statement = "".join(self._statement).replace("\n", " "), []
        if command in ("set", "unset"):
            value = self._joined(rest)
            self._values.pop(name, None)
            self._queries.pop(name, None)
            if command == "set" and "`" not in rest and len(value) <= _LONGEST:
                self._values[name] = value
        elif command == "gset" and len(query) <= _LONGEST:
            for column in re.findall(r"\w+", query.lower()):
                self._queries[name + column] = f"(SELECT {column} FROM ({query}) AS gset)"
        if command in ("echo", "qecho", "set", "unset", "warn"):  # these may be inside a statement
            self._statement = [query]
            return ""
        return f" {RUN_RESULT};" if command == "gexec" else ";"

    def _branch(self, command: str, holds: bool | None) -> str:
        """A condition that is not known here stays in the SQL, as an IF."""
        if command == "if":
            self._branches.append("waits" if self._is_running else "done")
        state = self._branches.pop() if self._branches else "unknown"
        if command == "endif":
            return ";END IF;" if state == "unknown" else ";"
        if state != "waits":
            self._branches.append(state if state == "unknown" else "done")
            return (";ELSE;" if command == "else" else ";ELSIF;") if state == "unknown" else ";"
        holds = command == "else" or holds
        self._branches.append("unknown" if holds is None else "runs" if holds else "waits")
        return ";IF;" if holds is None else ";"

    def _joined(self, arguments: str) -> str:
        return "".join(map(self._argument, _ARGUMENT.finditer(arguments)))

    def _argument(self, match: re.Match[str]) -> str:
        if match["text"] is not None:
            return re.sub(r"''|\\(['\\])", lambda escape: escape[1] or "'", match["text"])
        if match["asked"] in self._values:
            return "true"
        return self._value(match) if match["name"] else match[0]

    def _value(self, use: re.Match[str]) -> str:
        value = self._values.get(use["name"])
        return use[0] if value is None else spelt(value, use["quote"])
