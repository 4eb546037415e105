"""What a plan is made of, and the plan as JSON, CSV and Markdown."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from lineage.graph.column_graph import Node
from lineage.graph.exports.csv import csv_text
from lineage.model import Gap, Location
from lineage.model.diagnostics import counted, first_names


class ChangeClass(StrEnum):
    """From the mildest to the most severe."""

    ADDITIVE = "additive"
    WIDENING = "widening"
    RENAME = "rename"
    RESTATING = "restating"
    BREAKING = "breaking"

    @property
    def severity(self) -> int:
        return list(ChangeClass).index(self)


@dataclass(frozen=True, slots=True)
class Change:
    change_class: ChangeClass
    subject: str
    """A kind and a name, as in `column:silver.meter.level`."""
    detail: str
    entity: str | None = None
    """The table or entity that it belongs to."""
    location: Location | None = None
    before: str = ""
    after: str = ""
    affects: tuple[str, ...] = ()
    """The changed columns and all that lie downstream, in the order of building."""
    gaps: tuple[Gap, ...] = ()
    """Those that read or write a table which it affects, so that `affects` is a guess there."""
    consumers: tuple[str, ...] = ()
    """The exposures, metrics and semantic models that it reaches, as in `exposure:sales`."""


@dataclass(frozen=True, slots=True)
class Finding:
    """A change as a comparison reports it, before its consequences are followed."""

    change: Change
    nodes: tuple[Node, ...] = ()
    """Where it takes effect."""
    in_old: bool = False
    """The nodes are gone, so only the old graph knows what read them."""
    backfill: tuple[str, ...] | None = ()
    """What must be rebuilt; None for every stored table that it affects."""
    replay: tuple[str, ...] = ()
    """What has rejected rows that may now pass."""
    consumer: str = ""
    """The `unique_id` of the node that changed, if it is no table."""


@dataclass(frozen=True, slots=True)
class Scope:
    entities: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Plan:
    changes: tuple[Change, ...]
    """The most severe first."""
    backfill_scope: Scope
    replay_scope: Scope
    downstream_impact: tuple[str, ...]
    """Every column that any change affects."""
    gaps: tuple[Gap, ...] = ()
    """The new side's, and the old side's errors."""
    modified: tuple[str, ...] = ()
    """The `unique_id` of each dbt node that is new or edited, even if that changes nothing."""
    not_compared: Mapping[str, str] = field(default_factory=dict)
    """Against a database: each subject that may differ unseen, with the reason."""

    @property
    def has_changes(self) -> bool:
        return bool(self.changes)

    @property
    def breaking(self) -> tuple[Change, ...]:
        return self.at_least(ChangeClass.BREAKING)

    def at_least(self, change_class: ChangeClass) -> tuple[Change, ...]:
        return tuple(c for c in self.changes if c.change_class.severity >= change_class.severity)


_COMMENT_LIMIT = 60_000
"""GitHub refuses a comment of more than 65,536 characters."""


def summary(plan: Plan) -> str:
    """As in `3 changes: 1 breaking, 2 additive.`"""
    gaps = f" {counted(len(plan.gaps), 'gap')}." if plan.gaps else ""
    gaps += f" {len(plan.not_compared):,} not compared." * bool(plan.not_compared)
    if not plan.changes:
        edits = f" No effect: {counted(len(plan.modified), 'edited dbt node')}."
        return f"No changes.{edits * bool(plan.modified)}{gaps}"
    counts = Counter(change.change_class for change in plan.changes)
    classes = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    return f"{counted(len(plan.changes), 'change')}: {classes}.{gaps}"


def not_compared_lines(plan: Plan, shown: Callable[[str], str] = str) -> Iterator[str]:
    """One for each of the first reasons."""
    subjects: dict[str, list[str]] = {}
    for subject, reason in plan.not_compared.items():
        subjects.setdefault(reason, []).append(shown(subject))
    for reason, names in list(subjects.items())[:20]:
        yield f"Not compared: {first_names(names, 5)}: {shown(reason)}"


def others_affected(change: Change) -> dict[str, list[str]]:
    """The affected columns by table, less those that are the change's own subject."""
    kind, _, name = change.subject.partition(":")
    tables: dict[str, list[str]] = {}
    for affected in change.affects:
        table, _, column = affected.rpartition(".")
        if name != affected and (kind, name) != ("table", table):
            tables.setdefault(table, []).append(column)
    return tables


def gap_places(change: Change) -> str:
    return first_names(list(dict.fromkeys(str(gap.location) for gap in change.gaps)), 5)


