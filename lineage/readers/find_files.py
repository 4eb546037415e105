"""Finding the model's files in a repository, and telling them from all else that it holds."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from lineage.model import Diagnostics, Location, fault
from lineage.readers.definitions import SourceFile, read_files, shown_name
from lineage.readers.settings import Settings
from lineage.readers.watched_paths import SUFFIXES, is_file, read_bytes, watch

EMPTY, QUERIES, OTHER_YAML = "empty", "only queries", "other YAML"
DBT_PROJECT, PACKAGES = "a dbt project", "installed packages"
"""What is passed over."""

_DBT_FILE, _MANIFEST = "dbt_project.yml", "manifest.json"
_PACKAGE_FOLDERS = {"node_modules", "site-packages", "dbt_packages", "__pycache__"}
_IN_ENVIRONMENTS = {"pyvenv.cfg", "conda-meta"}


def model_files(
    settings: Settings, passed_over: dict[str, str], unreadable: Diagnostics
) -> list[SourceFile]:
    """Each file once. Raises LineageError for a path that holds no model."""
    found: dict[Path, tuple[Path, str]] = {}
    faults = Diagnostics()
    for model in settings.paths:
        with faults.collecting():
            for path, inner_name in _files_at(model, settings, passed_over):
                if not inner_name or path.resolve() not in found:
                    found[path.resolve()] = path, inner_name
    faults.settle({})
    return [
        replace(file, inner_name=inner_name)
        for path, inner_name in found.values()
        for file in read_files([path], unreadable)
    ]


def _files_at(
    path: Path, settings: Settings, passed_over: dict[str, str]
) -> list[tuple[Path, str]]:
    at = Location(shown_name(path))
    if not os.path.isdir(path):  # noqa: PTH112 (Path's raises on a long name)
        if not os.path.exists(path):  # noqa: PTH110
            read_files([path], missing := Diagnostics())
            missing.settle({})
        return [(_manifest_of(path.parent) if path.name == _DBT_FILE else path, "")]
    if (path / _DBT_FILE).exists() or _is_manifest(path / _MANIFEST):
        return [(_manifest_of(path), "")]
    if (files := list(_walk(path, settings, passed_over))) or dbt_projects(passed_over):
        return files
    fix = f"add a file that ends in {', '.join(SUFFIXES)}, or name another folder with -m"
    fix = "exclude less" if settings.exclude else fix
    raise fault("this folder holds no model", at, fix)


def dbt_projects(passed_over: Mapping[str, str]) -> list[str]:
    return [name for name, what in passed_over.items() if what == DBT_PROJECT]


def _walk(top: Path, settings: Settings, passed_over: dict[str, str]) -> Iterator[tuple[Path, str]]:
    def refuse(error: OSError) -> None:
        passed_over[shown_name(Path(error.filename))] = "a folder that cannot be opened"

    watch(top)
    for name, folders, files in os.walk(top, onerror=refuse):
        folder, inner = Path(name), Path(name).relative_to(top)
        is_dbt = _DBT_FILE in files or (_MANIFEST in files and _is_manifest(folder / _MANIFEST))
        has_packages = folder.name in _PACKAGE_FOLDERS or _IN_ENVIRONMENTS & {*files, *folders}
        if folder != top and (is_dbt or has_packages):
            passed_over[shown_name(folder)] = DBT_PROJECT if is_dbt else PACKAGES
            folders.clear()
            continue
        folders[:] = sorted(
            one
            for one in folders
            if one[0] != "."
            and not matches(
                settings.exclude, f"{(inner / one).as_posix()}/", folder / one, settings
            )
        )
        for one in folders:
            watch(folder / one)
        for path in (folder / one for one in files if one[0] != "."):
            if path.suffix.lower() in SUFFIXES and path.stem != "mkdocs" and path.is_file():
                inner_name = (inner / path.name).as_posix()
                if not matches(settings.exclude, inner_name, path, settings):
                    yield path, inner_name


def matches(globs: Sequence[str], inner_name: str, path: Path | None, settings: Settings) -> bool:
    """As in .gitignore. A glob starts at the model's folder, or at that of the settings."""
    if not globs:
        return False
    if _matcher(tuple(globs))(inner_name):
        return True
    anchored = tuple(glob for glob in globs if "/" in glob.rstrip("/") or glob[:1] == "!")
    from_root = Path(os.path.relpath(path, settings.root)).as_posix() if path else ""
    return _matcher(anchored)(from_root + "/" * inner_name.endswith("/"))


@cache
def _matcher(globs: tuple[str, ...]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    lines = [re.sub(r"^\./", "/", glob.replace("\\", "/")) for glob in globs]
    try:
        return GitIgnoreSpec.from_lines(lines).match_file
    except (ValueError, re.error):
        raise fault(
            f"one of {', '.join(globs)} is no glob", fix="write it as in .gitignore"
        ) from None


def dialect_of(file: SourceFile, settings: Settings) -> str:
    """A glob may also name the model's folder itself."""
    if not settings.dialects:
        return settings.dialect
    whole = Path(os.path.relpath(file.path, settings.root)).as_posix() if file.path else file.name
    names = (file.inner_name or file.name, *[whole] * (not whole.startswith("..")))
    by_glob = reversed(list(settings.dialects.items()))
    own = (dialect for glob, dialect in by_glob if any(map(_matcher((glob,)), names)))
    return next(own, settings.dialect)


def _is_manifest(path: Path) -> bool:
    """Browsers' extensions and web apps have files of this name too."""
    if not is_file(path):
        return False
    head = read_bytes(path, 4096).replace(b"\0", b"")
    return bool(
        re.search(rb'"(dbt_schema_version"|dbt_version"|(model|seed|source|test)\.\w+\.)', head)
    )


def _manifest_of(folder: Path) -> Path:
    places = [".", "target", "docs"]
    for file in read_files([folder / _DBT_FILE], Diagnostics()):
        if said := re.search(r"""(?m)^target-path:\s*["']?([^"'#\n{]+)""", file.text):
            places.insert(1, said[1].strip())
    places.insert(1, os.environ.get("DBT_TARGET_PATH", "."))
    for place in places:
        if _is_manifest(path := folder / place / _MANIFEST):
            return path
    raise fault(
        f"this dbt project has no {places[2]}/{_MANIFEST}",
        Location(shown_name(folder)),
        "run `dbt docs generate` in it; `dbt compile` will do, but gives no columns of sources",
    )


_NO_CODE = re.compile(
    r"""--[^\n]*|/\*.*?\*/|^[ \t]*(\#[ !]|\\(echo|pset|timing|x)\b)[^\n]*
    | '[^']*'|"[^"\n]*"|`[^`\n]*`|\[[\w ]+\]|\bfor\s+update\b""",
    re.DOTALL | re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_WRITES = re.compile(
    r"\b(alter|call|copy|create|delete|drop|exec(ute)?|insert|into|merge|truncate|update)\b|\\"
    r"|;\s*(?![\s;(]|\Z|(declare|describe|explain|go|print|select|set|show|use|with)\b)",
    re.IGNORECASE,
)


def kind_of_script(text: str) -> str:
    """EMPTY or QUERIES, else nothing. It goes by words, as the dialect may be any."""
    code = _NO_CODE.sub(" ", text)
    if not code.strip("; \t\r\n"):
        return EMPTY
    return "" if _WRITES.search(f";{code}") or "select" not in code.lower() else QUERIES
