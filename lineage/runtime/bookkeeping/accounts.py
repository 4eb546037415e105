"""Where each table's incoming rows went. An account holds counts and file names, never a value."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from os import PathLike

from lineage.db import open_database
from lineage.model import Project
from lineage.model.quality import DUPLICATE, FOREIGN_KEY, PRIMARY_KEY
from lineage.process_settings import our_settings
from lineage.readers.database import with_external_columns
from lineage.runtime.bookkeeping.freshness import require_built
from lineage.runtime.bookkeeping.ledger import AccountEntry, Ledger, RunEntry

NULL_GROUP_KEY = "NULL GROUP KEY"
ENCODING = "encoding"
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

    @property
    def evaluated(self) -> int:
        """The incoming rows that met the rules or the key checks."""
        return self.rows_in - sum(n for reason, n in self.dropped.items() if reason not in _JUDGED)

    @property
    def rejected_shares(self) -> dict[str, float]:
        """For each reason, the part of the incoming rows that was journaled or dropped."""
        rejected = Counter(self.journaled) + Counter(self.dropped)
        return {reason: count / self.rows_in for reason, count in rejected.items()}


@dataclass(frozen=True, slots=True)
class PastRun:
    number: int
    started_at: datetime
    """In UTC."""
    accounts: Mapping[str, Account]
    """Of the files that it loaded and the tables that it built."""


@our_settings()
def read_accounts(db: str | PathLike[str], project: Project) -> dict[str, Account]:
    """The account of each of the model's tables that the database holds. Raises LineageError."""
    with open_database(db) as engine:
        shown = project.tables.keys() - project.outside
        project, ledger = with_external_columns(engine, project.whole or project), Ledger(engine)
        built = [name for name in project.tables if name in ledger.tables and name in shown]
        require_built(engine, project, built or None)
        accounts = current_accounts(ledger)
    return {name: accounts[name] for name in built}


def read_history(db: str | PathLike[str]) -> list[PastRun]:
    """Every run that changed the database, oldest first. Raises LineageError."""
    with open_database(db) as engine:
        ledger = Ledger(engine)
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
    )
