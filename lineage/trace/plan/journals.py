"""Journals of rejects, whose rows may be older than anything that Bronze holds."""

from dataclasses import replace

from lineage.model import Project, Table
from lineage.model.loading import FileName, FileSource, RecordNumber
from lineage.model.quality import FILE, RECORD

_SOURCES: dict[str, FileSource] = {FILE: FileName(), RECORD: RecordNumber()}


def with_loaded_rejects(project: Project) -> Project:
    """Each such journal as a table that was loaded, just before the table that reads it back."""
    tables: dict[str, Table] = {}
    for table in project.tables.values():
        if table.routing and (name := table.lasting_journal):
            journal = project.tables[name]
            columns = (
                replace(one, source=_SOURCES.get(one.name), derivations=())
                for one in journal.columns
            )
            tables[name] = replace(journal, columns=tuple(columns), query=None, row_rules=())
        tables.setdefault(table.name, table)
    return replace(project, tables=tables)


def is_history(table: Table, project: Project) -> bool:
    return bool(table.journal_of and project.tables[table.journal_of].scorecard)
