"""Workflows in the Common Workflow Language. Nothing in them is run, evaluated or fetched."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from lineage.model import Diagnostics, did_you_mean, fault
from lineage.model.workflow import Port, Step, Workflow
from lineage.readers.cwl.imported_files import IMPORT, MIXIN, WorkflowFiles, imported_files, key_of
from lineage.readers.cwl.workflow_steps import WorkflowReader, processes_in
from lineage.readers.definitions import Definitions, SourceFile
from lineage.readers.yaml import Value


def read(documents: Sequence[Value], definitions: Definitions, diagnostics: Diagnostics) -> None:
    """Call it after the other readers, whose tables the steps name."""
    files = WorkflowFiles(documents, definitions, diagnostics)
    reader = WorkflowReader(diagnostics)
    for document in documents:
        with diagnostics.collecting():
            for process in processes_in(document, files):
                reader.read(process)
    with diagnostics.collecting():
        definitions.workflows = _with_tables(reader, definitions, diagnostics)
    definitions.workflow_files.update(file.name for file in files.read.values())


def without_imported_files(files: list[SourceFile], definitions: Definitions) -> list[SourceFile]:
    """The files that are left to read, without those that are only parts of a workflow."""
    importing = (file for file in files if IMPORT in file.text or MIXIN in file.text)
    imported = {key for file in importing for key in imported_files(file)}
    parts = [file for file in files if key_of(file) in imported and "cwlVersion" not in file.text]
    definitions.texts.update((file.name, file.text) for file in parts)
    definitions.workflow_files.update(file.name for file in parts)
    return [file for file in files if file not in parts]


InputValues = Mapping[str, tuple[str, ...]]
"""The values of inputs. One that is decided only when the workflow runs has none."""

_EXPRESSION = re.compile(r"\$[({]")
_QUALIFIERS = ("domain", "schema")
_MOST_VALUES = 1_000_000


def _with_tables(
    reader: WorkflowReader, definitions: Definitions, diagnostics: Diagnostics
) -> dict[str, Workflow]:
    """A step of a sub-workflow gets the tables that any of its callers pass down.

    Raises LineageError if there are too many ways down.
    """
    workflows, finder = reader.workflows, _TableFinder(definitions, diagnostics)
    called = {step.workflow for one in workflows.values() for step in one.steps}
    waiting = [(w.name, _defaults(w.inputs)) for w in workflows.values() if w.name not in called]
    found: dict[tuple[str, str], set[str]] = defaultdict(set)
    seen, passed = set(), 0
    while waiting:
        name, given = waiting.pop()
        if name not in workflows or (visit := (name, frozenset(given.items()))) in seen:
            continue
        seen.add(visit)
        for step in workflows[name].steps:
            known = _passed(step, given, _defaults(reader.presets.get((name, step.name), ())))
            if (passed := passed + 1 + sum(map(len, known.values()))) > _MOST_VALUES:
                message = f"the workflows pass down more than {_MOST_VALUES:,} values, the limit"
                raise fault(message, step.location, "nest fewer workflows in each other")
            found[name, step.name].update(finder.tables(step, known))
            if step.workflow:
                waiting.append((step.workflow, known))
    return {
        name: replace(
            one, steps=tuple(replace(s, tables=(*sorted(found[name, s.name]),)) for s in one.steps)
        )
        for name, one in sorted(workflows.items())
    }


def _defaults(inputs: Iterable[Port]) -> InputValues:
    return {port.name: port.default for port in inputs if port.default}


def _passed(step: Step, given: InputValues, presets: InputValues) -> InputValues:
    known = dict(presets)
    for port in step.inputs:
        arriving = [source for source in port.sources if source in given or "/" in source]
        if port.computed and port.computed != "$(self)":
            known[port.name] = () if _EXPRESSION.search(port.computed) else (port.computed,)
        elif arriving:
            known[port.name] = tuple(value for s in arriving for value in given.get(s, ()))
        elif port.default or port.sources:
            known[port.name] = port.default
    return known


class _TableFinder:
    def __init__(self, definitions: Definitions, diagnostics: Diagnostics) -> None:
        self._diagnostics = diagnostics
        self._names = {table.name for table in definitions.tables} | definitions.broken
        self._journals = {table.name for table in definitions.tables if table.journal_of}
        self._domains = {domain.name.lower(): domain.tables for domain in definitions.domains}
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        for name in sorted(self._names):
            for ending in {name, name.partition(".")[2]}:
                self._by_ending[ending.lower()].append(name)

    def tables(self, step: Step, known: InputValues) -> Iterable[str]:
        written = known.get("table", ()) if self._names else ()
        scopes = next(filter(None, map(known.get, _QUALIFIERS)), ())
        is_paired = step.scatter_method == "dotproduct" and len(scopes) == len(written)
        for at, table in enumerate(written):
            for scope in [scopes[at]] if is_paired else scopes or [""]:
                if table and (name := self._find(table, scope.lower(), step)):
                    yield name

    def _find(self, table: str, scope: str, step: Step) -> str | None:
        matches = self._by_ending.get(table.lower().removeprefix("public."), [])
        if scope and "." not in table:
            members = self._domains.get(scope, ())
            inside = (n for n in matches if n in members or n.lower().startswith(f"{scope}."))
            matches = list(inside) or [name for name in matches if "." not in name]
        elif table in matches:
            return table
        # A journal often has its table's name, and is filled by that table's step.
        matches = [name for name in matches if name not in self._journals] or matches
        if len(matches) == 1:
            return matches[0]
        meant = f"{scope}.{table}" if scope and "." not in table else table
        problem = f"could be {' or '.join(matches)}" if matches else "the model does not define"
        self._diagnostics.warn(
            f'the step {step.name} names the table "{meant}", which {problem}',
            step.location,
            "write the table's schema before its name"
            if matches
            else did_you_mean(meant, self._names, "add the table's model with -m"),
        )
        return None
