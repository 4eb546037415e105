"""Watching a command that changes a database: its progress bars, and its interruption."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

import click

from lineage.cli import output
from lineage.runtime.context import Progress

if TYPE_CHECKING:
    import rich.progress

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def watching(outcome: str = "the database is as it was") -> Iterator[Progress]:
    """After Ctrl-C or SIGTERM, let the work be undone, tell the `outcome`, and exit."""
    before = {number: signal.getsignal(number) for number in _SIGNALS}
    received: int = signal.SIGINT

    def interrupt(number: int, _: object) -> NoReturn:
        nonlocal received
        received = number
        for each in _SIGNALS:  # a second one kills at once, which the database survives too
            signal.signal(each, signal.SIG_DFL)
        raise KeyboardInterrupt

    try:
        for number in (n for n in _SIGNALS if before[n] != signal.SIG_IGN):
            signal.signal(number, interrupt)
        yield from _shown()
    except KeyboardInterrupt:
        output.tell(f"interrupted: {outcome}")
        raise click.exceptions.Exit(128 + received) from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class _Quiet(Progress):
    def committing(self) -> None:
        # After a Ctrl-C from here on, we could not say whether the run was kept.
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)


class _Bars(_Quiet):
    def __init__(self, bars: "rich.progress.Progress") -> None:
        self._bars = bars
        self._tables = bars.add_task("planning", total=None)
        self._file = bars.add_task("", visible=False)

    def begin(self, table: str, number: int, total: int) -> None:
        shown = output.styled(table)
        self._bars.update(self._tables, description=shown, completed=number - 1, total=total)
        self._bars.update(self._file, visible=False)

    def reading(self, file: str, size: int) -> None:
        self._bars.reset(self._file, description=output.styled(file), total=size, visible=True)

    def advance(self, read: int) -> None:
        self._bars.advance(self._file, read)


def _shown() -> Iterator[Progress]:
    """On standard error, when that is a terminal."""
    if not sys.stderr.isatty():
        yield _Quiet()
        return
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bars:
        yield _Bars(bars)
