"""Tags, which go wherever their column flows or steers, and the rules of what may reach a layer."""

from collections.abc import Container, Iterable, Iterator

from lineage.graph.change_impact import idle_edges
from lineage.graph.column_graph import Edge, Graph, Node, Tag, build_graph, edges_out_of
from lineage.graph.infer_layers import stated_layer
from lineage.graph.shown_sql import is_plain_copy
from lineage.graph_search import reachable
from lineage.model import Diagnostic, Gap, Layer, Location, Project, Table, did_you_mean
from lineage.model.project import name_parts
from lineage.model.versions import Effect


def flowing_tags(graph: Graph, gated: str = "") -> dict[Node, list[Tag]]:
    """The tags of each column, and of each table whose rows a tagged column decides.

    A DISTINCT or UNION that can merge no rows decides nothing, so its row edges pass no tag.
    A selection tag stays on its table, unless it is the `gated` one.
    """
    if whole := graph.project.whole:  # tags also arrive from outside a selection
        everywhere = flowing_tags(build_graph(whole), gated)
        return {node: tags for node, tags in everywhere.items() if node in graph}
    found: dict[Node, list[Tag]] = {}
    for table in graph.project.tables.values():
        rows = Node(table.name, None)
        if own := [Tag(tag, rows, True) for tag in table.tags if _stays(tag, table, gated)]:
            found[rows] = own
    origins = list(_origins(graph, gated))
    idle = idle_edges(graph) if origins else set()

    def fed(node: Node) -> Iterator[Node]:
        return (edge.target for edge in edges_out_of(graph, node) if edge.kind.flows)

    for origin, names, starts in origins:
        flowing = reachable(starts, fed)
        for node in reachable(starts, lambda node: _steered(graph, node, idle)):
            found.setdefault(node, []).extend(Tag(name, origin, node in flowing) for name in names)
    return found


def tags_through_gaps(graph: Graph, starts: Iterable[Node]) -> dict[Node, Gap]:
    """Where a tag on these nodes could also get to, each with a gap on the way.

    A table that only gaps name has one node, its rows.
    """
    project, idle = graph.project, idle_edges(graph) if graph.project.gaps else set()
    found: dict[Node, Gap | None] = dict.fromkeys(starts)
    queue, passed = list(found), set[int]()
    for node in queue if project.gaps else ():
        is_known = node.table in project.tables
        steps = [(n, found[node]) for n in (_steered(graph, node, idle) if is_known else ())]
        for gap in project.gaps_reading(node.table):
            if id(gap) not in passed:
                passed.add(id(gap))
                steps += ((target, gap) for target in _decided_by(gap, project))
        for target, through in steps:
            if target not in found:
                found[target] = through
                queue.append(target)
    return {node: gap for node, gap in found.items() if gap}


def _decided_by(gap: Gap, project: Project) -> Iterator[Node]:
    for name in gap.writes:
        columns = project.tables[name].by_name if name in project.tables else ()
        yield from (Node(name, column) for column in (None, *columns) if gap.decides(name, column))


def _steered(graph: Graph, node: Node, idle: Container[Edge]) -> Iterator[Node]:
    yield from (edge.target for edge in edges_out_of(graph, node) if edge not in idle)
    if node.column is None:
        # Whether a subquery of this table finds a row reveals what chose the table's rows.
        for name in graph.project.tables[node.table].by_name:
            for edge in edges_out_of(graph, Node(node.table, name)):
                reader = edge.target.table
                if reader != node.table and node.table not in graph.row_sources[reader]:
                    yield edge.target


def _origins(graph: Graph, gated: str) -> Iterator[tuple[Node, tuple[str, ...], list[Node]]]:
    for table in graph.project.tables.values():
        if tags := tuple(tag for tag in table.tags if not _stays(tag, table, gated)):
            everything = [Node(table.name, name) for name in (None, *table.by_name)]
            yield Node(table.name, None), tags, everything
        for column in table.columns:
            if column.tags:
                yield Node(table.name, column.name), column.tags, [Node(table.name, column.name)]


def _stays(tag: str, table: Table, gated: str) -> bool:
    return tag in table.selection_tags and tag.casefold() != gated.casefold()


_MAY_READ = {
    Layer.BRONZE: (Layer.BRONZE,),
    Layer.SILVER: (Layer.BRONZE, Layer.SILVER),
    Layer.GOLD: (Layer.SILVER,),
}
_RULES = {
    Layer.BRONZE: "Bronze is loaded and never changed",
    Layer.SILVER: "Silver is built from Bronze or Silver",
    Layer.GOLD: "Gold is built from Silver only",
}


