"""After an edit inside some tables: reading those, what is made from them, and what all these need.

Each other table is a stub. At any sign that the edit may reach further, the result is None, and
the whole model must be read. `lineage column` updates its index so, and `plan` reads its old side.
"""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Container
from dataclasses import replace
from typing import NamedTuple

from lineage.cli.options import brief_report, read_model
from lineage.graph import Graph, build_graph
from lineage.graph.gather_facts import gather_facts
from lineage.graph.infer_layers import layer_clues
from lineage.graph.stored_index import Cut, Index, Tie, digest, entry_of
from lineage.graph.table_facts import TableFacts
from lineage.graph_search import reachable
from lineage.model import LineageError, Location, Project, TableKind
from lineage.readers import Found
from lineage.readers.definitions import SourceFile
from lineage.readers.settings import Settings
from lineage.readers.table_blocks import Block, blocks_of, with_stubs
from lineage.readers.watched_paths import Sight, noting
from lineage.sql.dependencies import find_uses
from lineage.sql.names import name_of
from lineage.sql.resolve.relation import Catalog

_WORD = re.compile(r"\w+")


def cut_of(files: list[SourceFile], project: Project, graph: Graph) -> Cut | None:
    """None for a model in which a table may depend on more than the tables that it names."""
    tables = graph.project.tables
    if (
        any((project.gaps, project.steps, project.routines, project.entities, project.workflows))
        or any(table.dbt or table.is_step for table in project.tables.values())
        or project.texts.keys() - {file.name for file in files}  # included from elsewhere
        or any(len(writes) > 1 for writes in project.versions.values())
    ):
        return None
    blocks, frames = blocks_of(files)
    starts = [Location(block.file, block.line) for block in blocks]

    def block_at(at: Location) -> int:
        number = bisect(starts, at) - 1
        return number if number >= 0 and blocks[number].has(at) else -1

    by_word: dict[str, list[str]] = {}
    for name, table in tables.items():
        longest = max(_WORD.findall(table.relation.lower()), key=len, default="")
        by_word.setdefault(longest, []).append(name)
    texts: dict[int | str, str] = {name: " ".join(frame) for name, frame in frames.items()}
    texts |= enumerate(block.text for block in blocks)
    words = {key: by_word.keys() & _WORD.findall(text.lower()) for key, text in texts.items()}
    places = {name: block_at(table.location) for name, table in tables.items()}
    shared = {-1, *(number for number, count in Counter(places.values()).items() if count > 1)}
    whole = {*shared, *(block_at(one.location) for one in project.warnings if one.location)}
    catalog = Catalog(project.tables, project.functions) if project.functions else None
    ties = {}
    for name, table in tables.items():
        # LIKE and a row type name a table that is no input. A shared line may be of other text.
        at = places[name]
        near = (at, at - 1, table.location.file) if at in shared else (at,)
        named = (other for key in near for word in words.get(key, ()) for other in by_word[word])
        needs = sorted({*table.inputs, *graph.sources[name], *named})
        # An external table has the columns that its readers name.
        has_external = any(tables[one].kind is TableKind.EXTERNAL for one in needs)
        order = [name_of(node) for node, _ in find_uses(table, catalog).tables]
        rows = graph.row_sources[name]
        clues = [*dict.fromkeys(order)], sorted(graph.sources[name]), rows, layer_clues(table, rows)
        is_spare = not (at in whole or has_external)
        ties[name] = Tie(at, needs, is_spare, digest(clues))
    return Cut(digest(frames.values()), _marks(blocks), ties)


def _marks(blocks: list[Block]) -> list[tuple[str, int]]:
    return [(digest([block.text]), block.line) for block in blocks]


class _Part(NamedTuple):
    project: Project
    graph: Graph
    cut: Cut
    """Of the whole model as it is now."""
    reached: Container[str]
    kept: Container[str]
    """The tables that the edit may change; and with them, all others that are no stubs."""


