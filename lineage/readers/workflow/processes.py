"""Finding the process that a step runs: in the same file, or in a local one."""

from typing import NamedTuple

from lineage.model import did_you_mean, fault
from lineage.readers.workflow.directives import Directives, Part
from lineage.readers.workflow.shapes import short_name
from lineage.readers.yaml_document import Value

WORKFLOW = "Workflow"
_CLASSES = (WORKFLOW, "CommandLineTool", "ExpressionTool", "Operation")


class Process(NamedTuple):
    name: str
    part: Part

    @property
    def kind(self) -> str:
        """Raises LineageError."""
        kind = self.part["class"].text()
        if kind not in _CLASSES:
            message = f'"{kind}" is not a class of CWL' if kind else "this process has no class"
            fix = did_you_mean(kind, _CLASSES, f"add `class:` with one of {', '.join(_CLASSES)}")
            raise fault(message, self.part.location, fix)
        return kind


def processes_in(document: Value, directives: Directives) -> list[Process]:
    name, root = directives.files.short_name(document.file), directives.root(document)
    own = ((short_name(item["id"].text()), item) for item in root["$graph"].items())
    packed = [Process(name if id_ == "main" else f"{name}#{id_}", item) for id_, item in own]
    return packed or [Process(name, root)]


def find_process(reference: Part) -> Process | None:
    """None, after a warning, if the file is not there. Raises LineageError."""
    path, _, wanted = reference.text().partition("#")
    document = reference.directives.files.document(reference.value, reference.base)
    if not document:
        return None
    processes = processes_in(document, reference.directives)
    if "$graph" not in document.mapping() and path:
        return processes[0]
    by_id = {short_name(one.part["id"].text()): one for one in processes}
    if (wanted := wanted or "main") not in by_id:
        fix = did_you_mean(wanted, by_id, "name a process of that file's $graph")
        raise fault(f'there is no process "#{wanted}"', reference.location, fix)
    return by_id[wanted]
