"""The grammar of blocks, for every procedural language. It leaves queries and expressions alone."""

from collections.abc import Collection, Iterator

from sqlglot import TokenType

from lineage.model import LineageError
from lineage.readers.sql.cursor import Cursor, phrases
from lineage.readers.sql.procedural.blocks import (
    Begin,
    Block,
    Branches,
    Declaration,
    Definition,
    Faulty,
    Handler,
    Label,
    Loop,
    Plain,
)
from lineage.readers.sql.procedural.languages import language_of
from lineage.readers.sql.procedural.statement_ends import end_of_statement
from lineage.readers.sql.statement_words import read_modifiers
from lineage.sql.parse.depth_limits import too_deep
from lineage.sql.parse.tokens import BRACKETS, closing, on_this_level, word_at

_KINDS = {
    **dict.fromkeys(("PROCEDURE", "PROC"), "PROCEDURE"),
    **dict.fromkeys(("FUNCTION", "TABLE FUNCTION", "AGGREGATE FUNCTION"), "FUNCTION"),
    **dict.fromkeys(("PACKAGE BODY", "PACKAGE", "TYPE BODY"), "PACKAGE"),
    **dict.fromkeys(("TASK", "EVENT"), "TASK"),
    "TRIGGER": "TRIGGER",
}
_OF_TRANSACTION = phrases("""
    CONVERSATION DEFERRED DIALOG DISTRIBUTED EXCLUSIVE ISOLATION NAME TRAN TRANSACTION WORK
""")
_LOOPS = phrases("FOR FOREACH LOOP REPEAT WHILE")
_AFTER_BRANCH = phrases("ELSE ELSEIF ELSIF END WHEN")
_STARTS_BODY = phrases("""
    CALL CASE CREATE DELETE DROP IF INSERT LOOP REPEAT REPLACE RETURN SELECT SET TRUNCATE UPDATE
    WHILE WITH
""")
_BEFORE_OTHER_AS = phrases("EXEC EXECUTE NEW OLD SELF")
_OF_METHODS = phrases("CONSTRUCTOR MAP+MEMBER MEMBER ORDER+MEMBER OVERRIDING+MEMBER STATIC")
_TIMINGS = (
    "BEFORE STATEMENT",
    "BEFORE EACH ROW",
    "INSTEAD OF EACH ROW",
    "AFTER EACH ROW",
    "AFTER STATEMENT",
)
"""The sections of a compound trigger, in the order in which they run."""
_DEEPEST = 100


def parse_blocks(code: Cursor, *, in_body: bool) -> Iterator[Block]:
    """A statement that does not parse is `Faulty`, as far as its end can be told."""
    parser = _Parser(code, in_body)
    while code:
        first = code.at
        try:
            if not code.take(";"):
                yield parser.statement()
        except LineageError as error:
            code.at, parser.depth = first, 0
            is_batch = in_body or parser.language.batch_end or parser.language.sets_delimiter
            yield Faulty(code.rest() if is_batch else parser.to_semicolon(), error)


def _time_of_section(block: Block) -> int:
    return (
        1 + _TIMINGS.index(block.code.restarted().take(*_TIMINGS))
        if isinstance(block, Begin)
        else 0
    )


