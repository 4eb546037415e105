"""Hiding passwords, keys and tokens in whatever is shown of a model.

This works on text, since much of it has no tree: procedural bodies, comments, SQL inside strings,
and statements that do not parse. It lies in model/ because every Diagnostic masks its own message.
"""

# ruff: noqa: F401
# mypy: implicit-reexport
import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import accumulate, pairwise

from lineage.model.masking.secrets_in_sql import LOOKS_UP, Code, counted_rows, in_prose
from lineage.model.masking.secrets_in_text import HIDDEN, is_secret_name, may_hold_secret

_QUOTED_OR_END = re.compile(
    r"""'[^']*'|"[^"\n]*"|--[^\n]*|/\*.*?(?:\*/|\Z)|(\$\w*\$).*?(?:\1|\Z)|;[ \r]*(?=\n)""",
    re.DOTALL,
)
_YAML_ENTRY = re.compile(r"\n(?= *(?:- +)?[\w.]+: *\n +(?:- |[\w.]+:\s))")
"""Before a key that holds further keys or a list, and so is no part of a value."""


def masked_sql(sql: str, dialect: str = "") -> str:
    """SQL, or a file that holds some, without secrets and inserted rows. Line numbers stay.

    >>> masked_sql("SELECT hmac(ssn, 'pepper', 'sha256') FROM t WHERE kind = 'adult'")
    "SELECT hmac(ssn, '***', 'sha256') FROM t WHERE kind = 'adult'"
    >>> masked_sql("INSERT INTO people VALUES (1, 'Ann'), (2, 'Bob')")
    'INSERT INTO people VALUES /* 2 rows */'
    """
    return Code(sql, dialect).masked() if may_hold_secret(sql) else sql


@lru_cache(maxsize=4096)
def masked_text(text: str) -> str:
    """A name, a description or a message, without secrets.

    >>> masked_text("From postgres://etl:hunter2@db/claims, each night.")
    'From postgres://etl:***@db/claims, each night.'
    """
    return in_prose(text, "") if may_hold_secret(text) else text


class MaskedLines:
    """A model's file, to quote from. Only a whole statement shows which of its lines hold a key."""

    def __init__(self, file: str, text: str) -> None:
        self._is_sql = file.lower().endswith(".sql")
        if file.lower().endswith((".yaml", ".yml")):
            cuts = [match.start() for match in _YAML_ENTRY.finditer(text)]
        else:
            cuts = [match.end() for match in _QUOTED_OR_END.finditer(text) if match[0][0] == ";"]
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
        is_secret = is_secret_name(name) or (before.startswith("-") and is_secret_name(before))
        return HIDDEN if is_secret and value and not value.startswith("$(") else masked_text(value)

    return tuple(map(shown, ("", *values), values))


def names_of_keys(sql: str, dialect: str) -> set[str]:
    """The columns, variables and parameters that SQL uses as keys."""
    return Code(sql, dialect).names_of_keys() if may_hold_secret(sql) else set()
