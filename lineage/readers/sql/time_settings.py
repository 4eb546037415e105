"""SET timezone, datestyle and intervalstyle, which a run does not follow.

A run has one setting of each. A table that is made under another, and that may have to do with
dates or times, is a gap.
"""

from collections.abc import Iterable, Iterator, Mapping

from sqlglot import exp

from lineage.graph_search import reachable
from lineage.model import DataType, Gap, Table, TableKind
from lineage.readers.sql.cursor import Cursor
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import TimeSetting
from lineage.sql.names import call_name
from lineage.sql.types import from_sqlglot
from lineage.sql.types.builtin_functions import is_builtin
from lineage.sql.types.coercion import CATEGORIES

_OF_A_RUN = {
    "timezone": {"utc", "etc/utc", "gmt", "etc/gmt", "uct", "universal", "zulu", "0", "+00:00"},
    "datestyle": {"iso", "mdy", "us"},
    "intervalstyle": {"postgres"},
}
"""The words of a value that mean what a run has."""
_AS_THE_SESSION_BEGAN = {"default", "local"}
_TIMELESS = ("number", "string", "boolean", "json", "jsonb", "uuid", "bytea")


def read_setting(cursor: Cursor) -> TimeSetting | None:
    """What follows SET or RESET, if it names one of the three."""
    is_zone = cursor.take("TIME ZONE")
    written = [] if is_zone else cursor.until(("TO", "=")).tokens[-1:]
    name = "timezone" if is_zone else "".join(token.text for token in written)
    cursor.take("TO", "=")
    return _setting(name, " ".join(token.text for token in cursor.rest().tokens), cursor)


def _setting(name: str, value: str, statement: Cursor) -> TimeSetting | None:
    """Warehouses also write `@@time_zone` and `spark.sql.session.timeZone`."""
    name = name.lower().replace("_", "")
    if name not in _OF_A_RUN:
        return None
    words = set(value.lower().replace(",", " ").split()) - _AS_THE_SESSION_BEGAN
    if not words <= _OF_A_RUN[name]:
        return TimeSetting(name, " ".join(sorted(words)), statement.start)
    is_half = name == "datestyle" and len(words) == 1  # the format or the order stays as it was
    return None if is_half else TimeSetting(name, "", statement.start)


def change_setting(new: TimeSetting | None, script: Script, is_local: bool = False) -> None:
    """A LOCAL one may end before the file does, so it takes no earlier one back."""
    if new and not is_local:
        script.time_settings = tuple(s for s in script.time_settings if s.name != new.name)
    if new and new.value:
        script.time_settings += (new,)


def read_set_config(query: exp.Query, statement: Cursor, script: Script) -> None:
    """`SELECT set_config('timezone', ...)` is a SET."""
    for call in query.find_all(exp.Anonymous):
        if call_name(call) == "set_config" and len(call.expressions) == 3:
            name, value, is_local = call.expressions
            new = _setting(name.name, value.name if value.is_string else value.sql(), statement)
            change_setting(new, script, is_local != exp.false())


def setting_gaps(
    table: Table, settings: list[TimeSetting], tables: Mapping[str, Table]
) -> Iterator[Gap]:
    """For a linked table, given the settings under which its statements ran."""
    if settings and any(_may_use_time(one, tables) for one in _with_views(table, tables)):
        for one in dict.fromkeys(settings):
            yield Gap(
                one.location,
                f"this setting of {one.name} is not followed, and may change the dates and times "
                f"of {table.name}",
                "take it out, and name zones and formats in the queries, as AT TIME ZONE and "
                "to_date do",
                writes=(table.name,),
                checksum=one.value,
            )


def _with_views(table: Table, tables: Mapping[str, Table]) -> Iterable[Table]:
    """A view is computed under the settings of whoever reads it."""

    def views_read(reader: Table) -> Iterator[Table]:
        sources = (tables.get(read.table) for read in reader.all_reads)
        return (one for one in sources if one and one.kind is TableKind.VIEW)

    return reachable([table], views_read)


def _may_use_time(table: Table, tables: Mapping[str, Table]) -> bool:
    types = [column.type for column in table.columns]
    for read in (read for read in table.all_reads if read.column and read.table != table.name):
        source = tables.get(read.table)
        column = source.by_name.get(read.column or "") if source else None
        types.append(column.type if column else None)
    trees = [table.query, *(tree for c in table.columns for tree in (c.default, c.generated))]
    trees += (tree for constraint in table.constraints for tree in constraint.expressions)
    nodes = [node for tree in trees if tree for node in tree.walk()]
    types += (from_sqlglot(node.to) for node in nodes if isinstance(node, exp.Cast))
    return not all(map(_is_timeless, types)) or any(map(_may_give_time, nodes))


def _is_timeless(datatype: DataType | None) -> bool:
    while datatype and datatype.element:
        datatype = datatype.element
    return datatype is not None and CATEGORIES.get(datatype.name, datatype.name) in _TIMELESS


def _may_give_time(node: exp.Expr) -> bool:
    """Even from operands that are none."""
    if not isinstance(node, (exp.Func, exp.Interval)):
        return False
    name = call_name(node)
    is_unknown = name is not None and (name in ("now", "current_setting") or not is_builtin(name))
    return is_unknown or any(word in (name or node.key) for word in ("date", "time", "interval"))
