"""Which tables a run attends to, and which of an earlier model's it clears away."""

import json
from collections.abc import Collection

from lineage.compiler.dependencies import functions_called, inputs, is_defined_as, upstream
from lineage.model import Project, TableKind
from lineage.runtime.bookkeeping.ledger import Ledger


def selected_tables(project: Project, ledger: Ledger, asked: Collection[str]) -> set[str]:
    """The tables asked for, all that they need, and what is already built from any of those.

    So no table is left behind the ones that it reads.
    """
    if not asked:
        return set(project.tables)
    from lineage.graph.lookup import find_table

    selected = upstream((find_table(project, name).name for name in asked), project)
    needs = {name: set(inputs(table, project)) for name, table in project.tables.items()}
    calls = {name: set(functions_called(table, project)) for name, table in project.tables.items()}
    built = project.tables.keys() & ledger.tables.keys()
    outdated = {
        name
        for name, table in project.tables.items()
        if name not in built or not is_defined_as(ledger.tables[name].definition, table, project)
    }
    while True:
        ours = {name for name in selected if project.tables[name].kind != TableKind.EXTERNAL}
        functions = set().union(*(calls[name] for name in selected))
        more = {name for name in built if needs[name] & ours}
        more |= {name for name in built & outdated if calls[name] & functions}
        more |= {other for name in selected for other in needs[name] & outdated}
        more |= {project.tables[name].validation.journal or name for name in selected}
        more |= {project.tables[name].lasting_journal or name for name in selected}
        more |= {project.tables[name].journal_of or name for name in selected}
        if more <= selected:
            return selected
        selected |= more


def abandoned_tables(project: Project, ledger: Ledger, selected: Collection[str]) -> set[str]:
    """Tables that the model no longer defines, and that were made from tables that it does.

    They would go stale. Any other table stays: it holds loaded rows, or is another model's.
    """
    stale = {name for name in selected if project.tables[name].kind != TableKind.EXTERNAL}
    candidates = {
        name: set(json.loads(entry.inputs))
        for name, entry in ledger.tables.items()
        if name not in project.tables and (not entry.is_loaded or name not in ledger.files)
    }
    abandoned: set[str] = set()
    while more := {name for name in candidates.keys() - abandoned if candidates[name] & stale}:
        abandoned |= more
        stale |= more
    return abandoned
