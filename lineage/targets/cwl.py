"""A CWL workflow with a step for each table. It carries a copy of the model, and runs `lineage`."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from lineage.compiler.statements import has_statements
from lineage.model import Location, Project, Table, TableKind
from lineage.sql.dialects import traits_of
from lineage.targets import sql
from lineage.targets.escaping import (
    Entry,
    Names,
    filled,
    is_plain,
    safe_name,
    unsupported,
    yaml_text,
)
from lineage.targets.tool_project import engine_for
from lineage.targets.write_artifacts import Artifact

_VERSION = {"cwlVersion": "v1.2"}
_TOOL, _DATABASE = "build_table.cwl", "warehouse.duckdb"
_SHARED = ("model", "data", "database")


def artifacts(project: Project, dialect: str) -> list[Artifact]:
    engine_for("cwl", dialect, project)
    is_file, model = traits_of(dialect).tool_connection == "file", list(_model_files(project))
    # Refuse now what a step would. Only a run knows the columns of an external table.
    if all(table.kind != TableKind.EXTERNAL for table in project.tables.values()):
        sql.artifacts(project, dialect)
    return [
        Artifact("workflow.cwl", yaml_text(_workflow(project, is_file)), "workflow"),
        Artifact(_TOOL, yaml_text(_tool(project, is_file)), "tool"),
        *model,
    ]


def _workflow(project: Project, is_file: bool) -> Entry:
    tables = list(filter(has_statements, project.tables.values()))
    if not tables:
        raise unsupported("this model has no table to build", None, "name another model with -m")
    names, steps = Names(*_SHARED, "warehouse", "logs"), dict[str, Entry]()
    for table in tables:
        before = next(reversed(steps), None)
        steps[names.claim(table.schema, table.relation)] = _step(table, before, is_file)
    logs = {"outputSource": [f"{step}/log" for step in steps], "linkMerge": "merge_flattened"}
    outputs: Entry = {"logs": {"type": "File[]", **logs}}
    if is_file:
        outputs["warehouse"] = {"type": "File", "outputSource": f"{[*steps][-1]}/built"}
    return {
        **_VERSION,
        "class": "Workflow",
        "doc": "Builds each table in turn, since a run has the database to itself.",
        "requirements": {"MultipleInputFeatureRequirement": {}},
        "inputs": _inputs(project, is_file),
        "outputs": outputs,
        "steps": steps,
    }


def _inputs(project: Project, is_file: bool) -> Entry:
    loadings = [table.loading for table in project.tables.values() if table.loading]
    folders = {one.data_folder and one.data_folder.resolve() for one in loadings}
    data: Entry = {"type": "Directory" if loadings else "Directory?", "doc": "The data files."}
    if len(folders) == 1 and (folder := folders.pop()) and folder.is_dir():
        data["default"] = {"class": "Directory", "location": folder.as_uri()}
    database = {"type": "File?", "doc": "A DuckDB file to start from. It is copied, not changed."}
    return {
        "model": {"type": "Directory", "default": {"class": "Directory", "location": "model"}},
        "data": data,
        "database": database if is_file else {"type": "string", "doc": "A postgresql:// URL."},
    }


def _step(table: Table, before: str | None, is_file: bool) -> Entry:
    given: Entry = {name: name for name in _SHARED}
    given["table"] = {"default": table.name}  # unlike valueFrom, it is never an expression
    if before:
        given |= {"database": f"{before}/built"} if is_file else {"after": f"{before}/log"}
    # The first step has made a copy of its own, which the others need not copy again.
    in_place = before and is_file and {"InplaceUpdateRequirement": {"inplaceUpdate": True}}
    step = filled(doc=table.description, run=_TOOL, hints=in_place)
    return step | {"in": given, "out": ["built", "log"] if is_file else ["log"]}


def _tool(project: Project, is_file: bool) -> Entry:
    def option(kind: str, name: str) -> Entry:
        return {"type": kind, "inputBinding": {"prefix": f"--{name}=", "separate": False}}

    inputs = {
        "model": option("Directory", "model"),
        "data": option("Directory?", "data"),
        "table": option("string", "table"),
    }
    written = sorted(
        {t.dialect for t in project.tables.values() if not traits_of(t.dialect).native}
    )
    command = ["lineage", "run", *(f"--dialect={name}" for name in written)]
    outputs: Entry = {"log": {"type": "stdout"}}
    if is_file:
        inputs["database"] = {"type": "File?"}
        command.append(f"--db={_DATABASE}")
        outputs["built"] = {"type": "File", "outputBinding": {"glob": _DATABASE}}
        staged = {"entryname": _DATABASE, "entry": "$(inputs.database)", "writable": True}
        needs: Entry = {"InitialWorkDirRequirement": {"listing": [staged]}}
    else:
        inputs |= {"database": option("string", "db"), "after": {"type": "File?"}}
        needs = {"NetworkAccess": {"networkAccess": True}, "WorkReuse": {"enableReuse": False}}
    tool: Entry = {**_VERSION, "class": "CommandLineTool", "baseCommand": command}
    return tool | {"requirements": needs, "inputs": inputs, "stdout": "run.log", "outputs": outputs}


def _model_files(project: Project) -> Iterator[Artifact]:
    """In one folder. Files are read in the order of their names, so the copies keep that order."""
    names = sorted(project.texts.keys() - project.workflow_files)
    paths = {name: PurePosixPath(name) for name in names}
    for name in (name for name, path in paths.items() if path.suffix.lower() == ".json"):
        message = "a workflow cannot carry the project that this manifest describes"
        raise unsupported(message, Location(name), "build that project with its own tool")
    own = [path.name for path in paths.values()]
    are_fit = own == sorted(set(own)) and all(is_plain(path.stem) for path in paths.values())
    for number, (name, path) in enumerate(paths.items(), 1):
        stem = path.stem if are_fit else f"{number:04}_{safe_name(path.stem)}"
        suffix = ".sql" if path.suffix.lower() == ".sql" else ".yaml"
        yield Artifact(f"model/{stem}{suffix}", project.texts[name], "model")
