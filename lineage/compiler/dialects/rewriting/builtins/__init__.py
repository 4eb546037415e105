"""The rule for each of PostgreSQL's functions and operators, by topic."""

from lineage.compiler.dialects.rewriting.builtins import (
    aggregates,
    arrays,
    dates,
    hll,
    json,
    numbers,
    text,
)
from lineage.compiler.dialects.rewriting.rules import Rules
from lineage.compiler.dialects.rewriting.site import Rule

RULES = Rules[Rule](*(part.RULES for part in (aggregates, arrays, dates, hll, json, numbers, text)))
