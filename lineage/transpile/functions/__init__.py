"""The rule for each of PostgreSQL's functions and operators, by topic."""

from lineage.transpile.expressions.call_site import Rule, Site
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
    *(
        part.RULES
        for part in (
            aggregate_functions,
            array_functions,
            date_functions,
            hll_functions,
            json_functions,
            number_functions,
            text_functions,
        )
    )
)


def shared(site: Site) -> str:
    """The template of these rules, for an engine's own rule to fall back on."""
    rule = RULES.find(site.name, tuple(datatype.name for datatype in site.wanted if datatype))
    assert rule
    return rule(site) if callable(rule) else rule
