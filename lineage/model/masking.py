"""The one way by which a model's text reaches people: with its secrets hidden.

This works on text, since much of it has no tree: procedural bodies, comments, SQL inside strings,
and statements that do not parse.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import accumulate, pairwise

HIDDEN = "***"

_TELLTALES = (
    *"""pass pw psw secret token credential authoriz auth= hdnt pepper salt sas sig= signature sign(
    bearer identified crypt hmac cipher jwt md5 sha1 sha2 sha3 sha5 sha( digest hash fingerprint
    values hooks. eyj akia asia aiza dapi ghp_ gho_ ghs_ ghu_ ghr_ _pat_ glpat xox sk- k_live k_test
    hf_ code= appid= accessid key @ --user""".split(),
    *("basic ", " -u "),
)
"""Most text has none of these, and need not wait for the many patterns to be compiled and tried."""
_QUOTED_OR_END = re.compile(
    r"""'[^']*'|"[^"\n]*"|--[^\n]*|/\*.*?(?:\*/|\Z)|(\$\w*\$).*?(?:\1|\Z)|;[ \r]*(?=\n)""",
    re.DOTALL,
)


def may_hold_secret(text: str) -> bool:
    return any(map(text.lower().__contains__, _TELLTALES))


def masked_sql(sql: str, dialect: str = "") -> str:
    """SQL, or a file that holds some, without secrets and inserted rows. Line numbers stay.

    >>> masked_sql("SELECT hmac(ssn, 'pepper', 'sha256') FROM t WHERE kind = 'adult'")
    "SELECT hmac(ssn, '***', 'sha256') FROM t WHERE kind = 'adult'"
    >>> masked_sql("INSERT INTO people VALUES (1, 'Ann'), (2, 'Bob')")
    'INSERT INTO people VALUES /* 2 rows */'
    """
    if not may_hold_secret(sql):
        return sql
    from lineage.model.secret_literals import Code

    return Code(sql, dialect).masked()


@lru_cache(maxsize=4096)
def masked_text(text: str) -> str:
    """A name, a description or a message, without secrets.

    >>> masked_text("From postgres://etl:hunter2@db/claims, each night.")
    'From postgres://etl:***@db/claims, each night.'
    """
    if not may_hold_secret(text):
        return text
    from lineage.model.secret_literals import in_prose

    return in_prose(text, "")


class MaskedLines:
    """A model's file, to quote from. Only a whole statement shows which of its lines hold a key."""

    def __init__(self, file: str, text: str) -> None:
        self._is_sql = file.lower().endswith(".sql")
        cuts = (match.end() for match in _QUOTED_OR_END.finditer(text) if match[0][0] == ";")
        self._statements = [text[start:end] for start, end in pairwise((0, *cuts, len(text)))]
        self._ends = list(accumulate(one.count("\n") for one in self._statements))
        self._masked = cache(lambda at: masked_sql(self._statements[at]).split("\n"))

    def line(self, number: int) -> str:
        """Counted from 1. Empty if the file has no such line."""
        at = bisect_left(self._ends, number - 1)
        if number < 1 or at == len(self._ends):
            return ""
        line: str = self._masked(at)[number - 2 - self._ends[at]]
        return line if self._is_sql else masked_text(line)


def masked_address(name: str) -> str:
    """The name of a table, which in DuckDB and Spark may be a URL."""
    return masked_text(name) if "://" in name or "?" in name else name


def masked_values(name: str, values: Sequence[str]) -> tuple[str, ...]:
    """The values of a setting. Its name, or an option among them, may say that one is secret.

    >>> masked_values("arguments", ["--user", "etl", "--password", "hunter2"])
    ('--user', 'etl', '--password', '***')
    """

    def shown(before: str, value: str) -> str:
        is_secret = has_secret_name(name) or (before.startswith("-") and has_secret_name(before))
        return HIDDEN if is_secret and value and not value.startswith("$(") else masked_text(value)

    return tuple(map(shown, ("", *values), values))


def has_secret_name(name: str, value: str = "") -> bool:
    if not may_hold_secret(name):
        return False
    from lineage.model.secret_forms import is_secret_name

    return is_secret_name(name, value)


def names_of_keys(sql: str, dialect: str) -> set[str]:
    """The columns, variables and parameters that SQL uses as keys."""
    if not may_hold_secret(sql):
        return set()
    from lineage.model.secret_literals import Code

    return Code(sql, dialect).names_of_keys()


def counted_rows(count: int) -> str:
    """What is shown in the place of rows that the model spells out."""
    return f"VALUES /* {count:,} row{'s' * (count != 1)} */"
