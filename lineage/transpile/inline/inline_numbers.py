"""Arithmetic. These engines shorten a wide decimal's fraction, so we compute on whole units."""

from collections.abc import Sequence

from sqlglot import exp

from lineage.model import DataType
from lineage.model.datatype import BIGINT, NUMERIC_PLACES
from lineage.sql.types.coercion import QUOTIENT, TRIMMED, VARYING, places_of
from lineage.transpile.expressions.casts import kind_of
from lineage.transpile.expressions.engine_writer import Writer
from lineage.transpile.expressions.function_calls import CallSite, RuleTable
from lineage.transpile.expressions.stored_types import decimal, scale_of, type_sql
from lineage.transpile.functions import shared
from lineage.transpile.functions.number_functions import (
    fewest_places,
    shift,
    widened,
    without_overflow,
)
from lineage.transpile.queries.rounding import FIX, is_rounded, rounded_to
from lineage.transpile.templates import within
from lineage.transpile.unsupported import Unsupported

_KEPT_PLACES = 6
"""The fewest that Spark leaves to a product."""
_SPARE_PLACES = 4
_SURE_DIGITS = 14


def _units(value: str, scale: int) -> str:
    return f"lineage.digits(CAST({value} AS {decimal(scale)}))"


def _narrowed(operator: str, scale: int) -> str:
    """One digit is left for the carry."""
    narrow = f"DECIMAL(37, {scale})"
    return f"CAST(CAST($1 AS {narrow}) {operator} CAST($2 AS {narrow}) AS $type)"


def _sum(site: CallSite) -> str:
    return _narrowed("%" if site.name == "mod" else site.name, scale_of(site.result))


def _product(site: CallSite) -> str:
    first, second = map(scale_of, site.given)
    if first + second <= _KEPT_PLACES:
        return f"CAST(CAST($1 AS {decimal(first)}) * CAST($2 AS {decimal(second)}) AS $type)"
    units, scale = f"{_units('$1', first)} * {_units('$2', second)}", first + second
    if scale > NUMERIC_PLACES + _SPARE_PLACES:
        scale = NUMERIC_PLACES
        units = f"lineage.long_product({_units('$1', scale)}, {_units('$2', scale)})"
    product = f"CAST(lineage.scaled({units}, 'E-{scale}') AS $type)"
    if first + second <= NUMERIC_PLACES or not _is_shown(site):
        return product
    is_long = f"lineage.places($1) + lineage.places($2) > {NUMERIC_PLACES}"
    return f"CASE WHEN {is_long} THEN lineage.too_long('a product') ELSE {product} END"


def _is_shown(site: CallSite) -> bool:
    """Whether all the digits of its result count."""
    if is_rounded(site.node):
        return False
    if max(map(scale_of, site.given)) > NUMERIC_PLACES:
        raise Unsupported(f"{site.name} of a numeric with more than {NUMERIC_PLACES} places", FIX)
    return True


def _estimate(site: CallSite) -> str:
    """It is computed as a float, so no more digits than a float is sure of may be seen."""
    if (places := rounded_to(site.node)) is None:
        raise Unsupported(f"all the digits of {site.name} of numerics", FIX)
    return f"lineage.below({shared(site)}, 1e{_SURE_DIGITS - places})"


def to_numeric(writer: Writer, value: exp.Expr, target: DataType) -> exp.Expr | None:
    """A cast from text or a float; None for any other."""
    source = kind_of(value)
    if not source or target.name != "numeric" or isinstance(value.unnest(), exp.Null):
        return None
    if source.is_float:
        written = f"lineage.float_digits(CAST($1 AS DOUBLE), {6 if source.name == 'real' else 15})"
    elif source.is_text or source.name in ("unknown", "json", "jsonb"):
        written = "lineage.number_syntax($1)"
    else:
        return None
    is_short = (
        value.is_string and len(value.name) <= NUMERIC_PLACES and "e" not in value.name.lower()
    )
    if not (target.sizes or is_short or is_rounded(value.parent)):
        written = f"lineage.within_places({written})"
    elif not source.is_float:
        return None
    return writer.fill(f"CAST({written} AS {type_sql(target)})", value)


