"""Walking a tree from its leaves, and handing each node to its rewrite."""

from collections.abc import Callable, Mapping

from sqlglot import exp

from lineage.model import Function
from lineage.sql.annotations import RAISE, set_type, type_of
from lineage.sql.names import call_name
from lineage.sql.trees import line_of
from lineage.sql.types.infer_type import STRINGS
from lineage.sql.types.operator_calls import as_call
from lineage.transpile.expressions import comparisons, query_parts, syntax
from lineage.transpile.expressions.casts import kind_of
from lineage.transpile.expressions.engine_writer import Writer
from lineage.transpile.expressions.function_calls import WRAPPERS, Rule, rewrite_call
from lineage.transpile.expressions.rule_tables import Rules
from lineage.transpile.prepare import bottom_up, is_lowered
from lineage.transpile.quoting import is_operand
from lineage.transpile.sql_text import replace_tokens
from lineage.transpile.templates import is_loose, leaf
from lineage.transpile.unsupported import Unsupported
from lineage.transpile.user_functions import called_function, without_schema

_REWRITES: Mapping[type[exp.Expr], Callable[[Writer, exp.Expr], exp.Expr]] = {
    **dict.fromkeys(comparisons.COMPARISONS, comparisons.comparison),
    **dict.fromkeys(syntax.CHOICES, syntax.choice),
    **dict.fromkeys(STRINGS, syntax.string),
    **dict.fromkeys((exp.Except, exp.Intersect, exp.Union), query_parts.set_operation),
    **dict.fromkeys((exp.Fetch, exp.Limit), query_parts.limit),
    exp.Array: syntax.array,
    exp.Between: comparisons.between,
    exp.Bracket: syntax.subscript,
    exp.Cast: syntax.cast,
    exp.Collate: syntax.collate,
    exp.Grouping: syntax.grouping,
    exp.In: comparisons.in_list,
    exp.Interval: syntax.interval,
    exp.Is: comparisons.is_test,
    exp.Literal: syntax.literal,
    exp.Nullif: comparisons.null_if,
    exp.SimilarTo: syntax.similar_to,
    exp.TryCast: syntax.try_cast,
    exp.Values: query_parts.values,
}

_NAMES = frozenset({exp.Alias, exp.Column})
_SAME = (exp.And, exp.Or, exp.Dot, exp.Exists, exp.Kwarg, exp.PropertyEQ, exp.Struct)
_SAME_CALLS = ("all", "row", "some")
_OTHERWISE_REFUSED = (exp.Binary, exp.BitString, exp.Func, exp.HexString, exp.TableSample)


class Rewriter:
    def __init__(
        self, writer: Writer, rules: Rules[Rule], call: Callable[[exp.Expr, Function], exp.Expr]
    ) -> None:
        """`call` rewrites a call of one of the model's functions."""
        self._writer = writer
        self._rules = rules
        self._call = call

    def rewrite(self, tree: exp.Expr) -> None:
        for call in [one for one in tree.find_all(exp.Anonymous) if not is_lowered(one)]:
            # Only the schema of a function that is not the model's says something we still need.
            if "." not in (call_name(call) or "") or called_function(call):
                without_schema(call)
        for node in (one for one in bottom_up(tree) if type(one) not in _NAMES):
            try:
                self._replace(node)
            except Unsupported as found:
                found.node = found.node or node
                raise

    def _replace(self, node: exp.Expr) -> None:
        parent, key, index, datatype = node.parent, node.arg_key, node.index, type_of(node)
        is_inside_operator = is_operand(node)
        new = self._rewritten(node)
        if not (parent and key):
            return
        if new is not node:
            if not new.meta_get("line"):
                new.meta["line"] = line_of(node)
            if is_inside_operator and is_loose(new):
                new = exp.Paren(this=new)
            parent.set(key, set_type(new, datatype or type_of(new)), index)

    def _rewritten(self, node: exp.Expr) -> exp.Expr:
        if isinstance(node.parent, WRAPPERS) and node.arg_key == "this":
            return node
        core = node
        while isinstance(core, WRAPPERS):
            core = core.this
        if is_lowered(core):
            return node
        if isinstance(core, exp.Predicate) and comparisons.quantified_array(core):
            return self._quantified(core)
        if rewrite := self._writer.rewrites.get(type(core)) or _REWRITES.get(type(core)):
            return rewrite(self._writer, core)
        if function := called_function(core):
            return self._call(core, function)
        if call_name(core) == RAISE:
            return self._writer.fill("error($1)", *core.expressions)
        is_ordered_set = core is not node and isinstance(core.parent, exp.WithinGroup)
        call = as_call(core.parent if is_ordered_set and core.parent else core)
        if call and call.name not in _SAME_CALLS:
            return rewrite_call(self._writer, self._rules, node, core, call)
        if not call and isinstance(core, _OTHERWISE_REFUSED) and not isinstance(core, _SAME):
            raise Unsupported(core.sql_name() if isinstance(core, exp.Func) else core.key.upper())
        return node

    def _quantified(self, node: exp.Expr) -> exp.Expr:
        """`x = ANY(items)`, by the comparison of x with each element."""
        word, items = comparisons.quantified_array(node) or ("", node)
        left, items = node.this, comparisons.as_array(self._writer, items, node.this)
        array = kind_of(items)
        # The comparison is itself a template, whose `$1` is the left operand.
        test = type(node)(
            this=set_type(leaf("$1", simple=True), kind_of(left)),
            expression=set_type(leaf("_each", simple=True), array.element if array else None),
            negate=node.args.get("negate"),
        )
        body = self._writer.write(self._rewritten(test))
        translated = self._writer.translate(
            f"lineage.{word}_true(list_transform($2, lambda _each: _test))"
        )
        return self._writer.fill_translated(
            replace_tokens(translated, {"_test": body}), left, items
        )