def as_json(plan: Plan) -> str:
    changes = [
        {
            "class": change.change_class.value,
            "subject": change.subject,
            "detail": change.detail,
            "entity": change.entity,
            "location": change.location and str(change.location),
            "before": change.before or None,
            "after": change.after or None,
            "affects": change.affects,
            "consumers": change.consumers,
            "gaps": [str(gap.location) for gap in change.gaps],
        }
        for change in plan.changes
    ]
    scopes = {"backfill": plan.backfill_scope.entities, "replay": plan.replay_scope.entities}
    gaps = [gap.document for gap in plan.gaps]
    document = {"changes": changes, **scopes, "gaps": gaps, "modified": plan.modified}
    if plan.not_compared:
        document["not_compared"] = [
            {"subject": s, "reason": r} for s, r in plan.not_compared.items()
        ]
    return json.dumps(document, indent=2) + "\n"


def as_csv(plan: Plan) -> str:
    """A row for each change and each column or consumer that it affects."""
    rows = (
        (change.change_class.value, change.subject, change.detail, affected)
        for change in plan.changes
        for affected in (*change.affects, *change.consumers) or ("",)
    )
    return csv_text(("class", "subject", "detail", "affects"), rows)


def as_markdown(plan: Plan) -> str:
    """Fits in one comment. Lists of columns give way first, and then the mildest changes."""
    head = f"## Lineage plan\n\n{summary(plan)}\n"
    for label, scope in (("Backfill", plan.backfill_scope), ("Replay", plan.replay_scope)):
        if scope.entities:
            head += f"\n**{label}:** {_shortened(', '.join(map(_code, scope.entities)))}\n"
    head += "".join(f"\n{_shortened(line, 1000)}\n" for line in not_compared_lines(plan, _code))
    brief = ["".join(_section(change, listed=False)) for change in plan.changes]
    room = _COMMENT_LIMIT - len(head) - sum(map(len, brief))
    text = head
    for number, change in enumerate(plan.changes):
        section = "".join(_section(change, listed=True))
        if len(section) - len(brief[number]) > room:
            section = brief[number]
        room -= len(section) - len(brief[number])
        if len(text) + len(section) > _COMMENT_LIMIT:
            rest = counted(len(plan.changes) - number, "more change")
            return f"{text}\nAnd {rest}, which `--format csv` lists.\n"
        text += section
    return text


def _section(change: Change, *, listed: bool) -> Iterator[str]:
    yield f"\n### {change.change_class.title()}: {_code(change.subject)}\n\n"
    yield _shortened(_escaped(change.detail[:1].upper() + change.detail[1:]))
    yield f" ({_code(str(change.location))})\n" if change.location else "\n"
    signed = (("-", change.before), ("+", change.after))
    if lines := "".join(f"{sign} {_shortened(_one_line(sql))}\n" for sign, sql in signed if sql):
        fence = "``" + _ticks(lines)
        yield f"\n{fence}diff\n{lines}{fence}\n"
    if change.consumers:
        yield f"\nReaches {_shortened(', '.join(map(_code, change.consumers)), 1000)}.\n"
    if change.gaps:
        yield f"\nTouches what is not followed, at {_code(gap_places(change))}.\n"
    if tables := others_affected(change):
        total = counted(sum(map(len, tables.values())), "column")
        affects = f"Affects {total} in {counted(len(tables), 'table')}"
        if listed:
            yield f"\n<details><summary>{affects}</summary>\n\n"
            for table, columns in tables.items():
                yield f"- {_code(table)}: {', '.join(map(_code, columns))}\n"
            yield "\n</details>\n"
        else:
            yield f"\n{affects}, which `--format csv` lists.\n"


def _one_line(text: str) -> str:
    return re.sub(r"[\r\n]+", " ", text)


def _shortened(text: str, most: int = 4000) -> str:
    return text if len(text) <= most else text[:most].rpartition(" ")[0] + " …"


def _ticks(text: str) -> str:
    """More backticks than any run of them in the text."""
    return "`" * (1 + max(map(len, re.findall("`+", text)), default=0))


def _code(text: str) -> str:
    ticks, space = _ticks(text), " " * ("`" in text)
    return f"{ticks}{space}{_one_line(text)}{space}{ticks}"


def _escaped(text: str) -> str:
    """A word with any markup in it is set as code, where GitHub makes no link or mention."""
    plain = re.compile(r"[^\W_]+[,;:]?")
    return " ".join(word if plain.fullmatch(word) else _code(word) for word in text.split())


FORMATS: dict[str, Callable[[Plan], str]] = {
    "json": as_json,
    "markdown": as_markdown,
    "csv": as_csv,
}
