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
from lineage.graph.stored_index import Cut, Index, Mark, Tie, digest, entry_of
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
_HARMLESS = re.compile(r"(?im)^(?:drop|grant|revoke)\s[\w .,]*(?=;)")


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
    blocks, frame = blocks_of(files)
    starts = [Location(block.file, block.line) for block in blocks]

    def block_at(at: Location) -> int:
        number = bisect(starts, at) - 1
        return number if number >= 0 and blocks[number].has(at) else -1

    by_word: dict[str, list[str]] = {}
    for name, table in tables.items():
        longest = max(_WORD.findall(table.relation.lower()), key=len, default="")
        by_word.setdefault(longest, []).append(name)

    def named_in(text: str) -> set[str]:
        words = by_word.keys() & _WORD.findall(text.lower())
        return {name for word in words for name in by_word[word]}

    places = {name: block_at(table.location) for name, table in tables.items()}
    counts = Counter(places.values())
    named = [named_in(block.text) for block in blocks]
    # An ALTER TABLE, a type or a function can carry one table's definition to any other.
    exposed = named_in(_HARMLESS.sub("", "\n".join(text for _, text in frame)))
    exposed.update(*(names for at, names in enumerate(named) if at not in counts))
    shared = {-1, *(at for at, count in counts.items() if count > 1)}
    whole = {*shared, *(block_at(one.location) for one in project.warnings if one.location)}
    catalog = Catalog(project.tables, project.functions) if project.functions else None
    ties = {}
    for name, table in tables.items():
        # LIKE and a row type name a table that is no input. A shared line may be of other text.
        at = places[name]
        near = (named[one] for one in (at, at - (at in shared)) if one >= 0)
        needs = sorted({*table.inputs, *graph.sources[name]}.union(*near))
        # An external table has the columns that its readers name.
        has_external = any(tables[one].kind is TableKind.EXTERNAL for one in needs)
        order = [name_of(node) for node, _ in find_uses(table, catalog).tables]
        rows = graph.row_sources[name]
        clues = [*dict.fromkeys(order)], sorted(graph.sources[name]), rows, layer_clues(table, rows)
        is_spare = not (at in whole or has_external or name in exposed)
        ties[name] = Tie(at, needs, is_spare, name in exposed, digest(clues))
    return Cut(digest(frame), _marks(blocks), ties)


def _marks(blocks: list[Block]) -> list[Mark]:
    return [Mark(block.key, digest([block.text]), block.line) for block in blocks]


class _Part(NamedTuple):
    project: Project
    graph: Graph
    cut: Cut
    """Of the whole model as it is now."""
    reached: Container[str]
    kept: Container[str]
    """The tables that the edit may change; and with them, all others that are no stubs."""


def _read_part(old: Cut | None, settings: Settings, found: Found) -> _Part | None:
    """The files may lack some of the cut's blocks, and have no further ones."""
    blocks, frame = blocks_of(found.files) if old else ([], [])
    if not old or old.frame != digest(frame):
        return None
    ties, marks = old.ties, _marks(blocks)
    digests = {mark.key: mark.digest for mark in marks}
    numbers = [at for at, mark in enumerate(old.blocks) if mark.key in digests]
    if [old.blocks[at].key for at in numbers] != [mark.key for mark in marks]:
        return None
    edited = {at for at, mark in enumerate(old.blocks) if mark.digest != digests.get(mark.key)}
    users: dict[str, list[str]] = {}
    for name, tie in ties.items():
        for needed in tie.needs:
            users.setdefault(needed, []).append(name)
    reached = reachable((n for n in ties if ties[n].block in edited), lambda n: users.get(n, ()))
    pinned = (name for name in ties if not ties[name].is_spare)
    kept = reachable((*reached, *pinned), lambda name: ties[name].needs)
    spare = {tie.block for name, tie in ties.items() if name not in kept}
    stubs = [block for at, block in zip(numbers, blocks, strict=True) if at in spare]
    is_most = 4 * sum(len(one.text) for one in stubs) < sum(len(one.text) for one in found.files)
    is_exposed = any(ties[name].is_exposed for name in reached)
    if is_most or is_exposed or edited - {tie.block for tie in ties.values()}:
        return None
    files = with_stubs(found.files, stubs)
    try:
        project = read_model(settings, found._replace(files=files))
    except LineageError:
        return None
    new = cut_of(files, project, graph := build_graph(project))
    places = {-1: -1} | {at: place for place, at in enumerate(numbers)}
    ties = {n: t._replace(block=places[t.block]) for n, t in ties.items() if t.block in places}
    if not new or new.ties.keys() != ties.keys():
        return None
    fresh = {name: tie for name, tie in new.ties.items() if name in kept}
    if any(needed not in kept for tie in fresh.values() for needed in tie.needs):  # a stub
        return None
    return _Part(project, graph, Cut(old.frame, marks, ties | fresh), reached, kept)


def read_beside(other: Project, its: Found, settings: Settings, found: Found) -> Project | None:
    """Another version of a model, which shares the tables that cannot differ."""
    with noting(sights := set[Sight]()):
        part = _read_part(cut_of(its.files, other, build_graph(other)), settings, found)
    if not part or any(size for _, size, _ in sights):  # an included file may differ
        return None
    tables, order = part.project.tables, {name: at for at, name in enumerate(other.tables)}
    if any(order[one] > order[name] for name in tables for one in tables[name].inputs):
        return None
    own = {name: part.project if name in part.kept else other for name in order if name in tables}
    versions = {name: one.versions[name] for name, one in own.items() if name in one.versions}
    return replace(
        part.project, tables={n: one.tables[n] for n, one in own.items()}, versions=versions
    )


def updated(index: Index, settings: Settings, found: Found) -> Index | None:
    if not (index.cut and (part := _read_part(index.cut, settings, found))):
        return None
    report = list(brief_report(part.project, settings))
    # With other ties, the order and the layers of all tables may differ.
    if part.cut.ties != index.cut.ties or _wording(report) != _wording(index.report):
        return None
    graph = gather_facts(part.graph)
    entries, listings = dict(index.entries), dict(index.contents.listings)
    order = {name: place for place, name in enumerate(listings)}
    for name, tie in part.cut.ties.items():
        entry = entries[name]
        if name not in part.kept:
            moved = part.cut.blocks[tie.block].line - index.cut.blocks[tie.block].line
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
