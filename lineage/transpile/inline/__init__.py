"""What Spark and Trino share. They have no macros, so each one is written out in place.

Start at `InlineDialect._rewrite`. A call in a template is looked up in macros/spark/ or
macros/trino/, then in macros/inline/, and then among the shared helpers. In the same way the rules
of inline_rules.py come before those of functions/.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from sqlglot import exp
from sqlglot.generator import Generator

from lineage.model import DataType, Function, Project
from lineage.sql.annotations import type_of
from lineage.sql.types import from_sqlglot
from lineage.transpile.dialect import Dialect, Support
from lineage.transpile.expressions.casts import kind_of
from lineage.transpile.expressions.engine_writer import Aggregate, Rewrites, Writer
from lineage.transpile.expressions.function_calls import Rule
from lineage.transpile.expressions.query_parts import listed_calls
from lineage.transpile.expressions.rewriter import Rewriter
from lineage.transpile.expressions.rule_tables import Rules
from lineage.transpile.expressions.stored_types import decimal, scale_of, type_sql
from lineage.transpile.inline import inline_dates, inline_numbers, inline_rules
from lineage.transpile.inline.expand_macros import REPEATABLE, MacroExpander, Vocabulary
from lineage.transpile.inline.inline_rules import CASTS, RULES, order_key
from lineage.transpile.macros import Macro, helpers, macros_in
from lineage.transpile.prepare import bottom_up, prepare
from lineage.transpile.queries import Pass, rewrite_queries
from lineage.transpile.quoting import needs_quotes
from lineage.transpile.sql_text import called_names
from lineage.transpile.templates import hole_counts, holes_in_lambda, repeated
from lineage.transpile.unsupported import Inexpressible, Unsupported

FORMS = inline_dates.FORMS | inline_rules.FORMS
SAME = frozenset(
    """
    abs acos asin atan atan2 cbrt coalesce cos cosh day degrees exp hour length ln log10 log2 lower
    minute month nullif pi pow quarter radians random second sign sin sinh sqrt tan tanh translate
    upper year
    """.split()
)
"""The functions that mean the same in DuckDB, Spark and Trino."""
_AGGREGATES = frozenset(
    """
    array_agg avg bool_and bool_or count covar_pop covar_samp cume_dist dense_rank first_value lag
    last_value lead max max_by min min_by nth_value ntile percent_rank rank row_number stddev
    stddev_pop stddev_samp sum var_pop var_samp variance
    """.split()
)


def macros(engine: str) -> list[Macro]:
    """The shared helpers, then what both engines put in their place, then one engine's own."""
    return [*helpers(), *macros_in("inline"), *macros_in(engine)]


class InlineWriter(Writer):
    vocabulary: ClassVar[Vocabulary]
    casts = CASTS
    rewrites: ClassVar[Rewrites] = {
        **inline_rules.REWRITES,
        **dict.fromkeys((exp.Lateral, exp.Table, exp.Unnest), lambda w, node: w.from_item(node)),
    }

    def __init__(self, generator: Generator) -> None:
        super().__init__(generator)
        self._expander = MacroExpander(self.vocabulary)

    def translate(self, template: str) -> str:
        return self._expander.translate(template)

    def attempt(self, template: str, value: exp.Expr) -> exp.Expr:
        return self.fill_translated(self._expander.translate(template, lenient=True), value)

    def own_conversion(self, value: exp.Expr, target: DataType) -> exp.Expr | None:
        return inline_numbers.to_numeric(self, value, target)

    def comparable(self, operands: list[exp.Expr]) -> list[exp.Expr]:
        types = [kind_of(operand) for operand in operands]
        template = max(map(order_key, types), key=len)
        are_exact = all(t and (t.is_integer or t.name == "numeric") for t in types)
        if are_exact and len(scales := set(map(scale_of, types))) > 1:
            template = f"CAST($1 AS {decimal(max(scales))})"
        return [
            operand if isinstance(operand, exp.Null) else self.fill(template, operand)
            for operand in operands
        ]

    def aggregate(self, call: Aggregate) -> str:
        if call.name not in _AGGREGATES:
            raise Inexpressible(call.name)
        return super().aggregate(call if call.name == "array_agg" else call._replace(order=[]))

    def from_item(self, node: exp.Expr) -> exp.Expr:
        calls, is_numbered = listed_calls(self, node)
        if not calls:
            return node
        if any(datatype and datatype.fields for datatype in map(type_of, calls)):
            raise Unsupported("a function in FROM that returns rows of several columns")
        lists = [
            call.meta_get("items") or self.vocabulary.array.format(call.name) for call in calls
        ]
        rows = exp.Var(this=self._rows(lists, is_numbered))
        if isinstance(node, exp.Unnest) and isinstance(node.parent, exp.Lateral):
            return self._listed(rows, None, node)
        return self._listed(rows, node.args.get("alias"), node)

    def _listed(self, rows: exp.Expr, alias: exp.Expr | None, node: exp.Expr) -> exp.Expr:
        return exp.Table(this=rows, alias=alias, joins=node.args.get("joins"))

    @abstractmethod
    def _rows(self, lists: Sequence[str], is_numbered: bool) -> str:
        """A FROM item with a column for each list, which may read the items before it."""

    def _to_bind(self, translated: str, operands: Sequence[exp.Expr]) -> list[int]:
        """A short value is written again, since a lambda keeps the engine from compiling it."""
        uses, in_lambda = hole_counts(translated), holes_in_lambda(translated)
        return [
            number
            for number in repeated(translated, operands)
            if number in in_lambda
            or not self._is_repeatable(self.write(operands[number - 1]), uses[number])
        ]

    def _is_repeatable(self, text: str, uses: int) -> bool:
        return uses * len(text) <= REPEATABLE and {"random", "uuid"}.isdisjoint(called_names(text))

    def _bind(self, values: Mapping[str, str], body: str) -> str:
        return self.vocabulary.bind(values, body)


