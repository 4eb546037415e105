"""Workflows: the steps that a pipeline takes, and the tables that they work on."""

from dataclasses import dataclass

from lineage.model.diagnostics import Location


@dataclass(frozen=True, slots=True)
class Port:
    """An input or an output of a workflow, or an input of a step."""

    name: str
    type: str = ""
    description: str = ""
    sources: tuple[str, ...] = ()
    """Each is an input of the workflow, or `step/output`."""
    default: tuple[str, ...] = ()
    """One value, or the items of a list."""
    computed: str = ""
    """A constant or an expression that takes the place of the value. It is never evaluated."""


@dataclass(frozen=True, slots=True)
class Step:
    name: str
    location: Location
    description: str = ""
    runs: str = ""
    """A file's name, an address, or the class of a process that is written in place."""
    is_remote: bool = False
    workflow: str | None = None
    """The workflow that it runs, if it runs one."""
    tool: str | None = None
    """The tool that it runs, if that has a page."""
    inputs: tuple[Port, ...] = ()
    outputs: tuple[str, ...] = ()
    scatter: tuple[str, ...] = ()
    """It runs once for each item of these inputs."""
    scatter_method: str = ""
    condition: str = ""
    tables: tuple[str, ...] = ()

    @property
    def after(self) -> tuple[str, ...]:
        """The steps whose outputs it takes."""
        sources = (source for port in self.inputs for source in port.sources)
        return tuple(dict.fromkeys(s.partition("/")[0] for s in sources if "/" in s))


@dataclass(frozen=True, slots=True)
class Workflow:
    """Or a tool, which has no steps."""

    name: str
    location: Location
    description: str = ""
    inputs: tuple[Port, ...] = ()
    outputs: tuple[Port, ...] = ()
    steps: tuple[Step, ...] = ()
    """Each after those whose outputs it takes."""
    is_tool: bool = False
    command: str = ""
