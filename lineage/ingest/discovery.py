"""Which files in the data folder belong to which table."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from glob import escape as glob_escape
from itertools import count
from os import PathLike
from pathlib import Path, PurePosixPath

from lineage.ingest.data_file import (
    ARCHIVE_ENDINGS,
    DataFile,
    extension_of,
    files_in,
    is_archive,
    is_system_file,
    is_tar,
    printable_name,
    reporting_damage,
)
from lineage.ingest.file_formats import FORMATS, UNREADABLE
from lineage.model import Diagnostics, Loading, Location, Table, fault
from lineage.model.loading import Doubt
from lineage.sql.natural_order import naturally

Each = Callable[[Callable[[Path], list[DataFile]], list[Path]], Iterable[list[DataFile]]]
"""A `map`, which may call the function in another process."""
Folders = str | PathLike[str] | Iterable[str | PathLike[str]] | None
"""What `--data` gives."""

_NOTES = (".md", ".rst", ".sql", ".yaml", ".yml", ".cwl", ".py", ".r", ".sh", ".sas")


@dataclass(frozen=True, slots=True)
class Discovery:
    files: Mapping[str, tuple[DataFile, ...]]
    """For each loaded table, in the natural order of FILE."""
    unclaimed: tuple[str, ...]
    passed_over: Mapping[str, str]
    """For a table without files, an unclaimed one that seems meant for it."""


def folders_in(data: Folders) -> list[Path]:
    return [Path(data)] if isinstance(data, str | PathLike) else [*map(Path, data or ())]


def find_files(
    tables: Iterable[Table],
    data: Folders = None,
    each: Each = map,
    accepted: frozenset[Doubt] = frozenset(),
) -> Discovery:
    """The files of the tables that are loaded from files.

    Listing a tar archive reads all of it, so that is done through `each`.
    Raises LineageError when two tables claim one file by name, or an archive is damaged.
    """
    given = folders_in(data)
    for path in (path for path in given if not path.is_dir()):
        fix = "name the folder of data files with --data"
        raise fault("there is no such data folder", Location(str(path)), fix)
    loadings = {table: table.loading for table in tables if table.loading}
    diagnostics = Diagnostics()
    folders: dict[Path, _Folder] = {}
    files: dict[str, tuple[DataFile, ...]] = {table.name: () for table in loadings}
    searched: dict[Table, list[_Folder]] = {}
    for table, loading in loadings.items():
        if loading.files_of and not loading.files:
            continue
        roots = dict.fromkeys(map(Path.resolve, given or filter(None, [loading.data_folder])))
        folders |= {root: _Folder(root, each) for root in roots if root not in folders}
        searched[table] = [folders[root] for root in roots]
        with diagnostics.collecting():
            found = _together({root: folders[root].claim(table, loading) for root in roots})
            files[table.name] = tuple(replace(file, accepted=accepted) for file in found)
    diagnostics.settle({})
    lenders = {
        table.name: loading.files_of
        for table, loading in loadings.items()
        if loading.files_of and not loading.files
    }
    for borrower, lender in lenders.items():
        for _ in lenders:
            lender = lenders.get(lender, lender)
        files[borrower] = files.get(lender, ())
    unclaimed = [name for folder in folders.values() for name in folder.unclaimed()]
    passed_over = {
        table.name: name
        for table, places in searched.items()
        for folder in (places if not files[table.name] else ())
        for name in folder.meant_for(table, loadings[table])
    }
    return Discovery(files, tuple(sorted(unclaimed, key=naturally)), passed_over)


def _together(by_folder: Mapping[Path, Sequence[DataFile]]) -> list[DataFile]:
    """A name that several folders have starts with as much of each folder's as tells them apart."""
    if len(by_folder) == 1:
        return sorted(*by_folder.values(), key=lambda file: naturally(file.name))
    # A file that two folders hold, one inside the other, counts once.
    once = {
        (file.path, file.name.rpartition(file.path.name + "/")[2] * bool(file.member)): (root, file)
        for root in sorted(by_folder, reverse=True)
        for file in by_folder[root]
    }
    by_name: dict[str, dict[Path, DataFile]] = {}
    for root, file in once.values():
        by_name.setdefault(file.name, {})[root] = file
    found: dict[str, DataFile] = {}
    for name in sorted(by_name, key=naturally):
        namesakes = {name: next(iter(by_name[name].values()))}
        for depth in count(1) if len(by_name[name]) > 1 else ():
            namesakes = {
                "/".join((*root.parts[1:][-depth:], name)): file
                for root, file in by_name[name].items()
            }
            is_clear = len(namesakes) == len(by_name[name]) and not namesakes.keys() & by_name
            if is_clear or depth > max(len(root.parts) for root in by_folder):
                break
        for longer in sorted(namesakes, key=naturally):
            if found.setdefault(longer, namesakes[longer]) is not namesakes[longer]:
                message = "two data folders have a file of this name"
                raise fault(message, Location(longer), "rename one")
    return [replace(file, name=name) for name, file in found.items()]


