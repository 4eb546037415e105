"""Writing artifacts into a folder, never at the cost of a file that is not ours.

Each file starts with a line that holds a checksum of its path and of the rest of it. So a file that
someone wrote, edited or moved is told from ours without any record beside the files.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from lineage.atomic_folder import locked_folder, write_files, writing_to
from lineage.model import Diagnostics, Location

_SIGNATURE = re.compile(rb"(?:--|#) Written by lineage compile for (\w+) \((\w{16})\)\.\r?\n")
_SUFFIXES = (".sql", ".yml", ".yaml")
_FOLDERS = ("audits", "macros", "model", "models", "replay", "tests")
"""Those in which a target's files come and go with the model."""


@dataclass(frozen=True, slots=True)
class Artifact:
    path: str
    """Relative, with forward slashes."""
    content: str
    kind: str

    @property
    def checksum(self) -> str:
        """The SHA-256 of the content in UTF-8."""
        return sha256(self.content.encode()).hexdigest()


@dataclass(frozen=True, slots=True)
class Outcome:
    written: tuple[Path, ...]
    removed: tuple[Path, ...]
    """Our files for what the model no longer has."""
    left: tuple[Path, ...]
    """The same, but edited since."""


def signed(path: str, content: str, target: str) -> str:
    comment = "--" if path.endswith(".sql") else "#"
    digest = _digest(path, content.encode())
    return f"{comment} Written by lineage compile for {target} ({digest}).\n{content}"


def write_artifacts(artifacts: Sequence[Artifact], target: str, out: Path) -> Outcome:
    """Raises LineageError, before it changes anything, if a file of someone else is in the way."""
    contents = {out / artifact.path: artifact.content.encode() for artifact in artifacts}
    with writing_to(out), locked_folder(out, "compile"):
        _require_room(contents, target, out)
        stale = {p: is_intact for p, is_intact in _signed_files(out, target) if p not in contents}
        removed = tuple(path for path in stale if stale[path])
        write_files(out, contents, removed)
    return Outcome(tuple(contents), removed, tuple(path for path in stale if not stale[path]))


def _digest(path: str, content: bytes) -> str:
    """The same after a checkout that has changed the line ends."""
    return sha256(path.encode() + b"\0" + re.sub(rb"\r+\n", b"\n", content)).hexdigest()[:16]


def _is_intact(path: Path, target: str, out: Path) -> bool | None:
    """None for a file that we did not write for this target."""
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        found = _SIGNATURE.fullmatch(file.readline(200))
        if not found or found[1].decode() != target:
            return None
        return found[2].decode() == _digest(path.relative_to(out).as_posix(), file.read())


def _require_room(contents: dict[Path, bytes], target: str, out: Path) -> None:
    diagnostics, fix = Diagnostics(), "move it away, or name another folder with --out"
    for path in contents:
        for folder in (f for f in path.parents if f.exists() and not f.is_dir()):
            diagnostics.error(
                "this file has the name of a needed folder", Location(str(folder)), fix
            )
        if (path.exists() or path.is_symlink()) and not (state := _is_intact(path, target, out)):
            message = f"lineage compile did not write this file for {target}"
            message = message if state is None else "this file was edited since it was written"
            diagnostics.error(f"{message}, so it is not replaced", Location(str(path)), fix)
    diagnostics.settle({})


def _signed_files(out: Path, target: str) -> Iterator[tuple[Path, bool]]:
    for path in sorted(path for folder in _FOLDERS for path in (out / folder).rglob("*")):
        if path.suffix in _SUFFIXES and (state := _is_intact(path, target, out)) is not None:
            yield path, state
