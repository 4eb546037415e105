"""The facts of a graph in the user's cache folder: one file of MessagePack for each model.

The file starts with its own digest. Whatever is wrong with it or with the folder means no index.
"""

import hashlib
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from msgspec import DecodeError, Raw, msgpack

from lineage.graph.table_facts import Contents, FactGraph, TableFacts
from lineage.model import Location

MOST_BYTES, _MOST_FILES = 256 << 20, 200
_DIGEST_BYTES = 32
_FACTS = msgpack.Decoder(TableFacts)


class Entry(NamedTuple):
    """A table's facts, decoded only when a walk reaches it."""

    encoded: Raw
    moved: int = 0
    """How many lines further down its file the table now stands."""

    def facts(self) -> TableFacts:
        facts = _FACTS.decode(self.encoded)
        if not self.moved:
            return facts
        columns = [one._replace(location=self._place(one.location)) for one in facts.columns]
        return replace(facts, location=self._place(facts.location), columns=columns)

    def _place(self, at: Location) -> Location:
        return Location(at.file, at.line + self.moved)


class Tie(NamedTuple):
    """What a table has to do with the rest of the model."""

    block: int
    """The number of the block of text that defines it, or -1."""
    needs: list[str]
    is_spare: bool
    """A stub may stand in for it, unless it is needed."""
    is_exposed: bool
    """Text outside the blocks names it, so an edit that reaches it may reach any table."""
    clues: str
    """A digest of what it adds to the order and to the layers of all tables."""


class Mark(NamedTuple):
    """What is kept of a block."""

    key: str
    digest: str
    line: int


class Cut(NamedTuple):
    frame: str
    """A digest of the text around the blocks."""
    blocks: list[Mark]
    ties: dict[str, Tie]


class Index(NamedTuple):
    contents: Contents
    report: list[tuple[str, str]]
    errors: int
    cut: Cut | None
    entries: Mapping[str, Entry] = {}
    layout: str = ""
    texts: str = ""
    """Digests of which files the model has, and of what they hold."""
    sights: Sequence[tuple[str, int, str]] = ()
    """The further files that the readers looked at."""

    def graph(self) -> FactGraph:
        return FactGraph(self.contents, lambda name: self.entries[name].facts())


def entry_of(facts: TableFacts) -> Entry:
    return Entry(Raw(msgpack.encode(facts)))


def digest(parts: Iterable[object]) -> str:
    found = hashlib.sha256()
    for part in parts:
        content = part if isinstance(part, bytes) else str(part).encode(errors="surrogatepass")
        found.update(b"%d:" % len(content))
        found.update(content)
    return found.hexdigest()


@cache
def program_digest() -> str:
    """Our version number stays the same between commits, so this takes the source itself."""
    walk = sorted(os.walk(Path(__file__).parents[1]))
    own = (Path(at, name) for at, _, names in walk for name in sorted(names) if name[-4:] != ".pyc")
    sqlglot = Path(getattr(find_spec("sqlglot"), "origin", ""))
    packages = sorted(one.name for one in sqlglot.parents[1].glob("*.dist-info"))
    sources = (path.read_bytes() for path in (*own, *sqlglot.parent.glob("_version.py")))
    return digest((sys.version, packages, *sources))


def index_path(key: str) -> Path:
    from platformdirs import user_cache_dir

    folder = os.environ.get("LINEAGE_CACHE_DIR") or user_cache_dir("lineage", appauthor=False)
    return Path(folder, "index", f"{key}.index")


def load(path: Path) -> Index | None:
    program_digest()  # before the readers are imported, in case an upgrade is under way
    with suppress(OSError, DecodeError), path.open("rb") as file:
        # Another user could have put a wrong one there.
        if sys.platform == "win32" or os.fstat(file.fileno()).st_uid == os.getuid():
            checksum, content = file.read(_DIGEST_BYTES), file.read(MOST_BYTES)
            if checksum == _checksum(content):
                with suppress(OSError):
                    os.utime(path)
                return msgpack.decode(content, type=Index)
    return None


def can_store(path: Path) -> bool:
    with suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
    return os.access(path.parent, os.W_OK)


def store(path: Path, index: Index) -> None:
    """At once, so that others read the old file or the new. Those used longest ago make room."""
    content, partial = msgpack.encode(index), path.with_suffix(f".index.{os.urandom(8).hex()}")
    if len(content) > MOST_BYTES - _DIGEST_BYTES:
        return
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.writelines((_checksum(content), content))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    room = MOST_BYTES
    files = [(one.stat(), one) for one in path.parent.glob("*.index*")]
    for number, (state, one) in enumerate(sorted(files, key=lambda pair: -pair[0].st_mtime)):
        room -= state.st_size
        if room < 0 or number >= _MOST_FILES:
            one.unlink(missing_ok=True)


def _checksum(content: bytes) -> bytes:
    """Of our source too, so that no other version's file is ever decoded."""
    return bytes.fromhex(digest((program_digest(), content)))
