"""Spark SQL, in its default ANSI mode."""

from collections.abc import Sequence
from typing import ClassVar

from sqlglot import exp

from lineage.sql.annotations import set_type, type_of
from lineage.sql.resolve.operand_roles import aggregates_rows
from lineage.sql.trees import count_rows, union_all
from lineage.sql.types.operator_calls import as_call
from lineage.transpile.expressions import query_parts
from lineage.transpile.expressions.comparisons import PLAIN_COMPARISONS
from lineage.transpile.expressions.engine_writer import Aggregate, Rewrites, Writer
from lineage.transpile.expressions.query_parts import own_references
from lineage.transpile.inline import FORMS, SAME, InlineDialect, InlineWriter, macros
from lineage.transpile.inline.expand_macros import Vocabulary
from lineage.transpile.queries import Pass
from lineage.transpile.queries.column_owners import (
    AFTER_GROUPING,
    clause_nodes,
    is_column_of,
    is_grouped,
    is_value,
)
from lineage.transpile.queries.decorrelate import cut_by_numbering
from lineage.transpile.queries.nest_select import (
    CUTS,
    group_first,
    has_grand_total,
    is_aggregated,
    split,
)
from lineage.transpile.queries.order_and_frames import sorts_plainly
from lineage.transpile.sql_text import has_query, replace_quoted, tokens
from lineage.transpile.templates import holes, leaf
from lineage.transpile.unsupported import Owner, Unsupported

_BARRIER = "COALESCE(1000000)"
"""A hint that joins no partitions, but that the optimizer moves nothing across."""
_HOLDERS = (exp.Bracket, exp.Cast, exp.Group, exp.Order, exp.Window)
_RANKING = (
    exp.CumeDist,
    exp.DenseRank,
    exp.Lag,
    exp.Lead,
    exp.Ntile,
    exp.PercentRank,
    exp.Rank,
    exp.RowNumber,
)


def _subqueries_first(select: exp.Select) -> None:
    """Spark allows no subquery in a key, nor near a lambda, which any call's template may have."""

    def found(*clauses: str) -> list[exp.Expr]:
        queries = (node for node in clause_nodes(select, *clauses) if isinstance(node, exp.Query))
        wholes = (q.parent if isinstance(q.parent, exp.Exists) else q for q in queries)
        return [node for node in wholes if node.arg_key != "query" and _is_operand(node)]

    if is_grouped(select) and not all(map(is_aggregated, found(*AFTER_GROUPING))):
        _subqueries_first(group_first(select))
    if subqueries := {id(node) for node in found()}:
        moved = () if found("where") else ("where",)
        split(select, moved, lambda node: id(node) in subqueries or is_column_of(node, select))


def _is_operand(node: exp.Expr) -> bool:
    if not sorts_plainly(node) and not isinstance(node.parent, exp.Alias):
        return True
    above = node.parent
    while above and not isinstance(above, exp.Select):
        if isinstance(above, _HOLDERS) or (
            as_call(above) and not isinstance(above, PLAIN_COMPARISONS)
        ):
            return True
        above = above.parent
    return False


def _total_of_nothing(select: exp.Select) -> None:
    """ROLLUP and CUBE give their grand total even of no rows, but not on Spark."""
    if not has_grand_total(select):
        return
    grouped = group_first(select)
    total = grouped.copy()
    total.set("group", None)
    for value in (output.unalias() for output in total.expressions):
        if isinstance(value, exp.Grouping):
            value.replace(exp.Literal.number(2 ** len(value.expressions) - 1))
        elif not aggregates_rows(value):
            value.replace(set_type(exp.Null(), type_of(value)))
    total.having(count_rows().eq(0), copy=False)
    grouped.replace(union_all([grouped.copy(), total]))


def _ordered_windows(select: exp.Select) -> None:
    """Spark wants an order for these, even where any would do."""
    for window in select.find_all(exp.Window):
        if isinstance(window.this, _RANKING):
            window.set("spec", None)
            if not window.args.get("order"):
                window.set("order", exp.Order(expressions=[exp.Ordered(this=exp.true())]))


def _check_recursion(select: exp.Select) -> None:
    cte = select.find_ancestor(exp.CTE)
    reads = own_references(cte)
    if cte and reads and (reads[1:] or cte.this.unnest().args.get("distinct") is not False):
        what = "a recursive query with UNION, or with a correlated subquery over its own rows"
        raise Unsupported(what, "use UNION ALL and plain joins", cte)


def _numbered_cuts(select: exp.Select) -> None:
    """Wherever a correlated subquery reads these rows, Spark drops the order before the LIMIT."""
    if select.args.get("order") and any(map(select.args.get, CUTS)) and not is_value(select):
        cut, number = cut_by_numbering(select, len(select.expressions))
        cut.set("order", exp.Order(expressions=[exp.Ordered(this=number, nulls_first=False)]))


def _apart_from_unions(select: exp.Select) -> None:
    """Spark fails as it moves a correlated subquery into a UNION ALL, which any view may be."""
    queries = (n for n in clause_nodes(select, *AFTER_GROUPING) if isinstance(n, exp.Query))
    if not select.args.get("from_") or select.args.get("joins"):
        return
    if any(is_column_of(column, select) for q in queries for column in q.find_all(exp.Column)):
        rows = split(select, (), lambda node: is_column_of(node, select))
        rows.set("hint", exp.Hint(expressions=[leaf(_BARRIER)]))


