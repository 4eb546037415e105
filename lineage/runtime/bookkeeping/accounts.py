"""Where each table's incoming rows went. An account holds counts and file names, never a value."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from os import PathLike
from typing import NamedTuple

from lineage.db import Engine, EngineError, open_database
from lineage.model import Project, TableKind, fault
from lineage.model.quality import DUPLICATE, FOREIGN_KEY, PRIMARY_KEY
from lineage.process_settings import our_settings
from lineage.readers.database import locate, with_external_columns
from lineage.runtime.bookkeeping.format_1 import wrote
from lineage.runtime.bookkeeping.freshness import StoredDefinitions, require_built
from lineage.runtime.bookkeeping.ledger import AccountEntry, Ledger, RunEntry
from lineage.sql.trees import table_node

NULL_GROUP_KEY = "NULL GROUP KEY"
ENCODING, NULL_TEXT = "encoding", "null text"
QUARANTINED, DEDUPLICATED, PURGED = "quarantined", "deduplicated", "purged"
_JUDGED = (PRIMARY_KEY, FOREIGN_KEY, DUPLICATE, PURGED)
"""A row that is dropped for any other reason never met a check or a rule."""


@dataclass(frozen=True, slots=True)
class Account:
    rows_in: int = 0
    """For a table that groups, the rows before grouping."""
    kept: int = 0
    journaled: Mapping[str, int] = field(default_factory=dict)
    """By reason."""
    dropped: Mapping[str, int] = field(default_factory=dict)
    """By reason, such as a key check's under IGNORE, NULL GROUP KEY, EMPTY ROW or purged."""
    files: Mapping[str, int] = field(default_factory=dict)
    """The rows that each loaded file brought."""
    flagged: int = 0
    """Of those that are kept."""
    fired: Mapping[str, int] = field(default_factory=dict)
    """By rule, the kept and the rejected rows that fired it."""
    purged: Mapping[str, int] = field(default_factory=dict)
    """By rule, how many of those are rejects that were purged."""
    encodings: Mapping[str, str] = field(default_factory=dict)
    """For each loaded file that was not in UTF-8, the encoding in which it was read."""
    nulls: Mapping[str, int] = field(default_factory=dict)
    """By column, the values such as `NA` that were loaded as NULL."""

    @property
    def evaluated(self) -> int:
        """The rows that met the rules or the key checks. If the table groups, these are groups."""
        dropped = (count for reason, count in self.dropped.items() if reason in _JUDGED)
        return self.kept + sum(self.journaled.values()) + sum(dropped)

    @property
    def left_out(self) -> Counter[str]:
        """By reason, the rows that were journaled or dropped."""
        return Counter(self.journaled) + Counter(self.dropped)


@dataclass(frozen=True, slots=True)
class PastRun:
    number: int
    started_at: datetime
    """In UTC."""
    accounts: Mapping[str, Account]
    """Of the files that it loaded and the tables that it built."""


class DatabaseCounts(NamedTuple):
    accounts: Mapping[str, Account]
    """Of the model's tables that the database holds."""
    history: list[PastRun]
    """Every run that changed the database, oldest first."""
    older: frozenset[str]
    """The tables that the model has changed since they were built, or that read such a table."""


