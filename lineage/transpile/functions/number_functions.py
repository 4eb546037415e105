"""Arithmetic."""

from collections.abc import Callable, Sequence
from decimal import Decimal

from sqlglot import exp

from lineage.model import DataType
from lineage.model.datatype import NUMERIC_PLACES
from lineage.sql.types.coercion import VARYING, places_of, whole_number
from lineage.transpile.expressions.casts import cast
from lineage.transpile.expressions.function_calls import SAME, CallSite, Rule, RuleTable
from lineage.transpile.expressions.stored_types import decimal, scale_of
from lineage.transpile.templates import within
from lineage.transpile.unsupported import Unsupported

DOUBLE = DataType("double precision")
FROM_DOUBLE = cast(DOUBLE, DataType("numeric"))
_WIDE = decimal(NUMERIC_PLACES)


def widened(template: str) -> Callable[[CallSite], str]:
    """DuckDB gives a literal the type of the other operand, so `small + 1` could overflow."""

    def rule(site: CallSite) -> str:
        site.wanted = [None if operand.is_int else site.result for operand in site.operands]
        return template

    return rule


def _sum(site: CallSite) -> str:
    site.wanted = [
        None if t and t.is_integer else w for t, w in zip(site.given, site.wanted, strict=True)
    ]
    return SAME


def _product(site: CallSite) -> str:
    _sum(site)
    return f"CAST($1 AS {decimal(scale_of(site.given[0]))}) * $2"


def fewest_places(dividend: str, divisor: str, types: Sequence[DataType | None]) -> str:
    fewest = []
    for operand, datatype in zip((dividend, divisor), types, strict=True):
        low, high = places_of(datatype) or VARYING
        fewest += [str(low)] if low == high else [str(low), f"lineage.places({operand})"]
    return max(fewest, key=int) if len(fewest) == 2 else f"greatest({', '.join(fewest)})"


def _rounded(site: CallSite) -> str:
    digits = site.whole(2)
    if digits is None:
        return f"lineage.round_to(CAST($1 AS {_WIDE}), $2, {site.name == 'round'})"
    return f"CAST({site.name}(CAST($1 AS {decimal(scale_of(site.given[0]))}), {digits}) AS $type)"


def _through_double(template: str) -> Rule:
    def rule(site: CallSite) -> str:
        site.wanted = [DOUBLE] * len(site.operands)
        return within(FROM_DOUBLE, template)

    return rule


def without_overflow(template: str) -> str:
    """A product or a quotient of floats."""
    return f"lineage.fitting({template}, $1, $2)"


def _float_sum(site: CallSite) -> str:
    """A small literal is lost in the last digit of the largest float."""
    sizes = (operand.meta_get("written") or whole_number(operand) for operand in site.operands)
    if any(size is not None and abs(Decimal(size)) < 10**20 for size in sizes):
        return SAME
    return f"lineage.float_{'sum' if site.name == '+' else 'difference'}($1, $2)"


def shift(site: CallSite) -> str:
    bits = site.whole(2)
    if bits is None or not 0 <= bits < 15:
        raise Unsupported("a shift by anything but a literal from 0 to 14", "multiply or divide")
    # DuckDB refuses to shift a negative number left.
    return f"$1 * {2**bits}" if site.name == "<<" else f"$1 >> {bits}"


def _written_as(value: exp.Expr, written: str) -> exp.Expr:
    value.meta["written"] = written
    return value


def _negative(site: CallSite) -> str:
    if written := site.operands[0].meta_get("written"):
        site.finish = lambda value: _written_as(value, str(Decimal(written).copy_negate()))
        return "(-$1)"
    # DuckDB reads the least integer as a bigint.
    is_least = isinstance(site.node, exp.Neg) and site.whole(1) == 2**31
    return "CAST(-$1 AS $type)" if is_least else SAME


_INEXACT = {
    "sqrt": "lineage.square_root($1)",
    "ln": "ln(lineage.positive($1))",
    "log log10": "log10(lineage.positive($1))",
    "exp": "lineage.exponential($1)",
}

RULES: RuleTable = {
    "+ - * % & |: int, int": widened(SAME),
    "#: int, int": widened("xor($1, $2)"),
    "mod: int, int": "$1 % $2",
    "<< >>: int, int": shift,
    "~: int": SAME,
    "-: int|numeric|float": _negative,
    "abs: int|numeric|float": SAME,
    "gcd lcm: int, int": "CAST(@($*) AS $type)",
    "+ -: numeric, numeric": _sum,
    "*: numeric, numeric": _product,
    "ceil ceiling floor round trunc sign: numeric": "CAST(@($1) AS $type)",
    "round trunc: numeric, int": _rounded,
    "trim_scale: numeric": "CAST($1 AS $type)",
    **{f"{names}: numeric": _through_double(template) for names, template in _INEXACT.items()},
    "log: numeric, numeric": _through_double(
        "CASE WHEN $1 IS NOT NULL AND $2 IS NOT NULL"
        " THEN lineage.float_quotient(ln(lineage.positive($2)), ln(lineage.positive($1))) END"
    ),
    "power pow: numeric, numeric": _through_double("lineage.power($1, $2)"),
    "+ -: float, float": _float_sum,
    "*: float, float": "lineage.float_product($1, $2)",
    "/: float, float": "lineage.float_ratio($1, $2)",
    "ceil ceiling floor trunc cbrt atan sinh cosh tanh: float": SAME,
    "degrees radians: float": "lineage.fitting(@($1), $1, 1e0)",
    "sin cos tan: float": SAME,
    "asin acos: float": "@(lineage.unit_range($1))",
    "atan2: float, float": SAME,
    "round: float": "lineage.round_half_even($1)",
    "sign: float": "CAST(sign($1) AS $type)",
    **{f"{names}: float": template for names, template in _INEXACT.items()},
    "power pow: float, float": "lineage.power($1, $2)",
    "pi random gen_random_uuid:": SAME,
    "width_bucket: float, float, float, int": "lineage.width_bucket($*)",
    "width_bucket: numeric, numeric, numeric, int": (
        "lineage.exact_bucket(lineage.units($1), lineage.units($2), lineage.units($3), $4)"
    ),
    "num_nulls": lambda site: _count(site, "IS NULL"),
    "num_nonnulls": lambda site: _count(site, "IS NOT NULL"),
}


def _count(site: CallSite, test: str) -> str:
    return " + ".join(site.holes(lambda _: f"CAST($1 {test} AS INTEGER)"))
