"""A dbt project, from the manifest and the catalog that dbt writes."""

from collections.abc import Iterable
from functools import partial

from lineage.model import Diagnostics
from lineage.readers.dbt.describing import described
from lineage.readers.dbt.manifest import Node, read_nodes
from lineage.readers.dbt.naming import Naming
from lineage.readers.dbt.tables import Lowering
from lineage.readers.definitions import Deferred, Definitions, SourceFile


def read(files: Iterable[SourceFile], definitions: Definitions, diagnostics: Diagnostics) -> None:
    nodes: list[Node] = []
    for file in files:
        with diagnostics.collecting():
            nodes += read_nodes(file, diagnostics)
    naming = Naming(nodes, diagnostics)
    declared = {table.name for table in definitions.tables}
    defined: set[str] = set()
    # A source may repeat another, or be a table that a model or a SQL file defines.
    for node in sorted(nodes, key=lambda node: node.is_input):
        name = naming.name(node)
        if node.is_input and name in defined:
            continue
        defined.add(name)
        if node.is_input and name in declared:
            definitions.finishers[name] = partial(described, node=node, diagnostics=diagnostics)
            continue
        definitions.broken.add(name)
        with diagnostics.collecting():
            table = Lowering(node, naming, definitions, diagnostics)
            definitions.tables.append(Deferred(name, node.location, table.needs, table.lower))
            definitions.finishers[name] = table.finish
            definitions.broken.remove(name)
