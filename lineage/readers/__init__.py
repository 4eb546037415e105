"""Text in, model out. Nothing outside this package knows a model language.

Start at `load_project`. It hands each file to the reader of its language, a subpackage whose
`read` adds to one `Definitions`, and then `linking.link` makes the project.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module
from os import PathLike, fspath
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

from lineage.model import Diagnostic, Diagnostics, Gap, LineageError, Location, Project
from lineage.model.diagnostics import counted
from lineage.model.error_classes import SpecParseError, classified
from lineage.model.versions import Purpose
from lineage.process_settings import our_settings
from lineage.readers import find_files
from lineage.readers.definitions import Definitions, SourceFile
from lineage.readers.settings import Settings, find_settings, model_at, variable_texts
from lineage.sql.dialects import script_dialects

if TYPE_CHECKING:
    from lineage.readers.yaml import Value


__all__ = ["SQL_DIALECTS", "load_project"]


AnyPath = str | PathLike[str]

SQL_DIALECTS = tuple(script_dialects())
_EMPTY = "this file is empty"
_SQLMESH = re.compile(r"(?im)(?:^|\*/)[ \t]*(MODEL|AUDIT|METRIC)\s*\(")


@our_settings()
def load_project(
    model: AnyPath | Iterable[AnyPath] | Mapping[str, str] | None = None,
    dialect: str | None = None,
    allow_gaps: bool = False,
    *,
    dialects: Mapping[str, str] | None = None,
    vars: Mapping[str, Any] | None = None,
    exclude: Iterable[str] = (),
) -> Project:
    """Read a model: a path or a database's URL, several, or a mapping of file names to texts.

    What is not given comes from `lineage.toml`. `dialect` is that of the `.sql` files, by default
    postgres. Raises LineageError with every fault that it finds. With `allow_gaps`, the faults are
    in `gaps` and `errors` instead.
    """
    texts = None
    if isinstance(model, Mapping):
        settings, texts = Settings(), model
    else:
        paths = [model] if isinstance(model, (str, PathLike)) else model or ()
        settings = find_settings(model_at(fspath(path)) for path in paths)
    settings = settings.overridden(
        dialect=dialect,
        dialects=dialects,
        vars=variable_texts(vars or {}),
        exclude=[exclude] if isinstance(exclude, str) else list(exclude),
    )
    return read_project(settings, allow_gaps, texts)


class Found(NamedTuple):
    """A model's files as they were at one moment."""

    files: list[SourceFile]
    passed_over: dict[str, str]
    unreadable: list[Diagnostic]


def find_model(settings: Settings) -> Found:
    """Raises LineageError."""
    passed_over, unreadable = dict[str, str](), Diagnostics()
    files = find_files.model_files(settings, passed_over, unreadable)
    return Found(sorted(files, key=lambda file: file.name), passed_over, list(unreadable))


