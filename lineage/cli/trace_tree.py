"""A trace, and a record's journey, as trees for the terminal."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby

from lineage.cli.output import styled
from lineage.model.diagnostics import counted
from lineage.tracer.results import Journey, Reached, Record, Step, Stopped, Trace, Values, ranges

_ROWS_SHOWN = 5
_RECORDS_SHOWN = 12
_RANGES_SHOWN = 12
_DEEPEST = 16
_VALUE_WIDTH = 80


def trace_lines(trace: Trace) -> Iterator[str]:
    value = styled(_value(trace.value, None), "green", bold=True)
    yield f"{styled(trace.cell, bold=True)} = {value}"
    yield styled(f"where {trace.where}", dim=True)
    yield ""
    steps = {step.table: step for step in trace.steps}
    records = {table: list(group) for table, group in groupby(trace.records, lambda r: r.table)}
    children = {step.table: step.inputs for step in trace.steps}
    roots = [step.table for step in trace.steps[:1]]
    yield from _tree(roots, children, lambda name: _step(steps[name], records.get(name)))
    if trace.beaten:
        yield ""
        yield styled("Beaten by these records, and not behind the value:", bold=True)
        yield from (f"  {line}" for line in _records(trace.beaten))
    files = len({record.file for record in trace.records})
    yield ""
    yield f"{counted(len(trace.records), 'record')} in {counted(files, 'file')}."
    yield from _doubts(trace, "some of these records may not be behind the value")


def journey_lines(journey: Journey) -> Iterator[str]:
    yield styled(f"{journey.file}:{journey.record}", bold=True)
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


def _step(step: Step, records: Sequence[Record] | None) -> Iterator[str]:
    size = counted(step.rows, "record" if records else "row")
    yield f"{styled(step.table, 'cyan', bold=True)}  {styled(size, dim=True)}"
    for formula in step.columns:
        for expression in formula.expressions:
            if expression != formula.column:
                yield f"{styled(formula.column, bold=True)} = {styled(expression, 'yellow')}"
    yield from _records(records) if records else _rows(step.sample, step.rows)


def _rows(sample: Sequence[Values], size: int) -> Iterator[str]:
    yield from map(_values, sample[:_ROWS_SHOWN])
    if size > _ROWS_SHOWN:
        yield styled(f"and {size - _ROWS_SHOWN:,} more", dim=True)


def _records(records: Sequence[Record]) -> Iterator[str]:
    if len(records) <= _RECORDS_SHOWN:
        yield from map(_record, records)
        return
    for file, group in groupby(records, lambda record: record.file):
        lines = [record.record for record in group]
        spans = ranges(lines)
        rest = f", … {spans[-1]}" if len(spans) > _RANGES_SHOWN else ""
        listed = styled(f"{file}:{', '.join(spans[:_RANGES_SHOWN])}{rest}", "magenta")
        yield f"{listed}  {styled(counted(len(lines), 'record'), dim=True)}"
    supplied = [record for record in records if record.supplied]
    yield from map(_record, supplied[:_ROWS_SHOWN])
    if len(supplied) > _ROWS_SHOWN:
        yield styled(f"and {len(supplied) - _ROWS_SHOWN:,} more supplied the value", dim=True)


def _record(record: Record) -> str:
    parts = [styled(f"{record.file}:{record.record}", "magenta"), _values(record.values)]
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
    for heading, reasons in (
        (f"This is a superset: {meaning}, because", doubts),
        ("This is not exact, and may be incomplete, because of these gaps:", result.gaps),
    ):
        if reasons:
            yield styled(heading, "yellow", bold=True)
            yield from (styled(f"  {reason}", "yellow") for reason in reasons)


def _values(values: Values) -> str:
    return "  ".join(
        styled(f"{name}=", dim=True) + styled(_value(value, _VALUE_WIDTH))
        for name, value in values.items()
    )


def _value(value: str | None, width: int | None) -> str:
    if value is None:
        return "NULL"
    shown = value if width is None or len(value) <= width else value[:width] + "…"
    return f"'{shown}'" if value in ("", "NULL") or value != value.strip() else shown
