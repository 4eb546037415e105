"""Dividing by zero, which DuckDB 1 answers with NULL."""

from collections.abc import Callable

from lineage.compiler.dialects.rewriting.builtins.numbers import widened
from lineage.compiler.dialects.rewriting.site import Rule, Site, Table


def _divided(operator: str, dividend: str = "$1", divisor: str = "$2") -> Callable[[Site], str]:
    def rule(site: Site) -> str:
        if site.whole(2) or float(site.operands[1].meta_get("written") or 0):
            return f"{dividend} {operator} {divisor}"
        return f"lineage.{'remainder' if operator == '%' else 'divided'}({dividend}, {divisor})"

    return rule


def _whole(operator: str) -> Rule:
    return lambda site: widened(_divided(operator)(site))(site)


RULES: Table = {
    "/: int, int": _whole("//"),
    "% mod: int, int": _whole("%"),
    "% mod: numeric, numeric": _divided("%", "CAST($1 AS $type)", "CAST($2 AS $type)"),
    "div: numeric, numeric": "CAST(lineage.divided(lineage.units($1), lineage.units($2)) AS $type)",
}
