"""Text in the order of the numbers in it: `day9` before `day10`."""

import re

from sqlglot import exp

from lineage.sql.parse.parser import sql
from lineage.sql.trees import case

REFINES = "refines"
"""Marks a term of an ORDER BY that sorts naturally what the next term sorts by bytes.

The migration of the bookkeeping takes these terms out, to trace tables that were filled without.
"""

_DIGITS = 20
_HEX = "[0-9a-fA-F]"
_FIXED_WIDTH = f"^(?:{_HEX}{{8}}(?:-{_HEX}{{4}})+-{_HEX}{{12}}|{_HEX}{{24}}|0[0-9A-Z]{{25}})$"
"""Our row ids, UUIDs, ObjectIds and ULIDs count up byte by byte, with letters for digits."""
_PADDINGS = (
    # A fraction of a second is padded on its right, any other number on its left.
    ("(:[0-9]{2}[.][0-9]+)", r"\1" + "0" * 8),
    ("(:[0-9]{2}[.][0-9]{9})[0-9]*", r"\1"),
    ("([0-9]+)", "0" * _DIGITS + r"\1"),
    (f"0*([0-9]{{{_DIGITS}}})", r"\1"),
)


def naturally(name: str) -> tuple[str, str]:
    """A key that sorts names by the numbers in them.

    >>> sorted(["day10.csv", "Day9 (2).csv", "day9.csv"], key=naturally)
    ['day9.csv', 'Day9 (2).csv', 'day10.csv']
    """
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(_DIGITS), name.casefold())
    return padded.replace(".", "\0"), name


def natural_key(text: exp.Expr) -> exp.Expr:
    """What to sort by. It is equal for `09` and `9`, so sort by the text itself next."""
    padded = text
    for pattern, new in _PADDINGS:
        padded = sql("regexp_replace(x, pattern, new, 'g')", x=padded, pattern=pattern, new=new)
    is_number = sql("x ~ pattern", x=text, pattern=f"^[0-9]{{1,{_DIGITS}}}$")
    key = case(
        (is_number, sql("lpad(x, width, '0')", x=text, width=_DIGITS)),  # which is much faster
        (sql("x ~ pattern", x=text, pattern=_FIXED_WIDTH), text.copy()),
        otherwise=padded,
    )
    return sql('(x) COLLATE "C"', x=key)
