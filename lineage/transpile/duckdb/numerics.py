"""Numerics that may need more than the 20 places of a DECIMAL: quotients, products and roots.

Such a value has two forms. Its SQL gives a DECIMAL, and stops if that would lose a digit. Beside it
lies the *number* of macros/duckdb/numerics.sql, which further arithmetic takes instead. So nothing
stops in `round(a / b * 100, 2)`, however many places the quotient has.
"""

from collections.abc import Callable
from decimal import Decimal
from functools import partial

from sqlglot import exp

from lineage.model import DataType
from lineage.model.datatype import NUMERIC_PLACES, TEXT
from lineage.sql.annotations import set_type, type_of
from lineage.sql.trees import without_parentheses
from lineage.sql.types.coercion import QUOTIENT, TRIMMED, places_of, result_places, written_places
from lineage.sql.types.infer_type import branches
from lineage.sql.types.operator_calls import OPERATORS, Call
from lineage.transpile.expressions import casts, comparisons, syntax
from lineage.transpile.expressions.casts import coerce, convert, kind_of
from lineage.transpile.expressions.engine_writer import Rewrites, Writer
from lineage.transpile.expressions.function_calls import CallSite, RuleTable, modifier
from lineage.transpile.expressions.stored_types import decimal, scale_of, type_sql
from lineage.transpile.functions import shared
from lineage.transpile.sql_text import tokens
from lineage.transpile.templates import constant, leaf, within
from lineage.transpile.unsupported import Unsupported

_NUMERIC = DataType("numeric")
_ESTIMATE = "lineage.only_an_estimate"
"""Stands where the DECIMAL of a logarithm or the like would. It must not reach the final SQL."""
_COUNT = "count{struct_extract(lineage.parts($1), 'whole')}"
_DIGITS = "struct_extract($1, 'digits')"
_FEW_PLACES = 6
"""A sum of squares with twice so many leaves room for 26 whole digits."""
_SHORT_DIGITS, _SHORT_PLACES = 13, 8
"""The most that `short_quotient` takes."""


def check_estimates(tree: exp.Expr) -> None:
    for node in tree.find_all(exp.Var):
        if _ESTIMATE in node.name and _ESTIMATE in tokens(node.name):
            raise Unsupported(
                "all the digits of a numeric from ln, log, exp, power or stddev(DISTINCT)",
                "round the result, as in round(ln(x), 6), or compute with floats: ln(x::float)",
                node,
            )


def _number_in(node: exp.Expr) -> exp.Expr | None:
    text = without_parentheses(node).meta_get("number")
    return leaf(text) if text else None


def _is_long(node: exp.Expr) -> bool:
    """Whether its DECIMAL may lose digits, or has more places than a plain numeric."""
    return bool(_number_in(node)) or scale_of(kind_of(node)) > NUMERIC_PLACES


def _is_estimate(node: exp.Expr) -> bool:
    return bool(node.unnest().meta_get("is_estimate"))


def _is_exact(node: exp.Expr) -> bool:
    datatype = kind_of(node)
    return bool(datatype and (datatype.is_integer or datatype.name == "numeric"))


def _from_decimal(datatype: DataType | None) -> str:
    """A template that makes a number of a DECIMAL or an integer."""
    places, scale = places_of(datatype), scale_of(datatype)
    if not scale:
        return "lineage.whole_number($1)"
    written = f"CAST(CAST($1 AS {decimal(scale)}) AS VARCHAR)"
    if places == (scale, scale):
        return f"lineage.number(replace({written}, '.', ''), {scale}, {scale}, 0)"
    fewest, most = places if places and places != TRIMMED else (0, 0)
    is_quotient = most == QUOTIENT
    number = f"lineage.trimmed({written}, {fewest if is_quotient else most})"
    number = f"lineage.padded({number}, {min(fewest, scale)})" if fewest else number
    return f"lineage.as_quotient({number})" if is_quotient else number


def _number(writer: Writer, node: exp.Expr) -> exp.Expr:
    value = node if _is_exact(node) else coerce(writer, node, _NUMERIC)
    return _number_in(value) or writer.fill(_from_decimal(kind_of(value)), value)


def _held(number: str, scale: int) -> str:
    unit = f" * 0.{'1':0>{scale}}" if scale else ""
    return f"(lineage.held({number}, {scale}){unit})"


def _with_number(writer: Writer, number: exp.Expr, *, is_estimate: bool = False) -> exp.Expr:
    value = leaf(f"{_ESTIMATE}()")
    if not is_estimate:
        value = writer.fill(_held("$1", NUMERIC_PLACES), number)
    value.meta["number"] = writer.write(number)
    value.meta["is_estimate"] = is_estimate
    return value


