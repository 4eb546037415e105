"""A model's files, which readers are given, and what readers hand to linking."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lineage.encoding import encoding_of
from lineage.model import DataType, Diagnostics, Domain, Function, Gap, Location, Table
from lineage.model.versions import Purpose, ScriptStep, Version
from lineage.readers.watched_paths import is_file, read_bytes

if TYPE_CHECKING:  # a model of SQL alone never needs these, and they are slow to import
    from sqlglot import exp

    from lineage.model.dbt_nodes import Consumer
    from lineage.model.quality import Entity, Mart, Metric, Reconciliation
    from lineage.model.routine import Routine
    from lineage.model.workflow import Workflow


@dataclass(frozen=True, slots=True)
class SourceFile:
    name: str
    """As locations show it."""
    text: str
    path: Path | None = None
    """None for a text that is not on disk."""
    other_languages: str = field(default="", repr=False)
    """For SQL: the model's other files, in lower case. A long name that they share is not cut."""
    included: Mapping[int, SourceFile] = field(default_factory=dict, repr=False, compare=False)
    """For SQL: the scripts that it runs with psql's `\\i`, by the line of that command."""
    inner_name: str = ""
    """Its path within the model's folder. Empty for a file that was named itself."""

    def with_included(self) -> Iterator[SourceFile]:
        yield self
        for other in self.included.values():
            yield from other.with_included()

    @property
    def data_folder(self) -> Path | None:
        return self.path and self.path.parent / "data"


@dataclass(frozen=True, slots=True)
class Deferred:
    """A table that can be lowered only when the columns of other tables are known."""

    name: str
    location: Location
    needs: Callable[[Collection[str]], Iterable[str]]
    """Given the names of all tables, says which must be linked first."""
    lower: Callable[[Mapping[str, Table]], Table]
    """Given the tables linked so far. May raise LineageError, as `needs` may."""
    references: Sequence[exp.Table] | None = None
    """The nodes that name tables in its query, if the reader has already looked for them."""
    journal_of: str | None = None
    """As the table will have it."""


@dataclass(frozen=True, slots=True)
class Part:
    """A part of a YAML file, and the tables that an error in it would cost."""

    values: Sequence[Any]
    """Each is a `Value` of readers/yaml, which imports this module."""
    tables: Sequence[str]


Resolver = Callable[[Table, Diagnostics], Table]


@dataclass(slots=True)
class Definitions:
    tables: list[Table | Deferred] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    types: dict[str, DataType] = field(default_factory=dict)
    domains: list[Domain] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    """Linking reports each as a warning or an error."""
    finishers: dict[str, Callable[[Table], Table]] = field(default_factory=dict)
    """By table: a last step that needs the table's own linked columns. May raise LineageError."""
    rewriters: list[Callable[[Table], None]] = field(default_factory=list)
    """Each may change the query of any table in place, before it is linked."""
    texts: dict[str, str] = field(default_factory=dict)
    """Texts that locations name, beside the model's own files: the SQL in a dbt manifest."""
    broken: set[str] = field(default_factory=set)
    """Tables whose definition was reported as faulty, so that their readers get no echo of it."""
    outlines: dict[str, Table] = field(default_factory=dict)
    """What is known of a table without its query, to stand in for it if that is faulty."""
    outliners: list[Callable[[str], Table | None]] = field(default_factory=list)
    """The same, made only when it is needed."""
    last_steps: list[Callable[[Collection[str]], None]] = field(default_factory=list)
    """What readers have left to do until the names of all tables are known."""
    unread: set[str] = field(default_factory=set)
    """Files whose fault is reported, and which may define what the others lack."""
    versions: dict[str, list[Callable[[Mapping[str, Table], Resolver], Iterable[Version]]]] = field(
        default_factory=dict
    )
    """By table: what lowers a script's writes to it, once all tables are linked."""
    steps: set[str] = field(default_factory=set)
    not_run: list[Gap] = field(default_factory=list)
    script_steps: dict[str, ScriptStep] = field(default_factory=dict)
    """All three as in `Project`."""
    purpose: Purpose = Purpose.GRAPH
    needs_lowering: bool = False
    """A script does more than its tables' queries say, so a run must read it again."""
    early_reads: set[tuple[str, str]] = field(default_factory=set)
    """A table, and one that it reads before that is made anew from it. This is no cycle."""
    in_routines: dict[str, bool] = field(default_factory=dict)
    """Tables that routines create, whose faults are warnings; and whether a script runs them."""
    lent_columns: dict[str, list[str]] = field(default_factory=dict)
    """By table: hidden columns that it has only while queries are resolved. They stand for those
    that are dropped later, that uncalled routines add, or that its inserts do not list."""
    followed_functions: set[str] = field(default_factory=set)
    """Those whose bodies are lowered to steps."""
    parts: list[Part] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)
    """Files and folders that are no model, each with what it is instead."""
    entities: dict[str, Entity] = field(default_factory=dict)
    reconciliations: dict[str, Reconciliation] = field(default_factory=dict)
    marts: dict[str, Mart] = field(default_factory=dict)
    metrics: dict[str, Metric] = field(default_factory=dict)
    workflows: dict[str, Workflow] = field(default_factory=dict)
    workflow_files: set[str] = field(default_factory=set)
    routines: dict[str, Routine] = field(default_factory=dict)
    consumers: Callable[[Mapping[str, Table], Diagnostics], dict[str, Consumer]] = lambda *_: {}
    """Given the linked tables. It only warns."""

    def add_finisher(self, name: str, step: Callable[[Table], Table]) -> None:
        """The step runs after any that the table already has."""
        first = self.finishers.get(name)
        self.finishers[name] = lambda table: step(first(table) if first else table)


_LARGEST = 1 << 30


def read_files(paths: Iterable[Path], diagnostics: Diagnostics) -> list[SourceFile]:
    """Each file once, however often the paths name it."""
    found = {file.resolve(): file for file in paths}
    files = []
    for path in found.values():
        is_file(path)  # notes a file that is missing, too
        try:
            if path.stat().st_size > _LARGEST:
                message = "this model file is larger than 1 GB, the limit"
                diagnostics.error(message, Location(shown_name(path)), "keep data out of the model")
            else:
                files.append(SourceFile(shown_name(path), _text(path), path))
        except UnicodeDecodeError as error:
            place = Location(shown_name(path), error.object.count(b"\n", 0, error.start) + 1)
            diagnostics.error("this line is not valid text", place, "save the file as UTF-8")
        except OSError as error:
            diagnostics.error(
                f"cannot read this model: {error.strerror}",
                Location(shown_name(path)),
                "name a model file or a folder of them with -m",
            )
    return files


def _text(path: Path) -> str:
    content = read_bytes(path)
    text = TextIOWrapper(BytesIO(content), encoding_of([content])).read()
    # Files that were joined each bring their byte-order mark.
    return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")


def shown_name(path: Path) -> str:
    """Relative to the working folder where it can be, so that pages show no local path."""
    here = Path.cwd()
    return (path.relative_to(here) if path.is_relative_to(here) else path).as_posix()
