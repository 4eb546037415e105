"""Arithmetic."""

from collections.abc import Sequence

from sqlglot import exp

from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.rewriting.casts import cast, within
from lineage.compiler.dialects.rewriting.site import SAME, Rule, Site, Table
from lineage.compiler.dialects.rewriting.types import NUMERIC_PLACES, decimal, scale_of
from lineage.model import DataType
from lineage.sql.coercion import VARYING, places_of

DOUBLE = DataType("double precision")
FROM_DOUBLE = cast(DOUBLE, DataType("numeric"))
_WIDE = decimal(NUMERIC_PLACES)
_WHOLE_DIGITS = 18
_SPARE_PLACES = 4
"""With so few places in one operand, DuckDB's own fast arithmetic has room for 14 whole digits."""


def widened(template: str) -> Rule:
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
    if sum(scales) > NUMERIC_PLACES + _SPARE_PLACES:
        return f"lineage.multiply(CAST($1 AS {_WIDE}), CAST($2 AS {_WIDE}))"
    _sum(site)
    product = f"CAST($1 AS {decimal(scales[0])}) * $2"
    return f"CAST({product} AS $type)" if sum(scales) > NUMERIC_PLACES else product


def quotient(dividend: str, divisor: str, types: Sequence[DataType | None]) -> str:
    """PostgreSQL keeps 16 digits, and at least as many places as either operand has."""
    above, below = map(scale_of, types)
    exact = f"lineage.divide(CAST({dividend} AS {_WIDE}), CAST({divisor} AS {_WIDE}))"
    if below <= _SPARE_PLACES and above <= NUMERIC_PLACES:
        narrow = f"DECIMAL({_WHOLE_DIGITS - below + above}, {above})"
        exact = f"decimal_division(CAST({dividend} AS {narrow}), {divisor}, {NUMERIC_PLACES})"
    places = fewest_places(dividend, divisor, types)
    return f"lineage.quotient({exact}, {dividend}, {divisor}, {places})"


def fewest_places(dividend: str, divisor: str, types: Sequence[DataType | None]) -> str:
    fewest = []
    for operand, datatype in zip((dividend, divisor), types, strict=True):
        low, high = places_of(datatype) or VARYING
        fewest += [str(low)] if low == high else [str(low), f"lineage.places({operand})"]
    return max(fewest, key=int) if len(fewest) == 2 else f"greatest({', '.join(fewest)})"


def _quotient(site: Site) -> str:
    _sum(site)
    return quotient("$1", "$2", site.given)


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


def without_overflow(template: str) -> Rule:
    """A product or a quotient of floats. A literal that cannot make it larger needs no test."""

    def rule(site: Site) -> str:
        size = abs(float(site.operands[1].meta_get("written") or site.whole(2) or "NaN"))
        is_safe = size <= 1 if site.name == "*" else size >= 1
        return template if is_safe else f"lineage.fitting({template}, $1, $2)"

    return rule


def shift(site: Site) -> str:
    bits = site.whole(2)
    if bits is None or not 0 <= bits < 15:
        raise Unsupported("a shift by anything but a literal from 0 to 14", "multiply or divide")
    # DuckDB refuses to shift a negative number left.
    return f"$1 * {2**bits}" if site.name == "<<" else f"$1 >> {bits}"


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
    "+ - * % & |: int, int": widened(SAME),
    "/: int, int": widened("$1 // $2"),
    "#: int, int": widened("xor($1, $2)"),
    "mod: int, int": "$1 % $2",
    "<< >>: int, int": shift,
    "~: int": SAME,
    "-: int|numeric|float": _negative,
    "abs: int|numeric|float": SAME,
    "gcd lcm: int, int": "CAST(@($*) AS $type)",
    "+ -: numeric, numeric": _sum,
    "*: numeric, numeric": _product,
    "/: numeric, numeric": _quotient,
    "% mod: numeric, numeric": "CAST($1 AS $type) % CAST($2 AS $type)",
    "div: numeric, numeric": "CAST(lineage.units($1) // lineage.units($2) AS $type)",
    "ceil ceiling floor round trunc sign: numeric": "CAST(@($1) AS $type)",
    "round trunc: numeric, int": _rounded,
    "trim_scale: numeric": "CAST($1 AS $type)",
    **{f"{names}: numeric": _through_double(template) for names, template in _INEXACT.items()},
    "log: numeric, numeric": _through_double(
        "CASE WHEN $1 IS NOT NULL AND $2 IS NOT NULL"
        " THEN lineage.float_quotient(ln(lineage.positive($2)), ln(lineage.positive($1))) END"
    ),
    "power pow: numeric, numeric": _through_double("lineage.power($1, $2)"),
    "+ -: float, float": SAME,
    "*: float, float": without_overflow("$1 * $2"),
    # Unlike `/`, this is an error when the divisor is zero.
    "/: float, float": without_overflow("$1 // $2"),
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
    "width_bucket: numeric, numeric, numeric, int": (
        "lineage.exact_bucket(lineage.units($1), lineage.units($2), lineage.units($3), $4)"
    ),
    "num_nulls": lambda site: _count(site, "IS NULL"),
    "num_nonnulls": lambda site: _count(site, "IS NOT NULL"),
}


def _count(site: Site, test: str) -> str:
    return " + ".join(site.holes(lambda _: f"CAST($1 {test} AS INTEGER)"))