def _quotient(site: CallSite, dividend: str, divisor: str, types: Sequence[DataType | None]) -> str:
    scale = max(map(scale_of, types))
    sizes = f"abs(CAST({dividend} AS DOUBLE)), abs(CAST({divisor} AS DOUBLE))"
    places = (
        f"greatest({fewest_places(dividend, divisor, types)}, lineage.quotient_places({sizes}))"
    )
    # Of an earlier quotient we do not know the places, and so not where PostgreSQL rounds this one.
    is_sure = all(
        span == TRIMMED or (span or (0, 0))[1] < QUOTIENT for span in map(places_of, types)
    )
    most = (NUMERIC_PLACES if is_sure else -1) if _is_shown(site) else VARYING[1]
    operands = f"{_units(dividend, scale)}, {_units(divisor, scale)}, {places}, {most}"
    units = f"lineage.long_quotient({operands})"
    return f"CAST(lineage.scaled({units}, 'E-{NUMERIC_PLACES}') AS $type)"


def _whole_quotient(site: CallSite) -> str:
    scale = max(map(scale_of, site.given))
    return f"CAST(lineage.whole_quotient({_units('$1', scale)}, {_units('$2', scale)}) AS $type)"


def _rounded(site: CallSite) -> str:
    digits, scale = site.whole(2) if site.operands[1:] else 0, scale_of(site.given[0])
    if digits is None:
        return f"lineage.round_to($1, $2, {site.name == 'round'})"
    if digits >= scale:
        return "CAST($1 AS $type)"
    if site.name == "round":
        return f"CAST(own.round(CAST($1 AS {decimal(scale)}), {digits}) AS $type)"
    unit = f"CAST('{10.0**-digits:.{max(digits, 0)}f}' AS DECIMAL(37, {scale}))"
    rest = f"CAST($1 AS DECIMAL(37, {scale})) % {unit}"
    return within(_narrowed("-", scale), "$1", rest)


RULES: RuleTable = {
    "/: int, int": widened("CAST(divide($1, $2) AS $type)"),
    "&: int, int": widened("CAST(bitwise_and($1, $2) AS $type)"),
    "|: int, int": widened("CAST(bitwise_or($1, $2) AS $type)"),
    "#: int, int": widened("CAST(xor($1, $2) AS $type)"),
    "~: int": "CAST(-1 - $1 AS $type)",
    "<<: int, int": lambda site: f"CAST({shift(site)} AS $type)",
    ">>: int, int": lambda site: shift(site) and "CAST(shift_right($1, $2) AS $type)",
    "+ - % mod: numeric, numeric": _sum,
    "*: numeric, numeric": _product,
    "/: numeric, numeric": lambda site: _quotient(site, "$1", "$2", site.given),
    "div: numeric, numeric": _whole_quotient,
    "ceil ceiling floor: numeric": "CAST(own.@($1) AS $type)",
    "round trunc: numeric": _rounded,
    "round trunc: numeric, int": _rounded,
    "avg: int|numeric": lambda site: _quotient(
        site, "sum{$1}", "count{$1}", [site.given[0], BIGINT]
    ),
    "sqrt exp ln log log10: numeric": _estimate,
    "log power pow: numeric, numeric": _estimate,
    "stddev stddev_pop stddev_samp variance var_pop var_samp: int|numeric": _estimate,
    "avg: float": "avg{CAST($1 AS DOUBLE)}",
    "/: float, float": without_overflow("CAST(lineage.float_quotient($1, $2) AS $type)"),
    "ceiling: float": "ceil($1)",
    "gen_random_uuid:": "CAST(own.uuid() AS VARCHAR)",
}