@our_settings()
def read_counts(
    db: str | PathLike[str], project: Project, allow_older: bool = False
) -> DatabaseCounts:
    """Raises LineageError, also for a database of another model unless `allow_older`."""
    shown, project = project.tables.keys() - project.outside, project.whole or project
    with open_database(db) as engine:
        ledger = Ledger(engine)
        ours = set() if project.databases else ledger.tables.keys() & project.tables.keys()
        theirs = _counted(engine, project, sorted(shown - ours))
        if theirs and not ours:
            return DatabaseCounts(theirs, [], frozenset())
        if not ledger.exists:
            fix = "build them, as with `lineage run`, or give --db the database that has them"
            raise fault(f"{engine.label} has none of the model's tables", fix=fix)
        project = with_external_columns(engine, as_last_run(project, ledger))
        built = [name for name in project.tables if name in ledger.tables and name in shown]
        if not allow_older:
            require_built(engine, project, built or None)
        accounts, history = current_accounts(ledger), _history(ledger)
    older, definitions = set[str](), StoredDefinitions(project, ledger)
    for name, table in project.tables.items() if allow_older else ():
        is_own = table.kind is not TableKind.EXTERNAL and name not in project.script_steps
        if older.intersection(table.inputs) or (is_own and not definitions.is_unchanged(table)):
            older.add(name)
    accounts = theirs | {name: accounts[name] for name in built}
    return DatabaseCounts(accounts, history, frozenset(older & {*built}))


def as_last_run(project: Project, ledger: Ledger) -> Project:
    """Release 0.1.0 made no steps of scripts, and kept their temporary tables."""
    is_released = any(map(wrote, ledger.tables.values()))
    return (replace(project, lowering=None) if is_released else project).as_run


def _counted(engine: Engine, project: Project, names: list[str]) -> dict[str, Account]:
    """Of tables that no run filled, only the size is known, where the role may read them."""
    accounts = {}
    for name, relation in locate(engine, project, names).items():
        if relation.place and not project.tables[name].ruleset:
            with suppress(EngineError):
                size = engine.count(table_node(*relation.place).sql(engine.dialect))
                accounts[name] = Account(size, size)
    return accounts


def latest_run(db: str) -> tuple[int, datetime] | None:
    """Its number and its start. Raises LineageError."""
    with open_database(db) as engine:
        runs = Ledger(engine).read(RunEntry)
    return (runs[-1].run, runs[-1].started_at) if runs else None


def _history(ledger: Ledger) -> list[PastRun]:
    by_run: dict[int, list[AccountEntry]] = {}
    for entry in ledger.read(AccountEntry):
        by_run.setdefault(entry.run, []).append(entry)
    return [
        PastRun(past.run, past.started_at, _by_table(by_run.get(past.run, ())))
        for past in ledger.read(RunEntry)
    ]


def current_accounts(ledger: Ledger) -> dict[str, Account]:
    """For what each table holds now, which several runs may have loaded."""
    found = _by_table(current_entries(ledger))
    return {
        name: found.get(name) or Account(entry.row_count, entry.row_count)
        for name, entry in ledger.tables.items()
    }


def dropped_by_checks(ledger: Ledger, file: str) -> dict[str, Mapping[str, int]]:
    """For each table that loaded a file, how many of its rows IGNORE dropped, by reason."""
    own = (e for e in current_entries(ledger) if e.file == file and e.reason in _JUDGED)
    return {name: account.dropped for name, account in _by_table(own).items()}


def current_entries(ledger: Ledger) -> Iterator[AccountEntry]:
    for entry in ledger.read(AccountEntry):
        name = entry.table_name
        last = ledger.files.get(name, {}).get(entry.file) if entry.file else ledger.tables.get(name)
        if last and last.run == entry.run:
            yield entry


def _by_table(entries: Iterable[AccountEntry]) -> dict[str, Account]:
    grouped: dict[str, list[AccountEntry]] = {}
    for entry in entries:
        grouped.setdefault(entry.table_name, []).append(entry)
    return {name: _account(own) for name, own in grouped.items()}


def _account(entries: list[AccountEntry]) -> Account:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for entry in entries:
        totals[entry.outcome][entry.reason] += entry.row_count
    return Account(
        totals["in"].total(),
        totals["kept"].total(),
        dict(+totals["journaled"]),
        dict(+totals["dropped"]),
        {e.file: e.row_count for e in entries if e.file and e.outcome == "in"},
        totals["flagged"].total(),
        dict(totals["fired"]),
        dict(totals[PURGED]),
        {e.file: e.reason for e in entries if e.outcome == ENCODING},
        dict(totals[NULL_TEXT]),
    )
