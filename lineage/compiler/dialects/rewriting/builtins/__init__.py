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
from lineage.compiler.dialects.rewriting.site import Rule, Site

RULES = Rules[Rule](*(part.RULES for part in (aggregates, arrays, dates, hll, json, numbers, text)))


def shared(site: Site) -> str:
    """The template of these rules, for an engine's own rule to fall back on."""
    rule = RULES.find(site.name, tuple(datatype.name for datatype in site.wanted if datatype))
    assert rule
    return rule(site) if callable(rule) else rule
