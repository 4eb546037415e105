"""The rule for each of PostgreSQL's functions and operators, by topic."""

from lineage.transpile.expressions.function_calls import CallSite, Rule
from lineage.transpile.expressions.rule_tables import Rules
from lineage.transpile.functions import (
    aggregate_functions,
    array_functions,
    date_functions,
    hll_functions,
    json_functions,
    number_functions,
    text_functions,
)

RULES = Rules[Rule](
    aggregate_functions.RULES,
    array_functions.RULES,
    date_functions.RULES,
    hll_functions.RULES,
    json_functions.RULES,
    number_functions.RULES,
    text_functions.RULES,
)


def shared(site: CallSite) -> str:
    """The template of these rules, for an engine's own rule to fall back on."""
    rule = RULES.find(site.name, tuple(datatype.name for datatype in site.wanted if datatype))
    assert rule
    return rule(site) if callable(rule) else rule
