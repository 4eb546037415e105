"""The limits in the manual, where an engine stops although PostgreSQL has an answer.

PostgreSQL says on which rows of t a call lies beyond one. No other stop is allowed.
"""

from typing import NamedTuple


class Limit(NamedTuple):
    calls: tuple[str, ...]
    """How their templates start."""
    beyond: str
    """A condition on the operands `{0}` and `{1}`, or on the call's `{value}`."""
    message: str


_POWERS = ("pow(", "power(")
_NUMERIC = "pg_typeof({value}) = 'numeric'::regtype AND "
_TOO_LONG = _NUMERIC + "(min_scale({value}) > 20 OR abs({value}) >= 1e18)"
_JSON_TEXT = Limit(
    ("({} #>> ",), "jsonb_typeof({0} #> {1}) IN ('object', 'array')", "text of a JSON object"
)
DUCKDB = [
    _JSON_TEXT,
    Limit(("({} / ", "({} * "), _TOO_LONG, "DECIMAL"),
    # Beyond a float, the message is that of a float.
    Limit(_POWERS, _NUMERIC + "abs({value}) >= 1e18", "DECIMAL|out of range"),
    Limit(
        _POWERS,
        _NUMERIC + "{value} IS NOT NULL AND {0} NOT IN (0, 1) AND {1} <> trunc({1})",
        "DECIMAL|out of range",
    ),
]
INLINED = [
    _JSON_TEXT,
    Limit(("({} / ", "({} * "), _TOO_LONG, "more than 20 places"),
    Limit(("make_date(", "make_timestamp("), "{value} < '0001-01-01'", "a year before 1"),
    Limit(("{}::interval",), r"{0}::text ~ '^\s*-?[0-9.]+\s*$'", "cannot read as an interval"),
]

_PAIRS = [f"{first}1, {second}2" for first in "nu" for second in "nu"]
_ON_BOTH = {"(j1 #>> ax2)", "(n1 / n2)", "(n1 / u2)", "(u1 / n2)", "(u1 / u2)"}
STOPPING_ON_DUCKDB = _ON_BOTH | {f"{name}{pair})" for name in _POWERS for pair in _PAIRS}
STOPPING_INLINED = _ON_BOTH | {"make_date(i1, i2, i3)"}
"""The overloads that the samples take beyond a limit."""


def rows_beyond(judge, limits, calls):
    """For each row on which a call lies beyond a limit: a pattern for the stop's message.

    A call is its template and its operands.
    """
    messages = {}
    for template, operands in calls:
        for limit in (limit for limit in limits if template.startswith(limit.calls)):
            test = limit.beyond.format(*operands, value=template.format(*operands))
            for row in judge.rows_where(test):
                messages.setdefault(row, []).append(limit.message)
    return {row: "|".join(patterns) for row, patterns in messages.items()}