def _read_part(old: Cut | None, settings: Settings, found: Found) -> _Part | None:
    blocks, frames = blocks_of(found.files) if old else ([], {})
    if not old or old.frame != digest(frames.values()):
        return None
    ties, marks = old.ties, _marks(blocks)
    edited = {n for n, mark in enumerate(marks) if mark[0] != old.blocks[n][0]}
    users: dict[str, list[str]] = {}
    for name, tie in ties.items():
        for needed in tie.needs:
            users.setdefault(needed, []).append(name)
    reached = reachable((n for n in ties if ties[n].block in edited), lambda n: users.get(n, ()))
    pinned = (name for name in ties if not ties[name].is_spare)
    kept = reachable((*reached, *pinned), lambda name: ties[name].needs)
    stubs = {tie.block for name, tie in ties.items() if name not in kept}
    is_most = 4 * sum(len(blocks[number].text) for number in stubs) < sum(
        len(file.text) for file in found.files
    )
    if is_most or edited - {tie.block for tie in ties.values()}:
        return None
    files = with_stubs(found.files, blocks, stubs)
    try:
        project = read_model(settings, found._replace(files=files))
    except LineageError:
        return None
    new = cut_of(files, project, graph := build_graph(project))
    if not new or new.ties.keys() != ties.keys() or any(new.ties[n] != ties[n] for n in kept):
        return None
    return _Part(project, graph, old._replace(blocks=marks), reached, kept)


def read_beside(other: Project, its: Found, settings: Settings, found: Found) -> Project | None:
    """Another version of a model, which shares the tables that cannot differ."""
    with noting(sights := set[Sight]()):
        part = _read_part(cut_of(its.files, other, build_graph(other)), settings, found)
    if not part or any(size for _, size, _ in sights):  # an included file may differ
        return None
    own = {name: part.project if name in part.kept else other for name in other.tables}
    versions = {name: one.versions[name] for name, one in own.items() if name in one.versions}
    return replace(
        part.project, tables={n: one.tables[n] for n, one in own.items()}, versions=versions
    )


def updated(index: Index, settings: Settings, found: Found) -> Index | None:
    if not (index.cut and (part := _read_part(index.cut, settings, found))):
        return None
    report = list(brief_report(part.project, settings))
    if _wording(report) != _wording(index.report):
        return None
    graph, entries, listings = (
        gather_facts(part.graph),
        dict(index.entries),
        dict(index.contents.listings),
    )
    order = {name: place for place, name in enumerate(listings)}
    for name, tie in part.cut.ties.items():
        entry = entries[name]
        if name not in part.kept:
            moved = part.cut.blocks[tie.block][1] - index.cut.blocks[tie.block][1]
            entries[name] = entry._replace(moved=entry.moved + moved)
            continue
        entries[name] = entry_of(_with_tags_in(order, graph.facts[name]))
        listings[name] = graph.contents.listings[name]._replace(layer=listings[name].layer)
        if name not in part.reached and not _is_same(entry.facts(), entries[name].facts()):
            return None
    contents = index.contents._replace(listings=listings)
    return index._replace(contents=contents, report=report, cut=part.cut, entries=entries)


def _wording(report: list[tuple[str, str]]) -> list[str]:
    """Without the numbers of lines."""
    return [re.sub(r":\d+|(?m:^) +\d*", "", text) for text, _ in report]


def _with_tags_in(order: dict[str, int], table: TableFacts) -> TableFacts:
    """Tags are listed in the order of the tables, which stubs change."""
    for tags in (table.tags, *(column.tags for column in table.columns)):
        tags.sort(key=lambda tag: order[tag.origin.table])
    return table


def _is_same(old: TableFacts, new: TableFacts) -> bool:
    """But for their places, since lines above may have been added."""
    was, now = ([one._replace(location=old.location) for one in t.columns] for t in (old, new))
    return was == now and replace(new, location=old.location, columns=old.columns) == old
