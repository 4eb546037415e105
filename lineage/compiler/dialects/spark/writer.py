"""Spark's vocabulary, and the aggregates and FROM items that it spells in its own way."""

import re
from collections.abc import Sequence
from typing import ClassVar

from sqlglot import exp

from lineage.compiler.dialects.inlining.translating import Vocabulary
from lineage.compiler.dialects.inlining.writer import FORMS, SAME, InlineWriter, macros
from lineage.compiler.dialects.refusal import Unsupported
from lineage.compiler.dialects.rewriting import queries
from lineage.compiler.dialects.rewriting.templates import QUOTED, leaf
from lineage.compiler.dialects.rewriting.writer import Aggregate, Rewrites, Writer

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
        for r in queries.values(writer, node).expressions
    ]
    if not re.search(r" -> |raise_error|SELECT", re.sub(QUOTED, "", "".join(rows))):
        return node
    united = leaf(" UNION ALL ".join(f"SELECT {row}" for row in rows))
    return exp.Subquery(this=united, alias=node.args.get("alias"), joins=node.args.get("joins"))


class SparkWriter(InlineWriter):
    rewrites: ClassVar[Rewrites] = {**InlineWriter.rewrites, exp.Values: _values}
    vocabulary = Vocabulary(
        macros(__package__),
        SAME | {"ascii", "contains", "dayofyear", "hex", "isnan", "md5", "now", "repeat", "unhex"},
        FORMS,
        _TYPES,
        array_type="ARRAY<{}>",
        array="array({})",
        first="{}[0]",
    )

    def fill_linked(self, linked: str, *operands: exp.Expr) -> exp.Expr:
        filled = super().fill_linked(linked, *operands)
        bare = re.sub(QUOTED, "", filled.name)
        if " -> " in re.sub(QUOTED, "", linked) and re.search(r"\bSELECT\b", bare):
            raise Unsupported("a subquery inside this expression", "compute it in a FROM item")
        return filled

    def _is_repeatable(self, text: str, uses: int) -> bool:
        return "SELECT" in text or super()._is_repeatable(text, uses)

    def aggregate(self, call: Aggregate) -> str:
        """collect_list drops NULL and has no order, so it collects structs, which are sorted."""
        if call.name != "array_agg":
            return super().aggregate(call)
        keys = [key for sort in call.order for key in self._sort_keys(sort)]
        struct = ", ".join(f"'k{at}', {key}" for at, key in enumerate((*keys, call.operands)))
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
        holes = [f"${number}" for number in range(1, len(lists) + 1)]
        values = [f"{hole}[_at]" for hole in holes] + ["CAST(_at AS BIGINT)"] * is_numbered
        longest = f"greatest(0, {', '.join(f'len({hole})' for hole in holes)})"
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
