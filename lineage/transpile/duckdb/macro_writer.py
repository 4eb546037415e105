"""Writing templates for DuckDB, and keeping track of the macros that they call.

Templates write that as `invoke(lambda a: ..., value)`, a function that only DuckDB 2 has.

>>> without_invoke("invoke(lambda a: a * a, x + 1)")
'list_transform([x + 1], lambda _v1: _v1 * _v1)[1:1][1]'

DuckDB 1 divides by zero and gives NULL, and every version has a longer calendar.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from textwrap import indent
from typing import ClassVar

from sqlglot import exp
from sqlglot.generator import Generator

from lineage.model import DataType
from lineage.model.dbt_meta import IMPLIED_CAST
from lineage.sql.annotations import set_type, type_of
from lineage.transpile.dialect import HELPER_SCHEMA, Support
from lineage.transpile.duckdb import numerics
from lineage.transpile.expressions.casts import coerce
from lineage.transpile.expressions.comparisons import in_list, members
from lineage.transpile.expressions.engine_writer import Aggregate, Rewrites, Writer
from lineage.transpile.expressions.function_calls import CallSite, Rule, RuleTable
from lineage.transpile.expressions.query_parts import clause_of, listed_calls, row_limit
from lineage.transpile.expressions.stored_types import type_sql
from lineage.transpile.functions import shared
from lineage.transpile.functions.number_functions import widened, without_overflow
from lineage.transpile.macros import Macro, helpers
from lineage.transpile.sql_text import (
    called_names,
    is_lambda,
    is_term,
    lambda_variables,
    replace_calls,
    split_name_token,
    tokens,
)
from lineage.transpile.templates import (
    hole_counts,
    holes_in_lambda,
    is_simple,
    leaf,
    repeated,
    within,
)
from lineage.transpile.unsupported import Unsupported


def from_item(writer: Writer, node: exp.Expr) -> exp.Expr:
    """Calls in FROM become a subquery, in whose select list they advance together."""
    calls, is_numbered = listed_calls(writer, node)
    if not calls:
        return node
    columns = [text for call in calls for text in _columns(call)]
    if is_numbered:
        lengths = ", ".join(f"len({call.meta_get('items') or '[1]'})" for call in calls)
        columns.append(f"unnest(range(1, greatest({lengths}) + 1))")
    source = f" FROM {calls[0].name}" if calls[0].meta_get("table") else ""
    if source and len(columns) > 1:
        raise Unsupported("a SQL function that returns rows, WITH ORDINALITY or in ROWS FROM")
    rows = leaf(f"SELECT {', '.join(columns)}{source}")
    return exp.Subquery(this=rows, alias=node.args.get("alias"), joins=node.args.get("joins"))


def _columns(call: exp.Expr) -> list[str]:
    datatype = type_of(call)
    if call.meta_get("table"):
        return ["*"]
    if datatype and datatype.fields:
        items = call.meta_get("items")
        return [f"unnest({items}, max_depth := 2)" if items else f"unnest({call.name})"]
    return [call.name]


def rows_in(writer: Writer, node: exp.Expr) -> exp.Expr:
    """It is NULL only if a row differs in nothing but NULLs, of its own or on the left."""
    result, query = in_list(writer, node), node.args.get("query")
    left = members(node.this)
    only_filters = isinstance(clause_of(node), (exp.Where, exp.Having, exp.Join))
    if not (query and left) or only_filters or not _are_of_one_row(node, left):
        return result
    values = [f"({writer.write(value)})" for value in left]
    names = [f"_item{number}" for number in range(len(left))]
    same = " AND ".join(f"{value} = {name}" for value, name in zip(values, names, strict=True))
    # Asked apart, each compares only its few rows that have a NULL with all of the other side.
    unknown = " OR ".join(
        f"EXISTS (SELECT 1 FROM {writer.write(query)} AS _rows({', '.join(names)})"
        f" WHERE ({' OR '.join(f'{one} IS NULL' for one in side)}) AND ({same}) IS NULL)"
        for side in (names, values)
    )
    return leaf(f"CASE WHEN {writer.write(result)} THEN true WHEN NOT ({unknown}) THEN false END")


def _are_of_one_row(node: exp.Expr, values: list[exp.Expr]) -> bool:
    """An aggregate or a window function cannot move into a subquery."""
    return all(map(is_simple, values)) or bool(node.find_ancestor(exp.Where, exp.Join))


def macro_support(
    schema: str | None, name: str, full_name: str, overloads: Iterable[str]
) -> Support:
    create = f"CREATE OR REPLACE MACRO {full_name}" + ",\n".join(overloads)
    return Support("macro", schema, name, create, f"DROP MACRO IF EXISTS {full_name}")


def _is_constant(node: exp.Expr) -> bool:
    return isinstance(node, (exp.Literal, exp.Null, exp.Boolean)) or bool(node.meta_get("constant"))


def _limit(_: Writer, node: exp.Expr) -> exp.Expr:
    """SQLMesh cannot read LIMIT ALL."""
    return exp.Limit(expression=row_limit(node) or exp.Null())


def _without_error(text: str, new: Callable[[str], str]) -> str:
    """Each call of `error` gives way to what `new` makes of its message."""
    return replace_calls(text, lambda name, operands: new(*operands) if name == "error" else None)


class MacroWriter(Writer):
    rewrites: ClassVar[Rewrites] = {
        **dict.fromkeys((exp.Lateral, exp.Table, exp.Unnest), from_item),
        **dict.fromkeys((exp.Fetch, exp.Limit), _limit),
        **numerics.REWRITES,
        exp.In: rows_in,
    }

    def __init__(self, generator: Generator, *, standalone: bool) -> None:
        super().__init__(generator)
        self._standalone = standalone
        self._used: dict[str, None] = {}

    def _to_bind(self, translated: str, operands: Sequence[exp.Expr]) -> list[int]:
        """Inside a lambda, DuckDB 1 does not find the columns of an outer query."""
        varying = [n for n in hole_counts(translated) if not _is_constant(operands[n - 1])]
        has_lambda = repeated(translated, operands) or holes_in_lambda(translated).intersection(
            varying
        )
        return varying if has_lambda else []

    def _bind(self, values: Mapping[str, str], body: str) -> str:
        return bound(values, body)

    def own_conversion(self, value: exp.Expr, target: DataType) -> exp.Expr | None:
        return numerics.converted(self, value, target)

    def attempt(self, template: str, value: exp.Expr) -> exp.Expr:
        """A leaf that is NULL where the template fails. TRY refuses to hold a call of `error`."""
        inlined = without_macros(within(template, "_1"))
        lenient = _without_error(inlined, lambda message: f"nullif(NULL, {message})")
        return leaf(bound({"_1": self.write(value)}, f"TRY({lenient})"))

    def window_key(self, key: exp.Expr) -> exp.Expr:
        """DuckDB 2 refuses one that can call `error`, so there a cast of the message fails."""
        key = numerics.window_key(self, key)
        inlined = without_macros(self.write(key))
        if "error" not in called_names(inlined):
            return key
        failing = "CASE WHEN CAST(_why AS BOOLEAN) THEN NULL END"
        return leaf(_without_error(inlined, lambda message: bound({"_why": message}, failing)))

    def aggregate(self, call: Aggregate) -> str:
        """With DISTINCT, DuckDB cannot tell that a macro in the order is also the operand."""
        first = call.order[0] if call.distinct and call.order else None
        if not first or is_simple(first.this) or self.write(first.this) != call.operands[0]:
            return super().aggregate(call)
        if call.name not in ("array_agg", "string_agg"):
            return super().aggregate(call._replace(order=[]))
        way = "'DESC'" if first.args.get("desc") else "'ASC'"
        nulls = "'NULLS FIRST'" if first.args.get("nulls_first") else "'NULLS LAST'"
        return self.sorted_aggregate(call, first.this, f"{way}, {nulls}")

    # With these three, the SQL has the model's edges when it is read back from dbt's manifest.

    def sorted_aggregate(
        self, call: Aggregate, key: exp.Expr, way: str = "'ASC', 'NULLS LAST'"
    ) -> str:
        is_text = call.name == "string_agg"
        value = self.write(key) if is_text else call.operands[0]
        items = f"list_sort(array_agg(DISTINCT {value}){call.clauses}, {way})"
        return f"list_aggr({items}, 'string_agg', {call.operands[1]})" if is_text else items

    def idle_cast(self, column: exp.Expr, datatype: DataType) -> exp.Expr:
        if datatype.name == "record" or datatype.fields:
            return column
        cast = leaf(f"CAST({self.write(column)} AS {type_sql(datatype)})", simple=True)
        return set_type(cast, type_of(column))

    def implied_cast(self, converted: exp.Expr) -> exp.Expr:
        return set_type(leaf(f"{self.write(converted)} /* {IMPLIED_CAST} */"), type_of(converted))

    def translate(self, template: str) -> str:
        """Note the macros that a template calls, or write them in place."""
        if self._standalone:
            return without_macros(template)
        self._use(template)
        return without_invoke(template)

    def _use(self, text: str) -> None:
        for name in called_names(text):
            if name in HELPERS and name not in self._used:
                self._use(HELPERS[name].body)
                self._used[name] = None

    def support(self) -> list[Support]:
        return [_helper_support(HELPERS[name]) for name in self._used]


def _helper_support(macro: Macro) -> Support:
    # DuckDB copies a macro's arguments into its body; through a lambda they are computed once.
    # Parameters that begin with `_` are copied: that is quicker to plan, where it costs little.
    values = {name: f"_{name}" for name in macro.parameters if not name.startswith("_")}
    term = "\n" + indent(without_invoke(macro.body), "  ")
    term = bound(values, term) if values else term
    text = f"({', '.join(values.values() or macro.parameters)}) AS {term}"
    return macro_support(HELPER_SCHEMA, macro.name.partition(".")[2], macro.name, [text])


HELPERS = {macro.name: macro for macro in (*helpers(), *helpers("duckdb"))}
_VARIABLE = "_v"


def bound(values: Mapping[str, str], body: str) -> str:
    """A term in which the names stand for their values. Those stay outside the lambda.

    >>> bound({"a": "x", "b": "y"}, "a + b")
    'list_transform([row(x, y)], lambda _v1: _v1[1] + _v1[2])[1:1][1]'
    """
    variable = _free_variable(body)
    item, places = "".join(values.values()), dict.fromkeys(values, variable)
    if len(values) > 1:
        # In a correlated subquery, DuckDB 1 can lose the names of a struct's fields.
        item = f"row({', '.join(values.values())})"
        places = {name: f"{variable}[{n}]" for n, name in enumerate(values, 1)}
    # The slice tells DuckDB 1 that this can fail, or it would compute it before an earlier filter.
    return f"list_transform([{item}], lambda {variable}: {_renamed(body, places)})[1:1][1]"


def _free_variable(body: str) -> str:
    taken = (name for head in filter(is_lambda, tokens(body)) for name in lambda_variables(head))
    numbers = filter(str.isdecimal, (name.removeprefix(_VARIABLE) for name in taken))
    return f"{_VARIABLE}{max(map(int, numbers), default=0) + 1}"


def _renamed(body: str, terms: Mapping[str, str]) -> str:
    texts = []
    for token, after in pairwise((*tokens(body), "")):
        name, rest = split_name_token(token) if token.startswith(tuple(terms)) else ("", token)
        if name in terms and after != "(" and not is_lambda(token):
            # In HAVING, DuckDB would take `variable.field` for a column.
            field, further = split_name_token(rest[1:])
            token = terms[name] + (f"['{field}']{further}" if field.isidentifier() else rest)
        texts.append(token)
    return "".join(texts)


@lru_cache(maxsize=1024)
def without_invoke(template: str) -> str:
    return replace_calls(template, _invoked) if "invoke" in template else template


def _invoked(name: str, operands: list[str]) -> str | None:
    if name != "invoke":
        return None
    head, *body = tokens(operands[0])
    return bound(
        dict(zip(lambda_variables(head), operands[1:], strict=True)), "".join(body).strip()
    )


@lru_cache(maxsize=1024)
def without_macros(template: str) -> str:
    """With the body of each helper in the place of its call."""
    return replace_calls(without_invoke(template), _in_place)


def _in_place(name: str, operands: list[str]) -> str | None:
    if name not in HELPERS:
        return None
    names, body = _standalone(name)
    values = dict(zip(names, operands, strict=True)) if names else {}
    if not all(_can_copy(own, value, body) for own, value in values.items()):
        return bound(values, body)
    return f"({_renamed(body, {own: v if is_term(v) else f'({v})' for own, v in values.items()})})"


def _can_copy(parameter: str, value: str, body: str) -> bool:
    """That saves a lambda, which is slow to plan. Inside another, a name might be hidden."""
    found = tokens(body)
    uses = sum(split_name_token(token)[0] == parameter for token in found)
    is_plain = len(tokens(value)) == 1 and not value.startswith("$")
    is_marked = parameter.startswith("_given__")
    return is_marked and (uses == 1 or is_plain) and not any(map(is_lambda, found))


@cache
def _standalone(name: str) -> tuple[tuple[str, ...], str]:
    """A helper's parameters, and a body that calls no other."""
    _, parameters, body = HELPERS[name]
    # Under these names, none is taken for a word of the macros that the body calls.
    own = {parameter: f"_given_{parameter}" for parameter in parameters}
    return tuple(own.values()), without_macros(_renamed(without_invoke(body), own))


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