@our_settings(allocations=10_000_000)
def read_project(
    settings: Settings,
    allow_gaps: bool = True,
    given: Mapping[str, str] | None = None,
    found: Found | None = None,
    purpose: Purpose = Purpose.GRAPH,
) -> Project:
    """`given` has texts to read in the place of the settings' models. Raises LineageError."""
    from lineage.readers.fault_gaps import link_with_gaps  # the stored index needs no sqlglot

    if given is not None:
        found = Found([SourceFile(name, given[name]) for name in sorted(given)], {}, [])
    files, passed_over, unreadable = found = found or find_model(settings)
    diagnostics = Diagnostics()
    definitions = Definitions(passed_over=dict(passed_over), purpose=purpose)
    diagnostics.add(*unreadable)
    texts = {file.name: file.text for file in files}
    by_suffix: dict[str, list[SourceFile]] = {".sql": [], ".json": [], ".yaml": []}
    for file in files:
        suffix = PurePath(file.name).suffix.lower()
        suffix = ".sql" if suffix in (".ddl", ".pgsql", ".psql") else suffix
        by_suffix.get(suffix, by_suffix[".yaml"]).append(file)
    catalogs = _catalogs(settings, diagnostics) if given is None else {}
    of_databases = [script for scripts in catalogs.values() for script in scripts]
    texts |= {script.name: script.text for script in of_databases}
    if by_suffix[".sql"] or catalogs:
        others = "\n".join(file.text for file in by_suffix[".yaml"] + by_suffix[".json"]).lower()
        scripts = [replace(file, other_languages=others) for file in by_suffix[".sql"]]
        by_suffix[".sql"] = _read_sql(scripts, catalogs, settings, texts, definitions, diagnostics)
    if manifests := by_suffix[".json"]:
        import_module("lineage.readers.dbt").read(manifests, settings, definitions, diagnostics)
    if by_suffix[".yaml"]:
        _read_yaml(by_suffix[".yaml"], definitions, diagnostics)
    for step in definitions.last_steps:
        step({table.name for table in definitions.tables} | definitions.broken)
    _pass_over_scripts(by_suffix[".sql"], definitions, diagnostics)
    if (
        (files or definitions.passed_over)
        and not catalogs
        and _defines_nothing(definitions, diagnostics)
    ):
        if len(projects := find_files.dbt_projects(definitions.passed_over)) == 1:
            return read_project(replace(settings, models=(Path(projects[0]),)), allow_gaps)
        diagnostics.add(_no_table(files, definitions.passed_over))
        diagnostics.settle(texts)
    texts = {name: text for name, text in texts.items() if name not in definitions.passed_over}
    project = link_with_gaps(definitions, diagnostics, texts)
    if "tables" in settings.options:
        project = import_module("lineage.readers.file_settings").with_file_settings(
            project, settings
        )
    if purpose:
        from lineage.readers.built_sql_reads import with_any_table_read
        from lineage.readers.sql.running.order_steps import with_steps_in_order

        project = with_steps_in_order(project, purpose is Purpose.RUN_IN_ORDER)
        project = with_any_table_read(project)
    elif not catalogs and (definitions.needs_lowering or project.not_run):
        is_changed = any(gap.changes_rows for gap in project.not_run)
        purpose = Purpose.RUN_IN_ORDER if is_changed else Purpose.RUN
        again = partial(read_project, settings, True, given, found, purpose)
        project = replace(
            project, lowering=again if is_changed or definitions.needs_lowering else None
        )
    if catalogs:
        from lineage.readers.database.catalog_scripts import with_our_faults

        project = replace(with_our_faults(project, of_databases), databases=settings.databases)
    if project.errors and not (allow_gaps and (project.tables or by_suffix[".sql"])):
        said = sorted(
            (*project.warnings, *project.errors), key=lambda d: d.location or Location("")
        )
        raise classified(LineageError(*said))
    consumers = definitions.consumers(project.tables, late := Diagnostics())
    return replace(
        project,
        entities=definitions.entities,
        reconciliations=definitions.reconciliations,
        marts=definitions.marts,
        metrics=definitions.metrics,
        workflows=definitions.workflows,
        routines=definitions.routines,
        consumers=consumers,
        warnings=(*project.warnings, *late),
        workflow_files=frozenset(definitions.workflow_files),
        passed_over=dict(sorted(definitions.passed_over.items())),
    )


def _catalogs(settings: Settings, diagnostics: Diagnostics) -> dict[str, list[SourceFile]]:
    """By dialect. A database gives only what the models before it do not define, files first."""
    if not (databases := settings.databases):
        return {}
    from lineage.readers.database.catalog_scripts import catalog_scripts

    found: dict[str, list[SourceFile]] = {}
    for at, db in enumerate(databases):
        earlier: tuple[Path | str, ...] = (*settings.paths, *databases[:at])
        others = read_project(replace(settings, models=earlier)) if earlier else None
        dialect, scripts = catalog_scripts(db, settings, others)
        if not (scripts or earlier):
            diagnostics.warn("the database has no table", None, "check its name")
        found.setdefault(dialect, []).extend(scripts)
    return found


