"""A trace, and a record's journey, as trees for the terminal."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby

from lineage.cli.output import styled
from lineage.model.diagnostics import counted, first_names
from lineage.tracer.results import (
    Change,
    Journey,
    Listing,
    Paging,
    Part,
    Reached,
    Record,
    Step,
    Stopped,
    Trace,
    Values,
    ranges,
)

_ROWS_SHOWN = 5
_RECORDS_SHOWN = 12
_SUPPLIERS_SHOWN = 3
"""For each table, when there are many."""
_RANGES_SHOWN = 12
_WORKED_SHOWN = 30
_LINE_WIDTH = 1000
_DEEPEST = 16
_VALUE_WIDTH = 80
_BEHIND = (Part.SUPPLIED, Part.DISAGREEING, Part.BEHIND)

PAGING = Paging(size=_RECORDS_SHOWN, whole=20_000, is_story=False)
"""A tree is drawn from a trace that was made with this."""


def trace_lines(trace: Trace) -> Iterator[str]:
    value = styled(_value(trace.value, None), "green", bold=True)
    yield f"{styled(trace.cell, bold=True)} = {value}"
    yield styled(f"where {trace.where}", dim=True)
    yield from _suppliers(trace)
    yield from _changes("Set by", [one for one in trace.changes if one.is_cell])
    yield from _changes("Set on the way", [one for one in trace.changes if not one.is_cell])
    yield from _worked(trace)
    files = {record.file for record in trace.records}
    files.update(file[0] for one in trace.lists if one.part in _BEHIND for file in one.files)
    tables = {record.table for record in trace.records}
    places = counted(len(tables), "table") if None in files else counted(len(files), "file")
    yield from _heading(f"Behind it: {counted(trace.count(*_BEHIND), 'record')} in {places}")
    steps = {step.table: step for step in trace.steps}
    children = {step.table: step.inputs for step in trace.steps}
    roots = [step.table for step in trace.steps[:1]]
    yield from _tree(roots, children, lambda name: _step(steps[name], trace))
    if beaten := trace.count(Part.BEATEN):
        yield from _heading(f"Beaten, and not behind it: {counted(beaten, 'record')}")
        lists = [one for one in trace.lists if one.part is Part.BEATEN]
        yield from (f"  {line}" for line in _records(trace.beaten, lists, beaten <= _RECORDS_SHOWN))
    yield from _doubts(trace, "some of these records may not be behind the value")


def _suppliers(trace: Trace) -> Iterator[str]:
    found = trace.count(Part.SUPPLIED)
    yield ""
    if found:
        yield styled(f"Supplied by {counted(found, 'record')}", bold=True)
    elif not trace.unmarked:
        yield styled(
            "No record's value flows into it: it counts or ranks rows, or is a constant or NULL."
        )
    for one in (one for one in trace.lists if one.part is Part.SUPPLIED):
        shown = one.records[: found if found <= _RECORDS_SHOWN else _SUPPLIERS_SHOWN]
        yield from (line for record in shown for line in _supplier(record))
        if rest := one.total - len(shown):
            order = f", with no larger {one.largest}" if one.largest else ""
            yield styled(f"  and {rest:,} more in {one.table}{order}", dim=True)
            places = {record.place for record in shown}
            own = [r for r in trace.suppliers if r.table == one.table and r.place not in places]
            yield from (
                f"    {line}" for line in _records(own, [], is_short=False) if not one.files
            )
    yield from (styled(f"  {note}", "yellow") for note in trace.file_notes)
    heading = "Unmarked records may have supplied it. We cannot tell which, because"
    yield from _warning(heading, trace.unmarked)


def _supplier(record: Record) -> Iterator[str]:
    supplying = {name: record.values.get(name) for name in record.supplying}
    yield f"  {styled(record.place, 'green', bold=True)}  {_values(supplying)}"
    others = {name: value for name, value in record.values.items() if name not in supplying}
    if (raw := record.raw) and raw.text is not None:
        yield f"    {styled(_cut(raw.text, _LINE_WIDTH), dim=True)}"
    elif fields := (raw and raw.fields) or others:
        yield f"    {_values(fields)}"


def _changes(heading: str, changes: Sequence[Change]) -> Iterator[str]:
    """Of many, the cell's own are all shown."""
    shown = changes if all(one.is_cell for one in changes) else changes[:_WORKED_SHOWN]
    if changes:
        yield from _heading(heading)
    for (verb, place), group in groupby(shown, lambda one: (one.verb, one.place)):
        yield f"  {styled(verb, bold=True)} at {styled(place, 'magenta')}"
        for one in group:
            name = ".".join(filter(None, (one.table, one.column)))
            row = "" if one.is_cell else f"{styled(name, 'cyan')}  {_values(one.key)}:  "
            before, after = (_value(text, _VALUE_WIDTH) for text in (one.before, one.after))
            what = {"delete": "deleted", "insert": after}.get(one.effect, f"{before} → {after}")
            what = what if one.is_known else "a value that cannot be computed again"
            yield f"    {row}{styled(what, 'green')}" + styled(
                "  overwritten" * one.overwrites, dim=True
            )
            if one.more:
                yield styled(f"    and {counted(one.more, 'more row')}", dim=True)
    if rest := changes[len(shown) :]:
        yield styled(f"  and {len(rest):,} more, which --format json has", dim=True)


