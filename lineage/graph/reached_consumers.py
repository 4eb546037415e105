"""Which exposures, metrics, semantic models and saved queries some columns or tables lead to."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from lineage.graph_search import reachable
from lineage.model import EdgeKind, Project, Read

if TYPE_CHECKING:
    from lineage.model.dbt_nodes import Consumer


def reached_consumers(project: Project, nodes: Iterable[tuple[str, str | None]]) -> list[Consumer]:
    """The consumers that read any of the nodes, and then those that use these.

    It follows no edge between tables: give it `downstream(...).nodes` or `Impact.of(...)` for that.
    A node without a column is a table's rows, on which every reader of the table depends.
    """
    given = set(nodes) if project.consumers else set()
    # A consumer reads a struct as one column.
    given |= {(table, column.partition(".")[0]) for table, column in given if column}
    tables = {table for table, _ in given}

    def is_given(read: Read) -> bool:
        if read.column is None and read.kind is EdgeKind.IDENTITY:
            return read.table in tables
        return (read.table, read.column) in given or (read.table, None) in given

    users: dict[str, list[str]] = {}
    for key, consumer in project.consumers.items():
        for used in filter(None, map(project.consumers.get, consumer.uses)):
            # A metric reads only some columns of its semantic model, and lists those itself.
            if used.kind != "semantic model" or not consumer.reads:
                users.setdefault(used.unique_id, []).append(key)
    direct = (key for key, one in project.consumers.items() if any(map(is_given, one.reads)))
    return [project.consumers[key] for key in reachable(direct, lambda key: users.get(key, ()))]
