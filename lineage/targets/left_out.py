"""What a target leaves out of a model whose rows it can still build."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from lineage.compiler.incoming_rows import stored_kind
from lineage.model import Diagnostic, Diagnostics, Project, Table, TableKind
from lineage.model.table import Constraint
from lineage.sql.dialects import Traits, traits_of
from lineage.targets.escaping import UNSUPPORTED
from lineage.targets.tool_project import is_source

Omission = tuple[str, str, str]
"""What is left out, the reason, and what to do."""
Finder = Callable[[Table, Traits], Iterator[Omission]]


def left_out(project: Project, target: str, dialect: str) -> tuple[Diagnostic, ...]:
    diagnostics = Diagnostics()
    for table in project.tables.values():
        finders = _OF_SOURCES if is_source(table, project.tables) else _OF_MODELS
        for finder in finders.get(target, ()):
            for what, reason, fix in finder(table, traits_of(dialect)):
                message = f"{table.name}: the target {target} leaves out {what}, since {reason}"
                diagnostics.add(Diagnostic(message, table.location, fix, "warning", UNSUPPORTED))
    return diagnostics.settle(project.texts)


def _loading(table: Table, _: Traits) -> Iterator[Omission]:
    if table.loading:
        fix = f"load the table first, with `lineage run --table {table.name}`"
        yield "loading its files", "the tool reads only tables", fix


def _source_checks(table: Table, _: Traits) -> Iterator[Omission]:
    rules = (table.primary_key, table.foreign_keys, table.audits, table.constraints)
    if any((*rules, *(c.not_null for c in table.columns), *(i.unique for i in table.indexes))):
        fix = "check them in whatever loads the table, as `lineage run` does"
        yield (
            f"the checks of its keys and NULLs{_listed(table.constraints, ', and ')}",
            "only models are audited",
            fix,
        )


def _listed(constraints: Sequence[Constraint], before: str = "") -> str:
    return before + ", ".join(dict.fromkeys(map(str, constraints))) if constraints else ""


def _constraints(table: Table, traits: Traits) -> Iterator[Omission]:
    if table.constraints and not traits.checks:
        fix = "check them in whatever loads the table, as `lineage run` does"
        yield _listed(table.constraints), "the script adds no rows, and cannot declare them", fix


def _retention(table: Table, _: Traits) -> Iterator[Omission]:
    if rejects := table.ruleset and table.ruleset.rejects:
        what = f"the retention of {rejects.kept_for} for its rejects"
        fix = f"schedule a DELETE of the expired rows of {rejects.journal}"
        yield what, "only `lineage purge` applies it, to the database of a run", fix


def _replay(table: Table, _: Traits) -> Iterator[Omission]:
    if table.reject_journal:
        fix = "keep a reject's row in Bronze, where each build judges it again"
        yield "the replay of its rejects", "the table is built from Bronze alone", fix


def _materialization(table: Table, traits: Traits) -> Iterator[Omission]:
    kind = table.ruleset.materialization if table.ruleset else "full"
    if kind != "full":
        fix = "keep its rows in Bronze, or they leave this table too"
        yield f"its materialization {kind}", "each build starts again from Bronze", fix
    if traits.materialized_views and stored_kind(table) == TableKind.MATERIALIZED_VIEW:
        yield "its materialized view", "it is built as a table", "refresh it with a build"


def _indexes(table: Table, traits: Traits) -> Iterator[Omission]:
    """Those that a run would create on the same engine."""
    kept = [index for index in table.indexes if index.unique or traits.indexes]
    if kept and stored_kind(table) != TableKind.VIEW:
        listed = ", ".join(dict.fromkeys(f"({', '.join(index.columns)})" for index in kept))
        fix = "create those that your queries need after each build"
        yield f"its indexes on {listed}", "the tool creates the table from a query", fix


def _trigger(table: Table, traits: Traits) -> Iterator[Omission]:
    if traits.triggers and table.validation.action != "stop":
        what = "the trigger that checks the rows of other clients"
        yield what, "each build replaces the table", "let only the tool write to it"


def _column_labels(table: Table, _: Traits) -> Iterator[Omission]:
    if names := ", ".join(c.name for c in table.columns if c.tags or c.owner):
        what = f"the tags and owners of the columns {names}"
        yield what, "only a model can have them", "look them up in the dictionary"


def _descriptions(table: Table, traits: Traits) -> Iterator[Omission]:
    if not traits.comments and any((table.description, *(c.description for c in table.columns))):
        fix = "look them up in the dictionary"
        yield "its descriptions", "the script for this engine has no comments", fix


_OF_TOOLS = (_retention, _materialization, _indexes, _trigger)
_OF_MODELS: Mapping[str, tuple[Finder, ...]] = {
    "sql": (_retention, _descriptions),
    "dbt": (*_OF_TOOLS, _replay),
    "sqlmesh": (*_OF_TOOLS, _column_labels),
}
_OF_SOURCES: Mapping[str, tuple[Finder, ...]] = {
    "sql": (_constraints, _descriptions),
    "dbt": (_loading,),
    "sqlmesh": (_loading, _source_checks),
}