def _on_numbers(template: str, *, is_estimate: bool = False) -> Callable[[CallSite], str]:
    """The rule for a template that takes numbers, and gives one."""

    def rule(site: CallSite) -> str:
        estimates = is_estimate or any(map(_is_estimate, site.operands))
        site.operands = [_number(site.writer, operand) for operand in site.operands]
        site.wanted = [None] * len(site.operands)
        return _on_decimals(site, template, is_estimate=estimates)

    return rule


def _is_quotient(datatype: DataType | None) -> bool:
    return (places_of(datatype) or (0, 0))[1] == QUOTIENT


def _if_long(template: str) -> Callable[[CallSite], str]:
    """A quotient counts too, since a later division needs to know the places of the result."""

    def rule(site: CallSite) -> str:
        is_long = any(map(_is_long, site.operands)) or any(map(_is_quotient, site.given))
        return _on_numbers(template)(site) if is_long else shared(site)

    return rule


def _negative(site: CallSite) -> str:
    """A long literal may yet be taken for a float."""
    is_literal = site.operands[0].meta_get("written")
    return shared(site) if is_literal else _if_long("lineage.negated($1)")(site)


def _product(site: CallSite) -> str:
    template = "lineage.times($1, $2)"
    is_long = sum(map(scale_of, site.given)) > NUMERIC_PLACES
    return (_on_numbers if is_long else _if_long)(template)(site)


def _quotient(site: CallSite) -> str:
    """Where the types show that both operands are short, no row needs to be asked."""
    if not all(map(_is_short, site.operands)):
        return _on_numbers("lineage.over($1, $2)")(site)
    site.wanted = [None, None]
    return _on_decimals(site, f"lineage.short_quotient({', '.join(site.holes(_digits_and_scale))})")


def _is_short(node: exp.Expr) -> bool:
    datatype, written = kind_of(node), node.meta_get("written")
    if not datatype or _is_long(node) or scale_of(datatype) > _SHORT_PLACES:
        return False
    if datatype.name == "numeric" and datatype.sizes:
        return datatype.sizes[0] <= _SHORT_DIGITS and scale_of(datatype) >= 0
    if written:
        return Decimal(written).adjusted() + scale_of(datatype) < _SHORT_DIGITS
    return datatype.name in ("smallint", "integer")


def _digits_and_scale(datatype: DataType | None) -> str:
    scale = scale_of(datatype)
    digits = f"CAST($1 AS DOUBLE) * 1e{scale}" if scale else "$1"  # the cast rounds its error away
    return f"CAST({digits} AS BIGINT), {scale}"


def _rounded(site: CallSite) -> str:
    # DuckDB 1.3 has no trunc to a number of places.
    if not (_is_long(site.operands[0]) or (site.name == "trunc" and site.operands[1:])):
        return shared(site)
    site.operands[0], site.wanted[0] = _number(site.writer, site.operands[0]), None
    places, way = "$2" if site.operands[1:] else "0", site.name.replace("ceiling", "ceil")
    return _held(f"lineage.rounded($1, {places}, '{way}')", scale_of(site.result))


def _power(site: CallSite) -> str:
    is_root = not float(site.operands[1].unnest().meta_get("written") or 0).is_integer()
    return _on_numbers("lineage.raised($1, $2)", is_estimate=is_root)(site)


def _summed(number: str) -> str:
    steps = {"whole": "sum", "fraction": "sum", "scale": "max", "most": "max", "doubt": "sum"}
    parts = (
        f"{aggregate}{{struct_extract(lineage.parts({number}), '{part}')}}"
        for part, aggregate in steps.items()
    )
    return f"lineage.summed({', '.join(parts)})"


def _sum(site: CallSite) -> str:
    if modifier(site.node, exp.Distinct) or not _is_long(site.operands[0]):
        return shared(site)
    return _on_numbers(_summed("$1"))(site)


def _on_decimals(site: CallSite, template: str, *, is_estimate: bool = False) -> str:
    """For a template that takes the operands as they are, and gives a number."""
    site.finish = partial(_with_number, site.writer, is_estimate=is_estimate)
    return template


def _average(site: CallSite) -> str:
    template = "lineage.over({}, lineage.whole_number({}))"
    is_long = _is_long(site.operands[0]) or _is_quotient(site.given[0])
    if is_long and not modifier(site.node, exp.Distinct):
        return _on_numbers(template.format(_summed("$1"), _COUNT))(site)
    total = DataType("numeric", places=result_places(Call("sum", site.operands), site.given))
    number = within(_from_decimal(total), "sum{$1}")
    return _on_decimals(site, template.format(number, "count{$1}"))


