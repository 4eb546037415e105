"""Arithmetic."""

from sqlglot import exp

from lineage.compiler.dialects.duckdb.casts import cast, within
from lineage.compiler.dialects.duckdb.site import SAME, Rule, Site, Table
from lineage.compiler.dialects.duckdb.types import NUMERIC_PLACES, decimal, scale_of
from lineage.compiler.dialects.refusal import Unsupported
from lineage.model import DataType
from lineage.sql.coercion import places_of

DOUBLE = DataType("double precision")
FROM_DOUBLE = cast(DOUBLE, DataType("numeric"))
_WIDE = decimal(NUMERIC_PLACES)


def _widened(template: str) -> Rule:
    """DuckDB gives a literal the type of the other operand, so `small + 1` could overflow."""

    def rule(site: Site) -> str:
        site.wanted = [None if operand.is_int else site.result for operand in site.operands]
        return template

    return rule


def _sum(site: Site) -> str:
    site.wanted = [
        None if t and t.is_integer else w for t, w in zip(site.given, site.wanted, strict=True)
    ]
    return SAME


def _product(site: Site) -> str:
    scales = [scale_of(datatype) for datatype in site.given]
    if sum(scales) > NUMERIC_PLACES:
        return f"lineage.multiply(CAST($1 AS {_WIDE}), CAST($2 AS {_WIDE}))"
    _sum(site)
    return f"CAST($1 AS {decimal(scales[0])}) * $2"


def quotient(dividend: str, divisor: str, *types: DataType | None) -> str:
    """PostgreSQL keeps 16 digits, and at least as many places as either operand has."""
    places = [places_of(datatype) for datatype in types]
    fewest = min(max(span[1] if span else 0 for span in places), NUMERIC_PLACES)
    return f"lineage.divide(CAST({dividend} AS {_WIDE}), CAST({divisor} AS {_WIDE}), {fewest})"


def _quotient(site: Site) -> str:
    _sum(site)
    return quotient("$1", "$2", *site.given)


def _whole_quotient(site: Site) -> str:
    units = f"CAST(replace(CAST(CAST($1 AS {_WIDE}) AS VARCHAR), '.', '') AS HUGEINT)"
    return f"CAST({units} // {within(units, '$2')} AS $type)"


def _rounded(site: Site) -> str:
    digits = site.whole(2)
    if digits is None:
        return f"lineage.round_to(CAST($1 AS {_WIDE}), $2, {site.name == 'round'})"
    return f"CAST({site.name}(CAST($1 AS {decimal(scale_of(site.given[0]))}), {digits}) AS $type)"


def _through_double(template: str) -> Rule:
    def rule(site: Site) -> str:
        site.wanted = [DOUBLE] * len(site.operands)
        return within(FROM_DOUBLE, template)

    return rule


def _shift(site: Site) -> str:
    bits = site.whole(2)
    if bits is None or not 0 <= bits < 16:
        raise Unsupported("a shift by anything but a literal from 0 to 15", "multiply or divide")
    site.wanted[1] = None
    return SAME


def _negative(site: Site) -> str:
    # DuckDB reads the least integer as a bigint.
    is_least = isinstance(site.node, exp.Neg) and site.whole(1) == 2**31
    return "CAST(-$1 AS $type)" if is_least else SAME


_INEXACT = {
    "sqrt": "lineage.square_root($1)",
    "ln": "ln(lineage.positive($1))",
    "log log10": "log10(lineage.positive($1))",
    "exp": "lineage.exponential($1)",
}

RULES: Table = {
    "+ - * % & |: int, int": _widened(SAME),
    "/: int, int": _widened("$1 // $2"),
    "#: int, int": _widened("xor($1, $2)"),
    "mod: int, int": "$1 % $2",
    "<< >>: int, int": _shift,
    "~: int": SAME,
    "-: int|numeric|float": _negative,
    "abs: int|numeric|float": SAME,
    "gcd lcm: int, int": "CAST(@($*) AS $type)",
    "+ -: numeric, numeric": _sum,
    "*: numeric, numeric": _product,
    "/: numeric, numeric": _quotient,
    "% mod: numeric, numeric": "CAST($1 AS $type) % CAST($2 AS $type)",
    "div: numeric, numeric": _whole_quotient,
    "ceil ceiling floor round trunc sign: numeric": "CAST(@($1) AS $type)",
    "round trunc: numeric, int": _rounded,
    "trim_scale: numeric": "CAST($1 AS $type)",
    **{f"{names}: numeric": _through_double(template) for names, template in _INEXACT.items()},
    "log: numeric, numeric": _through_double(
        "ln(lineage.positive($2)) // ln(lineage.positive($1))"
    ),
    "power pow: numeric, numeric": _through_double("lineage.power($1, $2)"),
    "+ - *: float, float": SAME,
    # Unlike `/`, this is an error when the divisor is zero.
    "/: float, float": "$1 // $2",
    "ceil ceiling floor trunc cbrt atan sinh cosh tanh degrees radians: float": SAME,
    "sin cos tan: float": SAME,
    "asin acos: float": "@(lineage.unit_range($1))",
    "atan2: float, float": SAME,
    "round: float": "lineage.round_half_even($1)",
    "sign: float": "CAST(sign($1) AS $type)",
    **{f"{names}: float": template for names, template in _INEXACT.items()},
    "power pow: float, float": "lineage.power($1, $2)",
    "pi random gen_random_uuid:": SAME,
    "width_bucket: float, float, float, int": "lineage.width_bucket($*)",
    "num_nulls": lambda site: _count(site, "IS NULL"),
    "num_nonnulls": lambda site: _count(site, "IS NOT NULL"),
}


def _count(site: Site, test: str) -> str:
    return " + ".join(site.holes(lambda _: f"CAST($1 {test} AS INTEGER)"))
