"""A workflow's inputs, steps and outputs, and what connects them."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from lineage.model import Diagnostics, LineageError, did_you_mean, fault
from lineage.model.masking import masked_text, masked_values
from lineage.model.workflow import Socket, Step, Workflow
from lineage.readers.workflow import shapes
from lineage.readers.workflow.directives import IMPORT, Part
from lineage.readers.workflow.files import is_remote
from lineage.readers.workflow.processes import WORKFLOW, Process, find_process
from lineage.readers.workflow.shapes import Entry, entries

_DEEPEST = 50


class Reader:
    def __init__(self, diagnostics: Diagnostics) -> None:
        self._diagnostics = diagnostics
        self.workflows: dict[str, Workflow] = {}
        self.presets: dict[tuple[str, str], tuple[Socket, ...]] = {}
        """By workflow and step: the inputs of what the step runs, with their defaults."""
        self._names: dict[int, str] = {}
        self._open: list[int] = []

    def read(self, process: Process) -> str | None:
        """The name under which a workflow is kept; None for a tool. Raises LineageError."""
        key = id(process.part.value.node)
        if process.kind == WORKFLOW and key not in self._names:
            self._names[key] = process.name
            self._open.append(key)
            with self._diagnostics.collecting():
                self.workflows[process.name] = self._workflow(process)
            self._open.pop()
        return self._names.get(key)

    def _workflow(self, process: Process) -> Workflow:
        fields, at = process.part, process.part.location
        if "steps" not in fields.written():
            raise fault("this workflow has no steps", at, "list them under `steps:`")
        inputs, drafts = self._inputs(fields), entries(fields["steps"], "run")
        offered = {socket.name for socket in inputs}
        offered |= {f"{one.name}/{out}" for one in drafts for out in _outputs(one)}
        steps = []
        for draft in drafts:
            with self._diagnostics.collecting():
                steps.append(self._step(process.name, draft, offered))
        outputs = tuple(
            self._socket(entry, offered, "outputSource")
            for entry in entries(fields["outputs"], "type")
        )
        ordered = _in_order({step.name: step for step in steps})
        return Workflow(process.name, at, shapes.description(fields), inputs, outputs, ordered)

    def _inputs(self, fields: Part) -> tuple[Socket, ...]:
        secrets = _secret_inputs(fields)
        sockets = (self._socket(e, (), "") for e in entries(fields["inputs"], "type"))
        return tuple(_hidden(one) if one.name in secrets else one for one in sockets)

    def _step(self, workflow: str, draft: Entry, offered: Collection[str]) -> Step:
        if not (run := draft.unfollowed("run")):
            fix = "add `run:` with the file of a tool or of a workflow"
            raise fault(f"the step {draft.name} runs nothing", draft.location, fix)
        inputs = [self._socket(e, offered, "source") for e in entries(draft["in"], "source")]
        names = [socket.name for socket in inputs]
        if run.is_map and IMPORT in run.written():  # the same as naming the file
            run = replace(run.unfollowed(IMPORT), base=run.value.file)
        runs, process = self._process(run, f"{workflow}#{draft.name}")
        if process:
            self.presets[workflow, draft.name] = self._inputs(process.part)
            secrets = _secret_inputs(process.part)
            inputs = [_hidden(one) if one.name in secrets else one for one in inputs]
        return Step(
            draft.name,
            draft.location,
            shapes.description(draft),
            masked_text(runs),
            not run.is_map and is_remote(runs),
            self.read(process) if process else None,
            tuple(inputs),
            _outputs(draft),
            tuple(self._named(one, names, "input") for one in draft["scatter"].items()),
            draft["scatterMethod"].text(),
            masked_text(draft["when"].text().strip()),
        )

    def _process(self, run: Part, inline_name: str) -> tuple[str, Process | None]:
        if not run.is_map and is_remote(run.text()):
            return run.text(), None
        process = Process(inline_name, run) if run.is_map else find_process(run)
        if not process:
            return run.text().rpartition("/")[2], None
        if id(process.part.value.node) in self._open:
            fix = "a workflow may not run itself, directly or through others"
            raise fault(f"{process.name} is run by one of its own steps", run.location, fix)
        if len(self._open) > _DEEPEST:
            message = f"workflows are nested more than {_DEEPEST} deep"
            raise fault(message, run.location, "move steps into the outer workflows")
        return process.kind if run.is_map else process.name, process

    def _socket(self, entry: Entry, offered: Collection[str], source_key: str) -> Socket:
        return Socket(
            entry.name,
            shapes.type_text(entry["type"]),
            shapes.description(entry),
            tuple(self._named(one, offered, "source") for one in entry[source_key].items()),
            masked_values(entry.name, shapes.values(entry["default"])),
            masked_values(entry.name, [entry["valueFrom"].text().strip()])[0],
        )

    def _named(self, value: Part, known: Collection[str], role: str) -> str:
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


def _secret_inputs(process: Part) -> set[str]:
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
                    found.update(shapes.short_name(one.text()) for one in names)
    return found


def _hidden(socket: Socket) -> Socket:
    computed = masked_values("secret", [socket.computed])[0]
    return replace(socket, default=masked_values("secret", socket.default), computed=computed)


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
