"""What Spark and Trino share. They have no macros, so each one is written out in place.

Start at `InlineDialect._rewrite`. A call in a template is looked up in macros/spark/ or
macros/trino/, then in macros/inline/, and then among the shared helpers. In the same way the rules
of inline_rules.py come before those of functions/.
"""

from collections.abc import Sequence
from typing import ClassVar

from sqlglot import exp

from lineage.model import DataType, Function, Project
from lineage.sql.annotations import type_of
from lineage.sql.types import from_sqlglot
from lineage.transpile.dialect import Dialect, Support
from lineage.transpile.expressions.function_calls import Rule
from lineage.transpile.expressions.rewriter import Rewriter
from lineage.transpile.expressions.rule_tables import Rules
from lineage.transpile.expressions.stored_types import type_sql
from lineage.transpile.inline.inline_rules import RULES
from lineage.transpile.inline.inline_writer import InlineWriter
from lineage.transpile.prepare import bottom_up, prepare
from lineage.transpile.queries import Pass, rewrite_queries
from lineage.transpile.quoting import needs_quotes
from lineage.transpile.unsupported import Unsupported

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
