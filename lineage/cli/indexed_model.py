"""A model's graph from the stored index if it is current, and else from reading it."""

import os
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

from lineage.cli.options import brief_report, count_errors, read_model, require_model
from lineage.graph import stored_index
from lineage.graph.stored_index import Index, digest, entry_of
from lineage.graph.table_facts import FactGraph
from lineage.readers import Found, find_model
from lineage.readers.settings import Settings
from lineage.readers.watched_paths import Sight, are_unchanged, noting


def indexed_graph(settings: Settings) -> tuple[FactGraph, Index]:
    """The index has what there is to report. Raises LineageError."""
    require_model(settings := settings.for_showing())
    # The files are found anew each time, and a read takes these very texts.
    found = find_model(settings)
    if settings.databases:
        return _read(settings, found)
    given = (getattr(settings, field.name) for field in fields(settings))
    key = digest((Path.cwd(), os.environ.get("DBT_TARGET_PATH"), *given))
    path, files = stored_index.index_path(key), found.files
    places = [(file.name, file.inner_name, file.path and file.path.resolve()) for file in files]
    layout = digest((key, places, sorted(found.passed_over.items()), found.unreadable))
    texts = digest(file.text for file in files)
    index = stored_index.load(path)
    if index and (index.layout != layout or not are_unchanged(index.sights)):
        index = None
    if index and index.texts == texts:
        return index.graph(), index
    from lineage.cli.partial_read import updated

    with noting(sights := set[Sight]()):
        index = index and updated(index, settings, found)
        graph, index = (index.graph(), index) if index else _read(settings, found)
    if stored_index.can_store(path) and are_unchanged(sights):
        with suppress(Exception):  # nor may a fault in another table cost this answer
            entries = index.entries or {name: entry_of(t) for name, t in graph.facts.items()}
            kept = index._replace(layout=layout, texts=texts, sights=list(sights), entries=entries)
            stored_index.store(path, kept)
    return graph, index


def _read(settings: Settings, found: Found) -> tuple[FactGraph, Index]:
    from lineage.cli.partial_read import cut_of
    from lineage.graph import build_graph
    from lineage.graph.gather_facts import gather_facts

    project = read_model(settings, found)
    graph = gather_facts(whole := build_graph(project))
    report, errors = list(brief_report(project, settings)), count_errors(project.gaps)
    return graph, Index(graph.contents, report, errors, cut_of(found.files, project, whole))