def _spread(site: CallSite) -> str:
    if modifier(site.node, exp.Distinct):
        site.wanted = [DataType("double precision")]
        size = "max{abs($1)}" if site.name.startswith("stddev") else "max{abs($1)} * stddev_pop{$1}"
        return _on_decimals(site, f"lineage.estimate(@{{$1}}, {size} * 1e-13)", is_estimate=True)
    lost, scale = int(not site.name.endswith("_pop")), scale_of(site.given[0])
    template = f"lineage.variance({{}}, {{}}, {{}}, {lost})"
    template = f"lineage.deviation({template})" if site.name.startswith("stddev") else template
    if scale > _FEW_PLACES or places_of(site.given[0]) != (scale, scale):
        total, squares = _summed("$1"), _summed("lineage.squared($1)")
        return _on_numbers(template.format(total, squares, _COUNT))(site)
    total = within(_from_decimal(site.given[0]), "sum{$1}")
    squares = within(
        _from_decimal(DataType("numeric", places=(2 * scale, 2 * scale))),
        f"sum{{CAST($1 AS {decimal(scale)}) * $1}}",
    )
    return _on_decimals(site, template.format(total, squares, "count{$1}"))


def _extreme(site: CallSite) -> str:
    if modifier(site.node, exp.Distinct) or not _number_in(site.operands[0]):
        return shared(site)
    return _on_numbers("arg_@{$1, lineage.sort_key($1)}")(site)


RULES: RuleTable = {
    "+: numeric, numeric": _if_long("lineage.plus($1, $2)"),
    "-: numeric, numeric": _if_long("lineage.plus($1, lineage.negated($2))"),
    "-: numeric": _negative,
    "abs: numeric": _if_long("lineage.absolute($1)"),
    "*: numeric, numeric": _product,
    "/: numeric, numeric": _quotient,
    "ceil ceiling floor round trunc: numeric": _rounded,
    "round trunc: numeric, int": _rounded,
    "sqrt: numeric": _on_numbers("lineage.root($1)"),
    "power pow: numeric, numeric": _power,
    "exp: numeric": _on_numbers("lineage.natural_power($1)", is_estimate=True),
    "ln: numeric": _on_numbers("lineage.natural_logarithm($1)", is_estimate=True),
    "log log10: numeric": _on_numbers(
        "lineage.logarithm(lineage.whole_number(10), $1)", is_estimate=True
    ),
    "log: numeric, numeric": _on_numbers("lineage.logarithm($1, $2)", is_estimate=True),
    "sum: numeric": _sum,
    "avg: int|numeric": _average,
    "min max: numeric": _extreme,
    "stddev stddev_pop stddev_samp variance var_pop var_samp: int|numeric": _spread,
}


def converted(writer: Writer, value: exp.Expr, target: DataType) -> exp.Expr | None:
    """A cast that takes or gives a number; None for any other."""
    rounds_to = (*target.sizes, 0)[1] if target.sizes else None
    is_plain = target.name == "numeric" and scale_of(target) != rounds_to
    if _is_long(value):
        return _from_number(writer, value, target, is_plain)
    source = kind_of(value)
    if not (is_plain and source) or isinstance(value.unnest(), exp.Null):
        return None
    if (text := constant(value)) is not None and (places := written_places(text)):
        return _read(writer, "$1", value) if places[0] > NUMERIC_PLACES else None
    if source.is_float:
        return _read(writer, casts.float_digits(source), value)
    if source.is_text or source.name == "unknown":
        return _read(writer, "lineage.number_syntax($1)", value)
    if source.name in ("json", "jsonb"):
        return _read(writer, "lineage.number_syntax(CAST($1 AS VARCHAR))", value)
    return None


def _read(writer: Writer, text: str, value: exp.Expr) -> exp.Expr:
    result = writer.fill(f"lineage.parse_numeric({text})", value)
    result.meta["number"] = writer.write(writer.fill(f"lineage.read_number({text})", value))
    result.meta["is_read"] = True
    return result


def _from_number(
    writer: Writer, value: exp.Expr, target: DataType, is_plain: bool
) -> exp.Expr | None:
    number = _number(writer, value)
    if is_plain and _number_in(value):
        return value
    if is_plain:
        return _with_number(writer, number)
    if target.is_float:
        return writer.fill(f"CAST(lineage.for_float($1) AS {type_sql(target)})", number)
    if target.is_integer or target.name == "numeric":
        return writer.fill(f"CAST({_round_for(target)} AS {type_sql(target)})", number)
    if target.is_text and value.unnest().meta_get("is_read"):
        return writer.fill("lineage.number_text($1)", number, datatype=TEXT)
    return None


def _round_for(target: DataType) -> str:
    scale = scale_of(target)
    return _held(f"lineage.rounded($1, {scale}, 'round')", scale)


