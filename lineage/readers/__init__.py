"""Text in, model out. Nothing outside this package knows a model language.

Start at `load_project`. It hands each file to the reader of its language, a subpackage whose
`read` adds to one `Definitions`, and then `linking.link` makes the project.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from lineage.model import Diagnostics, LineageError, Location, Project
from lineage.model.error_classes import SpecParseError, classified
from lineage.process_settings import our_settings
from lineage.readers.definitions import Definitions, SourceFile, read_files
from lineage.readers.linking import link
from lineage.sql.dialects import script_dialects

if TYPE_CHECKING:
    from lineage.readers.yaml import Value


__all__ = ["SQL_DIALECTS", "load_project"]


AnyPath = str | PathLike[str]

SQL_DIALECTS = tuple(script_dialects())
_ENTITY_KEY = re.compile(r"\b(spec|mapping|metrics|marts|catalog|steps)_version\b")


@our_settings(allocations=100_000)
def load_project(
    model: AnyPath | Iterable[AnyPath] | Mapping[str, str],
    dialect: str = "postgres",
    allow_gaps: bool = False,
) -> Project:
    """Read a model: a path, several, or a mapping of file names to texts.

    `dialect` is that of the `.sql` files. Raises LineageError with every fault that it finds.
    With `allow_gaps`, SQL that does not parse or resolve is in `gaps` and `errors` instead.
    """
    diagnostics = Diagnostics()
    if isinstance(model, Mapping):
        files = [SourceFile(name, text) for name, text in model.items()]
    else:
        paths = [model] if isinstance(model, (str, PathLike)) else model
        files = read_files(map(Path, paths), diagnostics)
    files.sort(key=lambda file: file.name)

    definitions = Definitions()
    by_suffix: dict[str, list[SourceFile]] = {".sql": [], ".json": [], ".yaml": []}
    for file in files:
        by_suffix.get(PurePath(file.name).suffix.lower(), by_suffix[".yaml"]).append(file)
    if by_suffix[".sql"]:
        others = "\n".join(file.text for file in by_suffix[".yaml"] + by_suffix[".json"]).lower()
        scripts = [replace(file, other_languages=others) for file in by_suffix[".sql"]]
        import_module("lineage.readers.sql").read(scripts, dialect, definitions, diagnostics)
    if manifests := by_suffix[".json"]:
        import_module("lineage.readers.dbt").read(manifests, definitions, diagnostics)
    if by_suffix[".yaml"]:
        count, broken = len(definitions.tables), set(definitions.broken)
        _read_yaml(by_suffix[".yaml"], definitions, diagnostics)
        definitions.strict = {t.name for t in definitions.tables[count:]}
        definitions.strict |= definitions.broken - broken
    for step in definitions.last_steps:
        step({table.name for table in definitions.tables} | definitions.broken)
    _require_definitions(files, definitions, diagnostics)
    texts = {file.name: file.text for file in files}
    try:
        project = link(definitions, diagnostics, texts, allow_gaps=allow_gaps)
    except LineageError as error:
        raise classified(error) from None
    return replace(
        project,
        entities=definitions.entities,
        reconciliations=definitions.reconciliations,
        marts=definitions.marts,
        metrics=definitions.metrics,
        workflows=definitions.workflows,
        routines=definitions.routines,
        consumers=definitions.consumers,
        workflow_files=frozenset(definitions.workflow_files),
    )


def _read_yaml(files: list[SourceFile], definitions: Definitions, diagnostics: Diagnostics) -> None:
    from lineage.readers.yaml import read_documents

    if any("cwlVersion" in file.text for file in files):
        files = import_module("lineage.readers.cwl").without_imported_files(files, definitions)
    documents: dict[str, list[Value]] = {}
    for file in files:
        faults, found = Diagnostics(), []
        with faults.collecting():
            for document in (found := read_documents(file, faults)):
                documents.setdefault(_language(file, document.mapping()), []).append(document)
        code = SpecParseError.__name__ if _ENTITY_KEY.search(file.text) else ""
        diagnostics.add(*(replace(one, code=code) for one in faults))
        if code and list(faults) and not found:
            definitions.unread.add(file.name)
    # Workflows come last, since their steps name the others' tables.
    for language, group in sorted(documents.items(), key=lambda pair: pair[0] == "cwl"):
        import_module(f"lineage.readers.{language}").read(group, definitions, diagnostics)


def _language(file: SourceFile, keys: "Mapping[str, Value]") -> str:
    if "cwlVersion" in keys or file.name.lower().endswith(".cwl"):
        return "cwl"
    if any(map(_ENTITY_KEY.fullmatch, keys)):
        return "entities"
    # One that lacks its version key gets that fault, unless the word is the name of a domain.
    telling = (keys[word] for word in ("entities", "target", "metrics", "marts") if word in keys)
    is_entities = any(value.tag != "map" or "tables" not in value.mapping() for value in telling)
    return "entities" if is_entities else "domain"


def _require_definitions(
    files: list[SourceFile], definitions: Definitions, diagnostics: Diagnostics
) -> None:
    is_defined = any(
        (definitions.tables, definitions.functions, definitions.entities, definitions.workflows)
    )
    said = (*diagnostics, *(gap.diagnostic for gap in definitions.gaps))
    if files and not is_defined and not any(found.severity == "error" for found in said):
        diagnostics.error(
            "this model defines no table",
            Location(files[0].name),
            "add a table to it, or name another model with -m",
        )
