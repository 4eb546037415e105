"""Statements that are read as they stand, although they may run never, or more than once."""

from lineage.readers.sql.cursor import Cursor
from lineage.readers.sql.script import Script
from lineage.readers.sql.unfollowed import Unfollowed, code_of, note, unfollowed_gap

_BLOCKS = ("CASE", "FOR", "IF", "LOOP", "REPEAT", "WHILE")


class Blocks:
    """The control flow and the transactions of one file."""

    def __init__(self, script: Script) -> None:
        self._script = script
        self._statements: list[Cursor] = []
        self._open: list[tuple[str, Unfollowed, int]] = []
        self._last_closed: tuple[str, Unfollowed, int] | None = None
        self._transaction: int | None = None

    def add(self, statement: Cursor) -> None:
        """Call it once the statement has been read."""
        cursor, script = statement.part(0, len(statement.tokens)), self._script
        self._statements.append(statement)
        while cursor.take("BEGIN TRANSACTION", "BEGIN", "START"):
            self._transaction = len(self._statements) - 1
        word, after = cursor.peek(), cursor.peek(1)
        in_handler = self._open and self._open[-1][0] == "EXCEPTION"
        if word in (*_BLOCKS, "EXCEPTION") and script.unfollowed:
            self._open.append((word, script.unfollowed[-1], len(self._statements)))
        elif word == "END" and (after in _BLOCKS or in_handler):
            self._close()
        elif word in ("ROLLBACK", "ABORT") and self._transaction is not None and not self._open:
            fix = "take out the statements that it undoes"
            gap = unfollowed_gap(word, statement.start, fix)
            undone = note(gap, code_of(statement, script), script)
            undone.needs_writes = True
            self._include(undone, self._transaction)
        if word in ("ABORT", "COMMIT", "END", "ROLLBACK") and after != "TO":
            self._transaction = None

    def _close(self) -> None:
        """One statement may open several blocks, as in `IF a THEN IF b THEN`."""
        self._last_closed = self._open.pop() if self._open else self._last_closed
        if self._last_closed:
            self._include(*self._last_closed[1:])

    def _include(self, unfollowed: Unfollowed, first: int) -> None:
        for statement in self._statements[first:]:
            unfollowed.add(code_of(statement, self._script), self._script)
