"""The one way by which a model's text reaches people: with its secrets hidden.

This works on text, since much of it has no tree: procedural bodies, comments, SQL inside strings,
and statements that do not parse.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

HIDDEN = "***"

_TELLTALE = re.compile(
    r"pass|pw|psw|secret|token|credential|auth|pepper|salt|sas\b|(?<!primary )(?<!foreign )key|sig"
    r"|bearer|basic |identified|crypt|hmac|cipher|jwt|md5|sha\d*\(|digest|hash|@|values|hooks\.|eyj"
    r"|akia|asia\w{16}|aiza|dapi|gh[opsur]_|_pat_|glpat|xox|[sr]k[-_]|hf_|code=|appid| -u |user "
)
"""Most text has none of these, and need not wait for the many patterns to be compiled and tried."""


def may_hold_secret(text: str) -> bool:
    return bool(_TELLTALE.search(text.lower()))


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


def masked_lines(file: str, text: str) -> list[str]:
    """The lines of a model's file, to be quoted. Only the whole shows which of them hold a key."""
    lines = masked_sql(text).split("\n")
    return lines if file.lower().endswith(".sql") else list(map(masked_text, lines))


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


def has_secret_name(name: str) -> bool:
    if not may_hold_secret(name):
        return False
    from lineage.model.secret_forms import is_secret_name

    return is_secret_name(name)


def names_of_keys(sql: str, dialect: str) -> set[str]:
    """The columns, variables and parameters that SQL uses as keys."""
    if not may_hold_secret(sql):
        return set()
    from lineage.model.secret_literals import Code

    return Code(sql, dialect).names_of_keys()


def counted_rows(count: int) -> str:
    """What is shown in the place of rows that the model spells out."""
    return f"VALUES /* {count:,} row{'s' * (count != 1)} */"
