"""The queries of a table's ruleset and of its audits, as explicit trees."""

from collections import ChainMap
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property, partial

from sqlglot import exp

from lineage.model import Column, Project, Table
from lineage.model.quality import VERDICTS, Disposition
from lineage.sql import trees
from lineage.sql.annotations import type_of
from lineage.sql.explicit import explicit_expression, explicit_query
from lineage.sql.names import name_of, table_references
from lineage.sql.parse.parser import sql as template


class RuleQueries:
    """Where a query reads VERDICTS, the caller provides that table."""

    def __init__(self, table: Table, project: Project) -> None:
        self.table = table
        self.project = project

    @cached_property
    def verdicts(self) -> exp.Query:
        assert self.table.ruleset
        return explicit_query(replace(self.table, query=self.table.ruleset.verdicts), self.project)

    def without_replayed(self) -> exp.Query:
        """The verdicts on Bronze alone. Reading rows back from JSON takes most of the planning."""
        verdicts = self.verdicts.copy()
        for union in list(verdicts.find_all(exp.Union)):
            rows = union.expression.args.get("from_")
            if (
                rows
                and rows.this.key == "table"
                and name_of(rows.this) == self.table.reject_journal
            ):
                union.replace(union.this)
        return verdicts

    def explicit(self, query: exp.Query) -> exp.Query:
        return explicit_query(replace(self.table, query=query), self._with_verdicts)

    def standalone(self, query: exp.Query) -> exp.Query:
        """As `explicit`, with VERDICTS as a CTE, for a tool that runs each query by itself."""
        tree = self.explicit(query)
        if VERDICTS in map(name_of, table_references(query)):
            assert isinstance(tree, exp.Select)
            return trees.with_steps(tree, {VERDICTS: self.verdicts.copy()})
        return tree

    def kept(self) -> exp.Select:
        """The table's rows, from VERDICTS."""
        rows = trees.typed_select(trees.columns(self.table.by_name), trees.table(VERDICTS))
        return rows.where(template("_won AND NOT _rejected"), copy=False)

    def redactions(self) -> list[tuple[exp.Expr, exp.Expr]]:
        """For rejects that were journaled before a column was redacted: which, and their `raw`."""
        assert self.table.ruleset and self.table.reject_journal
        journal = self.project.tables[self.table.reject_journal]
        explicit = partial(explicit_expression, table=journal, project=self.project)
        return [(explicit(where), explicit(raw)) for where, raw in self.table.ruleset.redaction]

    @cached_property
    def _with_verdicts(self) -> Project:
        if not self.table.ruleset:
            return self.project
        at = self.table.location
        columns = (Column(one.alias, at, type_of(one.unalias())) for one in self.verdicts.selects)
        verdicts = {VERDICTS: Table(None, VERDICTS, at, columns=tuple(columns))}
        return replace(self.project, tables=ChainMap(verdicts, self.project.tables))  # type: ignore[arg-type]


def with_orphans(relations: Collection[str], project: Project) -> tuple[str, ...]:
    """These tables, and the children that reject their orphans, each after its parents."""
    found: list[str] = []
    for table in project.tables.values():
        if table.ruleset:
            rules = table.ruleset.rules
            parents = {rule.parent for rule in rules if rule.disposition is Disposition.QUARANTINE}
            if table.relation in relations or parents.intersection(found):
                found.append(table.relation)
    return tuple(found)
