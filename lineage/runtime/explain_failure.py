"""Saying in which part of the model an engine's error arose."""

from collections.abc import Iterator
from contextlib import contextmanager

from lineage.compiler.incoming_rows import stored_kind
from lineage.db import EngineError
from lineage.model import Project, Table, TableKind, fault
from lineage.transpile import Support


@contextmanager
def blaming(table: Table, project: Project) -> Iterator[None]:
    try:
        yield
    except EngineError as error:
        views = [f"{view.name} ({view.location})" for view in _views_read(table, project)]
        through = f", and those of the views that it reads: {', '.join(views)}" if views else ""
        raise fault(
            f"cannot {'load' if table.loading else 'build'} {table.name}: {error.message}",
            table.location,
            error.fix or f"check its definition against the data{through}",
        ) from None


@contextmanager
def blaming_support(support: Support, project: Project) -> Iterator[None]:
    try:
        yield
    except EngineError as error:
        own = (f for f in project.functions if f.name.rpartition(".")[2] == support.name)
        place = next((function.location for function in own), None)
        fix = "install it on the server" if support.kind == "extension" else "check its definition"
        message = f"cannot create the {support.kind} {support.name}: {error.message}"
        raise fault(message, place, error.fix or fix) from None


def _views_read(table: Table, project: Project) -> list[Table]:
    """A view is computed when it is read, so its errors surface in its reader."""
    views = [table]
    for reader in views:
        read = (project.tables[name] for name in reader.inputs)
        views += [t for t in read if stored_kind(t) == TableKind.VIEW and t not in views]
    return views[1:]
