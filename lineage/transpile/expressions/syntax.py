"""Expressions that are syntax and not calls: literals, casts, CASE, arrays and subscripts."""

from decimal import Decimal

from sqlglot import exp

from lineage.model import DataType
from lineage.model.datatype import INTEGER
from lineage.sql.annotations import type_of
from lineage.sql.types.infer_type import branches
from lineage.transpile.expressions import casts
from lineage.transpile.expressions.casts import coerce, convert, kind_of, unify
from lineage.transpile.expressions.comparisons import compared
from lineage.transpile.expressions.engine_writer import Writer
from lineage.transpile.expressions.stored_types import type_sql
from lineage.transpile.prepare import is_assignment, target_of
from lineage.transpile.regex import from_similar, translate
from lineage.transpile.templates import constant
from lineage.transpile.unsupported import Unsupported

JSONB_ORDER = "lineage: jsonb"
"""A collation that gives text which compares as the jsonb does."""

CHOICES = (exp.Case, exp.Coalesce, exp.Greatest, exp.If, exp.Least)
_KEYS = (exp.Group, exp.Ordered, exp.Distinct)


def literal(writer: Writer, node: exp.Expr) -> exp.Expr:
    """DuckDB reads a number with an exponent, or with many digits, as a float."""
    datatype = type_of(node)
    if not datatype or datatype.name != "numeric":
        return node
    plain = format(Decimal(node.name), "f")
    whole, _, fraction = plain.partition(".")
    result = writer.constant(f"CAST('{plain}' AS {type_sql(datatype)})")
    if fraction and datatype.places == (len(fraction),) * 2 and len(whole + fraction) < 19:
        result = exp.Literal.number(plain)
    result.meta["written"] = node.name
    return result


def string(_: Writer, node: exp.Expr) -> exp.Expr:
    return exp.Literal.string(node.name)


def interval(writer: Writer, node: exp.Expr) -> exp.Expr:
    unit, text = node.args.get("unit"), constant(node.this)
    if isinstance(unit, exp.IntervalSpan) or (text is None and not node.this.is_number):
        raise Unsupported("this form of interval", "write it as INTERVAL '1 day 2 hours'")
    written = f"{node.this.name} {unit.name.lower() if unit else ''}".strip()
    return convert(writer, exp.Literal.string(written), DataType("interval"))


def cast(writer: Writer, node: exp.Expr) -> exp.Expr:
    source, target = kind_of(node.this), target_of(node)
    if isinstance(node.args["to"].this, exp.Interval):
        raise Unsupported("an interval type with fields", "use plain interval")
    result = convert(writer, node.this, target, assigning=is_assignment(node))
    if source and isinstance(result.unnest(), exp.Column) and not is_assignment(node):
        return writer.idle_cast(result, source)
    is_key = isinstance(node.find_ancestor(exp.Func, *_KEYS), _KEYS)
    if is_key and isinstance(result.unnest(), (exp.Literal, exp.Boolean)):
        # A bare number would be taken for the position of a column.
        return writer.fill(f"CAST($1 AS {type_sql(target)})", result)
    return result


def try_cast(writer: Writer, node: exp.Expr) -> exp.Expr:
    source, target = kind_of(node.this), target_of(node)
    return writer.attempt(casts.cast(source, target, own=writer.casts), node.this)


def choice(writer: Writer, node: exp.Expr) -> exp.Expr:
    """CASE, COALESCE, GREATEST and LEAST."""
    if isinstance(node, exp.If) and isinstance(node.parent, exp.Case) and node.arg_key == "ifs":
        return node
    for value in branches(node):
        value.replace(unify(writer, value, type_of(node)))
    if isinstance(node, exp.Case) and node.this:
        whens = node.args["ifs"]
        subject, *tests = compared(writer, node.this, *(when.this for when in whens))
        for when, test in zip(whens, tests, strict=True):
            when.set("this", test)
        node.set("this", subject)
    if isinstance(node, (exp.Greatest, exp.Least)):
        if type_of(node) == DataType("interval"):
            # DuckDB's own functions put 36 hours before 1 day.
            extreme = "max" if isinstance(node, exp.Greatest) else "min"
            return writer.fill(f"list_{extreme}([$*])", node.this, *node.expressions)
        return writer.fill(f"{node.key}($*)", node.this, *node.expressions)
    return node


def array(writer: Writer, node: exp.Expr) -> exp.Expr:
    datatype = type_of(node)
    element = datatype.element if datatype else None
    if element and element.name == "array":
        raise Unsupported("an array of several dimensions")
    if node.expressions and isinstance(node.expressions[0], (exp.Select, exp.SetOperation)):
        return writer.fill("ARRAY($1)", node.expressions[0])
    items = [unify(writer, item, element) for item in node.expressions]
    if element and all(isinstance(item, exp.Null) for item in items):
        return writer.fill(f"CAST([$*] AS {type_sql(datatype)})", *items)
    return writer.fill("[$*]", *items)


def subscript(writer: Writer, node: exp.Expr) -> exp.Expr:
    whole, index = kind_of(node.this), node.expressions[0]
    if not whole or whole.name != "array" or node.this.meta_get("subscripted"):
        raise Unsupported(f"this subscript of a value of type {whole or 'unknown'}")
    if isinstance(index, exp.Slice):
        low = index.this or exp.Literal.number(1)
        high = index.expression or exp.Literal.number(2**31 - 1)
        bounds = [coerce(writer, bound, INTEGER) for bound in (low, high)]
        result = writer.fill("lineage.slice($1, $2, $3)", node.this, *bounds)
    else:
        is_plain = isinstance(index, exp.Literal) and index.name.isdecimal() and index.is_int
        template = "$1[$2]" if is_plain else "$1[greatest($2, 0)]"
        result = writer.fill(template, node.this, coerce(writer, index, INTEGER))
    result.meta["subscripted"] = True
    return result


def similar_to(writer: Writer, node: exp.Expr) -> exp.Expr:
    pattern = constant(node.expression)
    if pattern is None or isinstance(node.parent, exp.Escape):
        raise Unsupported("SIMILAR TO with ESCAPE or a computed pattern", "use a literal and ~")
    subject = casts.output(kind_of(node.this))
    return writer.fill(translate(from_similar(pattern)).matches(subject), node.this)


def collate(writer: Writer, node: exp.Expr) -> exp.Expr:
    if node.expression.name == JSONB_ORDER:
        key, datatype = "lineage.jsonb_key(CAST($1 AS VARCHAR))", type_of(node)
        return writer.fill(casts.each(key) if datatype and datatype.element else key, node.this)
    if node.expression.name not in ("C", "POSIX", "ucs_basic"):
        raise Unsupported(f"the collation {node.expression.name}", 'use "C", or none')
    value: exp.Expr = node.this
    return value


def grouping(writer: Writer, node: exp.Expr) -> exp.Expr:
    return writer.fill("CAST(grouping($*) AS INTEGER)", *node.expressions)
