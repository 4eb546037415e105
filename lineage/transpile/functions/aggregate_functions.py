"""Aggregates and window functions."""

from lineage.transpile.expressions.function_calls import CallSite, Rule, RuleTable
from lineage.transpile.functions.number_functions import DOUBLE, FROM_DOUBLE
from lineage.transpile.sql_text import replace_tokens
from lineage.transpile.templates import constant, within
from lineage.transpile.unsupported import Unsupported


def _string_agg(site: CallSite) -> str:
    if constant(site.operands[1]) is None:
        raise Unsupported("string_agg with a computed separator", "write it as a literal")
    return "string_agg{$1, $2}"


def _spread(site: CallSite) -> str:
    site.wanted = [DOUBLE]
    return within(FROM_DOUBLE, "@{$1}")


def _ordered_set(template: str) -> Rule:
    """WITHIN GROUP, whose ORDER BY goes inside the parentheses."""

    def rule(site: CallSite) -> str:
        group = site.node.parent
        [ordered] = group.expression.expressions if group else []
        if len(site.operands) > 1 and not site.operands[0].is_number:
            raise Unsupported(f"{site.name} of a computed fraction", "write it as a literal")
        return replace_tokens(template, {"'ASC'": "'DESC'"} if ordered.args.get("desc") else {})

    return rule


def _count(site: CallSite) -> str:
    return "count{$*}" if site.operands else "count{*}"


_ORDERED = "int|numeric|float|text|char|date|time|timestamp|timestamptz|interval|array"
_STATISTICS = "stddev stddev_pop stddev_samp variance var_pop var_samp"
_TOTAL_TIME = "lineage.interval_sum(array_agg{$1})"
_VALUES = "list_sort(list_filter(array_agg{$2}, lambda _item: _item IS NOT NULL), 'ASC')"

RULES: RuleTable = {
    "count": _count,
    f"min max: {_ORDERED}": "@{$1}",
    "any_value bool_and bool_or": "@{$1}",
    "every": "bool_and{$1}",
    "bit_and bit_or bit_xor: int": "@{$1}",
    "sum: int|numeric": "CAST(sum{$1} AS $type)",
    "sum: float": "CAST(lineage.float_total(sum{$1}, max{abs($1)}) AS $type)",
    "sum: interval": _TOTAL_TIME,
    "avg: float": "lineage.float_mean(avg{$1}, CAST(min{$1} AS DOUBLE), CAST(max{$1} AS DOUBLE))",
    "avg: interval": f"lineage.scale_interval({_TOTAL_TIME}, 1, count{{$1}})",
    f"{_STATISTICS}: float": "@{$1}",
    f"{_STATISTICS}: int|numeric": _spread,
    "covar_pop covar_samp regr_avgx regr_avgy": (
        "lineage.float_total(@{$*}, max{greatest(abs($1), abs($2))})"
    ),
    "corr regr_slope regr_intercept": "nullif(@{$*}, CAST('NaN' AS DOUBLE))",
    "regr_count": "CAST(@{$*} AS BIGINT)",
    "string_agg: text, text": _string_agg,
    "percentile_cont: float, float": _ordered_set(f"lineage.interpolated({_VALUES}, $1)"),
    "percentile_disc: float, any": _ordered_set(f"lineage.at_fraction({_VALUES}, $1)"),
    "mode: any": _ordered_set(f"list_mode({within(_VALUES, '$1', '$1')})"),
    "row_number rank dense_rank percent_rank cume_dist:": "@{}",
    "ntile": "CAST(ntile{$1} AS INTEGER)",
    "lag lead first_value last_value nth_value": "@{$*}",
}
