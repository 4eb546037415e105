"""A run's closing account."""

from collections.abc import Mapping, Sequence

from lineage.cli import output
from lineage.cli.columns import print_columns
from lineage.model.wording import counted
from lineage.runtime.running import Report

_HEADINGS = ("table", "rows in", "kept", "journaled", "dropped", "")
_NAMES_SHOWN = 20


def print_report(report: Report) -> None:
    print_columns(_HEADINGS, [_row(report, name) for name in report.accounts], thousands=",")
    lines = [""]
    by_encoding: dict[str, dict[str, None]] = {}
    for account in report.accounts.values():
        for file, encoding in account.encodings.items():
            by_encoding.setdefault(encoding, {})[file] = None
    for label, names in (
        *((f"Read as {encoding}", list(files)) for encoding, files in by_encoding.items()),
        ("Replaced", [f"{gone} by {new}" for new, gone in report.replaced.items()]),
        ("Moved since they were loaded", [f"{old} to {new}" for new, old in report.moved.items()]),
        ("Files that no table claimed", report.unclaimed),
        ("Dropped, since the model no longer defines them", report.dropped),
        ("Left as they are, since the model does not define them", report.left),
    ):
        lines += [f"{label}: {_listed(names)}"] if names else []
    changed = sum(name in report.changed for name in report.accounts)
    done = f"{changed} of {counted(len(report.accounts), 'table')} changed"
    lines.append(f"{report.database}: {done if changed else 'up to date, no rows changed'}.")
    output.print_styled(map(output.styled, lines))
    output.report(report.warnings)


def _row(report: Report, name: str) -> Sequence[object]:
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


def _listed(names: Sequence[str]) -> str:
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")
