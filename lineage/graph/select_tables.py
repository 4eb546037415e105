"""dbt's selectors, for every reader, and the part of a project that they choose."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from lineage.graph.column_graph import Graph, Node, build_graph
from lineage.graph.coverage import descriptions
from lineage.graph.tags import flowing_tags
from lineage.model import Column, Diagnostic, Project, Table, TableKind, did_you_mean, fault
from lineage.model.diagnostics import first_names

_TERM = re.compile(
    r"(?P<all>@)?(?P<up>\d*\+)?(?:(?P<method>[\w.]+):)?(?P<value>.*?)(?P<down>\+\d*)?"
)
_CONSUMERS = ("exposure", "metric", "semantic_model", "saved_query")
_METHODS = (
    *"fqn tag path file source package resource_type layer group access".split(),
    *_CONSUMERS,
)

_Links = Mapping[str, Collection[str]]


def selected(graph: Graph, selectors: Sequence[str]) -> set[str]:
    """The names of tables and the ids of consumers. Raises LineageError."""
    parents, children = links(graph)
    words = {name: _words_of_table(table, graph) for name, table in graph.project.tables.items()}
    for key, one in graph.project.consumers.items():
        package, kind = key.split(".")[1], one.kind.replace(" ", "_")
        words[key] = _words_of_file(one.location.file) | {
            kind: [one.name, f"{package}.{one.name}"],
            "fqn": [one.name],
            "tag": [*one.tags],
            "package": [package],
            "resource_type": [kind],
        }

    def chosen(term: str) -> set[str]:
        parts = _TERM.fullmatch(term)
        if not parts or not parts["value"] or (parts["all"] and parts["down"]):
            raise fault(
                f'"{term}" is no selector', fix="write orders, +orders, 2+orders+1 or @orders"
            )
        found = _matching(parts["method"], parts["value"], words)
        if parts["all"]:
            return within(within(found, children), parents)
        hops = ((parts["up"], parents), (parts["down"], children))
        return found.union(*(within(found, to, int(n.strip("+") or -1)) for n, to in hops if n))

    found: set[str] = set()
    for group in " ".join(selectors).split():
        found |= set.intersection(*map(chosen, group.split(",")))
    if not found:
        fix = "a comma keeps what both sides match, and a space what either does"
        raise fault(f'"{" ".join(selectors)}" selects nothing', fix=fix)
    return found


def links(graph: Graph) -> tuple[_Links, _Links]:
    """The parents and the children of each table and consumer. A gap links the tables it names."""
    project = graph.project
    parents = {name: set(sources) for name, sources in graph.sources.items()}
    for gap in (gap for gap in project.gaps if not (gap.reads_any or gap.writes_any)):
        for name in parents.keys() & gap.writes:
            parents[name].update(gap.reads)
    for key, one in project.consumers.items():
        parents[key] = {*one.uses, *(read.table for read in one.reads)}
    children: dict[str, set[str]] = {name: set() for name in parents}
    for name, own in parents.items():
        own -= {other for other in own if other == name or other not in parents}
        for parent in own:
            children[parent].add(name)
    return parents, children


def within(starts: set[str], to: _Links, hops: int = -1) -> set[str]:
    """The starts, and all within so many hops; by default, any number."""
    found, last = set(starts), starts
    while last and hops:
        last, hops = {other for name in last for other in to[name]} - found, hops - 1
        found |= last
    return found


_Words = dict[str, list[str]]
"""For each method, the values that select a node."""


def _words_of_file(*paths: str) -> _Words:
    files = [PurePosixPath(path) for path in paths if path]
    return {
        "path": [str(part) for file in files for part in (file, *file.parents)],
        "file": [files[0].name, files[0].stem] if files else [],
    }


def _words_of_table(table: Table, graph: Graph) -> _Words:
    words = {"tag": [*table.tags], "layer": [graph.layers[table.name].value]}
    parts = table.name.replace('"', "").split(".")
    words["relation"] = _runs(parts, range(len(parts)))
    if not (node := table.dbt):
        file = PurePosixPath(table.location.file)
        tails = ("/".join(file.parts[at:]) for at in range(len(file.parts)))
        is_source = not graph.sources[table.name]
        words["tag"] += (tag for column in table.columns for tag in column.tags)
        return (
            words
            | _words_of_file(*tails)
            | {
                "fqn": words["relation"],
                "source": words["relation"] * is_source,
                "package": [one.name for one in graph.project.domains if table.name in one.tables],
                "resource_type": ["source" if is_source else "model"],
            }
        )
    words["relation"] += node.names
    if node.resource_type == "source":
        ids = (name.split(".")[1:] for name in node.names if name.startswith("source."))
        words["source"] = [w for one in ids for w in _runs(one, (0, 1)) if w != node.package]
        words["source"] += node.name.split(".")[:1]
    else:
        name, _, version = node.name.partition(".")
        fqn = [part for segment in node.fqn for part in segment.split(".")]
        words["fqn"] = [
            name,
            node.name,
            *[f"{name}_{version}"] * bool(version),
            *_runs(fqn, (0, 1)),
        ]
    own = {"package": [node.package], "resource_type": [node.resource_type]}
    words |= _words_of_config("config", node.config)
    words |= {name: words.get(f"config.{name}", []) for name in ("group", "access")}
    return words | own | _words_of_file(node.path, node.patch_path)


def _words_of_config(method: str, value: object) -> _Words:
    """
    >>> _words_of_config("config", {"meta": {"pii": True}, "unique_key": ["a", "b"]})
    {'config.meta.pii': ['True'], 'config.unique_key': ['a', 'b']}
    """
    if not isinstance(value, Mapping):
        return {method: list(map(str, value if isinstance(value, list) else [value]))}
    parts = (_words_of_config(f"{method}.{key}", one) for key, one in value.items())
    return {name: words for part in parts for name, words in part.items()}


def _runs(parts: list[str], starts: Iterable[int]) -> list[str]:
    """
    >>> _runs(["shop", "marts", "orders"], (0, 1))
    ['shop', 'shop.marts', 'shop.marts.orders', 'marts', 'marts.orders']
    """
    return [".".join(parts[at : end + 1]) for at in starts for end in range(at, len(parts))]


def _matching(method: str | None, value: str, words: Mapping[str, _Words]) -> set[str]:
    if method and method not in _METHODS and not method.startswith("config."):
        fix = did_you_mean(method, _METHODS, f"use one of {', '.join(_METHODS)}, config.NAME")
        raise fault(f'"{method}:" is not a way to select here', fix=fix)
    is_file = value.lower().endswith((".sql", ".py", ".csv", ".yaml", ".yml"))
    by = method or ("path" if re.search(r"[/\\]", value) else "file" if is_file else "fqn")
    pattern = str(PurePosixPath(value.replace("\\", "/"))) if by == "path" else value

    def is_match(word: str, pattern: str) -> bool:
        is_as_deep = by != "path" or "**" in pattern or word.count("/") == pattern.count("/")
        return is_as_deep and fnmatchcase(word, pattern.replace("**/", "*"))

    # What dbt would choose comes first; then any letter case, and a dbt model's table.
    ways = [by, *["relation"] * (by == "fqn")]
    for way, has_case in ((by, True), *((way, False) for way in ways)):
        fold = str.strip if has_case else str.lower
        if found := {
            name
            for name, own in words.items()
            if any(is_match(fold(word), fold(pattern)) for word in own.get(way, ()))
        }:
            return found
    known = (word for own in words.values() for way in ways for word in own.get(way, ()))
    fix = did_you_mean(value, known, "`lineage graph` lists every table")
    raise fault(f'nothing matches the selector "{f"{method}:" * bool(method)}{value}"', fix=fix)


def narrowed(project: Project, selectors: Sequence[str]) -> Project:
    """The selected tables, with those that they name as stubs. Raises LineageError."""
    if not selectors:
        return project
    graph = build_graph(project)
    whole, names = graph.project, selected(graph, selectors)
    tables = {name: table for name, table in whole.tables.items() if name in names}
    consumers = {key: one for key, one in whole.consumers.items() if key in names}
    reads = [read for table in tables.values() for read in table.all_reads]
    reads += (read for one in consumers.values() for read in one.reads)
    named = {Node(read.table, read.column) for read in reads}
    named |= {t.origin for n, tags in flowing_tags(graph).items() if n.table in names for t in tags}
    for table in tables.values():
        journals = (table.journal_of, table.validation.journal, table.lasting_journal)
        named |= {Node(n, None) for n in (*graph.sources[table.name], *journals) if n}
        named |= {Node(key.table, c) for key in table.foreign_keys for c in (None, *key.referenced)}
    outside = ({node.table for node in named} & whole.tables.keys()) - names
    described, children = descriptions(graph), links(graph)[1]

    def kept(table: Table) -> Table:
        name, layer = table.name, graph.layers[table.name]
        if name in names:
            others = sorted(set(children[name]) - names)
            fact = ("Read outside the selection by", first_names(others, 3))
            inputs = tuple(other for other in table.inputs if other in names or other in outside)
            return replace(
                table, layer=layer, inputs=inputs, facts=table.facts + (fact,) * bool(others)
            )
        columns = tuple(
            Column(c.name, c.location, c.type, text.text if text else "", field_of=c.field_of)
            for c in table.columns
            for text in [described.get(Node(name, c.name))]
            if Node(name, c.name) in named or c.fields
        )
        made = f", and made from {first_names(graph.sources[name], 3)}" * bool(graph.sources[name])
        about = f"Outside the selection{made}.\n\n{table.description}".strip()
        place = (table.schema, table.relation, table.location, TableKind.EXTERNAL, columns)
        return Table(*place, layer=layer, description=about, database=table.database, dbt=table.dbt)

    return replace(
        with_faults_of(whole, names),
        tables={n: kept(table) for n, table in whole.tables.items() if n in names or n in outside},
        whole=project,
        outside=frozenset(outside),
        consumers={k: replace(c, uses=_among(c.uses, names)) for k, c in consumers.items()},
        domains=tuple(
            replace(one, tables=own) for one in whole.domains if (own := _among(one.tables, names))
        ),
        entities={n: one for n, one in whole.entities.items() if one.table in names},
        reconciliations={n: one for n, one in whole.reconciliations.items() if one.table in names},
        marts=(marts := {n: one for n, one in whole.marts.items() if one.table in names}),
        metrics=whole.metrics if marts else {},
        routines={n: one for n, one in whole.routines.items() if _among(one.writes, names)},
        workflows={
            n: replace(
                one, steps=tuple(replace(s, tables=_among(s.tables, names)) for s in one.steps)
            )
            for n, one in whole.workflows.items()
        },
    )


def own_part(graph: Graph, names: Collection[str]) -> Graph:
    """The whole graph, in which only these count as the model's own tables."""
    gaps = (g for g in graph.project.gaps if _among(g.tables, names))
    own_gaps = tuple(replace(gap, writes=_among(gap.writes, names)) for gap in gaps)
    part = replace(graph, project=replace(graph.project, gaps=own_gaps))
    vars(part)["own_tables"] = [table for table in graph.own_tables if table.name in names]
    return part


def with_faults_of(project: Project, names: Collection[str]) -> Project:
    """With only the gaps and the messages that could be about these tables."""
    starts: dict[str, list[tuple[int, str]]] = {}
    for name, table in project.tables.items():
        if table.kind is not TableKind.EXTERNAL:
            starts.setdefault(table.location.file, []).append((table.location.line, name))
    gaps = tuple(gap for gap in project.gaps if not gap.writes or _among(gap.writes, names))
    of_gaps = {(gap.location, gap.diagnostic.message): False for gap in project.gaps}
    of_gaps |= {(gap.location, gap.diagnostic.message): True for gap in gaps}

    def is_kept(one: Diagnostic) -> bool:
        if not (at := one.location):
            return True
        before = [start for start in starts.get(at.file, ()) if start[0] <= (at.line or start[0])]
        return of_gaps.get((at, one.message), not before or max(before)[1] in names)

    warnings, errors = (tuple(filter(is_kept, said)) for said in (project.warnings, project.errors))
    return replace(project, gaps=gaps, warnings=warnings, errors=errors)


def _among(names: Iterable[str], kept: Collection[str]) -> tuple[str, ...]:
    return tuple(name for name in names if name in kept)