PASSES: tuple[Pass, ...] = (
    _check_recursion,
    _total_of_nothing,
    _subqueries_first,
    _apart_from_unions,
    _numbered_cuts,
    _ordered_windows,
)


_TYPES = {
    **{name: name for name in "BIGINT BOOLEAN DATE DOUBLE FLOAT INTEGER SMALLINT".split()},
    **dict.fromkeys(("JSON", "UUID", "VARCHAR"), "STRING"),
    "BLOB": "BINARY",
    "INTERVAL": "ARRAY<BIGINT>",
    "TIMESTAMP": "TIMESTAMP_NTZ",
    "TIMESTAMPTZ": "TIMESTAMP_LTZ",
}


def _values(writer: Writer, node: exp.Expr) -> exp.Expr:
    """Spark's VALUES takes only what it can compute while it plans."""
    rows = [
        ", ".join(map(writer.write, r.expressions))
        for r in query_parts.values(writer, node).expressions
    ]
    if {"->", "raise_error", "SELECT"}.isdisjoint(tokens(", ".join(rows))):
        return node
    united = leaf(" UNION ALL ".join(f"SELECT {row}" for row in rows))
    return exp.Subquery(this=united, alias=node.args.get("alias"), joins=node.args.get("joins"))


class SparkWriter(InlineWriter):
    rewrites: ClassVar[Rewrites] = {**InlineWriter.rewrites, exp.Values: _values}
    vocabulary = Vocabulary(
        macros("spark"),
        SAME | {"ascii", "contains", "dayofyear", "hex", "isnan", "md5", "now", "repeat", "unhex"},
        FORMS,
        _TYPES,
        array_type="ARRAY<{}>",
        array="array({})",
        first="{}[0]",
    )

    def fill_translated(self, translated: str, *operands: exp.Expr) -> exp.Expr:
        filled = super().fill_translated(translated, *operands)
        if "->" in tokens(translated) and has_query(filled.name):
            raise Unsupported("a subquery inside this expression", "compute it in a FROM item")
        return filled

    def _is_repeatable(self, text: str, uses: int) -> bool:
        return has_query(text) or super()._is_repeatable(text, uses)

    def aggregate(self, call: Aggregate) -> str:
        """collect_list drops NULL and has no order, so it collects structs, which are sorted."""
        if call.name != "array_agg":
            return super().aggregate(call)
        keys = [key for sort in call.order for key in self._sort_keys(sort)]
        struct = ", ".join(f"'k{at}', {key}" for at, key in enumerate((*keys, *call.operands)))
        rows = f"collect_{'set' if call.distinct else 'list'}(named_struct({struct})){call.clauses}"
        if any(sort.args.get("desc") for sort in call.order):
            rows = f"array_sort({rows}, (_one, _other) -> {_comparison(call.order)})"
        elif call.order:
            rows = f"sort_array({rows})"
        return f"nullif({rows}.k{len(keys)}, array())"

    def _sort_keys(self, sort: exp.Expr) -> tuple[str, str]:
        value = self.write(sort.this)
        return f"({value}) IS {'NOT ' * bool(sort.args.get('nulls_first'))}NULL", value

    def _listed(self, rows: exp.Expr, alias: exp.Expr | None, node: exp.Expr) -> exp.Expr:
        if isinstance(node.parent, exp.Join):
            rows = exp.Var(this=f"LATERAL {rows.name}")
        return super()._listed(rows, alias, node)

    def _rows(self, lists: Sequence[str], is_numbered: bool) -> str:
        if len(lists) == 1 and not is_numbered:
            return f"explode({lists[0]})"
        given = holes(len(lists))
        values = [f"{hole}[_at]" for hole in given] + ["CAST(_at AS BIGINT)"] * is_numbered
        longest = f"greatest(0, {', '.join(f'len({hole})' for hole in given)})"
        row = f"own.struct({', '.join(values)})"
        rows = f"list_transform(lineage.indexes({longest}), lambda _at: {row})"
        return f"inline({self.write(self.fill(rows, *map(leaf, lists)))})"


def _comparison(order: Sequence[exp.Expr]) -> str:
    """Of two structs, which have two fields for each key: where NULL goes, and the value."""
    signs = [sign for sort in order for sign in (1, -1 if sort.args.get("desc") else 1)]
    branches = (
        f"WHEN _one.k{at} < _other.k{at} THEN {-sign} WHEN _one.k{at} > _other.k{at} THEN {sign}"
        for at, sign in enumerate(signs)
    )
    return f"CASE {' '.join(branches)} ELSE 0 END"


class Spark(InlineDialect):
    name = "spark"
    writer = SparkWriter
    passes = PASSES
    is_standard = True  # sqlglot's Spark would rewrite our trees again

    def sql(self, tree: exp.Expr, owner: Owner = None, *, is_scratch: bool = False) -> str:
        """Standard SQL, with Spark's quotes."""
        return replace_quoted(super().sql(tree, owner, is_scratch=is_scratch), _requoted)


def _requoted(quoted: str) -> str:
    text = quoted[1:-1].replace(quoted[0] * 2, quoted[0])
    return text_literal(text) if quoted[0] == "'" else quoted_name(text)


def quoted_name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def text_literal(text: str) -> str:
    """Spark would put a setting or an environment variable in the place of `${name}`."""
    escaped = text.replace("\\", "\\\\").replace("'", "\\'")
    return "'" + escaped.replace("${", r"$\u007B") + "'"
