"""A line of a raw file, forward to the rows that it is behind."""

from collections.abc import Iterable
from os import PathLike
from pathlib import PurePath

from lineage.compiler.dependencies import inputs
from lineage.db import DEFAULT_DB, open_database
from lineage.model import Location, Project, did_you_mean, fault
from lineage.runtime.bookkeeping.accounts import dropped_by_checks
from lineage.runtime.bookkeeping.freshness import require_built
from lineage.runtime.bookkeeping.ledger import Ledger
from lineage.runtime.byte_order import as_filled
from lineage.runtime.external_tables import described
from lineage.tracer.doubts import EDITED, unseen_ahead
from lineage.tracer.forward import Follower
from lineage.tracer.operators.from_table import is_history, plan_tables, with_loaded_rejects
from lineage.tracer.results import Journey
from lineage.tracer.workspace import Workspace


def follow_record(
    project: Project, file: str, line: int, db: str | PathLike[str] = DEFAULT_DB
) -> Journey:
    """What the record on this line of a loaded file reached, and where it stopped.

    `file` is FILE, the end of it, or a path that ends in it. Only reads the database. Raises
    LineageError.
    """
    with open_database(db) as engine:
        project = described(engine, project)
        states = require_built(engine, project)
        ledger = Ledger(engine)
        loads = ledger.files
        file = _loaded_name(file, {name for files in loads.values() for name in files})
        starts = [name for name in project.tables if file in loads.get(name, ())]
        affected = _downstream(project, starts)
        project = with_loaded_rejects(as_filled(project, ledger))
        edits = [f"{name} {EDITED}" for name in states.edited(affected)]
        dropped = dropped_by_checks(ledger, file)
        follower = Follower(Workspace(engine, project), project, Location(file, line), dropped)
        for name, definition in plan_tables(project, affected).items():
            if name in affected:
                follower.follow(definition, starts)
        if not (follower.reached or follower.stopped):
            raise fault(
                "no record starts on this line",
                follower.line,
                "name the first line of a record: a header or a line without values is none",
            )
    gaps = (*unseen_ahead(project, affected), *edits)
    doubts = (*dict.fromkeys(follower.doubts), *gaps)
    reached, stopped = tuple(follower.reached.values()), tuple(follower.stopped)
    return Journey(file, line, reached, stopped, doubts, gaps)


def _loaded_name(given: str, loaded: set[str]) -> str:
    path = f"/{PurePath(given).as_posix()}"
    within = [name for name in loaded if path.endswith(f"/{name}")]
    found = [max(within, key=len)] if within else sorted(n for n in loaded if n.endswith(path))
    if len(found) > 1:
        raise fault(
            f'several loaded files are called "{given}"', fix=f"name one of {', '.join(found)}"
        )
    if not found:
        fix = did_you_mean(given, loaded, "name it by its path under the data folder")
        raise fault(f'no file "{given}" was loaded', fix=fix)
    return found[0]


def _downstream(project: Project, starts: Iterable[str]) -> set[str]:
    found = set(starts)
    for name, table in project.tables.items():
        if not found.isdisjoint(inputs(table, project)) and not is_history(table, project):
            found.add(name)
    return found
