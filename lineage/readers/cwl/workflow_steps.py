"""A workflow's inputs, steps and outputs, and what connects them."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from lineage.model import Diagnostics, LineageError, Location, did_you_mean, fault
from lineage.model.masking import masked_text, masked_values
from lineage.model.workflow import Port, Step, Workflow
from lineage.readers.cwl.imported_files import IMPORT, CwlValue, WorkflowFiles, is_remote
from lineage.readers.yaml import Value

WORKFLOW = "Workflow"
_CLASSES = (WORKFLOW, "CommandLineTool", "ExpressionTool", "Operation")


class Process(NamedTuple):
    name: str
    part: CwlValue

    @property
    def kind(self) -> str:
        """Raises LineageError."""
        kind = self.part["class"].text()
        if kind not in _CLASSES:
            message = f'"{kind}" is not a class of CWL' if kind else "this process has no class"
            fix = did_you_mean(kind, _CLASSES, f"add `class:` with one of {', '.join(_CLASSES)}")
            raise fault(message, self.part.location, fix)
        return kind


def processes_in(document: Value, files: WorkflowFiles) -> list[Process]:
    name, root = files.short_name(document.file), files.root(document)
    own = ((short_name(item["id"].text()), item) for item in root["$graph"].items())
    packed = [Process(name if id_ == "main" else f"{name}#{id_}", item) for id_, item in own]
    return packed or [Process(name, root)]


def find_process(reference: CwlValue) -> Process | None:
    """None, after a warning, if the file is not there. Raises LineageError."""
    path, _, wanted = reference.text().partition("#")
    document = reference.files.document(reference.value, reference.base)
    if not document:
        return None
    processes = processes_in(document, reference.files)
    if "$graph" not in document.mapping() and path:
        return processes[0]
    by_id = {short_name(one.part["id"].text()): one for one in processes}
    if (wanted := wanted or "main") not in by_id:
        fix = did_you_mean(wanted, by_id, "name a process of that file's $graph")
        raise fault(f'there is no process "#{wanted}"', reference.location, fix)
    return by_id[wanted]


_DEEPEST = 6


@dataclass(frozen=True, slots=True)
class Entry:
    """An input, an output or a step."""

    name: str
    location: Location
    part: CwlValue
    shorthand: str
    """The field that `part` stands for, if it is not a mapping."""

    def unfollowed(self, key: str) -> CwlValue:
        if self.part.is_map:
            return self.part.unfollowed(key)
        return self.part if key == self.shorthand else self.part.null()

    def __getitem__(self, key: str) -> CwlValue:
        return self.unfollowed(key).followed()


def short_name(identifier: str) -> str:
    """The last part of an id, which a packed file writes as `#main/step/input`."""
    return identifier.rpartition("#")[2].rpartition("/")[2]


def entries(part: CwlValue, shorthand: str) -> list[Entry]:
    """From a list of mappings with an `id`, or from a mapping by id."""
    found: dict[str, Entry] = {}
    for entry in _entries(part, shorthand):
        if found.setdefault(entry.name, entry) is not entry:
            fix = f"rename it, or the one at {found[entry.name].location}"
            raise fault(f'the id "{entry.name}" is repeated', entry.location, fix)
    return list(found.values())


def _entries(part: CwlValue, shorthand: str) -> Iterator[Entry]:
    if not part.is_list:
        for key, (at, item) in part.written().items():
            yield Entry(short_name(key), at, item.followed(), shorthand)
        return
    for item in part.items():
        if not (name := (item["id"] if item.is_map else item).text()):
            raise fault("this entry has no id", item.location, "add `id: NAME` to it")
        yield Entry(short_name(name), item.location, item, "id")


def description(subject: CwlValue | Entry) -> str:
    """The label, and then the documentation."""
    parts = (part for key in ("label", "doc") for part in subject[key].items())
    return "\n\n".join(part.text().strip() for part in parts)


def type_text(part: CwlValue, depth: int = 0) -> str:
    """As CWL abbreviates it: `File?`, `string[]`."""
    if depth > _DEEPEST or not (part or depth):
        return ""
    if part.is_map:
        if not part["items"]:
            return type_text(part["type"], depth + 1)
        items = type_text(part["items"], depth + 1)
        return f"({items})[]" if "|" in items else f"{items}[]"
    if part.is_list:
        kinds = dict.fromkeys(type_text(item, depth + 1) for item in part.items())
        return " | ".join(kind for kind in kinds if kind != "null") + "?" * ("null" in kinds)
    return short_name(part.text()) or "null"


def _shown(part: CwlValue) -> str:
    """A default, in short. A local file is shown without its folders."""
    if part.is_list:
        return "[…]"
    if not part.is_map:
        return part.text()
    if part["class"].value.node.value not in ("File", "Directory"):
        return "{…}"
    place = (part["location"] or part["path"] or part["class"]).text()
    is_remote = "://" in place and not place.startswith("file:")
    return place if is_remote else place.rstrip("/").rpartition("/")[2]


_DEEPEST_WORKFLOW = 50


class WorkflowReader:
    def __init__(self, diagnostics: Diagnostics) -> None:
        self._diagnostics = diagnostics
        self.workflows: dict[str, Workflow] = {}
        self.presets: dict[tuple[str, str], tuple[Port, ...]] = {}
        """By workflow and step: the inputs of what the step runs, with their defaults."""
        self._names: dict[int, str] = {}
        self._open: list[int] = []

    def read(self, process: Process) -> str:
        """The name under which it is kept. Raises LineageError."""
        key = id(process.part.value.node)
        if key not in self._names:
            self._names[key] = process.name
            self._open.append(key)
            with self._diagnostics.collecting():
                read = self._workflow if process.kind == WORKFLOW else self._tool
                self.workflows[process.name] = read(process)
            self._open.pop()
        return self._names[key]

    def _tool(self, process: Process) -> Workflow:
        fields = process.part
        outputs = []
        for entry in entries(fields["outputs"], "type"):
            globs = entry["outputBinding"]["glob"].items()
            shown = tuple(masked_text(glob.text()) for glob in globs)
            outputs.append(replace(self._port(entry, (), ""), default=shown))
        words = [*fields["baseCommand"].items(), *fields["arguments"].items()]
        command = " ".join(_shown(word) for word in words)
        return Workflow(
            process.name,
            fields.location,
            description(fields),
            self._inputs(fields),
            tuple(outputs),
            is_tool=True,
            command=masked_text(command),
        )

    def _workflow(self, process: Process) -> Workflow:
        fields, at = process.part, process.part.location
        if "steps" not in fields.written():
            raise fault("this workflow has no steps", at, "list them under `steps:`")
        inputs, listed = self._inputs(fields), entries(fields["steps"], "run")
        offered = {port.name for port in inputs}
        offered |= {f"{one.name}/{out}" for one in listed for out in _outputs(one)}
        steps = []
        for step in listed:
            with self._diagnostics.collecting():
                steps.append(self._step(process.name, step, offered))
        outputs = tuple(
            self._port(entry, offered, "outputSource")
            for entry in entries(fields["outputs"], "type")
        )
        ordered = _in_order({step.name: step for step in steps})
        return Workflow(process.name, at, description(fields), inputs, outputs, ordered)

    def _inputs(self, fields: CwlValue) -> tuple[Port, ...]:
        secrets = _secret_inputs(fields)
        ports = (self._port(e, (), "") for e in entries(fields["inputs"], "type"))
        return tuple(_hidden(one) if one.name in secrets else one for one in ports)

    def _step(self, workflow: str, step: Entry, offered: Collection[str]) -> Step:
        if not (run := step.unfollowed("run")):
            fix = "add `run:` with the file of a tool or of a workflow"
            raise fault(f"the step {step.name} runs nothing", step.location, fix)
        inputs = [self._port(e, offered, "source") for e in entries(step["in"], "source")]
        names = [port.name for port in inputs]
        if run.is_map and IMPORT in run.written():  # the same as naming the file
            run = replace(run.unfollowed(IMPORT), base=run.value.file)
        runs, process = self._process(run, f"{workflow}#{step.name}")
        if process:
            self.presets[workflow, step.name] = self._inputs(process.part)
            secrets = _secret_inputs(process.part)
            inputs = [_hidden(one) if one.name in secrets else one for one in inputs]
        return Step(
            step.name,
            step.location,
            description(step),
            masked_text(runs),
            not run.is_map and is_remote(runs),
            self.read(process) if process and process.kind == WORKFLOW else None,
            self.read(process) if process and process.kind != WORKFLOW and not run.is_map else None,
            tuple(inputs),
            _outputs(step),
            tuple(self._named(one, names, "input") for one in step["scatter"].items()),
            step["scatterMethod"].text(),
            masked_text(step["when"].text().strip()),
        )

    def _process(self, run: CwlValue, inline_name: str) -> tuple[str, Process | None]:
        if not run.is_map and is_remote(run.text()):
            return run.text(), None
        process = Process(inline_name, run) if run.is_map else find_process(run)
        if not process:
            return run.text().rpartition("/")[2], None
        if id(process.part.value.node) in self._open:
            fix = "a workflow may not run itself, directly or through others"
            raise fault(f"{process.name} is run by one of its own steps", run.location, fix)
        if len(self._open) > _DEEPEST_WORKFLOW:
            message = f"workflows are nested more than {_DEEPEST_WORKFLOW} deep"
            raise fault(message, run.location, "move steps into the outer workflows")
        return process.kind if run.is_map else process.name, process

    def _port(self, entry: Entry, offered: Collection[str], source_key: str) -> Port:
        return Port(
            entry.name,
            type_text(entry["type"]),
            description(entry),
            tuple(self._named(one, offered, "source") for one in entry[source_key].items()),
            masked_values(entry.name, [*map(_shown, entry["default"].items())]),
            masked_values(entry.name, [entry["valueFrom"].text().strip()])[0],
        )

    def _named(self, value: CwlValue, known: Collection[str], role: str) -> str:
        """The known name that a reference means. After `#`, it may start with its scope."""
        written = value.text()
        parts = written.rpartition("#")[2].split("/")
        tails = ["/".join(parts[-2:]), parts[-1]] if "#" in written else [written]
        if found := next((tail for tail in tails if tail in known), None):
            return found
        fixes = {
            "source": "name an input of the workflow, or STEP/OUTPUT with an output under `out:`",
            "input": "name one of the step's inputs",
        }
        fix = did_you_mean(tails[0], known, fixes[role])
        self._diagnostics.error(f'there is no {role} "{written}"', value.location, fix)
        return tails[0]


def _secret_inputs(process: CwlValue) -> set[str]:
    """Those that the hint `cwltool:Secrets` lists. A hint that cannot be read lists none."""
    found: set[str] = set()
    for key in ("hints", "requirements"):
        with suppress(LineageError):
            listed = process[key]
            hints = listed.written() if listed.is_map else {}
            named = [(name, hint) for name, (_, hint) in hints.items()]
            for name, hint in named or ((one["class"].text(), one) for one in listed.items()):
                if name.endswith("Secrets"):
                    names = hint.followed()["secrets"].items()
                    found.update(short_name(one.text()) for one in names)
    return found


def _hidden(port: Port) -> Port:
    computed = masked_values("secret", [port.computed])[0]
    return replace(port, default=masked_values("secret", port.default), computed=computed)


def _outputs(step: Entry) -> tuple[str, ...]:
    return tuple(entry.name for entry in entries(step["out"], "id"))


def _in_order(steps: Mapping[str, Step]) -> tuple[Step, ...]:
    sorter = TopologicalSorter({name: step.after for name, step in steps.items()})
    try:
        return tuple(steps[name] for name in sorter.static_order() if name in steps)
    except CycleError as error:
        cycle = error.args[1]
        message = f"these steps wait for each other in a cycle: {' → '.join(cycle)}"
        fix = "take away one of those inputs"
        raise fault(message, steps[cycle[0]].location, fix) from None