class _Folder:
    """A data folder. An archive in it is opened only when a table may want its members."""

    def __init__(self, root: Path, each: Each) -> None:
        self._each = each
        paths = _walk(root, ()) if root.is_dir() else ()
        self._paths = {printable_name(path.relative_to(root).as_posix()): path for path in paths}
        self._listed: dict[str, list[DataFile]] = {}
        self._claimed: set[str] = set()
        self._owners: dict[str, str] = {}
        self._by_table: dict[str, list[str]] = {}
        for name in self._paths:
            top, slash, _ = name.partition("/")
            self._by_table.setdefault((top if slash else stem_of(top)).casefold(), []).append(name)

    def claim(self, table: Table, loading: Loading) -> list[DataFile]:
        patterns = [PurePosixPath(glob.casefold()).parts for glob in loading.files]
        matching = (file for pattern in patterns for file in self._matching(pattern))
        by_name = {f.name: f for f in (matching if patterns else self._named(table, loading))}
        self._claimed.update(by_name)
        return list(by_name.values())

    def meant_for(self, table: Table, loading: Loading) -> Iterator[str]:
        """The unclaimed files that the table would get, if they had another extension."""
        own = glob_escape(table.relation)
        globs = [f"{stem_of(glob)}.*" for glob in loading.files] or [f"{own}.*", f"{own}/**"]
        patterns = [PurePosixPath(glob.casefold()).parts for glob in globs]
        patterns += [(*pattern, "**") for pattern in patterns]  # in an archive
        for name in self.unclaimed():
            if not _is_note(name) and any(_matches(name, pattern) for pattern in patterns):
                yield name

    def _named(self, table: Table, loading: Loading) -> list[DataFile]:
        names = self._by_table.get(table.relation.casefold(), ())
        files = [f for name in names for f in self._files(name) if looks_like_data(f.name)]
        # An original beside its export, as `a.dta` or `a.csv.gpg` beside `a.csv`, adds no rows.
        read = {file.name for file in files if file.extension not in UNREADABLE}
        exported = read | set(map(stem_of, read))
        files = [f for f in files if f.name in read or f.name.rpartition(".")[0] not in exported]
        for file in files:
            owner = self._owners.setdefault(file.name, table.name)
            if owner != table.name:
                message = f"both {owner} and {table.name} claim this file by its name"
                fix = loading.fix("rename one table", "give each its own glob with `files`")
                raise file.fault(message, fix=fix)
        return files

    def unclaimed(self) -> Iterator[str]:
        for name in self._paths:
            inside = [file.name for file in self._listed.get(name, ())] or [name]
            yield from (each for each in inside if each not in self._claimed)

    def _matching(self, pattern: tuple[str, ...]) -> Iterator[DataFile]:
        archives = [pattern[:end] for end, part in enumerate(pattern, 1) if is_archive(part)]
        for name in self._paths:
            if _matches(name, pattern):
                files = self._files(name)
                yield from (f for f in files if not f.member or looks_like_data(f.name))
            elif any(_matches(name, archive) for archive in archives):
                yield from (f for f in self._files(name) if _matches(f.name, pattern))

    def _files(self, name: str) -> list[DataFile]:
        if name not in self._listed:
            each = self._each if is_tar(name) else map
            [self._listed[name]] = each(partial(files_in, name=name), [self._paths[name]])
        return self._listed[name]


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Follows links to folders, unless they lead in a circle."""
    real = folder.resolve()
    if real in above:
        return
    with reporting_damage(str(folder)):
        paths = sorted(path for path in folder.iterdir() if not is_system_file(path.name))
    for path in paths:
        yield from _walk(path, (*above, real)) if path.is_dir() else [path]


def stem_of(name: str) -> str:
    """A file's name without its format and compression: `a` for `a.csv.gz`."""
    ending = next((end for end in (*ARCHIVE_ENDINGS, ".gz") if name.lower().endswith(end)), "")
    bare = name[: len(name) - len(ending)]
    if extension_of(bare) in UNREADABLE:  # it may be a compression, as in `a.csv.bz2`
        return stem_of(bare.rpartition(".")[0])
    return bare.rpartition(".")[0] if extension_of(bare) in FORMATS.keys() - {""} else bare


def looks_like_data(name: str) -> bool:
    """Nested archives and spreadsheets count: reading them fails, so no data is passed over."""
    extension = extension_of(name)
    is_data = extension in FORMATS or extension in UNREADABLE or is_archive(name)
    return is_data and not _is_note(name)


def _is_note(name: str) -> bool:
    extension, stem = extension_of(name), PurePosixPath(name).stem.lower()
    is_prose = extension in ("", ".txt") or extension not in FORMATS
    return extension in _NOTES or (stem in ("readme", "license") and is_prose)


def _matches(name: str, pattern: tuple[str, ...]) -> bool:
    """A glob in which `*` stays within one folder and `**` crosses any number."""
    parts = name.casefold().split("/")
    reached = {0}
    for piece in pattern:
        if piece == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {i + 1 for i in reached if i < len(parts) and fnmatchcase(parts[i], piece)}
        if not reached:
            return False
    return len(parts) in reached
