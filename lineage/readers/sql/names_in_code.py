"""The tables and routines that code names, found in its tokens, since we cannot parse it.

Where the tokens leave a doubt, the answer has too many names rather than too few.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from lineage.model import LineageError
from lineage.readers.definitions import SourceFile
from lineage.readers.sql.cursor import Cursor, Name, phrases
from lineage.readers.sql.procedural.constant_text import NOT_KNOWN, texts_of
from lineage.readers.sql.split_script import copied, script_tokens
from lineage.readers.sql.sql_in_strings import HOLE, strings_of_program, takes_sql
from lineage.sql.parse.tokens import BRACKETS, closing, word_at
from lineage.sql.trees import RESERVED

_SQL_LANGUAGES = ("sql", "plpgsql")
_NO_NAMES = {word.upper() for word in RESERVED if word != "user"} | phrases("""
    CURRENT FUNCTION OF ROW ROWS SET VALUES
""")
_ENDS_LIST = phrases("""
    EXCEPT FOR GROUP GROUP+BY HAVING INTERSECT INTO LIMIT LOOP ORDER ORDER+BY QUALIFY RETURNING
    SELECT SET UNION VALUES VIEW WHERE WINDOW
""")
_VERBS = phrases("ALTER CREATE DELETE DROP INSERT MERGE TRUNCATE UPDATE")
_FIRST_VERBS = phrases("CACHE COPY FETCH LOAD MOVE REPLACE RESTORE")
"""Elsewhere than at a statement's start, these are names."""
_DEFINING = phrases("ALTER CACHE CREATE DROP RESTORE")
_BEFORE_STATEMENT = phrases("; AS ATOMIC BEGIN DO ELSE LOOP REPEAT THEN") | {""}
_BEFORE_EVENT = phrases("AFTER BEFORE FOR KEY OF ON OR")
"""Here UPDATE names an event or a lock."""
_FROM_IN_CALL = phrases("EXTRACT OVERLAY SUBSTR SUBSTRING TRIM")
_KEEPS_ROWS = phrases("""
    ADD+CHECK ADD+CONSTRAINT ADD+FOREIGN ADD+PRIMARY ADD+UNIQUE DISABLE DROP+CONSTRAINT ENABLE FORCE
    NO+FORCE OWNER RENAME+CONSTRAINT REPLICA VALIDATE
""")
"""Actions of ALTER TABLE."""
_DROPS_OR_RENAMES = phrases("DROP+COLUMN DROP+PARTITION SWAP+WITH")
_STATEMENTS_WITH_QUERIES = phrases("CALL DELETE INSERT MERGE SELECT UPDATE")


@dataclass
class Mentions:
    reads: list[Name] = field(default_factory=list)
    writes: list[Name] = field(default_factory=list)
    defines: list[Name] = field(default_factory=list)
    """Created, altered or dropped."""
    temporary: list[Name] = field(default_factory=list)
    possible: list[Name] = field(default_factory=list)
    """Read, if there is such a table: it may also be a CTE, or any word."""
    calls: list[Name] = field(default_factory=list)
    """Every name before a bracket."""
    runs: list[Name] = field(default_factory=list)
    """The routines that are called for their effect."""
    verb: str = ""
    """The verb of the first statement that writes."""
    given_sql: Name | None = None
    """A function that is handed SQL as text."""
    reads_any: bool = False
    writes_any: bool = False
    imports: bool = False
    exports: bool = False
    adds_constraints: bool = False
    drops_or_renames: bool = False
    """It drops or renames a column, a partition or a table."""
    queries: int = 0
    """How many of its statements could hold a subquery."""


def mentions_in(code: Cursor) -> Mentions:
    found = Mentions()
    _Scan(code, found, in_body=False).run()
    return found


def mentions_in_text(text: str, dialect: str) -> Mentions:
    """Never raises.

    >>> found = mentions_in_text("DELETE FROM a USING s.b WHERE extract(day FROM c) = 1", "duckdb")
    >>> [str(name) for name in found.writes], [str(name) for name in found.reads]
    (['a'], ['a', 's.b'])
    """
    found = Mentions()
    _scan_text(text, SourceFile("", ""), dialect, found, in_body=False)
    return found


def mentions_in_built(texts: Iterable[str], code: Cursor) -> Mentions:
    """What dynamic SQL names. Its texts have holes."""
    found = Mentions()
    for text in texts:
        _Scan(code, found, in_body=True).scan_built(text)
    return found


