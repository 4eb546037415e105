"""DuckDB, where each operation is rewritten to give PostgreSQL's answer, or is refused."""

from functools import cache

from sqlglot import exp

from lineage.model import DataType, Project
from lineage.transpile.dialect import Dialect, Support
from lineage.transpile.duckdb.function_macros import Macros
from lineage.transpile.duckdb.macro_writer import MacroWriter, macro_support
from lineage.transpile.duckdb.numerics import check_estimates
from lineage.transpile.expressions.rewriter import Rewriter
from lineage.transpile.expressions.stored_types import type_sql
from lineage.transpile.functions import hll_functions
from lineage.transpile.prepare import bottom_up
from lineage.transpile.queries.jsonb import compare_by_value
from lineage.transpile.queries.split_select import group_before_windows
from lineage.transpile.user_functions import called_function


class DuckDB(Dialect):
    name = "duckdb"

    def __init__(self, project: Project, *, standalone: bool = False) -> None:
        super().__init__(project, standalone=standalone)
        self._writer = MacroWriter(self.generator(), standalone=standalone)
        self._macros = Macros(self, self._writer, _is_taken)
        self._stores_sketches = False

    def support(self) -> list[Support]:
        public = []
        if self._stores_sketches or any(s.name.startswith("hll_") for s in self._writer.support()):
            defined = {function.name for function in self.project.functions}
            public = [
                macro_support(None, name, name, [f"({parameters}) AS {self._writer.link(body)}"])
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
        Rewriter(self._writer, self._macros.call).rewrite(tree)
        check_estimates(tree)

    def _adopt(self, tree: exp.Expr) -> None:
        for function in filter(None, map(called_function, bottom_up(tree))):
            self._macros.used.use(function)


def _is_taken(name: str) -> bool:
    """Whether a macro of this name would hide one of DuckDB's functions."""
    return name in _own_functions()


@cache
def _own_functions() -> frozenset[str]:
    import duckdb

    with duckdb.connect() as connection:
        names = connection.execute("SELECT DISTINCT function_name FROM duckdb_functions()")
        return frozenset(name for (name,) in names.fetchall())
