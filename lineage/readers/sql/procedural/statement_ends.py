"""Where a statement ends in a language that needs no semicolons: at a word that starts the next."""

from lineage.readers.sql.cursor import phrases
from lineage.sql.parse.tokens import BRACKETS, Tokens, closing, word_at, word_of

_STARTS = phrases("""
    ALTER BACKUP BEGIN BREAK BULK CHECKPOINT CLOSE COMMIT CONTINUE CREATE DBCC DEALLOCATE DECLARE
    DELETE DENY DISABLE DROP ELSE ENABLE END EXEC EXECUTE FETCH GOTO GRANT IF INSERT KILL MERGE OPEN
    PRINT RAISERROR RECONFIGURE RENAME RESTORE RETURN REVERT REVOKE ROLLBACK SAVE SELECT SET THROW
    TRUNCATE UPDATE UPDATE+STATISTICS USE WAITFOR WHILE WITH
""")
_NEED_MORE = phrases("""
    , . @ AFTER AS BEFORE BULK DENY EXCEPT FOR GRANT INTERSECT OR REVOKE THEN UNION WITH
""")
_AWAITED = {
    "INSERT": phrases("EXEC EXECUTE SELECT WITH"),
    "UPDATE": phrases("SET"),
    "WITH": phrases("DELETE INSERT MERGE SELECT UPDATE"),
    "ALTER": phrases("ALTER DISABLE DROP ENABLE SET"),
}
"""The words of `_STARTS`, one of which a verb still needs."""
_COMPLETE = phrases("ADD CHECK MODIFY NOCHECK REBUILD SWITCH TRANSFER VALUES")
"""After these it needs none."""


def end_of_statement(tokens: Tokens, start: int, *, is_test: bool = False) -> int:
    """With `is_test`, the end of the condition of IF or WHILE."""
    awaited, cases, at = frozenset[str](), 0, start
    while at < len(tokens) and (word := word_of(tokens[at])) != ";":
        before, after = word_at(tokens, at - 1), word_at(tokens, at + 1)
        if BRACKETS.get(tokens[at].token_type, 0) > 0:
            awaited = frozenset() if after == "SELECT" and "EXEC" in awaited else awaited
            at = closing(tokens, at + 1)
        elif before in (".", "@"):
            pass
        elif word == "CASE" or (word == "END" and cases):
            cases += 1 if word == "CASE" else -1
        elif word in _COMPLETE:
            awaited = frozenset()
        elif not cases and _could_start(tokens, at):
            goes_on = before in _NEED_MORE or (before, word_at(tokens, at - 2)) == ("ALL", "UNION")
            if at > start and (is_test or not (goes_on or word in awaited)):
                return at
            is_clause = before in ("AFTER", "BEFORE", "BULK", "FOR") or (
                word == "INSERT" and before == "THEN"
            )
            is_verb = word == "WITH" or not (is_clause or "DROP" in awaited)
            awaited = _AWAITED.get(word, frozenset()) if is_verb else frozenset()
        at += 1
    return min(at, len(tokens))


def _could_start(tokens: Tokens, at: int) -> bool:
    """Many of the words also stand inside a statement."""
    before, word, after, further = (word_at(tokens, at + step) for step in (-1, 0, 1, 2))
    if word not in _STARTS:
        return after == ":" and word.isidentifier()  # a label
    match word:
        case "WITH":
            is_list = further == "(" and word_at(tokens, closing(tokens, at + 3) + 1) == "AS"
            is_named = further == "AS" and word_at(tokens, at + 3) == "("
            is_option = after in ("(", "ENCRYPTION", "SCHEMABINDING", "VIEW_METADATA")
            return after == "XMLNAMESPACES" or (not is_option and (is_list or is_named))
        case "IF":
            return after != "EXISTS" or further == "("
        case "FETCH":
            return before not in ("ROW", "ROWS")
        case "UPDATE" | "DELETE":
            is_rule = before == "ON" and after in ("CASCADE", "NO", "SET")
            return not is_rule and (word, after) != ("UPDATE", "(")
        case "SET":
            return after not in ("DEFAULT", "NULL")
        case "MERGE":
            return after not in ("JOIN", "RANGE")
        case "ENABLE" | "DISABLE":
            return after == "TRIGGER"
        case "RENAME":
            return after == "OBJECT"
        case "THROW":
            return after not in (",", "FROM", "=")
    return True