class _Parser:
    def __init__(self, code: Cursor, in_body: bool) -> None:
        self.code, self.language = code, language_of(code.dialect)
        self.has_blocks = in_body or self.language.blocks_in_scripts
        self.depth = 0

    def statement(self) -> Block:
        self.depth += 1
        if self.depth > _DEEPEST:
            raise too_deep(self.code.location)
        block = self._statement()
        self.depth -= 1
        return block

    def _statement(self) -> Block:
        code, first = self.code, self.code.at
        label = self._label() if self.has_blocks else ""
        word = code.peek()
        if label and not (self.language.needs_semicolons and word in {*_LOOPS, "BEGIN", "DECLARE"}):
            return Label(self._since(first), label)
        if word in ("CREATE", "ALTER") and (definition := self._definition()):
            return definition
        if word == "IF":  # also psql's
            return self._if()
        if not self.has_blocks:
            return Plain(self._simple())
        if word == "DECLARE" and self.language.declares_before_begin:
            return self._begin(first, label)
        if word == "DECLARE" and code.peek(2) == "HANDLER":
            return self._handler()
        if word == "BEGIN" and not self._opens_transaction():
            return self._begin(first, label)
        if word == "CASE":
            return self._case()
        if word in _LOOPS:
            return self._loop(label)
        return Plain(self._simple())

    def _statements(self, closers: Collection[str]) -> list[Block]:
        code, found = self.code, []
        while code.peek() not in closers:
            if not code:
                raise code.unexpected("END")
            if not code.take(";"):
                found.append(self.statement())
        return found

    def _since(self, first: int) -> Cursor:
        return self.code.part(first, self.code.at)

    def _label(self) -> str:
        code, label = self.code, ""
        while code.take("< <", "<<"):
            label = code.identifier()
            code.expect("> >", ">>")
        is_before_block = code.peek(2) in _LOOPS or code.peek(2) == "BEGIN"
        if code.peek(1) == ":" and (is_before_block or not self.language.needs_semicolons):
            label = code.identifier()
            code.take(":")
        return label

    def _simple(self) -> Cursor:
        code, first = self.code, self.code.at
        if not self.language.needs_semicolons:
            code.at = end_of_statement(code.tokens, first)
        elif code.peek() == "CREATE" and "RULE" in (code.peek(1), code.peek(3)):
            self._past_brackets()
        else:
            return self.to_semicolon()
        return self._since(first)

    def to_semicolon(self) -> Cursor:
        code, first = self.code, self.code.at
        tokens, semicolon = code.tokens, TokenType.SEMICOLON
        ends = (at for at in range(first, len(tokens)) if tokens[at].token_type is semicolon)
        code.at = next(ends, len(tokens))
        return self._since(first)

    def _past_brackets(self) -> None:
        """To the semicolon. A rule may have others in parentheses, unless a bracket is stray."""
        code, tokens = self.code, self.code.tokens
        ends = (at for at in on_this_level(tokens, code.at) if word_at(tokens, at) == ";")
        if end := next(ends, None):
            code.at = end
        elif sum(BRACKETS.get(token.token_type, 0) for token in tokens[code.at :]):
            self.to_semicolon()
        else:
            code.at = max(closing(tokens, code.at), code.at + 1)

    def _until(self, *words: str) -> Cursor:
        """An expression or a query, which may have a CASE of its own."""
        code, first, cases = self.code, self.code.at, 0
        if not self.language.needs_semicolons:
            code.at = end_of_statement(code.tokens, first, is_test=True)
            return self._since(first)
        while code and code.peek() != ";":
            word = "" if code.peek(-1) == "." else code.peek()
            if word in words and not cases:
                break
            cases += (word == "CASE") - (word == "END" and cases > 0)
            code.skip()
        return self._since(first)

    def _end(self, *words: str) -> None:
        code = self.code
        code.expect("END")
        if words:
            code.expect(*words)
        code.take(*_TIMINGS)
        is_last = code.peek(1) == ";" or code.at + 1 == len(code.tokens)
        if self.language.needs_semicolons and is_last and code.peek() not in (";", "END"):
            code.at += 1  # its label

    def _opens_transaction(self) -> bool:
        code = self.code
        is_last = code.at + 1 == len(code.tokens)
        is_variable = code.peek(2) in (":=", "=", "(", ".")
        is_bare = is_last or (code.peek(1) == ";" and self.language.needs_semicolons)
        return is_bare or (code.peek(1) in _OF_TRANSACTION and not is_variable)

    def _begin(self, first: int, label: str = "") -> Begin:
        """From the declarations on. A package has END even where it has no BEGIN."""
        code, body = self.code, list[Block]()
        while code.peek() not in ("BEGIN", "END"):
            start = code.at
            if not code:
                raise code.unexpected("BEGIN")
            if code.peek(1) in ("FUNCTION", "MEMBER", "PROCEDURE"):
                code.take(*_OF_METHODS)
            if self.language.bare_calls and code.take(*_TIMINGS):
                code.expect("IS")
                body.append(self._begin(start))
            elif self.language.bare_calls and (kind := code.take("PROCEDURE", "FUNCTION")):
                body.append(self._routine(start, kind))
            elif not (code.take(";", "DECLARE") or self._label()):
                body.append(Declaration(self.to_semicolon()))
        body.sort(key=_time_of_section)
        is_try = code.take("BEGIN TRY", "BEGIN") == "BEGIN TRY"
        if code.take("ATOMIC", "NOT ATOMIC") and code.take("WITH ("):
            code.at = closing(code.tokens, code.at) + 1
        body += self._statements(("END", "EXCEPTION"))
        handlers = []
        if is_try:
            code.expect("END TRY")
            code.take(";")
            code.expect("BEGIN CATCH")
            handlers.append(self._statements(("END",)))
        code.take("EXCEPTION")
        while code.take("WHEN"):
            self._until("THEN")
            code.expect("THEN")
            handlers.append(self._statements(("END", "WHEN")))
        self._end(*["CATCH"] * is_try)
        return Begin(self._since(first), body, handlers, label)

    def _handler(self) -> Handler:
        code, first = self.code, self.code.at
        continues = code.peek(1) == "CONTINUE"
        code.at += 4
        while True:
            code.take("SQLSTATE VALUE", "SQLSTATE", "NOT")
            code.at += 1
            if not code.take(","):
                break
        condition, body = self._since(first + 4), self.statement()
        return Handler(self._since(first), condition, body, continues)

    def _if(self) -> Branches:
        first = self.code.at
        if not self.language.needs_semicolons:
            return self._if_of_one_statement()
        branches = self._branches("IF", "ELSIF", "ELSEIF")
        self._end("IF")
        return Branches(self._since(first), branches)

    def _if_of_one_statement(self) -> Branches:
        code, first = self.code, self.code.at
        branches: list[tuple[Cursor | None, list[Block]]] = []
        while code.take("IF" if code.at == first else "ELSE IF"):
            branches.append((self._until(), [self.statement()]))
            while code.peek() == ";" and code.peek(1) in (";", "ELSE"):
                code.at += 1
        if code.take("ELSE"):
            branches.append((None, [self.statement()]))
        return Branches(self._since(first), branches)

    def _case(self) -> Branches:
        first = self.code.at
        self.code.take("CASE")
        subject, branches = self._until("WHEN"), self._branches("WHEN")
        self._end(*["CASE"] * (self.code.peek(1) == "CASE"))
        return Branches(self._since(first), branches, subject or None)

    def _branches(self, *openers: str) -> list[tuple[Cursor | None, list[Block]]]:
        code = self.code
        branches: list[tuple[Cursor | None, list[Block]]] = []
        while code.take(*openers):
            test = self._until("THEN")
            code.expect("THEN" if self.has_blocks else ";")
            branches.append((test, self._statements(_AFTER_BRANCH)))
        if code.take("ELSE"):
            branches.append((None, self._statements(("END",))))
        return branches

    def _loop(self, label: str) -> Loop:
        code, first = self.code, self.code.at
        if code.take("LOOP", "REPEAT"):
            head = self._since(first)
        elif not self.language.needs_semicolons:
            code.take("WHILE")
            self._until()
            head, body = self._since(first), [self.statement()]
            return Loop(self._since(first), head, body)
        else:
            head = self._until("LOOP", "DO")
            code.expect("LOOP", "DO")
        body = self._statements(("END", "UNTIL"))
        until = self._until("END") if code.take("UNTIL") else None
        self._end(*_LOOPS)
        return Loop(self._since(first), head, body, until, label)

    def _definition(self) -> Definition | None:
        code, first = self.code, self.code.at
        if code.take("CREATE", "ALTER") == "CREATE" or not self.language.needs_semicolons:
            read_modifiers(code)
            word = code.take(*_KINDS)
            is_other = word == "EVENT" and not self.language.any_statement_is_body
            if word and not is_other:
                return self._routine(first, _KINDS[word])
        code.at = first
        return None

    def _routine(self, first: int, kind: str) -> Definition:
        code, language, outside = self.code, self.language, self.has_blocks
        code.take("IF NOT EXISTS")
        start = code.at
        has_body = self._find_body(kind)
        head = self._since(start)
        body: Block | None = None
        self.has_blocks = True
        if has_body and kind == "FUNCTION" and code.peek() == "RETURN":
            body = Plain(self.to_semicolon())
        elif has_body and not language.needs_semicolons:
            start, statements = code.at, list[Block]()
            while code:
                statements += [] if code.take(";") else [self.statement()]
            body = Begin(self._since(start), statements, [])
        elif has_body and code.peek(-1) in (*language.body_follows, "TRIGGER"):
            body = self._begin(code.at)
        elif has_body:
            body = self.statement()
        self.has_blocks = outside
        return Definition(self._since(first), kind, head, body)

    def _find_body(self, kind: str) -> bool:
        """Pass the head. False if the statement ends without a body that is not quoted."""
        code, language, first = self.code, self.language, self.code.at
        follows = ("AS",) if kind == "TASK" else language.body_follows
        is_late = language.any_statement_is_body and kind in ("TASK", "TRIGGER")
        while code and code.peek() != ";":
            before, word, after = code.peek(-1), code.peek(), code.peek(1)
            if code.at == first or before in (".", "@"):
                pass
            elif is_late:
                is_late = word not in ("DO", "ROW")
            elif word in follows and before not in _BEFORE_OTHER_AS and code.peek(-2) != "@":
                code.at += 1
                if after not in ("EXTERNAL", "LANGUAGE") and not code.at_string():
                    return True
            elif self._starts_body(before, word, after) or code.take("COMPOUND TRIGGER"):
                return True
            try:
                code.skip()
            except LineageError:
                code.at = first
                self.to_semicolon()
        return False

    def _starts_body(self, before: str, word: str, after: str) -> bool:
        language = self.language
        if word in ("BEGIN", "DECLARE"):
            is_quoted = language.declares_before_begin and not language.blocks_in_scripts
            return after == "ATOMIC" or not (is_quoted or after in (",", ";", "FROM"))
        is_statement = (word in _STARTS_BODY and before != "CHARACTER") or after == ":"
        return (language.any_statement_is_body and is_statement) or (
            word == "RETURN" and not language.needs_semicolons
        )
