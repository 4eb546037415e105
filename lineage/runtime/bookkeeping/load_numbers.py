"""Numbering the deliveries of a table, for files that do not say which one they are.

A file keeps its number and its time for good, so a reload orders the rows as before. New content
under its name is a new revision, whose lines have new row ids.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta

from lineage.model import Table
from lineage.model.loading import Stamp
from lineage.runtime.bookkeeping.ledger import Ledger, LoadEntry, utc_now
from lineage.runtime.files import Delivered

SUPPLIED_ROW_ID = "[0-9]{8}-[0-9]{4}-[0-9]{12}"
"""The load, the revision and the line. Padded, so that they sort as numbers."""


_TICK = timedelta(microseconds=1)


def deliveries(
    ledger: Ledger, table: Table, digests: Mapping[str, str], heirs: Mapping[str, str] | None = None
) -> dict[str, Delivered]:
    """For each file, given the hash of its content. Nothing, if no column needs it.

    `heirs` names, for a new file, the one in whose place it comes as a new revision.
    """
    if not any(isinstance(column.source, Stamp) for column in table.columns):
        return {}
    loads: dict[str, tuple[int, datetime]] = {}
    revisions: dict[int, dict[tuple[str, str], int]] = {}
    for entry in (entry for entry in ledger.read(LoadEntry) if entry.table_name == table.name):
        loads[entry.file] = entry.load, entry.loaded_at
        revisions.setdefault(entry.load, {})[entry.file, entry.content_hash] = entry.revision
    loads = {heir: loads[old] for heir, old in (heirs or {}).items() if old in loads} | loads
    now = utc_now()
    latest = max((at for _, at in loads.values()), default=datetime.min)
    found, new = {}, []
    for file, digest in digests.items():
        if file not in loads:
            latest = max(now, latest + _TICK)
            loads[file] = len(revisions) + 1, latest
        load, at = loads[file]
        known = revisions.setdefault(load, {})
        if (file, digest) not in known:
            known[file, digest] = len(known) + 1
            new.append(LoadEntry(table.name, file, digest, load, len(known), at))
        row = f"{load:08}-{known[file, digest]:04}-"
        found[file] = Delivered(f"{load:08}", at.isoformat(" "), row)
    ledger.add(new)
    return found