def _worked(trace: Trace) -> Iterator[str]:
    if trace.worked:
        yield from _heading("Worked out")
    for table, group in groupby(trace.worked[:_WORKED_SHOWN], lambda worked: worked.table):
        yield f"  {styled(table, 'cyan', bold=True)}"
        for worked in group:
            name = f"{styled(worked.column, bold=True)}: " if worked.column else "  from "
            value = styled(_value(worked.value, _VALUE_WIDTH), "green")
            yield f"    {name}{styled(_cut(worked.text, _LINE_WIDTH), 'yellow')} → {value}"
            if worked.more:
                yield styled(f"      and {worked.more:,} more with other values", dim=True)
    if rest := trace.worked[_WORKED_SHOWN:]:
        yield styled(f"  and {len(rest):,} more, which --format html has", dim=True)


def journey_lines(journey: Journey) -> Iterator[str]:
    yield styled(journey.place, bold=True)
    yield ""
    lines: dict[str, list[str]] = {}
    children: dict[str, list[str]] = {}
    entries: list[Stopped | Reached] = [*journey.stopped, *journey.reached]
    for at, entry in enumerate(entries):
        name = entry.table if isinstance(entry, Reached) else f"{entry.table}\0{at}"
        lines[name] = list(_reached(entry) if isinstance(entry, Reached) else _stopped(entry))
        for parent in entry.inputs or ("",):
            children.setdefault(parent, []).append(name)
    yield from _tree(children.get("", []), children, lines.__getitem__)
    yield from _changes("Changed later", journey.changes)
    yield from _doubts(journey, "the record may be behind fewer rows than these")


def _tree(
    roots: Sequence[str],
    children: Mapping[str, Sequence[str]],
    describe: Callable[[str], Sequence[str] | Iterator[str]],
) -> Iterator[str]:
    """A node that is reached twice is described once. Its name is a table's, up to any NUL."""
    seen: set[str] = set()
    stack = [(name, "", "") for name in reversed(roots)]
    while stack:
        name, joint, margin = stack.pop()
        if name in seen:
            table = name.partition("\0")[0]
            yield styled(joint, dim=True) + styled(f"{table} (shown above)", dim=True)
            continue
        seen.add(name)
        below = children.get(name, ())
        head, *body = describe(name)
        yield styled(joint, dim=True) + head
        yield from (styled(margin + ("│ " if below else "  "), dim=True) + line for line in body)
        margin = margin[-3 * _DEEPEST :]
        for at, child in reversed(list(enumerate(below, 1))):
            joint, stem = ("└─ ", "   ") if at == len(below) else ("├─ ", "│  ")
            stack.append((child, margin + joint, margin + stem))


