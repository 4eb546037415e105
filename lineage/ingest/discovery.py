"""Which files in the data folder belong to which table."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from glob import escape as glob_escape
from itertools import count
from os import PathLike
from pathlib import Path, PurePosixPath

from lineage.ingest.data_file import (
    WORKBOOKS,
    DataFile,
    extension_of,
    files_in,
    is_archive,
    is_system_file,
    is_tar,
    printable_name,
    reporting_damage,
    without_compression,
)
from lineage.ingest.data_names import is_note, looks_like_data, matches, stem_of, without_originals
from lineage.ingest.fts import own_name, table_name_of, with_fts
from lineage.ingest.match_columns import loosely
from lineage.ingest.workbooks import sheets_for, sheets_of
from lineage.model import Diagnostics, Loading, Location, Table, fault
from lineage.model.loading import Copy, Doubt
from lineage.model.project import name_parts
from lineage.sql.natural_order import naturally

Each = Callable[[Callable[[Path], list[DataFile]], list[Path]], Iterable[list[DataFile]]]
"""A `map`, which may call the function in another process."""
Folders = str | PathLike[str] | Iterable[str | PathLike[str]] | None
"""What `--data` gives."""


@dataclass(frozen=True, slots=True)
class Discovery:
    files: Mapping[str, tuple[DataFile, ...]]
    """For each loaded table, in the natural order of FILE."""
    unclaimed: tuple[str, ...]
    passed_over: Mapping[str, str]
    """For a table without files, an unclaimed one that seems meant for it."""
    missing: Mapping[str, Sequence[Copy]]
    """By table, the statements whose files are not there."""

    def refuse_missing(
        self, loaded: Mapping[str, Collection[str]], tables: Collection[str] = ()
    ) -> None:
        """Unless the table has the rows of such a file, which may have been archived since."""
        diagnostics = Diagnostics()
        for table in (name for name in self.missing if name in tables or not tables):
            for copy in self.missing[table]:
                known = (_as_written(name, copy) for name in loaded.get(table, ()))
                if not any(matches(name, part) for name in known for part in _endings(copy)):
                    message = f'"{copy.path}" is neither in the data folder nor in the model\'s'
                    fix = "name its folder with --data; no other place is read"
                    diagnostics.error(message, copy.location, fix)
        diagnostics.settle({})


def folders_in(data: Folders) -> list[Path]:
    return [Path(data)] if isinstance(data, str | PathLike) else [*map(Path, data or ())]


def find_files(
    tables: Iterable[Table],
    data: Folders = None,
    each: Each = map,
    accepted: frozenset[Doubt] = frozenset(),
    only: Collection[str] = (),
) -> Discovery:
    """The files of the tables that are loaded from files, or `only` of those named.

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
    missing: dict[str, list[Copy]] = {}
    named = {_own_name(table) for table, loading in loadings.items() if not loading.files_of}
    for table, loading in loadings.items():
        if (loading.files_of and not loading.files) or (only and table.name not in only):
            continue
        roots = dict.fromkeys(map(Path.resolve, given or filter(None, [loading.data_folder])))
        folders |= {root: _Folder(root, each, named) for root in roots if root not in folders}
        searched[table] = [folders[root] for root in roots]
        with diagnostics.collecting():
            if loading.copies:
                by_copy = {
                    copy: _copied(copy, {root: folders[root] for root in roots}, bool(given))
                    for copy in loading.copies
                }
                missing[table.name] = [copy for copy, own in by_copy.items() if not own]
                found = _each_once([file for own in by_copy.values() for file in own])
            else:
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
        for folder in (places if not (files[table.name] or loadings[table].copies) else ())
        for name in folder.meant_for(table, loadings[table])
    }
    return Discovery(files, tuple(sorted(unclaimed, key=naturally)), passed_over, missing)


def _own_name(table: Table) -> tuple[str, str]:
    """The schema and the name that its files go by."""
    raw_of = table.loading and table.loading.raw_of
    schema, relation = name_parts(raw_of) if raw_of else (table.schema, table.relation)
    return (schema or "").casefold(), relation.casefold()


def _copied(copy: Copy, folders: Mapping[Path, "_Folder"], are_given: bool) -> list[DataFile]:
    """From the data folders, or else from where the path leads, if that is in the model's."""
    own = []
    for start in copy.folders:
        root = copy.folders[-1].resolve()
        path = Path(os.path.realpath(start / (copy.path or Path(copy.location.file).name)))
        if os.path.isfile(path) and path.is_relative_to(root):  # noqa: PTH113
            own = files_in(path, printable_name(path.relative_to(root).as_posix()))
            break
    is_own = own and not (are_given or any(map(own[0].path.is_relative_to, folders)))
    if copy.path and not is_own:
        own = _together({root: folder.copied(copy) for root, folder in folders.items()}) or own
    return [replace(file, copy=copy) for file in own]


