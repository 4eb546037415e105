"""`lineage run`: from raw files to Gold."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from lineage.cli import output
from lineage.cli.options import data_option, db_option, load, settings_options
from lineage.cli.output import print_columns
from lineage.cli.progress import watching
from lineage.db import needs_pandas
from lineage.model.diagnostics import counted, first_names
from lineage.model.loading import DELIVERY, Doubt
from lineage.readers.settings import Settings

if TYPE_CHECKING:
    from lineage.runtime.run import Report


@click.command("run")
@settings_options()
@data_option
@db_option
@click.option(
    "--table",
    "tables",
    metavar="TABLE",
    multiple=True,
    help="Only this table, what it needs, and what is already built from them. May be repeated.",
)
@click.option("--incremental", is_flag=True, help="Commit after each file, so a load can resume.")
@click.option("--replace", is_flag=True, help="Load corrected files in the place of the old ones.")
@click.option("--reset", is_flag=True, help="Load every file and build every table again.")
@click.option(
    "--accept",
    multiple=True,
    type=click.Choice([doubt.value for doubt in Doubt]),
    help="Load what the run stopped to ask about, as it is. May be repeated.",
)
@click.option("--memory-limit", metavar="SIZE", help="For DuckDB, such as 2GB; the rest spills.")
def command(
    settings: Settings,
    data: Sequence[Path],
    db: str,
    tables: Sequence[str],
    incremental: bool,
    replace: bool,
    reset: bool,
    accept: Sequence[str],
    memory_limit: str | None,
) -> None:
    """Load new files, and build Silver and Gold.

    It ends with an account of every row: kept, journaled or dropped.

    \b
    Example:
      lineage run --db postgresql://me@localhost/warehouse
    """
    project = load(settings, is_whole=not tables)
    watched = watching("the finished files are kept") if incremental else watching()
    # Arrow's own allocator gives each batch's pages back to the system, a tenth of a load's time.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Arrow and DuckDB import these wherever they are installed, which is half of a small run.
    with nullcontext() if needs_pandas(db) else _Without("numpy"):
        from lineage.runtime.run import run
    with watched as progress, nullcontext() if needs_pandas(db) else _Without("pandas"):
        report = run(
            project,
            db,
            data,
            tables=tables,
            incremental=incremental,
            replace=replace,
            reset=reset,
            accept=accept,
            memory_limit=memory_limit,
            progress=progress,
        )
    print_report(report)


class _Without:
    """Meanwhile, the package seems not to be installed."""

    def __init__(self, package: str) -> None:
        self._package = package

    def __enter__(self) -> None:
        sys.meta_path.insert(0, self)

    def __exit__(self, *_: object) -> None:
        sys.meta_path.remove(self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == self._package:
            raise ModuleNotFoundError(name=name)


_HEADINGS = ("table", "rows in", "kept", "journaled", "dropped", "")
_NAMES_SHOWN = 20


def print_report(report: "Report") -> None:
    print_columns(_HEADINGS, [_row(report, name) for name in report.accounts], thousands=",")
    lines = [""]
    by_encoding: dict[str, dict[str, None]] = {}
    for account in report.accounts.values():
        for file, encoding in account.encodings.items():
            by_encoding.setdefault(encoding, {})[file] = None
    nulls = [
        f"{count:,} in {name}.{column}"
        for name, account in report.accounts.items()
        for column, count in account.nulls.items()
    ]
    again = [(own, new) for own, new in report.moved.items() if new.startswith(own + DELIVERY)]
    moved = [pair for pair in report.moved.items() if pair not in again]
    for label, names in (
        ("NA and the like, loaded as NULL", nulls),
        *((f"Read as {encoding}", list(files)) for encoding, files in by_encoding.items()),
        ("Replaced", [f"{gone} by {new}" for new, gone in report.replaced.items()]),
        ("Moved since they were loaded", [f"{old} to {new}" for new, old in moved]),
        ("Overwritten, and kept as a further delivery", [f"{own} as {new}" for own, new in again]),
        ("Files that no table claimed", report.unclaimed),
        ("Dropped, since the model no longer defines them", report.dropped),
        ("Left as they are, since the model does not define them", report.left),
    ):
        lines += [f"{label}: {first_names(names, _NAMES_SHOWN)}"] if names else []
    changed = sum(name in report.changed for name in report.accounts)
    done = f"{changed} of {counted(len(report.accounts), 'table')} changed"
    lines.append(f"{report.database}: {done if changed else 'up to date, no rows changed'}.")
    output.print_styled(map(output.styled, lines))
    output.report(report.warnings)


def _row(report: "Report", name: str) -> Sequence[object]:
    account = report.accounts[name]
    notes = [] if name in report.changed else ["unchanged"]
    if name in report.loaded:
        new, total = len(report.loaded[name]), len(account.files)
        parts = [f"{counted(new, 'file')} loaded"] if new else []
        parts += [f"{counted(total - new, 'file')} loaded before"] if total > new else []
        notes = [", ".join(parts) or "empty: no file"]
    notes += _reasons("journaled", account.journaled) + _reasons("dropped", account.dropped)
    left_out = (account.journaled, account.dropped)
    counts = (account.rows_in, account.kept, *(sum(by_reason.values()) for by_reason in left_out))
    return (name, *counts, "; ".join(notes))


def _reasons(outcome: str, counts: Mapping[str, int]) -> list[str]:
    listed = ", ".join(f"{reason} {count:,}" for reason, count in counts.items())
    return [f"{outcome}: {listed}"] if counts else []
