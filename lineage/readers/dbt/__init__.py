"""A dbt project, from the manifest and the catalog that dbt writes. Start with `read`."""

from collections.abc import Iterable
from functools import partial

from lineage.model import Diagnostics, LineageError
from lineage.readers.dbt.dbt_gaps import cycle_gaps, fault_gaps, hook_gaps
from lineage.readers.dbt.layer_conventions import conventional_layers
from lineage.readers.dbt.manifest import Manifest, read_manifest
from lineage.readers.dbt.node_to_function import function_of
from lineage.readers.dbt.node_to_table import NodeBuilder
from lineage.readers.dbt.properties import described
from lineage.readers.dbt.read_consumers import read_consumers
from lineage.readers.dbt.relation_names import RelationNames
from lineage.readers.definitions import Deferred, Definitions, SourceFile
from lineage.readers.settings import Settings


def read(
    files: Iterable[SourceFile],
    settings: Settings,
    definitions: Definitions,
    diagnostics: Diagnostics,
) -> None:
    manifests: list[Manifest] = []
    for file in files:
        with diagnostics.collecting():
            manifests.append(read_manifest(file, settings, diagnostics))
    for manifest in manifests:
        for node, layer in conventional_layers(manifest).items():
            node.layer = layer
    nodes = [node for manifest in manifests for node in manifest.nodes.values()]
    tables = [node for node in nodes if node.is_table]
    defined = frozenset(table.name for table in definitions.tables)
    relations = RelationNames(tables, defined, diagnostics)
    definitions.consumers = partial(read_consumers, manifests, relations, definitions)
    builders: dict[str, NodeBuilder] = {}
    # A source may repeat another, or be a table that a model or a SQL file defines. Two projects
    # may build one model of a package that they share.
    for node in sorted(tables, key=lambda node: (node.is_input, node.is_uncompiled)):
        first = builders.get(name := relations.name(node))
        if first and (node.is_input or node.key == first.node.key):
            first.repeats += [node] if node.key != first.node.key else []
            continue
        if node.is_input and name in defined:
            definitions.add_finisher(name, partial(described, node=node, diagnostics=diagnostics))
            continue
        table = builders[name] = NodeBuilder(node, relations, definitions, diagnostics)
        try:
            table.parse()
        except LineageError as error:
            definitions.broken.add(name)
            node.faults += error.diagnostics
        else:
            deferred = Deferred(name, node.location, table.needs, table.lower, table.references)
            definitions.tables.append(deferred)
            definitions.finishers[name] = table.finish
    definitions.outliners.append(lambda n: builders[n].outline() if n in builders else None)
    for node in nodes:
        if node.resource == "function" and (function := function_of(node, relations)):
            definitions.functions.append(function)
            definitions.texts[node.location.file] = node.code or node.entry.raw_code
    for table in builders.values():
        table.name_inputs()
    definitions.gaps += cycle_gaps(relations)
    for node in nodes:
        definitions.gaps += (*fault_gaps(node, relations), *hook_gaps(node, relations))
