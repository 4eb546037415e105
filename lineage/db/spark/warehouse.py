"""A folder of Parquet files that are never changed, and a manifest that says which ones count.

A run writes new parts beside the old ones, and commits by renaming one file.
"""

import fcntl
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.parquet as pq

from lineage.db.engine import EngineError
from lineage.model import Location, fault

_MANIFEST = "manifest.json"
_FORMAT = 1
SHARE_IT = "give ?warehouse= a folder that this machine and every executor share"
_PARTS = "tables"
_WRITER, _READERS = "writer.lock", "readers.lock"


class Field(NamedTuple):
    name: str
    type: str
    required: bool = False


@dataclass(frozen=True)
class Stored:
    columns: list[Field]
    parts: list[str] = field(default_factory=list)
    """Folders of Parquet files, from the warehouse's own."""
    rows: int = 0
    unique: Mapping[str, list[str]] = field(default_factory=dict)
    """The columns of each unique index."""


class Warehouse:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._counts: dict[str, int] = {}
        self._committed = self._read()
        self.tables = dict(self._committed)
        """As this run has them so far."""

    def new_part(self, table: str) -> str:
        return f"{_PARTS}/{re.sub(r'[^a-z0-9_.]', '_', table)[:100]}-{uuid.uuid4().hex[:12]}"

    def count(self, part: str) -> int:
        """From the files' footers, so that a lost file shows as lost rows."""
        if part not in self._counts:
            try:
                files = (self.folder / part).glob("*.parquet")
                self._counts[part] = sum(pq.read_metadata(file).num_rows for file in files)
            except (OSError, ValueError) as error:
                fix = "restore that folder; or delete it, and run again with --reset"
                raise EngineError(f"cannot read {self.folder / part}: {error}", fix) from None
        return self._counts[part]

    def commit(self) -> None:
        if self.tables == self._committed:
            return
        tables = {name: asdict(stored) for name, stored in sorted(self.tables.items())}
        unfinished = self.folder / f"{_MANIFEST}.new"
        try:
            with unfinished.open("w", encoding="utf-8") as file:
                json.dump({"format": _FORMAT, "tables": tables}, file, indent=1)
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(self.folder / _MANIFEST)
        except OSError as error:
            raise EngineError(
                f"cannot write {unfinished}: {error.strerror}", "make room, and run again"
            ) from None
        self._committed = dict(self.tables)

    def sweep(self) -> None:
        """Remove the parts that the manifest does not name, unless someone is still reading."""
        kept = {self.folder / part for table in self._read().values() for part in table.parts}
        with (
            suppress(BlockingIOError),
            _locked(self.folder / _READERS, fcntl.LOCK_EX | fcntl.LOCK_NB),
        ):
            for part in set(self.folder.glob(f"{_PARTS}/*")) - kept:
                shutil.rmtree(part, ignore_errors=True)

    def _read(self) -> dict[str, Stored]:
        path = self.folder / _MANIFEST
        try:
            found: Any = (
                json.loads(path.read_bytes())
                if path.exists()
                else {"format": _FORMAT, "tables": {}}
            )
            if found["format"] == _FORMAT:
                return {
                    name: Stored(**table | {"columns": [Field(*c) for c in table["columns"]]})
                    for name, table in found["tables"].items()
                }
        except (AttributeError, KeyError, TypeError, ValueError):
            pass
        fix = "restore it, use the version of lineage that wrote it, or build a new warehouse"
        raise fault("this is not a manifest that we can read", Location(str(path)), fix)


@contextmanager
def open_warehouse(folder: Path, *, write: bool) -> Iterator[Warehouse]:
    """One writer at a time; readers go on with the manifest that they found."""
    at, manifest = Location(str(folder)), folder / _MANIFEST
    if not write and not manifest.exists():
        raise fault("there is no such warehouse", at, "build it with `lineage run`")
    with ExitStack() as stack:
        try:
            if write:
                _claim(folder, at)
            name, mode = (
                (_WRITER, fcntl.LOCK_EX | fcntl.LOCK_NB) if write else (_READERS, fcntl.LOCK_SH)
            )
            stack.enter_context(_locked(folder / name, mode))
            warehouse = Warehouse(folder)
        except BlockingIOError:
            raise fault(
                "another run is writing to this warehouse", at, "wait for it to end"
            ) from None
        except OSError as error:
            fix = "give ?warehouse= a folder that you may write to"
            raise fault(f"cannot open this warehouse: {error.strerror}", at, fix) from None
        if write:
            stack.callback(warehouse.sweep)
        yield warehouse


def _claim(folder: Path, at: Location) -> None:
    """We delete files in it, so it must be ours."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / _WRITER).exists() and any(folder.iterdir()):
        fix = "give ?warehouse= a new or empty folder"
        raise fault("this folder holds other files, and is not a warehouse", at, fix)


@contextmanager
def _locked(path: Path, mode: int) -> Iterator[None]:
    access = os.O_RDONLY if mode == fcntl.LOCK_SH else os.O_RDWR
    descriptor = os.open(path, access | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)
