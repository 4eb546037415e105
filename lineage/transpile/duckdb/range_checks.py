"""Where PostgreSQL stops and DuckDB would go on.

DuckDB 1 divides by zero and gives NULL, and every version has a longer calendar.
"""

from collections.abc import Callable

from lineage.transpile.expressions.casts import coerce
from lineage.transpile.expressions.function_calls import CallSite, Rule, RuleTable
from lineage.transpile.functions import shared
from lineage.transpile.functions.number_functions import widened, without_overflow
from lineage.transpile.templates import is_simple, within

_YEARS = ("year", "isoyear", "decade", "century", "millennium", "epoch")


def _divided(operator: str, dividend: str = "$1", divisor: str = "$2") -> Callable[[CallSite], str]:
    def rule(site: CallSite) -> str:
        if site.whole(2) or float(site.operands[1].meta_get("written") or 0):
            return f"{dividend} {operator} {divisor}"
        return f"lineage.{'remainder' if operator == '%' else 'divided'}({dividend}, {divisor})"

    return rule


def _whole(operator: str) -> Rule:
    return lambda site: widened(_divided(operator)(site))(site)


def _float_product(site: CallSite) -> str:
    """Operands that cost nothing to repeat are spared the macro's lambda, which is slow."""
    return without_overflow("$1 * $2") if all(map(is_simple, site.converted())) else shared(site)


def _checking(site: CallSite, at: int, template: str) -> str:
    value = coerce(site.writer, site.operands[at], site.wanted[at])
    site.operands[at] = site.writer.fill(template, value, datatype=site.wanted[at])
    return shared(site)


def _field(site: CallSite) -> str:
    """DuckDB counts the years before 1 in another way, and those of infinity are NULL."""
    fields = ("decade",) if site.name == "date_trunc" else _YEARS
    has_date = site.wanted[1] and site.wanted[1].name not in ("interval", "time")
    if has_date and site.text(1).lower().removesuffix("s") in fields:
        return _checking(site, 1, "lineage.of_our_era($1)")
    return shared(site)


def _then(check: str) -> Rule:
    """The shared rule, with a check of its result."""
    return lambda site: within(check, shared(site))


RULES: RuleTable = {
    "/: int, int": _whole("//"),
    "% mod: int, int": _whole("%"),
    "% mod: numeric, numeric": _divided("%", "CAST($1 AS $type)", "CAST($2 AS $type)"),
    "div: numeric, numeric": "CAST(lineage.divided(lineage.units($1), lineage.units($2)) AS $type)",
    "*: float, float": _float_product,
    "extract date_part": _field,
    "date_trunc: text, timestamp|timestamptz": _field,
    "to_char: timestamp|timestamptz, text": lambda site: _checking(
        site, 0, "lineage.of_our_era(lineage.if_finite($1))"
    ),
    "+: timestamptz, interval": _then("lineage.valid_instant($1)"),
    "+: interval, timestamptz": _then("lineage.valid_instant($1)"),
    "make_date: int, int, int": _then("lineage.valid_date($1)"),
    "make_timestamp: int, int, int, int, int, float": _then("lineage.valid_moment($1)"),
}
