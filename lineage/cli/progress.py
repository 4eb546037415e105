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
    signals = _Signals(outcome)
    try:
        signals.listen()
        yield from _shown(signals)
    except KeyboardInterrupt:
        output.tell(f"interrupted: {signals.outcome}")
        raise click.exceptions.Exit(128 + signals.received) from None
    finally:
        signals.restore()


class _Signals:
    def __init__(self, outcome: str) -> None:
        self.outcome = outcome
        self.received: int = signal.SIGINT
        self._before = {number: signal.getsignal(number) for number in _SIGNALS}

    def listen(self) -> None:
        for number in (n for n in _SIGNALS if self._before[n] != signal.SIG_IGN):
            signal.signal(number, self._interrupt)

    def restore(self) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _interrupt(self, number: int, _: object) -> NoReturn:
        self.received = number
        for each in _SIGNALS:  # a second one kills at once, which the database survives too
            signal.signal(each, signal.SIG_DFL)
        raise KeyboardInterrupt


class _Quiet(Progress):
    def __init__(self, signals: _Signals) -> None:
        self._signals = signals

    def committing(self) -> None:
        # After a Ctrl-C from here on, we could not say whether the run was kept.
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)

    def erasing(self) -> None:
        self._signals.outcome = "the work is kept; run again to erase what was purged or redacted"
        self._signals.listen()


class _Bars(_Quiet):
    def __init__(self, signals: _Signals, bars: "rich.progress.Progress") -> None:
        super().__init__(signals)
        self._bars = bars
        self._tables = bars.add_task("scheduling", total=None)
        self._file = bars.add_task("", visible=False)

    def begin(self, table: str, number: int, total: int) -> None:
        shown = output.styled(table)
        self._bars.update(self._tables, description=shown, completed=number - 1, total=total)
        self._bars.update(self._file, visible=False)

    def reading(self, file: str, size: int) -> None:
        self._bars.reset(self._file, description=output.styled(file), total=size, visible=True)

    def advance(self, read: int) -> None:
        self._bars.advance(self._file, read)

    def erasing(self) -> None:
        super().erasing()
        self._bars.update(self._tables, description="erasing")


def _shown(signals: _Signals) -> Iterator[Progress]:
    """On standard error, when that is a terminal."""
    if not sys.stderr.isatty():
        yield _Quiet(signals)
        return
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bars:
        yield _Bars(signals, bars)
