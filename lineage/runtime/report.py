"""What a run tells its caller."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from lineage.model import Diagnostic, Location
from lineage.runtime.bookkeeping.accounts import Account, current_accounts
from lineage.runtime.bookkeeping.ledger import SCHEMA
from lineage.runtime.context import Context
from lineage.runtime.files import Discovery
from lineage.runtime.planning.plan import Plan


@dataclass(frozen=True, slots=True)
class Report:
    database: str
    """Its name, without a password."""
    accounts: Mapping[str, Account]
    """For all that each table now holds, in the order of building."""
    changed: Collection[str]
    """The tables whose rows this run changed."""
    loaded: Mapping[str, Sequence[str]]
    """For each loaded table, the files that this run added."""
    unclaimed: Sequence[str]
    """Files in the data folder that no table reads."""
    dropped: Sequence[str]
    """Tables that were made from the model's, and that it no longer defines."""
    left: Sequence[str]
    """Other tables of ours that the model does not define."""
    warnings: Sequence[Diagnostic]
    replaced: Mapping[str, str]
    """For a new file, the vanished one whose place it took."""
    moved: Mapping[str, str]
    """For a file that was loaded under another name, that name, which is still its FILE."""


def make_report(context: Context, plan: Plan, discovery: Discovery) -> Report:
    accounts, steps = current_accounts(context.ledger), plan.steps
    return Report(
        context.engine.label,
        {name: accounts[name] for name in steps},
        frozenset(context.changed),
        {name: [file.name for file in s.files] for name, s in steps.items() if s.table.loading},
        discovery.unclaimed,
        sorted(plan.abandoned),
        sorted(context.ledger.tables.keys() - context.project.tables.keys()),
        list(_ambiguous_name(context)),
        {new: gone for step in steps.values() for new, gone in step.heirs.items()},
        {f.moved_to: f.name for step in steps.values() for f in step.present if f.moved_to},
    )


def _ambiguous_name(context: Context) -> Iterator[Diagnostic]:
    schemas = {table.schema.lower() for table in context.project.tables.values() if table.schema}
    if (name := context.engine.own_name) in {*schemas, SCHEMA}:
        message = f'other DuckDB clients will confuse the schema "{name}" with this file\'s name'
        fix = "rename the file, or have them ATTACH it under another name"
        yield Diagnostic(message, Location(context.engine.label), fix, "warning")
