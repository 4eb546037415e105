"""Noticing a file that holds the records of another in a new order."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import combinations

from lineage.compiler.statements import Statements
from lineage.model.loading import Doubt
from lineage.runtime.context import Context
from lineage.runtime.files import DataFile
from lineage.runtime.files.binding import record_columns
from lineage.runtime.files.reading import unordered_digest
from lineage.runtime.filling.delivery import copy_fault


def refuse_sorted_copies(
    context: Context, sql: Statements, new: Collection[DataFile], present: Sequence[DataFile]
) -> None:
    """Files are read again only if they gave as many rows, and the same ones."""
    loaded, names = context.ledger.files[sql.table.name], record_columns(sql.table)
    files = {file.name: file for file in present if file.name in loaded}
    counts = Counter(loaded[name].kept for name in files)
    doubted = {loaded[file.name].kept for file in new if Doubt.REPEATS not in file.accepted}
    listed = [n for n in files if (kept := loaded[n].kept) in doubted and kept > 1 < counts[kept]]
    if not (listed and names):
        return
    origin = sql.names_sql([sql.incoming.origin[0] or ""])
    totals: dict[str, object] = dict(
        context.engine.rows(
            f"SELECT {origin}, SUM({context.engine.hash_sql(sql.names_sql(names))}) "
            f"FROM {sql.name} WHERE {origin} IN ({', '.join(map(sql.literal, listed))}) GROUP BY 1"
        )
    )
    alike: dict[object, list[DataFile]] = {}
    for name in sorted(listed, key=lambda name: files[name] in new):
        alike.setdefault(totals.get(name), []).append(files[name])
    for group in (group for group in alike.values() if group[1:] and group[-1] in new):
        digests = {file: unordered_digest(file, sql.table) for file in group}
        for first, file in combinations(group, 2):
            if file in new and digests[first] == digests[file]:
                raise copy_fault(file, first.name, sql.table)