def _step(step: Step, trace: Trace) -> Iterator[str]:
    """In a long trace, rows and records are only counted."""
    records = [record for record in trace.records if record.table == step.table]
    size = counted(step.rows, "record" if records else "row")
    supplied = trace.count(Part.SUPPLIED, table=step.table)
    is_short = trace.count(*_BEHIND) <= _RECORDS_SHOWN
    size += f", of which {supplied:,} supplied the value" if supplied and not is_short else ""
    yield f"{styled(step.table, 'cyan', bold=True)}  {styled(size, dim=True)}"
    if records:
        lists = [one for one in trace.lists if one.table == step.table and one.part in _BEHIND]
        yield from _records(records, lists, is_short)
    elif is_short:
        yield from _rows(step.sample, step.rows)


def _rows(sample: Sequence[Values], size: int) -> Iterator[str]:
    yield from map(_values, sample[:_ROWS_SHOWN])
    if size > _ROWS_SHOWN:
        yield styled(f"and {size - _ROWS_SHOWN:,} more", dim=True)


def _records(records: Sequence[Record], lists: Sequence[Listing], is_short: bool) -> Iterator[str]:
    """Of a table that was not read whole, only the first and last line in each file are known."""
    if is_short:
        yield from map(_record, records)
        return
    paged = {one.table for one in lists if one.files}
    groups = groupby((r for r in records if r.table not in paged), lambda record: record.file)
    whole = [(file, [r.record for r in group if r.record]) for file, group in groups if file]
    files = [(file, len(lines), first_names(ranges(lines), _RANGES_SHOWN)) for file, lines in whole]
    for file, own in groupby(sorted(f for one in lists for f in one.files), lambda f: f[0]):
        _, sizes, firsts, lasts = zip(*own, strict=True)
        first, last, size = min(firsts), max(lasts), sum(sizes)
        files.append((file, size, f"{first}{'-' if last - first + 1 == size else ', …, '}{last}"))
    for file, size, lines_text in files[:_RECORDS_SHOWN]:
        listed = styled(f"{file}:{lines_text}", "magenta")
        yield f"{listed}  {styled(counted(size, 'record'), dim=True)}"
    if rest := files[_RECORDS_SHOWN:]:
        more = counted(sum(size for _, size, _ in rest), "record")
        yield styled(f"and {more} in {counted(len(rest), 'more file')}", dim=True)


def _record(record: Record) -> str:
    parts = [styled(record.place, "magenta"), _values(record.values)]
    mark = styled("◀ supplied the value", "green", bold=True) if record.supplied else ""
    return "  ".join(filter(None, (*parts, mark)))


def _reached(entry: Reached) -> Iterator[str]:
    size = counted(entry.rows, "row")
    only = f", only {', '.join(entry.columns)}" if entry.columns else ""
    yield f"{styled(entry.table, 'cyan', bold=True)}  {styled(size + only, dim=True)}"
    yield from _rows(entry.sample, entry.rows)


def _stopped(entry: Stopped) -> Iterator[str]:
    reason = styled(f"stopped: {entry.reason}", "red", bold=True)
    yield f"{styled(entry.table, bold=True)}  {reason}"
    if entry.detail:
        yield styled(entry.detail)
    if entry.kept:
        yield f"kept instead: {_values(entry.kept)}"


def _doubts(result: Trace | Journey, meaning: str) -> Iterator[str]:
    doubts = [doubt for doubt in result.doubts if doubt not in result.gaps]
    yield from _warning(f"This is a superset: {meaning}, because", doubts)
    heading = "This is not exact, and may be incomplete, because of these gaps:"
    yield from _warning(heading, result.gaps)


def _heading(text: str) -> tuple[str, str]:
    return "", styled(text, bold=True)


def _warning(heading: str, reasons: Sequence[str]) -> Iterator[str]:
    if reasons:
        yield styled(heading, "yellow", bold=True)
        yield from (styled(f"  {reason}", "yellow") for reason in reasons)


def _values(values: Values) -> str:
    return "  ".join(
        styled(f"{name}=", dim=True) + styled(_value(value, _VALUE_WIDTH))
        for name, value in values.items()
    )


def _cut(text: str, width: int) -> str:
    rest = len(text) - width
    return f"{text[:width]}… and {rest:,} more characters" if rest > _VALUE_WIDTH // 2 else text


def _value(value: str | None, width: int | None) -> str:
    if value is None:
        return "NULL"
    shown = _cut(value, width) if width else value
    return f"'{shown}'" if value in ("", "NULL") or value != value.strip() else shown
