"""The dictionary of a model that is being edited, for `lineage serve` and `mkdocs serve`."""

import gc
import math
import threading
import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lineage.dictionary.jinja_environment import macros
from lineage.dictionary.page_context import ProjectFacts
from lineage.dictionary.pages import Dictionary
from lineage.dictionary.trace_command import trace_options
from lineage.graph.select_tables import narrowed
from lineage.model import Diagnostic, LineageError, Location, Project
from lineage.process_settings import our_settings
from lineage.readers import read_project
from lineage.readers.find_files import OTHER_YAML
from lineage.readers.settings import Settings
from lineage.readers.short_report import short_report
from lineage.readers.watched_paths import recording, state_of

_MOST_TOLD = 10
_FILE_PAUSE, _DATABASE_PAUSE, _REST = 0.05, 1.0, 0.02
_PAUSE_PER_LOOK = 20
"""A look that takes long, at many files or a far server, is made more rarely."""
_SWEEP_AFTER = 0.5
"""The least seconds for the browser to load its page, before the last model's memory is freed."""


def project_to_show(settings: Settings, db: str | None) -> Project:
    """Without secrets, and narrowed to the selection. Raises LineageError."""
    project = narrowed(read_project(settings.for_showing()), settings.select)
    # The database was built with the secrets.
    return replace(project, whole=read_project(settings)) if db and settings.secrets else project


class Edition(NamedTuple):
    """What one reading gave. Pages are made from it on any thread, so it never changes."""

    dictionary: Dictionary
    faults: Sequence[Diagnostic]
    report: Sequence[Diagnostic | str]
    """For the terminal: the short report at first, and then the faults that are new."""
    is_last_good: bool
    stamp: str

    def with_notice(self, html: str) -> str:
        """The page with the faults, and the script that keeps the reader's place."""
        start, notice = '</nav><div class="page">', macros("preview").notice(self)
        return html.replace(start, f'</nav>{notice}<div class="page">', 1)


class LiveModel:
    def __init__(
        self,
        find: Callable[[], tuple[Settings, str | None]],
        data: Sequence[Path] = (),
        *,
        is_browsed: bool = False,
    ) -> None:
        """`find` gives the settings and the database, anew for each reading."""
        self._find, self._lock = find, threading.Lock()
        self.data, self._is_browsed = data, is_browsed
        self.database_lock = threading.Lock()
        """Closing a file ends all of a process's locks on it, so one thread opens it at a time."""
        self._states: dict[Path, object] = {}
        self._db: str | None = None
        self._run: object = None
        self._db_files: object = None
        self._sweep_at = math.inf
        self._no_models: Container[str] | None = None
        self.edition: Edition | None = None

    def read(self) -> Edition:
        """Raises LineageError only the first time. After that, the last good dictionary stays."""
        last = self.edition and self.edition.dictionary.facts
        states: dict[Path, object] = {}
        with self._lock, our_settings(allocations=10_000_000), recording(states):
            if self._sweep_at < math.inf:
                self._sweep()
            started = time.monotonic()
            try:
                settings, self._db = self._find()
                project = project_to_show(settings, self._db)
                faults = [*project.errors, *project.warnings, *self._newly_passed_over(project)]
                if last and _loses_tables(project, last.project):
                    raise LineageError(*faults)
                facts, is_last_good = ProjectFacts(project), False
                facts.is_browsed = self._is_browsed
                facts.trace_options = trace_options(
                    settings, self._db, self.data, is_published=False
                )
            except Exception as error:  # whatever a half-typed model does, the server stays
                if not last:
                    raise
                faults = list(getattr(error, "diagnostics", [Diagnostic(repr(error))]))
                facts, is_last_good = copy(last), True
                states = {path: state_of(path) for path in self._states} | states
            self._states = states
            faults += (of_database := self._add_counts(facts, last))
            report: Sequence[Diagnostic | str]
            if self.edition:
                told = set(self.edition.faults)
                report = [one for one in faults if one not in told][:_MOST_TOLD]
            else:
                report = [*short_report(project, settings.for_showing()), *of_database]
            stamp = str(time.time_ns())
            self.edition = Edition(Dictionary(facts), faults, report, is_last_good, stamp)
            gc.freeze()  # or the collector would walk the new model before its first page
            if last:
                self._sweep_at = (now := time.monotonic()) + max(_SWEEP_AFTER, now - started)
        return self.edition

    def _newly_passed_over(self, project: Project) -> Iterator[Diagnostic]:
        """Their author has just saved them, and is waiting to see something."""
        self._no_models = project.passed_over if self._no_models is None else self._no_models
        for name, kind in project.passed_over.items():
            if kind == OTHER_YAML and name not in self._no_models:
                fix = "to see why, give it to `lineage check -m`"
                yield Diagnostic("this file is passed over", Location(name), fix, "warning")

    def _sweep(self) -> None:
        gc.unfreeze()
        gc.collect()
        self._sweep_at = math.inf

    def _add_counts(self, facts: ProjectFacts, last: ProjectFacts | None) -> list[Diagnostic]:
        """While a run has the database, the counts that were last read stay."""
        self._run = self._db_files = None
        try:
            if self._db:
                self._has_new_run(self._db)  # notes the run, even if its counts cannot be read
                # Without a run's accounts each table is counted, and rows must not wait for that.
                if self._run or not self._is_browsed:
                    with self.database_lock:
                        facts.add_counts(self._db, allow_older=True)
        except LineageError as error:
            if last:
                facts.accounts, facts.history = last.accounts, last.history
                facts.older = frozenset(last.accounts)
            return [replace(one, severity="warning") for one in error.diagnostics]
        return []

    def wait_for_change(self) -> None:
        """Return when files have changed and are at rest, or a run has ended."""
        next_look, has_changed = 0.0, False
        while True:
            with self._lock:
                now = time.monotonic()
                states = {path: state_of(path) for path in self._states}
                is_at_rest, self._states = states == self._states, states
                pause = max(_FILE_PAUSE, _PAUSE_PER_LOOK * (time.monotonic() - now))
                has_changed |= not is_at_rest
                if self._db and now > next_look and not has_changed:
                    has_changed = self._has_new_run(self._db)
                    took = time.monotonic() - now
                    next_look = now + max(_DATABASE_PAUSE, _PAUSE_PER_LOOK * took)
                if now > self._sweep_at:
                    self._sweep()
            if has_changed and is_at_rest:
                return
            time.sleep(_REST if has_changed else pause)

    def _has_new_run(self, db: str) -> bool:
        """A file is opened only if it has changed, and then for an instant."""
        from lineage.runtime.bookkeeping.accounts import latest_run

        files = [state_of(Path(db + ending).expanduser()) for ending in ("", ".wal")]
        known = self._run
        if "://" in db or files != self._db_files:
            with self.database_lock, suppress(LineageError):  # a run has it, or has yet to make it
                self._run, self._db_files = latest_run(db), files
        return self._run != known


def _loses_tables(project: Project, last: Project) -> bool:
    """Whether a new error, such as a line that is half typed, has cost whole tables."""
    known = {error.message for error in last.errors}
    kept = {name for name, table in project.tables.items() if table.columns}
    return any(error.message not in known for error in project.errors) and any(
        table.columns and name not in kept for name, table in last.tables.items()
    )
