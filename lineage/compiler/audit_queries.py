"""The queries that stand beside a table's own: its verdicts, and its audits."""

from collections import ChainMap
from dataclasses import replace
from functools import cached_property

from sqlglot import exp

from lineage.compiler.merged_rows import merge_audits
from lineage.model import Column, Project, Table
from lineage.model.quality import REJECTED, VERDICTS, WON, Audit
from lineage.sql import trees
from lineage.sql.annotations import type_of
from lineage.sql.explicit import explicit_expression, explicit_query
from lineage.sql.names import name_of, table_references
from lineage.sql.trees import table_node


class Companions:
    """Makes explicit trees of them. Those that read VERDICTS leave it to the caller to provide."""

    def __init__(self, table: Table, project: Project) -> None:
        self.table = table
        self.project = project

    @cached_property
    def audits(self) -> tuple[Audit, ...]:
        """The table's own, and those that depend on what the model does with it."""
        return (*self.table.audits, *merge_audits(self.table, self.project))

    @cached_property
    def verdicts(self) -> exp.Query:
        assert self.table.routing
        return explicit_query(replace(self.table, query=self.table.routing.verdicts), self.project)

    def explicit(self, query: exp.Query) -> exp.Query:
        return explicit_query(replace(self.table, query=query), self._with_verdicts)

    def standalone(self, query: exp.Query) -> exp.Query:
        """As `explicit`, with VERDICTS as a CTE, for a tool that runs each query by itself."""
        tree = self.explicit(query)
        if VERDICTS in map(name_of, table_references(query)):
            alias = exp.TableAlias(this=trees.identifier(VERDICTS))
            tree.set(
                "with_", exp.With(expressions=[exp.CTE(this=self.verdicts.copy(), alias=alias)])
            )
        return tree

    def kept(self) -> exp.Select:
        """The table's rows, from VERDICTS."""
        values = {name: trees.column(name) for name in self.table.by_name}
        passes = exp.condition(f"{WON} AND NOT {REJECTED}")
        return trees.typed_select(values, table_node(None, VERDICTS)).where(passes, copy=False)

    def in_journal(self, expression: exp.Expr) -> exp.Expr:
        """For an expression over the columns of the table's lasting journal."""
        journal = self.project.tables[self.table.lasting_journal or ""]
        return explicit_expression(expression, journal, self.project)

    @cached_property
    def _with_verdicts(self) -> Project:
        if not self.table.routing:
            return self.project
        at = self.table.location
        columns = (Column(one.alias, at, type_of(one.unalias())) for one in self.verdicts.selects)
        verdicts = {VERDICTS: Table(None, VERDICTS, at, columns=tuple(columns))}
        return replace(self.project, tables=ChainMap(verdicts, self.project.tables))  # type: ignore[arg-type]


def reads_only_verdicts(audit: Audit) -> bool:
    """Then it can run before any row is stored."""
    return {name_of(node) for node in table_references(audit.query)} == {VERDICTS}
