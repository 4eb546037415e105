"""A dbt project, from the manifest and the catalog that dbt writes."""

from collections.abc import Callable, Iterable
from functools import partial

from lineage.model import Diagnostics, Gap, LineageError, Table
from lineage.readers.dbt.dbt_gaps import hook_gaps
from lineage.readers.dbt.manifest import Node, read_nodes
from lineage.readers.dbt.node_to_table import Lowering
from lineage.readers.dbt.properties import described
from lineage.readers.dbt.relation_names import Naming
from lineage.readers.definitions import Deferred, Definitions, SourceFile


def read(files: Iterable[SourceFile], definitions: Definitions, diagnostics: Diagnostics) -> None:
    nodes: list[Node] = []
    for file in files:
        with diagnostics.collecting():
            nodes += read_nodes(file, diagnostics)
    tables = [node for node in nodes if not node.is_operation]
    defined = {table.name for table in definitions.tables}
    naming = Naming(tables, frozenset(defined), diagnostics)
    lowerings: dict[str, Lowering] = {}
    # A source may repeat another, or be a table that a model or a SQL file defines.
    for node in sorted(tables, key=lambda node: node.is_input):
        name = naming.name(node)
        if node.is_input and name in defined:
            _then(definitions, name, partial(described, node=node, diagnostics=diagnostics))
            continue
        defined.add(name)
        table = lowerings[name] = Lowering(node, naming, definitions, diagnostics)
        try:
            table.parse()
        except LineageError as error:
            definitions.broken.add(name)
            reads = tuple(map(naming.name, naming.parents(node)))
            for one in error.diagnostics:
                definitions.gaps.append(
                    Gap.of_error(one, node.location, reads=reads, writes=(name,))
                )
        else:
            definitions.tables.append(Deferred(name, node.location, table.needs, table.lower))
            definitions.finishers[name] = table.finish
    definitions.outliners.append(lambda n: lowerings[n].outline() if n in lowerings else None)
    for table in lowerings.values():
        with diagnostics.collecting():
            table.name_inputs()
    for node in nodes:
        with diagnostics.collecting():
            definitions.gaps += hook_gaps(node, naming)


def _then(definitions: Definitions, name: str, step: Callable[[Table], Table]) -> None:
    first = definitions.finishers.get(name)
    definitions.finishers[name] = lambda table: step(first(table) if first else table)