_KEYWORDS = frozenset(
    """
    alter cluster cube current_path deallocate delete distribute drop escape execute insert
    listagg minus prepare recursive rollup skip sort uescape unnest
    """.split()
)
"""Those that only Spark or Trino refuses as a name."""


class InlineDialect(Dialect):
    """A dialect whose SQL needs nothing installed."""

    writer: ClassVar[type[InlineWriter]]
    passes: ClassVar[Sequence[Pass]]
    rules: ClassVar[Rules[Rule]] = RULES

    def __init__(self, project: Project, *, standalone: bool = False) -> None:
        super().__init__(project, standalone=standalone)
        self._writer = self.writer(self.generator())

    def support(self) -> list[Support]:
        return []

    def identifier(self, name: str) -> str:
        return self.sql(exp.to_identifier(name))

    def _type_sql(self, datatype: DataType) -> str:
        return self._writer.vocabulary.type_sql(type_sql(datatype))

    def _rewrite(self, tree: exp.Expr) -> None:
        rewrite_queries(tree, self.project, self.passes)
        prepare(tree, self.project.types)
        for node in bottom_up(tree):
            _check_type(node)
        for name in tree.find_all(exp.Identifier):
            name.set("quoted", needs_quotes(name.name) or name.name in _KEYWORDS)
        Rewriter(self._writer, self.rules, _not_inlined).rewrite(tree)
        for cast in list(tree.find_all(exp.Cast)):  # those that are marked as native
            if isinstance(cast.args["to"], exp.DataType):
                cast.set("to", exp.Var(this=self._type_sql(from_sqlglot(cast.to))))

    def _adopt(self, tree: exp.Expr) -> None:
        raise Unsupported(f"the SQL of {self.name}", "write the model in PostgreSQL's SQL")


def _not_inlined(call: exp.Expr, function: Function) -> exp.Expr:
    raise Unsupported(f"{function.name} here", node=call)


def _check_type(node: exp.Expr) -> None:
    datatype = type_of(node)
    if not datatype:
        return
    if (datatype.element or datatype).name == "time":
        raise Unsupported("a value of type time", "use a timestamp, or text", node)
    if datatype.element and isinstance(node, exp.TryCast):
        raise Unsupported("TRY_CAST to an array", node=node)
    if datatype.name == "interval" and _is_key(node):
        fix = "use extract(epoch FROM ...) in its place"
        raise Unsupported("an interval as a key of GROUP BY, DISTINCT or PARTITION BY", fix, node)


def _is_key(node: exp.Expr) -> bool:
    parent = node.parent
    if isinstance(parent, exp.Select):
        combining = parent.parent if isinstance(parent.parent, exp.SetOperation) else parent
        return node.arg_key == "expressions" and bool(
            parent.args.get("distinct") or combining.args.get("distinct")
        )
    return isinstance(parent, (exp.Group, exp.Distinct)) or node.arg_key == "partition_by"