def _literal(writer: Writer, node: exp.Expr) -> exp.Expr:
    result = syntax.literal(writer, node)
    if node.is_string or (places_of(type_of(node)) or (0,))[0] <= NUMERIC_PLACES:
        return result
    result = _read(writer, "$1", exp.Literal.string(node.name))
    result.meta["written"] = node.name
    return result


def _try_cast(writer: Writer, node: exp.Expr) -> exp.Expr:
    """It gives NULL where PostgreSQL's cast fails, and not where only a DECIMAL is too small."""
    value, source, target = node.this, kind_of(node.this), type_of(node)
    if target and source and target.name == "numeric" and not target.sizes:
        if source.is_text or source.name == "unknown":
            value = set_type(writer.attempt("lineage.number_syntax($1)", value), TEXT)
        return convert(writer, value, target)
    if target and _is_long(value):
        if target.is_float:
            return convert(writer, value, target)
        if target.is_integer or target.name == "numeric":
            wide = DataType("numeric", (38, scale_of(target)))
            node.set("this", convert(writer, value, wide))
    return syntax.try_cast(writer, node)


def _choice(writer: Writer, node: exp.Expr) -> exp.Expr:
    """CASE and COALESCE choose among numbers, and so do GREATEST and LEAST."""
    is_branch = isinstance(node, exp.If) and node.arg_key == "ifs"
    if is_branch or type_of(node) != _NUMERIC or not any(map(_is_long, branches(node))):
        return syntax.choice(writer, node)
    is_estimate = any(map(_is_estimate, branches(node)))
    for value in branches(node):
        value.replace(writer.fill("lineage.or_null($1)", _number(writer, value)))
    if isinstance(node, (exp.Greatest, exp.Least)):
        extreme = "max" if isinstance(node, exp.Greatest) else "min"
        template = f"list_{extreme}(list_transform([$*], lambda _item: lineage.keyed(_item)))[2]"
        chosen = writer.fill(template, *branches(node))
    else:
        chosen = leaf(writer.write(syntax.choice(writer, set_type(node, None))))
    return _with_number(writer, chosen, is_estimate=is_estimate)


def window_key(writer: Writer, key: exp.Expr) -> exp.Expr:
    """A number sorts without losing its places, but RANGE needs a DECIMAL to add to."""
    number, window = _number_in(key), key.find_ancestor(exp.Window)
    frame = window and window.args.get("spec")
    if not number or (frame and frame.text("kind").upper() == "RANGE"):
        return key
    return writer.fill("lineage.sort_key($1)", number)


def _are_numbers(*operands: exp.Expr) -> bool:
    return all(map(_is_exact, operands)) and any(map(_number_in, operands))


def _comparison(writer: Writer, node: exp.Expr) -> exp.Expr:
    sides = node.this, node.expression
    is_constant = any(side.is_int or side.meta_get("written") for side in sides)
    # An equality of two columns stays one, so that a join can hash them.
    is_key = isinstance(node, exp.EQ) and not is_constant
    if is_key or isinstance(sides[1], (exp.Any, exp.All)) or not _are_numbers(*sides):
        return comparisons.comparison(writer, node)
    template = f"lineage.compare($1, $2) {OPERATORS[type(node)]} 0"
    return writer.fill(template, *(_number(writer, side) for side in sides))


def _between(writer: Writer, node: exp.Expr) -> exp.Expr:
    operands = node.this, node.args["low"], node.args["high"]
    if node.args.get("symmetric") or not _are_numbers(*operands):
        return comparisons.between(writer, node)
    template = "lineage.compare($1, $2) >= 0 AND lineage.compare($1, $3) <= 0"
    return writer.fill(template, *(_number(writer, operand) for operand in operands))


def _is_test(writer: Writer, node: exp.Expr) -> exp.Expr:
    if isinstance(node.expression, exp.Null) and (number := _number_in(node.this)):
        node.set("this", writer.fill(_DIGITS, number))
    return comparisons.is_test(writer, node)


def _null_if(writer: Writer, node: exp.Expr) -> exp.Expr:
    sides = node.this, node.expression
    if not _are_numbers(*sides) or type_of(node) != _NUMERIC:
        return comparisons.null_if(writer, node)
    template = "CASE WHEN lineage.compare($1, $2) = 0 THEN NULL ELSE $1 END"
    number = writer.fill(template, *(_number(writer, side) for side in sides))
    return _with_number(writer, number, is_estimate=_is_estimate(node.this))


REWRITES: Rewrites = {
    **dict.fromkeys(comparisons.PLAIN_COMPARISONS, _comparison),
    **dict.fromkeys(syntax.CHOICES, _choice),
    exp.Between: _between,
    exp.Is: _is_test,
    exp.Literal: _literal,
    exp.Nullif: _null_if,
    exp.TryCast: _try_cast,
}
