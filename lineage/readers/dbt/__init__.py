"""A dbt project, from the manifest and the catalog that dbt writes. Start with `read`."""

from collections.abc import Callable, Iterable
from functools import partial

from lineage.model import Diagnostics, Gap, LineageError, Table
from lineage.readers.dbt.dbt_gaps import hook_gaps
from lineage.readers.dbt.manifest import Node, read_nodes
from lineage.readers.dbt.node_to_table import TableBuilder
from lineage.readers.dbt.properties import described
from lineage.readers.dbt.relation_names import RelationNames
from lineage.readers.definitions import Deferred, Definitions, SourceFile


def read(files: Iterable[SourceFile], definitions: Definitions, diagnostics: Diagnostics) -> None:
    nodes: list[Node] = []
    for file in files:
        with diagnostics.collecting():
            nodes += read_nodes(file, diagnostics)
    tables = [node for node in nodes if not node.is_operation]
    defined = {table.name for table in definitions.tables}
    relations = RelationNames(tables, frozenset(defined), diagnostics)
    builders: dict[str, TableBuilder] = {}
    # A source may repeat another, or be a table that a model or a SQL file defines.
    for node in sorted(tables, key=lambda node: node.is_input):
        name = relations.name(node)
        if node.is_input and name in defined:
            _add_finisher(definitions, name, partial(described, node=node, diagnostics=diagnostics))
            continue
        defined.add(name)
        table = builders[name] = TableBuilder(node, relations, definitions, diagnostics)
        try:
            table.parse()
        except LineageError as error:
            definitions.broken.add(name)
            reads = tuple(map(relations.name, relations.parents(node)))
            for one in error.diagnostics:
                definitions.gaps.append(
                    Gap.of_error(one, node.location, reads=reads, writes=(name,))
                )
        else:
            definitions.tables.append(Deferred(name, node.location, table.needs, table.lower))
            definitions.finishers[name] = table.finish
    definitions.outliners.append(lambda n: builders[n].outline() if n in builders else None)
    for table in builders.values():
        with diagnostics.collecting():
            table.name_inputs()
    for node in nodes:
        with diagnostics.collecting():
            definitions.gaps += hook_gaps(node, relations)


def _add_finisher(definitions: Definitions, name: str, step: Callable[[Table], Table]) -> None:
    first = definitions.finishers.get(name)
    definitions.finishers[name] = lambda table: step(first(table) if first else table)