def tag_in_layer(
    graph: Graph, name: str, layer: Layer, only: Container[str] | None = None
) -> Iterator[Diagnostic]:
    """An error for each column of the layer that has the tag, and each table whose rows do."""
    tags = flowing_tags(graph, gated=name)
    known = {tag.name.casefold() for found in tags.values() for tag in found}
    if name.casefold() not in known:
        fix = did_you_mean(name, sorted(known), f'tag a column "{name}"')
        yield Diagnostic(f'nothing in the model has the tag "{name}"', fix=fix)
    tagged = []
    for node, found in tags.items():
        if matching := [tag for tag in found if tag.name.casefold() == name.casefold()]:
            tagged.append(node)
            if graph.layers[node.table] is layer and (only is None or node.table in only):
                yield _leak(graph, node, matching, layer)
    reached: dict[Gap, dict[str, None]] = {}
    for node, gap in tags_through_gaps(graph, tagged).items():
        if _layer_of(node.table, graph) is layer and (only is None or node.table in only):
            reached.setdefault(gap, {})[node.table] = None
    for gap, tables in reached.items():
        message = f'the tag "{name}" could reach {layer.title()}, in {", ".join(tables)}'
        yield Diagnostic(f"{message}, through a gap: {gap.reason}", gap.location, gap.fix)


def _layer_of(name: str, graph: Graph) -> Layer | None:
    """Of a table that only a gap names, its name is all that we know."""
    if name in graph.layers:
        return graph.layers[name]
    return stated_layer(Table(*name_parts(name), Location("")))


def _leak(graph: Graph, node: Node, tags: list[Tag], layer: Layer) -> Diagnostic:
    table = graph.project.tables[node.table]
    tag = max(tags, key=lambda tag: tag.flows)
    others = f" (and {len(tags) - 1} more)" if len(tags) > 1 else ""
    if node.column is None:
        place, how = table.location, f"decides the rows of {node}"
    else:
        place = table.by_name[node.column].location
        how = f"flows into {node}" if tag.flows else f"steers {node}"
    message = f'the tag "{tag.name}" reaches {layer.title()}: {tag.origin}{others} {how}'
    if tag.origin in (node, Node(node.table, None)):
        return Diagnostic(
            f'{node} is in {layer.title()} and has the tag "{tag.name}"',
            place,
            "move it to another layer",
        )
    path = f"{tag.origin} --downstream" if tag.origin.column else str(node)
    shown = f"; `lineage column {path}` shows the path" if tag.origin.column or node.column else ""
    return Diagnostic(message, place, f"do not use it on the way there{shown}")


def broken_layer_rules(graph: Graph) -> Iterator[Diagnostic]:
    """An error for each table that is not built as its declared or named layer demands."""
    for table in graph.own_tables:
        layer = stated_layer(table)
        is_bookkeeping = table.journal_of or table.history
        if layer and not is_bookkeeping and (offence := _offence(graph, table, layer)):
            yield Diagnostic(
                f"{table.name} is {layer.title()}, but {offence}",
                table.location,
                f"{_RULES[layer]}: change its sources or its layer",
            )
    for gap in graph.project.gaps:
        if offence := next(_possible_offences(graph, gap), None):
            yield Diagnostic(f"{offence}, through a gap: {gap.reason}", gap.location, gap.fix)


def _possible_offences(graph: Graph, gap: Gap) -> Iterator[str]:
    for name in gap.writes:
        table = graph.project.tables.get(name) or Table(*name_parts(name), gap.location)
        layer = stated_layer(table)
        for source in gap.reads if layer else ():
            of = _layer_of(source, graph) or Layer.BRONZE
            if layer is Layer.BRONZE:
                yield f"{name} is Bronze, but could be changed"
            elif layer and source != name and of not in _MAY_READ[layer]:
                yield f"{name} is {layer.title()}, but could read {source} ({of.title()})"


def _tables_named(graph: Graph, table: Table) -> Iterable[str]:
    """Its edges may lead past a table that it read, if a script changes that table later."""
    tables, versions = graph.project.tables, graph.project.versions.get(table.name, ())
    if not any(version.statement for version in versions):
        return graph.sources[table.name]
    rows = (
        v.rows
        for v in versions
        if v.rows and (v.rows.name == table.name or v.rows.name not in tables)
    )
    reads = (read for one in rows for read in one.all_reads)
    return {read.table: None for read in reads if read.table in tables and read.table != table.name}


def _offence(graph: Graph, table: Table, layer: Layer) -> str | None:
    sources = {name: graph.layers[name] for name in _tables_named(graph, table)}
    barred = [
        f"{name} ({of.title()})" for name, of in sources.items() if of not in _MAY_READ[layer]
    ]
    if barred:
        return f"reads {', '.join(barred)}"
    if layer is not Layer.BRONZE:
        return "is loaded from files" if table.loading else None
    own = (
        v
        for v in graph.project.versions.get(table.name, ())
        if v.rows and v.rows.name == table.name
    )
    if any(version.effect in (Effect.UPDATE, Effect.DELETE) for version in own):
        return "is changed by a script"
    outputs = (table.by_name[name] for name in table.outputs)
    changes = any(rule.reads for rule in table.row_rules) or not all(map(is_plain_copy, outputs))
    return "changes what it reads" if sources and changes else None
