"""Numbering the deliveries of a table, for files that do not say which one they are.

A file keeps its number and its time for good, so a reload orders the rows as before. New content
under its name is a new revision, whose lines have new row ids.
"""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from lineage.model import Table
from lineage.model.loading import Stamp
from lineage.runtime.bookkeeping.ledger import SCHEMA
from lineage.runtime.engines import Engine
from lineage.runtime.files import Delivered

SUPPLIED_ROW_ID = "[0-9]{8}-[0-9]{4}-[0-9]{12}"
"""The load, the revision and the line. Padded, so that they sort as numbers."""

LOADS = f"{SCHEMA}.loads"
_TICK = timedelta(microseconds=1)


def deliveries(engine: Engine, table: Table, digests: Mapping[str, str]) -> dict[str, Delivered]:
    """For each file, given the hash of its content. Nothing, if no column needs it."""
    if not any(isinstance(column.source, Stamp) for column in table.columns):
        return {}
    engine.execute(
        f"CREATE TABLE IF NOT EXISTS {LOADS} (table_name TEXT, file TEXT, content_hash TEXT, "
        "load BIGINT, revision BIGINT, loaded_at TIMESTAMP)"
    )
    listing = f"SELECT file, content_hash, load, revision, loaded_at FROM {LOADS}"
    loads: dict[str, tuple[int, datetime]] = {}
    revisions: dict[str, dict[str, int]] = {}
    for file, digest, load, revision, at in engine.rows(
        f"{listing} WHERE table_name = $1", [table.name]
    ):
        loads[file] = load, at
        revisions.setdefault(file, {})[digest] = revision
    now = datetime.now(UTC).replace(tzinfo=None)
    latest = max((at for _, at in loads.values()), default=datetime.min)
    found = {}
    for file, digest in digests.items():
        if file not in loads:
            latest = max(now, latest + _TICK)
            loads[file] = len(loads) + 1, latest
        (load, at), known = loads[file], revisions.setdefault(file, {})
        if digest not in known:
            known[digest] = len(known) + 1
            entry = [table.name, file, digest, load, known[digest], at]
            engine.execute(f"INSERT INTO {LOADS} VALUES ($1, $2, $3, $4, $5, $6)", entry)
        found[file] = Delivered(f"{load:08}", at.isoformat(" "), f"{load:08}-{known[digest]:04}-")
    return found