def every_name(code: Cursor) -> list[Name]:
    names, code = [], code.restarted()
    while code:
        if name := _name(code):
            names.append(name)
        else:
            code.at += 1
    return names


def _scan_text(text: str, file: SourceFile, dialect: str, found: Mentions, in_body: bool) -> None:
    file = SourceFile(file.name, text, other_languages=file.other_languages)
    try:
        _Scan(Cursor(script_tokens(file, 1, dialect), file, dialect), found, in_body).run()
    except (LineageError, RecursionError):
        found.reads_any = found.writes_any = True


def _name(code: Cursor) -> Name | None:
    """Pass a dotted name, if one comes next."""
    first = code.at
    is_word = code.peek() not in _NO_NAMES or code.peek(1) == "."
    if code and is_word and not code.at_string() and not code.peek()[:1].isdigit():
        with suppress(LineageError):
            return code.name()
    code.at = first
    return None


@dataclass
class _Level:
    """A statement, or the inside of a pair of brackets."""

    opener: str = ""
    verb: str = ""
    listing: list[Name] | None = None
    """Where the name after a comma goes."""
    target: Name | None = None
    has_set: bool = False


class _Scan:
    def __init__(self, code: Cursor, found: Mentions, in_body: bool) -> None:
        self.code, self.found, self.in_body = code.restarted(), found, in_body
        self.levels = [_Level()]
        self.reads: list[Name] = []
        self.ctes: set[Name] = set()

    def run(self) -> None:
        code = self.code
        while code:
            first = code.at
            if code.at_string():
                self._string()
            elif self._is_dotted() or not self._keyword():
                code.at = first
                self._other()
            code.at = max(code.at, first + 1)
        for name in self.reads:
            is_own = name in self.ctes or name in self.found.temporary
            (self.found.possible if is_own else self.found.reads).append(name)

    def _is_dotted(self) -> bool:
        """Any word beside a dot is a name."""
        return self.code.peek().isidentifier() and "." in (self.code.peek(-1), self.code.peek(1))

    def _keyword(self) -> bool:
        """Pass a word that tells something of the names after it."""
        code, level, found = self.code, self.levels[-1], self.found
        before, word = code.peek(-1), code.peek()
        step = BRACKETS.get(code.tokens[code.at].token_type, 0)
        code.at += 1
        if word in _ENDS_LIST or (word == "WITH" and code.peek() not in ("OFFSET", "ORDINALITY")):
            level.listing = None
        level.has_set |= word == "SET"
        self._note_effect(word, code.peek())
        if step > 0:
            self.levels.append(_Level(before))
        elif step < 0:
            del self.levels[max(len(self.levels) - 1, 1) :]
        elif word == ";":
            self.levels = [_Level()]
        elif word in ("GRANT", "REVOKE") and (before in _BEFORE_STATEMENT or level.verb == "ALTER"):
            while code and code.peek() != ";":
                code.at += 1
        elif word == "," and level.listing is not None:
            self._table(level.listing, is_list=True)
        elif word == "FROM":
            self._from(before)
        elif word in ("JOIN", "APPLY", "CLONE") or (
            word == "USING" and level.verb in ("DELETE", "MERGE") and level.listing is None
        ):
            self._table(self.reads, is_list=True)
        elif word == "RETURNING":
            self.reads += filter(None, [level.target])
            level.verb = ""
        elif (word in _VERBS and before not in _BEFORE_EVENT) or (
            word in _FIRST_VERBS and before in _BEFORE_STATEMENT
        ):
            self._verb(word)
        elif word == "INTO":
            if level.verb in ("INSERT", "LOAD", "REPLACE") or not self.in_body:
                level.target = self._table(found.writes)
        elif word in ("TABLE", "VIEW") and before != "LATERAL":
            self._relation(word, before)
        elif word in ("RULE", "TRIGGER") and level.verb == "CREATE" and self.in_body:
            while code and not code.take("TO" if word == "RULE" else "ON"):
                code.at += 1
            self._table(found.defines)
        elif word in ("EXECUTE", "EXEC"):
            self._execute()
        elif word in ("CALL", "PERFORM"):
            self._run(needs_bracket=word == "PERFORM")
        elif word.endswith("FUNC") and code.take("="):  # a part of an aggregate
            found.calls += filter(None, [_name(code)])
        else:
            found.exports |= word in ("EXPORT", "UNLOAD", "DIRECTORY")
            return False
        return True

    def _note_effect(self, word: str, after: str) -> None:
        found = self.found
        self.in_body |= word in ("BEGIN", "DECLARE")
        found.queries += word in _STATEMENTS_WITH_QUERIES
        found.adds_constraints |= word == "UNIQUE" or (word == "ADD" and after != "VALUE")
        found.drops_or_renames |= word == "RENAME" or f"{word} {after}" in _DROPS_OR_RENAMES

    def _other(self) -> None:
        code, found = self.code, self.found
        before = code.peek(-1)
        if not (name := _name(code)):
            return
        if code.take("% ROWTYPE"):
            found.possible.append(name)
        elif code.take("% TYPE"):
            found.possible.append(Name.of(list(name[:2])))
        elif before in ("WITH", "RECURSIVE", ",") and self._opens_cte():
            self.ctes.add(name)
        elif code.peek() == "(":
            self._call(name)

    def _opens_cte(self) -> bool:
        tokens, at = self.code.tokens, self.code.at
        at = closing(tokens, at + 1) + 1 if self.code.peek() == "(" else at
        opens_query = word_at(tokens, at + 1) in ("(", "MATERIALIZED", "NOT")
        return word_at(tokens, at) == "AS" and opens_query

    def _call(self, name: Name) -> None:
        code = self.code
        self.found.calls.append(name)
        if code.peek() == "(" and takes_sql(code.tokens, code.at):
            self.found.given_sql = name
            arguments = code.part(code.at + 1, closing(code.tokens, code.at + 1)).items()
            given = arguments[-1:] if name.relation == "dblink_exec" else arguments[:1]
            for argument in given + [one for one in arguments[1:] if one.at_string()]:
                self._dynamic(argument, "TABLE " if "table" in name.relation else "")

    def _from(self, before: str) -> None:
        code, level = self.code, self.levels[-1]
        compares = before == "DISTINCT" and code.peek(-3) in ("IS", "NOT")
        if not (compares or level.opener in _FROM_IN_CALL or level.verb in ("FETCH", "MOVE")):
            self._table(self.reads, is_list=True)

    def _verb(self, word: str) -> None:
        code, level, found = self.code, self.levels[-1], self.found
        is_action = code.peek(-2) == "THEN" and level.verb == "MERGE"
        if word == "UPDATE" and code.peek() == "SET":  # of an upsert
            self.reads += filter(None, [level.target])
        if is_action or (code.peek() in ("SET", "(", ",", ")") and word != "COPY"):
            return
        level.verb = word
        found.imports |= word == "LOAD"
        if word == "COPY":
            self._copy()
        elif word == "TRUNCATE":
            self._table(found.writes, is_list=True)
        elif word in ("INSERT", "UPDATE", "DELETE", "MERGE") or code.take("DATA OVERWRITE"):
            code.take("OR REPLACE", "OR IGNORE")
            code.take("OVERWRITE")
            is_other = word == "INSERT" and code.peek() in ("DIRECTORY", "FIRST", "LOCAL")
            code.take("INTO", "FROM")
            if not is_other:
                level.target = self._table(found.writes)
                found.verb = found.verb or word
            self.reads += [level.target] if level.target and word not in ("INSERT", "LOAD") else []

    def _copy(self) -> None:
        code, found = self.code, self.found
        into = code.take("INTO")
        found.writes_any |= bool(code.take("FROM DATABASE"))
        names: list[Name] = []
        if code.peek() != "(":
            self._table(names)
        if names and code.peek() == "(":
            code.at = closing(code.tokens, code.at + 1) + 1
        if names and (into or code.peek() == "FROM"):
            found.writes += names
            found.imports = True
            code.at += code.peek(1) != "("  # what follows FROM is a file
        else:
            self.reads += names
            found.exports = True

    def _relation(self, word: str, before: str) -> None:
        level, found = self.levels[-1], self.found
        if level.verb not in _DEFINING or before in ("AS", "ATOMIC", "ON"):
            if word == "TABLE" and self.code.peek() not in ("(", "<"):
                self._table(self.reads)
            return
        if before == "RETURNS" or self._keeps_rows():
            return
        name = self._table(found.defines, is_list=level.verb == "DROP")
        if name and before in ("TEMP", "TEMPORARY"):
            found.temporary.append(name)

    def _keeps_rows(self) -> bool:
        rest = self.code.ahead()
        rest.take("IF EXISTS")
        rest.take("ONLY")
        with suppress(LineageError):
            if self.levels[-1].verb == "ALTER" and _name(rest):
                return all(action.take(*_KEEPS_ROWS) for action in rest.until((";",)).items())
        return False

    def _table(self, names: list[Name], is_list: bool = False) -> Name | None:
        """Pass the name of a table, and add it to `names`."""
        code, is_read = self.code, names is self.reads
        if is_list:
            self.levels[-1].listing = names
        while code.take("TABLE", "IF NOT EXISTS", "IF EXISTS", "ONLY", "LATERAL"):
            pass
        while is_read and code.take("("):
            self.levels.append(_Level(listing=names))
        if code.take("IDENTIFIER (") or (code.peek(-2) == "TABLE" and code.at_string()):
            self.levels += [_Level()] * (code.peek(-2) == "IDENTIFIER")
            is_constant = code.at_string() and code.peek(1) == ")"
            text = code.tokens[code.at].text if is_constant else HOLE
            name: Name | None = Name.of(text.lower().replace('"', "").split("."))
        elif code.peek() in (":", "$", "{", "&"):
            name = Name.of([HOLE])
        else:
            name = _name(code)
            if code.peek() in ("{", "$") or (not name and code.peek(1) == "."):  # a variable in it
                name = Name.of([HOLE])
        if name and HOLE in str(name).lower():
            self.found.reads_any |= is_read
            self.found.writes_any |= not is_read
        elif name and is_read and code.peek() == "(":
            self._call(name)
        elif name and name.relation:
            names.append(name)
            self._note_if_target(name)
            return name
        return None

    def _note_if_target(self, name: Name) -> None:
        """UPDATE and DELETE may name their table by its alias, or join several before SET."""
        code, level = self.code, self.levels[-1]
        if level.target and level.verb in ("DELETE", "UPDATE"):
            alias = code.tokens[(at := code.at + (code.peek() == "AS")) : at + 1]
            is_aliased = [token.text.lower() for token in alias] == [str(level.target).lower()]
            for names in (self.found.writes, self.reads) if is_aliased else ():
                names[:] = [one for one in names if one != level.target]
            if is_aliased or (level.verb == "UPDATE" and not level.has_set):
                self.found.writes.append(name)

    def _run(self, needs_bracket: bool = False) -> None:
        name = _name(self.code)
        if name and (self.code.peek() == "(" or not needs_bracket):
            self.found.runs.append(name)
            self._call(name)

    def _execute(self) -> None:
        code = self.code
        if code.peek() == "AS":  # whose rights it has
            return
        if code.take("FUNCTION", "PROCEDURE", "TASK") or not (
            code.take("IMMEDIATE") or self.in_body
        ):
            self._run()
            return
        rest = code.ahead()
        try:
            self._dynamic(rest.until((";", "INTO", "USING", "LOOP", "FROM", "WHERE")))
        except LineageError:
            self.found.reads_any = self.found.writes_any = True

    def _dynamic(self, value: Cursor, prefix: str = "") -> None:
        """Code that an expression builds."""
        texts = NOT_KNOWN
        with suppress(LineageError):
            texts = texts_of(copied(value).expression(), lambda _: "''")
        for text in texts:
            self.scan_built(prefix + text)

    def scan_built(self, text: str) -> None:
        value = self.code
        if text.lstrip(" \n(").startswith(HOLE):
            self.found.reads_any = self.found.writes_any = True
            return
        before, in_body = self.found.queries, not value.traits.select_into_creates_table
        _scan_text(text, value.file, value.dialect, self.found, in_body)
        if HOLE in text and self.found.queries > before:
            self.found.reads_any = True  # the hole may be filled with a subquery

    def _string(self) -> None:
        """The body of a routine, or of DO."""
        code = self.code
        if code.peek(-1) not in ("AS", "DO") and code.peek(-3) != "DO":
            return
        text, tokens = code.tokens[code.at].text, code.tokens
        named = (at + 1 for at in range(len(tokens) - 1) if word_at(tokens, at) == "LANGUAGE")
        at = next(named, None) if not self.in_body else None
        if at is None or tokens[at].text.lower() in _SQL_LANGUAGES:
            _scan_text(text, code.file, code.dialect, self.found, in_body=True)
        else:
            _scan_program(text, code.dialect, self.found)


def _scan_program(text: str, dialect: str, found: Mentions) -> None:
    """Code in another language, which reaches tables through the SQL in its strings."""
    strings, is_built = strings_of_program(text)
    found.reads_any |= is_built
    found.writes_any |= is_built or "save_as_table" in text
    for code in strings:
        inner = mentions_in_text(code, dialect)
        found.possible += [*inner.reads, *inner.possible, Name.of(code.lower().split("."))]
        found.writes += [*inner.writes, *inner.defines]
        found.calls += inner.calls
        found.runs += inner.runs
