"""DuckDB, where each operation is rewritten to give PostgreSQL's answer, or is refused."""

from sqlglot import exp

from lineage.model import DataType, Project
from lineage.transpile import functions
from lineage.transpile.dialect import Dialect, Support
from lineage.transpile.duckdb import macro_writer, numerics
from lineage.transpile.duckdb.function_macros import FunctionMacros
from lineage.transpile.duckdb.macro_writer import MacroWriter, macro_support
from lineage.transpile.expressions.function_calls import Rule
from lineage.transpile.expressions.rewriter import Rewriter
from lineage.transpile.expressions.rule_tables import Rules
from lineage.transpile.expressions.stored_types import type_sql
from lineage.transpile.functions import hll_functions
from lineage.transpile.prepare import bottom_up
from lineage.transpile.queries.jsonb import compare_by_value
from lineage.transpile.queries.nest_select import group_before_windows
from lineage.transpile.user_functions import called_function

RULES = Rules[Rule](numerics.RULES, macro_writer.RULES, otherwise=functions.RULES)


class DuckDB(Dialect):
    name = "duckdb"

    def __init__(self, project: Project, *, standalone: bool = False) -> None:
        super().__init__(project, standalone=standalone)
        self._writer = MacroWriter(self.generator(), standalone=standalone)
        self._macros = FunctionMacros(self, self._writer)
        self._stores_sketches = False

    def support(self) -> list[Support]:
        public = []
        if self._stores_sketches or any(s.name.startswith("hll_") for s in self._writer.support()):
            defined = {function.name for function in self.project.functions}
            public = [
                macro_support(
                    None, name, name, [f"({parameters}) AS {self._writer.translate(body)}"]
                )
                for name, (parameters, body) in hll_functions.PUBLIC.items()
                if name not in defined
            ]
        return [*self._writer.support(), *public, *self._macros.support()]

    def _type_sql(self, datatype: DataType) -> str:
        self._stores_sketches |= datatype.name in ("hll", "hll_hashval")
        return type_sql(datatype)

    def _rewrite(self, tree: exp.Expr) -> None:
        compare_by_value(tree)
        group_before_windows(tree)
        Rewriter(self._writer, RULES, self._macros.call).rewrite(tree)
        numerics.check_estimates(tree)

    def _adopt(self, tree: exp.Expr) -> None:
        for function in filter(None, map(called_function, bottom_up(tree))):
            self._macros.used.use(function)
