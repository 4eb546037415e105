"""From files to a linked project: each file goes to the reader of its language."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from os import PathLike
from pathlib import Path, PurePath

from lineage.model import Diagnostics, Project
from lineage.readers.definitions import Definitions, SourceFile
from lineage.readers.files import read_files
from lineage.readers.linking import link
from lineage.readers.yaml_document import Value, read_documents

AnyPath = str | PathLike[str]

SQL_DIALECTS = ("postgres", "duckdb", "snowflake", "bigquery", "spark", "trino")
_ENTITY_KINDS = {"spec", "mapping", "metrics", "marts", "catalog", "steps"}


def load_project(
    model: AnyPath | Iterable[AnyPath] | Mapping[str, str], dialect: str = "postgres"
) -> Project:
    """Read a model: a path, several, or a mapping of file names to texts.

    `dialect` is that of the `.sql` files. Raises LineageError with every fault that it finds.
    """
    diagnostics = Diagnostics()
    if isinstance(model, Mapping):
        files = [SourceFile(name, text) for name, text in model.items()]
    else:
        paths = [model] if isinstance(model, (str, PathLike)) else model
        files = read_files(map(Path, paths), diagnostics)
    files.sort(key=lambda file: file.name)

    scripts, manifests = [], []
    documents: dict[str, list[Value]] = {}
    for file in files:
        suffix = PurePath(file.name).suffix.lower()
        if suffix == ".sql":
            scripts.append(file)
        elif suffix == ".json":
            manifests.append(file)
        else:
            with diagnostics.collecting():
                for document in read_documents(file, diagnostics):
                    documents.setdefault(_language(document), []).append(document)

    definitions = Definitions()
    if scripts:
        import_module("lineage.readers.sql").read(scripts, dialect, definitions, diagnostics)
    if manifests:
        import_module("lineage.readers.dbt").read(manifests, definitions, diagnostics)
    for language, group in documents.items():
        import_module(f"lineage.readers.{language}").read(group, definitions, diagnostics)
    return link(definitions, diagnostics, {file.name: file.text for file in files})


def _language(document: Value) -> str:
    """The name of the reader for a YAML document."""
    keys = document.mapping().keys()
    return "entities" if any(f"{kind}_version" in keys for kind in _ENTITY_KINDS) else "domain"