def _each_once(files: list[DataFile]) -> list[DataFile]:
    first: dict[str, DataFile] = {}
    for file in files:
        if (other := first.setdefault(file.name, file)) is not file and file.copy and other.copy:
            message = f"{file.name} is loaded into this table at {other.copy.location} already"
            raise fault(message, file.copy.location, "load each file once")
    return files


def _endings(copy: Copy) -> list[tuple[str, ...]]:
    """A path may start on another machine, or above the data folder. The longest come first."""
    path = os.path.normpath(copy.path.replace("\\", "/")).replace(os.sep, "/").casefold()
    parts = tuple((path if "*" in path else glob_escape(path)).split("/"))
    known = max((at + 1 for at, part in enumerate(parts) if part[:1] in ":$"), default=0)
    endings = [parts[at:] for at in range(len(parts)) if parts[at:] != ("*",) or not at]
    return [*endings, ("**", *parts[min(known, len(parts) - 1) :])]


def _as_written(name: str, copy: Copy) -> str:
    """A file may be there only in compressed form."""
    return without_compression(name) if without_compression(copy.path) == copy.path else name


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

    def __init__(self, root: Path, each: Each, tables: Collection[tuple[str, str]]) -> None:
        self._root, self._each, self._tables = root, each, tables
        paths = walk(root) if root.is_dir() else ()
        self._paths = {printable_name(path.relative_to(root).as_posix()): path for path in paths}
        self._listed: dict[str, list[DataFile]] = {}
        self._claimed: set[str] = set()
        self._owners: dict[str, str] = {}
        self._copies: dict[str, Copy] = {}
        self._described = described_files(self._paths)
        self._places: dict[str, dict[str, list[str]]] = {}
        """By the name of a table: the paths, without extension, at which it could have files."""
        for name in self._paths:
            parts = name.casefold().split("/")
            stems = [stem_of(parts[-1])]
            if name in self._described and (fts := self._described[name].fts):
                stems += own_name(fts).removesuffix(".fts"), table_name_of(fts)
            places = [parts[:end] for end in range(1, len(parts))]
            places += ([*parts[:-1], stem] for stem in stems)
            for place in dict.fromkeys(map(tuple, places)):
                self._places.setdefault(place[-1], {}).setdefault("/".join(place), []).append(name)

    def claim(self, table: Table, loading: Loading) -> list[DataFile]:
        patterns = [PurePosixPath(glob.casefold()).parts for glob in loading.files]
        matched = (file for pattern in patterns for file in self._matching(pattern, table))
        matching = (one for file in matched for one in self._in_place_of(file))
        by_name = {f.name: f for f in (matching if patterns else self._named(table, loading))}
        self._claimed.update(by_name, (file.fts.name for file in by_name.values() if file.fts))
        return list(by_name.values())

    def _in_place_of(self, file: DataFile) -> list[DataFile]:
        """An FTS file stands for the files that it describes."""
        if file.extension != ".fts":
            return [file]
        archive = next((n for n in self._listed if file.name.startswith(f"{n}/")), "")
        near = self._listed.get(archive) or self._described.values()
        return without_originals([one for one in near if one.fts and one.fts.name == file.name])

    def copied(self, copy: Copy) -> list[DataFile]:
        endings = _endings(copy)
        alike = self._places.get(stem_of(endings[0][-1]), {}).values()
        near = [name for names in alike for name in names] or self._paths
        for ending in endings:
            found = [name for name in near if matches(name, ending)]
            if found := found or [n for n in near if matches(_as_written(n, copy), ending)]:
                break
        if found[1:] and "*" not in copy.path:
            message = f'"{copy.path}" could be {" or ".join(found)}'
            raise fault(message, copy.location, "write its folder too, or name that with --data")
        for name in found:
            if not self._paths[name].resolve().is_relative_to(self._root):
                message = f"{name} is a link to a place outside the data folder"
                raise fault(message, copy.location, "put the file itself there")
            other = self._copies.setdefault(name, copy)
            if _endings(other)[0] != endings[0]:
                message = f'{name} could be "{copy.path}" or "{other.path}"'
                raise fault(message, copy.location, "keep their folders in the data folder")
        files = [file for name in found for file in self._files(name)]
        self._claimed.update(file.name for file in files)
        return files

    def meant_for(self, table: Table, loading: Loading) -> Iterator[str]:
        """The unclaimed files that the table would get, if they had another extension."""
        own = glob_escape(_own_name(table)[1])
        globs = [f"{stem_of(glob)}.*" for glob in loading.files] or [f"{own}.*", f"{own}/**"]
        patterns = [PurePosixPath(glob.casefold()).parts for glob in globs]
        patterns += [(*pattern, "**") for pattern in patterns]  # in an archive
        for name in self.unclaimed():
            if not is_note(name) and any(matches(name, pattern) for pattern in patterns):
                yield name

    def _named(self, table: Table, loading: Loading) -> list[DataFile]:
        own = _own_name(table)[1]
        places = self._places.get(own, {})
        files = self._data(places.get(own, ()), table) or self._nested(table, loading, places)
        for file in files:
            owner = self._owners.setdefault(file.name, table.name)
            if owner != table.name:
                message = f"both {owner} and {table.name} claim this file by its name"
                fix = loading.fix("rename one table", "give each its own glob with `files`")
                raise file.fault(message, fix=fix)
        return files

    def _nested(
        self, table: Table, loading: Loading, places: Mapping[str, list[str]]
    ) -> list[DataFile]:
        """In the one other folder that has its name, or else in the one sheet.

        What lies in the folder of another table, or of a namesake's schema, is that table's.
        """
        schema, own = _own_name(table)
        taken = {s for s, name in self._tables if name == own and s != schema}
        taken |= {name for _, name in self._tables}
        free = (n for place, n in places.items() if taken.isdisjoint(place.split("/")[:-1]))
        found = [files for names in free if (files := self._data(names, table))]
        books = (name for name in self._paths if not found and extension_of(name) in WORKBOOKS)
        sheets = (file for name in books for file in self._files(name))
        found += [[file] for file in sheets if loosely(file.sheet) == own]
        if found[1:]:
            names = " or ".join(files[0].name for files in found)
            fix = loading.fix("give --data the folder that is meant", "name it with `files`")
            raise fault(f"{table.name} could be loaded from {names}", table.location, fix)
        return found[0] if found else []

    def _data(self, names: Iterable[str], table: Table) -> list[DataFile]:
        files = [f for name in names for f in self._files(name) if looks_like_data(f.name)]
        return sheets_for(table, _own_name(table)[1], without_originals(files))

    def unclaimed(self) -> Iterator[str]:
        for name in self._paths:
            inside = [file.name for file in self._listed.get(name, ())] or [name]
            yield from (each for each in inside if each not in self._claimed)

    def _matching(self, pattern: tuple[str, ...], table: Table) -> Iterator[DataFile]:
        archives = [pattern[:end] for end, part in enumerate(pattern, 1) if is_archive(part)]
        archives += [pattern[:-1]] * (extension_of("/".join(pattern[:-1])) in WORKBOOKS)
        for name in self._paths:
            if matches(name, pattern):
                files = [f for f in self._files(name) if not f.member or looks_like_data(f.name)]
                yield from sheets_for(table, _own_name(table)[1], files)
            elif any(matches(name, archive) for archive in archives):
                yield from (f for f in self._files(name) if matches(f.name, pattern))

    def _files(self, name: str) -> list[DataFile]:
        if name not in self._listed:
            each = self._each if is_tar(name) else map
            [files] = each(partial(files_in, name=name), [self._paths[name]])
            self._listed[name] = completed(files, self._described)
        return self._listed[name]


def described_files(paths: Mapping[str, Path]) -> dict[str, DataFile]:
    """By name, the files of those folders that have an FTS file."""
    folders = {path.parent for name, path in paths.items() if ".fts" in name.lower()}
    near = (n for n, path in paths.items() if folders and path.parent in folders and path.is_file())
    files = [DataFile(name, paths[name], paths[name].stat().st_size) for name in near]
    return {file.name: file for file in with_fts(files)}


def completed(files: list[DataFile], described: Mapping[str, DataFile]) -> list[DataFile]:
    """What `files_in` gave, with their FTS files, and with sheets in the place of workbooks."""
    whole = with_fts(files) if files[1:] else [described.get(file.name, file) for file in files]
    return [sheet for file in whole for sheet in sheets_of(file)]


def walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Follows links to folders, unless they lead in a circle."""
    with reporting_damage(str(folder)):
        paths = sorted(path for path in folder.iterdir() if not is_system_file(path.name))
    are_folders = [path.is_dir() for path in paths]
    real = folder.resolve() if any(are_folders) else folder  # only these can be in a circle
    if real in above:
        return
    for path, is_folder in zip(paths, are_folders, strict=True):
        yield from walk(path, (*above, real)) if is_folder else [path]