def _read_sql(
    files: list[SourceFile],
    catalogs: Mapping[str, list[SourceFile]],
    settings: Settings,
    texts: dict[str, str],
    definitions: Definitions,
    diagnostics: Diagnostics,
) -> list[SourceFile]:
    """Returns the files, with SQLMesh's models as scripts."""
    from lineage.readers.sql.prepare_scripts import prepared
    from lineage.readers.sql.read_scripts import read
    from lineage.readers.sql.sqlmesh_models import as_script

    likely = (file for file in files if _SQLMESH.search(file.text))
    found = (as_script(file, find_files.dialect_of(file, settings), definitions) for file in likely)
    models = {pair[0].name: pair for pair in found if pair}
    files = [file for file in files if file.name not in models]
    scripts = prepared(files, settings, texts)
    for model, dialect in (pair for pair in models.values() if pair[0].text):
        own = prepared([model], replace(settings, dialect=dialect, dialects={}), texts)
        scripts.setdefault(dialect, []).extend(own[dialect])
        files.append(model)
    for dialect in {**scripts, **catalogs}:
        read(
            [*catalogs.get(dialect, ()), *scripts.get(dialect, ())],
            dialect,
            definitions,
            diagnostics,
        )
    return files


def _pass_over_scripts(
    files: list[SourceFile], definitions: Definitions, diagnostics: Diagnostics
) -> None:
    """Pass over a folder's scripts that define nothing, unless a query in one may write."""
    idle = {
        file.name: kind
        for file in files
        if file.inner_name and (kind := find_files.kind_of_script(file.text))
    }

    def is_idle(gap: Gap) -> bool:
        return gap.location.file in idle and (
            gap.is_error or (not gap.writes and not gap.writes_any)
        )

    definitions.gaps[:] = [gap for gap in definitions.gaps if not is_idle(gap)]
    diagnostics.forget(idle)
    for gap in definitions.gaps:
        idle.pop(gap.location.file, None)
    definitions.passed_over |= idle
    for file in files:
        if not file.inner_name and find_files.kind_of_script(file.text) == find_files.EMPTY:
            diagnostics.warn(_EMPTY, Location(file.name), "fill it, or remove it")


def _read_yaml(files: list[SourceFile], definitions: Definitions, diagnostics: Diagnostics) -> None:
    from lineage.readers.yaml import read_documents
    from lineage.readers.yaml.recognise import ENTITY_KEY, is_meant_as_model, language_of

    if any("cwlVersion" in file.text for file in files):
        files = import_module("lineage.readers.cwl").without_imported_files(files, definitions)
    documents: dict[str, list[Value]] = {}
    for file in files:
        faults, found = Diagnostics(), list["Value"]()
        with faults.collecting():
            found = read_documents(file, faults)
        if file.inner_name and not is_meant_as_model(file, found):
            kind = find_files.OTHER_YAML if found or any(faults) else find_files.EMPTY
            definitions.passed_over[file.name] = kind
            continue
        if not found and not list(faults):
            diagnostics.warn(_EMPTY, Location(file.name), "fill it, or remove it")
        with faults.collecting():
            for document in found:
                documents.setdefault(language_of(file, document.mapping()), []).append(document)
        code = SpecParseError.__name__ if ENTITY_KEY.search(file.text) else ""
        diagnostics.add(*(replace(one, code=code) for one in faults))
        if code and list(faults) and not found:
            definitions.unread.add(file.name)
    # Workflows come last, since their steps name the others' tables.
    for language, group in sorted(documents.items(), key=lambda pair: pair[0] == "cwl"):
        import_module(f"lineage.readers.{language}").read(group, definitions, diagnostics)


def _defines_nothing(definitions: Definitions, diagnostics: Diagnostics) -> bool:
    own = (definitions.tables, definitions.functions, definitions.entities, definitions.workflows)
    said = (*diagnostics, *(gap.diagnostic for gap in definitions.gaps))
    return not any(own) and not any(found.severity == "error" for found in said)


def _no_table(files: list[SourceFile], passed_over: Mapping[str, str]) -> Diagnostic:
    if projects := find_files.dbt_projects(passed_over):
        fix = f"give -m one or more of {', '.join(projects)}"
        return Diagnostic("this folder holds several dbt projects, and no other model", fix=fix)
    fix = "add a table to it, or name another model with -m"
    if passed_over:
        fix = f"passed over {counted(len(passed_over), 'file')}; to see why, give one to -m"
    at = next((Location(file.name) for file in files if file.name not in passed_over), None)
    return Diagnostic("this model defines no table", at, fix)
