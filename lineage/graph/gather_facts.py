"""From a graph with its SQL trees to the plain values that are shown of it."""

from dataclasses import asdict, replace
from typing import Any

from lineage.graph.column_graph import Graph, Node
from lineage.graph.column_roles import family, value_role
from lineage.graph.coverage import descriptions
from lineage.graph.shown_sql import expressions, notes_on, rules_of
from lineage.graph.table_facts import ColumnFacts, Contents, FactGraph, Listing, TableFacts
from lineage.graph.tags import flowing_tags
from lineage.model import Column, Table
from lineage.model.masking import masked_text

_OF_DBT = ("unique_id", "name", "resource_type", "package", "folder", "path", "other_names")


def gather_facts(graph: Graph) -> FactGraph:
    project, described, tags = graph.project, descriptions(graph), flowing_tags(graph)

    def of_column(table: Table, column: Column) -> ColumnFacts:
        node = Node(table.name, column.name)
        more: dict[str, Any] = {"functions": column.functions} if column.functions else {}
        if column.hidden:
            more["hidden"] = True
        return ColumnFacts(
            column.name,
            column.location,
            str(column.type) if column.type else None,
            column.field_of,
            column.reads,
            expressions(table, column),
            notes_on(table, column),
            family(graph, node).value,
            value_role(project, table, column),
            described.get(node),
            tags.get(node, []),
            more | _tests(table, column.name) if table.tests else more,
        )

    def of_table(name: str) -> TableFacts:
        table = project.tables[name]
        of_dbt = {"dbt": {key: getattr(table.dbt, key) for key in _OF_DBT}} if table.dbt else {}
        return TableFacts(
            name,
            table.schema,
            table.relation,
            table.location,
            table.kind,
            table.description,
            table.primary_key,
            table.validation.duplicate_flag,
            [of_column(table, column) for column in table.columns],
            table.row_reads,
            list(rules_of(table)),
            tags.get(Node(name, None), []),
            of_dbt and of_dbt | _tests(table, None),
        )

    listings = {
        name: Listing(
            table.dbt.names if table.dbt else (),
            list(table.by_name),
            graph.layers[name],
            graph.sources[name],
            graph.row_sources[name],
        )
        for name, table in project.tables.items()
    }
    # The whole message of an error may quote a secret.
    gaps = [replace(gap, fix=masked_text(gap.fix), error=None) for gap in project.gaps]
    return FactGraph(Contents(listings, gaps, dict(project.consumers), project.outside), of_table)


def _tests(table: Table, column: str | None) -> dict[str, Any]:
    tests = [asdict(test) for test in table.tests if column in (test.columns or (None,))]
    return {"tests": tests} if tests else {}
